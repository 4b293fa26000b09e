/* Finds the steps of a set of links. The caller gives no period, bin width or threshold.
 *
 * 1. Each pause is placed by the bytes that came before it (pauses.h).
 * 2. Spectra, autocorrelation and the distances between long pauses propose lengths for a step (propose.c).
 * 3. A length is confirmed if the longest pauses recur at that distance, and not at unrelated distances (cycle.c).
 * 4. Layers and multiples of the step are confirmed too. Close alternatives are all kept, and the fits decide among
 *    them.
 * 5. Interval scheduling cuts every step, and leaves start-up, evaluation and partial steps over (cut.c).
 * 6. Equal cycles are joined where their times show them to be the passes, layers or micro-batches of one step. */
#ifndef FT_ANALYSIS_STEPS_CADENCE_H
#define FT_ANALYSIS_STEPS_CADENCE_H

#include "analysis/steps/cycle.h"

/* A step is a pause and the traffic after it. */
typedef struct {
    double start_s;  /* where the last step ended, or a usual pause before `active_s` if a break came between */
    double active_s; /* its first byte */
    double end_s;    /* its last byte */
    double until_s;  /* just past the start of its last transfer */
    double bytes;
} ft_step_span;

typedef FT_LIST(ft_step_span) ft_step_spans;

static inline double ft_step_time(const ft_step_span *step) { return step->end_s - step->start_s; }

/* A step holds the transfers that start in [ft_step_from(), until_s). This includes its pause, because a link that was
 * not used to find the steps may send there. */
static inline double ft_step_from(const ft_step_span *step) {
    return step->start_s < step->active_s ? nextafter(step->start_s, INFINITY) : step->active_s;
}

static inline double ft_step_bytes(const ft_step_span *step, const ft_link *link) {
    return ft_link_bytes(link, ft_step_from(step), step->until_s);
}

static inline double ft_next_step_bytes(const ft_step_span *step, const ft_link *link, size_t *near) {
    return ft_link_next_bytes(link, ft_step_from(step), step->until_s, near);
}

/* The bytes of each step, summed over the links. */
double *ft_steps_bytes(ft_step_spans steps, ft_view view, ft_arena *arena);

/* The transfer during which a link reaches this share of its bytes in a step. The link must send in that step. */
const ft_link_transfer *ft_step_transfer_at(const ft_step_span *step, const ft_link *link, double share);

typedef struct ft_cadence {
    ft_step_spans steps; /* none if there is no cadence */
    double period_s;     /* the median step */
    double score;        /* 0 to 1 */
    double coverage;     /* the share of the bytes that lie in steps */
    double tolerance;    /* the share by which a step's bytes may differ */
    bool by_time;        /* cut by time alone, because the bytes were too coarse */
    ft_cycles cycles;    /* all that were weighed */
    double step_bytes;   /* of the cycle that was cut */
    size_t joined;       /* the micro-batches in each step, where the optimizer marks them; else 0 */
    bool polled_slowly;  /* counters beat against the steps, and show none */

    /* Other ways to cut the same traffic. The fits of the schemes help to decide among them. */
    const struct ft_cadence *rival;
    double bits; /* log-odds against this cadence, from the pauses alone; 0 for the first */
} ft_cadence;

/* `exits` are the links by which the same hosts send to others, such as storage. The worker's scratch is left as it
 * was. */
ft_cadence ft_cadence_of(ft_view view, ft_view exits, ft_plans *plans, const ft_worker *worker);

/* For counters: the better of a cadence that was found in the view, which may have no steps, and that of the dwell. */
ft_cadence ft_cadence_with_dwell(ft_view view, ft_cadence found, const ft_worker *worker);

double ft_median_period(ft_step_spans steps, ft_arena *scratch);

/* The interquartile range of the steps' times. */
double ft_step_scatter(ft_step_spans steps, ft_arena *scratch);

/* cut.c. Cuts the traffic into steps. Each holds one period of bytes and runs from a pause to a pause, preferably
 * pauses of about `usual_s`. */
ft_step_spans ft_cut_steps(const ft_pauses *pauses, const ft_byte_period *period, double usual_s, ft_arena *arena,
                           ft_arena *scratch);

/* Takes breaks out of the steps. A step after a break, or with a `start_s` of -INFINITY, is made to begin one usual
 * pause before its first byte. */
void ft_trim_breaks(ft_step_spans steps, ft_arena *scratch);

/* realign.c. Moves each step boundary to where `link` has carried `offset` of the `link_bytes` that it carries in a
 * step. */
ft_step_spans ft_realign(const ft_cadence *cadence, ft_view view, const ft_link *link, double offset, double link_bytes,
                         ft_arena *arena, ft_arena *scratch);

/* halves.c. Joins the steps in pairs if long and short ones alternate. Otherwise the result has no steps. */
ft_cadence ft_join_halves(const ft_cadence *cadence, bool one_pass, ft_arena *arena, ft_arena *scratch);

/* layers.c. Joins the steps if runs of quick ones and runs of slow ones alternate. Otherwise the result has no steps.
 */
ft_cadence ft_join_layers(const ft_cadence *cadence, ft_arena *arena, ft_arena *scratch);

/* micro_batches.c. Joins the steps in groups of n if every nth shows signs of an optimizer. Otherwise the result has no
 * steps. */
ft_cadence ft_join_micro_batches(const ft_cadence *cadence, ft_view links, ft_arena *arena, ft_arena *scratch);

/* micro_batches.c. Whether nearly every step has tiny messages, as an optimizer sends for the gradients' norm. */
bool ft_each_step_is_marked(ft_step_spans steps, ft_view links, ft_arena *scratch);

/* stretch.c. The heaviest stretch of traffic, which is analysed in place of a step when there are no steps. The links
 * must carry some data. */
ft_step_span ft_heaviest_stretch(ft_view links, ft_arena *scratch);

/* aliases.c. False if there are no steps, or if the links are counters whose readings could come from shorter ones. */
bool ft_polls_resolve(ft_view view, ft_step_spans steps, ft_arena *scratch);

/* aliases.c. Whether each of these cycles of counters could be a run of steps that the polls blur, and a break. */
bool ft_may_be_runs_and_breaks(ft_view view, ft_step_spans steps, ft_arena *scratch);

/* by_dwell.c. The steps in counters with this polling interval, if they are no alias. It leaves the period and the
 * coverage to the caller. `starts` is as below. */
ft_cadence ft_cadence_by_dwell(ft_view view, ft_range starts, double poll_s, ft_arena *arena, ft_arena *scratch);

/* by_rate.c. Finds steps from the rate alone, and sets `score` to how well the rate repeats. `starts` holds the start
 * of the view's first transfer and of its last. */
ft_step_spans ft_steps_by_rate(ft_view view, ft_range starts, double resolution_s, double *score, ft_arena *arena,
                               ft_arena *scratch);

#endif
