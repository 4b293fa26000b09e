/* The state of a watch's analysis thread, and the functions that work on it. Times are Unix nanoseconds by the
 * packets' clock. */
#ifndef FT_SERVICES_WATCH_STATE_H
#define FT_SERVICES_WATCH_STATE_H

#include "base/clock.h"
#include "base/random.h"
#include "base/writer.h"
#include "output/job_outline.h"
#include "services/watch/chunk.h"
#include "trace/trace.h"

#include <fabtap/watch.h>

enum { FT_MAX_TRACKS = 1024, FT_MAX_ALERTS = 4096, FT_RECENT_STEPS = 256, FT_RECENT_ENDS = 256, FT_RECENT_LINES = 8 };

/* Steps whose bytes differ by more than this share are of another kind. */
#define FT_SAME_STEP 0.1

/* The properties that identify a job. A new signature is adopted once it has held for a while. */
typedef struct {
    uint64_t hosts; /* a hash */
    ft_workload workload;
    ft_strategy strategy;
    ft_dtype dtype;
    uint32_t dp, tp, pp;
    double step_bytes, gradient_bytes;
} ft_job_signature;

typedef struct {
    int64_t start_ns, end_ns;
} ft_time_span;

typedef enum {
    FT_RUNNING,
    FT_END_SILENT,
    FT_END_REPLACED,
    FT_END_MERGED,
    FT_END_CLOCK,
    FT_END_CLOSED,
    FT_END_UNCONFIRMED
} ft_ending;

/* Counts bytes, and notes when they last added up to enough. */
typedef struct {
    int64_t since_ns, reached_ns;
    double bytes;
} ft_byte_meter;

/* Whether a job is making progress. */
typedef struct {
    ft_byte_meter steps, writes; /* data between its hosts, and from them to other hosts */
    int64_t longest_break_ns, second_break_ns;
    ft_map closed_hosts; /* whose bulk connections were closed since the last progress */
    bool shows_closes;   /* it runs over TCP, and its packets are seen */
    bool stalled, closed;
} ft_job_activity;

enum { FT_HISTORY_POINTS = 512 };

/* A job's mean step time in each few seconds, oldest first. */
typedef struct {
    double step_s[FT_HISTORY_POINTS];
    int64_t start_ns[FT_HISTORY_POINTS];
    size_t count;
    bool grew; /* since it was last checked */

    double open_s; /* of the steps that are in no point yet */
    size_t open_steps;
    int64_t open_start_ns;

    int64_t slow_since_ns; /* 0 unless the job is slow */
    double usual_s, slow_s;
} ft_step_history;

/* One job, followed from each analysis to the next. */
typedef struct {
    uint64_t id; /* from 1; 0 until it is announced */
    char **hosts;
    size_t host_count;
    ft_job_signature signature, candidate;
    int64_t candidate_since_ns, candidate_first_ns; /* since when it has held (0 without one); its first step */
    uint64_t squeezes;                              /* of the window, when the signature was reported */
    bool coarsened;                                 /* the signature was found in squeezed traffic */
    ft_job_outline outline;

    const ft_job *current; /* in the latest analysis; NULL between analyses */
    ft_ending ending;
    int64_t first_ns, active_ns;
    int64_t first_data_ns, last_data_ns; /* among its hosts, in the window */
    bool explains;                       /* its steps hold nearly all that its hosts exchange */
    bool trimmed;                        /* its start has left the window */

    ft_map peers;
    ft_job_activity activity;
    ft_step_history history;

    /* What has been reported. */
    uint64_t step_count, alike_steps;    /* in all, and since their kind last changed */
    ft_time_span steps[FT_RECENT_STEPS]; /* a ring */
    ft_phase_kind phase;
    int64_t phase_since_ns, steps_reported_ns, reported_ns;
} ft_track;

static inline bool ft_has_closed(const ft_track *t) { return 2 * t->activity.closed_hosts.count > t->host_count; }
static inline bool ft_is_running(const ft_track *t) { return t->id && !t->ending; }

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
    int64_t reported_ns;
} ft_job_end;

/* The kinds of alert that a watch raises itself. The others are the ids of the audit's checks. */
#define FT_ALERT_JOB_SLOW "job-slow"
#define FT_ALERT_JOB_STALLED "job-stalled"
#define FT_ALERT_TAP_SILENT "tap-silent"
#define FT_ALERT_CAPTURE_DROPS "capture-drops"
#define FT_ALERT_ANALYSIS_BEHIND "analysis-behind"
#define FT_ALERT_WINDOW_FULL "window-full"
#define FT_ALERT_METRICS_UNWRITABLE "metrics-unwritable"
#define FT_ALERT_STATE_UNWRITABLE "state-unwritable"
#define FT_ALERT_STATE_DAMAGED "state-damaged"

typedef struct {
    char text[1024];
} ft_alert_text;

/* A condition that raises an alert. Kind and subject identify it. */
typedef struct {
    const char *kind; /* a constant */
    ft_severity severity;
    const char *message, *remedy;
    int64_t evidence_ns; /* of the latest evidence */

    /* All of these may be left out. */
    const char *subject;
    const ft_track *track;
    int64_t delay_ns;
    json_t *(*details)(const void *context);
    const void *context;
    bool latched; /* it stands until ft_alert_off(), and does not expire */
} ft_alert_condition;

typedef struct {
    uint64_t key, id, job; /* `id` is 0 until it is first raised */
    const char *kind;
    ft_severity severity;
    char *subject, *message;
    int64_t suspected_ns, raised_ns, evidence_ns, seen_ns, hold_ns;
    bool active; /* a cleared alert is kept while its evidence is in the window, so that it is not raised again */
    bool latched, silenced;
} ft_alert;

