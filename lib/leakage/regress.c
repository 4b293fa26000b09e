/* Measures how close the attackers come to a numeric secret. Each fold is scored with the attacker that did best on
 * the other folds, in trials that left that fold out too. */
#include "leakage/regress.h"

#include "base/stats.h"
#include "leakage/validation.h"

enum { MAX_TRAINING_ROWS = 2048 };
enum { BLIND, FOREST, LINE, STEPWISE, GUESSERS };

typedef struct {
    const ft_cross_validation *validation;
    const ft_folds *folds;
    ft_matrix linear;
    double *target;
    ft_random random;
} task;

typedef struct {
    ft_row_set rows;
    double *of[GUESSERS];
} guesses;

/* Puts the known values in [0, 1]. False if they never vary. */
static bool rescale(const double *values, size_t rows, float *column) {
    double low = INFINITY, high = -INFINITY;
    for (size_t row = 0; row < rows; row++) low = fmin(low, values[row]), high = fmax(high, values[row]);
    if (low >= high) return false;
    for (size_t row = 0; row < rows; row++) column[row] = (float)((values[row] / 2 - low / 2) / (high / 2 - low / 2));
    return true;
}

static ft_matrix linear_terms(const ft_features *f, size_t rows, ft_arena *arena) {
    float *cells = FT_NEW(arena, float, (2 * f->columns * rows));
    double *values = FT_NEW(arena, double, rows);
    ft_matrix m = {cells, rows, 0};
    for (size_t c = 0; c < f->columns; c++) {
        bool positive = true;
        for (size_t row = 0; row < rows; row++) {
            const double cell = f->cells[row * f->stride + c];
            values[row] = isfinite(cell) ? cell : NAN;
            if (values[row] <= 0) positive = false;
        }
        m.columns += rescale(values, rows, cells + m.columns * rows);
        if (!positive) continue;
        for (size_t row = 0; row < rows; row++) values[row] = log(values[row]);
        m.columns += rescale(values, rows, cells + m.columns * rows);
    }
    return m;
}

/* Each attacker starts from the guesses of the one before it, and the first from the median. */
static guesses guess(task *t, size_t a, size_t b, ft_arena *arena) {
    static ft_regressor *const ATTACKS[] = {
        [FOREST] = ft_regress_by_forest, [LINE] = ft_regress_by_line, [STEPWISE] = ft_regress_stepwise};
    const ft_trial trial = ft_hold_out(t->validation, t->folds, a, b, arena);
    uint32_t *shuffled = FT_COPY(arena, trial.train.at, trial.train.count);
    ft_random_shuffle(&t->random, shuffled, trial.train.count);
    const size_t count = ft_min(trial.train.count, MAX_TRAINING_ROWS);
    const ft_regression r = {.scaled = &t->validation->all,
                             .linear = &t->linear,
                             .target = t->target,
                             .train = {shuffled, count},
                             .test = trial.test,
                             .training_runs = fmin(trial.training_runs, (double)count),
                             .random = &t->random};
    double *known = FT_NEW(arena, double, count);
    for (size_t i = 0; i < count; i++) known[i] = t->target[shuffled[i]];
    const double median = ft_median(known, count);
    guesses g = {trial.test, {FT_NEW(arena, double, trial.test.count)}};
    for (size_t i = 0; i < trial.test.count; i++) g.of[BLIND][i] = median;
    for (size_t who = FOREST; who < GUESSERS; who++) {
        g.of[who] = FT_COPY(arena, g.of[who - 1], trial.test.count);
        const struct ft_arena_piece *mark = arena->last;
        ATTACKS[who](&r, g.of[who], arena);
        ft_arena_release(arena, mark);
    }
    return g;
}

static size_t least(const double *losses) {
    size_t best = BLIND;
    for (size_t who = FOREST; who < GUESSERS; who++)
        if (losses[who] < losses[best]) best = who;
    return best;
}

/* For each fold, the attackers' losses on the others. */
typedef double fold_losses[GUESSERS];
static fold_losses *try_out(task *t, ft_arena *arena) {
    const ft_folds *folds = t->folds;
    fold_losses *losses = FT_NEW(arena, fold_losses, folds->end_tested);
    const struct ft_arena_piece *mark = arena->last;
    for (size_t f = folds->first_tested; f < folds->end_tested; f++)
        for (size_t other = 0; other < f; other++) {
            const guesses g = guess(t, f, other, arena);
            FT_EACH (row, g.rows)
                for (size_t who = 0; who < GUESSERS; who++)
                    losses[folds->fold[*row] == f ? other : f][who] +=
                        t->validation->weight[*row] * fabs(g.of[who][row - g.rows.at] - t->target[*row]);
            ft_arena_release(arena, mark);
        }
    return losses;
}

static ft_estimate median_of(double *errors, size_t count) {
    const double median = ft_median(errors, count);
    const ft_range range = ft_median_interval(errors, count);
    return (ft_estimate){median, range.low, range.high, NULL};
}

ft_errors ft_relative_errors(const ft_cross_validation *c, const ft_folds *folds, const ft_measurement *m,
                             ft_arena *scratch) {
    const ft_run_labels *l = c->labels;
    task t = {c, folds, linear_terms(&m->features, l->rows, scratch), FT_NEW(scratch, double, l->rows),
              ft_random_fork(c->seed, 3)};
    for (size_t row = 0; row < l->rows; row++) t.target[row] = log(m->numbers[l->run_of[row]]);
    fold_losses *losses = try_out(&t, scratch);

    const size_t first = ft_first_tested(l), tested = l->runs - first;
    double *errors = FT_NEW(scratch, double, tested), *blind = FT_NEW(scratch, double, tested);
    for (size_t f = folds->first_tested; f < folds->end_tested; f++) {
        const guesses g = guess(&t, f, f, scratch);
        const double *best = g.of[least(losses[f])];
        FT_EACH (row, g.rows) {
            const size_t i = (size_t)(row - g.rows.at), run = l->run_of[*row] - first;
            errors[run] += c->weight[*row] * fabs(expm1(best[i] - t.target[*row]));
            blind[run] += c->weight[*row] * fabs(expm1(g.of[BLIND][i] - t.target[*row]));
        }
    }
    return (ft_errors){median_of(errors, tested), median_of(blind, tested)};
}
