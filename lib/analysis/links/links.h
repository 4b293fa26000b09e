/* The trace grouped by link, which is the only form in which the analysis sees it.
 *
 * A link is an ordered pair of hosts. Flows, sequence numbers and taps are left out. Times are in seconds after the
 * start of the capture. */
#ifndef FT_ANALYSIS_LINKS_LINKS_H
#define FT_ANALYSIS_LINKS_LINKS_H

#include "base/arena.h"
#include "base/map.h"
#include "base/stats.h"

#include <fabtap/trace.h>

typedef struct {
    double start_s, end_s;
    double bytes;
} ft_link_transfer;

typedef FT_LIST(ft_link_transfer) ft_link_transfers;

#define FT_ALL_TIME ((ft_range){-INFINITY, INFINITY})

enum { FT_LARGEST_FRAME = 66000 }; /* with segmentation offload */

typedef struct ft_link {
    uint32_t src, dst;
    uint32_t src_place, dst_place; /* among the hosts of its fabric */
    const struct ft_link *reverse; /* NULL if nothing came back */
    ft_link_transfers data;        /* by start */
    ft_link_transfers control;     /* tiny messages, by start; bare acknowledgements are left out */
    double *sums;                  /* for ft_bytes_before() */
    double bytes;                  /* of data */
    double samples;                /* the sampled packets behind `bytes`; 0 when every packet was seen */
    double resolution_s;           /* the usual interval of its counters; 0 when times are exact */
    unsigned flags;                /* the FT_TRANSFER_ flags of its data */
    uint32_t unsummed;             /* the transfers between sums[0] and its first; not 0 only in a part of a link */
} ft_link;

/* A link keeps the running sum of its bytes at every so many data transfers. */
enum { FT_SUMMED_EVERY = 8 };
static inline size_t ft_sum_count(size_t transfers) { return transfers / FT_SUMMED_EVERY + 1; }

/* The bytes of the data transfers before one, whose index may be their count. In a part of a link, they are counted
 * from the start of the whole. */
static inline double ft_bytes_before(const ft_link *link, size_t index) {
    const size_t place = index + link->unsummed;
    const ft_link_transfer *end = link->data.at + index;
    double bytes = link->sums[place / FT_SUMMED_EVERY];
    for (const ft_link_transfer *t = end - place % FT_SUMMED_EVERY; t < end; t++) bytes += t->bytes;
    return bytes;
}

/* The first index from `first` to `last` at which ft_bytes_before() is at least `bytes`, or else `last`. */
size_t ft_index_at_bytes(const ft_link *link, size_t first, size_t last, double bytes);

/* Whether its bytes are known only roughly: from counters, from samples, or through a tunnel. */
static inline bool ft_link_is_approximate(const ft_link *link) {
    return link->flags & (FT_TRANSFER_COUNTER | FT_TRANSFER_SAMPLED | FT_TRANSFER_ENCRYPTED | FT_TRANSFER_PADDED);
}

/* A set of links, as pointers. */
typedef FT_LIST(const ft_link *) ft_view;

/* The index of the first transfer that starts at `at_s` or later. The search is quick if that is close to `near`. */
static inline size_t ft_transfers_seek(ft_link_transfers transfers, size_t near, double at_s) {
    size_t low = near, high = near, reach = 1;
    if (near && transfers.at[near - 1].start_s >= at_s) {
        for (high--; high >= reach && transfers.at[high - reach].start_s >= at_s; reach *= 2) high -= reach;
        low = high - ft_min(reach - 1, high);
    } else {
        for (; low + reach <= transfers.count && transfers.at[low + reach - 1].start_s < at_s; reach *= 2) low += reach;
        high = ft_min(low + reach - 1, transfers.count);
    }
    return low < high ? low + FT_FIRST_AT_LEAST(transfers.at + low, high - low, start_s, at_s) : low;
}

/* The same search, without a hint. */
size_t ft_transfers_find(ft_link_transfers transfers, double at_s);

/* The bytes of the data transfers that start in [from_s, to_s). */
double ft_link_bytes(const ft_link *link, double from_s, double to_s);

/* ft_link_bytes() for spans that are taken in order. `*near` starts as 0, and remembers the place. */
static inline double ft_link_next_bytes(const ft_link *link, double from_s, double to_s, size_t *near) {
    const size_t first = ft_transfers_seek(link->data, *near, from_s);
    *near = ft_max(first, ft_transfers_seek(link->data, first, to_s));
    return ft_bytes_before(link, *near) - ft_bytes_before(link, first);
}

/* The transfers that start in [from_s, to_s), as a slice of a list that is sorted by start. Do not push to the
 * slice. */
ft_link_transfers ft_transfers_between(ft_link_transfers transfers, double from_s, double to_s);

/* The time at which a link had carried this share of its data. */
double ft_link_time_at(const ft_link *link, double share);

/* Reads a few links into the cache in one sweep, unless they would not fit. Call it before searching them often. */
void ft_view_prefetch(ft_view view);

double ft_view_bytes(ft_view view);
size_t ft_view_transfer_count(ft_view view); /* of data */
/* The link with the most bytes, and the link with the most control messages. The view must not be empty. */
const ft_link *ft_heaviest_link(ft_view view);
const ft_link *ft_link_with_most_control(ft_view view);

/* The line rate of a counter's port in bytes a second, if over a third of its traffic passes at that rate. Otherwise
 * INFINITY. */
double ft_counter_ceiling(const ft_link *link);

/* The time of the last byte before `at_s` on any link. -INFINITY if there is none. */
double ft_view_last_byte(ft_view view, double at_s);

/* Whether control messages pass all through the middle of a span, and not only at its ends. */
bool ft_view_has_control_throughout(ft_view view, double from_s, double to_s);

/* The first and the last start of the data transfers from `from_s` on, and their number. */
ft_range ft_view_starts(ft_view view, double from_s, size_t *count);

typedef FT_LIST(ft_range) ft_intervals;

/* busy.c. The spans of time, in order, in which some link is busy with data that starts in [from_s, to_s). A gap
 * under `shortest_s` does not end one. */
ft_intervals ft_busy_intervals(ft_view view, double from_s, double to_s, double shortest_s, ft_arena *arena);

/* A transfer with its link's place in a view. */
typedef struct {
    ft_link_transfer transfer;
    uint32_t link;
} ft_event;

typedef FT_LIST(ft_event) ft_events;

/* The data transfers of a view that start in [from_s, to_s), by start. */
ft_events ft_view_events(ft_view view, double from_s, double to_s, ft_arena *arena);

#endif
