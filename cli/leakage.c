/* fabtap leakage */
#include "pictures.h"

#include <fabtap/leakage.h>

#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool parse_time(const char *text, double *seconds) {
    return ft_parse_quantity(text, FT_UNIT_SECONDS, seconds, NULL) == FT_OK && *seconds > 0;
}

int cli_observer(const cli_args *args, double *interval_s, uint64_t *per_port) {
    static const char COUNTERS[] = "counters:", PORTS[] = "ports:";
    const char *text = args->option[OPT_OBSERVER].text;
    if (!text || strcasecmp(text, "packets") == 0) return EXIT_DONE;
    *per_port = strncasecmp(text, PORTS, strlen(PORTS)) == 0;
    const char *prefix = *per_port ? PORTS : COUNTERS;
    if (strncasecmp(text, prefix, strlen(prefix)) == 0 && parse_time(text + strlen(prefix), interval_s))
        return EXIT_DONE;
    return cli_usage(args, "--observer takes packets, or counters or ports and an interval such as ports:1s, not '%s'",
                     text);
}

static int read_observer(const cli_args *args, ft_leakage_options *options) {
    static const char COTENANT[] = "cotenant";
    const char *text = args->option[OPT_OBSERVER].text;
    if (!text || strncasecmp(text, COTENANT, strlen(COTENANT)) != 0)
        return cli_observer(args, &options->counter_interval_s, &options->port_counters);
    const char *rest = text + strlen(COTENANT);
    if (*rest == ':' && parse_time(rest + 1, &options->cotenant_interval_s)) return EXIT_DONE;
    return cli_usage(args, "a co-tenant needs the time between its bursts, such as cotenant:1ms, not '%s'", text);
}

/* Only the study knows the captures that its manifests name. */
static ft_status export_features(const ft_leakage *leakage, const char *path, ft_outfile *file, ft_error *err) {
    const char *capture;
    for (size_t i = 0; (capture = ft_leakage_capture(leakage, i)); i++) {
        if (!cli_same_file(capture, path)) continue;
        snprintf(err->message, sizeof err->message, "--export-features would overwrite the capture %.300s", capture);
        return err->code = FT_ERR_ARGUMENT;
    }
    const ft_status status = ft_leakage_write(leakage, FT_LEAKAGE_FEATURES_CSV, ft_outfile_sink(file), err);
    return status == FT_OK ? ft_outfile_commit(file, err) : ft_outfile_result(file, status, err);
}

static int report_remarks(const cli_args *args, const ft_leakage *leakage) {
    const char *remark;
    for (size_t i = 0; (remark = ft_leakage_note(leakage, i)); i++) cli_note(args, "%s", remark);
    for (size_t i = 0; (remark = ft_leakage_damage(leakage, i)); i++) cli_warn("%s", remark);
    return ft_leakage_damage(leakage, 0) ? EXIT_PARTIAL : EXIT_DONE;
}

static int run(const cli_args *args, const char *path, const ft_leakage_options *options) {
    const cli_value *option = args->option;
    ft_error err;
    ft_outfile *exported = NULL; /* opened first, so that a wrong path costs no work */
    ft_leakage *leakage = NULL;
    ft_status status = FT_OK;
    const ft_outfile_options how = cli_output_options(args, FT_OUTPUT_FEATURES);
    if (option[OPT_EXPORT_FEATURES].given)
        status = ft_outfile_create(option[OPT_EXPORT_FEATURES].text, &how, &exported, &err);
    cli_stopwatch *stopwatch = cli_stopwatch_start(args, "training attackers");
    if (status == FT_OK)
        status = (option[OPT_FEATURES].given ? ft_leakage_of_table : ft_leakage_of_runs)(path, options, &leakage, &err);
    cli_stopwatch_end(stopwatch);
    const int code = status == FT_OK ? report_remarks(args, leakage) : EXIT_FAILED;
    if (status == FT_OK)
        status =
            ft_leakage_write(leakage, option[OPT_JSON].given ? FT_LEAKAGE_JSON : FT_LEAKAGE_TEXT, &cli_report, &err);
    if (status == FT_OK && exported)
        status = export_features(leakage, option[OPT_EXPORT_FEATURES].text, exported, &err);
    if (status == FT_OK) status = cli_draw_leakage(args, leakage, options, &err);
    ft_outfile_free(exported);
    ft_leakage_free(leakage);
    return status == FT_OK ? code : cli_fail(&err);
}

