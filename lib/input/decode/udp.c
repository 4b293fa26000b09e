/* UDP (RFC 768), and what it carries. A port only proposes a protocol, since any client may draw that number for
 * itself. The payload must agree, unless the user has named the port. */
#include "input/decode/decoder.h"

enum { UDP_BYTES = 8, PORT_ESP = 4500 };

static bool is_sflow(const ft_decoder *d) {
    enum { VERSION = 5, AGENT_IPV6 = 2 };
    const uint8_t *header = ft_peek(&d->c, 8);
    return header && ft_bytes_left(d) >= 8 && ft_be32(header) == VERSION && ft_be32(header + 4) <= AGENT_IPV6;
}

static ft_layer enter_mpls(ft_decoder *d) { return ft_enter_tunnel(d, FT_TUNNEL_MPLS, FT_ETHERTYPE_MPLS); }

/* A protocol without a decoder is delivered as a plain datagram. */
static const struct {
    bool (*agrees)(const ft_decoder *d);
    ft_layer (*decode)(ft_decoder *d);
} CARRIED[FT_UDP_PROTOCOL_COUNT] = {
    [FT_UDP_VXLAN] = {ft_is_vxlan, ft_decode_vxlan}, [FT_UDP_GENEVE] = {ft_is_geneve, ft_decode_geneve},
    [FT_UDP_TZSP] = {ft_is_tzsp, ft_decode_tzsp},    [FT_UDP_ERM] = {ft_is_erm, ft_decode_erm},
    [FT_UDP_MPLS] = {ft_is_mpls, enter_mpls},        [FT_UDP_SFLOW] = {is_sflow, NULL},
    [FT_UDP_ROCE] = {ft_is_roce, ft_decode_roce},    [FT_UDP_UET] = {ft_is_uet, ft_decode_uet},
    [FT_UDP_ESP] = {ft_is_esp, ft_decode_esp},       [FT_UDP_PSP] = {ft_is_psp, ft_decode_psp},
};

static ft_udp_protocol usual_protocol(uint16_t src_port, uint16_t dst_port) {
    switch (dst_port) {
    case 1000: return FT_UDP_PSP;
    case PORT_ESP: return FT_UDP_ESP;
    case 4789:
    case 8472: return FT_UDP_VXLAN;
    case 4791: return FT_UDP_ROCE;
    case 4793: return FT_UDP_UET;
    case 6081: return FT_UDP_GENEVE;
    case 6343: return FT_UDP_SFLOW;
    case 6635: return FT_UDP_MPLS;
    case 37008: return FT_UDP_TZSP;
    default: return src_port == PORT_ESP ? FT_UDP_ESP : FT_UDP_PLAIN;
    }
}

/* Such a port belongs to a service like DNS, NTP or QUIC. */
static bool has_system_port(uint32_t ports) {
    enum { FIRST_USER_PORT = 1024 };
    return ports >> 16 < FIRST_USER_PORT || (ports & 0xFFFF) < FIRST_USER_PORT;
}

/* The named port that applies. ESP also sends from its port, while the other protocols only send to theirs. */
static const ft_udp_port *find_named(const ft_udp_ports *ports, uint16_t src_port, uint16_t dst_port) {
    const ft_udp_port *to = ft_named_port(ports, dst_port), *from = ft_named_port(ports, src_port);
    return to ? to : from && (from->protocol == FT_UDP_ESP || src_port == PORT_ESP) ? from : NULL;
}

static ft_udp_protocol recognise(ft_decoder *d, uint16_t src_port, uint16_t dst_port) {
    const ft_udp_port *named = find_named(d->ports, src_port, dst_port);
    if (named) return named->protocol;
    const ft_udp_protocol usual = usual_protocol(src_port, dst_port);
    if (usual == FT_UDP_PLAIN) return usual;
    /* Any payload can pass for ESP, so a well-known port at the other end overrides it. */
    if (usual == FT_UDP_ESP && has_system_port(d->p->key.channel)) return FT_UDP_PLAIN;
    if (CARRIED[usual].agrees(d)) return usual;
    if (usual == FT_UDP_ROCE) d->telltale_bytes = (uint8_t)ft_roce_telltale_bytes(d);
    return FT_UDP_PLAIN;
}

ft_layer ft_decode_udp(ft_decoder *d) {
    const uint8_t *header = ft_take(&d->c, UDP_BYTES);
    if (!header) return ft_deliver_shallow(d, FT_PROTOCOL_UDP);
    const int64_t fragment_end = d->end;
    const uint16_t length = ft_be16(header + 4);
    if (length) d->end = ft_offset(d) - UDP_BYTES + length;
    d->p->key.channel = ft_be32(header);
    const ft_udp_protocol carried = recognise(d, ft_be16(header), ft_be16(header + 2));
    if (CARRIED[carried].decode) return CARRIED[carried].decode(d);
    if (carried == FT_UDP_SFLOW)
        d->p->fate = FT_FATE_SFLOW;
    else if (ft_is_wireguard(d))
        return ft_decode_wireguard(d);
    if (d->end > fragment_end) d->end = fragment_end; /* later fragments count their own bytes */
    return ft_deliver_datagram(d, FT_PROTOCOL_UDP, ft_be16(header + 6));
}

/* Without a known port, only a header that other payloads rarely match counts. That leaves out the ciphers, and most
 * packets of Ultra Ethernet. */
ft_udp_protocol ft_guess_udp_protocol(const ft_packet *p) {
    if (!p->payload || has_system_port(p->key.channel)) return FT_UDP_PLAIN;
    ft_packet without_ports = {0};
    const ft_decoder d = {.c = {p->payload, (size_t)(p->captured_end - p->payload)},
                          .p = &without_ports,
                          .record = p->payload,
                          .end = p->payload_bytes};
    if (ft_is_uet_request(&d)) return FT_UDP_UET;
    for (ft_udp_protocol protocol = FT_UDP_VXLAN; protocol <= FT_UDP_ROCE; protocol++)
        if (CARRIED[protocol].agrees(&d)) return protocol;
    return FT_UDP_PLAIN;
}
