/* What the wire would look like under a defense, and what the job would pay. docs/defend.md gives the model.
 *
 * Nothing here changes its arguments, so any number of threads may share a defense, a trace and an analysis. */
#ifndef FABTAP_DEFEND_H
#define FABTAP_DEFEND_H

#include <fabtap/analysis.h>

FT_BEGIN_DECLS

/* A chain of defenses with their parameters. */
typedef struct ft_defense ft_defense;

/* `spec` is "name:key=value,..." or several of those joined by "+". */
FT_API ft_status ft_defense_parse(const char *spec, ft_defense **defense, ft_error *err);
FT_API void ft_defense_free(ft_defense *defense);

/* The chain in the order in which it acts, with every parameter spelled out. The defense owns it. */
FT_API const char *ft_defense_spec(const ft_defense *defense);

/* Whether the chain changes the application, which takes a job with steps. */
FT_API bool ft_defense_needs_steps(const ft_defense *defense);

/* Which collectives run while the job computes. */
typedef enum {
    FT_OVERLAP_AUTO, /* those that the job's parallelism allows */
    FT_OVERLAP_NONE,
    FT_OVERLAP_FULL /* all, up to the end of each step */
} ft_overlap_model;

/* Whether a few hosts are replayed in place of a job whose hosts are alike. A job across sites is replayed whole. */
typedef enum {
    FT_SAMPLING_AUTO, /* if the job is large */
    FT_SAMPLING_NEVER,
    FT_SAMPLING_ALWAYS /* whatever its size */
} ft_sampling;

typedef struct {
    size_t size;
    const ft_analysis *analysis; /* of this trace; by default it is made on each call */
    uint64_t seed;
    double link_bits_each_s; /* of every host's port; estimated by default */
    double gpu_hour_cost;    /* with `gpus`, in any currency */
    uint32_t gpus;
    uint32_t job; /* counted from 1; by default the heaviest. Other jobs' traffic stays as it is. */
    ft_overlap_model overlap;
    bool skip_analysis; /* take all traffic for one job without steps, in which nothing overlaps */
    bool bound_overlap; /* replay twice more, for `slowdown_low` and `slowdown_high` */
    uint8_t reserved[2];
    double longest_run_s; /* for `cap_bits`; by default twice this job's defended run */

    /* Each site is a list of hosts, joined by commas, and the other hosts form one more. All that leaves or enters a
     * site shares one link. Sites need its rate, its latency or both. */
    const char *const *sites;
    size_t site_count;
    double site_bits_each_s; /* in each direction; unlimited by default */
    double site_latency_s;   /* one way, on top of what the trace had */

    uint32_t cost_only;   /* 1: the defended trace is not needed, so it may hold only a sample of the hosts */
    ft_sampling sampling; /* with `cost_only` */
} ft_defend_options;

/* Shares are of the undefended value: 0.25 is 25% more. Unknown is NAN. It grows at its end. */
typedef struct {
    double period_before_s, period_after_s;     /* the median step */
    const char *period_reason;                  /* why they are unknown, or NULL */
    double duration_before_s, duration_after_s; /* from the job's first real byte to its last */
    double slowdown;                            /* of the period or, where that is unknown, of the duration */
    double slowdown_low, slowdown_high;         /* the least and the most under any ft_overlap_model */
    double bytes_before, bytes_after;           /* on the wire, between the hosts that are defended */
    double bandwidth_overhead;
    double delay_mean_s, delay_max_s; /* that a real byte spends in the defense */
    double peak_queue_bytes;          /* of real bytes, at one host */
    double link_bits_each_s;          /* that a port sustains; an estimate is a lower bound */
    bool link_rate_estimated;
    double money_each_hour;       /* added to one hour of undefended work */
    double money;                 /* added to the work in the trace */
    double epsilon, delta;        /* the privacy budget that the whole run spends; NAN for a chain that promises none */
    const char *privacy_reason;   /* static; why they are NAN, or NULL */
    double link_peak_bits_each_s; /* at which a port passes a short burst */
    double needed_bits_each_s;    /* of the busiest port: a timetable's rate, or else the mean over the run */
    bool shows_receivers;         /* each port sends evenly, but to whom it sends follows the job */
    double longest_run_s;         /* of the jobs that `cap_bits` holds for */
    double cap_bits;              /* ft_defended_cap_bits() from 0 to `longest_run_s` */
    const char *cap_reason;       /* static; why it is NAN, or NULL */
    double site_needed_bits_each_s; /* as `needed_bits_each_s`, of the busiest link between sites; NAN without sites */
    double undefended_bytes;        /* that the job's hosts exchange outside the defense; no cap covers them */
    size_t sampled_hosts;           /* that were replayed in place of the whole job; 0 if it was replayed whole */
} ft_defense_cost;

