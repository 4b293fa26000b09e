/* Random delays. */
#include "sim/defense/defense.h"

enum { MAX };

typedef struct {
    int64_t start_ns, end_ns; /* the latest so far, once delayed */
    int64_t given_end_ns;     /* the latest before the delay */
} line;

static void start(ft_stage *stage) { stage->state = FT_NEW(stage->plan->arena, line, stage->plan->paths.count); }

/* Packets keep their order, because RDMA takes a reordered packet for a lost one. */
static void pass(ft_stage *stage, ft_packet_train train) {
    line *ahead = (line *)stage->state + train.path;
    ft_transfer *t = &train.transfer;
    int64_t drawn_ns = ft_ns_of(ft_random_uniform(&stage->random) * stage->arguments[MAX].number);
    int64_t held_ns =
        ft_later(ahead->start_ns - t->start_ns, ahead->end_ns - ft_later(ahead->given_end_ns, t->start_ns));
    int64_t delay_ns = ft_later(drawn_ns, held_ns);
    ahead->given_end_ns = ft_later(ahead->given_end_ns, t->end_ns);
    ahead->start_ns = t->start_ns += delay_ns;
    t->end_ns += delay_ns;
    ahead->end_ns = ft_later(ahead->end_ns, t->end_ns);
    ft_pass_on(stage, train);
}

const ft_defense_kind ft_defense_jitter = {
    .name = "jitter",
    .family = "shaping",
    .summary = "delays each run of packets by a random time, and keeps their order",
    .parameters = {[MAX] = {"max", "2ms", "the longest delay", .unit = FT_UNIT_SECONDS, .max = 86400}},
    .place = FT_PLACE_PATH,
    .start = start,
    .pass = pass,
};
