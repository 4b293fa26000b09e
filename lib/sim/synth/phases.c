/* A job's life: start-up, training, evaluation, checkpoints, pauses, restarts and serving. */
#include "sim/synth/job.h"

#include "base/array.h"
#include "sim/synth/profile/profile.h"

enum { DDP_BROADCAST_BYTES = 250 << 20, BARRIER_BYTES = 1, TOKEN_BYTES = 8, MEAN_REPLY_TOKENS = 24 };

/* Decoding is bound by reading the weights, so one decoded token takes as long as this many prompt tokens. */
enum { DECODE_TOKENS_WORTH = 100 };

static uint64_t tokens_of(const ft_job_spec *spec) { return (uint64_t)spec->batch * spec->sequence / spec->cp; }
static double exponential(ft_synth_job *job, double mean) { return -mean * log1p(-ft_random_uniform(&job->random)); }

static void pause_for(ft_synth_job *job, double seconds) {
    for (uint32_t rank = 0; rank < job->spec->ranks; rank++)
        job->clocks[rank] = ft_moment_at(ft_after(job->clock.end_ns, ft_ns_of(seconds)));
}

static void broadcast(ft_synth_job *job, ft_pipeline_stage *stage, ft_axis axis, uint64_t elements,
                      uint32_t element_bytes) {
    ft_perform_op(job, stage, axis, ft_op_on(job, axis, OP_BROADCAST, elements, element_bytes));
}

/* DDP hands out rank 0's batch-normalisation statistics, and how many batches each layer has seen. */
static void broadcast_buffers(ft_synth_job *job) {
    if (job->spec->scheme != SCHEME_DDP && job->spec->scheme != SCHEME_TORCH_ZERO1) return;
    broadcast(job, job->stages, AXIS_DATA, job->tensors.statistics, sizeof(float));
    broadcast(job, job->stages, AXIS_DATA, job->tensors.norms, sizeof(int64_t));
}

static void broadcast_parameters(ft_synth_job *job, ft_pipeline_stage *stage) {
    const ft_job_spec *spec = job->spec;
    uint64_t dense = 0, experts = 0;
    for (uint32_t chunk = 0; chunk < spec->chunks; chunk++) {
        ft_slice slice = job->parts[chunk * spec->pp + stage->index];
        for (const ft_tensor *t = job->tensors.items + slice.first; t < job->tensors.items + slice.end; t++) {
            *(t->flags & FT_TENSOR_EXPERT && spec->ep > 1 ? &experts : &dense) += ft_local_elements(job, t);
            if (dense * spec->parameter_bytes < DDP_BROADCAST_BYTES) continue;
            broadcast(job, stage, AXIS_DATA, dense, spec->parameter_bytes);
            dense = 0;
        }
    }
    broadcast(job, stage, AXIS_DATA, dense, spec->parameter_bytes);
    broadcast(job, stage, AXIS_EXPERT_DATA, experts, spec->parameter_bytes);
}

static void call_store(ft_synth_job *job) {
    enum { QUERY_BYTES = 64 };
    const ft_op op = {OP_STREAM, .communicator = STREAM_STORE, .bytes = QUERY_BYTES};
    for (uint32_t rank = job->spec->gpus_per_node; rank < job->spec->ranks; rank += job->spec->gpus_per_node)
        ft_await(job, rank, ft_send(job, op, rank, 0, job->clocks[rank]));
}

/* One datagram after each batch. The first node stands in for a switch, and storage for the collector. */
static void export_counters(ft_synth_job *job) {
    const ft_synth_path *path =
        ft_job_path(job, (ft_op){OP_STREAM, .communicator = STREAM_TELEMETRY}, 0, ft_storage_rank(job->spec));
    if (path) ft_wire_signal(&job->net, path, (ft_span){job->clock.end_ns, job->clock.end_ns}, 1, FT_TRAIN_SFLOW);
}

/* Broadcasts the initial parameters. Sharded jobs and Megatron skip this, and use a shared seed instead. */
static void start_up(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    job->steps_since_start = 0;
    if (spec->rendezvous) call_store(job);
    ft_barrier(job, BARRIER_BYTES);
    if (spec->scheme == SCHEME_SERVER)
        ft_pull_from_servers(job, job->clocks[0]);
    else if (!ft_shards_parameters(spec) && spec->scheme != SCHEME_ZERO1 && spec->train_steps > 0)
        FOR_EACH_STAGE(stage, job) broadcast_parameters(job, stage);
    broadcast_buffers(job);
}

/* Every rank with a share of the optimizer's state saves its own. Otherwise one copy of the model does. */
static void move_checkpoint(ft_synth_job *job, bool saving) {
    const ft_job_spec *spec = job->spec;
    uint32_t storage = ft_storage_rank(spec), ways = ft_shards_optimizer(spec) ? spec->shard : 1;
    uint32_t holders = spec->tp * (ways > spec->ep ? ways : spec->ep);
    FOR_EACH_STAGE(stage, job) {
        double bytes =
            (double)ft_stage_elements(job, stage, true) * spec->checkpoint_bytes * spec->tp * spec->ep / holders;
        ft_op op = {OP_STREAM, .bytes = (uint64_t)bytes};
        ft_moment *clocks = ft_stage_clocks(job, stage);
        for (uint32_t i = 0, rank = stage->first_rank; i < holders; i++, rank++)
            clocks[i] = ft_send(job, op, saving ? rank : storage, saving ? storage : rank, clocks[i]);
    }
}

