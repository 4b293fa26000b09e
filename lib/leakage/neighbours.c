/* Nearest neighbours, with votes that fall off by rank. */
#include "leakage/attacker.h"

#include "base/stats.h"

#include <string.h>

enum { MAX_CANDIDATES = 4096, SPARE = 3 /* lists are this much longer than a vote needs, as folds are held out */ };

static size_t voters(size_t candidates) { return (size_t)ceil(sqrt((double)ft_min(candidates, MAX_CANDIDATES))); }

/* Keeps the `most` nearest in order. Of equals the earlier stays, and candidates come in random order. */
static void offer(uint32_t *rows, float *distances, size_t most, uint32_t row, float distance) {
    size_t at = most - 1;
    for (; at > 0 && distances[at - 1] > distance; at--) {
        distances[at] = distances[at - 1];
        rows[at] = rows[at - 1];
    }
    distances[at] = distance;
    rows[at] = row;
}

ft_neighbours ft_neighbours_of(const ft_matrix *m, const uint32_t *run_of, size_t candidates, ft_random *random,
                               ft_arena *arena) {
    uint32_t *order = FT_NEW(arena, uint32_t, candidates);
    for (uint32_t i = 0; i < candidates; i++) order[i] = i;
    ft_random_shuffle(random, order, candidates);
    const size_t count = ft_min(candidates, MAX_CANDIDATES), each = SPARE * voters(count);
    float *pool = FT_NEW(arena, float, (m->columns * count));
    for (size_t c = 0; c < m->columns; c++)
        for (size_t i = 0; i < count; i++) pool[c * count + i] = ft_matrix_column(m, c)[order[i]];

    uint32_t *lists = memset(FT_NEW(arena, uint32_t, m->rows * each), 0xFF, m->rows * each * sizeof *lists);
    float *distance = FT_NEW(arena, float, count), *nearest = FT_NEW(arena, float, each);
    for (size_t row = 0; row < m->rows; row++) {
        memset(distance, 0, count * sizeof *distance);
        for (size_t c = 0; c < m->columns; c++) {
            const float own = ft_matrix_column(m, c)[row];
            for (size_t i = 0; i < count; i++) distance[i] += fabsf(pool[c * count + i] - own);
        }
        for (size_t i = 0; i < each; i++) nearest[i] = INFINITY;
        for (size_t i = 0; i < count; i++)
            if (distance[i] < nearest[each - 1] && run_of[order[i]] != run_of[row])
                offer(lists + row * each, nearest, each, order[i], distance[i]);
    }
    return (ft_neighbours){lists, each};
}

void ft_attack_by_neighbours(const ft_trial *trial, float *evidence, ft_arena *scratch) {
    bool *trains = FT_NEW(scratch, bool, trial->features->rows);
    FT_EACH (row, trial->train) trains[*row] = true;
    const size_t each = trial->neighbours->each;
    for (size_t i = 0; i < trial->test.count; i++) {
        const uint32_t *list = trial->neighbours->rows + trial->test.at[i] * each;
        size_t weight = voters(trial->train.count);
        for (size_t n = 0; n < each && weight > 0 && list[n] != UINT32_MAX; n++)
            if (trains[list[n]]) evidence[i * trial->values + trial->label[list[n]]] += (float)weight--;
    }
    ft_weigh_votes(trial, evidence);
}
