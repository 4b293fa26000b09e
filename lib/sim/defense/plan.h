/* The input of a replay: the transfers that the defense covers, and the role of each in the job.
 *
 * Times here count from the job's first byte. */
#ifndef FT_SIM_DEFENSE_PLAN_H
#define FT_SIM_DEFENSE_PLAN_H

#include "base/arena.h"
#include "sim/schedule/schedule.h"

#include <fabtap/defend.h>

/* Whether the job waits for a transfer, and when. */
typedef enum {
    FT_CLASS_BLOCKING,   /* computing stops until it is through */
    FT_CLASS_OVERLAPPED, /* computing goes on, and waits for it at the end of the step */
    FT_CLASS_BACKGROUND, /* the job never waits for it */
    FT_OVERLAP_CLASSES
} ft_overlap_class;

/* The kind of traffic that a pair of hosts exchanges. */
typedef enum {
    FT_TRAFFIC_OTHER,
    FT_TRAFFIC_GRADIENTS,   /* between replicas */
    FT_TRAFFIC_SERVER,      /* gradients to a parameter server, and parameters back */
    FT_TRAFFIC_SHARDS,      /* parameters and gradients of a sharded model */
    FT_TRAFFIC_ACTIVATIONS, /* between the stages of a pipeline */
    FT_TRAFFIC_TENSORS,     /* activations in a collective, under tensor or expert parallelism */
    FT_TRAFFIC_OUTSIDE      /* anything, with a host that is not in the job */
} ft_traffic_kind;

/* An ordered pair of hosts. */
typedef struct {
    uint32_t src, dst;
    uint32_t reverse; /* or FT_NONE */
    ft_traffic_kind traffic_kind;
    uint32_t group; /* of the job, counted from 1, that decides its kind; 0 for none */
    bool has_data;
    double wire_bytes; /* as captured */
} ft_path;

/* A transfer, or a slice of a long one. Pieces of one flow make up a message, which is sent as a whole. */
typedef struct {
    ft_transfer transfer; /* with the times of the capture */
    double message_bytes;
    uint32_t path;
    uint32_t previous; /* the piece before it in its message, or FT_NONE */
    uint32_t step;     /* as its sender counts them, or FT_NONE */
    ft_overlap_class overlap_class;
    bool ends_message;
    bool joins;               /* its sender first waits for all of its overlapped transfers */
    bool updated_weights;     /* it shares out the result of a sharded optimizer's step */
    bool delays_notification; /* its sender's notification that it is ready to receive is queued behind it */
    bool awaits_notification; /* it waits for that notification */

    /* Set by a defense in the application. */
    double scale;    /* of its bytes and of the time that they take; 0 leaves it out */
    int64_t due_ns;  /* it is held until its sender has computed up to this time of the capture */
    int64_t lead_ns; /* it is held until this long before its step's tick; negative if it does not wait for one */

    /* Set by the replay. */
    uint32_t task;
    int64_t offered_ns, left_ns, delivered_ns; /* when it enters the defense, starts to leave, and has left */
} ft_piece;

typedef struct {
    ft_arena *arena;
    const ft_trace *trace;
    const ft_job *job; /* or NULL */
    int64_t origin_ns, duration_ns;
    uint32_t host_count;
    bool *in_job; /* by host */
    FT_LIST(ft_path) paths;
    size_t flow_count;
    uint32_t *latest_paths;         /* by flow: where ft_plan_path_of() looks first */
    FT_LIST(ft_piece) pieces;       /* by start */
    FT_LIST(size_t) left_alone;     /* the trace's other transfers */
    uint16_t mtu_bytes;             /* a full frame */
    int64_t reaction_ns;            /* a host that is silent for longer is computing, or waiting for a peer that is */
    int64_t slice_ns;               /* the shortest slice of a long transfer */
    size_t step_count, cycle_steps; /* the traffic repeats after `cycle_steps` */
    ft_ticks ticks;                 /* of step-time; all 0 without it */
} ft_plan;

/* plan.c. A plan with its paths, and no pieces yet. */
ft_plan ft_plan_of(const ft_trace *trace, const ft_job *job, ft_arena *arena);
/* The path of one of the trace's transfers, or FT_NONE. It serves only until a defense adds paths. */
uint32_t ft_plan_path_of(const ft_plan *plan, const ft_transfer *t);
/* Returns the number of pieces, and adds them unless they are more than `max_pieces`. */
size_t ft_plan_cut(ft_plan *plan, double max_pieces);
uint32_t ft_plan_add_path(ft_plan *plan, uint32_t src, uint32_t dst);
/* A time of the analysis as a time of the plan. */
int64_t ft_plan_time_ns(const ft_plan *plan, double time_s);

/* overlap.c: sets each piece's overlap class. */
void ft_plan_overlap(ft_plan *plan, ft_overlap_model overlap);
bool ft_runs_on_gloo(const ft_plan *plan);
/* Whether the job reduces gradient buckets as DDP does, and then shares out the updated weights. */
bool ft_shards_only_optimizer(const ft_job *job);

/* boundaries.c: then sets its step, `joins` and `updated_weights`. */
void ft_plan_steps(ft_plan *plan);

/* rendezvous.c: then sets `delays_notification` and `awaits_notification`, and may cut some pieces in two. */
void ft_plan_rendezvous(ft_plan *plan);

/* messages.c: then sets `previous`, `ends_message` and `message_bytes`. */
void ft_plan_messages(ft_plan *plan, double link_bytes_each_s);

/* waits.c: adds a task for each piece, tagged with its index, that ends when the piece is delivered. */
void ft_plan_schedule(ft_plan *plan, ft_schedule *schedule);

/* Whether every host runs the whole step, on a replica or on shards of the model. */
static inline bool ft_is_data_parallel(const ft_job *job) {
    return job->parallelism->strategy == FT_STRATEGY_DATA || job->parallelism->strategy == FT_STRATEGY_SHARDED_DATA;
}

static inline bool ft_is_data(const ft_transfer *t) { return !(t->flags & FT_TRANSFER_CONTROL); }

/* Under encryption a tiny message cannot be told from an acknowledgement, and acknowledgements are far more common. */
static inline bool ft_is_acknowledgement(const ft_transfer *t) {
    return !ft_is_data(t) && (t->payload_bytes == 0 || t->flags & FT_TRANSFER_ENCRYPTED);
}

static inline int64_t ft_scaled_ns(int64_t ns, double scale) {
    return scale == 1 ? ns : ft_ns_of((double)ns * scale / 1e9);
}

/* How long the sender takes to hand the piece over. */
static inline int64_t ft_piece_duration_ns(const ft_piece *p) {
    return ft_scaled_ns(p->transfer.end_ns - p->transfer.start_ns, p->scale);
}

#endif
