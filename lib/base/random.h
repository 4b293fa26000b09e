/* Seeded random numbers that are the same on every machine (SplitMix64), and the mixer behind them. */
#ifndef FT_BASE_RANDOM_H
#define FT_BASE_RANDOM_H

#include <math.h>
#include <stdint.h>

/* A bijection in which every input bit reaches every output bit. */
static inline uint64_t ft_mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31);
}

/* FNV-1a, continued from `hash`. */
static inline uint64_t ft_hash_text(uint64_t hash, const char *text) {
    for (; *text; text++) hash = (hash ^ (uint8_t)*text) * 0x100000001B3U;
    return ft_mix(hash);
}

typedef struct {
    uint64_t state; /* the seed, to begin with */
} ft_random;

static inline uint64_t ft_random_bits(ft_random *r) { return ft_mix(r->state += 0x9E3779B97F4A7C15U); }

/* In [0, 1). */
static inline double ft_random_uniform(ft_random *r) { return (double)(ft_random_bits(r) >> 11) * 0x1p-53; }

/* In [0, bound). */
static inline uint64_t ft_random_below(ft_random *r, uint64_t bound) {
    return (uint64_t)(ft_random_uniform(r) * (double)bound);
}

/* A stream of its own for each piece of work, so that the order in which threads take them does not matter. */
static inline ft_random ft_random_fork(uint64_t seed, uint64_t piece) {
    return (ft_random){ft_mix(ft_mix(seed + 1) + piece)};
}

static inline void ft_random_shuffle(ft_random *r, uint32_t *items, uint64_t count) {
    for (; count > 1; count--) {
        const uint64_t other = ft_random_below(r, count);
        const uint32_t item = items[other];
        items[other] = items[count - 1];
        items[count - 1] = item;
    }
}

/* Mean 0, deviation 1. */
static inline double ft_random_normal(ft_random *r) {
    double radius = sqrt(-2 * log(1 - ft_random_uniform(r)));
    return radius * cos(2 * M_PI * ft_random_uniform(r));
}

#endif
