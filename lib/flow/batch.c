/* A glance gives up at anything unusual. It does not branch on the kind of packet, which no processor could predict. */
#include "flow/batch.h"

#include <netinet/in.h>

enum { ETHERNET_BYTES = 14, IPV4_BYTES = 20, IPV6_BYTES = 40, ECN_CONGESTED = 3 };
enum { TRANSPORT_BYTES = 20 }; /* TCP's fixed header, or UDP's and the base transport header. No glance needs fewer. */

/* What lies under the transport header. */
typedef struct {
    const ft_salt *salt;
    uint64_t addresses; /* as the fingerprint takes them */
    ft_family family;
    uint32_t header_bytes, payload_bytes;
} network;

FT_INLINE bool glance_at_tcp(ft_cursor c, network n, ft_glance *g) {
    enum { PADDED_TIMESTAMP = 0x0101080A, TIMESTAMP_END = 28 };
    const uint8_t *tcp = c.at;
    const uint32_t header_bytes = 4U * (tcp[12] >> 4);
    if (header_bytes < TRANSPORT_BYTES || header_bytes > n.payload_bytes) return false;
    if ((tcp[13] & (FT_TCP_SYN | FT_TCP_RST | FT_TCP_ACK)) != FT_TCP_ACK) return false;
    const ft_flow_key key = {
        .channel = ft_be32(tcp), .family = (uint8_t)n.family, .protocol = FT_PROTOCOL_TCP, .ip_protocol = IPPROTO_TCP};
    g->fingerprint = ft_fingerprint_rest(n.salt, n.addresses, &key);
    uint64_t rest = (uint64_t)(ft_be32(tcp + 12) & -(uint32_t)(header_bytes == n.payload_bytes)) << 32;
    if (header_bytes >= TIMESTAMP_END && c.left >= TIMESTAMP_END && ft_be32(tcp + 20) == PADDED_TIMESTAMP)
        rest |= ft_be32(tcp + 24);
    g->marks = ft_be64(tcp + 4) + rest * 0x9E3779B97F4A7C15U + 1;
    g->payload_bytes = n.payload_bytes - header_bytes;
    g->sequence = ft_be32(tcp + 4);
    g->ack = ft_be32(tcp + 8);
    g->header_bytes = (uint8_t)(n.header_bytes + header_bytes);
    g->tcp_flags = tcp[13];
    g->kind = FT_GLANCE_TCP;
    return true;
}

enum { UDP_BYTES = 8, RETH_BYTES = 16, ICRC_BYTES = 4, OVERHEAD = TRANSPORT_BYTES + ICRC_BYTES };
enum { FIRST = FT_IS_FIRST, MIDDLE = 0, LAST = FT_IS_LAST, ONLY = FIRST | LAST };

/* A reliable connection's opcodes, up to the acknowledgement. */
static const struct operation {
    _Alignas(8) uint8_t op;
    uint8_t is, overhead_bytes;
    uint8_t length_at; /* of the message, from the UDP header; or 0 */
    uint8_t refusal;   /* the bits that make an acknowledgement a NAK */
} OPERATIONS[] = {
    {FT_RDMA_SEND, FIRST, OVERHEAD, 0, 0},
    {FT_RDMA_SEND, MIDDLE, OVERHEAD, 0, 0},
    {FT_RDMA_SEND, LAST, OVERHEAD, 0, 0},
    {FT_RDMA_SEND, LAST | FT_IS_IMMEDIATE, OVERHEAD + 4, 0, 0},
    {FT_RDMA_SEND, ONLY, OVERHEAD, 0, 0},
    {FT_RDMA_SEND, ONLY | FT_IS_IMMEDIATE, OVERHEAD + 4, 0, 0},
    {FT_RDMA_WRITE, FIRST, OVERHEAD + RETH_BYTES, 32, 0},
    {FT_RDMA_WRITE, MIDDLE, OVERHEAD, 0, 0},
    {FT_RDMA_WRITE, LAST, OVERHEAD, 0, 0},
    {FT_RDMA_WRITE, LAST | FT_IS_IMMEDIATE, OVERHEAD + 4, 0, 0},
    {FT_RDMA_WRITE, ONLY, OVERHEAD + RETH_BYTES, 32, 0},
    {FT_RDMA_WRITE, ONLY | FT_IS_IMMEDIATE, OVERHEAD + RETH_BYTES + 4, 32, 0},
    {FT_GLANCE_FAILED, 0, 0, 0, 0}, /* a READ request uses up numbers that the lane does not follow */
    {FT_RDMA_READ_RESPONSE, FIRST, OVERHEAD + 4, 0, 0},
    {FT_RDMA_READ_RESPONSE, MIDDLE, OVERHEAD, 0, 0},
    {FT_RDMA_READ_RESPONSE, LAST, OVERHEAD + 4, 0, 0},
    {FT_RDMA_READ_RESPONSE, ONLY, OVERHEAD + 4, 0, 0},
    {FT_RDMA_ACK, ONLY, OVERHEAD + 4, 0, 0x60},
};

