/* Finds the column that says which rows of a table of features come from one run.
 *
 * An attacker that is tested on a run that it trained on recognises the run, and so any label of it, even a coin. No
 * name is relied on. The rows that share a cell and a value of the secret are a group, and groups that are runs show
 * three signs: a cell goes with one value of the secret, the groups lie together or are of one size, and the rows of a
 * group are more alike than other rows of their value. */
#include "leakage/study.h"

#include "base/stats.h"
#include "leakage/attacker.h"
#include "leakage/clusters.h"

#include <stdlib.h>

enum { MAX_PAIRS = 1000 };
static const double FALSE_ALARMS = 0.01; /* for one column, at most */

typedef struct {
    const ft_sheet *sheet;
    const uint8_t *value; /* of each row */
    size_t values;
    ft_matrix features;
    size_t *feature_of;       /* each column of the sheet; SIZE_MAX if it is none */
    bool *numeric, *measured; /* of each column: it holds numbers, and they cannot be names */
    FT_LIST(uint32_t) rows_with[FT_MAX_SECRET_VALUES];
} table;

typedef struct {
    const char *cell;
    uint32_t row;
    uint8_t value;
} member;

typedef struct {
    uint32_t *group, *previous; /* of each row: its group, and the row before it there or UINT32_MAX */
    size_t count, fewest;       /* of groups: in all, and with one value of the secret */
    size_t alone;               /* rows that are a group by themselves */
    bool pure, regular;
} grouping;

/* Within a group the order is random, so that a feature that drifts down the table does not make neighbours alike. */
static int by_group(const void *left, const void *right) {
    const member *a = left, *b = right;
    const int order = strcmp(a->cell, b->cell);
    if (order || a->value != b->value) return order ? order : a->value - b->value;
    return (ft_mix(a->row) > ft_mix(b->row)) - (ft_mix(a->row) < ft_mix(b->row));
}

static grouping group_by(const table *t, size_t column, ft_arena *scratch) {
    const size_t rows = t->sheet->rows.count;
    member *sorted = FT_NEW(scratch, member, rows);
    for (uint32_t row = 0; row < rows; row++)
        sorted[row] = (member){t->sheet->rows.at[row].cells[column], row, t->value[row]};
    qsort(sorted, rows, sizeof *sorted, by_group);

    grouping g = {FT_NEW(scratch, uint32_t, rows), FT_NEW(scratch, uint32_t, rows), .fewest = rows, .pure = true};
    size_t groups_with[FT_MAX_SECRET_VALUES] = {0}, smallest = rows, largest = 0;
    bool together = true;
    for (size_t first = 0, end; first < rows; first = end, g.count++) {
        const member *m = &sorted[first];
        for (end = first + 1; end < rows && *m->cell && strcmp(sorted[end].cell, m->cell) == 0; end++)
            if (sorted[end].value != m->value) {
                g.pure = false;
                break;
            }
        size_t top = rows, bottom = 0;
        for (size_t i = first; i < end; i++) {
            top = ft_min(top, sorted[i].row);
            bottom = ft_max(bottom, sorted[i].row);
            g.group[sorted[i].row] = (uint32_t)g.count;
            g.previous[sorted[i].row] = i > first ? sorted[i - 1].row : UINT32_MAX;
        }
        together &= bottom - top == end - 1 - first;
        smallest = ft_min(smallest, end - first);
        largest = ft_max(largest, end - first);
        g.alone += end - first == 1;
        groups_with[m->value]++;
    }
    for (size_t v = 0; v < t->values; v++)
        if (groups_with[v]) g.fewest = ft_min(g.fewest, groups_with[v]);
    g.regular = together || smallest == largest;
    return g;
}

/* A sign test for each feature but `own`: is a row nearer to the one before it in its group than to a row of another
 * group with the same value? Counts the features for which it is. */
