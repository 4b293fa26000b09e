/* Ultra Ethernet Transport 1.0, laid out as in the consortium's reference provider (uet_pkt_hdr.h): a packet delivery
 * (PDS) header, a semantic (SES) header, the payload and a CRC. Packets are sprayed over paths, so their entropy, which
 * is UDP's source port, is no part of a flow. */
#include "input/decode/decoder.h"

#include "base/random.h"

enum { ENTROPY_BYTES = 4, PROLOGUE_BYTES = 2, CRC_BYTES = 4 };

typedef enum { NO_TYPE, ENCRYPTED, REQUEST, UNCONNECTED, DATAGRAM, ANSWER, CONTROL } role;

/* By the prologue's top five bits. */
static const struct pds_type {
    uint8_t role, bytes, reserved_flags;
} PDS_TYPES[32] = {
    [1] = {ENCRYPTED, 12, 0},     [2] = {REQUEST, 12, 0x63}, /* unordered */
    [3] = {REQUEST, 12, 0x63},                               /* ordered */
    [4] = {UNCONNECTED, 8, 0x4F},                            /* idempotent, and its response */
    [5] = {UNCONNECTED, 8, 0x4F}, [6] = {DATAGRAM, 4, 0x7F},
    [7] = {ANSWER, 12, 0x01}, /* ACK, and two forms with congestion state */
    [8] = {ANSWER, 32, 0x01},     [9] = {ANSWER, 40, 0x01},
    [10] = {ANSWER, 16, 0x47}, /* NACK */
    [11] = {CONTROL, 16, 0x43},   [12] = {ANSWER, 32, 0x47},
    [13] = {REQUEST, 16, 0x63}, /* with congestion state */
    [14] = {REQUEST, 16, 0x63},
};

enum { SES_NONE, SES_SMALL, SES_MEDIUM, SES_STANDARD, SES_RESPONSE, SES_DATA, SES_SMALL_DATA, SES_KINDS };
static const uint8_t SES_BYTES[SES_KINDS] = {0, 20, 32, 44, 12, 20, 12};

static const struct pds_type *type_of(const uint8_t *pds) { return &PDS_TYPES[pds[0] >> 3]; }

/* A control packet has its own type in that field. */
static unsigned ses_kind_of(const uint8_t *pds) {
    return type_of(pds)->role == CONTROL ? SES_NONE : ft_be16(pds) >> 7 & 0xF;
}

static bool has_pds_header(ft_cursor c, int64_t length) {
    enum { SECURITY_RESERVED = 0x02 };
    const uint8_t *pds = ft_peek(&c, PROLOGUE_BYTES);
    if (!pds || type_of(pds)->role == NO_TYPE || length < type_of(pds)->bytes) return false;
    if (type_of(pds)->role == ENCRYPTED) return !(pds[0] & SECURITY_RESERVED);
    return !(pds[1] & type_of(pds)->reserved_flags) && ses_kind_of(pds) < SES_KINDS;
}

bool ft_is_uet_request(const ft_decoder *d) {
    ft_cursor c = d->c;
    if (!has_pds_header(c, ft_bytes_left(d)) || type_of(c.at)->role != REQUEST || ses_kind_of(c.at) != SES_STANDARD)
        return false;
    const uint8_t *ses = ft_take(&c, type_of(c.at)->bytes) ? ft_peek(&c, 12) : NULL;
    return ses && !(ft_be16(ses) & 0xC0C0) && !(ft_be32(ses + 8) & 0xF000F000); /* the version, and reserved bits */
}

/* The entropy may be any number, but few packets have that of DNS, NTP or QUIC, and many of those services' answers
 * would pass for a prologue. */
bool ft_is_uet(const ft_decoder *d) {
    const uint16_t port = ft_source_port(d);
    return port == 53 || port == 123 || port == 443 ? ft_is_uet_request(d) : has_pds_header(d->c, ft_bytes_left(d));
}

bool ft_is_bare_uet(const ft_decoder *d) {
    ft_cursor c = d->c;
    const uint8_t *entropy = ft_take(&c, ENTROPY_BYTES);
    return entropy && ft_be16(entropy + 2) == 0 && has_pds_header(c, ft_bytes_left(d) - ENTROPY_BYTES);
}

