/* PyTorch's ZeroRedundancyOptimizer: DDP, and then each rank broadcasts the shard that it updated. */
#include "analysis/schemes/scheme.h"

static const ft_priors PRIORS = {
    .quiet = {0.01, 0.04, 0.12, 0.3, 0.3, 0.19, 0.04},
    .row = {0.65, 0.33, 0.01, 0.01},
    .broadcasts = 0.8,
    .saturates = 0.05,
};

static void propose(ft_proposal *p) {
    const ft_traffic *t = p->traffic;
    const ft_estimate sent = t->mixture.member_bytes;
    if (!ft_may_be_gradients(p->traffic)) return;
    /* A broadcast passes each node once, while a ring of an all-reduce is as long as all their GPUs. */
    const double n = t->ranks, longer = (n * p->gpus - 1) / (n * p->gpus) / ((n - 1) / n);
    const double wire = 2 * longer * ft_reduction_at(p, 2).by_tree, reducing = wire / (wire + 1);
    /* The shards are uneven, so the links are, and only their mean follows the law. */
    ft_layout layout = {"ZeRO-1",
                        "an all-reduce, then broadcasts of half its bytes from all ranks",
                        1,
                        &PRIORS,
                        .volume = {[FT_OP_ALL_REDUCE] = reducing, [FT_OP_BROADCAST] = 1 - reducing},
                        .has_sequence = t->ranks > 2 || p->backend->flags,
                        .ends_one_way = true,
                        .uneven_links = true,
                        .gradient_pass = ft_exactly(t->mixture.mean_bytes / sent.value * reducing / 2),
                        .zero_stage = 1};
    ft_submit(p, &layout);

    if (!layout.has_sequence) return;

    /* Any share of the buckets may have LL128's flags. */
    const double least = reducing * t->mixture.mean_bytes;
    const double most = p->backend->flags ? t->mixture.mean_bytes * wire * FT_LL128 / (wire * FT_LL128 + 1) : least;
    const ft_burst *first = ft_burst_near(&t->profile, (least + most) / 2, (most - least) / 2 + 2 * t->profile.slack);
    if (!first || first->position == 0) return;
    ft_call calls[] = {
        {FT_OP_ALL_REDUCE, first->position, .after_compute = true, .window = most - least, .open = true},
        {FT_OP_BROADCAST, t->profile.bytes - first->position, .read = true, .after_compute = true, .open = true}};
    layout.calls = (ft_calls){calls, FT_COUNT(calls)};
    layout.share = 0.4;
    ft_submit(p, &layout);

    /* Where the shards are even, a link carries one from each GPU but those of the node that it leads to. */
    const size_t shards = (size_t)((n - 1) * p->gpus);
    if (shards < 2 || shards >= t->profile.bursts.count) return;
    layout.calls = (ft_calls){0};
    FT_PUSH(p->scratch, layout.calls, calls[0]);
    for (size_t i = 0; i < shards; i++)
        FT_PUSH(p->scratch, layout.calls, (ft_call){FT_OP_BROADCAST, calls[1].bytes / (double)shards, .open = true});
    layout.calls.at[1].after_compute = true;
    layout.share = 0.6;
    ft_submit(p, &layout);
}

const ft_scheme ft_scheme_zero_by_broadcast = {
    .name = "ZeRO-1 with broadcasts",
    .workload = FT_WORKLOAD_TRAINING,
    .strategy = FT_STRATEGY_SHARDED_DATA,
    .role = FT_ROLE_DATA,
    .propose = propose,
    .share = {0.02, 0.06, 0.005},
    .hybrid_share = 0.01,
    .arrivals = FT_TRAINING_ARRIVALS,
    .varies = 0.004,
};
