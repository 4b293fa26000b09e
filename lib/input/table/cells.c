#include "input/table/cells.h"

#include "input/pcap/reader.h"
#include "input/table/values.h"

#include <inttypes.h>
#include <stdio.h>

/* 1,234 is taken for a fraction among times and for thousands among bytes, until another number disagrees. */
static ft_status settle_mark(ft_cells *c, const char *text, const ft_numeral *n, bool is_time, ft_error *err) {
    if (!c->decimal_mark && (n->decimal_mark || n->ambiguous_mark)) {
        const bool comma = n->ambiguous_mark == (is_time ? ',' : '.');
        c->decimal_mark = (char)(n->decimal_mark ? n->decimal_mark : comma ? ',' : '.');
        c->mark_line = c->rows->line;
        snprintf(c->mark_source, sizeof c->mark_source, "%s", text);
    }
    c->mark_is_certain |= n->decimal_mark || (is_time && n->ambiguous_mark == '.' && c->decimal_mark == '.');
    if (!n->decimal_mark || n->decimal_mark == c->decimal_mark) return FT_OK;
    return ft_rows_fail(c->rows, err,
                        "'%.40s' and '%s' on line %" PRIu64 " disagree on the decimal mark; write all numbers one way",
                        text, c->mark_source, c->mark_line);
}

/* `*value` comes in as the column's unit, and goes out in nanoseconds or bytes. */
static ft_status read_number(ft_cells *c, const char *text, const char *column, bool is_time, long double *value,
                             ft_error *err) {
    if (!*text) return ft_rows_fail(c->rows, err, "%s is empty", column);
    ft_numeral n;
    bool valid = ft_numeral_parse(text, &n) && !n.negative;
    if (valid) FT_TRY(settle_mark(c, text, &n, is_time, err));
    if (valid && *n.suffix) {
        char one[32];
        double unit = 0;
        snprintf(one, sizeof one, "1%s", n.suffix);
        valid = *n.suffix >= 'A' && !ft_parse_quantity(one, is_time ? FT_UNIT_SECONDS : FT_UNIT_BYTES, &unit, NULL);
        *value = is_time ? (long double)ft_ns_of(unit) : unit;
    }
    if (!valid)
        return ft_rows_fail(c->rows, err, "%s '%.60s' is not a number of zero or more%s", column, text,
                            is_time ? ", or a date such as 2025-03-01T12:00:00Z" : "");
    *value *= ft_numeral_value(&n, c->decimal_mark);
    return FT_OK;
}

ft_status ft_cell_time(ft_cells *c, int field, const char *column, double unit_ns, int64_t *time_ns, ft_error *err) {
    const char *text = ft_rows_field(c->rows, field);
    if (ft_parse_date(text, time_ns)) return FT_OK;
    long double ns = unit_ns;
    FT_TRY(read_number(c, text, column, true, &ns, err));
    if (ns > FT_LATEST_S * FT_NS_PER_S)
        return ft_rows_fail(
            c->rows, err,
            "%s '%.60s' is past the year 2106; if it is not in seconds, end the column's name in _ms, _us or _ns",
            column, text);
    *time_ns = llroundl(ns);
    return FT_OK;
}

ft_status ft_cell_bytes(ft_cells *c, int field, const char *column, long double *bytes, ft_error *err) {
    *bytes = 1;
    return read_number(c, ft_rows_field(c->rows, field), column, false, bytes, err);
}

ft_status ft_cells_end(const ft_cells *c, ft_remarks *notes, ft_error *err) {
    if (c->decimal_mark && !c->mark_is_certain)
        ft_remark(notes, "%.300s, line %" PRIu64 ": '%s' has two readings; the decimal mark was taken to be '%c'",
                  c->rows->text.stream->name, c->mark_line, c->mark_source, c->decimal_mark);
    return ft_rows_end(c->rows, err);
}
