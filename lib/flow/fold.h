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

/* The flow's transfer of these flags that the packet belongs to. NULL when memory runs out. */
static inline ft_transfer *ft_transfer_for(ft_meter *m, ft_flow *flow, const ft_packet *p, uint16_t flags) {
    ft_trace *trace = m->trace;
    const size_t kind = flags & FT_TRANSFER_CONTROL;
    if (p->time_ns - flow->open_end_ns[kind] < m->bounds.gap_ns && flow->open[kind]) {
        ft_transfer *t = &trace->transfers[flow->open[kind] - 1];
        if (ft_transfer_takes_within(t, flags, p->time_ns, m->bounds)) {
            if (p->time_ns > t->end_ns) t->end_ns = flow->open_end_ns[kind] = p->time_ns;
            if (p->time_ns < t->start_ns) t->start_ns = p->time_ns;
            return t;
        }
    }
    if ((trace->count == trace->capacity || trace->count >= m->most_transfers) && !ft_meter_make_room(m)) return NULL;
    ft_transfer *t = &trace->transfers[trace->count];
    flow->open[kind] = ++trace->count;
    flow->open_end_ns[kind] = p->time_ns;
    *t = (ft_transfer){.start_ns = p->time_ns,
                       .end_ns = p->time_ns,
                       .src = flow->src,
                       .dst = flow->dst,
                       .flow = flow->id,
                       .smallest_packet = UINT16_MAX,
                       .tap = p->tap,
                       .flags = flags};
    return t;
}

static inline void ft_transfer_add_packets(ft_transfer *t, uint32_t count, uint32_t wire_bytes) {
    const uint16_t size = wire_bytes < UINT16_MAX ? (uint16_t)wire_bytes : UINT16_MAX;
    t->packets += count;
    t->wire_bytes += (uint64_t)count * wire_bytes;
    const uint16_t largest = t->largest_packet;
    t->smallest_packet = size < t->smallest_packet ? size : t->smallest_packet;
    t->largest_packet = size > largest ? size : largest;
    t->full_packets = t->full_packets * (size <= largest) + count * (size >= largest);
}

static inline void ft_transfer_add(ft_transfer *t, ft_segments segments, const ft_advance *advance) {
    if (segments.packets > 1) ft_transfer_add_packets(t, segments.packets - 1, segments.full_bytes);
    ft_transfer_add_packets(t, 1, segments.last_bytes);
    t->payload_bytes += advance->new_bytes;
    if (advance->end == advance->first) return;
    t->sequence_first = t->sequence_end ? t->sequence_first : advance->first;
    t->sequence_end = advance->end;
}

#endif
