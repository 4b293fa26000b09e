/* A token bucket on each host's egress, as `tc qdisc add ... tbf` makes. */
#include "sim/defense/bucket.h"

enum { RATE, BURST };

static void start(ft_stage *stage) {
    stage->state = ft_buckets_new(stage->plan, stage->arguments[RATE].number / 8, stage->arguments[BURST].number);
}

static void pass(ft_stage *stage, ft_packet_train train) {
    ft_bucket_pass((ft_bucket *)stage->state + train.transfer.src, &train.transfer);
    ft_pass_on(stage, train);
}

const ft_defense_kind ft_defense_pace = {
    .name = "pace",
    .family = "shaping",
    .summary = "a token bucket on each host's egress, without padding",
    .parameters = {[RATE] = {"rate", NULL, "the rate of the bucket, such as 150Mbit", FT_A_RATE},
                   [BURST] = {"burst", "192KiB", "its depth", .unit = FT_UNIT_BYTES, .max = 1e15}},
    .place = FT_PLACE_PATH,
    .deploy = {.over_tcp = FT_DEPLOY_TC},
    .start = start,
    .pass = pass,
};
