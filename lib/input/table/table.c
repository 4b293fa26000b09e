/* Transfer and counter tables, row by row. */
#include "input/table/table.h"

#include "base/array.h"
#include "base/random.h"
#include "base/stats.h"
#include "input/flow/fold.h"
#include "input/pcap/reader.h"
#include "input/table/rows.h"
#include "input/table/values.h"
#include "trace/origin.h"

#include <inttypes.h>
#include <stdlib.h>

enum { START, END, TIME, SRC, DST, BYTES, COLUMN_COUNT };
static const ft_column COLUMNS[] = {[START] = {"start_s", "start starttime begin", true},
                                    [END] = {"end_s", "end endtime stop", true},
                                    [TIME] = {"time_s", "time timestamp", true},
                                    [SRC] = {"src", "src source sender srcip srchost", false},
                                    [DST] = {"dst", "dst dest destination receiver dstip dsthost", false},
                                    [BYTES] = {"bytes", "bytes octets", false}};

typedef struct {
    ft_tables *tables;
    ft_rows rows;
    ft_header header;
    bool counters;

    /* The first number to show or to suggest the decimal mark sets it for the file. */
    char decimal_mark;
    bool mark_is_certain;
    uint64_t mark_line;
    char mark_source[48];
} reader;

/* 1,234 is taken for a fraction among times and for thousands among bytes, until another number says otherwise. */
static ft_status settle_mark(reader *r, const char *text, const ft_numeral *n, int column, ft_error *err) {
    if (!r->decimal_mark && (n->decimal_mark || n->doubtful_mark)) {
        const bool comma = column == BYTES ? n->doubtful_mark == '.' : n->doubtful_mark == ',';
        r->decimal_mark = (char)(n->decimal_mark ? n->decimal_mark : comma ? ',' : '.');
        r->mark_line = r->rows.line;
        snprintf(r->mark_source, sizeof r->mark_source, "%s", text);
    }
    r->mark_is_certain |= n->decimal_mark || (column != BYTES && n->doubtful_mark == '.' && r->decimal_mark == '.');
    if (!n->decimal_mark || n->decimal_mark == r->decimal_mark) return FT_OK;
    return ft_rows_fail(&r->rows, err,
                        "'%.40s' and '%s' on line %" PRIu64 " disagree on the decimal mark; write all numbers one way",
                        text, r->mark_source, r->mark_line);
}

/* A unit in the cell, as in "1.5 MB", overrides the column's. */
static bool parse_unit(const ft_numeral *n, int column, double *scale) {
    char one[32];
    snprintf(one, sizeof one, "1%s", n->suffix);
    return *n->suffix >= 'A' &&
           ft_parse_quantity(one, column == BYTES ? FT_UNIT_BYTES : FT_UNIT_SECONDS, scale, NULL) == FT_OK;
}

/* The number times `scale` times 10 to the `exponent`, exactly if `scale` is a power of 10. False past 64 bits. */
static bool scale_value(const ft_numeral *n, char mark, double scale, int exponent, uint64_t *value) {
    const int tens = scale == 1 ? 0 : (int)lround(log10(scale));
    if (tens == 0 ? scale == 1 : ft_near(scale, pow(10, tens), 1e-9))
        return ft_numeral_value(n, mark, exponent + tens, value);
    int places = 9;
    while (!ft_numeral_value(n, mark, places, value))
        if (places-- == 0) return false;
    const double scaled = round((double)*value * scale / pow(10, places - exponent));
    *value = scaled < 0x1p64 ? (uint64_t)scaled : 0;
    return scaled < 0x1p64;
}

static ft_status read_value(reader *r, int column, uint64_t *value, ft_error *err) {
    const char *text = ft_rows_field(&r->rows, r->header.field[column]), *name = COLUMNS[column].name;
    const bool is_time = COLUMNS[column].is_time;
    if (!*text) return ft_rows_fail(&r->rows, err, "%s is empty", name);
    if (is_time && ft_parse_date(text, (int64_t *)value)) return FT_OK;
    ft_numeral n;
    double scale = 1;
    const bool valid = ft_numeral_parse(text, &n);
    if (valid) FT_TRY(settle_mark(r, text, &n, column, err));
    if (!valid || (*n.suffix && !parse_unit(&n, column, &scale)))
        return ft_rows_fail(&r->rows, err, "%s '%.60s' is not a number of zero or more%s", name, text,
                            is_time ? ", or a date such as 2025-03-01T12:00:00Z" : "");
    const int exponent = !is_time ? 0 : *n.suffix ? 9 : r->header.exponent[column];
    const bool fits = scale_value(&n, r->decimal_mark, scale, exponent, value);
    if (is_time && (!fits || *value > FT_LATEST_S * FT_NS_PER_S))
        return ft_rows_fail(&r->rows, err,
                            "%s '%.60s' is past the year 2106; if it is not in seconds, end the "
                            "column's name in _ms, _us or _ns",
                            name, text);
    if (is_time || (fits && (r->counters || *value <= FT_MAX_ROW_BYTES))) return FT_OK;
    return ft_rows_fail(&r->rows, err, "bytes '%.60s' is past 2^%d", text, r->counters ? 64 : 60);
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++) hash = (hash ^ (uint8_t)*text) * 0x100000001B3U;
    return ft_mix(hash);
}

