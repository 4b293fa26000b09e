/* What a defense costs, as text and as JSON. schemas/defend.schema.json lists the fields. */
#include "base/json.h"
#include "base/units.h"
#include "base/writer.h"
#include "output/capture.h"
#include "sim/defense/defended.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static json_t *cost_json(const ft_defense_cost *c) {
    const char *no_traffic = c->bytes_before > 0 ? NULL : "the trace holds no traffic to defend";
    const char *no_slowdown = no_traffic ? no_traffic : "the trace takes no time";
    const char *no_bounds = c->period_reason ? c->period_reason : "only one overlap model was replayed";
    const char *no_money = isnan(c->slowdown) ? no_slowdown : "no number of GPUs and cost of a GPU-hour were given";
    const struct {
        const char *name;
        double value;
        const char *reason_name, *reason; /* for a value that is unknown */
    } fields[] = {{"period_before_s", c->period_before_s, NULL, NULL},
                  {"period_after_s", c->period_after_s, "period_reason", c->period_reason},
                  {"duration_before_s", c->duration_before_s, NULL, NULL},
                  {"duration_after_s", c->duration_after_s, NULL, NULL},
                  {"slowdown", c->slowdown, "slowdown_reason", no_slowdown},
                  {"slowdown_low", c->slowdown_low, NULL, NULL},
                  {"slowdown_high", c->slowdown_high, "slowdown_range_reason", no_bounds},
                  {"bytes_before", c->bytes_before, NULL, NULL},
                  {"bytes_after", c->bytes_after, NULL, NULL},
                  {"bandwidth_overhead", c->bandwidth_overhead, "bandwidth_overhead_reason", no_traffic},
                  {"delay_mean_s", c->delay_mean_s, NULL, NULL},
                  {"delay_max_s", c->delay_max_s, NULL, NULL},
                  {"peak_queue_bytes", round(c->peak_queue_bytes), NULL, NULL},
                  {"money_per_hour", c->money_each_hour, NULL, NULL},
                  {"money", c->money, "money_reason", no_money}};
    json_t *cost = json_object();
    for (size_t i = 0; i < FT_COUNT(fields); i++) {
        const double value = fields[i].value;
        const bool is_count = strstr(fields[i].name, "bytes") && value < 0x1p63;
        cost = ft_json_with(cost, fields[i].name, is_count ? ft_json_count((uint64_t)value) : ft_json_real(value));
        if (isnan(value) && fields[i].reason_name)
            cost = ft_json_with(cost, fields[i].reason_name, ft_json_text(fields[i].reason));
    }
    return cost;
}

static json_t *link_json(const ft_defense_cost *c) {
    return json_pack("{so sb so so}", "bits_per_s", ft_json_real(round(c->link_bits_each_s)), "estimated",
                     c->link_rate_estimated, "peak_bits_per_s", ft_json_real(round(c->link_peak_bits_each_s)),
                     "needed_bits_per_s", ft_json_real(round(c->needed_bits_each_s)));
}

static json_t *cap_json(const ft_defended *d) {
    if (d->cost.cap_reason) return json_null();
    return json_pack("{so so so so}", "run_bits", ft_json_real(d->cost.cap_bits), "window_bits",
                     ft_json_real(ft_defended_cap_bits(d, 0, 0)), "longest_run_s", ft_json_real(d->cost.longest_run_s),
                     "undefended_bytes", ft_json_count((uint64_t)d->cost.undefended_bytes));
}

static json_t *report_json(const ft_defended *d, const ft_trace *before) {
    const ft_defense_cost *c = &d->cost;
    json_t *notes = json_array();
    const char *note;
    for (size_t i = 0; (note = ft_defended_note(d, i)); i++) notes = ft_json_append(notes, ft_json_text(note));
    json_t *privacy = c->privacy_reason
                          ? json_null()
                          : json_pack("{so so}", "epsilon", ft_json_real(c->epsilon), "delta", ft_json_real(c->delta));
    json_t *report = json_pack("{si so so so so so so so so so}", "schema", 1, "capture", ft_capture_json(before),
                               "defense", ft_json_text(d->spec), "seed", ft_json_count(d->seed), "cost", cost_json(c),
                               "link", link_json(c), "privacy", privacy, "cap", cap_json(d), "defended",
                               c->sampled_hosts ? json_null() : ft_capture_json(d->trace), "notes", notes);
    if (c->sampled_hosts) report = ft_json_with(report, "sampled_hosts", ft_json_count(c->sampled_hosts));
    if (!isnan(c->site_needed_bits_each_s))
        report = ft_json_with(report, "site_needed_bits_per_s", ft_json_real(round(c->site_needed_bits_each_s)));
    if (c->privacy_reason) report = ft_json_with(report, "privacy_reason", json_string(c->privacy_reason));
    return c->cap_reason ? ft_json_with(report, "cap_reason", json_string(c->cap_reason)) : report;
}

