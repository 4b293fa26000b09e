/* Workers push to servers and pull from them: a parameter server, or the rounds of federated learning. */
#include "analysis/schemes/scheme.h"

static const ft_priors PRIORS = {
    .quiet = {0.01, 0.02, 0.04, 0.08, 0.1, 0.2, 0.55},
    .row = {0.7, 0.1, 0.1, 0.1},
    .broadcasts = 0.1,
    .saturates = 0.03,
};

static void propose(ft_proposal *p) {
    const ft_mixture *m = &p->traffic->mixture;
    if (m->share[FT_PATTERN_STAR] == 0 || !ft_may_be_gradients(p->traffic)) return;
    const ft_layout layout = {NULL,
                              m->lead->steady ? "all workers push to the same hosts, and pull from them"
                                              : "in each round some of the workers pull a model and push it back",
                              1,
                              &PRIORS,
                              .volume[FT_OP_SEND] = 1,
                              .gradient_pass = ft_exactly(1)};
    ft_submit(p, &layout);
}

const ft_scheme ft_scheme_parameter_server = {
    .name = "parameter server",
    .workload = FT_WORKLOAD_TRAINING,
    .strategy = FT_STRATEGY_PARAMETER_SERVER,
    .role = FT_ROLE_SERVER,
    .propose = propose,
    .share = {0.005, 0.04, 0.12},
    .hybrid_share = 0.002,
    .arrivals = {0.85, 0.15},
    .varies = 0.02,
};
