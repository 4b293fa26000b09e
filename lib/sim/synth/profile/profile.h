/* A job's training steps as one rank's PyTorch profile shows them, ready to be replayed on every rank.
 *
 * An NCCL kernel's time is part transfer and part waiting for other ranks, and one rank's profile cannot tell them
 * apart. So a replay keeps the measured times, and falls behind them only where the job waits for a collective that
 * the described fabric has not finished. */
#ifndef FT_SIM_SYNTH_PROFILE_PROFILE_H
#define FT_SIM_SYNTH_PROFILE_PROFILE_H

#include "base/arena.h"
#include "sim/synth/job.h"

/* The rank's process group. Groups of the same shape are taken to cover all other ranks. */
typedef struct {
    const char *name;
    uint32_t stride, size;
} ft_profile_group;

typedef struct {
    ft_op_kind kind;
    uint32_t group, element_bytes;
    uint64_t bytes; /* as in ft_op */
} ft_profile_collective;

/* Actions at one time happen in this order. */
typedef enum { FT_START_COLLECTIVE, FT_AWAIT_COLLECTIVE, FT_AWAIT_ALL } ft_profile_action_kind;

typedef struct {
    double at_s; /* after the start of the step */
    ft_profile_action_kind kind;
    uint32_t collective; /* an index within the step */
} ft_profile_action;

typedef struct {
    FT_LIST(ft_profile_collective) collectives;
    FT_LIST(ft_profile_action) actions; /* in order of time; the last is FT_AWAIT_ALL, at the step's end */
    double duration_s;
} ft_profile_step;

typedef struct ft_torch_profile {
    ft_arena arena;
    uint32_t world_size, rank;
    bool by_gloo;
    FT_LIST(ft_profile_group) groups;
    FT_LIST(ft_profile_step) steps;
    FT_LIST(const char *) assumptions; /* clauses for the report */
} ft_torch_profile;

/* fit.c. Reads the profile that a job names, and fits it to the job's nodes, or the nodes to it. ft_spec_clear() frees
 * job->measured. */
ft_status ft_load_profile(ft_synth_spec *spec, ft_job_spec *job, ft_error *err);
void ft_profile_free(ft_torch_profile *profile);

/* steps.c. `world_size` is used if the trace does not give one, and may be 0. */
ft_status ft_read_profile(ft_torch_profile *profile, const char *path, uint32_t world_size, ft_error *err);

/* replay.c. Runs the job's next training step. */
void ft_replay_profiled_step(ft_synth_job *job);

/* report.c. What was measured and what assumed, for the truth file; and that JSON as text. */
json_t *ft_profile_json(const ft_torch_profile *profile);
void ft_put_profile(ft_writer *w, const json_t *profile);

#endif
