/* How alike the ups and downs of two ports, or of two sets of ports, are. */
#ifndef FT_ANALYSIS_PORTS_RHYTHM_H
#define FT_ANALYSIS_PORTS_RHYTHM_H

#include "analysis/ports/signals.h"

enum { FT_SKETCH_SIZE = 256 };

/* A series without its slow changes and its rare peaks, scaled to length 1. The dot product of two is their
 * correlation. `value` is NULL if the series is flat. */
typedef struct {
    ft_bin_range bins;
    const float *value;
    float sketch[FT_SKETCH_SIZE]; /* a random projection, whose dot products are about the same */
} ft_rhythm;

/* Of the bytes that the ports sent and received together. */
ft_rhythm ft_traffic_rhythm(ft_signal_set signals, const ft_worker *worker);

/* Of how much more they sent than they received. It is flat for a whole job, whose hosts receive what they send. */
ft_rhythm ft_surplus_rhythm(ft_signal_set signals, const ft_worker *worker);

/* The correlation, or 0 if the sketches show that it is far nearer to 0 than to `interesting`, which has its sign. */
double ft_correlation(const ft_rhythm *a, const ft_rhythm *b, double interesting);

/* The highest correlation with one of the two shifted in time. Unrelated jobs with one period reach it by chance. */
double ft_chance_correlation(const ft_rhythm *a, const ft_rhythm *b);

#endif
