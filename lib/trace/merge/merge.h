/* Merges several parts into one trace. A packet that two taps saw counts once, traffic that took two paths adds up, and
 * a flow that spans several files is joined again. */
#ifndef FT_TRACE_MERGE_MERGE_H
#define FT_TRACE_MERGE_MERGE_H

#include "trace/count.h"
#include "trace/part.h"

enum { FT_MAX_OVERLAPPING_PARTS = 4096 };

typedef struct {
    const ft_part *part;             /* the part with the best description of the flow */
    const ft_part_flow *description; /* or NULL */
    ft_count copies;                 /* the packets and wire bytes that were left out, because another tap has them */
    bool one_sided;
} ft_merged_flow;

typedef struct {
    ft_merged_flow *flows; /* by their numbers in the trace; the caller frees them */
    uint32_t flow_count;
    uint32_t taps;          /* the most parts with packets that ran at one time */
    ft_count found, missed; /* payload that one part missed and another has; payload that fell between two parts */
} ft_merged;

/* Several parts must have been through ft_parts_finish(), and their clocks must agree. `trace` is empty, and is
 * finished with the parts' transfers, which they lose. Past `most_transfers` it is coarsened. */
ft_status ft_merge_parts(ft_parts *parts, size_t most_transfers, ft_trace *trace, ft_merged *merged, ft_error *err);

/* tenants.c. A part in which only one tenant was active names its hosts by their plain addresses. A fact of this kind
 * gives the name that such a host (`src`) would have beside other tenants (`dst`), as in 10.0.0.1%vlan7. */
#define FT_TENANT_FACT "tenant"

/* Gives those hosts their longer names wherever another part uses them. Call it before ft_parts_finish(). */
ft_status ft_match_tenants(ft_parts *parts, ft_error *err);

#endif
