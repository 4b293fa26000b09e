#include "sim/defense/application.h"

#include "sim/defense/capacity.h"

bool ft_require_traffic(ft_stage *stage, unsigned kinds, const char *what) {
    const ft_plan *plan = stage->plan;
    FT_EACH (p, plan->pieces)
        if (ft_carries(plan, p, kinds) && ft_is_data(&p->transfer)) return true;
    if (plan->step_count == 0)
        ft_refuse(stage, FT_ERR_FORMAT, "%s changes a job's steps, and none are known in this trace",
                  stage->kind->name);
    else
        ft_refuse(stage, FT_ERR_FORMAT, "%s needs %s, and this job (%s parallelism) shows none", stage->kind->name,
                  what, ft_strategy_name(plan->job->parallelism->strategy));
    return false;
}

static void scale_bytes(ft_stage *stage, ft_transfer *t, double factor, uint16_t frame_bytes) {
    static const double MAX_BYTES = 1e18;
    double wire_bytes = fmin(MAX_BYTES, ceil((double)t->wire_bytes * factor));
    t->payload_bytes = (uint64_t)fmin(MAX_BYTES, round((double)t->payload_bytes * factor));
    t->sequence_first = t->sequence_end = 0;
    if (t->packets == 0)
        t->wire_bytes = t->payload_bytes;
    else
        ft_refill(stage, t, wire_bytes, frame_bytes);
}

/* Acknowledgements are scaled with the data. Other control messages stay as they are. */
void ft_scale_model_state(ft_stage *stage, double factor) {
    FT_EACH (p, stage->plan->pieces) {
        ft_transfer *t = &p->transfer;
        if (!ft_carries(stage->plan, p, FT_MODEL_STATE)) continue;
        if (ft_is_data(t)) {
            scale_bytes(stage, t, factor, stage->mtu_bytes);
            p->scale *= factor;
        } else if (ft_is_acknowledgement(t) && t->packets && t->largest_packet) {
            double packets = floor(t->packets * factor + ft_random_uniform(&stage->random));
            if (packets == 0) p->scale = 0;
            if (packets > 0) scale_bytes(stage, t, packets / t->packets, t->largest_packet);
        }
    }
}

typedef struct {
    uint32_t step;
    int64_t busy_until_ns, last_bucket_ns;
} sender;

/* A silence separates two buckets only if it is longer than the link needs for an offloaded frame. */
void ft_fuse_buckets(const ft_stage *stage) {
    const ft_plan *plan = stage->plan;
    const int64_t silence_ns =
        plan->reaction_ns + ft_ns_of(8.0 * FT_OFFLOAD_BYTES / stage->cost->link_peak_bits_each_s);
    sender *senders = FT_NEW(plan->arena, sender, plan->host_count);
    FT_EACH (p, plan->pieces) { /* first, the start of the bucket that each piece of data is in */
        sender *s = &senders[p->transfer.src];
        if (!ft_carries(plan, p, FT_BUCKETS) || !ft_is_data(&p->transfer)) continue;
        if (p->transfer.start_ns - s->busy_until_ns > silence_ns) s->last_bucket_ns = p->transfer.start_ns;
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
