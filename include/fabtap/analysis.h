/* What timing and volume give away about the jobs in a trace.
 *
 * An analysis owns everything that it hands out, and does not need the trace once it is made. Times are seconds after
 * the start of the capture. Accessors that take an index give NULL past the end. */
#ifndef FABTAP_ANALYSIS_H
#define FABTAP_ANALYSIS_H

#include <fabtap/trace.h>

FT_BEGIN_DECLS

typedef enum { FT_DTYPE_UNKNOWN, FT_DTYPE_FP32, FT_DTYPE_BF16, FT_DTYPE_FP16, FT_DTYPE_FP8 } ft_dtype;

/* NCCL_PROTO, where it is set. The LL protocols send flags among the data. */
typedef enum { FT_NCCL_UNKNOWN, FT_NCCL_SIMPLE, FT_NCCL_LL128, FT_NCCL_LL } ft_nccl_protocol;

/* What the operator knows. */
typedef struct {
    size_t size;
    ft_dtype dtype;         /* of gradients on the wire */
    uint32_t gpus_per_node; /* ranks of one group on each node; else one for each rail */
    uint32_t world_size;    /* ranks in the job, for a view that misses some */
    uint32_t rails;         /* NICs that share a node's traffic, for a view that misses some */
    ft_nccl_protocol protocol;
    uint32_t threads; /* at most; 0 is one for each processor. The result does not depend on it. */

    /* A time around which to compare each job's steps: "14:00" or a date (ISO 8601; UTC without a zone), or a time
     * after the start such as "90s". See ft_job_comparison(). */
    const char *changed_at;
} ft_analysis_options;

/* A value in its interval. Unknown is NAN in all three, with a `reason`. This struct never grows. */
typedef struct {
    double value, low, high;
    const char *reason;
} ft_estimate;

/* Why a claim is believed. Confidence is the share of such claims that were right when tested. It never grows. */
typedef struct {
    double confidence;
    const char *evidence;
} ft_support;

typedef enum { FT_WORKLOAD_UNKNOWN, FT_WORKLOAD_TRAINING, FT_WORKLOAD_INFERENCE } ft_workload;

typedef enum {
    FT_STRATEGY_UNKNOWN,
    FT_STRATEGY_DATA,
    FT_STRATEGY_SHARDED_DATA,
    FT_STRATEGY_TENSOR,
    FT_STRATEGY_PIPELINE,
    FT_STRATEGY_EXPERT,
    FT_STRATEGY_PARAMETER_SERVER,
    FT_STRATEGY_HYBRID
} ft_strategy;

typedef enum {
    FT_TOPOLOGY_UNKNOWN,
    FT_TOPOLOGY_PAIR,
    FT_TOPOLOGY_RING,
    FT_TOPOLOGY_TREE,
    FT_TOPOLOGY_STAR,
    FT_TOPOLOGY_CHAIN,
    FT_TOPOLOGY_ALL_TO_ALL,
    FT_TOPOLOGY_GOSSIP,
    FT_TOPOLOGY_HIERARCHICAL
} ft_topology;

typedef enum {
    FT_PHASE_UNKNOWN,
    FT_PHASE_INIT,
    FT_PHASE_TRAIN,
    FT_PHASE_EVAL,
    FT_PHASE_CHECKPOINT,
    FT_PHASE_IDLE
} ft_phase_kind;

typedef enum {
    FT_OP_UNKNOWN,
    FT_OP_ALL_REDUCE,
    FT_OP_ALL_GATHER,
    FT_OP_REDUCE_SCATTER,
    FT_OP_GATHER_AND_REDUCE, /* gathers and reductions with no pause between them */
    FT_OP_BROADCAST,
    FT_OP_ALL_TO_ALL,
    FT_OP_SEND,
    FT_OP_BARRIER
} ft_operation;

/* The names that reports use. */
FT_API const char *ft_dtype_name(ft_dtype dtype);
FT_API const char *ft_workload_name(ft_workload workload);
FT_API const char *ft_strategy_name(ft_strategy strategy);
FT_API const char *ft_topology_name(ft_topology topology);
FT_API const char *ft_phase_name(ft_phase_kind phase);
FT_API const char *ft_operation_name(ft_operation operation);

