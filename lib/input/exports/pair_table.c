/* Tables whose rows name two hosts: transfers, counters, flow records from nfdump or Zeek, and packets from tshark. */
#include "input/exports/readers.h"

#include "base/array.h"
#include "input/pcap/reader.h"

#include <inttypes.h>
#include <string.h>

enum {
    START,
    FIRST_SEEN,
    TIME,
    END,
    DURATION,
    SRC,
    DST,
    SRC6,
    DST6,
    BYTES,
    REPLY_BYTES,
    LENGTH,
    PROTOCOL,
    COLUMN_COUNT
};
static const ft_column COLUMNS[] = {
    [START] = {"start_s", "start starttime begin", NULL, true},
    [FIRST_SEEN] = {"first_seen", "firstseen", NULL, true},
    [TIME] = {"time_s", "time timestamp", "ts frametimeepoch frametimerelative", true},
    [END] = {"end_s", "end endtime stop", "te lastseen", true},
    [DURATION] = {"duration_s", "duration", "td", true},
    [SRC] = {"src", "src source sender srcip srchost",
             .synonyms = "ipsrc sa srcaddr idorigh ipv6src wscolsource wscoldefsrc"},
    [DST] = {"dst", "dst dest destination receiver dstip dsthost",
             .synonyms = "ipdst da dstaddr idresph ipv6dst wscoldestination wscoldefdst"},
    [SRC6] = {"ipv6.src", .spellings = "ipv6src"},
    [DST6] = {"ipv6.dst", .spellings = "ipv6dst"},
    [BYTES] = {"bytes", "bytes octets", .synonyms = "ibyt inbytes origbytes"},
    [REPLY_BYTES] = {"resp_bytes", .spellings = "respbytes obyt outbytes"},
    [LENGTH] = {"frame.len", "framelen", .synonyms = "length"},
    [PROTOCOL] = {"proto", .spellings = "proto pr"},
    [COLUMN_COUNT] = {0}};

static bool has(const ft_header *h, int column) { return h->field[column] != FT_NO_FIELD; }
static bool has_spelling(const ft_header *h, int column) {
    return has(h, column) && h->rank[column] <= FT_RANK_SPELLING;
}

bool ft_is_pair_column(const char *name) {
    ft_header header = ft_empty_header();
    ft_header_add(&header, COLUMNS, NULL, 0, name);
    return header.found > 0;
}

/* What a table's rows hold, and the columns that give each part of a row. */
typedef struct {
    ft_row_kind holds;
    int start, end, bytes;
} layout;

static layout layout_of(const ft_header *h) {
    if (has(h, TIME) && has(h, LENGTH) && !has(h, BYTES)) return (layout){FT_ROWS_PACKETS, TIME, TIME, LENGTH};
    const bool has_span = has(h, END) || has(h, DURATION);
    if (has(h, TIME) && (!has_span || (has_spelling(h, TIME) && !has_spelling(h, END))))
        return (layout){FT_ROWS_COUNTERS, TIME, TIME, BYTES};
    const int start = has(h, START) ? START : has(h, FIRST_SEEN) ? FIRST_SEEN : has(h, TIME) ? TIME : START;
    const bool flows = start == FIRST_SEEN || (start == TIME && has(h, PROTOCOL));
    return (layout){flows ? FT_ROWS_FLOW_RECORDS : FT_ROWS_TRANSFERS, start,
                    has(h, END) || !has(h, DURATION) ? END : DURATION, BYTES};
}

/* The first column that is needed and is missing or there twice; COLUMN_COUNT if there is none. */
static int faulty_column(const ft_header *h, bool repeats_count) {
    const layout l = layout_of(h);
    const int needed[] = {l.start, l.end, SRC, DST, l.bytes};
    for (size_t i = 0; i < FT_COUNT(needed); i++)
        if (!has(h, needed[i]) || (repeats_count && h->is_repeated[needed[i]])) return needed[i];
    return COLUMN_COUNT;
}

static ft_header_fit fit(const ft_rows *rows, const ft_renames *renames) {
    const ft_header h = ft_match_columns(rows, COLUMNS, renames);
    return (ft_header_fit){h.found, faulty_column(&h, false) == COLUMN_COUNT};
}

