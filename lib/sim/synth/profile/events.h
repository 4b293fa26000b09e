/* The events of a PyTorch profiler trace that the generator needs. Times are microseconds, as in the trace. */
#ifndef FT_SIM_SYNTH_PROFILE_EVENTS_H
#define FT_SIM_SYNTH_PROFILE_EVENTS_H

#include "base/arena.h"
#include "sim/synth/route.h"

/* What a call to torch.distributed does. */
typedef struct {
    const char *name;       /* as the trace has it; NULL if the event describes no call */
    ft_op_kind kind;        /* OP_COUNT for one that cannot be replayed, such as a send */
    double elements;        /* of the whole buffer; NAN if the trace has no sizes */
    bool is_one_shard;      /* `elements` is still to be multiplied by the size of the group */
    bool by_gloo;           /* rather than by NCCL or RCCL */
    const char *dtype;      /* as the trace has it */
    uint32_t element_bytes; /* 0 for an unknown type */

    const char *group_name;
    uint32_t group_size, group_stride; /* 0 if the trace does not say */
    bool group_is_uneven;              /* its ranks are not evenly spaced */
} ft_profiled_call;

/* Every kind of event begins with its start, by which the lists are sorted. */
typedef struct {
    double start_us, end_us;
} ft_profile_span;

typedef struct {
    double start_us, end_us;
    ft_profiled_call call;
    bool is_annotation; /* "nccl:all_reduce", which names no group, rather than "record_param_comms" */
} ft_call_event;

typedef struct {
    double start_us, end_us;
    double correlation; /* with the runtime call that launched it */
    double launch_us;
    const ft_profiled_call *call; /* if an NCCL kernel's own arguments describe it */
} ft_gpu_event;

typedef struct {
    double correlation, start_us;
} ft_launch_event;

typedef FT_LIST(ft_gpu_event) ft_gpu_events;

typedef struct {
    uint32_t world_size, rank, group_count; /* from distributedInfo; 0 if it is missing */
    FT_LIST(ft_profile_span) steps, optimizer_steps;
    FT_LIST(ft_call_event) calls;
    ft_gpu_events compute, communication; /* kernels and copies; NCCL's kernels */
    FT_LIST(ft_launch_event) launches;
} ft_profile_events;

/* parse.c. Reads a Chrome trace, which may be compressed, one event at a time. The lists are left unsorted. */
ft_status ft_read_profile_events(const char *path, ft_profile_events *events, ft_arena *arena, ft_error *err);

/* events.c. Keeps what is needed of one element of "traceEvents". False for a complete ("X") event without times. */
bool ft_add_profile_event(ft_profile_events *events, const json_t *event, ft_arena *arena);
void ft_add_distributed_info(ft_profile_events *events, const json_t *info);

#endif
