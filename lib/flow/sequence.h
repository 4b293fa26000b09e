/* Tells new payload from repeated payload, by sequence numbers that wrap. */
#ifndef FT_FLOW_SEQUENCE_H
#define FT_FLOW_SEQUENCE_H

#include "flow/holes.h"

enum { FT_PSN_BITS = 24 };

/* Positions count bytes for TCP and packets for the rest. A zeroed struct has seen nothing. */
typedef struct {
    uint64_t next;             /* the position after the highest seen, unwrapped; 0 before the first packet */
    uint64_t origin;           /* where this run of numbers began */
    ft_count seen, singles;    /* in order: all packets, and one-packet messages. Their means price what was missed. */
    uint64_t owed_bytes;       /* credited for a gap that then proved smaller, and taken from later payload */
    ft_holes *holes;           /* NULL until a packet is out of order */
    uint32_t session, largest; /* payload */
    uint32_t message_left;     /* bytes still to come of an RDMA WRITE */
    uint32_t read_slack;       /* numbers that the last RDMA READ request may have used up */
    bool mid_message;
} ft_sequence;

/* What one packet adds to its flow. */
typedef struct {
    uint64_t new_bytes;  /* its own, and those of any packets skipped before it */
    uint64_t first, end; /* the positions that it is the first to reach; equal if none */
    uint64_t late_at;    /* its own position, if it came late and was not seen before; else 0 */
} ft_advance;

/* Whether the packet lies past all that was seen, and so cannot be a copy. */
bool ft_sequence_is_ahead(const ft_sequence *s, const ft_packet *p);

/* Whether all of the packet was seen before. */
bool ft_sequence_has_seen(const ft_sequence *s, const ft_packet *p);

/* `idle_ns` is the time since the flow's last packet. False when memory runs out. */
bool ft_sequence_add(ft_sequence *s, const ft_packet *p, int64_t idle_ns, ft_tally *tally, ft_advance *advance);

/* Learns from a packet that has moved the sequence forward. */
static inline void ft_sequence_note(ft_sequence *s, const ft_packet *p) {
    enum { SMALLEST_RDMA_MTU = 256 };
    const uint32_t bytes = p->payload_bytes;
    const bool first = p->is & FT_IS_FIRST, last = p->is & FT_IS_LAST;
    ft_count_add(&s->seen, 1, bytes);
    ft_count_add(&s->singles, first & last, (uint64_t)(first & last) * bytes);
    s->session = p->session;
    s->largest = bytes > s->largest ? bytes : s->largest;
    const uint32_t left =
        p->message_bytes * first + s->message_left * !first; /* a branch would often be mispredicted */
    s->message_left = (left - bytes) * (!last & (left > bytes));
    s->mid_message = !last;
    s->read_slack = 0;
    if (p->rdma_op == FT_RDMA_READ_REQUEST)
        s->read_slack = p->message_bytes ? p->message_bytes / SMALLEST_RDMA_MTU : 1 << (FT_PSN_BITS - 1);
}

/* The usual case of ft_sequence_add(), for RDMA and for TCP data: the very next packet, with nothing to settle. */
static inline bool ft_sequence_expects(const ft_sequence *s, const ft_packet *p) {
    const unsigned spare_bits = ft_is_rdma(p->key.protocol) ? 32 - FT_PSN_BITS : 0;
    return (p->sequence - (uint32_t)s->next) << spare_bits == 0 && s->next && s->owed_bytes == 0;
}

static inline ft_advance ft_sequence_step(ft_sequence *s, const ft_packet *p) {
    const uint64_t first = s->next;
    s->next += ft_is_rdma(p->key.protocol) ? 1 : p->payload_bytes;
    ft_sequence_note(s, p);
    return (ft_advance){.new_bytes = p->payload_bytes, .first = first, .end = s->next};
}

/* Counts what is still missing as missed, and frees the holes. */
void ft_sequence_close(ft_sequence *s, ft_losses *losses);

#endif
