/* Joins neighbouring transfers into one. No byte or packet is lost. */
#ifndef FT_TRACE_JOIN_H
#define FT_TRACE_JOIN_H

#include <fabtap/trace.h>

/* A transfer ends at a pause of `gap_ns`, and before it is `longest_ns` long. */
typedef struct {
    int64_t gap_ns, longest_ns;
} ft_bounds;

/* The bounds of a trace that has not been coarsened. */
enum { FT_TRANSFER_GAP_NS = 100000, FT_TRANSFER_LONGEST_NS = 1000000 };
#define FT_FINEST_BOUNDS ((ft_bounds){FT_TRANSFER_GAP_NS, FT_TRANSFER_LONGEST_NS})

/* A grain of 0 gives the finest bounds. */
ft_bounds ft_grain_bounds(int64_t grain_ns);
ft_bounds ft_trace_bounds(const ft_trace *trace);

/* Whether two spans of time, in either order, may be one transfer. */
static inline bool ft_bounds_allow(ft_bounds bounds, int64_t start_a, int64_t end_a, int64_t start_b, int64_t end_b) {
    if (end_a <= start_b) return start_b - end_a < bounds.gap_ns && end_b - start_a < bounds.longest_ns;
    return start_a - end_b < bounds.gap_ns &&
           (end_a > end_b ? end_a : end_b) - (start_a < start_b ? start_a : start_b) < bounds.longest_ns;
}

/* Adds `b` to `a`. The caller sees to it that they run between the same hosts. */
void ft_transfer_join(ft_transfer *a, const ft_transfer *b);

/* Does so if their flags are equal, the bounds allow it, and no sum overflows. Tells whether it did. */
bool ft_transfer_try_join(ft_transfer *a, const ft_transfer *b, ft_bounds bounds);

/* A series is the transfers that have the same hosts, flow and flags. This gives the bounds for one series. */
typedef ft_bounds ft_series_bounds(void *context, const ft_transfer *first);

/* Joins each transfer to the one before it in its series, where the bounds allow. The trace must be roughly in order of
 * start, and is no longer finished afterwards. */
ft_status ft_trace_join(ft_trace *trace, ft_series_bounds *bounds_of, void *context, ft_error *err);

/* Doubles the trace's bounds and joins its transfers, until they fill at most three quarters of `max_rows`. It stops
 * sooner once each series has only a few transfers left. */
ft_status ft_trace_coarsen(ft_trace *trace, size_t max_rows, ft_error *err);

#endif
