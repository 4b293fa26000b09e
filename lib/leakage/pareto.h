/* Compares defenses by their bits and their two costs. */
#ifndef FT_LEAKAGE_PARETO_H
#define FT_LEAKAGE_PARETO_H

#include <math.h>
#include <stdbool.h>

static const double FT_SAME_COST = 0.01; /* a smaller difference does not matter */

typedef struct {
    double bits, slowdown, overhead;
} ft_tradeoff;

/* Whether `a` is no worse than `b` in any of the three and better in one. Bits within `same_bits` are equal. A negative
 * cost counts as 0: it comes from changing the training itself, at a price that traffic does not show. */
static inline bool ft_dominates(ft_tradeoff a, ft_tradeoff b, double same_bits) {
    const double bits = (b.bits - a.bits) / same_bits;
    const double slowdown = (fmax(b.slowdown, 0) - fmax(a.slowdown, 0)) / FT_SAME_COST;
    const double overhead = (fmax(b.overhead, 0) - fmax(a.overhead, 0)) / FT_SAME_COST;
    return bits >= -1 && slowdown >= -1 && overhead >= -1 && (bits > 1 || slowdown > 1 || overhead > 1);
}

#endif
