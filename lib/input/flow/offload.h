/* A capture on a host shows TCP before the NIC cuts it into packets, or after it has joined them (TSO, GRO). */
#ifndef FT_INPUT_FLOW_OFFLOAD_H
#define FT_INPUT_FLOW_OFFLOAD_H

#include "input/flow/table.h"

void ft_learn_from_handshake(ft_pair *pair, uint16_t mss, ft_family family);
void ft_learn_from_size(ft_pair *pair, uint32_t header_bytes, uint32_t payload_bytes);

static inline uint32_t ft_infer_mtu(const ft_packet *p, ft_pair *pair) {
    enum { ETHERNET_MTU = 1500, LARGEST_MTU = 9216, MAX_VOTES = 16 };
    const uint64_t ip_bytes = (uint64_t)p->header_bytes + p->payload_bytes;
    if (p->mss) ft_learn_from_handshake(pair, p->mss, p->key.family);
    if (pair->mtu_votes < MAX_VOTES && ip_bytes >= ETHERNET_MTU)
        ft_learn_from_size(pair, p->header_bytes, p->payload_bytes);
    if (pair->mtu) return pair->mtu;
    return ip_bytes <= LARGEST_MTU ? LARGEST_MTU : ETHERNET_MTU;
}

/* For a TCP frame. With an `mtu` of 0 it uses, and adds to, what the pair has shown of its MTU. */
static inline ft_segments ft_segment(const ft_packet *p, uint32_t mtu, ft_pair *pair) {
    if (mtu == 0) mtu = ft_infer_mtu(p, pair);
    const uint32_t payload = p->payload_bytes, segment = mtu - p->header_bytes;
    if (mtu <= p->header_bytes || payload <= segment || payload > p->wire_bytes)
        return (ft_segments){1, p->wire_bytes, p->wire_bytes};
    const uint32_t overhead = p->wire_bytes - payload, full = (payload - 1) / segment;
    return (ft_segments){full + 1, overhead + segment, overhead + payload - full * segment};
}

#endif
