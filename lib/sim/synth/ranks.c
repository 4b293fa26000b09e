/* Starting an operation on a group of ranks, and waiting for one. An operation inside a node only takes time: the
 * node's GPUs run at one speed, so they never wait for each other. */
#include "sim/synth/job.h"

ft_synth_group ft_axis_group(const ft_job_spec *s, ft_axis axis) {
    switch (axis) {
    case AXIS_TENSOR: return (ft_synth_group){0, 1, s->tp};
    case AXIS_DATA: return (ft_synth_group){0, s->tp, s->dp};
    case AXIS_SHARD: return (ft_synth_group){0, s->tp, s->shard};
    case AXIS_REPLICA: return (ft_synth_group){0, s->tp * s->shard, s->dp / s->shard};
    case AXIS_EXPERT: return (ft_synth_group){0, s->tp, s->ep};
    case AXIS_EXPERT_DATA: return (ft_synth_group){0, s->tp * s->ep, s->dp / s->ep};
    case AXIS_CONTEXT: return (ft_synth_group){0, s->tp, s->cp};
    default: return (ft_synth_group){0, 1, s->ranks};
    }
}

uint32_t ft_axis_nodes(const ft_job_spec *spec, ft_axis axis) {
    ft_synth_group group = ft_axis_group(spec, axis);
    return group.size / ft_members_per_node(spec, group);
}

static ft_communicator *communicator_of(const ft_synth_job *job, ft_axis axis, ft_synth_group shape, uint32_t rank) {
    return &job->communicators[(size_t)axis * job->spec->ranks +
                               (rank - rank / shape.stride % shape.size * shape.stride)];
}

ft_moment *ft_stage_clocks(ft_synth_job *job, ft_pipeline_stage *stage) {
    for (uint32_t rank = stage->first_rank; stage->computed_s > 0 && rank < stage->first_rank + job->width; rank++) {
        double slowdown = job->slowdowns[rank / job->spec->gpus_per_node];
        job->clocks[rank] = ft_moment_plus(job->clocks[rank], ft_ns_of(stage->computed_s * slowdown));
    }
    stage->computed_s = 0;
    return job->clocks + stage->first_rank;
}

void ft_await(ft_synth_job *job, uint32_t rank, ft_moment moment) {
    job->clocks[rank] = ft_schedule_latest(&job->net.schedule, job->clocks[rank], moment);
}

static void start_in_group(ft_synth_job *job, const ft_op *op, ft_axis axis, ft_axis after) {
    ft_schedule *schedule = &job->net.schedule;
    ft_communicator *own = communicator_of(job, axis, op->group, op->group.first);
    ft_synth_group before = ft_axis_group(job->spec, after);
    for (uint32_t member = 0, rank = op->group.first; member < op->group.size; member++, rank += op->group.stride) {
        job->arrivals[member] = job->clocks[rank];
        if (after != axis)
            job->arrivals[member] =
                ft_schedule_latest(schedule, job->clocks[rank], communicator_of(job, after, before, rank)->idle);
    }
    own->idle = ft_net_submit(&job->net, op, job->arrivals, own->idle);
    if (op->kind == OP_ALL_GATHER) own->gathered = own->idle;
}

void ft_start_after(ft_synth_job *job, ft_pipeline_stage *stage, ft_axis axis, ft_op op, ft_axis after) {
    if (op.bytes == 0 || ft_axis_nodes(job->spec, axis) == 1 || !ft_net_ok(&job->net)) return;
    ft_stage_clocks(job, stage);
    op.group = ft_axis_group(job->spec, axis);
    op.communicator = axis;
    for (uint32_t block = 0; block < job->width; block += op.group.stride * op.group.size)
        for (uint32_t offset = 0; offset < op.group.stride; offset++) {
            op.group.first = stage->first_rank + block + offset;
            start_in_group(job, &op, axis, after);
        }
}

void ft_start(ft_synth_job *job, ft_pipeline_stage *stage, ft_axis axis, ft_op op) {
    ft_start_after(job, stage, axis, op, axis);
}

static void await_communicators(ft_synth_job *job, ft_pipeline_stage *stage, ft_axis axis, bool only_gathered) {
    if (ft_axis_nodes(job->spec, axis) == 1 || !ft_net_ok(&job->net)) return;
    ft_stage_clocks(job, stage);
    ft_synth_group shape = ft_axis_group(job->spec, axis);
    for (uint32_t rank = stage->first_rank; rank < stage->first_rank + job->width; rank++) {
        const ft_communicator *c = communicator_of(job, axis, shape, rank);
        ft_await(job, rank, only_gathered ? c->gathered : c->idle);
    }
}

void ft_await_idle(ft_synth_job *job, ft_pipeline_stage *stage, ft_axis axis) {
    await_communicators(job, stage, axis, false);
}
void ft_await_gathered(ft_synth_job *job, ft_pipeline_stage *stage, ft_axis axis) {
    await_communicators(job, stage, axis, true);
}

static double inside_node_s(const ft_synth_job *job, double bytes) { return 8 * bytes / job->spec->nvlink_rate; }

void ft_perform_op(ft_synth_job *job, ft_pipeline_stage *stage, ft_axis axis, ft_op op) {
    ft_synth_group shape = ft_axis_group(job->spec, axis);
    if (op.bytes == 0) return;
    if (ft_axis_nodes(job->spec, axis) == 1) {
        double passes = op.kind == OP_ALL_REDUCE ? 2 : 1;
        stage->computed_s += inside_node_s(job, passes * (double)op.bytes * (shape.size - 1) / shape.size);
        return;
    }
    ft_start(job, stage, axis, op);
    for (uint32_t rank = stage->first_rank; ft_net_ok(&job->net) && rank < stage->first_rank + job->width; rank++)
        job->clocks[rank] = communicator_of(job, axis, shape, rank)->idle; /* which waited for this clock */
}

void ft_barrier(ft_synth_job *job, uint32_t bytes) {
    FOR_EACH_STAGE(stage, job) ft_stage_clocks(job, stage);
    ft_op op = {OP_ALL_REDUCE, ft_axis_group(job->spec, AXIS_WORLD), .communicator = AXIS_WORLD, bytes, bytes};
    ft_moment met = ft_net_submit(&job->net, &op, job->clocks, ft_moment_at(0));
    for (uint32_t rank = 0; rank < job->spec->ranks; rank++) job->clocks[rank] = met;
}

ft_moment ft_send(ft_synth_job *job, ft_op op, uint32_t from, uint32_t to, ft_moment ready) {
    if (op.bytes == 0 || from / job->spec->gpus_per_node == to / job->spec->gpus_per_node)
        return ft_moment_plus(ready, ft_ns_of(inside_node_s(job, (double)op.bytes)));
    op.group = (ft_synth_group){from, 1, 1};
    op.peer = to;
    return ft_net_submit(&job->net, &op, &ready, ft_moment_at(0));
}

ft_op ft_op_on(const ft_synth_job *job, ft_axis axis, ft_op_kind kind, uint64_t elements, uint32_t element_bytes) {
    uint64_t members = kind == OP_ALL_GATHER || kind == OP_REDUCE_SCATTER ? ft_axis_group(job->spec, axis).size : 1;
    return (ft_op){kind, .unit_bytes = element_bytes,
                   .bytes = ft_divide_up(elements, members) * members * element_bytes};
}
