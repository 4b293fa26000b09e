/* Writes a .ftap. */
#include "trace/ftap/format.h"

#include "base/writer.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

enum {
    PLAIN_BYTES = (FTAP_MAX_ROWS * FTAP_COLUMNS + 2) * FTAP_MAX_NUMBER_BYTES,
    SHORTEST_SECTION = 1024, /* below this, a code table of its own costs a column more than it saves */
    COMPRESSION_LEVEL = 3
};

typedef struct ft_ftap_writer {
    const ft_trace *hosts;
    uint32_t hosts_written;
    size_t rows; /* in `columns` */
    uint64_t rows_since_seek, bytes_since_seek;
    ft_writer out;
    uLong checksum;
    ZSTD_CCtx *zstd;
    ftap_history history;
    size_t used; /* of `plain`, the block being made */
    ZSTD_inBuffer taken;
    ZSTD_outBuffer made;
    uint8_t plain[PLAIN_BYTES], stored[2 * PLAIN_BYTES];
    uint64_t columns[FTAP_COLUMNS][FTAP_MAX_ROWS + 8]; /* the spare line keeps a row's cells in different cache sets */
} encoder;

static void put_checked(encoder *e, const void *bytes, size_t count) {
    e->checksum = crc32_z(e->checksum, bytes, count);
    ft_put_bytes(&e->out, bytes, count);
}

#define LITTLE_ENDIAN_32(value)                                                                                        \
    (const uint8_t[4]) { (uint8_t)(value), (uint8_t)((value) >> 8), (uint8_t)((value) >> 16), (uint8_t)((value) >> 24) }

static void add_numbers(encoder *e, const uint64_t *numbers, size_t count) { /* LEB128 */
    uint8_t *at = e->plain + e->used;
    for (size_t i = 0; i < count; i++) {
        uint64_t number = numbers[i];
        for (; number >= 0x80; number >>= 7) *at++ = (uint8_t)(number | 0x80);
        *at++ = (uint8_t)number;
    }
    e->used = (size_t)(at - e->plain);
}

/* `stored` is large enough for any input, so only memory can run out. */
static ft_status compress_added(encoder *e, ZSTD_EndDirective how, ft_error *err) {
    e->taken = (ZSTD_inBuffer){e->plain, e->used, e->taken.pos};
    e->made = (ZSTD_outBuffer){e->stored, sizeof e->stored, e->made.pos};
    return ZSTD_compressStream2(e->zstd, &e->made, &e->taken, how) == 0 ? FT_OK : ft_out_of_memory(err);
}

static ft_status put_block(encoder *e, const char name[4], ft_error *err) {
    FT_TRY(compress_added(e, ZSTD_e_end, err));
    put_checked(e, name, 4);
    put_checked(e, LITTLE_ENDIAN_32(e->made.pos), 4);
    put_checked(e, LITTLE_ENDIAN_32(e->used), 4);
    put_checked(e, e->stored, e->made.pos);
    ft_put_bytes(&e->out, LITTLE_ENDIAN_32(e->checksum), 4);
    e->bytes_since_seek += e->made.pos;
    e->used = e->taken.pos = e->made.pos = 0;
    return e->out.failure ? ft_writer_finish(&e->out, err) : FT_OK;
}

/* Flushes after each column, so that Zstandard gives each column its own code table. */
static ft_status put_columns(encoder *e, const char name[4], size_t columns, ft_error *err) {
    for (size_t column = 0; column < columns; column++) {
        add_numbers(e, e->columns[column], e->rows);
        if (e->used - e->taken.pos >= SHORTEST_SECTION) FT_TRY(compress_added(e, ZSTD_e_flush, err));
    }
    e->rows = 0;
    return put_block(e, name, err);
}

static ft_status put_totals(encoder *e, const ft_totals *t, ft_error *err) {
    const uint64_t numbers[FTAP_TOTALS] = {t->has_packets | ft_origin_if_marked(t->origin) << 1,
                                           t->packets,
                                           t->wire_bytes,
                                           t->rdma_packets,
                                           t->cnp_packets,
                                           (uint64_t)t->start_ns,
                                           (uint64_t)t->end_ns,
                                           (uint64_t)t->grain_ns};
    add_numbers(e, numbers, FTAP_TOTALS);
    return put_block(e, "TOTL", err);
}