/* Names are kept as they are written. Two that differ only in letter case or a final dot are probably one host. */
static ft_status note_look_alike(ft_tables *t, uint32_t host, ft_error *err) {
    const char *name = ft_trace_host_name(t->hosts->trace, host);
    uint64_t hash = 0;
    for (const char *at = name; *at && strcmp(at, ".") != 0; at++)
        hash = ft_mix(hash + (uint8_t)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at));
    const uint32_t twin = ft_map_intern(&t->look_alikes, hash, host);
    if (twin == FT_NONE) return ft_out_of_memory(err);
    if (twin != host)
        ft_remark(t->notes, "'%.200s' and '%.200s' are taken for two hosts; --hosts can join them",
                  ft_trace_host_name(t->hosts->trace, twin), name);
    return FT_OK;
}

static ft_status find_host(reader *r, const char *name, uint32_t *host, ft_error *err) {
    const uint32_t known = ft_trace_host_count(r->tables->hosts->trace);
    FT_TRY(ft_hosts_by_text(r->tables->hosts, name, host, err));
    if (*host != FT_NONE) return *host < known ? FT_OK : note_look_alike(r->tables, *host, err);
    return ft_fail(err, FT_ERR_LIMIT, "%.300s, line %" PRIu64 ": it brings the hosts past the limit of 262,144",
                   r->rows.text.stream->name, r->rows.line);
}

static ft_status read_flow(reader *r, uint32_t *flow, ft_error *err) {
    ft_tables *t = r->tables;
    ft_name src, dst;
    FT_TRY(ft_rows_name(&r->rows, r->header.field[SRC], "src", &src, err));
    FT_TRY(ft_rows_name(&r->rows, r->header.field[DST], "dst", &dst, err));
    const size_t count = t->flows.count;
    *flow = ft_map_intern(&t->flows, hash_text(hash_text(1, src.text), dst.text), (uint32_t)count);
    if (*flow == FT_NONE || !FT_RESERVE(t->flow_list, t->flow_capacity, count + 1)) return ft_out_of_memory(err);
    if (*flow < count) return FT_OK;
    struct ft_table_flow *added = &t->flow_list[count];
    *added = (struct ft_table_flow){.id = (*t->flow_ids)++, .table = *flow};
    FT_TRY(find_host(r, src.text, &added->src, err));
    return find_host(r, dst.text, &added->dst, err);
}

ft_status ft_tables_add(ft_tables *t, uint32_t flow, int64_t start_ns, int64_t end_ns, uint64_t bytes, uint16_t flags,
                        ft_error *err) {
    const struct ft_table_flow *f = &t->flow_list[flow];
    if (bytes == 0 || f->src == f->dst) return FT_OK;
    if (bytes > INT64_MAX - t->bytes)
        return ft_fail(err, FT_ERR_LIMIT,
                       "the bytes of the tables add up to 2^63 (9.2 EB) or more, which is the limit");
    t->bytes += bytes;
    const ft_transfer transfer = {.start_ns = start_ns,
                                  .end_ns = end_ns,
                                  .wire_bytes = bytes,
                                  .payload_bytes = bytes,
                                  .src = f->src,
                                  .dst = f->dst,
                                  .flow = f->id,
                                  .flags = (uint16_t)(flags | (bytes <= FT_TINY_BYTES ? FT_TRANSFER_CONTROL : 0))};
    return ft_trace_add(t->hosts->trace, &transfer, err);
}

static uint32_t label_of(const reader *r) {
    const int *own = r->header.field;
    uint64_t hash = 0;
    for (int field = 0; (size_t)field < r->rows.count; field++)
        if (field != own[TIME] && field != own[SRC] && field != own[DST] && field != own[BYTES])
            hash = hash_text(hash, ft_rows_field(&r->rows, field));
    return (uint32_t)hash;
}

