/* The finite rate of each host's port, in both directions.
 *
 * A port is two buckets, one for its peak rate and one for the rate that it sustains. Where the rates are estimated,
 * they are deep enough that the trace passes unchanged. */
#include "sim/defense/bucket.h"
#include "sim/defense/replay.h"

typedef struct {
    ft_bucket *peak,
        *sustained; /* by host; `sustained` is NULL unless the trace shows links that hold to a lower rate */
} ports;

static uint32_t host_at(const ft_stage *stage, const ft_transfer *t) {
    return stage->kind == &ft_link_out ? t->src : t->dst;
}

/* Makes each port's bucket as deep as that port's longest backlog in the trace. */
static ft_bucket *fit_buckets(const ft_stage *stage, double rate) {
    const ft_plan *plan = stage->plan;
    ft_bucket *buckets = ft_buckets_new(plan, rate, FT_CREDIT_BYTES + rate * FT_RESOLUTION_S);
    double *busy_until_ns = FT_NEW(plan->arena, double, plan->host_count);
    FT_EACH (p, plan->pieces) {
        const ft_transfer *t = &p->transfer;
        ft_bucket *b = &buckets[host_at(stage, t)];
        double *until_ns = &busy_until_ns[host_at(stage, t)];
        const double takes_ns = (double)t->wire_bytes * b->ns_each_byte;
        *until_ns = fmax(*until_ns, (double)t->start_ns) + takes_ns;
        const double first_ns = *until_ns - takes_ns * (t->packets ? 1 - 1.0 / t->packets : 1);
        b->depth_ns = fmax(b->depth_ns, 1 + fmax(*until_ns - (double)t->end_ns, first_ns - (double)t->start_ns));
    }
    return buckets;
}

static void start(ft_stage *stage) {
    const double rate = stage->cost->link_bits_each_s / 8, peak = stage->cost->link_peak_bits_each_s / 8;
    ports *all = stage->state = FT_NEW(stage->plan->arena, ports, 1);
    all->peak = ft_buckets_new(stage->plan, peak, FT_OFFLOAD_BYTES + peak * FT_RESOLUTION_S);
    if (stage->cost->link_rate_estimated && stage->replay->capacity.shaped) all->sustained = fit_buckets(stage, rate);
}

/* A timetable has a sender's port to itself, but not a receiver's. */
static void pass(ft_stage *stage, ft_packet_train train) {
    const ports *all = stage->state;
    const uint32_t host = host_at(stage, &train.transfer);
    if (!stage->replay->wire.timetabled || stage->kind == &ft_link_in) {
        if (all->sustained) ft_bucket_take(&all->sustained[host], &train.transfer);
        ft_bucket_take(&all->peak[host], &train.transfer);
    }
    ft_pass_on(stage, train);
}

const ft_defense_kind ft_link_out = {.name = "the defense", .start = start, .pass = pass};
const ft_defense_kind ft_link_in = {.name = "the defense", .start = start, .pass = pass};

void ft_claim_ports(ft_stage *stage, double bits_each_s) {
    stage->replay->capacity.shaped &= bits_each_s < stage->cost->link_bits_each_s;
}
