/* A glance gives up at anything unusual. Packets of many flows come in no order that a processor can predict, so it
 * does not branch on what kind of packet it has. */
#include "flow/batch.h"

#include <netinet/in.h>

enum { LINK_SLL = 113, LINK_SLL2 = 276, ETHERNET_BYTES = 14, VLAN = 0x8100, IPV4 = 0x0800, IPV6 = 0x86DD };
enum { IPV4_BYTES = 20, IPV6_BYTES = 40, ECN_CONGESTED = 3 };

/* What lies under the transport header. */
typedef struct {
    uint64_t addresses; /* their fingerprint */
    uint32_t header_bytes, payload_bytes;
    uint16_t id;
    uint8_t family, protocol;
    bool congested;
} network;

static inline bool glance_at_ipv4(ft_cursor *c, const ft_salt *salt, network *n) {
    enum { PLAIN_VERSION_4 = 0x45, FRAGMENT = 0x3FFF, MULTICAST = 224 };
    const uint8_t *ip = ft_take(c, IPV4_BYTES);
    if (!ip || ip[0] != PLAIN_VERSION_4 || ft_be16(ip + 6) & FRAGMENT || ip[16] >= MULTICAST) return false;
    *n = (network){.addresses = ft_fingerprint_short(salt, ft_le32(ip + 12), ft_le32(ip + 16)),
                   .header_bytes = IPV4_BYTES,
                   .payload_bytes = ft_be16(ip + 2) - (uint32_t)IPV4_BYTES,
                   .id = ft_be16(ip + 4),
                   .family = FT_FAMILY_IPV4,
                   .protocol = ip[9],
                   .congested = (ip[1] & 3) == ECN_CONGESTED};
    return ft_be16(ip + 2) > IPV4_BYTES;
}

static inline bool glance_at_ipv6(ft_cursor *c, const ft_salt *salt, network *n) {
    enum { MULTICAST = 0xFF };
    const uint8_t *ip = ft_take(c, IPV6_BYTES);
    if (!ip || ip[0] >> 4 != 6 || ip[24] == MULTICAST) return false;
    *n = (network){.addresses = ft_fingerprint_long(salt, ip + 8, ip + 24),
                   .header_bytes = IPV6_BYTES,
                   .payload_bytes = ft_be16(ip + 4),
                   .family = FT_FAMILY_IPV6,
                   .protocol = ip[6],
                   .congested = (ip[1] >> 4 & 3) == ECN_CONGESTED};
    return true;
}

static inline bool glance_at_tcp(ft_cursor c, const network *n, ft_flow_key *key, ft_glance *g) {
    enum { FIXED_BYTES = 20, PADDED_TIMESTAMP = 0x0101080A };
    const uint8_t *tcp = ft_peek(&c, FIXED_BYTES);
    if (!tcp || (tcp[13] & (FT_TCP_SYN | FT_TCP_RST | FT_TCP_ACK)) != FT_TCP_ACK) return false;
    const uint32_t header_bytes = 4U * (tcp[12] >> 4), payload_bytes = n->payload_bytes - header_bytes;
    if (header_bytes < FIXED_BYTES || header_bytes > n->payload_bytes) return false;
    const bool stamped = header_bytes >= 28 && c.left >= 28 && ft_be32(tcp + 20) == PADDED_TIMESTAMP;
    const uint64_t rest = (stamped ? ft_be32(tcp + 24) : 0) | (uint64_t)(payload_bytes == 0) * ft_be32(tcp + 12) << 32;
    g->marks = ft_be64(tcp + 4) + rest * 0x9E3779B97F4A7C15U + 1;
    g->payload_bytes = payload_bytes;
    g->sequence = ft_be32(tcp + 4);
    g->ack = ft_be32(tcp + 8);
    g->header_bytes = (uint16_t)(n->header_bytes + header_bytes);
    g->tcp_flags = tcp[13];
    g->is = FT_IS_SEQUENCED;
    key->channel = ft_be32(tcp);
    key->protocol = FT_PROTOCOL_TCP;
    return true;
}

enum { MIDDLE = FT_IS_SEQUENCED, FIRST = MIDDLE | FT_IS_FIRST, LAST = MIDDLE | FT_IS_LAST, ONLY = FIRST | LAST };

/* A reliable connection's opcodes, up to the acknowledgement. The masks say what else a packet has. */
static const struct operation {
    uint8_t op, is, extension_bytes, syndrome_mask;
    uint32_t length_mask, payload_mask;
} OPERATIONS[] = {
    {FT_RDMA_SEND, FIRST, 0, 0, 0, ~0U},
    {FT_RDMA_SEND, MIDDLE, 0, 0, 0, ~0U},
    {FT_RDMA_SEND, LAST, 0, 0, 0, ~0U},
    {FT_RDMA_SEND, LAST | FT_IS_IMMEDIATE, 4, 0, 0, ~0U},
    {FT_RDMA_SEND, ONLY, 0, 0, 0, ~0U},
    {FT_RDMA_SEND, ONLY | FT_IS_IMMEDIATE, 4, 0, 0, ~0U},
    {FT_RDMA_WRITE, FIRST, 16, 0, ~0U, ~0U},
    {FT_RDMA_WRITE, MIDDLE, 0, 0, 0, ~0U},
    {FT_RDMA_WRITE, LAST, 0, 0, 0, ~0U},
    {FT_RDMA_WRITE, LAST | FT_IS_IMMEDIATE, 4, 0, 0, ~0U},
    {FT_RDMA_WRITE, ONLY, 16, 0, ~0U, ~0U},
    {FT_RDMA_WRITE, ONLY | FT_IS_IMMEDIATE, 20, 0, ~0U, ~0U},
    {FT_RDMA_READ_REQUEST, ONLY, 16, 0, ~0U, ~0U},
    {FT_RDMA_READ_RESPONSE, FIRST, 4, 0, 0, ~0U},
    {FT_RDMA_READ_RESPONSE, MIDDLE, 0, 0, 0, ~0U},
    {FT_RDMA_READ_RESPONSE, LAST, 4, 0, 0, ~0U},
    {FT_RDMA_READ_RESPONSE, ONLY, 4, 0, 0, ~0U},
    {FT_RDMA_ACK, FT_IS_FIRST | FT_IS_LAST, 4, 0x60, 0, 0},
};

