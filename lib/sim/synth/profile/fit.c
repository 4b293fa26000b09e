/* Places a profile's ranks on the nodes of a description. */
#include "sim/synth/profile/profile.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_GPUS_PER_NODE = 8 };

static bool is_given(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value);
}

/* The other keys of a job describe its model and its scheme, which the profile replaces. */
static ft_status check_keys(const ft_job_spec *job, ft_error *err) {
    static const char *const ALLOWED[] = {
        "profile",   "nodes",    "gpus_per_node", "rails",          "sites",          "wan_rate",       "wan_latency",
        "algorithm", "protocol", "channels",      "routing_skew",   "steps",          "start",          "input",
        "jitter",    "drift",    "straggler",     "straggler_node", "straggler_from", "straggler_steps"};
    const char *key;
    json_t *value;
    json_object_foreach(job->given, key, value) {
        bool allowed = json_is_null(value);
        for (size_t i = 0; i < FT_COUNT(ALLOWED); i++) allowed |= strcmp(key, ALLOWED[i]) == 0;
        if (!allowed)
            return ft_fail(err, FT_ERR_ARGUMENT, "a profile says what the job does, so the job takes no %s", key);
    }
    return FT_OK;
}

/* The job keeps the profile's ranks, unless both keys are given or the ranks do not share out over the given nodes. */
static ft_status choose_nodes(ft_job_spec *job, uint32_t world_size, ft_error *err) {
    if (is_given(job->given, "nodes")) {
        if (!is_given(job->given, "gpus_per_node") && world_size % job->nodes == 0 &&
            world_size / job->nodes <= USUAL_GPUS_PER_NODE)
            job->gpus_per_node = world_size / job->nodes;
        return FT_OK;
    }
    if (world_size > MAX_RANKS)
        return ft_fail(err, FT_ERR_ARGUMENT, "the profile's %u ranks are over the limit of %d", world_size, MAX_RANKS);
    job->nodes = world_size / job->gpus_per_node;
    if (job->nodes >= 2 && world_size % job->gpus_per_node == 0) return FT_OK;
    return ft_fail(
        err, FT_ERR_ARGUMENT,
        "the profile's %u rank%s would not fill two or more nodes of %u GPU%s; give --nodes to scale the job",
        world_size, world_size == 1 ? "" : "s", job->gpus_per_node, job->gpus_per_node == 1 ? "" : "s");
}

static bool lies_evenly_on_nodes(uint32_t ranks, uint32_t gpus_per_node) {
    return ranks % gpus_per_node == 0 || gpus_per_node % ranks == 0;
}

/* With more or fewer ranks, the outermost groups change their size, as data parallelism does. The others stay. */
static ft_status place_groups(void *context, ft_arena *arena, ft_error *err) {
    const ft_job_spec *job = context;
    ft_torch_profile *p = job->measured;
    const uint32_t ranks = job->nodes * job->gpus_per_node;
    bool crosses_nodes = false;
    FT_EACH (g, p->groups) {
        const uint32_t measured_size = g->size;
        if (g->stride * g->size == p->world_size && ranks >= g->stride) g->size = ranks / g->stride;
        if (ranks % (g->stride * g->size) || !lies_evenly_on_nodes(g->stride, job->gpus_per_node) ||
            !lies_evenly_on_nodes(g->stride * g->size, job->gpus_per_node))
            return ft_fail(err, FT_ERR_ARGUMENT,
                           "the profile's groups of %u ranks, %u apart, do not lie evenly on %u nodes of %u GPUs",
                           measured_size, g->stride, job->nodes, job->gpus_per_node);
        crosses_nodes |= g->size > 1 && g->stride * g->size > job->gpus_per_node;
    }
    if (!crosses_nodes)
        return ft_fail(err, FT_ERR_ARGUMENT,
                       "with %u GPUs in a node, none of the profile's collectives leaves its node", job->gpus_per_node);
    if (ranks != p->world_size)
        FT_PUSH(arena, p->assumptions,
                ft_arena_print(arena, "on %u ranks instead of %u, only the outermost groups change their size", ranks,
                               p->world_size));
    if (!is_given(job->given, "gpus_per_node"))
        FT_PUSH(arena, p->assumptions,
                ft_arena_print(arena, "a node has %u GPU%s (set gpus_per_node and rails for your cluster)",
                               job->gpus_per_node, job->gpus_per_node == 1 ? "" : "s"));
    return FT_OK;
}

ft_status ft_load_profile(ft_synth_spec *spec, ft_job_spec *job, ft_error *err) {
    FT_TRY(check_keys(job, err));
    ft_torch_profile *p = job->measured = calloc(1, sizeof *p);
    if (!p) return ft_out_of_memory(err);
    FT_TRY(ft_read_profile(p, job->profile, is_given(job->given, "nodes") ? job->nodes * job->gpus_per_node : 0, err));
    FT_TRY(choose_nodes(job, p->world_size, err));
    if (!is_given(job->given, "routing_skew")) job->routing_skew = 0;
    if (p->by_gloo && spec->job_count == 1 && !is_given(spec->source, "transport")) spec->transport = TRANSPORT_GLOO;
    return ft_arena_guard(&p->arena, place_groups, job, err);
}

void ft_profile_free(ft_torch_profile *profile) {
    if (profile) ft_arena_release(&profile->arena, NULL);
    free(profile);
}
