/* Naive Bayes over the few features that the training rows show to matter. With few runs and many features, the other
 * attackers drown one telling feature in the noise of the rest. */
#include "leakage/attacker.h"

static const double MIN_VARIANCE = 1e-3; /* a feature's own is about 1 */

/* One feature as a normal law for each value, all of one variance. */
typedef struct {
    double mean[FT_MAX_SECRET_VALUES], variance;
    double log_odds; /* the Bayes factor of means that differ, against one mean */
} normal_fit;

/* The means have Zellner's prior, with the information of one run. Rows of one run count as one. */
static normal_fit fit_feature(const ft_trial *trial, const float *column) {
    normal_fit fit = {0};
    const double rows = (double)trial->train.count, runs = trial->training_runs;
    double mean = 0, total = 0, between = 0, values = 0;
    FT_EACH (row, trial->train) {
        fit.mean[trial->label[*row]] += column[*row];
        mean += column[*row];
        total += (double)column[*row] * column[*row];
    }
    mean /= rows;
    total = fmax(total / rows - mean * mean, 0) + MIN_VARIANCE;
    for (size_t v = 0; v < trial->values; v++) {
        fit.mean[v] = trial->trained_on[v] > 0 ? fit.mean[v] / trial->trained_on[v] : mean;
        between += trial->trained_on[v] / rows * (fit.mean[v] - mean) * (fit.mean[v] - mean);
        values += trial->trained_on[v] > 0;
    }
    const double within = fmax(total - between, MIN_VARIANCE);
    fit.variance = within * runs / fmax(runs - values, 1);
    fit.log_odds = ((runs - values) * log1p(runs) - (runs - 1) * log1p(runs * within / total)) / 2;
    return fit;
}

void ft_attack_by_selection(const ft_trial *trial, float *evidence, ft_arena *scratch) {
    const size_t d = trial->features->columns;
    normal_fit *fits = FT_ROOM(scratch, normal_fit, d);
    double best = -INFINITY, sum = 0;
    for (size_t c = 0; c < d; c++) {
        fits[c] = fit_feature(trial, ft_matrix_column(trial->features, c));
        best = fmax(best, fits[c].log_odds);
    }
    for (size_t c = 0; c < d; c++) sum += exp(fits[c].log_odds - best);
    for (size_t c = 0; c < d; c++) {
        /* Its chance of being the one feature that matters, or of being a further one, at prior odds of 1 to d * d. */
        const normal_fit *fit = &fits[c];
        const double weight = fmax(exp(fit->log_odds - best) / sum, 1 / (1 + (double)(d * d) * exp(-fit->log_odds)));
        if (weight < 1e-3) continue;
        const float *column = ft_matrix_column(trial->features, c);
        for (size_t i = 0; i < trial->test.count; i++)
            for (size_t v = 0; v < trial->values; v++)
                evidence[i * trial->values + v] +=
                    (float)(weight * fit->mean[v] * (column[trial->test.at[i]] - fit->mean[v] / 2) / fit->variance);
    }
}
