/* Finding how many bytes one step carries. */
#ifndef FT_CADENCE_CYCLE_H
#define FT_CADENCE_CYCLE_H

#include "cadence/pauses.h"
#include "cadence/spectrum.h"

enum { FT_FEWEST_STEPS = 3 };

typedef struct {
    ft_stride stride;
    double score;        /* 0 to 1: how well the longest pauses recur one stride on */
    double contrast;     /* how much better that is than at a distance that means nothing */
    const char *verdict; /* why it is not the step; NULL for the one that is */
} ft_cycle;

typedef FT_LIST(ft_cycle) ft_cycles;
typedef FT_LIST(double) ft_numbers;

/* propose.c. Lengths in bytes that are worth a test, shortest first. */
ft_numbers ft_propose_strides(const ft_pauses *pauses, ft_plans *plans, ft_arena *arena);

/* cycle.c. Those of them at which the traffic repeats, shortest first. At most one has no verdict. */
ft_cycles ft_confirm_cycles(const ft_pauses *pauses, ft_view exits, ft_numbers strides, ft_arena *arena);

/* How many of the longest pauses speak for a stride: one for each time that it fits in the traffic. */
static inline size_t ft_witness_count(const ft_pauses *pauses, double stride_bytes) {
    return ft_min(pauses->longest.count, (size_t)ft_lower(pauses->bytes / stride_bytes, 1e9));
}

#endif
