/* The life of a job: suspected, announced, changed and ended. An event cannot be taken back, and an analysis of a job's
 * first moments can be wrong, so a verdict must hold for a while before it is told. */
#include "watch/state.h"

#include "base/json.h"
#include "base/random.h"
#include "base/stats.h"
#include "report/analysis.h"

#include <stdlib.h>
#include <string.h>

static const int64_t SHORTEST_PROOF_NS = 2 * FT_SECOND_NS, AMPLE_PROOF_NS = 30 * FT_SECOND_NS;
static const int64_t LONGEST_SILENCE_NS = 600 * FT_SECOND_NS;
enum { AMPLE_STEPS = 16, SILENT_PERIODS = 10 };

static bool are_alike(double a, double b, double tolerance) {
    return isnan(a) ? isnan(b) : !isnan(b) && ft_near(a, b, tolerance);
}

static bool agree(const ft_verdict *a, const ft_verdict *b) {
    return a->hosts == b->hosts && a->workload == b->workload && a->strategy == b->strategy && a->dtype == b->dtype &&
           a->dp == b->dp && a->tp == b->tp && a->pp == b->pp && are_alike(a->step_bytes, b->step_bytes, 0.1) &&
           are_alike(a->gradient_bytes, b->gradient_bytes, 0.05);
}

/* A start-up broadcast or a checkpoint settles the gradients' type, and then leaves the window. And where the window
 * cuts a job, what is left of a step can pass for a broadcast. */
static bool knows_model_better(const ft_track *t, const ft_job *job) {
    if (!t->id || job->model->dtype == t->verdict.dtype) return false;
    if (!are_alike(job->model->gradient_bytes.value, t->verdict.gradient_bytes, 0.05)) return false;
    return !job->model->dtype || (t->trimmed && (t->verdict.dtype || isnan(job->checkpoint_bytes.value)));
}

static ft_verdict verdict_on(const ft_track *t, const ft_job *job) {
    const ft_parallelism *p = job->parallelism;
    ft_verdict v = {0,
                    job->workload,
                    p->strategy,
                    knows_model_better(t, job) ? t->verdict.dtype : job->model->dtype,
                    p->dp,
                    p->tp,
                    p->pp,
                    job->step_bytes.value,
                    job->model->gradient_bytes.value};
    for (size_t i = 0; i < job->host_count; i++)
        for (size_t k = 0, length = strlen(job->hosts[i]); k <= length; k++)
            v.hosts = ft_mix(v.hosts + (uint8_t)job->hosts[i][k]);
    return v;
}

static void free_hosts(ft_track *t) {
    while (t->host_count) free(t->hosts[--t->host_count]);
    free(t->hosts);
}

static bool copy_hosts(ft_track *t, const ft_job *job) {
    free_hosts(t);
    if (!(t->hosts = calloc(job->host_count + 1, sizeof *t->hosts))) return false;
    for (; t->host_count < job->host_count; t->host_count++)
        if (!(t->hosts[t->host_count] = strdup(job->hosts[t->host_count]))) return false;
    return true;
}

static ft_estimate bare(ft_estimate e) { return (ft_estimate){e.value, e.low, e.high, NULL}; }

static ft_status believe(ft_track *t, const ft_job *job, const ft_verdict *verdict, ft_error *err) {
    json_t *outline = ft_job_outline_json(job);
    if (knows_model_better(t, job)) {
        outline = ft_json_with(outline, "model", json_incref(json_object_get(t->outline, "model")));
    } else {
        t->parameters = bare(job->model->parameters);
        t->gradient_bytes = bare(job->model->gradient_bytes);
    }
    json_decref(t->outline);
    t->outline = outline;
    t->period_s = bare(job->period_s);
    if (!outline || ((!t->hosts || verdict->hosts != t->verdict.hosts) && !copy_hosts(t, job)))
        return ft_out_of_memory(err);
    t->verdict = *verdict;
    return FT_OK;
}

/* It has held while the job's steps grew by half, within limits. */
static bool is_proven(const ft_watch_state *s, const ft_track *t, const ft_job *job) {
    const int64_t held_ns = s->now_ns - t->rival_since_ns;
    if (s->finishing) return true;
    if (!job->step_count) return held_ns >= AMPLE_PROOF_NS;
    const int64_t first_ns = ft_time_of(s, ft_job_step(job, 0)->start_s), period_ns = ft_ns_of(job->period_s.value);
    if (!t->id && job->step_count >= AMPLE_STEPS && t->active_ns - first_ns >= AMPLE_PROOF_NS) return true;
    const int64_t needed_ns = ft_earlier((t->rival_since_ns - first_ns) / 2, ft_later(AMPLE_PROOF_NS, 8 * period_ns));
    return held_ns >= ft_later(needed_ns, SHORTEST_PROOF_NS);
}

