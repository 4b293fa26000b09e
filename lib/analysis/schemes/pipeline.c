/* Pipeline parallelism: each micro-batch goes down a chain of stages, and its gradient comes back. */
#include "analysis/schemes/scheme.h"

static const ft_priors PRIORS = {
    .quiet = {0.1, 0.15, 0.15, 0.2, 0.2, 0.12, 0.08},
    .row = {0.2, 0.2, 0.35, 0.25},
    .broadcasts = 0.1,
    .saturates = 0.03,
};

static double beside_messages(const ft_profile *profile) {
    const double rest = profile->bytes - (double)profile->row.units * profile->row.unit_bytes;
    return rest > 0.01 * profile->bytes ? rest : 0;
}

static void propose(ft_proposal *p) {
    const ft_traffic *t = p->traffic;
    const ft_row row = t->profile.row;
    if (t->mixture.share[FT_PATTERN_CHAIN] == 0) return;
    if (t->profile.bursts.count < 2 && t->profile.bytes <= FT_SMALLEST_STEP) return;
    ft_layout layout = {NULL,
                        "messages pass along a chain of stages, with work between",
                        1,
                        &PRIORS,
                        .volume[FT_OP_SEND] = 1,
                        .begins_at = t->mixture.ahead.least_at * t->profile.bytes,
                        .starts_step = true,
                        .micro_batches = (uint32_t)row.units,
                        .activation_pass = ft_exactly(row.unit_bytes / t->profile.bytes)};

    /* With v chunks a stage, the link that closes the chain has v - 1 messages for every v of the others. */
    const double closing = ft_near(t->closing.row.unit_bytes, row.unit_bytes, 0.01) ? (double)t->closing.row.units : 0;
    if (closing > 0 && closing < (double)row.units) {
        layout.schedule = "interleaved";
        layout.micro_batches = (uint32_t)((double)row.units - closing);
        layout.tied_bytes = beside_messages(&t->closing);
    } else {
        const double in_flight = ft_swing(t->mixture.ahead) * t->profile.bytes;
        if ((double)row.units > t->ranks) /* with fewer, the two schedules are one */
            layout.schedule = in_flight > ((double)row.units - 0.5) * row.unit_bytes ? "GPipe" : "1F1B";
        layout.tied_bytes = t->ranks == 2 && row.units ? beside_messages(&t->profile) : t->closing.bytes;
    }
    ft_submit(p, &layout);
}

const ft_scheme ft_scheme_pipeline = {
    .name = "pipeline parallel",
    .workload = FT_WORKLOAD_TRAINING,
    .strategy = FT_STRATEGY_PIPELINE,
    .role = FT_ROLE_PIPELINE,
    .propose = propose,
    .share = {0.04, 0.06, 0.02},
    .hybrid_share = 0.25,
    .arrivals = FT_TRAINING_ARRIVALS,
    .varies = 0.1,
};
