/* Gradients in buckets, as DDP, Megatron and DeepSpeed send them, and the parameters that come back. */
#include "sim/synth/job.h"

#include "base/array.h"

enum { DDP_FIRST_BUCKET_BYTES = 1 << 20, DDP_BUCKET_BYTES = 25 << 20 };
static const double MEGATRON_BUCKET = 40e6, MEGATRON_BUCKET_EACH_RANK = 1e6, DEEPSPEED_BUCKET = 5e8; /* elements */

/* Adam is bound by memory: an element takes about as long as this much arithmetic. */
static const double OPTIMIZER_FLOPS = 4000;

static bool uses_torch_reducer(const ft_job_spec *spec) {
    return spec->scheme == SCHEME_DDP || spec->scheme == SCHEME_TORCH_ZERO1 || spec->scheme == SCHEME_DILOCO;
}

/* Accumulating passes do not reduce their gradients, except under ZeRO-2, which has no room to keep them. */
static bool fills_buckets(const ft_job_spec *spec, const ft_pass *pass) {
    if (spec->scheme == SCHEME_ZERO2) return true;
    return (spec->scheme < SCHEME_ZERO2 || spec->scheme == SCHEME_DILOCO) &&
           pass->micro_batch + 1 == spec->micro_batches;
}

static double bucket_elements(const ft_synth_job *job, const ft_pipeline_stage *stage) {
    const ft_job_spec *spec = job->spec;
    double given = spec->bucket / spec->gradient_bytes;
    if (uses_torch_reducer(spec)) {
        if (job->steps_since_start == 0) return INFINITY; /* DDP has yet to learn in what order gradients come */
        double first = (double)DDP_FIRST_BUCKET_BYTES / spec->gradient_bytes;
        double rest = given > 0 ? given : (double)DDP_BUCKET_BYTES / spec->gradient_bytes;
        return stage->bucket_count == 0 ? fmin(first, rest) : rest;
    }
    if (given > 0) return given;
    if (spec->scheme != SCHEME_ZERO1) return DEEPSPEED_BUCKET;
    return spec->overlap && stage->index == 0 ? fmax(MEGATRON_BUCKET, MEGATRON_BUCKET_EACH_RANK * spec->dp) : INFINITY;
}

static void send_buckets(ft_synth_job *job, ft_pipeline_stage *stage) {
    ft_op_kind kind = job->spec->scheme == SCHEME_ZERO1 ? OP_REDUCE_SCATTER : OP_ALL_REDUCE;
    for (; stage->buckets_sent < stage->bucket_count; stage->buckets_sent++) {
        const ft_gradient_bucket *b = &stage->buckets[stage->buckets_sent];
        ft_start(job, stage, b->axis, ft_op_on(job, b->axis, kind, b->elements, job->spec->gradient_bytes));
    }
}

static void close_bucket(ft_synth_job *job, ft_pipeline_stage *stage, bool of_experts) {
    const ft_job_spec *spec = job->spec;
    if (stage->filling[of_experts] == 0 ||
        !ft_net_allocated(&job->net, FT_RESERVE(stage->buckets, stage->bucket_capacity, stage->bucket_count + 1)))
        return;
    ft_axis axis = of_experts ? AXIS_EXPERT_DATA : spec->scheme == SCHEME_DILOCO ? AXIS_SHARD : AXIS_DATA;
    stage->buckets[stage->bucket_count++] = (ft_gradient_bucket){axis, stage->filling[of_experts]};
    stage->filling[of_experts] = 0;
    if (spec->overlap && spec->scheme != SCHEME_DEEPSPEED_ZERO1) send_buckets(job, stage);
}

/* A tensor is never split, so a bucket overshoots its limit. */
void ft_gradient_ready(ft_synth_job *job, ft_pipeline_stage *stage, const ft_pass *pass, const ft_tensor *tensor) {
    if (!fills_buckets(job->spec, pass)) return;
    bool of_experts = tensor->flags & FT_TENSOR_EXPERT && job->spec->ep > 1;
    stage->filling[of_experts] += ft_local_elements(job, tensor);
    if ((double)stage->filling[of_experts] >= bucket_elements(job, stage)) close_bucket(job, stage, of_experts);
}

void ft_gradients_complete(ft_synth_job *job, ft_pipeline_stage *stage, const ft_pass *pass) {
    if (!fills_buckets(job->spec, pass)) return;
    close_bucket(job, stage, false);
    close_bucket(job, stage, true);
    if (pass->chunk > 0) return;
    send_buckets(job, stage);
    if (pass->micro_batch + 1 == job->spec->micro_batches) return;
    ft_await_idle(job, stage, AXIS_DATA);
    stage->bucket_count = stage->buckets_sent = 0;
}

