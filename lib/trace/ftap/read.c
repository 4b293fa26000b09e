/* Reads a .ftap, a block at a time. A block's checksum is checked before its content is used. */
#include "trace/ftap/format.h"

#include "base/array.h"
#include "base/error.h"
#include "base/stats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

typedef struct {
    ft_ftap_source source;
    ft_parts *parts;
    ft_part *part; /* the latest, or NULL */
    uint8_t *stored, *plain;
    size_t stored_capacity, plain_capacity;
    ZSTD_DCtx *zstd;
    ftap_history history;
    uint64_t offset, block_offset;
    uLong checksum;
    bool ended, totals_only;
    ft_error *damage;
    const ft_ftap_consumer *consumer;
    ft_transfer *rows; /* of the latest block, for the consumer */
    size_t row_count, row_capacity, transfer_blocks;
    ft_ftap_index *index;
    uint64_t seek_flows; /* for the index's next block */
} reader;

typedef struct {
    const uint8_t *at, *end;
    bool bad;
} cursor;

static uint32_t little_endian_32(const uint8_t *b) {
    return (uint32_t)b[0] | (uint32_t)b[1] << 8 | (uint32_t)b[2] << 16 | (uint32_t)b[3] << 24;
}

/* LEB128. The caller knows that a byte under 0x80 comes before the end. */
static inline uint64_t next_number(const uint8_t **at) {
    uint64_t byte = *(*at)++, number = byte & 0x7F;
    for (unsigned shift = 7; byte >= 0x80; shift += 7) {
        byte = *(*at)++;
        if (shift < 64) number |= (byte & 0x7F) << shift;
    }
    return number;
}

/* Skips `count` numbers, each of which ends at a byte under 0x80, and gives their start. */
static const uint8_t *take_numbers(cursor *c, uint64_t count) {
    const uint8_t *start = c->at;
    for (uint64_t word; count > sizeof word && c->end - c->at >= (ptrdiff_t)sizeof word; c->at += sizeof word) {
        memcpy(&word, c->at, sizeof word);
        count -= (~word >> 7 & 0x0101010101010101U) * 0x0101010101010101U >> 56;
    }
    for (; count && c->at < c->end; c->at++) count -= *c->at < 0x80;
    c->bad |= count > 0;
    return start;
}

static uint64_t take_number(cursor *c) {
    const uint8_t *at = take_numbers(c, 1);
    return c->bad ? 0 : next_number(&at);
}

/* Finds the start of each column. False if the block is too short for them. */
static bool take_columns(cursor c, uint64_t rows, size_t count, const uint8_t *columns[FTAP_COLUMNS]) {
    for (size_t column = 0; column < count; column++) columns[column] = take_numbers(&c, rows);
    return !c.bad && rows <= FTAP_MAX_ROWS;
}

/* Each of these takes the content of one kind of block, and gives FT_OK, FT_ERR_MEMORY or FT_ERR_FORMAT. */

static ft_status take_part(reader *r, cursor c) {
    const uint64_t key_id = take_number(&c);
    if (c.bad) return FT_ERR_FORMAT;
    if (!(r->part = ft_parts_add(r->parts))) return FT_ERR_MEMORY;
    r->part->key_id = key_id;
    r->history = (ftap_history){.flows = r->history.flows, .flow_capacity = r->history.flow_capacity};
    return FT_OK;
}

static ft_status take_totals(ft_totals *totals, cursor c) {
    uint64_t n[FTAP_TOTALS];
    for (size_t i = 0; i < FTAP_TOTALS; i++) n[i] = take_number(&c);
    if (c.bad || n[5] > n[6] || n[6] > INT64_MAX || n[7] > INT64_MAX / 2) return FT_ERR_FORMAT;
    *totals = (ft_totals){.has_packets = n[0] & 1,
                          .packets = n[1],
                          .wire_bytes = n[2],
                          .rdma_packets = n[3],
                          .cnp_packets = n[4],
                          .start_ns = (int64_t)n[5],
                          .end_ns = (int64_t)n[6],
                          .grain_ns = (int64_t)n[7],
                          .origin = ft_origin_if_marked(n[0] >> 1 & FT_ORIGIN_BITS)};
    return FT_OK;
}

static ft_status take_names(ft_trace *names, cursor c) {
    if (c.at < c.end && c.end[-1] != '\0') return FT_ERR_FORMAT;
    for (; c.at < c.end; c.at += strlen((const char *)c.at) + 1) {
        const size_t expected = names->host_count;
        uint32_t number;
        FT_TRY(ft_trace_host(names, (const char *)c.at, &number, NULL));
        if (number != expected) return FT_ERR_FORMAT;
    }
    return FT_OK;
}

