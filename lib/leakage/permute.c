/* A permutation test of whether the secret is independent of the features.
 *
 * Held-out guesses depend on each other through their training sets, so shuffling labels against fixed guesses would
 * find leaks that are not there. The attackers are therefore trained anew for each permutation. Any statistic gives
 * an exact test, so this one is cheap: fewer folds and trees, no calibration, and no linear attacker, whose cost is
 * quadratic. */
#include "leakage/validation.h"

enum { FOLDS = 3, TREES = 6, ENOUGH_AS_GOOD = 20 };

/* The probability that the attackers give to the truth, summed over the runs. */
static double skill(const ft_cross_validation *c, const uint8_t *secret, ft_random *random, ft_arena *scratch) {
    static const ft_attacker QUICK[] = {FT_NEIGHBOURS, FT_FOREST, FT_ANALYST, FT_SELECTIVE};
    const struct ft_arena_piece *mark = scratch->last;
    const ft_folds folds = ft_assign_folds(c, secret, FOLDS, random, scratch);
    double sum = 0, posterior[FT_MAX_SECRET_VALUES];
    for (size_t f = folds.first_tested; f < folds.end_tested; f++) {
        ft_trial trial = ft_hold_out(c, &folds, f, f, scratch);
        trial.trees = TREES;
        trial.random = random;
        for (size_t a = 0; a < FT_COUNT(QUICK); a++) {
            const float *evidence = ft_run_attacker(c, QUICK[a], trial, scratch);
            FT_EACH (row, trial.test) {
                ft_posterior(c, evidence + (size_t)(row - trial.test.at) * trial.values, 1, posterior);
                sum += c->weight[*row] * posterior[folds.label[*row]];
            }
        }
    }
    ft_arena_release(scratch, mark);
    return sum;
}

/* It stops once enough permutations have scored as well as the true labels, as in Besag and Clifford (1991). */
double ft_permutation_test(const ft_cross_validation *validation, uint32_t most, ft_arena *scratch) {
    ft_cross_validation closed =
        *validation; /* folds that followed the true values would bias the true labels' score */
    closed.unmonitored_ids = NULL;
    const ft_cross_validation *c = &closed;
    const ft_run_labels *l = c->labels;
    const size_t first = ft_first_tested(l), count = l->runs - first;
    ft_random random = ft_random_fork(c->seed, 1);
    const double observed = skill(c, l->secret, &random, scratch);
    uint8_t *permuted = FT_COPY(scratch, l->secret, l->runs);
    uint32_t *values = FT_NEW(scratch, uint32_t, count);
    for (size_t i = 0; i < count; i++) values[i] = l->secret[first + i];
    double as_good = 0;
    for (uint32_t turn = 0; turn < most; turn++) {
        ft_random_shuffle(&random, values, count);
        for (size_t i = 0; i < count; i++) permuted[first + i] = (uint8_t)values[i];
        as_good += skill(c, permuted, &random, scratch) >= observed * (1 - 1e-9);
        if (as_good == ENOUGH_AS_GOOD) return as_good / (turn + 1);
    }
    return (as_good + 1) / (most + 1.0);
}
