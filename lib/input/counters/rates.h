/* How surprising a number of bytes in a span of time is, given the rates that a counter has shown. */
#ifndef FT_INPUT_COUNTERS_RATES_H
#define FT_INPUT_COUNTERS_RATES_H

#include <stdint.h>

enum { FT_RATE_BINS = 512 }; /* four to an octave */

/* A zeroed histogram is empty. */
typedef struct {
    double count[FT_RATE_BINS], total;
} ft_rate_histogram;

void ft_rate_add(ft_rate_histogram *histogram, double bytes, double seconds);

/* Densities by bytes a second: of what a whole span carries, and of what a random part of one does. */
typedef struct {
    double whole[FT_RATE_BINS], part[FT_RATE_BINS];
} ft_rate_model;

/* All of `others`, which may be NULL, counts as one observation more. With none at all, any rate that a link can have
 * is as likely as another. */
void ft_rate_fit(ft_rate_model *model, const ft_rate_histogram *own, const ft_rate_histogram *others);

/* Each gives the negative logarithm of a probability. `bytes` and `seconds` are above 0. */
double ft_rate_bits(const ft_rate_model *model, double bytes, double seconds);
double ft_rate_part_bits(const ft_rate_model *model, double bytes, double seconds);

/* Sixteen ports of 800 Gbit/s carry a little less. */
#define FT_FASTEST_BYTES_PER_S 0x1p41

#endif
