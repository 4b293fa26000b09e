/* Link types (tcpdump.org/linktypes.html), Ethernet and its tags. */
#include "input/decode/decoder.h"

#include <string.h>

enum {
    LINK_NULL = 0,
    LINK_OLD_RAW = 12,
    LINK_OPENBSD_RAW = 14,
    LINK_LOOP = 108,
    LINK_SLL = 113,
    LINK_ERF = 197,
    LINK_IPV4 = 228,
    LINK_IPV6 = 229,
    LINK_IPOIB = 242,
    LINK_INFINIBAND = 247,
    LINK_SLL2 = 276
};

/* Takes a header that the capturing host made up. It is counted as an Ethernet header, so that sizes do not depend on
 * how the capture was made. */
static const uint8_t *take_pseudo_header(ft_decoder *d, size_t count) {
    d->frame_start = (int64_t)count - FT_ETHERNET_BYTES;
    return ft_take(&d->c, count);
}

static ft_layer decode_cooked(ft_decoder *d, size_t count, size_t ethertype_at) {
    const uint8_t *header = take_pseudo_header(d, count);
    return header ? ft_at_ethertype(d, ft_be16(header + ethertype_at)) : ft_stop(d, FT_FATE_CUT);
}

static ft_layer decode_bare_ip(ft_decoder *d, size_t count) {
    return take_pseudo_header(d, count) ? FT_AT_IP : ft_stop(d, FT_FATE_CUT);
}

/* Endace's Extensible Record Format, which ibdump writes. */
static ft_layer decode_erf(ft_decoder *d) {
    enum { ETHERNET = 2, INFINIBAND = 21, INFINIBAND_LINK = 25, MORE_HEADERS = 0x80 };
    const uint8_t *header = ft_take(&d->c, 16), *extension = header ? header + 8 : NULL;
    while (extension && *extension & MORE_HEADERS) extension = ft_take(&d->c, 8);
    if (!extension) return ft_stop(d, FT_FATE_CUT);
    int type = header[8] & ~MORE_HEADERS;
    if (type == ETHERNET && !ft_take(&d->c, 2)) return ft_stop(d, FT_FATE_CUT);
    d->frame_start = ft_offset(d);
    d->p->tapped_bytes = ft_be16(header + 14);
    d->frame_end = d->end = d->frame_start + d->p->tapped_bytes;
    if (type == ETHERNET) return FT_AT_ETHERNET;
    if (type == INFINIBAND) return FT_AT_LRH;
    d->p->unknown = LINK_ERF;
    return ft_stop(d, type == INFINIBAND_LINK ? FT_FATE_LINK_CONTROL : FT_FATE_UNKNOWN_LINK);
}

ft_layer ft_decode_link(ft_decoder *d, uint16_t link_type) {
    switch (link_type) {
    case LINK_NULL:
    case LINK_LOOP: return decode_bare_ip(d, 4);
    case LINK_OLD_RAW:
    case LINK_OPENBSD_RAW:
    case FT_LINK_RAW:
    case LINK_IPV4:
    case LINK_IPV6: return decode_bare_ip(d, 0);
    case LINK_SLL: return decode_cooked(d, 16, 14);
    case LINK_SLL2: return decode_cooked(d, 20, 0);
    case LINK_IPOIB: return decode_cooked(d, 44, 40);
    case LINK_ERF: return decode_erf(d);
    case LINK_INFINIBAND: return FT_AT_LRH;
    default: d->p->unknown = link_type; return ft_stop(d, FT_FATE_UNKNOWN_LINK);
    }
}

/* A tag whose last two bytes are the next EtherType. */
static ft_layer skip_tag(ft_decoder *d, size_t count) {
    const uint8_t *tag = ft_take(&d->c, count);
    return tag ? ft_at_ethertype(d, ft_be16(tag + count - 2)) : ft_stop(d, FT_FATE_CUT);
}

/* 802.1Q, 802.1ad, and the QinQ that came before it. */
static bool is_vlan_tag(uint32_t ethertype) {
    return ethertype == 0x8100 || ethertype == 0x88A8 || ethertype == 0x9100;
}

/* A frame's own tags replace the VLAN that a mirror's header gave. VLAN 0 only carries a priority. */
static ft_layer decode_vlan_tag(ft_decoder *d) {
    const uint32_t vlan = ft_peek(&d->c, 4) ? ft_be16(d->c.at) & FT_VLAN_MASK : 0;
    if (vlan) {
        ft_network *network = &d->p->key.network;
        const ft_network outer = d->tagged ? *network & FT_VLAN_MASK : 0;
        *network = *network >> FT_VNI_SHIFT << FT_VNI_SHIFT | outer << FT_VLAN_BITS | vlan;
        d->tagged = true;
    }
    return skip_tag(d, 4);
}

