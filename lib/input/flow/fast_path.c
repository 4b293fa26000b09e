#include "input/flow/fast_path.h"

#include "input/flow/fold.h"

uint8_t ft_lane_admits(const ft_flow *flow) {
    const bool rdma = ft_is_rdma(flow->key.protocol);
    if (flow->contested || (!rdma && flow->label_packets < FT_LABEL_PACKETS)) return 0;
    const ft_sequence *s = &flow->sequence;
    const unsigned saw = flow->saw, acks = saw & FT_SAW_ACK ? FT_LANE_ACKS : 0;
    if (s->next == 0 || s->owed_bytes || s->read_slack) return (uint8_t)acks;
    if (!rdma) return acks ? FT_LANE_ACKS | FT_LANE_DATA : 0;
    if (!(saw & FT_SAW_RELIABLE)) return (uint8_t)acks;
    if (saw & FT_SAW_MESSAGE) return (uint8_t)(acks | FT_LANE_DATA | (saw & FT_SAW_IMMEDIATE ? FT_LANE_IMMEDIATE : 0));
    return (uint8_t)(acks | (saw & FT_SAW_CLEAR_TO_SEND ? FT_LANE_CLEAR_TO_SEND : 0));
}

void ft_lane_guess(const ft_flow_table *t, const ft_batch *batch, size_t first, ft_guesses *guesses) {
    const ft_flow_table table = *t;
    const size_t count = batch->count;
    for (size_t i = first; i < count; i++) guesses->flows[i] = ft_flow_guess(&table, batch->glances[i].fingerprint);
    for (size_t i = 0; i < FT_LANE_AHEAD; i++) guesses->flows[count + i] = table.flows;
    for (size_t i = 0; i < FT_LANE_AHEAD; i++) ft_flow_prefetch(guesses->flows[first + i]);
}

_Static_assert(offsetof(ft_glance, time_ns) == offsetof(ft_sighting, time_ns) &&
                   offsetof(ft_glance, tap) == offsetof(ft_sighting, tap),
               "a sighting is copied from a glance");

typedef enum { TAKEN, LEFT, NO_MEMORY } outcome;

/* A packet in the lane. The loop is compiled once for each kind of store, so `outline` is known to be NULL or not. */
typedef struct {
    ft_meter *meter;
    ft_outline *outline;
    uint64_t *sightings; /* stands for the count of the meter's ring, and stays in a register */
    ft_flow *flow;
    const ft_glance *glance;
    const ft_flow *soon; /* that of a packet a little further on, for prefetching */
} passage;

FT_INLINE outcome take(passage p, uint16_t flags, ft_segments segments, ft_advance advance) {
    const ft_glance *g = p.glance;
    ft_flow *flow = p.flow;
    const ft_addition a = {g->time_ns, g->tap, flags, segments, advance, .in_order = true};
    ft_sighting *seen = ft_recent_next(&p.meter->recent, p.sightings, &flow->sighting);
    memcpy(seen, g, offsetof(ft_sighting, flow));
    seen->flow = flow->id;
    flow->last_ns = a.time_ns;
    flow->packets += segments.packets;
    flow->wire_bytes += ft_segments_bytes(segments);
    flow->payload_bytes += advance.new_bytes;
    return (p.outline ? ft_fold_into_outline(p.meter, p.outline, flow, &a) : ft_fold_into_transfers(p.meter, flow, &a))
               ? TAKEN
               : NO_MEMORY;
}

/* Its sequence number is the next, and it takes up `count` of them. */
FT_INLINE ft_advance step(passage p, uint32_t count, uint32_t payload_bytes) {
    ft_sequence *s = &p.flow->sequence;
    p.flow->tap = p.glance->tap;
    ft_count_add(&s->seen, 1, payload_bytes);
    if (FT_RARELY(payload_bytes > s->largest)) s->largest = payload_bytes;
    s->next += count;
    return (ft_advance){.new_bytes = payload_bytes, .first = s->next - count, .end = s->next};
}

FT_INLINE ft_segments whole(const ft_glance *g) { return (ft_segments){1, g->wire_bytes, g->wire_bytes}; }

