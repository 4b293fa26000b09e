#include "input/flow/assign.h"

#include "base/error.h"
#include "input/flow/endpoints.h"

#include <stdlib.h>

/* A packet's siblings are the flows whose keys differ from the packet's only in their network. */
typedef struct {
    ft_flow *at[8]; /* those that are not known to be another tenant's */
    size_t count;
    ft_flow *original; /* any sibling that has just shown this very packet; if it is set, the list is incomplete */
} siblings;

static siblings find_siblings(ft_meter *m, const ft_packet *p, bool may_be_copy) {
    const ft_tenants *t = &m->tenants;
    siblings found = {.count = 0};
    ft_flow_key key = p->key;
    for (const ft_address_use *use = ft_first_use(t, key.family, key.src); use && !found.original;
         use = ft_next_use(t, use)) {
        key.network = t->networks[use->network].id;
        ft_flow *flow = key.network == p->key.network ? NULL : ft_flow_find(&m->table, &key);
        if (!flow) continue;
        if (may_be_copy && ft_find_earlier_copy(m, flow, p)) found.original = flow;
        if (found.count < FT_COUNT(found.at) && !ft_hold_different_tenants(t, key.network, p->key.network))
            found.at[found.count++] = flow;
    }
    return found;
}

static void mark_ambiguous(ft_flow *flow) {
    flow->ambiguous = true;
    flow->fast_path = 0;
}

static void guess_protocol(ft_tally *tally, const ft_packet *p) {
    const ft_udp_protocol guess = ft_guess_udp_protocol(p);
    if (guess != FT_UDP_PLAIN) ft_tally_hint(tally, (ft_udp_port){(uint16_t)p->key.channel, (uint8_t)guess}, 1);
}

static ft_status open_flow(ft_meter *m, const ft_packet *p, const siblings *others, uint64_t view, ft_flow **flow,
                           ft_error *err) {
    ft_flow fresh = {.key = p->key,
                     .first_ns = p->time_ns,
                     .last_ns = p->time_ns,
                     .tap = p->tap,
                     .reverse_network = p->key.network,
                     .hop_limit = ft_hop_limit(p),
                     .open = {FT_NO_OPEN_TRANSFER, FT_NO_OPEN_TRANSFER}};
    if (!ft_tenants_meet(&m->tenants, p, view, others->count ? &others->at[0]->key.network : NULL))
        return ft_out_of_memory(err);
    fresh.ambiguous = others->count || ft_is_suspected(&m->tenants, p->key.network);
    for (size_t i = 0; i < others->count; i++) mark_ambiguous(others->at[i]);
    FT_TRY(ft_find_flow_hosts(m, &fresh, err));
    if (fresh.src == FT_NONE || fresh.dst == FT_NONE) return FT_OK;
    if (m->use_dpi && !m->labeller.dpi && !ft_is_rdma(p->key.protocol)) { /* it is slow to start */
        m->labeller.dpi = ft_dpi_new();
        if (!m->labeller.dpi) return ft_out_of_memory(err);
    }
    if (m->table.count == FT_MAX_FLOWS) {
        if (!ft_flow_evict(&m->table, ft_meter_retire, m)) return ft_out_of_memory(err);
        m->tally.evicted_flows += FT_MAX_FLOWS - m->table.count;
    }
    fresh.id = m->flow_ids++;
    *flow = ft_flow_add(&m->table, &fresh);
    if (!*flow) return ft_out_of_memory(err);
    m->tally.flows++;
    if (p->key.protocol == FT_PROTOCOL_UDP && !ft_named_port(&m->ports, (uint16_t)p->key.channel))
        guess_protocol(&m->tally, p);
    return FT_OK;
}

/* The sibling that the packet continues: the one whose sequence numbers are nearest to the packet's, and further on
 * than those of the packet's own flow. Unless the packet is exactly that sibling's next, their two networks must be
 * known to show the same traffic. */
static ft_flow *find_continued(const ft_meter *m, const siblings *others, const ft_flow *own, const ft_packet *p) {
    if (!ft_takes_sequence(p)) return NULL;
    const int64_t own_lead = own && own->sequence.next ? ft_sequence_lead(&own->sequence, p) : INT64_MAX;
    ft_flow *nearest = NULL;
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < others->count; i++) {
        ft_flow *sibling = others->at[i];
        const int64_t lead = sibling->sequence.next ? ft_sequence_lead(&sibling->sequence, p) : INT64_MAX;
        if (lead >= own_lead || llabs(lead) >= least) continue;
        if ((lead || p->tcp_flags & FT_TCP_SYN) &&
            !ft_show_same_traffic(&m->tenants, sibling->key.network, p->key.network))
            continue;
        nearest = sibling;
        least = llabs(lead);
    }
    return nearest;
}

