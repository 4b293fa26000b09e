/* Each event as a line of JSON, and as a sentence for a log or the view. schemas/watch.schema.json lists the fields. */
#include "services/watch/state.h"

#include "base/json.h"
#include "base/units.h"
#include "input/live/status.h"
#include "output/capture.h"
#include "trace/origin.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const char *const ENDINGS[] = {[FT_END_SILENT] = "silent",
                                      [FT_END_REPLACED] = "replaced",
                                      [FT_END_MERGED] = "merged",
                                      [FT_END_CLOCK] = "clock-set-back",
                                      [FT_END_CLOSED] = "closed"};

static json_t *seconds(int64_t ns) { return json_real(ft_seconds_of(ns)); }
static bool wants_json(const ft_watch_state *s) { return s->options.form == FT_WATCH_JSON; }

/* Takes ownership of both objects. */
static json_t *merged(json_t *object, json_t *more) {
    if (json_object_update_new(object, more) == 0) return object;
    json_decref(object);
    return NULL;
}

static void put_event(ft_watch_state *s, const char *event, json_t *fields) {
    json_t *line = merged(json_pack("{si ss ss so}", "schema", 1, "event", event, "origin", ft_origin_name(s->origin),
                                    "time_unix_s", s->now_ns ? seconds(s->now_ns) : json_null()),
                          fields);
    char *text = line ? json_dumps(line, JSON_COMPACT | JSON_REAL_PRECISION(16) | JSON_ENSURE_ASCII) : NULL;
    if (text)
        ft_put(&s->out, "%s\n", text);
    else
        s->out.failure = ENOMEM;
    free(text);
    json_decref(line);
}

FT_PRINTF(3) static void put_sentence(ft_watch_state *s, int64_t time_ns, const char *format, ...) {
    char line[2048];
    const size_t used = (size_t)snprintf(line, sizeof line, "%s  ", ft_show_time(time_ns).text);
    va_list values;
    va_start(values, format);
    vsnprintf(line + used, sizeof line - used, format, values);
    va_end(values);
    if (s->options.form == FT_WATCH_TEXT) {
        ft_put_text(&s->out, line);
        ft_put(&s->out, "\n");
        return;
    }
    char **slot = &s->lines[s->line_count++ % FT_RECENT_LINES];
    free(*slot);
    if (!(*slot = strdup(line))) s->out.failure = ENOMEM;
}

static json_t *job_json(const ft_track *t) {
    return merged(json_pack("{so so sb}", "job", ft_json_count(t->id), "step_count", ft_json_count(t->step_count),
                            "coarsened", t->coarsened),
                  json_incref(t->outline.json));
}

static void put_job_sentence(ft_watch_state *s, const char *verb, const ft_track *t) {
    put_sentence(s, s->now_ns, "job %" PRIu64 " %s: %s; %s; %s; hosts %.255s to %.255s", t->id, verb, t->outline.title,
                 t->outline.cadence, t->outline.model, t->hosts[0], t->hosts[t->host_count - 1]);
}

void ft_emit_start(ft_watch_state *s) {
    if (wants_json(s))
        put_event(s, "start",
                  json_pack("{ss so so}", "version", ft_version(), "interface", ft_json_text(s->source.device), "file",
                            ft_json_text(s->source.path)));
}

void ft_emit_origin(ft_watch_state *s, uint32_t origin) {
    if (origin != s->origin && s->options.form == FT_WATCH_TEXT) ft_put_origin(&s->out, origin);
    s->origin = origin;
}

