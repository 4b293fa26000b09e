#include "input/flow/fast_path.h"

#include "input/flow/offload.h"

uint8_t ft_fast_path_accepts(const ft_flow *flow) {
    const bool rdma = ft_is_rdma(flow->key.protocol);
    if (flow->ambiguous || (!rdma && flow->label_packets < FT_LABEL_PACKETS)) return 0;
    const ft_sequence *s = &flow->sequence;
    const unsigned saw = flow->saw, acks = saw & FT_SAW_ACK ? FT_FAST_ACKS : 0;
    if (s->next == 0 || s->owed_bytes || s->read_slack) return (uint8_t)acks;
    if (!rdma) return acks ? FT_FAST_ACKS | FT_FAST_DATA : 0;
    if (!(saw & FT_SAW_RELIABLE)) return (uint8_t)acks;
    if (saw & FT_SAW_MESSAGE) return (uint8_t)(acks | FT_FAST_DATA | (saw & FT_SAW_IMMEDIATE ? FT_FAST_IMMEDIATE : 0));
    return (uint8_t)(acks | (saw & FT_SAW_CLEAR_TO_SEND ? FT_FAST_CLEAR_TO_SEND : 0));
}

void ft_fast_path_guess(const ft_flow_table *t, const ft_batch *batch, size_t first, ft_guesses *guesses) {
    const ft_fast_header *h = batch->fast_headers + first;
    for (size_t i = 0; i < FT_BATCH_PADDING; i++) __builtin_prefetch(ft_first_slot(t, h[i].fingerprint));
    for (size_t i = 0; i < FT_GUESS_STRIDE; i++)
        ft_flow_prefetch(guesses->flows[first + i] = ft_flow_guess(t, h[i].fingerprint));
}

_Static_assert(offsetof(ft_fast_header, time_ns) == offsetof(ft_recent_packet, time_ns) &&
                   offsetof(ft_fast_header, tap) == offsetof(ft_recent_packet, tap),
               "a recent packet is copied from a fast header");

typedef enum { TAKEN, LEFT, NO_MEMORY } outcome;

/* A packet on the fast path. The loop is compiled once for each kind of row, so `compact` is a constant. */
typedef struct {
    ft_meter *meter;
    bool compact;
    uint64_t *recent_count; /* a copy of the meter's `recent.added`, which can stay in a register */
    ft_flow *flow;
    const ft_fast_header *header;
    const ft_flow *upcoming; /* that of a packet a little further on, for prefetching */
} fast_packet;

FT_INLINE outcome take(fast_packet p, uint16_t flags, ft_segments segments, ft_advance advance) {
    const ft_fast_header *h = p.header;
    ft_flow *flow = p.flow;
    const ft_addition a = {h->time_ns, .tap = h->tap, .flags = flags, .segments = segments, .in_order = true};
    ft_recent_packet *seen = ft_recent_next(&p.meter->recent, p.recent_count, &flow->latest_packet);
    memcpy(seen, h, offsetof(ft_recent_packet, flow));
    seen->flow = flow->id;
    flow->last_ns = a.time_ns;
    flow->packets += segments.packets;
    flow->wire_bytes += ft_segments_bytes(segments);
    flow->payload_bytes += advance.new_bytes;
    return ft_meter_fold(p.meter, p.compact, flow, a, advance) ? TAKEN : NO_MEMORY;
}

/* Advances the flow's sequence numbers by `count`, for a packet that has the next number. */
FT_INLINE ft_advance step(fast_packet p, uint32_t count, uint32_t payload_bytes) {
    ft_sequence *s = &p.flow->sequence;
    p.flow->tap = p.header->tap;
    ft_count_add(&s->seen, 1, payload_bytes);
    if (FT_RARELY(payload_bytes > s->largest)) s->largest = payload_bytes;
    s->next += count;
    return (ft_advance){.new_bytes = payload_bytes, .first = s->next - count, .end = s->next};
}

FT_INLINE ft_segments whole(const ft_fast_header *h) { return (ft_segments){1, h->wire_bytes, h->wire_bytes}; }

