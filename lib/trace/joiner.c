#include "trace/joiner.h"

#include "base/array.h"
#include "base/hints.h"
#include "trace/trace.h"

#include <stdlib.h>
#include <string.h>

static bool make_room(ft_joiner *j, uint32_t flow) {
    const size_t before = j->capacity;
    if (!FT_RESERVE(j->latest, j->capacity, (size_t)flow + 1)) return false;
    memset(j->latest + before, 0, (j->capacity - before) * sizeof *j->latest);
    return true;
}

static bool join_compact(ft_compact_row *row, const ft_transfer *t, ft_bounds bounds) {
    if (row->flags != (uint8_t)t->flags || row->payload_bytes > UINT64_MAX - t->payload_bytes ||
        !ft_bounds_allow(bounds, row->start_ns, row->end_ns, t->start_ns, t->end_ns))
        return false;
    if (t->start_ns < row->start_ns) row->start_ns = t->start_ns;
    if (t->end_ns > row->end_ns) row->end_ns = t->end_ns;
    row->payload_bytes += t->payload_bytes;
    row->samples = ft_compact_samples(row->samples + ft_compact_samples(t->samples)) & FT_MAX_COMPACT_SAMPLES;
    return true;
}

static bool join(ft_trace *trace, size_t index, const ft_transfer *t, ft_bounds bounds) {
    if (trace->compact) return join_compact(&trace->compact_rows[index], t, bounds);
    ft_transfer *row = &trace->transfers[index];
    return row->src == t->src && row->dst == t->dst && ft_transfer_try_join(row, t, bounds);
}

static bool append(ft_trace *trace, const ft_transfer *t) {
    if (FT_RARELY(trace->count == trace->capacity) && !ft_trace_reserve(trace, trace->count + 1)) return false;
    ft_trace_set_row(trace, trace->count++, t);
    return true;
}

bool ft_joiner_add(ft_joiner *joiner, ft_trace *trace, const ft_transfer *transfer, ft_bounds bounds) {
    if (bounds.longest_ns == 0) return append(trace, transfer);
    if (FT_RARELY(transfer->flow >= joiner->capacity) && !make_room(joiner, transfer->flow)) return false;
    size_t *latest = &joiner->latest[transfer->flow][transfer->flags & FT_TRANSFER_CONTROL];
    if (*latest && join(trace, *latest - 1, transfer, bounds)) return true;
    if (!append(trace, transfer)) return false;
    *latest = trace->count;
    return true;
}

void ft_joiner_clear(ft_joiner *joiner) {
    free(joiner->latest);
    *joiner = (ft_joiner){0};
}
