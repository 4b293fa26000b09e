/* The row of a compact trace. The largest jobs have over a hundred million, so it is packed into three words. */
#ifndef FT_TRACE_COMPACT_H
#define FT_TRACE_COMPACT_H

#include <stdbool.h>
#include <stdint.h>

enum { FT_LENGTH_SHIFT = 16, FT_BYTES_SHIFT = 20, FT_MAX_COMPACT_LINKS = 1 << (FT_BYTES_SHIFT + 8) };

/* 78 hours and 17 TB. A larger transfer takes several rows. */
#define FT_MAX_COMPACT_NS ((int64_t)(UINT64_MAX >> FT_LENGTH_SHIFT))
#define FT_MAX_COMPACT_BYTES (UINT64_MAX >> FT_BYTES_SHIFT)

/* The link stands for the flow and both hosts. Bit-fields would make the compiler read a new row before writing it. */
typedef struct {
    int64_t start_ns;
    uint64_t length; /* in ns; below it the link's highest 8 bits, and then the flags */
    uint64_t bytes;  /* of payload; below them the rest of the link */
} ft_compact_row;

typedef struct {
    uint32_t src, dst;
    uint64_t samples; /* of all its data */
} ft_compact_link;

static inline int64_t ft_end_of_row(const ft_compact_row *row) {
    return row->start_ns + (int64_t)(row->length >> FT_LENGTH_SHIFT);
}
static inline uint64_t ft_bytes_of_row(const ft_compact_row *row) { return row->bytes >> FT_BYTES_SHIFT; }
static inline uint8_t ft_flags_of_row(const ft_compact_row *row) { return (uint8_t)row->length; }

static inline uint32_t ft_link_of_row(const ft_compact_row *row) {
    return (uint32_t)(uint8_t)(row->length >> 8) << FT_BYTES_SHIFT | (uint32_t)row->bytes % (1U << FT_BYTES_SHIFT);
}

static inline ft_compact_row ft_compact_row_of(int64_t start_ns, int64_t end_ns, uint64_t payload_bytes, uint32_t link,
                                               unsigned flags) {
    return (ft_compact_row){
        start_ns, (uint64_t)(end_ns - start_ns) << FT_LENGTH_SHIFT | link >> FT_BYTES_SHIFT << 8 | (uint8_t)flags,
        payload_bytes << FT_BYTES_SHIFT | link % (1U << FT_BYTES_SHIFT)};
}

/* Gives a row new times, which must fit it, and more bytes. False, with no change, if those do not fit. */
static inline bool ft_compact_row_grow(ft_compact_row *row, int64_t start_ns, int64_t end_ns, uint64_t more_bytes) {
    const uint64_t bytes = row->bytes + (more_bytes << FT_BYTES_SHIFT);
    if (more_bytes > FT_MAX_COMPACT_BYTES || bytes < row->bytes) return false;
    *row = (ft_compact_row){start_ns, (uint64_t)(end_ns - start_ns) << FT_LENGTH_SHIFT | (uint16_t)row->length, bytes};
    return true;
}

#endif
