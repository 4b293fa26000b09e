/* How safe the steps are. Layers pass for steps in a capture of two, and two steps pass for one where packets are
 * missing. No fit can see that, since each takes the steps as given. But such steps are few and untidy. */
#include "analysis/study.h"

/* The bits that each trait adds to the odds of the steps being the true ones. They are rounded from a logistic
 * regression over recordings, damaged copies of them and generated jobs. */
static const double TO_BEGIN_WITH = 2, TWICE_THE_STEPS = 1.2, TWICE_THE_TIME = 0.7;
static const double NO_PAUSE_RECURS = -9, NO_BYTES_IN_STEPS = -4.5, NO_TIME_IN_STEPS = -8;
static const double INEXACT_BYTES = -3, JITTER_OF_A_PERIOD = -5;

/* What a capture misses leaves pauses of its own, and hides the job's. */
static const double ALL_BYTES_LOST = -20;

/* More than this tells no more. */
static const double ENOUGH_STEPS = 128, ENOUGH_TIME_S = 8, CLEAR_LEAD_BITS = 8;

/* The share of sharded jobs that accumulate gradients, among those whose optimizer leaves no mark on the wire. */
static const double ACCUMULATING = 0.15;

double ft_period_margin(const ft_study *study) {
    const ft_explanation *e = &study->explanation;
    if (e->cadence.joined || ft_each_step_is_marked(e->cadence.steps, study->found.links, study->scratch))
        return study->steps_margin_bits;
    return fmin(study->steps_margin_bits, ft_margin_of(1 - ACCUMULATING * ft_weight_of_one_micro_batch(e)));
}

double ft_steps_margin(const ft_study *study) {
    const ft_cadence *cadence = &study->explanation.cadence;
    const ft_step_spans steps = cadence->steps;
    double in_steps_s = 0;
    FT_EACH (step, steps) in_steps_s += step->end_s - step->start_s;
    const double span_s = steps.at[steps.count - 1].end_s - steps.at[0].start_s;
    const double scatter_s = ft_step_scatter(steps, study->scratch);
    const bool inexact = cadence->tolerance > FT_EXACT && !ft_link_is_approximate(ft_heaviest_link(study->found.links));
    const double score = cadence->by_time ? sqrt(cadence->score) : cadence->score;
    const double bits = TO_BEGIN_WITH + TWICE_THE_STEPS * log2(fmin((double)steps.count, ENOUGH_STEPS)) +
                        TWICE_THE_TIME * log2(fmin(span_s, ENOUGH_TIME_S)) + NO_PAUSE_RECURS * (1 - score) +
                        NO_BYTES_IN_STEPS * fmax(0, 1 - cadence->coverage) +
                        NO_TIME_IN_STEPS * (1 - in_steps_s / span_s) + INEXACT_BYTES * inexact +
                        JITTER_OF_A_PERIOD * fmin(1, scatter_s / cadence->period_s) +
                        ALL_BYTES_LOST * study->setting.lost_share;
    const double lead_bits = study->explanation.cycle_margin_bits;
    return fmin(bits - (CLEAR_LEAD_BITS - fmin(lead_bits, CLEAR_LEAD_BITS)) / 2, lead_bits + 2);
}
