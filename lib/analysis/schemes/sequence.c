/* Sequence parallelism by all-to-all, as in DeepSpeed-Ulysses: every layer exchanges attention's inputs and outputs,
 * which have a fixed size. All ranks train all weights, nearly always under ZeRO. */
#include "analysis/schemes/scheme.h"

static void propose(ft_proposal *p) {
    ft_propose_beside_exchange(p, &ft_scheme_zero, 0.6);
    ft_propose_beside_exchange(p, &ft_scheme_fsdp, 0.4);
}

const ft_scheme ft_scheme_sequence = {
    .name = "sequence parallel",
    .workload = FT_WORKLOAD_TRAINING,
    .strategy = FT_STRATEGY_SHARDED_DATA,
    .role = FT_ROLE_DATA,
    .propose = propose,
    .share = {0.008, 0.001, 0.001},
    .hybrid_share = 0.008,
    .arrivals = FT_TRAINING_ARRIVALS,
    .varies = 0.05,
    .spread_exchanges = 0.8,
    .exchanges = {0.005, 0.015, 0.98},
    .family = "transformer-like",
};
