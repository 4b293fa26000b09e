#include "services/watch/tap.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>

/* Health checks and shells between a job's hosts open and close connections too, but carry less. */
enum { MIN_BULK_BYTES = 1 << 18, MAX_CLOSES = 1 << 14 };

bool ft_note_close(ft_trace *closes, const ft_trace *hosts, const ft_observation *seen) {
    const ft_packet *p = seen->packet;
    const ft_flow *flow = seen->flow;
    if (!flow || p->key.protocol != FT_PROTOCOL_TCP || !(p->tcp_flags & (FT_TCP_FIN | FT_TCP_RST)) ||
        flow->payload_bytes < MIN_BULK_BYTES || flow->src >= hosts->host_count || flow->dst >= hosts->host_count ||
        closes->count == MAX_CLOSES)
        return true;
    ft_transfer close = {.start_ns = p->time_ns, .end_ns = p->time_ns};
    return ft_trace_host(closes, hosts->names[flow->src], &close.src, NULL) == FT_OK &&
           ft_trace_host(closes, hosts->names[flow->dst], &close.dst, NULL) == FT_OK &&
           ft_trace_add(closes, &close, NULL) == FT_OK;
}

bool ft_interface_is_down(const char *name) {
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0) return false;
    bool down = false;
    for (const struct ifaddrs *a = all; a; a = a->ifa_next)
        down |= strcmp(a->ifa_name, name) == 0 && !(a->ifa_flags & IFF_RUNNING);
    freeifaddrs(all);
    return down;
}
