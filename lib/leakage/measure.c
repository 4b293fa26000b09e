/* Nested cross-validation by whole run.
 *
 * For any belief q that was formed without a run's label, the mean of log q(secret | seen) / prior(secret) is at most
 * the mutual information (Barber and Agakov, 2003). So nothing that scores a fold may have seen its labels: not the
 * attackers, not their calibration and not the choice among them. The attackers are trained once for each pair of
 * folds, on the rest. Fold f is judged by all those that left it out, calibrated on the other fold that each left out.
 */
#include "leakage/validation.h"

enum { FOLDS = 6, TREES = 32, QUICK_TREES = 12 };

/* [row][g] is the prediction of attackers that saw neither the row's fold nor fold g. */
typedef ft_prediction row_predictions[FOLDS + 1];

typedef struct {
    double *gains[FT_BELIEF_COUNT], *hits[FT_BELIEF_COUNT], *alarms; /* for each run */
} run_scores;

void ft_prior_of(const ft_run_labels *labels, double *prior) {
    const size_t first = ft_first_tested(labels);
    for (size_t v = 0; v < labels->values; v++) prior[v] = 0;
    for (size_t run = first; run < labels->runs; run++) prior[labels->secret[run]]++;
    for (size_t v = 0; v < labels->values; v++) prior[v] /= (double)(labels->runs - first);
}

double ft_entropy_bits(const double *shares, size_t count) {
    double bits = 0;
    for (size_t i = 0; i < count; i++) bits -= shares[i] > 0 ? shares[i] * log2(shares[i]) : 0;
    return bits;
}

static ft_cross_validation prepare(const ft_measurement *m, ft_random *random, ft_arena *arena) {
    const ft_run_labels *l = m->labels;
    const ft_features *f = &m->features;
    double *weight = FT_NEW(arena, double, l->rows), *rows_of = FT_NEW(arena, double, l->runs);
    size_t training_rows = 0;
    for (size_t row = 0; row < l->rows; row++) {
        rows_of[l->run_of[row]]++;
        training_rows += l->run_of[row] < l->runs - l->test_runs;
    }
    for (size_t row = 0; row < l->rows; row++) weight[row] = 1 / rows_of[l->run_of[row]];
    ft_cross_validation c = {.labels = l,
                             .weight = weight,
                             .seed = m->seed,
                             .attackers = ft_attackers_in(m),
                             .unmonitored_ids = m->unmonitored_ids};
    c.all = ft_matrix_of(f->cells, l->rows, f->stride, f->columns, arena);
    c.inferred = ft_matrix_of(f->cells + f->columns - f->inferred, l->rows, f->stride, f->inferred, arena);
    c.neighbours = ft_neighbours_of(&c.all, l->run_of, training_rows, random, arena);
    ft_prior_of(l, c.prior);
    return c;
}

static row_predictions *gather_predictions(const ft_cross_validation *c, const ft_folds *folds, size_t trees,
                                           ft_random *random, ft_arena *arena) {
    row_predictions *predictions = FT_NEW(arena, row_predictions, c->labels->rows);
    for (size_t f = folds->first_tested; f < folds->end_tested; f++)
        for (size_t g = 0; g < f; g++) {
            ft_trial trial = ft_hold_out(c, folds, f, g, arena);
            trial.trees = trees;
            trial.random = random;
            float *profile = c->unmonitored_ids ? ft_run_attacker(c, FT_PROFILE, trial, arena) : NULL;
            for (ft_attacker a = 0; a < c->attackers; a++) {
                float *evidence = a == FT_PROFILE ? profile : ft_run_attacker(c, a, trial, arena);
                if (profile) ft_reject_unknown(&trial, profile, evidence);
                FT_EACH (row, trial.test) {
                    ft_prediction *prediction = &predictions[*row][folds->fold[*row] == f ? g : f];
                    prediction->evidence[a] = evidence + (size_t)(row - trial.test.at) * trial.values;
                    prediction->weight = c->weight[*row];
                    prediction->label = folds->label[*row];
                }
            }
        }
    return predictions;
}