static ft_shown show_growth(double share) {
    ft_shown shown;
    double percent = round(1000 * share) / 10 + 0.0; /* adding 0 turns -0 into 0 */
    snprintf(shown.text, sizeof shown.text, "%+.*f%%", fabs(percent) < 100 ? 1 : 0, fmin(percent, 1e20));
    return shown;
}

static void put_time(ft_writer *w, const ft_defense_cost *c) {
    if (c->period_reason)
        ft_put(w, "  Step         unknown: %s\n", c->period_reason);
    else
        ft_put(w, "  Step         %s, from %s\n", ft_show_seconds(c->period_after_s).text,
               ft_show_seconds(c->period_before_s).text);
    ft_put(w, "  Run          %s, from %s\n", ft_show_seconds(c->duration_after_s).text,
           ft_show_seconds(c->duration_before_s).text);
    if (isnan(c->slowdown)) return;
    ft_put(w, "  Slowdown     %s", show_growth(c->slowdown).text);
    if (c->slowdown_high - c->slowdown_low >= 0.001)
        ft_put(w, " (%s to %s, from full overlap with computing to none)", show_growth(c->slowdown_low).text,
               show_growth(c->slowdown_high).text);
    ft_put(w, "\n");
    if (!isnan(c->money))
        ft_put(w, "  Money        %+.2f for each hour of undefended work; %+.2f for this run\n", c->money_each_hour,
               c->money);
}

static void put_text(ft_writer *w, const ft_defended *d) {
    const ft_defense_cost *c = &d->cost;
    ft_put_text(w, d->spec);
    if (c->bytes_before == 0) {
        ft_put(w, "\n  The trace holds no traffic to defend.\n");
        return;
    }
    ft_put(w, "\n");
    put_time(w, c);
    ft_put(w, "  Bandwidth    %s: %s, from %s\n", show_growth(c->bandwidth_overhead).text,
           ft_show_bytes(c->bytes_after).text, ft_show_bytes(c->bytes_before).text);
    ft_put(w, "  Added delay  %s on average, %s at most\n", ft_show_seconds(c->delay_mean_s).text,
           ft_show_seconds(c->delay_max_s).text);
    ft_put(w, "  Peak queue   %s at one host\n", ft_show_bytes(round(c->peak_queue_bytes)).text);
    ft_put(w, "  Links        %s%s\n", ft_show_bitrate(c->link_bits_each_s).text,
           c->link_rate_estimated ? " or more, as the trace sustains (else give --link-rate)" : "");
    if (c->sampled_hosts)
        ft_put(w, "  Sample       %zu of %s hosts were replayed; the others' links are like theirs\n", c->sampled_hosts,
               ft_show_count(d->job_hosts).text);
    if (!isnan(c->site_needed_bits_each_s))
        ft_put(w, "  Sites        %s asked of the busiest link between them\n",
               ft_show_bitrate(c->site_needed_bits_each_s).text);
    if (!isnan(c->epsilon))
        ft_put(w, "  Privacy      epsilon %.4g at delta %g, over the whole run\n", c->epsilon, c->delta);
    else if (strstr(d->spec, "netshaper"))
        ft_put(w, "  Privacy      none: %s\n", c->privacy_reason);
    const bool is_timetable = d->wires.classes > 0;
    if (c->cap_reason && is_timetable) ft_put(w, "  Proven cap   none: %s\n", c->cap_reason);
    if (c->cap_reason) return;
    ft_put(w, "  Proven cap   %.2f bits in a window, %.2f over a run of up to %s, besides peers and start\n",
           ceil(100 * ft_defended_cap_bits(d, 0, 0)) / 100, ceil(100 * c->cap_bits) / 100,
           ft_show_seconds(c->longest_run_s).text);
    if (c->undefended_bytes > 0)
        ft_put(w, "               %s of control traffic with other hosts stays undefended, and can tell more\n",
               ft_show_bytes(c->undefended_bytes).text);
}

ft_status ft_defended_write(const ft_defended *defended, const ft_trace *before, bool json, const ft_sink *sink,
                            ft_error *err) {
    ft_writer w = {.sink = sink};
    if (json) {
        ft_put_json(&w, report_json(defended, before));
    } else {
        ft_put_origin(&w, ft_trace_totals(before)->origin);
        put_text(&w, defended);
    }
    return ft_writer_finish(&w, err);
}
