#include "input/table/sheet.h"

#include "input/table/rows.h"

#include <string.h>

typedef struct {
    const char *const *names;
    size_t name_count;
    ft_sheet *sheet;
    ft_remarks *notes;
    ft_stream stream;
    ft_rows rows;
} sheet_reader;

/* One piece of the arena holds the pointers and, after them, the text. */
static const char **copy_cells(const ft_rows *rows, size_t columns, ft_arena *arena) {
    enum { MAX_GROWTH = 3 }; /* from Windows-1252 to UTF-8 */
    size_t room = 0;
    for (const char *at = rows->cells; at < rows->cells + rows->used; at++)
        room += (uint8_t)*at < 0x80 ? 1 : MAX_GROWTH;
    const char **cells = ft_arena_take(arena, 1, columns * (sizeof *cells + 1) + room);
    char *text = (char *)(cells + columns), *const end = text + columns + room;
    for (size_t i = 0; i < columns; i++) {
        const char *cell = ft_text_as_utf8(ft_rows_field(rows, (int)i), text, (size_t)(end - text));
        const size_t size = strlen(cell) + 1;
        cells[i] = memmove(text, cell, size);
        text += size;
    }
    return cells;
}

size_t ft_sheet_column(const ft_sheet *sheet, const char *name) {
    size_t alike = SIZE_MAX;
    for (size_t i = sheet->columns; i-- > 0;) {
        if (strcmp(sheet->header[i], name) == 0) return i;
        if (*sheet->header[i] && ft_same_column(sheet->header[i], name)) alike = i;
    }
    return alike;
}

static ft_status check_column(const ft_sheet *sheet, const char *name, ft_arena *arena, ft_error *err) {
    enum { MAX_LISTED = 12 };
    const size_t found = ft_sheet_column(sheet, name);
    const char *listed = "";
    for (size_t i = 0; i < sheet->columns; i++) {
        if (found != SIZE_MAX && i != found && ft_same_column(sheet->header[i], name))
            return ft_fail(err, FT_ERR_FORMAT, "%.200s has two columns that could be '%.100s'; rename one", sheet->name,
                           name);
        if (i < MAX_LISTED) listed = ft_arena_print(arena, "%s%s%.30s", listed, i ? ", " : "", sheet->header[i]);
    }
    if (found != SIZE_MAX) return FT_OK;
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
        if (r->rows.count > sheet->columns)
            return ft_rows_fail(&r->rows, err, "it has %zu fields and the header has %zu; quote any that holds a '%c'",
                                r->rows.count, sheet->columns, sheet->separator);
        if (sheet->rows.count == FT_MAX_SHEET_ROWS)
            return ft_fail(err, FT_ERR_LIMIT, "%.300s is past the limit of 50,000 rows", sheet->name);
        const ft_sheet_row row = {copy_cells(&r->rows, sheet->columns, arena), r->rows.line};
        if (r->rows.count == 1 && sheet->columns > 1 && strchr(row.cells[0], ' '))
            ft_remark(r->notes, "%.300s, line %lu was skipped: it is a line of text", sheet->name, row.line);
        else if (!repeats_header(sheet, row.cells))
            FT_PUSH(arena, sheet->rows, row);
    }
    return ft_rows_end(&r->rows, err);
}

static ft_status read_sheet(void *reader, ft_arena *arena, ft_error *err) {
    sheet_reader *r = reader;
    ft_sheet *sheet = r->sheet;
    const ft_error *failure = &r->stream.failure;
    *sheet = (ft_sheet){.name = ft_arena_print(arena, "%s", r->stream.name)};
    if (!ft_rows_find_names(&r->rows, r->names, r->name_count)) {
        if (failure->code != FT_OK) return ft_fail(err, failure->code, "%s", failure->message);
        if (r->rows.text.unreadable) return ft_fail(err, FT_ERR_FORMAT, "%.300s is not a table of text", sheet->name);
        if (r->rows.count == 0) return ft_fail(err, FT_ERR_FORMAT, "%.300s is empty", sheet->name);
    }
    sheet->columns = r->rows.count;
    sheet->separator = r->rows.separator;
    sheet->header = copy_cells(&r->rows, sheet->columns, arena);
    for (size_t i = 0; i < r->name_count; i++) FT_TRY(check_column(sheet, r->names[i], arena, err));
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
        status = ft_arena_guard(arena, read_sheet, &r, err);
        ft_rows_close(&r.rows);
    }
    ft_stream_close(&r.stream);
    return status;
}
