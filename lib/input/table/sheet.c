#include "input/table/sheet.h"

#include "input/table/columns.h"
#include "input/table/values.h"

#include <math.h>
#include <string.h>

enum { MAX_FIELDS = 1024 };

typedef struct {
    const char *const *names;
    size_t name_count;
    ft_sheet *sheet;
    ft_remarks *notes;
    ft_stream stream;
    ft_rows rows;
} sheet_reader;

static const char **copy_cells(const ft_rows *rows, size_t columns, ft_arena *arena) {
    const char **cells = ft_arena_room(arena, 1, columns * sizeof *cells + rows->used); /* the text follows them */
    const char *text = memcpy(cells + columns, rows->cells, rows->used);
    for (size_t i = 0; i < columns; i++) cells[i] = i < rows->count ? text + rows->starts[i] : "";
    return cells;
}

/* The header is the row that has all the names. Without one it is the widest, so that the error can list it. */
static size_t rate_header(const ft_rows *rows, bool in_comment, const void *reader) {
    enum { PUNCTUATED = 2 * MAX_FIELDS, PLAIN = 2 * PUNCTUATED, NAMED = 2 * PLAIN }; /* each outranks the last */
    const sheet_reader *r = reader;
    const bool split = rows->count > 1;
    bool named = split;
    for (size_t i = 0; i < r->name_count; i++) named = named && ft_find_field(rows, r->names[i]) != FT_NO_FIELD;
    if (rows->count == 0) return 0;
    return rows->count + (split && rows->separator != ' ' ? PUNCTUATED : 0) + (in_comment ? 0 : PLAIN) +
           (named ? NAMED : 0);
}

size_t ft_sheet_column(const ft_sheet *sheet, const char *name) {
    size_t alike = SIZE_MAX;
    for (size_t i = sheet->columns; i-- > 0;) {
        if (strcmp(sheet->header[i], name) == 0) return i;
        if (*sheet->header[i] && ft_same_column(sheet->header[i], name)) alike = i;
    }
    return alike;
}

static ft_status check_column(const sheet_reader *r, const char *name, ft_arena *arena, ft_error *err) {
    enum { MAX_LISTED = 12 };
    const ft_sheet *sheet = r->sheet;
    const size_t found = ft_sheet_column(sheet, name);
    const char *listed = "";
    for (size_t i = 0; i < sheet->columns; i++) {
        if (found != SIZE_MAX && i != found && ft_same_column(sheet->header[i], name))
            return ft_fail(err, FT_ERR_FORMAT, "%.200s has two columns that could be '%.100s'; rename one", sheet->name,
                           name);
        if (i < MAX_LISTED) listed = ft_arena_print(arena, "%s%s%.30s", listed, i ? ", " : "", sheet->header[i]);
    }
    if (found != SIZE_MAX) return FT_OK;
    if (strstr(listed, FT_UNDECODABLE)) return ft_rows_fail(&r->rows, err, "there is no column '%.60s'", name);
    return ft_fail(err, FT_ERR_FORMAT, "%.200s has no column '%.60s'; its header seems to be: %.200s%s", sheet->name,
                   name, listed, sheet->columns > MAX_LISTED ? ", ..." : "");
}

static bool repeats_header(const ft_sheet *sheet, const char **cells) {
    for (size_t i = 0; i < sheet->columns; i++)
        if (strcmp(cells[i], sheet->header[i]) != 0) return false;
    return true;
}

static ft_status read_rows(sheet_reader *r, ft_arena *arena, ft_error *err) {
    ft_sheet *sheet = r->sheet;
    while (ft_rows_next(&r->rows)) {
        FT_TRY(ft_rows_check_width(&r->rows, sheet->columns, err));
        if (sheet->rows.count == FT_MAX_SHEET_ROWS)
            return ft_fail(err, FT_ERR_LIMIT, "%.300s is past the limit of 50,000 rows", sheet->name);
        const ft_sheet_row row = {copy_cells(&r->rows, sheet->columns, arena), r->rows.line};
        if (r->rows.count == 1 && sheet->columns > 1 && strchr(row.cells[0], ' ')) {
            ft_remark(r->notes, "%.300s, line %lu was skipped: it is a line of text", sheet->name, row.line);
            continue;
        }
        for (size_t i = 0; i < r->name_count; i++)
            if (strstr(row.cells[ft_sheet_column(sheet, r->names[i])], FT_UNDECODABLE))
                return ft_rows_fail(&r->rows, err, "%.60s cannot be read", r->names[i]);
        if (!repeats_header(sheet, row.cells)) FT_PUSH(arena, sheet->rows, row);
    }
    return ft_rows_end(&r->rows, err);
}

