/* InfiniBand's link and transport headers (InfiniBand Architecture, volume 1, chapters 7 and 9), which RoCE shares. */
#include "input/decode/decoder.h"

#include <string.h>

enum { LRH_BYTES = 8, BTH_BYTES = 12, ICRC_BYTES = 4, VCRC_BYTES = 2 };
enum {
    RETH = 16,
    AETH = 4,
    DETH = 8,
    IMMEDIATE = 4,
    IETH = 4,
    ATOMIC_ETH = 28,
    ATOMIC_ACK_ETH = 8,
    FETH = 4,
    XRCETH = 4
};
enum { RC, UC, RD, UD, CNP, XRC }; /* an opcode's top three bits */
enum { FIRST = FT_IS_FIRST, MIDDLE = 0, LAST = FT_IS_LAST, ONLY = FIRST | LAST };

typedef struct {
    uint8_t op, is, extension_bytes;
} operation;

/* By an opcode's low five bits. */
static const operation OPERATIONS[32] = {
    [0x00] = {FT_RDMA_SEND, FIRST, 0},
    [0x01] = {FT_RDMA_SEND, MIDDLE, 0},
    [0x02] = {FT_RDMA_SEND, LAST, 0},
    [0x03] = {FT_RDMA_SEND, LAST | FT_IS_IMMEDIATE, IMMEDIATE},
    [0x04] = {FT_RDMA_SEND, ONLY, 0},
    [0x05] = {FT_RDMA_SEND, ONLY | FT_IS_IMMEDIATE, IMMEDIATE},
    [0x06] = {FT_RDMA_WRITE, FIRST, RETH},
    [0x07] = {FT_RDMA_WRITE, MIDDLE, 0},
    [0x08] = {FT_RDMA_WRITE, LAST, 0},
    [0x09] = {FT_RDMA_WRITE, LAST | FT_IS_IMMEDIATE, IMMEDIATE},
    [0x0A] = {FT_RDMA_WRITE, ONLY, RETH},
    [0x0B] = {FT_RDMA_WRITE, ONLY | FT_IS_IMMEDIATE, RETH + IMMEDIATE},
    [0x0C] = {FT_RDMA_READ_REQUEST, ONLY, RETH},
    [0x0D] = {FT_RDMA_READ_RESPONSE, FIRST, AETH},
    [0x0E] = {FT_RDMA_READ_RESPONSE, MIDDLE, 0},
    [0x0F] = {FT_RDMA_READ_RESPONSE, LAST, AETH},
    [0x10] = {FT_RDMA_READ_RESPONSE, ONLY, AETH},
    [0x11] = {FT_RDMA_ACK, ONLY, AETH},
    [0x12] = {FT_RDMA_ACK, ONLY, AETH + ATOMIC_ACK_ETH},
    [0x13] = {FT_RDMA_ATOMIC, ONLY, ATOMIC_ETH},
    [0x14] = {FT_RDMA_ATOMIC, ONLY, ATOMIC_ETH},
    [0x16] = {FT_RDMA_SEND, LAST, IETH},
    [0x17] = {FT_RDMA_SEND, ONLY, IETH},
    [0x1C] = {FT_RDMA_ATOMIC, ONLY, FETH + RETH}, /* FLUSH */
    [0x1D] = {FT_RDMA_ATOMIC, ONLY, RETH},        /* atomic WRITE */
};

ft_layer ft_decode_lrh(ft_decoder *d) {
    enum { NEXT_BTH = 2, NEXT_GRH = 3 };
    const uint8_t *header = ft_take(&d->c, LRH_BYTES);
    if (!header) return ft_stop(d, FT_FATE_CUT);
    int next = header[1] & 3;
    if (next != NEXT_BTH && next != NEXT_GRH) return ft_stop(d, FT_FATE_LINK_CONTROL);
    ft_set_end(d, ft_offset(d) - LRH_BYTES + 4 * (int64_t)(ft_be16(header + 4) & 0x07FF));
    d->frame_end = d->end + VCRC_BYTES;
    ft_flow_key *key = &d->p->key;
    key->protocol = FT_PROTOCOL_INFINIBAND;
    if (next == NEXT_GRH) return ft_decode_grh(d);
    key->family = FT_FAMILY_LID;
    memcpy(key->src, header + 6, 2);
    memcpy(key->dst, header + 2, 2);
    return FT_AT_BTH;
}

