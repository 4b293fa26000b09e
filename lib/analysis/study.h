/* All that is known of one job, and the stages that fill it in. Each stage sets its own fields and reads earlier ones.
 */
#ifndef FT_ANALYSIS_STUDY_H
#define FT_ANALYSIS_STUDY_H

#include "analysis/answer/confidence.h"
#include "analysis/answer/explanation.h"

/* The place of a collective in every step, as a range of one link's bytes. */
typedef struct {
    ft_operation operation;
    uint32_t repeats; /* of the same collective, one straight after the other */
    const ft_link *link;
    double from, to;   /* shares of the link's bytes in the step */
    ft_estimate scale; /* logical bytes for each byte on the link */
} ft_slot;

typedef struct {
    ft_group group;
    ft_role role;
    size_t rail, axis;
    const ft_graph *graph;
    ft_mixture mixture;
    FT_LIST(ft_slot) slots;
} ft_process_group;

enum { FT_PROFILE_BINS = 48 };

typedef struct {
    ft_job job; /* first, so that the public pointer leads back here */
    ft_parallelism parallelism;
    ft_model model;
    FT_LIST(ft_step) steps;
    FT_LIST(ft_process_group) groups;
    FT_LIST(ft_phase) phases;
    FT_LIST(ft_straggler) stragglers;
    FT_LIST(ft_pace_change) pace_changes;
    FT_LIST(ft_comparison) comparisons;
    FT_LIST(ft_hypothesis) hypotheses;
    FT_LIST(ft_rival) rivals;
    double margins_bits[FT_CLAIM_COUNT]; /* the log-odds behind each confidence; for stragglers, the worst one's; NAN
                                            without a claim */
    double steps_margin_bits;        /* log-odds that the cycle is a step or a micro-batch, which every claim assumes */
    double profile[FT_PROFILE_BINS]; /* bytes over a typical step */

    ft_candidate found;
    ft_explanation explanation;
    const ft_job_fit *best;   /* of the fits that agree with the workload and the strategy that are reported */
    ft_step_spans spans;      /* of `steps`; without steps, the heaviest stretch of traffic */
    ft_link_transfer barrier; /* the last exchange of tiny messages before that stretch; bytes is 0 if there was none */

    size_t port_count; /* 0 unless it was found in the counters of ports; then it has no fits and no groups */

    ft_setting setting;
    const char *const *names;  /* of all hosts */
    ft_arena *arena, *scratch; /* while it is being studied */
    size_t threads;
} ft_study;

/* How much of the traffic in the counters of ports the jobs account for. */
typedef struct {
    size_t count, unresolved_count; /* all ports, and the busy ones that show no steps */
    double bytes, unresolved_bytes;
    double resolution_s;
    bool is_stale; /* the resolution is the interval at which the counters refresh, which is longer than a poll */
} ft_port_coverage;

struct ft_analysis {
    ft_arena arena;
    ft_analysis_options options;
    bool is_operators; /* it was given options, so it also uses what the inventory knows */
    ft_links links;    /* all of the trace's */
    FT_LIST(ft_study *) jobs;
    ft_port_coverage ports;
};

/* Lends a study the memory and the threads of a worker, until ft_end_study(). */
static inline void ft_resume_study(ft_study *study, const ft_worker *worker) {
    study->arena = worker->arena;
    study->scratch = worker->scratch;
    study->threads = worker->threads;
}

/* The same for a study that has no claims yet. */
static inline void ft_begin_study(ft_study *study, const ft_worker *worker) {
    ft_resume_study(study, worker);
    for (size_t claim = 0; claim < FT_CLAIM_COUNT; claim++) study->margins_bits[claim] = NAN;
}

static inline void ft_end_study(ft_study *study) { study->arena = study->scratch = NULL; }

static inline ft_estimate ft_unknown(const char *reason) { return (ft_estimate){NAN, NAN, NAN, reason}; }

static inline double ft_study_confidence(const ft_study *study, ft_claim claim, double margin_bits) {
    return (study->port_count ? ft_port_confidence : ft_confidence)(claim, margin_bits);
}

