#include "sim/packets/frame.h"

#include "base/random.h"
#include "trace/origin.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { ETHERNET_BYTES = 14, IPV4_BYTES = 20, IPV6_BYTES = 40, TCP_BYTES = 20, MAX_TCP_OPTIONS = 40, ESP_BYTES = 8 };
enum { ESP_SEAL_BYTES = 8 + 2 + 16 }; /* the IV, trailer and tag of AES-GCM, which even an empty packet has */
enum { ETHER_IPV4 = 0x0800, ETHER_IPV6 = 0x86DD, ETHER_MAC_CONTROL = 0x8808, ROCE_PORT = 4791, VCRC_BYTES = 2 };
enum { DSCP_DATA = 26, DSCP_CNP = 48, ECN_CAPABLE = 2, ECN_CONGESTED = 3, LOSSLESS_PRIORITY = 3 };
enum { WRITE_FIRST = 0x06, WRITE_MIDDLE, WRITE_LAST, WRITE_LAST_IMMEDIATE, WRITE_ONLY, WRITE_ONLY_IMMEDIATE };
enum { ACKNOWLEDGE = 0x11, CNP = 0x81, SYNDROME_ACK = 0x1F, SYNDROME_SEQUENCE_ERROR = 0x60, MASK_24 = 0xFFFFFF };
enum { TCP_PUSH = 0x08, TCP_ACK = 0x10, TCP_NO_OPERATION = 1, TCP_TIMESTAMPS = 8, TIMESTAMP_OPTION_BYTES = 12 };

typedef struct {
    ft_frame *frame;
    const ft_wire_train *train;
    uint32_t index;
    int64_t time_ns;
    const ft_endpoint *src, *dst;
    ft_connection *connection;
    unsigned side;
} packet;

ft_endpoint ft_endpoint_of(const char *name, uint32_t number, uint32_t origin) {
    uint32_t made_up = htonl(0x64400001 + number); /* from 100.64.0.0/10, which fabrics seldom use */
    ft_endpoint e = {.ipv6 = {0xFD}, .lid = (uint16_t)(number + 1), .mac_prefix = ft_origin_mac_prefix(origin)};
    if (strncmp(name, "lid-", 4) == 0) e.lid = (uint16_t)strtoul(name + 4, NULL, 10);
    if (inet_pton(AF_INET, name, e.ipv4) != 1) memcpy(e.ipv4, &made_up, sizeof e.ipv4);
    e.has_ipv6 = inet_pton(AF_INET6, name, e.ipv6) == 1;
    if (!e.has_ipv6) memcpy(e.ipv6 + sizeof e.ipv6 - sizeof e.ipv4, e.ipv4, sizeof e.ipv4);
    return e;
}

static inline void put(const packet *p, uint64_t value, unsigned width) {
    uint8_t *at = p->frame->bytes + p->frame->captured_bytes;
    p->frame->captured_bytes += width;
    for (unsigned i = 0; i < width; i++) at[i] = (uint8_t)(value >> 8 * (width - 1 - i));
}

static inline void put_bytes(const packet *p, const void *bytes, unsigned count) {
    memcpy(p->frame->bytes + p->frame->captured_bytes, bytes, count);
    p->frame->captured_bytes += count;
}

static uint32_t bytes_left(const packet *p) { return p->frame->wire_bytes - p->frame->captured_bytes; }
static bool uses_ipv6(const packet *p) { return p->src->has_ipv6 || p->dst->has_ipv6; }

static void put_mac(const packet *p, const ft_endpoint *host) {
    put(p, host->mac_prefix, 2);
    put_bytes(p, host->ipv4, sizeof host->ipv4);
}

static void put_ipv4(const packet *p, uint8_t protocol, unsigned traffic_class) {
    uint8_t *header = p->frame->bytes + p->frame->captured_bytes;
    uint32_t length = bytes_left(p), sum = 0;
    put(p, 0x4500 | traffic_class, 2);
    put(p, length, 2);
    put(p, ++p->connection->datagrams[p->side], 2);
    put(p, 0x4000, 2); /* don't fragment */
    put(p, 64U << 24 | (uint32_t)protocol << 16, 4);
    put_bytes(p, p->src->ipv4, sizeof p->src->ipv4);
    put_bytes(p, p->dst->ipv4, sizeof p->dst->ipv4);
    for (int i = 0; i < IPV4_BYTES; i += 2) sum += (uint32_t)header[i] << 8 | header[i + 1];
    while (sum >> 16) sum = (sum & 0xFFFF) + (sum >> 16);
    header[10] = (uint8_t)(~sum >> 8);
    header[11] = (uint8_t)~sum;
}

