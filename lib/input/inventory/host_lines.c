/* Lines that name addresses and have no header, as in /etc/hosts. */
#include "input/inventory/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

ft_status ft_name_address(ft_inventory_reader *r, int address_field, int name_field, ft_error *err) {
    ft_hosts *hosts = r->hosts;
    const ft_rows *rows = &r->rows;
    const char *address, *name, *kept;
    FT_TRY(ft_rows_name(rows, address_field, "the address", &address, err));
    FT_TRY(ft_rows_name(rows, name_field, "the name", &name, err));
    if (name[0] == '#') return ft_rows_fail(rows, err, "the name is empty");
    if (hosts->given_count == (size_t)FT_MAX_HOSTS * 4)
        return ft_rows_fail(rows, err, "it is past the limit of 1,048,576 addresses");
    FT_TRY(ft_hosts_name(hosts, address, name, &kept, err));
    if (strcmp(kept, name) != 0)
        ft_remark(r->notes, "%.200s, line %" PRIu64 ": %.60s keeps its first name", rows->text.stream->name, rows->line,
                  address);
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

/* The first row sets the separator, so a stray comma in it shows only when a later row has none. */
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

/* A row is an address and its name, or a name and all its addresses. */
ft_status ft_read_host_line(ft_inventory_reader *r, uint64_t first_line, ft_error *err) {
    const ft_rows *rows = &r->rows;
    FT_TRY(check_separator(rows, first_line, err));
    if (ft_is_address(ft_rows_field(rows, 0)) || !ft_is_address(ft_rows_field(rows, 1))) {
        const char *more = ft_rows_field(rows, 2); /* an alias, unless it is the 1 of "gpu 1" */
        if (rows->separator == ' ' && *more && !more[strspn(more, "0123456789")])
            return ft_rows_fail(rows, err,
                                "a name ends at a space, so this number would be lost; use a table with commas");
        return ft_name_address(r, 0, 1, err);
    }
    for (int field = 1; ft_is_address(ft_rows_field(rows, field)); field++) FT_TRY(ft_name_address(r, field, 0, err));
    return FT_OK;
}
