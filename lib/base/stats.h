/* Order statistics, and comparisons of measured quantities. */
#ifndef FT_BASE_STATS_H
#define FT_BASE_STATS_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

void ft_sort(double *values, size_t count);

/* These three sort `values`, and give NAN when there are none. */
double ft_quantile(double *values, size_t count, double share);
double ft_median(double *values, size_t count);
/* The middle of the densest cluster: the half-sample mode of Bickel and Frühwirth (2006). */
double ft_mode(double *values, size_t count);

typedef struct {
    double low, high;
} ft_range;

/* A 95% interval for the median of sorted values, from the binomial law alone. Their whole range if they are few. */
ft_range ft_median_interval(const double *sorted, size_t count);

/* An index with the number that it is ranked by. */
typedef struct {
    double key;
    uint32_t index;
} ft_ranked;

/* Largest key first; ties go by index. */
void ft_rank(ft_ranked *items, size_t count);

/* Sorts them, and returns how many are left. */
size_t ft_drop_repeats(uint64_t *keys, size_t count);

/* The minimum and the maximum in one instruction; fmin() and fmax() are calls. They give `b` if either is NAN. */
static inline double ft_lower(double a, double b) { return a < b ? a : b; }
static inline double ft_higher(double a, double b) { return a > b ? a : b; }

/* `a <= b` for numbers that are not negative, whose bits rise with them. Integers compare in a third of the time, which
 * counts where the next load waits for the answer. */
static inline bool ft_at_most(const double *a, const double *b) {
    uint64_t x, y;
    memcpy(&x, a, sizeof x);
    memcpy(&y, b, sizeof y);
    return x <= y;
}

/* The smaller of two quantities over the larger: 1 when they are equal or one is unknown, 0 when only one is 0. */
static inline double ft_likeness(double a, double b) {
    return islessgreater(a, b) ? ft_lower(a, b) / ft_higher(a, b) : 1;
}

static inline bool ft_near(double a, double b, double tolerance) { return ft_likeness(a, b) >= 1 - tolerance; }

static inline double ft_overlap(double start_a, double end_a, double start_b, double end_b) {
    return fmax(0, fmin(end_a, end_b) - fmax(start_a, start_b));
}

static inline size_t ft_min(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t ft_max(size_t a, size_t b) { return a > b ? a : b; }

/* The `turn`th index of a low-discrepancy sequence under `count`: any first few are spread evenly, and follow no
 * period. */
static inline size_t ft_spread_evenly(uint32_t turn, size_t count) {
    const uint32_t golden_share = turn * 0x9E3779B9U; /* of 2^32 */
    return (size_t)((uint64_t)golden_share * ft_min(count, UINT32_MAX) >> 32);
}

/* In an array of structs sorted by a double `field`: the index of the first whose field is at least `value`. */
#define FT_FIRST_AT_LEAST(items, count, field, value)                                                                  \
    ft_first_at_least(items, count, sizeof *(items), offsetof(__typeof__(*(items)), field), value)

/* A binary search without branches on the values, which a processor could not predict. */
static inline size_t ft_first_at_least(const void *items, size_t count, size_t stride, size_t offset, double value) {
    size_t low = 0;
    if (!count) return 0;
    const char *fields = (const char *)items + offset;
    for (size_t half; (half = count / 2) > 0; count -= half)
        low += *(const double *)(fields + (low + half - 1) * stride) < value ? half : 0;
    return low + (*(const double *)(fields + low * stride) < value);
}

/* The index of `number` in a sorted array, or UINT32_MAX. */
static inline uint32_t ft_find_number(const uint32_t *numbers, size_t count, uint32_t number) {
    size_t low = 0;
    for (size_t half; (half = count / 2) > 0; count -= half) low += numbers[low + half] <= number ? half : 0;
    return count && numbers[low] == number ? (uint32_t)low : UINT32_MAX;
}

#endif
