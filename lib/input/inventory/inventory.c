/* The hosts file: a table with an address and a name column, or lines as in /etc/hosts. */
#include "input/inventory/inventory.h"

#include "input/table/columns.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { ADDRESS, NAME, COLUMN_COUNT };
static const ft_column COLUMNS[] = {[ADDRESS] = {"address", "address addr ip ipaddress mac gid lid"},
                                    [NAME] = {"name", "name host hostname node nodename"},
                                    {0}};

static ft_status add_name(ft_hosts *hosts, const ft_rows *rows, int address_field, int name_field, ft_remarks *notes,
                          ft_error *err) {
    const char *address, *name, *kept;
    FT_TRY(ft_rows_name(rows, address_field, "the address", &address, err));
    FT_TRY(ft_rows_name(rows, name_field, "the name", &name, err));
    if (name[0] == '#') return ft_rows_fail(rows, err, "the name is empty");
    if (hosts->given_count == (size_t)FT_MAX_HOSTS * 4)
        return ft_rows_fail(rows, err, "it is past the limit of 1,048,576 addresses");
    FT_TRY(ft_hosts_name(hosts, address, name, &kept, err));
    if (strcmp(kept, name) != 0)
        ft_remark(notes, "%.200s, line %" PRIu64 ": %.60s keeps its first name, '%.60s'", rows->text.stream->name,
                  rows->line, address, kept);
    return FT_OK;
}

static bool has_address_among_words(const char *field) {
    if (!strpbrk(field, " \t")) return false;
    for (size_t length; *field; field += length + (field[length] != '\0')) {
        char word[sizeof(ft_address_text)];
        length = strcspn(field, " \t");
        snprintf(word, sizeof word, "%.*s", (int)length, field);
        if (ft_is_address(word)) return true;
    }
    return false;
}

/* With no header the first row sets the separator, so a stray one there shows only in a later row. */
static ft_status check_separator(const ft_rows *rows, uint64_t first_line, ft_error *err) {
    const char separator = rows->separator;
    for (int i = 0; (size_t)i < rows->count && *ft_rows_field(rows, i) != '#'; i++) {
        const char *field = ft_rows_field(rows, i);
        if (separator == ' ' && strchr(field, ','))
            return ft_rows_fail(
                rows, err, "it has a ',', but line %" PRIu64 " is split by blanks; use one or the other", first_line);
        if (separator == ' ' || i > 0 || !has_address_among_words(field)) continue;
        if (rows->line == first_line)
            return ft_rows_fail(rows, err, "it has a '%c', but is also split by blanks; use one or the other",
                                separator);
        return ft_fail(err, FT_ERR_FORMAT,
                       "%.180s, line %" PRIu64 ": it has a '%c', but line %" PRIu64
                       " is split by blanks; use one or the other",
                       rows->text.stream->name, first_line, separator, rows->line);
    }
    return FT_OK;
}

/* With no header, a row is an address and its name, or a name and all its addresses. */
static ft_status add_row(ft_hosts *hosts, const ft_rows *rows, ft_remarks *notes, ft_error *err) {
    if (ft_is_address(ft_rows_field(rows, 0)) || !ft_is_address(ft_rows_field(rows, 1))) {
        const char *more = ft_rows_field(rows, 2); /* an alias, unless it is the 1 of "gpu 1" */
        if (rows->separator == ' ' && *more && !more[strspn(more, "0123456789")])
            return ft_rows_fail(rows, err,
                                "a name ends at a space, so this number would be lost; use a table with commas");
        return add_name(hosts, rows, 0, 1, notes, err);
    }
    for (int field = 1; ft_is_address(ft_rows_field(rows, field)); field++)
        FT_TRY(add_name(hosts, rows, field, 0, notes, err));
    return FT_OK;
}

static size_t rate_header(const ft_rows *rows, bool in_comment, const void *context) {
    (void)context;
    return !in_comment && ft_match_columns(rows, COLUMNS, NULL).found == COLUMN_COUNT;
}

static ft_status read_rows(ft_hosts *hosts, ft_rows *rows, ft_remarks *notes, ft_error *err) {
    const bool headed = ft_rows_find_header(rows, rate_header, NULL, 1) && rows->separator != ' ';
    const ft_header header = ft_match_columns(rows, COLUMNS, NULL);
    for (int column = 0; headed && column < COLUMN_COUNT; column++)
        if (header.is_repeated[column])
            return ft_rows_fail(rows, err, "two columns could be the %s; rename one", COLUMNS[column].name);
    for (uint64_t first_line = 0; ft_rows_next(rows);) {
        if (ft_match_columns(rows, COLUMNS, NULL).found == COLUMN_COUNT) continue;
        if (!first_line) first_line = rows->line;
        if (!headed) FT_TRY(check_separator(rows, first_line, err));
        FT_TRY(headed ? add_name(hosts, rows, header.field[ADDRESS], header.field[NAME], notes, err)
                      : add_row(hosts, rows, notes, err));
    }
    if (hosts->given_count == 0) ft_remark(notes, "%.300s names no address", rows->text.stream->name);
    return ft_rows_end(rows, err);
}

ft_status ft_read_inventory(ft_hosts *hosts, const char *path, ft_remarks *notes, ft_error *err) {
    ft_stream stream;
    ft_status status = ft_stream_open(&stream, path, err);
    if (status == FT_OK) {
        ft_rows rows;
        ft_rows_open(&rows, &stream);
        status = read_rows(hosts, &rows, notes, err);
        ft_rows_close(&rows);
    }
    if (status == FT_OK && stream.failure.code != FT_OK)
        status = ft_fail(err, stream.failure.code, "%s", stream.failure.message);
    ft_stream_close(&stream);
    return status;
}
