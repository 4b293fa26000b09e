/* A few lines for each defense. */
#include "output/leakage.h"

#include "leakage/study.h"
#include "output/capture.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const double SIGNIFICANT = 0.05;

static ft_shown show_share(ft_estimate share) {
    ft_shown shown;
    snprintf(shown.text, sizeof shown.text, "%.0f%% (%.0f to %.0f%%)", round(100 * share.value) + 0.0,
             round(100 * share.low) + 0.0, round(100 * share.high) + 0.0);
    return shown;
}

static void put_setting(ft_writer *w, const ft_leakage *study) {
    const ft_secret *secret = &study->secret;
    const ft_leakage_options *o = &study->options;
    ft_put(w, "Secret    ");
    ft_put_text(w, secret->name);
    ft_put(w, ": %zu %s in %s runs, %.2f bits", secret->value_count, o->numeric ? "ranges" : "values",
           ft_show_count(secret->run_count).text, secret->prior_bits);
    if (study->unmonitored_ids) ft_put(w, "; all that are not monitored count as one");
    if (study->labels.test_runs)
        ft_put(w, "; attackers trained on %s other runs", ft_show_count(study->labels.runs - secret->run_count).text);
    if (!study->of_runs) {
        const size_t columns = study->findings.at[0].features.columns;
        ft_put(w, "\nObserver  sees %zu feature%s\n", columns, columns == 1 ? "" : "s");
        return;
    }
    ft_put(w, "\nObserver  ");
    if (o->cotenant_interval_s > 0)
        ft_put(w, "is a simulated co-tenant on a link of %s\n          and times its own burst every %s",
               ft_show_bitrate(o->link_bits_each_s).text, ft_show_seconds(o->cotenant_interval_s).text);
    else if (o->counter_interval_s > 0)
        ft_put(w, "reads %s every %s", o->port_counters ? "each port's byte counters" : "byte counters",
               ft_show_seconds(o->counter_interval_s).text);
    else
        ft_put(w, "sees packet sizes and times");
    if (o->window_s > 0)
        ft_put(w, ", for %s in the middle of a run\n", ft_show_seconds(o->window_s).text);
    else
        ft_put(w, ", for the whole run\n");
}

static void put_parts(ft_writer *w, const ft_study_finding *finding) {
    static const char *const LABELS[] = {"By attacker", "By feature", "By window", "By observer"};
    FT_EACH (part, finding->parts) {
        const bool first = part == finding->parts.at || part[-1].by != part->by;
        ft_put(w, "  %-13s%-18s%.2f bits (at least %.2f), %3.0f%% right\n", first ? LABELS[part->by] : "", part->name,
               part->bits.value, part->bits.low, 100 * part->accuracy.value);
    }
}

static void put_alarms(ft_writer *w, const ft_leakage_result *r) {
    if (r->precision.reason)
        ft_put(w, "  Open world   no precision, as %s; ", r->precision.reason);
    else
        ft_put(w, "  Open world   precision %.0f%% (at least %.0f%%), ", 100 * r->precision.value,
               100 * r->precision.low);
    if (r->recall.reason)
        ft_put(w, "no recall\n");
    else
        ft_put(w, "recall %.0f%% (at least %.0f%%)\n", 100 * r->recall.value, 100 * r->recall.low);
    if (!r->false_positive_rate.reason)
        ft_put(w, "               false alarms on %.0f%% of unmonitored runs (at most %.0f%%)\n",
               100 * r->false_positive_rate.value, 100 * r->false_positive_rate.high);
}

static void put_polling(ft_writer *w, const ft_study_finding *finding) {
    const ft_polling_limit limit = ft_polling_limit_of(finding);
    if (isnan(limit.no_leak_from_s))
        ft_put(w, "  Polling      it still leaks at polls every %s, the slowest that fit what is watched\n",
               ft_show_seconds(limit.slowest_s).text);
    else
        ft_put(w, "  Polling      no leak is established at polls every %s or slower\n",
               ft_show_seconds(limit.no_leak_from_s).text);
}

static void put_finding(ft_writer *w, const ft_leakage *study, const ft_study_finding *finding) {
    const ft_leak *leak = &finding->result.leak;
    const ft_estimate removed = finding->result.removed;
    ft_put(w, study->of_runs ? "\nDefense " : "");
    if (study->of_runs) ft_put_text(w, finding->result.defense);
    ft_put(w, "\n  Leaks        %.2f of %.2f bits (at least %.2f), p = %.2g%s\n", leak->bits.value,
           study->secret.prior_bits, leak->bits.low, leak->p_value,
           leak->p_value < SIGNIFICANT ? "" : ": not told from chance");
    ft_put(w, "  Guessed      %.0f%% right (at least %.0f%%), against %.0f%% by chance\n", 100 * leak->accuracy.value,
           100 * leak->accuracy.low, 100 * study->secret.chance);
    ft_put(w, "               Bayes error at most %.0f%%; min-entropy leakage %.2f bits (at least %.2f)\n",
           100 * leak->bayes_error.high, leak->min_entropy_bits.value, leak->min_entropy_bits.low);
    const ft_estimate error = finding->result.relative_error;
    if (!error.reason)
        ft_put(w,
               "  Estimated    within %.1f%% in the median run (at most %.1f%%), against %.0f%% without the traffic\n",
               100 * error.value, 100 * error.high, 100 * finding->result.blind_relative_error.value);
    if (study->unmonitored_ids) put_alarms(w, &finding->result);
    if (!removed.reason && removed.low < removed.high)
        ft_put(w, "  Removed      %s of what these attackers learn without a defense\n", show_share(removed).text);
    const ft_estimate slowdown = finding->result.slowdown, overhead = finding->result.overhead;
    if (!slowdown.reason && !overhead.reason && strcmp(finding->result.defense, "none") != 0)
        ft_put(w, "  Costs        %s slowdown, %s overhead, in the median run and over all\n",
               show_share(slowdown).text, show_share(overhead).text);
    if (study->options.port_counters && !study->options.brief) put_polling(w, finding);
    put_parts(w, finding);
}

void ft_put_leakage_text(ft_writer *w, const ft_leakage *study) {
    ft_put_origin(w, study->origin);
    put_setting(w, study);
    FT_EACH (finding, study->findings) put_finding(w, study, finding);
    ft_put(w, "\nThese are lower bounds, and none is a cap: a better attacker, or more runs, may find more.\n"
              "\"At least\" and \"at most\" are the safe end of a 95%% interval.\n");
}
