/* The life of a job: suspected, announced, changed and ended. */
#include "services/watch/state.h"

#include "base/stats.h"

#include <stdlib.h>
#include <string.h>

static const int64_t MAX_SILENCE_NS = 600 * FT_NS_PER_S;

static bool are_alike(double a, double b, double tolerance) {
    return isnan(a) ? isnan(b) : !isnan(b) && ft_near(a, b, tolerance);
}

static bool agree(const ft_job_signature *a, const ft_job_signature *b) {
    return a->hosts == b->hosts && a->workload == b->workload && a->strategy == b->strategy && a->dtype == b->dtype &&
           a->dp == b->dp && a->tp == b->tp && a->pp == b->pp &&
           are_alike(a->step_bytes, b->step_bytes, FT_SAME_STEP) &&
           are_alike(a->gradient_bytes, b->gradient_bytes, 0.05);
}

/* Whether the track's gradient type is better founded than the job's. A start-up broadcast or a checkpoint settles
 * the type, and later leaves the window. Also, a step that the window cuts can be mistaken for a broadcast. */
static bool knows_model_better(const ft_track *t, const ft_job *job) {
    if (!t->id || job->model->dtype == t->signature.dtype) return false;
    if (!are_alike(job->model->gradient_bytes.value, t->signature.gradient_bytes, 0.05)) return false;
    return !job->model->dtype || (t->trimmed && (t->signature.dtype || isnan(job->checkpoint_bytes.value)));
}

static uint64_t hash_hosts(const ft_job *job) {
    uint64_t hash = 0;
    for (size_t i = 0; i < job->host_count; i++) hash = ft_hash_name(hash, job->hosts[i]);
    return hash;
}

static ft_job_signature signature_of(const ft_track *t, const ft_job *job) {
    const ft_parallelism *p = job->parallelism;
    return (ft_job_signature){hash_hosts(job),
                              job->workload,
                              p->strategy,
                              knows_model_better(t, job) ? t->signature.dtype : job->model->dtype,
                              p->dp,
                              p->tp,
                              p->pp,
                              job->step_bytes.value,
                              job->model->gradient_bytes.value};
}

/* Whether the track's signature came from more detailed traffic. A squeeze removes the short pauses that reveal the
 * scheme, so the earlier result is kept while the steps stay the same. */
