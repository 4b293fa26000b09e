/* fabtap synth: labelled traffic for a described job. */
#include "cli.h"

#include <fabtap/synth.h>

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DESCRIPTION_BYTES = 1 << 20 };

static const char *const ENDINGS[] = {[FT_SYNTH_FTAP] = ".ftap", [FT_SYNTH_TABLE] = ".csv", [FT_SYNTH_PCAP] = ".pcap"};

static const struct {
    cli_option option;
    const char *key;
} SHORTHANDS[] = {{OPT_SYNTH_MODEL, "model"},   {OPT_SYNTH_SCHEME, "scheme"}, {OPT_SYNTH_NODES, "nodes"},
                  {OPT_SYNTH_STEPS, "steps"},   {OPT_SYNTH_DTYPE, "dtype"},   {OPT_SYNTH_SEED, "seed"},
                  {OPT_FROM_PROFILE, "profile"}};

typedef struct {
    const char *traffic;  /* NULL for standard output */
    char truth[PATH_MAX]; /* empty for none */
    ft_synth_format format;
    ft_outfile_options traffic_how, truth_how;
} destination;

static int fail_on(const char *path, const char *why) {
    ft_error err = {.code = FT_ERR_IO};
    snprintf(err.message, sizeof err.message, "%.200s: %.300s", path, why);
    return cli_fail(&err);
}

static int load_file(ft_synth *synth, const char *path) {
    static char text[MAX_DESCRIPTION_BYTES + 1];
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file) return fail_on(path, strerror(errno));
    size_t count = fread(text, 1, sizeof text, file);
    int failure = ferror(file) ? errno : 0;
    fclose(file);
    if (failure) return fail_on(path, strerror(failure));
    if (count > MAX_DESCRIPTION_BYTES)
        return fail_on(path, "a description is JSON of at most 1 MiB; a profiler trace goes after --from-profile");
    ft_error err;
    return ft_synth_load(synth, text, count, &err) == FT_OK ? EXIT_DONE : fail_on(path, err.message);
}

static int describe(const cli_args *args, ft_synth *synth) {
    ft_error err;
    const char *preset = args->option[OPT_PRESET].text;
    if (preset && ft_synth_preset(synth, preset, &err) != FT_OK) return cli_fail(&err);
    int code = args->operands.count ? load_file(synth, args->operands.items[0]) : EXIT_DONE;
    if (code != EXIT_DONE) return code;
    for (size_t i = 0; i < sizeof SHORTHANDS / sizeof *SHORTHANDS; i++) {
        const char *value = args->option[SHORTHANDS[i].option].text;
        if (value && ft_synth_set(synth, SHORTHANDS[i].key, value, &err) != FT_OK) return cli_fail(&err);
    }
    const cli_list *settings = &args->option[OPT_SET].all;
    for (size_t i = 0; i < settings->count; i++) {
        const char *setting = settings->items[i], *equals = strchr(setting, '=');
        if (!equals) return cli_usage(args, "--set takes KEY=VALUE, not '%s'", setting);
        char key[64];
        snprintf(key, sizeof key, "%.*s", (int)(equals - setting), setting);
        if (ft_synth_set(synth, key, equals + 1, &err) != FT_OK) return cli_fail(&err);
    }
    return EXIT_DONE;
}

/* The format whose ending the name has, or -1. */
static int format_named(const char *path) {
    const char *ending = strrchr(path, '.');
    for (int format = 0; ending && format <= FT_SYNTH_PCAP; format++)
        if (strcasecmp(ending, ENDINGS[format]) == 0) return format;
    return -1;
}

/* The traffic file's name without its folder, as the truth file records it. */
static const char *capture_name(const destination *to) {
    const char *slash = to->traffic ? strrchr(to->traffic, '/') : NULL;
    return slash ? slash + 1 : to->traffic;
}

static int64_t nanoseconds(struct timespec time) { return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec; }

/* Release 0.1.0 put no mark on traffic, and no "origin" in its truth. Such a truth file shows that the traffic file it
 * names was generated, if that file was written just before it and has not changed since. */
static bool truth_vouches(const destination *to) {
    const int64_t same_run_ns = INT64_C(5000000000);
    char head[512] = "", unmarked[NAME_MAX + 64];
    FILE *file = ft_output_kind_of(to->truth) == FT_OUTPUT_TRUTH ? fopen(to->truth, "rb") : NULL;
    if (!file) return false;
    head[fread(head, 1, sizeof head - 1, file)] = '\0';
    fclose(file);
    snprintf(unmarked, sizeof unmarked, "\"generated\": true,\n  \"capture\": \"%.255s\"", capture_name(to));
    struct stat traffic, truth;
    if (!strstr(head, unmarked) || stat(to->traffic, &traffic) != 0 || stat(to->truth, &truth) != 0) return false;
    const int64_t lead_ns = nanoseconds(truth.st_mtim) - nanoseconds(traffic.st_mtim);
    return lead_ns >= 0 && lead_ns < same_run_ns && nanoseconds(traffic.st_ctim) <= nanoseconds(truth.st_ctim);
}

