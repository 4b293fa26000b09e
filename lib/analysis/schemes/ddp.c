/* Replicas that all-reduce their gradients, or their weights: DDP, Horovod, local SGD. */
#include "analysis/schemes/scheme.h"

/* Forward is a third of the computing, or a quarter with recomputation, and the buckets share the rest. */
static const ft_priors BUCKETS = {
    .quiet = {0.004, 0.025, 0.12, 0.3, 0.27, 0.18, 0.1},
    .row = {0.56, 0.41, 0.015, 0.015},
    .broadcasts = 0.8,
    .saturates = 0.03,
};

/* Only the equal chunks of the one collective leave pauses. */
static const ft_priors ONE_BUCKET = {
    .quiet = {0.001, 0.002, 0.01, 0.03, 0.08, 0.25, 0.63},
    .row = {0.55, 0.05, 0.15, 0.25},
    .broadcasts = 0.8,
    .saturates = 0.02,
};

static void propose(ft_proposal *p) {
    const ft_traffic *t = p->traffic;
    if (!ft_may_be_gradients(t)) return;
    ft_layout layout = {"DDP",
                        "the links are quiet for the forward pass, and then carry the gradients",
                        0.7,
                        &BUCKETS,
                        .volume[FT_OP_ALL_REDUCE] = 1,
                        .gradient_pass = ft_exactly(0.5)};
    if (!t->blurred)
        layout.buckets =
            (uint32_t)ft_profile_coarsen(&t->profile, ft_chunk_floor(&t->profile, p->scratch), p->scratch).count;
    ft_submit(p, &layout);

    layout.share = 0.27, layout.priors = &ONE_BUCKET;
    layout.one_call = true;
    ft_submit(p, &layout);

    if (t->repeats == 1) return;
    layout.one_call = false;
    layout.share = 0.03, layout.priors = &FT_FLAT_PRIORS;
    layout.evidence = "the same buckets are reduced for each micro-batch";
    layout.micro_batches = (uint32_t)t->repeats;
    layout.buckets /= layout.micro_batches;
    layout.gradient_pass = ft_exactly(0.5 / (double)t->repeats);
    ft_submit(p, &layout);
}

const ft_scheme ft_scheme_ddp = {
    .name = "DDP",
    .workload = FT_WORKLOAD_TRAINING,
    .strategy = FT_STRATEGY_DATA,
    .role = FT_ROLE_DATA,
    .propose = propose,
    .share = {0.38, 0.5, 0.4},
    .hybrid_share = 0.2,
    .arrivals = FT_TRAINING_ARRIVALS,
    .varies = 0.004,
};
