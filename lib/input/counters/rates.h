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

/* Probability densities over the rate: for the bytes of a whole interval, and for a random part of one, as after a
 * reset. */
typedef struct {
    double whole[FT_RATE_BINS], part[FT_RATE_BINS];
} ft_rate_model;

/* `others`, which may be NULL, has the weight of one observation in all. Without any observation, every rate that a
 * link can have is equally likely. */
void ft_rate_fit(ft_rate_model *model, const ft_rate_histogram *own, const ft_rate_histogram *others);

/* Each gives the negative logarithm of a probability. `bytes` and `seconds` are above 0. */
double ft_rate_bits(const ft_rate_model *model, double bytes, double seconds);
double ft_rate_part_bits(const ft_rate_model *model, double bytes, double seconds);

/* Sixteen ports of 800 Gbit/s carry a little less. */
#define FT_FASTEST_BYTES_PER_S 0x1p41

#endif
