/* Padded gradients: the steps look like those of a larger model. */
#include "sim/defense/application.h"
#include "sim/defense/rounding.h"

enum { TO };

static void prepare(ft_stage *stage) {
    if (!ft_require_traffic(stage, FT_MODEL_STATE, "an exchange of gradients")) return;
    const ft_estimate *bytes = &stage->plan->job->model->gradient_bytes;
    if (bytes->value > 0)
        ft_scale_model_state(stage, ft_round_up(bytes->value, stage->arguments[TO]) / bytes->value);
    else
        ft_refuse(stage, FT_ERR_FORMAT, "pad-gradients needs the size of the gradients, which is unknown: %s",
                  bytes->reason ? bytes->reason : "the traffic does not show it");
}

const ft_defense_kind ft_defense_pad_gradients = {
    .name = "pad-gradients",
    .family = "application",
    .summary = "pads the gradients, and the shards of a sharded model, to a round size",
    .parameters = {[TO] = {"to", "pow2", "a power of two, Padme, or a multiple of a fixed size", FT_A_ROUNDING}},
    .place = FT_PLACE_APPLICATION,
    .deploy = {.over_tcp = FT_DEPLOY_TORCH, .over_rdma = FT_DEPLOY_TORCH},
    .prepare = prepare,
};
