/* A batch of records with their decoded headers. Decoding needs no state, so any thread may do it ahead of the meter.
 *
 * Nearly every frame is TCP or RoCEv2 straight over IP. Such a frame gets only a fast header, which has the fields that
 * the fast path needs. Any other frame is decoded in full. */
#ifndef FT_INPUT_FLOW_BATCH_H
#define FT_INPUT_FLOW_BATCH_H

#include "base/hints.h"
#include "input/flow/fingerprint.h"

/* The kind of a fast header: one of these, or an ft_rdma_op up to FT_RDMA_ACK. FT_HEADER_FULL means that the frame was
 * decoded in full instead. */
enum { FT_HEADER_FULL = FT_RDMA_OTHER, FT_HEADER_TCP = FT_RDMA_ACK + 1, FT_HEADER_KINDS };

/* The fields are those of ft_packet, with three differences: RDMA's `sequence` is in the upper 24 bits, only a WRITE is
 * ever FT_IS_IMMEDIATE, and TCP's PSH sets FT_IS_LAST. With FT_HEADER_FULL only `kind` and `fingerprint` are set. */
typedef struct {
    uint64_t digest;
    int64_t time_ns;
    uint16_t ip_id, tap; /* up to here the layout is that of ft_recent_packet */
    union {
        uint16_t session, header_bytes;
    };
    uint8_t kind, is;
    uint64_t fingerprint;
    uint32_t wire_bytes, payload_bytes, sequence;
    union {
        uint32_t ack, message_bytes;
    };
} ft_fast_header;

/* In ft_fast_header.is, where it takes the place of FT_IS_SEQUENCED: `wire_bytes` is not the record's. */
enum { FT_IS_RESIZED = FT_IS_SEQUENCED };

/* The totals over a batch's fast headers. */
#define FT_ONE_PACKET (UINT64_C(1) << 48)
typedef struct {
    uint64_t kinds[FT_HEADER_KINDS]; /* FT_ONE_PACKET for each packet, and its wire bytes */
    int64_t latest_ns;
    unsigned is;
} ft_fast_totals;

/* Code that prefetches reads this many fast headers past a batch's last one. They must be initialised, to anything. */
enum { FT_BATCH_PADDING = 24 };

typedef struct {
    size_t count;
    const ft_udp_ports *ports;
    ft_fast_totals sums; /* without the frames that were decoded in full */
    ft_record records[FT_BATCH];
    ft_fast_header fast_headers[FT_BATCH + FT_BATCH_PADDING];
    ft_packet packets[FT_BATCH]; /* valid where the kind is FT_HEADER_FULL */
} ft_batch;

/* The same address in the next batch of an array, for prefetching. A batch from another thread is in another
 * processor's cache. A prefetch cannot fault, so the next batch need not exist. */
FT_INLINE const void *ft_in_next_batch(const void *at) {
    return (const void *)((uintptr_t)at + sizeof(ft_batch)); // NOLINT(performance-no-int-to-ptr)
}

/* Decodes the batch's records. With `in_full`, none gets a fast header. `ports` must outlive the batch. */
void ft_batch_decode(ft_batch *batch, const ft_udp_ports *ports, const ft_salt *salt, bool in_full);

/* Decodes in full a packet that the fast path did not take, and removes it from the batch's totals. */
void ft_batch_decode_in_full(ft_batch *batch, size_t index);

#endif
