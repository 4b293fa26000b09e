#include "peers.h"

#include "base/cursor.h"

#include <arpa/inet.h>
#include <stdlib.h>

static ip_address address_from(sa_family_t family, const void *bytes) {
    ip_address address = {.family = family};
    memcpy(address.bytes, bytes, family == AF_INET ? 4 : 16);
    return address;
}

static bool same_address(const ip_address *a, const ip_address *b) {
    return a->family == b->family && memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

static bool covers(const route *r, const ip_address *address) {
    const unsigned whole = r->bits / 8, rest = r->bits % 8;
    return r->prefix.family == address->family && memcmp(r->prefix.bytes, address->bytes, whole) == 0 &&
           (rest == 0 || (r->prefix.bytes[whole] ^ address->bytes[whole]) >> (8 - rest) == 0);
}

int peer_at(const peer_table *table, const ip_address *address) {
    for (size_t i = 0; i < table->count; i++)
        if (same_address(&table->peers[i].address, address)) return (int)i;
    return NO_PEER;
}

int peer_in_front_of(const peer_table *table, const ip_address *address) {
    for (size_t i = 0; i < table->route_count; i++)
        if (covers(&table->routes[i], address)) return table->routes[i].peer;
    return NO_PEER;
}

static ft_status parse_address(const char *text, ip_address *address, ft_error *err) {
    *address = (ip_address){.family = strchr(text, ':') ? AF_INET6 : AF_INET};
    if (inet_pton(address->family, text, address->bytes) == 1) return FT_OK;
    return ft_fail(err, FT_ERR_ARGUMENT, "--peer: '%.60s' is not an IPv4 or IPv6 address", text);
}

static ft_status parse_prefix(char *text, route *r, ft_error *err) {
    const char *address = strsep(&text, "/");
    FT_TRY(parse_address(address, &r->prefix, err));
    const unsigned max_bits = r->bits = r->prefix.family == AF_INET ? 32 : 128;
    if (!text) return FT_OK;
    const unsigned long bits = strtoul(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || (text[0] == '0' && text[1]) || bits > max_bits)
        return ft_fail(err, FT_ERR_ARGUMENT, "--peer: a prefix length is from 0 to %u, not '%.60s'", max_bits, text);
    r->bits = (unsigned)bits;
    for (unsigned bit = r->bits; bit < max_bits; bit++)
        if (r->prefix.bytes[bit / 8] >> (7 - bit % 8) & 1)
            return ft_fail(err, FT_ERR_ARGUMENT, "--peer: %s/%s has bits set after its first %s", address, text, text);
    return FT_OK;
}

static ft_status add_route(peer_table *table, char *text, int peer_index, ft_error *err) {
    route r = {.peer = peer_index};
    FT_TRY(parse_prefix(text, &r, err));
    if (table->route_count == MAX_ROUTES)
        return ft_fail(err, FT_ERR_ARGUMENT, "--peer: there can be at most %d prefixes", MAX_ROUTES);
    size_t at = 0;
    for (; at < table->route_count && table->routes[at].bits >= r.bits; at++)
        if (table->routes[at].bits == r.bits && covers(&table->routes[at], &r.prefix))
            return ft_fail(err, FT_ERR_ARGUMENT, "--peer: %s/%u is given twice", text, r.bits);
    memmove(&table->routes[at + 1], &table->routes[at], (table->route_count++ - at) * sizeof r);
    table->routes[at] = r;
    return FT_OK;
}

/* Cells to a group would reach hosts that are no peers. */
static bool is_unicast(const ip_address *a) {
    if (same_address(a, &(ip_address){.family = a->family})) return false;
    return a->family == AF_INET ? a->bytes[0] < 224 : a->bytes[0] != 0xff;
}

static ft_status add_peer(peer_table *table, char *text, ft_error *err) {
    const char *address = strsep(&text, "=");
    if (!text) return ft_fail(err, FT_ERR_ARGUMENT, "--peer takes ADDRESS=PREFIX,..., such as 10.9.0.2=10.8.0.2");
    peer p;
    FT_TRY(parse_address(address, &p.address, err));
    inet_ntop(p.address.family, p.address.bytes, p.name, sizeof p.name);
    if (!is_unicast(&p.address)) return ft_fail(err, FT_ERR_ARGUMENT, "--peer: %s is not one host", p.name);
    if (peer_at(table, &p.address) != NO_PEER)
        return ft_fail(err, FT_ERR_ARGUMENT, "--peer: %s is given twice; join its prefixes with commas", p.name);
    if (table->count && table->peers[0].address.family != p.address.family)
        return ft_fail(err, FT_ERR_ARGUMENT, "--peer: the peers' own addresses must be all IPv4 or all IPv6");
    if (table->count == MAX_PEERS) return ft_fail(err, FT_ERR_ARGUMENT, "there can be at most %d peers", MAX_PEERS);
    while (text) FT_TRY(add_route(table, strsep(&text, ","), (int)table->count, err));
    table->peers[table->count++] = p;

    for (const peer *each = table->peers; each < table->peers + table->count; each++)
        if (peer_in_front_of(table, &each->address) != NO_PEER)
            return ft_fail(err, FT_ERR_ARGUMENT,
                           "--peer: a prefix holds %s, which is a peer's own address; the job needs addresses of its "
                           "own, on the TUN device",
                           each->name);
    return FT_OK;
}

ft_status peers_add(peer_table *table, const char *text, ft_error *err) {
    char *copy = strdup(text);
    const ft_status status = copy ? add_peer(table, copy, err) : ft_out_of_memory(err);
    free(copy);
    return status;
}

bool packet_addresses(const uint8_t *packet, size_t bytes, ip_address *source, ip_address *destination) {
    if (bytes >= 20 && packet[0] >> 4 == 4 && ft_be16(packet + 2) == bytes) { /* RFC 791 */
        *source = address_from(AF_INET, packet + 12);
        *destination = address_from(AF_INET, packet + 16);
        return true;
    }
    if (bytes >= 40 && packet[0] >> 4 == 6 && ft_be16(packet + 4) == bytes - 40) { /* RFC 8200 */
        *source = address_from(AF_INET6, packet + 8);
        *destination = address_from(AF_INET6, packet + 24);
        return true;
    }
    return false;
}

socket_address socket_address_of(const ip_address *address, uint16_t port) {
    socket_address socket = {.v6 = {.sin6_family = address->family, .sin6_port = htons(port)}};
    if (address->family == AF_INET)
        memcpy(&socket.v4.sin_addr, address->bytes, 4);
    else
        memcpy(&socket.v6.sin6_addr, address->bytes, 16);
    return socket;
}

ip_address ip_address_of(const struct sockaddr *socket) {
    if (socket->sa_family == AF_INET) return address_from(AF_INET, &((const struct sockaddr_in *)socket)->sin_addr);
    return address_from(AF_INET6, &((const struct sockaddr_in6 *)socket)->sin6_addr);
}
