/* Encrypted links. They show their endpoints, and the plaintext's size to within its padding. */
#include "input/decode/decoder.h"

#include <string.h>

enum { TAG_BYTES = 16 };
enum { WG_INITIATION = 1, WG_RESPONSE, WG_COOKIE, WG_DATA, WG_HEADER_BYTES = 16 };

/* WireGuard has no port of its own, so it is known by its types and their lengths (its white paper, section 5.4). */
bool ft_is_wireguard(const ft_decoder *d) {
    const uint8_t *header = ft_peek(&d->c, 4);
    const int64_t length = ft_bytes_left(d);
    switch (header ? ft_le32(header) : 0) {
    case WG_INITIATION: return length == 148;
    case WG_RESPONSE: return length == 92;
    case WG_COOKIE: return length == 64;
    case WG_DATA: /* keys are replaced long before the counter needs its top bytes */
        return length >= WG_HEADER_BYTES + TAG_BYTES && (!ft_peek(&d->c, WG_HEADER_BYTES) || ft_be16(header + 14) == 0);
    default: return false;
    }
}

ft_layer ft_decode_wireguard(ft_decoder *d) {
    ft_packet *p = d->p;
    const bool data = d->c.at[0] == WG_DATA;
    const uint8_t *header = ft_peek(&d->c, 12);
    if (header) {
        p->session = ft_le32(header + 4);
        p->sequence = ft_le32(header + 8);
        p->digest = ft_le64(header + 4);
        if (data) p->is |= FT_IS_SEQUENCED;
    }
    return ft_deliver(d, FT_PROTOCOL_WIREGUARD, data ? WG_HEADER_BYTES + TAG_BYTES : ft_bytes_left(d));
}

/* RFC 3948. Indexes below 256 are reserved, and 0 marks IKE. The ciphertext is padded to whole words. */
bool ft_is_esp(const ft_decoder *d) {
    enum { LOWEST_INDEX = 256, MIN_BYTES = 36 };
    const uint8_t *header = ft_peek(&d->c, 8);
    return header && ft_be32(header) >= LOWEST_INDEX && ft_bytes_left(d) % 4 == 0 && ft_bytes_left(d) >= MIN_BYTES;
}

/* RFC 4303. The cipher is not on the wire; this takes AES-GCM (RFC 4106), the one that NICs offload. */
ft_layer ft_decode_esp(ft_decoder *d) {
    enum { IV_BYTES = 8, TRAILER_BYTES = 2 };
    ft_packet *p = d->p;
    const uint8_t *header = ft_take(&d->c, 8);
    if (!header) return ft_deliver_shallow(d, FT_PROTOCOL_ESP);
    p->key.channel = ft_be32(header);
    p->sequence = ft_be32(header + 4);
    p->digest = ft_be64(header);
    p->is |= FT_IS_SEQUENCED;
    if (ft_peek(&d->c, IV_BYTES)) p->payload = d->c.at + IV_BYTES;
    return ft_deliver(d, FT_PROTOCOL_ESP, IV_BYTES + TRAILER_BYTES + TAG_BYTES);
}

/* The PSP architecture specification. The header's length counts the 8-byte words after its first. */
bool ft_is_psp(const ft_decoder *d) {
    enum { ALWAYS_SET = 1, MAX_WORDS = 4 };
    const uint8_t *header = ft_peek(&d->c, 8);
    return header && header[3] & ALWAYS_SET && header[1] >= 1 && header[1] <= MAX_WORDS &&
           ft_bytes_left(d) >= 8 + 8 * header[1] + TAG_BYTES;
}

ft_layer ft_decode_psp(ft_decoder *d) {
    const uint8_t *header = ft_take(&d->c, 8);
    if (!header) return ft_deliver_shallow(d, FT_PROTOCOL_PSP);
    d->p->key.channel = ft_be32(header + 4);
    if (ft_peek(&d->c, 8)) d->p->digest = ft_be64(d->c.at); /* the IV, which never repeats */
    return ft_deliver(d, FT_PROTOCOL_PSP, 8 * (int64_t)header[1] + TAG_BYTES);
}

/* IEEE 802.1AE, clause 9. A frame that is only signed is read on. */
ft_layer ft_decode_macsec(ft_decoder *d) {
    enum { HAS_CHANNEL = 0x20, ENCRYPTED = 0x08, CHANGED = 0x04, SHORT_LENGTH = 0x3F, ETHERTYPE_BYTES = 2 };
    const uint8_t *tag = ft_take(&d->c, 6);
    if (!tag || !d->p->ethernet || (tag[0] & HAS_CHANNEL && !ft_take(&d->c, 8))) return ft_stop(d, FT_FATE_CUT);
    d->end = tag[1] & SHORT_LENGTH ? ft_offset(d) + (tag[1] & SHORT_LENGTH) : d->end - TAG_BYTES;
    if (!(tag[0] & (ENCRYPTED | CHANGED))) {
        d->p->is |= FT_IS_SIGNED;
        const uint8_t *ethertype = ft_take(&d->c, ETHERTYPE_BYTES);
        return ethertype ? ft_at_ethertype(d, ft_be16(ethertype)) : ft_stop(d, FT_FATE_CUT);
    }
    ft_packet *p = d->p;
    p->key.family = FT_FAMILY_MAC;
    memcpy(p->key.src, d->p->ethernet + 6, 6);
    memcpy(p->key.dst, d->p->ethernet, 6);
    p->digest = ft_be32(tag + 2); /* the packet number; it runs across all destinations, so gaps mean nothing */
    return ft_deliver(d, FT_PROTOCOL_MACSEC, ETHERTYPE_BYTES);
}
