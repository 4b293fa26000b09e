/* Keeps a trace within a number of transfers, by joining neighbours of one flow, or in an outline of one link. No byte
 * or packet is lost. */
#ifndef FT_TRACE_COARSEN_H
#define FT_TRACE_COARSEN_H

#include <fabtap/trace.h>

/* What closes a transfer, until its trace is coarsened. */
enum { FT_TRANSFER_GAP_NS = 100000, FT_TRANSFER_LONGEST_NS = 1000000 };

typedef struct {
    int64_t gap_ns, longest_ns;
} ft_bounds;

ft_bounds ft_trace_bounds(const ft_trace *trace);

/* Whether two spans of time may be one transfer. */
bool ft_bounds_allow(ft_bounds bounds, int64_t start_a, int64_t end_a, int64_t start_b, int64_t end_b);

/* Adds `b` to `a`, which is of the same flow. */
void ft_transfer_join(ft_transfer *a, const ft_transfer *b);

/* Doubles the grain until a quarter of `most` is free, or until the flows have so few transfers each that it is no use.
 * A coarsened trace is no longer finished. */
ft_status ft_trace_coarsen(ft_trace *trace, size_t most, ft_error *err);

#endif
