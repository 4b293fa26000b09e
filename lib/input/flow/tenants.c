#include "input/flow/tenants.h"

#include "base/array.h"
#include "base/random.h"
#include "input/flow/hosts.h"

#include <stdlib.h>
#include <string.h>

void ft_tenants_clear(ft_tenants *t) {
    free(t->networks);
    free(t->uses);
    free(t->votes);
    ft_map_clear(&t->networks_by_id);
    ft_map_clear(&t->uses_by_address);
    ft_map_clear(&t->votes_by_networks);
    ft_map_clear(&t->pairs);
    *t = (ft_tenants){0};
}

static ft_known_network *find_network(const ft_tenants *t, ft_network id) {
    const uint32_t at = ft_map_get(&t->networks_by_id, id);
    return at == FT_NONE ? NULL : &t->networks[at];
}

static uint64_t key_of_networks(ft_network a, ft_network b) { return a < b ? ft_mix(a) + b : ft_mix(b) + a; }

bool ft_show_same_traffic(const ft_tenants *t, ft_network a, ft_network b) {
    const uint32_t at = ft_map_get(&t->votes_by_networks, key_of_networks(a, b));
    return at != FT_NONE && t->votes[at].score > 0;
}

static bool differ(const ft_tenants *t, const ft_known_network *a, const ft_known_network *b) {
    return a != b && a->has_own_tenant && b->has_own_tenant && !ft_show_same_traffic(t, a->id, b->id);
}

bool ft_hold_different_tenants(const ft_tenants *t, ft_network a, ft_network b) {
    const ft_known_network *first = find_network(t, a), *second = find_network(t, b);
    return first && second && differ(t, first, second);
}

static ft_network choose_tenant(const ft_tenants *t, const ft_address_use *first, const ft_address_use *use);

/* Chooses tenants afresh for the addresses that these networks use. */
static bool regroup(ft_tenants *t, ft_network a, ft_network b) {
    bool changed = false;
    for (uint32_t i = 0; i < t->use_count; i++) {
        const ft_address_use *first = &t->uses[i];
        bool touched = false;
        for (uint32_t at = first->is_first ? i : FT_NONE; at != FT_NONE; at = t->uses[at].next) {
            ft_address_use *use = &t->uses[at];
            touched |= t->networks[use->network].id == a || t->networks[use->network].id == b;
            const ft_network tenant = touched ? choose_tenant(t, first, use) : use->tenant;
            changed |= tenant != use->tenant;
            use->tenant = tenant;
        }
    }
    return changed;
}

static bool either_has_a_tenant(const ft_tenants *t, ft_network a, ft_network b) {
    const ft_known_network *first = find_network(t, a), *second = find_network(t, b);
    return first && second && (first->has_own_tenant || second->has_own_tenant);
}

/* Two jobs can start with identical packets, so an early score can fall back to 0. A score that has held for a second
 * is final, so that a burst of retransmissions, which vote against, cannot undo it. */
bool ft_tenants_vote(ft_tenants *t, ft_network a, ft_network b, bool same, int64_t time_ns, bool *regrouped) {
    enum { HIGHEST_SCORE = 256, SETTLED_AFTER_NS = 1000000000 };
    if (t->vote_count == FT_MAX_ADDRESS_USES) return true;
    if (!FT_RESERVE(t->votes, t->vote_capacity, t->vote_count + 1)) return false;
    const uint32_t at = ft_map_intern(&t->votes_by_networks, key_of_networks(a, b), (uint32_t)t->vote_count);
    if (at == FT_NONE) return false;
    ft_votes *votes = &t->votes[at];
    if (at == t->vote_count) t->votes[t->vote_count++] = (ft_votes){0};
    const bool was_even = votes->score == 0;
    if (was_even) votes->first_ns = time_ns;
    if (same && votes->score < HIGHEST_SCORE) votes->score++;
    if (!same && votes->score > 0 && !votes->settled) votes->score--;
    votes->settled |= votes->score == HIGHEST_SCORE && time_ns - votes->first_ns >= SETTLED_AFTER_NS;
    *regrouped = was_even != (votes->score == 0) && either_has_a_tenant(t, a, b) && regroup(t, a, b);
    return true;
}

const ft_address_use *ft_first_use(const ft_tenants *t, ft_family family, const uint8_t address[16]) {
    const uint32_t at = ft_map_get(&t->uses_by_address, ft_address_hash(family, address));
    return at == FT_NONE ? NULL : &t->uses[at];
}

ft_network ft_tenant_of(const ft_tenants *t, ft_family family, const uint8_t address[16], ft_network network) {
    for (const ft_address_use *c = ft_first_use(t, family, address); c; c = ft_next_use(t, c))
        if (t->networks[c->network].id == network) return c->tenant;
    return 0;
}

static bool can_join(const ft_tenants *t, const ft_address_use *first, const ft_address_use *use, ft_network tenant) {
    for (const ft_address_use *c = first; c != use; c = &t->uses[c->next])
        if (c->tenant == tenant && differ(t, &t->networks[c->network], &t->networks[use->network])) return false;
    return true;
}