/* Decodes the transfers into the trace or for the consumer, but counts them only if the whole block is valid. */
static ft_status take_transfers(reader *r, cursor c) {
    ft_trace *trace = r->part->trace;
    const uint64_t rows = take_number(&c), tick_ns = take_number(&c);
    const uint8_t *columns[FTAP_COLUMNS];
    if (!take_columns(c, rows, FTAP_COLUMNS, columns)) return FT_ERR_FORMAT;
    if (!(r->consumer ? FT_RESERVE(r->rows, r->row_capacity, rows) : ft_trace_reserve(trace, trace->count + rows)))
        return FT_ERR_MEMORY;
    for (size_t i = 0; i < rows; i++) {
        uint64_t row[FTAP_COLUMNS];
#pragma GCC unroll FTAP_COLUMNS /* so that each column's branch is predicted apart */
        for (size_t column = 0; column < FTAP_COLUMNS; column++) row[column] = next_number(&columns[column]);
        ft_transfer *t = r->consumer ? &r->rows[i] : &trace->transfers[trace->count + i];
        FT_TRY(ft_ftap_decode_row(&r->history, row, tick_ns, t));
        if (t->src >= trace->host_count || t->dst >= trace->host_count) return FT_ERR_FORMAT;
    }
    *(r->consumer ? &r->row_count : &trace->count) += rows;
    r->part->flow_count = (uint32_t)r->history.flow_count;
    return FT_OK;
}

/* Takes up the history at a seek point, or notes the point for the index. */
static ft_status take_seek_point(reader *r, cursor c) {
    const uint64_t rows = take_number(&c), flow_count = take_number(&c), flow = take_number(&c),
                   start_ns = take_number(&c);
    const uint8_t *columns[FTAP_COLUMNS];
    if (!take_columns(c, rows, FTAP_SEEK_COLUMNS, columns)) return FT_ERR_FORMAT;
    r->seek_flows = flow_count;
    if (r->index) return FT_OK;
    if (!FT_RESERVE(r->rows, r->row_capacity, rows)) return FT_ERR_MEMORY;
    for (size_t i = 0; i < rows; i++) {
        uint64_t row[FTAP_COLUMNS];
        for (size_t column = 0; column < FTAP_SEEK_COLUMNS; column++) row[column] = next_number(&columns[column]);
        ft_transfer *t = &r->rows[i];
        FT_TRY(ft_ftap_decode_flow(&r->history, row, t));
        if (t->src >= r->part->trace->host_count || t->dst >= r->part->trace->host_count) return FT_ERR_FORMAT;
        t->start_ns = t->end_ns = r->consumer->skipped_ns;
    }
    r->history.flow = flow;
    r->history.start_ns = start_ns;
    r->row_count = rows;
    r->part->flow_count = (uint32_t)r->history.flow_count;
    return FT_OK;
}

/* Adds a block of transfers to the index. It decompresses no further than the column of starts. */
static ft_status index_transfers(reader *r, size_t stored, size_t plain) {
    enum { STRIDE_BYTES = 1 << 16 };
    ZSTD_inBuffer in = {r->stored, stored, 0};
    ZSTD_outBuffer out = {r->plain, 0, 0};
    ZSTD_DCtx_reset(r->zstd, ZSTD_reset_session_only);
    uint64_t rows, tick_ns;
    const uint8_t *columns[FTAP_COLUMNS];
    for (bool found = false; !found;) {
        if (out.size == plain) return FT_ERR_FORMAT;
        out.size = ft_min(plain, 2 * out.size + STRIDE_BYTES);
        if (ZSTD_isError(ZSTD_decompressStream(r->zstd, &out, &in))) return FT_ERR_FORMAT;
        cursor c = {.at = r->plain, .end = r->plain + out.pos};
        rows = take_number(&c);
        tick_ns = take_number(&c);
        found = take_columns(c, rows, FTAP_START + 1, columns);
    }
    uint64_t start_ns = r->history.start_ns, earliest_ns = INT64_MAX, latest_ns = 0;
    for (size_t i = 0; i < rows; i++) {
        start_ns += ftap_apply(0, next_number(&columns[FTAP_START])) * tick_ns;
        if (start_ns < earliest_ns) earliest_ns = start_ns;
        if (start_ns > latest_ns) latest_ns = start_ns;
    }
    r->history.start_ns = start_ns;
    ft_ftap_index *index = r->index;
    if (!FT_RESERVE(index->blocks, index->capacity, index->count + 1)) return FT_ERR_MEMORY;
    index->blocks[index->count++] =
        (struct ft_ftap_block){(int64_t)earliest_ns, (int64_t)ft_min(latest_ns, INT64_MAX), rows, r->seek_flows};
    r->seek_flows = 0;
    if ((int64_t)earliest_ns < index->earliest_ns) index->earliest_ns = (int64_t)earliest_ns;
    return FT_OK;
}