static ft_status read_header(ft_table *t, ft_error *err) {
    ft_header *h = &t->header;
    *h = ft_match_columns(&t->rows, COLUMNS, &t->exports->renames);
    const bool is_zeek = strncmp(t->rows.text.line, "fields\t", 7) == 0;
    for (int column = 0; is_zeek && column < COLUMN_COUNT; column++) h->field[column] -= has(h, column);
    t->field_count -= is_zeek; /* its header starts with "#fields", which is no column */
    t->in_summary = false;
    const layout l = layout_of(h);
    t->rows_hold = l.holds;
    const int column = faulty_column(h, true);
    if (column == COLUMN_COUNT) return FT_OK;
    const char *name = COLUMNS[column].name;
    if (has(h, column)) return ft_rows_fail(&t->rows, err, "two columns could be %s; rename one", name);
    return ft_rows_fail(&t->rows, err,
                        "the header has no %s column; a table has start_s,end_s,src,dst,bytes or time_s,src,dst,bytes, "
                        "and --columns %s=NAME reads another column as that one",
                        name, name);
}

/* Names are kept as they are written. Two that differ only in letter case or a final dot are probably one host. */
static ft_status note_look_alike(ft_exports *e, uint32_t host, ft_error *err) {
    const char *name = ft_trace_host_name(e->hosts->trace, host);
    uint64_t hash = 0;
    for (const char *at = name; *at && strcmp(at, ".") != 0; at++)
        hash = ft_mix(hash + (uint8_t)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at));
    const uint32_t twin = ft_map_intern(&e->look_alikes, hash, host);
    if (twin == FT_NONE) return ft_out_of_memory(err);
    if (twin != host)
        ft_remark(e->notes, "'%.200s' and '%.200s' are taken for two hosts; --hosts can join them",
                  ft_trace_host_name(e->hosts->trace, twin), name);
    return FT_OK;
}

static ft_status find_host(ft_table *t, const char *name, uint32_t *host, ft_error *err) {
    ft_exports *e = t->exports;
    const uint32_t known = ft_trace_host_count(e->hosts->trace);
    FT_TRY(ft_hosts_by_text(e->hosts, name, host, err));
    if (*host != FT_NONE) return *host < known ? FT_OK : note_look_alike(e, *host, err);
    return ft_fail(err, FT_ERR_LIMIT, "%.300s, line %" PRIu64 ": it brings the hosts past the limit of 262,144",
                   e->file, t->rows.line);
}

static ft_status find_pair(ft_table *t, const char *src, const char *dst, uint32_t *pair, ft_error *err) {
    ft_exports *e = t->exports;
    const size_t count = e->pairs_by_name.count;
    if (!FT_RESERVE(e->pairs, e->pair_capacity, count + 1)) return ft_out_of_memory(err);
    *pair = ft_map_intern(&e->pairs_by_name, ft_hash_text(ft_hash_text(1, src), dst), (uint32_t)count);
    if (*pair == FT_NONE) return ft_out_of_memory(err);
    if (*pair < count) return FT_OK;
    e->pairs[count] = (ft_host_pair){.flow.id = (*e->flow_ids)++};
    FT_TRY(find_host(t, src, &e->pairs[count].flow.src, err));
    return find_host(t, dst, &e->pairs[count].flow.dst, err);
}

static const char *cell(const ft_table *t, int column) { return ft_rows_field(&t->rows, t->header.field[column]); }

static ft_status read_host(const ft_table *t, int column, const char **name, ft_error *err) {
    const int ipv6 = column == SRC ? SRC6 : DST6;
    const bool packets = t->rows_hold == FT_ROWS_PACKETS;
    FT_TRY(ft_rows_name(&t->rows, t->header.field[packets && *cell(t, ipv6) ? ipv6 : column], COLUMNS[column].name,
                        name, err));
    const char *comma = packets ? strrchr(*name, ',') : NULL;
    if (comma && comma[1]) *name = comma + 1; /* tshark lists a tunnel's addresses before the inner ones */
    return FT_OK;
}

/* Zeek writes "-" for a duration or a size that it did not measure. */
static bool is_unset(const ft_table *t, int column) {
    return t->rows_hold == FT_ROWS_FLOW_RECORDS && strcmp(cell(t, column), "-") == 0;
}

static ft_status read_time(ft_table *t, int column, int64_t *time_ns, ft_error *err) {
    *time_ns = 0;
    if (column == DURATION && is_unset(t, column)) return FT_OK;
    const double unit_ns = column == DURATION && t->header.unit_ns[column] == 0 ? 1e9 : t->header.unit_ns[column];
    return ft_cell_time(&t->cells, t->header.field[column], COLUMNS[column].name, unit_ns, time_ns, err);
}

