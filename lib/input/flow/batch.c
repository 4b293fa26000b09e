/* Parses fast headers, and leaves anything unusual to the full decoder. It branches little on the kind of packet, which
 * is hard to predict. Multicast needs no test: it never has a flow, so the fast path does not take it. */
#include "input/flow/batch.h"

#include "base/error.h"

#include <netinet/in.h>

enum { ETHERNET_BYTES = 14, IPV4_BYTES = 20, IPV6_BYTES = 40 };
enum { TRANSPORT_BYTES = 20 }; /* TCP's fixed header, or UDP's with the base transport header */

/* What the network layer says. */
typedef struct {
    const ft_salt *salt;
    uint64_t addresses; /* as the fingerprint takes them */
    ft_family family;
    uint32_t header_bytes, payload_bytes;
    uint8_t is;
} network;

FT_INLINE bool parse_tcp(ft_cursor c, network n, ft_fast_header *h) {
    enum { PADDED_TIMESTAMP = 0x0101080A, TIMESTAMP_END = 28 };
    const uint8_t *tcp = c.at;
    const uint32_t header_bytes = 4U * (tcp[12] >> 4);
    if (FT_RARELY(header_bytes < TRANSPORT_BYTES || header_bytes > n.payload_bytes)) return false;
    if (FT_RARELY((tcp[13] & (FT_TCP_SYN | FT_TCP_RST | FT_TCP_ACK)) != FT_TCP_ACK)) return false;
    const uint64_t kind = FT_KEY_KIND(n.family, FT_PROTOCOL_TCP, IPPROTO_TCP, false);
    h->fingerprint = ft_fingerprint_rest(n.salt, n.addresses, kind | ft_le32(tcp));
    uint64_t rest = (uint64_t)(ft_be32(tcp + 12) & -(uint32_t)(header_bytes == n.payload_bytes)) << 32;
    if (header_bytes >= TIMESTAMP_END && c.left >= TIMESTAMP_END && ft_be32(tcp + 20) == PADDED_TIMESTAMP)
        rest |= ft_be32(tcp + 24);
    h->digest = ft_be64(tcp + 4) + rest * 0x9E3779B97F4A7C15U + 1;
    h->payload_bytes = n.payload_bytes - header_bytes;
    h->sequence = ft_be32(tcp + 4);
    h->ack = ft_be32(tcp + 8);
    h->header_bytes = (uint16_t)(n.header_bytes + header_bytes);
    h->kind = FT_HEADER_TCP;
    h->is = n.is | (tcp[13] & FT_TCP_PSH ? FT_IS_LAST : 0);
    return true;
}

enum { UDP_BYTES = 8, RETH_BYTES = 16, ICRC_BYTES = 4, OVERHEAD = TRANSPORT_BYTES + ICRC_BYTES };
enum { FIRST = FT_IS_FIRST, MIDDLE = 0, LAST = FT_IS_LAST, ONLY = FIRST | LAST };

/* A reliable connection's opcodes, up to the acknowledgement. */
static const struct operation {
    uint8_t op, is;
    uint8_t nak_bits; /* the bits that make an acknowledgement a NAK */
    bool has_length;  /* of its message */
    int32_t overhead_bytes;
} OPERATIONS[] = {
    {FT_RDMA_SEND, FIRST, 0, false, OVERHEAD},
    {FT_RDMA_SEND, MIDDLE, 0, false, OVERHEAD},
    {FT_RDMA_SEND, LAST, 0, false, OVERHEAD},
    {FT_RDMA_SEND, LAST, 0, false, OVERHEAD + 4},
    {FT_RDMA_SEND, ONLY, 0, false, OVERHEAD},
    {FT_RDMA_SEND, ONLY, 0, false, OVERHEAD + 4},
    {FT_RDMA_WRITE, FIRST, 0, true, OVERHEAD + RETH_BYTES},
    {FT_RDMA_WRITE, MIDDLE, 0, false, OVERHEAD},
    {FT_RDMA_WRITE, LAST, 0, false, OVERHEAD},
    {FT_RDMA_WRITE, LAST | FT_IS_IMMEDIATE, 0, false, OVERHEAD + 4},
    {FT_RDMA_WRITE, ONLY, 0, true, OVERHEAD + RETH_BYTES},
    {FT_RDMA_WRITE, ONLY | FT_IS_IMMEDIATE, 0, true, OVERHEAD + RETH_BYTES + 4},
    /* A READ request uses up numbers that the fast path does not follow. This overhead rejects every one. */
    {FT_RDMA_READ_REQUEST, ONLY, 0, true, UINT16_MAX + 1},
    {FT_RDMA_READ_RESPONSE, FIRST, 0, false, OVERHEAD + 4},
    {FT_RDMA_READ_RESPONSE, MIDDLE, 0, false, OVERHEAD},
    {FT_RDMA_READ_RESPONSE, LAST, 0, false, OVERHEAD + 4},
    {FT_RDMA_READ_RESPONSE, ONLY, 0, false, OVERHEAD + 4},
    {FT_RDMA_ACK, ONLY, 0x60, false, OVERHEAD + 4},
};

