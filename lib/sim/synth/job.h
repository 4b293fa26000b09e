/* A running job. The code is written for one pipeline stage, whose ranks all do the same: each call advances their
 * clocks, and submits their operations to the network model (net.h). */
#ifndef FT_SIM_SYNTH_JOB_H
#define FT_SIM_SYNTH_JOB_H

#include "analysis/models/tensors.h"
#include "sim/synth/net.h"

/* The ways in which ranks are grouped. Each group has a communicator, which does one operation at a time. */
typedef enum {
    AXIS_TENSOR,
    AXIS_DATA,
    AXIS_SHARD,   /* data-parallel ranks that share one copy of the model, or under diloco one site */
    AXIS_REPLICA, /* ranks that hold the same shard */
    AXIS_EXPERT,
    AXIS_EXPERT_DATA, /* ranks that hold the same experts */
    AXIS_CONTEXT,
    AXIS_WORLD,
    AXIS_COUNT,
    BETWEEN_STAGES = AXIS_COUNT /* the communicator of sends */
} ft_axis;

typedef struct {
    ft_moment idle;     /* the end of its latest operation */
    ft_moment gathered; /* the end of its latest all-gather */
} ft_communicator;

typedef struct {
    ft_axis axis;
    uint64_t elements;
} ft_gradient_bucket;

typedef struct {
    uint32_t index, first_rank;
    double computed_s; /* compute time that has not yet been added to the ranks' clocks */

    uint64_t filling[2];         /* elements in the open buckets, of dense and of expert gradients */
    ft_gradient_bucket *buckets; /* the closed ones, of this backward pass */
    size_t bucket_count, bucket_capacity, buckets_sent;

    /* With overlap_gather: the previous step's buckets that are not yet gathered, and the elements that are gathered
     * but not yet used. */
    size_t stale_buckets;
    uint64_t fresh_elements;
    bool gathering;
} ft_pipeline_stage;

/* Tensors [first, end). */
typedef struct {
    size_t first, end;
} ft_slice;

typedef enum { PASS_FORWARD, PASS_BACKWARD } ft_direction;

typedef struct {
    ft_direction direction;
    bool training;
    uint32_t micro_batch, chunk;
    uint64_t tokens; /* or images, on one rank */
} ft_pass;

typedef struct {
    ft_synth_phase phase;
    ft_span span;
} ft_phase_span;

typedef struct {
    const ft_job_spec *spec;
    ft_net net;
    ft_tensors tensors;
    ft_slice *parts; /* of the model, for each chunk of each stage in the order of the forward pass */

    uint32_t width; /* ranks in a stage */
    ft_pipeline_stage *stages;
    ft_moment *clocks, *arrivals;   /* for each rank; the second is scratch space */
    ft_communicator *communicators; /* for each axis and rank, at the first rank of each group */
    double *slowdowns;              /* how long each node takes for a second of computing, in this step */
    ft_random random;

    /* The job's position in its plan. */
    size_t item;
    uint32_t done_in_item;
    uint64_t steps_done, steps_since_start;
    ft_span clock; /* of its earliest and its latest rank, between batches */

    ft_random fault_random;            /* a separate stream, so that adding a fault changes nothing else */
    ft_span faulty;                    /* the steps that have had the fault so far */
    int64_t symbol_ns, next_symbol_ns; /* of a keyed flow */

    ft_span *steps;
    ft_phase_span *phases;
    size_t step_count, step_capacity, phase_count, phase_capacity;
} ft_synth_job;