/* A data loader works ahead: it fetches the next step's input while this one runs. */
static ft_moment fetch_input(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    ft_moment fetched = ft_moment_at(0);
    ft_op op = {OP_STREAM, .communicator = STREAM_INPUT, .bytes = (uint64_t)spec->input};
    for (uint32_t rank = 0; op.bytes && rank < spec->ranks; rank += spec->gpus_per_node) {
        ft_moment arrived = ft_send(job, op, ft_storage_rank(spec), rank, job->clocks[rank]);
        fetched = ft_schedule_latest(&job->net.schedule, arrived, fetched);
    }
    return fetched;
}

static void run_described_step(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    broadcast_buffers(job);
    for (uint32_t i = 0; i < (ft_steps_are_rounds(spec) ? spec->sync_every : 1); i++) {
        ft_run_pipeline(job, true, spec->micro_batches, tokens_of(spec));
        ft_update_parameters(job);
    }
    ft_average_models(job);
}

static void train(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    ft_fault_begin(job);
    ft_moment fetched = fetch_input(job);
    (spec->measured ? ft_replay_profiled_step : run_described_step)(job);
    FOR_EACH_STAGE(stage, job) ft_stage_clocks(job, stage);
    for (uint32_t rank = 0; rank < spec->ranks; rank++) ft_await(job, rank, fetched);
    job->steps_done++;
    job->steps_since_start++;
}

static void evaluate(ft_synth_job *job) {
    ft_run_pipeline(job, false, job->spec->micro_batches, tokens_of(job->spec));
    ft_barrier(job, sizeof(float));
}

/* The last stage tells the first which tokens it chose. */
static void return_tokens(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    if (spec->pp == 1) return;
    ft_pipeline_stage *last = &job->stages[spec->pp - 1];
    ft_op op = {OP_SEND, .communicator = BETWEEN_STAGES, .bytes = (uint64_t)spec->batch * TOKEN_BYTES};
    const ft_moment *clocks = ft_stage_clocks(job, last);
    ft_stage_clocks(job, job->stages);
    for (uint32_t i = 0; i < job->width; i++) ft_await(job, i, ft_send(job, op, last->first_rank + i, i, clocks[i]));
}

/* A batch of prompts of one random length, and then a random number of tokens, one at a time. */
static void serve(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    double work = 0;
    for (size_t i = 0; i < job->tensors.count; i++) work += job->tensors.items[i].work;
    double token_s = 2 * work * DECODE_TOKENS_WORTH / spec->tp / spec->gpu_flops;
    pause_for(job, exponential(job, token_s * MEAN_REPLY_TOKENS));
    ft_run_pipeline(job, false, 1, spec->batch * (1 + ft_random_below(&job->random, spec->sequence)));
    for (int tokens = 1 + (int)exponential(job, MEAN_REPLY_TOKENS); tokens > 0; tokens--) {
        return_tokens(job);
        FOR_EACH_STAGE(stage, job) stage->computed_s += token_s / spec->pp;
        ft_run_pipeline(job, false, 1, spec->batch);
    }
}

static void run_item(ft_synth_job *job, const ft_plan_item *item) {
    switch (item->phase) {
    case PHASE_INIT: start_up(job); break;
    case PHASE_TRAIN: train(job); break;
    case PHASE_EVAL: evaluate(job); break;
    case PHASE_IDLE: pause_for(job, item->seconds); break;
    case PHASE_SERVE: serve(job); break;
    case PHASE_CHECKPOINT:
        move_checkpoint(job, true);
        ft_barrier(job, BARRIER_BYTES);
        break;
    case PHASE_RESTORE:
        job->net.incarnation++;
        move_checkpoint(job, false);
        start_up(job);
        break;
    }
}

/* A step lasts from its first rank's start to its last rank's end. A phase ends when its last rank leaves it. */
static void keep_truth(ft_synth_job *job, ft_synth_phase phase, ft_span before) {
    if (!ft_net_allocated(&job->net, FT_RESERVE(job->steps, job->step_capacity, job->step_count + 1) &&
                                         FT_RESERVE(job->phases, job->phase_capacity, job->phase_count + 1)))
        return;
    if (phase == PHASE_TRAIN) job->steps[job->step_count++] = (ft_span){before.start_ns, job->clock.end_ns};
    if (job->phase_count == 0 || job->phases[job->phase_count - 1].phase != phase)
        job->phases[job->phase_count++] = (ft_phase_span){phase, {.start_ns = before.end_ns}};
    job->phases[job->phase_count - 1].span.end_ns = job->clock.end_ns;
}

bool ft_job_advance(ft_synth_job *job) {
    if (job->item == job->spec->item_count || !ft_net_ok(&job->net)) return false;
    const ft_plan_item *item = &job->spec->items[job->item];
    ft_span before = job->clock;
    const size_t first_train = job->net.train_count;
    job->net.training = item->phase == PHASE_TRAIN;
    ft_job_begin_batch(job);
    run_item(job, item);
    ft_job_end_batch(job);
    if (job->net.fabric->spec->telemetry == TELEMETRY_SFLOW) export_counters(job);
    const bool dies = job->net.fault == FAULT_DEAD_PEER;
    ft_fault_end(job, before, first_train);
    keep_truth(job, item->phase, before);
    if (++job->done_in_item == item->count) job->item++, job->done_in_item = 0;
    if (dies) job->item = job->spec->item_count;
    return true;
}
