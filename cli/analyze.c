/* fabtap analyze */
#include "pictures.h"

#include <fabtap/audit.h>
#include <fabtap/flows.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static int write_to_stream(void *stream, const void *bytes, size_t count) {
    return fwrite(bytes, 1, count, stream) == count ? 0 : ENOMEM;
}

/* The summary of the input that is shown if no job is found. It must be made first, because the analysis frees the
 * transfers. NULL when out of memory. */
static char *summary_of(const ft_input *input, size_t *length) {
    char *text = NULL;
    FILE *stream = open_memstream(&text, length);
    if (!stream) return NULL;
    const ft_status status = ft_input_write_summary(input, &(ft_sink){write_to_stream, stream}, NULL);
    if (fclose(stream) == 0 && status == FT_OK) return text;
    free(text);
    return NULL;
}

static bool has_slowdown(const ft_analysis *analysis) {
    const ft_comparison *c;
    for (size_t job = 0; job < ft_analysis_job_count(analysis); job++)
        for (size_t i = 0; (c = ft_job_comparison(ft_analysis_job(analysis, job), i)); i++)
            if (c->change_s.value > 0) return true;
    return false;
}

/* Reading packet headers in full takes longer, so that is done only once a job is known to have slowed down. */
static ft_status add_link_errors(const cli_args *args, const ft_input *input, ft_analysis *analysis, ft_error *err) {
    if (ft_input_facts(input)) return ft_count_link_errors(analysis, ft_input_facts(input), err);
    if (args->option[OPT_TABLE].given || !ft_trace_totals(ft_input_trace(input))->has_packets ||
        !has_slowdown(analysis))
        return FT_OK;
    ft_input *again = cli_load_facts(args);
    const ft_status status = again ? ft_count_link_errors(analysis, ft_input_facts(again), err) : FT_OK;
    ft_input_free(again);
    return status;
}

static ft_status report(const cli_args *args, const ft_analysis_options *known, ft_input *input, ft_error *err) {
    const cli_value *option = args->option;
    ft_analysis_report_options how = {.size = sizeof how,
                                      .job = (uint32_t)option[OPT_JOB].number,
                                      .explain = option[OPT_EXPLAIN].given,
                                      .ascii = cli_lacks_unicode()};
    if (option[OPT_JSON].given) how.form = FT_REPORT_JSON;
    if (option[OPT_TABLE].given) how.form = FT_TABLE_STEPS + (unsigned)option[OPT_TABLE].number;

    size_t length = 0;
    char *summary = how.form == FT_REPORT_TEXT ? summary_of(input, &length) : NULL;
    ft_analysis *analysis;
    /* The page and the Perfetto file need the transfers after the analysis. */
    ft_status status = cli_draws(args) ? ft_analyze(ft_input_trace(input), known, &analysis, err)
                                       : ft_analyze_input(input, known, &analysis, err);
    if (status == FT_OK) status = add_link_errors(args, input, analysis, err);
    if (status == FT_OK) status = ft_analysis_write(analysis, ft_input_trace(input), &how, &cli_report, err);
    if (status == FT_OK && summary && !ft_analysis_job_count(analysis)) cli_report.write(NULL, summary, length);
    free(summary);
    if (status == FT_OK) status = cli_draw_analysis(args, input, analysis, err);
    ft_analysis_free(analysis);
    return status;
}

int cli_analyze(const cli_args *args) {
    const cli_value *option = args->option;
    if (option[OPT_JSON].given && option[OPT_TABLE].given) return cli_usage(args, "--json does not go with --table");
    if (option[OPT_JOB].given && option[OPT_JOB].number == 0) return cli_usage(args, "--job counts from 1");
    ft_analysis_options known;
    if (cli_analysis_options(args, &known) != EXIT_DONE) return EXIT_USAGE;

    ft_input *input;
    int code = cli_load(args, false, &input);
    ft_error err;
    if (input && report(args, &known, input, &err) != FT_OK) code = cli_fail(&err);
    ft_input_free(input);
    return code;
}
