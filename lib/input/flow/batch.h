/* Records, and what their headers say. Reading those needs no state, so any thread may do it ahead of the meter.
 *
 * Nearly every frame is TCP or RoCEv2 straight over IP. Such a frame gets only a glance, which is all that lane.h
 * needs.
 */
#ifndef FT_INPUT_FLOW_BATCH_H
#define FT_INPUT_FLOW_BATCH_H

#include "base/hints.h"
#include "input/flow/fingerprint.h"

/* What a glance saw: one of these, or an ft_rdma_op up to FT_RDMA_ACK. */
enum { FT_HEADER_FULL = FT_RDMA_OTHER, FT_HEADER_TCP = FT_RDMA_ACK + 1, FT_HEADER_KINDS };

/* The fields are those of ft_packet, but RDMA's `sequence` is in the upper 24 bits, and only a WRITE is ever
 * FT_IS_IMMEDIATE. TCP's PSH makes it FT_IS_LAST. A glance that failed has only its kind and fingerprint. */
typedef struct {
    uint64_t digest;
    int64_t time_ns;
    uint16_t ip_id, tap; /* so far it is laid out as an ft_recent_packet */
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

/* What glances come to. */
#define FT_ONE_PACKET (UINT64_C(1) << 48)
typedef struct {
    uint64_t kinds[FT_HEADER_KINDS]; /* FT_ONE_PACKET for each packet, and its wire bytes */
    int64_t latest_ns;
    unsigned is;
} ft_fast_totals;

typedef struct {
    size_t count;
    const ft_ports *ports;
    ft_fast_totals sums; /* of the glances that have not failed */
    ft_record records[FT_BATCH];
    ft_fast_header fast_headers[FT_BATCH];
    ft_packet packets[FT_BATCH]; /* where the glance failed */
} ft_batch;

/* Batches that cross between threads lie in arrays. Their glances are then in another processor's cache, so whoever
 * handles one fetches its like in the next batch. A prefetch cannot fault, so there need be none. */
FT_INLINE const void *ft_in_next_batch(const void *at) {
    return (const void *)((uintptr_t)at + sizeof(ft_batch)); // NOLINT(performance-no-int-to-ptr)
}

/* Fills in the rest from the records. With `in_full`, every glance fails. `ports` must outlive the batch. */
void ft_batch_decode(ft_batch *batch, const ft_ports *ports, const ft_salt *salt, bool in_full);

/* For a packet that needs more than its glance after all. Like one that failed, it then has its headers in `packets`
 * and no part in the sums. */
void ft_batch_decode_in_full(ft_batch *batch, size_t index);

#endif
