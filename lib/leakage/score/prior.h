/* The neighbouring jobs that bits are measured on. */
#ifndef FT_LEAKAGE_SCORE_PRIOR_H
#define FT_LEAKAGE_SCORE_PRIOR_H

#include "leakage/measure.h"
#include "leakage/score/board.h"

/* neighbour.c. A run of `steps` of the job's steps, drawn at random, with its bytes and its clock scaled. */
typedef struct {
    double size, time;
    size_t steps;
    uint64_t seed;
} ft_variation;
double ft_wobbled(double factor, ft_random *random);
double ft_neighbour_length_s(const ft_subject *s, ft_variation variation);

typedef struct {
    ft_trace *trace;
    ft_analysis *analysis;
    ft_variation variation;
} ft_neighbour_job;

/* Makes and analyses it. Clear it whether or not that succeeds. */
ft_status ft_make_neighbour(const ft_subject *s, ft_variation variation, ft_neighbour_job *job, ft_error *err);
void ft_neighbour_clear(ft_neighbour_job *job);
/* `*defended` stays NULL if no part of the defense acts on the middle of a run. */
ft_status ft_defend_neighbour(const ft_subject *s, const ft_neighbour_job *job, const ft_defense *defense,
                              uint64_t seed, ft_defended **defended, ft_error *err);
/* The reason for unknown bits, when the defense refused a neighbour. */
const char *ft_neighbour_refusal(const ft_error *refusal, ft_arena *arena);
/* About how many transfers a neighbour of this many steps has. */
double ft_neighbour_transfers(const ft_subject *s, size_t steps);
/* The most steps, up to `max_steps`, that hold about this many transfers. */
size_t ft_affordable_steps(const ft_subject *s, size_t transfers, size_t max_steps);

/* lengths.c. A timetable's wire shows only its rate and its length. This fills the bits of such entries. */
static inline bool ft_is_timetable(const ft_entry *entry) { return !entry->row.cap_reason && !*entry->failure; }
ft_status ft_measure_lengths(ft_score *score, ft_entry *entries, size_t count, uint64_t seed, ft_error *err);

/* prior.c. Spreads runs evenly over the cells of the prior, with one row for each. */
enum { FT_SECRET_SIZE, FT_SECRET_TIME, FT_SECRETS };
void ft_label_neighbours(size_t runs, ft_run_labels labels[FT_SECRETS], ft_arena *arena);

/* Gives both secrets this value, for both observers. */
void ft_set_bits(ft_score_row *row, double value, const char *reason);

/* The bits that some features hold of one secret. They replace `*bits` unless that is known and greater. */
typedef struct {
    const ft_run_labels *labels;
    ft_features features;
    ft_estimate *bits;
} ft_bit_query;
typedef FT_LIST(ft_bit_query) ft_bit_queries;
ft_status ft_answer_queries(ft_score *score, ft_bit_queries queries, uint64_t seed, ft_error *err);

#endif
