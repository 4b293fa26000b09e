#include "trace/join.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"
#include "trace/trace.h"

#include <stdlib.h>

ft_bounds ft_grain_bounds(int64_t grain_ns) {
    const int64_t longest_ns = grain_ns ? grain_ns : FT_TRANSFER_LONGEST_NS;
    return (ft_bounds){longest_ns / (FT_TRANSFER_LONGEST_NS / FT_TRANSFER_GAP_NS), longest_ns};
}

ft_bounds ft_trace_bounds(const ft_trace *trace) { return ft_grain_bounds(trace->totals.grain_ns); }

void ft_transfer_join(ft_transfer *a, const ft_transfer *b) {
    if (b->start_ns < a->start_ns) a->start_ns = b->start_ns;
    if (b->end_ns > a->end_ns) a->end_ns = b->end_ns;
    a->wire_bytes += b->wire_bytes;
    a->payload_bytes += b->payload_bytes;
    a->packets += b->packets;
    a->samples += b->samples;
    if (a->sequence_end == 0) a->sequence_first = b->sequence_first;
    if (b->sequence_end) a->sequence_end = b->sequence_end;
    if (b->smallest_packet < a->smallest_packet) a->smallest_packet = b->smallest_packet;
    if (b->largest_packet > a->largest_packet) {
        a->largest_packet = b->largest_packet;
        a->full_packets = 0;
    }
    if (b->largest_packet == a->largest_packet) a->full_packets += b->full_packets;
}

bool ft_transfer_try_join(ft_transfer *a, const ft_transfer *b, ft_bounds bounds) {
    if (a->flags != b->flags || !ft_bounds_allow(bounds, a->start_ns, a->end_ns, b->start_ns, b->end_ns)) return false;
    if ((uint64_t)a->packets + b->packets >= INT32_MAX || a->wire_bytes > UINT64_MAX - b->wire_bytes ||
        a->payload_bytes > UINT64_MAX - b->payload_bytes)
        return false;
    ft_transfer_join(a, b);
    return true;
}

typedef struct {
    size_t latest; /* row */
    ft_bounds bounds;
} series;

/* A zeroed struct is empty. */
typedef struct {
    ft_map by_hash;
    series *at;
    size_t capacity;
} series_table;

static bool join_to_row(ft_trace *trace, const series *s, const ft_transfer *t) {
    ft_transfer latest = ft_trace_row(trace, s->latest);
    if (latest.src != t->src || latest.dst != t->dst || latest.flow != t->flow) return false; /* hashes can collide */
    if (!ft_transfer_try_join(&latest, t, s->bounds) || !ft_trace_can_hold(trace, &latest)) return false;
    ft_trace_set_row(trace, s->latest, &latest);
    return true;
}

/* Gives the number of series. When memory runs out it gives SIZE_MAX, and the remaining rows stay as they were. */
static size_t join_rows(ft_trace *trace, ft_series_bounds *bounds_of, void *context) {
    series_table table = {0};
    size_t kept = 0;
    bool room = true;
    for (size_t i = 0; i < trace->count; i++) {
        const ft_transfer t = ft_trace_row(trace, i);
        const uint64_t hash = ft_mix(ft_pair_key(t.src, t.dst)) + ft_pair_key(t.flow, t.flags);
        const uint32_t fresh = (uint32_t)table.by_hash.count;
        const uint32_t number = room && FT_RESERVE(table.at, table.capacity, (size_t)fresh + 1)
                                    ? ft_map_intern(&table.by_hash, hash, fresh)
                                    : FT_NONE;
        room = number != FT_NONE;
        if (room && number == fresh)
            table.at[number].bounds = bounds_of(context, &t);
        else if (room && join_to_row(trace, &table.at[number], &t))
            continue;
        if (room) table.at[number].latest = kept;
        ft_trace_set_row(trace, kept++, &t);
    }
    trace->count = kept;
    trace->finished = false;
    const size_t count = room ? table.by_hash.count : SIZE_MAX;
    free(table.at);
    ft_map_clear(&table.by_hash);
    return count;
}

ft_status ft_trace_join(ft_trace *trace, ft_series_bounds *bounds_of, void *context, ft_error *err) {
    return join_rows(trace, bounds_of, context) == SIZE_MAX ? ft_out_of_memory(err) : FT_OK;
}

static ft_bounds same_for_all(void *bounds, const ft_transfer *first) {
    (void)first;
    return *(const ft_bounds *)bounds;
}

/* The first pass usually has bounds of 0, and only counts the series. In a compact trace a series holds all the flows
 * of a link. Its newest rows are still apart by flow, and joining those within the present bounds may be enough. */
ft_status ft_trace_coarsen(ft_trace *trace, size_t max_rows, ft_error *err) {
    enum { FEW_IN_A_SERIES = 4 };
    const int64_t coarsest_ns = 86400 * FT_NS_PER_S;
    ft_bounds bounds = trace->compact && trace->totals.grain_ns ? ft_trace_bounds(trace) : (ft_bounds){0};
    for (;;) {
        const size_t count = join_rows(trace, same_for_all, &bounds);
        if (count == SIZE_MAX) return ft_out_of_memory(err);
        const int64_t longest_ns = ft_trace_bounds(trace).longest_ns;
        if (trace->count <= max_rows / 4 * 3 || trace->count <= FEW_IN_A_SERIES * count || longest_ns >= coarsest_ns)
            return FT_OK;
        trace->totals.grain_ns = 2 * longest_ns;
        bounds = ft_trace_bounds(trace);
    }
}
