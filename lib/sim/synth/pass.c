/* One micro-batch through one chunk of the model: the computing, and what tensor, expert and context parallelism and
 * sharded parameters send along the way. */
#include "sim/synth/job.h"

static const uint64_t ZERO3_REUSE_ELEMENTS = 1000000000; /* DeepSpeed's stage3_max_reuse_distance */
enum { LOSS_REDUCTIONS = 3 };                            /* the largest logit, the target's, and the sum */

typedef struct {
    ft_synth_job *job;
    ft_pipeline_stage *stage;
    const ft_pass *pass;
    bool backward;
} walk;

static const ft_tensor *tensor_at(const walk *w, size_t index) { return &w->job->tensors.items[index]; }
static bool is_empty(ft_slice slice) { return slice.first == slice.end; }

/* Removes the next layer, or the next part of a layer, from `rest`: from its front in a forward pass, and from its back
 * in a backward pass. */
static ft_slice take(const walk *w, ft_slice *rest, bool by_part) {
    ft_slice taken = w->backward ? (ft_slice){rest->end, rest->end} : (ft_slice){rest->first, rest->first};
    for (const ft_tensor *lead = NULL; !is_empty(*rest);) {
        const ft_tensor *next = tensor_at(w, w->backward ? rest->end - 1 : rest->first);
        if (lead && (next->layer != lead->layer || (by_part && next->part != lead->part))) break;
        lead = next;
        if (w->backward)
            taken.first = --rest->end;
        else
            taken.end = ++rest->first;
    }
    return taken;
}

uint64_t ft_activation_elements(const ft_synth_job *job, const ft_pass *pass) {
    const ft_job_spec *spec = job->spec;
    return ft_divide_up(pass->tokens, spec->sequence_parallel ? spec->tp : 1) * spec->shape.hidden;
}

static void exchange_activations(const walk *w, ft_op_kind kind) {
    const ft_job_spec *spec = w->job->spec;
    uint64_t elements = w->pass->tokens * spec->shape.hidden;
    ft_perform_op(w->job, w->stage, AXIS_TENSOR, ft_op_on(w->job, AXIS_TENSOR, kind, elements, spec->activation_bytes));
}

/* Gradients retrace the way that their tokens took. */
static void route_tokens(const walk *w, ft_op_kind kind, uint32_t layer) {
    const ft_job_spec *spec = w->job->spec;
    uint64_t elements = ft_activation_elements(w->job, w->pass) * spec->shape.experts_per_token;
    ft_op op = {kind, .unit_bytes = spec->shape.hidden * spec->activation_bytes,
                .bytes = elements * spec->activation_bytes};
    op.routing = ft_mix(w->job->random.state + ft_pair_key(layer, w->pass->micro_batch));
    ft_perform_op(w->job, w->stage, AXIS_EXPERT, op);
}

/* Ring attention passes keys and values round the group, as an all-gather does; their gradients go the same way. */
static void circulate_keys(const walk *w, ft_op_kind kind) {
    const ft_job_spec *spec = w->job->spec;
    uint64_t width = 2 * (uint64_t)spec->shape.hidden / spec->shape.heads * spec->shape.kv_heads / spec->tp;
    ft_op op = ft_op_on(w->job, AXIS_CONTEXT, kind, w->pass->tokens * spec->cp * width, spec->activation_bytes);
    ft_perform_op(w->job, w->stage, AXIS_CONTEXT, op);
}

/* A backward pass costs one forward pass for the inputs' gradients, and another for a trained tensor's own. */
static void compute(const walk *w, ft_slice slice) {
    const ft_job_spec *spec = w->job->spec;
    double seconds_each_work = 2 * (double)w->pass->tokens / spec->tp / spec->gpu_flops;
    if (tensor_at(w, slice.first)->part == FT_PART_ATTENTION) /* the scores, under a causal mask */
        w->stage->computed_s += seconds_each_work * spec->sequence * spec->shape.hidden * (w->backward ? 2 : 1);
    for (size_t i = 0; i < slice.end - slice.first; i++) {
        const ft_tensor *tensor = tensor_at(w, w->backward ? slice.end - 1 - i : slice.first + i);
        bool has_gradient = w->backward && !(tensor->flags & FT_TENSOR_FROZEN);
        if (!w->backward && w->pass->micro_batch == 0) ft_parameter_needed(w->job, w->stage, tensor);
        w->stage->computed_s += seconds_each_work * tensor->work * (has_gradient ? 2 : 1);
        if (has_gradient) ft_gradient_ready(w->job, w->stage, w->pass, tensor);
    }
}

/* Megatron splits a block by columns and then by rows: its input must be whole, and its output is summed. In the
 * backward pass the two swap. The embedding has only the second half, and the output layer only the first. */
