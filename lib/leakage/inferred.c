/* Features that `fabtap analyze` reads from a window. */
#include "leakage/observe.h"

#include <math.h>
#include <stdio.h>

static ft_status fill_trace(const ft_window_view *view, ft_trace *trace, ft_error *err) {
    for (uint32_t i = 0, host; i < view->hosts; i++) {
        char name[16];
        snprintf(name, sizeof name, "%u", i);
        FT_TRY(ft_trace_host(trace, name, &host, err));
    }
    FT_EACH (t, view->transfers) /* without payload lengths, acknowledgements would pass for messages */
        if (!(t->flags & FT_TRANSFER_CONTROL)) FT_TRY(ft_trace_add(trace, t, err));
    return ft_trace_finish(trace, err);
}

static void extract_job(const ft_job *job, double *row) {
    row[FT_F_PERIOD] = log(job->period_s.value);
    row[FT_F_JITTER] = job->jitter;
    row[FT_F_STEP_BYTES] = log(job->step_bytes.value);
    row[FT_F_GRADIENT_BYTES] = log(job->model->gradient_bytes.value);
    row[FT_F_ACTIVATION_BYTES] = log(job->model->activation_bytes.value);
    row[FT_F_WORKLOAD] = job->workload;
    row[FT_F_STRATEGY] = job->parallelism->strategy;
    row[FT_F_DP] = log(job->parallelism->dp);
    row[FT_F_TP] = log(job->parallelism->tp);
    row[FT_F_PP] = log(job->parallelism->pp);
    row[FT_F_BUCKETS] = log(job->parallelism->buckets);
}

ft_status ft_extract_inferences(const ft_window_view *view, double *row, ft_error *err) {
    ft_trace *trace = ft_trace_new();
    ft_analysis *analysis = NULL;
    ft_status status = trace ? fill_trace(view, trace, err) : ft_out_of_memory(err);
    if (status == FT_OK) status = ft_analyze(trace, NULL, &analysis, err);
    if (status == FT_OK && ft_analysis_job_count(analysis)) extract_job(ft_analysis_job(analysis, 0), row);
    ft_analysis_free(analysis);
    ft_trace_free(trace);
    return status;
}
