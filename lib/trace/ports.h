/* The bytes that ports sent and received, from counters that name no peer. A trace holds them beside its transfers. */
#ifndef FT_TRACE_PORTS_H
#define FT_TRACE_PORTS_H

#include "trace/points.h"

#include <fabtap/trace.h>

typedef enum {
    FT_PORT_NIC,    /* of a host */
    FT_PORT_SWITCH, /* it stands for whatever is plugged into it, which may be another switch */
    FT_PORT_NVLINK, /* all NVLinks of a GPU */
    FT_PORT_PCIE,   /* of a GPU */
    FT_PORT_KINDS
} ft_port_kind;

typedef enum { FT_PORT_TX, FT_PORT_RX, FT_PORT_DIRECTIONS } ft_port_direction;

#define FT_UNKNOWN_BYTES UINT64_MAX

/* Names are text, not host numbers, so that renumbering the trace's hosts does not concern ports. */
typedef struct {
    const char *host;   /* one of the trace's hosts */
    const char *device; /* the host or switch that was polled */
    const char *name;   /* as in "gpu01:mlx5_0" */
    ft_port_kind kind;
    bool is_named; /* the hosts file gave this port its host */

    /* As the host sees them. Times rise. A point's value is the bytes since the point before, headers included, or
     * FT_UNKNOWN_BYTES, as the first always is. A direction that was not polled is empty. */
    ft_packed_points bytes[FT_PORT_DIRECTIONS];
    uint64_t total[FT_PORT_DIRECTIONS];
} ft_trace_port;

/* A zeroed struct is empty. */
typedef struct {
    ft_trace_port *at;
    size_t count, capacity;
} ft_port_list;

void ft_port_list_clear(ft_port_list *ports);

/* Adds a port with copies of these names and no bytes, and its host. `*added` is valid until the next port is added. */
ft_status ft_trace_add_port(ft_trace *trace, ft_trace_port names, ft_trace_port **added, ft_error *err);

/* Sorts the ports by kind, host and name, and widens the totals' times to hold their bytes. */
void ft_trace_finish_ports(ft_trace *trace);

/* Whether any port was read twice, and so has bytes, if only 0. */
bool ft_trace_has_polls(const ft_trace *trace);

/* Fails if ports are all the traffic that the trace has. `work` begins the message, as in "an audit". */
ft_status ft_trace_require_peers(const ft_trace *trace, const char *work, ft_error *err);

#endif