static ft_status take_table(ft_part *part, const ftap_table *table, cursor c) {
    const uint64_t rows = take_number(&c);
    const size_t count = table->columns;
    const uint8_t *columns[FTAP_COLUMNS];
    if (!take_columns(c, rows, count, columns)) return FT_ERR_FORMAT;
    for (size_t i = 0; i < rows; i++) {
        uint64_t row[FTAP_COLUMNS];
        for (size_t column = 0; column < count; column++) row[column] = next_number(&columns[column]);
        FT_TRY(table->decode(part, row));
    }
    return FT_OK;
}

/* Damage ends the reading without an error, and the earlier blocks are kept. */
static void stop(reader *r, const char *what, uint64_t offset) {
    ft_describe(r->damage, FT_ERR_FORMAT, "%s at byte %" PRIu64, what, offset);
    r->ended = true;
}

static bool fill(reader *r, void *bytes, size_t count) {
    const size_t got = r->source.read(r->source.context, bytes, count);
    r->offset += got;
    if (got < count) stop(r, "ends early,", r->offset);
    return got == count;
}

static ft_status take_end(reader *r) {
    r->ended = true;
    if (r->source.read(r->source.context, &(uint8_t){0}, 1)) stop(r, "has other data after its end", r->offset);
    return FT_OK;
}

typedef enum {
    PART,
    DONE,
    TOTALS,
    HOSTS,
    TRANSFERS,
    WORDS,
    SEEK_POINT,
    FIRST_TABLE,
    UNKNOWN = FIRST_TABLE + FTAP_TABLE_COUNT
} kind;

static kind kind_of(const uint8_t *name) {
    static const char *const NAMES[FIRST_TABLE] = {"PART", "DONE", "TOTL", "HOST", "XFER", "word", "seek"};
    kind k = PART;
    while (k < UNKNOWN && memcmp(name, k < FIRST_TABLE ? NAMES[k] : FTAP_TABLES[k - FIRST_TABLE].name, 4) != 0) k++;
    return k;
}

static ft_status take_block(reader *r, kind k, size_t stored, size_t plain) {
    if (!FT_RESERVE(r->plain, r->plain_capacity, plain + 1)) return FT_ERR_MEMORY;
    if (r->index && k == TRANSFERS) return index_transfers(r, stored, plain);
    if (ZSTD_decompressDCtx(r->zstd, r->plain, plain, r->stored, stored) != plain) return FT_ERR_FORMAT;
    const cursor c = {.at = r->plain, .end = r->plain + plain};
    if (k > DONE && !r->part) return FT_ERR_FORMAT;
    switch (k) {
    case PART: return take_part(r, c);
    case DONE: return take_end(r);
    case TOTALS: return take_totals(&r->part->trace->totals, c);
    case HOSTS: return take_names(r->part->trace, c);
    case TRANSFERS: return take_transfers(r, c);
    case WORDS: return take_names(r->part->words, c);
    case SEEK_POINT: return take_seek_point(r, c);
    default: return take_table(r->part, &FTAP_TABLES[k - FIRST_TABLE], c);
    }
}

static bool is_wanted(reader *r, kind k) {
    if (!r->parts) return k == DONE;
    if ((k == TRANSFERS || k == SEEK_POINT) && r->index) return true;
    if (k == SEEK_POINT) return r->consumer && r->transfer_blocks && r->transfer_blocks == r->consumer->first_block;
    if (k == TRANSFERS && r->consumer) {
        const size_t block = r->transfer_blocks++;
        return block >= r->consumer->first_block && block < r->consumer->max_blocks;
    }
    return k <= TOTALS || !r->totals_only;
}