static ft_status read_sheet(void *reader, ft_arena *arena, ft_error *err) {
    sheet_reader *r = reader;
    ft_sheet *sheet = r->sheet;
    const ft_error *failure = &r->stream.failure;
    *sheet = (ft_sheet){.name = ft_arena_print(arena, "%s", r->stream.name)};
    if (!ft_rows_find_header(&r->rows, rate_header, r, SIZE_MAX)) {
        if (failure->code != FT_OK) return ft_fail(err, failure->code, "%s", failure->message);
        return ft_fail(err, FT_ERR_FORMAT, "%.300s is %s", sheet->name,
                       r->rows.text.unreadable ? "not a table of text" : "empty");
    }
    sheet->columns = r->rows.count;
    sheet->separator = r->rows.separator;
    sheet->header = copy_cells(&r->rows, sheet->columns, arena);
    for (size_t i = 0; i < r->name_count; i++) FT_TRY(check_column(r, r->names[i], arena, err));
    FT_TRY(read_rows(r, arena, err));
    if (failure->code != FT_OK) return ft_fail(err, failure->code, "%s", failure->message);
    return sheet->rows.count ? FT_OK : ft_fail(err, FT_ERR_FORMAT, "%.300s has a header and no rows", sheet->name);
}

ft_status ft_sheet_read(const char *path, const char *const *names, size_t name_count, ft_sheet *sheet,
                        ft_remarks *notes, ft_arena *arena, ft_error *err) {
    sheet_reader r = {.names = names, .name_count = name_count, .sheet = sheet, .notes = notes};
    ft_status status = ft_stream_open(&r.stream, path, err);
    if (status == FT_OK) {
        ft_rows_open(&r.rows, &r.stream);
        r.rows.max_fields = MAX_FIELDS;
        status = ft_arena_guard(arena, read_sheet, &r, err);
        ft_rows_close(&r.rows);
    }
    ft_stream_close(&r.stream);
    return status;
}

static bool parse_number(const char *text, ft_numeral *n) { return ft_numeral_parse(text, n) && !*n->suffix; }

/* The first number that shows its decimal mark sets it for the column. If none does, it is a point, unless semicolons
 * separate the fields: spreadsheets use them where the comma is the decimal mark. */
static char decimal_mark_of(const ft_sheet *sheet, size_t column, bool *numeric) {
    char mark = '.';
    *numeric = false;
    FT_EACH (row, sheet->rows) {
        ft_numeral n;
        if (!parse_number(row->cells[column], &n)) continue;
        *numeric = true;
        if (n.decimal_mark) return n.decimal_mark;
        if (n.ambiguous_mark && sheet->separator == ';') mark = ',';
    }
    return mark;
}

ft_status ft_sheet_numbers(const ft_sheet *sheet, size_t column, double *numbers, size_t stride, bool *numeric,
                           ft_error *err) {
    const char mark = decimal_mark_of(sheet, column, numeric);
    for (size_t i = 0; i < sheet->rows.count; i++) {
        const char *text = sheet->rows.at[i].cells[column], *fault = NULL;
        ft_numeral n;
        numbers[i * stride] = NAN;
        if (!*numeric || ft_is_missing(text)) continue;
        if (!parse_number(text, &n))
            fault = "is not a number";
        else if (n.decimal_mark && n.decimal_mark != mark)
            fault = "has another decimal mark than the numbers above it";
        else if (!isfinite(numbers[i * stride] = (double)ft_numeral_value(&n, mark)))
            fault = "is too large";
        if (fault)
            return ft_fail(err, FT_ERR_FORMAT, "%.200s, line %lu: %.60s '%.60s' %s", sheet->name,
                           sheet->rows.at[i].line, sheet->header[column], text, fault);
    }
    return FT_OK;
}
