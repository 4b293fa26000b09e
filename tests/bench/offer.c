/* Offers RoCE traffic to feed0, the far end of the veth pair in a benchmark's own network namespace.
 *
 *   offer PACKETS
 *
 * It sends as fast as it can, and prints the packets sent and their rate.
 *
 * To spare system calls, each RDMA WRITE is sent as one large
 * datagram, which the kernel cuts into packets (UDP segmentation, Linux 6.2). For that, feed0's gso_max_size must be
 * below a message's size. Every packet has FRAME_BYTES, which is all that the tools would keep of a larger one. */
#include "base/clock.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/virtio_net.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HOSTS = 8, QUEUE_PAIRS = 4, MESSAGE_PACKETS = 64, FRAME_BYTES = 128 };
enum { HEADER_BYTES = ETH_HLEN + sizeof(struct iphdr) + sizeof(struct udphdr) };

/* The UDP payload of one packet. */
typedef struct __attribute__((packed)) {
    uint8_t opcode, flags;
    uint16_t partition;
    uint32_t queue_pair, sequence;
    uint8_t rest[FRAME_BYTES - HEADER_BYTES - 12];
} segment;

typedef struct __attribute__((packed)) {
    struct virtio_net_hdr offload;
    struct ethhdr ethernet;
    struct iphdr ip;
    struct udphdr udp;
    segment segments[MESSAGE_PACKETS];
} message;

static _Noreturn void give_up(const char *what) {
    fprintf(stderr, "offer: cannot %s: %s\n", what, strerror(errno));
    exit(1);
}

static int open_feed(void) {
    const struct sockaddr_ll feed = {.sll_family = AF_PACKET, .sll_ifindex = (int)if_nametoindex("feed0")};
    const int fd = socket(AF_PACKET, SOCK_RAW, 0);
    if (fd < 0 || feed.sll_ifindex == 0 || bind(fd, (const struct sockaddr *)&feed, sizeof feed) != 0 ||
        setsockopt(fd, SOL_PACKET, PACKET_VNET_HDR, &(int){1}, sizeof(int)) != 0)
        give_up("open feed0");
    return fd;
}

/* The hosts form a ring, and their queue pairs take turns. */
static void compose(message *m, size_t number) {
    enum { GSO_UDP_L4 = 5, ROCE_PORT = 4791, NETWORK = 10 << 24, WRITE_FIRST = 6, WRITE_MIDDLE, WRITE_LAST };
    const uint32_t host = number % HOSTS, queue_pair = number / HOSTS % QUEUE_PAIRS;
    const size_t first = number / HOSTS / QUEUE_PAIRS * MESSAGE_PACKETS;
    m->offload = (struct virtio_net_hdr){.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
                                         .gso_type = GSO_UDP_L4,
                                         .hdr_len = HEADER_BYTES,
                                         .gso_size = sizeof(segment),
                                         .csum_start = HEADER_BYTES - sizeof m->udp,
                                         .csum_offset = offsetof(struct udphdr, check)};
    m->ethernet = (struct ethhdr){.h_dest = {2, [5] = 1}, .h_source = {2, [5] = 2}, .h_proto = htons(ETH_P_IP)};
    m->ip = (struct iphdr){.version = 4,
                           .ihl = 5,
                           .tot_len = htons(sizeof m->ip + sizeof m->udp + sizeof m->segments),
                           .id = htons((uint16_t)first),
                           .ttl = 64,
                           .protocol = IPPROTO_UDP,
                           .saddr = htonl(NETWORK + 1 + host),
                           .daddr = htonl(NETWORK + 1 + (host + 1) % HOSTS)};
    m->udp = (struct udphdr){.source = htons((uint16_t)(49152 + queue_pair)),
                             .dest = htons(ROCE_PORT),
                             .len = htons(sizeof m->udp + sizeof m->segments)};
    for (size_t i = 0; i < MESSAGE_PACKETS; i++)
        m->segments[i] = (segment){.opcode = WRITE_MIDDLE,
                                   .partition = UINT16_MAX,
                                   .queue_pair = htonl(16 + queue_pair),
                                   .sequence = htonl((first + i) & 0xFFFFFF)};
    m->segments[0].opcode = WRITE_FIRST;
    m->segments[MESSAGE_PACKETS - 1].opcode = WRITE_LAST;
}

int main(int argc, char **argv) {
    if (argc != 2) return fputs("Usage: offer PACKETS\n", stderr), 2;
    const size_t total = strtoul(argv[1], NULL, 10);
    const int fd = open_feed();
    const int64_t began_ns = ft_steady_ns();
    size_t sent = 0;
    for (message m; sent < total; sent += MESSAGE_PACKETS) {
        compose(&m, sent / MESSAGE_PACKETS);
        if (send(fd, &m, sizeof m, 0) < 0) give_up("send");
    }
    printf("%zu %.0f\n", sent, (double)sent / ft_seconds_of(ft_steady_ns() - began_ns));
    return 0;
}
