#include "flow/lane.h"

#include "flow/fold.h"

typedef enum { TAKEN, LEFT, NO_MEMORY } outcome;

/* Packets above the bytes, so that one addition counts both. */
enum { PACKETS_SHIFT = 48 };

static __attribute__((noinline)) bool note_in_ledger(ft_meter *m, const ft_flow *flow, const ft_glance *g) {
    const ft_packet p = {.time_ns = g->time_ns, .marks = g->marks, .ip_id = g->ip_id};
    return ft_ledger_note(&m->ledger, flow, &p, &(ft_advance){0}, false);
}

FT_INLINE outcome take(ft_meter *m, ft_flow *flow, const ft_glance *g, uint16_t flags, ft_segments segments,
                       ft_advance advance) {
    ft_recent_add(&m->recent, &flow->sighting, (ft_sighting){g->marks, g->time_ns, flow->id, g->ip_id, g->tap});
    flow->last_ns = g->time_ns;
    flow->packets += segments.packets;
    flow->wire_bytes += ft_segments_bytes(segments);
    flow->payload_bytes += advance.new_bytes;
    return ft_fold(m, flow, &(ft_addition){g->time_ns, g->tap, flags, segments, advance, 0}) ? TAKEN : NO_MEMORY;
}

/* Its sequence number is the next, and it takes up `count` of them. */
FT_INLINE ft_advance step(ft_flow *flow, const ft_glance *g, uint32_t count, uint32_t payload_bytes) {
    ft_sequence *s = &flow->sequence;
    flow->tap = g->tap;
    ft_count_add(&s->seen, 1, payload_bytes);
    s->largest = payload_bytes > s->largest ? payload_bytes : s->largest;
    s->next += count;
    return (ft_advance){.new_bytes = payload_bytes, .first = s->next - count, .end = s->next};
}

FT_INLINE bool is_next(const ft_sequence *s, uint32_t number, uint32_t mask) {
    return ((uint32_t)s->next & mask) == number && s->next && s->owed_bytes == 0;
}

FT_INLINE bool acknowledges_more(const ft_flow *flow, uint32_t number) {
    return flow->saw & FT_SAW_ACK && (int32_t)(number - flow->acknowledged) > 0;
}

FT_INLINE ft_segments whole(const ft_glance *g) { return (ft_segments){1, g->wire_bytes, g->wire_bytes}; }

FT_INLINE outcome take_rdma_ack(ft_meter *m, ft_flow *flow, const ft_glance *g) {
    if (!acknowledges_more(flow, g->sequence << 8)) return LEFT;
    flow->acknowledged = g->sequence << 8;
    return take(m, flow, g, FT_TRANSFER_CONTROL, whole(g), (ft_advance){0});
}

/* A packet that would show something new of its flow is left. */
FT_INLINE outcome take_rdma(ft_meter *m, ft_flow *flow, const ft_glance *g) {
    enum { ONLY = FT_IS_FIRST | FT_IS_LAST, USUAL = FT_SAW_MESSAGE | FT_SAW_RELIABLE };
    ft_sequence *s = &flow->sequence;
    if (!is_next(s, g->sequence, 0xFFFFFF) || s->read_slack) return LEFT;
    uint32_t bytes = g->payload_bytes, message_left = s->message_left;
    bool control = bytes == 0;
    if (g->is & ONLY) {
        unsigned shown = USUAL;
        if (g->kind == FT_RDMA_WRITE && g->is & FT_IS_IMMEDIATE) shown |= FT_SAW_IMMEDIATE;
        if (ft_is_clear_to_send(flow, g->kind, g->is, bytes)) {
            shown = FT_SAW_CLEAR_TO_SEND | FT_SAW_RELIABLE;
            bytes = 0;
        }
        if (shown & ~flow->saw) return LEFT;
        if ((g->is & ONLY) == ONLY) {
            ft_count_add(&s->singles, 1, bytes);
            control = bytes <= FT_TINY_BYTES;
        }
        s->mid_message = !(g->is & FT_IS_LAST);
        message_left = s->mid_message ? g->message_bytes : 0;
    } else {
        if (USUAL & ~flow->saw) return LEFT;
        s->mid_message = true;
    }
    s->message_left = message_left > bytes ? message_left - bytes : 0;
    s->session = g->session;
    const ft_advance advance = step(flow, g, 1, bytes);
    return control ? take(m, flow, g, FT_TRANSFER_CONTROL, whole(g), advance) : take(m, flow, g, 0, whole(g), advance);
}

