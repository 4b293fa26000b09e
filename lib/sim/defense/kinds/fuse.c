/* Fused buckets: no gradient leaves before the last is computed. That hides the buckets, and ends their overlap. */
#include "sim/defense/application.h"

typedef struct {
    uint32_t step;
    int64_t busy_until_ns, last_bucket_ns;
} sender;

static void prepare(ft_stage *stage) {
    if (!ft_require_traffic(stage, FT_BUCKETS, "gradient buckets between replicas")) return;
    const ft_plan *plan = stage->plan;
    sender *senders = FT_NEW(plan->arena, sender, plan->host_count);
    FT_EACH (p, plan->pieces) { /* first, the start of the bucket that each piece of data is in */
        sender *s = &senders[p->transfer.src];
        if (!ft_carries(plan, p, FT_BUCKETS) || !ft_is_data(&p->transfer)) continue;
        if (p->transfer.start_ns - s->busy_until_ns > plan->reaction_ns) s->last_bucket_ns = p->transfer.start_ns;
        s->busy_until_ns = ft_later(s->busy_until_ns, p->transfer.end_ns);
        p->due_ns = s->last_bucket_ns;
    }
    for (uint32_t host = 0; host < plan->host_count; host++) senders[host].step = FT_NONE;
    for (size_t i = plan->pieces.count; i-- > 0;) { /* then, from the end, that of its step's last bucket */
        ft_piece *p = &plan->pieces.at[i];
        sender *s = &senders[p->transfer.src];
        if (!ft_carries(plan, p, FT_BUCKETS) || ft_is_acknowledgement(&p->transfer)) continue;
        if (s->step != p->step && ft_is_data(&p->transfer)) *s = (sender){.step = p->step, .last_bucket_ns = p->due_ns};
        if (s->step == p->step) p->due_ns = s->last_bucket_ns;
        p->overlap_class = FT_CLASS_OVERLAPPED;
    }
}

const ft_defense_kind ft_defense_fuse = {
    .name = "fuse",
    .family = "application",
    .summary = "sends all of a step's gradient buckets together, after the backward pass",
    .place = FT_PLACE_APPLICATION,
    .prepare = prepare,
};
