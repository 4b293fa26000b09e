/* Leakage from features that the user brings. */
#include "leakage/study.h"

#include "leakage/attacker.h"
#include "trace/origin.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool ft_is_row_number(const char *header) { return !*header || strcmp(header, "Unnamed: 0") == 0; }

/* In a sorted table, a row's number or its run's would give the secret away. */
static bool is_candidate(ft_leakage *study, size_t column) {
    const ft_sheet *sheet = study->sheets;
    const char *name = sheet->header[column];
    if (column == ft_sheet_column(sheet, study->secret.name) || column == ft_sheet_column(sheet, FT_CAPTURE_COLUMN))
        return false;
    if (study->run_column && column == ft_sheet_column(sheet, study->run_column)) return false;
    if (!ft_is_row_number(name)) return true;
    ft_remark(&study->notes, "column %zu has no name, and is not used", column + 1);
    return false;
}

static bool has_text(const ft_sheet *sheet, size_t column) {
    FT_EACH (row, sheet->rows)
        if (*row->cells[column]) return true;
    return false;
}

static ft_status read_tested(const ft_leakage *study, const char *name, double *cells, size_t stride, ft_error *err) {
    const ft_sheet *tested = &study->sheets[1];
    const size_t column = ft_sheet_column(tested, name);
    bool numeric;
    if (column == SIZE_MAX)
        return ft_fail(err, FT_ERR_FORMAT, "%.200s has no column '%.60s', which %.200s has", tested->name, name,
                       study->sheets[0].name);
    FT_TRY(ft_sheet_numbers(tested, column, cells + study->sheets[0].rows.count * stride, stride, &numeric, err));
    if (numeric || !has_text(tested, column)) return FT_OK;
    return ft_fail(err, FT_ERR_FORMAT, "%.200s has no number in column '%.60s'", tested->name, name);
}

static int by_name(const void *left, const void *right) {
    const char *const *a = *(const char *const *const *)left, *const *b = *(const char *const *const *)right;
    const int order = strcasecmp(*a, *b);
    return order ? order : (a > b) - (a < b);
}

/* The header's cells by name, so that the order of the columns does not change the attackers' random choices. */
static const char ***sorted_header(const ft_sheet *sheet, ft_arena *arena) {
    const char ***cells = FT_NEW(arena, const char **, sheet->columns);
    for (size_t i = 0; i < sheet->columns; i++) cells[i] = &sheet->header[i];
    qsort(cells, sheet->columns, sizeof *cells, by_name);
    return cells;
}

static ft_status read_features(ft_leakage *study, ft_features *f, ft_error *err) {
    const ft_sheet *sheet = study->sheets;
    const size_t stride = sheet->columns < FT_MAX_FEATURES ? sheet->columns : FT_MAX_FEATURES + 1;
    double *cells = FT_NEW(&study->arena, double, (study->labels.rows * stride));
    study->feature_names = FT_NEW(&study->arena, const char *, stride);
    *f = (ft_features){.cells = cells, .stride = stride};
    const char ***sorted = sorted_header(sheet, &study->arena);
    for (size_t i = 0; i < sheet->columns; i++) {
        const size_t column = (size_t)(sorted[i] - sheet->header);
        const char *name = sheet->header[column];
        bool numeric;
        if (!is_candidate(study, column)) continue;
        FT_TRY(ft_sheet_numbers(sheet, column, cells + f->columns, stride, &numeric, err));
        if (!numeric) {
            const bool is_mark = ft_origin_if_marked(study->origin) && strcmp(name, FT_ORIGIN_COLUMN) == 0;
            if (has_text(sheet, column) && !is_mark)
                ft_remark(&study->notes, "column '%.100s' holds no number, and is not used", name);
            continue;
        }
        if (f->columns == FT_MAX_FEATURES)
            return ft_fail(err, FT_ERR_LIMIT, "%.300s is past the limit of %d features", sheet->name, FT_MAX_FEATURES);
        if (study->sheet_count > 1) FT_TRY(read_tested(study, name, cells + f->columns, stride, err));
        study->feature_names[f->columns++] = name;
    }
    return f->columns ? FT_OK
                      : ft_fail(err, FT_ERR_FORMAT, "%.300s has no column of numbers beside the secret", sheet->name);
}

/* An export holds each run once for each defense. Bits measured on that mixture would describe none of the defenses. */
static ft_status check_one_defense(ft_leakage *study, ft_error *err) {
    const char **met = FT_NEW(&study->arena, const char *, study->labels.runs);
    const uint32_t *run = study->labels.run_of;
    for (const ft_sheet *sheet = study->sheets; sheet < study->sheets + study->sheet_count; sheet++) {
        const size_t column = ft_sheet_column(sheet, "defense");
        FT_EACH (row, sheet->rows) {
            const char **first = &met[*run++];
            if (column == SIZE_MAX) continue;
            if (!*first) *first = row->cells[column];
            if (strcmp(*first, row->cells[column]) != 0)
                return ft_fail(err, FT_ERR_FORMAT,
                               "%.150s, line %lu: one run has rows under '%.100s' and under '%.100s'; keep the rows "
                               "of one defense",
                               sheet->name, row->line, *first, row->cells[column]);
        }
    }
    return FT_OK;
}

static int by_text(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Names may repeat from one folder to the next, so this is no error. */
static void note_shared_runs(ft_leakage *study) {
    const size_t trained = study->labels.runs - study->labels.test_runs;
    const char **names = FT_COPY(&study->arena, study->run_names.at, trained);
    qsort(names, trained, sizeof *names, by_text);
    for (const char **name = study->run_names.at + trained; name < study->run_names.at + study->labels.runs; name++) {
        if (!**name || !bsearch(name, names, trained, sizeof *names, by_text)) continue;
        ft_remark(&study->notes,
                  "run '%.100s' is in both tables; a test on a run that was trained on overstates the leak", *name);
        return;
    }
}

/* An export says where its runs came from, unless all were recorded. */
static void read_origin(ft_leakage *study) {
    for (const ft_sheet *sheet = study->sheets; sheet < study->sheets + study->sheet_count; sheet++) {
        const size_t column = ft_sheet_column(sheet, FT_ORIGIN_COLUMN);
        FT_EACH (row, sheet->rows) study->origin |= ft_origin_named(column == SIZE_MAX ? "" : row->cells[column]);
    }
}

ft_status ft_study_table(ft_leakage *study, ft_error *err) {
    read_origin(study);
    FT_TRY(check_one_defense(study, err));
    if (study->labels.test_runs) note_shared_runs(study);
    ft_features features;
    FT_TRY(read_features(study, &features, err));
    ft_measurement headline = ft_plan_headline(study, features);
    FT_TRY(ft_measure(&headline, err));
    ft_add_finding(study, "none", &headline)->result.removed = ft_share_removed(&headline.leak, &headline.leak);
    return FT_OK;
}