/* The transport security sublayer. Its counter never repeats, but runs across all destinations. */
static ft_layer decode_encrypted(ft_decoder *d) {
    enum { HAS_SOURCE = 0x04, TAG_BYTES = 16 };
    const size_t length = d->c.at[0] & HAS_SOURCE ? 16 : 12;
    const uint8_t *header = ft_take(&d->c, length);
    if (!header) return ft_deliver_shallow(d, FT_PROTOCOL_UET_TSS);
    d->p->key.channel = ft_be32(header) & 0xFFFFFF; /* the secure domain */
    d->p->digest = ft_be64(header + length - 8) + 1;
    return ft_deliver(d, FT_PROTOCOL_UET_TSS, TAG_BYTES);
}

/* Sets the bounds of the message from a standard request header, and gives the least payload that it promises. */
static uint32_t read_request(ft_packet *p, ft_cursor c) {
    enum { START = 0x01, END = 0x02, SMALLEST_MTU = 1024, READ = 2 };
    const uint8_t *ses = ft_peek(&c, SES_BYTES[SES_STANDARD]);
    if (!ses) return 0;
    p->is |= (ses[1] & START ? FT_IS_FIRST : 0) | (ses[1] & END ? FT_IS_LAST : 0);
    if ((ses[0] & 0x3F) == READ) return 0; /* a READ's lengths are those of its answer */
    if (!(ses[1] & START)) return ft_be16(ses + 34) & 0x3FFFU;
    return ses[1] & END ? 0 : SMALLEST_MTU;
}

/* A congested switch trims a packet to its headers. It then stands for no payload, and the sender repeats it. */
static void read_semantics(ft_decoder *d, unsigned kind) {
    enum { MTU_UNIT = 256 };
    ft_packet *p = d->p;
    const int64_t promised = kind == SES_STANDARD ? read_request(p, d->c) : 0,
                  rest = ft_bytes_left(d) - SES_BYTES[kind];
    const bool trimmed = rest < 0 || (rest < MTU_UNIT && rest < promised);
    if (trimmed) p->is &= (uint16_t)~FT_IS_SEQUENCED;
    /* The CRC is optional. A packet that is full without those bytes has none. */
    if (!trimmed && rest >= CRC_BYTES && kind != SES_NONE && kind != SES_RESPONSE)
        p->payload_bytes = (uint32_t)(rest % MTU_UNIT ? rest - CRC_BYTES : rest);
    ft_take(&d->c, SES_BYTES[kind] < d->c.left ? SES_BYTES[kind] : d->c.left);
}

static ft_layer decode_pds(ft_decoder *d, uint16_t entropy) {
    enum { RETRANSMITTED = 0x10 };
    ft_packet *p = d->p;
    p->key.channel = 0;
    p->key.protocol = FT_PROTOCOL_UET;
    if (!ft_peek(&d->c, PROLOGUE_BYTES)) return ft_deliver_shallow(d, FT_PROTOCOL_UET);
    if (!has_pds_header(d->c, ft_bytes_left(d)))
        return ft_deliver(d, FT_PROTOCOL_UET, 0); /* at a port that the user named */
    const struct pds_type *type = type_of(d->c.at);
    if (type->role == ENCRYPTED) return decode_encrypted(d);
    const uint8_t *pds = ft_take(&d->c, type->bytes);
    if (!pds) return ft_deliver_shallow(d, FT_PROTOCOL_UET);
    if (type->role != DATAGRAM) {
        p->sequence = ft_be32(pds + 4);
        p->digest = ft_mix(ft_be64(pds)) + entropy;
    }
    if (type->role != DATAGRAM && type->role != UNCONNECTED) p->key.channel = ft_be16(pds + 8);
    if (type->role == REQUEST) p->is |= FT_IS_SEQUENCED;
    read_semantics(d, ses_kind_of(pds));
    if (type->role != REQUEST && pds[1] & RETRANSMITTED) p->payload_bytes = 0;
    return FT_DONE;
}

ft_layer ft_decode_uet(ft_decoder *d) { return decode_pds(d, ft_source_port(d)); }

ft_layer ft_decode_bare_uet(ft_decoder *d) {
    const uint8_t *entropy = ft_take(&d->c, ENTROPY_BYTES);
    return entropy ? decode_pds(d, ft_be16(entropy)) : ft_stop(d, FT_FATE_CUT);
}
