/* The store behind ft_trace: one array with a row for each transfer.
 *
 * A row normally has every column, and is an ft_transfer. A compact trace keeps only the columns that analysis reads,
 * and no row for a transfer without payload. Code that serves both kinds goes through ft_trace_row(). All other code
 * refuses a compact trace, which ft_trace_is_finished() reports as unfinished. */
#ifndef FT_TRACE_TRACE_H
#define FT_TRACE_TRACE_H

#include "base/map.h"
#include "base/pages.h"
#include "trace/compact.h"
#include "trace/ports.h"

#include <fabtap/trace.h>

struct ft_trace {
    union {
        ft_transfer *transfers;
        ft_compact_row *compact_rows;
    };
    size_t count, capacity;
    bool compact; /* set it before the first row is added */

    /* Only in a compact trace. Its rows stay roughly in order of start, and are never sorted. */
    ft_compact_link *links;
    size_t link_capacity;
    ft_map links_by_hosts;
    uint64_t omitted; /* transfers that have no row */

    char **names;
    size_t host_count, host_capacity;
    ft_map hosts_by_name; /* keyed by the name's hash; a name whose hash is taken uses the next free key */
    ft_port_list ports;
    ft_totals totals;
    bool finished;

    /* What loading learned beside the transfers. */
    uint64_t missed_bytes;                /* payload that the capture missed, as sequence numbers show */
    uint32_t extra_nics;                  /* the most addresses that were seen under one host name, less one */
    bool named_as_nodes;                  /* its hosts came with names, and each may stand for any number of NICs */
    const struct ft_inventory *inventory; /* NULL without a hosts file; the input owns it */
    uint64_t max_memory_bytes;            /* the limit that it was loaded under; 0 is the default */
    struct ft_trace *excerpt;             /* of a coarsened trace: a stretch in full detail, which it owns; or NULL */
};

static inline double ft_trace_lost_share(const ft_trace *trace) {
    return trace->missed_bytes ? (double)trace->missed_bytes / (double)(trace->missed_bytes + trace->totals.wire_bytes)
                               : 0;
}

static inline size_t ft_row_bytes(const ft_trace *trace) {
    return trace->compact ? sizeof *trace->compact_rows : sizeof *trace->transfers;
}

/* For a compact row, `flow` is the number of its link, and the missing columns are 0. */
static inline ft_transfer ft_trace_row(const ft_trace *trace, size_t index) {
    if (!trace->compact) return trace->transfers[index];
    const ft_compact_row *row = &trace->compact_rows[index];
    const uint32_t link = ft_link_of_row(row);
    return (ft_transfer){.start_ns = row->start_ns,
                         .end_ns = ft_end_of_row(row),
                         .payload_bytes = ft_bytes_of_row(row),
                         .src = trace->links[link].src,
                         .dst = trace->links[link].dst,
                         .flow = link,
                         .flags = ft_flags_of_row(row)};
}

static inline bool ft_trace_can_hold(const ft_trace *trace, const ft_transfer *t) {
    return !trace->compact ||
           (t->end_ns - t->start_ns <= FT_MAX_COMPACT_NS && t->payload_bytes <= FT_MAX_COMPACT_BYTES);
}

/* The trace must be able to hold the transfer. */
static inline void ft_trace_set_row(ft_trace *trace, size_t index, const ft_transfer *t) {
    if (trace->compact)
        trace->compact_rows[index] = ft_compact_row_of(t->start_ns, t->end_ns, t->payload_bytes, t->flow, t->flags);
    else
        trace->transfers[index] = *t;
}

/* A compact trace counts samples by link. */
static inline void ft_count_samples(ft_trace *trace, uint32_t link, unsigned flags, uint32_t samples) {
    if (samples && !(flags & FT_TRANSFER_CONTROL)) trace->links[link].samples += samples;
}

/* The number of a compact trace's link, which is added if it is new. FT_NONE when memory runs out. */
uint32_t ft_trace_link(ft_trace *trace, uint32_t src, uint32_t dst);

/* Makes room for `count` rows in all. False when memory runs out. */
bool ft_trace_reserve(ft_trace *trace, size_t count);

/* Frees the rows and links of a compact trace. The rows then count as omitted. */
void ft_trace_drop_rows(ft_trace *trace);

/* Fails, and says what to do, if the trace and `more_bytes` beside it would pass the limit on memory. `work` begins the
 * message, as in "scoring this job". */
ft_status ft_trace_check_memory(const ft_trace *trace, double more_bytes, const char *work, ft_error *err);

/* ft_pages_ahead() for the rows. It may move them. */
ft_pages ft_trace_pages_ahead(ft_trace *trace, size_t *done_bytes);

/* FT_NONE if no host has this name. */
uint32_t ft_trace_find_host(const ft_trace *trace, const char *name);

/* The first half of ft_trace_finish(): it renumbers the hosts, and sorts the transfers. */
ft_status ft_trace_sort(ft_trace *trace, ft_error *err);

/* Rebuilds `hosts_by_name` after the names were reordered. */
ft_status ft_trace_index_hosts(ft_trace *trace, ft_error *err);

#endif
