#include "input/flow/fragments.h"

#include <netinet/in.h>

static ft_datagram remember(const ft_packet *p) {
    /* UDP's length has given the whole size of what it wraps. */
    const bool wrapped = p->key.ip_protocol == IPPROTO_UDP && p->key.protocol != FT_PROTOCOL_UDP;
    return (ft_datagram){.key = p->key,
                         .datagram = p->datagram,
                         .sequence = p->sequence + p->payload_bytes - p->fragment_end,
                         .fate = p->is & FT_IS_REASSEMBLED ? FT_FATE_TUNNEL_FRAGMENT : p->fate,
                         .used = true,
                         .counted_whole = wrapped};
}

void ft_fragments_follow(ft_fragments *fragments, ft_packet *p) {
    ft_datagram *first = &fragments->at[p->datagram % FT_OPEN_DATAGRAMS];
    if (p->is & FT_IS_FIRST_FRAGMENT) {
        *first = remember(p);
        return;
    }
    if (!first->used || first->datagram != p->datagram || p->fate != FT_FATE_FLOW) return;
    p->key = first->key;
    p->fate = first->fate;
    if (p->key.protocol == FT_PROTOCOL_TCP) {
        p->sequence = first->sequence + p->fragment_end - p->payload_bytes;
        p->is |= FT_IS_SEQUENCED;
    }
    if (first->counted_whole) p->payload_bytes = 0;
}
