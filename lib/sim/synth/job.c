/* A job's state, and the batches in which it runs. */
#include "sim/synth/job.h"

#include <stdlib.h>

/* Layers are shared out evenly. What precedes them goes to the first part, and what follows them to the last. */
static void divide_model(ft_synth_job *job, uint32_t parts) {
    uint32_t layers = job->tensors.layers;
    for (size_t i = job->tensors.count; i--;) {
        uint32_t layer = job->tensors.items[i].layer;
        ft_slice *part = &job->parts[layer == 0 ? 0 : layer > layers ? parts - 1 : (layer - 1) * parts / layers];
        part->first = i;
        if (part->end == 0) part->end = i + 1;
    }
}

void ft_job_open(ft_synth_job *job, ft_synth_fabric *fabric, const ft_job_spec *spec) {
    int64_t start_ns = EPOCH_NS + ft_ns_of(spec->start);
    uint32_t parts = spec->pp * spec->chunks;
    *job = (ft_synth_job){spec, .width = spec->ranks / spec->pp, .clock = {start_ns, start_ns}};
    ft_net_open(&job->net, fabric, spec);
    job->random.state = ft_random_bits(&job->net.random);
    job->fault_random = ft_random_fork(job->random.state, 0);
    if (!spec->measured) job->tensors = ft_model_tensors(&spec->shape, spec->lora_rank);
    job->parts = calloc(parts, sizeof *job->parts);
    job->stages = calloc(spec->pp, sizeof *job->stages);
    job->clocks = calloc(spec->ranks, sizeof *job->clocks);
    job->arrivals = calloc(spec->ranks, sizeof *job->arrivals);
    job->communicators = calloc((size_t)AXIS_COUNT * spec->ranks, sizeof *job->communicators);
    job->slowdowns = calloc(spec->nodes, sizeof *job->slowdowns);
    if (!ft_net_allocated(&job->net, !job->tensors.out_of_memory && job->parts && job->stages && job->clocks &&
                                         job->arrivals && job->communicators && job->slowdowns))
        return;
    divide_model(job, parts);
    for (uint32_t i = 0; i < spec->pp; i++)
        job->stages[i] = (ft_pipeline_stage){.index = i, .first_rank = i * job->width};
    for (uint32_t rank = 0; rank < spec->ranks; rank++) job->clocks[rank] = ft_moment_at(start_ns);
}

void ft_job_clear(ft_synth_job *job) {
    if (job->stages) FOR_EACH_STAGE(stage, job) free(stage->buckets);
    ft_net_clear(&job->net);
    free(job->tensors.items);
    free(job->parts);
    free(job->stages);
    free(job->clocks);
    free(job->arrivals);
    free(job->communicators);
    free(job->slowdowns);
    free(job->steps);
    free(job->phases);
    *job = (ft_synth_job){0};
}

static void set_slowdowns(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    double progress = spec->train_steps > 1 ? (double)job->steps_done / (double)(spec->train_steps - 1) : 0;
    double common = (1 + spec->drift * progress) * exp(spec->jitter * ft_random_normal(&job->random));
    for (uint32_t node = 0; node < spec->nodes; node++)
        job->slowdowns[node] = common * exp(spec->jitter * ft_random_normal(&job->random));
    if (job->steps_done >= spec->straggler_from &&
        (spec->straggler_steps == 0 || job->steps_done - spec->straggler_from < spec->straggler_steps))
        job->slowdowns[spec->straggler_node] *= 1 + spec->straggler;
}

void ft_job_begin_batch(ft_synth_job *job) {
    ft_net_begin(&job->net);
    for (size_t i = 0; i < (size_t)AXIS_COUNT * job->spec->ranks; i++)
        job->communicators[i] = (ft_communicator){ft_moment_at(0), ft_moment_at(0)};
    set_slowdowns(job);
}

void ft_job_end_batch(ft_synth_job *job) {
    FOR_EACH_STAGE(stage, job) ft_stage_clocks(job, stage);
    ft_net_run(&job->net);
    if (!ft_net_ok(&job->net)) return;
    job->clock = (ft_span){FT_END_OF_TIME_NS, 0};
    for (uint32_t rank = 0; rank < job->spec->ranks; rank++) {
        int64_t time_ns = ft_schedule_time(&job->net.schedule, job->clocks[rank]);
        job->clocks[rank] = ft_moment_at(time_ns);
        if (time_ns < job->clock.start_ns) job->clock.start_ns = time_ns;
        job->clock.end_ns = ft_later(job->clock.end_ns, time_ns);
    }
    if (job->clock.end_ns == FT_END_OF_TIME_NS)
        ft_describe(&job->net.failure, FT_ERR_ARGUMENT, "the job would run for more than 70 years");
}

uint64_t ft_local_elements(const ft_synth_job *job, const ft_tensor *tensor) {
    if (tensor->flags & FT_TENSOR_TIED && job->spec->pp == 1) return 0; /* otherwise the last stage has a copy */
    uint64_t ways = tensor->flags & FT_TENSOR_SPLIT ? job->spec->tp : 1;
    return ft_divide_up(tensor->elements, tensor->flags & FT_TENSOR_EXPERT ? ways * job->spec->ep : ways);
}

uint64_t ft_slice_elements(const ft_synth_job *job, ft_slice slice, bool trained) {
    uint64_t sum = 0;
    for (const ft_tensor *t = job->tensors.items + slice.first; t < job->tensors.items + slice.end; t++)
        if (!trained || !(t->flags & FT_TENSOR_FROZEN)) sum += ft_local_elements(job, t);
    return sum;
}

uint64_t ft_stage_elements(const ft_synth_job *job, const ft_pipeline_stage *stage, bool trained) {
    uint64_t sum = 0;
    for (uint32_t chunk = 0; chunk < job->spec->chunks; chunk++)
        sum += ft_slice_elements(job, job->parts[chunk * job->spec->pp + stage->index], trained);
    return sum;
}
