/* fabtap defend */
#include "cli.h"

#include <fabtap/defend.h>
#include <fabtap/ftap.h>
#include <fabtap/pcap.h>
#include <fabtap/table.h>

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const double DEFAULT_MAX_PCAP_BYTES = 0x1p30;

/* In the order of --format. */
static const struct {
    const char *ending;
    ft_output_kind kind;
    ft_status (*write)(const ft_trace *trace, const ft_sink *sink, ft_error *err);
} FORMATS[] = {{".ftap", FT_OUTPUT_FTAP, ft_ftap_write},
               {".pcap", FT_OUTPUT_PCAP, ft_pcap_write},
               {".csv", FT_OUTPUT_TABLE, ft_table_write}};
enum { FORMAT_COUNT = sizeof FORMATS / sizeof *FORMATS };

typedef struct {
    bool wanted;
    size_t format;
    const char *path; /* NULL for standard output */
    ft_outfile_options how;
} destination;

static bool reads_a_pipe(const cli_list *paths) {
    struct stat input;
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        if (stat(strcmp(path, "-") == 0 ? "/dev/stdin" : path, &input) == 0 && S_ISFIFO(input.st_mode)) return true;
    }
    return false;
}

static int choose_destination(const cli_args *args, destination *to) {
    const char *path = args->option[OPT_DEFEND_WRITE].text;
    const cli_value *format = &args->option[OPT_DEFEND_FORMAT];
    if (!path) return format->given ? cli_usage(args, "--format is that of the traffic, so it needs -w") : EXIT_DONE;
    if (args->option[OPT_SAMPLE_HOSTS].number == FT_SAMPLING_ALWAYS)
        return cli_usage(args, "-w writes the traffic of all hosts, so it does not go with --sample-hosts always");
    const char *ending = strrchr(path, '.');
    size_t chosen = format->given ? (size_t)format->number : 0;
    while (!format->given && chosen < FORMAT_COUNT && !(ending && strcasecmp(ending, FORMATS[chosen].ending) == 0))
        chosen++;
    if (chosen >= FORMAT_COUNT)
        return cli_usage(args, "'%s' does not end in .ftap, .pcap or .csv, so give --format", path);
    *to = (destination){true, chosen, .path = cli_is_stdout(path) ? NULL : path};
    if (to->path && cli_is_input(args, to->path)) return cli_usage(args, "'%s' is an input, and would be lost", path);
    if (!to->path && args->option[OPT_JSON].given) return cli_usage(args, "--json and -w - both need standard output");
    if (!to->path && FORMATS[chosen].kind != FT_OUTPUT_TABLE && isatty(STDOUT_FILENO))
        return cli_usage(args, "traffic is not text, so send it to a file or a pipe");
    to->how = cli_output_options(args, FORMATS[chosen].kind);
    to->how.origin = FT_ORIGIN_SIMULATED;
    to->how.format_given = format->given;
    to->how.unrepeatable = reads_a_pipe(&args->operands) || reads_a_pipe(&args->option[OPT_READ].all);
    ft_error err;
    return !to->path || ft_outfile_check(to->path, &to->how, &err) == FT_OK ? EXIT_DONE : cli_fail(&err);
}

/* A mistaken filter or span leaves no traffic. */
static bool would_empty(const destination *to, const ft_trace *trace) {
    return to->path && !to->how.overwrite && ft_trace_count(trace) == 0 &&
           ft_output_kind_of(to->path) != FT_OUTPUT_UNKNOWN;
}

static int check_options(const cli_args *args) {
    const cli_value *option = args->option;
    if (option[OPT_DEFEND_DEFENSE].all.count != 1)
        return cli_usage(args, "give one --defense, and join several with +; --list describes them");
    if (option[OPT_DEFEND_GPUS].given != option[OPT_DEFEND_GPU_HOUR_COST].given)
        return cli_usage(args, "--gpus and --gpu-hour-cost go together");
    const cli_option positive[] = {OPT_DEFEND_JOB,       OPT_DEFEND_GPUS,        OPT_DEFEND_GPU_HOUR_COST,
                                   OPT_DEFEND_LINK_RATE, OPT_DEFEND_LONGEST_RUN, OPT_SITE_RATE};
    if (cli_any_zero(args, positive, sizeof positive / sizeof *positive))
        return cli_usage(args,
                         "--job, --gpus, --gpu-hour-cost, --link-rate, --site-rate and --longest-run must be above 0");
    return EXIT_DONE;
}