/* A use joins the tenant of an earlier use that shows the same traffic, or else the first tenant that it is not known
 * to differ from. */
static ft_network choose_tenant(const ft_tenants *t, const ft_address_use *first, const ft_address_use *use) {
    const ft_known_network *own = &t->networks[use->network];
    if (use == first) return 0;
    for (const ft_address_use *c = first; c != use; c = &t->uses[c->next])
        if (ft_show_same_traffic(t, t->networks[c->network].id, own->id)) return c->tenant;
    for (const ft_address_use *c = first; c != use; c = &t->uses[c->next])
        if (!differ(t, &t->networks[c->network], own) && can_join(t, first, use, c->tenant)) return c->tenant;
    return own->id ? own->id : FT_UNTAGGED_TENANT;
}

/* `*claim` is FT_NONE past a limit. */
static bool add_use(ft_tenants *t, ft_family family, const uint8_t address[16], uint32_t network, uint32_t *use) {
    *use = FT_NONE;
    if (t->use_count == FT_MAX_ADDRESS_USES) return true;
    if (!FT_RESERVE(t->uses, t->use_capacity, t->use_count + 1)) return false;
    const uint32_t fresh = (uint32_t)t->use_count;
    const uint32_t first = ft_map_intern(&t->uses_by_address, ft_address_hash(family, address), fresh);
    if (first == FT_NONE) return false;
    if (first != fresh) {
        uint32_t last = first;
        for (size_t count = 1; t->uses[last].network != network && t->uses[last].next != FT_NONE; count++) {
            if (count + 1 == FT_MAX_USES_OF_AN_ADDRESS) return true;
            last = t->uses[last].next;
        }
        if (t->uses[last].network == network) {
            *use = last;
            return true;
        }
        t->uses[last].next = fresh;
    }
    ft_address_use *added = &t->uses[t->use_count++];
    *added =
        (ft_address_use){.network = network, .next = FT_NONE, .family = (uint8_t)family, .is_first = first == fresh};
    memcpy(added->address, address, sizeof added->address);
    added->tenant = choose_tenant(t, &t->uses[first], added);
    *use = fresh;
    return true;
}

static void suspect(ft_tenants *t, uint32_t network, uint32_t rival, int64_t time_ns) {
    ft_known_network *own = &t->networks[network];
    const ft_known_network *other = &t->networks[rival];
    if (own == other || own->rival != FT_NONE || differ(t, own, other) || ft_show_same_traffic(t, own->id, other->id))
        return;
    own->rival = rival;
    own->packets = 0;
    own->suspected_ns = time_ns;
}

/* A hash of the packet's Ethernet source if that is the sender's own, which an initial TTL shows. Otherwise 0. */
static uint64_t unrouted_sender(const ft_packet *p) {
    const unsigned hops = ft_hop_limit(p);
    if (!p->ethernet || (hops != 64 && hops != 128 && hops != 255)) return 0;
    uint64_t mac = 0;
    memcpy(&mac, p->ethernet + FT_MAC_BYTES, FT_MAC_BYTES);
    return ft_mix(mac) | 1;
}

bool ft_has_another_sender(const ft_tenants *t, ft_network network, const ft_packet *p) {
    const uint64_t sender = unrouted_sender(p);
    for (const ft_address_use *c = ft_first_use(t, p->key.family, p->key.src); c && sender; c = ft_next_use(t, c))
        if (t->networks[c->network].id == network) return c->sender && c->sender != sender;
    return false;
}

static void compare_senders(ft_tenants *t, ft_address_use *use, const ft_packet *p) {
    if (use->sender || !(use->sender = unrouted_sender(p))) return;
    for (const ft_address_use *c = ft_first_use(t, p->key.family, p->key.src); c; c = ft_next_use(t, c))
        if (c->sender && c->sender != use->sender) suspect(t, use->network, c->network, p->time_ns);
}

static uint64_t key_of_pair(const ft_flow_key *key, uint64_t view) {
    return ft_mix(ft_address_hash(key->family, key->src) + view) + ft_address_hash(key->family, key->dst);
}

/* The same map holds each direction that each network has carried. */
static uint64_t key_of_direction(const ft_flow_key *key, bool backwards) {
    const uint64_t src = ft_address_hash(key->family, key->src), dst = ft_address_hash(key->family, key->dst);
    return ft_mix(ft_mix(backwards ? dst : src) + ~key->network) + ft_mix(backwards ? src : dst);
}

bool ft_carries_reverse(const ft_tenants *t, const ft_flow_key *key) {
    return ft_map_get(&t->pairs, key_of_direction(key, true)) != FT_NONE;
}

