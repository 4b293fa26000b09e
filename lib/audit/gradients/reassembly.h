/* Puts the packets of one direction of a connection back in order, through retransmission, reordering and duplicates.
 *
 * The usual libraries follow TCP alone, and decode the packets themselves. This follows RDMA too, and takes packets
 * that fabtap has already taken out of their tunnels. */
#ifndef FT_AUDIT_GRADIENTS_REASSEMBLY_H
#define FT_AUDIT_GRADIENTS_REASSEMBLY_H

#include "base/cursor.h"

#include <stdbool.h>

/* An RDMA packet takes this many sequence numbers, so that its 24 bits wrap as TCP's 32 do. */
enum { FT_PSN_SPAN = 256 };

/* A packet's payload, and its place in the sequence. */
typedef struct {
    uint32_t sequence, span; /* for TCP the span is `bytes` */
    uint32_t bytes;
    ft_cursor captured; /* fewer than `bytes` if the snap length cut it */
    int64_t time_ns;
    uint32_t message_bytes; /* this field and the next two are those of ft_packet, for RDMA */
    uint16_t is;
    uint8_t rdma_op;
} ft_payload_piece;

/* Takes each piece once, in order. `skipped` counts the sequence numbers before it that the capture lacks. */
typedef struct {
    void (*take)(void *context, const ft_payload_piece *piece, uint32_t skipped);
    void *context;
    size_t *waiting_bytes; /* in all reassemblies, which share one limit */
} ft_piece_sink;

/* A zeroed struct starts at the first piece. */
typedef struct {
    bool started;
    uint32_t next;
    struct ft_waiting_piece *first, *last; /* the pieces beyond a hole, in order */
    size_t waiting_count;
    int64_t hole_ns; /* when the first hole was noticed */
} ft_reassembly;

/* False when memory runs out. */
bool ft_reassembly_add(ft_reassembly *r, ft_payload_piece piece, const ft_piece_sink *sink);

/* Stops waiting for bytes that the receiver has, since nobody will send them again. */
void ft_reassembly_acknowledge(ft_reassembly *r, uint32_t ack, int64_t time_ns, const ft_piece_sink *sink);

/* Stops waiting for anything. */
void ft_reassembly_flush(ft_reassembly *r, const ft_piece_sink *sink);

/* Frees the pieces that wait, without passing them on. */
void ft_reassembly_clear(ft_reassembly *r);

#endif
