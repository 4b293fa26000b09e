/* A scoreboard as it is put together, and as reports read it. */
#ifndef FT_LEAKAGE_SCORE_BOARD_H
#define FT_LEAKAGE_SCORE_BOARD_H

#include "base/arena.h"
#include "base/remarks.h"
#include "sim/defense/sample/sample.h"

#include <fabtap/defend.h>
#include <fabtap/score.h>

/* The prior: size and step time are each one of FT_LEVELS multiples of the job's own, all equally likely. */
enum { FT_LEVELS = 5, FT_CELLS = FT_LEVELS * FT_LEVELS };
double ft_level_factor(size_t level);
extern const double FT_WOBBLE; /* the share by which a neighbour strays from its level */

typedef FT_LIST(const ft_transfer) ft_transfers;

/* The job that is scored. Bytes are on the wire, between its hosts. */
typedef struct {
    const ft_trace *trace;
    const ft_analysis *analysis;
    const ft_job *job;
    const bool *is_member; /* by host */
    double period_s;
    double step_bytes, link_step_bytes, host_step_bytes; /* in all, on the busiest link, and from the busiest host */
    double link_bits_each_s, peak_bits_each_s;           /* that a port sustains, and in a burst */
    bool link_rate_estimated;
    bool over_rdma;                /* the trace has enough RDMA packets to make up most of the job's */
    double port_share_bits_each_s; /* the highest rate of each pair's tunnel that the links carry; set with a budget */
    uint16_t frame_bytes;          /* of a full packet; 0 if the trace has no packets */

    /* The steps that neighbours are made of. Transfers of a flow that start within `grain_s` are joined. */
    ft_transfers *coarse_steps;
    double grain_s;

    /* If `job` is a sample: the job that it stands for, and how many times the sample's bytes that has. */
    const ft_job *whole_job; /* else `job` */
    double copies;
} ft_subject;

static inline bool ft_is_sample(const ft_subject *s) { return s->whole_job != s->job; }

/* What a SPEC's parameters tell of the job under the prior, if every job gets its own from the catalogue. */
typedef struct {
    double size, step_time;
} ft_choice_bits;

typedef struct {
    ft_score_row row;             /* first, so that one points to the other */
    ft_defense defense;           /* the row's SPEC, parsed; it owns nothing */
    ft_choice_bits window_choice; /* as the row's `choice_` bits, for an observer of one window */
    ft_remarks notes;             /* of the replay */
    char failure[sizeof((ft_error *)0)->message];
} ft_entry;

/* A defense that would do with a larger budget, on faster links or against a weaker observer. */
typedef struct {
    const char *defense, *advice; /* `advice` says so in a sentence */
    double slowdown, overhead, needed_bits_each_s;
    bool within_budget, carried, shows_receivers;
} ft_alternative;

/* What port counters that are polled at one interval show of the undefended job's step time and bytes. */
typedef struct {
    double interval_s;
    ft_verdict steps;
    const char *attacker; /* that did best, or NULL */
} ft_poll_verdict;

struct ft_score {
    ft_arena arena;
    ft_score_options options; /* filled in; but for `sites`, its pointers last only until the score is made */
    ft_subject subject;       /* its pointers too */
    ft_subject stand_in;      /* what attackers see and neighbours are made of: the subject, or its sample */
    ft_host_sample *sample;   /* or NULL; the samples and the analysis last only until the score is made */
    ft_analysis *sample_analysis;
    ft_host_sample *ample_sample; /* for costs, or NULL if `sample` is large enough */
    size_t sampled_hosts;         /* for costs; 0 without a sample */
    bool prices_whole;            /* costs come from all hosts, although attackers see a sample */
    bool deployed;
    uint32_t origin; /* of its traces together */

    size_t host_count;
    ft_strategy strategy;

    FT_LIST(ft_entry) entries; /* "none" comes first */
    ft_entry recommended;
    double recommended_window_s;
    const char *no_recommendation; /* why, when there is a budget and none was made */
    FT_LIST(ft_alternative) alternatives;
    FT_LIST(ft_poll_verdict) polls; /* fastest first */
};

static inline bool ft_has_budget(const ft_score_options *o) { return o->limit_slowdown || o->limit_overhead; }

/* subject.c. `number` counts from 1, and 0 is the heaviest. The ports' rates are left to the caller. */
ft_status ft_subject_of(const ft_trace *trace, const ft_analysis *analysis, uint32_t number, ft_subject *subject,
                        ft_arena *arena, ft_error *err);
/* The transfers that start within a step, of any hosts. */
ft_transfers ft_step_transfers(const ft_subject *s, const ft_step *step);

typedef struct {
    uint32_t src, dst;
    double bytes;
} ft_link_load;
typedef FT_LIST(ft_link_load) ft_link_loads;
/* Leaves one load for each ordered pair of hosts. */
void ft_sum_loads(ft_link_loads *loads);

static inline bool ft_is_inside(const ft_subject *s, const ft_transfer *t) {
    return s->is_member[t->src] && s->is_member[t->dst];
}

