/* The network devices on both sides of the shaper. */
#ifndef SHAPER_DEVICE_H
#define SHAPER_DEVICE_H

#include "peers.h"

#include <linux/if_link.h>
#include <net/if.h>

typedef struct {
    char name[IF_NAMESIZE];
    char kind[32]; /* as in `ip link add type KIND`, or empty for a physical device */
    unsigned index, mtu_bytes;
    struct rtnl_link_stats64 counts; /* when the device was found */
} device;

/* device.c. FT_ERR_IO if there is no such device. */
ft_status device_find(const char *name, device *out, ft_error *err);
/* Whether it still exists. A new device of the same name is another device. */
bool device_exists(const device *d);
/* Attaches to a TUN device that exists, and that therefore outlives this process. */
ft_status device_open_tun(const device *d, int *fd, ft_error *err);
/* A UDP socket that can send and receive only through this device. */
ft_status device_open_socket(const device *d, const peer_table *peers, uint16_t port, int *fd, ft_error *err);
/* Has the kernel cut each of the socket's messages into cells of this size, or not at all for 0. Returns the most cells
 * that a message may then hold. */
size_t device_cut_messages(int fd, size_t cell_bytes);
/* Whether the address from which the device reaches a peer is the lower of the two. */
bool device_has_lower_address(const device *d, const socket_address *remote);

/* wireguard.c. Fails, with the reason, unless WireGuard encrypts all that the device sends. Sets `wireguard_go` to the
 * process that does so, if the kernel does not. */
ft_status device_check_wireguard(const device *d, pid_t *wireguard_go, ft_error *err);

#endif
