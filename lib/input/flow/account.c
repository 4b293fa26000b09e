/* Adds one packet to its flow, as control traffic or as data, unless it is a mirror's copy. */
#include "input/flow/fast_path.h"
#include "input/flow/offload.h"

/* How far apart two copies can be: a switch's deepest queue. Without an IP identifier a retransmission looks the same
 * as a copy, so the window stays below the shortest usual retransmission timeout. */
static const int64_t COPY_WINDOW_NS = 200000000, ANONYMOUS_COPY_WINDOW_NS = 10000000;

static bool is_rdma_answer(const ft_packet *p) { return p->rdma_op >= FT_RDMA_ACK; }

static void note_rdma(ft_flow *flow, ft_pair *pair, ft_packet *p) {
    const int side = ft_flow_side(flow);
    pair->sent_rdma[side] = true;
    if (p->rdma_op == FT_RDMA_NAK || p->rdma_op == FT_RDMA_NOT_READY) pair->nak_ns[side] = p->time_ns;
    if (is_rdma_answer(p) || p->is & FT_IS_LATER_FRAGMENT) return;
    if (ft_is_clear_to_send(flow, p->rdma_op, p->is, p->payload_bytes)) {
        flow->saw |= FT_SAW_CLEAR_TO_SEND;
        pair->sent_clear_to_send[side] = true;
        p->payload_bytes = p->message_bytes = 0;
    } else {
        flow->saw |= FT_SAW_MESSAGE;
    }
    if (p->is & FT_IS_IMMEDIATE && p->rdma_op == FT_RDMA_WRITE) {
        flow->saw |= FT_SAW_IMMEDIATE;
        pair->sent_immediate[side] = true;
    }
    if (!(p->is & FT_IS_UNRELIABLE)) flow->saw |= FT_SAW_RELIABLE;
}

/* Acknowledgements are cumulative, so one that goes further than all before it is new. */
static bool acknowledges_more(ft_flow *flow, const ft_packet *p) {
    const bool tcp = p->key.protocol == FT_PROTOCOL_TCP;
    if (!(tcp ? p->tcp_flags & FT_TCP_ACK : p->rdma_op == FT_RDMA_ACK)) return false;
    const uint32_t number = tcp ? p->ack : p->sequence << 8;
    if (flow->saw & FT_SAW_ACK && (int32_t)(number - flow->acknowledged) <= 0) return false;
    flow->acknowledged = number;
    flow->saw |= FT_SAW_ACK;
    return true;
}

/* An empty TCP segment is left out, since a FIN or RST moves its number without any payload. */
bool ft_takes_sequence(const ft_packet *p) {
    if (!(p->is & FT_IS_SEQUENCED)) return false;
    if (p->key.protocol != FT_PROTOCOL_TCP) return true;
    return !(p->tcp_flags & FT_TCP_RST) && (p->payload_bytes || p->tcp_flags & FT_TCP_SYN);
}

const ft_recent_packet *ft_find_earlier_copy(ft_meter *m, const ft_flow *flow, const ft_packet *p) {
    const int64_t window_ns = p->ip_id ? COPY_WINDOW_NS : ANONYMOUS_COPY_WINDOW_NS;
    return p->digest ? ft_recent_find(&m->recent, flow->latest_packet, ft_recent_packet_of(flow->id, p), window_ns)
                     : NULL;
}

static bool is_copy(ft_meter *m, const ft_flow *flow, const ft_packet *p) {
    const ft_recent_packet *seen = ft_find_earlier_copy(m, flow, p);
    /* Two taps may see the same bytes in different frames, or too far apart for the window. */
    if (!seen) return p->tap != flow->tap && ft_takes_sequence(p) && ft_sequence_has_seen(&flow->sequence, p);
    if (p->ip_id || seen->tap != p->tap) return true;
    const ft_pair *pair = &m->table.pairs[flow->pair];
    /* Hosts repeat a reset or a NAK exactly, so one counts as a copy only where other packets were copied too. */
    if (p->tcp_flags & FT_TCP_RST || p->rdma_op > FT_RDMA_ACK) return pair->has_copies;
    /* A sender can repeat a packet within microseconds, but only when its peer has asked for it. */
    return !ft_takes_sequence(p) || pair->nak_ns[!ft_flow_side(flow)] <= seen->time_ns;
}

static bool is_control(const ft_flow *flow, const ft_packet *p, const ft_advance *advance) {
    if (p->payload_bytes > FT_TINY_BYTES || advance->new_bytes > FT_TINY_BYTES) return false;
    if (p->is & (FT_IS_FIRST_FRAGMENT | FT_IS_LATER_FRAGMENT)) return false;
    if (p->payload_bytes == 0) return true;
    if (!ft_is_rdma(p->key.protocol) && p->key.protocol != FT_PROTOCOL_UET) return !flow->mid_message;
    return (p->is & (FT_IS_FIRST | FT_IS_LAST)) == (FT_IS_FIRST | FT_IS_LAST);
}

