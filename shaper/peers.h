/* The configured peers, and which of them each address of the job lies behind. */
#ifndef SHAPER_PEERS_H
#define SHAPER_PEERS_H

#include "base/error.h"

#include <netinet/in.h>

enum { MAX_PEERS = 256, MAX_ROUTES = 4096, NO_PEER = -1 };

typedef struct {
    sa_family_t family;
    uint8_t bytes[16]; /* IPv4 takes the first four, and the rest are 0 */
} ip_address;

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} socket_address;

typedef struct {
    ip_address address; /* on the device that carries the cells */
    char name[INET6_ADDRSTRLEN];
} peer;

typedef struct {
    ip_address prefix;
    unsigned bits;
    int peer;
} route;

typedef struct {
    peer peers[MAX_PEERS];
    route routes[MAX_ROUTES]; /* longest prefix first */
    size_t count, route_count;
} peer_table;

/* Adds "ADDRESS=PREFIX,PREFIX...". */
ft_status peers_add(peer_table *table, const char *text, ft_error *err);

/* Each gives the index of a peer, or NO_PEER: the peer that has this address, and the one that it lies behind. */
int peer_at(const peer_table *table, const ip_address *address);
int peer_in_front_of(const peer_table *table, const ip_address *address);

/* False unless the bytes are exactly one IPv4 or IPv6 packet. */
bool packet_addresses(const uint8_t *packet, size_t bytes, ip_address *source, ip_address *destination);

socket_address socket_address_of(const ip_address *address, uint16_t port);
/* `socket` is of IPv4 or IPv6. */
ip_address ip_address_of(const struct sockaddr *socket);

#endif
