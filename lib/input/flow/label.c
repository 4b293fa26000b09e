#include "input/flow/label.h"

#include "input/decode/signatures.h"
#include "trace/gloo.h"

/* Labels a connection by its first bytes. An NCCL communicator may choose its own magic number, so a write of that size
 * and then a valid socket type count too. */
static void read_opening(ft_flow *flow, const ft_packet *p, ft_cursor payload, ft_tally *tally) {
    const uint64_t offset = flow->payload_bytes - p->payload_bytes;
    if (offset == 0 && ft_known_prefix(payload).protocol == FT_PREFIX_TORCH_STORE)
        flow->label = FT_LABEL_RENDEZVOUS;
    else if (offset == 0 && ft_has_nccl_magic(payload))
        flow->label = FT_LABEL_NCCL;
    else if (offset == 0 && p->payload_bytes == FT_NCCL_MAGIC_BYTES && flow->saw & FT_SAW_SYN)
        flow->label = FT_LABEL_MAYBE_NCCL;

    const bool at_type = offset == 0 ? flow->label == FT_LABEL_NCCL && ft_take(&payload, FT_NCCL_MAGIC_BYTES)
                                     : offset == FT_NCCL_MAGIC_BYTES;
    if (!at_type || !ft_peek(&payload, FT_NCCL_TYPE_BYTES)) return;
    const uint32_t type = ft_nccl_socket_type(payload);
    if (flow->label == FT_LABEL_MAYBE_NCCL && p->payload_bytes == FT_NCCL_TYPE_BYTES && type)
        flow->label = FT_LABEL_NCCL;
    tally->rdma_setups += flow->label == FT_LABEL_NCCL && type == FT_NCCL_INFINIBAND_SOCKET;
    if (flow->label == FT_LABEL_NCCL && type != FT_NCCL_DATA_SOCKET) flow->label = FT_LABEL_NCCL_SETUP;
}

static void read_payload(ft_flow *flow, const ft_packet *p, ft_tally *tally) {
    const ft_cursor payload = ft_payload_of(p);
    if (payload.left >= FT_GLOO_SIGNATURE_BYTES) flow->saw |= FT_SAW_PAYLOAD;
    if (p->payload_bytes >= FT_GLOO_HEADER_BYTES && ft_gloo_message_of(payload) == FT_GLOO_NOTIFICATION)
        flow->label = FT_LABEL_GLOO;
    else
        read_opening(flow, p, payload, tally);
}

/* The direction that comes first holds the inspection for both. */
static bool inspect(ft_labeller *l, const ft_flow_table *table, ft_flow *flow, const ft_packet *p) {
    ft_flow *reverse = ft_flow_find_reverse(table, flow);
    ft_flow *holder = reverse && reverse->id < flow->id ? reverse : flow;
    if (holder == flow && flow->label_packets == 1 && l->inspections < FT_MAX_INSPECTIONS) {
        flow->inspection = ft_inspection_new();
        if (!flow->inspection) return false;
        l->inspections++;
    }
    if (!holder->inspection) return true;
    const ft_application found = ft_inspect(l->dpi, holder->inspection, p);
    if (found.id || flow->label_packets == FT_LABEL_PACKETS) ft_label_end(l, holder);
    if (found.id) holder->application = found;
    return true;
}

bool ft_label_packet(ft_labeller *l, const ft_flow_table *table, ft_flow *flow, const ft_packet *p, ft_tally *tally) {
    flow->label_packets++;
    if (p->tcp_flags & FT_TCP_SYN) flow->saw |= FT_SAW_SYN;
    if (p->header_bytes && p->payload_bytes) read_payload(flow, p, tally);
    return !l->dpi || !ft_can_inspect(p) || inspect(l, table, flow, p);
}

void ft_label_end(ft_labeller *l, ft_flow *flow) {
    if (!flow->inspection) return;
    flow->application = ft_inspection_end(l->dpi, flow->inspection);
    flow->inspection = NULL;
    l->inspections--;
}

/* NCCL's pattern on RDMA: clear-to-send writes one way, answered by writes with immediate data. */
static bool is_nccl_over_rdma(const ft_pair *pair, const ft_flow *flow) {
    const int peer = !ft_flow_side(flow);
    return (flow->saw & FT_SAW_CLEAR_TO_SEND && pair->sent_immediate[peer]) ||
           (flow->saw & FT_SAW_IMMEDIATE && pair->sent_clear_to_send[peer]);
}

/* Without payload, Gloo still shows in the bare headers that announce each message. */
static bool has_gloo_sizes(const ft_flow *flow) {
    enum { MIN_HEADERS = 8 };
    return flow->gloo_votes.headers >= MIN_HEADERS && ft_is_gloo(flow->gloo_votes) && !(flow->saw & FT_SAW_PAYLOAD);
}

ft_labels ft_labels_of(const ft_labeller *l, const ft_flow_table *table, const ft_flow *flow) {
    static const char *const NAMES[] = {[FT_LABEL_NCCL] = "nccl",
                                        [FT_LABEL_NCCL_SETUP] = "nccl",
                                        [FT_LABEL_GLOO] = "gloo",
                                        [FT_LABEL_RENDEZVOUS] = "torch-rendezvous"};
    if (ft_is_rdma(flow->key.protocol))
        return (ft_labels){.own = is_nccl_over_rdma(&table->pairs[flow->pair], flow) ? "nccl" : "rdma",
                           .evidence = "headers"};
    const ft_flow *reverse = ft_flow_find_reverse(table, flow);
    if (!reverse) reverse = flow;
    const ft_application application = flow->application.id ? flow->application : reverse->application;
    ft_labels labels = {.own = NAMES[flow->label > reverse->label ? flow->label : reverse->label],
                        .application = ft_application_name(l->dpi, application),
                        .guessed = application.guessed};
    if (labels.own) {
        labels.evidence = "payload";
    } else if (has_gloo_sizes(flow) || has_gloo_sizes(reverse)) {
        labels.own = NAMES[FT_LABEL_GLOO];
        labels.evidence = "sizes";
    }
    return labels;
}
