/* Appends transfers to a trace, and joins each to the last one of its flow where the bounds allow. This does the work
 * of ft_trace_join() on the way in, so that the rows which it saves are never stored. */
#ifndef FT_TRACE_JOINER_H
#define FT_TRACE_JOINER_H

#include "trace/join.h"

#define FT_NO_BOUNDS ((ft_bounds){INT64_MAX, INT64_MAX})

/* A zeroed struct is empty. Clear it when the trace's rows move. */
typedef struct {
    size_t (*latest)[2]; /* by flow, the rows of its last data and control transfers, counted from 1 */
    size_t capacity;
} ft_joiner;

/* Flows must be numbered densely; in a compact trace, `flow` is the link. Bounds of 0 join nothing. False when memory
 * runs out. */
bool ft_joiner_add(ft_joiner *joiner, ft_trace *trace, const ft_transfer *transfer, ft_bounds bounds);
void ft_joiner_clear(ft_joiner *joiner);

#endif