static ft_status vote(ft_meter *m, ft_network a, ft_network b, bool same, int64_t time_ns, ft_error *err) {
    bool regrouped = false;
    if (!ft_tenants_vote(&m->tenants, a, b, same, time_ns, &regrouped)) return ft_out_of_memory(err);
    return regrouped ? ft_move_to_tenants(m, err) : FT_OK;
}

/* Sets `*sibling` if the packet belongs to one, and votes on whether their networks show the same traffic. Bytes that
 * another tap has shown in different frames give no vote. */
static ft_status choose_sibling(ft_meter *m, const siblings *others, const ft_flow *own, const ft_packet *p,
                                ft_flow **sibling, ft_error *err) {
    if ((*sibling = others->original)) return vote(m, (*sibling)->key.network, p->key.network, true, p->time_ns, err);
    const ft_flow *found = *sibling = find_continued(m, others, own, p);
    if (!found || (p->tap != found->tap && ft_sequence_has_seen(&found->sequence, p))) return FT_OK;
    return vote(m, found->key.network, p->key.network, ft_sequence_lead(&found->sequence, p) == 0, p->time_ns, err);
}

/* Joins the two sides of a NAT. `other` has already shown this packet with its other addresses, so it is further on,
 * and takes the true key. If the packet had a flow of its own, that flow ends here, and is moved to the true hosts. */
static ft_status join_across_nat(ft_meter *m, ft_flow *other, ft_packet *p, ft_flow *own, ft_error *err) {
    ft_flow_key true_key;
    if (!ft_nat_learn(&m->nat, &m->table, other, p, &true_key)) return ft_out_of_memory(err);
    ft_flow *holder = ft_flow_find(&m->table, &true_key);
    if (holder && holder != other) {
        mark_ambiguous(holder);
        if (!ft_flow_change_key(&m->table, holder, &other->key)) return ft_out_of_memory(err);
    }
    if (holder != other && !ft_flow_change_key(&m->table, other, &true_key)) return ft_out_of_memory(err);
    p->key = true_key;
    m->tally.translated_flows++;
    bool moved = false;
    FT_TRY(ft_move_flow(m, other, &moved, err));
    if (own) {
        mark_ambiguous(own);
        own->src = other->src;
        own->dst = other->dst;
    }
    if (moved || own) ft_move_transfers(m, own && own->first_ns < other->first_ns ? own->first_ns : other->first_ns);
    return FT_OK;
}

/* A mirror may tag the two directions of a connection differently. Two tags then show the same tenant, unless each
 * network carries both directions by itself. */
static ft_status pair_directions(ft_meter *m, ft_flow *a, ft_flow *b, int64_t time_ns, ft_error *err) {
    a->reverse_network = b->key.network;
    b->reverse_network = a->key.network;
    if (a->key.network == b->key.network) return FT_OK;
    if (a->key.network && b->key.network) return vote(m, a->key.network, b->key.network, true, time_ns, err);
    ft_flow *untagged = a->key.network ? b : a;
    bool moved = false;
    FT_TRY(ft_move_flow(m, untagged, &moved, err));
    if (moved) ft_move_transfers(m, untagged->first_ns);
    return FT_OK;
}

/* The opposite direction of a flow. It is in the flow's own network, or else in a network where it has no answer yet.
 */
static ft_flow *find_reverse(const ft_meter *m, const ft_flow *flow) {
    const ft_tenants *t = &m->tenants;
    ft_flow_key key = ft_reverse_key(&flow->key, flow->key.network);
    ft_flow *reverse = ft_flow_find(&m->table, &key);
    if (reverse) return reverse;
    for (const ft_address_use *use = ft_first_use(t, key.family, key.src); use; use = ft_next_use(t, use)) {
        key.network = t->networks[use->network].id;
        reverse = ft_flow_find(&m->table, &key);
        if (!reverse || reverse->saw & FT_SAW_ANSWER) continue;
        if (use->tenant == flow->dst_tenant || !ft_carries_reverse(t, &reverse->key)) return reverse;
    }
    return NULL;
}

/* Pairs a new flow that has ports with its opposite direction, if that has been seen. */
static ft_status meet_reverse(ft_meter *m, ft_flow *flow, int64_t time_ns, ft_error *err) {
    if (ft_is_rdma(flow->key.protocol)) return FT_OK;
    const ft_tenants *t = &m->tenants;
    ft_flow *reverse = find_reverse(m, flow);
    if (!reverse) {
        flow->reverse_network = flow->key.network; /* its key may have changed since it was opened */
        return FT_OK;
    }
    const bool one_way_each = !ft_carries_reverse(t, &flow->key) && !ft_carries_reverse(t, &reverse->key);
    reverse->saw |= FT_SAW_ANSWER;
    flow->saw |= FT_SAW_ANSWER;
    if (one_way_each) return pair_directions(m, flow, reverse, time_ns, err);
    flow->reverse_network = reverse->key.network;
    reverse->reverse_network = flow->key.network;
    return FT_OK;
}

