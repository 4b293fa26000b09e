/* Assigns whole runs to folds, and runs the attackers on them. */
#include "leakage/validation.h"

const char *ft_attacker_name(ft_attacker attacker) {
    static const char *const NAMES[] = {"neighbours", "forest", "linear", "analyze", "selective", "profile"};
    return NAMES[attacker];
}

/* All runs of an unmonitored value go to one fold, so that the value is new to the attackers that are tested on it. */
static void assign_unmonitored(const uint32_t *unmonitored_ids, const uint32_t *order, size_t runs, uint8_t count,
                               uint8_t *fold_of_run, ft_arena *arena) {
    uint32_t *turn = FT_NEW(arena, uint32_t, runs + 1), assigned = 0;
    for (const uint32_t *run = order; run < order + runs; run++) {
        const uint32_t id = unmonitored_ids[*run];
        if (!id) continue;
        if (!turn[id]) turn[id] = ++assigned;
        fold_of_run[*run] = (uint8_t)(turn[id] % count);
    }
}

ft_folds ft_assign_folds(const ft_cross_validation *c, const uint8_t *secret, uint8_t count, ft_random *random,
                         ft_arena *arena) {
    const ft_run_labels *l = c->labels;
    const size_t training_runs = l->runs - l->test_runs;
    uint32_t *order = FT_NEW(arena, uint32_t, training_runs);
    for (uint32_t run = 0; run < training_runs; run++) order[run] = run;
    ft_random_shuffle(random, order, training_runs);

    size_t next[FT_MAX_SECRET_VALUES + 1] = {0}; /* each value starts at the fold after the last value's end */
    for (size_t run = 0; run < training_runs; run++) next[secret[run] + 1]++;
    for (size_t v = 1; v < l->values; v++) next[v] += next[v - 1];
    uint8_t *fold_of_run = FT_NEW(arena, uint8_t, l->runs);
    for (size_t i = 0; i < training_runs; i++) fold_of_run[order[i]] = (uint8_t)(next[secret[order[i]]]++ % count);
    if (c->unmonitored_ids) assign_unmonitored(c->unmonitored_ids, order, training_runs, count, fold_of_run, arena);
    for (size_t run = training_runs; run < l->runs; run++) fold_of_run[run] = count;

    uint8_t *fold = FT_NEW(arena, uint8_t, l->rows), *label = FT_NEW(arena, uint8_t, l->rows);
    for (size_t row = 0; row < l->rows; row++) {
        fold[row] = fold_of_run[l->run_of[row]];
        label[row] = secret[l->run_of[row]];
    }
    return (ft_folds){count, l->test_runs ? count : 0, (uint8_t)(count + (l->test_runs > 0)), fold, label};
}

ft_trial ft_hold_out(const ft_cross_validation *c, const ft_folds *folds, size_t a, size_t b, ft_arena *arena) {
    const ft_run_labels *l = c->labels;
    uint32_t *train = FT_NEW(arena, uint32_t, l->rows), *test = FT_NEW(arena, uint32_t, l->rows);
    double *trained_on = FT_NEW(arena, double, l->values);
    ft_trial trial = {.neighbours = &c->neighbours,
                      .label = folds->label,
                      .values = l->values,
                      .train.at = train,
                      .test.at = test,
                      .trained_on = trained_on};
    for (uint32_t row = 0; row < l->rows; row++) {
        if (folds->fold[row] == a || folds->fold[row] == b) {
            test[trial.test.count++] = row;
        } else {
            train[trial.train.count++] = row;
            trained_on[folds->label[row]]++;
            trial.training_runs += c->weight[row];
        }
    }
    return trial;
}

float *ft_run_attacker(const ft_cross_validation *c, ft_attacker attacker, ft_trial trial, ft_arena *arena) {
    static ft_attack *const ATTACKS[] = {
        [FT_NEIGHBOURS] = ft_attack_by_neighbours,     [FT_FOREST] = ft_attack_by_forest,
        [FT_DISCRIMINANT] = ft_attack_by_discriminant, [FT_ANALYST] = ft_attack_by_forest,
        [FT_SELECTIVE] = ft_attack_by_selection,       [FT_PROFILE] = ft_attack_by_profile};
    trial.features = attacker == FT_ANALYST ? &c->inferred : &c->all;
    float *evidence = FT_NEW(arena, float, (trial.test.count * trial.values));
    const struct ft_arena_piece *mark = arena->last;
    if (trial.features->columns > 0) ATTACKS[attacker](&trial, evidence, arena);
    ft_arena_release(arena, mark);
    return evidence;
}
