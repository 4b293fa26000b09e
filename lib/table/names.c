/* The hosts file: a table with an address and a name column, or lines as in /etc/hosts. */
#include "table/table.h"

#include "table/rows.h"

#include <inttypes.h>
#include <string.h>

enum { ADDRESS, NAME, COLUMN_COUNT };
static const ft_column COLUMNS[] = {[ADDRESS] = {"address", "address addr ip ipaddress mac gid lid", false},
                                    [NAME] = {"name", "name host hostname node nodename", false}};

static ft_status add_name(ft_hosts *hosts, const ft_rows *rows, int address_field, int name_field, ft_remarks *notes,
                          ft_error *err) {
    ft_name address, name;
    const char *kept;
    FT_TRY(ft_rows_name(rows, address_field, "the address", &address, err));
    FT_TRY(ft_rows_name(rows, name_field, "the name", &name, err));
    if (name.text[0] == '#') return ft_rows_fail(rows, err, "the name is empty");
    if (hosts->given_count == (size_t)FT_MAX_HOSTS * 4)
        return ft_rows_fail(rows, err, "it is past the limit of 1,048,576 addresses");
    FT_TRY(ft_hosts_name(hosts, address.text, name.text, &kept, err));
    if (strcmp(kept, name.text) != 0)
        ft_remark(notes, "%.200s, line %" PRIu64 ": %.60s keeps its first name, '%.60s'", rows->text.stream->name,
                  rows->line, address.text, kept);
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

static ft_status read_rows(ft_hosts *hosts, ft_rows *rows, ft_remarks *notes, ft_error *err) {
    ft_header header;
    const bool headed = ft_rows_find_header(rows, COLUMNS, COLUMN_COUNT, &header) && rows->separator != ' ';
    if (headed && header.repeated != FT_NO_FIELD)
        return ft_rows_fail(rows, err, "two columns could be the %s; rename one", COLUMNS[header.repeated].name);
    while (ft_rows_next(rows)) {
        if (ft_rows_match(rows, COLUMNS, COLUMN_COUNT).found == COLUMN_COUNT) continue;
        FT_TRY(headed ? add_name(hosts, rows, header.field[ADDRESS], header.field[NAME], notes, err)
                      : add_row(hosts, rows, notes, err));
    }
    if (hosts->given_count == 0) ft_remark(notes, "%.300s names no address", rows->text.stream->name);
    return ft_rows_end(rows, err);
}

ft_status ft_read_names(ft_hosts *hosts, ft_stream *stream, ft_remarks *notes, ft_error *err) {
    ft_rows rows;
    ft_rows_open(&rows, stream);
    const ft_status status = read_rows(hosts, &rows, notes, err);
    ft_rows_close(&rows);
    if (status != FT_OK || stream->failure.code == FT_OK) return status;
    return ft_fail(err, stream->failure.code, "%s", stream->failure.message);
}