/* A defended trace and its cost. It does not need the arguments that it was made from. */
typedef struct ft_defended ft_defended;

/* `trace` must be finished. `options` may be NULL. The same arguments give the same result. */
FT_API ft_status ft_defend(const ft_trace *trace, const ft_defense *defense, const ft_defend_options *options,
                           ft_defended **defended, ft_error *err);
FT_API void ft_defended_free(ft_defended *defended);

/* Finished, and owned by `defended`. One transfer can hold a long run of evenly spaced packets. */
FT_API const ft_trace *ft_defended_trace(const ft_defended *defended);
FT_API const ft_defense_cost *ft_defended_cost(const ft_defended *defended);
/* The most bits that any observer can learn from this timetable about any secret, among jobs that have the same
 * tunnels, start and packet size, and whose defended runs last from `shortest_s` to `longest_s`. Equal lengths give the
 * cap for an observer that misses the end. NAN where the cost has a `cap_reason`, or if the lengths are out of order.
 */
FT_API double ft_defended_cap_bits(const ft_defended *defended, double shortest_s, double longest_s);
/* Sentences on what the result assumes, numbered from 0, and NULL after the last. */
FT_API const char *ft_defended_note(const ft_defended *defended, size_t index);

/* The report. `before` is the trace that was defended. */
FT_API ft_status ft_defended_write(const ft_defended *defended, const ft_trace *before, bool json, const ft_sink *sink,
                                   ft_error *err);
/* Every defense with its parameters. */
FT_API ft_status ft_defense_write_catalogue(bool json, const ft_sink *sink, ft_error *err);

/* What runs a defense for real, as bits. RDMA bypasses the host's kernel, and with it tc and the host's shaper. */
enum {
    FT_DEPLOY_TC = 1 << 0,
    FT_DEPLOY_SHAPER = 1 << 1, /* fabtap-shaper on each host */
    FT_DEPLOY_TORCH = 1 << 2,  /* hooks in the application */
    FT_DEPLOY_GATEWAY = 1 << 3 /* fabtap-shaper between sites, which hides nothing inside a site */
};

/* All that the chain takes, for a job over TCP or over RDMA. 0 if it cannot be deployed, and for "none". */
FT_API uint32_t ft_defense_means(const ft_defense *defense, bool rdma);

typedef struct {
    size_t size;
    const char
        *device;     /* for tc, by default read from $DEV by the script; for the shaper WireGuard's, by default wg0 */
    uint32_t target; /* FT_DEPLOY_TC, _SHAPER or _TORCH; by default the chain's only one */
    uint32_t size_class; /* of slots, counted from 1 */
} ft_deploy_options;

/* Writes what to run or install for the target's part of the chain, and how to undo it. It changes nothing. `options`
 * may be NULL. */
FT_API ft_status ft_deploy_write(const ft_defense *defense, const ft_deploy_options *options, bool json,
                                 const ft_sink *sink, ft_error *err);

FT_END_DECLS
#endif