FT_INLINE outcome take_ack(fast_packet p, uint32_t number) {
    if (FT_RARELY(!(p.flow->fast_path & FT_FAST_ACKS) || (int32_t)(number - p.flow->acknowledged) <= 0)) return LEFT;
    p.flow->acknowledged = number;
    return take(p, FT_TRANSFER_CONTROL, whole(p.header), (ft_advance){0});
}

FT_INLINE bool is_admitted(fast_packet p) {
    return !((FT_FAST_DATA | (p.header->is & FT_FAST_IMMEDIATE)) & ~p.flow->fast_path);
}

/* A message of one packet. */
FT_INLINE outcome take_rdma_single(fast_packet p) {
    const ft_fast_header *h = p.header;
    ft_sequence *s = &p.flow->sequence;
    const bool asks = ft_is_clear_to_send(p.flow, h->kind, h->is, h->payload_bytes);
    if (FT_RARELY(asks ? !(p.flow->fast_path & FT_FAST_CLEAR_TO_SEND) : !is_admitted(p))) return LEFT;
    const uint32_t bytes = asks ? 0 : h->payload_bytes;
    ft_count_add(&s->singles, 1, bytes);
    s->message_left = 0;
    s->mid_message = false;
    s->session = h->session;
    return take(p, bytes <= FT_TINY_BYTES ? FT_TRANSFER_CONTROL : 0, whole(h), step(p, 1, bytes));
}

/* First, middle and last packets come in no order that a processor could predict, so arithmetic tells them apart. */
FT_INLINE outcome take_rdma(fast_packet p) {
    enum { ONLY = FT_IS_FIRST | FT_IS_LAST };
    const ft_fast_header *h = p.header;
    ft_sequence *s = &p.flow->sequence;
    if (FT_RARELY((uint32_t)s->next << 8 != h->sequence)) return LEFT;
    const uint32_t is = h->is, bytes = h->payload_bytes;
    if (FT_RARELY((is & ONLY) == ONLY)) return take_rdma_single(p);
    if (FT_RARELY(!is_admitted(p))) return LEFT;
    if (FT_RARELY(bytes == 0)) return LEFT;
    const uint32_t left = (s->message_left & -(uint32_t) !(is & ONLY)) | h->message_bytes;
    s->message_left = (left > bytes ? left : bytes) - bytes;
    s->mid_message = !(is & FT_IS_LAST);
    s->session = h->session;
    return take(p, 0, whole(h), step(p, 1, bytes));
}

FT_INLINE outcome take_tcp(fast_packet p) {
    const ft_fast_header *h = p.header;
    ft_flow *flow = p.flow;
    const uint32_t bytes = h->payload_bytes;
    __builtin_prefetch(&p.meter->table.pairs[p.upcoming->pair].mtu);
    if (bytes == 0) return take_ack(p, h->ack);
    if (FT_RARELY((uint32_t)flow->sequence.next != h->sequence || !(flow->fast_path & FT_FAST_DATA))) return LEFT;
    flow->acknowledged = (int32_t)(h->ack - flow->acknowledged) > 0 ? h->ack : flow->acknowledged;
    flow->sequence.mid_message = true;
    const ft_advance advance = step(p, bytes, bytes);
    const ft_packet frame = {.wire_bytes = h->wire_bytes, .payload_bytes = bytes, .header_bytes = h->header_bytes};
    const ft_segments segments = ft_segment(&frame, p.meter->mtu, &p.meter->table.pairs[flow->pair]);
    p.meter->tally.offloaded += segments.packets > 1;
    if (bytes <= FT_TINY_BYTES && !flow->mid_message) {
        ft_gloo_vote(&flow->gloo_votes, bytes);
        return take(p, FT_TRANSFER_CONTROL, segments, advance);
    }
    flow->mid_message = !(h->is & FT_IS_LAST);
    return take(p, 0, segments, advance);
}

FT_INLINE outcome take_any(fast_packet p) {
    const unsigned kind = p.header->kind;
    if (kind > FT_HEADER_FULL && kind < FT_RDMA_ACK) return take_rdma(p);
    return kind == FT_HEADER_TCP ? take_tcp(p) : kind == FT_RDMA_ACK ? take_ack(p, p.header->sequence) : LEFT;
}

