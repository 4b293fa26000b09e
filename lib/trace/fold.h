/* Folds packets into transfers. A flow's open transfer already has its row in the trace, and grows there. So nothing
 * needs flushing, and the rows come out roughly in order of start. */
#ifndef FT_TRACE_FOLD_H
#define FT_TRACE_FOLD_H

#include "base/hints.h"
#include "trace/join.h"
#include "trace/trace.h"

/* A message of up to this much payload is a control message. */
enum { FT_TINY_BYTES = 256 };

/* The packets that one captured frame stands for. All but the last have `full_bytes`. */
typedef struct {
    uint32_t packets, full_bytes, last_bytes;
} ft_segments;

static inline uint64_t ft_segments_bytes(ft_segments s) {
    return (uint64_t)(s.packets - 1) * s.full_bytes + s.last_bytes;
}

/* What one frame, or one sFlow sample, adds to a transfer. The fields are those of ft_transfer. */
typedef struct {
    int64_t time_ns;
    uint64_t payload_bytes;
    uint64_t sequence_first, sequence_end; /* equal if the frame does not advance the sequence number */
    uint32_t src, dst, flow, samples;
    uint16_t tap, flags;
    ft_segments segments;
    bool in_order; /* the caller knows that no packet of the flow is later */
} ft_addition;

/* A flow's latest transfer of one kind. Each flow has two: one for data and one for control. */
typedef struct {
    int64_t start_ns, end_ns;
    uint64_t row;  /* counted from 1, over all rows that were ever added; 0 while it has none */
    uint32_t link; /* in a compact trace; FT_NONE until it is needed */
    uint16_t flags;
} ft_open_transfer;

#define FT_NO_OPEN_TRANSFER ((ft_open_transfer){.link = FT_NONE, .flags = UINT16_MAX})

typedef struct {
    ft_trace *trace;
    ft_bounds bounds;
    size_t max_rows;      /* at this many the trace is coarsened; it may be set at any time */
    uint64_t closed_rows; /* an open transfer's row is at index `row - closed_rows - 1`; without one it is closed */
} ft_folder;

ft_folder ft_folder_of(ft_trace *trace);

/* Makes room for one more row. That may coarsen the trace, which closes every open transfer. False when memory runs
 * out. */
bool ft_folder_make_room(ft_folder *f);

/* Removes the first `count` rows of the trace, and closes their transfers. */
void ft_folder_remove(ft_folder *f, size_t count);

FT_INLINE void ft_transfer_add_packets(ft_transfer *t, uint32_t count, uint32_t wire_bytes) {
    const uint16_t size = wire_bytes < UINT16_MAX ? (uint16_t)wire_bytes : UINT16_MAX;
    t->packets += count;
    t->wire_bytes += (uint64_t)count * wire_bytes;
    if (size < t->smallest_packet) t->smallest_packet = size;
    if (size > t->largest_packet) {
        t->largest_packet = size;
        t->full_packets = 0;
    }
    t->full_packets += size == t->largest_packet ? count : 0;
}

FT_INLINE void ft_transfer_add(ft_transfer *t, const ft_addition *a) {
    if (a->segments.packets > 1) ft_transfer_add_packets(t, a->segments.packets - 1, a->segments.full_bytes);
    ft_transfer_add_packets(t, 1, a->segments.last_bytes);
    t->payload_bytes += a->payload_bytes;
    t->samples += a->samples;
    if (a->sequence_end == a->sequence_first) return;
    if (t->sequence_end == 0) t->sequence_first = a->sequence_first;
    t->sequence_end = a->sequence_end;
}

/* Widens the open transfer to hold the addition, if the bounds allow. Timestamps may be slightly out of order, so it
 * can grow at either end. */
FT_INLINE bool ft_extend(ft_open_transfer *open, const ft_addition *a, const ft_bounds *bounds) {
    const int64_t time_ns = a->time_ns;
    if (a->in_order && time_ns < open->end_ns) __builtin_unreachable(); /* which spares the fast path two tests */
    if (!ft_bounds_allow(*bounds, open->start_ns, open->end_ns, time_ns, time_ns) || open->flags != a->flags)
        return false;
    if (time_ns >= open->end_ns)
        open->end_ns = time_ns;
    else if (time_ns < open->start_ns)
        open->start_ns = time_ns;
    return true;
}

/* False if the row is full. */
FT_INLINE bool ft_grow_row(ft_trace *trace, bool compact, size_t index, const ft_open_transfer *open,
                           const ft_addition *a) {
    if (compact) {
        if (!ft_compact_row_grow(&trace->compact_rows[index], open->start_ns, open->end_ns, a->payload_bytes))
            return false;
        ft_count_samples(trace, open->link, a->flags, a->samples);
        return true;
    }
    ft_transfer *t = &trace->transfers[index];
    if (t->packets >= INT32_MAX) return false;
    t->start_ns = open->start_ns;
    t->end_ns = open->end_ns;
    ft_transfer_add(t, a);
    return true;
}

/* False when memory runs out. */
FT_INLINE bool ft_add_row(ft_folder *f, bool compact, ft_open_transfer *open, const ft_addition *a) {
    ft_trace *trace = f->trace;
    if (FT_RARELY(trace->count == trace->capacity || trace->count >= f->max_rows) && !ft_folder_make_room(f))
        return false;
    if (compact) {
        if (FT_RARELY(open->link == FT_NONE) && (open->link = ft_trace_link(trace, a->src, a->dst)) == FT_NONE)
            return false;
        /* Only a forged sample stands for more bytes than a row holds. */
        const uint64_t bytes = a->payload_bytes < FT_MAX_COMPACT_BYTES ? a->payload_bytes : FT_MAX_COMPACT_BYTES;
        trace->compact_rows[trace->count] =
            ft_compact_row_of(open->start_ns, open->end_ns, bytes, open->link, a->flags);
        ft_count_samples(trace, open->link, a->flags, a->samples);
    } else {
        ft_transfer t = {.start_ns = a->time_ns,
                         .end_ns = a->time_ns,
                         .src = a->src,
                         .dst = a->dst,
                         .flow = a->flow,
                         .smallest_packet = UINT16_MAX,
                         .tap = a->tap,
                         .flags = a->flags};
        ft_transfer_add(&t, a);
        trace->transfers[trace->count] = t;
    }
    open->row = f->closed_rows + ++trace->count;
    return true;
}

/* Adds a frame to one of its flow's two open transfers, or starts a new one. `compact` must be the trace's; a caller
 * that passes a constant gets the code for that kind of row alone. False when memory runs out. */
FT_INLINE bool ft_fold(ft_folder *f, bool compact, ft_open_transfer both[2], const ft_addition *a) {
    ft_open_transfer *open = &both[a->flags & FT_TRANSFER_CONTROL];
    const bool extended = ft_extend(open, a, &f->bounds);
    if (extended && open->row > f->closed_rows &&
        ft_grow_row(f->trace, compact, open->row - f->closed_rows - 1, open, a))
        return true;
    const bool was_omitted = compact && extended && open->row == 0;
    if (!was_omitted) {
        open->start_ns = open->end_ns = a->time_ns;
        open->flags = a->flags;
        open->row = 0;
    }
    if (compact && a->payload_bytes == 0) { /* it gets a row with its first payload */
        f->trace->omitted += !was_omitted;
        return true;
    }
    if (was_omitted) f->trace->omitted--;
    return ft_add_row(f, compact, open, a);
}

#endif
