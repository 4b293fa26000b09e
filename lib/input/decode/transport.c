/* What IP carries: TCP (RFC 9293), and the way on to the other protocols. */
#include "input/decode/decoder.h"

#include <netinet/in.h>

ft_layer ft_deliver_shallow(ft_decoder *d, ft_protocol protocol) {
    d->p->is |= FT_IS_SHALLOW;
    d->p->digest = d->p->ip_id;
    return ft_deliver(d, protocol, 0);
}

static uint16_t find_mss(ft_cursor options) {
    enum { END, NOTHING, MSS };
    for (const uint8_t *option; (option = ft_peek(&options, 4)) && option[0] != END;) {
        if (option[0] == MSS) return ft_be16(option + 2);
        if (!ft_take(&options, option[0] == NOTHING || option[1] == 0 ? 1 : option[1])) break;
    }
    return 0;
}

/* A segment's digest. The length is left out, so that an offloaded frame at one tap matches its first segment at
 * another. The window and the header's length distinguish duplicate acknowledgements, and the timestamp option
 * distinguishes most retransmissions. */
static uint64_t segment_digest(const ft_packet *p, const uint8_t *header, size_t captured) {
    enum { PADDED_TIMESTAMP = 0x0101080A };
    uint64_t rest = captured >= 28 && ft_be32(header + 20) == PADDED_TIMESTAMP ? ft_be32(header + 24) : 0;
    if (p->payload_bytes == 0 && captured >= 16) rest |= (uint64_t)ft_be32(header + 12) << 32;
    return ft_be64(header + 4) + rest * 0x9E3779B97F4A7C15U + 1;
}

static ft_layer decode_tcp(ft_decoder *d) {
    enum { NEEDED_BYTES = 14, FIXED_BYTES = 20 };
    ft_packet *p = d->p;
    const uint8_t *header = ft_peek(&d->c, NEEDED_BYTES);
    if (ft_peek(&d->c, 4)) p->key.channel = ft_be32(d->c.at);
    if (!header) return ft_deliver_shallow(d, FT_PROTOCOL_TCP);
    size_t header_bytes = 4 * (size_t)(header[12] >> 4), captured = d->c.left < header_bytes ? d->c.left : header_bytes;
    if (header_bytes < FIXED_BYTES) return ft_stop(d, FT_FATE_BAD_TCP);
    ft_deliver(d, FT_PROTOCOL_TCP, (int64_t)header_bytes);
    p->is |= FT_IS_SEQUENCED;
    p->sequence = ft_be32(header + 4);
    p->ack = ft_be32(header + 8);
    p->tcp_flags = header[13];
    p->header_bytes = (uint16_t)((size_t)(header - p->ip) + header_bytes);
    p->payload = header + captured;
    p->digest = segment_digest(p, header, captured);
    if (p->tcp_flags & FT_TCP_SYN && captured > FIXED_BYTES)
        p->mss = find_mss((ft_cursor){header + FIXED_BYTES, captured - FIXED_BYTES});
    return FT_DONE;
}

/* A datagram has no sequence number. Its IP identifier distinguishes it from the next, or else its first bytes do. */
ft_layer ft_deliver_datagram(ft_decoder *d, ft_protocol protocol, uint16_t checksum) {
    ft_packet *p = d->p;
    ft_deliver(d, protocol, 0);
    p->payload = d->c.at;
    if (p->ip_id)
        p->digest = (uint64_t)p->payload_bytes + 1;
    else if (p->payload_bytes >= 8 && ft_peek(&d->c, 8))
        p->digest = (ft_be64(p->payload) ^ ((uint64_t)checksum << 48)) * 3 + p->payload_bytes;
    return FT_DONE;
}

/* RFC 4302. It hides nothing. */
static ft_layer skip_authentication(ft_decoder *d) {
    const uint8_t *header = ft_peek(&d->c, 2);
    if (!header || !ft_take(&d->c, 8 + 4 * (size_t)header[1])) return ft_deliver_shallow(d, FT_PROTOCOL_IP);
    d->p->key.ip_protocol = header[0];
    d->p->is |= FT_IS_SIGNED;
    return FT_AT_IP_PAYLOAD;
}

ft_layer ft_decode_ip_payload(ft_decoder *d) {
    enum { PROTOCOL_MPLS = 137, PROTOCOL_ETHERNET = 143, PROTOCOL_EXPERIMENT = 253 };
    switch (d->p->key.ip_protocol) {
    case IPPROTO_UDP: return ft_decode_udp(d);
    case IPPROTO_TCP: return decode_tcp(d);
    case IPPROTO_GRE: return ft_decode_gre(d);
    case IPPROTO_ESP: return ft_decode_esp(d);
    case IPPROTO_AH: return skip_authentication(d);
    case IPPROTO_IPIP:
    case IPPROTO_IPV6: return ft_enter_tunnel(d, FT_TUNNEL_IP, FT_ETHERTYPE_IPV4);
    case PROTOCOL_MPLS: return ft_enter_tunnel(d, FT_TUNNEL_MPLS, FT_ETHERTYPE_MPLS);
    case PROTOCOL_ETHERNET: return ft_enter_tunnel(d, FT_TUNNEL_IP, FT_ETHERTYPE_BRIDGED);
    case IPPROTO_ICMP:
    case IPPROTO_ICMPV6: return ft_deliver_datagram(d, FT_PROTOCOL_ICMP, 0);
    case PROTOCOL_EXPERIMENT:
        if (ft_is_bare_uet(d)) return ft_decode_bare_uet(d);
        ft_find_ifa(d->p, d->c);
        return ft_deliver_datagram(d, FT_PROTOCOL_IP, 0);
    default: return ft_deliver_datagram(d, FT_PROTOCOL_IP, 0);
    }
}
