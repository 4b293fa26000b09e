/* Prometheus's text format, version 0.0.4. A value that is unknown has no sample. */
#include "services/watch/state.h"

#include "trace/origin.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static void put_family(ft_writer *w, const char *name, const char *help) {
    const char *ending = strrchr(name, '_');
    ft_put(w, "# HELP fabtap_%s %s\n# TYPE fabtap_%s %s\n", name, help, name,
           ending && strcmp(ending, "_total") == 0 ? "counter" : "gauge");
}

static void put_single(ft_writer *w, const char *name, const char *help, double value) {
    put_family(w, name, help);
    if (!isnan(value)) ft_put(w, "fabtap_%s %.16g\n", name, value);
}

/* The format escapes three characters, and takes only UTF-8. Text that is safe for a terminal has neither line ends nor
 * broken characters, so two are left. */
static int escape(void *writer, const void *bytes, size_t count) {
    for (const char *at = bytes; count--; at++) {
        if (*at == '\\' || *at == '"') ft_put_bytes(writer, "\\", 1);
        ft_put_bytes(writer, at, 1);
    }
    return 0;
}

static void put_label(ft_writer *w, const char *name, const char *value) {
    ft_put(w, ",%s=\"", name);
    if (ft_write_text(&(ft_sink){escape, w}, value, NULL) != FT_OK) w->failure = ENOMEM;
    ft_put(w, "\"");
}

static void put_source(ft_writer *w, const ft_watch_state *s) {
    put_family(w, "info", "The version, and what is being read.");
    ft_put(w, "fabtap_info{version=\"%s\"", ft_version());
    put_label(w, "source", s->source.device ? s->source.device : s->source.path);
    if (s->origin) put_label(w, "origin", ft_origin_name(s->origin));
    ft_put(w, "} 1\n");
    put_single(w, "packets_total", "Packets received.", (double)s->status.packets);
    put_single(w, "wire_bytes_total", "Their length on the wire.", (double)s->status.wire_bytes);
    put_family(w, "dropped_packets_total", "Packets that this host lost; absent if the source does not count them.");
    if (s->status.drops_known)
        ft_put(w,
               "fabtap_dropped_packets_total{by=\"kernel\"} %" PRIu64 "\n"
               "fabtap_dropped_packets_total{by=\"interface\"} %" PRIu64 "\n",
               s->status.dropped, s->status.interface_dropped);
    put_single(w, "skipped_bytes_total", "Traffic left out because analysis was behind.", (double)s->skipped_bytes);
    put_single(w, "updated_timestamp_seconds", "The time of the latest packet, or of the start if none has arrived.",
               s->now_ns ? ft_seconds_of(ft_later(s->packet_ns, s->started_ns)) : NAN);
    put_single(w, "heartbeat_timestamp_seconds", "When these metrics were written, by this host's clock.",
               ft_seconds_of(ft_unix_ns()));
    put_single(w, "running", "1 until the watch stops.", !s->stopped);
    put_single(w, "analyses_total", "Analyses of the window.", (double)s->analyses);
    put_single(w, "analysis_seconds", "What the latest one took.", s->analyses ? s->analysis_s : NAN);
    put_single(w, "window_transfers", "Transfers in the window.", (double)s->window->count);
    put_single(w, "window_squeezes_total", "Times that it gave up detail to stay within its memory.",
               (double)s->squeezes);
}

static ft_estimate exactly(double value) { return (ft_estimate){value, NAN, NAN, NULL}; }
static ft_estimate hosts(const ft_track *t) { return exactly((double)t->host_count); }
static ft_estimate steps(const ft_track *t) { return exactly((double)t->step_count); }
static ft_estimate period(const ft_track *t) { return t->outline.period_s; }
static ft_estimate parameters(const ft_track *t) { return t->outline.parameters; }
static ft_estimate gradients(const ft_track *t) { return t->outline.gradient_bytes; }
static ft_estimate step_bytes(const ft_track *t) { return exactly(t->signature.step_bytes); }

static ft_estimate last_step(const ft_track *t) {
    return exactly(t->step_count ? ft_seconds_of(ft_recent_step(t, 0)->end_ns - ft_recent_step(t, 0)->start_ns) : NAN);
}

static ft_estimate last_step_end(const ft_track *t) {
    return exactly(t->step_count ? ft_seconds_of(ft_recent_step(t, 0)->end_ns) : NAN);
}