static size_t alike_features(const table *t, const grouping *g, size_t own) {
    const size_t rows = t->features.rows, d = t->features.columns;
    double lead[FT_MAX_FEATURES] = {0}, decided[FT_MAX_FEATURES] = {0};
    ft_random random = {0};
    for (size_t row = 0; row < rows; row++) {
        if (g->previous[row] == UINT32_MAX || ft_random_below(&random, rows) >= MAX_PAIRS) continue;
        const uint32_t other =
            t->rows_with[t->value[row]].at[ft_random_below(&random, t->rows_with[t->value[row]].count)];
        if (g->group[other] == g->group[row]) continue;
        for (size_t c = 0; c < d; c++) {
            const float *x = ft_matrix_column(&t->features, c);
            const float within = fabsf(x[row] - x[g->previous[row]]), across = fabsf(x[row] - x[other]);
            lead[c] += (within < across) - (within > across);
            decided[c] += within != across;
        }
    }
    size_t alike = 0;
    for (size_t c = 0; c < d; c++) /* Hoeffding's bound, shared among the features */
        alike += c != own && lead[c] > sqrt(2 * decided[c] * log((double)d / FALSE_ALARMS));
    return alike;
}

/* A numeric column may be a feature with few values, so it needs two of the signs. If it is the only feature of the
 * table, it is never taken for runs. */
static bool looks_like_runs(const table *t, size_t column, const grouping *g) {
    if (g->count <= t->values || 2 * g->alone > t->sheet->rows.count) return false;
    if (t->numeric[column] && t->features.columns < 2) return false;
    const int signs = g->pure + (t->numeric[column] ? g->regular : 1);
    return signs == 2 || (signs == 1 && alike_features(t, g, t->feature_of[column]) > 0);
}

/* Whether a numeric column is surely a measurement: it is one of the exported features, or it holds fractions in a
 * table of captures. In other tables a fraction, such as a start time, may name runs. */
static bool is_measured(const ft_sheet *sheet, const char *header, const double *numbers) {
    const bool has_captures = ft_sheet_column(sheet, FT_CAPTURE_COLUMN) != SIZE_MAX;
    for (size_t row = 0; row < sheet->rows.count && has_captures; row++)
        if (numbers[row] > floor(numbers[row])) return true;
    for (size_t i = 0; i < FT_FEATURE_COUNT; i++)
        if (strcmp(header, ft_feature_name(i)) == 0) return true;
    return false;
}

/* A column of numbers with a fault is passed over. table.c reports it if it is meant for a feature. */
static void read_columns(table *t, size_t secret, ft_arena *scratch) {
    const ft_sheet *sheet = t->sheet;
    const size_t rows = sheet->rows.count;
    float *cells = FT_NEW(scratch, float, (rows * ft_min(sheet->columns, FT_MAX_FEATURES)));
    double *numbers = FT_NEW(scratch, double, rows);
    t->features = (ft_matrix){cells, rows, 0};
    t->feature_of = FT_NEW(scratch, size_t, sheet->columns);
    t->measured = FT_NEW(scratch, bool, sheet->columns);
    t->numeric = FT_NEW(scratch, bool, sheet->columns);
    for (size_t c = 0; c < sheet->columns; c++) {
        t->feature_of[c] = SIZE_MAX;
        if (c == secret || ft_is_row_number(sheet->header[c])) continue;
        if (ft_sheet_numbers(sheet, c, numbers, 1, &t->numeric[c], NULL) != FT_OK) continue;
        t->measured[c] = t->numeric[c] && is_measured(sheet, sheet->header[c], numbers);
        if (!t->numeric[c] || t->features.columns == FT_MAX_FEATURES) continue;
        const struct ft_arena_piece *mark = scratch->last;
        const ft_matrix one = ft_matrix_of(numbers, rows, 1, 1, scratch);
        if (one.columns) {
            t->feature_of[c] = t->features.columns++;
            memcpy(cells + rows * t->feature_of[c], one.cells, rows * sizeof *cells);
        }
        ft_arena_release(scratch, mark);
    }
}

