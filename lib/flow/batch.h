/* Records, and what their headers say. Reading those needs no state, so any thread may do it ahead of the meter.
 *
 * Nearly every frame is TCP or RoCEv2 straight over IP, and the next of a known flow. Such a frame gets only a glance,
 * which is all that the meter then needs. tests/property/test_glance.c holds it to what ft_decode() says. */
#ifndef FT_FLOW_BATCH_H
#define FT_FLOW_BATCH_H

#include "flow/fingerprint.h"

/* The fields are those of ft_packet. */
typedef struct {
    uint64_t fingerprint;
    bool enough; /* if not, only the fingerprint is set, and the packet is decoded in full */
    uint8_t protocol, rdma_op, tcp_flags;
    uint16_t is, tap;
    int64_t time_ns;
    uint64_t marks;
    uint32_t recorded_bytes; /* the record's wire bytes */
    uint32_t wire_bytes, payload_bytes, sequence;
    union {
        uint32_t ack, message_bytes;
    };
    union {
        uint16_t header_bytes, session;
    };
    uint16_t ip_id;
} ft_glance;

typedef struct {
    size_t count;
    ft_record records[FT_BATCH];
    ft_glance glances[FT_BATCH];
    ft_packet packets[FT_BATCH]; /* where a glance is not enough */
} ft_batch;

/* Fills in the rest from the records. With `in_full`, no glance is enough. */
void ft_batch_decode(ft_batch *batch, const ft_salt *salt, bool in_full);

/* The packet but for its pointers, and with only the protocol in its key. Inlined, it lives in registers. */
static inline ft_packet ft_glance_packet(const ft_glance *g, ft_protocol protocol) {
    const bool tcp = protocol == FT_PROTOCOL_TCP;
    return (ft_packet){.key.protocol = (uint8_t)protocol,
                       .time_ns = g->time_ns,
                       .marks = g->marks,
                       .wire_bytes = g->wire_bytes,
                       .payload_bytes = g->payload_bytes,
                       .sequence = g->sequence,
                       .ack = tcp ? g->ack : 0,
                       .message_bytes = tcp ? 0 : g->message_bytes,
                       .session = tcp ? 0 : g->session,
                       .is = g->is,
                       .tap = g->tap,
                       .ip_id = g->ip_id,
                       .header_bytes = tcp ? g->header_bytes : 0,
                       .tcp_flags = tcp ? g->tcp_flags : 0,
                       .rdma_op = tcp ? 0 : g->rdma_op};
}

#endif
