/* Under tensor parallelism every layer sends the same bytes in both passes. If the loss and the optimizer are brief, a
 * layer looks like a step. Time shows the passes: a run of quick cycles, then as many slow ones. */
#include "analysis/steps/marks.h"

/* Backward computes twice as long as forward, and the time on the wire is the same. */
static const double MIN_CONTRAST = 1.2;

/* The prior bits against joining, and the most bits that the times can give for it. */
static const double PRIOR_BITS = 1.5, MAX_BITS = 16;

ft_cadence ft_join_layers(const ft_cadence *cadence, ft_arena *arena, ft_arena *scratch) {
    const ft_step_spans cycles = cadence->steps;
    const size_t n = cycles.count;
    double *times_s = FT_ROOM(scratch, double, n);
    for (size_t i = 0; i < n; i++) times_s[i] = ft_step_time(&cycles.at[i]);
    const double quick_s = ft_quantile(times_s, n, 0.25), slow_s = ft_quantile(times_s, n, 0.75);
    if (slow_s < MIN_CONTRAST * quick_s) return (ft_cadence){0};

    bool *slow = FT_ROOM(scratch, bool, n);
    for (size_t i = 0; i < n; i++) slow[i] = ft_step_time(&cycles.at[i]) > (quick_s + slow_s) / 2;
    ft_marks turns = {0}; /* the first cycle of each backward pass */
    for (size_t i = 1; i + 1 < n; i++)
        if (!slow[i - 1] && slow[i] && slow[i + 1]) FT_PUSH(scratch, turns, i);
    const ft_mark_spacing r = ft_spacing_of(cycles, turns, scratch);
    if (r.bits <= 0 || r.spacing % 2) return (ft_cadence){0};
    ft_cadence joined = ft_join_at_marks(cadence, r, r.spacing / 2, arena, scratch);
    joined.bits += PRIOR_BITS - fmin(r.bits, MAX_BITS);
    return joined;
}
