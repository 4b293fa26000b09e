/* Whether a series of measurements spells out a message: a few sharp levels, in an order that does not repeat. */
#ifndef FT_AUDIT_SYMBOLS_H
#define FT_AUDIT_SYMBOLS_H

#include "audit/inquiry.h"

typedef struct {
    bool found;
    double low, high;  /* the two levels; on a grid, `low` is its pitch */
    double separation; /* of the levels, in deviations */
    double bits;       /* that each measurement carries, as they were used */
    double most_bits;  /* the same if both levels were used equally */
    size_t switches;
    const uint8_t *symbols; /* 0 or 1; on a grid, the multiple */
} ft_keying;

/* Two levels at least `least_step` apart. */
ft_keying ft_two_levels(const double *values, size_t count, double least_step, ft_arena *scratch);

/* Whole multiples of one pitch of at least `least_pitch`. */
ft_keying ft_on_a_grid(const double *values, size_t count, double least_pitch, ft_arena *scratch);

/* In bit/s, for two levels whose symbols take these times. */
ft_estimate ft_capacity_of(const ft_keying *keying, double short_s, double long_s, double mean_s);

#endif
