/* What the headers of one frame say, with mirrors and overlays taken off. */
#ifndef FT_INPUT_DECODE_PACKET_H
#define FT_INPUT_DECODE_PACKET_H

#include "base/cursor.h"
#include "input/decode/ports.h"
#include "input/pcap/record.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum { FT_MAX_TUNNELS = 8, FT_MAX_HEADERS = 64, FT_MAC_BYTES = 6 };

/* What becomes of a record. Each gets exactly one: X(constant, key in JSON, words for people). */
#define FT_FATES(X)                                                                                                    \
    X(FT_FATE_FLOW, "flow", "in flows between hosts")                                                                  \
    X(FT_FATE_DUPLICATE, "duplicate", "mirror duplicates")                                                             \
    X(FT_FATE_SAME_HOST, "same_host", "inside one host")                                                               \
    X(FT_FATE_MULTICAST, "multicast", "multicast or broadcast")                                                        \
    X(FT_FATE_ARP, "arp", "ARP")                                                                                       \
    X(FT_FATE_PFC, "pfc", "priority flow control")                                                                     \
    X(FT_FATE_PAUSE, "pause", "link pause")                                                                            \
    X(FT_FATE_LINK_CONTROL, "link_control", "link upkeep (LLDP, STP, LACP and the like)")                              \
    X(FT_FATE_SFLOW, "sflow", "sFlow datagrams")                                                                       \
    X(FT_FATE_TUNNEL_FRAGMENT, "tunnel_fragment", "later fragments of tunnelled frames")                               \
    X(FT_FATE_CUT, "cut", "undecoded: captured too short to show addresses")                                           \
    X(FT_FATE_UNKNOWN_LINK, "unknown_link_type", "undecoded: unknown link type")                                       \
    X(FT_FATE_UNKNOWN_ETHERTYPE, "unknown_ethertype", "undecoded: unknown EtherType")                                  \
    X(FT_FATE_UNKNOWN_TUNNELLED, "unknown_tunnel_content", "undecoded: unknown content in a tunnel")                   \
    X(FT_FATE_BAD_IP, "bad_ip_header", "undecoded: impossible IP header")                                              \
    X(FT_FATE_BAD_TCP, "bad_tcp_header", "undecoded: impossible TCP header")                                           \
    X(FT_FATE_BAD_LENGTH, "bad_length", "undecoded: shorter than its own headers")                                     \
    X(FT_FATE_TOO_DEEP, "too_deep", "undecoded: past the limit on nested headers")                                     \
    X(FT_FATE_TOO_MANY_HOSTS, "too_many_hosts", "left out: past the limit on hosts")

#define FT_PROTOCOLS(X)                                                                                                \
    X(FT_PROTOCOL_IP, "ip", "other IP")                                                                                \
    X(FT_PROTOCOL_TCP, "tcp", "TCP")                                                                                   \
    X(FT_PROTOCOL_UDP, "udp", "UDP")                                                                                   \
    X(FT_PROTOCOL_ICMP, "icmp", "ICMP")                                                                                \
    X(FT_PROTOCOL_ROCE2, "rocev2", "RoCEv2")                                                                           \
    X(FT_PROTOCOL_ROCE1, "rocev1", "RoCEv1")                                                                           \
    X(FT_PROTOCOL_INFINIBAND, "infiniband", "InfiniBand")                                                              \
    X(FT_PROTOCOL_UET, "uet", "Ultra Ethernet")                                                                        \
    X(FT_PROTOCOL_WIREGUARD, "wireguard", "WireGuard")                                                                 \
    X(FT_PROTOCOL_ESP, "esp", "ESP")                                                                                   \
    X(FT_PROTOCOL_PSP, "psp", "PSP")                                                                                   \
    X(FT_PROTOCOL_MACSEC, "macsec", "MACsec")                                                                          \
    X(FT_PROTOCOL_UET_TSS, "uet_tss", "Ultra Ethernet, encrypted")

/* Those before GRE carry only a mirror's copies. */
#define FT_TUNNELS(X)                                                                                                  \
    X(FT_TUNNEL_ERSPAN1, "erspan1", "ERSPAN I")                                                                        \
    X(FT_TUNNEL_ERSPAN2, "erspan2", "ERSPAN II")                                                                       \
    X(FT_TUNNEL_ERSPAN3, "erspan3", "ERSPAN III")                                                                      \
    X(FT_TUNNEL_TZSP, "tzsp", "TZSP")                                                                                  \
    X(FT_TUNNEL_ERM, "hp_erm", "HP ERM")                                                                               \
    X(FT_TUNNEL_GRE, "gre", "GRE")                                                                                     \
    X(FT_TUNNEL_VXLAN, "vxlan", "VXLAN")                                                                               \
    X(FT_TUNNEL_GENEVE, "geneve", "Geneve")                                                                            \
    X(FT_TUNNEL_MPLS, "mpls", "MPLS")                                                                                  \
    X(FT_TUNNEL_IP, "ip_in_ip", "IP in IP")

