/* fabtap flows */
#include "cli.h"

#include <fabtap/flows.h>
#include <fabtap/table.h>

static ft_status write_transfers(const ft_trace *trace, const char *path, const ft_outfile_options *how,
                                 ft_error *err) {
    if (!path) return ft_table_write(trace, &cli_stdout, err);
    ft_outfile *file;
    ft_status status = ft_outfile_create(path, how, &file, err);
    if (status != FT_OK) return status;
    status = ft_table_write(trace, ft_outfile_sink(file), err);
    status = status == FT_OK ? ft_outfile_commit(file, err) : ft_outfile_result(file, status, err);
    ft_outfile_free(file);
    return status;
}

static int list_transfers(const cli_args *args) {
    const cli_option reporting[] = {OPT_JSON, OPT_FLOWS_CSV, OPT_FLOWS_MATRIX, OPT_FLOWS_TOP};
    if (cli_any_given(args, reporting, sizeof reporting / sizeof *reporting))
        return cli_usage(args, "--transfers does not go with --json, --csv, --matrix or --top");
    const char *named = args->option[OPT_FLOWS_TRANSFERS].text, *path = cli_is_stdout(named) ? NULL : named;
    if (path && cli_is_input(args, path)) return cli_usage(args, "'%s' is an input, and would be lost", path);
    const ft_outfile_options how = cli_output_options(args, FT_OUTPUT_TABLE);
    ft_error err;
    if (path && ft_outfile_check(path, &how, &err) != FT_OK) return cli_fail(&err);

    ft_input *input;
    int code = cli_load(args, false, &input);
    if (input && ft_trace_totals(ft_input_trace(input))->grain_ns) {
        cli_warn("the table lacks short pauses, and cannot record that; give more --max-memory, or --from and --to");
        code = EXIT_PARTIAL;
    }
    if (input && write_transfers(ft_input_trace(input), path, &how, &err) != FT_OK) code = cli_fail(&err);
    ft_input_free(input);
    return code;
}

int cli_flows(const cli_args *args) {
    if (args->option[OPT_FLOWS_TRANSFERS].given) return list_transfers(args);
    const cli_value *option = args->option, *top = &option[OPT_FLOWS_TOP];
    ft_flows_options options = {.size = sizeof options,
                                .top = top->given && top->number == 0 ? UINT32_MAX : (uint32_t)top->number};
    if (option[OPT_FLOWS_CSV].given) options.format = FT_FLOWS_CSV;
    if (option[OPT_FLOWS_MATRIX].given) options.format = FT_FLOWS_MATRIX_CSV;
    if (option[OPT_JSON].given && options.format) return cli_usage(args, "--json does not go with --csv or --matrix");
    if (option[OPT_JSON].given) options.format = FT_FLOWS_JSON;

    ft_input *input;
    int code = cli_load(args, options.format != FT_FLOWS_MATRIX_CSV, &input);
    ft_error err;
    if (input && ft_flows_write(input, &options, &cli_report, &err) != FT_OK) code = cli_fail(&err);
    ft_input_free(input);
    return code;
}
