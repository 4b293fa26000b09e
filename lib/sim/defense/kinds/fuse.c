/* Fused buckets: no gradient leaves before the last is computed. That hides the buckets, and ends their overlap. */
#include "sim/defense/application.h"

static void prepare(ft_stage *stage) {
    if (ft_require_traffic(stage, FT_BUCKETS, "gradient buckets between replicas")) ft_fuse_buckets(stage);
}

const ft_defense_kind ft_defense_fuse = {
    .name = "fuse",
    .family = "application",
    .summary = "sends all of a step's gradient buckets together, after the backward pass",
    .place = FT_PLACE_APPLICATION,
    .deploy = {.over_tcp = FT_DEPLOY_TORCH, .over_rdma = FT_DEPLOY_TORCH, .needs_replicas = true},
    .prepare = prepare,
};
