/* Folds packets into transfers. An open transfer is already in the trace and grows there, so nothing needs flushing and
 * the trace comes out in order of start. */
#ifndef FT_FLOW_FOLD_H
#define FT_FLOW_FOLD_H

#include "flow/meter.h"
#include "flow/offload.h"
#include "trace/trace.h"

enum { FT_TINY_BYTES = 256 };

/* Timestamps may be slightly out of order, so a packet can extend a transfer at either end. */
static inline bool ft_transfer_takes_within(const ft_transfer *t, uint16_t flags, int64_t time_ns, ft_bounds bounds) {
    if (t->flags != flags || t->packets >= INT32_MAX) return false;
    if (time_ns >= t->end_ns) return time_ns - t->end_ns < bounds.gap_ns && time_ns - t->start_ns < bounds.longest_ns;
    return t->start_ns - time_ns < bounds.gap_ns && t->end_ns - time_ns < bounds.longest_ns;
}

static inline bool ft_transfer_takes(const ft_transfer *t, uint16_t flags, int64_t time_ns) {
    return ft_transfer_takes_within(t, flags, time_ns, (ft_bounds){FT_TRANSFER_GAP_NS, FT_TRANSFER_LONGEST_NS});
}

/* What one frame, or one sample, adds to a transfer. */
typedef struct {
    int64_t time_ns;
    uint16_t tap, flags;
    ft_segments segments;
    ft_advance advance;
    uint32_t samples;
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

/* The place for the flow's next transfer of this kind. NULL when memory runs out. */
FT_INLINE ft_transfer *ft_append_transfer(ft_meter *m, ft_flow *flow, size_t kind) {
    ft_trace *trace = m->trace;
    if ((trace->count == trace->capacity || trace->count >= m->most_transfers) && !ft_meter_make_room(m)) return NULL;
    flow->open[kind] = ++trace->count;
    if (kind == FT_TRANSFER_CONTROL) flow->bare_is_open = false;
    return &trace->transfers[trace->count - 1];
}

/* The flow's open transfer, if the addition belongs to it. */
FT_INLINE ft_transfer *ft_transfer_for(const ft_meter *m, ft_flow *flow, const ft_addition *a) {
    const size_t kind = a->flags & FT_TRANSFER_CONTROL;
    if (a->time_ns - flow->open_end_ns[kind] >= m->bounds.gap_ns) return NULL;
    const bool bare = kind == FT_TRANSFER_CONTROL && flow->bare_is_open;
    if (!bare && !flow->open[kind]) return NULL;
    ft_transfer *t = bare ? &flow->bare : &m->trace->transfers[flow->open[kind] - 1];
    return ft_transfer_takes_within(t, a->flags, a->time_ns, m->bounds) ? t : NULL;
}

FT_INLINE bool ft_extend_transfer(ft_meter *m, ft_flow *flow, ft_transfer *t, const ft_addition *a) {
    const size_t kind = a->flags & FT_TRANSFER_CONTROL;
    t->end_ns = flow->open_end_ns[kind] = a->time_ns > t->end_ns ? a->time_ns : t->end_ns;
    if (a->time_ns < t->start_ns) t->start_ns = a->time_ns;
    ft_transfer_add(t, a);
    if (kind != FT_TRANSFER_CONTROL || a->advance.new_bytes == 0 || !flow->bare_is_open) return true;
    m->trace->totals.bare_transfers--;
    t = ft_append_transfer(m, flow, kind);
    if (t) *t = flow->bare;
    return t != NULL;
}

FT_INLINE bool ft_open_transfer(ft_meter *m, ft_flow *flow, const ft_addition *a) {
    const size_t kind = a->flags & FT_TRANSFER_CONTROL;
    const bool bare = kind == FT_TRANSFER_CONTROL && a->advance.new_bytes == 0 && m->payload_only;
    ft_transfer *t = bare ? &flow->bare : ft_append_transfer(m, flow, kind);
    if (!t) return false;
    if (bare) {
        flow->bare_is_open = true;
        m->trace->totals.bare_transfers++;
    }
    ft_transfer fresh = {.start_ns = a->time_ns,
                         .end_ns = a->time_ns,
                         .src = flow->src,
                         .dst = flow->dst,
                         .flow = flow->id,
                         .smallest_packet = UINT16_MAX,
                         .tap = a->tap,
                         .flags = a->flags};
    ft_transfer_add(&fresh, a);
    *t = fresh;
    flow->open_end_ns[kind] = a->time_ns;
    return true;
}

/* False when memory runs out. */
FT_INLINE bool ft_fold(ft_meter *m, ft_flow *flow, const ft_addition *a) {
    ft_transfer *open = ft_transfer_for(m, flow, a);
    return open ? ft_extend_transfer(m, flow, open, a) : ft_open_transfer(m, flow, a);
}

#endif
