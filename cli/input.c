/* Reads the inputs of any command. */
#include "pictures.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

int cli_report_remarks(const cli_args *args, const ft_input *input) {
    const char *remark;
    for (size_t i = 0; (remark = ft_input_note(input, i)); i++) cli_note(args, "%s", remark);
    for (size_t i = 0; (remark = ft_input_damage(input, i)); i++) cli_warn("%s", remark);
    if (!ft_input_damage(input, 0)) return EXIT_DONE;
    cli_note(args, "the result covers what could be read");
    return EXIT_PARTIAL;
}

int cli_input_paths(const cli_args *args, cli_list *paths) {
    const cli_list *operands = &args->operands, *reads = &args->option[OPT_READ].all;
    *paths = (cli_list){.count = operands->count + reads->count};
    if (paths->count == 0) return cli_usage(args, "%s needs an input: a file, a directory or -", args->command);
    paths->items = calloc(paths->count, sizeof *paths->items);
    if (!paths->items) return cli_fail(&(ft_error){FT_ERR_MEMORY, "out of memory"});
    for (size_t i = 0; i < paths->count; i++)
        paths->items[i] = i < operands->count ? operands->items[i] : reads->items[i - operands->count];
    return EXIT_DONE;
}

ft_input_options cli_input_options(const cli_args *args, cli_progress *progress) {
    const cli_value *option = args->option;
    return (ft_input_options){.size = sizeof(ft_input_options),
                              .filter = option[OPT_FILTER].text,
                              .from = option[OPT_FROM].text,
                              .to = option[OPT_TO].text,
                              .hosts_path = option[OPT_HOSTS_FILE].text,
                              .progress = cli_progress_update,
                              .progress_context = progress,
                              .mtu = (uint32_t)option[OPT_INPUT_MTU].number,
                              .cumulative = option[OPT_CUMULATIVE].given,
                              .increments = option[OPT_INCREMENTS].given,
                              .keep_clocks = option[OPT_KEEP_CLOCKS].given,
                              .outline_only = strcmp(args->command, "analyze") == 0 && !cli_draws(args),
                              .keep_facts = strcmp(args->command, "audit") == 0 || option[OPT_CHANGED_AT].given,
                              .udp_ports = option[OPT_UDP_PORTS].text,
                              .one_tenant = option[OPT_ONE_TENANT].given,
                              .columns = option[OPT_COLUMNS].text,
                              .sample_interval_s = option[OPT_SAMPLE_INTERVAL].number,
                              .key_path = option[OPT_ANONYMIZE].text,
                              .max_memory_bytes = cli_whole(option[OPT_MAX_MEMORY].number),
                              .threads = (uint32_t)option[OPT_THREADS].number};
}

static bool can_be_read_again(const char *path) {
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

ft_input *cli_load_facts(const cli_args *args) {
    cli_list paths;
    if (cli_input_paths(args, &paths) != EXIT_DONE) return NULL;
    bool again = true;
    for (size_t i = 0; i < paths.count; i++) again &= can_be_read_again(paths.items[i]);
    cli_progress progress = cli_progress_start(args, "Counting losses and pauses");
    ft_input_options options = cli_input_options(args, &progress);
    options.keep_facts = options.outline_only = true;
    ft_input *input = NULL;
    ft_error err;
    const ft_status status = again ? ft_load(paths.items, paths.count, &options, &input, &err) : FT_OK;
    cli_progress_end(&progress);
    free(paths.items);
    if (status != FT_OK) cli_warn("losses and pauses could not be counted: %s", err.message);
    if (!again) cli_note(args, "a pipe is read only once; give --changed-at to count losses and pauses on each link");
    return input;
}

int cli_load(const cli_args *args, bool label_flows, ft_input **input) {
    *input = NULL;
    cli_list paths;
    const int code = cli_input_paths(args, &paths);
    if (code != EXIT_DONE) return code;
    cli_progress progress = cli_progress_start(args, "Reading");
    ft_input_options options = cli_input_options(args, &progress);
    options.label_flows = label_flows;
    ft_error err;
    const ft_status status = ft_load(paths.items, paths.count, &options, input, &err);
    cli_progress_end(&progress);
    free(paths.items);
    cli_trim_heap();
    return status == FT_OK ? cli_report_remarks(args, *input) : cli_fail(&err);
}
