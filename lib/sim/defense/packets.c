#include "sim/defense/packets.h"

#include <math.h>

/* total x part / whole, without overflow. */
static uint64_t share(uint64_t total, uint64_t part, uint64_t whole) {
    return total / whole * part + total % whole * part / whole;
}

static uint64_t between(uint64_t total, uint64_t first, uint64_t end, uint64_t whole) {
    return share(total, end, whole) - share(total, first, whole);
}

/* The full packets come first, and the others share the remaining bytes. */
static void slice_packets(ft_transfer *slice, const ft_transfer *t, uint32_t first, uint32_t end) {
    uint32_t full = t->full_packets, others = t->packets - full;
    uint32_t first_other = first > full ? first - full : 0, end_other = end > full ? end - full : 0;
    uint64_t full_bytes = (uint64_t)full * t->largest_packet;
    uint64_t rest = t->wire_bytes > full_bytes ? t->wire_bytes - full_bytes : 0;
    slice->packets = end - first;
    slice->full_packets = slice->packets - (end_other - first_other);
    slice->wire_bytes = (uint64_t)slice->full_packets * t->largest_packet;
    if (others) slice->wire_bytes += between(rest, first_other, end_other, others);
    if (end_other == 0) slice->smallest_packet = t->largest_packet;
}

ft_transfer ft_slice(const ft_transfer *t, uint32_t index, uint32_t count) {
    if (count == 1) return *t;
    ft_transfer slice = *t;
    uint32_t whole = t->packets ? t->packets : count;
    uint32_t first = (uint32_t)share(whole, index, count), end = (uint32_t)share(whole, index + 1, count);
    uint64_t span_ns = (uint64_t)(t->end_ns - t->start_ns);
    if (t->packets) {
        slice_packets(&slice, t, first, end);
        slice.start_ns = t->start_ns + (int64_t)share(span_ns, first, whole - 1);
        slice.end_ns = t->start_ns + (int64_t)share(span_ns, end - 1, whole - 1);
    } else {
        slice.wire_bytes = between(t->wire_bytes, first, end, whole);
        slice.start_ns = t->start_ns + (int64_t)share(span_ns, first, whole);
        slice.end_ns = t->start_ns + (int64_t)share(span_ns, end, whole);
    }
    slice.payload_bytes = between(t->payload_bytes, first, end, whole);
    slice.samples = (uint32_t)between(t->samples, first, end, whole);
    slice.sequence_first = slice.sequence_end = 0;
    return slice;
}

bool ft_fill(ft_transfer *t, double wire_bytes, uint16_t frame_bytes) {
    enum { SHORTEST_FRAME_BYTES = 66 };
    if (!(wire_bytes / frame_bytes < UINT32_MAX)) return false;
    uint64_t bytes = (uint64_t)fmax(1, ceil(wire_bytes));
    uint16_t rest = (uint16_t)(bytes % frame_bytes);
    if (rest && rest < SHORTEST_FRAME_BYTES)
        rest = frame_bytes < SHORTEST_FRAME_BYTES ? frame_bytes : SHORTEST_FRAME_BYTES;
    uint32_t full = (uint32_t)(bytes / frame_bytes);
    t->wire_bytes = (uint64_t)full * frame_bytes + rest;
    t->packets = full + (rest > 0);
    t->largest_packet = full ? frame_bytes : rest;
    t->smallest_packet = rest ? rest : frame_bytes;
    t->full_packets = t->smallest_packet == t->largest_packet ? t->packets : full;
    return true;
}
