/* The counts that account for every record. All are sums, so two tallies merge by adding. */
#ifndef FT_INPUT_FLOW_TALLY_H
#define FT_INPUT_FLOW_TALLY_H

#include "input/decode/packet.h"
#include "trace/count.h"

/* What sequence numbers reveal, in payload bytes. */
typedef struct {
    ft_count missed;   /* skipped and never seen: the receiver got them, the capture did not */
    ft_count late;     /* skipped and seen later: reordered, or lost before the tap and sent again */
    ft_count repeated; /* seen, and sent again: lost after the tap */
} ft_losses;

enum { FT_MAX_UNKNOWN_KINDS = 16 };

typedef struct {
    uint64_t packets;
    uint16_t code; /* a link type or an EtherType */
    uint8_t fate;
} ft_unknown_kind;

/* A port whose datagrams look like a protocol that is not usual there. */
typedef struct {
    uint64_t flows;
    ft_udp_port port;
} ft_hint;

enum { FT_MAX_HINTS = 16 };

typedef struct {
    ft_count fates[FT_FATE_COUNT];         /* of records: they add up to the trace's totals */
    ft_count protocols[FT_PROTOCOL_COUNT]; /* of frames in flows */
    uint64_t tunnels[FT_TUNNEL_COUNT];
    uint64_t rdma_ops[FT_RDMA_OP_COUNT];
    ft_unknown_kind unknown[FT_MAX_UNKNOWN_KINDS]; /* the first kinds met */
    ft_hint hints[FT_MAX_HINTS];                   /* likewise */
    ft_losses losses;

    uint64_t congested, truncated, shallow, offloaded, fragments; /* packets */
    uint64_t mirror_lost;                                         /* gaps in ERSPAN's own sequence numbers */
    uint64_t switch_timed;                                        /* packets whose time is the switch's */
    uint64_t samples, samples_unused, samples_lost;
    uint64_t flows, one_sided_flows, evicted_flows, translated_flows, sequence_restarts;
    uint64_t rdma_setups;  /* TCP connections that NCCL opened to exchange queue pair numbers */
    uint64_t flow_exports; /* datagrams of IPFIX or NetFlow */
} ft_tally;

static inline void ft_tally_hint(ft_tally *tally, ft_udp_port port, uint64_t flows) {
    for (ft_hint *hint = tally->hints; hint < tally->hints + FT_MAX_HINTS; hint++) {
        if (hint->flows && hint->port.number != port.number) continue;
        *hint = (ft_hint){hint->flows + flows, port};
        return;
    }
}

#endif
