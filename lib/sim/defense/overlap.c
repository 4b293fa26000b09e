/* Decides which transfers overlap with computing. */
#include "sim/defense/plan.h"

#include "base/stats.h"
#include "trace/gloo.h"

#include <string.h>

/* Gloo announces every message with a header of its own. It is the library of jobs that run on CPUs. */
bool ft_runs_on_gloo(const ft_plan *plan) {
    ft_gloo_votes votes = {0};
    FT_EACH (p, plan->pieces)
        if (!ft_is_data(&p->transfer) && !ft_is_acknowledgement(&p->transfer))
            ft_gloo_vote(&votes, p->transfer.payload_bytes);
    return ft_is_gloo(votes);
}

/* FSDP without resharding moves the bytes of ZeRO's second stage too, but a layer at a time. */
bool ft_shards_only_optimizer(const ft_job *job) {
    const ft_parallelism *p = job->parallelism;
    return (p->zero_stage == 1 || p->zero_stage == 2) && p->variant && strncmp(p->variant, "ZeRO", 4) == 0;
}

/* Gradient buckets leave the links silent for the forward pass, which is a quarter of the computing or more. A job
 * without such a silence communicates in its forward pass, whatever the analysis took it for. */
static bool has_silent_forward_pass(const ft_plan *plan) {
    static const double MIN_FORWARD = 0.2; /* of all the silence in a step */
    double *shares = FT_NEW(plan->arena, double, plan->step_count);
    const ft_piece *p = plan->pieces.at, *end = p + plan->pieces.count;
    int64_t busy_until_ns = 0;
    for (size_t step = 0; step < plan->step_count; step++) {
        const int64_t end_ns = ft_plan_time_ns(plan, ft_job_step(plan->job, step)->end_s);
        double longest_ns = 0, all_ns = 0;
        for (; p < end && p->transfer.start_ns < end_ns; p++) {
            if (!ft_is_data(&p->transfer) || plan->paths.at[p->path].traffic_kind == FT_TRAFFIC_OUTSIDE) continue;
            const int64_t silence_ns = p->transfer.start_ns - busy_until_ns;
            busy_until_ns = ft_later(busy_until_ns, p->transfer.end_ns);
            if (silence_ns <= plan->reaction_ns) continue;
            longest_ns = fmax(longest_ns, (double)silence_ns);
            all_ns += (double)silence_ns;
        }
        shares[step] = all_ns > 0 ? longest_ns / all_ns : 1;
    }
    return ft_median(shares, plan->step_count) >= MIN_FORWARD;
}

/* Returns the kinds of traffic that overlap with computing, as a bit mask. Gradient buckets are reduced during the
 * backward pass, under DDP and the first two stages of ZeRO. FSDP overlaps its collectives only on GPUs, which have
 * streams for that. The job blocks on all other traffic. */
static unsigned overlapped_kinds(const ft_plan *plan, ft_overlap_model overlap) {
    if (plan->step_count == 0 || overlap == FT_OVERLAP_NONE) return 0;
    if (overlap == FT_OVERLAP_FULL) return ~0U;
    const bool on_gloo = ft_runs_on_gloo(plan);
    if (on_gloo && ft_is_data_parallel(plan->job) && !has_silent_forward_pass(plan)) return 0;
    const unsigned shards = ft_shards_only_optimizer(plan->job) || !on_gloo;
    return 1U << FT_TRAFFIC_GRADIENTS | shards << FT_TRAFFIC_SHARDS;
}

/* The job waits for other hosts while it starts and while it writes a checkpoint. Pieces come in order of time, so
 * `phase` only moves on. */
static bool waits_for_outside(const ft_plan *plan, int64_t time_ns, size_t *phase) {
    const ft_phase *p;
    while ((p = ft_job_phase(plan->job, *phase)) && ft_plan_time_ns(plan, p->end_s) < time_ns) ++*phase;
    return !p ? plan->step_count == 0 : p->phase != FT_PHASE_TRAIN || plan->step_count == 0;
}

void ft_plan_overlap(ft_plan *plan, ft_overlap_model overlap) {
    const unsigned overlapped = overlapped_kinds(plan, overlap);
    size_t phase = 0;
    FT_EACH (p, plan->pieces) {
        ft_traffic_kind traffic_kind = plan->paths.at[p->path].traffic_kind;
        if (traffic_kind == FT_TRAFFIC_OUTSIDE)
            p->overlap_class =
                waits_for_outside(plan, p->transfer.start_ns, &phase) ? FT_CLASS_BLOCKING : FT_CLASS_BACKGROUND;
        else
            p->overlap_class = overlapped >> traffic_kind & 1 ? FT_CLASS_OVERLAPPED : FT_CLASS_BLOCKING;
    }
}