/* NOLINTBEGIN(bugprone-macro-parentheses): `stage` is a name that the loop declares */
#define FOR_EACH_STAGE(stage, job)                                                                                     \
    for (ft_pipeline_stage *stage = (job)->stages; stage < (job)->stages + (job)->spec->pp; stage++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* job.c. Failures are kept in job->net.failure. Clear the job whether or not it opens. */
void ft_job_open(ft_synth_job *job, ft_synth_fabric *fabric, const ft_job_spec *spec);
void ft_job_clear(ft_synth_job *job);
void ft_job_begin_batch(ft_synth_job *job);
void ft_job_end_batch(ft_synth_job *job);
/* The elements of a tensor that one rank holds, before any data-parallel sharding. */
uint64_t ft_local_elements(const ft_synth_job *job, const ft_tensor *tensor);
/* The same for a slice, of all its tensors or only of the trained ones. */
uint64_t ft_slice_elements(const ft_synth_job *job, ft_slice slice, bool trained);
uint64_t ft_stage_elements(const ft_synth_job *job, const ft_pipeline_stage *stage, bool trained);

/* ranks.c */
/* The group of rank 0. */
ft_synth_group ft_axis_group(const ft_job_spec *spec, ft_axis axis);
/* The nodes that each of the axis's groups spans. */
uint32_t ft_axis_nodes(const ft_job_spec *spec, ft_axis axis);
/* Brings the clocks of a stage's ranks up to date, and gives them. */
ft_moment *ft_stage_clocks(ft_synth_job *job, ft_pipeline_stage *stage);
/* Starts an operation in each of the stage's groups, once the communicator of `after` is idle too. The ranks do not
 * wait for it. */
void ft_start_after(ft_synth_job *job, ft_pipeline_stage *stage, ft_axis axis, ft_op op, ft_axis after);
void ft_start(ft_synth_job *job, ft_pipeline_stage *stage, ft_axis axis, ft_op op);
void ft_await_idle(ft_synth_job *job, ft_pipeline_stage *stage, ft_axis axis);
void ft_await_gathered(ft_synth_job *job, ft_pipeline_stage *stage, ft_axis axis);
/* Starts an operation and waits for it. */
void ft_perform_op(ft_synth_job *job, ft_pipeline_stage *stage, ft_axis axis, ft_op op);
/* A small all-reduce among all the job's ranks. */
void ft_barrier(ft_synth_job *job, uint32_t bytes);
/* Sends from rank `from` at `ready`, and returns when the message has reached `to`. `op` gives the kind, communicator
 * and bytes. */
ft_moment ft_send(ft_synth_job *job, ft_op op, uint32_t from, uint32_t to, ft_moment ready);
void ft_await(ft_synth_job *job, uint32_t rank, ft_moment moment);

/* An operation on so many elements. Gathering and scattering pad them to a multiple of the group. */
ft_op ft_op_on(const ft_synth_job *job, ft_axis axis, ft_op_kind kind, uint64_t elements, uint32_t element_bytes);

/* pass.c. One micro-batch through one chunk of a stage. */
void ft_run_pass(ft_synth_job *job, ft_pipeline_stage *stage, const ft_pass *pass);
uint64_t ft_activation_elements(const ft_synth_job *job, const ft_pass *pass);

/* pipeline.c. All the micro-batches through all the stages, and back if `training`. */
void ft_run_pipeline(ft_synth_job *job, bool training, uint32_t micro_batches, uint64_t tokens);

/* gradients.c */
void ft_gradient_ready(ft_synth_job *job, ft_pipeline_stage *stage, const ft_pass *pass, const ft_tensor *tensor);
void ft_gradients_complete(ft_synth_job *job, ft_pipeline_stage *stage, const ft_pass *pass);
/* Before a forward pass uses a tensor, waits for any gather that it still needs. */
void ft_parameter_needed(ft_synth_job *job, ft_pipeline_stage *stage, const ft_tensor *tensor);
/* From the end of the last backward pass until every rank has the new parameters. */
void ft_update_parameters(ft_synth_job *job);

/* averaging.c. Schemes that exchange whole models. */
void ft_pull_from_servers(ft_synth_job *job, ft_moment ready);
void ft_average_models(ft_synth_job *job);
/* Whether the job talks between nodes only once in `sync_every` steps, which then count as one. */
bool ft_steps_are_rounds(const ft_job_spec *spec);

/* faults.c. Around a training step: before its operations, and once they have run. `before` is the clock at its start.
 */
void ft_fault_begin(ft_synth_job *job);
void ft_fault_end(ft_synth_job *job, ft_span before, size_t first_train);
/* The path of a stream, or of the library's data, between two ranks. NULL on failure. */
const ft_synth_path *ft_job_path(ft_synth_job *job, ft_op op, uint32_t from, uint32_t to);

/* phases.c. Runs the next batch of the plan: a step, a request, or a whole short phase. False when there is none. */
bool ft_job_advance(ft_synth_job *job);

#endif
