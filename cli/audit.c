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

/* Past the last check if there is none of this id. */
static size_t find_check(const char *id) {
    size_t index = 0;
    while (ft_audit_check_id(index) && strcmp(ft_audit_check_id(index), id) != 0) index++;
    return index;
}

static int check_required_ids(const cli_args *args) {
    const cli_list *required = &args->option[OPT_REQUIRE].all;
    for (size_t i = 0; i < required->count; i++)
        if (!ft_audit_check_id(find_check(required->items[i])))
            return cli_usage(args, "--require: there is no check '%s'; any audit lists them all", required->items[i]);
    return EXIT_DONE;
}

/* What --fail-on and --require make of the audit. */
static int verdict_on(const cli_args *args, const ft_audit *audit) {
    const cli_value *fail_on = &args->option[OPT_FAIL_ON];
    const cli_list *required = &args->option[OPT_REQUIRE].all;
    const ft_severity severity = (ft_severity)fail_on->number;
    const ft_finding *worst = ft_audit_finding(audit, 0);
    if (fail_on->given && worst && worst->severity >= severity) return EXIT_MATCHED;
    int code = EXIT_DONE;
    if (fail_on->given && !ft_audit_has_judged(audit, severity)) {
        cli_warn("--fail-on %s: this input supports no check that could find something so severe",
                 ft_severity_name(severity));
        code = EXIT_UNJUDGED;
    }
    for (size_t i = 0; i < required->count; i++) {
        const ft_check *check = ft_audit_check(audit, find_check(required->items[i]));
        if (!check->reason || check->status == FT_CHECK_INAPPLICABLE) continue;
        cli_warn("--require %s: %s", check->id, check->reason);
        code = EXIT_UNJUDGED;
    }
    return code;
}

static ft_status report(const cli_args *args, const ft_analysis_options *known, const ft_input *input, int *verdict,
                        ft_error *err) {
    const cli_value *option = args->option;
    const ft_trace *trace = ft_input_trace(input);
    const ft_audit_options options = {sizeof options, option[OPT_EXPECT].all.items, option[OPT_EXPECT].all.count,
                                      option[OPT_SILENCE].all.items, option[OPT_SILENCE].all.count};
    ft_analysis *analysis = NULL;
    ft_audit *audit = NULL;
    ft_status status = ft_analyze(trace, known, &analysis, err);
    if (status == FT_OK) status = ft_audit_run(trace, analysis, ft_input_facts(input), &options, &audit, err);
    if (status == FT_OK) {
        status = ft_audit_write(audit, trace, option[OPT_JSON].given ? FT_AUDIT_JSON : FT_AUDIT_TEXT, &cli_report, err);
    }
    if (status == FT_OK) status = cli_draw_audit(args, input, analysis, audit, err);
    if (status == FT_OK && options.silenced_count && !ft_audit_silenced(audit, 0))
        cli_note(args, "--silence matched no finding");
    if (status == FT_OK) *verdict = verdict_on(args, audit);
    ft_audit_free(audit);
    ft_analysis_free(analysis);
    return status;
}

int cli_audit(const cli_args *args) {
    ft_analysis_options known;
    int code = cli_analysis_options(args, &known);
    if (code == EXIT_DONE) code = check_required_ids(args);
    if (code != EXIT_DONE) return code;
    ft_input *input;
    code = cli_load(args, false, &input);
    if (!input) return code;
    note_absent_hosts(args, ft_input_trace(input));
    int verdict = EXIT_DONE;
    ft_error err;
    if (report(args, &known, input, &verdict, &err) != FT_OK)
        code = cli_fail(&err);
    else if (verdict == EXIT_MATCHED || code == EXIT_DONE)
        code = verdict;
    ft_input_free(input);
    return code;
}
