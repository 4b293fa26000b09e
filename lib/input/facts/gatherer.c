#include "input/facts/gatherer.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/random.h"
#include "input/facts/evidence.h"
#include "input/facts/progress.h"
#include "input/facts/retries.h"
#include "input/flow/label.h"

#include <stdlib.h>

static const int64_t FORGET_AFTER_NS = 600000000000;

/* A flow, and what it has carried since the last hand-over. */
typedef struct {
    ft_flow_key key;
    ft_network reverse_network;
    ft_usage usage;
    ft_payload_evidence evidence;
    ft_progress progress;
} followed;

struct ft_gatherer {
    followed *flows;
    size_t count, capacity;
    ft_map by_key;
    ft_facts *fresh;
    int64_t now_ns;
    ft_retries retries;
};

ft_gatherer *ft_gatherer_new(void) {
    ft_gatherer *g = calloc(1, sizeof *g);
    if (g && (g->fresh = ft_facts_new(NULL))) return g;
    free(g);
    return NULL;
}

void ft_gatherer_free(ft_gatherer *g) {
    if (!g) return;
    free(g->flows);
    ft_map_clear(&g->by_key);
    ft_facts_free(g->fresh);
    free(g);
}

static uint64_t hash_of(const ft_flow_key *key) {
    uint64_t w[5];
    memcpy(w, key, sizeof w);
    return ft_mix(ft_mix(w[0] + ft_mix(w[1] + 1)) + w[2] + ft_mix(w[3] + 2)) + ft_mix(w[4] + ft_mix(key->network));
}

/* `flow` gives the tenants, and may be NULL. */
static ft_ends ends_of(const ft_flow_key *key, const ft_flow *flow) {
    ft_ends ends = {.family = key->family};
    memcpy(ends.src.address, key->src, sizeof key->src);
    memcpy(ends.dst.address, key->dst, sizeof key->dst);
    if (flow) memcpy(ends.src.tenant, &flow->src_tenant, sizeof ends.src.tenant);
    if (flow) memcpy(ends.dst.tenant, &flow->dst_tenant, sizeof ends.dst.tenant);
    return ends;
}

static ft_ends reversed(ft_ends ends) { return (ft_ends){ends.dst, ends.src, ends.family}; }

/* The opposite direction of a TCP flow; NULL for other protocols, or if it was not seen. */
static const followed *reverse_of(const ft_gatherer *g, const followed *flow) {
    if (flow->key.protocol != FT_PROTOCOL_TCP) return NULL;
    const ft_flow_key reverse = ft_reverse_key(&flow->key, flow->reverse_network);
    const uint32_t at = ft_map_get(&g->by_key, hash_of(&reverse));
    return at == FT_NONE ? NULL : &g->flows[at];
}

static bool record_usage(ft_gatherer *g, followed *flow) {
    if (flow->usage.packets == 0) return true;
    const followed *reverse = reverse_of(g, flow);
    ft_evidence_conclude(&flow->key, &flow->evidence, reverse ? &reverse->evidence : &(ft_payload_evidence){0},
                         &flow->usage);
    const bool added = ft_facts_add_usage(g->fresh, &flow->usage);
    flow->usage.packets = flow->usage.payload_bytes = 0;
    return added;
}

/* Records every flow's usage, and forgets the flows that have not sent since `since_ns`. */
static bool sweep(ft_gatherer *g, int64_t since_ns) {
    const size_t count = g->count;
    for (size_t i = 0; i < count; i++)
        if (!record_usage(g, &g->flows[i])) return false;
    g->count = 0;
    for (size_t i = 0; i < count; i++)
        if (g->flows[i].usage.last_ns >= since_ns) g->flows[g->count++] = g->flows[i];
    if (g->count == count) return true;
    ft_map_clear(&g->by_key);
    for (uint32_t i = 0; i < g->count; i++)
        if (ft_map_intern(&g->by_key, hash_of(&g->flows[i].key), i) == FT_NONE) return false;
    return true;
}

