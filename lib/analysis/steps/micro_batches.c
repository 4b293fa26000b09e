/* A sharded model is gathered and reduced for each micro-batch, so one of those passes for a step. The optimizer marks
 * the true steps, if only by a few tiny messages or a moment's delay every few cycles. */
#include "analysis/steps/cadence.h"

/* Jobs log every ten steps or more, and that leaves such marks too. */
enum { MAX_MICRO_BATCHES = 8, MIN_STEPS = 5 };

/* How often chance puts a mark as far from the last as usual, and how often an optimizer does. */
static const double BY_CHANCE = 0.4, BY_OPTIMIZER = 0.97;

/* The bits against joining, before the marks are seen, and the most that they can earn. */
static const double TO_BEGIN_WITH = 3, MOST_BITS = 14;

static const double LEAST_DELAY = 0.001;

typedef FT_LIST(size_t) marks;

static double time_of(const ft_step_span *step) { return step->end_s - step->start_s; }

static marks delayed(ft_step_spans cycles, ft_arena *scratch) {
    marks found = {0};
    for (size_t i = 1; i + 1 < cycles.count; i++)
        if (time_of(&cycles.at[i]) > (1 + LEAST_DELAY) * fmax(time_of(&cycles.at[i - 1]), time_of(&cycles.at[i + 1])))
            FT_PUSH(scratch, found, i);
    return found;
}

/* Tiny messages just at a cut are the end of the step before it. */
static marks with_tiny_messages(ft_step_spans cycles, ft_view links, ft_arena *scratch) {
    const ft_link *chatty = links.at[0];
    FT_EACH (link, links)
        if ((*link)->control.count > chatty->control.count) chatty = *link;
    marks found = {0};
    for (size_t i = 1; i < cycles.count; i++) {
        const double early_s = 0.05 * time_of(&cycles.at[i]);
        if (ft_transfers_between(chatty->control, cycles.at[i].start_s - early_s, cycles.at[i].end_s - early_s).count)
            FT_PUSH(scratch, found, i);
    }
    return found;
}

bool ft_each_step_is_marked(ft_step_spans steps, ft_view links, ft_arena *scratch) {
    return (double)with_tiny_messages(steps, links, scratch).count > 0.8 * (double)(steps.count - 1);
}

static bool is_unbroken(ft_step_spans cycles, size_t first, size_t end) {
    for (size_t i = first + 1; i < end; i++)
        if (cycles.at[i].start_s > cycles.at[i - 1].end_s) return false;
    return true;
}

typedef struct {
    marks marks;
    size_t spacing;
    double bits; /* in favour */
} rhythm;

static rhythm rhythm_of(ft_step_spans cycles, marks m, ft_arena *scratch) {
    FT_LIST(double) gaps = {0};
    for (size_t i = 1; i < m.count; i++)
        if (is_unbroken(cycles, m.at[i - 1], m.at[i] + 1)) FT_PUSH(scratch, gaps, (double)(m.at[i] - m.at[i - 1]));
    if (gaps.count < MIN_STEPS) return (rhythm){0};
    rhythm r = {m, (size_t)ft_mode(gaps.at, gaps.count), 0};
    if (r.spacing < 2 || r.spacing > MAX_MICRO_BATCHES) return (rhythm){0};
    FT_EACH (gap, gaps)
        r.bits += log2((size_t)*gap == r.spacing ? BY_OPTIMIZER / BY_CHANCE : (1 - BY_OPTIMIZER) / (1 - BY_CHANCE));
    return r;
}

/* Each unbroken run is divided as most of its marks say. */
static void join_run(ft_step_spans cycles, size_t first, size_t end, rhythm r, ft_step_spans *steps, ft_arena *arena) {
    size_t votes[MAX_MICRO_BATCHES] = {0}, phase = 0;
    FT_EACH (mark, r.marks)
        if (*mark >= first && *mark < end && ++votes[(*mark - first) % r.spacing] > votes[phase])
            phase = (*mark - first) % r.spacing;
    for (size_t i = first + phase; i + r.spacing <= end; i += r.spacing) {
        ft_step_span step = cycles.at[i];
        for (size_t k = i + 1; k < i + r.spacing; k++)
            step.end_s = cycles.at[k].end_s, step.until_s = cycles.at[k].until_s, step.bytes += cycles.at[k].bytes;
        FT_PUSH(arena, *steps, step);
    }
}

ft_cadence ft_join_micro_batches(const ft_cadence *cadence, ft_view links, ft_arena *arena, ft_arena *scratch) {
    const ft_step_spans cycles = cadence->steps;
    const rhythm by_delay = rhythm_of(cycles, delayed(cycles, scratch), scratch),
                 by_messages = rhythm_of(cycles, with_tiny_messages(cycles, links, scratch), scratch);
    const rhythm r = by_delay.bits > by_messages.bits ? by_delay : by_messages;
    if (r.bits <= 0) return (ft_cadence){0};
    ft_cadence joined = *cadence;
    joined.steps = (ft_step_spans){0};
    for (size_t first = 0, end = 1; first < cycles.count; first = end++) {
        while (end < cycles.count && is_unbroken(cycles, end - 1, end + 1)) end++;
        join_run(cycles, first, end, r, &joined.steps, arena);
    }
    if (joined.steps.count < MIN_STEPS) return (ft_cadence){0};
    joined.period_s = ft_median_period(joined.steps, scratch);
    joined.joined = r.spacing;
    joined.step_bytes *= (double)r.spacing;
    joined.bits += TO_BEGIN_WITH - fmin(r.bits, MOST_BITS);
    return joined;
}
