/* What is wrong with a worker's gradient in one step, beside those of its peers. One step proves little: verdicts.c
 * asks for a run of them. */
#ifndef FT_AUDIT_GRADIENTS_SYMPTOMS_H
#define FT_AUDIT_GRADIENTS_SYMPTOMS_H

#include "audit/gradients/statistics.h"

typedef enum { FT_NO_SYMPTOM, FT_LARGE, FT_SMALL, FT_OPPOSED, FT_DIVERGENT, FT_UNRELATED, FT_SYMPTOM_COUNT } ft_symptom;

/* A worker against the core, which is the majority of workers whose directions agree best. */
typedef struct {
    bool is_known;
    double peer_norm;             /* the median of the others' */
    double ratio_low, ratio_high; /* of its norm to that, allowing for the errors */
    double agreement;             /* the mean cosine within the core; NAN if rounding hides the directions */
    double cosine;                /* its mean cosine to the core's other members */
    double overlap, peer_overlap; /* the largest cosine, of either sign, as a multiple of what random vectors have */
} ft_standing;

/* Fills one standing for each worker. It needs three workers. */
void ft_find_standings(const ft_moments *m, ft_standing *standings, ft_arena *scratch);

ft_symptom ft_symptom_of(const ft_standing *s);

#endif
