/* The sizes of packets. */
#include "sim/packets/train.h"

enum {
    ROCE_OVERHEAD = 14 + 20 + 8 + 12 + 4, /* Ethernet, IPv4, UDP, BTH, ICRC */
    INFINIBAND_OVERHEAD = 8 + 12 + 4 + 2, /* LRH, BTH, ICRC, VCRC */
    TCP_OVERHEAD = 14 + 20 + 20 + 12,     /* Ethernet, IPv4, TCP, its timestamp option */
    RETH = 16,
    IMMEDIATE = 4,
    AETH = 4,
    CNP_RESERVED = 16,
    SFLOW_FRAME = 14 + 20 + 8 + 28, /* a header with no samples */
    SHORTEST_FRAME = 60
};

static const uint16_t OVERHEAD[] = {
    [FT_CARRIER_ROCE] = ROCE_OVERHEAD, [FT_CARRIER_INFINIBAND] = INFINIBAND_OVERHEAD, [FT_CARRIER_TCP] = TCP_OVERHEAD};

uint32_t ft_packet_payload(ft_message m, uint64_t index) {
    uint64_t left = m.bytes - index * m.segment_bytes;
    return left < m.segment_bytes ? (uint32_t)left : m.segment_bytes;
}

uint16_t ft_packet_bytes(ft_message m, uint64_t index) {
    uint32_t payload = ft_packet_payload(m, index);
    if (m.carrier == FT_CARRIER_TCP) return (uint16_t)(TCP_OVERHEAD + payload);
    bool has_immediate = m.kind == FT_TRAIN_MESSAGE && (index + 1) * m.segment_bytes >= m.bytes;
    uint32_t padded = (payload + 3) & ~3U;
    return (uint16_t)(OVERHEAD[m.carrier] + padded + (index == 0 ? RETH : 0) + (has_immediate ? IMMEDIATE : 0));
}

uint16_t ft_signal_bytes(ft_carrier carrier, ft_train_kind kind) {
    if (kind == FT_TRAIN_PAUSE) return SHORTEST_FRAME;
    if (kind == FT_TRAIN_SFLOW) return SFLOW_FRAME;
    if (carrier == FT_CARRIER_TCP) return TCP_OVERHEAD;
    return (uint16_t)(OVERHEAD[carrier] + (kind == FT_TRAIN_CNP ? CNP_RESERVED : AETH));
}

/* ESP and WireGuard as tunnels over IPv4, PSP in transport mode, and MACsec without its channel; no padding. */
uint16_t ft_encryption_bytes(ft_encryption encryption) {
    static const uint16_t BYTES[] = {[FT_ENCRYPTION_ESP] = 20 + 8 + 8 + 2 + 16,
                                     [FT_ENCRYPTION_WIREGUARD] = 20 + 8 + 16 + 16,
                                     [FT_ENCRYPTION_PSP] = 8 + 16 + 16,
                                     [FT_ENCRYPTION_MACSEC] = 8 + 16};
    return BYTES[encryption];
}

void ft_tally_packets(ft_packet_sum *t, uint16_t wire_bytes, uint64_t count) {
    if (count == 0) return;
    if (t->packets == 0 || wire_bytes < t->smallest) t->smallest = wire_bytes;
    if (wire_bytes > t->largest) {
        t->largest = wire_bytes;
        t->full_packets = 0;
    }
    if (wire_bytes == t->largest) t->full_packets += count;
    t->packets += count;
    t->wire_bytes += count * wire_bytes;
}

/* Only the first and the last packet of a message can differ from the rest. */
void ft_sum_message(ft_packet_sum *t, ft_message m, uint64_t first, uint64_t end, uint64_t times) {
    ft_tally_packets(t, ft_packet_bytes(m, first), times);
    if (end - first > 1) ft_tally_packets(t, ft_packet_bytes(m, end - 1), times);
    if (end - first > 2) ft_tally_packets(t, ft_packet_bytes(m, first + 1), (end - first - 2) * times);
}
