/* fabtap score */
#include "pictures.h"

#include <fabtap/score.h>

enum { MAX_CAPTURES = 64 };

typedef struct {
    ft_input *inputs[MAX_CAPTURES];
    ft_deployment deployments[MAX_CAPTURES];
    size_t count;
} captures;

static int check(const cli_args *args) {
    const cli_option positive[] = {OPT_SCORE_WINDOW, OPT_SCORE_RUNS, OPT_SCORE_STEPS, OPT_SCORE_LINK_RATE,
                                   OPT_SCORE_JOB};
    const cli_option simulated[] = {
        OPT_MAX_SLOWDOWN,    OPT_MAX_OVERHEAD, OPT_SCORE_DEFENSE, OPT_SCORE_WINDOW, OPT_SCORE_RUNS,
        OPT_SCORE_LINK_RATE, OPT_OBSERVER,     OPT_SCORE_STEPS,   OPT_SCORE_WITH,   OPT_SITE,
        OPT_SITE_RATE,       OPT_SITE_LATENCY, OPT_ANY_DEFENSE,   OPT_SAMPLE_HOSTS};
    if (cli_any_zero(args, positive, sizeof positive / sizeof *positive))
        return cli_usage(args, "--window, --runs, --steps, --link-rate and --job must be more than 0");
    if (args->option[OPT_DEFENDED].given && cli_any_given(args, simulated, sizeof simulated / sizeof *simulated))
        return cli_usage(args, "--defended compares two captures, and does not go with options of the simulation");
    if (args->option[OPT_DEFENDED].all.count > MAX_CAPTURES)
        return cli_usage(args, "one score takes at most 64 defended captures");
    if (args->option[OPT_SCORE_WITH].all.count > MAX_CAPTURES)
        return cli_usage(args, "one score takes --with at most 64 times");
    if (args->option[OPT_SCORE_WITH].given && !args->option[OPT_MAX_SLOWDOWN].given &&
        !args->option[OPT_MAX_OVERHEAD].given)
        return cli_usage(args, "--with bears on the recommendation, so it needs --max-slowdown or --max-overhead");
    return EXIT_DONE;
}

static bool is_loaded(int code) { return code == EXIT_DONE || code == EXIT_PARTIAL; }

/* Each under the same input options as the first capture. `code` is that of the loading so far. */
static int load_each(const cli_args *args, cli_option option, int code, captures *after) {
    const cli_list *paths = &args->option[option].all;
    cli_args one = *args;
    one.option[OPT_READ].all.count = 0;
    for (size_t i = 0; i < paths->count && is_loaded(code); i++) {
        one.operands = (cli_list){.items = paths->items + i, .count = 1};
        const int own = cli_load(&one, false, &after->inputs[after->count++]);
        if (own != EXIT_DONE) code = own;
        if (is_loaded(own)) after->deployments[i] = (ft_deployment){paths->items[i], ft_input_trace(after->inputs[i])};
    }
    return code;
}

static ft_status report(const cli_args *args, const ft_input *before, const captures *after,
                        const ft_score_options *options, ft_error *err) {
    ft_score *score;
    cli_stopwatch *stopwatch = cli_stopwatch_start(args, "scoring defenses");
    ft_status status = after->count ? ft_score_deployments(ft_input_trace(before), after->deployments, after->count,
                                                           options, &score, err)
                                    : ft_score_trace(ft_input_trace(before), options, &score, err);
    cli_stopwatch_end(stopwatch);
    if (status == FT_OK)
        status = ft_score_write(score, args->option[OPT_JSON].given ? FT_SCORE_JSON : FT_SCORE_TEXT, &cli_report, err);
    if (status == FT_OK)
        status = cli_draw_score(args, before, (const ft_input *const *)after->inputs, after->count, score, err);
    ft_score_free(score);
    return status;
}

int cli_score(const cli_args *args) {
    const cli_value *option = args->option;
    ft_score_options options = {.size = sizeof options,
                                .defenses = option[OPT_SCORE_DEFENSE].all.items,
                                .defense_count = option[OPT_SCORE_DEFENSE].all.count,
                                .seed = (uint64_t)option[OPT_STUDY_SEED].number,
                                .link_bits_each_s = option[OPT_SCORE_LINK_RATE].number,
                                .sites = option[OPT_SITE].all.items,
                                .site_count = option[OPT_SITE].all.count,
                                .site_bits_each_s = option[OPT_SITE_RATE].number,
                                .site_latency_s = option[OPT_SITE_LATENCY].number,
                                .window_s = option[OPT_SCORE_WINDOW].number,
                                .max_slowdown = option[OPT_MAX_SLOWDOWN].number,
                                .max_overhead = option[OPT_MAX_OVERHEAD].number,
                                .any_defense = option[OPT_ANY_DEFENSE].given,
                                .limit_slowdown = option[OPT_MAX_SLOWDOWN].given,
                                .limit_overhead = option[OPT_MAX_OVERHEAD].given,
                                .job = (uint32_t)option[OPT_SCORE_JOB].number,
                                .runs = (uint32_t)option[OPT_SCORE_RUNS].number,
                                .threads = (uint32_t)option[OPT_THREADS].number,
                                .steps = (uint64_t)option[OPT_SCORE_STEPS].number,
                                .sampling = (ft_sampling)option[OPT_SAMPLE_HOSTS].number,
                                .release_trace = !cli_draws(args)};
    int code = check(args);
    if (code == EXIT_DONE) code = cli_observer(args, &options.counter_interval_s, &options.port_counters);
    if (code != EXIT_DONE) return code;

    ft_input *before;
    captures after = {0}, with = {0};
    code = load_each(args, OPT_DEFENDED, cli_load(args, false, &before), &after);
    code = load_each(args, OPT_SCORE_WITH, code, &with);
    const ft_trace *others[MAX_CAPTURES];
    for (size_t i = 0; i < with.count; i++) others[i] = with.deployments[i].trace;
    options.others = others;
    options.other_count = with.count;
    ft_error err;
    if (is_loaded(code) && report(args, before, &after, &options, &err) != FT_OK) code = cli_fail(&err);
    for (size_t i = 0; i < after.count; i++) ft_input_free(after.inputs[i]);
    for (size_t i = 0; i < with.count; i++) ft_input_free(with.inputs[i]);
    ft_input_free(before);
    return code;
}
