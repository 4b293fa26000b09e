/* fabtap audit */
#include "pictures.h"

#include <fabtap/audit.h>

#include <string.h>

static void note_absent_hosts(const cli_args *args, const ft_trace *trace) {
    const cli_list *expected = &args->option[OPT_EXPECT].all;
    for (size_t i = 0; i < expected->count; i++) {
        uint32_t host = 0;
        while (host < ft_trace_host_count(trace) && strcmp(ft_trace_host_name(trace, host), expected->items[i]) != 0)
            host++;
        if (host == ft_trace_host_count(trace))
            cli_note(args, "--expect: the input has no host '%s'", expected->items[i]);
    }
}

static ft_status report(const cli_args *args, const ft_analysis_options *known, const ft_input *input, bool *matched,
                        ft_error *err) {
    const cli_value *option = args->option;
    const ft_trace *trace = ft_input_trace(input);
    const ft_audit_options options = {sizeof options, option[OPT_EXPECT].all.items, option[OPT_EXPECT].all.count};
    ft_analysis *analysis = NULL;
    ft_audit *audit = NULL;
    ft_status status = ft_analyze(trace, known, &analysis, err);
    if (status == FT_OK) status = ft_audit_run(trace, analysis, ft_input_facts(input), &options, &audit, err);
    if (status == FT_OK) {
        const ft_finding *worst = ft_audit_finding(audit, 0);
        *matched = option[OPT_FAIL_ON].given && worst && worst->severity >= (unsigned)option[OPT_FAIL_ON].number;
        status = ft_audit_write(audit, trace, option[OPT_JSON].given ? FT_AUDIT_JSON : FT_AUDIT_TEXT, &cli_report, err);
    }
    if (status == FT_OK) status = cli_draw_audit(args, input, analysis, audit, err);
    ft_audit_free(audit);
    ft_analysis_free(analysis);
    return status;
}

int cli_audit(const cli_args *args) {
    ft_analysis_options known;
    int code = cli_analysis_options(args, &known);
    if (code != EXIT_DONE) return code;
    ft_input *input;
    code = cli_load(args, false, &input);
    if (!input) return code;
    note_absent_hosts(args, ft_input_trace(input));
    bool matched = false;
    ft_error err;
    if (report(args, &known, input, &matched, &err) != FT_OK)
        code = cli_fail(&err);
    else if (matched)
        code = EXIT_MATCHED;
    ft_input_free(input);
    return code;
}