static ft_status read_row(reader *r, ft_error *err) {
    ft_tables *t = r->tables;
    if (r->rows.count > r->header.field_count)
        return ft_rows_fail(&r->rows, err, "it has %zu fields and the header has %zu; quote any that holds a '%c'",
                            r->rows.count, r->header.field_count, r->rows.separator);
    uint64_t start_ns, end_ns, bytes;
    uint32_t flow;
    FT_TRY(read_value(r, r->counters ? TIME : START, &start_ns, err));
    FT_TRY(read_value(r, r->counters ? TIME : END, &end_ns, err));
    FT_TRY(read_value(r, BYTES, &bytes, err));
    if (end_ns < start_ns) return ft_rows_fail(&r->rows, err, "the transfer ends before it starts");
    FT_TRY(read_flow(r, &flow, err));
    t->hosts->trace->totals.origin |= ft_origin_named(ft_rows_field(&r->rows, r->header.origin_field));
    if (!r->counters)
        return ft_tables_add(t, flow, (int64_t)start_ns, (int64_t)end_ns, bytes, FT_TRANSFER_DECLARED, err);
    if (!FT_RESERVE(t->readings, t->reading_capacity, t->reading_count + 1)) return ft_out_of_memory(err);
    t->readings[t->reading_count++] =
        (ft_reading){(int64_t)end_ns, bytes, flow, (uint32_t)t->name_count - 1, (uint32_t)r->rows.line, label_of(r)};
    return FT_OK;
}

static ft_status check_header(reader *r, ft_error *err) {
    const int *field = r->header.field;
    r->counters = field[TIME] != FT_NO_FIELD && field[END] == FT_NO_FIELD;
    for (int column = r->counters ? TIME : START; column < COLUMN_COUNT; column++) {
        if (column == TIME && !r->counters) continue;
        if (column == r->header.repeated)
            return ft_rows_fail(&r->rows, err, "two columns could be %s; rename one", COLUMNS[column].name);
        if (field[column] == FT_NO_FIELD)
            return ft_rows_fail(&r->rows, err,
                                "the header has no %s column; a table has start_s,end_s,src,dst,bytes "
                                "or time_s,src,dst,bytes",
                                COLUMNS[column].name);
    }
    return FT_OK;
}

/* A row that cannot be read may be the header of a file that was appended, a footer, or where the file was cut. */
static ft_status recover(reader *r, const ft_error *fault, ft_error *err) {
    const ft_rows *rows = &r->rows;
    const ft_header again = ft_rows_match(rows, COLUMNS, COLUMN_COUNT);
    if (fault->code != FT_ERR_FORMAT) return ft_fail(err, fault->code, "%s", fault->message);
    if (again.found >= 4) {
        r->header = again;
        return check_header(r, err);
    }
    const char *first = ft_rows_field(rows, 0);
    const bool hostless = !*ft_rows_field(rows, r->header.field[SRC]) && !*ft_rows_field(rows, r->header.field[DST]);
    if (hostless && !(*first >= '0' && *first <= '9'))
        ft_remark(r->tables->notes, "%.300s, line %" PRIu64 " was skipped: it names no hosts", rows->text.stream->name,
                  rows->line);
    else if (rows->text.unfinished && rows->count < r->header.field_count)
        ft_stream_damaged(rows->text.stream, "is cut short in line %" PRIu64, rows->line);
    else
        return ft_fail(err, fault->code, "%s", fault->message);
    return FT_OK;
}

static ft_status read_rows(reader *r, ft_error *err) {
    const ft_stream *stream = r->rows.text.stream;
    ft_tables *t = r->tables;
    if (!FT_RESERVE(t->names, t->name_capacity, t->name_count + 1) || !(t->names[t->name_count] = strdup(stream->name)))
        return ft_out_of_memory(err);
    t->name_count++;
    FT_TRY(check_header(r, err));
    ft_error fault;
    while (ft_rows_next(&r->rows)) {
        if (r->rows.text.unfinished && stream->failure.code != FT_OK) break; /* its last number may lack digits */
        if (read_row(r, &fault) != FT_OK) FT_TRY(recover(r, &fault, err));
    }
    if (r->decimal_mark && !r->mark_is_certain)
        ft_remark(r->tables->notes,
                  "%.300s, line %" PRIu64 ": '%s' has two readings; the decimal mark was taken to be '%c'",
                  stream->name, r->mark_line, r->mark_source, r->decimal_mark);
    return ft_rows_end(&r->rows, err);
}

ft_status ft_tables_read(ft_tables *t, ft_stream *stream, bool *is_table, ft_error *err) {
    reader r = {.tables = t};
    ft_rows_open(&r.rows, stream);
    *is_table = ft_rows_find_header(&r.rows, COLUMNS, COLUMN_COUNT, &r.header);
    const ft_status status = *is_table ? read_rows(&r, err) : FT_OK;
    ft_rows_close(&r.rows);
    return status;
}

void ft_tables_clear(ft_tables *t) {
    ft_map_clear(&t->flows);
    ft_map_clear(&t->look_alikes);
    free(t->flow_list);
    free(t->readings);
    for (size_t i = 0; i < t->name_count; i++) free(t->names[i]);
    free(t->names);
    *t = (ft_tables){0};
}