FT_INLINE outcome take_tcp(ft_meter *m, ft_flow *flow, const ft_glance *g) {
    const uint32_t bytes = g->payload_bytes;
    if (bytes == 0) {
        if (!acknowledges_more(flow, g->ack)) return LEFT;
        flow->acknowledged = g->ack;
        return take(m, flow, g, FT_TRANSFER_CONTROL, whole(g), (ft_advance){0});
    }
    if (!is_next(&flow->sequence, g->sequence, UINT32_MAX) || !(flow->saw & FT_SAW_ACK)) return LEFT;
    flow->acknowledged = (int32_t)(g->ack - flow->acknowledged) > 0 ? g->ack : flow->acknowledged;
    flow->sequence.mid_message = true;
    const ft_advance advance = step(flow, g, bytes, bytes);
    const ft_packet p = {.wire_bytes = g->wire_bytes, .payload_bytes = bytes, .header_bytes = g->header_bytes};
    const ft_segments segments = ft_segment(&p, m->mtu, &m->table.pairs[flow->pair]);
    m->tally.offloaded += segments.packets > 1;
    flow->gloo_sizes += (bytes == FT_GLOO_HEADER_BYTES) & (flow->gloo_sizes < UINT8_MAX);
    if (bytes <= FT_TINY_BYTES && !flow->mid_message) return take(m, flow, g, FT_TRANSFER_CONTROL, segments, advance);
    flow->mid_message = !(g->tcp_flags & FT_TCP_PSH);
    return take(m, flow, g, 0, segments, advance);
}

static __attribute__((noinline)) void count_oddities(ft_meter *m, const ft_record *record, const ft_glance *g) {
    const uint64_t difference = (uint64_t)record->wire_bytes - g->wire_bytes; /* it may wrap, and the sums wrap back */
    m->trace->totals.wire_bytes += difference;
    m->tally.fates[FT_FATE_FLOW].bytes += difference;
    m->tally.congested += (g->is & FT_IS_CONGESTED) != 0;
    m->tally.truncated += (g->is & FT_IS_TRUNCATED) != 0;
}

static void count_kinds(ft_meter *m, const uint64_t sums[FT_GLANCE_KINDS]) {
    ft_totals *totals = &m->trace->totals;
    for (size_t kind = 0; kind < FT_GLANCE_KINDS; kind++) {
        const uint64_t packets = sums[kind] >> PACKETS_SHIFT, bytes = sums[kind] - (packets << PACKETS_SHIFT);
        if (packets == 0) continue;
        totals->packets += packets;
        totals->wire_bytes += bytes;
        ft_count_add(&m->tally.fates[FT_FATE_FLOW], packets, bytes);
        ft_count_add(&m->tally.protocols[kind == FT_GLANCE_TCP ? FT_PROTOCOL_TCP : FT_PROTOCOL_ROCE2], packets, bytes);
        if (kind == FT_GLANCE_TCP) continue;
        totals->rdma_packets += packets;
        m->tally.rdma_ops[kind] += packets;
    }
}

bool ft_lane_take(ft_meter *m, const ft_batch *batch, const uint32_t *guesses, size_t *at) {
    uint64_t sums[FT_GLANCE_KINDS] = {0};
    ft_totals *totals = &m->trace->totals;
    outcome last = TAKEN;
    const ft_glance *g = batch->glances + *at, *end = batch->glances + batch->count;
    for (const uint32_t *guess = guesses + *at; g < end && g->kind != FT_GLANCE_FAILED; g++, guess++) {
        __builtin_prefetch(ft_in_next_batch(g));
        ft_flow_prefetch(&m->table, guess[FT_LANE_AHEAD]);
        ft_flow *flow = ft_flow_confirm(&m->table, *guess, g->fingerprint);
        if (!flow || !flow->settled || g->time_ns < flow->last_ns) break;
        last = g->kind == FT_GLANCE_TCP ? take_tcp(m, flow, g)
               : g->kind == FT_RDMA_ACK ? take_rdma_ack(m, flow, g)
                                        : take_rdma(m, flow, g);
        if (last == TAKEN && m->keeps_ledger && !note_in_ledger(m, flow, g)) last = NO_MEMORY;
        if (last != TAKEN) break;
        sums[g->kind] += ((uint64_t)1 << PACKETS_SHIFT) + g->wire_bytes;
        totals->end_ns = g->time_ns > totals->end_ns ? g->time_ns : totals->end_ns;
        if (g->is & (FT_IS_RESIZED | FT_IS_CONGESTED)) count_oddities(m, &batch->records[g - batch->glances], g);
    }
    if (g > batch->glances + *at) count_kinds(m, sums);
    *at = (size_t)(g - batch->glances);
    return last != NO_MEMORY;
}
