/* What the decoders share. Each reads one header through the cursor, and says which header comes next.
 * Each ft_is_ function says whether the payload of a datagram, at the cursor, can be of that protocol.
 * On the usual path, Ethernet to IPv4 to its payload, each calls the next itself. */
#ifndef FT_INPUT_DECODE_DECODER_H
#define FT_INPUT_DECODE_DECODER_H

#include "base/cursor.h"
#include "input/decode/packet.h"

typedef enum {
    FT_DONE,
    FT_AT_ETHERNET,
    FT_AT_ETHERTYPE, /* whatever `ethertype` names */
    FT_AT_IP,        /* of either version */
    FT_AT_IP_PAYLOAD,
    FT_AT_LRH,
    FT_AT_BTH
} ft_layer;

/* Offsets count wire bytes from the record's start. They can lie past what was captured. */
typedef struct {
    ft_cursor c;
    ft_packet *p;
    const ft_udp_ports *ports;
    const uint8_t *record;
    int64_t frame_start, frame_end; /* of the innermost frame */
    int64_t end;                    /* of the innermost header's payload */
    uint32_t ethertype;
    unsigned tunnel_count;
    bool tagged;            /* the innermost frame has shown a VLAN tag */
    uint8_t telltale_bytes; /* bytes at the cursor that a capture must keep, or the datagram would pass for RoCE */
} ft_decoder;

enum { FT_ETHERNET_BYTES = 14 };
enum {
    FT_ETHERTYPE_IPV4 = 0x0800,
    FT_ETHERTYPE_IPV6 = 0x86DD,
    FT_ETHERTYPE_BRIDGED = 0x6558,
    FT_ETHERTYPE_MPLS = 0x8847
};

static inline int64_t ft_offset(const ft_decoder *d) { return d->c.at - d->record; }

/* The wire bytes from the cursor to the end of the innermost header's payload. */
static inline int64_t ft_bytes_left(const ft_decoder *d) { return d->end - ft_offset(d); }

static inline ft_layer ft_stop(ft_decoder *d, ft_fate fate) {
    d->p->fate = (uint8_t)fate;
    return FT_DONE;
}

static inline ft_layer ft_at_ethertype(ft_decoder *d, uint32_t ethertype) {
    d->ethertype = ethertype;
    return FT_AT_ETHERTYPE;
}

/* Sets the end of the payload from a length field. That overrides the record's length, which is too short if a switch
 * truncated the copy. */
static inline void ft_set_end(ft_decoder *d, int64_t end) {
    d->end = end;
    if (end <= d->frame_end) return;
    d->frame_end = end;
    d->p->is |= FT_IS_TRUNCATED;
}

/* Ends decoding: the payload is what lies between the cursor and `end`, less `overhead` bytes. */
static inline ft_layer ft_deliver(ft_decoder *d, ft_protocol protocol, int64_t overhead) {
    int64_t payload = ft_bytes_left(d) - overhead;
    d->p->key.protocol = (uint8_t)protocol;
    if (payload < 0) return ft_stop(d, FT_FATE_BAD_LENGTH);
    d->p->payload_bytes = (uint32_t)payload;
    return FT_DONE;
}

/* Valid while UDP's payload is being identified, when the key's channel still holds the ports. */
static inline uint16_t ft_source_port(const ft_decoder *d) { return (uint16_t)(d->p->key.channel >> 16); }

/* decode.c. As ft_decode_with(), and `d` tells where it stopped. */
void ft_decode_keeping(const ft_udp_ports *ports, const ft_record *record, ft_packet *packet, ft_decoder *d);

/* link.c */
ft_layer ft_decode_link(ft_decoder *d, uint16_t link_type);
ft_layer ft_decode_ethertype(ft_decoder *d);
ft_layer ft_decode_ethernet(ft_decoder *d);

/* How much the bytes after the first `skip` look like an Ethernet frame. */
typedef enum { FT_UNLIKE_A_FRAME, FT_KNOWN_ETHERTYPE, FT_FRAME_WITH_IP } ft_resemblance;
ft_resemblance ft_like_a_frame(ft_cursor c, size_t skip);

/* ip.c */
ft_layer ft_decode_ip(ft_decoder *d);
ft_layer ft_decode_grh(ft_decoder *d);

/* transport.c */
ft_layer ft_decode_ip_payload(ft_decoder *d);
ft_layer ft_deliver_shallow(ft_decoder *d, ft_protocol protocol);
ft_layer ft_deliver_datagram(ft_decoder *d, ft_protocol protocol, uint16_t checksum);

/* udp.c */
ft_layer ft_decode_udp(ft_decoder *d);

/* mirror.c */
ft_layer ft_decode_erspan2(ft_decoder *d, const uint8_t *sequence);
ft_layer ft_decode_erspan3(ft_decoder *d, const uint8_t *sequence);
ft_layer ft_decode_mellanox(ft_decoder *d);
ft_layer ft_decode_arista(ft_decoder *d);
bool ft_is_tzsp(const ft_decoder *d);
ft_layer ft_decode_tzsp(ft_decoder *d);
bool ft_is_erm(const ft_decoder *d);
ft_layer ft_decode_erm(ft_decoder *d);

/* tunnel.c */
ft_layer ft_enter_tunnel(ft_decoder *d, ft_tunnel tunnel, uint32_t ethertype);
ft_layer ft_decode_gre(ft_decoder *d);
bool ft_is_vxlan(const ft_decoder *d);
ft_layer ft_decode_vxlan(ft_decoder *d);
bool ft_is_geneve(const ft_decoder *d);
ft_layer ft_decode_geneve(ft_decoder *d);
bool ft_is_mpls(const ft_decoder *d);
ft_layer ft_decode_mpls(ft_decoder *d);

/* rdma.c */
ft_layer ft_decode_lrh(ft_decoder *d);
ft_layer ft_decode_bth(ft_decoder *d);
bool ft_is_roce(const ft_decoder *d);
ft_layer ft_decode_roce(ft_decoder *d);
size_t ft_roce_telltale_bytes(const ft_decoder *d);

/* uet.c. Where it is bare, IP carries it, and an entropy header stands in place of UDP's. */
bool ft_is_uet(const ft_decoder *d);
bool ft_is_uet_request(const ft_decoder *d); /* with a standard header, which leaves no doubt */
ft_layer ft_decode_uet(ft_decoder *d);
bool ft_is_bare_uet(const ft_decoder *d);
ft_layer ft_decode_bare_uet(ft_decoder *d);

/* telemetry.c */
void ft_find_ioam(ft_packet *p, ft_cursor options);
void ft_find_geneve_int(ft_packet *p, ft_cursor options);
void ft_find_ifa(ft_packet *p, ft_cursor payload);

/* encrypted.c */
bool ft_is_wireguard(const ft_decoder *d);
ft_layer ft_decode_wireguard(ft_decoder *d);
bool ft_is_esp(const ft_decoder *d);
ft_layer ft_decode_esp(ft_decoder *d);
bool ft_is_psp(const ft_decoder *d);
ft_layer ft_decode_psp(ft_decoder *d);
ft_layer ft_decode_macsec(ft_decoder *d);

#endif
