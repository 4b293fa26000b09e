/* The latest packets, kept in order to recognise a mirror's second copy of one.
 *
 * A packet that advances its flow cannot be a copy, and nearly all packets do. So packets are only appended to a ring,
 * each with a link to the previous packet of its flow. While searches are rare they follow those links. Once they are
 * frequent, the ring gets a hash index. */
#ifndef FT_INPUT_FLOW_RECENT_H
#define FT_INPUT_FLOW_RECENT_H

#include "input/decode/packet.h"

enum { FT_RECENT_PACKETS = 1 << 16 };

typedef struct {
    uint64_t digest;
    int64_t time_ns;
    uint16_t ip_id, tap;
    uint32_t flow;
} ft_recent_packet;

typedef struct {
    ft_recent_packet ring[FT_RECENT_PACKETS];

    /* Chains from newer packets to older ones: `earlier` by flow, and `newest` and `older` by hash. A link is the low
     * bits of `added` just after its packet was added. The links lie outside the ring, so that a walk need not load
     * each packet. */
    uint32_t earlier[FT_RECENT_PACKETS];
    uint32_t newest[FT_RECENT_PACKETS], older[FT_RECENT_PACKETS];

    uint64_t added, indexed;
    uint64_t walked; /* links followed; the index is used once this reaches `added` */
} ft_recent;

static inline ft_recent_packet ft_recent_packet_of(uint32_t flow, const ft_packet *p) {
    return (ft_recent_packet){p->digest, p->time_ns, p->ip_id, p->tap, flow};
}

/* The slot for the next packet. `latest` is the head of the flow's chain, and starts as 0. `added` points to the ring's
 * count, or to a copy that will be written back. */
static inline ft_recent_packet *ft_recent_next(ft_recent *r, uint64_t *added, uint32_t *latest) {
    const size_t slot = *added % FT_RECENT_PACKETS;
    r->earlier[slot] = *latest;
    *added += 1;
    *latest = (uint32_t)*added;
    return &r->ring[slot];
}

static inline void ft_recent_add(ft_recent *r, uint32_t *latest, ft_recent_packet packet) {
    *ft_recent_next(r, &r->added, latest) = packet;
}

/* The latest copy of the same packet that is at most `window_ns` away, or NULL. */
const ft_recent_packet *ft_recent_find(ft_recent *r, uint32_t latest, ft_recent_packet sought, int64_t window_ns);

#endif