static ft_status read_bytes(ft_table *t, int column, uint64_t *bytes, ft_error *err) {
    *bytes = 0;
    if (is_unset(t, column)) return FT_OK;
    const char *name = COLUMNS[column].name;
    ft_byte_unit unit = {1, false};
    FT_TRY(ft_cell_bytes(&t->cells, t->header.field[column], name, &unit, bytes, err));
    if (unit.per_second) return ft_rows_fail(&t->rows, err, "%s '%.60s' is a rate, not a size", name, cell(t, column));
    if (t->rows_hold == FT_ROWS_COUNTERS || *bytes <= FT_MAX_ROW_BYTES) return FT_OK;
    return ft_rows_fail(&t->rows, err, "%s '%.60s' is past 2^60", name, cell(t, column));
}

/* A hash of the row's other cells, which tell two counters of one pair apart. */
static uint32_t label_of(const ft_table *t) {
    const int *own = t->header.field;
    uint64_t hash = 0;
    for (int field = 0; (size_t)field < t->rows.count; field++)
        if (field != own[TIME] && field != own[SRC] && field != own[DST] && field != own[BYTES])
            hash = ft_hash_text(hash, ft_rows_field(&t->rows, field));
    return (uint32_t)hash;
}

/* A record may hold both directions of a connection. */
static ft_status add_both_directions(ft_table *t, ft_flow_record row, const char *src, const char *dst, ft_error *err) {
    ft_flow_record reply = {row.start_ns, row.end_ns, .bytes = 0};
    if (has(&t->header, REPLY_BYTES)) FT_TRY(read_bytes(t, REPLY_BYTES, &reply.bytes, err));
    FT_TRY(ft_add_flow_record(t->exports, row, err));
    if (reply.bytes == 0) return FT_OK;
    FT_TRY(find_pair(t, dst, src, &reply.pair, err));
    return ft_add_flow_record(t->exports, reply, err);
}

static ft_status read_row(ft_table *t, ft_error *err) {
    const layout l = layout_of(&t->header);
    if (l.holds == FT_ROWS_FLOW_RECORDS) {
        const char *first = ft_rows_field(&t->rows, 0);
        if (t->in_summary && ft_same_column(first, "ts")) return read_header(t, err);
        t->in_summary |= strcmp(first, "Summary") == 0;
        if (t->in_summary) return FT_OK;
    }
    ft_flow_record row;
    FT_TRY(read_time(t, l.start, &row.start_ns, err));
    row.end_ns = row.start_ns;
    if (l.end != l.start) FT_TRY(read_time(t, l.end, &row.end_ns, err));
    if (l.end == DURATION) row.end_ns += row.start_ns;
    FT_TRY(read_bytes(t, l.bytes, &row.bytes, err));
    if (row.end_ns < row.start_ns) return ft_rows_fail(&t->rows, err, "the transfer ends before it starts");
    if (row.end_ns > FT_LATEST_S * FT_NS_PER_S) return ft_rows_fail(&t->rows, err, "it ends past the year 2106");
    if (l.holds == FT_ROWS_PACKETS && !*cell(t, SRC) && !*cell(t, SRC6)) return FT_OK; /* such as ARP */
    const char *src, *dst;
    FT_TRY(read_host(t, SRC, &src, err));
    FT_TRY(read_host(t, DST, &dst, err));
    FT_TRY(find_pair(t, src, dst, &row.pair, err));
    ft_exports *e = t->exports;
    const ft_table_flow flow = e->pairs[row.pair].flow;
    switch (t->rows_hold) {
    case FT_ROWS_PACKETS: return ft_add_packet(e, row.pair, row.start_ns, row.bytes, err);
    case FT_ROWS_FLOW_RECORDS: return add_both_directions(t, row, src, dst, err);
    case FT_ROWS_COUNTERS:
        return ft_counters_add_pair(
            e->counters, (ft_pair_reading){row.end_ns, row.bytes, flow, (uint32_t)t->rows.line, .label = label_of(t)},
            err);
    default:
        return ft_counters_add_transfer(e->counters, flow, row.start_ns, row.end_ns, row.bytes, FT_TRANSFER_DECLARED,
                                        err);
    }
}

static const char *why_no_data(const ft_table *t) {
    const char *first = ft_rows_field(&t->rows, 0);
    return *cell(t, SRC) || *cell(t, DST) || (*first >= '0' && *first <= '9') ? NULL : "it names no hosts";
}

const ft_table_form FT_PAIR_TABLE = {fit, read_header, read_row, why_no_data};
