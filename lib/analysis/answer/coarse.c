#include "analysis/answer/coarse.h"

#include "base/clock.h"
#include "base/units.h"
#include "trace/join.h"
#include "trace/trace.h"

#include <string.h>

static const double UNCONFIRMED = 0.4;
static const double STEP_TOLERANCE = 0.25, SIZE_TOLERANCE = 0.02;

static const char REASON[] =
    "the trace was coarsened too far to tell; give more --max-memory, or keep less with --from and --to";

static const char *copy_of(const char *text, ft_arena *arena) {
    return text ? ft_arena_print(arena, "%s", text) : NULL;
}

static ft_detailed_job describe(const ft_study *study, double offset_s, ft_arena *arena) {
    const ft_job *job = &study->job;
    const ft_step_spans spans = study->spans;
    ft_detailed_job d = {copy_of(job->hosts[0], arena),
                         job->host_count,
                         {offset_s + spans.at[0].start_s, offset_s + spans.at[spans.count - 1].end_s},
                         job->workload,
                         job->cadence_support.confidence >= FT_SURE,
                         job->step_bytes.value,
                         study->model.gradient_bytes.value,
                         study->parallelism,
                         copy_of(study->model.family, arena)};
    d.parallelism.variant = copy_of(d.parallelism.variant, arena);
    d.parallelism.schedule = copy_of(d.parallelism.schedule, arena);
    return d;
}

typedef struct {
    const ft_analysis *analysis;
    double offset_s;
    ft_detailed_jobs jobs;
} summary;

static ft_status describe_all(void *context, ft_arena *arena, ft_error *err) {
    (void)err;
    summary *s = context;
    FT_EACH (study, s->analysis->jobs)
        if ((*study)->job.workload && (*study)->spans.count)
            FT_PUSH(arena, s->jobs, describe(*study, s->offset_s, arena));
    return FT_OK;
}

ft_detailed_jobs ft_study_excerpt(const ft_trace *trace, bool spend, const ft_analysis *analysis, ft_arena *arena) {
    if (!trace->excerpt) return (ft_detailed_jobs){0};
    ft_analysis_options options = analysis->options;
    options.size = sizeof options;
    options.changed_at = NULL;
    ft_analysis *detailed;
    const ft_analysis_options *given = analysis->is_operators ? &options : NULL;
    ft_status status = spend ? ft_analyze_and_release(trace->excerpt, given, &detailed, NULL)
                             : ft_analyze(trace->excerpt, given, &detailed, NULL);
    summary s = {detailed, .offset_s = ft_seconds_of(trace->excerpt->totals.start_ns - trace->totals.start_ns)};
    if (status == FT_OK) status = ft_arena_guard(arena, describe_all, &s, NULL);
    ft_analysis_free(detailed);
    ft_arena_require(arena, status == FT_OK ? &s : NULL);
    return s.jobs;
}

/* Whether the two have the same steps on the same hosts at the same time. Time jitters, so bytes decide. */
static bool is_same_job(const ft_study *study, const ft_detailed_job *d) {
    const ft_job *job = &study->job;
    const ft_step_spans spans = study->spans;
    if (job->workload != d->workload || job->host_count != d->host_count || strcmp(job->hosts[0], d->first_host) != 0)
        return false;
    return job->workload != FT_WORKLOAD_TRAINING ||
           (ft_near(job->step_bytes.value, d->step_bytes, STEP_TOLERANCE) && spans.at[0].start_s < d->span_s.high &&
            d->span_s.low < spans.at[spans.count - 1].end_s);
}

static bool has_host(const ft_study *study, const char *host) {
    for (size_t i = 0; i < study->job.host_count; i++)
        if (strcmp(study->job.hosts[i], host) == 0) return true;
    return false;
}

/* Whether the excerpt is long enough to show any steps that joining can hide. */
static bool has_long_excerpt(const ft_trace *trace) {
    enum { MIN_GRAINS = 64 };
    const ft_trace *excerpt = trace->excerpt;
    return excerpt && (excerpt->totals.end_ns - excerpt->totals.start_ns) / MIN_GRAINS >= trace->totals.grain_ns;
}

static bool is_finely_resolved(const ft_study *study, const ft_trace *trace) {
    enum { MIN_GAPS_EACH_STEP = 1024 };
    return MIN_GAPS_EACH_STEP * ft_seconds_of(ft_trace_bounds(trace).gap_ns) <= study->job.period_s.value;
}

