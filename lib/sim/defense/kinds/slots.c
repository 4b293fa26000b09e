/* Fixed slots, after Pacer (Mehta et al., 2022). The job gets one of a few schedules, and only that choice shows.
 *
 * Pacer chooses a schedule from public information alone. Here the choice follows the traffic, and so it leaks. */
#include "base/units.h"
#include "sim/defense/timetable.h"

enum { PERIOD, BYTES, CLASSES, DUTY, SIZE };

/* A job that computes half of the time needs twice its mean rate while it sends. */
static const double HEADROOM = 2;

static double busiest_bytes_each_s(const ft_plan *plan) {
    double *bytes = FT_NEW(plan->arena, double, plan->paths.count), most = 0;
    FT_EACH (p, plan->pieces)
        if (p->scale > 0) most = fmax(most, bytes[p->path] += (double)p->transfer.wire_bytes);
    return most / fmax(1e-9, ft_seconds_of(plan->duration_ns));
}

static ft_timetable timetable(const ft_argument *a, uint16_t frame_bytes, int size_class) {
    return (ft_timetable){.slot_ns = 1e9 * a[PERIOD].number,
                          .slot_packets = ceil(ldexp(a[BYTES].number, size_class) / frame_bytes),
                          .busy_share = a[DUTY].number,
                          .frame_bytes = frame_bytes,
                          .other_classes = a[CLASSES].number - 1};
}

static void start(ft_stage *stage) {
    const ft_argument *a = stage->arguments;
    const double wanted = HEADROOM * busiest_bytes_each_s(stage->plan) * a[PERIOD].number;
    int doublings = 0;
    while (doublings + 1 < a[CLASSES].number && ldexp(a[BYTES].number, doublings) < wanted) doublings++;
    const double bytes = ldexp(a[BYTES].number, doublings);
    if (a[CLASSES].number > 1)
        ft_remark(stage->notes, "slots takes class %d of %.0f, %s a slot; the choice leaks up to %.1f bits",
                  doublings + 1, a[CLASSES].number, ft_show_bytes(bytes).text, log2(a[CLASSES].number));
    ft_timetable_start(stage, timetable(a, ft_frame_argument(stage, SIZE), doublings));
}

const ft_defense_kind ft_defense_slots = {
    .name = "slots",
    .family = "shaping",
    .summary = "the same bytes in every slot, from a small set of classes (Pacer)",
    .parameters = {[PERIOD] = {"period", "10ms", "from one slot to the next", FT_A_TIME},
                   [BYTES] = {"bytes", "256KiB", "of a slot on one pair of hosts, in the smallest class", FT_A_SIZE},
                   [CLASSES] = {"classes", "4", "each has twice the bytes of the last", FT_A_COUNT(32)},
                   [DUTY] = {"duty", "50%", "the share of a period that its packets take", .unit = FT_UNIT_SHARE,
                             .min = 0.001, .max = 1},
                   [SIZE] = {"size", "mtu", "the size of each packet", FT_A_FRAME}},
    .place = FT_PLACE_WIRE,
    .deploy = {.over_tcp = FT_DEPLOY_SHAPER, .over_rdma = FT_DEPLOY_GATEWAY},
    .pads = true,
    .start = start,
    .pass = ft_timetable_pass,
    .finish = ft_timetable_finish,
    .timetable = timetable,
};