/* Without steps, a job is at work for as long as all its hosts move data. */
static int64_t last_activity(const ft_watch_state *s, const ft_job *job, const int64_t *busy_ns) {
    if (job->step_count) {
        double end_s = ft_job_step(job, job->step_count - 1)->end_s;
        const ft_phase *phase;
        for (size_t i = 0; (phase = ft_job_phase(job, i)); i++) end_s = fmax(end_s, phase->end_s);
        return ft_time_of(s, end_s);
    }
    int64_t all_ns = s->now_ns;
    for (size_t i = 0; i < job->host_count; i++)
        all_ns = ft_earlier(all_ns, busy_ns[ft_trace_find_host(s->window, job->hosts[i])]);
    return all_ns;
}

static ft_status weigh(ft_watch_state *s, ft_track *t, const int64_t *busy_ns, ft_error *err) {
    const ft_job *job = t->sighting;
    if (t->step_count && job->workload == FT_WORKLOAD_UNKNOWN) return FT_OK; /* too few of its steps are in view */
    t->active_ns = ft_later(t->id ? t->active_ns : 0, last_activity(s, job, busy_ns));
    if (!t->step_count) t->first_ns = job->step_count ? ft_time_of(s, ft_job_step(job, 0)->start_s) : t->active_ns;
    const ft_verdict verdict = verdict_on(t, job);
    if (t->id && agree(&verdict, &t->verdict)) {
        t->rival_since_ns = 0;
        return believe(t, job, &verdict, err);
    }
    if (!t->rival_since_ns || !agree(&verdict, &t->rival)) t->rival = verdict, t->rival_since_ns = s->now_ns;
    const bool proven = is_proven(s, t, job), announced = t->id != 0;
    if (proven || !announced) FT_TRY(believe(t, job, &verdict, err));
    if (!proven) return FT_OK;
    t->rival_since_ns = 0;
    if (!announced) t->id = ++s->job_ids;
    ft_tell_job(s, announced ? "job_changed" : "job_found", t);
    return FT_OK;
}

void ft_end_job(ft_watch_state *s, ft_track *t, ft_ending ending) {
    if (t->ending) return;
    t->ending = ending;
    if (!t->id) return;
    ft_clear_alerts(s, t);
    ft_tell_job(s, "job_ended", t);
}

static ft_ending ending_of(const ft_watch_state *s, const ft_track *t) {
    if (!t->id) return t->sighting ? FT_RUNNING : FT_END_UNPROVEN;
    for (size_t i = 0; i < s->track_count; i++) {
        const ft_track *other = s->tracks[i];
        if (other == t || !other->id || other->ending || !other->sighting) continue;
        const bool follows = other->step_count && t->step_count && other->first_ns > ft_recent_step(t, 0)->start_ns;
        if (!follows && t->sighting) continue;
        const size_t shared = ft_shared_hosts(t, (const char *const *)other->hosts, other->host_count);
        if (follows && 2 * shared > t->host_count) return FT_END_REPLACED;
        if (!t->sighting && shared == t->host_count && shared < other->host_count) return FT_END_MERGED;
    }
    return s->now_ns - t->active_ns > ft_later(LONGEST_SILENCE_NS, ft_periods_ns(t, SILENT_PERIODS)) ? FT_END_SILENT
                                                                                                     : FT_RUNNING;
}

ft_status ft_follow_jobs(ft_watch_state *s, ft_error *err) {
    int64_t *busy_ns = calloc(s->window->host_count + 1, sizeof *busy_ns);
    if (!busy_ns) return ft_out_of_memory(err);
    for (size_t i = 0; i < s->window->count; i++) {
        const ft_transfer *t = &s->window->transfers[i];
        if (!(t->flags & FT_TRANSFER_CONTROL)) busy_ns[t->src] = busy_ns[t->dst] = t->end_ns;
    }
    ft_status status = FT_OK;
    for (size_t i = 0; i < s->track_count && status == FT_OK; i++) {
        ft_track *t = s->tracks[i];
        const ft_job *job = t->sighting;
        if (job) status = weigh(s, t, busy_ns, err);
        if (status != FT_OK || !t->id) continue;
        const bool same_steps = job && job->step_count && are_alike(job->step_bytes.value, t->verdict.step_bytes, 0.1);
        ft_tell_timeline(s, t, same_steps ? job : NULL);
        if (same_steps) ft_alert_on_stragglers(s, t, job);
    }
    free(busy_ns);
    for (size_t i = 0; i < s->track_count && status == FT_OK; i++) {
        const ft_ending ending = ending_of(s, s->tracks[i]);
        if (ending) ft_end_job(s, s->tracks[i], ending);
    }
    return status;
}

void ft_sweep_tracks(ft_watch_state *s) {
    size_t kept = 0;
    for (size_t i = 0; i < s->track_count; i++) {
        ft_track *t = s->tracks[i];
        t->sighting = NULL;
        if (!t->ending) {
            s->tracks[kept++] = t;
            continue;
        }
        free_hosts(t);
        json_decref(t->outline);
        free(t);
    }
    s->track_count = kept;
}
