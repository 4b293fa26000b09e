#include "trace/joiner.h"

#include "base/array.h"
#include "base/hints.h"
#include "trace/trace.h"

#include <stdlib.h>

static bool join_compact(ft_compact_row *row, const ft_transfer *t, ft_bounds bounds) {
    const int64_t start_ns = t->start_ns < row->start_ns ? t->start_ns : row->start_ns;
    const int64_t end_ns = t->end_ns > ft_end_of_row(row) ? t->end_ns : ft_end_of_row(row);
    return ft_flags_of_row(row) == (uint8_t)t->flags && end_ns - start_ns <= FT_MAX_COMPACT_NS &&
           ft_bounds_allow(bounds, row->start_ns, ft_end_of_row(row), t->start_ns, t->end_ns) &&
           ft_compact_row_grow(row, start_ns, end_ns, t->payload_bytes);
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

/* Adds the two halves of a transfer that is too large for a compact row. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool add_halves(ft_joiner *joiner, ft_trace *trace, const ft_transfer *whole, ft_bounds bounds) {
    ft_transfer first = *whole, second = *whole;
    first.end_ns = second.start_ns = whole->start_ns + (whole->end_ns - whole->start_ns) / 2;
    second.payload_bytes /= 2;
    first.payload_bytes -= second.payload_bytes;
    return ft_joiner_add(joiner, trace, &first, bounds) &&
           (!second.payload_bytes || ft_joiner_add(joiner, trace, &second, bounds));
}

/* NOLINTNEXTLINE(misc-no-recursion) */
bool ft_joiner_add(ft_joiner *joiner, ft_trace *trace, const ft_transfer *transfer, ft_bounds bounds) {
    if (FT_RARELY(!ft_trace_can_hold(trace, transfer))) return add_halves(joiner, trace, transfer, bounds);
    if (bounds.longest_ns == 0) return append(trace, transfer);
    if (!FT_RESERVE_ZEROED(joiner->latest, joiner->capacity, (size_t)transfer->flow + 1)) return false;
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
