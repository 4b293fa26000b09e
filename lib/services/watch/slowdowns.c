/* Alerts when a job's steps have become slower. A track keeps its own history of step times, which reaches further back
 * than the window, and the alert stands until the job is back at its earlier pace. */
#include "services/watch/state.h"

#include "analysis/timeline/change_points.h"
#include "base/json.h"
#include "base/units.h"
#include "output/analysis.h"
#include "output/comparison.h"

#include <inttypes.h>

/* A point of the history is the mean of the steps in this much time. So a slowdown must last for half a minute. */
static const double POINT_S = 5;
static const double MIN_SLOWDOWN = 0.1, SEVERE_SLOWDOWN = 0.5, RECOVERY_ERRORS = 4;

void ft_note_step_time(ft_track *t, ft_time_span step) {
    ft_step_history *h = &t->history;
    if (!h->open_steps++) h->open_start_ns = step.start_ns;
    h->open_s += ft_seconds_of(step.end_ns - step.start_ns);
    if (h->open_s < POINT_S) return;
    if (h->count == FT_HISTORY_POINTS) {
        memmove(h->step_s, h->step_s + 1, --h->count * sizeof *h->step_s);
        memmove(h->start_ns, h->start_ns + 1, h->count * sizeof *h->start_ns);
    }
    h->start_ns[h->count] = h->open_start_ns;
    h->step_s[h->count++] = h->open_s / (double)h->open_steps;
    h->open_s = 0;
    h->open_steps = 0;
    h->grew = true;
}

void ft_forget_step_times(ft_watch_state *s, ft_track *t) {
    t->history = (ft_step_history){0};
    if (t->id) ft_alert_off(s, FT_ALERT_JOB_SLOW, t);
}

static ft_trimmed_mean level_of(const ft_step_history *h, size_t first, size_t end, ft_arena *scratch) {
    return ft_trimmed_mean_of(h->step_s + first, end - first, scratch);
}

/* The usual pace is the one that the job has kept for longest, so that the end of a quick spurt is no slowdown. */
static void look_for_slowdown(ft_step_history *h, ft_trimmed_mean recent, ft_arena *scratch) {
    const ft_change_points changes = ft_find_change_points(h->step_s, h->count, scratch);
    if (!changes.count) return;
    const ft_change_point *last = &changes.at[changes.count - 1], *longest = changes.at;
    FT_EACH (c, changes)
        if (c->before_end - c->first > longest->before_end - longest->first) longest = c;
    const double usual_s = level_of(h, longest->first, longest->before_end, scratch).mean,
                 slow_s = level_of(h, last->after_first, last->end, scratch).mean;
    if (fmin(slow_s, recent.mean) < (1 + MIN_SLOWDOWN) * usual_s) return;
    h->usual_s = usual_s;
    h->slow_s = slow_s;
    h->slow_since_ns = h->start_ns[last->gradual ? last->first : last->at];
}

typedef struct {
    ft_watch_state *s;
    ft_analysis *analysis;
    ft_track *track;
    const ft_comparison *comparison; /* of the slowdown in the window, or NULL */
    bool counted;                    /* the analysis has its link errors */
    ft_arena *scratch;
} check;

static const ft_comparison *comparison_of(const check *c) {
    const ft_track *t = c->track;
    const double slack_s = FT_MIN_LEVEL_RUN * fmax(POINT_S, t->history.slow_s),
                 since_s = ft_seconds_of(t->history.slow_since_ns - ft_time_of(c->s, 0));
    const ft_comparison *found = NULL, *next;
    for (size_t i = 0; t->current && (next = ft_job_comparison(t->current, i)); i++)
        if (next->change_s.value > (found ? found->change_s.value : 0) && next->time_s.high > since_s - slack_s)
            found = next;
    return found;
}

static json_t *details_json(const void *context) {
    const check *c = context;
    const ft_step_history *h = &c->track->history;
    const char *evidence = "the window does not show the steps on both sides of the change";
    json_t *all = c->comparison ? ft_comparison_json(c->comparison)
                                : json_pack("{ss s[] sn sn}", "cause", "unknown", "late_hosts", "links", "errors");
    if (c->comparison) evidence = c->comparison->evidence;
    json_t *details = json_pack("{so so s{so so sO sO sO sO}}", "evidence", ft_json_text(evidence), "start_unix_s",
                                json_real(ft_seconds_of(h->slow_since_ns)), "slowdown", "step_before_s",
                                ft_json_rounded(h->usual_s), "step_after_s", ft_json_rounded(h->slow_s), "cause",
                                json_object_get(all, "cause"), "late_hosts", json_object_get(all, "late_hosts"),
                                "links", json_object_get(all, "links"), "errors", json_object_get(all, "errors"));
    json_decref(all);
    return details;
}

static void alert_on_slowdown(check *c) {
    const ft_track *t = c->track;
    const ft_step_history *h = &t->history;
    const double slowdown = h->slow_s / h->usual_s - 1;
    const char *message = ft_arena_print(
        c->scratch, "Job %" PRIu64 " has been %.0f%% slower since %s, from %s to %s a step%s%s", t->id, 100 * slowdown,
        ft_show_time(h->slow_since_ns).text, ft_show_seconds(h->usual_s).text, ft_show_seconds(h->slow_s).text,
        c->comparison ? "; cause: " : "", c->comparison ? ft_cause_clause(c->comparison, c->scratch) : "");
    ft_alert_on(c->s,
                &(ft_alert_condition){
                    FT_ALERT_JOB_SLOW, slowdown >= SEVERE_SLOWDOWN ? FT_SEVERITY_HIGH : FT_SEVERITY_MEDIUM, message,
                    "For the network, check the cables and queues of the links that are named. "
                    "For computing, check the GPUs and data loaders of the late hosts.",
                    c->s->now_ns, ft_job_subject(t).text, t, .details = details_json, .context = c, .latched = true});
}

static ft_status check_track(void *context, ft_arena *scratch, ft_error *err) {
    check *c = context;
    ft_step_history *h = &c->track->history;
    c->scratch = scratch;
    if (h->grew && h->count >= FT_MIN_LEVEL_RUN) {
        const ft_trimmed_mean recent = level_of(h, h->count - FT_MIN_LEVEL_RUN, h->count, scratch);
        const bool differs = fabs(h->slow_s - recent.mean) > RECOVERY_ERRORS * recent.error;
        if (!h->slow_since_ns) {
            look_for_slowdown(h, recent, scratch);
        } else if (differs && recent.mean < (1 + MIN_SLOWDOWN / 2) * h->usual_s) {
            h->slow_since_ns = 0;
            ft_alert_off(c->s, FT_ALERT_JOB_SLOW, c->track);
        } else if (differs && recent.mean > h->slow_s) {
            h->slow_s = recent.mean;
        }
    }
    h->grew = false;
    if (!h->slow_since_ns) return FT_OK;
    c->comparison = comparison_of(c);
    if (c->comparison && !c->counted) FT_TRY(ft_count_link_errors(c->analysis, c->s->facts, err));
    c->counted |= c->comparison != NULL;
    alert_on_slowdown(c);
    return FT_OK;
}

ft_status ft_check_slowdowns(ft_watch_state *s, ft_analysis *analysis, ft_error *err) {
    check c = {s, .analysis = analysis};
    for (size_t i = 0; i < s->track_count; i++) {
        c.track = s->tracks[i];
        if (!c.track->ending && (c.track->history.grew || c.track->history.slow_since_ns))
            FT_TRY(ft_with_scratch(check_track, &c, err));
    }
    return FT_OK;
}
