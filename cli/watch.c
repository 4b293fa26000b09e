/* fabtap watch */
#include "live.h"

#include <fabtap/watch.h>

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void measure_terminal(void *context, uint32_t *rows, uint32_t *columns) {
    (void)context;
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return;
    *rows = size.ws_row;
    *columns = size.ws_col;
}

static ft_watch_form form_of(const cli_value *option) {
    const char *terminal = getenv("TERM");
    if (option[OPT_JSON].given) return FT_WATCH_JSON;
    const bool can_draw = isatty(STDOUT_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
    return can_draw && !option[OPT_WATCH_LOG].given ? FT_WATCH_VIEW : FT_WATCH_TEXT;
}

static int check(const cli_args *args) {
    const cli_value *option = args->option;
    if (option[OPT_INTERFACE].given == option[OPT_WATCH_READ].given)
        return cli_usage(args, "watch needs either -i IFACE or -r FILE");
    if (option[OPT_WATCH_READ].all.count > 1) return cli_usage(args, "watch replays one file, or one directory");
    if (option[OPT_WATCH_SPEED].given && option[OPT_INTERFACE].given)
        return cli_usage(args, "--speed goes with -r FILE");
    if (option[OPT_JSON].given && option[OPT_WATCH_LOG].given) return cli_usage(args, "--json does not go with --log");
    const cli_option amounts[] = {OPT_WATCH_SPEED, OPT_WATCH_INTERVAL, OPT_WATCH_WINDOW, OPT_WATCH_MEMORY,
                                  OPT_STALL_AFTER};
    if (cli_any_zero(args, amounts, sizeof amounts / sizeof *amounts))
        return cli_usage(args, "--speed, --interval, --window, --max-memory and --stall-after must be more than 0");
    const char *state = option[OPT_WATCH_STATE].text;
    if (state &&
        (cli_is_stdout(state) || cli_is_input(args, state) || cli_same_target(state, option[OPT_METRICS_FILE].text)))
        return cli_usage(args, "--state needs a file of its own");
    return EXIT_DONE;
}

/* Gives the number of the next. */
static size_t tell_notes(const cli_args *args, const ft_watch *watch, size_t index) {
    for (const char *note; (note = ft_watch_note(watch, index)); index++) cli_note(args, "%s", note);
    return index;
}

static int follow(const cli_args *args, const ft_analysis_options *known, ft_live *live) {
    const cli_value *option = args->option;
    const ft_audit_options audit = {sizeof audit, option[OPT_EXPECT].all.items, option[OPT_EXPECT].all.count,
                                    option[OPT_SILENCE].all.items, option[OPT_SILENCE].all.count};
    const ft_watch_options options = {.size = sizeof options,
                                      .sink = &cli_stdout,
                                      .analysis = known,
                                      .audit = &audit,
                                      .hosts_path = option[OPT_WATCH_HOSTS].text,
                                      .key_path = option[OPT_ANONYMIZE].text,
                                      .metrics_path = option[OPT_METRICS_FILE].text,
                                      .overwrite = option[OPT_OVERWRITE].given,
                                      .state_path = option[OPT_WATCH_STATE].text,
                                      .stall_after_s = option[OPT_STALL_AFTER].number,
                                      .listen = option[OPT_LISTEN].text,
                                      .measure = measure_terminal,
                                      .interval_s = option[OPT_WATCH_INTERVAL].number,
                                      .window_s = option[OPT_WATCH_WINDOW].number,
                                      .shortest_step_s = option[OPT_SHORTEST_STEP].number,
                                      .memory_bytes = cli_whole(option[OPT_WATCH_MEMORY].number),
                                      .form = form_of(option),
                                      .mtu = (uint32_t)option[OPT_WATCH_MTU].number,
                                      .ascii = cli_lacks_unicode()};
    ft_error err;
    ft_watch *watch;
    if (ft_watch_new(live, &options, &watch, &err) != FT_OK) return cli_fail(&err);
    const size_t told = tell_notes(args, watch, 0);
    int code = cli_live_begin(args, live);
    if (code == EXIT_DONE && ft_watch_run(watch, &err) != FT_OK) code = cli_fail(&err);
    tell_notes(args, watch, told);
    ft_watch_free(watch);
    return code;
}

int cli_watch(const cli_args *args) {
    const cli_value *option = args->option;
    cli_filter filter;
    ft_analysis_options known;
    int code = check(args);
    if (code == EXIT_DONE) code = cli_live_filter(args, &filter);
    if (code == EXIT_DONE) code = cli_analysis_options(args, &known);
    if (code != EXIT_DONE) return code;

    const ft_live_options own = {
        .path = option[OPT_WATCH_READ].text, .filter = filter.text, .speed = option[OPT_WATCH_SPEED].number};
    ft_live *live;
    code = cli_live_open(args, own, &live);
    if (code == EXIT_DONE) code = follow(args, &known, live);
    return cli_live_close(args, live, code);
}
