#include "input/flow/table.h"

#include "base/array.h"

#include <stdlib.h>

static void index_flow(ft_flow_table *t, size_t index) {
    const uint64_t fingerprint = t->flows[index].fingerprint;
    size_t mask = t->slot_count - 1, at = fingerprint & mask;
    while (t->slots[at].check) at = (at + 1) & mask;
    t->slots[at] = (ft_flow_slot){ft_flow_check(fingerprint), (uint32_t)(index * sizeof *t->flows)};
}

static bool make_index(ft_flow_table *t, size_t count) {
    ft_flow_slot *slots = calloc(count + 1, sizeof *slots);
    if (!slots) return false;
    free(t->slots);
    t->slots = slots;
    t->slot_count = count;
    t->stale_slots = 0;
    t->salt = ft_process_salt();
    for (size_t i = 0; i < t->count; i++) index_flow(t, i);
    return true;
}

static bool join_pair(ft_flow_table *t, ft_flow *flow, const ft_pair *if_new) {
    const size_t count = t->pairs_by_hosts.count;
    if (!FT_RESERVE(t->pairs, t->pair_capacity, count + 1)) return false;
    const uint64_t key = ft_flow_side(flow) ? ft_pair_key(flow->dst, flow->src) : ft_pair_key(flow->src, flow->dst);
    flow->pair = ft_map_intern(&t->pairs_by_hosts, key, (uint32_t)count);
    if (flow->pair == count) t->pairs[count] = *if_new;
    return flow->pair != FT_NONE;
}

/* realloc() would not keep them on cache lines. */
static bool grow_flows(ft_flow_table *t) {
    const size_t capacity = t->capacity ? 2 * t->capacity : 16;
    ft_flow *flows = aligned_alloc(_Alignof(ft_flow), capacity * sizeof *flows);
    if (!flows) return false;
    if (t->count) memcpy(flows, t->flows, t->count * sizeof *flows);
    free(t->flows);
    t->flows = flows;
    t->capacity = capacity;
    t->layout++;
    return true;
}

ft_flow *ft_flow_add(ft_flow_table *t, const ft_flow *flow) {
    if (t->count == t->capacity && !grow_flows(t)) return NULL;
    if (4 * t->count >= t->slot_count && !make_index(t, t->slot_count ? 2 * t->slot_count : 256)) return NULL;
    ft_flow *added = &t->flows[t->count];
    *added = *flow;
    added->fingerprint = ft_fingerprint(&t->salt, &flow->key);
    if (!join_pair(t, added, &(ft_pair){0})) return NULL;
    index_flow(t, t->count++);
    return added;
}

ft_flow *ft_flow_find_reverse(const ft_flow_table *t, const ft_flow *flow) {
    const ft_flow_key key = ft_reverse_key(&flow->key, flow->reverse_network);
    return ft_flow_find(t, &key);
}

/* Flows lie in the order that they were added. */
ft_flow *ft_flow_by_id(const ft_flow_table *t, uint32_t id) {
    for (size_t low = 0, high = t->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (t->flows[middle].id == id) return &t->flows[middle];
        if ((int32_t)(t->flows[middle].id - id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

bool ft_flow_change_key(ft_flow_table *t, ft_flow *flow, const ft_flow_key *key) {
    flow->key = *key;
    flow->fingerprint = ft_fingerprint(&t->salt, key);
    if (4 * ++t->stale_slots >= t->slot_count) return make_index(t, t->slot_count);
    index_flow(t, (size_t)(flow - t->flows));
    return true;
}

bool ft_flow_change_pair(ft_flow_table *t, ft_flow *flow) {
    const ft_pair old = t->pairs[flow->pair];
    return join_pair(t, flow, &old);
}

static uint64_t weight(const ft_flow *flow) { return flow->wire_bytes; }
static uint64_t recency(const ft_flow *flow) { return (uint64_t)flow->last_ns; }

static int ascending(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* At most a quarter of the sampled flows score above this. */
static uint64_t upper_quartile(const ft_flow_table *t, uint64_t (*score)(const ft_flow *)) {
    enum { SAMPLES = 1021 };
    uint64_t scores[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++) scores[i] = score(&t->flows[i * t->count / SAMPLES]);
    qsort(scores, SAMPLES, sizeof *scores, ascending);
    return scores[SAMPLES * 3 / 4];
}

bool ft_flow_evict(ft_flow_table *t, void (*retire)(void *context, ft_flow *flow), void *context) {
    const uint64_t heavy = upper_quartile(t, weight), late = upper_quartile(t, recency);
    const size_t most = t->count * 3 / 4; /* in case the sample misleads */
    size_t kept = 0;
    for (ft_flow *flow = t->flows; flow < t->flows + t->count; flow++) {
        if (kept < most && (weight(flow) > heavy || recency(flow) > late))
            t->flows[kept++] = *flow;
        else
            retire(context, flow);
    }
    t->count = kept;
    t->layout++;

    ft_pair *old_pairs = t->pairs;
    t->pairs = NULL;
    t->pair_capacity = 0;
    ft_map_clear(&t->pairs_by_hosts);
    memset(t->slots, 0, t->slot_count * sizeof *t->slots);
    t->stale_slots = 0;
    bool joined = true;
    for (size_t i = 0; i < kept && joined; i++) {
        index_flow(t, i);
        joined = join_pair(t, &t->flows[i], &old_pairs[t->flows[i].pair]);
    }
    free(old_pairs);
    return joined;
}

void ft_flow_table_clear(ft_flow_table *t) {
    free(t->flows);
    free(t->slots);
    free(t->pairs);
    ft_map_clear(&t->pairs_by_hosts);
    *t = (ft_flow_table){0};
}
