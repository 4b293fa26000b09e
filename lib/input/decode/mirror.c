/* The headers that switches put on the copies that they mirror. */
#include "input/decode/decoder.h"

#include "base/random.h"

/* For a header that gives the VLAN which the frame was in. */
static ft_layer enter_copy(ft_decoder *d, ft_tunnel tunnel, uint32_t ethertype, uint32_t vlan) {
    const ft_layer next = ft_enter_tunnel(d, tunnel, ethertype);
    d->p->key.network = vlan & FT_VLAN_MASK;
    return next;
}

static void tag_mirror(ft_packet *p, const uint8_t *erspan, const uint8_t *sequence) {
    uint64_t source = ft_mix(ft_be64(p->key.src)) + ft_be64(p->key.src + 8);
    p->mirror = (ft_mirror_tag){.session = (uint32_t)ft_mix(source + (ft_be16(erspan + 2) & 0x03FFU)) | 1,
                                .sequence = sequence ? ft_be32(sequence) : 0};
}

/* draft-foschiano-erspan-03. Type I has no header, and is known by GRE having no sequence number. */
ft_layer ft_decode_erspan2(ft_decoder *d, const uint8_t *sequence) {
    if (!sequence) return ft_enter_tunnel(d, FT_TUNNEL_ERSPAN1, FT_ETHERTYPE_BRIDGED);
    const uint8_t *header = ft_take(&d->c, 8);
    if (!header) return ft_stop(d, FT_FATE_CUT);
    tag_mirror(d->p, header, sequence);
    return enter_copy(d, FT_TUNNEL_ERSPAN2, FT_ETHERTYPE_BRIDGED, ft_be16(header));
}

ft_layer ft_decode_erspan3(ft_decoder *d, const uint8_t *sequence) {
    enum { FRAME_ETHERNET = 0, FRAME_IP = 2, HAS_SUBHEADER = 1 };
    static const uint32_t TICK_NS[] = {100000, 100, 1, 0}; /* the last granularity is the operator's own */
    const uint8_t *header = ft_take(&d->c, 12);
    if (!header || (header[11] & HAS_SUBHEADER && !ft_take(&d->c, 8))) return ft_stop(d, FT_FATE_CUT);
    tag_mirror(d->p, header, sequence);
    d->p->mirror.ticks = ft_be32(header + 4);
    d->p->mirror.tick_ns = TICK_NS[header[11] >> 1 & 3];
    int frame = header[10] >> 2 & 0x1F;
    if (frame != FRAME_ETHERNET && frame != FRAME_IP) return ft_stop(d, FT_FATE_UNKNOWN_TUNNELLED);
    return enter_copy(d, FT_TUNNEL_ERSPAN3, frame == FRAME_IP ? FT_ETHERTYPE_IPV4 : FT_ETHERTYPE_BRIDGED,
                      ft_be16(header));
}

/* GRE's type 0x8949. Spectrum switches put 22 bytes of their own before the frame, and other senders none. */
ft_layer ft_decode_mellanox(ft_decoder *d) {
    enum { VENDOR_BYTES = 22 };
    const bool bare = ft_like_a_frame(d->c, 0) > ft_like_a_frame(d->c, VENDOR_BYTES);
    if (!bare && !ft_take(&d->c, VENDOR_BYTES)) return ft_stop(d, FT_FATE_CUT);
    return ft_enter_tunnel(d, FT_TUNNEL_GRE, FT_ETHERTYPE_BRIDGED);
}

/* EtherType 0xD28B: a subtype, a version that gives the width of the seconds, the time, and the frame's own EtherType.
 */
ft_layer ft_decode_arista(ft_decoder *d) {
    enum { TIMESTAMP = 1, LONG_SECONDS = 1, SHORT_SECONDS = 2 };
    const uint8_t *header = ft_peek(&d->c, 4);
    if (!header) return ft_stop(d, FT_FATE_CUT);
    const int format = header[3] >> 4;
    if (ft_be16(header) != TIMESTAMP || (format != LONG_SECONDS && format != SHORT_SECONDS)) {
        ft_take(&d->c, 4);
        d->p->unknown = (uint16_t)d->ethertype;
        return ft_stop(d, FT_FATE_UNKNOWN_ETHERTYPE);
    }
    const size_t length = format == LONG_SECONDS ? 14 : 12;
    if (!ft_take(&d->c, length)) return ft_stop(d, FT_FATE_CUT);
    d->frame_start += (int64_t)length; /* the fabric did not carry it */
    const uint8_t *nanoseconds = header + length - 6;
    if (!d->p->mirror.session)
        d->p->mirror = (ft_mirror_tag){.session = (ft_be16(header + 2) + 1U) << 1, /* those of ERSPAN are odd */
                                       .ticks = ft_be32(nanoseconds),
                                       .tick_ns = 1,
                                       .seconds = ft_be16(nanoseconds - 2),
                                       .has_seconds = true};
    return ft_at_ethertype(d, ft_be16(nanoseconds + 4));
}

/* The Tazmen Sniffer Protocol: a version, a type, the link type, and tagged fields up to an end mark. */
bool ft_is_tzsp(const ft_decoder *d) {
    enum { VERSION = 1, RECEIVED = 0, SENT = 1, ETHERNET = 1 };
    const uint8_t *header = ft_peek(&d->c, 4);
    return header && header[0] == VERSION && (header[1] == RECEIVED || header[1] == SENT) &&
           ft_be16(header + 2) == ETHERNET;
}

ft_layer ft_decode_tzsp(ft_decoder *d) {
    enum { PADDING = 0, END = 1 };
    if (ft_peek(&d->c, 4) && !ft_is_tzsp(d)) return ft_stop(d, FT_FATE_UNKNOWN_TUNNELLED);
    if (!ft_take(&d->c, 4)) return ft_stop(d, FT_FATE_CUT);
    for (const uint8_t *tag; (tag = ft_take(&d->c, 1));) {
        if (*tag == END) return ft_enter_tunnel(d, FT_TUNNEL_TZSP, FT_ETHERTYPE_BRIDGED);
        if (*tag != PADDING && !(ft_peek(&d->c, 1) && ft_take(&d->c, 1 + (size_t)tag[1]))) break;
    }
    return ft_stop(d, FT_FATE_CUT);
}

/* HP's encapsulated remote mirroring. Of its header only the VLAN is known. */
enum { ERM_BYTES = 12 };

bool ft_is_erm(const ft_decoder *d) { return ft_like_a_frame(d->c, ERM_BYTES) == FT_FRAME_WITH_IP; }

ft_layer ft_decode_erm(ft_decoder *d) {
    const uint8_t *header = ft_take(&d->c, ERM_BYTES);
    return header ? enter_copy(d, FT_TUNNEL_ERM, FT_ETHERTYPE_BRIDGED, ft_be16(header + 9)) : ft_stop(d, FT_FATE_CUT);
}
