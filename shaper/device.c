#include "device.h"

#include "base/stats.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/if_tun.h>
#include <linux/rtnetlink.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { SOCKET_BUFFER_BYTES = 16 << 20 };
enum { MAX_MESSAGE_CELLS = 64, MAX_MESSAGE_BYTES = 65000 }; /* that every kernel cuts up, and IP can hold */

static const struct rtattr *find_attribute(const struct rtattr *a, size_t bytes, unsigned type) {
    for (long left = (long)bytes; RTA_OK(a, left); a = RTA_NEXT(a, left))
        if ((a->rta_type & NLA_TYPE_MASK) == (int)type) return a;
    return NULL;
}

static void read_link(const struct nlmsghdr *reply, device *d) {
    const struct rtattr *first = IFLA_RTA(NLMSG_DATA(reply));
    const struct rtattr *mtu = find_attribute(first, IFLA_PAYLOAD(reply), IFLA_MTU),
                        *stats = find_attribute(first, IFLA_PAYLOAD(reply), IFLA_STATS64),
                        *info = find_attribute(first, IFLA_PAYLOAD(reply), IFLA_LINKINFO),
                        *kind = info ? find_attribute(RTA_DATA(info), RTA_PAYLOAD(info), IFLA_INFO_KIND) : NULL;
    if (mtu) memcpy(&d->mtu_bytes, RTA_DATA(mtu), sizeof d->mtu_bytes);
    if (stats) memcpy(&d->counts, RTA_DATA(stats), ft_min(RTA_PAYLOAD(stats), sizeof d->counts));
    if (kind) snprintf(d->kind, sizeof d->kind, "%.*s", (int)RTA_PAYLOAD(kind), (const char *)RTA_DATA(kind));
}

ft_status device_find(const char *name, device *out, ft_error *err) {
    *out = (device){.index = if_nametoindex(name)};
    if (!out->index || !if_indextoname(out->index, out->name))
        return ft_fail(err, FT_ERR_IO, "there is no device '%.60s'", name);
    const struct {
        struct nlmsghdr header;
        struct ifinfomsg link;
    } request = {{sizeof request, RTM_GETLINK, NLM_F_REQUEST, 0, 0}, {.ifi_index = (int)out->index}};
    union {
        struct nlmsghdr header;
        char bytes[32768];
    } reply;
    const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    const ssize_t got = fd < 0 || send(fd, &request, sizeof request, 0) < 0 ? -1 : recv(fd, &reply, sizeof reply, 0);
    const int failure = got < 0 ? errno : ENODEV;
    if (fd >= 0) close(fd);
    if (!NLMSG_OK(&reply.header, got) || reply.header.nlmsg_type != RTM_NEWLINK)
        return ft_fail(err, FT_ERR_IO, "cannot ask the kernel about %s: %s", out->name, strerror(failure));
    read_link(&reply.header, out);
    return FT_OK;
}

bool device_exists(const device *d) {
    char name[IF_NAMESIZE];
    return if_indextoname(d->index, name) || errno != ENXIO;
}

ft_status device_open_tun(const device *d, int *fd, ft_error *err) {
    if (strcmp(d->kind, "tun") != 0) return ft_fail(err, FT_ERR_IO, "%s is not a TUN device", d->name);
    struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI};
    memcpy(request.ifr_name, d->name, sizeof d->name);
    *fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    if (*fd >= 0 && ioctl(*fd, TUNSETIFF, &request) == 0) return FT_OK;
    if (errno == EBUSY) return ft_fail(err, FT_ERR_IO, "another program, perhaps a shaper, is using %s", d->name);
    return ft_fail(err, FT_ERR_IO, "cannot attach to %s through /dev/net/tun: %s", d->name, strerror(errno));
}

/* A host that is its own peer would send cells to itself, and none to the peer that was meant. */
static ft_status check_peers_are_remote(const peer_table *peers, ft_error *err) {
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0) return ft_fail(err, FT_ERR_IO, "cannot list this host's addresses: %s", strerror(errno));
    int own = NO_PEER;
    for (const struct ifaddrs *a = all; a && own == NO_PEER; a = a->ifa_next) {
        if (!a->ifa_addr || a->ifa_addr->sa_family != peers->peers[0].address.family) continue;
        const ip_address address = ip_address_of(a->ifa_addr);
        own = peer_at(peers, &address);
    }
    freeifaddrs(all);
    if (own == NO_PEER) return FT_OK;
    return ft_fail(err, FT_ERR_ARGUMENT, "--peer: %s is this host's own address", peers->peers[own].name);
}

static bool set(int fd, int level, int option, int value) {
    return setsockopt(fd, level, option, &value, sizeof value) == 0;
}

ft_status device_open_socket(const device *d, const peer_table *peers, uint16_t port, int *fd, ft_error *err) {
    FT_TRY(check_peers_are_remote(peers, err));
    const sa_family_t family = peers->peers[0].address.family;
    const socket_address local = socket_address_of(&(ip_address){.family = family}, port);
    /* The socket is not connected, so the ICMP errors of a peer that is down cannot fail a send. PROBE ignores
     * path MTUs and never fragments, so every cell is one frame. */
    *fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (*fd >= 0 && set(*fd, SOL_SOCKET, SO_BINDTOIFINDEX, (int)d->index) &&
        set(*fd, SOL_SOCKET, SO_SNDBUFFORCE, SOCKET_BUFFER_BYTES) &&
        set(*fd, SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BUFFER_BYTES) && set(*fd, SOL_UDP, UDP_GRO, 1) &&
        (family == AF_INET ? set(*fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE)
                           : set(*fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE) &&
                                 set(*fd, IPPROTO_IPV6, IPV6_V6ONLY, 1)) &&
        bind(*fd, &local.any, sizeof local) == 0)
        return FT_OK;
    return ft_fail(err, FT_ERR_IO, "cannot open UDP port %u on %s: %s%s", port, d->name, strerror(errno),
                   errno == EPERM || errno == EACCES ? "; the shaper must start as root" : "");
}

size_t device_cut_messages(int fd, size_t cell_bytes) {
    if (!set(fd, SOL_UDP, UDP_SEGMENT, (int)cell_bytes) || cell_bytes == 0) return 1;
    return ft_min(MAX_MESSAGE_CELLS, MAX_MESSAGE_BYTES / cell_bytes);
}

/* Connecting a UDP socket chooses its address, and sends nothing. */
bool device_has_lower_address(const device *d, const socket_address *remote) {
    socket_address local = {0};
    const int fd = socket(remote->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return false;
    const bool found = set(fd, SOL_SOCKET, SO_BINDTOIFINDEX, (int)d->index) &&
                       connect(fd, &remote->any, sizeof *remote) == 0 &&
                       getsockname(fd, &local.any, &(socklen_t){sizeof local}) == 0;
    close(fd);
    const ip_address ours = ip_address_of(&local.any), theirs = ip_address_of(&remote->any);
    return found && memcmp(ours.bytes, theirs.bytes, sizeof ours.bytes) < 0;
}
