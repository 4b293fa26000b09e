/* The steps as they are reported: their period, their shape, and lasting changes of pace. */
#include "base/units.h"
#include "infer/study.h"

enum { SHORTEST_RUN = 6, MOST_CHANGES = 32 };

/* A new pace differs by this share at least. */
static const double LEAST_CHANGE = 0.1;

double ft_usual_wait(ft_beats steps, ft_arena *scratch) {
    double *waits_s = FT_NEW(scratch, double, steps.count);
    for (size_t i = 0; i < steps.count; i++) waits_s[i] = steps.at[i].active_s - steps.at[i].start_s;
    return ft_median(waits_s, steps.count);
}

static double *times_of(const ft_study *study, size_t first, size_t end) {
    double *times_s = FT_NEW(study->scratch, double, end - first);
    for (size_t i = first; i < end; i++) times_s[i - first] = study->steps.at[i].end_s - study->steps.at[i].start_s;
    return times_s;
}

/* Where the running sum of slow and quick steps strays furthest. Counting sides of the median ignores outliers. */
static size_t likeliest_change(const ft_study *study, size_t first, size_t end) {
    size_t count = end - first, best = 0;
    double *sorted = times_of(study, first, end), *times_s = times_of(study, first, end);
    double middle_s = (ft_quantile(sorted, count, 0.1) + ft_quantile(sorted, count, 0.9)) / 2, slow = 0, sum = 0,
           furthest = 0;
    for (size_t i = 0; i < count; i++) slow += (times_s[i] > middle_s) / (double)count;
    for (size_t i = 0; i + SHORTEST_RUN < count; i++) {
        sum += (times_s[i] > middle_s) - slow;
        if (i + 1 >= SHORTEST_RUN && fabs(sum) > furthest) furthest = fabs(sum), best = first + i + 1;
    }
    return best;
}

/* The steps on the two sides of a change hardly overlap in length. */
static bool is_change(const ft_study *study, size_t first, size_t end, ft_pace_change *change) {
    size_t before = ft_min(change->step - first, 2 * (size_t)SHORTEST_RUN),
           after = ft_min(end - change->step, 2 * (size_t)SHORTEST_RUN);
    double *a = times_of(study, change->step - before, change->step),
           *b = times_of(study, change->step, change->step + after);
    change->period_before_s = ft_median(a, before);
    change->period_after_s = ft_median(b, after);
    bool apart = ft_quantile(a, before, 0.9) < ft_quantile(b, after, 0.1) ||
                 ft_quantile(b, after, 0.9) < ft_quantile(a, before, 0.1);
    return apart && !ft_near(change->period_before_s, change->period_after_s, LEAST_CHANGE);
}

/* Binary segmentation, left to right: `ends` holds the changes that were found but not yet passed. */
static void find_pace_changes(ft_study *study) {
    ft_pace_change ends[MOST_CHANGES] = {{.step = study->steps.count}};
    for (size_t first = 0, open = 1; open;) {
        size_t end = ends[open - 1].step;
        ft_pace_change change = {.step = likeliest_change(study, first, end)};
        if (change.step && open + study->pace_changes.count < MOST_CHANGES && is_change(study, first, end, &change)) {
            ends[open++] = change;
            continue;
        }
        first = end;
        if (--open) FT_PUSH(study->arena, study->pace_changes, ends[open]);
    }
}

static ft_estimate median_of(double *values, size_t count) {
    double median = ft_median(values, count);
    ft_range range = ft_median_interval(values, count);
    return (ft_estimate){median, range.low, range.high, NULL};
}

static void list_cycles(ft_study *study) {
    FT_EACH (cycle, study->found.cadence.cycles) {
        ft_hypothesis h = {"cycle",
                           ft_arena_print(study->arena, "a step of %s", ft_show_bytes(cycle->stride.bytes).text),
                           !cycle->verdict && study->periodic,
                           {cycle->score, cycle->verdict},
                           NAN};
        if (!cycle->verdict)
            h.support.evidence =
                study->periodic ? "no longer cycle explains more" : "too little of the traffic fits it";
        FT_PUSH(study->arena, study->hypotheses, h);
    }
}

static void draw_profile(ft_study *study, const ft_beat *step) {
    ft_series series = ft_series_of(study->found.links, (ft_range){ft_beat_from(step), step->until_s},
                                    (ft_range){step->start_s, step->end_s}, FT_PROFILE_BINS, study->scratch);
    for (size_t i = 0; i < FT_PROFILE_BINS; i++) study->profile[i] = series.value[i];
}

void ft_study_timing(ft_study *study) {
    ft_job *job = &study->job;
    const ft_cadence *cadence = &study->found.cadence;
    list_cycles(study);
    if (job->workload != FT_WORKLOAD_TRAINING) {
        const char *reason = job->workload == FT_WORKLOAD_INFERENCE ? "requests keep no cadence"
                             : study->too_small
                                 ? "what repeats is under 132 kB a link, too little for a model"
                                 : "the traffic does not repeat, or the capture holds fewer than 3 steps";
        job->period_s = job->step_bytes = ft_unknown(reason);
        job->cadence_support.evidence = reason;
        job->jitter = NAN;
        return;
    }
    const void *mark = study->scratch->last;
    size_t count = job->step_count = cadence->steps.count;
    double *bytes = ft_beats_bytes(cadence->steps, study->found.links, study->scratch);
    for (size_t i = 0; i < count; i++) {
        const ft_beat *beat = &cadence->steps.at[i];
        FT_PUSH(study->arena, study->steps, (ft_step){beat->start_s, beat->end_s, bytes[i]});
        if (beat->active_s == study->crews.at[0].graph->sample.at[0].active_s) job->typical_step = i;
    }
    double *times_s = times_of(study, 0, count);
    job->period_s = median_of(times_s, count);
    job->step_bytes = median_of(bytes, count);
    job->jitter =
        (ft_quantile(times_s, count, 0.75) - ft_quantile(times_s, count, 0.25)) / fmax(job->period_s.value, 1e-9);
    job->cadence_support.confidence = cadence->score * fmin(1, (double)count / 8);
    job->cadence_support.evidence =
        cadence->by_time ? "the rate rises and falls at this period; the input is too coarse to show the pauses"
                         : ft_arena_print(study->arena, "the same pause comes back after every %s, to within %g%%",
                                          ft_show_bytes(job->step_bytes.value).text, 100 * cadence->tolerance);
    draw_profile(study, &cadence->steps.at[job->typical_step]);
    find_pace_changes(study);
    ft_arena_release(study->scratch, mark);
}
