/* Tunnels and overlays. What is inside takes the place of what was read so far. */
#include "input/decode/decoder.h"

ft_layer ft_enter_tunnel(ft_decoder *d, ft_tunnel tunnel, uint32_t ethertype) {
    ft_packet *p = d->p;
    if (++d->tunnel_count > FT_MAX_TUNNELS) return ft_stop(d, FT_FATE_TOO_DEEP);
    p->tunnels |= (uint16_t)(1U << tunnel);
    if (p->is & FT_IS_FIRST_FRAGMENT) p->is |= FT_IS_REASSEMBLED;
    if (tunnel < FT_TUNNEL_GRE)
        p->is &= (uint16_t)~FT_IS_SIGNED; /* the signature covered the mirror's copy, not the frame */
    p->key = (ft_flow_key){0};
    p->ip = p->ethernet = NULL;
    d->tagged = false;
    p->ip_id = 0;
    d->frame_start = ft_offset(d) - FT_ETHERNET_BYTES; /* as for a link type with no header of its own */
    d->frame_end = d->end;
    return ft_at_ethertype(d, ethertype);
}

/* 0 is a VNI like any other. */
static ft_layer enter_overlay(ft_decoder *d, ft_tunnel tunnel, uint32_t ethertype, const uint8_t *vni) {
    const ft_layer next = ft_enter_tunnel(d, tunnel, ethertype);
    d->p->key.network = (ft_network)((ft_be32(vni) >> 8) + 1) << FT_VNI_SHIFT;
    return next;
}

/* RFC 2784 and RFC 2890. Around Ethernet, the key names a virtual network (RFC 7637). */
ft_layer ft_decode_gre(ft_decoder *d) {
    enum { CHECKSUM = 0x8000, ROUTING = 0x4000, KEY = 0x2000, SEQUENCE = 0x1000, VERSION = 0x0007 };
    enum { ERSPAN2 = 0x88BE, ERSPAN3 = 0x22EB, MELLANOX_MIRROR = 0x8949 };
    const uint8_t *header = ft_peek(&d->c, 4);
    if (!header) return ft_stop(d, FT_FATE_CUT);
    uint16_t flags = ft_be16(header), type = ft_be16(header + 2);
    if (flags & (ROUTING | VERSION)) return ft_stop(d, FT_FATE_UNKNOWN_TUNNELLED);
    size_t length = 4 + 4 * (size_t)__builtin_popcount(flags & (CHECKSUM | KEY | SEQUENCE));
    if (!ft_take(&d->c, length)) return ft_stop(d, FT_FATE_CUT);
    const uint8_t *sequence = flags & SEQUENCE ? header + length - 4 : NULL;
    if (type == ERSPAN2) return ft_decode_erspan2(d, sequence);
    if (type == ERSPAN3) return ft_decode_erspan3(d, sequence);
    if (type == MELLANOX_MIRROR) return ft_decode_mellanox(d);
    if (type == FT_ETHERTYPE_BRIDGED && flags & KEY)
        return enter_overlay(d, FT_TUNNEL_GRE, type, header + (flags & CHECKSUM ? 8 : 4));
    return ft_enter_tunnel(d, FT_TUNNEL_GRE, type);
}

enum { VXLAN_BYTES = 8, GENEVE_BYTES = 8 };

/* RFC 7348. Some vendors use the reserved bits, and then the payload must look like a frame. */
bool ft_is_vxlan(const ft_decoder *d) {
    enum { HAS_VNI = 0x08 };
    const uint8_t *header = ft_peek(&d->c, VXLAN_BYTES);
    if (!header || !(header[0] & HAS_VNI) || ft_bytes_left(d) < VXLAN_BYTES + FT_ETHERNET_BYTES) return false;
    return (ft_be32(header) == HAS_VNI << 24 && header[7] == 0) || ft_like_a_frame(d->c, VXLAN_BYTES);
}

ft_layer ft_decode_vxlan(ft_decoder *d) {
    const uint8_t *header = ft_take(&d->c, VXLAN_BYTES);
    return header ? enter_overlay(d, FT_TUNNEL_VXLAN, FT_ETHERTYPE_BRIDGED, header + 4) : ft_stop(d, FT_FATE_CUT);
}

static size_t geneve_option_bytes(const uint8_t *header) { return 4 * (size_t)(header[0] & 0x3F); }

/* RFC 8926. */
bool ft_is_geneve(const ft_decoder *d) {
    const uint8_t *header = ft_peek(&d->c, GENEVE_BYTES);
    if (!header || header[0] >> 6 != 0 || ft_bytes_left(d) < (int64_t)(GENEVE_BYTES + geneve_option_bytes(header)))
        return false;
    const uint16_t type = ft_be16(header + 2);
    return type == FT_ETHERTYPE_BRIDGED || type == FT_ETHERTYPE_IPV4 || type == FT_ETHERTYPE_IPV6 ||
           type == FT_ETHERTYPE_MPLS;
}

ft_layer ft_decode_geneve(ft_decoder *d) {
    const uint8_t *header = ft_take(&d->c, GENEVE_BYTES);
    if (!header || !ft_take(&d->c, geneve_option_bytes(header))) return ft_stop(d, FT_FATE_CUT);
    ft_find_geneve_int(d->p, (ft_cursor){header + GENEVE_BYTES, geneve_option_bytes(header)});
    return enter_overlay(d, FT_TUNNEL_GENEVE, ft_be16(header + 2), header + 4);
}

enum { CONTROL_WORD = 0 };

/* RFC 3032. Labels do not say what follows them, so the first nibble decides, as in routers (RFC 4928). This gives that
 * nibble, or -1 if the capture ends first. */
static int take_labels(ft_cursor *c) {
    enum { BOTTOM_OF_STACK = 1 };
    const uint8_t *label = ft_take(c, 4);
    while (label && !(label[2] & BOTTOM_OF_STACK)) label = ft_take(c, 4);
    return label && ft_peek(c, 4) ? c->at[0] >> 4 : -1;
}

/* Any bytes can be labels, so what follows them must be an IP header of the right length, or a frame. */
bool ft_is_mpls(const ft_decoder *d) {
    ft_cursor c = d->c;
    const int nibble = take_labels(&c);
    const int64_t left = d->end - (c.at - d->record);
    if (nibble == 4) return ft_be16(c.at + 2) == left;
    if (nibble == 6) return ft_peek(&c, 6) && ft_be16(c.at + 4) + 40 == left;
    return nibble == CONTROL_WORD && ft_like_a_frame(c, 4);
}

ft_layer ft_decode_mpls(ft_decoder *d) {
    const int nibble = take_labels(&d->c);
    if (nibble < 0) return ft_stop(d, FT_FATE_CUT);
    if (nibble == 4 || nibble == 6) return ft_enter_tunnel(d, FT_TUNNEL_MPLS, FT_ETHERTYPE_IPV4);
    if (nibble != CONTROL_WORD) return ft_stop(d, FT_FATE_UNKNOWN_TUNNELLED);
    ft_take(&d->c, 4);
    return ft_enter_tunnel(d, FT_TUNNEL_MPLS, FT_ETHERTYPE_BRIDGED);
}
