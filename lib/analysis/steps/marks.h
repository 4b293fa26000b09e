/* Joins like cycles into steps, using a mark (a delay, or tiny messages) that comes once a step. */
#ifndef FT_ANALYSIS_STEPS_MARKS_H
#define FT_ANALYSIS_STEPS_MARKS_H

#include "analysis/steps/cadence.h"

typedef FT_LIST(size_t) ft_marks; /* indexes into a list of cycles, in order */

typedef struct {
    ft_marks marks;
    size_t spacing; /* the usual number of cycles from one mark to the next; 0 if too few were seen */
    double bits;    /* log-odds that steps cause the marks, against chance */
} ft_mark_spacing;

ft_mark_spacing ft_spacing_of(ft_step_spans cycles, ft_marks marks, ft_arena *scratch);

/* Joins the cycles so that each step has `before` cycles ahead of its mark. The result has no steps if too few are
 * complete. */
ft_cadence ft_join_at_marks(const ft_cadence *cadence, ft_mark_spacing rhythm, size_t before, ft_arena *arena,
                            ft_arena *scratch);

#endif