FT_INLINE bool glance_at_roce(ft_cursor c, network n, ft_glance *g) {
    enum { PORT = 4791, FECN = 0x80, LOW_24_BITS = 0xFFFFFF };
    const uint8_t *udp = c.at, *bth = udp + UDP_BYTES;
    if (ft_be16(udp + 2) != PORT || bth[0] >= sizeof OPERATIONS / sizeof *OPERATIONS || bth[4] & FECN) return false;
    const struct operation *found = &OPERATIONS[bth[0]];
    const int payload_bytes = ft_be16(udp + 4) - found->overhead_bytes - (bth[1] >> 4 & 3);
    if (payload_bytes < 0 || (c.left > TRANSPORT_BYTES && udp[TRANSPORT_BYTES] & found->refusal)) return false;
    g->payload_bytes = (uint32_t)payload_bytes; /* the lane ignores an acknowledgement's */
    const size_t length_at = found->length_at & -(size_t)(c.left >= TRANSPORT_BYTES + RETH_BYTES);
    g->message_bytes = ft_be32(udp + length_at) & -(uint32_t)(length_at > 0);
    const ft_flow_key key = {.channel = ft_be32(bth + 4) & LOW_24_BITS,
                             .family = (uint8_t)n.family,
                             .protocol = FT_PROTOCOL_ROCE2,
                             .ip_protocol = IPPROTO_UDP,
                             .read_responses = found->op == FT_RDMA_READ_RESPONSE};
    g->fingerprint = ft_fingerprint_rest(n.salt, n.addresses, &key);
    g->sequence = ft_be32(bth + 8) & LOW_24_BITS;
    g->marks = (uint64_t)(found->op + 1) << 32 | g->sequence;
    g->is |= found->is;
    g->session = ft_be16(udp);
    g->kind = found->op;
    return found->op != FT_GLANCE_FAILED;
}

/* `link_bytes` is what stands for the Ethernet header. */
FT_INLINE bool glance_at_payload(const ft_record *r, uint32_t link_bytes, size_t at, uint8_t protocol, network n,
                                 ft_glance *g) {
    if (n.payload_bytes - TRANSPORT_BYTES > UINT16_MAX) return false; /* offloading leaves a length of 0 */
    const uint32_t end = (uint32_t)at + n.payload_bytes;
    g->wire_bytes = r->wire_bytes;
    if (end > r->wire_bytes) {
        g->wire_bytes = end;
        g->is |= FT_IS_TRUNCATED | FT_IS_RESIZED;
    }
    if (link_bytes != ETHERNET_BYTES) {
        g->wire_bytes -= link_bytes - ETHERNET_BYTES;
        g->is |= FT_IS_RESIZED;
    }
    g->time_ns = r->time_ns;
    g->tap = r->tap;
    const ft_cursor c = {r->bytes + at, r->captured_bytes - at};
    return protocol == IPPROTO_UDP ? glance_at_roce(c, n, g) : protocol == IPPROTO_TCP && glance_at_tcp(c, n, g);
}

