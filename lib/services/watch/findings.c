/* Audits the window, and turns the findings into alerts. An audit numbers jobs and steps within the window, so they
 * are translated to the numbers that the watch has reported. */
#include "services/watch/state.h"

#include "base/json.h"
#include "output/audit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* How long a finding must last. The edge of the window causes brief ones, and a finding without a job may get one
 * when the job is found. */
static const int64_t SHORT_HOLD_NS = 3 * FT_NS_PER_S, UNTIL_JOBS_SHOW_NS = 30 * FT_NS_PER_S;

typedef struct {
    ft_watch_state *s;
    const ft_analysis *analysis;
    const ft_finding *finding;
    const ft_track *track;
} report;

/* The track of the audit's job `number`. NULL unless that job has been announced with the same kind of steps. */
static const ft_track *track_of(const report *r, size_t number) {
    const ft_job *job = number ? ft_analysis_job(r->analysis, number - 1) : NULL;
    for (size_t i = 0; job && i < r->s->track_count; i++) {
        const ft_track *t = r->s->tracks[i];
        if (t->current == job) return t->id && ft_has_reported_steps(t, job) ? t : NULL;
    }
    return NULL;
}

typedef struct {
    char text[1024];
} sentence;

static sentence renumbered(const report *r, const char *text) {
    sentence out = {""};
    for (size_t used = 0; *text && used + 32 < sizeof out.text;) {
        if (strncasecmp(text, "job ", 4) != 0 || text[4] < '1' || text[4] > '9') {
            out.text[used++] = *text++;
            continue;
        }
        char *rest;
        const ft_track *t = track_of(r, strtoul(text + 4, &rest, 10));
        used += (size_t)(t ? snprintf(out.text + used, 32, "%.4s%" PRIu64, text, t->id)
                           : snprintf(out.text + used, 32, "%s suspected job", *text == 'J' ? "A" : "a"));
        text = rest;
    }
    return out;
}

/* The numbers of the slowed steps, as far as they have been reported and are still remembered. */
static json_t *slowed_steps_json(const report *r) {
    json_t *list = json_array();
    const ft_track *t = r->track;
    for (size_t i = 0; t && i < r->finding->slowed_step_count; i++) {
        const ft_step *step = ft_job_step(t->current, r->finding->slowed_steps[i]);
        const int64_t middle_ns = ft_time_of(r->s, (step->start_s + step->end_s) / 2);
        for (uint64_t back = 0; back < t->step_count && back < FT_RECENT_STEPS; back++)
            if (ft_recent_step(t, back)->start_ns <= middle_ns && middle_ns < ft_recent_step(t, back)->end_ns)
                list = ft_json_append(list, json_integer((json_int_t)(t->step_count - 1 - back)));
    }
    return list;
}

static json_t *details_json(const void *context) {
    static const char *const KEPT[] = {"category", "hosts", "links", "packets", "bytes", "cost", "capacity"};
    const report *r = context;
    const double start_s = r->finding->start_s;
    json_t *all = ft_finding_json(r->finding), *cost = json_object_get(all, "cost");
    json_t *details =
        json_pack("{so so}", "evidence", ft_json_text(renumbered(r, r->finding->evidence).text), "start_unix_s",
                  isfinite(start_s) ? json_real(ft_seconds_of(ft_time_of(r->s, start_s))) : json_null());
    if (json_is_array(json_object_get(cost, "slowed_steps")))
        json_object_set_new(cost, "slowed_steps", slowed_steps_json(r));
    for (size_t i = 0; i < FT_COUNT(KEPT); i++)
        details = ft_json_with(details, KEPT[i], json_incref(json_object_get(all, KEPT[i])));
    json_decref(all);
    return details;
}

/* An audit takes a peer for new if the window does not show it earlier. The track remembers peers for longer. */
static bool is_known_peer(const report *r) {
    const ft_finding *f = r->finding;
    return r->track && strcmp(f->id, "new-peer") == 0 &&
           ft_knew_peer_before(
               r->track, f->hosts[0],
               ft_earlier(ft_time_of(r->s, f->start_s), ft_time_of(r->s, ft_job_step(r->track->current, 0)->start_s)));
}

static void alert_on(const report *r) {
    const ft_finding *f = r->finding;
    const bool is_severe = f->severity == FT_SEVERITY_HIGH, is_fault = strcmp(f->category, "congestion") == 0;
    if ((f->job && !r->track && !(is_fault && is_severe)) || is_known_peer(r)) return;
    const bool at_rest =
        r->track && r->s->now_ns - r->track->active_ns > UNTIL_JOBS_SHOW_NS + ft_periods_ns(r->track, 3);
    const sentence title = renumbered(r, f->title);
    const int64_t evidence_ns =
        isfinite(f->end_s) ? ft_earlier(ft_time_of(r->s, f->end_s), r->s->now_ns) : r->s->now_ns;
    ft_alert_on(r->s, &(ft_alert_condition){.kind = f->id,
                                            .severity = f->severity,
                                            .message = title.text,
                                            .remedy = f->remedy,
                                            .evidence_ns = evidence_ns,
                                            .subject = f->key + strlen(f->id) + 1,
                                            .track = r->track,
                                            .delay_ns = (is_fault && is_severe) || at_rest ? 0
                                                        : f->job                           ? SHORT_HOLD_NS
                                                                                           : UNTIL_JOBS_SHOW_NS,
                                            .details = details_json,
                                            .context = r});
}

/* A job's end shows only if most of its steps' bytes go over TCP. */
static void note_transport(ft_watch_state *s, const ft_analysis *analysis, const ft_channel *channel) {
    const ft_job *job = channel->job ? ft_analysis_job(analysis, channel->job - 1) : NULL;
    if (!job || !s->reads_packets || strcmp(channel->traffic, "collectives") != 0 ||
        !(2 * channel->bytes > job->step_bytes.value * (double)job->step_count))
        return;
    const char *carrier = channel->carrier;
    const bool is_tcp =
        strcmp(carrier, "tcp") == 0 || strcmp(carrier, "gloo") == 0 || strcmp(carrier, "nccl-sockets") == 0;
    for (size_t i = 0; i < s->track_count; i++)
        if (s->tracks[i]->current == job) s->tracks[i]->activity.shows_closes = is_tcp;
}

ft_status ft_audit_window(ft_watch_state *s, const ft_analysis *analysis, ft_error *err) {
    ft_audit *audit;
    FT_TRY(ft_audit_run(s->window, analysis, s->facts, s->options.audit, &audit, err));
    report r = {.s = s, .analysis = analysis};
    for (size_t i = 0; (r.finding = ft_audit_finding(audit, i)); i++) {
        r.track = track_of(&r, r.finding->job);
        alert_on(&r);
    }
    const ft_channel *channel;
    for (size_t i = 0; (channel = ft_audit_channel(audit, i)); i++) note_transport(s, analysis, channel);
    ft_audit_free(audit);
    return ft_note_peers(s, err);
}