/* The fingerprint and the addresses of loads do not depend on OPERATIONS, so they need not wait for the lookup. */
FT_INLINE bool parse_operation(ft_cursor c, size_t opcode, network n, ft_fast_header *h) {
    enum { VERSION_AND_PARTITION = 0xF7FFF, USUAL = 0x7FFF };
    enum { PORT = 4791, FECN = 0x80, RESERVED = 0xFF, READ_RESPONSES = 0xF << 13, LENGTH_AT = TRANSPORT_BYTES + 12 };
    const uint8_t *udp = c.at, *bth = udp + UDP_BYTES;
    if (FT_RARELY(ft_be16(udp + 2) != PORT || opcode >= FT_COUNT(OPERATIONS) || bth[4] & FECN)) return false;
    if (FT_RARELY((ft_be32(bth) & VERSION_AND_PARTITION) != USUAL)) return false;
    const uint64_t kind = FT_KEY_KIND(n.family, FT_PROTOCOL_ROCE2, IPPROTO_UDP, READ_RESPONSES >> opcode & 1);
    h->fingerprint = ft_fingerprint_rest(n.salt, n.addresses, kind | (ft_le32(bth + 4) & ~(uint32_t)RESERVED));
    h->session = ft_be16(udp);
    const struct operation *found = &OPERATIONS[opcode];
    const int32_t payload_bytes = ft_be16(udp + 4) - (bth[1] >> 4 & 3) - found->overhead_bytes;
    if (FT_RARELY(payload_bytes < 0 || (c.left > TRANSPORT_BYTES && udp[TRANSPORT_BYTES] & found->nak_bits)))
        return false;
    h->payload_bytes = (uint32_t)payload_bytes; /* ignored for an acknowledgement */
    const bool captured = c.left >= LENGTH_AT + 4;
    h->message_bytes = ft_be32(udp + (size_t)captured * LENGTH_AT) & -(uint32_t)(captured & found->has_length);
    h->is = found->is | n.is;
    h->sequence = ft_be32(bth + 8) << 8;
    h->digest = (uint64_t)(found->op + 1) << 32 | h->sequence >> 8;
    h->kind = found->op;
    return true;
}

/* Most packets are in the middle of a WRITE. With a constant opcode the compiler removes the table lookup. */
FT_INLINE bool parse_roce(ft_cursor c, network n, ft_fast_header *h) {
    enum { WRITE_MIDDLE = 7 };
    const size_t opcode = c.at[UDP_BYTES];
    return opcode == WRITE_MIDDLE ? parse_operation(c, WRITE_MIDDLE, n, h) : parse_operation(c, opcode, n, h);
}

/* `link_bytes` is the length of the link header, which is counted as an Ethernet header. */
FT_INLINE bool parse_transport(const ft_record *r, uint32_t link_bytes, size_t at, uint8_t protocol, network n,
                               ft_fast_header *h) {
    if (FT_RARELY(n.payload_bytes - TRANSPORT_BYTES > UINT16_MAX)) return false; /* offloading leaves a length of 0 */
    const uint32_t end = (uint32_t)at + n.payload_bytes;
    h->wire_bytes = r->wire_bytes;
    if (FT_RARELY(end > r->wire_bytes)) {
        h->wire_bytes = end;
        n.is |= FT_IS_TRUNCATED | FT_IS_RESIZED;
    }
    if (link_bytes != ETHERNET_BYTES) {
        h->wire_bytes -= link_bytes - ETHERNET_BYTES;
        n.is |= FT_IS_RESIZED;
    }
    h->time_ns = r->time_ns;
    h->tap = r->tap;
    const ft_cursor c = {r->bytes + at, r->captured_bytes - at};
    return protocol == IPPROTO_UDP ? parse_roce(c, n, h) : protocol == IPPROTO_TCP && parse_tcp(c, n, h);
}

/* FT_IS_CONGESTED if both ECN bits are set, and otherwise 0. */
FT_INLINE uint8_t congestion(unsigned bits) { return (uint8_t)((((bits & 3) + 1) & 4) * (FT_IS_CONGESTED / 4)); }

FT_INLINE bool parse_ipv4(const ft_record *r, uint32_t link_bytes, size_t at, ft_network vlan, const ft_salt *salt,
                          ft_fast_header *h) {
    enum { NO_OPTIONS = 0x45, FRAGMENT_SWAPPED = 0xFF3F };
    const uint8_t *ip = r->bytes + at;
    if (FT_RARELY(ip[0] != NO_OPTIONS || ft_le32(ip + 6) & FRAGMENT_SWAPPED)) return false;
    const uint32_t length_and_id = ft_be32(ip + 2);
    h->ip_id = (uint16_t)length_and_id;
    const network n = {salt,
                       ft_le64(ip + 12) + ft_fingerprint_network(salt, vlan),
                       FT_FAMILY_IPV4,
                       IPV4_BYTES,
                       (length_and_id >> 16) - IPV4_BYTES,
                       congestion(ip[1])};
    return parse_transport(r, link_bytes, at + IPV4_BYTES, ip[9], n, h);
}

