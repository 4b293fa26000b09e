/* All that the analysing side of a watch knows, and its parts, one file each. Times are Unix nanoseconds by the
 * packets' clock. */
#ifndef FT_SERVICES_WATCH_STATE_H
#define FT_SERVICES_WATCH_STATE_H

#include "base/clock.h"
#include "base/random.h"
#include "base/writer.h"
#include "output/job_outline.h"
#include "trace/trace.h"

#include <fabtap/watch.h>

enum { FT_MAX_TRACKS = 1024, FT_MAX_ALERTS = 4096, FT_RECENT_STEPS = 256, FT_RECENT_ENDS = 256, FT_RECENT_LINES = 8 };

/* Steps whose bytes differ by more than this share are of another kind. */
#define FT_SAME_STEP 0.1

/* What an analysis takes a job to be. A new one is believed once it has held for a while. */
typedef struct {
    uint64_t hosts; /* a hash */
    ft_workload workload;
    ft_strategy strategy;
    ft_dtype dtype;
    uint32_t dp, tp, pp;
    double step_bytes, gradient_bytes;
} ft_watch_verdict;

typedef struct {
    int64_t start_ns, end_ns;
} ft_time_span;

typedef enum { FT_RUNNING, FT_END_SILENT, FT_END_REPLACED, FT_END_MERGED, FT_END_CLOCK, FT_END_UNPROVEN } ft_ending;

/* One job, from one analysis to the next. */
typedef struct {
    uint64_t id; /* from 1; 0 until it is announced */
    char **hosts;
    size_t host_count;
    ft_watch_verdict verdict, rival;
    int64_t rival_since_ns, rival_first_ns; /* the first is 0 without a rival; the second is where its steps begin */
    uint64_t squeezes;                      /* that the window had been through when the verdict was told */
    bool coarsened;                         /* the traffic behind the verdict had been through one */
    ft_job_outline outline;

    const ft_job *sighting; /* in the latest analysis, while that lasts */
    ft_ending ending;
    int64_t first_ns, active_ns;
    int64_t first_data_ns, last_data_ns; /* among its hosts, in the window */
    bool explains;                       /* its steps hold nearly all that its hosts exchange */
    bool trimmed;                        /* its start has left the window */

    ft_map peers;

    /* What was told. */
    uint64_t step_count, alike_steps;    /* in all, and since their kind last changed */
    ft_time_span steps[FT_RECENT_STEPS]; /* a ring */
    ft_phase_kind phase;
    int64_t phase_since_ns, steps_told_ns, told_ns;
} ft_track;

static inline const ft_time_span *ft_recent_step(const ft_track *t, uint64_t back) {
    return &t->steps[(t->step_count - 1 - back) % FT_RECENT_STEPS];
}

/* 0 while the period is unknown. */
static inline int64_t ft_periods_ns(const ft_track *t, double count) {
    return isnan(t->outline.period_s.value) ? 0 : ft_ns_of(count * t->outline.period_s.value);
}

static inline uint64_t ft_hash_name(uint64_t hash, const char *name) {
    do hash = ft_mix(hash + (uint8_t)*name + 1);
    while (*name++);
    return hash;
}

