/* The null schemes, which every other scheme has to beat. */
#include "analysis/schemes/scheme.h"

const ft_priors FT_FLAT_PRIORS = {
    .quiet = {0.14, 0.14, 0.14, 0.15, 0.15, 0.14, 0.14},
    .row = {0.5, 0.25, 0.1, 0.15},
    .broadcasts = 0.3,
    .saturates = 0.1,
};

static void propose_training(ft_proposal *p) {
    if (!ft_may_be_gradients(p->traffic)) return;
    ft_layout layout = {NULL, "collectives repeat, but fit no scheme", 1, &FT_FLAT_PRIORS, .unexplained = true};
    layout.gradient_pass = (ft_estimate){0.5, 0.25, 1, NULL};
    ft_submit(p, &layout);
}

const ft_scheme ft_scheme_unknown_training = {
    .name = "training by an unknown scheme",
    .workload = FT_WORKLOAD_TRAINING,
    .strategy = FT_STRATEGY_UNKNOWN,
    .role = FT_ROLE_DATA,
    .propose = propose_training,
    .share = {0.003, 0.002, 0.003},
    .hybrid_share = 0.003,
    .arrivals = FT_TRAINING_ARRIVALS,
    .varies = 0.2,
    .spread_exchanges = 0.3,
    .exchanges = {0.3, 0.3, 0.4},
};

/* Other software mostly does one thing and then waits. */
static void propose_other(ft_proposal *p) {
    static const ft_priors PRIORS = {
        .quiet = {0.03, 0.02, 0.02, 0.03, 0.05, 0.15, 0.7},
        .row = {0.75, 0.05, 0.1, 0.1},
        .broadcasts = 0.02,
        .saturates = 0.1,
    };
    ft_submit(p, &(ft_layout){NULL, "bytes cross between these hosts as they do for replication, a proxy or a solver",
                              1, &PRIORS, .unexplained = true});
}

const ft_scheme ft_scheme_other_exchange = {
    .name = "some other exchange",
    .propose = propose_other,
    .share = {0.005, 0.005, 0.4},
    .hybrid_share = 0.03,
    .arrivals = {0.5, 0.2, 0.3},
    .varies = 0.4,
    .spread_exchanges = 0.3,
    .exchanges = {0.7, 0.2, 0.1},
};

static void propose_stretch(ft_proposal *p) {
    static const ft_priors PRIORS = {
        .quiet = {0.14, 0.14, 0.14, 0.15, 0.15, 0.14, 0.14},
        .row = {0.9, 0.04, 0.03, 0.03},
        .broadcasts = 0.3,
        .saturates = 0.1,
    };
    ft_submit(p, &(ft_layout){NULL, "collectives pass, but they do not repeat often enough to show steps", 1, &PRIORS,
                              .unexplained = true});
}

/* A capture too short or too damaged for steps, of a job by any scheme. */
const ft_scheme ft_scheme_without_steps = {
    .name = "collectives without steps",
    .propose = propose_stretch,
    .share = {0.15, 0.15, 0.1},
    .hybrid_share = 0.15,
    .arrivals = {[FT_ARRIVALS_NONE] = 1},
    .varies = 0.2,
    .spread_exchanges = 0.3,
    .exchanges = {0.3, 0.3, 0.4},
};