static __attribute__((noinline)) bool log_for_merging(ft_meter *m, const ft_flow *flow, const ft_fast_header *h) {
    const ft_packet p = {.time_ns = h->time_ns, .digest = h->digest, .ip_id = h->ip_id};
    return ft_merge_log_packet(&m->merge_log, flow, &p, &(ft_advance){0}, false);
}

/* Stops at the first packet that is not TAKEN. */
FT_INLINE outcome take_all(ft_meter *m, bool compact, const ft_fast_header **at, const ft_fast_header *end,
                           ft_flow **guess) {
    outcome last = TAKEN;
    uint64_t recent_count = m->recent.added;
    const ft_fast_header *h = *at;
    for (; h < end; h++, guess++) {
        __builtin_prefetch(ft_in_next_batch(h));
        ft_guess_ahead(&m->table, h, guess);
        fast_packet p = {m, compact, &recent_count, *guess, h, guess[FT_GUESS_STRIDE / 3]};
        if (FT_RARELY(p.flow->fingerprint != h->fingerprint))
            p.flow = ft_flow_by_fingerprint(&m->table, h->fingerprint);
        if (FT_RARELY(!p.flow || h->time_ns < p.flow->last_ns)) break;
        last = take_any(p);
        if (!compact && last == TAKEN && m->keeps_merge_log && !log_for_merging(m, p.flow, h)) last = NO_MEMORY;
        if (FT_RARELY(last != TAKEN)) break;
    }
    m->recent.added = recent_count;
    *at = h;
    return last;
}

bool ft_fast_path_take(ft_meter *m, const ft_batch *batch, ft_guesses *guesses, size_t *at) {
    const ft_fast_header *h = batch->fast_headers + *at, *end = batch->fast_headers + batch->count;
    const outcome last = m->trace->compact ? take_all(m, true, &h, end, guesses->flows + *at)
                                           : take_all(m, false, &h, end, guesses->flows + *at);
    *at = (size_t)(h - batch->fast_headers);
    return last != NO_MEMORY;
}

static void count_exceptions(ft_meter *m, const ft_record *record, const ft_fast_header *h) {
    const uint64_t difference = (uint64_t)record->wire_bytes - h->wire_bytes; /* it may wrap, and the sums wrap back */
    m->trace->totals.wire_bytes += difference;
    m->tally.fates[FT_FATE_FLOW].bytes += difference;
    m->tally.congested += (h->is & FT_IS_CONGESTED) != 0;
    m->tally.truncated += (h->is & FT_IS_TRUNCATED) != 0;
}

static void count_kind(ft_meter *m, size_t kind, uint64_t packets, uint64_t bytes) {
    ft_totals *totals = &m->trace->totals;
    totals->packets += packets;
    totals->wire_bytes += bytes;
    ft_count_add(&m->tally.fates[FT_FATE_FLOW], packets, bytes);
    ft_count_add(&m->tally.protocols[kind == FT_HEADER_TCP ? FT_PROTOCOL_TCP : FT_PROTOCOL_ROCE2], packets, bytes);
    if (kind == FT_HEADER_TCP) return;
    totals->rdma_packets += packets;
    m->tally.rdma_ops[kind] += packets;
}

void ft_fast_path_count(ft_meter *m, const ft_batch *batch) {
    const ft_fast_totals *sums = &batch->sums;
    for (size_t kind = 0; kind < FT_HEADER_KINDS; kind++)
        if (sums->kinds[kind])
            count_kind(m, kind, sums->kinds[kind] / FT_ONE_PACKET, sums->kinds[kind] % FT_ONE_PACKET);
    if (sums->latest_ns > m->trace->totals.end_ns) m->trace->totals.end_ns = sums->latest_ns;
    for (size_t i = 0; i < batch->count && sums->is & (FT_IS_RESIZED | FT_IS_CONGESTED); i++)
        if (batch->fast_headers[i].kind != FT_HEADER_FULL)
            count_exceptions(m, &batch->records[i], &batch->fast_headers[i]);
}