static int check_losses(const cli_args *args, destination *to) {
    static const ft_output_kind KINDS[] = {
        [FT_SYNTH_FTAP] = FT_OUTPUT_FTAP, [FT_SYNTH_TABLE] = FT_OUTPUT_TABLE, [FT_SYNTH_PCAP] = FT_OUTPUT_PCAP};
    const char *truth = *to->truth ? to->truth : NULL;
    const char *shared = to->traffic && (cli_same_target(to->traffic, truth) || cli_is_input(args, to->traffic))
                             ? to->traffic
                         : truth && cli_is_input(args, truth) ? truth
                                                              : NULL;
    if (shared) return cli_usage(args, "%s: the description, the output and the truth must be different files", shared);
    to->truth_how = cli_output_options(args, FT_OUTPUT_TRUTH);
    to->traffic_how = cli_output_options(args, KINDS[to->format]);
    to->traffic_how.origin = FT_ORIGIN_GENERATED;
    to->traffic_how.format_given = args->option[OPT_SYNTH_FORMAT].given;
    to->traffic_how.overwrite |= to->traffic && truth_vouches(to);
    return EXIT_DONE;
}

static int choose_destination(const cli_args *args, destination *to) {
    const char *path = args->option[OPT_SYNTH_OUTPUT].text, *truth = args->option[OPT_TRUTH].text;
    if (!path) return cli_usage(args, "say where the traffic goes, as in -o job.ftap");
    const cli_value *format = &args->option[OPT_SYNTH_FORMAT];
    int named = format_named(path);
    if (named < 0 && !format->given)
        return cli_usage(args, "'%s' does not end in .ftap, .csv or .pcap, so give --format", path);
    to->format = (ft_synth_format)(format->given ? (int)format->number : named);
    to->traffic = cli_is_stdout(path) ? NULL : path;
    if (!to->traffic && args->option[OPT_JSON].given)
        return cli_usage(args, "--json and -o - both need standard output");
    if (!to->traffic && to->format != FT_SYNTH_TABLE && isatty(STDOUT_FILENO))
        return cli_usage(args, "a %s is not text, so send it to a file or a pipe", ENDINGS[to->format]);
    if (cli_is_stdout(truth)) return cli_usage(args, "--truth takes a file; --json prints the truth");
    if (truth)
        snprintf(to->truth, sizeof to->truth, "%s", truth);
    else if (named >= 0)
        snprintf(to->truth, sizeof to->truth, "%.*s.truth.json", (int)(strlen(path) - strlen(ENDINGS[named])), path);
    return check_losses(args, to);
}

static ft_status write_traffic(const cli_args *args, ft_synth *synth, ft_synth_format format, const ft_sink *sink,
                               ft_error *err) {
    const cli_value *limit = &args->option[OPT_MAX_SIZE];
    cli_progress bar = cli_progress_start(args, "generating");
    ft_synth_options options = {sizeof options, limit->given ? (uint64_t)fmin(fmax(limit->number, 1), 0x1p63) : 0,
                                cli_progress_update, &bar};
    ft_status status = ft_synth_write(synth, format, &options, sink, err);
    cli_progress_end(&bar);
    return status;
}

/* Both files are opened before the work, and named only once both are whole. The truth describes the whole run, so the
 * run continues if the reader of the traffic closes its pipe. */
static int generate(const cli_args *args, ft_synth *synth, const destination *to) {
    const char *capture = capture_name(to);
    ft_outfile *traffic = NULL, *truth = NULL;
    ft_error err;
    ft_status status = to->traffic ? ft_outfile_create(to->traffic, &to->traffic_how, &traffic, &err) : FT_OK;
    if (status == FT_OK && *to->truth) status = ft_outfile_create(to->truth, &to->truth_how, &truth, &err);
    const ft_sink *sink = traffic ? ft_outfile_sink(traffic) : truth ? &cli_report : &cli_stdout;
    if (status == FT_OK) status = ft_outfile_result(traffic, write_traffic(args, synth, to->format, sink, &err), &err);
    if (status == FT_OK && truth)
        status = ft_outfile_result(truth, ft_synth_write_truth(synth, capture, ft_outfile_sink(truth), &err), &err);
    if (status == FT_OK && traffic) status = ft_outfile_commit(traffic, &err);
    if (status == FT_OK && truth) status = ft_outfile_commit(truth, &err);
    ft_outfile_free(traffic);
    ft_outfile_free(truth);
    if (status == FT_OK && args->option[OPT_JSON].given)
        status = ft_synth_write_truth(synth, capture, &cli_report, &err);
    else if (status == FT_OK && to->traffic)
        status = ft_synth_write_summary(synth, &cli_report, &err);
    return status == FT_OK ? EXIT_DONE : cli_fail(&err);
}

int cli_synth(const cli_args *args) {
    ft_error err;
    if (args->option[OPT_SYNTH_LIST].given)
        return ft_synth_write_catalogue(args->option[OPT_JSON].given, &cli_stdout, &err) == FT_OK ? EXIT_DONE
                                                                                                  : cli_fail(&err);
    if (args->operands.count > 1)
        return cli_usage(args, "synth takes one description; list several jobs in it under \"jobs\"");
    destination to = {0};
    int code = choose_destination(args, &to);
    if (code != EXIT_DONE) return code;
    ft_synth *synth = ft_synth_new();
    code = synth ? describe(args, synth) : cli_fail(&(ft_error){FT_ERR_MEMORY, "out of memory"});
    if (code == EXIT_DONE) code = generate(args, synth, &to);
    ft_synth_free(synth);
    return code;
}
