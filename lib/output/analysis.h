/* An analysis as text, JSON or CSV, one file each. All report the jobs [first, end). */
#ifndef FT_OUTPUT_ANALYSIS_H
#define FT_OUTPUT_ANALYSIS_H

#include "base/writer.h"

#include <fabtap/analysis.h>

typedef struct {
    const ft_analysis *analysis;
    const ft_trace *trace;
    ft_analysis_report_options options;
    size_t first, end;
} ft_analysis_report;

void ft_put_analysis_text(ft_writer *w, const ft_analysis_report *report);
void ft_put_analysis_json(ft_writer *w, const ft_analysis_report *report);
void ft_put_analysis_table(ft_writer *w, const ft_analysis_report *report);

/* Adds `parameters`, `parameters_low` and `parameters_high`; or `period_s`, `period_low_s` and so on. */
json_t *ft_with_estimate(json_t *object, const char *name, const char *unit, ft_estimate estimate);
json_t *ft_names_json(const char *const *names, size_t count);

/* One element of "jobs". */
json_t *ft_job_json(const ft_job *job, size_t id, bool explain);

/* The JSON of an ft_job_outline: hosts, workload, cadence, parallelism and model. */
json_t *ft_job_outline_json(const ft_job *job);

#endif
