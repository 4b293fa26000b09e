/* Estimates how likely the steps are to be the true ones. In a capture of two steps, layers look like steps; where
 * packets are missing, two steps look like one. No fit can detect that, since each takes the steps as given. But such
 * false steps tend to be few and irregular. */
#include "analysis/study.h"

/* The bits that each trait adds to the odds of the steps being the true ones. They are rounded from a logistic
 * regression over recordings, damaged copies of them and generated jobs. */
static const double PRIOR_BITS = 2, TWICE_THE_STEPS = 1.2, TWICE_THE_TIME = 0.7;
static const double NO_PAUSE_RECURS = -9, NO_BYTES_IN_STEPS = -4.5, NO_TIME_IN_STEPS = -8;
static const double INEXACT_BYTES = -3, JITTER_OF_A_PERIOD = -5;

/* Packets that a capture misses leave false pauses, and hide the job's own. */
static const double ALL_BYTES_LOST = -20;

/* A candidate that runs on some hosts of another job at the same time is, about half the time, a part of that job. */
static const double BESIDE_ANOTHER_JOB = 0;

/* Beyond these values, more gives no further evidence. */
static const double ENOUGH_STEPS = 128, ENOUGH_TIME_S = 8, CLEAR_LEAD_BITS = 8;

/* The share of sharded jobs that accumulate gradients, among those whose optimizer leaves no mark on the wire. */
static const double ACCUMULATING = 0.15;

/* When the fits disagree, the cause is more often that schemes look alike than that the steps are wrong, by this many
 * bits. */
static const double NOT_THE_CUT = 2;

/* A handful of cycles can repeat by chance, or be whole runs of steps. The odds grow as this power of their number. */
static const double BY_NUMBER = 1.6;

/* The most bits for a period of tensor parallelism alone. Its row of activations looks the same for a pass, a
 * micro-batch and a step, and no gradients mark the end. */
static const double ROW_ALONE = 3;

/* A cycle that no scheme explains well is often a part or a multiple of the step. This does not apply to blurred
 * traffic, which no cut would explain well. */
static double explained_bits(const ft_study *study) {
    if (study->port_count || study->best->fits[0]->traffic->blurred) return INFINITY;
    const ft_strategy strategy = study->parallelism.strategy;
    if (!strategy) return NOT_THE_CUT;
    const double bits = study->margins_bits[FT_CLAIM_STRATEGY] + NOT_THE_CUT;
    return strategy == FT_STRATEGY_TENSOR ? fmin(bits, ROW_ALONE) : bits;
}

double ft_period_margin(const ft_study *study) {
    const ft_explanation *e = &study->explanation;
    const double bits =
        fmin(fmin(study->steps_margin_bits, explained_bits(study)), BY_NUMBER * log2((double)e->cadence.steps.count));
    if (e->cadence.joined || ft_each_step_is_marked(e->cadence.steps, study->found.links, study->scratch)) return bits;
    return fmin(bits, ft_margin_of(1 - ACCUMULATING * ft_weight_of_one_micro_batch(e)));
}

double ft_steps_margin(const ft_study *study) {
    const ft_cadence *cadence = &study->explanation.cadence;
    const ft_step_spans steps = cadence->steps;
    double in_steps_s = 0;
    FT_EACH (step, steps) in_steps_s += ft_step_time(step);
    const double span_s = steps.at[steps.count - 1].end_s - steps.at[0].start_s;
    const double scatter_s = ft_step_scatter(steps, study->scratch);
    const bool inexact = cadence->tolerance > FT_EXACT && !ft_link_is_approximate(ft_heaviest_link(study->found.links));
    const double score = cadence->by_time ? sqrt(cadence->score) : cadence->score;
    const double bits = PRIOR_BITS + TWICE_THE_STEPS * log2(fmin((double)steps.count, ENOUGH_STEPS)) +
                        TWICE_THE_TIME * log2(fmin(span_s, ENOUGH_TIME_S)) + NO_PAUSE_RECURS * (1 - score) +
                        NO_BYTES_IN_STEPS * fmax(0, 1 - cadence->coverage) +
                        NO_TIME_IN_STEPS * (1 - in_steps_s / span_s) + INEXACT_BYTES * inexact +
                        JITTER_OF_A_PERIOD * fmin(1, scatter_s / cadence->period_s) +
                        ALL_BYTES_LOST * study->setting.lost_share;
    const double lead_bits = study->explanation.cycle_margin_bits;
    const double alone = fmin(bits - (CLEAR_LEAD_BITS - fmin(lead_bits, CLEAR_LEAD_BITS)) / 2, lead_bits + 2);
    return study->setting.shares_hosts ? fmin(alone, BESIDE_ANOTHER_JOB) : alone;
}