static ft_status put_names(encoder *e, const char block[4], const ft_trace *names, uint32_t *written, ft_error *err) {
    for (; *written < ft_trace_host_count(names); ++*written) {
        const char *name = ft_trace_host_name(names, *written);
        const size_t size = strlen(name) + 1;
        if (size > PLAIN_BYTES) return ft_fail(err, FT_ERR_LIMIT, "a name is longer than %d bytes", PLAIN_BYTES);
        if (size > PLAIN_BYTES - e->used) FT_TRY(put_block(e, block, err));
        memcpy(e->plain + e->used, name, size);
        e->used += size;
    }
    return e->used ? put_block(e, block, err) : FT_OK;
}

static uint64_t common_divisor(uint64_t a, uint64_t b) {
    for (uint64_t rest; b; a = b, b = rest) rest = a % b;
    return a;
}

/* Restates the rows' times in the longest tick that divides them all, such as a capture's microsecond. */
static uint64_t divide_times(encoder *e) {
    uint64_t *starts = e->columns[FTAP_START], *durations = e->columns[FTAP_DURATION], tick_ns = 0;
    for (size_t i = 0; i < e->rows && tick_ns != 1; i++)
        tick_ns = common_divisor(common_divisor(starts[i] / 2 + starts[i] % 2, tick_ns), durations[i]);
    for (size_t i = 0; i < e->rows && tick_ns > 1; i++) {
        starts[i] = (starts[i] / 2 + starts[i] % 2) / tick_ns * 2 - starts[i] % 2;
        durations[i] /= tick_ns;
    }
    return tick_ns;
}

static ft_status put_rows(encoder *e, ft_error *err) {
    if (e->hosts) FT_TRY(put_names(e, "HOST", e->hosts, &e->hosts_written, err));
    if (e->rows == 0) return FT_OK;
    add_numbers(e, (const uint64_t[]){e->rows, divide_times(e)}, 2);
    return put_columns(e, "XFER", FTAP_COLUMNS, err);
}

static void add_row(encoder *e, const uint64_t *row, size_t columns) {
    for (size_t column = 0; column < columns; column++) e->columns[column][e->rows] = row[column];
    e->rows++;
}

static ft_status put_table(encoder *e, const ftap_table *table, const ft_part *part, ft_error *err) {
    for (size_t i = 0, count = table->count(part); i < count; i++) {
        uint64_t row[FTAP_COLUMNS];
        table->encode(part, i, row);
        add_row(e, row, table->columns);
        if (e->rows < FTAP_MAX_ROWS && i + 1 < count) continue;
        add_numbers(e, &(uint64_t){e->rows}, 1);
        FT_TRY(put_columns(e, table->name, table->columns, err));
    }
    return FT_OK;
}

/* Lets a reader start here, once so much was written that this adds only a few percent. */
static ft_status put_seek_point(encoder *e, ft_error *err) {
    enum { MIN_ROWS = 8 * FTAP_MAX_ROWS, MIN_BYTES_A_FLOW = 256 };
    const ftap_history *h = &e->history;
    if (e->rows_since_seek < MIN_ROWS || e->bytes_since_seek / MIN_BYTES_A_FLOW < h->flow_count) return FT_OK;
    e->rows_since_seek = e->bytes_since_seek = 0;
    for (size_t flow = 0; flow < h->flow_count;) {
        uint64_t row[FTAP_COLUMNS];
        ft_ftap_encode_flow(&h->flows[flow++], row);
        add_row(e, row, FTAP_SEEK_COLUMNS);
        if (e->rows < FTAP_MAX_ROWS && flow < h->flow_count) continue;
        add_numbers(e, (const uint64_t[]){e->rows, h->flow_count, h->flow, h->start_ns}, 4);
        FT_TRY(put_columns(e, "seek", FTAP_SEEK_COLUMNS, err));
    }
    return FT_OK;
}

static ft_status begin_part(encoder *e, const ft_trace *hosts, uint64_t key_id, ft_error *err) {
    e->hosts = hosts;
    e->hosts_written = 0;
    e->rows_since_seek = e->bytes_since_seek = 0;
    e->history = (ftap_history){.flows = e->history.flows, .flow_capacity = e->history.flow_capacity};
    add_numbers(e, &key_id, 1);
    FT_TRY(put_block(e, "PART", err));
    return put_totals(e, ft_trace_totals(hosts), err);
}

