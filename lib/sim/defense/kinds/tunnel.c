/* An ESP tunnel between each pair of hosts. The network's MTU is taken to have room for its headers. */
#include "sim/defense/defense.h"

static uint16_t wrapped(uint16_t frame_bytes) { return (uint16_t)fmin(UINT16_MAX, frame_bytes + FT_TUNNEL_BYTES); }

static void prepare(ft_stage *stage) { stage->mtu_bytes = wrapped(stage->mtu_bytes); }

/* An observer can still work out the length of the plaintext, which now has the inner headers in it. */
static void pass(ft_stage *stage, ft_packet_train train) {
    ft_transfer *t = &train.transfer;
    if (t->packets == 0) ft_refill(stage, t, (double)t->wire_bytes, stage->mtu_bytes - FT_TUNNEL_BYTES);
    const uint64_t ethernet_bytes = (uint64_t)t->packets * FT_ETHERNET_BYTES;
    t->payload_bytes = t->wire_bytes > ethernet_bytes ? t->wire_bytes - ethernet_bytes : 0;
    t->wire_bytes += (uint64_t)t->packets * FT_TUNNEL_BYTES;
    t->largest_packet = wrapped(t->largest_packet);
    t->smallest_packet = wrapped(t->smallest_packet);
    t->flags = FT_TRANSFER_ENCRYPTED | (t->flags & FT_TRANSFER_CONTROL);
    t->samples = 0;
    ft_pass_on(stage, train);
}

const ft_defense_kind ft_defense_tunnel = {
    .name = "tunnel",
    .family = "structure",
    .summary = "encrypts all flows of a pair of hosts as one, without padding",
    .place = FT_PLACE_PATH,
    .encrypts = true,
    .prepare = prepare,
    .pass = pass,
};
