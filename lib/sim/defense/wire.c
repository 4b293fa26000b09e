/* Builds the defended trace, with nothing in it that an observer would not see. */
#include "sim/defense/replay.h"

#include "trace/fold.h"

static void add(ft_stage *stage, ft_transfer t) {
    ft_replay *r = stage->replay;
    t.start_ns += r->plan.origin_ns;
    t.end_ns += r->plan.origin_ns;
    if (ft_expect_transfers(stage, (double)r->wire.trace->count + 1) && ft_trace_add(r->wire.trace, &t, NULL) != FT_OK)
        ft_arena_require(&r->arena, NULL);
}

/* A tunnel has one flow. Its number lies past those of the trace, which has no more flows than transfers. */
static void enclose(const ft_replay *r, ft_transfer *t, uint32_t tunnel) {
    t->flow = (uint32_t)ft_trace_count(r->plan.trace) + tunnel;
    t->sequence_first = t->sequence_end = 0;
    t->tap = 0;
}

/* Trains in a tunnel are joined as the reader of a capture would join them, so that their borders do not show. */
static bool join_to(const ft_replay *r, ft_transfer *open, ft_transfer t) {
    t.start_ns += r->plan.origin_ns;
    t.end_ns += r->plan.origin_ns;
    return ft_transfer_try_join(open, &t, FT_FINEST_BOUNDS);
}

void ft_wire_put(ft_stage *stage, ft_packet_train train) {
    ft_replay *r = stage->replay;
    ft_transfer *t = &train.transfer;
    if (r->wire.padded) {
        if (t->packets == 0) ft_refill(stage, t, (double)t->wire_bytes, stage->mtu_bytes);
        /* Padding hides what a packet is for, but not that it is tiny. */
        t->flags = FT_TRANSFER_PADDED | (t->largest_packet <= FT_TINY_BYTES ? FT_TRANSFER_CONTROL : 0);
        t->payload_bytes = t->samples = 0;
    }
    r->wire.bytes += (double)t->wire_bytes;
    r->wire.path_bytes[train.path] += (double)t->wire_bytes;
    if (r->wire.padded || r->wire.tunnelled) {
        enclose(r, t, train.path);
        size_t *open = &r->wire.open[train.path][!ft_is_data(t)];
        if (*open && join_to(r, &r->wire.trace->transfers[*open - 1], *t)) return;
        *open = r->wire.trace->count + 1;
    }
    add(stage, *t);
}

void ft_show_packets(ft_stage *stage, uint32_t path, int64_t start_ns, int64_t end_ns, uint32_t packets,
                     uint16_t frame_bytes) {
    ft_replay *r = stage->replay;
    ft_transfer t = {.start_ns = start_ns,
                     .end_ns = end_ns,
                     .wire_bytes = (uint64_t)packets * frame_bytes,
                     .src = r->plan.paths.at[path].src,
                     .dst = r->plan.paths.at[path].dst,
                     .packets = packets,
                     .full_packets = packets,
                     .largest_packet = frame_bytes,
                     .smallest_packet = frame_bytes,
                     .flags = FT_TRANSFER_PADDED};
    enclose(r, &t, path);
    r->wire.bytes += (double)t.wire_bytes;
    r->wire.path_bytes[path] += (double)t.wire_bytes;
    add(stage, t);
}

void ft_wire_open(ft_replay *r) {
    r->wire.open = ft_arena_take(&r->arena, r->plan.paths.count, sizeof *r->wire.open);
    r->wire.path_bytes = FT_NEW(&r->arena, double, r->plan.paths.count);
    r->wire.trace = ft_arena_require(&r->arena, ft_trace_new());
    for (uint32_t i = 0, host; i < r->plan.host_count; i++)
        if (ft_trace_host(r->wire.trace, ft_trace_host_name(r->plan.trace, i), &host, NULL) != FT_OK)
            ft_arena_require(&r->arena, NULL);
}

/* The totals are counted afresh, because those of the capture would give its length and its volume away. */
static void count_totals(const ft_replay *r) {
    ft_trace *trace = r->wire.trace;
    const ft_totals *before = ft_trace_totals(r->plan.trace);
    ft_totals *totals = &trace->totals;
    totals->has_packets = true;
    totals->origin = FT_ORIGIN_SIMULATED | (before->origin & FT_ORIGIN_GENERATED ? before->origin : 0);
    for (size_t i = 0; i < trace->count; i++) {
        totals->packets += trace->transfers[i].packets;
        totals->wire_bytes += trace->transfers[i].wire_bytes;
        totals->has_packets &= trace->transfers[i].packets > 0;
    }
    if (!r->wire.padded && !r->wire.tunnelled && before->packets)
        totals->rdma_packets =
            (uint64_t)((double)before->rdma_packets / (double)before->packets * (double)totals->packets);
}

void ft_wire_close(ft_replay *r) {
    FT_EACH (index, r->plan.left_alone)
        if (ft_trace_add(r->wire.trace, &r->plan.trace->transfers[*index], NULL) != FT_OK)
            ft_arena_require(&r->arena, NULL);
    count_totals(r);
    if (ft_trace_finish(r->wire.trace, NULL) != FT_OK) ft_arena_require(&r->arena, NULL);
}
