/* Joins the packets of a queue pair into WRITE and SEND messages. Each packet says whether it is the first or the last
 * of its message, and all but the last carry exactly one MTU. */
#include "audit/gradients/reader.h"

static void end_message(ft_tensor_stream *s) {
    s->rdma.in_message = false;
    if (s->open.bytes < FT_MIN_TENSOR_BYTES && !s->open.flaw) return; /* a notification or a flag */
    ft_count_message(s, s->open.bytes);
    ft_message_finish(s);
    ft_rdma_ring_add(s);
}

/* Only a WRITE announces its length. So only there can a hole be known to lie within one message. */
static bool is_within_message(const ft_tensor_stream *s, const ft_payload_piece *piece, uint64_t packets) {
    const ft_rdma_state *q = &s->rdma;
    return q->in_message && !(piece->is & FT_IS_FIRST) && s->open.bytes + packets * q->mtu < q->announced_bytes;
}

/* Otherwise the hole stands for any number of messages, which no collective can span. */
static void skip(ft_tensor_stream *s, const ft_payload_piece *piece, uint64_t packets) {
    if (is_within_message(s, piece, packets)) {
        ft_message_skip(s, packets * s->rdma.mtu, FT_FLAW_MISSING_BYTES);
        return;
    }
    s->gaps++;
    if (!s->rdma.in_message) ft_message_begin(s, s->position - packets, piece->time_ns);
    ft_message_skip(s, 0, FT_FLAW_MISSING_BYTES);
    s->open.bytes = 0;
    end_message(s);
}

void ft_rdma_take(void *stream, const ft_payload_piece *piece, uint32_t skipped) {
    ft_tensor_stream *s = stream;
    ft_rdma_state *q = &s->rdma;
    s->position += 1 + skipped / FT_PSN_SPAN;
    if (skipped) skip(s, piece, skipped / FT_PSN_SPAN);
    if (piece->rdma_op != FT_RDMA_WRITE && piece->rdma_op != FT_RDMA_SEND) return;
    if (piece->is & FT_IS_FIRST) {
        ft_message_begin(s, s->position, piece->time_ns);
        *q = (ft_rdma_state){piece->message_bytes, .mtu = piece->bytes, .in_message = true};
    }
    if (!q->in_message) return;
    ft_message_add(s, piece->captured, piece->time_ns);
    if (piece->captured.left < piece->bytes) ft_message_skip(s, piece->bytes - piece->captured.left, FT_FLAW_CUT);
    if (piece->is & FT_IS_LAST) end_message(s);
}
