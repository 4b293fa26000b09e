/* The attacker of an open world. It learns a profile of each monitored value and rejects rows that lie far from it,
 * so it needs no example of what it rejects. The other attackers give an unknown value the nearest known label. */
#include "leakage/attacker.h"

#include <math.h>

/* A feature's own deviation is about 1. The margin is in deviations of the training rows' distances. */
static const double MIN_VARIANCE = 0.05 * 0.05, MARGIN = 4, MAX_EVIDENCE = 8;

typedef struct {
    double mean, variance;
} moments;

static moments moments_of(const ft_trial *trial, const float *column, size_t value) {
    moments m = {0};
    FT_EACH (row, trial->train)
        if (trial->label[*row] == value) m.mean += column[*row] / trial->trained_on[value];
    FT_EACH (row, trial->train)
        if (trial->label[*row] == value) m.variance += pow(column[*row] - m.mean, 2) / trial->trained_on[value];
    return m;
}

/* The distance of every row from a value's profile. The logarithm keeps one stray feature from deciding. */
static const float *distances_from(const ft_trial *trial, size_t value, ft_arena *scratch) {
    const ft_matrix *features = trial->features;
    float *distance = FT_NEW(scratch, float, features->rows);
    for (size_t c = 0; c < features->columns; c++) {
        const float *column = ft_matrix_column(features, c);
        const moments m = moments_of(trial, column, value);
        for (size_t row = 0; row < features->rows; row++)
            distance[row] +=
                (float)(log1p(pow(column[row] - m.mean, 2) / (m.variance + MIN_VARIANCE)) / (double)features->columns);
    }
    return distance;
}

void ft_attack_by_profile(const ft_trial *trial, float *evidence, ft_arena *scratch) {
    for (size_t v = FT_UNMONITORED + 1; v < trial->values; v++) {
        if (trial->trained_on[v] == 0) continue;
        const float *distance = distances_from(trial, v, scratch);
        const moments own = moments_of(trial, distance, v);
        const double runs = trial->training_runs * trial->trained_on[v] / (double)trial->train.count;
        const double deviation = sqrt(own.variance + MIN_VARIANCE);
        const double limit = own.mean * (1 + 2 / runs) + MARGIN * deviation; /* a profile fits its own runs too well */
        for (size_t i = 0; i < trial->test.count; i++)
            evidence[i * trial->values + v] =
                (float)fmax((limit - distance[trial->test.at[i]]) / deviation, -MAX_EVIDENCE);
    }
}

void ft_reject_unknown(const ft_trial *trial, const float *profile, float *evidence) {
    for (size_t i = 0; i < trial->test.count; i++, profile += trial->values, evidence += trial->values)
        for (size_t v = FT_UNMONITORED + 1; v < trial->values; v++)
            if (profile[v] < 0) evidence[v] = fminf(evidence[v], evidence[FT_UNMONITORED] + profile[v]);
}
