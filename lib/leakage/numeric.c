/* A secret that is a number: reads it, and cuts it into the ranges whose bits are counted. */
#include "leakage/study.h"

#include "base/stats.h"
#include "base/units.h"

#include <strings.h>

enum { MAX_RANGES = 16 };

/* A spreadsheet's last row may be a sum. Sizes that double add up in the same way, so the row must say so too. */
static bool ends_in_total(const ft_sheet *sheet, const double *numbers) {
    const size_t last = sheet->rows.count - 1;
    double sum = 0;
    for (size_t row = 0; row < last; row++) sum += numbers[row];
    for (size_t column = 0; column < sheet->columns; column++) {
        const char *cell = sheet->rows.at[last].cells[column];
        if (strcasestr(cell, "total") || strncasecmp(cell, "sum", 3) == 0) return ft_near(sum, numbers[last], 1e-3);
    }
    return false;
}

ft_status ft_read_secret_numbers(const ft_sheet *sheet, const char *secret, double *numbers, ft_error *err) {
    const size_t column = ft_sheet_column(sheet, secret);
    bool numeric;
    const bool plain = ft_sheet_numbers(sheet, column, numbers, 1, &numeric, NULL) == FT_OK && numeric;
    FT_EACH (row, sheet->rows) {
        double *number = &numbers[row - sheet->rows.at];
        if (!plain && ft_parse_quantity(row->cells[column], FT_UNIT_NUMBER, number, NULL) != FT_OK) *number = NAN;
        if (isnan(*number) || *number <= 0)
            return ft_fail(err, FT_ERR_FORMAT,
                           "%.200s, line %lu: %.60s '%.60s' is not a number above 0, such as 125e6 or 7B; a relative "
                           "error needs one",
                           sheet->name, row->line, secret, row->cells[column]);
    }
    if (!ends_in_total(sheet, numbers)) return FT_OK;
    return ft_fail(err, FT_ERR_FORMAT, "%.200s, line %lu is a total of the rows above, and no run; remove it",
                   sheet->name, sheet->rows.at[sheet->rows.count - 1].line);
}

/* Writes where each range starts in `sorted`. Equal numbers stay together. */
static size_t cut_ranges(const double *sorted, size_t count, size_t each, size_t *starts) {
    size_t ranges = 1;
    for (size_t i = 1; i + FT_MIN_RUNS <= count && ranges < MAX_RANGES; i++)
        if (sorted[i] > sorted[i - 1] && i - starts[ranges - 1] >= each) starts[ranges++] = i;
    return ranges;
}

ft_status ft_cut_into_ranges(ft_leakage *study, uint8_t *secret, ft_error *err) {
    ft_run_labels *l = &study->labels;
    const size_t trained = l->runs - l->test_runs;
    double *sorted = FT_COPY(&study->arena, study->numbers, trained);
    ft_sort(sorted, trained);
    size_t starts[MAX_RANGES + 1] = {0};
    const size_t each = ft_max(ft_max((size_t)ceil(sqrt((double)trained)), trained / MAX_RANGES), FT_MIN_RUNS);
    l->values = cut_ranges(sorted, trained, each, starts);
    if (l->values == 1) l->values = cut_ranges(sorted, trained, FT_MIN_RUNS, starts);
    if (l->values == 1)
        return ft_fail(err, FT_ERR_FORMAT, "%.200s needs %d runs with a lower %.60s and %d with a higher one",
                       study->sheets[0].name, FT_MIN_RUNS, study->secret.name, FT_MIN_RUNS);
    starts[l->values] = trained;
    for (size_t v = 0; v < l->values; v++) {
        const double low = sorted[starts[v]], high = sorted[starts[v + 1] - 1];
        FT_PUSH(&study->arena, study->values,
                ft_arena_print(&study->arena, "%s%s%s", ft_show_number(low).text, low < high ? " to " : "",
                               low < high ? ft_show_number(high).text : ""));
    }
    for (size_t run = 0; run < l->runs; run++) {
        secret[run] = 0;
        while (secret[run] + 1U < l->values && study->numbers[run] >= sorted[starts[secret[run] + 1]]) secret[run]++;
    }
    return FT_OK;
}
