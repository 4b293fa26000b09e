/* A sharded optimizer: the gradients are reduced, and the updated parameters are gathered once. ZeRO-1 and Megatron's
 * distributed optimizer reduce once a step, and ZeRO-2 for each micro-batch. */
#include "analysis/schemes/scheme.h"

static const ft_priors PRIORS = {
    .quiet = {0.01, 0.03, 0.08, 0.17, 0.21, 0.2, 0.3},
    .row = {0.45, 0.3, 0.21, 0.04},
    .broadcasts = 0.4,
    .saturates = 0.06,
};

/* Each micro-batch has a forward pass of its own. */
static const ft_priors ACCUMULATING = {
    .quiet = {0.3, 0.3, 0.2, 0.16, 0.03, 0.007, 0.003},
    .row = {0.35, 0.55, 0.05, 0.05},
    .broadcasts = 0.4,
    .saturates = 0.1,
};

/* DeepSpeed all-reduces. */
static const double BY_ALL_REDUCE = 0.35;

enum { MAX_REDUCTIONS = 32, STARTS_TRIED = 3, MIN_SYMMETRIC_BUCKETS = 3 };

static ft_layout layout_of(const ft_proposal *p, const ft_gradient_reduction *r, uint32_t reductions) {
    ft_layout layout = {reductions > 1 ? "ZeRO-2" : "ZeRO-1",
                        "the bytes divide exactly into reductions of the gradients and one gather of the parameters",
                        ft_reduction_share(r, p->backend, BY_ALL_REDUCE) * (reductions > 1 ? 0.25 / reductions : 0.75),
                        reductions > 1 ? &ACCUMULATING : &PRIORS,
                        .zero_stage = reductions > 1 ? 2 : 1,
                        .micro_batches = reductions > 1 ? reductions : 0};
    ft_lay_out_shards(&layout, r, 1, reductions);
    return layout;
}

static double wire_gathers(const ft_gradient_reduction *r) { return r->gathers * r->by_tree; }

/* Whether a pause could hold a micro-batch's forward pass. */
static bool is_long(const ft_profile *profile, double wait_s) { return wait_s > 0.25 * profile->bursts.at[0].wait_s; }

/* Proposes that the gather is one unbroken burst, after `ahead` of the reductions. `flags` is the gather's protocol
 * overhead relative to the reductions'. */
static void propose_gather_in_one_burst(const ft_proposal *p, const ft_gradient_reduction *r, uint32_t reductions,
                                        uint32_t ahead, double start, double flags) {
    const ft_profile *profile = &p->traffic->profile;
    const double gather = profile->bytes / (reductions * wire_gathers(r) + flags), nominal = gather * wire_gathers(r);
    const double slack = profile->slack + (p->backend->flags ? FT_FLAG_ROUNDING * gather : 0);
    const ft_burst *cut = ft_burst_near(profile, start + ahead * nominal, slack);
    if (!cut) return;
    const double reduce = nominal + remainder(cut->position - start - ahead * nominal, profile->bytes) / ahead;
    if (reductions > 1) { /* of two in a row, the second follows a forward pass */
        const ft_burst *next = ft_burst_near(profile, ahead > 1 ? start + reduce : start - reduce, slack);
        if (!next || !is_long(profile, next->wait_s)) return;
    }
    ft_call calls[MAX_REDUCTIONS + 1];
    for (uint32_t i = 0; i <= reductions; i++)
        calls[i] = i == ahead ? (ft_call){FT_OP_ALL_GATHER, gather, .after_compute = true}
                              : (ft_call){r->operation, reduce, .read = i == 0, .after_compute = true, .open = true};
    ft_layout layout = layout_of(p, r, reductions);
    layout.calls = (ft_calls){calls, reductions + 1};
    layout.begins_at = start;
    layout.share *= (start == 0 ? 0.7 : 0.15) * (flags == 1 ? 1 : 0.3) / reductions;
    if (r->by_tree == 1) layout.gradient_pass = ft_exactly(fmin(1, flags) * reduce / r->passes / profile->bytes);
    ft_submit(p, &layout);
}

/* Proposes a symmetric step: buckets are gathered during the forward pass, and reduced in the opposite order. The
 * longest pause lies between the two, at the end of the profile. Or the buckets are gathered after the optimizer, in
 * either order. */
