/* Finds the flows that several parts have, reconciles their tap flows, and collects the transfers that remain. */
#include "trace/merge/tap_flow.h"

#include "trace/join.h"

#include <string.h>

typedef struct {
    ft_parts *parts;
    ft_trace *trace;
    ft_merged *merged;
    size_t most_transfers;
    ft_arena *arena;
    uint32_t **numbers;       /* for each part and each of its flows, the merged flow */
    uint32_t *shares;         /* for each merged flow, how many parts have it */
    ft_tap_flow ***tap_flows; /* for each part and each of its flows, its tap flow or NULL */
    ft_merged_flow *flows;
    uint32_t flow_count;
    ft_map identities, pairs;
    ft_part_matches matches;
} merger;

static ft_status count_taps(merger *m, ft_error *err) {
    int64_t *ends_ns = FT_NEW(m->arena, int64_t, FT_MAX_OVERLAPPING_PARTS);
    uint32_t *taps = &m->merged->taps;
    for (size_t i = 0; i < m->parts->count; i++) {
        const ft_totals *span = &m->parts->at[i]->trace->totals;
        if (m->parts->at[i]->described == 0) continue;
        uint32_t tap = 0;
        while (tap < *taps && ends_ns[tap] > span->start_ns) tap++;
        if (tap == FT_MAX_OVERLAPPING_PARTS)
            return ft_fail(err, FT_ERR_LIMIT, "more than 4,096 reduced captures overlap in time");
        *taps += tap == *taps;
        ends_ns[tap] = span->end_ns;
    }
    return FT_OK;
}

/* Gives the same flow the same number in all parts. A flow without a description matches no other. */
static ft_status number_flows(merger *m, ft_error *err) {
    uint64_t most = 0;
    for (size_t i = 0; i < m->parts->count; i++) most += m->parts->at[i]->flow_count;
    if (most >= FT_NONE) return ft_fail(err, FT_ERR_LIMIT, "the inputs hold more than 2^32 flows");
    m->numbers = FT_NEW(m->arena, uint32_t *, m->parts->count);
    m->shares = FT_NEW(m->arena, uint32_t, most);
    m->flows = FT_NEW(m->arena, ft_merged_flow, most);
    for (size_t i = 0; i < m->parts->count; i++) {
        const ft_part *part = m->parts->at[i];
        m->numbers[i] = FT_NEW(m->arena, uint32_t, part->flow_count);
        for (uint32_t flow = 0; flow < part->flow_count; flow++) {
            const ft_part_flow *description = ft_part_describe(part, flow);
            uint32_t number = m->flow_count;
            if (description && m->parts->count > 1)
                number = ft_map_intern(&m->identities, ft_part_flow_identity(part, description), number);
            if (number == FT_NONE) return ft_out_of_memory(err);
            if (number == m->flow_count)
                m->flows[m->flow_count++] = (ft_merged_flow){.part = part, .description = description};
            m->flows[number].one_sided |= description && description->flags & FT_FLOW_ONE_SIDED;
            m->shares[m->numbers[i][flow] = number]++;
        }
    }
    return FT_OK;
}

static void fill_tap_flows(const ft_part *part, ft_tap_flow **tap_flows, ft_arena *arena) {
    ft_transfer *all = part->trace->transfers;
    for (size_t i = 0; i < part->trace->count; i++)
        if (tap_flows[all[i].flow]) tap_flows[all[i].flow]->rows.count++;
    for (size_t i = 0; i < part->digest_count; i++)
        if (tap_flows[part->digests[i].flow]) tap_flows[part->digests[i].flow]->digests.count++;
    ft_transfer **rows = FT_NEW(arena, ft_transfer *, part->trace->count);
    ft_part_digest *digests = FT_NEW(arena, ft_part_digest, part->digest_count);
    for (uint32_t flow = 0; flow < part->flow_count; flow++) {
        ft_tap_flow *tf = tap_flows[flow];
        if (!tf) continue;
        tf->rows.at = rows;
        tf->digests.at = digests;
        rows += tf->rows.count;
        digests += tf->digests.count;
        tf->rows.count = tf->digests.count = 0;
    }
    for (size_t i = 0; i < part->trace->count; i++) {
        ft_tap_flow *tf = tap_flows[all[i].flow];
        if (!tf) continue;
        tf->rows.at[tf->rows.count++] = &all[i];
        tf->packets += all[i].packets;
        tf->wire_bytes += all[i].wire_bytes;
        tf->sampled |= (all[i].flags & FT_TRANSFER_SAMPLED) != 0;
    }
    for (size_t i = 0; i < part->digest_count; i++) {
        ft_tap_flow *tf = tap_flows[part->digests[i].flow];
        if (tf) tf->digests.at[tf->digests.count++] = part->digests[i];
    }
    for (size_t i = 0; i < part->range_count; i++) {
        const ft_part_range *s = &part->ranges[i];
        ft_tap_flow *tf = tap_flows[s->flow];
        if (tf && tf->ranges.count++ == 0) tf->ranges.at = s;
        if (tf && ft_is_gap(s->kind) && s->bytes) tf->missed += s->end - s->first;
    }
}

