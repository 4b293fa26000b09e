/* Keeps the analysis of a coarsened trace honest.
 *
 * Joining transfers hides pauses. Several steps can then pass for one, and one scheme for another, and no fit can
 * notice that. So a claim stands only if an excerpt in full detail gives the same answer, or shows that the lost
 * pauses are too short to matter. */
#ifndef FT_ANALYSIS_ANSWER_COARSE_H
#define FT_ANALYSIS_ANSWER_COARSE_H

#include "analysis/study.h"

/* What an excerpt shows of one job. Times are on the coarsened trace's scale. */
typedef struct {
    const char *first_host;
    size_t host_count;
    ft_range span_s;
    ft_workload workload;
    bool is_sure; /* of its steps */
    double step_bytes, gradient_bytes;
    ft_parallelism parallelism;
    const char *family;
} ft_detailed_job;

typedef FT_LIST(ft_detailed_job) ft_detailed_jobs;

/* Analyses the trace's excerpt, if it has one. With `spend`, the excerpt's rows are released. */
ft_detailed_jobs ft_study_excerpt(const ft_trace *trace, bool spend, const ft_analysis *analysis, ft_arena *arena);

/* Withdraws the claims that nothing confirms. Fails if the coarsened trace may hide a whole job. */
ft_status ft_check_coarse_answers(ft_analysis *analysis, const ft_trace *trace, ft_detailed_jobs detailed,
                                  ft_error *err);

#endif