FT_INLINE bool parse_ipv6(const ft_record *r, uint32_t link_bytes, size_t at, ft_network vlan, const ft_salt *salt,
                          ft_fast_header *h) {
    const uint8_t *ip = r->bytes + at;
    if (FT_RARELY(r->captured_bytes < at + IPV6_BYTES + TRANSPORT_BYTES || ip[0] >> 4 != 6)) return false;
    h->ip_id = 0;
    const network n = {salt,
                       ft_fingerprint_addresses(salt, ip + 8, ip + 24) + ft_fingerprint_network(salt, vlan),
                       FT_FAMILY_IPV6,
                       IPV6_BYTES,
                       ft_be16(ip + 4),
                       congestion(ip[1] >> 4)};
    return parse_transport(r, link_bytes, at + IPV6_BYTES, ip[6], n, h);
}

FT_INLINE bool parse_link(const ft_record *r, uint32_t link_bytes, size_t ethertype_at, const ft_salt *salt,
                          ft_fast_header *h) {
    enum { VLAN = 0x8100, TAG_BYTES = 4, IPV4 = 0x0800, IPV6 = 0x86DD };
    if (FT_RARELY(r->captured_bytes < link_bytes + IPV4_BYTES + TRANSPORT_BYTES)) return false;
    uint16_t ethertype = ft_be16(r->bytes + ethertype_at);
    if (ethertype == IPV4) return parse_ipv4(r, link_bytes, link_bytes, 0, salt, h);
    size_t at = link_bytes;
    ft_network vlan = 0;
    if (ethertype == VLAN) {
        vlan = ft_be16(r->bytes + at) & FT_VLAN_MASK;
        ethertype = ft_be16(r->bytes + at + 2);
        at += TAG_BYTES;
    }
    if (ethertype == IPV6) return parse_ipv6(r, link_bytes, at, vlan, salt, h);
    return ethertype == IPV4 && r->captured_bytes >= at + IPV4_BYTES + TRANSPORT_BYTES &&
           parse_ipv4(r, link_bytes, at, vlan, salt, h);
}

/* Linux's cooked headers, which `tcpdump -i any` writes. */
static __attribute__((noinline)) bool parse_cooked(const ft_record *r, const ft_salt *salt, ft_fast_header *h) {
    enum { SLL = 113, SLL2 = 276 };
    const bool old = r->link_type == SLL;
    return (old || r->link_type == SLL2) && parse_link(r, old ? 16 : 20, old ? 14 : 0, salt, h);
}

static __attribute__((noinline)) void decode_in_full(ft_batch *batch, size_t index, const ft_salt *salt) {
    ft_decode_with(batch->ports, &batch->records[index], &batch->packets[index]);
    batch->fast_headers[index] =
        (ft_fast_header){.fingerprint = ft_fingerprint(salt, &batch->packets[index].key), .kind = FT_HEADER_FULL};
}

FT_INLINE bool parse_frame(const ft_record *restrict r, const ft_salt *restrict salt, ft_fast_header *restrict h) {
    return r->link_type == FT_LINK_ETHERNET ? parse_link(r, ETHERNET_BYTES, 12, salt, h) : parse_cooked(r, salt, h);
}

FT_INLINE void add_to_sums(ft_fast_totals *sums, const ft_fast_header *h) {
    sums->kinds[h->kind] += FT_ONE_PACKET + h->wire_bytes;
    sums->latest_ns = h->time_ns > sums->latest_ns ? h->time_ns : sums->latest_ns;
    sums->is |= h->is;
}

#ifdef __x86_64__
__attribute__((target("prfchw"))) /* or the prefetch would be one for reading */
#endif
void ft_batch_decode(ft_batch *batch, const ft_udp_ports *ports, const ft_salt *salt, bool in_full) {
    batch->ports = ports;
    if (in_full) {
        batch->sums = (ft_fast_totals){0};
        for (size_t i = 0; i < batch->count; i++) decode_in_full(batch, i, salt);
        return;
    }
    ft_fast_totals sums = {0};
    ft_fast_header *h = batch->fast_headers;
    for (const ft_record *r = batch->records, *end = r + batch->count; r < end; r++, h++) {
        __builtin_prefetch(ft_in_next_batch(h), 1);
        if (FT_RARELY(!parse_frame(r, salt, h)))
            decode_in_full(batch, (size_t)(r - batch->records), salt);
        else
            add_to_sums(&sums, h);
    }
    batch->sums = sums;
}

void ft_batch_decode_in_full(ft_batch *batch, size_t index) {
    ft_fast_header *h = &batch->fast_headers[index];
    ft_decode_with(batch->ports, &batch->records[index], &batch->packets[index]);
    batch->sums.kinds[h->kind] -= FT_ONE_PACKET + h->wire_bytes;
    h->kind = FT_HEADER_FULL;
}