static const struct {
    const char *name, *help;
    ft_estimate (*of)(const ft_track *t);
    bool has_bounds;
} JOB_METRICS[] = {
    {"job_hosts", "Hosts in the job.", hosts, false},
    {"job_steps_total", "Steps seen.", steps, false},
    {"job_period_seconds", "The median step, and its interval.", period, true},
    {"job_last_step_seconds", "The length of the latest step.", last_step, false},
    {"job_last_step_timestamp_seconds", "When it ended.", last_step_end, false},
    {"job_step_bytes", "Bytes of a step, on all links together.", step_bytes, false},
    {"job_parameters", "The model's size, and its interval.", parameters, true},
    {"job_gradient_bytes", "Parameters times the bytes of each, and its interval.", gradients, true},
};

/* The label is not `job`, which Prometheus sets itself. */
static void put_job_sample(ft_writer *w, const char *name, const ft_track *t, const char *label, const char *text,
                           double value) {
    if (!t->id || isnan(value)) return;
    ft_put(w, "fabtap_%s{job_id=\"%" PRIu64 "\"", name, t->id);
    if (label) put_label(w, label, text);
    ft_put(w, "} %.16g\n", value);
}

static void put_job_info(ft_writer *w, const ft_track *t) {
    ft_put(w, "fabtap_job_info{job_id=\"%" PRIu64 "\"", t->id);
    put_label(w, "workload", ft_workload_name(t->signature.workload));
    put_label(w, "strategy", ft_strategy_name(t->signature.strategy));
    put_label(w, "first_host", t->hosts[0]);
    ft_put(w, "} 1\n");
}

static void put_jobs(ft_writer *w, const ft_watch_state *s) {
    size_t announced = 0;
    for (size_t i = 0; i < s->track_count; i++) announced += s->tracks[i]->id != 0;
    put_single(w, "jobs", "Jobs that have been found and have not ended.", (double)announced);
    put_single(w, "suspected_jobs", "Those that have yet to hold for long enough.",
               (double)(s->track_count - announced));
    put_family(w, "job_info", "What a job is.");
    for (size_t i = 0; i < s->track_count; i++)
        if (s->tracks[i]->id) put_job_info(w, s->tracks[i]);
    for (size_t m = 0; m < FT_COUNT(JOB_METRICS); m++) {
        const char *name = JOB_METRICS[m].name;
        put_family(w, name, JOB_METRICS[m].help);
        for (size_t i = 0; i < s->track_count; i++) {
            const ft_estimate e = JOB_METRICS[m].of(s->tracks[i]);
            put_job_sample(w, name, s->tracks[i], JOB_METRICS[m].has_bounds ? "estimate" : NULL, "best", e.value);
            put_job_sample(w, name, s->tracks[i], "estimate", "low", e.low);
            put_job_sample(w, name, s->tracks[i], "estimate", "high", e.high);
        }
    }
    put_family(w, "job_phase", "1 for the phase that the job is in.");
    for (size_t i = 0; i < s->track_count; i++)
        for (ft_phase_kind phase = FT_PHASE_UNKNOWN; phase <= FT_PHASE_IDLE; phase++)
            put_job_sample(w, "job_phase", s->tracks[i], "phase", ft_phase_name(phase), s->tracks[i]->phase == phase);
}

static void put_alerts(ft_writer *w, const ft_watch_state *s) {
    put_single(w, "alerts_total", "Alerts raised.", (double)s->alert_ids);
    put_single(w, "alerts_left_out_total", "Signs that raised none, because too many stand.",
               (double)s->alerts_left_out);
    size_t silenced = 0;
    for (size_t i = 0; i < s->alert_count; i++) silenced += s->alerts[i].silenced;
    put_single(w, "silenced_alerts", "Alerts that would stand if they were not silenced.", (double)silenced);
    put_family(w, "alert", "1 for each alert that stands.");
    for (size_t i = 0; i < s->alert_count; i++) {
        const ft_alert *a = &s->alerts[i];
        if (!a->active) continue;
        ft_put(w, "fabtap_alert{kind=\"%s\",severity=\"%s\"", a->kind, ft_severity_name(a->severity));
        if (a->job) ft_put(w, ",job_id=\"%" PRIu64 "\"", a->job);
        if (*a->subject) put_label(w, "subject", a->subject);
        ft_put(w, "} 1\n");
    }
}

ft_status ft_write_metrics(const ft_watch_state *s, const ft_sink *sink, ft_error *err) {
    ft_writer w = {.sink = sink};
    put_source(&w, s);
    if (!s->hides_jobs) {
        put_jobs(&w, s);
        put_alerts(&w, s);
    }
    return ft_writer_finish(&w, err);
}