static void put_ethernet_and_ip(const packet *p, uint8_t protocol, unsigned traffic_class) {
    put_mac(p, p->dst);
    put_mac(p, p->src);
    put(p, uses_ipv6(p) ? ETHER_IPV6 : ETHER_IPV4, 2);
    if (!uses_ipv6(p)) {
        put_ipv4(p, protocol, traffic_class);
        return;
    }
    uint32_t length = bytes_left(p) - IPV6_BYTES;
    put(p, 6U << 28 | traffic_class << 20, 4);
    put(p, length << 16 | (uint32_t)protocol << 8 | 64, 4);
    put_bytes(p, p->src->ipv6, sizeof p->src->ipv6);
    put_bytes(p, p->dst->ipv6, sizeof p->dst->ipv6);
}

/* Queue pair numbers and ports that look arbitrary, and that no two connections share. */
static uint32_t queue_pair(uint32_t flow) { return 0x100 + (flow * 0x9E3779 & 0x7FFFFF); }

static uint32_t tcp_port(uint32_t flow) {
    enum { FIRST = 49152, EACH_SIDE = 4096 };
    uint32_t connection = flow / 2;
    return FIRST + (flow % 2 ? EACH_SIDE + connection / EACH_SIDE % EACH_SIDE : connection * 1237 % EACH_SIDE);
}

/* The UDP source port that Linux derives from the two queue pairs. */
static uint32_t entropy_port(uint32_t flow) {
    uint64_t v = (uint64_t)queue_pair(flow) * queue_pair(flow ^ 1);
    v ^= v >> 20;
    v ^= v >> 40;
    uint32_t label = v & 0xFFFFF;
    return 0xC000 | ((label & 0x3FFF) ^ label >> 14);
}

static void put_bth(const packet *p, unsigned opcode, unsigned pad, bool wants_ack, uint32_t psn) {
    const ft_wire_train *b = p->train;
    uint32_t flow = b->transfer.flow;
    if (b->message.carrier == FT_CARRIER_INFINIBAND) {
        put(p, 0x0002, 2); /* a BTH follows */
        put(p, p->dst->lid, 2);
        put(p, (p->frame->wire_bytes - VCRC_BYTES) / 4, 2);
        put(p, p->src->lid, 2);
    } else {
        unsigned dscp = opcode == CNP ? DSCP_CNP : b->best_effort ? 0 : DSCP_DATA;
        put_ethernet_and_ip(p, IPPROTO_UDP, dscp << 2 | (b->congested ? ECN_CONGESTED : ECN_CAPABLE));
        uint32_t length = bytes_left(p);
        put(p, entropy_port(flow) << 16 | ROCE_PORT, 4);
        put(p, length << 16, 4);
    }
    put(p, opcode << 24 | pad << 20 | 0xFFFF, 4);
    put(p, (opcode == CNP ? 0x40U << 24 : 0) | queue_pair(flow ^ 1), 4); /* the flag is BECN */
    put(p, (wants_ack ? 1U << 31 : 0) | (psn & MASK_24), 4);
}

/* A packet without payload is captured whole. RoCE's ICRC covers it from the IP header on, behind eight bytes of ones,
 * and with ones for the fields that a switch may change. InfiniBand's two CRCs are left 0. */
static void put_trailer(const packet *p) {
    enum { LEAD = 8, UDP_AT = IPV4_BYTES, BTH_AT = UDP_AT + 8 };
    static const uint8_t VARIANT[] = {1, 8, 10, 11, UDP_AT + 6, UDP_AT + 7, BTH_AT + 4};
    if (p->train->message.carrier == FT_CARRIER_INFINIBAND) {
        put(p, 0, 4 + VCRC_BYTES);
        return;
    }
    uint8_t covered[LEAD + FT_FRAME_CAPACITY];
    uint32_t length = p->frame->captured_bytes - ETHERNET_BYTES;
    memset(covered, 0xFF, LEAD);
    memcpy(covered + LEAD, p->frame->bytes + ETHERNET_BYTES, length);
    for (size_t i = 0; i < sizeof VARIANT; i++) covered[LEAD + VARIANT[i]] = 0xFF;
    put(p, __builtin_bswap32((uint32_t)crc32(0, covered, LEAD + length)), 4);
}