int cli_leakage(const cli_args *args) {
    const cli_value *option = args->option;
    if (args->operands.count + option[OPT_FEATURES].all.count != 1)
        return cli_usage(args, "leakage needs one manifest, or --features and one table");
    if (option[OPT_SECRET].all.count != 1)
        return cli_usage(args, "leakage needs one --secret, the column to be guessed");
    if (option[OPT_PERMUTATIONS].given && option[OPT_PERMUTATIONS].number < 20)
        return cli_usage(args, "--permutations must be at least 20, or no p-value could be under 0.05");
    if (option[OPT_LEAKAGE_LINK_RATE].given && option[OPT_LEAKAGE_LINK_RATE].number == 0)
        return cli_usage(args, "--link-rate must be above 0");
    if (option[OPT_FEATURES].given && (option[OPT_LEAKAGE_FILTER].given || option[OPT_LEAKAGE_MTU].given ||
                                       option[OPT_LEAKAGE_CUMULATIVE].given || option[OPT_LEAKAGE_INCREMENTS].given))
        return cli_usage(
            args, "--filter, --mtu, --cumulative and --increments apply to captures, not to ready-made features");
    const char *path = args->operands.count ? args->operands.items[0] : option[OPT_FEATURES].text;
    const char *test = option[OPT_TEST].text;
    if (cli_same_file(test, path)) return cli_usage(args, "--test names the table that the attackers train on");

    const ft_input_options input = {.size = sizeof input,
                                    .filter = option[OPT_LEAKAGE_FILTER].text,
                                    .mtu = (uint32_t)option[OPT_LEAKAGE_MTU].number,
                                    .udp_ports = option[OPT_UDP_PORTS].text,
                                    .one_tenant = option[OPT_ONE_TENANT].given,
                                    .cumulative = option[OPT_LEAKAGE_CUMULATIVE].given,
                                    .increments = option[OPT_LEAKAGE_INCREMENTS].given,
                                    .max_memory_bytes = cli_whole(option[OPT_MAX_MEMORY].number)};
    ft_leakage_options options = {.size = sizeof options,
                                  .secret = option[OPT_SECRET].text,
                                  .test_path = test,
                                  .seed = (uint64_t)option[OPT_STUDY_SEED].number,
                                  .threads = (uint32_t)option[OPT_THREADS].number,
                                  .permutations = (uint32_t)option[OPT_PERMUTATIONS].number,
                                  .defenses = option[OPT_LEAKAGE_DEFENSE].all.items,
                                  .defense_count = option[OPT_LEAKAGE_DEFENSE].all.count,
                                  .input = &input,
                                  .link_bits_each_s = option[OPT_LEAKAGE_LINK_RATE].number,
                                  .brief = option[OPT_BRIEF].given,
                                  .numeric = option[OPT_NUMERIC].given,
                                  .monitored = option[OPT_MONITORED].all.items,
                                  .monitored_count = option[OPT_MONITORED].all.count,
                                  .run_column = option[OPT_RUN_COLUMN].text,
                                  .independent_rows = option[OPT_INDEPENDENT_ROWS].given};
    const char *window = option[OPT_LEAKAGE_WINDOW].text;
    if (window && strcasecmp(window, "run") != 0 && !parse_time(window, &options.window_s))
        return cli_usage(args, "--window takes run, or a time such as 1s, not '%s'", window);
    const int code = read_observer(args, &options);
    return code == EXIT_DONE ? run(args, path, &options) : code;
}
