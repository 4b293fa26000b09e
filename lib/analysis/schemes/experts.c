/* Expert parallelism: tokens go to their experts and back, twice a layer. The dense weights are reduced beside that. */
#include "analysis/schemes/scheme.h"

/* On two hosts, the tokens and the gradients share one link. */
static const ft_priors ON_A_PAIR = {
    .quiet = {0.22, 0.28, 0.24, 0.16, 0.07, 0.02, 0.01},
    .row = {0.6, 0.37, 0.01, 0.02},
    .broadcasts = 0.3,
    .saturates = 0.1,
};

static void propose(ft_proposal *p) {
    const ft_traffic *t = p->traffic;
    ft_layout layout = {NULL, "every host exchanges with every other, all through the step", 0.2, &FT_FLAT_PRIORS,
                        .volume[FT_OP_ALL_TO_ALL] = 1};
    if (t->ranks == 2) {
        layout.evidence = "two hosts swap pieces whose sizes change by layer and by step, as routed tokens do";
        layout.share = 0.5, layout.priors = &ON_A_PAIR;
    }
    if (t->profile.bursts.count > 1 || t->profile.bytes > FT_SMALLEST_STEP) ft_submit(p, &layout);
    ft_propose_beside_exchange(p, &ft_scheme_ddp, 0.4);
    ft_propose_beside_exchange(p, &ft_scheme_zero, 0.25);
    ft_propose_beside_exchange(p, &ft_scheme_fsdp, 0.15);
}

const ft_scheme ft_scheme_experts = {
    .name = "expert parallel",
    .workload = FT_WORKLOAD_TRAINING,
    .strategy = FT_STRATEGY_EXPERT,
    .role = FT_ROLE_EXPERT,
    .propose = propose,
    .share = {0.04, 0.04, 0.01},
    .hybrid_share = 0.05,
    .arrivals = FT_TRAINING_ARRIVALS,
    .varies = 0.7,
    .spread_exchanges = 0.7,
    .exchanges = {0.01, 0.14, 0.85},
    .family = "mixture-of-experts",
    .hidden_part = "experts' gradients stay where they are, and only activations reach them",
};
