#include "output/analysis.h"

ft_status ft_analysis_write(const ft_analysis *analysis, const ft_trace *trace,
                            const ft_analysis_report_options *options, const ft_sink *sink, ft_error *err) {
    size_t jobs = ft_analysis_job_count(analysis);
    ft_analysis_report report = {analysis, trace, .end = jobs};
    FT_TRY(ft_load_options(options, &report.options, sizeof report.options, err));
    if ((unsigned)report.options.form > FT_TABLE_SPECTRUM)
        return ft_fail(err, FT_ERR_ARGUMENT, "there is no report form %u", report.options.form);
    if (report.options.job > jobs)
        return ft_fail(err, FT_ERR_ARGUMENT, "there is no job %u: the input holds %zu", report.options.job, jobs);
    if (report.options.job) report.end = report.options.job, report.first = report.end - 1;

    ft_writer w = {.sink = sink};
    if (report.options.form == FT_REPORT_TEXT)
        ft_put_analysis_text(&w, &report);
    else if (report.options.form == FT_REPORT_JSON)
        ft_put_analysis_json(&w, &report);
    else
        ft_put_analysis_table(&w, &report);
    return ft_writer_finish(&w, err);
}