typedef struct {
    ft_watch_options options;
    ft_live_options source; /* with names withheld under --anonymize */
    size_t max_transfers;
    int64_t window_ns;
    ft_audit_options silences; /* only `silenced` is set */
    uint64_t key_id;           /* 0 without pseudonyms */
    bool reads_packets;

    uint32_t origin; /* as last reported */
    ft_live_status status;
    uint64_t skipped_bytes;
    int64_t started_ns, now_ns;
    double packets_each_s, bytes_each_s;
    bool finishing; /* no more traffic will follow what the window holds */

    bool stopped, hides_jobs; /* for the last metrics */
    bool unsaved;             /* a job or an alert has changed since the state was saved */

    int64_t packet_ns; /* of the latest packet, or 0 */
    int64_t link_up_ns, tap_back_ns;
    int64_t blind_until_ns; /* the end of the latest time in which traffic is known to have been missed */
    bool tap_silent;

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

    ft_writer out;                /* its failure also records running out of memory */
    char *lines[FT_RECENT_LINES]; /* a ring, for the view */
    uint64_t line_count;
    bool drawn;
} ft_watch_state;

/* Converts a time of the latest analysis to Unix time. */
static inline int64_t ft_time_of(const ft_watch_state *s, double seconds) {
    return s->window->totals.start_ns + ft_ns_of(seconds);
}

/* window.c */
ft_status ft_window_age(ft_watch_state *s, ft_error *err);     /* drops what is too old, or belongs to an ended job */
ft_status ft_window_squeeze(ft_watch_state *s, ft_error *err); /* brings it well under `max_transfers` */
ft_status ft_window_add_facts(ft_watch_state *s, const ft_facts *facts, ft_error *err);

/* match.c. Sets each track's `current`, and adds a track for each job that has none. */
ft_status ft_match_jobs(ft_watch_state *s, const ft_analysis *analysis, ft_error *err);
size_t ft_shared_hosts(const ft_track *t, const char *const *hosts, size_t count);

/* confirm.c. The first sets `explains` and the times of data for each matched track. The second judges its
 * candidate. */
ft_status ft_attribute_traffic(ft_watch_state *s, ft_error *err);
bool ft_is_confirmed(const ft_watch_state *s, const ft_track *t);

/* tracks.c */
ft_status ft_follow_jobs(ft_watch_state *s, ft_error *err);       /* after matching */
bool ft_has_reported_steps(const ft_track *t, const ft_job *job); /* whether they match the reported steps */
void ft_end_finished_jobs(ft_watch_state *s);
void ft_end_job(ft_watch_state *s, ft_track *t, ft_ending ending);
void ft_forget_everything(ft_watch_state *s); /* frees all tracks and alerts, with no event */
void ft_sweep_tracks(ft_watch_state *s);      /* frees those that have ended */

/* timeline.c. Reports each step and each change of phase once. `job` is NULL if the analysis has nothing to add. */
void ft_report_timeline(ft_watch_state *s, ft_track *t, const ft_job *job);

/* findings.c. After following. */
ft_status ft_audit_window(ft_watch_state *s, const ft_analysis *analysis, ft_error *err);

/* peers.c */
ft_status ft_note_peers(ft_watch_state *s, ft_error *err);
bool ft_knew_peer_before(const ft_track *t, const char *host, int64_t time_ns);

/* alerts.c */
void ft_alert_on(ft_watch_state *s, const ft_alert_condition *condition);
void ft_alert_off(ft_watch_state *s, const char *kind, const ft_track *of); /* `of` is NULL for an alert about no job */
void ft_expire_alerts(ft_watch_state *s);
void ft_clear_alerts(ft_watch_state *s, const ft_track *of); /* all, for NULL */
void ft_clear_silenced_alerts(ft_watch_state *s);
void ft_free_alerts(ft_watch_state *s);
ft_alert *ft_find_alert(ft_watch_state *s, const char *kind, const char *subject); /* adds it; NULL without room */
const char *ft_alert_kind(const char *name, size_t length); /* the constant of this name, or NULL */
ft_alert_text ft_alert_key(const ft_alert *a);
ft_alert_text ft_job_subject(const ft_track *t); /* as in the key of an audit's finding */

/* slowdowns.c */
void ft_note_step_time(ft_track *t, ft_time_span step);
void ft_forget_step_times(ft_watch_state *s, ft_track *t);                             /* the job now does other work */
ft_status ft_check_slowdowns(ft_watch_state *s, ft_analysis *analysis, ft_error *err); /* after following */

/* stalls.c. The first two are called for each chunk. */
ft_status ft_note_activity(ft_watch_state *s, const ft_trace_chunk *chunk, ft_error *err);
void ft_check_silences(ft_watch_state *s);
int64_t ft_stall_limit_ns(const ft_watch_state *s, const ft_track *t);

/* events.c */
void ft_emit_origin(ft_watch_state *s, uint32_t origin);
void ft_emit_start(ft_watch_state *s);
void ft_emit_stop(ft_watch_state *s);
void ft_emit_job(ft_watch_state *s, const char *event, const ft_track *t);
void ft_emit_step(ft_watch_state *s, const ft_track *t, double bytes);
void ft_emit_phase(ft_watch_state *s, const ft_track *t, ft_phase_kind previous, const ft_phase *phase);
void ft_emit_alert(ft_watch_state *s, const char *event, const ft_alert *alert, const ft_alert_condition *condition);

/* view.c */
void ft_draw_view(ft_watch_state *s);

/* metrics.c */
ft_status ft_write_metrics(const ft_watch_state *s, const ft_sink *sink, ft_error *err);

#endif
