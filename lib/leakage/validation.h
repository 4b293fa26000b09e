/* The state that cross-validation, calibration and the permutation test share during one measurement. */
#ifndef FT_LEAKAGE_VALIDATION_H
#define FT_LEAKAGE_VALIDATION_H

#include "leakage/attacker.h"
#include "leakage/measure.h"

typedef struct {
    const ft_run_labels *labels;
    ft_matrix all, inferred;
    ft_neighbours neighbours;
    double prior[FT_MAX_SECRET_VALUES];
    const double *weight; /* of each row: those of one run sum to 1 */
    uint64_t seed;
    size_t attackers;
    const uint32_t *unmonitored_ids; /* as in ft_measurement */
} ft_cross_validation;

/* The assignment of runs to folds. Each value is spread evenly, but all runs of one unmonitored value share a fold.
 * Runs that only test form one more fold, numbered `count`. */
typedef struct {
    uint8_t count;
    uint8_t first_tested, end_tested;
    const uint8_t *fold, *label; /* of each row */
} ft_folds;

/* folds.c. `secret` is that of each run, or a permutation of it. */
ft_folds ft_assign_folds(const ft_cross_validation *c, const uint8_t *secret, uint8_t count, ft_random *random,
                         ft_arena *arena);
/* Trains on every row outside folds `a` and `b`, which may be the same, and tests on those inside. */
ft_trial ft_hold_out(const ft_cross_validation *c, const ft_folds *folds, size_t a, size_t b, ft_arena *arena);
/* The attacker's evidence on each row of `test`. */
float *ft_run_attacker(const ft_cross_validation *c, ft_attacker attacker, ft_trial trial, ft_arena *arena);

/* The attackers' evidence on one held-out row. */
typedef struct {
    const float *evidence[FT_ATTACKER_COUNT];
    double weight;
    uint8_t label;
} ft_prediction;

/* How far to trust each attacker. */
typedef struct {
    double inverse_temperature[FT_ATTACKER_COUNT]; /* that scales its evidence */
    double share[FT_ATTACKER_COUNT];               /* its weight in the mixture; the prior has the rest */
    double prior_weight;                           /* mixed into every belief, which bounds the loss */
} ft_calibration;

/* A probability for each value: that of each attacker alone, and then the joint one. */
enum { FT_JOINT = FT_ATTACKER_COUNT, FT_BELIEF_COUNT };
typedef struct {
    double of[FT_BELIEF_COUNT][FT_MAX_SECRET_VALUES];
} ft_beliefs;

/* calibrate.c */
double ft_prior_weight(const ft_cross_validation *c);
ft_calibration ft_calibrate(const ft_cross_validation *c, const ft_prediction *predictions, size_t count,
                            ft_arena *scratch);
void ft_add_beliefs(const ft_cross_validation *c, const ft_calibration *how, const ft_prediction *prediction,
                    double weight, ft_beliefs *sum);
void ft_posterior(const ft_cross_validation *c, const float *evidence, double inverse_temperature, double *posterior);

/* regress.c */
ft_errors ft_relative_errors(const ft_cross_validation *c, const ft_folds *folds, const ft_measurement *m,
                             ft_arena *scratch);

/* permute.c */
double ft_permutation_test(const ft_cross_validation *validation, uint32_t most, ft_arena *scratch);

/* interval.c. Makes estimates from the bits gained and the share guessed right on each tested run. */
ft_leak ft_summarise(const ft_cross_validation *c, const double *gains, const double *hits, ft_arena *scratch);
/* The same, from the share guessed right and the share that raised an alarm. */
ft_alarms ft_summarise_alarms(const ft_cross_validation *c, const double *hits, const double *alarms,
                              ft_arena *scratch);

#endif
