/* Tamaraw (Cai et al., 2014): a constant rate that also hides where within a round the job ends.
 *
 * It rounds the time up, where the published design rounds the number of packets. */
#include "sim/defense/timetable.h"

enum { RATE, ROUND, SIZE };

static ft_timetable timetable(const ft_argument *a, uint16_t frame_bytes, int size_class) {
    (void)size_class;
    ft_timetable t = ft_steady_timetable(a[RATE].number, frame_bytes, false);
    t.multiple_ns = 1e9 * a[ROUND].number;
    return t;
}

static void start(ft_stage *stage) {
    ft_timetable_start(stage, timetable(stage->arguments, ft_frame_argument(stage, SIZE), 0));
}

const ft_defense_kind ft_defense_tamaraw = {
    .name = "tamaraw",
    .family = "shaping",
    .summary = "a constant rate, with the length of the run rounded up (Tamaraw)",
    .parameters = {[RATE] = {"rate", NULL, "the rate of each pair of hosts, such as 700Mbit", FT_A_RATE},
                   [ROUND] = {"round", "10s", "the run lasts a multiple of this", FT_A_TIME},
                   [SIZE] = {"size", "mtu", "the size of each packet", FT_A_FRAME}},
    .place = FT_PLACE_WIRE,
    .deploy = {.over_tcp = FT_DEPLOY_SHAPER, .over_rdma = FT_DEPLOY_GATEWAY},
    .pads = true,
    .start = start,
    .pass = ft_timetable_pass,
    .finish = ft_timetable_finish,
    .timetable = timetable,
};
