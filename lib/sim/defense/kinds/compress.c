/* Compressed gradients: the steps look like those of a smaller model. */
#include "sim/defense/application.h"

enum { RATIO };

static void prepare(ft_stage *stage) {
    if (!ft_require_traffic(stage, FT_MODEL_STATE, "an exchange of gradients")) return;
    ft_scale_model_state(stage, 1 / stage->arguments[RATIO].number);
    ft_remark(stage->notes, "the cost leaves out the time that compressing takes, and any further steps to converge");
}

const ft_defense_kind ft_defense_compress = {
    .name = "compress",
    .family = "application",
    .summary = "compresses the gradients, and the shards of a sharded model",
    .parameters = {[RATIO] = {"ratio", "4", "bytes before over bytes after", .unit = FT_UNIT_NUMBER, .min = 1,
                              .max = 1e6}},
    .place = FT_PLACE_APPLICATION,
    .deploy = {.over_tcp = FT_DEPLOY_TORCH, .over_rdma = FT_DEPLOY_TORCH, .needs_replicas = true},
    .prepare = prepare,
};