static ft_status write_traffic(const cli_args *args, const ft_trace *trace, size_t format, const ft_sink *sink,
                               ft_error *err) {
    if (FORMATS[format].kind != FT_OUTPUT_PCAP) return FORMATS[format].write(trace, sink, err);
    const cli_value *limit = &args->option[OPT_DEFEND_MAX_SIZE];
    const double bytes = (double)ft_pcap_least_bytes(trace);
    if (bytes <= (limit->given ? limit->number : DEFAULT_MAX_PCAP_BYTES)) return ft_pcap_write(trace, sink, err);
    snprintf(err->message, sizeof err->message,
             "the pcap would take at least %.1f MB; write a .ftap, or raise --max-size", bytes / 1e6);
    return err->code = FT_ERR_LIMIT;
}

/* The file is opened before the work, so that a bad name fails at once. */
static ft_status defend(const cli_args *args, const ft_trace *trace, const ft_defense *defense, destination to,
                        ft_error *err) {
    const cli_value *option = args->option;
    const bool reports = !to.wanted || to.path;
    const ft_defend_options options = {.size = sizeof options,
                                       .seed = (uint64_t)option[OPT_DEFEND_SEED].number,
                                       .link_bits_each_s = option[OPT_DEFEND_LINK_RATE].number,
                                       .longest_run_s = option[OPT_DEFEND_LONGEST_RUN].number,
                                       .sites = option[OPT_SITE].all.items,
                                       .site_count = option[OPT_SITE].all.count,
                                       .site_bits_each_s = option[OPT_SITE_RATE].number,
                                       .site_latency_s = option[OPT_SITE_LATENCY].number,
                                       .gpu_hour_cost = option[OPT_DEFEND_GPU_HOUR_COST].number,
                                       .gpus = (uint32_t)option[OPT_DEFEND_GPUS].number,
                                       .job = (uint32_t)option[OPT_DEFEND_JOB].number,
                                       .overlap = (ft_overlap_model)option[OPT_DEFEND_OVERLAP].number,
                                       .bound_overlap = reports && !option[OPT_DEFEND_OVERLAP].given,
                                       .cost_only = !to.wanted,
                                       .sampling = (ft_sampling)option[OPT_SAMPLE_HOSTS].number};
    ft_outfile *file = NULL;
    ft_defended *defended = NULL;
    ft_status status = to.path ? ft_outfile_create(to.path, &to.how, &file, err) : FT_OK;
    if (status == FT_OK) status = ft_defend(trace, defense, &options, &defended, err);
    if (status == FT_OK && to.wanted)
        status = write_traffic(args, ft_defended_trace(defended), to.format, file ? ft_outfile_sink(file) : &cli_stdout,
                               err);
    status = status == FT_OK && file ? ft_outfile_commit(file, err) : ft_outfile_result(file, status, err);
    if (status == FT_OK && reports)
        status = ft_defended_write(defended, trace, option[OPT_JSON].given, &cli_report, err);
    const char *note;
    for (size_t i = 0; status == FT_OK && (note = ft_defended_note(defended, i)); i++) cli_note(args, "%s", note);
    ft_outfile_free(file);
    ft_defended_free(defended);
    return status;
}

int cli_defend(const cli_args *args) {
    ft_error err;
    if (args->option[OPT_DEFEND_LIST].given)
        return ft_defense_write_catalogue(args->option[OPT_JSON].given, &cli_stdout, &err) == FT_OK ? EXIT_DONE
                                                                                                    : cli_fail(&err);
    destination to = {0};
    int code = check_options(args);
    if (code == EXIT_DONE) code = choose_destination(args, &to);
    if (code != EXIT_DONE) return code;

    ft_defense *defense;
    if (ft_defense_parse(args->option[OPT_DEFEND_DEFENSE].text, &defense, &err) != FT_OK) return cli_fail(&err);
    ft_input *input;
    code = cli_load(args, false, &input);
    if (input && would_empty(&to, ft_input_trace(input))) {
        cli_warn("no traffic was read, so %.300s is left as it was; --overwrite would replace it", to.path);
        code = EXIT_FAILED;
    } else if (input && defend(args, ft_input_trace(input), defense, to, &err) != FT_OK) {
        code = cli_fail(&err);
    }
    ft_input_free(input);
    ft_defense_free(defense);
    return code;
}