FT_INLINE outcome take_ack(passage p, uint32_t number) {
    if (FT_RARELY(!(p.flow->lane & FT_LANE_ACKS) || (int32_t)(number - p.flow->acknowledged) <= 0)) return LEFT;
    p.flow->acknowledged = number;
    return take(p, FT_TRANSFER_CONTROL, whole(p.glance), (ft_advance){0});
}

FT_INLINE bool is_admitted(passage p) { return !((FT_LANE_DATA | (p.glance->is & FT_LANE_IMMEDIATE)) & ~p.flow->lane); }

/* A message of one packet. */
FT_INLINE outcome take_rdma_single(passage p) {
    const ft_glance *g = p.glance;
    ft_sequence *s = &p.flow->sequence;
    const bool asks = ft_is_clear_to_send(p.flow, g->kind, g->is, g->payload_bytes);
    if (FT_RARELY(asks ? !(p.flow->lane & FT_LANE_CLEAR_TO_SEND) : !is_admitted(p))) return LEFT;
    const uint32_t bytes = asks ? 0 : g->payload_bytes;
    ft_count_add(&s->singles, 1, bytes);
    s->message_left = 0;
    s->mid_message = false;
    s->session = g->session;
    return take(p, bytes <= FT_TINY_BYTES ? FT_TRANSFER_CONTROL : 0, whole(g), step(p, 1, bytes));
}

/* First, middle and last packets come in no order that a processor could predict, so arithmetic tells them apart. */
FT_INLINE outcome take_rdma(passage p) {
    enum { ONLY = FT_IS_FIRST | FT_IS_LAST };
    const ft_glance *g = p.glance;
    ft_sequence *s = &p.flow->sequence;
    if (FT_RARELY((uint32_t)s->next << 8 != g->sequence)) return LEFT;
    const uint32_t is = g->is, bytes = g->payload_bytes;
    if (FT_RARELY((is & ONLY) == ONLY)) return take_rdma_single(p);
    if (FT_RARELY(!is_admitted(p))) return LEFT;
    if (FT_RARELY(bytes == 0)) return LEFT;
    const uint32_t left = (s->message_left & -(uint32_t) !(is & ONLY)) | g->message_bytes;
    s->message_left = (left > bytes ? left : bytes) - bytes;
    s->mid_message = !(is & FT_IS_LAST);
    s->session = g->session;
    return take(p, 0, whole(g), step(p, 1, bytes));
}

FT_INLINE outcome take_tcp(passage p) {
    const ft_glance *g = p.glance;
    ft_flow *flow = p.flow;
    const uint32_t bytes = g->payload_bytes;
    __builtin_prefetch(&p.meter->table.pairs[p.soon->pair].mtu);
    if (bytes == 0) return take_ack(p, g->ack);
    if (FT_RARELY((uint32_t)flow->sequence.next != g->sequence || !(flow->lane & FT_LANE_DATA))) return LEFT;
    flow->acknowledged = (int32_t)(g->ack - flow->acknowledged) > 0 ? g->ack : flow->acknowledged;
    flow->sequence.mid_message = true;
    const ft_advance advance = step(p, bytes, bytes);
    const ft_packet frame = {.wire_bytes = g->wire_bytes, .payload_bytes = bytes, .header_bytes = g->header_bytes};
    const ft_segments segments = ft_segment(&frame, p.meter->mtu, &p.meter->table.pairs[flow->pair]);
    p.meter->tally.offloaded += segments.packets > 1;
    if (bytes <= FT_TINY_BYTES) {
        flow->gloo_sizes += (bytes == FT_GLOO_HEADER_BYTES) & (flow->gloo_sizes < UINT8_MAX);
        if (!flow->mid_message) return take(p, FT_TRANSFER_CONTROL, segments, advance);
    }
    flow->mid_message = !(g->is & FT_IS_LAST);
    return take(p, 0, segments, advance);
}

FT_INLINE outcome take_any(passage p) {
    const unsigned kind = p.glance->kind;
    if (kind > FT_GLANCE_FAILED && kind < FT_RDMA_ACK) return take_rdma(p);
    return kind == FT_GLANCE_TCP ? take_tcp(p) : kind == FT_RDMA_ACK ? take_ack(p, p.glance->sequence) : LEFT;
}

