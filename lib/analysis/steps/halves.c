/* Tensor parallelism can send exactly the same bytes in the backward pass as in the forward pass, and then half a step
 * looks like a step. Only time tells the halves apart: every second one takes longer. */
#include "analysis/steps/cadence.h"

static const double MIN_SIGNIFICANCE = 1.8, MIN_DIFFERENCE = 0.05;

/* The prior bits against joining two halves, when each looks like one pass and when it does not. */
static const double ONE_PASS_BITS = 1.5, WHOLE_STEP_BITS = 9;

/* Steps can alternate for other reasons, so no difference is worth more than this. */
static const double MAX_BITS = 16;

enum { MIN_PAIRS = 5 };

static double work_of(const ft_step_span *step) { return step->end_s - step->active_s; }
static double wait_of(const ft_step_span *step) { return step->active_s - step->start_s; }

/* How much longer the odd steps are than the even ones, in standard errors; 0 if it is too little to matter. */
static double alternation(ft_step_spans steps, double (*length_of)(const ft_step_span *), ft_arena *scratch) {
    size_t pairs = steps.count / 2;
    double *ratios = FT_NEW(scratch, double, pairs);
    for (size_t i = 0; i < pairs; i++)
        ratios[i] = log((length_of(&steps.at[2 * i + 1]) + 1e-9) / (length_of(&steps.at[2 * i]) + 1e-9));
    double median = ft_median(ratios, pairs),
           spread = ft_quantile(ratios, pairs, 0.75) - ft_quantile(ratios, pairs, 0.25);
    /* For normal data, the standard error of a median is 0.93 interquartile ranges over the root of their number. */
    return fabs(median) < MIN_DIFFERENCE ? 0 : median * sqrt((double)pairs) / (0.93 * spread + 0.01);
}

/* Inference requests can look like halves too, but the waits between them are random. */
static bool waits_are_steady(ft_step_spans steps, ft_arena *scratch) {
    double *waits_s = FT_NEW(scratch, double, steps.count);
    for (size_t i = 0; i < steps.count; i++) waits_s[i] = wait_of(&steps.at[i]);
    return ft_quantile(waits_s, steps.count, 0.2) > 0.35 * ft_quantile(waits_s, steps.count, 0.8);
}

ft_cadence ft_join_halves(const ft_cadence *cadence, bool one_pass, ft_arena *arena, ft_arena *scratch) {
    ft_step_spans halves = cadence->steps, steps = {0};
    if (halves.count / 2 < MIN_PAIRS) return (ft_cadence){0};
    const double by_work = alternation(halves, work_of, scratch), by_wait = alternation(halves, wait_of, scratch);
    const double z = hypot(by_work, by_wait) / (waits_are_steady(halves, scratch) ? 1 : 2);
    if (z < MIN_SIGNIFICANCE) return (ft_cadence){0};

    /* A step starts with the quicker half, the forward pass. If both are as quick, it starts after the longer wait,
     * which is the optimizer's. */
    size_t first = fabs(by_work) > MIN_SIGNIFICANCE ? by_work < 0 : by_wait > 0;
    for (size_t i = first; i + 1 < halves.count; i += 2) {
        const ft_step_span *forward = &halves.at[i], *backward = forward + 1;
        FT_PUSH(arena, steps,
                (ft_step_span){forward->start_s, forward->active_s, backward->end_s, backward->until_s,
                               forward->bytes + backward->bytes});
    }
    ft_cadence joined = *cadence;
    joined.steps = steps;
    joined.period_s = ft_median_period(steps, scratch);
    joined.step_bytes *= 2;
    joined.bits += (one_pass ? ONE_PASS_BITS : WHOLE_STEP_BITS) - fmin(z * z / 2 * M_LOG2E, MAX_BITS);
    return joined;
}
