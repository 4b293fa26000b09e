/* A packet train: a transfer, with the details that are needed to write out its packets. */
#ifndef FT_SIM_PACKETS_TRAIN_H
#define FT_SIM_PACKETS_TRAIN_H

#include <fabtap/trace.h>

typedef enum { FT_CARRIER_ROCE, FT_CARRIER_INFINIBAND, FT_CARRIER_TCP } ft_carrier;

typedef enum {
    FT_TRAIN_MESSAGE, /* an RDMA write with immediate data, or bytes of a TCP stream */
    FT_TRAIN_WRITE,   /* an RDMA write without */
    FT_TRAIN_ACK,
    FT_TRAIN_NAK,   /* RDMA's request for a repeat, or TCP's repeated acknowledgement */
    FT_TRAIN_CNP,   /* RoCEv2 congestion notification */
    FT_TRAIN_PAUSE, /* priority flow control, from `src` to its switch */
    FT_TRAIN_SFLOW, /* a datagram of counters, from `src` to a collector */
    FT_TRAIN_REPLAY /* any transfer of a trace: only its summary of sizes is known */
} ft_train_kind;

/* A packet's encryption. From FT_ENCRYPTION_ESP on, the whole packet is encapsulated. */
typedef enum {
    FT_ENCRYPTION_UNSEEN,
    FT_ENCRYPTION_NONE,
    FT_ENCRYPTION_TLS,
    FT_ENCRYPTION_ESP,
    FT_ENCRYPTION_WIREGUARD,
    FT_ENCRYPTION_PSP,
    FT_ENCRYPTION_MACSEC
} ft_encryption;

/* The first bytes of a TCP message, as a capture shows them. */
typedef enum {
    FT_PREAMBLE_NONE,
    FT_PREAMBLE_FLOATS, /* a size, and gradients among which some are 0 */
    FT_PREAMBLE_GLOO,
    FT_PREAMBLE_HTTP,
    FT_PREAMBLE_STORE,
    FT_PREAMBLE_TLS,
    FT_PREAMBLE_INT
} ft_preamble_kind;

/* How a message is cut into packets. */
typedef struct {
    uint64_t bytes;
    uint16_t segment_bytes; /* the payload of a full packet */
    uint8_t carrier, kind;
} ft_message;

/* Sequence numbers are assigned later, when the packets are written in order. */
typedef struct {
    ft_transfer transfer; /* flows 2n and 2n + 1 are the two directions of one connection */
    ft_message message; /* for an RDMA acknowledgement, `bytes` counts the packets that it adds; for TCP's NAK, what is
                           missing */
    uint32_t first_packet; /* of the message; a loss splits a message into several trains */
    uint16_t repeated; /* how many of its first packets are retransmissions; for a NAK, how many packets it asks for */
    bool congested;    /* ECN marks its packets */
    bool best_effort;  /* RoCE with DSCP 0 */
    uint8_t encryption, preamble;
} ft_wire_train;

/* The totals of some packets. A zeroed struct is empty. */
typedef struct {
    uint64_t packets, full_packets, wire_bytes;
    uint16_t largest, smallest;
} ft_packet_sum;

static inline uint64_t ft_divide_up(uint64_t a, uint64_t b) { return (a + b - 1) / b; }

static inline uint64_t ft_message_packets(ft_message m) {
    return m.bytes <= m.segment_bytes ? 1 : ft_divide_up(m.bytes, m.segment_bytes);
}

/* The payload of one packet of a message, and its length on the wire without the FCS. */
uint32_t ft_packet_payload(ft_message message, uint64_t index);
uint16_t ft_packet_bytes(ft_message message, uint64_t index);

/* The length of an acknowledgement, notification or pause frame. */
uint16_t ft_signal_bytes(ft_carrier carrier, ft_train_kind kind);

/* The bytes that encryption adds to each packet. */
uint16_t ft_encryption_bytes(ft_encryption encryption);

void ft_tally_packets(ft_packet_sum *tally, uint16_t wire_bytes, uint64_t count);
/* Adds packets [first, end) of a message, `times` times. */
void ft_sum_message(ft_packet_sum *tally, ft_message message, uint64_t first, uint64_t end, uint64_t times);

#endif
