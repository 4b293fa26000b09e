/* Fewer synchronisations, as in local SGD: replicas average after some steps only. */
#include "sim/defense/application.h"

enum { EVERY };

static void prepare(ft_stage *stage) {
    if (!ft_require_traffic(stage, FT_AVERAGES, "replicas that average their gradients")) return;
    ft_plan *plan = stage->plan;
    const uint32_t every = (uint32_t)stage->arguments[EVERY].number;
    if (every > plan->step_count) {
        ft_refuse(stage, FT_ERR_FORMAT, "sync:every=%u needs that many steps, and the trace has %zu", every,
                  plan->step_count);
        return;
    }
    if (every > 1) ft_fuse_buckets(stage); /* weights can be averaged only once the step is over */
    FT_EACH (p, plan->pieces)
        if (ft_carries(plan, p, FT_AVERAGES) && (p->step + 1) % every) p->scale = 0;
    plan->cycle_steps = every;
    ft_remark(stage->notes, "the cost is that of a step, and leaves out any further steps to converge");
}

const ft_defense_kind ft_defense_sync = {
    .name = "sync",
    .family = "application",
    .summary = "averages the replicas only once in several steps (local SGD)",
    .parameters = {[EVERY] = {"every", "4", "that many steps", FT_A_COUNT(1e6)}},
    .place = FT_PLACE_APPLICATION,
    .deploy = {.over_tcp = FT_DEPLOY_TORCH, .over_rdma = FT_DEPLOY_TORCH, .needs_replicas = true},
    .prepare = prepare,
};