static ft_status read_block(reader *r, ft_error *err) {
    static const char MALFORMED[] = "is damaged: a block is malformed";
    uint8_t header[FTAP_BLOCK_HEADER_BYTES];
    r->block_offset = r->offset;
    if (!fill(r, header, sizeof header)) return FT_OK;
    const size_t stored = little_endian_32(header + 4), plain = little_endian_32(header + 8);
    if (stored > FTAP_MAX_BLOCK_BYTES || plain > FTAP_MAX_BLOCK_BYTES) {
        stop(r, MALFORMED, r->block_offset);
        return FT_OK;
    }
    if (!FT_RESERVE(r->stored, r->stored_capacity, stored + 4)) return ft_out_of_memory(err);
    if (!fill(r, r->stored, stored + 4)) return FT_OK;
    r->checksum = crc32_z(crc32_z(r->checksum, header, sizeof header), r->stored, stored);
    if (r->checksum != little_endian_32(r->stored + stored)) {
        stop(r, "is damaged: the checksum fails for the block", r->block_offset);
        return FT_OK;
    }
    const kind k = kind_of(header);
    if (k == UNKNOWN && header[0] >= 'a' && header[0] <= 'z') return FT_OK;
    if (k == UNKNOWN)
        return ft_fail(err, FT_ERR_FORMAT, "this .ftap has a block, %.4s, that needs a newer fabtap than %s",
                       (const char *)header, ft_version());
    if (!is_wanted(r, k)) return FT_OK;
    r->row_count = 0;
    const ft_status status = take_block(r, k, stored, plain);
    if (status == FT_ERR_FORMAT) stop(r, MALFORMED, r->block_offset);
    if (status == FT_ERR_MEMORY) return ft_out_of_memory(err);
    if (r->index && r->parts->count > 1) r->ended = true;
    return r->row_count ? r->consumer->take(r->consumer->context, r->part, r->rows, r->row_count, err) : FT_OK;
}

static ft_status read_header(reader *r, ft_error *err) {
    uint8_t header[FTAP_HEADER_BYTES] = {0};
    const bool whole = fill(r, header, sizeof header);
    if (!ft_ftap_sniff(header, sizeof header)) return ft_fail(err, FT_ERR_FORMAT, "this is not a .ftap");
    if (!whole) return ft_fail(err, FT_ERR_FORMAT, "this .ftap ends inside its header");
    const uint32_t version = little_endian_32(header + FT_FTAP_MAGIC_BYTES);
    if (version != FTAP_VERSION)
        return ft_fail(err, FT_ERR_FORMAT, "this .ftap is of version %" PRIu32 ", and fabtap %s reads version %d: %s",
                       version, ft_version(), FTAP_VERSION, version ? "upgrade fabtap" : "the file is damaged");
    r->checksum = crc32_z(0, header, sizeof header);
    return FT_OK;
}

bool ft_ftap_sniff(const void *bytes, size_t count) {
    return count >= FT_FTAP_MAGIC_BYTES && memcmp(bytes, FTAP_MAGIC, FT_FTAP_MAGIC_BYTES) == 0;
}

static ft_status read_all(reader r, ft_error *err) {
    r.zstd = ZSTD_createDCtx();
    *r.damage = (ft_error){0};
    ft_status status = r.zstd ? read_header(&r, err) : ft_out_of_memory(err);
    while (status == FT_OK && !r.ended) status = read_block(&r, err);
    ZSTD_freeDCtx(r.zstd);
    free(r.history.flows);
    free(r.rows);
    free(r.stored);
    free(r.plain);
    return status;
}

ft_status ft_ftap_read(ft_ftap_source source, ft_parts *parts, ft_error *damage, ft_error *err) {
    return ft_ftap_stream(source, parts, NULL, damage, err);
}

ft_status ft_ftap_stream(ft_ftap_source source, ft_parts *parts, const ft_ftap_consumer *consumer, ft_error *damage,
                         ft_error *err) {
    return read_all((reader){.source = source, .parts = parts, .damage = damage, .consumer = consumer}, err);
}

bool ft_ftap_make_index(ft_ftap_source source, ft_ftap_index *index) {
    ft_parts parts = {0};
    ft_error damage;
    index->earliest_ns = INT64_MAX;
    const reader r = {source, &parts, .totals_only = true, .damage = &damage, .index = index};
    const bool made = read_all(r, NULL) == FT_OK && parts.count == 1;
    index->earliest_ns = ft_parts_first_ns(&parts, index->earliest_ns);
    ft_parts_clear(&parts);
    return made;
}

static size_t read_file(void *file, void *bytes, size_t count) { return fread(bytes, 1, count, file); }

bool ft_ftap_read_file(FILE *file, ft_ftap_depth depth, ft_parts *parts) {
    ft_error damage;
    const reader r = {{read_file, file}, parts, .totals_only = depth == FT_FTAP_TOTALS_ONLY, .damage = &damage};
    return fseek(file, 0, SEEK_SET) == 0 && read_all(r, NULL) == FT_OK && damage.code == FT_OK;
}
