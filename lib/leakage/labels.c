/* Reads which run has which value of the secret, and refuses a study that is too small to say anything. */
#include "leakage/study.h"

#include "base/stats.h"
#include "leakage/attacker.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char FT_CAPTURE_COLUMN[] = "capture";

typedef struct {
    const char *name; /* NULL for a row that is a run by itself */
    const ft_sheet *sheet;
    const ft_sheet_row *row;
    uint32_t index, first; /* its own, and that of the first row of its run */
    const char *text;      /* the secret */
    double number;         /* the same, if it is numeric */
    uint8_t value;
} entry;

/* Text that was pasted from a page can have no-break spaces for plain ones. */
static const char *with_plain_spaces(const char *text, ft_arena *arena) {
    if (!strstr(text, "\xC2\xA0")) return text;
    char *plain = FT_NEW(arena, char, strlen(text)), *out = plain;
    for (; *text; text++) {
        const bool no_break = strncmp(text, "\xC2\xA0", 2) == 0;
        *out++ = (char)(no_break ? ' ' : *text);
        text += no_break;
    }
    return plain;
}

static ft_status read_value(ft_leakage *study, entry *e, ft_error *err) {
    const char *secret = study->secret.name, *text = e->text;
    if (!*text)
        return ft_fail(err, FT_ERR_FORMAT, "%.300s, line %lu: %.60s is empty", e->sheet->name, e->row->line, secret);
    if (study->options.monitored_count) e->value = ft_monitored_value(study, text);
    if (study->options.numeric || study->options.monitored_count) return FT_OK;
    for (e->value = 0; e->value < study->values.count; e->value++)
        if (strcmp(study->values.at[e->value], text) == 0) return FT_OK;
    if (study->values.count == FT_MAX_SECRET_VALUES)
        return ft_fail(err, FT_ERR_LIMIT,
                       "%.60s has more than %d values; group them into fewer classes, or give --numeric", secret,
                       FT_MAX_SECRET_VALUES);
    FT_EACH (value, study->values)
        if (strcasecmp(*value, text) == 0)
            ft_remark(&study->notes, "'%.100s' and '%.100s' are taken for two values of %.60s", *value, text, secret);
    FT_PUSH(&study->arena, study->values, text);
    return FT_OK;
}

static ft_status read_entries(ft_leakage *study, entry *entries, ft_error *err) {
    entry *e = entries;
    for (const ft_sheet *sheet = study->sheets; sheet < study->sheets + study->sheet_count; sheet++) {
        const size_t secret = ft_sheet_column(sheet, study->secret.name);
        const size_t capture = ft_sheet_column(sheet, FT_CAPTURE_COLUMN);
        FT_EACH (row, sheet->rows) {
            *e = (entry){.sheet = sheet, .row = row, .index = (uint32_t)(e - entries)};
            if (study->of_runs && !*row->cells[capture])
                return ft_fail(err, FT_ERR_FORMAT, "%.300s, line %lu: capture is empty", sheet->name, row->line);
            e->text = with_plain_spaces(row->cells[secret], &study->arena);
            FT_TRY(read_value(study, e++, err));
        }
    }
    return FT_OK;
}

/* Until the runs are known, the classes are the numbers below the median, and the others. */
static ft_status read_numbers(ft_leakage *study, entry *entries, size_t count, ft_error *err) {
    double *numbers = FT_NEW(&study->arena, double, count), *next = numbers;
    for (const ft_sheet *sheet = study->sheets; sheet < study->sheets + study->sheet_count; sheet++) {
        FT_TRY(ft_read_secret_numbers(sheet, study->secret.name, next, err));
        next += sheet->rows.count;
    }
    for (size_t i = 0; i < count; i++) entries[i].number = numbers[i];
    const double median = ft_median(numbers, count);
    for (entry *e = entries; e < entries + count; e++) e->value = e->number >= median && e->number > numbers[0];
    return FT_OK;
}

static int by_secret(const entry *a, const entry *b) {
    return a->number > 0 ? (a->number > b->number) - (a->number < b->number) : strcmp(a->text, b->text);
}

static ft_status name_runs(ft_leakage *study, entry *entries, size_t count, ft_error *err) {
    const ft_leakage_options *o = &study->options;
    study->run_column = o->independent_rows ? NULL
                        : o->run_column     ? ft_arena_print(&study->arena, "%s", o->run_column)
                                            : FT_CAPTURE_COLUMN;
    if (study->run_column == FT_CAPTURE_COLUMN && !study->of_runs) {
        uint8_t *value = FT_NEW(&study->arena, uint8_t, count);
        for (size_t i = 0; i < count; i++) value[i] = entries[i].value;
        FT_TRY(ft_find_run_column(study, value, o->numeric ? 2 : study->values.count, err));
    }
    entry *e = entries;
    for (const ft_sheet *sheet = study->sheets; sheet < study->sheets + study->sheet_count; sheet++) {
        const size_t column = study->run_column ? ft_sheet_column(sheet, study->run_column) : SIZE_MAX;
        if (o->run_column && column == ft_sheet_column(sheet, study->secret.name))
            return ft_fail(err, FT_ERR_ARGUMENT, "the column of runs cannot be the secret");
        for (const entry *end = e + sheet->rows.count; e < end; e++)
            if (column != SIZE_MAX && *e->row->cells[column]) e->name = e->row->cells[column];
    }
    return FT_OK;
}

