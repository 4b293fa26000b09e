/* Runs a profiled step on all ranks. A collective inside a node needs no model, as its time is among the measured. */
#include "sim/synth/profile/profile.h"

typedef struct {
    ft_synth_job *job;
    const ft_torch_profile *profile;
    const ft_profile_step *step;
    ft_moment **ends; /* for each collective that has started and each copy of its group; NULL inside a node */
    ft_moment **idle; /* for each group, the `ends` of its latest collective */
} replay;

static uint32_t first_rank_of(const ft_profile_group *g, uint32_t copy) {
    return copy / g->stride * g->stride * g->size + copy % g->stride;
}

static void start(const replay *r, uint32_t index, ft_arena *arena) {
    ft_synth_job *job = r->job;
    const ft_profile_collective *c = &r->step->collectives.at[index];
    const ft_profile_group *g = &r->profile->groups.at[c->group];
    ft_op op = {c->kind, {0, g->stride, g->size}, .communicator = c->group, c->element_bytes, c->bytes};
    if (ft_members_per_node(job->spec, op.group) == g->size || !ft_net_ok(&job->net)) return;
    if (c->kind == OP_ALL_GATHER || c->kind == OP_REDUCE_SCATTER) /* shards are padded to one size */
        op.bytes = ft_divide_up(c->bytes, (uint64_t)g->size * c->element_bytes) * g->size * c->element_bytes;
    if (c->kind == OP_DISPATCH) op.routing = ft_random_bits(&job->random);

    const uint32_t copies = job->spec->ranks / g->size;
    const ft_moment *idle = r->idle[c->group];
    ft_moment *ends = r->idle[c->group] = r->ends[index] = FT_NEW(arena, ft_moment, copies);
    for (uint32_t copy = 0; copy < copies; copy++) {
        op.group.first = first_rank_of(g, copy);
        for (uint32_t i = 0; i < g->size; i++) job->arrivals[i] = job->clocks[op.group.first + i * g->stride];
        ends[copy] = ft_net_submit(&job->net, &op, job->arrivals, idle ? idle[copy] : ft_moment_at(0));
    }
}

static void await(const replay *r, uint32_t group, const ft_moment *ends) {
    const ft_profile_group *g = &r->profile->groups.at[group];
    for (uint32_t copy = 0; ends && ft_net_ok(&r->job->net) && copy < r->job->spec->ranks / g->size; copy++)
        for (uint32_t i = 0; i < g->size; i++) ft_await(r->job, first_rank_of(g, copy) + i * g->stride, ends[copy]);
}

static ft_status run_actions(void *context, ft_arena *arena, ft_error *err) {
    (void)err;
    replay *r = context;
    r->ends = FT_NEW(arena, ft_moment *, r->step->collectives.count);
    r->idle = FT_NEW(arena, ft_moment *, r->profile->groups.count);
    double now_s = 0;
    FT_EACH (a, r->step->actions) {
        r->job->stages->computed_s += a->at_s - now_s;
        now_s = a->at_s;
        ft_stage_clocks(r->job, r->job->stages);
        if (a->kind == FT_START_COLLECTIVE)
            start(r, a->collective, arena);
        else if (a->kind == FT_AWAIT_COLLECTIVE)
            await(r, r->step->collectives.at[a->collective].group, r->ends[a->collective]);
        else
            for (uint32_t group = 0; group < r->profile->groups.count; group++) await(r, group, r->idle[group]);
    }
    return FT_OK;
}

static bool have_same_calls(const ft_profile_step *a, const ft_profile_step *b) {
    bool same = a->collectives.count == b->collectives.count;
    for (size_t i = 0; same && i < a->collectives.count; i++)
        same = a->collectives.at[i].kind == b->collectives.at[i].kind &&
               a->collectives.at[i].group == b->collectives.at[i].group;
    return same;
}

/* The profiled steps take turns, but any step with the same calls may stand in. A fixed rotation would turn their
 * chance differences in time and size into a cycle that the real job does not have. */
static const ft_profile_step *choose_step(ft_synth_job *job, const ft_torch_profile *profile) {
    const ft_profile_step *due = &profile->steps.at[job->steps_done % profile->steps.count], *chosen = due;
    uint32_t alike = 0;
    FT_EACH (step, profile->steps)
        if (have_same_calls(step, due) && ft_random_below(&job->random, ++alike) == 0) chosen = step;
    return chosen;
}

void ft_replay_profiled_step(ft_synth_job *job) {
    replay r = {job, job->spec->measured, .step = choose_step(job, job->spec->measured)};
    ft_net_allocated(&job->net, ft_with_scratch(run_actions, &r, NULL) == FT_OK);
}
