/* fabtap analyze */
#include "cli.h"

#include <fabtap/analysis.h>
#include <fabtap/flows.h>

static ft_status report(const cli_value *option, const ft_analysis_options *known, ft_input *input, ft_error *err) {
    ft_analysis_report_options how = {.size = sizeof how,
                                      .job = (uint32_t)option[OPT_JOB].number,
                                      .explain = option[OPT_EXPLAIN].given,
                                      .ascii = cli_lacks_unicode()};
    if (option[OPT_JSON].given) how.form = FT_REPORT_JSON;
    if (option[OPT_TABLE].given) how.form = FT_TABLE_STEPS + (unsigned)option[OPT_TABLE].number;

    ft_analysis *analysis;
    ft_status status = ft_analyze_input(input, known, &analysis, err);
    if (status == FT_OK) status = ft_analysis_write(analysis, ft_input_trace(input), &how, &cli_stdout, err);
    if (status == FT_OK && how.form == FT_REPORT_TEXT && !ft_analysis_job_count(analysis))
        status = ft_input_write_summary(input, &cli_stdout, err);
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
    if (input && report(option, &known, input, &err) != FT_OK) code = cli_fail(&err);
    ft_input_free(input);
    return code;
}