static bool same_run(const entry *a, const entry *b) {
    return a->sheet == b->sheet && a->name && b->name && strcmp(a->name, b->name) == 0;
}

static int by_run(const void *left, const void *right) {
    const entry *a = left, *b = right;
    if (a->sheet != b->sheet) return a->sheet < b->sheet ? -1 : 1;
    const int order = strcmp(a->name ? a->name : "", b->name ? b->name : "");
    if (!order && by_secret(a, b)) return by_secret(a, b);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* Runs may be numbered anew for each value of the secret, but a capture has one value. A manifest has each capture
 * once, as extraction.c checks. */
static ft_status join_runs(ft_leakage *study, entry *entries, size_t count, ft_error *err) {
    entry *sorted = FT_COPY(&study->arena, entries, count);
    qsort(sorted, count, sizeof *sorted, by_run);
    const bool by_capture = study->run_column == FT_CAPTURE_COLUMN;
    for (const entry *e = sorted, *first = sorted; e < sorted + count; e++) {
        if (!same_run(first, e) || (by_capture ? study->of_runs : by_secret(e, first) != 0)) first = e;
        entries[e->index].first = first->index;
        if (by_secret(e, first) != 0)
            return ft_fail(err, FT_ERR_FORMAT, "%.200s, lines %lu and %lu: capture '%.100s' has two values of %.60s",
                           e->sheet->name, first->row->line, e->row->line, e->name, study->secret.name);
    }
    return FT_OK;
}

static ft_status number_runs(ft_leakage *study, const entry *entries, size_t count, ft_error *err) {
    double *numbers = FT_NEW(&study->arena, double, count);
    uint8_t *secret = FT_NEW(&study->arena, uint8_t, count);
    uint32_t *run_of = FT_NEW(&study->arena, uint32_t, count);
    ft_run_labels *l = &study->labels;
    *l = (ft_run_labels){.rows = count, .values = study->values.count, .secret = secret, .run_of = run_of};
    for (const entry *e = entries; e < entries + count; e++) {
        run_of[e->index] = e->first == e->index ? (uint32_t)l->runs : run_of[e->first];
        if (e->first != e->index) continue;
        numbers[l->runs] = e->number;
        secret[l->runs++] = e->value;
        l->test_runs += e->sheet != study->sheets;
        FT_PUSH(&study->arena, study->run_names, e->name ? e->name : "");
        FT_PUSH(&study->arena, study->run_secrets, e->text);
    }
    if (!study->options.numeric) return FT_OK;
    study->numbers = numbers;
    return ft_cut_into_ranges(study, secret, err);
}

static ft_status describe_secret(ft_leakage *study, ft_error *err) {
    const ft_run_labels *l = &study->labels;
    ft_secret *secret = &study->secret;
    double prior[FT_MAX_SECRET_VALUES];
    size_t trained[FT_MAX_SECRET_VALUES] = {0};
    ft_prior_of(l, prior);
    for (size_t run = 0; run < l->runs - l->test_runs; run++) trained[l->secret[run]]++;
    for (size_t v = 0; v < l->values; v++) {
        if (prior[v] == 1)
            return ft_fail(
                err, FT_ERR_FORMAT,
                "every run in %.200s has %.60s '%.60s', so there is nothing to guess; it takes two values or "
                "more, with %d runs of each",
                study->sheets[study->sheet_count - 1].name, secret->name, study->values.at[v], FT_MIN_RUNS);
        secret->value_count += prior[v] > 0;
        secret->chance = fmax(secret->chance, prior[v]);
    }
    for (size_t v = 0; v < l->values; v++)
        if (prior[v] > 0 && trained[v] < FT_MIN_RUNS)
            return ft_fail(err, FT_ERR_FORMAT,
                           "%.200s has %zu run%s with %.60s '%.60s'; holding runs out takes at least %d of each value",
                           study->sheets[0].name, trained[v], trained[v] == 1 ? "" : "s", secret->name,
                           study->values.at[v], FT_MIN_RUNS);
    secret->run_count = l->runs - ft_first_tested(l);
    secret->prior_bits = ft_entropy_bits(prior, l->values);
    return FT_OK;
}

ft_status ft_read_labels(ft_leakage *study, const char *path, ft_error *err) {
    const char *const paths[] = {path, study->options.test_path};
    const char *needed[3] = {study->secret.name};
    size_t count = 0, needs = 1;
    if (study->of_runs) needed[needs++] = FT_CAPTURE_COLUMN;
    if (study->options.run_column) needed[needs++] = study->options.run_column;
    for (size_t i = 0; i < FT_COUNT(paths) && paths[i]; i++) {
        FT_TRY(ft_sheet_read(paths[i], needed, needs, &study->sheets[i], &study->notes, &study->arena, err));
        count += study->sheets[study->sheet_count++].rows.count;
    }
    entry *entries = FT_NEW(&study->arena, entry, count);
    if (study->options.monitored_count) FT_TRY(ft_list_monitored(study, err));
    FT_TRY(read_entries(study, entries, err));
    if (study->options.numeric) FT_TRY(read_numbers(study, entries, count, err));
    FT_TRY(name_runs(study, entries, count, err));
    FT_TRY(join_runs(study, entries, count, err));
    FT_TRY(number_runs(study, entries, count, err));
    if (study->options.monitored_count) FT_TRY(ft_number_unmonitored(study, err));
    return describe_secret(study, err);
}