static uint16_t flags_of(const ft_packet *p, bool control) {
    return (uint16_t)((control ? FT_TRANSFER_CONTROL : 0) |
                      (ft_is_encrypted(p->key.protocol) ? FT_TRANSFER_ENCRYPTED : 0));
}

static void add_to_flow(ft_flow *flow, int64_t time_ns, ft_segments segments, uint64_t payload_bytes) {
    if (time_ns > flow->last_ns) flow->last_ns = time_ns;
    if (time_ns < flow->first_ns) flow->first_ns = time_ns;
    flow->packets += segments.packets;
    flow->wire_bytes += ft_segments_bytes(segments);
    flow->payload_bytes += payload_bytes;
}

static ft_segments note_tcp(ft_meter *m, ft_flow *flow, const ft_packet *p) {
    const ft_segments segments = ft_segment(p, m->mtu, &m->table.pairs[flow->pair]);
    m->tally.offloaded += segments.packets > 1;
    return segments;
}

bool ft_account(ft_meter *m, ft_flow *flow, ft_packet *p) {
    const bool sequenced = ft_takes_sequence(p), acknowledging = acknowledges_more(flow, p);
    const bool fresh =
        sequenced ? !(p->tcp_flags & FT_TCP_SYN) && ft_sequence_is_ahead(&flow->sequence, p) : acknowledging;
    if (!fresh && is_copy(m, flow, p)) {
        m->table.pairs[flow->pair].has_copies = true;
        p->fate = FT_FATE_DUPLICATE;
        return true;
    }
    ft_recent_add(&m->recent, &flow->latest_packet, ft_recent_packet_of(flow->id, p));
    if (fresh && sequenced) flow->tap = p->tap;
    if (!fresh && !sequenced && p->header_bytes) m->table.pairs[flow->pair].nak_ns[ft_flow_side(flow)] = p->time_ns;

    if (ft_is_rdma(p->key.protocol)) note_rdma(flow, &m->table.pairs[flow->pair], p);
    const ft_segments segments =
        p->header_bytes ? note_tcp(m, flow, p) : (ft_segments){1, p->wire_bytes, p->wire_bytes};
    ft_advance advance = {.new_bytes = p->is & FT_IS_SEQUENCED ? 0 : p->payload_bytes};
    if (sequenced && !ft_sequence_add(&flow->sequence, p, p->time_ns - flow->last_ns, &m->tally, &advance))
        return false;
    const bool control = is_control(flow, p, &advance);
    if (p->header_bytes && p->payload_bytes) {
        flow->mid_message = !control && !(p->tcp_flags & FT_TCP_PSH);
        if (control) ft_gloo_vote(&flow->gloo_votes, p->payload_bytes);
    }
    add_to_flow(flow, p->time_ns, segments, advance.new_bytes);
    if (flow->label_packets < FT_LABEL_PACKETS && !ft_label_packet(&m->labeller, &m->table, flow, p, &m->tally))
        return false;
    if (flow->src == flow->dst) {
        p->fate = FT_FATE_SAME_HOST;
        return true;
    }
    if (m->keeps_merge_log && !ft_merge_log_packet(&m->merge_log, flow, p, &advance, control)) return false;
    flow->fast_path = ft_fast_path_accepts(flow);
    const ft_addition a = {p->time_ns, .tap = p->tap, .flags = flags_of(p, control), .segments = segments};
    return ft_meter_fold(m, m->trace->compact, flow, a, advance);
}

bool ft_account_sample(ft_meter *m, ft_flow *flow, ft_packet *p, const ft_sample *sample) {
    bool counts;
    if (!ft_samplers_admit(&m->samplers, flow, p, sample, &counts)) return false;
    if (!counts || flow->src == flow->dst) {
        m->tally.samples_unused++;
        return true;
    }
    m->tally.samples++;
    flow->sampler = sample->view;
    flow->samples++;
    if (ft_is_rdma(p->key.protocol)) note_rdma(flow, &m->table.pairs[flow->pair], p);
    const ft_segments segments = {sample->packets, p->wire_bytes, p->wire_bytes};
    const uint16_t flags = flags_of(p, is_control(flow, p, &(ft_advance){0})) | FT_TRANSFER_SAMPLED;
    const ft_advance advance = {.new_bytes = (uint64_t)p->payload_bytes * sample->packets};
    add_to_flow(flow, p->time_ns, segments, advance.new_bytes);
    const ft_addition a = {p->time_ns, .samples = 1, .tap = p->tap, .flags = flags, .segments = segments};
    if (!ft_meter_fold(m, m->trace->compact, flow, a, advance)) return false;
    return flow->label_packets >= FT_LABEL_PACKETS || ft_label_packet(&m->labeller, &m->table, flow, p, &m->tally);
}
