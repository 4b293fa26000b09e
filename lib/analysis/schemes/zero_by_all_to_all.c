/* ZeRO-2 whose reduce-scatter is an all-to-all: each rank sends every shard of its gradients straight to its owner. */
#include "analysis/schemes/scheme.h"

static void propose(ft_proposal *p) {
    const double exchanged = ft_pattern_share(p, FT_PATTERN_ALL_TO_ALL);
    if (exchanged == 0 || exchanged == 1) return;
    for (int narrow = 0; narrow < 2; narrow++) {
        const double width = narrow ? 2 : 1, reductions = fmax(1, round(exchanged / (1 - exchanged) / width));
        const double all = 1 + reductions * width;
        const double precision = narrow ? p->backend->mixed_precision : 1 - p->backend->mixed_precision;
        const ft_layout layout = {"ZeRO-2",
                                  "an all-to-all scatters the gradients, and a ring gathers just as many parameters",
                                  precision * (reductions > 1 ? 0.3 / (reductions * reductions) : 0.8),
                                  &FT_FLAT_PRIORS,
                                  .volume = {[FT_OP_ALL_TO_ALL] = 1 - 1 / all, [FT_OP_ALL_GATHER] = 1 / all},
                                  .gradient_pass = ft_exactly(width / all),
                                  .narrow_parameters = narrow,
                                  .zero_stage = 2,
                                  .micro_batches = reductions > 1 ? (uint32_t)fmin(reductions, 1e6) : 0};
        ft_submit(p, &layout);
    }
}

const ft_scheme ft_scheme_zero_by_all_to_all = {
    .name = "ZeRO-2 by all-to-all",
    .workload = FT_WORKLOAD_TRAINING,
    .strategy = FT_STRATEGY_SHARDED_DATA,
    .role = FT_ROLE_DATA,
    .propose = propose,
    .share = {0.005, 0.03, 0.01},
    .hybrid_share = 0.002,
    .arrivals = FT_TRAINING_ARRIVALS,
    .varies = 0.004,
    .spread_exchanges = 0.01,
    .exchanges = {0.5, 0.3, 0.2},
};
