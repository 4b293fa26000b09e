/* Folds packets into transfers. An open transfer is already in the trace, or in its outline, and grows there. So
 * nothing needs flushing, and the trace comes out in order of start. */
#ifndef FT_INPUT_FLOW_FOLD_H
#define FT_INPUT_FLOW_FOLD_H

#include "input/flow/meter.h"
#include "input/flow/offload.h"
#include "trace/trace.h"

enum { FT_TINY_BYTES = 256 };

/* Timestamps may be slightly out of order, so a packet can extend a transfer at either end. */
FT_INLINE bool ft_span_takes(int64_t start_ns, int64_t end_ns, int64_t time_ns, ft_bounds bounds) {
    if (time_ns >= end_ns) return time_ns - end_ns < bounds.gap_ns && time_ns - start_ns < bounds.longest_ns;
    return start_ns - time_ns < bounds.gap_ns && end_ns - time_ns < bounds.longest_ns;
}

static inline bool ft_transfer_takes(const ft_transfer *t, uint16_t flags, int64_t time_ns) {
    return t->flags == flags && t->packets < INT32_MAX &&
           ft_span_takes(t->start_ns, t->end_ns, time_ns, (ft_bounds){FT_TRANSFER_GAP_NS, FT_TRANSFER_LONGEST_NS});
}

/* What one frame, or one sample, adds to a transfer. */
typedef struct {
    int64_t time_ns;
    uint16_t tap, flags;
    ft_segments segments;
    ft_advance advance;
    uint32_t samples;
    bool in_order; /* it is known to be the latest of its flow */
} ft_addition;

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
    t->payload_bytes += a->advance.new_bytes;
    t->samples += a->samples;
    if (a->advance.end == a->advance.first) return;
    if (t->sequence_end == 0) t->sequence_first = a->advance.first;
    t->sequence_end = a->advance.end;
}

/* Widens the transfer to hold the addition, if that belongs to it. */
FT_INLINE bool ft_extend(ft_open_transfer *open, const ft_addition *a, const ft_bounds *bounds) {
    const int64_t time_ns = a->time_ns;
    if (a->in_order && time_ns < open->end_ns) __builtin_unreachable(); /* which spares the lane two tests */
    if (!ft_span_takes(open->start_ns, open->end_ns, time_ns, *bounds) || open->flags != a->flags) return false;
    if (time_ns >= open->end_ns)
        open->end_ns = time_ns;
    else if (time_ns < open->start_ns)
        open->start_ns = time_ns;
    return true;
}

FT_INLINE bool ft_fold_into_transfers(ft_meter *m, ft_flow *flow, const ft_addition *a) {
    ft_trace *trace = m->trace;
    ft_open_transfer *open = &flow->open[a->flags & FT_TRANSFER_CONTROL];
    if (ft_extend(open, a, &m->bounds) && trace->transfers[open->place - 1].packets < INT32_MAX) {
        ft_transfer *t = &trace->transfers[open->place - 1];
        t->start_ns = open->start_ns;
        t->end_ns = open->end_ns;
        ft_transfer_add(t, a);
        return true;
    }
    if ((trace->count == trace->capacity || trace->count >= m->most_transfers) && !ft_meter_make_room(m)) return false;
    ft_transfer fresh = {.start_ns = a->time_ns,
                         .end_ns = a->time_ns,
                         .src = flow->src,
                         .dst = flow->dst,
                         .flow = flow->id,
                         .smallest_packet = UINT16_MAX,
                         .tap = a->tap,
                         .flags = a->flags};
    ft_transfer_add(&fresh, a);
    trace->transfers[trace->count++] = fresh;
    *open = (ft_open_transfer){a->time_ns, a->time_ns, trace->count, a->flags};
    return true;
}

/* Puts the transfer that the addition has just opened, or given its first payload, on the flow's link. */
FT_INLINE bool ft_begin_stroke(ft_meter *m, ft_outline *outline, ft_flow *flow, ft_open_transfer open, uint64_t bytes) {
    const size_t kind = open.flags & FT_TRANSFER_CONTROL;
    ft_strokes *list = &outline->links[flow->link].kinds[kind];
    if (FT_RARELY(list->next == list->end)) {
        if (!ft_meter_make_room_on_link(m, flow, kind)) return false;
        list = &outline->links[flow->link].kinds[kind];
    }
    open.place = list->next++;
    outline->strokes[open.place] = (ft_stroke){open.start_ns, open.end_ns, bytes};
    __builtin_prefetch((const char *)&outline->strokes[open.place] + FT_CACHE_LINE);
    flow->open[kind] = open;
    return true;
}

FT_INLINE bool ft_fold_into_outline(ft_meter *m, ft_outline *outline, ft_flow *flow, const ft_addition *a) {
    ft_open_transfer *open = &flow->open[a->flags & FT_TRANSFER_CONTROL];
    const uint64_t bytes = a->advance.new_bytes;
    if (!ft_extend(open, a, &m->bounds)) {
        const ft_open_transfer fresh = {a->time_ns, a->time_ns, 0, a->flags};
        outline->transfers++;
        if (bytes) return ft_begin_stroke(m, outline, flow, fresh, bytes);
        *open = fresh;
    } else if (open->place) {
        ft_stroke *stroke = &outline->strokes[open->place];
        if (!a->in_order) stroke->start_ns = open->start_ns;
        stroke->end_ns = open->end_ns;
        stroke->bytes += bytes;
    } else if (bytes) {
        return ft_begin_stroke(m, outline, flow, (ft_open_transfer){open->start_ns, open->end_ns, 0, a->flags}, bytes);
    }
    return true;
}

/* False when memory runs out. */
FT_INLINE bool ft_fold(ft_meter *m, ft_flow *flow, const ft_addition *a) {
    ft_outline *outline = m->trace->outline;
    if (!outline) return ft_fold_into_transfers(m, flow, a);
    if (!ft_fold_into_outline(m, outline, flow, a)) return false;
    if (a->flags & FT_TRANSFER_CONTROL || !flow->open[0].place) return true;
    outline->links[flow->link].flags |= a->flags;
    outline->links[flow->link].samples += a->samples;
    return true;
}

#endif
