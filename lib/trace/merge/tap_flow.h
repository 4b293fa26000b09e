/* A tap flow is one part's view of a flow. The steps of merging, declared here, reconcile the tap flows of each
 * flow. */
#ifndef FT_TRACE_MERGE_TAP_FLOW_H
#define FT_TRACE_MERGE_TAP_FLOW_H

#include "base/arena.h"
#include "trace/merge/merge.h"

#include <stdlib.h>
#include <string.h>

/* Two packets that are further apart than this are not copies. The meter uses the same window. */
static const int64_t FT_COPY_WINDOW_NS = 200000000;

typedef struct {
    const ft_part *part;
    const ft_part_flow *description;
    uint32_t part_number;
    FT_LIST(ft_transfer *) rows;         /* by start */
    FT_LIST(const ft_part_range) ranges; /* by number */
    FT_LIST(ft_part_digest) digests;
    uint64_t packets, wire_bytes;
    uint64_t missed; /* sequence numbers */
    ft_count copies; /* duplicates that were removed from its transfers */
    bool sampled;
} ft_tap_flow;

/* In order of their parts' starts. */
typedef FT_LIST(ft_tap_flow) ft_tap_flows;

/* A transfer is dropped by giving it no flow. */
static inline bool ft_is_dropped(const ft_transfer *t) { return t->flow == FT_NONE; }

static inline const ft_totals *ft_span_of(const ft_tap_flow *tf) { return &tf->part->trace->totals; }

static inline bool ft_ran_together(const ft_tap_flow *a, const ft_tap_flow *b) {
    return ft_span_of(a)->start_ns < ft_span_of(b)->end_ns && ft_span_of(b)->start_ns < ft_span_of(a)->end_ns;
}

/* Whether `a`'s copy of a packet is kept in preference to `b`'s. The tap that missed the smaller share of the flow
 * wins, and then the tap that saw more of it. */
static inline bool ft_outranks(const ft_tap_flow *a, const ft_tap_flow *b) {
    if (a->sampled != b->sampled) return b->sampled;
    const double a_missed = (double)a->missed * (double)b->packets, b_missed = (double)b->missed * (double)a->packets;
    if (a_missed != b_missed) return a_missed < b_missed;
    return a->packets != b->packets ? a->packets > b->packets : a < b;
}

/* Whether the transfer has a usable range of sequence numbers. When a flow's numbers restart, they jump by 2^32 or
 * more, so a transfer that holds a restart has none. */
static inline bool ft_has_range(const ft_transfer *t) {
    const uint64_t span = t->sequence_end - t->sequence_first;
    return t->sequence_first < t->sequence_end && span >> 48 == 0 && (span >> 32 == 0 || span / 2 < t->payload_bytes);
}

/* The number of transfers that start at or before a time. They must be in order of start. */
static inline size_t ft_started_by(ft_transfer *const *rows, size_t count, int64_t time_ns) {
    size_t low = 0;
    while (low < count) {
        const size_t middle = low + (count - low) / 2;
        if (rows[middle]->start_ns <= time_ns)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* The distance from a transfer to a time; 0 if the time lies inside it. */
static inline int64_t ft_time_from(const ft_transfer *t, int64_t time_ns) {
    return time_ns < t->start_ns ? t->start_ns - time_ns : time_ns > t->end_ns ? time_ns - t->end_ns : 0;
}

/* The transfer that is nearest to a time. There must be at least one, and they must be in order. */
static inline const ft_transfer *ft_nearest(ft_transfer *const *rows, size_t count, int64_t time_ns) {
    const size_t next = ft_started_by(rows, count, time_ns);
    if (next == 0 || next == count) return rows[next ? next - 1 : 0];
    return rows[next - (ft_time_from(rows[next - 1], time_ns) <= ft_time_from(rows[next], time_ns))];
}

/* mtu.c: recounts the packets of offloaded frames, if another tap flow knows the true MTU. */
void ft_agree_on_mtu(ft_tap_flows all);

/* duplicates.c: finds duplicates among transfers that have no sequence numbers. */
typedef struct {
    ft_map by_parts;
    FT_LIST(struct ft_match_count) pairs;
} ft_part_matches;

/* Call the first for every flow, to learn which parts hold the same packets. Then call the second for each flow. */
void ft_compare_digests(ft_part_matches *matches, ft_tap_flows all, ft_arena *arena);
void ft_drop_duplicates(const ft_part_matches *matches, ft_tap_flows all);

/* sequence_runs.c. A run is a tap flow's transfers from one restart of the sequence numbers to the next. Runs that
 * continue or repeat each other share a sequence space, in which equal positions are the same bytes or packets. */
typedef struct {
    ft_tap_flow *tap_flow;
    FT_LIST(ft_transfer *) rows; /* those with a range */
    uint64_t first, end;         /* in the tap flow's own numbering */
    int64_t start_ns, end_ns;
    bool restarts; /* it is not the tap flow's first run */
    uint32_t space;
    uint64_t shift; /* from numbers to positions */
} ft_sequence_run;

typedef FT_LIST(ft_sequence_run) ft_sequence_runs;

ft_sequence_runs ft_place_runs(ft_tap_flows all, ft_arena *arena);

/* claims.c: gives each position to one tap flow, and credits the positions that fell between two parts. */
void ft_resolve_claims(ft_sequence_runs runs, ft_merged *merged, ft_arena *arena);

/* facts.c: reduces a part's facts by the share of its traffic that was duplicate. `tap_flows` has an entry or NULL for
 * each of the part's flows. `spare` is an empty map. */
void ft_discount_facts(ft_part *part, ft_tap_flow *const *tap_flows, ft_map *spare, ft_arena *arena);

/* stitch.c: joins the transfers that one capture would have shown as one. */
void ft_stitch(ft_tap_flows all, ft_arena *arena);

#endif
