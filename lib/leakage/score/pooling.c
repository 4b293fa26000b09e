/* A shaper draws its noise for each pair apart, while the job moves its pairs together. */
#include "leakage/score/battery.h"

enum { POWER_ITERATIONS = 64 };

typedef struct {
    size_t count;
    double mean[FT_MAX_VANTAGES], covariance[FT_MAX_VANTAGES][FT_MAX_VANTAGES];
} moments;

static void take_moments(const ft_series *pairs, moments *m) {
    const size_t bins = pairs->count;
    for (size_t i = 0; i < m->count; i++) {
        for (size_t bin = 0; bin < bins; bin++) m->mean[i] += pairs[i].value[bin] / (double)bins;
        for (size_t k = 0; k <= i; k++) {
            double sum = 0;
            for (size_t bin = 0; bin < bins; bin++)
                sum += (pairs[i].value[bin] - m->mean[i]) * (pairs[k].value[bin] - m->mean[k]);
            m->covariance[i][k] = m->covariance[k][i] = sum / (double)bins;
        }
    }
}

/* The leading eigenvector, by power iteration. It starts uneven, since two pairs may move against each other. */
static void principal_weights(const moments *m, double *weights) {
    for (size_t i = 0; i < m->count; i++) weights[i] = 1 / (double)(i + 1);
    for (int turn = 0; turn < POWER_ITERATIONS; turn++) {
        double next[FT_MAX_VANTAGES] = {0}, largest = 0;
        for (size_t i = 0; i < m->count; i++) {
            for (size_t k = 0; k < m->count; k++) next[i] += m->covariance[i][k] * weights[k];
            largest = fmax(largest, fabs(next[i]));
        }
        for (size_t i = 0; i < m->count && largest > 0; i++) weights[i] = next[i] / largest;
    }
}

/* The powers of two series correlate as the square of the series' own correlation. */
static double independent_count(const moments *m) {
    double squares = 0;
    for (size_t i = 0; i < m->count; i++)
        for (size_t k = 0; k < m->count; k++)
            squares += m->covariance[i][k] * m->covariance[i][k] / (m->covariance[i][i] * m->covariance[k][k]);
    return (double)(m->count * m->count) / squares;
}

ft_pooled_pairs ft_pool_pairs(const ft_series *pairs, size_t count, ft_arena *arena) {
    moments *m = FT_NEW(arena, moments, 1);
    m->count = count;
    take_moments(pairs, m);
    double weights[FT_MAX_VANTAGES];
    principal_weights(m, weights);
    ft_series principal = *pairs;
    principal.value = FT_NEW(arena, double, principal.count);
    for (size_t i = 0; i < count; i++)
        for (size_t bin = 0; bin < principal.count; bin++)
            principal.value[bin] += weights[i] * (pairs[i].value[bin] - m->mean[i]) + fabs(weights[i]) * m->mean[i];
    return (ft_pooled_pairs){principal, independent_count(m)};
}
