/* The steps as they are reported: their period and their shape. */
#include "analysis/study.h"
#include "base/units.h"

double ft_usual_wait(ft_step_spans steps, ft_arena *scratch) {
    double *waits_s = FT_NEW(scratch, double, steps.count);
    for (size_t i = 0; i < steps.count; i++) waits_s[i] = steps.at[i].active_s - steps.at[i].start_s;
    return ft_median(waits_s, steps.count);
}

static double *times_of(const ft_study *study, size_t first, size_t end) {
    double *times_s = FT_NEW(study->scratch, double, end - first);
    for (size_t i = first; i < end; i++) times_s[i - first] = study->steps.at[i].end_s - study->steps.at[i].start_s;
    return times_s;
}

static ft_estimate median_of(double *values, size_t count) {
    double median = ft_median(values, count);
    ft_range range = ft_median_interval(values, count);
    return (ft_estimate){median, range.low, range.high, NULL};
}

static double mean_near(const double *values, size_t count, double middle, double reach) {
    double sum = 0, near = 0;
    for (size_t i = 0; i < count; i++)
        if (fabs(values[i] - middle) < reach) sum += values[i], near++;
    return near > 0 ? sum / near : middle;
}

/* In counters a step lasts a whole number of polls, so the median is off by up to one poll. Averaging runs of steps
 * first reduces that to one poll in each run, and the mean of the runs around the median snaps to nothing. */
static ft_estimate period_of(const ft_study *study) {
    enum { POLLS_A_RUN = 24, MIN_RUNS = 5 };
    const size_t count = study->steps.count;
    const double poll_s = ft_heaviest_link(study->found.links)->resolution_s;
    const ft_estimate single = median_of(times_of(study, 0, count), count);
    if (poll_s == 0) return single;
    const size_t run = ft_max(1, (size_t)fmin(POLLS_A_RUN * poll_s / single.value, (double)count / MIN_RUNS));
    double *times_s = times_of(study, 0, count);
    for (size_t i = 1; i < count; i++) { /* a poll that the cut left between two steps is no break */
        const double between_s = study->steps.at[i].start_s - study->steps.at[i - 1].end_s;
        if (between_s < 1.5 * poll_s) times_s[i] += between_s;
    }
    double *means_s = FT_NEW(study->scratch, double, count / run);
    for (size_t i = 0; i < count / run * run; i++) means_s[i / run] += times_s[i] / (double)run;
    ft_estimate e = median_of(means_s, count / run);
    const double blur_s = poll_s / (double)run;
    e.value = mean_near(means_s, count / run, e.value, 1.5 * blur_s);
    return (ft_estimate){e.value, fmax(0, fmin(e.low, e.value - blur_s)), fmax(e.high, e.value + blur_s), NULL};
}

static void draw_profile(ft_study *study, const ft_step_span *step) {
    ft_series series = ft_series_of(study->found.links, (ft_range){ft_step_from(step), step->until_s},
                                    (ft_range){step->start_s, step->end_s}, FT_PROFILE_BINS, study->scratch);
    for (size_t i = 0; i < FT_PROFILE_BINS; i++) study->profile[i] = series.value[i];
}

/* Whether a link comes from a table whose rows last seconds and leave few gaps, as flow records do. */
static bool has_only_long_records(const ft_link *link) {
    if (!(link->flags & FT_TRANSFER_DECLARED)) return false;
    double covered_s = 0, end_s = 0;
    FT_EACH (record, link->data) {
        if (record->end_s - record->start_s > 2) covered_s += record->end_s - record->start_s;
        end_s = fmax(end_s, record->end_s);
    }
    return covered_s > 0.8 * (end_s - link->data.at[0].start_s);
}

