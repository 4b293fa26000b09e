/* A constant rate, as in BuFLO (Dyer et al., 2012) and IP-TFS (RFC 9347).
 *
 * Unlike BuFLO it has no minimum duration, because a training job runs for long. */
#include "sim/defense/timetable.h"

enum { RATE, SIZE, PER };
enum { PER_PAIR, PER_HOST };

static ft_timetable timetable(const ft_argument *a, uint16_t frame_bytes, int size_class) {
    (void)size_class;
    return ft_steady_timetable(a[RATE].number, frame_bytes, a[PER].word == PER_HOST);
}

static void start(ft_stage *stage) {
    ft_timetable_start(stage, timetable(stage->arguments, ft_frame_argument(stage, SIZE), 0));
}

const ft_defense_kind ft_defense_constant = {
    .name = "constant",
    .family = "shaping",
    .summary = "equal packets at one rate from the job's first byte to its last (BuFLO, IP-TFS)",
    .parameters = {[RATE] = {"rate", NULL, "the rate on the wire, such as 700Mbit", FT_A_RATE},
                   [SIZE] = {"size", "mtu", "the size of each packet", FT_A_FRAME},
                   [PER] = {"per", "pair", "what has that rate: each ordered pair of hosts, or each host's port",
                            .words = "pair|host"}},
    .place = FT_PLACE_WIRE,
    .deploy = {.over_tcp = FT_DEPLOY_SHAPER, .over_rdma = FT_DEPLOY_GATEWAY},
    .pads = true,
    .start = start,
    .pass = ft_timetable_pass,
    .finish = ft_timetable_finish,
    .timetable = timetable,
};