static followed *follow(ft_gatherer *g, const ft_observation *seen) {
    const ft_packet *p = seen->packet;
    const uint64_t hash = hash_of(&p->key);
    const uint32_t at = ft_map_get(&g->by_key, hash);
    if (at != FT_NONE) return &g->flows[at];
    if ((g->count == FT_MAX_FLOWS && !sweep(g, INT64_MAX)) || !FT_RESERVE(g->flows, g->capacity, g->count + 1) ||
        ft_map_intern(&g->by_key, hash, (uint32_t)g->count) == FT_NONE)
        return NULL;
    followed *flow = &g->flows[g->count++];
    *flow = (followed){p->key, .usage = {.last_ns = p->time_ns}};
    if (p->ethernet) memcpy(flow->usage.mac, p->ethernet + FT_MAC_BYTES, FT_MAC_BYTES);
    return flow;
}

static void add_packets(ft_usage *usage, const ft_packet *p, uint64_t count) {
    if (usage->packets == 0 || p->time_ns < usage->first_ns) usage->first_ns = p->time_ns;
    if (usage->packets == 0 || p->time_ns > usage->last_ns) usage->last_ns = p->time_ns;
    usage->packets += count;
    usage->payload_bytes += count * p->payload_bytes;
}

static unsigned traffic_class_of(const ft_packet *p) {
    if (!p->ip) return FT_NO_DSCP << 2;
    return p->ip[0] >> 4 == 4 ? p->ip[1] : ft_be16(p->ip) / 16U % 256U;
}

static bool note_usage(ft_gatherer *g, followed *flow, const ft_observation *seen) {
    const ft_packet *p = seen->packet;
    const unsigned class = traffic_class_of(p);
    ft_usage *usage = &flow->usage;
    usage->ends = ends_of(&p->key, seen->flow); /* its tenants may have changed since the last packet */
    flow->reverse_network = seen->flow->reverse_network;
    if (usage->dscp != class >> 2 && !record_usage(g, flow)) return false;
    if (usage->packets == 0) usage->telemetry = FT_TELEMETRY_NONE;
    if (usage->packets == 0) usage->traits &= ~(uint64_t)FT_TRAIT_SHORTENED;
    if (ft_is_numbered(p)) usage->traits |= FT_TRAIT_NUMBERED;
    if (ft_is_answer(p) || p->rdma_op == FT_RDMA_READ_REQUEST) usage->traits |= FT_TRAIT_ANSWERS;
    if (p->is & FT_IS_TRUNCATED || p->payload_bytes > p->wire_bytes) usage->traits |= FT_TRAIT_SHORTENED;
    usage->dscp = (uint8_t)(class >> 2);
    usage->ecn_capable |= (class & 3) != 0;
    usage->sampled = seen->sampling_rate;
    if (p->telemetry) usage->telemetry = p->telemetry;
    if (flow->evidence.looked < UINT8_MAX && ft_has_int_shim(p)) usage->telemetry = FT_TELEMETRY_INT;
    ft_evidence_add(&flow->evidence, seen);
    const bool may_be_collective = ft_is_rdma(p->key.protocol) || seen->flow->label == FT_LABEL_GLOO;
    if (may_be_collective && p->payload && ft_payload_of(p).left == p->payload_bytes)
        g->fresh->whole_collective_bytes += p->payload_bytes;
    add_packets(usage, p, seen->sampling_rate ? seen->sampling_rate : 1);
    return true;
}

static bool note_sign(ft_gatherer *g, const ft_packet *p, ft_ends ends, ft_sign sign) {
    ft_signs signs = {ends, .first_ns = p->time_ns, .last_ns = p->time_ns};
    signs.count[sign] = 1;
    return ft_facts_add_signs(g->fresh, &signs);
}

