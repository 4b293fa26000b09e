/* Mirrors and overlays. What is inside takes the place of what was read so far. */
#include "decode/decoder.h"

#include "base/random.h"

ft_layer ft_enter_tunnel(ft_decoder *d, ft_tunnel tunnel, uint32_t ethertype) {
    ft_packet *p = d->p;
    if (++d->tunnel_count > FT_MAX_TUNNELS) return ft_stop(d, FT_FATE_TOO_DEEP);
    p->tunnels |= (uint8_t)(1U << tunnel);
    if (p->is & FT_IS_FIRST_FRAGMENT) p->is |= FT_IS_REASSEMBLED;
    if (tunnel <= FT_TUNNEL_ERSPAN3) p->is &= (uint16_t)~FT_IS_SIGNED; /* that was the copy, and not the frame */
    p->key = (ft_flow_key){0};
    p->ip = d->ethernet = NULL;
    p->ip_id = 0;
    d->frame_start = ft_offset(d) - FT_ETHERNET_BYTES; /* as for a link type with no header of its own */
    d->frame_end = d->end;
    return ft_at_ethertype(d, ethertype);
}

static void tag_mirror(ft_packet *p, const uint8_t *erspan, const uint8_t *sequence) {
    uint64_t source = ft_mix(ft_be64(p->key.src)) + ft_be64(p->key.src + 8);
    p->mirror = (ft_mirror_tag){.session = (uint32_t)ft_mix(source + (ft_be16(erspan + 2) & 0x03FFU)) | 1,
                                .sequence = sequence ? ft_be32(sequence) : 0};
}

/* draft-foschiano-erspan-03. Type I has no header, and is known by GRE having no sequence number. */
static ft_layer decode_erspan2(ft_decoder *d, const uint8_t *sequence) {
    if (!sequence) return ft_enter_tunnel(d, FT_TUNNEL_ERSPAN1, FT_ETHERTYPE_BRIDGED);
    const uint8_t *header = ft_take(&d->c, 8);
    if (!header) return ft_stop(d, FT_FATE_CUT);
    tag_mirror(d->p, header, sequence);
    return ft_enter_tunnel(d, FT_TUNNEL_ERSPAN2, FT_ETHERTYPE_BRIDGED);
}

static ft_layer decode_erspan3(ft_decoder *d, const uint8_t *sequence) {
    enum { FRAME_ETHERNET = 0, FRAME_IP = 2, HAS_SUBHEADER = 1 };
    static const uint32_t TICK_NS[] = {100000, 100, 1, 0}; /* the last granularity is the operator's own */
    const uint8_t *header = ft_take(&d->c, 12);
    if (!header || (header[11] & HAS_SUBHEADER && !ft_take(&d->c, 8))) return ft_stop(d, FT_FATE_CUT);
    tag_mirror(d->p, header, sequence);
    d->p->mirror.ticks = ft_be32(header + 4);
    d->p->mirror.tick_ns = TICK_NS[header[11] >> 1 & 3];
    int frame = header[10] >> 2 & 0x1F;
    if (frame != FRAME_ETHERNET && frame != FRAME_IP) return ft_stop(d, FT_FATE_UNKNOWN_TUNNELLED);
    return ft_enter_tunnel(d, FT_TUNNEL_ERSPAN3, frame == FRAME_IP ? FT_ETHERTYPE_IPV4 : FT_ETHERTYPE_BRIDGED);
}

/* RFC 2784 and RFC 2890. */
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
    if (type == ERSPAN2) return decode_erspan2(d, sequence);
    if (type == ERSPAN3) return decode_erspan3(d, sequence);
    return ft_enter_tunnel(d, FT_TUNNEL_GRE, type == MELLANOX_MIRROR ? FT_ETHERTYPE_BRIDGED : type);
}

/* RFC 7348. */
ft_layer ft_decode_vxlan(ft_decoder *d) {
    return ft_take(&d->c, 8) ? ft_enter_tunnel(d, FT_TUNNEL_VXLAN, FT_ETHERTYPE_BRIDGED) : ft_stop(d, FT_FATE_CUT);
}

/* RFC 8926. */
ft_layer ft_decode_geneve(ft_decoder *d) {
    const uint8_t *header = ft_take(&d->c, 8);
    if (!header || !ft_take(&d->c, 4 * (size_t)(header[0] & 0x3F))) return ft_stop(d, FT_FATE_CUT);
    ft_find_geneve_int(d->p, (ft_cursor){header + 8, 4 * (size_t)(header[0] & 0x3F)});
    return ft_enter_tunnel(d, FT_TUNNEL_GENEVE, ft_be16(header + 2));
}

/* RFC 3032. Labels do not say what follows them, so the first nibble decides, as in routers (RFC 4928). */
ft_layer ft_decode_mpls(ft_decoder *d) {
    enum { BOTTOM_OF_STACK = 1, CONTROL_WORD = 0 };
    const uint8_t *label = ft_take(&d->c, 4);
    while (label && !(label[2] & BOTTOM_OF_STACK)) label = ft_take(&d->c, 4);
    if (!label || !ft_peek(&d->c, 4)) return ft_stop(d, FT_FATE_CUT);
    int nibble = d->c.at[0] >> 4;
    if (nibble == 4 || nibble == 6) return ft_enter_tunnel(d, FT_TUNNEL_MPLS, FT_ETHERTYPE_IPV4);
    if (nibble != CONTROL_WORD) return ft_stop(d, FT_FATE_UNKNOWN_TUNNELLED);
    ft_take(&d->c, 4);
    return ft_enter_tunnel(d, FT_TUNNEL_MPLS, FT_ETHERTYPE_BRIDGED);
}
