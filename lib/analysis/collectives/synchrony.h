/* How the links of a group are timed against one another. Each figure is a median over a sample of steps. */
#ifndef FT_ANALYSIS_COLLECTIVES_SYNCHRONY_H
#define FT_ANALYSIS_COLLECTIVES_SYNCHRONY_H

#include "analysis/collectives/graph.h"

/* The seconds that a byte takes on a link so slow that its frames wait only for their own transmission. 0 for other
 * links. A pace under `least` may be given as 0, which is quicker. */
double ft_seconds_per_byte(const ft_link *link, const ft_step_span *step, double least);

/* The part of the gap before a transfer that the next frame's transmission does not account for. */
static inline double ft_idle_part(double gap_s, double next_bytes, double s_per_byte) {
    return ft_higher(0, gap_s - s_per_byte * ft_lower(next_bytes, FT_LARGEST_FRAME));
}

/* The lag between each `a[i]` and `b[i]` at equal shares of their bytes, as a share of the time that the two take. It
 * is 0 if they send together, and near 1 if one is done before the other starts. Skew without a steady sign cancels. */
double ft_lag(const ft_edge *const *a, const ft_edge *const *b, size_t count, ft_step_spans sample);

static inline double ft_edge_lag(const ft_edge *a, const ft_edge *b, ft_step_spans sample) {
    return ft_lag(&a, &b, 1, sample);
}

/* The share of the bytes of `a` in bursts during which `b` is busy too. */
double ft_share_alongside(const ft_link *a, const ft_link *b, ft_step_spans sample);

/* The share of the bytes of `a` that pass between the first and the last byte of `b`. */
double ft_share_within(const ft_link *a, const ft_link *b, ft_step_spans sample);

/* The time from the last byte of `a` to the end of the longest silence of `b`, over the length of the step. */
double ft_handover(const ft_link *a, const ft_link *b, ft_step_spans sample);

/* The link's longest silence, over the length of the step. */
double ft_longest_silence(const ft_link *link, ft_step_spans sample);

/* The bytes that `a` has usually carried in a step when `b` begins its longest silence. */
double ft_bytes_before_silence(const ft_link *a, const ft_link *b, ft_step_spans sample);

/* How far the links `a` are ahead of the links `b`, as a share of a step's bytes. It is 0 between steps. A collective
 * leaves its links level at every pause, while a pipeline has messages in flight as it computes. */
typedef struct {
    double least, most, mean; /* in the longer pauses */
    double least_at;          /* the share of `a` that has passed when it is least ahead */
    double held;              /* the share of the waiting during which the links are not level */
    double early, late;       /* the largest lead either way, before and after two thirds of the bytes */
} ft_lead;

ft_lead ft_lead_of(ft_view a, ft_view b, ft_step_spans sample, ft_arena *scratch);

static inline ft_lead ft_edge_lead(const ft_edge *a, const ft_edge *b, ft_step_spans sample, ft_arena *scratch) {
    return ft_lead_of((ft_view){(const ft_link *[]){a->link}, 1}, (ft_view){(const ft_link *[]){b->link}, 1}, sample,
                      scratch);
}

static inline double ft_swing(ft_lead lead) { return lead.most - lead.least; }

static inline ft_link_transfers ft_step_transfers(const ft_step_span *step, const ft_link *link) {
    return ft_transfers_between(link->data, ft_step_from(step), step->until_s);
}

#endif