/* The sequence number of a packet that takes up `size` sequence numbers. Retransmitted packets all have that size. */
static uint32_t advance(const packet *p, uint32_t size) {
    uint32_t *next = &p->connection->next[p->side];
    if (p->index < p->train->repeated) return *next - (p->train->repeated - p->index) * size;
    *next += size;
    return *next - size;
}

static void put_write(const packet *p) {
    ft_message m = p->train->message;
    uint64_t at = (uint64_t)p->train->first_packet + p->index;
    bool first = at == 0, last = (at + 1) * m.segment_bytes >= m.bytes, immediate = last && m.kind == FT_TRAIN_MESSAGE;
    unsigned opcode =
        !last ? (first ? WRITE_FIRST : WRITE_MIDDLE) : (first ? WRITE_ONLY : WRITE_LAST) + (unsigned)immediate;
    p->frame->wire_bytes = ft_packet_bytes(m, at);
    put_bth(p, opcode, -ft_packet_payload(m, at) & 3, last, advance(p, 1));
    if (first) { /* RETH: address, key and length */
        put(p, UINT64_C(0x7F0000000000) + ((uint64_t)p->train->transfer.flow << 22), 8);
        put(p, (uint32_t)ft_mix(p->train->transfer.flow + UINT64_C(1)), 4);
        put(p, m.bytes, 4);
    }
    if (immediate) put(p, __builtin_bswap32((uint32_t)m.bytes), 4); /* NCCL's is the size, in the host's order */
    if (m.bytes == 0) put_trailer(p);
}

static void put_rdma_signal(const packet *p) {
    ft_train_kind kind = p->train->message.kind;
    if (kind == FT_TRAIN_CNP) {
        put_bth(p, CNP, 0, false, 0);
        put(p, 0, 8);
        put(p, 0, 8);
    } else {
        ft_connection *c = p->connection;
        unsigned peer = !p->side;
        c->acknowledged[peer] += (uint32_t)p->train->message.bytes;
        c->messages[peer] += kind == FT_TRAIN_ACK;
        put_bth(p, ACKNOWLEDGE, 0, false,
                kind == FT_TRAIN_NAK ? c->next[peer] - p->train->repeated : c->acknowledged[peer] - 1);
        put(p, kind == FT_TRAIN_NAK ? SYNDROME_SEQUENCE_ERROR : SYNDROME_ACK, 1);
        put(p, c->messages[peer], 3);
    }
    put_trailer(p);
}

static void put_pause(const packet *p) { /* IEEE 802.1Qbb */
    enum { PRIORITY_PAUSE = 0x0101, PRIORITIES = 8, QUANTA = 0xFFFF };
    put(p, UINT64_C(0x0180C2000001), 6);
    put_mac(p, p->src);
    put(p, ETHER_MAC_CONTROL, 2);
    put(p, PRIORITY_PAUSE, 2);
    put(p, 1U << LOSSLESS_PRIORITY, 2);
    for (int priority = 0; priority < PRIORITIES; priority++) put(p, priority == LOSSLESS_PRIORITY ? QUANTA : 0, 2);
    while (bytes_left(p)) put(p, 0, 1);
}

/* The checksum is left 0, as an offloading NIC leaves it for a capture on the host. */
static void put_tcp(const packet *p, uint32_t sequence, uint32_t option_bytes, unsigned flags) {
    uint32_t flow = p->train->transfer.flow, now_ms = (uint32_t)(p->time_ns / 1000000);
    put_ethernet_and_ip(p, IPPROTO_TCP, p->train->congested ? ECN_CONGESTED : 0);
    put(p, tcp_port(flow) << 16 | tcp_port(flow ^ 1), 4);
    put(p, sequence + (uint32_t)ft_mix(flow + UINT64_C(1)), 4);
    uint32_t missing = p->train->message.kind == FT_TRAIN_NAK ? (uint32_t)p->train->message.bytes : 0;
    put(p, p->connection->next[!p->side] - missing + (uint32_t)ft_mix((flow ^ 1) + UINT64_C(1)), 4);
    put(p, (TCP_BYTES + option_bytes) / 4 << 28 | flags << 16 | 0xFFFF, 4);
    put(p, 0, 4);
    if (option_bytes == TIMESTAMP_OPTION_BYTES) {
        put(p, TCP_NO_OPERATION << 24 | TCP_NO_OPERATION << 16 | TCP_TIMESTAMPS << 8 | 10, 4);
        put(p, (uint64_t)now_ms << 32 | now_ms, 8);
    } else {
        for (uint32_t i = 0; i < option_bytes; i++) put(p, 0, 1); /* the end of the list, and padding */
    }
}

