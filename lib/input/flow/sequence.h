/* Tells new payload from repeated payload, by sequence numbers that wrap. */
#ifndef FT_INPUT_FLOW_SEQUENCE_H
#define FT_INPUT_FLOW_SEQUENCE_H

#include "input/flow/holes.h"

/* Positions count bytes for TCP and packets for the rest. A zeroed struct has seen nothing. */
typedef struct {
    uint64_t next;             /* the position after the highest seen, unwrapped; 0 before the first packet */
    ft_count seen;             /* packets in order; their mean size is the estimate for missed ones */
    uint32_t session, largest; /* payload */
    uint32_t message_left;     /* bytes still to come of an RDMA WRITE */
    bool mid_message;
    ft_count singles;    /* those of `seen` that were a whole message */
    uint32_t read_slack; /* numbers that the last RDMA READ request may have used up */
    uint64_t origin;     /* where this run of numbers began */
    uint64_t owed_bytes; /* credited for a gap that then proved smaller, and taken from later payload */
    ft_holes *holes;     /* NULL until a packet is out of order */
} ft_sequence;

/* What one packet adds to its flow. */
typedef struct {
    uint64_t new_bytes;  /* its own, and those of any packets skipped before it */
    uint64_t first, end; /* the positions that it is the first to reach; equal if none */
    uint64_t late_at;    /* its own position, if it came late and was not seen before; else 0 */
} ft_advance;

/* How many positions lie between the highest seen and the packet: 0 for the next, and less for an earlier one. */
int64_t ft_sequence_lead(const ft_sequence *s, const ft_packet *p);

/* Whether the packet lies past all that was seen, and so cannot be a copy. */
bool ft_sequence_is_ahead(const ft_sequence *s, const ft_packet *p);

/* Whether all of the packet was seen before. */
bool ft_sequence_has_seen(const ft_sequence *s, const ft_packet *p);

/* `idle_ns` is the time since the flow's last packet. False when memory runs out. */
bool ft_sequence_add(ft_sequence *s, const ft_packet *p, int64_t idle_ns, ft_tally *tally, ft_advance *advance);

/* Counts what is still missing as missed, and frees the holes. */
void ft_sequence_close(ft_sequence *s, ft_losses *losses);

#endif
