#include "flow/recent.h"

#include <stdlib.h>

enum { LONGEST_CHAIN = 32 };

static size_t chain_of(uint32_t flow, uint64_t marks, uint16_t ip_id) {
    const uint64_t sum = marks * 0xBF58476D1CE4E5B9U + ((uint64_t)flow << 16 | ip_id) * 0x9E3779B97F4A7C15U;
    return sum / (UINT64_MAX / FT_RECENT_PACKETS + 1);
}

static void catch_up(ft_recent *r) {
    if (r->added - r->indexed > FT_RECENT_PACKETS) r->indexed = r->added - FT_RECENT_PACKETS;
    for (uint64_t number = r->indexed, end = r->added; number < end; number++) {
        const ft_sighting *s = &r->ring[number % FT_RECENT_PACKETS];
        uint32_t *newest = &r->newest[chain_of(s->flow, s->marks, s->ip_id)];
        r->older[number % FT_RECENT_PACKETS] = *newest;
        *newest = (uint32_t)number + 1;
    }
    r->indexed = r->added;
}

const ft_sighting *ft_recent_find(ft_recent *r, uint32_t flow, const ft_packet *p, int64_t window_ns) {
    catch_up(r);
    uint32_t number = r->newest[chain_of(flow, p->marks, p->ip_id)];
    for (int step = 0; step < LONGEST_CHAIN && number && (uint32_t)r->added - number < FT_RECENT_PACKETS; step++) {
        const size_t slot = (number - 1) % FT_RECENT_PACKETS;
        const ft_sighting *s = &r->ring[slot];
        if (s->marks == p->marks && s->flow == flow && s->ip_id == p->ip_id)
            return llabs(p->time_ns - s->time_ns) <= window_ns ? s : NULL;
        number = r->older[slot];
    }
    return NULL;
}
