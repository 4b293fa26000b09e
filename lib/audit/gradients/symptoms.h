/* Finds the steps in which a worker departs from its peers in a way that neither chance nor its data explain. */
#ifndef FT_AUDIT_GRADIENTS_SYMPTOMS_H
#define FT_AUDIT_GRADIENTS_SYMPTOMS_H

#include "audit/gradients/standings.h"

typedef enum { FT_NO_SYMPTOM, FT_LARGE, FT_SMALL, FT_OPPOSED, FT_DIVERGENT, FT_UNRELATED, FT_SYMPTOM_COUNT } ft_symptom;

/* The earliest symptom, and the means over the steps that showed it first. */
typedef struct {
    ft_symptom symptom;
    size_t first;
    double ratio, cosine, agreement;
    bool *flagged; /* for each of the finite steps, whatever the symptom */
} ft_diagnosis;

ft_diagnosis ft_diagnose(const ft_finite_steps *steps, size_t worker, ft_peer_set peers, ft_arena *arena);

/* The steps in which these workers agree so well that one with a negated gradient would stand out. */
size_t ft_count_telling_steps(const ft_finite_steps *steps, ft_peer_set peers, ft_arena *arena);

#endif
