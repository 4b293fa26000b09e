/* The packets of one path: data, clear-to-sends and acknowledgements, and those that loss and congestion cause. */
#include "sim/synth/net.h"

#include "base/array.h"
#include "base/stats.h"
#include "base/units.h"

enum {
    TINY_BYTES = 256,      /* a trace counts messages up to this size as control traffic */
    ADAPTIVE_BYTES = 8192, /* NCCL_IB_AR_THRESHOLD */
    SEGMENTS_EACH_ACK = 8, /* a receiver that merges segments acknowledges far fewer than every second one */
    REPEATED_ACKS = 3,
    MAX_REPEATED = 64,    /* packets, after one loss */
    LINE_BYTES = 24,      /* of FCS, preamble and gap, that each packet occupies besides its own */
    TURNAROUND_NS = 1000, /* from an RDMA packet to its acknowledgement */
    CNP_EVERY_NS = 50000, /* DCQCN's interval */
    PAUSE_EVERY_NS = 200000,
    MAX_EPISODES = 1 << 12 /* that one transfer is checked against */
};

bool ft_wire_admits(ft_net *net, uint64_t trains) {
    if (trains <= MAX_STEP_TRAINS || !ft_net_ok(net)) return ft_net_ok(net);
    bool by_message = net->fabric->spec->detail == DETAIL_MESSAGE;
    ft_describe(&net->failure, FT_ERR_LIMIT, "one step takes more than the limit of %s transfers; %s",
                ft_show_count(MAX_STEP_TRAINS).text,
                by_message ? "describe a smaller job, or write a .ftap or a table by collective"
                           : "use fewer GPUs, micro-batches or buckets");
    return false;
}

static bool is_faulty(const ft_net *net, uint32_t nic) {
    return nic < net->nic_count && nic / net->job->rails == net->job->fault_node;
}

/* The fault that affects data on this path, if any. */
static uint32_t fault_on(const ft_net *net, const ft_synth_path *path) {
    return net->fault && is_faulty(net, path->dst) ? net->fault : FAULT_NONE;
}

/* A tunnel's payload is the inner packets, whose headers it cannot tell from data. */
static void encapsulate(ft_wire_train *train, ft_encryption kind) {
    enum { ETHERNET_BYTES = 14, IPV4_BYTES = 20 };
    ft_transfer *t = &train->transfer;
    const uint16_t added = ft_encryption_bytes(kind);
    train->encryption = (uint8_t)kind;
    if (added == 0) return;
    t->flags |= FT_TRANSFER_ENCRYPTED;
    t->payload_bytes = t->wire_bytes - (uint64_t)t->packets *
                                           (kind == FT_ENCRYPTION_PSP ? ETHERNET_BYTES + IPV4_BYTES : ETHERNET_BYTES);
    t->wire_bytes += (uint64_t)t->packets * added;
    t->largest_packet += added;
    t->smallest_packet += added;
}

static void add_train(ft_net *net, const ft_synth_path *path, ft_span span, const ft_packet_sum *tally,
                      ft_wire_train train) {
    if (!path->seen || tally->packets == 0 || !ft_wire_admits(net, net->train_count) ||
        !ft_net_allocated(net, FT_RESERVE(net->trains, net->train_capacity, net->train_count + 1)))
        return;
    if (tally->packets > UINT32_MAX) {
        ft_describe(&net->failure, FT_ERR_LIMIT, "one transfer of %s has more packets than a trace can count",
                    ft_show_bytes((double)tally->wire_bytes).text);
        return;
    }
    ft_transfer *t = &train.transfer;
    t->start_ns = span.start_ns;
    t->end_ns = tally->packets > 1 ? span.end_ns : span.start_ns;
    t->src = ft_net_host(net, path->src);
    t->dst = ft_net_host(net, path->dst);
    t->flow = path->flow;
    t->wire_bytes = tally->wire_bytes;
    t->packets = (uint32_t)tally->packets;
    t->full_packets = (uint32_t)tally->full_packets;
    t->largest_packet = tally->largest;
    t->smallest_packet = tally->smallest;
    train.message.carrier = path->carrier;
    train.preamble = path->preamble;
    train.best_effort = net->fault == FAULT_ONE_WAY_DSCP && is_faulty(net, path->src);
    if (train.message.kind != FT_TRAIN_PAUSE && train.message.kind != FT_TRAIN_SFLOW)
        encapsulate(&train, net->fabric->spec->protection);
    net->trains[net->train_count++] = train;
}

