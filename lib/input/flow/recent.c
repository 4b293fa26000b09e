#include "input/flow/recent.h"

#include <stdlib.h>

enum { LONGEST_CHAIN = 32 };

static size_t chain_of(uint32_t flow, uint64_t digest, uint16_t ip_id) {
    const uint64_t sum = digest * 0xBF58476D1CE4E5B9U + ((uint64_t)flow << 16 | ip_id) * 0x9E3779B97F4A7C15U;
    return sum / (UINT64_MAX / FT_RECENT_PACKETS + 1);
}

static void catch_up(ft_recent *r) {
    if (r->added - r->indexed > FT_RECENT_PACKETS) r->indexed = r->added - FT_RECENT_PACKETS;
    for (uint64_t number = r->indexed, end = r->added; number < end; number++) {
        const ft_recent_packet *s = &r->ring[number % FT_RECENT_PACKETS];
        uint32_t *newest = &r->newest[chain_of(s->flow, s->digest, s->ip_id)];
        r->older[number % FT_RECENT_PACKETS] = *newest;
        *newest = (uint32_t)number + 1;
    }
    r->indexed = r->added;
}

static bool is_kept(const ft_recent *r, uint32_t number) {
    return number && (uint32_t)r->added - number < FT_RECENT_PACKETS;
}

static bool is_same(const ft_recent_packet *a, const ft_recent_packet *b) {
    return a->digest == b->digest && a->flow == b->flow && a->ip_id == b->ip_id;
}

static const ft_recent_packet *look_up(ft_recent *r, const ft_recent_packet *sought) {
    catch_up(r);
    uint32_t number = r->newest[chain_of(sought->flow, sought->digest, sought->ip_id)];
    for (int step = 0; step < LONGEST_CHAIN && is_kept(r, number); step++) {
        const size_t slot = (number - 1) % FT_RECENT_PACKETS;
        if (is_same(&r->ring[slot], sought)) return &r->ring[slot];
        number = r->older[slot];
    }
    return NULL;
}

static const ft_recent_packet *walk_back(ft_recent *r, uint32_t number, const ft_recent_packet *sought,
                                         int64_t window_ns) {
    for (; is_kept(r, number); r->walked++) {
        const size_t slot = (number - 1) % FT_RECENT_PACKETS;
        if (is_same(&r->ring[slot], sought)) return &r->ring[slot];
        if (sought->time_ns - r->ring[slot].time_ns > 2 * window_ns) break; /* times may be a little out of order */
        if (r->walked == r->added) return look_up(r, sought);
        number = r->earlier[slot];
    }
    return NULL;
}

const ft_recent_packet *ft_recent_find(ft_recent *r, uint32_t latest, ft_recent_packet sought, int64_t window_ns) {
    const ft_recent_packet *found = walk_back(r, latest, &sought, window_ns);
    return found && llabs(sought.time_ns - found->time_ns) <= window_ns ? found : NULL;
}