/* A tie among the likeliest values counts as a guess among them. */
static double share_right(const double *belief, size_t values, size_t truth) {
    const double tolerance = 1e-9;
    double tied = 0;
    for (size_t v = 0; v < values; v++) {
        if (belief[v] > belief[truth] + tolerance) return 0;
        tied += belief[v] >= belief[truth] - tolerance;
    }
    return 1 / tied;
}

static void score_fold(const ft_cross_validation *c, const ft_folds *folds, row_predictions *predictions, size_t f,
                       const run_scores *scores, ft_arena *scratch) {
    const ft_run_labels *l = c->labels;
    const struct ft_arena_piece *mark = scratch->last;
    FT_LIST(ft_prediction) others = {0};
    for (size_t row = 0; row < l->rows; row++)
        if (folds->fold[row] != f && c->prior[folds->label[row]] > 0) FT_PUSH(scratch, others, predictions[row][f]);
    const ft_calibration how = ft_calibrate(c, others.at, others.count, scratch);
    ft_arena_release(scratch, mark);

    const double models = f < FOLDS ? FOLDS - 1 : FOLDS;
    for (size_t row = 0; row < l->rows; row++) {
        if (folds->fold[row] != f) continue;
        ft_beliefs beliefs = {0};
        for (size_t g = 0; g < FOLDS; g++)
            if (g != f) ft_add_beliefs(c, &how, &predictions[row][g], 1 / models, &beliefs);
        const size_t run = l->run_of[row] - ft_first_tested(l), truth = folds->label[row];
        scores->alarms[run] += c->weight[row] * (1 - share_right(beliefs.of[FT_JOINT], l->values, FT_UNMONITORED));
        for (size_t b = 0; b < FT_BELIEF_COUNT; b++) {
            if (b >= c->attackers && b != FT_JOINT) continue;
            scores->gains[b][run] += c->weight[row] * log2(beliefs.of[b][truth] / c->prior[truth]);
            scores->hits[b][run] += c->weight[row] * share_right(beliefs.of[b], l->values, truth);
        }
    }
}

static ft_status measure(void *measurement, ft_arena *scratch, ft_error *err) {
    (void)err;
    ft_measurement *m = measurement;
    ft_random random = {m->seed};
    const ft_cross_validation c = prepare(m, &random, scratch);
    const ft_folds folds = ft_assign_folds(&c, c.labels->secret, FOLDS, &random, scratch);
    row_predictions *predictions = gather_predictions(&c, &folds, m->quick ? QUICK_TREES : TREES, &random, scratch);

    const size_t tested = c.labels->runs - ft_first_tested(c.labels);
    run_scores scores = {.alarms = FT_NEW(scratch, double, tested)};
    for (size_t b = 0; b < FT_BELIEF_COUNT; b++) {
        scores.gains[b] = FT_NEW(scratch, double, tested);
        scores.hits[b] = FT_NEW(scratch, double, tested);
    }
    for (size_t f = folds.first_tested; f < folds.end_tested; f++)
        score_fold(&c, &folds, predictions, f, &scores, scratch);
    for (size_t a = 0; a < c.attackers && !m->quick; a++)
        m->alone[a] = ft_summarise(&c, scores.gains[a], scores.hits[a], scratch);
    m->leak = ft_summarise(&c, scores.gains[FT_JOINT], scores.hits[FT_JOINT], scratch);
    if (m->unmonitored_ids) m->alarms = ft_summarise_alarms(&c, scores.hits[FT_JOINT], scores.alarms, scratch);
    if (m->numbers) m->errors = ft_relative_errors(&c, &folds, m, scratch);
    if (m->permutations) m->leak.p_value = ft_permutation_test(&c, m->permutations, scratch);
    return FT_OK;
}

ft_status ft_measure(ft_measurement *m, ft_error *err) { return ft_with_scratch(measure, m, err); }

ft_status ft_measure_task(void *measurements, size_t index, ft_error *err) {
    return ft_measure((ft_measurement *)measurements + index, err);
}
