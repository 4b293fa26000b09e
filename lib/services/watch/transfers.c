#include "services/watch/transfers.h"

#include "base/array.h"
#include "trace/prune.h"

#include <stdlib.h>

/* `becomes` holds 1 + the host's number in `to`, or 0. */
static ft_status translate(ft_trace *to, const ft_trace *from, uint32_t *becomes, uint32_t *host, ft_error *err) {
    if (becomes[*host] == 0) {
        uint32_t number;
        FT_TRY(ft_trace_host(to, ft_trace_host_name(from, *host), &number, err));
        becomes[*host] = number + 1;
    }
    *host = becomes[*host] - 1;
    return FT_OK;
}

ft_status ft_copy_transfers(ft_trace *to, const ft_trace *from, const ft_transfer *transfers, size_t count,
                            ft_error *err) {
    uint32_t *becomes = calloc((size_t)ft_trace_host_count(from) + 1, sizeof *becomes);
    ft_map answering = {0};
    ft_status status = becomes ? FT_OK : ft_out_of_memory(err);
    for (size_t i = 0; i < count && status == FT_OK; i++) {
        ft_transfer t = transfers[i];
        const bool bare = t.payload_bytes == 0 && !(t.flags & FT_TRANSFER_PADDED);
        if (bare && ft_map_intern(&answering, ft_pair_key(t.src, t.dst), (uint32_t)i) != (uint32_t)i) continue;
        t.flow = 0; /* joining mixes flows, and their numbers would not last from one analysis to the next */
        status = translate(to, from, becomes, &t.src, err);
        if (status == FT_OK) status = translate(to, from, becomes, &t.dst, err);
        if (status == FT_OK) status = ft_trace_add(to, &t, err);
    }
    free(becomes);
    ft_map_clear(&answering);
    return status;
}

typedef struct {
    size_t latest;
    int64_t grain_ns;
} link_state;

static bool join(ft_transfer *t, const ft_transfer *next, int64_t grain_ns) {
    enum { MAX_GRAINS = 64 };
    if (t->src != next->src || t->dst != next->dst || t->flags != next->flags || next->start_ns < t->start_ns ||
        next->start_ns - t->end_ns >= grain_ns || (next->end_ns - t->start_ns) / MAX_GRAINS >= grain_ns ||
        (uint64_t)t->packets + next->packets > INT32_MAX)
        return false;
    if (next->end_ns > t->end_ns) t->end_ns = next->end_ns;
    t->wire_bytes += next->wire_bytes;
    t->payload_bytes += next->payload_bytes;
    t->packets += next->packets;
    t->samples += next->samples;
    if (next->smallest_packet < t->smallest_packet) t->smallest_packet = next->smallest_packet;
    if (next->largest_packet > t->largest_packet) t->largest_packet = next->largest_packet, t->full_packets = 0;
    if (next->largest_packet == t->largest_packet) t->full_packets += next->full_packets;
    t->sequence_first = t->sequence_end = 0;
    return true;
}

ft_status ft_join_transfers(ft_trace *trace, ft_grain *grain, void *context, ft_error *err) {
    ft_map numbers = {0};
    link_state *links = NULL;
    size_t capacity = 0, kept = 0;
    bool room = true;
    for (size_t i = 0; i < trace->count; i++) {
        const ft_transfer *t = &trace->transfers[i];
        const uint32_t fresh = (uint32_t)numbers.count;
        const uint64_t key = ft_pair_key(t->src, t->dst) ^ (uint64_t)(t->flags & FT_TRANSFER_CONTROL) << 63;
        const uint32_t number =
            room && FT_RESERVE(links, capacity, fresh + 1) ? ft_map_intern(&numbers, key, fresh) : FT_NONE;
        room = number != FT_NONE;
        if (room && number == fresh)
            links[number].grain_ns = grain(context, t);
        else if (room && join(&trace->transfers[links[number].latest], t, links[number].grain_ns))
            continue;
        if (room) links[number].latest = kept;
        trace->transfers[kept++] = *t;
    }
    trace->count = kept;
    trace->finished = false;
    free(links);
    ft_map_clear(&numbers);
    return room ? FT_OK : ft_out_of_memory(err);
}

ft_status ft_drop_unused_hosts(ft_trace *trace, ft_error *err) {
    uint32_t *marks = calloc(trace->host_count + 1, sizeof *marks);
    if (!marks) return ft_out_of_memory(err);
    ft_trace_mark_hosts(trace, marks);
    const ft_status status = ft_trace_keep_hosts(trace, marks, err);
    free(marks);
    return status;
}
