/* The trace as the stages that build one see it. */
#ifndef FT_TRACE_TRACE_H
#define FT_TRACE_TRACE_H

#include "base/map.h"
#include "base/pages.h"
#include "trace/outline.h"
#include "trace/ports.h"

#include <fabtap/trace.h>

struct ft_trace {
    ft_transfer *transfers;
    size_t count, capacity;
    ft_outline *outline; /* usually NULL; it stands in place of the transfers */
    char **names;
    size_t host_count, host_capacity;
    ft_map hosts_by_name; /* keyed by the name's hash; a name whose hash is taken uses the next free key */
    ft_port_list ports;
    ft_totals totals;
    bool finished;

    /* What loading learned beside the transfers. */
    uint64_t missed_bytes; /* that a capture lacks, and sequence numbers put back */
    uint32_t extra_nics;   /* addresses that were met under one name, at most, beyond the first */
    bool named_as_nodes;   /* its hosts came with names, and each may stand for any number of NICs */
};

static inline double ft_trace_lost_share(const ft_trace *trace) {
    return trace->missed_bytes ? (double)trace->missed_bytes / (double)(trace->missed_bytes + trace->totals.wire_bytes)
                               : 0;
}

/* Makes room for `count` transfers in all. False when memory runs out. */
bool ft_trace_reserve(ft_trace *trace, size_t count);

/* Its transfers, or the places that its outline has taken for them. Memory follows this. */
static inline size_t ft_trace_places(const ft_trace *trace) {
    return trace->outline ? trace->outline->used : trace->count;
}

/* ft_pages_ahead() for those places. It may move them. */
ft_pages ft_trace_pages_ahead(ft_trace *trace, size_t *done_bytes);

/* FT_NONE if no host has this name. */
uint32_t ft_trace_find_host(const ft_trace *trace, const char *name);

/* The first half of ft_trace_finish(): it renumbers the hosts, and sorts the transfers. */
ft_status ft_trace_sort(ft_trace *trace, ft_error *err);

/* Rebuilds `hosts_by_name` after the names were reordered. */
ft_status ft_trace_index_hosts(ft_trace *trace, ft_error *err);

#endif
