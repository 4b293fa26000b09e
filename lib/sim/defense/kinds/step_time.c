/* A fixed step time: each host sleeps until the period is over. A step that takes longer still shows. */
#include "base/units.h"
#include "sim/defense/application.h"

enum { PERIOD };

typedef struct {
    ft_piece *first; /* message of its current step */
    bool has_data;   /* in that step */
    int64_t lead_ns; /* from the first message to the first data, in the step before */
} sender;

/* Spaces the first data of each step one period apart. The host sleeps before the control messages that announce
 * that data, or they would reveal the real step time. */
static void prepare(ft_stage *stage) {
    if (!ft_require_traffic(stage, FT_ANY_TRAFFIC, "traffic between its hosts")) return;
    const ft_plan *plan = stage->plan;
    const double period_s = stage->arguments[PERIOD].number;
    if (period_s < plan->job->period_s.value)
        ft_remark(stage->notes,
                  "step-time cannot shorten a step, and this job's take %s; the PyTorch hooks would make each "
                  "wait for a multiple of the period, which this cost leaves out",
                  ft_show_seconds(plan->job->period_s.value).text);
    sender *senders = FT_NEW(plan->arena, sender, plan->host_count);
    FT_EACH (p, plan->pieces) {
        sender *s = &senders[p->transfer.src];
        if (!ft_carries(plan, p, FT_ANY_TRAFFIC) || ft_is_acknowledgement(&p->transfer)) continue;
        if (!s->first || s->first->step != p->step) *s = (sender){p, false, s->lead_ns};
        if (s->has_data || !ft_is_data(&p->transfer)) continue;
        int64_t lead_ns = p->transfer.start_ns - s->first->transfer.start_ns;
        s->first->spacing_ns = ft_later(1, ft_ns_of(period_s) + s->lead_ns - lead_ns);
        *s = (sender){s->first, true, lead_ns};
    }
}

const ft_defense_kind ft_defense_step_time = {
    .name = "step-time",
    .family = "application",
    .summary = "makes every step last at least a fixed time",
    .parameters = {[PERIOD] = {"period", NULL, "that time, such as 500ms", FT_A_TIME}},
    .place = FT_PLACE_APPLICATION,
    .deploy = {.over_tcp = FT_DEPLOY_TORCH, .over_rdma = FT_DEPLOY_TORCH},
    .prepare = prepare,
};
