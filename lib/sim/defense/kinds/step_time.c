/* A fixed step time: each step's exchange starts on a tick. A late step waits for the next one, which still shows. */
#include "sim/defense/application.h"

enum { PERIOD };

/* By step: when its exchange of data began in the capture, or -1. Replicas exchange nothing until the
 * slowest is ready. Under other strategies, such as a pipeline, one host begins the step and the others follow. */
static const int64_t *find_exchanges(const ft_plan *plan) {
    int64_t *exchanges_ns = FT_NEW(plan->arena, int64_t, plan->step_count);
    uint32_t *begun_steps = FT_NEW(plan->arena, uint32_t, plan->host_count);
    for (size_t step = 0; step < plan->step_count; step++) exchanges_ns[step] = -1;
    FT_EACH (p, plan->pieces) {
        uint32_t *begun = &begun_steps[p->transfer.src];
        if (!ft_carries(plan, p, FT_ANY_TRAFFIC) || !ft_is_data(&p->transfer) || p->step < *begun) continue;
        *begun = p->step + 1;
        if (exchanges_ns[p->step] < 0 || ft_is_data_parallel(plan->job)) exchanges_ns[p->step] = p->transfer.start_ns;
    }
    return exchanges_ns;
}

/* Puts each step's exchange on a tick. A host sleeps before the control messages that announce its data, or they would
 * reveal the real step time. */
static void prepare(ft_stage *stage) {
    if (!ft_require_traffic(stage, FT_ANY_TRAFFIC, "traffic between its hosts")) return;
    ft_plan *plan = stage->plan;
    const int64_t *exchanges_ns = find_exchanges(plan), *first_ns = exchanges_ns;
    while (*first_ns < 0) first_ns++;
    plan->ticks = (ft_ticks){*first_ns, ft_ns_of(stage->arguments[PERIOD].number)};
    uint32_t *begun_steps = FT_NEW(plan->arena, uint32_t, plan->host_count);
    FT_EACH (p, plan->pieces) {
        uint32_t *begun = &begun_steps[p->transfer.src];
        if (!ft_carries(plan, p, FT_ANY_TRAFFIC) || ft_is_acknowledgement(&p->transfer) || p->step < *begun) continue;
        *begun = p->step + 1;
        p->lead_ns = exchanges_ns[p->step] - p->transfer.start_ns;
    }
}

const ft_defense_kind ft_defense_step_time = {
    .name = "step-time",
    .family = "application",
    .summary = "makes every step last a fixed time, or a multiple of it",
    .parameters = {[PERIOD] = {"period", NULL, "that time, such as 500ms", FT_A_TIME}},
    .place = FT_PLACE_APPLICATION,
    .deploy = {.over_tcp = FT_DEPLOY_TORCH, .over_rdma = FT_DEPLOY_TORCH},
    .prepare = prepare,
};
