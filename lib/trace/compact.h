/* The row of a compact trace. The largest jobs have over a hundred million, so it is packed into three words. */
#ifndef FT_TRACE_COMPACT_H
#define FT_TRACE_COMPACT_H

#include <stdint.h>

/* 78 hours and 17 TB. A larger transfer takes several rows. */
#define FT_MAX_COMPACT_NS ((INT64_C(1) << 48) - 1)
#define FT_MAX_COMPACT_BYTES ((UINT64_C(1) << 44) - 1)

enum { FT_LOW_LINK_BITS = 20, FT_MAX_COMPACT_LINKS = 1 << (FT_LOW_LINK_BITS + 8) };

typedef struct {
    int64_t start_ns;
    uint64_t length_ns : 48, flags : 8, high_link : 8;
    uint64_t payload_bytes : 44, low_link : FT_LOW_LINK_BITS; /* the link stands for the flow and both hosts */
} ft_compact_row;

typedef struct {
    uint32_t src, dst;
    uint64_t samples; /* of all its data */
} ft_compact_link;

static inline uint32_t ft_link_of_row(const ft_compact_row *row) {
    return (uint32_t)row->high_link << FT_LOW_LINK_BITS | row->low_link;
}

static inline ft_compact_row ft_compact_row_of(int64_t start_ns, int64_t end_ns, uint64_t payload_bytes, uint32_t link,
                                               unsigned flags) {
    return (ft_compact_row){start_ns,
                            (uint64_t)(end_ns - start_ns) & FT_MAX_COMPACT_NS,
                            (uint8_t)flags,
                            (uint8_t)(link >> FT_LOW_LINK_BITS),
                            payload_bytes & FT_MAX_COMPACT_BYTES,
                            link & ((1U << FT_LOW_LINK_BITS) - 1)};
}

#endif
