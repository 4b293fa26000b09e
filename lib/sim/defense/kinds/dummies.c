/* Dummy bursts at random times. */
#include "sim/defense/kinds/pad.h"
#include "sim/defense/timetable.h"

enum { RATE, SIZE };

static double mean_gap_s(const ft_stage *stage) {
    return 8 * stage->arguments[SIZE].number / stage->arguments[RATE].number;
}

static double exponential(ft_stage *stage) { return -log(1 - ft_random_uniform(&stage->random)); }

static void wait(ft_stage *stage, uint32_t path, int64_t now_ns) {
    ft_wake_at(stage, path, ft_after(now_ns, ft_ns_of(mean_gap_s(stage) * exponential(stage))));
}

static void start(ft_stage *stage) {
    ft_claim_ports(stage, stage->arguments[RATE].number * ft_tunnels_on_a_port(stage->plan));
    const ft_plan *plan = stage->plan;
    if (!ft_expect_transfers(stage, (double)plan->paths.count * ft_seconds_of(plan->duration_ns) / mean_gap_s(stage)))
        return;
    for (uint32_t path = 0; path < plan->paths.count; path++) wait(stage, path, 0);
}

static void wake(ft_stage *stage, uint32_t path, int64_t now_ns) {
    if (!ft_job_is_running(stage, now_ns)) return;
    double bytes = ft_as_padded(stage, stage->arguments[SIZE].number * exponential(stage));
    ft_pass_dummy(stage, path, now_ns, ft_after(now_ns, ft_ns_of(8 * bytes / stage->cost->link_peak_bits_each_s)),
                  bytes);
    wait(stage, path, now_ns);
}

const ft_defense_kind ft_defense_dummies = {
    .name = "dummies",
    .family = "padding",
    .summary = "adds bursts of random size at random times to each pair of hosts",
    .parameters = {[RATE] = {"rate", NULL, "their mean rate on one pair, such as 50Mbit", FT_A_RATE},
                   [SIZE] = {"size", "256KiB", "their mean size", .unit = FT_UNIT_BYTES, .min = 1024, .max = 1e12}},
    .place = FT_PLACE_PATH,
    .pads = true,
    .start = start,
    .wake = wake,
};