/* Lists the tap flows of each merged flow. The list is empty for a flow that only one part has. */
static ft_tap_flows *list_tap_flows(merger *m) {
    m->tap_flows = FT_NEW(m->arena, ft_tap_flow **, m->parts->count);
    ft_tap_flows *by_flow = FT_NEW(m->arena, ft_tap_flows, m->flow_count);
    for (uint32_t flow = 0; flow < m->flow_count; flow++)
        if (m->shares[flow] > 1) by_flow[flow].at = FT_NEW(m->arena, ft_tap_flow, m->shares[flow]);
    for (uint32_t i = 0; i < m->parts->count; i++) {
        const ft_part *part = m->parts->at[i];
        ft_tap_flow **tap_flows = m->tap_flows[i] = FT_NEW(m->arena, ft_tap_flow *, part->flow_count);
        for (uint32_t flow = 0; flow < part->flow_count; flow++) {
            ft_tap_flows *all = &by_flow[m->numbers[i][flow]];
            if (all->at)
                *(tap_flows[flow] = &all->at[all->count++]) = (ft_tap_flow){part, &part->flows[flow], .part_number = i};
        }
        fill_tap_flows(part, tap_flows, m->arena);
    }
    return by_flow;
}

/* Ranks the labels that parts give a flow. The packets that identify a flow come at its start or only rarely, so the
 * part that saw the most of it may have the worst label. */
static unsigned label_quality(const ft_tap_flow *tf) {
    const char *label = ft_part_word(tf->part, tf->description->label),
               *evidence = ft_part_word(tf->part, tf->description->evidence);
    const bool from_payload = evidence && strcmp(evidence, "payload") == 0, named = label && strcmp(label, "rdma") != 0;
    const bool inspected = tf->description->application && !(tf->description->flags & FT_FLOW_GUESSED);
    return 8U * from_payload + 4U * named + 2U * inspected + ((tf->description->flags & FT_FLOW_OPENS) != 0);
}

static const ft_tap_flow *best_labelled(ft_tap_flows all) {
    const ft_tap_flow *best = all.at;
    FT_EACH (tf, all)
        if (label_quality(tf) != label_quality(best) ? label_quality(tf) > label_quality(best) : ft_outranks(tf, best))
            best = tf;
    return best;
}

static void reconcile(merger *m) {
    const void *before = m->arena->last;
    const ft_tap_flows *by_flow = list_tap_flows(m);
    for (uint32_t flow = 0; flow < m->flow_count; flow++) ft_compare_digests(&m->matches, by_flow[flow], m->arena);
    for (uint32_t number = 0; number < m->flow_count; number++) {
        const ft_tap_flows all = by_flow[number];
        if (all.count == 0) continue;
        ft_merged_flow *flow = &m->flows[number];
        const ft_tap_flow *best = best_labelled(all);
        flow->part = best->part;
        flow->description = best->description;
        const void *mark = m->arena->last;
        ft_agree_on_mtu(all);
        ft_drop_duplicates(&m->matches, all);
        ft_resolve_claims(ft_place_runs(all, m->arena), m->merged, m->arena);
        ft_arena_release(m->arena, mark);
        ft_stitch(all, m->arena);
        ft_arena_release(m->arena, mark);
        FT_EACH (tf, all)
            if (!tf->sampled) ft_count_add(&flow->copies, tf->copies.packets, tf->copies.bytes);
    }
    for (size_t i = 0; i < m->parts->count && m->merged->taps > 1; i++) {
        const void *mark = m->arena->last;
        if (m->parts->at[i]->fact_count) ft_discount_facts(m->parts->at[i], m->tap_flows[i], &m->pairs, m->arena);
        ft_arena_release(m->arena, mark);
    }
    ft_arena_release(m->arena, before);
}

