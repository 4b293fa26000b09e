#include "base/stats.h"

#include "base/sort.h"

/* An insertion sort without a branch on the values. */
static inline void sort_few_values(double *values, size_t count) {
    for (size_t i = 1; i < count; i++) {
        double sinking = values[i];
        for (size_t k = i; k > 0; k--) {
            values[k] = ft_higher(values[k - 1], sinking);
            sinking = ft_lower(values[k - 1], sinking);
        }
        values[0] = sinking;
    }
}

static bool is_less(double a, double b) { return a < b; }
FT_DEFINE_SORT_WITH(sort_values, double, is_less, sort_few_values)

void ft_sort(double *values, size_t count) { sort_values(values, count); }

double ft_quantile(double *values, size_t count, double share) {
    if (!count) return NAN;
    ft_sort(values, count);
    double at = share * (double)(count - 1);
    size_t below = (size_t)at, above = ft_min(below + 1, count - 1);
    return values[below] + (at - (double)below) * (values[above] - values[below]);
}

double ft_median(double *values, size_t count) { return ft_quantile(values, count, 0.5); }

double ft_mode(double *values, size_t count) {
    if (!count) return NAN;
    ft_sort(values, count);
    while (count > 2) {
        size_t half = (count + 1) / 2, best = 0;
        for (size_t i = 1; i + half <= count; i++)
            if (values[i + half - 1] - values[i] < values[best + half - 1] - values[best]) best = i;
        values += best;
        count = half;
    }
    return values[0];
}

ft_range ft_median_interval(const double *sorted, size_t count) {
    if (!count) return (ft_range){NAN, NAN};
    double n = (double)count;
    size_t outside = (size_t)fmax(0, floor((n - 1.96 * sqrt(n) - 1) / 2));
    return (ft_range){sorted[outside], sorted[count - 1 - outside]};
}

static bool outranks(ft_ranked a, ft_ranked b) { return (a.key > b.key) | ((a.key == b.key) & (a.index < b.index)); }
FT_DEFINE_SORT(sort_ranked, ft_ranked, outranks)

void ft_rank(ft_ranked *items, size_t count) { sort_ranked(items, count); }

static bool is_lower(uint64_t a, uint64_t b) { return a < b; }
FT_DEFINE_SORT(sort_keys, uint64_t, is_lower)

size_t ft_drop_repeats(uint64_t *keys, size_t count) {
    size_t kept = 0;
    sort_keys(keys, count);
    for (size_t i = 0; i < count; i++)
        if (!kept || keys[i] != keys[kept - 1]) keys[kept++] = keys[i];
    return kept;
}