/* With no column to name the runs, their rows still tend to follow each other. One feature may be the sort key. */
static bool follows_in_runs(const table *t, size_t secret, bool open_world, ft_arena *scratch) {
    const size_t rows = t->sheet->rows.count;
    const grouping g = {.group = FT_NEW(scratch, uint32_t, rows), .previous = FT_NEW(scratch, uint32_t, rows)};
    for (uint32_t row = 0; row < rows; row++) {
        g.group[row] = row;
        const ft_sheet_row *own = &t->sheet->rows.at[row];
        const bool held_out_whole = open_world && t->value[row] == FT_UNMONITORED;
        const bool follows = row > 0 && strcmp(own[-1].cells[secret], own->cells[secret]) == 0;
        g.previous[row] = follows && !held_out_whole ? row - 1 : UINT32_MAX;
    }
    return alike_features(t, &g, SIZE_MAX) > 1;
}

typedef struct {
    ft_leakage *study;
    const uint8_t *value;
    size_t values;
} search;

/* A text column is not a feature, so grouping by it loses nothing. It is used without asking if no other is
 * plausible. */
static ft_status find(void *context, ft_arena *scratch, ft_error *err) {
    const search *s = context;
    ft_leakage *study = s->study;
    const ft_sheet *sheet = study->sheets;
    table t = {.sheet = sheet, .value = s->value, .values = s->values};
    const size_t secret = ft_sheet_column(sheet, study->secret.name);
    const size_t capture = ft_sheet_column(sheet, FT_CAPTURE_COLUMN);
    if (capture != SIZE_MAX && group_by(&t, capture, scratch).count < sheet->rows.count) return FT_OK;
    for (uint32_t row = 0; row < sheet->rows.count; row++) FT_PUSH(scratch, t.rows_with[t.value[row]], row);
    read_columns(&t, secret, scratch);

    size_t likeliest = SIZE_MAX, best_rank = 0, sure_groups = 0;
    bool agree = true;
    for (size_t c = 0; c < sheet->columns; c++) {
        if (c == secret || t.measured[c] || ft_is_row_number(sheet->header[c])) continue;
        const struct ft_arena_piece *mark = scratch->last;
        const grouping g = group_by(&t, c, scratch);
        if (looks_like_runs(&t, c, &g)) {
            const bool sure = !t.numeric[c] && g.pure && g.fewest >= FT_MIN_RUNS;
            const size_t rank = (size_t)(sure + !t.numeric[c] + g.pure) * sheet->rows.count + g.count;
            if (rank > best_rank) likeliest = c, best_rank = rank;
            agree &= !sure || !sure_groups || sure_groups == g.count;
            if (sure) sure_groups = g.count;
        }
        ft_arena_release(scratch, mark);
    }
    if (likeliest == SIZE_MAX) {
        const bool open_world = study->options.monitored_count > 0;
        const bool secret_repeats = 2 * group_by(&t, secret, scratch).alone < sheet->rows.count;
        if (capture == SIZE_MAX && secret_repeats &&
            ft_rows_cluster_like_runs(&t.features, t.value, open_world, scratch))
            return ft_fail(err, FT_ERR_FORMAT,
                           "%.150s: the rows form small clusters with one value of %.60s each, as rows of one run do, "
                           "and no column names their runs; that would overstate the leak, so add such a column, or "
                           "give --independent-rows",
                           sheet->name, study->secret.name);
        if (follows_in_runs(&t, secret, open_world, scratch))
            ft_remark(&study->notes, "rows that follow each other are alike, and no column names their runs; if they "
                                     "share runs, the leak is overstated: add such a column");
        return FT_OK;
    }
    const char *name = sheet->header[likeliest];
    if (!sure_groups || !agree)
        return ft_fail(err, FT_ERR_FORMAT,
                       "%.150s: rows with the same '%.60s' may come from one run, and would then overstate the leak; "
                       "name the column of runs with --run, or give --independent-rows",
                       sheet->name, name);
    ft_remark(&study->notes, "rows with the same '%.100s' are taken for one run; --run names another column", name);
    study->run_column = name;
    return FT_OK;
}

ft_status ft_find_run_column(ft_leakage *study, const uint8_t *value, size_t values, ft_error *err) {
    return ft_with_scratch(find, &(search){study, value, values}, err);
}
