/* Ports on one grid of time, so that those polled at different moments can be compared and added up. */
#ifndef FT_ANALYSIS_PORTS_SIGNALS_H
#define FT_ANALYSIS_PORTS_SIGNALS_H

#include "analysis/ports/polls.h"

enum { FT_EFFORT_A_PORT = 1000 }; /* for ft_share_out() */

/* Bins [first, end) of a grid. */
typedef struct {
    size_t first, end;
} ft_bin_range;

/* One port, over a stretch of time in which it did one kind of work. */
typedef struct {
    const ft_port_source *port;
    ft_bin_range bins;
    const float *bytes[FT_PORT_DIRECTIONS]; /* from `bins.first` on; NULL for a direction that was not polled */
    double total[FT_PORT_DIRECTIONS];
    ft_intervals unread;
} ft_signal;

typedef FT_LIST(const ft_signal *) ft_signal_set;

typedef struct {
    double origin_s, width_s; /* bin i covers origin_s + [i, i + 1) * width_s; the width is the usual resolution */
    bool is_stale;            /* that resolution is the counters' refresh interval */
    ft_signal_set signals;    /* heaviest first; ports that carry next to nothing have none */
    double bytes;             /* of all ports, as ft_signal_bytes() counts them */
} ft_port_grid;

ft_port_grid ft_port_grid_of(ft_port_sources ports, const ft_worker *worker);

static inline size_t ft_bin_count(ft_bin_range bins) { return bins.end - bins.first; }

static inline ft_bin_range ft_shared_bins(ft_bin_range a, ft_bin_range b) {
    const size_t first = ft_max(a.first, b.first);
    return (ft_bin_range){first, ft_max(first, ft_min(a.end, b.end))};
}

static inline bool ft_has_both_ways(const ft_signal *s) { return s->bytes[FT_PORT_TX] && s->bytes[FT_PORT_RX]; }

/* The mean of the directions that were polled. */
static inline double ft_signal_bytes(const ft_signal *s) {
    return (s->total[FT_PORT_TX] + s->total[FT_PORT_RX]) / (ft_has_both_ways(s) ? 2 : 1);
}

/* A direction that was not polled is taken to be like the other, as it is for a rank. */
static inline const float *ft_signal_way(const ft_signal *s, ft_port_direction way) {
    return s->bytes[way] ? s->bytes[way] : s->bytes[FT_PORT_RX - way];
}

/* Gives each port one signal, from the first of its runs in the set to the last. They come in the order of the ports.
 */
ft_signal_set ft_rejoin_runs(ft_signal_set set, ft_arena *arena);

/* From the first bin of any signal to the last. There must be one. */
ft_bin_range ft_bins_of(ft_signal_set set);

/* The bytes of the signals in each of `bins`. */
double *ft_sum_signals(ft_signal_set set, ft_port_direction way, ft_bin_range bins, ft_arena *arena);

/* What a set of ports sent in each bin: to one another, and in bulk to others, as a checkpoint is. */
typedef struct {
    ft_bin_range bins;
    double *exchanged, *written;
} ft_set_traffic;

ft_set_traffic ft_traffic_of(ft_signal_set set, ft_arena *arena);

#endif