/* The excerpt of a very large job can be too short for its steps. It still shows that no shorter steps hide in them. */
static bool hides_no_steps(const ft_study *study, const ft_trace *trace, ft_detailed_jobs detailed) {
    if (!has_long_excerpt(trace) || !study->spans.count) return false;
    FT_EACH (d, detailed)
        if (has_host(study, d->first_host)) return false;
    const ft_totals *excerpt = &trace->excerpt->totals;
    return study->spans.at[0].start_s < ft_seconds_of(excerpt->end_ns - trace->totals.start_ns) &&
           study->spans.at[study->spans.count - 1].end_s > ft_seconds_of(excerpt->start_ns - trace->totals.start_ns);
}

static void doubt(ft_support *support) {
    if (support->confidence > UNCONFIRMED) *support = (ft_support){UNCONFIRMED, REASON};
}

static void withdraw_strategy(ft_study *study) {
    ft_parallelism *p = &study->parallelism;
    *p = (ft_parallelism){.topology = p->topology, .rails = p->rails, .reason = REASON, .support.evidence = REASON};
    study->margins_bits[FT_CLAIM_STRATEGY] = NAN;
}

static void withdraw_size(ft_study *study) {
    const ft_estimate unknown = ft_unknown(REASON);
    study->model = (ft_model){unknown,
                              unknown,
                              unknown,
                              study->setting.options->dtype,
                              .support.evidence = REASON,
                              .reduced_parameters = unknown};
    study->margins_bits[FT_CLAIM_SIZE] = NAN;
}

static const char *common_text(const char *a, const char *b) { return a && b && strcmp(a, b) == 0 ? a : NULL; }

/* Keeps each answer that the excerpt shares, with the lower of the two confidences. */
static void keep_confirmed(ft_study *study, const ft_detailed_job *d) {
    ft_parallelism *p = &study->parallelism;
    const ft_parallelism *q = &d->parallelism;
    const bool same_strategy = p->strategy == q->strategy && p->dp == q->dp && p->tp == q->tp && p->pp == q->pp;
    if (!same_strategy || !ft_near(study->model.gradient_bytes.value, d->gradient_bytes, SIZE_TOLERANCE))
        if (!isnan(study->model.gradient_bytes.value)) withdraw_size(study);
    if (!same_strategy) withdraw_strategy(study);
    study->model.family = common_text(study->model.family, d->family);
    p->variant = common_text(p->variant, q->variant);
    p->schedule = common_text(p->schedule, q->schedule);
    if (p->zero_stage != q->zero_stage) p->zero_stage = 0;
    if (p->shard_size != q->shard_size) p->shard_size = 0;
    if (p->micro_batches != q->micro_batches) p->micro_batches = 0;
    if (p->buckets != q->buckets) p->buckets = 0;
    if (p->layers != q->layers) p->layers = 0;
    p->support.confidence = fmin(p->support.confidence, q->support.confidence);
}

static void check_job(ft_study *study, const ft_trace *trace, ft_detailed_jobs detailed) {
    if (!study->job.workload || study->port_count) return;
    const ft_detailed_job *same = NULL;
    FT_EACH (d, detailed)
        if (is_same_job(study, d)) same = d;
    const bool is_fine = is_finely_resolved(study, trace);
    if (same && (!is_fine || same->parallelism.support.confidence >= FT_SURE)) keep_confirmed(study, same);
    if (is_fine && (same || hides_no_steps(study, trace, detailed))) return;
    FT_EACH (straggler, study->stragglers) doubt(&straggler->support);
    if (same) return;
    doubt(&study->job.workload_support);
    doubt(&study->job.cadence_support);
    FT_EACH (phase, study->phases) doubt(&phase->support);
    withdraw_strategy(study);
    withdraw_size(study);
}

/* With a NULL host, whether there is any job. */
static bool has_job_on(const ft_analysis *analysis, const char *host) {
    FT_EACH (study, analysis->jobs)
        if ((*study)->job.workload && (!host || has_host(*study, host))) return true;
    return false;
}

ft_status ft_check_coarse_answers(ft_analysis *analysis, const ft_trace *trace, ft_detailed_jobs detailed,
                                  ft_error *err) {
    if (!trace->totals.grain_ns) return FT_OK;
    bool hides_a_job = !has_job_on(analysis, NULL) && !has_long_excerpt(trace);
    FT_EACH (d, detailed) hides_a_job |= d->is_sure && !has_job_on(analysis, d->first_host);
    if (hides_a_job)
        return ft_fail(err, FT_ERR_MEMORY,
                       "the trace was coarsened to fit in memory, and without pauses under %s it cannot show which "
                       "jobs ran; read its source with more --max-memory, or keep less with --from and --to",
                       ft_show_seconds(ft_seconds_of(ft_trace_bounds(trace).gap_ns)).text);
    FT_EACH (study, analysis->jobs) check_job(*study, trace, detailed);
    return FT_OK;
}