/* These numbers go into the packet digests of every .ftap, so a new one must go last. */
#define FT_RDMA_OPS(X)                                                                                                 \
    X(FT_RDMA_OTHER, "other", "other")                                                                                 \
    X(FT_RDMA_SEND, "send", "SEND")                                                                                    \
    X(FT_RDMA_WRITE, "write", "WRITE")                                                                                 \
    X(FT_RDMA_READ_REQUEST, "read_request", "READ request")                                                            \
    X(FT_RDMA_READ_RESPONSE, "read_response", "READ response")                                                         \
    X(FT_RDMA_ATOMIC, "atomic", "atomic")                                                                              \
    X(FT_RDMA_ACK, "ack", "ACK")                                                                                       \
    X(FT_RDMA_NAK, "nak", "NAK")                                                                                       \
    X(FT_RDMA_NOT_READY, "receiver_not_ready", "receiver not ready")                                                   \
    X(FT_RDMA_CNP, "cnp", "CNP")

typedef enum { FT_FATES(FT_AS_CONSTANT) FT_FATE_COUNT } ft_fate;
typedef enum { FT_PROTOCOLS(FT_AS_CONSTANT) FT_PROTOCOL_COUNT } ft_protocol;
typedef enum { FT_TUNNELS(FT_AS_CONSTANT) FT_TUNNEL_COUNT } ft_tunnel;
typedef enum { FT_RDMA_OPS(FT_AS_CONSTANT) FT_RDMA_OP_COUNT } ft_rdma_op;

static inline bool ft_is_rdma(unsigned protocol) {
    return protocol >= FT_PROTOCOL_ROCE2 && protocol <= FT_PROTOCOL_INFINIBAND;
}
static inline bool ft_is_encrypted(unsigned protocol) { return protocol >= FT_PROTOCOL_WIREGUARD; }

/* A GID has the form of an IPv6 address, and is kept as one. */
typedef enum { FT_FAMILY_IPV4, FT_FAMILY_IPV6, FT_FAMILY_MAC, FT_FAMILY_LID } ft_family;

/* The virtual network that a frame was seen in: a VNI, and up to two VLAN identifiers inside it. 0 is none. */
typedef uint64_t ft_network;
enum { FT_VLAN_BITS = 12, FT_VLAN_MASK = 0xFFF, FT_VNI_SHIFT = 2 * FT_VLAN_BITS };

/* One direction of one connection. It has no padding, so it is hashed and compared as bytes. */
typedef struct {
    uint8_t src[16], dst[16]; /* shorter addresses are followed by zeros */
    uint32_t channel;         /* both ports, the destination queue pair, the SPI, or the source delivery context */
    uint8_t family, protocol, ip_protocol;
    bool read_responses; /* they carry the peer's sequence numbers, and so are followed apart */
    ft_network network;
} ft_flow_key;

/* The key of the opposite direction of a connection that has ports, as seen in `network`. */
static inline ft_flow_key ft_reverse_key(const ft_flow_key *key, ft_network network) {
    ft_flow_key reverse = *key;
    memcpy(reverse.src, key->dst, sizeof reverse.src);
    memcpy(reverse.dst, key->src, sizeof reverse.dst);
    reverse.channel = key->channel << 16 | key->channel >> 16;
    reverse.network = network;
    return reverse;
}

/* A hash that is the same in every run. An input can make it collide, so it must not index a table. It leaves out the
 * network, which a hop may change. */
static inline uint32_t ft_flow_hash(const ft_flow_key *key) {
    uint64_t w[5];
    _Static_assert(sizeof w == offsetof(ft_flow_key, network), "the rest of a key is five words");
    memcpy(w, key, sizeof w);
    uint64_t sum = w[0] * 0x9E3779B97F4A7C15U + w[2] * 0xC2B2AE3D27D4EB4FU + w[4] * 0x165667B19E3779F9U +
                   __builtin_bswap64(w[1]) * 0xBF58476D1CE4E5B9U + __builtin_bswap64(w[3]) * 0x94D049BB133111EBU;
    return (uint32_t)((sum ^ sum >> 32) * 0xD6E8FEB86659FD93U >> 32);
}

