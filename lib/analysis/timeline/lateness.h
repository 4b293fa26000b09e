/* Who kept the others waiting in each step. */
#ifndef FT_ANALYSIS_LATENESS_H
#define FT_ANALYSIS_LATENESS_H

#include "analysis/study.h"

typedef struct {
    uint32_t host; /* FT_NONE if nobody did */
    double wait_s;
    double next_s; /* the same for the next worst host */
} ft_lateness;

/* One for each step, in `study->scratch`. The first rail shows each node. */
ft_lateness *ft_measure_lateness(const ft_study *study);

#endif
