#include "analysis/steps/marks.h"

enum { MIN_STEPS = 5 };

/* The probability that a mark follows the last one at the usual spacing: by chance, and if steps cause the marks. */
static const double BY_CHANCE = 0.4, BY_STEP = 0.97;

static bool is_unbroken(ft_step_spans cycles, size_t first, size_t end) {
    for (size_t i = first + 1; i < end; i++)
        if (cycles.at[i].start_s > cycles.at[i - 1].end_s) return false;
    return true;
}

ft_mark_spacing ft_spacing_of(ft_step_spans cycles, ft_marks marks, ft_arena *scratch) {
    FT_LIST(double) gaps = {0};
    for (size_t i = 1; i < marks.count; i++)
        if (is_unbroken(cycles, marks.at[i - 1], marks.at[i] + 1))
            FT_PUSH(scratch, gaps, (double)(marks.at[i] - marks.at[i - 1]));
    if (gaps.count < MIN_STEPS) return (ft_mark_spacing){0};
    ft_mark_spacing r = {marks, (size_t)ft_mode(gaps.at, gaps.count), 0};
    FT_EACH (gap, gaps)
        r.bits += log2((size_t)*gap == r.spacing ? BY_STEP / BY_CHANCE : (1 - BY_STEP) / (1 - BY_CHANCE));
    return r;
}

/* The first cycle in [first, end) that begins a step, by a vote of the marks in that range. */
static size_t first_start(ft_mark_spacing r, size_t before, size_t first, size_t end, ft_arena *scratch) {
    size_t *votes = FT_NEW(scratch, size_t, r.spacing), phase = 0;
    FT_EACH (mark, r.marks) {
        if (*mark < first || *mark >= end) continue;
        const size_t own = (*mark - first + r.spacing - before) % r.spacing;
        if (++votes[own] > votes[phase]) phase = own;
    }
    return first + phase;
}

ft_cadence ft_join_at_marks(const ft_cadence *cadence, ft_mark_spacing rhythm, size_t before, ft_arena *arena,
                            ft_arena *scratch) {
    const ft_step_spans cycles = cadence->steps;
    ft_cadence joined = *cadence;
    joined.steps = (ft_step_spans){0};
    for (size_t first = 0, end = 1; first < cycles.count; first = end++) {
        while (end < cycles.count && is_unbroken(cycles, end - 1, end + 1)) end++;
        for (size_t i = first_start(rhythm, before, first, end, scratch); i + rhythm.spacing <= end;
             i += rhythm.spacing) {
            ft_step_span step = cycles.at[i];
            for (size_t k = i + 1; k < i + rhythm.spacing; k++)
                step.end_s = cycles.at[k].end_s, step.until_s = cycles.at[k].until_s, step.bytes += cycles.at[k].bytes;
            FT_PUSH(arena, joined.steps, step);
        }
    }
    if (joined.steps.count < MIN_STEPS) return (ft_cadence){0};
    joined.period_s = ft_median_period(joined.steps, scratch);
    joined.step_bytes *= (double)rhythm.spacing;
    return joined;
}
