#include "services/capture/strip.h"

#include "base/stats.h"
#include "input/decode/decoder.h"
#include "input/decode/sflow.h"
#include "services/capture/preamble.h"

#include <string.h>

/* The bytes of extension headers after the base transport header. An acknowledgement has only its AETH. */
static size_t rdma_extension_bytes(const ft_decoder *d) {
    enum { BTH_BYTES = 12, AETH_BYTES = 4, ICRC_BYTES = 4 };
    const ft_packet *p = d->p;
    if (p->rdma_op == FT_RDMA_CNP) return 0;
    if (p->rdma_op >= FT_RDMA_ACK) return AETH_BYTES;
    if (p->rdma_op == FT_RDMA_ATOMIC) return 0; /* its operands are data */
    const int pad = d->c.at[1 - BTH_BYTES] >> 4 & 3;
    return (size_t)(d->end - ft_offset(d) - p->payload_bytes - pad - ICRC_BYTES);
}

/* How many of the bytes at the cursor are still headers, for a frame that was decoded to its end. */
static size_t transport_bytes(const ft_decoder *d) {
    enum { ICMP_BYTES = 8, WIREGUARD_BYTES = 16, PSP_IV_BYTES = 8, INT_BYTES = 12, IFA_BYTES = 4 };
    const ft_packet *p = d->p;
    if (p->is & FT_IS_SHALLOW) return d->c.left;
    if (ft_is_rdma(p->key.protocol)) return rdma_extension_bytes(d);
    if (!ft_is_encrypted(p->key.protocol) && ft_has_int_shim(p)) return (size_t)(p->payload - d->c.at) + INT_BYTES;
    switch (p->key.protocol) {
    case FT_PROTOCOL_TCP: {
        const ft_cursor payload = {p->payload, ft_min((size_t)(p->captured_end - p->payload), p->payload_bytes)};
        return (size_t)(p->payload - d->c.at) + ft_preamble_bytes(payload, p->payload_bytes);
    }
    case FT_PROTOCOL_IP: return p->telemetry == FT_TELEMETRY_IFA && p->payload ? IFA_BYTES : 0;
    case FT_PROTOCOL_ICMP: return ICMP_BYTES;
    case FT_PROTOCOL_WIREGUARD: return WIREGUARD_BYTES;
    case FT_PROTOCOL_PSP: return PSP_IV_BYTES;
    default: return d->telltale_bytes;
    }
}

/* A frame that the decoder rejected keeps the offending header, so that it is rejected in the same way when read
 * back. */
static size_t bytes_past_cursor(const ft_decoder *d) {
    enum { ARP_BYTES = 28, PAUSE_BYTES = 18, FIXED_HEADER_BYTES = 20, TUNNEL_WORD_BYTES = 4 };
    switch (d->p->fate) {
    case FT_FATE_FLOW:
    case FT_FATE_MULTICAST: return transport_bytes(d);
    case FT_FATE_CUT: return d->c.left;
    case FT_FATE_ARP: return ARP_BYTES;
    case FT_FATE_PFC:
    case FT_FATE_PAUSE: return PAUSE_BYTES;
    case FT_FATE_BAD_IP:
    case FT_FATE_BAD_TCP:
    case FT_FATE_BAD_LENGTH: return FIXED_HEADER_BYTES;
    case FT_FATE_UNKNOWN_TUNNELLED: return TUNNEL_WORD_BYTES;
    default: return 0;
    }
}

static size_t header_bytes(const ft_decoder *d) {
    return (size_t)ft_offset(d) + ft_min(bytes_past_cursor(d), d->c.left);
}

/* Samples lie one behind the other, so the payload of each is blanked where it cannot be cut. The datagram ends before
 * the first sample that cannot be read, since nothing is known of what that holds. */
static size_t strip_samples(const ft_udp_ports *ports, const ft_record *record, const ft_packet *datagram,
                            uint8_t *out) {
    memcpy(out, record->bytes, record->captured_bytes);
    ft_sflow sflow = ft_sflow_open(datagram);
    const uint8_t *safe_end = sflow.c.at;
    for (ft_sample sample; ft_sflow_next(&sflow, &sample) && !sflow.unreadable; safe_end = sflow.c.at) {
        ft_packet p;
        ft_decoder d;
        ft_decode_keeping(ports, &sample.frame, &p, &d);
        const size_t kept = header_bytes(&d);
        memset(out + (sample.frame.bytes - record->bytes) + kept, 0, sample.frame.captured_bytes - kept);
    }
    return (size_t)((sflow.unreadable ? safe_end : sflow.c.at) - record->bytes);
}

uint32_t ft_strip(const ft_udp_ports *ports, const ft_record *record, uint8_t *out) {
    ft_packet p;
    ft_decoder d;
    ft_decode_keeping(ports, record, &p, &d);
    if (p.fate == FT_FATE_SFLOW && p.payload) return (uint32_t)strip_samples(ports, record, &p, out);
    const size_t kept = header_bytes(&d);
    memcpy(out, record->bytes, kept);
    return (uint32_t)kept;
}
