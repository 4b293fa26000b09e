/* The steps of a set of links, with no period, bin width or threshold given. */
#ifndef FT_CADENCE_CADENCE_H
#define FT_CADENCE_CADENCE_H

#include "cadence/cycle.h"

/* A step is a pause and the traffic after it. */
typedef struct {
    double start_s;  /* where the last step ended, or a usual pause before `active_s` if a break came between */
    double active_s; /* its first byte */
    double end_s;    /* its last byte */
    double until_s;  /* just past the start of its last pulse */
    double bytes;
} ft_beat;

typedef FT_LIST(ft_beat) ft_beats;

/* The pulses of a step start in [ft_beat_from(), until_s). A link that did not help to cut it may use its pause. */
static inline double ft_beat_from(const ft_beat *step) {
    return step->start_s < step->active_s ? nextafter(step->start_s, INFINITY) : step->active_s;
}

static inline double ft_beat_bytes(const ft_beat *step, const ft_link *link) {
    return ft_link_bytes(link, ft_beat_from(step), step->until_s);
}

static inline double ft_next_beat_bytes(const ft_beat *step, const ft_link *link, size_t *near) {
    return ft_link_next_bytes(link, ft_beat_from(step), step->until_s, near);
}

/* That for each step, summed over the links. */
double *ft_beats_bytes(ft_beats steps, ft_view view, ft_arena *arena);

/* The pulse with which a link passes this share of its bytes in a step. It must have some. */
const ft_pulse *ft_beat_pulse_at(const ft_beat *step, const ft_link *link, double share);

typedef struct {
    ft_beats steps;   /* none if there is no cadence */
    double period_s;  /* the median step */
    double score;     /* 0 to 1 */
    double coverage;  /* the share of the bytes that lie in steps */
    double tolerance; /* the share by which a step's bytes may differ */
    bool by_time;     /* cut by time alone, because the bytes were too coarse */
    ft_cycles cycles; /* all that were weighed */
} ft_cadence;

/* `exits` are the links by which the same hosts send to others, such as storage. The worker's scratch is left as it
 * was. */
ft_cadence ft_cadence_of(ft_view view, ft_view exits, ft_plans *plans, const ft_worker *worker);

double ft_median_period(ft_beats steps, ft_arena *scratch);

/* cut.c. Every stretch of one stride that runs from a pause to a pause, of about `usual_s` if it can. */
ft_beats ft_cut_steps(const ft_pauses *pauses, const ft_stride *stride, double usual_s, ft_arena *arena,
                      ft_arena *scratch);

/* After a break, and where `start_s` is -INFINITY, a step is taken to begin a usual pause before its first byte. */
void ft_trim_breaks(ft_beats steps, ft_arena *scratch);

/* realign.c. Moves each cut to where `link`, which carries `link_bytes` a step, has carried `offset` of them. */
void ft_realign(ft_cadence *cadence, ft_view view, const ft_link *link, double offset, double link_bytes,
                ft_arena *arena, ft_arena *scratch);

/* halves.c. Joins steps in pairs if they take turns at being long and short. That takes less proof if each looks
 * like `one_pass`. Returns whether it did. */
bool ft_join_halves(ft_cadence *cadence, bool one_pass, ft_arena *arena, ft_arena *scratch);

/* stretch.c. Stands in for a step where there is none. The links must carry some data. */
ft_beat ft_heaviest_stretch(ft_view links, ft_arena *scratch);

/* beats.c. Steps from the rate alone, and how well it repeats. None if it does not. `starts` are the
 * first and the last of the view. */
ft_beats ft_track_beats(ft_view view, ft_range starts, double resolution_s, double *score, ft_arena *arena,
                        ft_arena *scratch);

#endif