/* Bits of ft_packet.is. */
enum {
    FT_IS_SEQUENCED = 1 << 0,      /* `sequence` counts the bytes or packets of this flow alone */
    FT_IS_FIRST = 1 << 1,          /* of an RDMA message */
    FT_IS_LAST = 1 << 2,           /* of an RDMA message */
    FT_IS_IMMEDIATE = 1 << 3,      /* it carries RDMA immediate data */
    FT_IS_CONGESTED = 1 << 4,      /* ECN congestion experienced, or InfiniBand's FECN */
    FT_IS_TRUNCATED = 1 << 5,      /* a switch shortened the copy, and sizes come from inner headers */
    FT_IS_SHALLOW = 1 << 6,        /* the capture ends inside the transport header, so payload includes it */
    FT_IS_FIRST_FRAGMENT = 1 << 7, /* of the IP datagram that `datagram` names */
    FT_IS_LATER_FRAGMENT = 1 << 8,
    FT_IS_UNRELIABLE = 1 << 9,   /* RDMA that is never acknowledged */
    FT_IS_REASSEMBLED = 1 << 10, /* a fragment that holds the start of a tunnelled frame, and stands for all of it */
    FT_IS_SIGNED = 1 << 11,      /* MACsec or IPsec AH authenticates it without encrypting it */
};

typedef enum { FT_TELEMETRY_NONE, FT_TELEMETRY_INT, FT_TELEMETRY_IOAM, FT_TELEMETRY_IFA } ft_telemetry;

enum { FT_TCP_FIN = 0x01, FT_TCP_SYN = 0x02, FT_TCP_RST = 0x04, FT_TCP_PSH = 0x08, FT_TCP_ACK = 0x10 };

/* What an ERSPAN header or a timestamp header says of the copy. */
typedef struct {
    uint32_t session; /* a hash of the switch's address and the session number; 0 without such a header */
    uint32_t sequence;
    uint32_t ticks, tick_ns; /* the switch's clock; `tick_ns` is 0 when there is none */
    uint16_t seconds;        /* if it has them, `ticks` are the nanoseconds within one */
    bool has_seconds;
} ft_mirror_tag;

typedef struct {
    ft_flow_key key;
    int64_t time_ns;
    uint64_t digest; /* of fields that differ between a flow's packets and that no hop changes; or 0 */
    uint32_t wire_bytes, payload_bytes;
    uint32_t tapped_bytes; /* what reached the tap, with any tunnels */
    uint32_t sequence, ack;
    uint32_t message_bytes;          /* an RDMA WRITE's or READ's whole length, or 0 */
    uint32_t session;                /* changes when the sequence may start afresh */
    uint32_t datagram, fragment_end; /* a fragment: a hash that names its datagram, and where in that it ends */
    uint16_t is, tap, ip_id;
    uint16_t header_bytes; /* TCP: from the IP header to the payload */
    uint16_t mss;          /* TCP: the largest segment that a SYN accepts, or 0 */
    uint16_t unknown;      /* the link type or EtherType, if the fate is that it is unknown */
    uint16_t tunnels;      /* 1 << ft_tunnel, for each one crossed */
    uint8_t fate, tcp_flags, rdma_op;
    uint8_t telemetry;
    ft_mirror_tag mirror;

    /* Into the record, for labels and sFlow; NULL where there is none. Captured bytes run to `captured_end`. */
    const uint8_t *ethernet, *ip, *payload, *captured_end;
} ft_packet;

/* The captured part of the payload. `p->payload` must be set. */
static inline ft_cursor ft_payload_of(const ft_packet *p) {
    const size_t captured = (size_t)(p->captured_end - p->payload);
    return (ft_cursor){p->payload, captured < p->payload_bytes ? captured : p->payload_bytes};
}

/* The TTL or hop limit, or 0 without an IP header. */
static inline uint8_t ft_hop_limit(const ft_packet *p) { return p->ip ? p->ip[p->ip[0] >> 4 == 4 ? 8 : 7] : 0; }

/* `ports` may be NULL. */
void ft_decode_with(const ft_udp_ports *ports, const ft_record *record, ft_packet *packet);
static inline void ft_decode(const ft_record *record, ft_packet *packet) { ft_decode_with(NULL, record, packet); }

/* For a packet of FT_PROTOCOL_UDP: what its payload looks like, or FT_UDP_PLAIN. */
ft_udp_protocol ft_guess_udp_protocol(const ft_packet *p);

/* Only an audit needs the following, so decoding does not compute them. */

/* The priorities that a pause frame pauses, as bits. None is set if it resumes traffic, and all for a link-wide
 * pause. */
uint8_t ft_paused_priorities(const ft_packet *p);
/* Whether the payload of TCP or UDP starts with the header of INT 1 or 2. */
bool ft_has_int_shim(const ft_packet *p);

#endif