/* Pairs an RDMA flow with its reverse. RDMA has no port pair to go by, but the flow's first acknowledgement has the
 * number of a request that has just gone the other way. */
static ft_status meet_acknowledged(ft_meter *m, ft_flow *flow, const ft_packet *p, ft_error *err) {
    enum { MAX_PACKETS = 4096, NUMBER = 0xFFFFFF };
    if (p->rdma_op != FT_RDMA_ACK || flow->saw & FT_SAW_ACK || m->tenants.network_count < 2 ||
        ft_carries_reverse(&m->tenants, &flow->key))
        return FT_OK;
    for (uint64_t back = 1; back <= MAX_PACKETS && back <= m->recent.added; back++) {
        const ft_recent_packet *seen = &m->recent.ring[(m->recent.added - back) % FT_RECENT_PACKETS];
        if ((seen->digest & NUMBER) != p->sequence || seen->digest == p->digest) continue;
        ft_flow *asked = ft_flow_by_id(&m->table, seen->flow);
        if (!asked || asked->key.protocol != p->key.protocol ||
            memcmp(asked->key.src, p->key.dst, sizeof p->key.dst) != 0 ||
            memcmp(asked->key.dst, p->key.src, sizeof p->key.src) != 0 || ft_carries_reverse(&m->tenants, &asked->key))
            continue;
        return pair_directions(m, flow, asked, p->time_ns, err);
    }
    return FT_OK;
}

/* Weighs a packet of an ambiguous flow as evidence of a separate tenant. Of two siblings, at least one is always
 * ambiguous. So a flow whose siblings have fallen silent can use the fast path again, until one of them sends. */
static ft_status weigh(ft_meter *m, ft_flow *flow, const siblings *others, int64_t time_ns, ft_error *err) {
    static const int64_t SILENCE_NS = 10000000;
    if (ft_tenants_weigh(&m->tenants, flow->key.network, time_ns)) FT_TRY(ft_move_to_tenants(m, err));
    flow->ambiguous = ft_is_suspected(&m->tenants, flow->key.network);
    for (size_t i = 0; i < others->count; i++) {
        mark_ambiguous(others->at[i]);
        flow->ambiguous |= time_ns - others->at[i]->last_ns < SILENCE_NS;
    }
    return FT_OK;
}

ft_status ft_assign_packet(ft_meter *m, ft_packet *p, ft_flow **flow, ft_error *err) {
    if (!*flow || (*flow)->ambiguous) {
        if (m->one_tenant) p->key.network = 0;
        ft_nat_undo(&m->nat, &m->table, &p->key);
        *flow = ft_flow_find(&m->table, &p->key);
    }
    const bool settled = *flow && !(*flow)->ambiguous;
    const siblings others = settled ? (siblings){.count = 0} : find_siblings(m, p, true);
    ft_flow *sibling = NULL;
    if (!settled) FT_TRY(choose_sibling(m, &others, *flow, p, &sibling, err));
    if (sibling) {
        p->key = sibling->key;
        *flow = sibling;
        return FT_OK;
    }
    bool proven = false;
    ft_flow *original = ft_nat_find_original(&m->nat, &m->recent, &m->table, *flow, p, &proven);
    if (original) {
        p->fate = FT_FATE_DUPLICATE;
        if (proven) FT_TRY(join_across_nat(m, original, p, *flow, err));
        *flow = original;
        return proven ? meet_reverse(m, original, p->time_ns, err) : FT_OK;
    }
    if (!*flow) {
        FT_TRY(open_flow(m, p, &others, 0, flow, err));
        if (!*flow) return FT_OK;
        FT_TRY(meet_reverse(m, *flow, p->time_ns, err));
    } else if (!settled) {
        FT_TRY(weigh(m, *flow, &others, p->time_ns, err));
    }
    ft_nat_note(&m->nat, *flow, p);
    return meet_acknowledged(m, *flow, p, err);
}

/* Samples show no copies, and each hop may tag a flow in its own way. So only one switch's tags are compared, and the
 * senders' own Ethernet addresses. */
ft_status ft_assign_sample(ft_meter *m, ft_packet *p, const ft_sample *sample, ft_flow **flow, ft_error *err) {
    if (m->one_tenant) p->key.network = 0;
    *flow = ft_flow_find(&m->table, &p->key);
    siblings others = *flow ? (siblings){.count = 0} : find_siblings(m, p, false);
    for (size_t i = 0; i < others.count; i++) {
        if (others.at[i]->sampler == sample->view && others.at[i]->key.network && p->key.network) continue;
        if (ft_has_another_sender(&m->tenants, others.at[i]->key.network, p)) continue;
        *flow = others.at[i];
        p->key = (*flow)->key;
        return FT_OK;
    }
    if (*flow) return (*flow)->ambiguous ? weigh(m, *flow, &others, p->time_ns, err) : FT_OK;
    return open_flow(m, p, &others, sample->view, flow, err);
}
