/* Who kept the others waiting in each step. */
#ifndef FT_ANALYSIS_TIMELINE_LATENESS_H
#define FT_ANALYSIS_TIMELINE_LATENESS_H

#include "analysis/study.h"

/* Fewer hosts than this do not show how far hosts differ by chance. */
enum { FT_MIN_HOSTS_TO_COMPARE = 8 };

/* The host that was waited for longest in a step. */
typedef struct {
    uint32_t host; /* FT_NONE if there was none, or if the traffic does not tell it from its partners */
    double wait_s;
    double next_s;   /* the same for the worst host that is not in lockstep with it */
    double spread_s; /* how far the other hosts differed; INFINITY if they are too few to tell */
} ft_lateness;

/* One for each step, in `study->scratch`. */
ft_lateness *ft_measure_lateness(const ft_study *study);

/* stragglers.c. Lists the hosts that were late step after step. */
void ft_name_stragglers(ft_study *study, const ft_lateness *late);

/* The largest of some values, and its lead over the next. */
typedef struct {
    size_t place;
    double lead_s, at_s;
} ft_latest;

static inline ft_latest ft_latest_of(const double *times_s, size_t count) {
    ft_latest l = {0, 0, -INFINITY};
    double second_s = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        second_s = ft_higher(second_s, ft_lower(times_s[i], l.at_s));
        if (times_s[i] > l.at_s) l.place = i, l.at_s = times_s[i];
    }
    l.lead_s = isfinite(l.at_s - second_s) ? l.at_s - second_s : 0;
    return l;
}

static inline double ft_next_start(ft_link_transfers transfers, double from_s) {
    const size_t next = ft_transfers_find(transfers, from_s);
    return next < transfers.count ? transfers.at[next].start_s : INFINITY;
}

/* How long others waited for each host of one rail, in one step. */
typedef struct {
    ft_host_list hosts;
    double *waits_s;
    double *spreads_s; /* see ft_lateness */
} ft_waits;

static inline void ft_add_wait(ft_waits waits, uint32_t host, double wait_s, double spread_s) {
    const uint32_t place = ft_host_index(waits.hosts, host);
    waits.waits_s[place] += wait_s;
    waits.spreads_s[place] += spread_s;
}

static inline double ft_gap_before(const ft_link_transfer *transfer) { return transfer->start_s - transfer[-1].end_s; }

static inline const ft_link *ft_lead_link(const ft_process_group *group) {
    return (group->mixture.lead ? group->mixture.lead : ft_heaviest_edge(group->graph->edges))->link;
}

/* Where the last searches of an edge ended: in its data, its control messages, and those that come back. */
typedef struct {
    size_t data, control, answers;
} ft_edge_cursor;

/* A group whose steps are timed in order. */
typedef struct {
    const ft_process_group *group;
    ft_edge_cursor *cursors; /* by edge; they start as 0 */
} ft_timed_group;

/* arrivals.c. Adds the waits in a group's collectives. `room` holds two values for each of its hosts. */
void ft_time_arrivals(const ft_study *study, const ft_timed_group *timed, const ft_step_span *step, ft_waits waits,
                      double *room);

/* lockstep.c. ft_time_tensor_groups() measures the compute time of one rail's tensor groups, in `study->scratch`.
 * ft_compare_compute_times() adds the waits for them in one step, to every host of a slow group. */
typedef struct ft_compute_times ft_compute_times;
const ft_compute_times *ft_time_tensor_groups(const ft_study *study, size_t rail);
void ft_compare_compute_times(const ft_compute_times *compute_times, size_t step, ft_waits waits, double *room);

/* A host's links in one collective. */
typedef struct {
    const ft_link *in, *out;
} ft_host_links;

/* lockstep.c. The total time by which `host` joins the collectives of a step later than `other`, which has the same
 * collectives. */
double ft_lag_behind(ft_host_links host, ft_host_links other, const ft_step_span *step);

/* stages.c. ft_time_pipelines() times the stages of one rail's pipelines, in `study->scratch`. ft_compare_stages() adds
 * the waits for them in one step. */
typedef struct ft_pipelines ft_pipelines;
const ft_pipelines *ft_time_pipelines(const ft_study *study, size_t rail);
void ft_compare_stages(const ft_study *study, const ft_pipelines *pipelines, size_t step, ft_waits waits, double *room);

#endif
