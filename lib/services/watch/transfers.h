/* Moving transfers from one trace to another, and making them fewer. */
#ifndef FT_SERVICES_WATCH_TRANSFERS_H
#define FT_SERVICES_WATCH_TRANSFERS_H

#include "base/error.h"
#include "trace/trace.h"

/* Appends transfers whose hosts are those of `from`. Of each link's bare acknowledgements only the first goes along:
 * analysis ignores them, and an audit needs only their link. */
ft_status ft_copy_transfers(ft_trace *to, const ft_trace *from, const ft_transfer *transfers, size_t count,
                            ft_error *err);

/* What a trace costs to hold and to analyse, in transfers. */
static inline size_t ft_load_of(const ft_trace *trace) {
    enum { HOST = 4 };
    return trace->count + HOST * trace->host_count;
}

/* The longest pause that may vanish on a link, given the first transfer that it has in the trace. */
typedef int64_t ft_grain(void *context, const ft_transfer *first);

/* Joins the transfers of each link across pauses shorter than its grain, into ones up to 64 grains long. No byte is
 * lost. The trace is roughly in order of start. */
ft_status ft_join_transfers(ft_trace *trace, ft_grain *grain, void *context, ft_error *err);

/* Drops the hosts that no transfer names. */
ft_status ft_drop_unused_hosts(ft_trace *trace, ft_error *err);

#endif
