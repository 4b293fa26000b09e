/* What the decoders share. Each reads one header through the cursor, and says which header comes next.
 * On the usual path, Ethernet to IPv4 to its payload, each calls the next itself. */
#ifndef FT_DECODE_DECODER_H
#define FT_DECODE_DECODER_H

#include "decode/cursor.h"
#include "decode/packet.h"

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
    const uint8_t *record;
    const uint8_t *ethernet;        /* the innermost such header, or NULL */
    int64_t frame_start, frame_end; /* of the innermost frame */
    int64_t end;                    /* of the innermost header's payload */
    uint32_t ethertype;
    unsigned tunnel_count;
} ft_decoder;

enum { FT_ETHERNET_BYTES = 14 };
enum {
    FT_ETHERTYPE_IPV4 = 0x0800,
    FT_ETHERTYPE_IPV6 = 0x86DD,
    FT_ETHERTYPE_BRIDGED = 0x6558,
    FT_ETHERTYPE_MPLS = 0x8847
};

static inline int64_t ft_offset(const ft_decoder *d) { return d->c.at - d->record; }

static inline ft_layer ft_stop(ft_decoder *d, ft_fate fate) {
    d->p->fate = (uint8_t)fate;
    return FT_DONE;
}

static inline ft_layer ft_at_ethertype(ft_decoder *d, uint32_t ethertype) {
    d->ethertype = ethertype;
    return FT_AT_ETHERTYPE;
}

/* A length field outranks the record's length, which for a copy that a switch shortened is that of the copy. */
static inline void ft_set_end(ft_decoder *d, int64_t end) {
    d->end = end;
    if (end <= d->frame_end) return;
    d->frame_end = end;
    d->p->is |= FT_IS_TRUNCATED;
}

/* Ends decoding: the payload is what lies between the cursor and `end`, less `overhead` bytes. */
static inline ft_layer ft_deliver(ft_decoder *d, ft_protocol protocol, int64_t overhead) {
    int64_t payload = d->end - ft_offset(d) - overhead;
    d->p->key.protocol = (uint8_t)protocol;
    if (payload < 0) return ft_stop(d, FT_FATE_BAD_LENGTH);
    d->p->payload_bytes = (uint32_t)payload;
    return FT_DONE;
}

/* decode.c. As ft_decode(), and `d` tells where it stopped. */
void ft_decode_keeping(const ft_record *record, ft_packet *packet, ft_decoder *d);

/* link.c */
ft_layer ft_decode_link(ft_decoder *d, uint16_t link_type);
ft_layer ft_decode_ethertype(ft_decoder *d);
ft_layer ft_decode_ethernet(ft_decoder *d);

/* ip.c */
ft_layer ft_decode_ip(ft_decoder *d);
ft_layer ft_decode_grh(ft_decoder *d);

/* transport.c */
ft_layer ft_decode_ip_payload(ft_decoder *d);
ft_layer ft_deliver_shallow(ft_decoder *d, ft_protocol protocol);

/* tunnel.c */
ft_layer ft_enter_tunnel(ft_decoder *d, ft_tunnel tunnel, uint32_t ethertype);
ft_layer ft_decode_gre(ft_decoder *d);
ft_layer ft_decode_vxlan(ft_decoder *d);
ft_layer ft_decode_geneve(ft_decoder *d);
ft_layer ft_decode_mpls(ft_decoder *d);

/* rdma.c */
ft_layer ft_decode_lrh(ft_decoder *d);
ft_layer ft_decode_bth(ft_decoder *d);

/* telemetry.c */
void ft_find_ioam(ft_packet *p, ft_cursor options);
void ft_find_geneve_int(ft_packet *p, ft_cursor options);
void ft_find_ifa(ft_packet *p, ft_cursor payload);

/* encrypted.c */
bool ft_is_wireguard(const ft_decoder *d);
ft_layer ft_decode_wireguard(ft_decoder *d);
ft_layer ft_decode_esp(ft_decoder *d);
ft_layer ft_decode_psp(ft_decoder *d);
ft_layer ft_decode_macsec(ft_decoder *d);

#endif