static ft_rdma_op read_syndrome(const ft_cursor *c) {
    enum { KIND = 0x60, NOT_READY = 0x20, NAK = 0x60 };
    int kind = ft_peek(c, 1) ? c->at[0] & KIND : 0;
    return kind == NAK ? FT_RDMA_NAK : kind == NOT_READY ? FT_RDMA_NOT_READY : FT_RDMA_ACK;
}

/* Reliable datagrams and vendors' opcodes have headers that are not published, which then count as payload. */
static operation look_up(uint8_t opcode) {
    const int transport = opcode >> 5;
    if (transport == CNP) return (operation){opcode <= 0x81 ? FT_RDMA_CNP : FT_RDMA_OTHER, ONLY, 0};
    if (transport == RD || transport > XRC) return (operation){FT_RDMA_OTHER, ONLY, 0};
    operation found = OPERATIONS[opcode & 0x1F];
    if (transport == UD) found.extension_bytes += DETH;
    if (transport == XRC && found.op != FT_RDMA_READ_RESPONSE && found.op != FT_RDMA_ACK)
        found.extension_bytes += XRCETH;
    return found;
}

ft_layer ft_decode_bth(ft_decoder *d) {
    enum { FECN = 0x80, LOW_24_BITS = 0xFFFFFF };
    ft_packet *p = d->p;
    const uint8_t *header = ft_take(&d->c, BTH_BYTES);
    if (!header) return ft_deliver_shallow(d, p->key.protocol);
    const operation found = look_up(header[0]);
    const int transport = header[0] >> 5, pad = header[1] >> 4 & 3;
    p->key.channel = ft_be32(header + 4) & LOW_24_BITS;
    p->key.read_responses = found.op == FT_RDMA_READ_RESPONSE;
    p->sequence = ft_be32(header + 8) & LOW_24_BITS;
    p->rdma_op = (uint8_t)(found.op == FT_RDMA_ACK ? read_syndrome(&d->c) : found.op);
    p->digest = (uint64_t)(p->rdma_op + 1) << 32 | p->sequence;
    p->is |= found.is;
    if (header[4] & FECN) p->is |= FT_IS_CONGESTED;
    if (transport == UC || transport == UD) p->is |= FT_IS_UNRELIABLE;
    if (found.op == FT_RDMA_ACK || found.op == FT_RDMA_CNP) return FT_DONE;

    /* A datagram queue pair numbers its packets across all destinations. */
    if (transport != UD && found.op != FT_RDMA_OTHER) p->is |= FT_IS_SEQUENCED;
    bool has_reth = found.op == FT_RDMA_READ_REQUEST || (found.op == FT_RDMA_WRITE && found.is & FIRST);
    size_t reth_end = transport == XRC ? XRCETH + RETH : RETH;
    if (has_reth && ft_peek(&d->c, reth_end)) p->message_bytes = ft_be32(d->c.at + reth_end - 4);
    if (ft_peek(&d->c, found.extension_bytes)) p->payload = d->c.at + found.extension_bytes;
    return ft_deliver(d, p->key.protocol, found.extension_bytes + pad + ICRC_BYTES);
}

/* NICs choose their source port from the top quarter, and RDMA packets are whole words. */
static bool has_roce_outside(const ft_decoder *d) {
    enum { LOWEST_SOURCE_PORT = 0xC000 };
    const int64_t length = ft_bytes_left(d);
    return ft_source_port(d) >= LOWEST_SOURCE_PORT && length % 4 == 0 && length >= BTH_BYTES + ICRC_BYTES;
}

/* A payload with the right version and the default partition key matches in 19 bits, which is enough. In another
 * partition, the port, length, opcode and queue pair must all be plausible too. */
bool ft_is_roce(const ft_decoder *d) {
    enum { VERSION = 0x0F, PARTITION = 0x7FFF };
    const uint8_t *header = ft_peek(&d->c, BTH_BYTES);
    if (!header) return has_roce_outside(d);
    if (header[1] & VERSION) return false;
    if ((ft_be16(header + 2) & PARTITION) == PARTITION) return true;
    return has_roce_outside(d) && look_up(header[0]).op != FT_RDMA_OTHER && ft_be32(header + 4) << 8 != 0;
}

size_t ft_roce_telltale_bytes(const ft_decoder *d) { return has_roce_outside(d) ? BTH_BYTES : 0; }

ft_layer ft_decode_roce(ft_decoder *d) {
    d->p->session = ft_source_port(d);
    d->p->key.channel = 0;
    d->p->key.protocol = FT_PROTOCOL_ROCE2;
    return ft_decode_bth(d);
}