static __attribute__((noinline)) bool note_in_ledger(ft_meter *m, const ft_flow *flow, const ft_glance *g) {
    const ft_packet p = {.time_ns = g->time_ns, .marks = g->marks, .ip_id = g->ip_id};
    return ft_ledger_note(&m->ledger, flow, &p, &(ft_advance){0}, false);
}

/* Stops at the first packet that is not TAKEN. */
FT_INLINE outcome take_all(ft_meter *m, ft_outline *outline, const ft_glance **at, const ft_glance *end,
                           ft_flow *const *guess) {
    outcome last = TAKEN;
    uint64_t sightings = m->recent.added;
    const ft_glance *g = *at;
    for (; g < end; g++, guess++) {
        __builtin_prefetch(ft_in_next_batch(g));
        ft_flow_prefetch(guess[FT_LANE_AHEAD]);
        passage p = {m, outline, &sightings, *guess, g, guess[FT_LANE_AHEAD / 3]};
        if (outline) __builtin_prefetch(&outline->links[p.soon->link]);
        if (FT_RARELY(p.flow->fingerprint != g->fingerprint))
            p.flow = ft_flow_by_fingerprint(&m->table, g->fingerprint);
        if (FT_RARELY(!p.flow || g->time_ns < p.flow->last_ns)) break;
        last = take_any(p);
        if (!outline && last == TAKEN && m->keeps_ledger && !note_in_ledger(m, p.flow, g)) last = NO_MEMORY;
        if (FT_RARELY(last != TAKEN)) break;
    }
    m->recent.added = sightings;
    *at = g;
    return last;
}

bool ft_lane_take(ft_meter *m, const ft_batch *batch, const ft_guesses *guesses, size_t *at) {
    const ft_glance *g = batch->glances + *at, *end = batch->glances + batch->count;
    ft_outline *outline = m->trace->outline;
    const outcome last = outline ? take_all(m, outline, &g, end, guesses->flows + *at)
                                 : take_all(m, NULL, &g, end, guesses->flows + *at);
    *at = (size_t)(g - batch->glances);
    return last != NO_MEMORY;
}

static void count_oddities(ft_meter *m, const ft_record *record, const ft_glance *g) {
    const uint64_t difference = (uint64_t)record->wire_bytes - g->wire_bytes; /* it may wrap, and the sums wrap back */
    m->trace->totals.wire_bytes += difference;
    m->tally.fates[FT_FATE_FLOW].bytes += difference;
    m->tally.congested += (g->is & FT_IS_CONGESTED) != 0;
    m->tally.truncated += (g->is & FT_IS_TRUNCATED) != 0;
}

static void count_kind(ft_meter *m, size_t kind, uint64_t packets, uint64_t bytes) {
    ft_totals *totals = &m->trace->totals;
    totals->packets += packets;
    totals->wire_bytes += bytes;
    ft_count_add(&m->tally.fates[FT_FATE_FLOW], packets, bytes);
    ft_count_add(&m->tally.protocols[kind == FT_GLANCE_TCP ? FT_PROTOCOL_TCP : FT_PROTOCOL_ROCE2], packets, bytes);
    if (kind == FT_GLANCE_TCP) return;
    totals->rdma_packets += packets;
    m->tally.rdma_ops[kind] += packets;
}

void ft_lane_count(ft_meter *m, const ft_batch *batch) {
    const ft_glance_sums *sums = &batch->sums;
    for (size_t kind = 0; kind < FT_GLANCE_KINDS; kind++)
        if (sums->kinds[kind])
            count_kind(m, kind, sums->kinds[kind] / FT_ONE_GLANCE, sums->kinds[kind] % FT_ONE_GLANCE);
    if (sums->latest_ns > m->trace->totals.end_ns) m->trace->totals.end_ns = sums->latest_ns;
    for (size_t i = 0; i < batch->count && sums->is & (FT_IS_RESIZED | FT_IS_CONGESTED); i++)
        if (batch->glances[i].kind != FT_GLANCE_FAILED) count_oddities(m, &batch->records[i], &batch->glances[i]);
}
