/* The headers of one packet of a train. */
#ifndef FT_SIM_PACKETS_FRAME_H
#define FT_SIM_PACKETS_FRAME_H

#include "sim/packets/train.h"

enum { FT_FRAME_CAPACITY = 128 };

typedef struct {
    uint8_t ipv4[4], ipv6[16];
    bool has_ipv6; /* both forms are always filled, but this says which is the host's own */
    uint16_t lid;
    uint16_t mac_prefix; /* the first two bytes of its Ethernet address, which ends with `ipv4` */
} ft_endpoint;

/* Flows 2n and 2n + 1. A zeroed struct is a connection that has sent nothing. */
typedef struct {
    uint32_t next[2];                      /* the sequence number of each direction's next new packet or byte */
    uint32_t acknowledged[2], messages[2]; /* of each direction's RDMA writes: the packets, and the messages */
    uint32_t encrypted[2];                 /* packets under each direction's key */
    uint16_t datagrams[2];                 /* IPv4's identification, which tells a repeat from a mirror's duplicate */
} ft_connection;

typedef struct {
    uint8_t bytes[FT_FRAME_CAPACITY];
    uint32_t captured_bytes, wire_bytes;
} ft_frame;

/* From a name that is an IP address or "lid-N"; otherwise the addresses are made up from `number`. */
ft_endpoint ft_endpoint_of(const char *name, uint32_t number, uint32_t origin);

/* Builds packet `index` of a train, and moves the connection on. Packets must be built in the order of the wire. */
void ft_frame_build(ft_frame *frame, const ft_wire_train *train, uint32_t index, int64_t time_ns,
                    const ft_endpoint *hosts, ft_connection *connection);

#endif