static const ft_synth_path *reverse(const ft_net *net, const ft_synth_path *path) {
    return &net->paths[(path - net->paths) ^ 1];
}

/* Packets without payload, from the path's receiver to its sender. */
static void answer(ft_net *net, const ft_synth_path *path, ft_span span, uint64_t count, ft_wire_train train) {
    ft_packet_sum tally = {0};
    ft_tally_packets(&tally, ft_signal_bytes(path->carrier, train.message.kind), count);
    train.transfer.flags = FT_TRANSFER_CONTROL;
    add_train(net, reverse(net, path), span, &tally, train);
}

void ft_wire_signal(ft_net *net, const ft_synth_path *path, ft_span span, uint64_t count, ft_train_kind kind) {
    answer(net, reverse(net, path), span, count, (ft_wire_train){.message.kind = (uint8_t)kind});
}

/* RDMA acknowledges a message at its end. TCP does so all along, here for the part after the last loss. */
static void acknowledge(ft_net *net, const ft_synth_path *path, ft_span span, uint64_t span_packets, uint64_t packets) {
    bool tcp = path->carrier == FT_CARRIER_TCP;
    uint64_t acks = tcp ? ft_divide_up(span_packets, SEGMENTS_EACH_ACK) : 1;
    int64_t last_ns = (span_packets > 1 ? span.end_ns : span.start_ns) + (tcp ? 0 : TURNAROUND_NS);
    int64_t between_ns = (span.end_ns - span.start_ns) / (int64_t)acks;
    answer(net, path, (ft_span){last_ns - between_ns * (int64_t)(acks - 1), last_ns}, acks,
           (ft_wire_train){.message = {packets, .kind = FT_TRAIN_ACK}});
}

/* A count whose mean is `expected`. */
static uint64_t about(ft_net *net, double expected) { return (uint64_t)(expected + ft_random_uniform(&net->random)); }

/* A receiver sends at most one CNP for each marked packet. */
static void signal_congestion(ft_net *net, const ft_synth_path *path, ft_span span, int64_t congested_ns,
                              uint64_t packets) {
    if (path->carrier != FT_CARRIER_ROCE) return;
    if (fault_on(net, path) == FAULT_FORGED_CNP)
        ft_wire_signal(net, reverse(net, path), span,
                       about(net, fmin(1, net->job->fault_size) * (double)(span.end_ns - span.start_ns) / CNP_EVERY_NS),
                       FT_TRAIN_CNP);
    if (congested_ns == 0) return;
    ft_wire_signal(net, reverse(net, path), span, ft_min(packets, about(net, (double)congested_ns / CNP_EVERY_NS)),
                   FT_TRAIN_CNP);
    if (net->fabric->spec->pfc)
        answer(net, path, span, about(net, (double)congested_ns / PAUSE_EVERY_NS),
               (ft_wire_train){.message.kind = FT_TRAIN_PAUSE});
}

/* The part of the span that falls in congestion episodes at the path's receiver. Each episode comes at the end of a
 * period. */
