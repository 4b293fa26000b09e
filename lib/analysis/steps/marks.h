/* Joining like cycles into steps, by marks that come once a step. */
#ifndef FT_ANALYSIS_STEPS_MARKS_H
#define FT_ANALYSIS_STEPS_MARKS_H

#include "analysis/steps/cadence.h"

typedef FT_LIST(size_t) ft_marks; /* places in a list of cycles, in order */

typedef struct {
    ft_marks marks;
    size_t spacing; /* the usual number of cycles from one mark to the next; 0 if too few were seen */
    double bits;    /* for marks that steps leave, against chance */
} ft_rhythm;

ft_rhythm ft_rhythm_of(ft_step_spans cycles, ft_marks marks, ft_arena *scratch);

/* The cycles joined so that a step has `before` of them ahead of its mark. It has no steps if too few are whole. */
ft_cadence ft_join_at_marks(const ft_cadence *cadence, ft_rhythm rhythm, size_t before, ft_arena *arena,
                            ft_arena *scratch);

#endif
