/* The facts about a job that do not depend on which steps are in view, as numbers, JSON and words. An outline outlives
 * the analysis that it came from, so `watch` keeps one for each job and renders its events, screen and metrics from it.
 */
#ifndef FT_OUTPUT_JOB_OUTLINE_H
#define FT_OUTPUT_JOB_OUTLINE_H

#include <fabtap/analysis.h>

#include <jansson.h>

/* A zeroed outline is empty. Its owner releases `json`. */
typedef struct {
    json_t *json;                                     /* hosts, workload, cadence, parallelism and model */
    ft_estimate period_s, parameters, gradient_bytes; /* without their reasons */
    char title[512];                                  /* training on 4 hosts, data (DDP), dp 4 */
    char cadence[64];                                 /* a step every 499 ms */
    char model[128];                                  /* 1.57 M parameters (1.54 M to 1.57 M) in fp32 */
} ft_job_outline;

/* FT_OUTLINE_TITLE stands for the hosts, the workload and the parallelism. */
enum { FT_OUTLINE_TITLE = 1, FT_OUTLINE_CADENCE = 2, FT_OUTLINE_MODEL = 4, FT_OUTLINE_ALL = 7 };

/* Replaces the given `parts` of the outline with those of `job`. The first update must give all parts. */
ft_status ft_job_outline_update(ft_job_outline *outline, const ft_job *job, unsigned parts, ft_error *err);

#endif
