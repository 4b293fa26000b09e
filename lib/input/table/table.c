/* Transfer and counter tables, row by row. */
#include "input/table/table.h"

#include "base/array.h"
#include "base/random.h"
#include "input/table/cells.h"
#include "input/table/columns.h"
#include "trace/origin.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { START, END, TIME, SRC, DST, BYTES, COLUMN_COUNT };
static const ft_column COLUMNS[] = {[START] = {"start_s", "start starttime begin", true},
                                    [END] = {"end_s", "end endtime stop", true},
                                    [TIME] = {"time_s", "time timestamp", true},
                                    [SRC] = {"src", "src source sender srcip srchost", false},
                                    [DST] = {"dst", "dst dest destination receiver dstip dsthost", false},
                                    [BYTES] = {"bytes", "bytes octets", false},
                                    {0}};

typedef struct {
    ft_tables *tables;
    ft_rows rows;
    ft_cells cells;
    ft_header header;
    int origin_field; /* says that a row was generated; may be FT_NO_FIELD */
    bool counters;
} reader;

static ft_status read_time(reader *r, int column, int64_t *time_ns, ft_error *err) {
    return ft_cell_time(&r->cells, r->header.field[column], COLUMNS[column].name, r->header.unit[column], time_ns, err);
}

static ft_status read_bytes(reader *r, uint64_t *bytes, ft_error *err) {
    long double value;
    FT_TRY(ft_cell_bytes(&r->cells, r->header.field[BYTES], "bytes", &value, err));
    if (roundl(value) > (r->counters ? UINT64_MAX : FT_MAX_ROW_BYTES))
        return ft_rows_fail(&r->rows, err, "bytes '%.60s' is past 2^%d",
                            ft_rows_field(&r->rows, r->header.field[BYTES]), r->counters ? 64 : 60);
    *bytes = (uint64_t)roundl(value);
    return FT_OK;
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
    const char *src, *dst;
    FT_TRY(ft_rows_name(&r->rows, r->header.field[SRC], "src", &src, err));
    FT_TRY(ft_rows_name(&r->rows, r->header.field[DST], "dst", &dst, err));
    const size_t count = t->flows.count;
    *flow = ft_map_intern(&t->flows, hash_text(hash_text(1, src), dst), (uint32_t)count);
    if (*flow == FT_NONE || !FT_RESERVE(t->flow_list, t->flow_capacity, count + 1)) return ft_out_of_memory(err);
    if (*flow < count) return FT_OK;
    ft_table_flow *added = &t->flow_list[count];
    *added = (ft_table_flow){.id = (*t->flow_ids)++};
    FT_TRY(find_host(r, src, &added->src, err));
    return find_host(r, dst, &added->dst, err);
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
    FT_TRY(ft_rows_check_width(&r->rows, r->header.field_count, err));
    int64_t start_ns, end_ns;
    uint64_t bytes;
    uint32_t flow;
    FT_TRY(read_time(r, r->counters ? TIME : START, &start_ns, err));
    end_ns = start_ns;
    if (!r->counters) FT_TRY(read_time(r, END, &end_ns, err));
    FT_TRY(read_bytes(r, &bytes, err));
    if (end_ns < start_ns) return ft_rows_fail(&r->rows, err, "the transfer ends before it starts");
    FT_TRY(read_flow(r, &flow, err));
    t->hosts->trace->totals.origin |= ft_origin_named(ft_rows_field(&r->rows, r->origin_field));
    if (!r->counters)
        return ft_counters_add_transfer(t->counters, t->flow_list[flow], start_ns, end_ns, bytes, FT_TRANSFER_DECLARED,
                                        err);
    const ft_pair_reading reading = {end_ns, bytes, t->flow_list[flow], (uint32_t)r->rows.line, .label = label_of(r)};
    return ft_counters_add_pair(t->counters, reading, err);
}

static ft_status check_header(reader *r, ft_error *err) {
    const int *field = r->header.field;
    r->origin_field = ft_find_field(&r->rows, FT_ORIGIN_COLUMN);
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
    const ft_header again = ft_match_columns(rows, COLUMNS);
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
    FT_TRY(ft_counters_begin_file(r->tables->counters, stream->name, err));
    FT_TRY(check_header(r, err));
    ft_error fault;
    while (ft_rows_next(&r->rows)) {
        if (r->rows.text.unfinished && stream->failure.code != FT_OK) break; /* its last number may lack digits */
        if (read_row(r, &fault) != FT_OK) FT_TRY(recover(r, &fault, err));
    }
    return ft_cells_end(&r->cells, r->tables->notes, err);
}

ft_status ft_tables_read(ft_tables *t, ft_stream *stream, bool *is_table, ft_error *err) {
    reader r = {.tables = t, .cells = {&r.rows}};
    ft_rows_open(&r.rows, stream);
    *is_table = ft_find_columns(&r.rows, COLUMNS, &r.header);
    const ft_status status = *is_table ? read_rows(&r, err) : FT_OK;
    ft_rows_close(&r.rows);
    return status;
}

void ft_tables_clear(ft_tables *t) {
    ft_map_clear(&t->flows);
    ft_map_clear(&t->look_alikes);
    free(t->flow_list);
    *t = (ft_tables){0};
}
