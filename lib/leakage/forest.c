/* Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006). No tree is stored: the rows to be judged are split
 * along with those that train it, and a branch that holds none of them is not grown. */
#include "leakage/attacker.h"

#include "base/stats.h"
#include "leakage/branch.h"

enum { MAX_ROWS = 2048, MAX_CUTS = 16, MAX_DEPTH = 48 };

typedef struct {
    const ft_trial *trial;
    size_t cuts, smallest_split;
    const uint32_t *place; /* of each row in `test` */
    float *votes;
} forest;

typedef struct {
    const float *column;
    float threshold;
    double purity; /* Gini's, weighted by rows; 0 for a cut that parts nothing */
} cut;

static cut random_cut(const ft_trial *trial, const ft_branch *b, const uint32_t *counts) {
    cut c = {.column = ft_matrix_column(trial->features, ft_random_below(trial->random, trial->features->columns))};
    float low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < b->train_count; i++) {
        const float value = c.column[b->train[i]];
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    if (low == high) return c;
    c.threshold = low + (float)ft_random_uniform(trial->random) * (high - low);
    uint32_t below[FT_MAX_SECRET_VALUES] = {0};
    for (size_t i = 0; i < b->train_count; i++)
        below[trial->label[b->train[i]]] += c.column[b->train[i]] <= c.threshold;
    double left = 0, left_squares = 0, right_squares = 0;
    for (size_t v = 0; v < trial->values; v++) {
        left += below[v];
        left_squares += (double)below[v] * below[v];
        right_squares += (double)(counts[v] - below[v]) * (counts[v] - below[v]);
    }
    if (left < (double)b->train_count) c.purity = left_squares / left + right_squares / ((double)b->train_count - left);
    return c;
}

static cut best_cut(const forest *f, const ft_branch *b, const uint32_t *counts) {
    cut best = {0};
    if (b->train_count < f->smallest_split || b->depth == MAX_DEPTH) return best;
    if (counts[f->trial->label[b->train[0]]] == b->train_count) return best;
    for (size_t i = 0; i < f->cuts; i++) {
        const cut c = random_cut(f->trial, b, counts);
        if (c.purity > best.purity) best = c;
    }
    return best;
}

static void vote(const forest *f, const ft_branch *leaf, const uint32_t *counts) {
    const size_t values = f->trial->values;
    const float each = 1 / (float)leaf->train_count;
    for (size_t i = 0; i < leaf->test_count; i++)
        for (size_t v = 0; v < values; v++) f->votes[f->place[leaf->test[i]] * values + v] += each * (float)counts[v];
}

static void grow(const forest *f, ft_branch root) {
    ft_branch pending[MAX_DEPTH + 1] = {root};
    for (size_t count = 1; count > 0;) {
        const ft_branch b = pending[--count];
        if (b.test_count == 0) continue;
        uint32_t counts[FT_MAX_SECRET_VALUES] = {0};
        for (size_t i = 0; i < b.train_count; i++) counts[f->trial->label[b.train[i]]]++;
        const cut c = best_cut(f, &b, counts);
        if (!c.column) {
            vote(f, &b, counts);
            continue;
        }
        ft_split_branch(b, c.column, c.threshold, pending + count);
        count += 2;
    }
}

void ft_attack_by_forest(const ft_trial *trial, float *evidence, ft_arena *scratch) {
    uint32_t *place = FT_NEW(scratch, uint32_t, trial->features->rows);
    for (uint32_t i = 0; i < trial->test.count; i++) place[trial->test.at[i]] = i;
    const ft_branch root = {.train = FT_COPY(scratch, trial->train.at, trial->train.count),
                            .test = FT_COPY(scratch, trial->test.at, trial->test.count),
                            .train_count = ft_min(trial->train.count, MAX_ROWS),
                            .test_count = trial->test.count};
    const forest f = {.trial = trial,
                      .cuts = ft_min(2 + trial->features->columns / 2, MAX_CUTS),
                      .smallest_split = (size_t)(sqrt((double)root.train_count) / 2),
                      .place = place,
                      .votes = evidence};
    for (size_t tree = 0; tree < trial->trees; tree++) {
        if (trial->train.count > MAX_ROWS) ft_random_shuffle(trial->random, root.train, trial->train.count);
        grow(&f, root);
    }
    ft_weigh_votes(trial, evidence);
}