static inline int64_t ft_later(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t ft_earlier(int64_t a, int64_t b) { return a < b ? a : b; }

typedef struct {
    uint64_t hosts;
    int64_t told_ns;
} ft_job_end;

/* Kind and subject tell it from every other. */
typedef struct {
    const char *kind; /* a constant */
    ft_severity severity;
    const char *message, *remedy;
    int64_t evidence_ns; /* the latest sign of it */

    /* All of these may be left out. */
    const char *subject;
    const ft_track *track;
    int64_t delay_ns;
    json_t *(*details)(const void *context);
    const void *context;
} ft_symptom;

typedef struct {
    uint64_t key, id, job; /* `id` is 0 until it is first raised */
    const char *kind;
    ft_severity severity;
    char *subject, *message;
    int64_t suspected_ns, raised_ns, evidence_ns, seen_ns, hold_ns;
    bool active; /* a cleared one stays while its evidence is in the window, lest that raise it again */
} ft_alert;

typedef struct {
    ft_watch_options options;
    ft_live_options source; /* as it may be shown */
    size_t most_transfers;
    int64_t window_ns;

    uint32_t origin; /* as it was last told */
    ft_live_status status;
    uint64_t skipped_bytes;
    int64_t started_ns, now_ns;
    double packets_each_s, bytes_each_s;
    bool finishing; /* no more traffic will follow what the window holds */

    ft_trace *window;
    ft_facts *facts;
    int64_t facts_from_ns;
    int64_t window_from_ns, squeezed_ns;
    uint64_t squeezes, analyses;
    double analysis_s; /* that the latest took */

    ft_track *tracks[FT_MAX_TRACKS];
    size_t track_count;
    uint64_t job_ids;
    ft_job_end ends[FT_RECENT_ENDS]; /* a ring */
    uint64_t end_count;

    ft_alert *alerts;
    size_t alert_count, alert_capacity;
    uint64_t alert_ids, alerts_left_out;

    ft_writer out;                /* its failure also stands for memory that ran out on the way to it */
    char *lines[FT_RECENT_LINES]; /* a ring, for the view */
    uint64_t line_count;
    bool drawn;
} ft_watch_state;

/* A time of the latest analysis. */
static inline int64_t ft_time_of(const ft_watch_state *s, double seconds) {
    return s->window->totals.start_ns + ft_ns_of(seconds);
}

/* window.c */
ft_status ft_window_age(ft_watch_state *s, ft_error *err);     /* drops what is too old, or belongs to an ended job */
ft_status ft_window_squeeze(ft_watch_state *s, ft_error *err); /* brings it well under `most_transfers` */
ft_status ft_window_add_facts(ft_watch_state *s, const ft_facts *facts, ft_error *err);

/* match.c. Sets each track's `sighting`, and adds a track for each job that has none. */
ft_status ft_match_jobs(ft_watch_state *s, const ft_analysis *analysis, ft_error *err);
size_t ft_shared_hosts(const ft_track *t, const char *const *hosts, size_t count);

/* proof.c. Weighing sets what each sighted track says of the window's data; proof is of its rival. */
ft_status ft_weigh_traffic(ft_watch_state *s, ft_error *err);
bool ft_is_proven(const ft_watch_state *s, const ft_track *t);

/* tracks.c */
ft_status ft_follow_jobs(ft_watch_state *s, ft_error *err);   /* after matching */
bool ft_has_told_steps(const ft_track *t, const ft_job *job); /* whether they are of the kind that it was told with */
void ft_end_finished_jobs(ft_watch_state *s);
void ft_end_job(ft_watch_state *s, ft_track *t, ft_ending ending);
void ft_sweep_tracks(ft_watch_state *s); /* frees those that have ended */

/* timeline.c. Tells each step and each change of phase once. `job` is NULL if the analysis has nothing to add. */
void ft_tell_timeline(ft_watch_state *s, ft_track *t, const ft_job *job);

/* findings.c. After following. */
ft_status ft_audit_window(ft_watch_state *s, const ft_analysis *analysis, ft_error *err);

/* peers.c */
ft_status ft_meet_peers(ft_watch_state *s, ft_error *err);
bool ft_met_peer_before(const ft_track *t, const char *host, int64_t time_ns);

/* alerts.c */
void ft_alert_on(ft_watch_state *s, const ft_symptom *symptom);
void ft_settle_alerts(ft_watch_state *s);
void ft_clear_alerts(ft_watch_state *s, const ft_track *of); /* all, for NULL */
void ft_free_alerts(ft_watch_state *s);

/* events.c */
void ft_tell_origin(ft_watch_state *s, uint32_t origin);
void ft_tell_start(ft_watch_state *s);
void ft_tell_stop(ft_watch_state *s);
void ft_tell_job(ft_watch_state *s, const char *event, const ft_track *t);
void ft_tell_step(ft_watch_state *s, const ft_track *t, double bytes);
void ft_tell_phase(ft_watch_state *s, const ft_track *t, ft_phase_kind previous, const ft_phase *phase);
void ft_tell_alert(ft_watch_state *s, const char *event, const ft_alert *alert, const ft_symptom *symptom);

/* view.c */
void ft_draw_view(ft_watch_state *s);

/* metrics.c */
ft_status ft_write_metrics(const ft_watch_state *s, const ft_sink *sink, ft_error *err);

#endif
