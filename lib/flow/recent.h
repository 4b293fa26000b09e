/* The latest packets, for knowing a mirror's second copy of one.
 *
 * A packet that moves its flow forward cannot be a copy, and nearly all do. So packets are only appended to a ring,
 * each with a link to its flow's packet before. A rare search follows those links, and for frequent ones the ring is
 * indexed. */
#ifndef FT_FLOW_RECENT_H
#define FT_FLOW_RECENT_H

#include "decode/packet.h"

enum { FT_RECENT_PACKETS = 1 << 16 };

typedef struct {
    uint64_t marks;
    int64_t time_ns;
    uint32_t flow;
    uint16_t ip_id, tap;
} ft_sighting;

typedef struct {
    uint64_t added, indexed;
    uint64_t walked; /* links followed; the ring is indexed rather than let it pass `added` */
    ft_sighting ring[FT_RECENT_PACKETS];

    /* Chains from newer to older, by the low bits of `added` just after each was added: of a flow, and of a hash. */
    uint32_t earlier[FT_RECENT_PACKETS];
    uint32_t newest[FT_RECENT_PACKETS], older[FT_RECENT_PACKETS];
} ft_recent;

static inline ft_sighting ft_sighting_of(uint32_t flow, const ft_packet *p) {
    return (ft_sighting){p->marks, p->time_ns, flow, p->ip_id, p->tap};
}

/* `latest` is the head of the flow's chain, and starts as 0. */
static inline void ft_recent_add(ft_recent *r, uint32_t *latest, ft_sighting sighting) {
    const uint64_t number = r->added++;
    r->ring[number % FT_RECENT_PACKETS] = sighting;
    r->earlier[number % FT_RECENT_PACKETS] = *latest;
    *latest = (uint32_t)number + 1;
}

/* The latest sighting of the same packet no more than `window_ns` away, or NULL. */
const ft_sighting *ft_recent_find(ft_recent *r, uint32_t latest, ft_sighting sought, int64_t window_ns);

#endif