void ft_emit_stop(ft_watch_state *s) {
    json_t *jobs = json_array();
    for (size_t i = 0; i < s->track_count; i++) {
        const ft_track *t = s->tracks[i];
        char verb[64];
        snprintf(verb, sizeof verb, "after %s steps", ft_show_count(t->step_count).text);
        if (t->id) jobs = ft_json_append(jobs, job_json(t));
        if (t->id && s->options.form == FT_WATCH_TEXT) put_job_sentence(s, verb, t);
    }
    if (s->job_ids == 0 && s->options.form == FT_WATCH_TEXT) put_sentence(s, s->now_ns, "no job was found");
    if (wants_json(s))
        put_event(s, "stop",
                  json_pack("{so so so}", "source", ft_source_json(&s->source, &s->status), "skipped_bytes",
                            ft_json_count(s->skipped_bytes), "jobs", jobs));
    else
        json_decref(jobs);
}

void ft_emit_job(ft_watch_state *s, const char *event, const ft_track *t) {
    s->unsaved = true;
    if (wants_json(s) && t->ending)
        put_event(s, event,
                  merged(job_json(t),
                         json_pack("{ss so}", "reason", ENDINGS[t->ending], "end_unix_s", seconds(t->active_ns))));
    else if (wants_json(s))
        put_event(s, event, job_json(t));
    else if (t->ending)
        put_sentence(s, s->now_ns, "job %" PRIu64 " ended after %s steps (%s)", t->id,
                     ft_show_count(t->step_count).text, ENDINGS[t->ending]);
    else
        put_job_sentence(s, event + strlen("job-"), t);
}

void ft_emit_step(ft_watch_state *s, const ft_track *t, double bytes) {
    const ft_time_span *step = ft_recent_step(t, 0);
    if (wants_json(s))
        put_event(s, "step",
                  json_pack("{so so so so so so}", "job", ft_json_count(t->id), "step",
                            ft_json_count(t->step_count - 1), "start_unix_s", seconds(step->start_ns), "end_unix_s",
                            seconds(step->end_ns), "duration_s", seconds(step->end_ns - step->start_ns), "bytes",
                            json_integer(llround(fmin(bytes, 9e18)))));
}

void ft_emit_phase(ft_watch_state *s, const ft_track *t, ft_phase_kind previous, const ft_phase *phase) {
    if (wants_json(s))
        put_event(s, "phase",
                  json_pack("{so ss ss? so so so}", "job", ft_json_count(t->id), "phase", ft_phase_name(t->phase),
                            "previous", previous ? ft_phase_name(previous) : NULL, "start_unix_s",
                            seconds(t->phase_since_ns), "destination", ft_json_text(phase->destination), "evidence",
                            ft_json_text(phase->support.evidence)));
    else
        put_sentence(s, s->now_ns, "job %" PRIu64 " phase: %s%s%.255s, since %s", t->id, ft_phase_name(t->phase),
                     phase->destination ? " to " : "", phase->destination ? phase->destination : "",
                     ft_show_time(t->phase_since_ns).text + strlen("2025-03-01T"));
}

void ft_emit_alert(ft_watch_state *s, const char *event, const ft_alert *a, const ft_alert_condition *condition) {
    const char *severity = ft_severity_name(a->severity);
    const ft_alert_text key = ft_alert_key(a);
    s->unsaved = true;
    if (!wants_json(s) && condition) {
        put_sentence(s, s->now_ns, "alert %" PRIu64 ", %s, %s: %s", a->id, severity, key.text, a->message);
    } else if (!wants_json(s)) {
        put_sentence(s, s->now_ns, "alert %" PRIu64 " cleared: %s", a->id, key.text);
    } else {
        json_t *fields = json_pack("{so ss ss so so so so}", "alert", ft_json_count(a->id), "kind", a->kind, "severity",
                                   severity, "job", a->job ? ft_json_count(a->job) : json_null(), "subject",
                                   ft_json_text(*a->subject ? a->subject : NULL), "title", ft_json_text(a->message),
                                   "last_seen_unix_s", seconds(a->evidence_ns));
        fields = ft_json_with(fields, "key", ft_json_text(key.text));
        if (condition) fields = ft_json_with(fields, "remedy", ft_json_text(condition->remedy));
        if (condition && condition->details) fields = merged(fields, condition->details(condition->context));
        put_event(s, event, fields);
    }
}
