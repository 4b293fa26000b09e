/* The sampled packets and the port counters in an sFlow version 5 datagram (sflow.org/sflow_version_5.txt). */
#ifndef FT_INPUT_DECODE_SFLOW_H
#define FT_INPUT_DECODE_SFLOW_H

#include "base/cursor.h"
#include "input/decode/packet.h"

enum { FT_MAX_SAMPLING_RATE = 1 << 24 };

typedef struct {
    ft_record frame; /* its time and tap are the datagram's */
    uint64_t port;   /* a hash of the agent and the port that was sampled */
    uint32_t view;   /* a hash of the switch, and whether the packet was coming in or going out; never 0 or FT_NONE */
    uint32_t rate;   /* that the agent states */
    uint32_t sequence, pool, drops; /* the port's running counts: of samples sent, of packets, and of samples dropped */
    uint32_t packets;               /* that it stands for, which flow/samplers.h works out */
} ft_sample;

#define FT_SFLOW_UNKNOWN_BYTES UINT64_MAX

/* The running totals of one physical port. */
typedef struct {
    int64_t time_ns;                     /* of the datagram */
    uint64_t port;                       /* a hash of the agent's address and `if_index` */
    uint64_t received_bytes, sent_bytes; /* FT_SFLOW_UNKNOWN_BYTES if the agent lacks that counter */
    uint32_t if_index;
    ft_family agent_family;
    uint8_t agent[16];
    ft_cursor name; /* the port's ifName, in the datagram; empty if the agent does not send it */
} ft_counter_sample;

typedef struct {
    uint64_t identity;   /* tells the datagram from every other */
    uint32_t unreadable; /* samples so far that were cut off, or had no packet header that can be decoded */

    const ft_packet *datagram;
    ft_cursor c;
    uint64_t address, agent; /* hashes: of the switch, and of its sub-agent too */
    ft_cursor agent_address;
    uint32_t samples_left;
} ft_sflow;

/* For a packet whose fate is FT_FATE_SFLOW. */
ft_sflow ft_sflow_open(const ft_packet *datagram);

/* Each of these goes through the datagram's samples of one kind, skips all others, and gives false after the last. Use
 * a separate copy of `s` for each kind. */
bool ft_sflow_next(ft_sflow *s, ft_sample *sample);
bool ft_sflow_next_counters(ft_sflow *s, ft_counter_sample *sample);

#endif
