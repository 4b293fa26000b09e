/* A port as the analysis sees it, and its bytes poll by poll. */
#ifndef FT_ANALYSIS_PORTS_POLLS_H
#define FT_ANALYSIS_PORTS_POLLS_H

#include "analysis/links/fabric.h"
#include "trace/ports.h"

typedef struct {
    uint32_t host;
    ft_port_kind kind;
    const char *unnamed_on; /* the switch, if nothing says that a host is plugged into this port of it; else NULL */

    /* Its bytes are in one of these: a port of the trace, or the links between a host and a switch. */
    const ft_trace_port *stored;
    int64_t origin_ns;
    const ft_link *links[FT_PORT_DIRECTIONS];
} ft_port_source;

typedef FT_LIST(ft_port_source) ft_port_sources;

typedef struct {
    ft_link_transfers busy; /* the intervals in which bytes moved, in order */
    ft_intervals unread;    /* long gaps in the polling; `busy` spreads their bytes evenly */
    ft_range span;          /* from the first reading to the last */
    double resolution_s;    /* the polling interval, or the counter's refresh interval if that is longer; 0 if unread */
    bool is_stale;          /* it is the refresh interval */
} ft_polls;

ft_polls ft_polls_of(const ft_port_source *port, ft_port_direction way, ft_arena *arena);

/* The span of ft_polls_of() and about how many readings it holds, without unpacking them. */
ft_range ft_port_span(const ft_port_source *port, ft_port_direction way, size_t *readings);

/* refresh.c. If the counter changes less often than it is polled, moves the busy intervals to its refreshes. */
void ft_allow_for_refresh(ft_polls *polls, ft_arena *arena);

/* switches.c. Finds the switches among the ends of counters between pairs, and adds a port for each host's link to
 * one. Returns a flag for each host of the fabric. */
const bool *ft_find_switches(const ft_fabric *fabric, ft_port_sources *ports, ft_arena *arena);

#endif
