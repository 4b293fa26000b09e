/* Facts are sums, so the duplicates in them cannot be picked out. Instead the facts about each pair of hosts are scaled
 * by the share of the pair's traffic that the part kept. */
#include "trace/merge/tap_flow.h"

typedef struct {
    double bytes, copied;
    double carried[2]; /* rounding errors so far, so that many small counts are scaled too */
} pair_share;

typedef struct {
    ft_map *by_hosts;
    pair_share *at;
    uint32_t most; /* at most one pair for each flow; in a malformed file the last entry takes the rest */
    ft_arena *arena;
} shares;

static pair_share *share_of(shares s, const ft_transfer *t) {
    const uint32_t fresh = s.by_hosts->count < s.most ? (uint32_t)s.by_hosts->count : s.most;
    const uint32_t pair = ft_map_intern(s.by_hosts, ft_pair_key(t->src, t->dst), fresh);
    return ft_arena_require(s.arena, pair == FT_NONE ? NULL : &s.at[pair]);
}

static void discount(uint64_t *amount, double kept, double *carried) {
    const double exact = (double)*amount * kept + *carried;
    if (exact + 0.5 < (double)*amount) *amount = exact > 0 ? (uint64_t)(exact + 0.5) : 0;
    *carried = exact - (double)*amount;
}

static uint32_t host_of(const ft_part *part, uint32_t word) {
    return word ? ft_trace_find_host(part->trace, ft_part_word(part, word)) : FT_NONE;
}

void ft_discount_facts(ft_part *part, ft_tap_flow *const *tap_flows, ft_map *spare, ft_arena *arena) {
    const shares s = {spare, FT_NEW(arena, pair_share, part->flow_count + 1), part->flow_count, arena};
    for (uint32_t flow = 0; flow < part->flow_count; flow++) {
        const ft_tap_flow *tf = tap_flows[flow];
        if (!tf) continue;
        pair_share *pair = share_of(s, tf->rows.at[0]);
        pair->bytes += (double)tf->wire_bytes;
        pair->copied += (double)tf->copies.bytes;
    }
    for (size_t i = 0; i < part->trace->count; i++) {
        const ft_transfer *t = &part->trace->transfers[i];
        if (!ft_is_dropped(t) && !tap_flows[t->flow]) share_of(s, t)->bytes += (double)t->wire_bytes;
    }
    for (size_t i = 0; i < part->fact_count; i++) {
        ft_part_fact *fact = &part->facts[i];
        const uint32_t at = ft_map_get(spare, ft_pair_key(host_of(part, fact->src), host_of(part, fact->dst)));
        if (at == FT_NONE || !(s.at[at].copied > 0 && s.at[at].bytes > 0)) continue;
        const double kept = 1 - s.at[at].copied / s.at[at].bytes;
        discount(&fact->count, kept, &s.at[at].carried[fact->bytes > 0]);
        discount(&fact->bytes, kept, &(double){0});
    }
    ft_map_clear(spare);
}
