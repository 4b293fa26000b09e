/* What the writer and the reader of .ftap agree on. docs/ftap.md is the specification. */
#ifndef FT_TRACE_FTAP_FORMAT_H
#define FT_TRACE_FTAP_FORMAT_H

#include "trace/ftap/ftap.h"
#include "trace/origin.h"

/* As in PNG, the high bit and the line ends show a file that went through a text conversion. */
#define FTAP_MAGIC "\211FTAP\r\n\032"

enum {
    FTAP_VERSION = 1,
    FTAP_HEADER_BYTES = FT_FTAP_MAGIC_BYTES + 4,
    FTAP_BLOCK_HEADER_BYTES = 12, /* name, stored length, plain length */
    FTAP_MAX_BLOCK_BYTES = 1 << 24,
    FTAP_MAX_ROWS = 1 << 15,
    FTAP_MAX_NUMBER_BYTES = 10,
    FTAP_TOTALS = 8 /* numbers in a TOTL block */
};

/* The columns of an XFER block. */
typedef enum {
    FTAP_FLOW,
    FTAP_START,
    FTAP_DURATION,
    FTAP_SRC,
    FTAP_DST,
    FTAP_FLAGS,
    FTAP_TAP,
    FTAP_PACKETS,
    FTAP_SHORT_PACKETS,
    FTAP_LARGEST,
    FTAP_SMALLEST,
    FTAP_WIRE,
    FTAP_PAYLOAD,
    FTAP_SAMPLES,
    FTAP_SEQUENCE_FORM,
    FTAP_SEQUENCE_GAP,
    FTAP_SEQUENCE_SPAN,
    FTAP_COLUMNS
} ftap_column;

/* Zigzag: 0, -1, 1, -2... become 0, 1, 2, 3... Arithmetic wraps, so any value survives. */
static inline uint64_t ftap_change(uint64_t from, uint64_t to) { return (to - from) << 1 ^ (0 - ((to - from) >> 63)); }
static inline uint64_t ftap_apply(uint64_t from, uint64_t code) { return from + (code >> 1 ^ (0 - (code & 1))); }

/* The state that rows are coded against. A zeroed struct starts a part. */
typedef struct {
    struct ftap_flow {
        uint64_t sequence_end;
        uint32_t src, dst;
        uint16_t flags, tap, largest_packet, header_bytes;
    } * flows;
    size_t flow_count, flow_capacity;
    uint64_t start_ns, flow;
} ftap_history;

/* rows.c. Each gives FT_OK, FT_ERR_MEMORY, or FT_ERR_FORMAT for an impossible row. Encoding gives times in nanoseconds,
 * and decoding takes them in units of `tick_ns`. */
ft_status ft_ftap_encode_row(ftap_history *history, const ft_transfer *transfer, uint64_t row[FTAP_COLUMNS]);
ft_status ft_ftap_decode_row(ftap_history *history, const uint64_t row[FTAP_COLUMNS], uint64_t tick_ns,
                             ft_transfer *transfer);

/* rows.c. A `seek` block holds the history, a flow to a row, so that reading can start there. Decoding adds the next
 * flow, and gives an empty transfer of it. */
enum { FTAP_SEEK_COLUMNS = 7 };
void ft_ftap_encode_flow(const struct ftap_flow *flow, uint64_t row[FTAP_COLUMNS]);
ft_status ft_ftap_decode_flow(ftap_history *history, const uint64_t row[FTAP_COLUMNS], ft_transfer *transfer);

/* tables.c: the optional blocks that hold the rest of a part. */
typedef struct {
    char name[5];
    size_t columns;
    size_t (*count)(const ft_part *part);
    void (*encode)(const ft_part *part, size_t index, uint64_t *row);
    ft_status (*decode)(ft_part *part, const uint64_t *row); /* appends it; the same results as above */
} ftap_table;

enum { FTAP_TABLE_COUNT = 5 };
extern const ftap_table FTAP_TABLES[FTAP_TABLE_COUNT]; /* in the order in which they are written */

#endif
