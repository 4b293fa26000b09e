/* The job as the replay sees it: the transfers that the defense covers, and the part that each plays.
 *
 * Times here count from the job's first byte. */
#ifndef FT_SIM_DEFENSE_PLAN_H
#define FT_SIM_DEFENSE_PLAN_H

#include "base/arena.h"
#include "sim/schedule/schedule.h"

#include <fabtap/defend.h>

/* A host sends in three lanes, which differ in who waits for them. */
typedef enum {
    FT_LANE_BLOCKING,   /* computing stops until it is through */
    FT_LANE_OVERLAPPED, /* computing goes on, and waits for it at the end of the step */
    FT_LANE_ASIDE,      /* the job never waits for it */
    FT_LANE_COUNT
} ft_lane;

/* What a pair of hosts exchanges. */
typedef enum {
    FT_CARGO_OTHER,
    FT_CARGO_GRADIENTS,   /* between replicas */
    FT_CARGO_SERVER,      /* gradients to a parameter server, and parameters back */
    FT_CARGO_SHARDS,      /* parameters and gradients of a sharded model */
    FT_CARGO_ACTIVATIONS, /* between the stages of a pipeline */
    FT_CARGO_TENSORS,     /* activations in a collective, under tensor or expert parallelism */
    FT_CARGO_OUTSIDE      /* anything, with a host that is not in the job */
} ft_cargo;

/* An ordered pair of hosts. */
typedef struct {
    uint32_t src, dst;
    uint32_t reverse; /* or FT_NONE */
    ft_cargo cargo;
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
    ft_lane lane;
    bool ends_message;
    bool joins; /* its sender has waited for the overlapped lane */

    /* What a defense in the application asks for. */
    double scale;    /* of its bytes and of the time that they take; 0 leaves it out */
    int64_t due_ns;  /* it is kept until its sender has computed up to this time of the capture */
    int64_t beat_ns; /* it leaves at least this long after its sender's last piece that had a beat */

    /* What the replay finds. */
    uint32_t task;
    int64_t offered_ns, left_ns, delivered_ns; /* its first byte to the defense, and from it; its last byte from it */
} ft_piece;

typedef struct {
    ft_arena *arena;
    const ft_trace *trace;
    const ft_job *job; /* or NULL */
    int64_t origin_ns, duration_ns;
    uint32_t host_count;
    bool *in_job; /* by host */
    FT_LIST(ft_path) paths;
    FT_LIST(ft_piece) pieces;       /* by start */
    FT_LIST(size_t) left_alone;     /* the trace's other transfers */
    uint16_t mtu_bytes;             /* a full frame */
    int64_t reaction_ns;            /* a host that is silent for longer is computing, or waiting for a peer that is */
    size_t step_count, cycle_steps; /* the traffic repeats after `cycle_steps` */
} ft_plan;

/* plan.c */
ft_plan ft_plan_of(const ft_trace *trace, const ft_job *job, ft_arena *arena);
uint32_t ft_plan_add_path(ft_plan *plan, uint32_t src, uint32_t dst);
/* A time of the analysis as a time of the plan. */
int64_t ft_plan_time_ns(const ft_plan *plan, double time_s);

/* lanes.c: sets each piece's lane. */
void ft_plan_lanes(ft_plan *plan, ft_overlap_model overlap);

/* seams.c: then sets its step and `joins`. */
void ft_plan_steps(ft_plan *plan);

/* messages.c: then sets `previous`, `ends_message` and `message_bytes`. */
void ft_plan_messages(ft_plan *plan, double link_bytes_each_s);

/* waits.c: adds a task for each piece, tagged with its index, that ends when the piece is delivered. */
void ft_plan_schedule(ft_plan *plan, ft_schedule *schedule);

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