/* A count of 0, and a NULL text, mean that the traffic does not show it. */
typedef struct {
    ft_strategy strategy;
    ft_topology topology;
    uint32_t dp, tp, pp;  /* as visible between nodes */
    const char *reason;   /* for a degree or a strategy that is unknown */
    const char *variant;  /* such as "DDP" or "HSDP" */
    const char *schedule; /* of a pipeline */
    uint32_t zero_stage, shard_size, micro_batches, buckets, layers, rails;
    ft_support support;
} ft_parallelism;

typedef struct {
    ft_estimate parameters;       /* of the whole model, trained or frozen */
    ft_estimate gradient_bytes;   /* what the traffic shows */
    ft_estimate activation_bytes; /* of one message between layers or stages */
    ft_dtype dtype;               /* as given, or as the traffic settles it */
    const char *family;           /* NULL unless the sequence of sizes shows one */
    const char *nearest;          /* well-known models of about this size, or NULL */
    const char *assumptions;
    ft_support support;
    ft_estimate reduced_parameters; /* those whose gradients cross the fabric: the trained, or the dense, part */
} ft_model;

typedef struct {
    size_t host_count;
    const char *const *hosts;
    ft_workload workload;
    ft_support workload_support;
    ft_estimate period_s;   /* the median training step */
    ft_estimate step_bytes; /* on all links together */
    double jitter;          /* interquartile range of step times over their median; NAN without steps */
    ft_support cadence_support;
    const ft_parallelism *parallelism;
    const ft_model *model;
    ft_estimate checkpoint_bytes, checkpoint_interval_s;
    size_t step_count;
    size_t typical_step;
    double unexplained_bytes; /* between its hosts, that fit no scheme and no phase */

    /* From the inventory in ft_input_options.hosts_path; NULL or 0 where it does not say. */
    const char *name, *tenant;
    size_t node_count, nic_count;
} ft_job;

typedef struct {
    double start_s, end_s;
    double bytes;
} ft_step;

/* Hosts that run collectives together. */
typedef struct {
    const char *role; /* "data", "shard", "tensor", "pipeline", "expert", "parameter-server" or "other" */
    ft_topology topology;
    size_t host_count;
    const char *const *hosts; /* in ring or stage order where there is one; servers first */
    double step_bytes;
    bool partial; /* the view shows only a part of it */
} ft_group;

typedef struct {
    ft_operation operation;
    size_t group;
    double start_s, end_s;
    ft_estimate bytes;       /* the logical size: the whole buffer */
    double bus_bytes_each_s; /* the rate on one link; NAN if it took no measurable time */
} ft_collective;

typedef struct {
    ft_phase_kind phase;
    double start_s, end_s;
    double bytes;            /* written, for a checkpoint; else between the job's hosts */
    const char *destination; /* of a checkpoint; else NULL */
    ft_support support;
} ft_phase;

typedef struct {
    const char *host;
    size_t step_count;
    const size_t *steps; /* indexes */
    ft_estimate lost_s;
    ft_support support;
} ft_straggler;

/* A lasting change of the step time. */
typedef struct {
    size_t step; /* the first at the new pace */
    double period_before_s, period_after_s;
} ft_pace_change;

/* The steps on one side of a comparison. Times of a step are means without the fastest and the slowest tenth of the
 * steps. This struct and the next three never grow. */
typedef struct {
    size_t first_step, step_count;
    double start_s, end_s;
    double step_bytes;
    ft_estimate step_s;
    ft_estimate busy_s;               /* in which some link carries data */
    ft_estimate network_s, compute_s; /* waiting on the network, and the rest; unknown where overlap hides the split */
} ft_step_run;

typedef struct {
    const char *src, *dst;
    double busy_before_s, busy_after_s; /* in each step */
} ft_link_change;

typedef struct {
    uint64_t losses, retransmissions, marks, cnps, pauses;
} ft_error_counts;

/* A pause frame names only its sender, which is `dst`: a host, or a switch's Ethernet address. `src` is then NULL. */
typedef struct {
    const char *src, *dst;
    ft_error_counts before, after;
    bool changed; /* the slow steps have far more than the fast ones */
} ft_link_errors;

typedef enum { FT_CAUSE_UNKNOWN, FT_CAUSE_NETWORK, FT_CAUSE_COMPUTE, FT_CAUSE_BOTH } ft_cause;

