/* Traffic as a sequence of pauses, each placed by the bytes that came before it.
 *
 * Step times jitter and drift, but a step's bytes do not. On the axis of cumulative bytes, the pauses of a training job
 * fall on an exact grid, and that is where the cadence is confirmed and cut. */
#ifndef FT_ANALYSIS_STEPS_PAUSES_H
#define FT_ANALYSIS_STEPS_PAUSES_H

#include "analysis/links/links.h"
#include "base/stats.h"
#include "base/workers.h"

/* No model puts fewer bytes on a link in a step. */
#define FT_SMALLEST_STEP 132e3

/* Bytes are summed in a few classes of links, which tells equal totals on different links apart at a fixed cost. */
enum { FT_LINK_CLASSES = 8 };

typedef struct {
    double bytes[FT_LINK_CLASSES];
} ft_class_bytes;

typedef struct {
    double position;        /* bytes before it */
    ft_class_bytes classes; /* `position`, split by class of link */
    double start_s, end_s;
    bool edge; /* before the first byte or after the last: its length is unknown */
} ft_pause;

static inline double ft_pause_wait(const ft_pause *pause) { return pause->end_s - pause->start_s; }

typedef struct {
    FT_LIST(ft_pause) all;     /* by position, from one edge to the other */
    FT_LIST(uint32_t) longest; /* indexes, longest first, without edges */
    double bytes;
    ft_view view;

    /* By pause, for searching. An edge's wait is 0. `next_longer` is the count of pauses if there is none. */
    double *positions; /* and INFINITY after them */
    float *waits_s;
    uint32_t *next_longer;
    uint32_t *first_in; /* the bytes are cut into `all.count` equal parts; this is the first pause in or after each, and
                           two more */
    double parts_a_byte;
} ft_pauses;

/* The pauses in the data that starts at `from_s` or later, of which there must be some. With a `frame_gap_s`, shorter
 * gaps are ignored and fewer pauses are kept. */
ft_pauses ft_pauses_of(ft_view view, double from_s, double frame_gap_s, ft_arena *arena);

/* frame_gaps.c. The gap below which a link is only waiting for its next frame. 0 if the link has no such gaps. */
double ft_link_frame_gap(const ft_link *link);

/* frame_gaps.c. Copies of the links, in which transfers less than `frame_gap_s` apart are one. They have no `sums`.
 */
ft_view ft_view_joined(ft_view view, double frame_gap_s, const ft_worker *worker);

/* pause_positions.c. Fills in the positions. `ends_s` has the end of each pause, and FT_LOOK_AHEAD more of INFINITY. */
enum { FT_LOOK_AHEAD = 8 };
void ft_place_pauses(ft_pauses *pauses, const double *ends_s, ft_arena *arena);

/* pause_index.c. Fills in `longest` and the fields that serve searching, given `positions` and `waits_s`. */
void ft_index_pauses(ft_pauses *pauses, ft_arena *arena);

/* A candidate period on the axis of bytes, with its bytes in each class of links if `has_classes`. */
typedef struct {
    double bytes;
    double slack; /* how many bytes one repeat may be off */
    ft_class_bytes classes;
    bool has_classes;
} ft_byte_period;

/* pause_index.c. The longest pause that lies `repeats` periods after `from`. NULL if there is none. */
const ft_pause *ft_pause_after(const ft_pauses *pauses, const ft_pause *from, const ft_byte_period *period,
                               int repeats);

/* The same for many pauses, given by index. A result of 0 stands for none. The searches overlap,
 * which halves their time. */
enum { FT_MAX_SEARCHES = 256 };
void ft_pauses_after(const ft_pauses *pauses, const uint32_t *from, size_t count, const ft_byte_period *period,
                     int repeats, uint32_t *found);

/* A period is tested on the `probes` longest pauses. Picks up to `most` of them, evenly by rank. Returns how many. */
size_t ft_pick_probes(const ft_pauses *pauses, size_t probes, size_t most, uint32_t *picked);

/* The first pause that starts at or after a time, or else the final edge. */
static inline const ft_pause *ft_pause_from(const ft_pauses *pauses, double time_s) {
    return &pauses->all.at[FT_FIRST_AT_LEAST(pauses->all.at, pauses->all.count - 1, start_s, time_s)];
}

#endif