ft_status ft_ftap_begin(const ft_trace *hosts, const ft_sink *sink, ft_ftap_writer **writer, ft_error *err) {
    encoder *e = *writer = calloc(1, sizeof *e);
    if (!e || !(e->zstd = ZSTD_createCCtx())) return ft_out_of_memory(err);
    ZSTD_CCtx_setParameter(e->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    e->out.sink = sink;
    put_checked(e, FTAP_MAGIC, FT_FTAP_MAGIC_BYTES);
    put_checked(e, LITTLE_ENDIAN_32(FTAP_VERSION), 4);
    return hosts ? begin_part(e, hosts, 0, err) : ft_writer_finish(&e->out, err);
}

ft_status ft_ftap_put(ft_ftap_writer *writer, const ft_transfer *transfer, ft_error *err) {
    if (writer->rows == 0) FT_TRY(put_seek_point(writer, err));
    writer->rows_since_seek++;
    uint64_t row[FTAP_COLUMNS];
    if (ft_ftap_encode_row(&writer->history, transfer, row) != FT_OK) return ft_out_of_memory(err);
    add_row(writer, row, FTAP_COLUMNS);
    return writer->rows == FTAP_MAX_ROWS ? put_rows(writer, err) : FT_OK;
}

static ft_status put_details(encoder *e, const ft_part *part, ft_error *err) {
    if (part->words) FT_TRY(put_names(e, "word", part->words, &(uint32_t){0}, err));
    for (size_t i = 0; i < FTAP_TABLE_COUNT; i++) FT_TRY(put_table(e, &FTAP_TABLES[i], part, err));
    return FT_OK;
}

ft_status ft_ftap_begin_part(ft_ftap_writer *writer, const ft_part *part, ft_error *err) {
    return begin_part(writer, part->trace, part->key_id, err);
}

ft_status ft_ftap_end_part(ft_ftap_writer *writer, const ft_part *part, ft_error *err) {
    FT_TRY(put_rows(writer, err));
    writer->hosts = NULL;
    FT_TRY(put_details(writer, part, err));
    return put_totals(writer, &part->trace->totals, err);
}

/* The transfers come last, so that those of a file that is cut short can still be merged. */
ft_status ft_ftap_put_part(ft_ftap_writer *writer, const ft_part *part, ft_error *err) {
    FT_TRY(ft_ftap_begin_part(writer, part, err));
    FT_TRY(put_details(writer, part, err));
    for (size_t i = 0; i < part->trace->count; i++) FT_TRY(ft_ftap_put(writer, &part->trace->transfers[i], err));
    FT_TRY(put_rows(writer, err));
    writer->hosts = NULL;
    return ft_writer_finish(&writer->out, err);
}

ft_status ft_ftap_end(ft_ftap_writer *writer, const ft_totals *totals, ft_error *err) {
    FT_TRY(put_rows(writer, err));
    if (totals) FT_TRY(put_totals(writer, totals, err));
    FT_TRY(put_block(writer, "DONE", err));
    return ft_writer_finish(&writer->out, err);
}

void ft_ftap_writer_free(ft_ftap_writer *writer) {
    if (!writer) return;
    ZSTD_freeCCtx(writer->zstd);
    free(writer->history.flows);
    free(writer);
}

ft_status ft_ftap_write_parts(const ft_parts *parts, const ft_sink *sink, ft_error *err) {
    ft_ftap_writer *writer;
    ft_status status = ft_ftap_begin(NULL, sink, &writer, err);
    for (size_t i = 0; i < parts->count && status == FT_OK; i++) status = ft_ftap_put_part(writer, parts->at[i], err);
    if (status == FT_OK) status = ft_ftap_end(writer, NULL, err);
    ft_ftap_writer_free(writer);
    return status;
}

ft_status ft_ftap_write(const ft_trace *trace, const ft_sink *sink, ft_error *err) {
    if (!ft_trace_is_finished(trace))
        return ft_fail(err, FT_ERR_ARGUMENT, "call ft_trace_finish() before writing a trace");
    ft_part bare = {.trace = (ft_trace *)trace}, *only = &bare;
    return ft_ftap_write_parts(&(ft_parts){.at = &only, .count = 1}, sink, err);
}
