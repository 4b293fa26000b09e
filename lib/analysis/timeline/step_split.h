/* Where the time of a run of steps goes, as far as the traffic shows it. */
#ifndef FT_ANALYSIS_TIMELINE_STEP_SPLIT_H
#define FT_ANALYSIS_TIMELINE_STEP_SPLIT_H

#include "analysis/study.h"
#include "analysis/timeline/change_points.h"

/* A mean over steps, with its standard error. */
typedef struct {
    double mean, error;
} ft_step_mean;

/* Seconds in each step. `busy`, `stalled` and the other silences add up to the step. */
typedef struct {
    const char *reason;           /* why nothing could be measured, or NULL */
    ft_step_mean busy;            /* some link carries data */
    ft_step_mean last_burst;      /* the busy interval that ends the step */
    ft_step_mean stalled;         /* silences at points of the traffic where most steps have none */
    ft_step_mean longest_silence; /* among the others */
    ft_step_mean *link_busy;      /* for each of the job's links */
    double *link_peak;            /* its best bytes a second; NULL unless a transfer can hold a wait for a host */
    double bursts;                /* busy intervals */
    double resolution_s;          /* by how much polling may lengthen `busy` */
} ft_step_split;

/* Measures a sample of those steps in [first, end) that `level` kept. The result is in `study->scratch`. */
ft_step_split ft_split_steps(const ft_study *study, size_t first, size_t end, ft_trimmed_mean level);

#endif
