/* A description once it has been read and checked. keys.def says what the fields mean. */
#ifndef FT_SIM_SYNTH_SPEC_H
#define FT_SIM_SYNTH_SPEC_H

#include "analysis/models/models.h"
#include "base/writer.h"

enum { TRANSPORT_ROCE, TRANSPORT_INFINIBAND, TRANSPORT_SOCKETS, TRANSPORT_GLOO };
enum { DETAIL_COLLECTIVE, DETAIL_MESSAGE };
enum { VIEW_FABRIC, VIEW_RAIL, VIEW_HOST };
enum { TELEMETRY_NONE, TELEMETRY_INT, TELEMETRY_SFLOW };
enum {
    FAULT_NONE,
    FAULT_PFC_STORM,
    FAULT_FORGED_CNP,
    FAULT_RETRY_BURST,
    FAULT_DEAD_PEER,
    FAULT_ONE_WAY_DSCP,
    FAULT_TENANT,
    FAULT_EXTRA_VOLUME,
    FAULT_EGRESS,
    FAULT_NEW_PEER,
    FAULT_COVERT_TIMING,
    FAULT_COVERT_VOLUME,
    FAULT_COVERT_ON_OFF,
    FAULT_COVERT_GAPS
};
enum { DTYPE_FP32, DTYPE_BF16, DTYPE_FP16, DTYPE_FP8, DTYPE_SAME };
enum { SCHEDULE_1F1B, SCHEDULE_GPIPE, SCHEDULE_INTERLEAVED };
enum { ALGORITHM_RING, ALGORITHM_TREE, ALGORITHM_PAT, ALGORITHM_AUTO };
enum { PROTOCOL_SIMPLE, PROTOCOL_LL, PROTOCOL_LL128, PROTOCOL_AUTO };
enum {
    SCHEME_DDP,
    SCHEME_ZERO1,           /* as published, and Megatron's distributed optimizer: reduce-scatter, then all-gather */
    SCHEME_TORCH_ZERO1,     /* ZeroRedundancyOptimizer: all-reduce, then a broadcast from each rank */
    SCHEME_DEEPSPEED_ZERO1, /* all-reduce after the last backward pass, then all-gather */
    SCHEME_ZERO2,           /* DeepSpeed's: all-reduce in every backward pass, then all-gather */
    SCHEME_ZERO3,
    SCHEME_FSDP,
    SCHEME_HSDP,
    SCHEME_SERVER,
    SCHEME_GOSSIP,
    SCHEME_LOCAL_SGD,
    SCHEME_DILOCO
};

enum { MAX_RANKS = 1 << 18 };
enum { OUTSIDERS = 2 }; /* hosts that come with a fault */

typedef enum {
    PHASE_INIT,
    PHASE_TRAIN,
    PHASE_EVAL,
    PHASE_CHECKPOINT,
    PHASE_IDLE,
    PHASE_RESTORE,
    PHASE_SERVE
} ft_synth_phase;

typedef struct {
    ft_synth_phase phase;
    uint32_t count; /* steps, batches or requests; otherwise 1 */
    double seconds; /* of idling */
} ft_plan_item;

typedef const char *ft_key_TEXT;
typedef uint32_t ft_key_COUNT, ft_key_CHOICE, ft_key_BOOLEAN;
typedef double ft_key_NUMBER, ft_key_SECONDS, ft_key_BYTES, ft_key_BITRATE, ft_key_SHARE;

typedef struct {
#define JOB(name, kind, ...) ft_key_##kind name;
#include "sim/synth/keys.def"

    /* What follows from the keys. */
    ft_known_model shape;
    uint32_t ranks, dp; /* ranks are numbered with tp changing fastest, then dp, then pp */
    uint32_t gradient_bytes, parameter_bytes, activation_bytes;
    ft_plan_item *items;
    size_t item_count, item_capacity;
    uint64_t train_steps;
    struct ft_torch_profile *measured; /* NULL without a profile */
    json_t *given;                     /* the job's keys as they were written */
} ft_job_spec;

typedef struct {
#define FABRIC(name, kind, ...) ft_key_##kind name;
#include "sim/synth/keys.def"

    ft_job_spec *jobs;
    size_t job_count;
    json_t *source; /* owns the text that the fields point to */
} ft_synth_spec;

static inline bool ft_shards_parameters(const ft_job_spec *job) {
    return job->scheme == SCHEME_ZERO3 || job->scheme == SCHEME_FSDP || job->scheme == SCHEME_HSDP;
}

static inline bool ft_shards_optimizer(const ft_job_spec *job) {
    return job->scheme >= SCHEME_ZERO1 && job->scheme <= SCHEME_HSDP;
}

static inline bool ft_is_transformer(const ft_known_model *shape) {
    return shape->architecture != FT_ARCH_RESNET && shape->architecture != FT_ARCH_OTHER;
}

/* spec.c. Clear `spec` whether or not reading succeeds. */
ft_status ft_spec_read(const json_t *description, ft_synth_spec *spec, ft_error *err);
void ft_spec_clear(ft_synth_spec *spec);
/* The name of an alternative of a CHOICE, as a new JSON string. */
json_t *ft_spec_choice(const char *name, uint32_t choice);
/* {key: {"default", "help"}} */
json_t *ft_spec_keys(void);

/* check.c. They fill in what follows from the keys, and refuse what no cluster could run. */
ft_status ft_check_job(const ft_synth_spec *spec, ft_job_spec *job, ft_error *err);
ft_status ft_check_fabric(const ft_synth_spec *spec, ft_error *err);

/* plan.c */
ft_status ft_read_plan(ft_job_spec *job, ft_error *err);

#endif
