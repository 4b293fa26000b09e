#include "input/flow/nat.h"

#include "base/array.h"
#include "base/random.h"

#include <stdlib.h>

void ft_nat_clear(ft_nat *nat) {
    free(nat->translations);
    ft_map_clear(&nat->by_fingerprint);
    *nat = (ft_nat){0};
}

void ft_nat_undo(const ft_nat *nat, const ft_flow_table *table, ft_flow_key *key) {
    const uint32_t at = nat->count ? ft_map_get(&nat->by_fingerprint, ft_fingerprint(&table->salt, key)) : FT_NONE;
    if (at != FT_NONE) *key = nat->translations[at].key;
}

/* Whether the packet can be one of `other`'s on the far side of a NAT. A NAT is a router, so it lowers the TTL. TCP's
 * numbers identify a packet. Different datagrams can look alike, so one end of a datagram must also be unchanged. */
static bool is_translated(const ft_flow *other, const ft_packet *p) {
    enum { MAX_HOPS = 16 };
    const ft_flow_key *a = &other->key, *b = &p->key;
    const int hops = abs(other->hop_limit - ft_hop_limit(p));
    if (a->protocol != b->protocol || a->family != b->family || hops == 0 || hops > MAX_HOPS) return false;
    const bool same_src = memcmp(a->src, b->src, sizeof a->src) == 0,
               same_dst = memcmp(a->dst, b->dst, sizeof a->dst) == 0;
    if (same_src && same_dst && a->channel == b->channel) return false;
    if (b->protocol == FT_PROTOCOL_TCP) return true;
    return (same_src && a->channel >> 16 == b->channel >> 16) ||
           (same_dst && (uint16_t)a->channel == (uint16_t)b->channel);
}

static const int64_t WINDOW_NS = 10000000;

/* Finds the flow that has just shown the same TCP segment. Both sides of a NAT appear at the same time, so only a few
 * of a flow's first packets are looked for. */
static ft_flow *find_segment(const ft_recent *recent, const ft_flow_table *table, const ft_flow *own,
                             const ft_packet *p) {
    enum { LAST_PACKET = 16, MAX_PACKETS = 256, MAX_CANDIDATES = 4 };
    const uint64_t packets = own ? own->packets : 0;
    if (packets > LAST_PACKET || (packets & (packets - 1)) != 0 || p->is & FT_IS_SHALLOW) return NULL;
    int candidates = 0;
    for (uint64_t back = 1; back <= MAX_PACKETS && back <= recent->added && candidates < MAX_CANDIDATES; back++) {
        const ft_recent_packet *seen = &recent->ring[(recent->added - back) % FT_RECENT_PACKETS];
        if (p->time_ns - seen->time_ns > WINDOW_NS) break;
        if (seen->digest != p->digest || seen->ip_id != p->ip_id || (own && seen->flow == own->id)) continue;
        ft_flow *other = ft_flow_by_id(table, seen->flow);
        if (other && is_translated(other, p)) return other;
        candidates++;
    }
    return NULL;
}

/* UDP's checksum without the addresses and ports in it, which leaves a sum of the whole payload. */
static uint32_t payload_sum(const ft_packet *p) {
    const uint8_t *udp = p->payload - 8, *addresses = p->ip + (p->ip[0] >> 4 == 4 ? 12 : 8);
    uint32_t sum = ft_be16(udp + 6);
    if (sum == 0) return 0;
    for (size_t at = 0; at < (p->ip[0] >> 4 == 4 ? 8 : 32); at += 2) sum += ft_be16(addresses + at);
    return (sum + ft_be16(udp) + ft_be16(udp + 2)) % UINT16_MAX + 1;
}

/* A hash of the fields that NAT leaves unchanged. It is 0 for a packet with too few of them, and for the transports
 * whose checksums forbid translation. */
