/* Tensor parallelism: activations of one size are all-reduced twice a layer in each pass. */
#include "analysis/schemes/scheme.h"

/* PyTorch hands out the first rank's weights at start-up. Megatron does not. */
static const ft_priors PRIORS = {
    .quiet = {0.36, 0.27, 0.18, 0.12, 0.05, 0.015, 0.005},
    .row = {0.015, 0.085, 0.03, 0.87},
    .broadcasts = 0.35,
    .saturates = 0.15,
};

double ft_share_of_tensor_degree(uint32_t ranks) {
    if (ranks <= 8) return ranks == 5 || ranks == 7 ? 0.3 : 1;
    return ranks <= 64 && ranks % 4 == 0 && 192 % ranks == 0 ? 4.0 / ranks : 0.01;
}

static void propose(ft_proposal *p) {
    const ft_profile *profile = &p->traffic->profile;
    if (profile->bursts.count < 2 && profile->bytes <= FT_SMALLEST_STEP) return;
    const double degree = ft_share_of_tensor_degree((uint32_t)p->traffic->ranks);
    const double unit = profile->row.unit_bytes / profile->bytes;
    ft_layout layout = {NULL,
                        "a row of equal collectives is spread over the whole step",
                        0.7 * degree,
                        &PRIORS,
                        .volume[FT_OP_ALL_REDUCE] = 1,
                        .micro_batches = p->traffic->repeats > 1 ? (uint32_t)p->traffic->repeats : 0,
                        .activation_pass = {unit / 2, unit / 2, unit, NULL}};
    ft_submit(p, &layout);

    /* With sequence parallelism each all-reduce is two collectives, and inputs are gathered again going backward. */
    static const double GATHERED[] = {0.5, 0.6};
    for (size_t i = 0; i < FT_COUNT(GATHERED); i++) {
        const ft_gradient_reduction reduction = ft_reduction_at(p, p->backend->scatters_by_all_reduce > 0.5 ? 2 : 0);
        const double gathers = GATHERED[i] / (GATHERED[i] + (1 - GATHERED[i]) * reduction.passes);
        layout.share = degree * (p->backend->flags ? 0.15 : 0.01);
        layout.gathers_in_backward = true;
        layout.volume[FT_OP_ALL_REDUCE] = 0;
        layout.volume[FT_OP_ALL_GATHER] = gathers;
        layout.volume[reduction.operation] = 1 - gathers;
        ft_submit(p, &layout);
    }
}

const ft_scheme ft_scheme_tensor = {
    .name = "tensor parallel",
    .workload = FT_WORKLOAD_TRAINING,
    .strategy = FT_STRATEGY_TENSOR,
    .role = FT_ROLE_TENSOR,
    .propose = propose,
    .share = {0.04, 0.06, 0.02},
    .hybrid_share = 0.25,
    .arrivals = FT_TRAINING_ARRIVALS,
    .varies = 0.1,
    .family = "transformer-like",
};
