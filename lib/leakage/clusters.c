/* When rows share runs, a row's nearest neighbour has its value of the secret, while a neighbour just past the largest
 * possible run has it hardly more often than by chance.
 *
 * A secret that changes quickly along a few smooth directions of the features shows that too. It is told apart by the
 * distances of the two neighbours: their ratio is small, and about that of a normal cloud of the same covariance. */
#include "leakage/clusters.h"

#include "base/stats.h"
#include "leakage/measure.h"

enum { MAX_PROBES = 200, MIXED_ROWS = 32 };
static const double FALSE_ALARMS = 0.001;
static const double FADED = 0.6;   /* of the nearest neighbour's lead over chance, the most that the far one keeps */
static const double CLUMPED = 0.8; /* the ratio of the two distances, over that of the normal cloud */
static const double MANY_DIRECTIONS = 0.45; /* a ratio above this takes more than a few directions */

/* The other rows, nearest first. A key is the negated distance. */
static void rank_by_distance(const ft_matrix *m, size_t row, ft_ranked *others) {
    for (uint32_t i = 0; i < m->rows; i++) others[i] = (ft_ranked){0, i};
    for (size_t c = 0; c < m->columns; c++) {
        const float *column = ft_matrix_column(m, c);
        for (size_t i = 0; i < m->rows; i++) others[i].key -= fabsf(column[i] - column[row]);
    }
    others[row].key = -INFINITY;
    ft_rank(others, m->rows);
}

/* Each row is a random sum of the table's rows, whose columns have a mean of 0. That keeps their covariance. */
static ft_matrix normal_cloud(const ft_matrix *m, ft_random *random, ft_arena *arena) {
    float *cells = FT_NEW(arena, float, (m->rows * m->columns));
    for (size_t row = 0; row < m->rows; row++)
        for (size_t i = 0; i < MIXED_ROWS; i++) {
            const size_t other = ft_random_below(random, m->rows);
            const float weight = (float)(ft_random_normal(random) / sqrt(MIXED_ROWS));
            for (size_t c = 0; c < m->columns; c++) cells[c * m->rows + row] += weight * ft_matrix_column(m, c)[other];
        }
    return (ft_matrix){cells, m->rows, m->columns};
}

/* Sums over the probed rows, for the nearest neighbour and for the first one past the largest possible run. */
typedef struct {
    double near_agrees, far_agrees, differing, chance;
    double distance_ratio; /* the mean of near over far, which does not depend on how dense the rows are */
} neighbourhood;

static neighbourhood probe(const ft_matrix *m, const uint8_t *value, ft_row_set probes, ft_arena *scratch) {
    size_t rows_with[FT_MAX_SECRET_VALUES] = {0};
    for (size_t row = 0; row < m->rows; row++) rows_with[value[row]]++;
    ft_ranked *others = FT_NEW(scratch, ft_ranked, m->rows);
    neighbourhood n = {0};
    FT_EACH (row, probes) {
        rank_by_distance(m, *row, others);
        const uint8_t own = value[*row];
        const ft_ranked near = others[0], far = others[rows_with[own] / FT_MIN_RUNS];
        n.near_agrees += value[near.index] == own;
        n.far_agrees += value[far.index] == own;
        n.differing += (value[near.index] == own) != (value[far.index] == own);
        n.chance += (double)rows_with[own] / (double)m->rows;
        n.distance_ratio += (far.key < 0 ? near.key / far.key : 1) / (double)probes.count;
    }
    return n;
}

bool ft_rows_cluster_like_runs(const ft_matrix *features, const uint8_t *value, bool open_world, ft_arena *scratch) {
    if (features->columns < 2) return false;
    uint32_t *rows = FT_NEW(scratch, uint32_t, features->rows);
    size_t count = 0;
    for (uint32_t row = 0; row < features->rows; row++)
        if (!open_world || value[row] != FT_UNMONITORED) rows[count++] = row;
    ft_random random = {0};
    ft_random_shuffle(&random, rows, count);
    const ft_row_set probes = {rows, ft_min(count, MAX_PROBES)};

    const neighbourhood n = probe(features, value, probes, scratch);
    const double by_luck = sqrt(2 * n.differing * log(1 / FALSE_ALARMS)); /* Hoeffding's bound for a sign test */
    if (n.near_agrees - n.far_agrees <= by_luck || n.far_agrees - n.chance > FADED * (n.near_agrees - n.chance))
        return false;
    if (n.distance_ratio > MANY_DIRECTIONS) return true;
    const ft_matrix cloud = normal_cloud(features, &random, scratch);
    const neighbourhood smooth = probe(&cloud, value, probes, scratch);
    return n.distance_ratio < CLUMPED * smooth.distance_ratio;
}