static uint64_t invariant_hash(const ft_packet *p) {
    if (!p->ip || p->is & (FT_IS_SHALLOW | FT_IS_LATER_FRAGMENT)) return 0;
    const uint64_t size = (uint64_t)p->payload_bytes << 16 | p->ip_id;
    if (p->key.protocol == FT_PROTOCOL_WIREGUARD || p->key.protocol == FT_PROTOCOL_ESP)
        return ft_mix(ft_mix(p->digest) + size) | 1;
    if (p->key.protocol != FT_PROTOCOL_UDP) return 0;
    const uint64_t start = p->payload_bytes >= 8 && p->captured_end - p->payload >= 8 ? ft_be64(p->payload) : 0;
    const uint32_t sum = payload_sum(p);
    return p->ip_id || sum ? ft_mix(ft_mix(ft_mix(start) + sum) + size) | 1 : 0;
}

void ft_nat_note(ft_nat *nat, const ft_flow *flow, const ft_packet *p) {
    const uint64_t hash = invariant_hash(p);
    if (hash)
        nat->datagrams[hash / 2 % FT_RECENT_DATAGRAMS] =
            (ft_recent_datagram){hash, p->time_ns, flow->id, ft_hop_limit(p)};
}

/* Two senders' datagrams can be alike by chance. So each is looked for, and two flows are joined only if most are
 * alike. */
static ft_flow *find_datagram(const ft_nat *nat, const ft_flow_table *table, const ft_flow *own, const ft_packet *p,
                              bool *proven) {
    enum { MIN_MATCHES = 4 };
    const uint64_t hash = invariant_hash(p);
    const ft_recent_datagram *seen = &nat->datagrams[hash / 2 % FT_RECENT_DATAGRAMS];
    if (!hash || seen->hash != hash || llabs(p->time_ns - seen->time_ns) > WINDOW_NS ||
        seen->hop_limit == ft_hop_limit(p))
        return NULL;
    ft_flow *other = ft_flow_by_id(table, seen->flow);
    if (!other || other == own) return other;
    if (!is_translated(other, p)) return NULL;
    *proven = ++other->translated_packets >= MIN_MATCHES && other->translated_packets > other->packets / 2;
    return other;
}

ft_flow *ft_nat_find_original(const ft_nat *nat, const ft_recent *recent, const ft_flow_table *table,
                              const ft_flow *own, const ft_packet *p, bool *proven) {
    if (p->key.protocol != FT_PROTOCOL_TCP) return find_datagram(nat, table, own, p, proven);
    ft_flow *other = find_segment(recent, table, own, p);
    *proven = other;
    return other;
}

static bool add(ft_nat *nat, uint64_t fingerprint, const ft_flow_key *true_key) {
    if (!FT_RESERVE(nat->translations, nat->capacity, nat->count + 1)) return false;
    const uint32_t at = ft_map_intern(&nat->by_fingerprint, fingerprint, (uint32_t)nat->count);
    if (at == FT_NONE) return false;
    nat->translations[at] = (ft_translation){fingerprint, *true_key};
    nat->count += at == nat->count;
    return true;
}

bool ft_nat_forget(ft_nat *nat, const ft_flow_table *table) {
    ft_nat kept = {.count = 0};
    bool added = true;
    for (size_t i = 0; i < nat->count && added; i++)
        if (ft_flow_find(table, &nat->translations[i].key))
            added = add(&kept, nat->translations[i].fingerprint, &nat->translations[i].key);
    ft_nat_clear(nat);
    *nat = kept;
    return added;
}

bool ft_nat_learn(ft_nat *nat, const ft_flow_table *table, const ft_flow *other, const ft_packet *p,
                  ft_flow_key *true_key) {
    if (nat->count >= (size_t)4 * FT_MAX_FLOWS && !ft_nat_forget(nat, table)) return false;
    const bool other_is_before = other->hop_limit > ft_hop_limit(p);
    const ft_flow_key *before = other_is_before ? &other->key : &p->key,
                      *after = other_is_before ? &p->key : &other->key;
    *true_key = *before;
    memcpy(true_key->dst, after->dst, sizeof true_key->dst);
    true_key->channel = (before->channel & 0xFFFF0000U) | (after->channel & 0xFFFFU);
    return (memcmp(before, true_key, sizeof *true_key) == 0 ||
            add(nat, ft_fingerprint(&table->salt, before), true_key)) &&
           (memcmp(after, true_key, sizeof *true_key) == 0 || add(nat, ft_fingerprint(&table->salt, after), true_key));
}