static inline ft_support ft_claim_with(ft_study *study, ft_claim claim, double margin_bits, const char *evidence) {
    study->margins_bits[claim] = margin_bits;
    return (ft_support){ft_study_confidence(study, claim, margin_bits), evidence};
}

/* analyze.c. As ft_analyze(), but it releases the memory of the trace's transfers as it reads them. */
ft_status ft_analyze_and_release(ft_trace *trace, const ft_analysis_options *options, ft_analysis **analysis,
                                 ft_error *err);

/* slim.c. Gives back most of its memory. Afterwards it serves only ft_analysis_job() and the ft_job_ functions. */
void ft_slim_analysis(ft_analysis *analysis);

/* analyze.c. Runs the stages below, in order, on a study whose explanation has a fit. */
void ft_run_stages(ft_study *study);

/* analyze.c. Points the public job to its hosts' names, its parallelism and its model. */
void ft_publish_job(ft_study *study);

void ft_study_strategy(ft_study *study);   /* answer/strategy.c */
void ft_study_groups(ft_study *study);     /* answer/groups.c */
void ft_study_steps(ft_study *study);      /* timeline/steps.c */
void ft_study_phases(ft_study *study);     /* timeline/phases.c */
void ft_study_timing(ft_study *study);     /* timeline/timing.c */
void ft_study_model(ft_study *study);      /* answer/model.c */
void ft_study_rivals(ft_study *study);     /* answer/rivals.c */
void ft_study_stragglers(ft_study *study); /* timeline/stragglers.c */

/* timeline/comparisons.c. Sets `pace_changes` and `comparisons`, after the stages. `named_s` may be NAN. */
void ft_compare_steps(ft_study *study, double start_unix_s, double named_s);

/* timeline/named_time.c. Reads the option `changed_at` as seconds into the trace. NULL gives NAN. */
ft_status ft_parse_named_time(const char *text, const ft_totals *totals, double *time_s, ft_error *err);

/* answer/doubts.c. The log-odds, in bits, that the steps were cut correctly. */
double ft_steps_margin(const ft_study *study);

/* answer/doubts.c. The log-odds that the period is right. If the steps are really micro-batches, the period is wrong
 * while the scheme and the size can still be right. */
double ft_period_margin(const ft_study *study);

/* answer/strategy.c. The fit's own name, such as "HSDP". May be NULL. */
const char *ft_variant_of(const ft_job_fit *fit);

/* answer/groups.c. The heaviest group in a role, or NULL. */
const ft_process_group *ft_main_group_in(const ft_study *study, ft_role role);

/* answer/collectives.c. Fills in the slots of a group, whose axis has this fit. */
void ft_list_collectives(ft_process_group *group, const ft_fit *fit, const ft_explanation *explanation,
                         const ft_worker *worker);
ft_link_transfer ft_last_barrier(ft_view links, size_t host_count, const ft_step_span *stretch);

/* answer/size.c. The bytes of the whole model, given the share of the main axis's bytes that one pass over the model
 * takes. */
ft_estimate ft_model_bytes(const ft_study *study, const ft_job_fit *fit, ft_estimate pass);

/* answer/size.c. Why a fit gives no size of the gradients; NULL if it does. */
const char *ft_why_no_gradients(const ft_study *study, const ft_job_fit *fit);

const char *ft_size_assumptions(const ft_study *study);

/* answer/family.c */
const char *ft_model_family_of(const ft_study *study);
const char *ft_nearest_models(double bytes, ft_dtype dtype, ft_arena *arena); /* NULL if none is near */

/* timeline/checkpoints.c. ft_find_writes() gives the intervals of writing that are large enough for a checkpoint, in
 * `study->scratch`. ft_checkpoint_of() makes a phase of one. */
ft_link_transfers ft_find_writes(const ft_study *study, double step_bytes);
ft_phase ft_checkpoint_of(const ft_study *study, const ft_link_transfer *write, double from_s, double to_s);
void ft_sum_up_checkpoints(ft_study *study);

/* The usual length of the pause before a step's first byte. */
double ft_usual_wait(ft_step_spans steps, ft_arena *scratch);

#endif
