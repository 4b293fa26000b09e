/* Decentralised averaging: in each step every host sends its whole model to a peer, and the peers change. */
#include "analysis/schemes/scheme.h"

/* The model goes in one message, after the whole of the computing. */
static const ft_priors PRIORS = {
    .quiet = {0.01, 0.01, 0.02, 0.04, 0.1, 0.22, 0.6},
    .row = {0.6, 0.15, 0.1, 0.15},
    .broadcasts = 0.4,
    .saturates = 0.1,
};

static void propose(ft_proposal *p) {
    const ft_mixture *m = &p->traffic->mixture;
    if (m->share[FT_PATTERN_GOSSIP] == 0 || !ft_may_be_gradients(p->traffic)) return;
    const ft_layout layout = {"gossip",
                              "each host sends the same bytes in every step, to changing peers",
                              1,
                              &PRIORS,
                              .volume[FT_OP_SEND] = 1,
                              .gradient_pass = ft_exactly(1)};
    ft_submit(p, &layout);
}

const ft_scheme ft_scheme_gossip = {
    .name = "gossip",
    .workload = FT_WORKLOAD_TRAINING,
    .strategy = FT_STRATEGY_DATA,
    .role = FT_ROLE_DATA,
    .propose = propose,
    .share = {0.02, 0.03, 0.03},
    .hybrid_share = 0.002,
    .arrivals = FT_TRAINING_ARRIVALS,
    .varies = 0.02,
};
