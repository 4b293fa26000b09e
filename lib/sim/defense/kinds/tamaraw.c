/* Tamaraw (Cai et al., 2014): a constant rate that also hides where within a round the job ends.
 *
 * It rounds the time up, where the published design rounds the number of packets. */
#include "sim/defense/timetable.h"

enum { RATE, ROUND, SIZE };

static void start(ft_stage *stage) {
    ft_timetable t = ft_steady_timetable(stage->arguments[RATE].number, ft_frame_argument(stage, SIZE), false);
    t.multiple_ns = 1e9 * stage->arguments[ROUND].number;
    ft_timetable_start(stage, t);
}

const ft_defense_kind ft_defense_tamaraw = {
    .name = "tamaraw",
    .family = "shaping",
    .summary = "a constant rate, with the length of the run rounded up (Tamaraw)",
    .parameters = {[RATE] = {"rate", NULL, "the rate of each pair of hosts, such as 700Mbit", FT_A_RATE},
                   [ROUND] = {"round", "10s", "the run lasts a multiple of this", FT_A_TIME},
                   [SIZE] = {"size", "mtu", "the size of each packet", FT_A_FRAME}},
    .place = FT_PLACE_WIRE,
    .pads = true,
    .start = start,
    .pass = ft_timetable_pass,
    .finish = ft_timetable_finish,
};
