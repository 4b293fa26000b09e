#include "trace/coarsen.h"

#include "base/clock.h"
#include "base/error.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { MIN_IN_A_LANE = 4 };
static const int64_t COARSEST_NS = FT_NS_PER_S * 86400;

ft_bounds ft_trace_bounds(const ft_trace *trace) {
    const int64_t longest_ns = trace->totals.grain_ns ? trace->totals.grain_ns : FT_TRANSFER_LONGEST_NS;
    return (ft_bounds){longest_ns / (FT_TRANSFER_LONGEST_NS / FT_TRANSFER_GAP_NS), longest_ns};
}

static int64_t earlier(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t later(int64_t a, int64_t b) { return a > b ? a : b; }

bool ft_bounds_allow(ft_bounds bounds, int64_t start_a, int64_t end_a, int64_t start_b, int64_t end_b) {
    return later(start_a, start_b) - earlier(end_a, end_b) < bounds.gap_ns &&
           later(end_a, end_b) - earlier(start_a, start_b) < bounds.longest_ns;
}

static bool can_join(const ft_transfer *a, const ft_transfer *b, ft_bounds bounds) {
    return a->src == b->src && a->dst == b->dst &&
           ft_bounds_allow(bounds, a->start_ns, a->end_ns, b->start_ns, b->end_ns) &&
           (uint64_t)a->packets + b->packets < INT32_MAX && a->wire_bytes <= UINT64_MAX - b->wire_bytes &&
           a->payload_bytes <= UINT64_MAX - b->payload_bytes;
}

void ft_transfer_join(ft_transfer *a, const ft_transfer *b) {
    a->start_ns = earlier(a->start_ns, b->start_ns);
    a->end_ns = later(a->end_ns, b->end_ns);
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

/* A lane is the transfers of one flow that have the same flags. */
static uint32_t lane_of(ft_map *lanes, const ft_transfer *t) {
    return ft_map_intern(lanes, ft_pair_key(t->flow, t->flags), (uint32_t)lanes->count);
}

/* `latest` has room for each lane. */
static void join_neighbours(ft_trace *trace, ft_map *lanes, ft_transfer **latest) {
    const ft_bounds bounds = ft_trace_bounds(trace);
    for (size_t lane = 0; lane < lanes->count; lane++) latest[lane] = NULL;
    size_t kept = 0;
    for (const ft_transfer *t = trace->transfers, *end = t + trace->count; t < end; t++) {
        ft_transfer **open = &latest[ft_map_get(lanes, ft_pair_key(t->flow, t->flags))];
        if (*open && can_join(*open, t, bounds)) {
            ft_transfer_join(*open, t);
        } else {
            *open = &trace->transfers[kept++];
            **open = *t;
        }
    }
    trace->count = kept;
    trace->finished = false;
}

/* Doubles the grain, if that is needed and of use. */
static bool widen_grain(ft_trace *trace, size_t most, size_t lanes) {
    const size_t places = ft_trace_places(trace);
    const int64_t longest_ns = ft_trace_bounds(trace).longest_ns;
    if (places <= most / 4 * 3 || places <= MIN_IN_A_LANE * lanes || longest_ns >= COARSEST_NS) return false;
    trace->totals.grain_ns = 2 * longest_ns;
    return true;
}

/* What came since the last time is still apart by flow, and joining that may be enough. */
static ft_status coarsen_outline(ft_trace *trace, size_t most, ft_error *err) {
    if (trace->totals.grain_ns && !ft_outline_join(trace->outline, ft_trace_bounds(trace)))
        return ft_out_of_memory(err);
    while (widen_grain(trace, most, 2 * trace->outline->link_count))
        if (!ft_outline_join(trace->outline, ft_trace_bounds(trace))) return ft_out_of_memory(err);
    return FT_OK;
}

ft_status ft_trace_coarsen(ft_trace *trace, size_t most, ft_error *err) {
    if (trace->outline) return coarsen_outline(trace, most, err);
    ft_map lanes = {0};
    size_t listed = 0;
    while (listed < trace->count && lane_of(&lanes, &trace->transfers[listed]) != FT_NONE) listed++;
    ft_transfer **latest = listed == trace->count ? calloc(lanes.count + 1, sizeof(ft_transfer *)) : NULL;
    const ft_status status = latest ? FT_OK : ft_out_of_memory(err);
    while (latest && widen_grain(trace, most, lanes.count)) join_neighbours(trace, &lanes, latest);
    free(latest);
    ft_map_clear(&lanes);
    return status;
}