/* A job's steps before and after a lasting change of their time, or a time that the caller named. */
typedef struct {
    ft_estimate time_s;
    double time_unix_s;
    bool named;       /* it answers `changed_at` */
    bool changed;     /* the step time did */
    bool gradual;     /* no single moment stands out: the two sides are the start and the end of a drift */
    bool pauses_seen; /* the input holds pause frames; most mirrors copy none, and then their counts mean nothing */
    ft_cause cause;
    const char *evidence;      /* for the cause, or why it is unknown */
    ft_step_run before, after; /* without steps if the job has too few around a named time */
    ft_estimate change_s, network_change_s, compute_change_s; /* in each step; negative if the job got faster */

    /* Each list has the worst first. A reason says why its list is unknown. */
    size_t host_count, link_count, error_count;
    const char *const *hosts;     /* stragglers of the slow steps */
    const ft_link_change *links;  /* whose busy time changed far more than that of the others */
    const ft_link_errors *errors; /* of up to 64 links; unknown until ft_count_link_errors() is called */
    const char *links_reason, *errors_reason;
} ft_comparison;

/* An answer that was weighed. */
typedef struct {
    const char *question; /* "cycle" or "scheme" */
    const char *answer;
    bool accepted;
    ft_support support;
    double gradient_bytes; /* that it implies, or NAN */
} ft_hypothesis;

/* Another answer that fits nearly as well. */
typedef struct {
    const char *scheme;
    ft_workload workload;
    ft_strategy strategy;
    double weight;         /* its share among all fits */
    double gradient_bytes; /* that it implies, or NAN */
} ft_rival;

typedef struct ft_analysis ft_analysis;

/* `trace` must be finished. What its inventory says of a job outranks `options` for that job. With NULL for `options`,
 * the analysis is an outsider's, and takes only names from the inventory. */
FT_API ft_status ft_analyze(const ft_trace *trace, const ft_analysis_options *options, ft_analysis **analysis,
                            ft_error *err);

struct ft_input; /* see load.h */

/* The same for an input's trace, in less memory: the trace's transfers are released as they are read. Afterwards the
 * input serves only ft_analysis_write() and ft_input_free(). */
FT_API ft_status ft_analyze_input(struct ft_input *input, const ft_analysis_options *options, ft_analysis **analysis,
                                  ft_error *err);
FT_API void ft_analysis_free(ft_analysis *analysis);

/* Jobs come heaviest first. */
FT_API size_t ft_analysis_job_count(const ft_analysis *analysis);
FT_API const ft_job *ft_analysis_job(const ft_analysis *analysis, size_t index);

FT_API const ft_step *ft_job_step(const ft_job *job, size_t index);
FT_API const ft_group *ft_job_group(const ft_job *job, size_t index);
FT_API const ft_phase *ft_job_phase(const ft_job *job, size_t index);
FT_API const ft_straggler *ft_job_straggler(const ft_job *job, size_t index); /* worst first */
FT_API const ft_pace_change *ft_job_pace_change(const ft_job *job, size_t index);
FT_API const ft_comparison *ft_job_comparison(const ft_job *job, size_t index); /* in order of time */
FT_API const ft_rival *ft_job_rival(const ft_job *job, size_t index);
FT_API const ft_hypothesis *ft_job_hypothesis(const ft_job *job, size_t index);

/* Calls `visit` for each collective of one step, group by group. For a job without steps, step 0 is all its traffic.
 * The collective lasts for the call only. */
FT_API void ft_job_collectives(const ft_job *job, size_t step, void (*visit)(void *context, const ft_collective *),
                               void *context);

typedef enum {
    FT_REPORT_TEXT,
    FT_REPORT_JSON,
    FT_TABLE_STEPS, /* the tables are CSV */
    FT_TABLE_COLLECTIVES,
    FT_TABLE_PHASES,
    FT_TABLE_SERIES,
    FT_TABLE_SPECTRUM
} ft_analysis_form;

typedef struct {
    size_t size;
    ft_analysis_form form;
    uint32_t job;     /* counted from 1; 0 for all */
    uint32_t explain; /* 1 adds the hypotheses that were rejected to the text */
    uint32_t ascii;   /* 1 for a terminal without Unicode */
} ft_analysis_report_options;

/* `trace` is the one that was analysed. */
FT_API ft_status ft_analysis_write(const ft_analysis *analysis, const ft_trace *trace,
                                   const ft_analysis_report_options *options, const ft_sink *sink, ft_error *err);

FT_END_DECLS
#endif
