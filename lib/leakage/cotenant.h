/* A simulated tenant that shares the uplink of the job's busiest sender, and sees only how late its own traffic is.
 *
 * The link is a fluid queue, first in and first out, that drops nothing. The job does not slow down for the tenant. */
#ifndef FT_LEAKAGE_COTENANT_H
#define FT_LEAKAGE_COTENANT_H

#include "leakage/observe.h"

typedef struct {
    double link_bits_each_s;
    uint64_t seed; /* of the noise in its timing */
} ft_cotenant;

/* The rate at which the job offers bytes to the link changes by so much. */
typedef struct {
    double time_ns; /* from `origin_ns` */
    double bytes_each_ns;
} ft_rate_change;

typedef struct {
    FT_LIST(ft_rate_change) changes; /* by time */
    int64_t origin_ns;
    double bytes_each_ns;
} ft_shared_link;

/* Fails if the link cannot carry both the job and the tenant. */
ft_status ft_share_link(const ft_trace *trace, double link_bits_each_s, ft_shared_link *link, ft_arena *arena,
                        ft_error *err);

/* The tenant sends one burst in each interval of the window, and turns the delays into a byte counter of one link. */
ft_window_view ft_sample_delays(const ft_shared_link *link, ft_span_ns window, int64_t interval_ns, uint64_t seed,
                                ft_arena *arena);
/* Trims a view to the span of its readings, because the tenant does not know when a run begins and ends. */
void ft_trim_to_delays(ft_window_view *view);

/* observe.c. As ft_observe(), with the observer's interval between two bursts. */
ft_status ft_observe_delays(const ft_trace *trace, ft_observer observer, ft_cotenant tenant, double *rows,
                            ft_error *err);

#endif