/* The first and the last stage each hold the embedding, and sum its gradient between them. */
static void join_tied_embeddings(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    const ft_tensor *output = &job->tensors.items[job->tensors.count - 1];
    if (spec->pp == 1 || (output->flags & (FT_TENSOR_TIED | FT_TENSOR_FROZEN)) != FT_TENSOR_TIED) return;
    ft_moment *first = ft_stage_clocks(job, job->stages), *last = ft_stage_clocks(job, &job->stages[spec->pp - 1]);
    uint64_t elements = ft_divide_up(ft_local_elements(job, output), ft_shards_parameters(spec) ? spec->shard : 1);
    ft_op op = {OP_ALL_REDUCE,
                {0, spec->ranks - job->width, 2},
                .communicator = BETWEEN_STAGES + 1,
                spec->gradient_bytes,
                elements * spec->gradient_bytes};
    for (uint32_t i = 0; i < job->width; i++) {
        op.group.first = i;
        first[i] = last[i] = ft_net_submit(&job->net, &op, (ft_moment[]){first[i], last[i]}, ft_moment_at(0));
    }
}

static void gather_bucket(ft_synth_job *job, ft_pipeline_stage *stage, size_t index) {
    const ft_gradient_bucket *b = &stage->buckets[index];
    ft_start(job, stage, b->axis, ft_op_on(job, b->axis, OP_ALL_GATHER, b->elements, job->spec->parameter_bytes));
}

/* The forward pass takes the buckets in reverse. As it enters one, the gather of the next starts. */
void ft_parameter_needed(ft_synth_job *job, ft_pipeline_stage *stage, const ft_tensor *tensor) {
    if (stage->stale_buckets == 0 || tensor->flags & FT_TENSOR_FROZEN) return;
    const uint64_t elements = ft_local_elements(job, tensor);
    while (stage->stale_buckets && stage->fresh_elements < elements) {
        const size_t index = --stage->stale_buckets;
        if (!stage->gathering) gather_bucket(job, stage, index);
        ft_await_gathered(job, stage, AXIS_DATA);
        stage->fresh_elements += stage->buckets[index].elements;
        stage->gathering = index > 0;
        if (stage->gathering) gather_bucket(job, stage, index - 1);
    }
    stage->fresh_elements -= elements;
}

/* Each rank has updated its own share of the parameters. */
static void share_parameters(ft_synth_job *job, ft_pipeline_stage *stage) {
    const ft_job_spec *spec = job->spec;
    if (spec->scheme == SCHEME_TORCH_ZERO1) {
        uint64_t all = ft_stage_elements(job, stage, true);
        for (uint32_t owner = 0; owner < spec->dp; owner++) {
            uint64_t share = all / spec->dp + (owner < all % spec->dp);
            ft_op op = ft_op_on(job, AXIS_DATA, OP_BROADCAST, share, spec->parameter_bytes);
            op.peer = owner;
            ft_start(job, stage, AXIS_DATA, op);
        }
    } else if (spec->overlap_gather) {
        stage->stale_buckets = stage->bucket_count;
        stage->fresh_elements = 0;
    } else {
        for (size_t i = stage->bucket_count; i--;) gather_bucket(job, stage, i);
    }
    ft_await_idle(job, stage, AXIS_DATA);
    if (spec->ep > 1) ft_await_idle(job, stage, AXIS_EXPERT_DATA);
}

void ft_update_parameters(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    FOR_EACH_STAGE(stage, job) {
        if (spec->scheme > SCHEME_HSDP && spec->scheme != SCHEME_DILOCO) continue;
        ft_await_idle(job, stage, spec->scheme < SCHEME_ZERO3 ? AXIS_DATA : AXIS_SHARD);
        if (spec->scheme == SCHEME_HSDP) ft_await_idle(job, stage, AXIS_REPLICA);
        if (spec->ep > 1) ft_await_idle(job, stage, AXIS_EXPERT_DATA);
    }
    join_tied_embeddings(job);
    for (uint32_t i = 0; i < spec->scalars && spec->scheme <= SCHEME_HSDP; i++) ft_barrier(job, sizeof(float));
    FOR_EACH_STAGE(stage, job) {
        double elements = (double)ft_stage_elements(job, stage, true) / (ft_shards_optimizer(spec) ? spec->shard : 1);
        stage->computed_s += elements * OPTIMIZER_FLOPS / spec->gpu_flops;
        if (ft_shards_optimizer(spec) && !ft_shards_parameters(spec)) share_parameters(job, stage);
        stage->bucket_count = stage->buckets_sent = 0;
    }
}
