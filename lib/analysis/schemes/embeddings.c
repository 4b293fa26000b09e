/* A recommender: the embedding tables are sharded, and a few all-to-alls a step fetch their rows. The dense part is
 * replicated. */
#include "analysis/schemes/scheme.h"

static void propose(ft_proposal *p) {
    /* The tables are too large to be kept more than once. */
    ft_propose_beside_exchange(p, &ft_scheme_ddp, p->traffic->mixture.in_sets ? 0.01 : 1);
}

const ft_scheme ft_scheme_embeddings = {
    .name = "sharded embeddings",
    .workload = FT_WORKLOAD_TRAINING,
    .strategy = FT_STRATEGY_DATA,
    .role = FT_ROLE_DATA,
    .propose = propose,
    .share = {0.03, 0.02, 0.01},
    .hybrid_share = 0.003,
    .arrivals = FT_TRAINING_ARRIVALS,
    .varies = 0.3,
    .spread_exchanges = 0.05,
    .exchanges = {0.45, 0.5, 0.05},
    .hidden_part = "the embedding tables stay where they are, and only their rows cross",
};
