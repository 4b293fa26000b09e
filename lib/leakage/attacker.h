/* The attackers: classifiers that train on some rows and then score each value of the secret for other rows. */
#ifndef FT_LEAKAGE_ATTACKER_H
#define FT_LEAKAGE_ATTACKER_H

#include "base/arena.h"
#include "base/random.h"

enum { FT_MAX_SECRET_VALUES = 64, FT_MAX_FEATURES = 256 };
enum { FT_UNMONITORED = 0 /* in an open world, the value that stands for all that are not monitored */ };

/* Features on one scale, a column at a time. A zeroed struct has no column. */
typedef struct {
    const float *cells;
    size_t rows, columns;
} ft_matrix;

static inline const float *ft_matrix_column(const ft_matrix *m, size_t column) { return m->cells + column * m->rows; }

/* matrix.c. Takes `count` columns of a table that is stored row by row, and drops those that never vary. NAN, for a
 * value that is missing, goes below all others. No label is read. */
ft_matrix ft_matrix_of(const double *cells, size_t rows, size_t stride, size_t count, ft_arena *arena);

typedef struct {
    const uint32_t *at;
    size_t count;
} ft_row_set;

/* Moves the rows at or below the threshold to the front, and counts them. */
static inline size_t ft_partition_rows(uint32_t *rows, size_t count, const float *column, float threshold) {
    size_t below = 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t row = rows[i];
        rows[i] = rows[below];
        rows[below] = row;
        below += column[row] <= threshold;
    }
    return below;
}

/* For each row, the nearest rows of other runs, nearest first. A list that is short ends in UINT32_MAX. */
typedef struct {
    const uint32_t *rows;
    size_t each;
} ft_neighbours;

/* neighbours.c. They do not depend on labels, so they are found once for all folds and permutations. Only the first
 * `candidates` rows can be neighbours. */
ft_neighbours ft_neighbours_of(const ft_matrix *m, const uint32_t *run_of, size_t candidates, ft_random *random,
                               ft_arena *arena);

typedef struct {
    const ft_matrix *features;
    const ft_neighbours *neighbours;
    const uint8_t *label; /* of each row; an attacker reads those of `train` only */
    size_t values;        /* of the secret */
    ft_row_set train, test;
    const double *trained_on; /* how many rows of `train` have each value */
    double training_runs;
    size_t trees;
    ft_random *random;
} ft_trial;

/* Fills `evidence`, which is zeroed, with the log-likelihood of each value for each row of `test`, up to a constant for
 * the row. It need not be calibrated. */
typedef void ft_attack(const ft_trial *trial, float *evidence, ft_arena *scratch);

ft_attack ft_attack_by_neighbours, ft_attack_by_forest, ft_attack_by_discriminant, ft_attack_by_selection,
    ft_attack_by_profile;

/* profile.c. Where the profile attacker rejects a value, another attacker's evidence for it is lowered to match. */
void ft_reject_unknown(const ft_trial *trial, const float *profile, float *evidence);

/* matrix.c. Turns votes into evidence, in place. */
void ft_weigh_votes(const ft_trial *trial, float *votes);

#endif
