/* A sharded model is gathered and reduced for each micro-batch, so a micro-batch looks like a step. The optimizer marks
 * the true steps, if only by a few tiny messages or a short delay every few cycles. */
#include "analysis/steps/marks.h"

/* Jobs log every ten steps or more, and that leaves such marks too. */
enum { MAX_MICRO_BATCHES = 8 };

/* The prior bits against joining, and the most bits that the marks can give for it. */
static const double PRIOR_BITS = 3, MAX_BITS = 14;

static const double MIN_DELAY = 0.001;

static ft_marks delayed(ft_step_spans cycles, ft_arena *scratch) {
    ft_marks found = {0};
    for (size_t i = 1; i + 1 < cycles.count; i++)
        if (ft_step_time(&cycles.at[i]) >
            (1 + MIN_DELAY) * fmax(ft_step_time(&cycles.at[i - 1]), ft_step_time(&cycles.at[i + 1])))
            FT_PUSH(scratch, found, i);
    return found;
}

/* The cycles that hold tiny messages. Messages just before a boundary count for the next cycle, which starts a new
 * step. */
static ft_marks with_tiny_messages(ft_step_spans cycles, ft_view links, ft_arena *scratch) {
    const ft_link *chatty = ft_link_with_most_control(links);
    ft_marks found = {0};
    for (size_t i = 1; i < cycles.count; i++) {
        const double early_s = 0.05 * ft_step_time(&cycles.at[i]);
        if (ft_transfers_between(chatty->control, cycles.at[i].start_s - early_s, cycles.at[i].end_s - early_s).count)
            FT_PUSH(scratch, found, i);
    }
    return found;
}

bool ft_each_step_is_marked(ft_step_spans steps, ft_view links, ft_arena *scratch) {
    return (double)with_tiny_messages(steps, links, scratch).count > 0.8 * (double)(steps.count - 1);
}

static ft_mark_spacing spacing_of(ft_step_spans cycles, ft_marks marks, ft_arena *scratch) {
    const ft_mark_spacing r = ft_spacing_of(cycles, marks, scratch);
    return r.spacing < 2 || r.spacing > MAX_MICRO_BATCHES ? (ft_mark_spacing){0} : r;
}

ft_cadence ft_join_micro_batches(const ft_cadence *cadence, ft_view links, ft_arena *arena, ft_arena *scratch) {
    const ft_step_spans cycles = cadence->steps;
    const ft_mark_spacing by_delay = spacing_of(cycles, delayed(cycles, scratch), scratch),
                          by_messages = spacing_of(cycles, with_tiny_messages(cycles, links, scratch), scratch);
    const ft_mark_spacing r = by_delay.bits > by_messages.bits ? by_delay : by_messages;
    if (r.bits <= 0) return (ft_cadence){0};
    ft_cadence joined = ft_join_at_marks(cadence, r, 0, arena, scratch);
    joined.joined = r.spacing;
    joined.bits += PRIOR_BITS - fmin(r.bits, MAX_BITS);
    return joined;
}