static void add_totals(ft_totals *sum, const ft_totals *part) {
    sum->packets += part->packets;
    sum->wire_bytes += part->wire_bytes;
    sum->rdma_packets += part->rdma_packets;
    sum->cnp_packets += part->cnp_packets;
    sum->has_packets |= part->has_packets;
    if (part->grain_ns > sum->grain_ns) sum->grain_ns = part->grain_ns;
    if (part->end_ns == 0) return;
    if (sum->end_ns == 0 || part->start_ns < sum->start_ns) sum->start_ns = part->start_ns;
    if (part->end_ns > sum->end_ns) sum->end_ns = part->end_ns;
}

/* Appends a part's transfers to the merged trace. The first part's array is reused, and the others are freed. */
static ft_status take_transfers(merger *m, size_t index, ft_error *err) {
    ft_trace *from = m->parts->at[index]->trace, *to = m->trace;
    uint32_t *hosts = FT_NEW(m->arena, uint32_t, from->host_count);
    for (size_t i = 0; i < from->host_count; i++) FT_TRY(ft_trace_host(to, from->names[i], &hosts[i], err));
    const ft_transfer *rows = from->transfers;
    const size_t count = from->count;
    if (!to->transfers) {
        to->transfers = from->transfers;
        to->capacity = from->capacity;
        from->transfers = NULL;
    }
    if (!ft_trace_reserve(to, to->count + count)) return ft_out_of_memory(err);
    for (size_t i = 0; i < count; i++) {
        ft_transfer t = rows[i];
        if (ft_is_dropped(&t) || t.src == t.dst) continue;
        t.src = hosts[t.src];
        t.dst = hosts[t.dst];
        t.flow = m->numbers[index][t.flow];
        to->transfers[to->count++] = t;
    }
    add_totals(&to->totals, &from->totals);
    free(from->transfers);
    from->transfers = NULL;
    from->count = from->capacity = 0;
    return FT_OK;
}

/* An optical tap gives each direction its own capture, in which every flow looks one-sided. This clears that flag where
 * the merged trace has traffic the other way. */
static ft_status find_reverse_directions(merger *m, ft_error *err) {
    const ft_trace *trace = m->trace;
    uint64_t *answers = FT_NEW(m->arena, uint64_t, m->merged->flow_count);
    for (size_t i = 0, flows = 0; i < trace->count; i++) {
        const ft_transfer *t = &trace->transfers[i];
        if (t->flow != flows) continue;
        answers[flows++] = ft_pair_key(t->dst, t->src);
        if (ft_map_intern(&m->pairs, ft_pair_key(t->src, t->dst), 0) == FT_NONE) return ft_out_of_memory(err);
    }
    for (uint32_t flow = 0; flow < m->merged->flow_count; flow++)
        m->merged->flows[flow].one_sided &= ft_map_get(&m->pairs, answers[flow]) == FT_NONE;
    return FT_OK;
}

static ft_status finish(merger *m, ft_error *err) {
    ft_merged *merged = m->merged;
    uint32_t *becomes = FT_NEW(m->arena, uint32_t, m->flow_count);
    merged->flow_count = m->flow_count;
    m->trace->finished = false;
    if (m->trace->count > m->most_transfers) {
        FT_TRY(ft_trace_sort(m->trace, err));
        FT_TRY(ft_trace_coarsen(m->trace, m->most_transfers, err));
    }
    FT_TRY(ft_trace_finish_flows(m->trace, becomes, &merged->flow_count, err));
    merged->flows = ft_arena_require(m->arena, calloc((size_t)merged->flow_count + 1, sizeof *merged->flows));
    for (uint32_t flow = 0; flow < m->flow_count; flow++)
        if (becomes[flow] != FT_NONE) merged->flows[becomes[flow]] = m->flows[flow];
    return m->identities.count ? find_reverse_directions(m, err) : FT_OK;
}

static ft_status merge(void *context, ft_arena *arena, ft_error *err) {
    merger *m = context;
    m->arena = arena;
    ft_parts_sort(m->parts);
    FT_TRY(count_taps(m, err));
    FT_TRY(number_flows(m, err));
    if (m->identities.count) reconcile(m);
    for (size_t i = 0; i < m->parts->count; i++) FT_TRY(take_transfers(m, i, err));
    return finish(m, err);
}

ft_status ft_merge_parts(ft_parts *parts, size_t most_transfers, ft_trace *trace, ft_merged *merged, ft_error *err) {
    merger m = {.parts = parts, .trace = trace, .merged = merged, .most_transfers = most_transfers};
    *merged = (ft_merged){0};
    const ft_status status = ft_with_scratch(merge, &m, err);
    ft_map_clear(&m.identities);
    ft_map_clear(&m.pairs);
    ft_map_clear(&m.matches.by_parts);
    return status;
}
