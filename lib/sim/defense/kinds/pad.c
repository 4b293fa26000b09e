/* Padding of packets. */
#include "sim/defense/kinds/pad.h"

#include "sim/defense/replay.h"

enum { SIZE };

typedef struct {
    uint16_t frame_bytes, incoming_mtu_bytes;
} padder;

static uint16_t round_up(double bytes, uint16_t frame_bytes) {
    return (uint16_t)fmin(UINT16_MAX, fmax(1, ceil(bytes / frame_bytes)) * frame_bytes);
}

static void prepare(ft_stage *stage) {
    padder *p = stage->state = FT_NEW(stage->plan->arena, padder, 1);
    *p = (padder){ft_frame_argument(stage, SIZE), stage->mtu_bytes};
    stage->mtu_bytes = round_up(stage->mtu_bytes, p->frame_bytes);
}

/* A transfer gives the size of its largest packets, and the mean size of the others. */
static void pass(ft_stage *stage, ft_packet_train train) {
    const padder *p = stage->state;
    ft_transfer *t = &train.transfer;
    if (t->packets == 0) ft_refill(stage, t, (double)t->wire_bytes, p->incoming_mtu_bytes);
    uint32_t others = t->packets - t->full_packets;
    double other_bytes = (double)t->wire_bytes - (double)t->full_packets * t->largest_packet;
    t->largest_packet = round_up(t->largest_packet, p->frame_bytes);
    t->smallest_packet = others ? round_up(other_bytes / others, p->frame_bytes) : t->largest_packet;
    t->wire_bytes = (uint64_t)t->full_packets * t->largest_packet + (uint64_t)others * t->smallest_packet;
    if (t->smallest_packet == t->largest_packet) t->full_packets = t->packets;
    t->flags = FT_TRANSFER_PADDED;
    ft_pass_on(stage, train);
}

double ft_as_padded(const ft_stage *stage, double bytes) {
    for (const ft_stage *earlier = stage->replay->stages; earlier < stage; earlier++)
        if (earlier->kind == &ft_defense_pad) return ft_in_full_packets(stage, bytes);
    return bytes;
}

const ft_defense_kind ft_defense_pad = {
    .name = "pad",
    .family = "padding",
    .summary = "pads each packet to a multiple of one size",
    .parameters = {[SIZE] = {"size", "mtu", "that size on the wire; mtu is the job's largest packet", FT_A_FRAME}},
    .place = FT_PLACE_PATH,
    .pads = true,
    .prepare = prepare,
    .pass = pass,
};