static bool note_signs(ft_gatherer *g, followed *flow, const ft_observation *seen) {
    const ft_packet *p = seen->packet;
    const ft_ends ends = flow->usage.ends;
    bool ok = true;
    if (p->is & FT_IS_CONGESTED) ok &= note_sign(g, p, ends, FT_SIGN_MARKS);
    if (p->rdma_op == FT_RDMA_NAK) ok &= note_sign(g, p, reversed(ends), FT_SIGN_NAKS);
    if (p->rdma_op == FT_RDMA_NOT_READY) ok &= note_sign(g, p, reversed(ends), FT_SIGN_NOT_READY);
    const followed *reverse = seen->late || seen->repeated ? reverse_of(g, flow) : NULL;
    const ft_progress *peer = reverse ? &reverse->progress : NULL;
    if (ft_may_be_retry(&flow->progress, peer, seen)) ok &= note_sign(g, p, ends, FT_SIGN_MAYBE_LOSSES);
    if (ft_is_retry(&flow->progress, seen)) {
        if (ft_was_lost(&flow->progress, peer, seen)) ok &= note_sign(g, p, ends, FT_SIGN_LOSSES);
        ok &= note_sign(g, p, ends, FT_SIGN_RETRIES);
        if (seen->repeated && ft_retries_repeat(&g->retries, &ends, p)) ok &= note_sign(g, p, ends, FT_SIGN_UNANSWERED);
    }
    ft_progress_add(&flow->progress, seen);
    for (uint32_t flows = ft_retries_answer(&g->retries, &ends, p); flows; flows--)
        ok &= note_sign(g, p, reversed(ends), FT_SIGN_RECOVERED);
    return ok;
}

static bool note_copy(ft_gatherer *g, const ft_packet *p) {
    const uint32_t at = p->ip_id ? FT_NONE : ft_map_get(&g->by_key, hash_of(&p->key));
    if (at == FT_NONE) return true;
    const ft_ends ends = g->flows[at].usage.ends;
    switch (ft_progress_add_copy(&g->flows[at].progress, p)) {
    case FT_COPY_IS_RETRY:
        return note_sign(g, p, ends, FT_SIGN_RETRIES) &&
               (!ft_retries_repeat(&g->retries, &ends, p) || note_sign(g, p, ends, FT_SIGN_UNANSWERED));
    case FT_COPY_IN_DOUBT: return note_sign(g, p, ends, FT_SIGN_MAYBE_UNANSWERED);
    default: return true;
    }
}

static bool note_undecoded(ft_gatherer *g, const ft_packet *p) {
    ft_signs signs = {{.family = FT_FAMILY_MAC}, .first_ns = p->time_ns, .last_ns = p->time_ns};
    signs.count[FT_SIGN_UNDECODED] = 1;
    return ft_facts_add_signs(g->fresh, &signs);
}

static bool note_pause(ft_gatherer *g, const ft_packet *p) {
    ft_signs signs = {ends_of(&p->key, NULL), ft_paused_priorities(p), .first_ns = p->time_ns, .last_ns = p->time_ns};
    signs.count[signs.priorities ? FT_SIGN_PAUSES : FT_SIGN_RESUMES] = 1;
    return ft_facts_add_signs(g->fresh, &signs);
}

static bool note_sflow(ft_gatherer *g, const ft_packet *p) {
    ft_usage usage = {ends_of(&p->key, NULL), FT_PROTECTION_NONE, FT_CONTENT_SFLOW, FT_PROOF_HEADERS,
                      .dscp = FT_NO_DSCP};
    add_packets(&usage, p, 1);
    return ft_facts_add_usage(g->fresh, &usage);
}

static bool see(void *gatherer, const ft_observation *seen) {
    ft_gatherer *g = gatherer;
    const ft_packet *p = seen->packet;
    g->now_ns = p->time_ns;
    if (p->fate == FT_FATE_PFC || p->fate == FT_FATE_PAUSE) return note_pause(g, p);
    if (p->fate == FT_FATE_SFLOW) return note_sflow(g, p);
    if (p->fate == FT_FATE_DUPLICATE) return note_copy(g, p);
    if (p->fate >= FT_FATE_CUT) return note_undecoded(g, p);
    if (!seen->flow) return true;
    if (p->rdma_op == FT_RDMA_CNP)
        return seen->sampling_rate || note_sign(g, p, reversed(ends_of(&p->key, seen->flow)), FT_SIGN_CNPS);
    followed *flow = follow(g, seen);
    return flow && note_usage(g, flow, seen) &&
           (seen->sampling_rate || seen->tenant_in_doubt || note_signs(g, flow, seen));
}

ft_packet_hook ft_gatherer_observer(ft_gatherer *g) { return (ft_packet_hook){see, g}; }

bool ft_gatherer_hand_over(ft_gatherer *g, ft_facts *facts) {
    facts->whole_collective_bytes = g->fresh->whole_collective_bytes;
    return sweep(g, g->now_ns - FORGET_AFTER_NS) && ft_facts_merge(facts, g->fresh) &&
           ft_facts_forget(g->fresh, INT64_MAX);
}
