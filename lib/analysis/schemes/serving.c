/* Inference runs when a request comes, and only ever forward: over tensor-parallel ranks, or down a pipeline. */
#include "analysis/schemes/scheme.h"

static const ft_priors LAYERS = {
    .quiet = {0.25, 0.15, 0.15, 0.15, 0.13, 0.12, 0.05},
    .row = {0.01, 0.05, 0.09, 0.85},
    .broadcasts = 0.1,
    .saturates = 0.05,
};

static void propose(ft_proposal *p) {
    const ft_traffic *t = p->traffic;
    const double unit = t->arrivals == FT_ARRIVALS_NONE ? 0 : t->profile.row.unit_bytes / t->profile.bytes;
    if (t->mixture.share[FT_PATTERN_RELAY] > 0)
        ft_submit(p,
                  &(ft_layout){NULL, "data goes down a chain of stages and nothing comes back, as through a proxy too",
                               0.5, &FT_FLAT_PRIORS, .volume[FT_OP_SEND] = 1});
    else
        ft_submit(p, &(ft_layout){NULL, "rows of equal collectives come at random times, as requests do",
                                  0.8 * ft_share_of_tensor_degree((uint32_t)t->ranks), &LAYERS,
                                  .volume[FT_OP_ALL_REDUCE] = 1, .activation_pass = {unit / 2, unit / 2, unit, NULL}});
}

/* Its role is that of a pipeline where the pattern is a relay. */
const ft_scheme ft_scheme_serving = {
    .name = "inference",
    .workload = FT_WORKLOAD_INFERENCE,
    .strategy = FT_STRATEGY_TENSOR,
    .role = FT_ROLE_TENSOR,
    .propose = propose,
    .share = {0.12, 0.05, 0.02},
    .hybrid_share = 0.1,
    .arrivals = {0.005, 0.5, 0.495},
    .varies = 0.5,
    .family = "transformer-like",
};