static int64_t congested_part(const ft_net *net, const ft_synth_path *path, ft_span span) {
    const ft_synth_spec *spec = net->fabric->spec;
    int64_t every_ns = ft_ns_of(spec->congestion_every), lasts_ns = ft_ns_of(spec->congestion_lasts), sum = 0;
    if (every_ns == 0) return 0;
    int64_t first = (span.start_ns - EPOCH_NS) / every_ns, last = (span.end_ns - EPOCH_NS) / every_ns;
    for (int64_t episode = first; episode <= last && episode < first + MAX_EPISODES; episode++) {
        if (ft_mix(net->congestion_seed + (uint64_t)episode) % net->job->nodes != path->dst / net->job->rails) continue;
        int64_t end_ns = EPOCH_NS + (episode + 1) * every_ns, start_ns = ft_later(end_ns - lasts_ns, span.start_ns);
        sum += ft_later((end_ns < span.end_ns ? end_ns : span.end_ns) - start_ns, 0);
    }
    return sum;
}

static ft_nic *site_of(const ft_net *net, uint32_t nic) {
    return &net->sites[nic / (net->job->nodes * net->job->rails / net->job->sites)];
}

int64_t ft_wire_free_ns(const ft_net *net, const ft_synth_path *path) {
    int64_t free_ns = ft_later(net->nics[path->src].out.free_ns, net->nics[path->dst].in.free_ns);
    if (!path->crosses_sites) return free_ns;
    return ft_later(free_ns, ft_later(site_of(net, path->src)->out.free_ns, site_of(net, path->dst)->in.free_ns));
}

/* Starts a storm of pause frames. The fault's size is the storm's length in seconds. */
static void begin_storm(ft_net *net, const ft_synth_path *path, int64_t time_ns) {
    net->paused = (ft_span){time_ns, ft_after(time_ns, ft_ns_of(net->job->fault_size))};
    ft_wire_signal(net, reverse(net, path), net->paused, 1 + (uint64_t)(net->paused.end_ns - time_ns) / PAUSE_EVERY_NS,
                   FT_TRAIN_PAUSE);
}

static ft_span cross(ft_net *net, const ft_synth_path *path, int64_t ready_ns, const ft_packet_sum *tally,
                     int64_t *congested_ns) {
    double bytes = (double)(tally->wire_bytes +
                            tally->packets * (LINE_BYTES + ft_encryption_bytes(net->fabric->spec->protection)));
    ft_port *in = &net->nics[path->dst].in;
    const uint32_t fault = fault_on(net, path);
    if (fault == FAULT_FORGED_CNP || fault == FAULT_TENANT) bytes *= 1 + net->job->fault_size;
    if (fault == FAULT_PFC_STORM && net->paused.end_ns == 0 && tally->packets > 1) begin_storm(net, path, ready_ns);
    if (fault == FAULT_PFC_STORM && ready_ns >= net->paused.start_ns) ready_ns = ft_later(ready_ns, net->paused.end_ns);
    ft_span span = ft_port_cross(&net->nics[path->src].out, in, ready_ns, bytes);
    if (path->crosses_sites) {
        ft_span far = ft_port_cross(&site_of(net, path->src)->out, &site_of(net, path->dst)->in, span.start_ns, bytes);
        span = (ft_span){far.start_ns, ft_later(span.end_ns, far.end_ns)};
    }
    /* Congestion halves the rate. A transfer inside an episode takes twice as long, and a longer one loses half of the
     * episode. */
    *congested_ns = congested_part(net, path, span);
    if (*congested_ns == 0) return span;
    bool inside = *congested_ns == span.end_ns - span.start_ns;
    in->free_ns = span.end_ns = ft_after(span.end_ns, inside ? *congested_ns : *congested_ns / 2);
    if (inside) *congested_ns *= 2;
    return span;
}

/* TCP repeats the lost segment. RDMA goes back to it, and repeats all that left in the round trip since. */
static uint16_t repeats_each_loss(const ft_net *net, const ft_synth_path *path) {
    if (path->carrier == FT_CARRIER_TCP) return 1;
    double round_trip_bytes = 2e-9 * (double)path->latency_ns * net->fabric->spec->link_rate / 8;
    return (uint16_t)fmin(1 + round_trip_bytes / path->segment_bytes, MAX_REPEATED);
}

