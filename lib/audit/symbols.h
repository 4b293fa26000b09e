/* Tests whether a series of measurements could encode a message: a few sharp levels, in an order that does not
 * repeat. */
#ifndef FT_AUDIT_SYMBOLS_H
#define FT_AUDIT_SYMBOLS_H

#include "audit/context.h"

typedef struct {
    bool found;
    double low, high;  /* the two levels; on a grid, `low` is the slot length */
    double separation; /* of the levels, in deviations */
    double bits;       /* in each measurement, at the observed use of the levels */
    double most_bits;  /* the same if both levels were used equally */
    size_t switches;
    const uint8_t *symbols; /* 0 or 1; on a grid, the multiple */
} ft_keying;

/* Two levels at least `min_step` apart. */
ft_keying ft_two_levels(const double *values, size_t count, double min_step, ft_arena *scratch);

/* Whole multiples of one slot length of at least `min_slot`. */
ft_keying ft_on_a_grid(const double *values, size_t count, double min_slot, ft_arena *scratch);

/* In bit/s, for two levels whose symbols take these times. */
ft_estimate ft_capacity_of(const ft_keying *keying, double short_s, double long_s, double mean_s);

#endif
