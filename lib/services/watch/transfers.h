/* Moving transfers from one trace to another, and making them fewer. */
#ifndef FT_SERVICES_WATCH_TRANSFERS_H
#define FT_SERVICES_WATCH_TRANSFERS_H

#include "base/error.h"
#include "trace/join.h"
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

/* The bounds for joining a link's transfers across pauses shorter than `grain_ns`. */
static inline ft_bounds ft_bounds_of_grain(int64_t grain_ns) {
    enum { LONGEST_GRAINS = 64 };
    return (ft_bounds){grain_ns, grain_ns < INT64_MAX / LONGEST_GRAINS ? LONGEST_GRAINS * grain_ns : INT64_MAX};
}

/* Drops the hosts that no transfer names. */
ft_status ft_drop_unused_hosts(ft_trace *trace, ft_error *err);

#endif