static double loss_on(const ft_net *net, const ft_synth_path *path) {
    return net->fabric->spec->loss + (fault_on(net, path) == FAULT_RETRY_BURST ? net->job->fault_size : 0);
}

/* The next packet to be lost, from packet `sent` on, or `packets` if none is. The first and the last packet of a
 * message are never lost or repeated. */
static uint64_t next_loss(ft_net *net, const ft_synth_path *path, uint64_t sent, uint64_t packets) {
    double loss = loss_on(net, path);
    if (loss == 0) return packets;
    double lost = (double)(sent ? sent : 1) + floor(log1p(-ft_random_uniform(&net->random)) / log1p(-loss));
    return lost + 1 < (double)packets ? (uint64_t)lost : packets;
}

/* A plain write is acknowledged together with the next message; `earlier` counts the write's packets. */
static int64_t send_packets(ft_net *net, const ft_synth_path *path, int64_t ready_ns, ft_message message,
                            uint64_t earlier) {
    ft_wire_train train = {.transfer.flags = message.bytes <= TINY_BYTES ? FT_TRANSFER_CONTROL : 0, .message = message};
    for (uint64_t sent = 0, packets = ft_message_packets(message);;) {
        uint64_t lost = next_loss(net, path, sent, packets);
        uint64_t end = lost == packets ? packets : ft_min(lost + repeats_each_loss(net, path), packets - 1);
        ft_packet_sum tally = {0};
        ft_sum_message(&tally, message, train.first_packet, end, 1);
        int64_t congested_ns;
        ft_span span = cross(net, path, ready_ns, &tally, &congested_ns);
        train.congested = congested_ns > 0;
        train.transfer.payload_bytes =
            (end == packets ? message.bytes : end * message.segment_bytes) - sent * message.segment_bytes;
        add_train(net, path, span, &tally, train);
        signal_congestion(net, path, span, congested_ns, tally.packets);
        if (end == packets && message.kind == FT_TRAIN_MESSAGE)
            acknowledge(net, path, span, tally.packets, earlier + packets);
        if (end == packets || !ft_net_ok(net)) return span.end_ns;
        train.repeated = (uint16_t)(end - lost);
        train.first_packet = (uint32_t)lost;
        const bool tcp = path->carrier == FT_CARRIER_TCP;
        answer(net, path, (ft_span){span.end_ns + 1, span.end_ns + 1}, tcp ? REPEATED_ACKS : 1,
               (ft_wire_train){.message = {tcp ? message.segment_bytes : 0, .kind = FT_TRAIN_NAK},
                               .repeated = tcp ? 0 : train.repeated});
        ready_ns = ft_after(span.end_ns, path->carrier == FT_CARRIER_TCP ? 2 * path->latency_ns : TURNAROUND_NS);
        sent = end;
    }
}

static ft_message message_of(const ft_synth_path *path, uint64_t bytes) {
    bool plain = path->adaptive && bytes > ADAPTIVE_BYTES;
    return (ft_message){bytes + path->header_bytes, path->segment_bytes, path->carrier,
                        plain ? FT_TRAIN_WRITE : FT_TRAIN_MESSAGE};
}

int64_t ft_wire_message(ft_net *net, const ft_synth_path *path, int64_t ready_ns, uint64_t bytes) {
    ft_message message = message_of(path, bytes);
    int64_t end_ns = send_packets(net, path, ready_ns, message, 0);
    if (message.kind == FT_TRAIN_MESSAGE) return end_ns;
    return send_packets(net, path, end_ns, message_of(path, 0), ft_message_packets(message));
}

