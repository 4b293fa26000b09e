/* Measurements that switches write into the packets that they forward. */
#include "input/decode/decoder.h"

#include <netinet/in.h>

/* RFC 9486: the options of IOAM, in a hop-by-hop or destination header. */
void ft_find_ioam(ft_packet *p, ft_cursor options) {
    enum { PAD1 = 0, IOAM_FIXED = 0x11, IOAM_CHANGING = 0x31 };
    for (const uint8_t *option; (option = ft_peek(&options, 2));) {
        if (option[0] == IOAM_FIXED || option[0] == IOAM_CHANGING) p->telemetry = FT_TELEMETRY_IOAM;
        if (!ft_take(&options, option[0] == PAD1 ? 1 : 2 + (size_t)option[1])) break;
    }
}

/* P4.org's INT 2.1 has an option class of its own in Geneve. */
void ft_find_geneve_int(ft_packet *p, ft_cursor options) {
    enum { CLASS_INT = 0x0103 };
    for (const uint8_t *option; (option = ft_take(&options, 4));) {
        if (ft_be16(option) == CLASS_INT) p->telemetry = FT_TELEMETRY_INT;
        if (!ft_take(&options, 4 * (size_t)(option[3] & 0x1F))) break;
    }
}

/* draft-kumar-ippm-ifa: an experimental IP protocol, whose header gives a version and the protocol that it displaced.
 */
void ft_find_ifa(ft_packet *p, ft_cursor payload) {
    const uint8_t *header = ft_peek(&payload, 4);
    if (header && (header[0] >> 4 == 2 || header[0] >> 4 == 3) &&
        (header[1] == IPPROTO_UDP || header[1] == IPPROTO_TCP))
        p->telemetry = FT_TELEMETRY_IFA;
}

/* Each deployment picks the DSCP or port that announces it, so the shim is known by its own consistency: a type, a
 * version, reserved bits that are 0, and a length that whole hops fill. */
bool ft_has_int_shim(const ft_packet *p) {
    enum { BYTES = 12, HOP_BY_HOP = 1, HEADER_WORDS = 3 };
    if (!p->payload || p->payload_bytes < BYTES || p->captured_end - p->payload < BYTES) return false;
    const uint8_t *shim = p->payload, *header = shim + 4;
    const unsigned version = header[0] >> 4, hop_words = header[2] & 0x1F;
    const unsigned words = version == 1 ? shim[2] : shim[1];
    const bool typed = version == 1 ? shim[0] == HOP_BY_HOP && shim[1] == 0 && ft_be16(header + 6) == 0
                                    : version == 2 && (shim[0] & 0xF3) == HOP_BY_HOP << 4 && !(header[0] & 1);
    return typed && (header[1] & 0x7F) == 0 && header[2] == hop_words && hop_words && ft_be16(header + 4) &&
           words >= HEADER_WORDS && (words - HEADER_WORDS) % hop_words == 0 && 4 * words <= p->payload_bytes;
}
