/* One job while it is being studied, and the steps of that study, one file each. */
#ifndef FT_INFER_STUDY_H
#define FT_INFER_STUDY_H

#include "infer/discover.h"
#include "infer/scheme.h"

typedef enum {
    FT_ROLE_OTHER,
    FT_ROLE_DATA,
    FT_ROLE_SHARD,
    FT_ROLE_TENSOR,
    FT_ROLE_PIPELINE,
    FT_ROLE_EXPERT,
    FT_ROLE_SERVER,
    FT_ROLE_COUNT
} ft_role;

/* A collective's place in every step: a stretch of one link's bytes. */
typedef struct {
    ft_operation operation;
    const ft_link *link;
    double from, to; /* shares of the link's bytes in the step */
    ft_range scale;  /* logical bytes for each byte on the link */
} ft_slot;

/* A team, with what it is for. */
typedef struct {
    ft_group group;
    ft_team team;
    ft_hosts members;      /* the hosts of the team, in rising order */
    const ft_graph *graph; /* of its rail */
    ft_role role;
    ft_pattern pattern;  /* of the team's lead */
    ft_reading reading;  /* of a ring, a pair or a tree */
    ft_lattice messages; /* of a pipeline or an all-to-all */
    double tied_bytes;   /* of an embedding that both ends of a pipeline hold, if this crew carries its gradients */
    FT_LIST(ft_slot) slots;
} ft_crew;

enum { FT_PROFILE_BINS = 48 };

typedef struct {
    ft_job job; /* first, so that the public pointer leads back here */
    ft_parallelism parallelism;
    ft_model model;
    FT_LIST(ft_step) steps;
    FT_LIST(ft_crew) crews;
    FT_LIST(ft_phase) phases;
    FT_LIST(ft_straggler) stragglers;
    FT_LIST(ft_pace_change) pace_changes;
    FT_LIST(ft_hypothesis) hypotheses;
    double profile[FT_PROFILE_BINS]; /* bytes over a typical step */

    ft_found found;
    bool periodic;      /* else `found.cadence` holds one stretch of traffic in place of steps */
    bool too_small;     /* it repeats, but with too few bytes to be training */
    bool one_port;      /* every link has the same host at one end */
    size_t rail_hosts;  /* that carry a step's data, on one rail */
    double start_bytes; /* between its hosts before the first step, if the capture holds its start; else 0 */
    ft_pulse barrier;   /* the last exchange of tiny messages before that one stretch; bytes is 0 if there was none */

    const ft_analysis_options *options;
    const char *const *names;  /* of all hosts */
    ft_arena *arena, *scratch; /* while it is being studied */
    size_t threads;
} ft_study;

struct ft_analysis {
    ft_arena arena;
    ft_analysis_options options;
    FT_LIST(ft_study *) jobs;
};

static inline ft_estimate ft_unknown(const char *reason) { return (ft_estimate){NAN, NAN, NAN, reason}; }

/* roles.c */
void ft_settle_roles(ft_study *study);
/* The heaviest crew in a role, or NULL. */
const ft_crew *ft_main_crew(const ft_study *study, ft_role role);

/* In the order in which they run. */
void ft_study_crews(ft_study *study);
bool ft_study_workload(ft_study *study); /* false if this is no job after all */
void ft_study_parallelism(ft_study *study);
void ft_study_phases(ft_study *study);
void ft_study_timing(ft_study *study);
void ft_study_model(ft_study *study);
void ft_study_collectives(ft_study *study);
void ft_study_stragglers(ft_study *study);

/* checkpoints.c. The spells of writing that are large enough, in `study->scratch`; and one of them as a phase. */
ft_pulses ft_find_writes(const ft_study *study, double step_bytes);
ft_phase ft_checkpoint_of(const ft_study *study, const ft_pulse *write, double from_s, double to_s);
void ft_sum_up_checkpoints(ft_study *study);

/* size.c. The bytes of all gradients together, and what that takes for granted. */
ft_estimate ft_gradient_bytes(const ft_study *study, ft_support *support, const char **assumptions);

/* As the operator says, or else one for each rail. */
double ft_gpus_per_node(const ft_study *study);

/* The share of a buffer that one pass round a team's ring puts on each link: (n - 1) / n, for n ranks. */
ft_estimate ft_ring_share(const ft_study *study, const ft_crew *crew);

/* How long a step usually waits for its first byte. */
double ft_usual_wait(ft_beats steps, ft_arena *scratch);

#endif