static bool saw_more_detail(const ft_watch_state *s, const ft_track *t, const ft_job_signature *v) {
    return t->id && s->squeezes > t->squeezes && v->hosts == t->signature.hosts &&
           v->workload == t->signature.workload && are_alike(v->step_bytes, t->signature.step_bytes, 0.01) &&
           (v->dtype == t->signature.dtype || !are_alike(v->gradient_bytes, t->signature.gradient_bytes, 0.05));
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

static ft_status adopt(ft_track *t, const ft_job *job, const ft_job_signature *signature, ft_error *err) {
    const unsigned parts = knows_model_better(t, job) ? FT_OUTLINE_TITLE | FT_OUTLINE_CADENCE : FT_OUTLINE_ALL;
    FT_TRY(ft_job_outline_update(&t->outline, job, parts, err));
    if ((!t->hosts || signature->hosts != t->signature.hosts) && !copy_hosts(t, job)) return ft_out_of_memory(err);
    t->signature = *signature;
    return FT_OK;
}

static int64_t last_activity(const ft_watch_state *s, const ft_track *t) {
    const ft_job *job = t->current;
    if (!job->step_count) return t->last_data_ns;
    double end_s = ft_job_step(job, job->step_count - 1)->end_s;
    const ft_phase *phase;
    for (size_t i = 0; (phase = ft_job_phase(job, i)); i++) end_s = fmax(end_s, phase->end_s);
    return ft_time_of(s, end_s);
}

/* The time up to which ended jobs on these hosts were reported. Their traffic may still be in the window, and must
 * not be reported again for the next job. */
static int64_t reported_until(const ft_watch_state *s, uint64_t hosts) {
    int64_t reported_ns = 0;
    for (size_t i = 0; i < FT_RECENT_ENDS; i++)
        if (s->ends[i].hosts == hosts) reported_ns = ft_later(reported_ns, s->ends[i].reported_ns);
    return reported_ns;
}

static bool is_silent(const ft_watch_state *s, const ft_track *t) {
    return s->now_ns - ft_later(t->active_ns, s->blind_until_ns) >
           ft_later(MAX_SILENCE_NS, 2 * ft_stall_limit_ns(s, t));
}

static ft_status update_track(ft_watch_state *s, ft_track *t, ft_error *err) {
    const ft_job *job = t->current;
    if (t->step_count && job->workload == FT_WORKLOAD_UNKNOWN) return FT_OK; /* too few of its steps are in view */
    const int64_t first_ns = job->step_count ? ft_time_of(s, ft_job_step(job, 0)->start_s) : t->first_data_ns;
    t->active_ns = ft_later(t->id ? t->active_ns : 0, last_activity(s, t));
    if (!t->step_count) t->first_ns = first_ns;
    const ft_job_signature signature = signature_of(t, job);
    const bool lost_detail = saw_more_detail(s, t, &signature);
    if (lost_detail || (t->id && agree(&signature, &t->signature))) {
        t->candidate_since_ns = 0;
        return lost_detail ? ft_job_outline_update(&t->outline, job, FT_OUTLINE_CADENCE, err)
                           : adopt(t, job, &signature, err);
    }
    if (!t->candidate_since_ns || !agree(&signature, &t->candidate))
        t->candidate = signature, t->candidate_since_ns = s->now_ns;
    t->candidate_first_ns = job->step_count ? first_ns : s->now_ns;
    const bool announced = t->id != 0;
    if (!announced) {
        FT_TRY(adopt(t, job, &signature, err));
        t->steps_reported_ns = t->reported_ns = reported_until(s, signature.hosts);
        if (t->active_ns - t->reported_ns <= ft_periods_ns(t, 2)) return FT_OK;
    }
    if (!ft_is_confirmed(s, t)) return FT_OK;
    if (!are_alike(signature.step_bytes, t->signature.step_bytes, FT_SAME_STEP)) {
        t->alike_steps = 0;
        ft_forget_step_times(s, t);
    }
    FT_TRY(adopt(t, job, &signature, err));
    t->candidate_since_ns = 0;
    t->squeezes = s->squeezes;
    t->coarsened = s->squeezed_ns > first_ns;
    if (!announced) t->id = ++s->job_ids;
    ft_emit_job(s, announced ? "job-changed" : "job-found", t);
    return FT_OK;
}

bool ft_has_reported_steps(const ft_track *t, const ft_job *job) {
    return are_alike(job->step_bytes.value, t->signature.step_bytes, FT_SAME_STEP);
}

void ft_end_job(ft_watch_state *s, ft_track *t, ft_ending ending) {
    if (t->ending) return;
    t->ending = ending;
    if (!t->id) return;
    s->ends[s->end_count++ % FT_RECENT_ENDS] =
        (ft_job_end){t->signature.hosts, t->step_count ? t->steps_reported_ns : t->active_ns};
    ft_clear_alerts(s, t);
    ft_emit_job(s, "job-ended", t);
}

static ft_ending ending_of(const ft_watch_state *s, const ft_track *t) {
    if (!t->id) return t->current ? FT_RUNNING : FT_END_UNCONFIRMED;
    for (size_t i = 0; i < s->track_count; i++) {
        const ft_track *other = s->tracks[i];
        if (other == t || !other->id || other->ending || !other->current) continue;
        const bool follows = other->step_count && t->step_count && other->first_ns > ft_recent_step(t, 0)->start_ns;
        if (!follows && t->current) continue;
        const size_t shared = ft_shared_hosts(t, (const char *const *)other->hosts, other->host_count);
        if (follows && 2 * shared > t->host_count) return FT_END_REPLACED;
        if (!t->current && shared == t->host_count && shared < other->host_count) return FT_END_MERGED;
    }
    if (t->activity.closed || (is_silent(s, t) && ft_has_closed(t))) return FT_END_CLOSED;
    return is_silent(s, t) ? FT_END_SILENT : FT_RUNNING;
}

ft_status ft_follow_jobs(ft_watch_state *s, ft_error *err) {
    FT_TRY(ft_attribute_traffic(s, err));
    for (size_t i = 0; i < s->track_count; i++) {
        ft_track *t = s->tracks[i];
        const ft_job *job = t->current;
        if (job) FT_TRY(update_track(s, t, err));
        if (t->id) ft_report_timeline(s, t, job && job->step_count && ft_has_reported_steps(t, job) ? job : NULL);
    }
    return FT_OK;
}

void ft_end_finished_jobs(ft_watch_state *s) {
    for (size_t i = 0; i < s->track_count; i++) {
        const ft_ending ending = ending_of(s, s->tracks[i]);
        if (ending) ft_end_job(s, s->tracks[i], ending);
    }
}

void ft_forget_everything(ft_watch_state *s) {
    for (size_t i = 0; i < s->track_count; i++) s->tracks[i]->ending = FT_END_UNCONFIRMED;
    ft_sweep_tracks(s);
    ft_free_alerts(s);
}

void ft_sweep_tracks(ft_watch_state *s) {
    size_t kept = 0;
    for (size_t i = 0; i < s->track_count; i++) {
        ft_track *t = s->tracks[i];
        t->current = NULL;
        if (!t->ending) {
            s->tracks[kept++] = t;
            continue;
        }
        free_hosts(t);
        json_decref(t->outline.json);
        ft_map_clear(&t->peers);
        ft_map_clear(&t->activity.closed_hosts);
        free(t);
    }
    s->track_count = kept;
}