static inline bool glance_at_roce(ft_cursor c, ft_flow_key *key, ft_glance *g) {
    enum { PORT = 4791, UDP_BYTES = 8, BTH_BYTES = 12, RETH_END = BTH_BYTES + 16, ICRC_BYTES = 4 };
    enum { FECN = 0x80, LOW_24_BITS = 0xFFFFFF };
    const uint8_t *udp = ft_take(&c, UDP_BYTES), *bth = ft_peek(&c, BTH_BYTES);
    if (!udp || !bth || ft_be16(udp + 2) != PORT || bth[0] >= sizeof OPERATIONS / sizeof *OPERATIONS) return false;
    const struct operation *found = &OPERATIONS[bth[0]];
    const int overhead = UDP_BYTES + BTH_BYTES + found->extension_bytes + (bth[1] >> 4 & 3) + ICRC_BYTES;
    const int payload_bytes = ft_be16(udp + 4) - overhead;
    if (payload_bytes < 0 || (c.left > BTH_BYTES && bth[BTH_BYTES] & found->syndrome_mask)) return false;
    const uint32_t length_mask = found->length_mask & -(uint32_t)(c.left >= RETH_END);
    g->message_bytes = ft_be32(bth + ((RETH_END - 4) & length_mask)) & length_mask;
    g->payload_bytes = (uint32_t)payload_bytes & found->payload_mask;
    key->channel = ft_be32(bth + 4) & LOW_24_BITS;
    key->read_responses = found->op == FT_RDMA_READ_RESPONSE;
    key->protocol = FT_PROTOCOL_ROCE2;
    g->sequence = ft_be32(bth + 8) & LOW_24_BITS;
    g->marks = (uint64_t)(found->op + 1) << 32 | g->sequence;
    g->is = found->is | (bth[4] & FECN ? FT_IS_CONGESTED : 0);
    g->session = ft_be16(udp);
    g->rdma_op = found->op;
    return true;
}

static inline bool glance_at(const ft_record *record, const ft_salt *salt, ft_glance *g) {
    uint32_t link_bytes = ETHERNET_BYTES, ethertype_at = 12;
    if (record->link_type == LINK_SLL)
        link_bytes = 16, ethertype_at = 14;
    else if (record->link_type == LINK_SLL2)
        link_bytes = 20, ethertype_at = 0;
    else if (record->link_type != FT_LINK_ETHERNET)
        return false;
    ft_cursor c = {record->bytes, record->captured_bytes};
    if (!ft_take(&c, link_bytes)) return false;
    uint16_t ethertype = ft_be16(record->bytes + ethertype_at);
    if (ethertype == VLAN && ft_take(&c, 4)) ethertype = ft_be16(c.at - 2);

    network n;
    if (!(ethertype == IPV4 ? glance_at_ipv4(&c, salt, &n) : ethertype == IPV6 && glance_at_ipv6(&c, salt, &n)))
        return false;
    ft_flow_key key = {.family = n.family, .ip_protocol = n.protocol};
    if (!(n.protocol == IPPROTO_UDP ? glance_at_roce(c, &key, g)
                                    : n.protocol == IPPROTO_TCP && glance_at_tcp(c, &n, &key, g)))
        return false;
    g->fingerprint = ft_fingerprint_rest(salt, n.addresses, &key);
    g->protocol = key.protocol;
    g->ip_id = n.id;
    g->time_ns = record->time_ns;
    g->tap = record->tap;
    g->recorded_bytes = record->wire_bytes;
    g->is |= n.congested ? FT_IS_CONGESTED : 0;
    uint32_t end = (uint32_t)(c.at - record->bytes) + n.payload_bytes;
    if (end > record->wire_bytes)
        g->is |= FT_IS_TRUNCATED;
    else
        end = record->wire_bytes;
    g->wire_bytes = end - (link_bytes - ETHERNET_BYTES);
    return n.payload_bytes > 0;
}

void ft_batch_decode(ft_batch *batch, const ft_salt *salt, bool in_full) {
    for (size_t i = 0, count = batch->count; i < count; i++) {
        ft_glance *g = &batch->glances[i];
        g->enough = !in_full && glance_at(&batch->records[i], salt, g);
        if (g->enough) continue;
        ft_decode(&batch->records[i], &batch->packets[i]);
        g->fingerprint = ft_fingerprint(salt, &batch->packets[i].key);
    }
}