/* Mirrors strip the tags of some ports only, so untagged frames are left out. */
static bool compare_pairs(ft_tenants *t, uint32_t network, const ft_packet *p, uint64_t view) {
    if (t->pairs.count >= FT_MAX_ADDRESS_USES) ft_map_clear(&t->pairs);
    if (ft_map_intern(&t->pairs, key_of_direction(&p->key, false), network) == FT_NONE) return false;
    if (!p->key.network) return true;
    const uint32_t first = ft_map_intern(&t->pairs, key_of_pair(&p->key, view), network);
    if (first != FT_NONE) suspect(t, network, first, p->time_ns);
    return first != FT_NONE;
}

bool ft_tenants_meet(ft_tenants *t, const ft_packet *p, uint64_t view, const ft_network *sibling) {
    if (t->network_count == FT_MAX_NETWORKS && !find_network(t, p->key.network)) return true;
    if (!FT_RESERVE(t->networks, t->network_capacity, t->network_count + 1)) return false;
    const uint32_t network = ft_map_intern(&t->networks_by_id, p->key.network, (uint32_t)t->network_count);
    if (network == FT_NONE) return false;
    if (network == t->network_count)
        t->networks[t->network_count++] = (ft_known_network){p->key.network, .rival = FT_NONE};
    uint32_t src, dst;
    if (!add_use(t, p->key.family, p->key.src, network, &src) || !add_use(t, p->key.family, p->key.dst, network, &dst))
        return false;
    if (sibling) suspect(t, network, ft_map_get(&t->networks_by_id, *sibling), p->time_ns);
    if (src != FT_NONE) compare_senders(t, &t->uses[src], p);
    return compare_pairs(t, network, p, view);
}

bool ft_is_suspected(const ft_tenants *t, ft_network network) {
    const ft_known_network *own = find_network(t, network);
    return own && own->rival != FT_NONE;
}

static bool judge(ft_tenants *t, ft_known_network *own) {
    ft_known_network *rival = &t->networks[own->rival];
    own->rival = FT_NONE;
    if (ft_show_same_traffic(t, own->id, rival->id) || differ(t, own, rival)) return false;
    const ft_network newcomer = rival->has_own_tenant ? own->id : rival->id;
    own->has_own_tenant = rival->has_own_tenant = true;
    regroup(t, own->id, newcomer);
    return true;
}

/* A capture can begin between a packet and its copy, so the first few packets prove nothing. */
bool ft_tenants_weigh(ft_tenants *t, ft_network network, int64_t time_ns) {
    enum { MIN_PACKETS = 8, SHORTEST_NS = 10000000 };
    ft_known_network *own = find_network(t, network);
    if (!own || own->rival == FT_NONE) return false;
    return ++own->packets >= MIN_PACKETS && time_ns - own->suspected_ns >= SHORTEST_NS && judge(t, own);
}

bool ft_tenants_conclude(ft_tenants *t) {
    bool found = false;
    for (size_t i = 0; i < t->network_count; i++)
        if (t->networks[i].rival != FT_NONE) found |= judge(t, &t->networks[i]);
    return found;
}

/* Copies the chain of an address, unless `to` has it. */
static bool keep_uses(ft_tenants *to, const ft_tenants *from, const ft_address_use *first) {
    if (!first || ft_first_use(to, first->family, first->address)) return true;
    if (ft_map_intern(&to->uses_by_address, ft_address_hash(first->family, first->address), (uint32_t)to->use_count) ==
        FT_NONE)
        return false;
    for (const ft_address_use *c = first; c; c = ft_next_use(from, c)) {
        if (!FT_RESERVE(to->uses, to->use_capacity, to->use_count + 1)) return false;
        ft_address_use *copy = &to->uses[to->use_count++];
        *copy = *c;
        if (copy->next != FT_NONE) copy->next = (uint32_t)to->use_count;
    }
    return true;
}

bool ft_tenants_forget(ft_tenants *t, const ft_flow_table *table) {
    ft_tenants kept = {0};
    bool ok = true;
    for (size_t i = 0; i < t->use_count && ok; i++)
        if (t->uses[i].tenant) ok = keep_uses(&kept, t, ft_first_use(t, t->uses[i].family, t->uses[i].address));
    for (size_t i = 0; i < table->count && ok; i++) {
        const ft_flow_key *key = &table->flows[i].key;
        const uint64_t pair = key_of_pair(key, table->flows[i].sampler);
        const uint32_t network = ft_map_get(&t->pairs, pair);
        ok = keep_uses(&kept, t, ft_first_use(t, key->family, key->src)) &&
             keep_uses(&kept, t, ft_first_use(t, key->family, key->dst)) &&
             ft_map_intern(&kept.pairs, key_of_direction(key, false), 0) != FT_NONE &&
             (network == FT_NONE || ft_map_intern(&kept.pairs, pair, network) != FT_NONE);
    }
    ft_tenants old = {.uses = t->uses, .uses_by_address = t->uses_by_address, .pairs = t->pairs};
    ft_tenants_clear(&old);
    t->uses = kept.uses;
    t->use_count = kept.use_count;
    t->use_capacity = kept.use_capacity;
    t->uses_by_address = kept.uses_by_address;
    t->pairs = kept.pairs;
    return ok;
}
