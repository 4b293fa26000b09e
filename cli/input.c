/* Reads the inputs of any command. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

static int report_remarks(const cli_args *args, const ft_input *input) {
    const char *remark;
    for (size_t i = 0; (remark = ft_input_note(input, i)); i++) cli_note(args, "%s", remark);
    for (size_t i = 0; (remark = ft_input_damage(input, i)); i++) cli_warn("%s", remark);
    if (!ft_input_damage(input, 0)) return EXIT_DONE;
    cli_note(args, "the result covers what could be read");
    return EXIT_PARTIAL;
}

int cli_load(const cli_args *args, bool label_flows, ft_input **input) {
    *input = NULL;
    const cli_value *option = args->option;
    const cli_list *operands = &args->operands, *reads = &option[OPT_READ].all;
    const size_t count = operands->count + reads->count;
    if (count == 0) return cli_usage(args, "%s needs an input: a file, a directory or -", args->command);
    const char **paths = calloc(count, sizeof *paths);
    if (!paths) return cli_fail(&(ft_error){FT_ERR_MEMORY, "out of memory"});
    for (size_t i = 0; i < count; i++)
        paths[i] = i < operands->count ? operands->items[i] : reads->items[i - operands->count];

    cli_progress progress = cli_progress_start(args, "Reading");
    const ft_input_options options = {.size = sizeof options,
                                      .filter = option[OPT_FILTER].text,
                                      .from = option[OPT_FROM].text,
                                      .to = option[OPT_TO].text,
                                      .hosts_path = option[OPT_HOSTS_FILE].text,
                                      .progress = cli_progress_update,
                                      .progress_context = &progress,
                                      .mtu = (uint32_t)option[OPT_INPUT_MTU].number,
                                      .cumulative = option[OPT_CUMULATIVE].given,
                                      .label_flows = label_flows,
                                      .keep_clocks = option[OPT_KEEP_CLOCKS].given,
                                      .keep_facts = strcmp(args->command, "audit") == 0};
    ft_error err;
    const ft_status status = ft_load(paths, count, &options, input, &err);
    cli_progress_end(&progress);
    free(paths);
    return status == FT_OK ? report_remarks(args, *input) : cli_fail(&err);
}
