#include "services/watch/saved_state.h"

#include "base/json.h"
#include "base/stats.h"

#include <stdlib.h>
#include <string.h>

enum { SAVED_STEPS = 32 };

/* Times and counts are 64 bits wide, and enumerations 32. */
typedef enum { INT64, INT32, FLAG, REAL, TEXT } field_type;

typedef struct {
    const char *name;
    size_t offset;
    field_type type;
    uint64_t limit; /* the largest INT32, or the size of a TEXT */
} field;

#define FIELD(type, member, ...)                                                                                       \
    { #member, offsetof(type, member), __VA_ARGS__ }
#define TRACK(member, ...) FIELD(ft_track, member, __VA_ARGS__)
#define ESTIMATE(name)                                                                                                 \
    TRACK(outline.name.value, REAL, 0), TRACK(outline.name.low, REAL, 0), TRACK(outline.name.high, REAL, 0)
#define WORDS(name) TRACK(outline.name, TEXT, sizeof((ft_job_outline *)0)->name)

static const field STATE_FIELDS[] = {FIELD(ft_watch_state, now_ns, INT64, 0),
                                     FIELD(ft_watch_state, job_ids, INT64, 0),
                                     FIELD(ft_watch_state, alert_ids, INT64, 0),
                                     FIELD(ft_watch_state, tap_silent, FLAG, 0),
                                     {0}};

static const field TRACK_FIELDS[] = {TRACK(id, INT64, 0),
                                     TRACK(signature.workload, INT32, FT_WORKLOAD_INFERENCE),
                                     TRACK(signature.strategy, INT32, FT_STRATEGY_HYBRID),
                                     TRACK(signature.dtype, INT32, FT_DTYPE_FP8),
                                     TRACK(signature.dp, INT32, UINT32_MAX),
                                     TRACK(signature.tp, INT32, UINT32_MAX),
                                     TRACK(signature.pp, INT32, UINT32_MAX),
                                     TRACK(signature.step_bytes, REAL, 0),
                                     TRACK(signature.gradient_bytes, REAL, 0),
                                     TRACK(coarsened, FLAG, 0),
                                     ESTIMATE(period_s),
                                     ESTIMATE(parameters),
                                     ESTIMATE(gradient_bytes),
                                     WORDS(title),
                                     WORDS(cadence),
                                     WORDS(model),
                                     TRACK(first_ns, INT64, 0),
                                     TRACK(active_ns, INT64, 0),
                                     TRACK(step_count, INT64, 0),
                                     TRACK(phase, INT32, FT_PHASE_IDLE),
                                     TRACK(phase_since_ns, INT64, 0),
                                     TRACK(steps_reported_ns, INT64, 0),
                                     TRACK(reported_ns, INT64, 0),
                                     TRACK(activity.longest_break_ns, INT64, 0),
                                     TRACK(activity.second_break_ns, INT64, 0),
                                     TRACK(activity.stalled, FLAG, 0),
                                     TRACK(history.slow_since_ns, INT64, 0),
                                     TRACK(history.usual_s, REAL, 0),
                                     TRACK(history.slow_s, REAL, 0),
                                     {0}};

static const field ALERT_FIELDS[] = {FIELD(ft_alert, id, INT64, 0),
                                     FIELD(ft_alert, job, INT64, 0),
                                     FIELD(ft_alert, severity, INT32, FT_SEVERITY_HIGH),
                                     FIELD(ft_alert, raised_ns, INT64, 0),
                                     FIELD(ft_alert, evidence_ns, INT64, 0),
                                     FIELD(ft_alert, hold_ns, INT64, 0),
                                     FIELD(ft_alert, latched, FLAG, 0),
                                     {0}};

static json_t *field_json(const field *f, const void *at) {
    switch (f->type) {
    case INT64: return json_integer(*(const int64_t *)at);
    case INT32: return json_integer(*(const uint32_t *)at);
    case FLAG: return json_boolean(*(const bool *)at);
    case REAL: return ft_json_real(*(const double *)at);
    default: return ft_json_text(at);
    }
}

static json_t *fields_json(const field *fields, const void *record) {
    json_t *object = json_object();
    for (const field *f = fields; f->name; f++)
        object = ft_json_with(object, f->name, field_json(f, (const char *)record + f->offset));
    return object;
}

static bool is_in_range(json_int_t value) { return value >= 0 && value <= FT_END_OF_TIME_NS; }

static bool read_field(const field *f, json_t *value, void *at) {
    const json_int_t whole = json_integer_value(value);
    switch (f->type) {
    case INT64: *(int64_t *)at = whole; return json_is_integer(value) && is_in_range(whole);
    case INT32: *(uint32_t *)at = (uint32_t)whole; return json_is_integer(value) && (uint64_t)whole <= f->limit;
    case FLAG: *(bool *)at = json_is_true(value); return json_is_boolean(value);
    case REAL:
        *(double *)at = json_is_null(value) ? NAN : json_number_value(value);
        return json_is_null(value) || (json_is_number(value) && json_number_value(value) >= 0);
    default: return json_is_string(value) && snprintf(at, f->limit, "%s", json_string_value(value)) >= 0;
    }
}

static ft_status malformed(const char *name, ft_error *err) {
    return ft_fail(err, FT_ERR_FORMAT, "its field %s is missing or wrong", name);
}

static ft_status read_fields(const field *fields, json_t *object, void *record, ft_error *err) {
    for (const field *f = fields; f->name; f++)
        if (!read_field(f, json_object_get(object, f->name), (char *)record + f->offset))
            return malformed(f->name, err);
    return FT_OK;
}

static json_t *track_json(const ft_track *t) {
    json_t *steps = json_array(), *history = json_array();
    for (size_t back = 0; back < ft_min(t->step_count, SAVED_STEPS); back++)
        steps = ft_json_append(steps, json_pack("[II]", (json_int_t)ft_recent_step(t, back)->start_ns,
                                                (json_int_t)ft_recent_step(t, back)->end_ns));
    for (size_t i = 0; i < t->history.count; i++)
        history = ft_json_append(history, json_pack("[If]", (json_int_t)t->history.start_ns[i], t->history.step_s[i]));
    json_t *job = ft_json_with(fields_json(TRACK_FIELDS, t), "outline", json_incref(t->outline.json));
    return ft_json_with(ft_json_with(job, "latest_steps", steps), "history", history);
}

static ft_status read_hosts(ft_track *t, json_t *hosts, ft_error *err) {
    if (!json_array_size(hosts)) return malformed("hosts", err);
    if (!(t->hosts = calloc(json_array_size(hosts), sizeof *t->hosts))) return ft_out_of_memory(err);
    for (; t->host_count < json_array_size(hosts); t->host_count++) {
        const char *name = json_string_value(json_array_get(hosts, t->host_count));
        if (!name) return malformed("hosts", err);
        if (!(t->hosts[t->host_count] = strdup(name))) return ft_out_of_memory(err);
        t->signature.hosts = ft_hash_name(t->signature.hosts, name);
    }
    return FT_OK;
}

static ft_status read_track(ft_track *t, json_t *job, ft_error *err) {
    FT_TRY(read_fields(TRACK_FIELDS, job, t, err));
    t->outline.json = json_incref(json_object_get(job, "outline"));
    FT_TRY(read_hosts(t, json_object_get(t->outline.json, "hosts"), err));
    json_t *steps = json_object_get(job, "latest_steps"), *history = json_object_get(job, "history");
    json_int_t start_ns, end_ns;
    for (size_t back = 0; back < ft_min(t->step_count, SAVED_STEPS); back++) {
        if (json_unpack(json_array_get(steps, back), "[II]", &start_ns, &end_ns) != 0 || !is_in_range(start_ns) ||
            !is_in_range(end_ns))
            return malformed("latest_steps", err);
        t->steps[(t->step_count - 1 - back) % FT_RECENT_STEPS] = (ft_time_span){start_ns, end_ns};
    }
    for (ft_step_history *h = &t->history; h->count < ft_min(json_array_size(history), FT_HISTORY_POINTS); h->count++) {
        if (json_unpack(json_array_get(history, h->count), "[IF]", &start_ns, &h->step_s[h->count]) != 0 ||
            !is_in_range(start_ns) || h->step_s[h->count] < 0)
            return malformed("history", err);
        h->start_ns[h->count] = start_ns;
    }
    t->trimmed = true;
    return FT_OK;
}

static ft_status read_alert(ft_watch_state *s, json_t *saved, ft_error *err) {
    const char *kind, *subject, *title;
    if (json_unpack(saved, "{ss ss ss}", "kind", &kind, "subject", &subject, "title", &title) != 0)
        return malformed("alerts", err);
    kind = ft_alert_kind(kind, strlen(kind));
    ft_alert *a = kind ? ft_find_alert(s, kind, subject) : NULL;
    if (!a || a->message) return malformed("kind", err);
    if (!(a->message = strdup(title))) return ft_out_of_memory(err);
    a->active = true;
    return read_fields(ALERT_FIELDS, saved, a, err);
}

json_t *ft_state_to_json(const ft_watch_state *s) {
    json_t *jobs = json_array(), *alerts = json_array();
    for (size_t i = 0; i < s->track_count; i++)
        if (ft_is_running(s->tracks[i])) jobs = ft_json_append(jobs, track_json(s->tracks[i]));
    for (const ft_alert *a = s->alerts; a && a < s->alerts + s->alert_count; a++) {
        if (!a->active) continue;
        json_t *alert = ft_json_with(fields_json(ALERT_FIELDS, a), "kind", json_string(a->kind));
        alert =
            ft_json_with(ft_json_with(alert, "subject", ft_json_text(a->subject)), "title", ft_json_text(a->message));
        alerts = ft_json_append(alerts, alert);
    }
    return ft_json_with(ft_json_with(fields_json(STATE_FIELDS, s), "jobs", jobs), "alerts", alerts);
}

ft_status ft_state_from_json(ft_watch_state *s, json_t *saved, ft_error *err) {
    json_t *jobs = json_object_get(saved, "jobs"), *alerts = json_object_get(saved, "alerts");
    FT_TRY(read_fields(STATE_FIELDS, saved, s, err));
    if (json_array_size(jobs) > FT_MAX_TRACKS) return malformed("jobs", err);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        ft_track *t = calloc(1, sizeof *t);
        if (!t) return ft_out_of_memory(err);
        FT_TRY(read_track(s->tracks[s->track_count++] = t, json_array_get(jobs, i), err));
    }
    for (size_t i = 0; i < json_array_size(alerts); i++) FT_TRY(read_alert(s, json_array_get(alerts, i), err));
    return FT_OK;
}
