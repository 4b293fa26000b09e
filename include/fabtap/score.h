/* For one job: what each defense hides, at what price, and which to pick. docs/score.md gives the method. */
#ifndef FABTAP_SCORE_H
#define FABTAP_SCORE_H

#include <fabtap/defend.h>

FT_BEGIN_DECLS

typedef struct {
    size_t size;
    const char *const *defenses; /* to score beside "none"; by default a catalogue fitted to the job */
    size_t defense_count;
    uint64_t seed;
    double link_bits_each_s;   /* estimated by default */
    double window_s;           /* how long the observer watches; by default three of the job's steps */
    double counter_interval_s; /* the observer reads byte counters this often; by default it sees packets */

    /* With either limit, the catalogue's parameters are searched and a defense is recommended. 0.1 is 10%. */
    double max_slowdown, max_overhead;
    bool limit_slowdown, limit_overhead;
    uint8_t reserved[2];

    uint32_t job;     /* counted from 1; by default the heaviest */
    uint32_t runs;    /* of neighbouring jobs, rounded up to a multiple of 25; by default 50 */
    uint32_t threads; /* by default one for each processor; the result does not depend on it */
    uint64_t steps;   /* of the whole run, for its bits; by default those of the capture */

    /* Finished traces of more jobs. A recommendation must keep to the budget and the links for these too. */
    const ft_trace *const *others;
    size_t other_count;

    /* As in ft_defend_options, for the first trace. They bear on costs and verdicts, and not on bits. */
    const char *const *sites;
    size_t site_count;
    double site_bits_each_s, site_latency_s;

    uint64_t port_counters; /* 1: the counters are each port's sent and received bytes, and not each pair's */
    uint64_t any_defense;   /* 1: recommend also what cannot be deployed for this job */
    ft_sampling sampling;
    uint32_t release_trace; /* 1: the trace's transfers may be released to save memory, and mean nothing afterwards */
} ft_score_options;

typedef enum {
    FT_VERDICT_UNKNOWN, /* the undefended traffic does not show it either */
    FT_VERDICT_RECOVERED,
    FT_VERDICT_BLURRED,
    FT_VERDICT_HIDDEN /* every attacker that was tried failed */
} ft_verdict;

FT_API const char *ft_verdict_name(ft_verdict verdict);

/* Bits of ft_score_row.exposed: what a defense leaves in plain sight. */
enum {
    FT_EXPOSED_PEERS = 1 << 0,
    FT_EXPOSED_START_STOP = 1 << 1,
    FT_EXPOSED_CHECKPOINTS = 1 << 2,
    FT_EXPOSED_UNDEFENDED = 1 << 3 /* some traffic of the job's hosts stays outside a simulated defense */
};

/* Lower bounds on what is learnt about a neighbouring job. This struct never grows. */
typedef struct {
    ft_estimate size, step_time;
} ft_score_bits;

typedef struct {
    const char *defense;
    const char *failure; /* why it was not scored for this job, or NULL */
    ft_verdict period, size, parallelism, phases;
    ft_score_bits window; /* to an observer of one window */
    ft_score_bits run;    /* to one of the whole run, that knows its number of steps */
    ft_estimate slowdown; /* its `reason` covers the overhead too */
    double overhead;      /* counted, not estimated */
    uint32_t exposed;
    bool pareto;        /* no other row is as good in bits, slowdown and overhead, and better in one */
    bool within_budget; /* true when there is none */
    bool searched;      /* its parameters were found by the search */

    /* The attacker that did best, in words, or NULL where all failed. */
    const char *period_attacker, *size_attacker, *parallelism_attacker;
    const char *capture; /* the name of a deployment, or NULL */

    /* Proven upper bounds for any observer and secret, as ft_defended_cap_bits() gives them: in a window that misses
     * the end, and over runs of up to `longest_run_s`. All three are NAN where there is a `cap_reason`. */
    double window_cap_bits, run_cap_bits, longest_run_s;
    const char *cap_reason;

    double needed_bits_each_s; /* of the busiest port; NAN if the defense was deployed or refused */
    bool carried;              /* the links carry it, at their given rate or at the rate that the trace shows */
    /* What its parameters would tell an observer of the whole run, if each job got its own from the catalogue. NAN for
     * a defense that is not from the catalogue. */
    double choice_size_bits, choice_step_time_bits;
    double period_read_s; /* the step time that `period_attacker` read from the wire, or NAN */

    uint32_t tcp_means, rdma_means; /* as ft_defense_means() gives them */
    const char *undeployable;       /* why it cannot be deployed for this job, or NULL */
    double undefended_bytes;        /* as in ft_defense_cost; 0 if the defense was deployed or refused */
} ft_score_row;

/* It owns everything that it hands out, and does not need the traces once it is made. */
typedef struct ft_score ft_score;

/* `trace` must be finished and hold a job with steps. `options` may be NULL. */
FT_API ft_status ft_score_trace(const ft_trace *trace, const ft_score_options *options, ft_score **score,
                                ft_error *err);
/* One row, for a defense that was really deployed between two captures of a job. Of the options it reads `job`. */
FT_API ft_status ft_score_deployed(const ft_trace *before, const ft_trace *after, const ft_score_options *options,
                                   ft_score **score, ft_error *err);

/* This struct never grows. */
typedef struct {
    const char *name; /* for the report, such as its file's; may be NULL */
    const ft_trace *trace;
} ft_deployment;

/* The same with one row for each of up to 64 deployments, in their order. */
FT_API ft_status ft_score_deployments(const ft_trace *before, const ft_deployment *deployments, size_t count,
                                      const ft_score_options *options, ft_score **score, ft_error *err);
FT_API void ft_score_free(ft_score *score);

/* NULL past the end. */
FT_API const ft_score_row *ft_score_row_at(const ft_score *score, size_t index);
/* NULL without a budget, or when nothing within it helps. Its bits are measured again, on fresh neighbours,
 * and over at least 30 steps if some got through the first time. */
FT_API const ft_score_row *ft_score_recommended(const ft_score *score);
/* What a row's costs and verdicts assume, as ft_defended_note() gives it. NULL past the end. */
FT_API const char *ft_score_note(const ft_score_row *row, size_t index);

typedef enum { FT_SCORE_TEXT, FT_SCORE_JSON } ft_score_format;

FT_API ft_status ft_score_write(const ft_score *score, ft_score_format format, const ft_sink *sink, ft_error *err);

FT_END_DECLS
#endif
