/* FRONT (Gong and Wang, 2020) hides the start of a web page. A job repeats itself long after that, so this is a
 * negative control: a measure of leakage that it improves is measuring the wrong thing. */
#include "sim/defense/defense.h"

enum { PACKETS, MIN, MAX };

typedef struct {
    double left;     /* packets */
    double window_s; /* the scale of their Rayleigh distribution */
    double hazard;   /* -log of its upper tail at the last packet */
} padder;

/* Draws the time of the earliest remaining packet, so that no list of times is needed. */
static void wait(ft_stage *stage, uint32_t path) {
    padder *p = (padder *)stage->state + path;
    if (p->left == 0) return;
    p->hazard -= log(1 - ft_random_uniform(&stage->random)) / p->left--;
    ft_wake_at(stage, path, ft_ns_of(p->window_s * sqrt(2 * p->hazard)));
}

static void start(ft_stage *stage) {
    const ft_argument *a = stage->arguments;
    const ft_plan *plan = stage->plan;
    if (!ft_expect_transfers(stage, (double)plan->paths.count * a[PACKETS].number / 2)) return;
    padder *all = stage->state = FT_NEW(plan->arena, padder, plan->paths.count);
    for (uint32_t path = 0; path < plan->paths.count; path++) {
        all[path].left = 1 + (double)ft_random_below(&stage->random, (uint64_t)a[PACKETS].number);
        all[path].window_s = a[MIN].number + (a[MAX].number - a[MIN].number) * ft_random_uniform(&stage->random);
        wait(stage, path);
    }
}

static void wake(ft_stage *stage, uint32_t path, int64_t now_ns) {
    if (!ft_job_is_running(stage, now_ns)) return;
    ft_pass_dummy(stage, path, now_ns, now_ns, stage->mtu_bytes);
    wait(stage, path);
}

const ft_defense_kind ft_defense_front = {
    .name = "front",
    .family = "padding",
    .summary = "adds dummy packets near the start (FRONT); a negative control",
    .parameters = {[PACKETS] = {"packets", "3000", "the most on one pair of hosts", FT_A_COUNT(1e9)},
                   [MIN] = {"min", "1s", "they peak at a random time from this", FT_A_TIME},
                   [MAX] = {"max", "14s", "to this", FT_A_TIME}},
    .place = FT_PLACE_PATH,
    .pads = true,
    .start = start,
    .wake = wake,
};
