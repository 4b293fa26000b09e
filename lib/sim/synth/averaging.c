/* Schemes that exchange the whole model at once. With parameter servers and gossip, only a node's first GPU sends. */
#include "sim/synth/job.h"

static void node_awaits(ft_synth_job *job, uint32_t node, ft_moment moment) {
    uint32_t gpus = job->spec->gpus_per_node;
    for (uint32_t rank = node * gpus; rank < (node + 1) * gpus; rank++) ft_await(job, rank, moment);
}

static ft_op server_share(const ft_synth_job *job, uint32_t server, uint32_t element_bytes) {
    uint64_t all = job->tensors.trainable, servers = job->spec->servers;
    return (ft_op){OP_SEND, .communicator = AXIS_DATA,
                   .bytes = (all / servers + (server < all % servers)) * element_bytes};
}

/* Each node starts with another server, so that they are all busy from the start. */
void ft_pull_from_servers(ft_synth_job *job, ft_moment ready) {
    const ft_job_spec *spec = job->spec;
    for (uint32_t turn = 0; turn < spec->servers; turn++)
        for (uint32_t node = 0; node < spec->nodes && ft_net_ok(&job->net); node++) {
            uint32_t server = (node + turn) % spec->servers, from = (spec->nodes + server) * spec->gpus_per_node;
            ft_op op = server_share(job, server, spec->parameter_bytes);
            node_awaits(job, node, ft_send(job, op, from, node * spec->gpus_per_node, ready));
        }
}

static ft_moment push_to_servers(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    ft_moment pushed = ft_moment_at(0);
    for (uint32_t turn = 0; turn < spec->servers; turn++)
        for (uint32_t node = 0; node < spec->nodes && ft_net_ok(&job->net); node++) {
            uint32_t server = (node + turn) % spec->servers, from = node * spec->gpus_per_node;
            ft_op op = server_share(job, server, spec->gradient_bytes);
            ft_moment arrived = ft_send(job, op, from, (spec->nodes + server) * spec->gpus_per_node, job->clocks[from]);
            pushed = ft_schedule_latest(&job->net.schedule, arrived, pushed);
        }
    return pushed;
}

/* The one-peer exponential graph: a node sends to the node 1, 2, 4... places on, one of them in each step. */
static void gossip(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    uint32_t distances = 32 - (uint32_t)__builtin_clz(spec->nodes - 1), distance = 1U << job->steps_done % distances;
    ft_op op = {OP_SEND, .communicator = AXIS_DATA, .bytes = job->tensors.trainable * spec->parameter_bytes};
    for (uint32_t node = 0; node < spec->nodes; node++) {
        uint32_t from = node * spec->gpus_per_node, to = (node + distance) % spec->nodes * spec->gpus_per_node;
        ft_moment both = ft_schedule_latest(&job->net.schedule, job->clocks[from], job->clocks[to]);
        job->arrivals[node] = ft_send(job, op, from, to, both);
    }
    for (uint32_t node = 0; node < spec->nodes; node++) {
        node_awaits(job, node, job->arrivals[node]);
        node_awaits(job, (node + distance) % spec->nodes, job->arrivals[node]);
    }
}

/* Each rank of a site averages its share of the model with the other sites, and the site then gathers the shares. */
static void average_sites(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    uint64_t all = job->tensors.trainable, share = ft_divide_up(all, spec->shard);
    ft_perform_op(job, job->stages, AXIS_REPLICA,
                  ft_op_on(job, AXIS_REPLICA, OP_ALL_REDUCE, share, spec->gradient_bytes));
    ft_perform_op(job, job->stages, AXIS_SHARD, ft_op_on(job, AXIS_SHARD, OP_ALL_GATHER, all, spec->parameter_bytes));
}

bool ft_steps_are_rounds(const ft_job_spec *spec) {
    return spec->scheme == SCHEME_LOCAL_SGD || (spec->scheme == SCHEME_DILOCO && spec->nodes == spec->sites);
}

void ft_average_models(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    ft_stage_clocks(job, job->stages);
    if (spec->scheme == SCHEME_SERVER) ft_pull_from_servers(job, push_to_servers(job));
    if (spec->scheme == SCHEME_GOSSIP) gossip(job);
    if (spec->scheme == SCHEME_LOCAL_SGD)
        ft_perform_op(job, job->stages, AXIS_DATA,
                      ft_op_on(job, AXIS_DATA, OP_ALL_REDUCE, job->tensors.trainable, spec->parameter_bytes));
    if (spec->scheme == SCHEME_DILOCO && (ft_steps_are_rounds(spec) || (job->steps_done + 1) % spec->sync_every == 0))
        average_sites(job);
}