FT_INLINE bool glance_at_ipv4(const ft_record *r, uint32_t link_bytes, size_t at, const ft_salt *salt, ft_glance *g) {
    enum { NO_OPTIONS = 0x45, FRAGMENT = 0x3FFF, MULTICAST = 224 };
    const uint8_t *ip = r->bytes + at;
    if (ip[0] != NO_OPTIONS || ft_be16(ip + 6) & FRAGMENT || ip[16] >= MULTICAST) return false;
    g->ip_id = ft_be16(ip + 4);
    g->is = (ip[1] & 3) == ECN_CONGESTED ? FT_IS_CONGESTED : 0;
    const network n = {salt, ft_le64(ip + 12), FT_FAMILY_IPV4, IPV4_BYTES, ft_be16(ip + 2) - (uint32_t)IPV4_BYTES};
    return glance_at_payload(r, link_bytes, at + IPV4_BYTES, ip[9], n, g);
}

FT_INLINE bool glance_at_ipv6(const ft_record *r, uint32_t link_bytes, size_t at, const ft_salt *salt, ft_glance *g) {
    enum { MULTICAST = 0xFF };
    const uint8_t *ip = r->bytes + at;
    if (r->captured_bytes < at + IPV6_BYTES + TRANSPORT_BYTES || ip[0] >> 4 != 6 || ip[24] == MULTICAST) return false;
    g->ip_id = 0;
    g->is = (ip[1] >> 4 & 3) == ECN_CONGESTED ? FT_IS_CONGESTED : 0;
    const network n = {salt, ft_fingerprint_addresses(salt, ip + 8, ip + 24), FT_FAMILY_IPV6, IPV6_BYTES,
                       ft_be16(ip + 4)};
    return glance_at_payload(r, link_bytes, at + IPV6_BYTES, ip[6], n, g);
}

FT_INLINE bool glance_at_link(const ft_record *r, uint32_t link_bytes, size_t ethertype_at, const ft_salt *salt,
                              ft_glance *g) {
    enum { VLAN = 0x8100, TAG_BYTES = 4, IPV4 = 0x0800, IPV6 = 0x86DD };
    if (r->captured_bytes < link_bytes + IPV4_BYTES + TRANSPORT_BYTES) return false;
    uint16_t ethertype = ft_be16(r->bytes + ethertype_at);
    if (ethertype == IPV4) return glance_at_ipv4(r, link_bytes, link_bytes, salt, g);
    size_t at = link_bytes;
    if (ethertype == VLAN) {
        ethertype = ft_be16(r->bytes + at + 2);
        at += TAG_BYTES;
    }
    if (ethertype == IPV6) return glance_at_ipv6(r, link_bytes, at, salt, g);
    return ethertype == IPV4 && r->captured_bytes >= at + IPV4_BYTES + TRANSPORT_BYTES &&
           glance_at_ipv4(r, link_bytes, at, salt, g);
}

/* What `tcpdump -i any` writes. */
static __attribute__((noinline)) bool glance_at_cooked(const ft_record *r, const ft_salt *salt, ft_glance *g) {
    enum { SLL = 113, SLL2 = 276 };
    const bool old = r->link_type == SLL;
    return (old || r->link_type == SLL2) && glance_at_link(r, old ? 16 : 20, old ? 14 : 0, salt, g);
}

static __attribute__((noinline)) void decode_in_full(ft_batch *batch, size_t index, const ft_salt *salt) {
    ft_decode(&batch->records[index], &batch->packets[index]);
    batch->glances[index].kind = FT_GLANCE_FAILED;
    batch->glances[index].fingerprint = ft_fingerprint(salt, &batch->packets[index].key);
}

FT_INLINE bool glance_at(const ft_record *restrict r, const ft_salt *restrict salt, ft_glance *restrict g) {
    return r->link_type == FT_LINK_ETHERNET ? glance_at_link(r, ETHERNET_BYTES, 12, salt, g)
                                            : glance_at_cooked(r, salt, g);
}

#ifdef __x86_64__
__attribute__((target("prfchw"))) /* or the prefetch would be one for reading */
#endif
void ft_batch_decode(ft_batch *batch, const ft_salt *salt, bool in_full) {
    for (size_t i = 0, count = batch->count; i < count; i++) {
        __builtin_prefetch(ft_in_next_batch(&batch->glances[i]), 1);
        if (in_full || !glance_at(&batch->records[i], salt, &batch->glances[i])) decode_in_full(batch, i, salt);
    }
}