static void propose_symmetric_step(const ft_proposal *p, const ft_gradient_reduction *r, ft_bursts bursts,
                                   size_t first) {
    const size_t count = bursts.count - first;
    const void *mark = p->scratch->last;
    ft_call *calls = FT_ROOM(p->scratch, ft_call, 2 * count);
    for (size_t i = 0; i < count; i++) {
        calls[i] = (ft_call){FT_OP_ALL_GATHER, bursts.at[first + i].bytes, .read = true};
        calls[2 * count - 1 - i] = (ft_call){r->operation, calls[i].bytes * wire_gathers(r), .after_compute = true};
        calls[i].after_compute = true;
    }
    ft_layout layout = layout_of(p, r, 1);
    layout.evidence = "buckets are gathered under the forward pass, and reduced in the opposite order";
    layout.calls = (ft_calls){calls, 2 * count};
    layout.begins_at = bursts.at[first].position;
    layout.starts_step = true;
    layout.buckets = (uint32_t)count;
    const double share = layout.share;
    layout.share = share * (r->operation == FT_OP_REDUCE_SCATTER ? 0.4 : 0.005);
    ft_submit(p, &layout);

    for (size_t i = 1; i < count; i++) calls[i].after_compute = false; /* or all at once, after the optimizer */
    layout.share = share * 0.3;
    layout.starts_step = false;
    ft_submit(p, &layout);

    for (size_t i = 0; i < count; i++) calls[count + i].bytes = calls[i].bytes * wire_gathers(r);
    layout.evidence = "buckets are reduced, and the same buckets are gathered after the optimizer";
    ft_submit(p, &layout);
    ft_arena_release(p->scratch, mark);
}

static void propose_symmetric_steps(const ft_proposal *p, const ft_gradient_reduction *r, ft_bursts bursts) {
    const ft_profile *profile = &p->traffic->profile;
    const double flags = p->backend->flags ? FT_LL128 : 1;
    for (size_t i = FT_FIRST_AT_LEAST(bursts.at, bursts.count, position,
                                      profile->bytes * wire_gathers(r) / (wire_gathers(r) + flags) - profile->slack);
         i + MIN_SYMMETRIC_BUCKETS <= bursts.count &&
         bursts.at[i].position <= profile->bytes * wire_gathers(r) / (wire_gathers(r) + 1 / flags) + profile->slack;
         i++)
        propose_symmetric_step(p, r, bursts, i);
}

static void propose(ft_proposal *p) {
    const ft_traffic *t = p->traffic;
    const ft_bursts bursts = t->profile.bursts;
    if (!ft_may_be_gradients(t)) return;
    ft_ranked *longest = FT_ROOM(p->scratch, ft_ranked, bursts.count);
    for (uint32_t i = 0; i < bursts.count; i++) longest[i] = (ft_ranked){i ? bursts.at[i].wait_s : INFINITY, i};
    ft_rank(longest, bursts.count);
    size_t long_pauses = 0;
    while (long_pauses < bursts.count && is_long(&t->profile, longest[long_pauses].key)) long_pauses++;
    const size_t most = ft_min(MAX_REDUCTIONS, ft_min(long_pauses, bursts.count - 1));
    const double flags[] = {1, FT_LL128, 1 / FT_LL128};
    const double reverse = ft_pattern_share(p, FT_PATTERN_REVERSE_RING), tree = ft_pattern_share(p, FT_PATTERN_TREE);
    const ft_bursts buckets = ft_profile_coarsen(&t->profile, ft_chunk_floor(&t->profile, p->scratch), p->scratch);
    for (size_t k = 0; k < FT_REDUCTIONS; k++) {
        const ft_gradient_reduction reduction = ft_reduction_at(p, k), *r = &reduction;
        /* Where the gather has links of its own, their bytes count the reductions. */
        const double gathered = reverse > 0 ? reverse : 1 - tree;
        const uint32_t counted = (uint32_t)fmin(fmax(1, round((1 / gathered - 1) / wire_gathers(r))), MAX_REDUCTIONS);
        ft_layout unresolved = layout_of(p, r, 1);
        ft_submit(p, &unresolved);
        unresolved = layout_of(p, r, counted);
        if (counted > 1) ft_submit(p, &unresolved);
        if (reverse > 0 || bursts.count < 2) continue;
        propose_symmetric_steps(p, r, buckets);
        for (uint32_t reductions = 1; reductions <= most; reductions++)
            for (size_t f = 0; f < (p->backend->flags ? FT_COUNT(flags) : 1); f++)
                for (size_t s = 0; s < ft_min(STARTS_TRIED, bursts.count) && longest[s].key > 0.1 * bursts.at[0].wait_s;
                     s++)
                    for (uint32_t ahead = s ? reductions : 1; ahead <= reductions; ahead++)
                        propose_gather_in_one_burst(p, r, reductions, ahead, bursts.at[longest[s].index].position,
                                                    flags[f]);
    }
}

const ft_scheme ft_scheme_zero = {
    .name = "ZeRO-1 or ZeRO-2",
    .workload = FT_WORKLOAD_TRAINING,
    .strategy = FT_STRATEGY_SHARDED_DATA,
    .role = FT_ROLE_DATA,
    .propose = propose,
    .share = {0.2, 0.025, 0.02},
    .hybrid_share = 0.15,
    .arrivals = FT_TRAINING_ARRIVALS,
    .varies = 0.004,
};
