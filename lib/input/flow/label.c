#include "input/flow/label.h"

#include "base/cursor.h"

/* Six little-endian words, which start with the message's length and its opcode (gloo/transport/tcp/pair.h). */
static bool is_gloo_notification(const ft_cursor *payload, uint32_t length) {
    enum { SEND_READY = 2, RECEIVE_READY = 3 };
    const uint8_t *words = ft_peek(payload, 16);
    return words && length >= FT_GLOO_HEADER_BYTES && ft_le64(words) == FT_GLOO_HEADER_BYTES &&
           (ft_le64(words + 8) == SEND_READY || ft_le64(words + 8) == RECEIVE_READY);
}

/* NCCL opens a socket with an 8-byte magic number and then a 4-byte type (src/misc/socket.cc). Each communicator may
 * choose its own magic, so the two writes alone count too. PyTorch's TCPStore opens with a query that holds its own. */
static void read_opening(ft_flow *flow, const ft_packet *p, ft_cursor payload, ft_tally *tally) {
    enum { MAGIC_BYTES = 8, TYPE_BYTES = 4, TYPE_DATA = 3, TYPE_INFINIBAND = 4, LAST_TYPE = 5 };
    const uint64_t offset = flow->payload_bytes - p->payload_bytes;
    if (offset == 0 && ft_peek(&payload, 5) && memcmp(payload.at, "\x00\xCE\xF7\x85\x3C", 5) == 0)
        flow->label = FT_LABEL_RENDEZVOUS;
    else if (offset == 0 && ft_peek(&payload, MAGIC_BYTES) && ft_le64(payload.at) == 0x564AB9F2FC4B9D6CU)
        flow->label = FT_LABEL_NCCL;
    else if (offset == 0 && p->payload_bytes == MAGIC_BYTES && flow->saw & FT_SAW_SYN)
        flow->label = FT_LABEL_MAYBE_NCCL;

    const bool at_type =
        offset == 0 ? flow->label == FT_LABEL_NCCL && ft_take(&payload, MAGIC_BYTES) : offset == MAGIC_BYTES;
    if (!at_type || !ft_peek(&payload, TYPE_BYTES)) return;
    const uint32_t type = ft_le32(payload.at);
    if (flow->label == FT_LABEL_MAYBE_NCCL && p->payload_bytes == TYPE_BYTES && type >= 1 && type <= LAST_TYPE)
        flow->label = FT_LABEL_NCCL;
    tally->rdma_setups += flow->label == FT_LABEL_NCCL && type == TYPE_INFINIBAND;
    if (flow->label == FT_LABEL_NCCL && type != TYPE_DATA) flow->label = FT_LABEL_NCCL_SETUP;
}

static void read_payload(ft_flow *flow, const ft_packet *p, ft_tally *tally) {
    const size_t captured = (size_t)(p->captured_end - p->payload);
    const ft_cursor payload = {p->payload, captured < p->payload_bytes ? captured : p->payload_bytes};
    if (payload.left >= 16) flow->saw |= FT_SAW_PAYLOAD;
    if (is_gloo_notification(&payload, p->payload_bytes))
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

/* NCCL's mark on RDMA: clear-to-send writes one way, answered by writes with immediate data. */
static bool is_nccl_over_rdma(const ft_pair *pair, const ft_flow *flow) {
    const int peer = !ft_flow_side(flow);
    return (flow->saw & FT_SAW_CLEAR_TO_SEND && pair->sent_immediate[peer]) ||
           (flow->saw & FT_SAW_IMMEDIATE && pair->sent_clear_to_send[peer]);
}

/* Without payload, Gloo still shows in the bare headers that announce each message. */
static bool has_gloo_sizes(const ft_flow *flow) {
    enum { ENOUGH = 8 };
    return flow->gloo_sizes >= ENOUGH && !(flow->saw & FT_SAW_PAYLOAD);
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