static const char *why_no_steps(const ft_study *study) {
    if (study->job.workload == FT_WORKLOAD_INFERENCE) return "requests keep no cadence";
    if (study->found.cadence.polled_slowly) return "the counters were polled too slowly to show steps";
    if (study->explanation.traffic.arrivals != FT_ARRIVALS_NONE)
        return ft_arena_print(study->arena, "the traffic repeats every %s, but not as training does",
                              ft_show_seconds(study->explanation.cadence.period_s).text);
    if (!study->found.cadence.steps.count && ft_heaviest_link(study->found.links)->resolution_s > 0)
        return "the counters were polled too slowly to show steps, or their traffic does not repeat";
    if (!study->found.cadence.steps.count && has_only_long_records(ft_heaviest_link(study->found.links)))
        return "the records are too coarse for steps: each sums seconds of traffic";
    return study->found.cadence.steps.count ? "what repeats is too small or too uneven to be training"
                                            : "the traffic does not repeat, or the capture holds fewer than 3 steps";
}

/* The steps, with those that follow one another at once joined. */
static ft_step_spans runs_of(ft_step_spans steps, ft_arena *arena) {
    ft_step_spans runs = {0};
    FT_EACH (step, steps) {
        if (runs.count && ft_step_from(step) == step[-1].until_s)
            runs.at[runs.count - 1].until_s = step->until_s;
        else
            FT_PUSH(arena, runs, *step);
    }
    return runs;
}

/* The bytes between the job's hosts that are in no pattern of a step and in no other phase. */
static double unexplained_bytes(const ft_study *study) {
    double bytes = ft_view_bytes(study->found.links) + study->found.stray_bytes;
    FT_EACH (phase, study->phases)
        if (phase->phase == FT_PHASE_INIT || phase->phase == FT_PHASE_EVAL) bytes -= phase->bytes;
    double patterned = 0, all = 0, in_steps = 0;
    ft_view grouped = {0};
    FT_EACH (group, study->groups)
        FT_EACH (edge, group->graph->edges) FT_PUSH(study->scratch, grouped, edge->link);
    const ft_step_spans runs = runs_of(study->spans, study->scratch);
    const double *each = ft_steps_bytes(runs, grouped, study->scratch);
    for (size_t i = 0; i < runs.count; i++) in_steps += each[i];
    FT_EACH (group, study->groups)
        all += group->graph->bytes, patterned += group->graph->bytes * (1 - group->mixture.share[FT_PATTERN_OTHER]);
    return fmax(0, round(bytes - in_steps * patterned / all));
}

void ft_study_timing(ft_study *study) {
    ft_job *job = &study->job;
    const ft_cadence *cadence = &study->explanation.cadence;
    const ft_step_spans spans = study->spans;
    if (job->workload != FT_WORKLOAD_TRAINING) {
        job->cadence_support.evidence = why_no_steps(study);
        job->period_s = job->step_bytes = ft_unknown(job->cadence_support.evidence);
        job->jitter = NAN;
        job->unexplained_bytes = job->workload ? 0 : ft_view_bytes(study->found.links);
        return;
    }
    const void *mark = study->scratch->last;
    const size_t count = job->step_count = spans.count;
    double *bytes = ft_steps_bytes(spans, study->found.links, study->scratch);
    for (size_t i = 0; i < count; i++)
        FT_PUSH(study->arena, study->steps, (ft_step){spans.at[i].start_s, spans.at[i].end_s, bytes[i]});
    const double ordinary_s = study->explanation.traffic.sample.at[0].active_s;
    job->typical_step = ft_min(FT_FIRST_AT_LEAST(spans.at, count, end_s, ordinary_s), count - 1);
    job->unexplained_bytes = unexplained_bytes(study);
    job->period_s = period_of(study);
    job->step_bytes = median_of(bytes, count);
    job->jitter = ft_step_scatter(spans, study->scratch) / fmax(job->period_s.value, 1e-9);
    job->cadence_support = ft_claim_with(
        study, FT_CLAIM_PERIOD, ft_period_margin(study),
        cadence->by_time ? "the rate rises and falls at this period; the input is too coarse to show the pauses"
                         : ft_arena_print(study->arena, "the same pause comes back after every %s, to within %g%%",
                                          ft_show_bytes(job->step_bytes.value).text, 100 * cadence->tolerance));
    draw_profile(study, &spans.at[job->typical_step]);
    ft_arena_release(study->scratch, mark);
}