/* stand_in.c. Sets `stand_in`, and takes a sample if the job is large. Drop that whether or not this succeeds. */
ft_status ft_choose_stand_in(ft_score *score, ft_error *err);
void ft_drop_sample(ft_score *score);
/* Lowers the chain's noise on a sample to what an observer of the whole job is left with. Tells whether it had any. */
bool ft_average_noise(const ft_subject *s, ft_defense *defense);
/* Scales the size that gradients are padded to, for a replay that goes by the analysis of a sample. */
void ft_share_padding(const ft_subject *s, ft_defense *defense);

/* catalogue.c. A defense with at most one parameter left open, as a multiple of what suits the job. */
typedef enum {
    FT_FIXED,
    FT_CAPACITY, /* more of it trades slowdown for overhead */
    FT_STRENGTH  /* more of it hides more and costs more */
} ft_knob;

typedef struct {
    char text[160];
} ft_spec;

typedef struct {
    ft_spec (*fit)(const ft_subject *s, double knob);
    ft_spec (*fit_in_window)(const ft_subject *s, double knob); /* the parameters that a window shows, if not all */
    const char *fixed;                                          /* in place of `fit` */
    double shown[2];                                            /* the settings on the scoreboard; 0 for none */
    ft_knob knob;
    bool fills_ports; /* its knob can be FT_PORT_SHARE */
    double min, max;  /* that the search tries */
} ft_defense_family;

/* NULL past the end. */
const ft_defense_family *ft_family_at(size_t index);

/* apply.c */
extern const double FT_RUINOUS_SLOWDOWN; /* past it, a defense of the catalogue is priced and no more */
/* Prices the SPEC on any job. For the subject, it uses the score's own sample. */
ft_status ft_price(const ft_score *score, const char *spec, const ft_trace *trace, ft_defend_options how,
                   ft_defended **defended, ft_error *err);
/* The threads on which tasks that each replay this many transfers fit the limit on memory. */
uint32_t ft_replay_threads(const ft_score *score, double transfers);
/* The same for tasks that price a defense on the subject. */
uint32_t ft_pricing_threads(const ft_score *score);
ft_defend_options ft_subject_options(const ft_score *score);
bool ft_fits_budget(const ft_score_options *o, double slowdown, double overhead);
/* Whether the links carry what the defense asks of them. */
bool ft_is_carried(const ft_defense_cost *cost, const ft_defend_options *how);
/* `reason` must be static. */
void ft_leave_uncapped(ft_score_row *row, const char *reason);
/* Fills the costs and verdicts of every entry. */
ft_status ft_judge_entries(ft_score *score, ft_error *err);

/* verdict.c. Runs the attackers on `seen`, and sets the verdicts by comparing their readings with the subject.
 * `cost` is NULL for a deployed defense, whose costs are then measured. */
ft_status ft_judge(const ft_subject *s, const ft_trace *seen, const ft_defense_cost *cost, ft_score_row *row,
                   ft_error *err);
/* Lowers the verdicts to what the row's bits show. */
void ft_credit_trained(ft_score_row *row);
/* Lowers the verdicts of hidden that rest on a sample alone. */
void ft_doubt_sample(const ft_subject *s, ft_score_row *row);
/* Keeps the worse verdicts of two draws of the same defense. */
void ft_credit_draw(ft_score_row *row, const ft_score_row *draw);
bool ft_may_leak(ft_estimate bits);
bool ft_leaks_nearly_all(ft_estimate bits);

/* exposure.c. The job's hosts in a trace. Another capture may have other addresses, and then all are taken. */
const bool *ft_members_in(const ft_trace *trace, const ft_job *job, ft_arena *scratch);
/* The FT_EXPOSED_ bits. */
uint32_t ft_exposure(const ft_subject *s, const ft_trace *seen, const ft_defense_cost *cost, ft_arena *scratch);

/* neighbour.c. Picks the finest grain that leaves a step few enough transfers to be replayed thousands of times. */
void ft_coarsen_steps(ft_subject *s, ft_arena *arena);

/* prior.c. Fills the bits of these entries, from one draw of neighbours. */
ft_status ft_measure_entries(ft_score *score, ft_entry *entries, size_t count, double window_s, uint64_t seed,
                             ft_error *err);
/* Enough steps for even the fastest neighbour to outlast the window. */
size_t ft_neighbour_steps(const ft_subject *s, double window_s);

/* search.c. Sets the subject's `port_share_bits_each_s`. */
ft_status ft_find_port_share(ft_score *score, ft_error *err);
/* Adds an entry for each family that has a setting within the budget. */
ft_status ft_search(ft_score *score, ft_error *err);

/* choose.c */
extern const double FT_SAME_BITS; /* a smaller difference is taken for noise */
/* The bits of both secrets, averaged over the two observers. The ends of the intervals are added likewise. */
ft_estimate ft_combined_bits(const ft_score_row *row);
void ft_mark_front(ft_score *score);
ft_status ft_recommend(ft_score *score, ft_error *err);

/* alternatives.c. Says what would have to change for a constant rate to be recommended. */
ft_status ft_find_alternatives(ft_score *score, ft_error *err);

/* polling.c. Fills `polls`. */
void ft_judge_polling(ft_score *score);
/* The interval from which every slower one hides the steps, or NAN. */
double ft_hidden_from_s(const ft_score *score);

/* score.c */
ft_entry *ft_add_entry(ft_score *score, const char *spec);

#endif