static void put_preamble(const packet *p) {
    enum { BYTES = 16 };
    static const uint8_t PREAMBLES[][BYTES] = {[FT_PREAMBLE_FLOATS] = "\0\0\x10\0\x3D\x0A\x57\x3C",
                                               [FT_PREAMBLE_GLOO] = "\x30\0\0\0\0\0\0\0\x02",
                                               [FT_PREAMBLE_HTTP] = "PUT / HTTP/1.1\r",
                                               [FT_PREAMBLE_STORE] = "\0\xCE\xF7\x85\x3C",
                                               [FT_PREAMBLE_TLS] =
                                                   "\x17\x03\x03\x40\x11\xC5\x9E\x21\xF4\x8B\xD7\x66\xA9\x13\xE2",
                                               [FT_PREAMBLE_INT] = "\x10\x03\0\0\x20\0\x02\x08\x90"};
    put_bytes(p, PREAMBLES[p->train->preamble], bytes_left(p) < BYTES ? bytes_left(p) : BYTES);
}

static void put_udp(const packet *p, uint32_t port) {
    put_ethernet_and_ip(p, IPPROTO_UDP, 0);
    uint32_t length = bytes_left(p);
    put(p, port << 16 | port, 4);
    put(p, length << 16, 4);
}

static void put_sflow(const packet *p) {
    enum { PORT = 6343, VERSION = 5, AGENT_IPV4 = 1 };
    put_udp(p, PORT);
    put(p, (uint64_t)VERSION << 32 | AGENT_IPV4, 8);
    put_bytes(p, p->src->ipv4, sizeof p->src->ipv4);
    put(p, advance(p, 1), 8);                          /* the sub-agent, and the sequence */
    put(p, (uint64_t)(p->time_ns / 1000000) << 32, 8); /* the uptime, and the count of samples */
}

/* Replaces the headers with those of the encrypted tunnel. Each flow has keys of its own. */
static void put_encryption(const packet *p) {
    enum {
        WIREGUARD_PORT = 51820,
        WIREGUARD_DATA = 4,
        PSP_PORT = 1000,
        ETHER_MACSEC = 0x88E5,
        MACSEC_ENCRYPTED = 0x0C
    };
    uint32_t index = queue_pair(p->train->transfer.flow), number = ++p->connection->encrypted[p->side];
    p->frame->captured_bytes = 0;
    p->frame->wire_bytes += ft_encryption_bytes(p->train->encryption);
    switch (p->train->encryption) {
    case FT_ENCRYPTION_ESP:
        put_ethernet_and_ip(p, IPPROTO_ESP, 0);
        put(p, (uint64_t)index << 32 | number, 8);
        break;
    case FT_ENCRYPTION_WIREGUARD:
        put_udp(p, WIREGUARD_PORT - index % 4096);
        put(p, (uint64_t)WIREGUARD_DATA << 56 | index, 8);
        put(p, __builtin_bswap64(number), 8);
        break;
    case FT_ENCRYPTION_PSP:
        put_udp(p, PSP_PORT);
        put(p, (uint64_t)(p->train->message.carrier == FT_CARRIER_TCP ? IPPROTO_TCP : IPPROTO_UDP) << 24 | 0x010001, 4);
        put(p, index, 4);
        put(p, number, 8);
        break;
    default:
        put_mac(p, p->dst);
        put_mac(p, p->src);
        put(p, (uint32_t)ETHER_MACSEC << 16 | MACSEC_ENCRYPTED << 8, 4);
        put(p, number + (uint32_t)ft_mix(index), 4);
    }
}

