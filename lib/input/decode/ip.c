/* IPv4 (RFC 791), IPv6 (RFC 8200), and InfiniBand's global route header, which has the form of IPv6. */
#include "input/decode/decoder.h"

#include "base/random.h"

#include <netinet/in.h>
#include <string.h>

enum { IPV4_BYTES = 20, IPV6_BYTES = 40, ECN_CONGESTED = 3 };

static void set_addresses(ft_packet *p, ft_family family, const uint8_t *pair, size_t width) {
    p->key.family = (uint8_t)family;
    memcpy(p->key.src, pair, width);
    memcpy(p->key.dst, pair + width, width);
}

/* The outermost fragmented datagram is the one whose other pieces arrive as records of their own. */
static ft_layer note_fragment(ft_decoder *d, uint32_t id, uint32_t offset) {
    ft_packet *p = d->p;
    if (!(p->is & FT_IS_FIRST_FRAGMENT)) {
        uint64_t hash = id;
        for (size_t at = 0; at < 16; at += 8)
            hash = ft_mix(ft_mix(hash + ft_be64(p->key.src + at)) + ft_be64(p->key.dst + at));
        p->datagram = (uint32_t)hash;
        p->fragment_end = 8 * offset + (uint32_t)(d->end - ft_offset(d));
        p->is |= offset ? FT_IS_LATER_FRAGMENT : FT_IS_FIRST_FRAGMENT;
    }
    if (offset == 0) return FT_AT_IP_PAYLOAD;
    p->digest = (uint64_t)offset << 32 | id;
    return ft_deliver(d, FT_PROTOCOL_IP, 0);
}

/* Segmentation offload and BIG TCP leave a length of 0, and then the frame's own length holds. */
static ft_layer decode_ipv4(ft_decoder *d, const uint8_t *header) {
    enum { MORE_FRAGMENTS = 0x2000, FRAGMENT_OFFSET = 0x1FFF };
    int64_t start = ft_offset(d);
    uint32_t header_bytes = 4 * (header[0] & 0x0FU), length = ft_be16(header + 2), fragment = ft_be16(header + 6);
    if (header_bytes < IPV4_BYTES || (length && length < header_bytes)) return ft_stop(d, FT_FATE_BAD_IP);
    if (!ft_take(&d->c, header_bytes)) return ft_stop(d, FT_FATE_CUT);
    if (length) ft_set_end(d, start + length);
    ft_packet *p = d->p;
    set_addresses(p, FT_FAMILY_IPV4, header + 12, 4);
    p->key.ip_protocol = header[9];
    p->ip_id = ft_be16(header + 4);
    if ((header[1] & 3) == ECN_CONGESTED) p->is |= FT_IS_CONGESTED;
    if (fragment & (MORE_FRAGMENTS | FRAGMENT_OFFSET)) return note_fragment(d, p->ip_id, fragment & FRAGMENT_OFFSET);
    return ft_decode_ip_payload(d);
}

static bool take_ipv6(ft_decoder *d) {
    const uint8_t *header = ft_take(&d->c, IPV6_BYTES);
    if (!header) return false;
    if (ft_be16(header + 4)) ft_set_end(d, ft_offset(d) + ft_be16(header + 4));
    set_addresses(d->p, FT_FAMILY_IPV6, header + 8, 16);
    d->p->key.ip_protocol = header[6];
    if ((header[1] >> 4 & 3) == ECN_CONGESTED) d->p->is |= FT_IS_CONGESTED;
    return true;
}

/* A segment routing header (RFC 8754) lists the final destination first; the IPv6 header names only the next hop. */
static void follow_route(ft_packet *p, const uint8_t *header, size_t length) {
    enum { SEGMENT_ROUTING = 4 };
    if (header[2] == SEGMENT_ROUTING && header[3] > 0 && length >= 24) memcpy(p->key.dst, header + 8, 16);
}

static ft_layer decode_ipv6(ft_decoder *d) {
    if (!take_ipv6(d)) return ft_stop(d, FT_FATE_CUT);
    uint8_t *next = &d->p->key.ip_protocol;
    while (*next == IPPROTO_HOPOPTS || *next == IPPROTO_ROUTING || *next == IPPROTO_DSTOPTS ||
           *next == IPPROTO_FRAGMENT) {
        const uint8_t *header = ft_peek(&d->c, 8), kind = *next;
        size_t length = header && kind != IPPROTO_FRAGMENT ? 8 + 8 * (size_t)header[1] : 8;
        if (!header || !ft_take(&d->c, length)) return ft_deliver_shallow(d, FT_PROTOCOL_IP);
        *next = header[0];
        if (kind == IPPROTO_HOPOPTS || kind == IPPROTO_DSTOPTS) ft_find_ioam(d->p, (ft_cursor){header + 2, length - 2});
        if (kind == IPPROTO_ROUTING) follow_route(d->p, header, length);
        if (kind == IPPROTO_FRAGMENT) return note_fragment(d, ft_be32(header + 4), ft_be16(header + 2) >> 3U);
    }
    return FT_AT_IP_PAYLOAD;
}

ft_layer ft_decode_ip(ft_decoder *d) {
    const uint8_t *header = ft_peek(&d->c, IPV4_BYTES);
    if (!header) return ft_stop(d, FT_FATE_CUT);
    d->p->ip = header;
    if (header[0] >> 4 == 4) return decode_ipv4(d, header);
    return header[0] >> 4 == 6 ? decode_ipv6(d) : ft_stop(d, FT_FATE_BAD_IP);
}

ft_layer ft_decode_grh(ft_decoder *d) {
    static const uint8_t MAPPED_IPV4[12] = {[10] = 0xFF, [11] = 0xFF};
    if (!take_ipv6(d)) return ft_stop(d, FT_FATE_CUT);
    ft_flow_key *key = &d->p->key;
    if (memcmp(key->src, MAPPED_IPV4, 12) == 0 && memcmp(key->dst, MAPPED_IPV4, 12) == 0) {
        ft_flow_key plain = {.family = FT_FAMILY_IPV4,
                             .protocol = key->protocol,
                             .network = key->network}; /* the name that its TCP has */
        memcpy(plain.src, key->src + 12, 4);
        memcpy(plain.dst, key->dst + 12, 4);
        *key = plain;
    }
    return FT_AT_BTH;
}