/* IEEE 802.3 annexes 31B and 31D. */
static ft_layer decode_mac_control(ft_decoder *d) {
    const uint8_t *header = ft_take(&d->c, 2);
    if (!header) return ft_stop(d, FT_FATE_CUT);
    uint16_t opcode = ft_be16(header);
    d->p->key.family = FT_FAMILY_MAC;
    if (d->p->ethernet) memcpy(d->p->key.src, d->p->ethernet + FT_MAC_BYTES, FT_MAC_BYTES);
    d->p->payload = d->c.at;
    return ft_stop(d, opcode == 0x0101 ? FT_FATE_PFC : opcode == 0x0001 ? FT_FATE_PAUSE : FT_FATE_LINK_CONTROL);
}

/* A frame whose timers were not captured is taken to pause. */
uint8_t ft_paused_priorities(const ft_packet *p) {
    enum { PRIORITIES = 8 };
    ft_cursor c = {p->payload, (size_t)(p->captured_end - p->payload)};
    const uint8_t *first = ft_take(&c, 2);
    if (!first || p->fate == FT_FATE_PAUSE) return first && ft_be16(first) == 0 ? 0 : UINT8_MAX;
    unsigned paused = first[1];
    for (unsigned priority = 0; priority < PRIORITIES; priority++) {
        const uint8_t *timer = ft_take(&c, 2);
        if (timer && ft_be16(timer) == 0) paused &= ~(1U << priority);
    }
    return (uint8_t)paused;
}

/* An 802.3 frame carries IP only behind a SNAP header (RFC 1042). */
static ft_layer decode_llc(ft_decoder *d) {
    const uint8_t *snap = ft_peek(&d->c, 8);
    return snap && memcmp(snap, "\xAA\xAA\x03\0\0\0", 6) == 0 ? skip_tag(d, 8) : ft_stop(d, FT_FATE_LINK_CONTROL);
}

ft_layer ft_decode_ethertype(ft_decoder *d) {
    switch (d->ethertype) {
    case FT_ETHERTYPE_IPV4:
    case FT_ETHERTYPE_IPV6: return FT_AT_IP;
    case 0xD28B: return ft_decode_arista(d);
    case 0x8926: return skip_tag(d, 6); /* VN-Tag */
    case 0x893F: return skip_tag(d, 8); /* 802.1BR */
    case FT_ETHERTYPE_BRIDGED: return FT_AT_ETHERNET;
    case FT_ETHERTYPE_MPLS:
    case FT_ETHERTYPE_MPLS + 1: return ft_decode_mpls(d);
    case 0x8915: d->p->key.protocol = FT_PROTOCOL_ROCE1; return ft_decode_grh(d);
    case 0x88E5: return ft_decode_macsec(d);
    case 0x8808: return decode_mac_control(d);
    case 0x0806:
    case 0x8035: return ft_stop(d, FT_FATE_ARP);
    case 0x8809: /* LACP, 802.1X, LLDP, PTP, connectivity checks, loop tests */
    case 0x888E:
    case 0x88CC:
    case 0x88F7:
    case 0x8902:
    case 0x9000: return ft_stop(d, FT_FATE_LINK_CONTROL);
    default:
        if (is_vlan_tag(d->ethertype)) return decode_vlan_tag(d);
        if (d->ethertype <= 1500) return decode_llc(d);
        d->p->unknown = (uint16_t)d->ethertype;
        return ft_stop(d, FT_FATE_UNKNOWN_ETHERTYPE);
    }
}

ft_layer ft_decode_ethernet(ft_decoder *d) {
    d->frame_start = ft_offset(d);
    d->p->ethernet = ft_take(&d->c, FT_ETHERNET_BYTES);
    if (!d->p->ethernet) return ft_stop(d, FT_FATE_CUT);
    d->ethertype = ft_be16(d->p->ethernet + 12);
    return d->ethertype == FT_ETHERTYPE_IPV4 ? ft_decode_ip(d) : FT_AT_ETHERTYPE;
}

ft_resemblance ft_like_a_frame(ft_cursor c, size_t skip) {
    static const uint16_t OTHERS[] = {0x0806, 0x8808, 0x8809, 0x8847, 0x88CC, 0x88E5,
                                      0x88F7, 0x8915, 0x8926, 0x893F, 0xD28B};
    const uint8_t *type = ft_take(&c, skip + FT_ETHERNET_BYTES) ? c.at - 2 : NULL;
    while (type && is_vlan_tag(ft_be16(type))) type = ft_take(&c, 4) ? c.at - 2 : NULL;
    if (!type) return FT_UNLIKE_A_FRAME;
    const unsigned ethertype = ft_be16(type), version = ft_peek(&c, 1) ? c.at[0] >> 4 : 0;
    if ((ethertype == FT_ETHERTYPE_IPV4 && version == 4) || (ethertype == FT_ETHERTYPE_IPV6 && version == 6))
        return FT_FRAME_WITH_IP;
    for (size_t i = 0; i < sizeof OTHERS / sizeof *OTHERS; i++)
        if (ethertype == OTHERS[i]) return FT_KNOWN_ETHERTYPE;
    return FT_UNLIKE_A_FRAME;
}