static void put_segment(const packet *p) {
    ft_message m = p->train->message;
    uint64_t at = (uint64_t)p->train->first_packet + p->index;
    bool last = (at + 1) * m.segment_bytes >= m.bytes;
    p->frame->wire_bytes = ft_packet_bytes(m, at);
    put_tcp(p, advance(p, ft_packet_payload(m, at)), TIMESTAMP_OPTION_BYTES, TCP_ACK | (last ? TCP_PUSH : 0));
    if (at == 0 && p->train->preamble) put_preamble(p);
}

/* The bytes of a transfer's first `count` packets: the full ones, and then the others sharing the rest evenly. */
static uint64_t bytes_before(const ft_transfer *t, uint32_t count) {
    uint64_t full_bytes = (uint64_t)t->full_packets * t->largest_packet, others = t->packets - t->full_packets;
    if (count <= t->full_packets) return (uint64_t)count * t->largest_packet;
    uint64_t rest = t->wire_bytes > full_bytes ? t->wire_bytes - full_bytes : 0, taken = count - t->full_packets;
    return full_bytes + rest / others * taken + rest % others * taken / others;
}

/* TCP options take up what the original headers had beyond TCP's. Room that is still left over goes to packets that
 * repeat earlier bytes, so that the stream advances by just the payload. */
static void put_replay(const packet *p) {
    const ft_transfer *t = &p->train->transfer;
    bool hidden = t->flags & (FT_TRANSFER_PADDED | FT_TRANSFER_ENCRYPTED);
    uint64_t bare = hidden ? ESP_BYTES + ESP_SEAL_BYTES : TCP_BYTES;
    bare += uses_ipv6(p) ? ETHERNET_BYTES + IPV6_BYTES : ETHERNET_BYTES + IPV4_BYTES;
    uint64_t end = bytes_before(t, p->index + 1), size = end - bytes_before(t, p->index);
    size = size < bare ? bare : size > UINT16_MAX ? UINT16_MAX : size;
    p->frame->wire_bytes = (uint32_t)size;
    if (hidden) {
        put_ethernet_and_ip(p, IPPROTO_ESP, 0);
        put(p, queue_pair(t->flow), 4);
        put(p, advance(p, 1) + 1, 4);
        return;
    }
    uint64_t headers = t->wire_bytes > t->payload_bytes ? (t->wire_bytes - t->payload_bytes) / t->packets : 0;
    uint64_t options = (headers < size ? headers : size) > bare ? (headers < size ? headers : size) - bare : 0;
    options = (options < MAX_TCP_OPTIONS ? options : MAX_TCP_OPTIONS) & ~UINT64_C(3);
    uint64_t payload = size - bare - options, spent = (p->index + UINT64_C(1)) * (bare + options);
    uint64_t carried = end > spent ? end - spent : 0,
             surplus = carried > t->payload_bytes ? carried - t->payload_bytes : 0;
    uint32_t fresh = surplus < payload ? (uint32_t)(payload - surplus) : 0;
    put_tcp(p, advance(p, fresh) + fresh - (uint32_t)payload, (uint32_t)options, TCP_ACK);
}

void ft_frame_build(ft_frame *frame, const ft_wire_train *train, uint32_t index, int64_t time_ns,
                    const ft_endpoint *hosts, ft_connection *connection) {
    const ft_transfer *t = &train->transfer;
    packet p = {frame, train, index, time_ns, &hosts[t->src], &hosts[t->dst], connection, t->flow % 2};
    bool tcp = train->message.carrier == FT_CARRIER_TCP;
    frame->captured_bytes = 0;
    frame->wire_bytes = t->largest_packet - ft_encryption_bytes(train->encryption);
    switch ((ft_train_kind)train->message.kind) {
    case FT_TRAIN_MESSAGE:
    case FT_TRAIN_WRITE: (tcp ? put_segment : put_write)(&p); break;
    case FT_TRAIN_PAUSE: put_pause(&p); break;
    case FT_TRAIN_SFLOW: put_sflow(&p); break;
    case FT_TRAIN_REPLAY: put_replay(&p); break;
    default:
        if (tcp)
            put_tcp(&p, connection->next[p.side], TIMESTAMP_OPTION_BYTES, TCP_ACK);
        else
            put_rdma_signal(&p);
    }
    if (train->encryption >= FT_ENCRYPTION_ESP) put_encryption(&p);
}