static void run_part(const walk *w, ft_slice slice) {
    const ft_job_spec *spec = w->job->spec;
    const ft_tensor *lead = tensor_at(w, slice.first);
    bool by_columns = lead->part != FT_PART_EMBEDDING, by_rows = lead->part != FT_PART_HEAD;
    bool routed = lead->part == FT_PART_FEED_FORWARD && spec->ep > 1;
    if (spec->sequence_parallel && w->backward && by_rows) exchange_activations(w, OP_ALL_GATHER);
    if (spec->sequence_parallel && by_columns) exchange_activations(w, OP_ALL_GATHER);
    if (lead->part == FT_PART_ATTENTION) circulate_keys(w, OP_ALL_GATHER);
    if (routed) route_tokens(w, OP_DISPATCH, lead->layer);
    compute(w, slice);
    if (routed) route_tokens(w, OP_COMBINE, lead->layer);
    if (lead->part == FT_PART_ATTENTION && w->backward) circulate_keys(w, OP_REDUCE_SCATTER);
    if (w->backward ? by_columns : by_rows)
        exchange_activations(w, spec->sequence_parallel ? OP_REDUCE_SCATTER : OP_ALL_REDUCE);
    if (lead->part == FT_PART_HEAD && w->pass->training && !w->backward)
        for (int i = 0; i < LOSS_REDUCTIONS; i++)
            ft_perform_op(w->job, w->stage, AXIS_TENSOR,
                          ft_op_on(w->job, AXIS_TENSOR, OP_ALL_REDUCE, w->pass->tokens, 4));
}

static bool is_repeated_layer(const walk *w, ft_slice layer) {
    uint32_t number = tensor_at(w, layer.first)->layer;
    return number >= 1 && number <= w->job->tensors.layers;
}

static void run_parts(const walk *w, ft_slice layer) {
    while (!is_empty(layer)) run_part(w, take(w, &layer, true));
}

static void run_layer(const walk *w, ft_slice layer) {
    if (w->backward && w->job->spec->recompute && is_repeated_layer(w, layer))
        run_parts(&(walk){w->job, w->stage, w->pass, .backward = false}, layer);
    run_parts(w, layer);
}

static void gather(const walk *w, uint64_t elements) {
    ft_op op = ft_op_on(w->job, AXIS_SHARD, OP_ALL_GATHER, elements, w->job->spec->parameter_bytes);
    ft_start(w->job, w->stage, AXIS_SHARD, op);
}

static void scatter(const walk *w, uint64_t elements) {
    const ft_job_spec *spec = w->job->spec;
    if (spec->no_sync && w->pass->micro_batch + 1 < spec->micro_batches) return;
    ft_start(w->job, w->stage, AXIS_SHARD,
             ft_op_on(w->job, AXIS_SHARD, OP_REDUCE_SCATTER, elements, spec->gradient_bytes));
    ft_op across =
        ft_op_on(w->job, AXIS_REPLICA, OP_ALL_REDUCE, ft_divide_up(elements, spec->shard), spec->gradient_bytes);
    ft_start_after(w->job, w->stage, AXIS_REPLICA, across, AXIS_SHARD);
}

/* FSDP wraps each repeated layer and leaves the rest to its root unit. ZeRO-3 has no root. */
static bool in_root(const walk *w, ft_slice layer) {
    return w->job->spec->scheme != SCHEME_ZERO3 && !is_repeated_layer(w, layer);
}

static uint64_t root_elements(const walk *w, ft_slice chunk, bool trained) {
    uint64_t sum = 0;
    while (!is_empty(chunk)) {
        ft_slice layer = take(w, &chunk, false);
        if (in_root(w, layer)) sum += ft_slice_elements(w->job, layer, trained);
    }
    return sum;
}

/* A layer that is needed again at once stays gathered: under FSDP the last layer, and under ZeRO-3 all layers within
 * the reuse distance. */
static bool needs_gathering(const walk *w, ft_slice chunk, ft_slice layer) {
    if (is_empty(layer) || in_root(w, layer)) return false;
    if (!w->backward) return true;
    if (w->job->spec->scheme == SCHEME_ZERO3)
        return 2 * ft_slice_elements(w->job, (ft_slice){layer.end, chunk.end}, false) > ZERO3_REUSE_ELEMENTS;
    return w->job->spec->reshard && layer.end < chunk.end && is_repeated_layer(w, (ft_slice){layer.end, chunk.end});
}

/* While a layer computes, the next is gathered. */
static void run_sharded(const walk *w, ft_slice chunk) {
    if (!w->backward) gather(w, root_elements(w, chunk, false));
    ft_slice rest = chunk, layer = take(w, &rest, false);
    if (needs_gathering(w, chunk, layer)) gather(w, ft_slice_elements(w->job, layer, false));
    while (!is_empty(layer)) {
        ft_slice next = take(w, &rest, false);
        ft_await_gathered(w->job, w->stage, AXIS_SHARD);
        if (needs_gathering(w, chunk, next)) gather(w, ft_slice_elements(w->job, next, false));
        run_layer(w, layer);
        if (w->backward && !in_root(w, layer)) scatter(w, ft_slice_elements(w->job, layer, true));
        layer = next;
    }
    if (w->backward) scatter(w, root_elements(w, chunk, true));
}

void ft_run_pass(ft_synth_job *job, ft_pipeline_stage *stage, const ft_pass *pass) {
    walk w = {job, stage, pass, pass->direction == PASS_BACKWARD};
    ft_slice chunk = job->parts[pass->chunk * job->spec->pp + stage->index];
    if (ft_shards_parameters(job->spec))
        run_sharded(&w, chunk);
    else
        while (!is_empty(chunk)) run_layer(&w, take(&w, &chunk, false));
    if (w.backward) ft_gradients_complete(job, stage, pass);
}
