#include "input/table/cells.h"

#include "base/date.h"
#include "input/pcap/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* 1,234 is taken for a fraction among times and rates, and for thousands among bytes, until another number disagrees.
 */
static ft_status settle_mark(ft_cells *c, const char *text, const ft_numeral *n, bool has_fractions, ft_error *err) {
    if (!c->decimal_mark && (n->decimal_mark || n->ambiguous_mark)) {
        const bool comma = n->ambiguous_mark == (has_fractions ? ',' : '.');
        c->decimal_mark = (char)(n->decimal_mark ? n->decimal_mark : comma ? ',' : '.');
        c->mark_line = c->rows->line;
        snprintf(c->mark_source, sizeof c->mark_source, "%s", text);
    }
    c->mark_is_certain |= n->decimal_mark || (has_fractions && n->ambiguous_mark == '.' && c->decimal_mark == '.');
    if (!n->decimal_mark || n->decimal_mark == c->decimal_mark) return FT_OK;
    return ft_rows_fail(c->rows, err,
                        "'%.40s' and '%s' on line %" PRIu64 " disagree on the decimal mark; write all numbers one way",
                        text, c->mark_source, c->mark_line);
}

static ft_status refuse(const ft_cells *c, const char *text, const char *column, bool is_time, ft_error *err) {
    if (!*text) return ft_rows_fail(c->rows, err, "%s is empty", column);
    return ft_rows_fail(c->rows, err, "%.100s '%.60s' is not a number of zero or more%s", column, text,
                        is_time ? ", or a date such as 2025-03-01T12:00:00Z" : "");
}

/* Whether the fast path reads the whole cell, and the decimal mark needs no thought. */
static inline bool is_plain(const ft_cells *c, const char *text, uint64_t *whole, uint32_t *billionths) {
    const char *end = ft_parse_plain(text, whole, billionths);
    return end && !*end && ((c->decimal_mark == '.' && c->mark_is_certain) || !strchr(text, '.'));
}

static ft_status parse_time(ft_cells *c, const char *text, const char *column, double unit_ns, int64_t *time_ns,
                            ft_error *err) {
    uint64_t seconds;
    uint32_t fraction_ns;
    if (unit_ns == 1e9 && is_plain(c, text, &seconds, &fraction_ns) && seconds < FT_LATEST_S) {
        *time_ns = (int64_t)seconds * FT_NS_PER_S + fraction_ns;
        return FT_OK;
    }
    *time_ns = c->last_date_ns;
    if (*text && strcmp(text, c->last_date) == 0) return FT_OK;
    if (ft_parse_date(text, time_ns)) {
        const char *clock = strchr(text, ':');
        c->has_zoneless_dates |= !clock || !strpbrk(clock, "+-ZzUuGg");
        if (strlen(text) >= sizeof c->last_date) return FT_OK;
        memcpy(c->last_date, text, strlen(text) + 1);
        c->last_date_ns = *time_ns;
        return FT_OK;
    }
    ft_numeral n;
    if (!ft_numeral_parse(text, &n) || n.negative) return refuse(c, text, column, true, err);
    FT_TRY(settle_mark(c, text, &n, true, err));
    if (*n.suffix) {
        char one[32];
        double unit_s;
        snprintf(one, sizeof one, "1%s", n.suffix);
        if (*n.suffix < 'A' || ft_parse_quantity(one, FT_UNIT_SECONDS, &unit_s, NULL) != FT_OK)
            return refuse(c, text, column, true, err);
        unit_ns = (double)ft_ns_of(unit_s);
    }
    const long double ns = ft_numeral_value(&n, c->decimal_mark) * unit_ns;
    if (ns > FT_LATEST_S * FT_NS_PER_S)
        return ft_rows_fail(
            c->rows, err,
            "%s '%.60s' is past the year 2106; if it is not in seconds, end the column's name in _ms, _us or _ns",
            column, text);
    *time_ns = llroundl(ns);
    return FT_OK;
}

ft_status ft_cell_time(ft_cells *c, int field, const char *column, double unit_ns, int64_t *time_ns, ft_error *err) {
    FT_TRY(parse_time(c, ft_rows_field(c->rows, field), column, unit_ns > 0 ? unit_ns : 1e9, time_ns, err));
    if (unit_ns > 0) return FT_OK;
    if (!c->highest_bare_ns || *time_ns < c->lowest_bare_ns) c->lowest_bare_ns = *time_ns;
    if (*time_ns >= c->highest_bare_ns) c->highest_bare_ns = *time_ns + 1;
    return FT_OK;
}

ft_status ft_cell_bytes(ft_cells *c, int field, const char *column, ft_byte_unit *unit, uint64_t *bytes,
                        ft_error *err) {
    const char *text = ft_rows_field(c->rows, field);
    uint32_t billionths;
    if (unit->bytes == 1 && is_plain(c, text, bytes, &billionths)) {
        *bytes += billionths >= 500000000;
        return FT_OK;
    }
    ft_numeral n;
    if (!ft_numeral_parse(text, &n) || n.negative) return refuse(c, text, column, false, err);
    if (*n.suffix) *unit = ft_parse_byte_unit(n.suffix);
    if (unit->bytes == 0) return refuse(c, text, column, false, err);
    FT_TRY(settle_mark(c, text, &n, unit->per_second, err));
    const long double value = roundl(ft_numeral_value(&n, c->decimal_mark) * unit->bytes);
    if (value > UINT64_MAX)
        return ft_rows_fail(c->rows, err, "%.100s '%.60s' is past 2^60, and past 2^64, the limit of a running total",
                            column, text);
    *bytes = (uint64_t)value;
    return FT_OK;
}

ft_status ft_cells_end(const ft_cells *c, ft_remarks *notes, ft_error *err) {
    enum { YEAR_2010 = 40179, YEAR_2050 = 54789, LONGEST_EXPORT_DAYS = 2 }; /* a spreadsheet counts days from 1900 */
    const double lowest = ft_seconds_of(c->lowest_bare_ns), highest = ft_seconds_of(c->highest_bare_ns);
    if (lowest >= YEAR_2010 && highest < YEAR_2050 && highest - lowest < LONGEST_EXPORT_DAYS)
        return ft_fail(err, FT_ERR_FORMAT,
                       "%.200s: times such as %.5f may be a spreadsheet's dates, which count days; format them as "
                       "yyyy-mm-dd hh:mm:ss.000, or if they are seconds, end the column's name in _s",
                       c->rows->text.stream->name, lowest);
    if (c->decimal_mark && !c->mark_is_certain)
        ft_remark(notes, "%.300s, line %" PRIu64 ": '%s' has two readings; the decimal mark was taken to be '%c'",
                  c->rows->text.stream->name, c->mark_line, c->mark_source, c->decimal_mark);
    return ft_rows_end(c->rows, err);
}