void ft_wire_unqueued(ft_net *net, const ft_synth_path *path, ft_span span, uint64_t bytes) {
    const ft_message message = {bytes, path->segment_bytes, path->carrier, FT_TRAIN_MESSAGE};
    ft_packet_sum tally = {0};
    ft_sum_message(&tally, message, 0, ft_message_packets(message), 1);
    add_train(net, path, span, &tally,
              (ft_wire_train){{.payload_bytes = bytes, .flags = bytes <= TINY_BYTES ? FT_TRANSFER_CONTROL : 0},
                              .message = message});
    acknowledge(net, path, span, tally.packets, tally.packets);
}

void ft_wire_unanswered(ft_net *net, const ft_synth_path *path, int64_t time_ns, int64_t timeout_ns, uint32_t retries) {
    const ft_message message = {2 * (uint64_t)path->segment_bytes, path->segment_bytes, path->carrier, FT_TRAIN_WRITE};
    ft_packet_sum tally = {0};
    ft_sum_message(&tally, message, 0, 1, 1);
    for (uint32_t i = 0; i <= retries; i++, time_ns = ft_after(time_ns, timeout_ns))
        add_train(net, path, (ft_span){time_ns, time_ns}, &tally,
                  (ft_wire_train){{.payload_bytes = i ? 0 : path->segment_bytes}, message, .repeated = i > 0});
}

/* Like acknowledgements, a clear-to-send is too small to queue. */
void ft_wire_clear_to_send(ft_net *net, const ft_synth_path *path, int64_t time_ns) {
    if (path->ready_bytes == 0) return;
    bool rdma = path->carrier != FT_CARRIER_TCP;
    ft_wire_train train = {.transfer = {.flags = FT_TRANSFER_CONTROL, .payload_bytes = rdma ? 0 : path->ready_bytes},
                           .message = {path->ready_bytes, path->segment_bytes, path->carrier, FT_TRAIN_WRITE}};
    ft_packet_sum tally = {0};
    ft_sum_message(&tally, train.message, 0, 1, 1);
    add_train(net, reverse(net, path), (ft_span){time_ns, time_ns}, &tally, train);
    if (rdma) acknowledge(net, reverse(net, path), (ft_span){time_ns, time_ns}, 1, 1);
}

void ft_wire_load(ft_link_operation *sent, const ft_synth_path *path, uint64_t message_bytes, uint64_t messages) {
    if (messages == 0 || (message_bytes == 0 && path->skips_empty)) return;
    ft_message message = message_of(path, message_bytes);
    ft_sum_message(&sent->tally, message, 0, ft_message_packets(message), messages);
    if (message.kind == FT_TRAIN_WRITE) ft_sum_message(&sent->tally, message_of(path, 0), 0, 1, messages);
    sent->payload_bytes += messages * message.bytes;
    sent->bulk |= message.bytes > TINY_BYTES;
}

int64_t ft_wire_send_operation(ft_net *net, const ft_synth_path *path, int64_t ready_ns, ft_link_operation *sent) {
    double loss = loss_on(net, path);
    if (loss > 0 && sent->tally.largest > path->segment_bytes) {
        ft_message long_enough = {UINT32_MAX, path->segment_bytes, path->carrier, FT_TRAIN_WRITE};
        uint64_t losses = about(net, loss * (double)sent->payload_bytes / path->segment_bytes);
        ft_tally_packets(&sent->tally, ft_packet_bytes(long_enough, 1), losses * repeats_each_loss(net, path));
    }
    return cross(net, path, ready_ns, &sent->tally, &sent->congested_ns).end_ns;
}

void ft_wire_record(ft_net *net, const ft_synth_path *path, ft_span span, const ft_link_operation *sent) {
    ft_transfer transfer = {.payload_bytes = sent->payload_bytes, .flags = sent->bulk ? 0 : FT_TRANSFER_CONTROL};
    add_train(net, path, span, &sent->tally, (ft_wire_train){.transfer = transfer});
    signal_congestion(net, path, span, sent->congested_ns, sent->tally.packets);
}
