/* fabtap-shaper. The main thread handles signals, messages and metrics, so that none of them can delay a cell. */
#include "../cli/table.h"
#include "options.h"

#include "base/clock.h"
#include "base/units.h"

#include <signal.h>
#include <string.h>

const char CLI_PROGRAM[] = "fabtap-shaper";

/* The end is set at least this far ahead, so that the sender has not passed it already. */
static const int64_t NOTICE_NS = 20 * FT_NS_PER_MS;

typedef struct {
    const cli_args *args;
    shaper shaper;
    bool sending, stopping;
    bool metrics_failed, fell_behind; /* in the latest second */
    int send_failure;
    uint64_t skipped_cells;
    double rate_share;
    int code;
} supervisor;

static void describe(const cli_args *args, const shaper_config *c, const char *verb) {
    cli_note(args, "%s %s to %s%zu peer%s through %s, in frames of %u bytes and batches of up to %zu", verb,
             ft_show_bitrate(schedule_bits_each_s(&c->schedule)).text, c->peers.count > 1 ? "each of " : "",
             c->peers.count, c->peers.count > 1 ? "s" : "", c->carrier.name, c->schedule.table.frame_bytes,
             c->schedule.batch_cells);
}

static int64_t elapsed_ns(const shaper *s) { return ft_steady_ns() - s->start_ns; }

/* Queued packets do not put the end off, or the end would follow the load. */
static void stop(supervisor *v) {
    shaper *s = &v->shaper;
    if (v->stopping) return;
    v->stopping = true;
    const int64_t now_ns = elapsed_ns(s) + NOTICE_NS;
    s->end_ns = now_ns < 0 ? now_ns : schedule_round_end_ns(&s->config->schedule, now_ns);
    if (s->end_ns - now_ns > FT_NS_PER_S)
        cli_note(v->args, "the round ends at %s; SIGQUIT would end it now",
                 ft_show_time(s->start_unix_ns + s->end_ns).text);
}

static void check_device(supervisor *v, const device *d) {
    if (v->code != EXIT_DONE || device_exists(d)) return;
    cli_warn("%s was removed", d->name);
    v->code = EXIT_FAILED;
    stop(v);
}

static ft_status export_counters(const supervisor *v, ft_error *err) {
    const cli_value *option = v->args->option;
    if (!option[OPT_SHAPER_METRICS].given) return FT_OK;
    return metrics_write(&v->shaper, option[OPT_SHAPER_METRICS].text, option[OPT_OVERWRITE].given, err);
}

/* Each trouble is reported when it begins. None stops the cells, since a pause would show more than the trouble. */
static void report_troubles(supervisor *v) {
    shaper *s = &v->shaper;
    const int send_failure = atomic_exchange(&s->send_failure, 0);
    if (send_failure && send_failure != v->send_failure) cli_warn("cannot send some cells: %s", strerror(send_failure));
    v->send_failure = send_failure;

    const double rate_share = s->rate_share;
    if (rate_share < v->rate_share)
        cli_warn("this host cannot sustain the rate, and sends %s until the shaper is restarted",
                 ft_show_bitrate(rate_share * schedule_bits_each_s(&s->config->schedule)).text);
    v->rate_share = rate_share;

    const uint64_t skipped_cells = s->counters.skipped_cells;
    if (skipped_cells > v->skipped_cells && !v->fell_behind && rate_share == 1)
        cli_warn("this host fell behind the timetable, which an observer can see; lower the rate, or free a processor");
    v->fell_behind = skipped_cells > v->skipped_cells;
    v->skipped_cells = skipped_cells;

    ft_error err;
    const bool failed = export_counters(v, &err) != FT_OK;
    if (failed && !v->metrics_failed) cli_warn("%s", err.message);
    v->metrics_failed = failed;
}

static void supervise(supervisor *v, const sigset_t *signals) {
    shaper *s = &v->shaper;
    if (elapsed_ns(s) < -FT_NS_PER_S)
        cli_note(v->args, "the first round starts at %s", ft_show_time(s->start_unix_ns).text);
    for (int64_t now_ns; (now_ns = elapsed_ns(s)) < s->end_ns || s->due_ns < s->end_ns;) {
        if (!v->sending && now_ns >= 0 && s->end_ns > 0) {
            v->sending = true;
            describe(v->args, s->config, "sending");
        }
        const int64_t next_ns = now_ns < 0 && !v->stopping ? 0 : s->end_ns,
                      wait_ns = (int64_t)fmax(FT_NS_PER_MS, fmin(FT_NS_PER_S, (double)(next_ns - now_ns)));
        if (sigtimedwait(signals, NULL, &(struct timespec){wait_ns / FT_NS_PER_S, wait_ns % FT_NS_PER_S}) > 0) stop(v);
        check_device(v, &s->config->carrier);
        check_device(v, &s->tun);
        report_troubles(v);
    }
    report_troubles(v);
}

/* Blocked signals wait for sigtimedwait() in every thread. */
static sigset_t block_stop_signals(void) {
    sigset_t signals;
    struct sigaction hang_up;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) /* else nohup meant it */
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signals;
}

static int run(const cli_args *args) {
    static shaper_config config;
    const int code = options_read(args, &config);
    if (code != EXIT_DONE) return code;
    if (args->option[OPT_SHAPER_CHECK].given) {
        describe(args, &config, "would send");
        return EXIT_DONE;
    }
    const sigset_t signals = block_stop_signals();
    supervisor v = {.args = args, .rate_share = 1};
    ft_error err;
    ft_status status = shaper_open(&v.shaper, &config, &err);
    if (status == FT_OK) status = export_counters(&v, &err);
    if (status == FT_OK) status = shaper_start(&v.shaper, &err);
    if (status == FT_OK) supervise(&v, &signals);
    shaper_close(&v.shaper);
    return status == FT_OK ? v.code : cli_fail(&err);
}

int main(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN); /* a closed log or a full file must not stop the cells */
    signal(SIGXFSZ, SIG_IGN);
    argv[0] = (char *)CLI_PROGRAM;
    cli_args args;
    int code = cli_parse(argc, argv, CLI_SHAPER.groups, &args);
    if (code == EXIT_DONE && args.option[OPT_HELP].given)
        cli_print_help(&CLI_SHAPER);
    else if (code == EXIT_DONE && args.option[OPT_SHAPER_VERSION].given)
        printf("%s %s\n", CLI_PROGRAM, ft_version());
    else if (code == EXIT_DONE)
        code = run(&args);
    cli_args_free(&args);
    return cli_finish_output(code);
}
