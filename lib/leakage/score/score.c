/* The public functions of a scoreboard, and the order of its work. */
#include "leakage/score/advice.h"

#include "base/clock.h"
#include "base/units.h"
#include "trace/origin.h"
#include "trace/ports.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_RUNS = 2 * FT_CELLS, MAX_RUNS = 1000, MAX_DEFENSES = 64, MIN_STEPS = 2, MAX_STEPS = 1000000000 };
enum { DEFAULT_WINDOW_STEPS = 3, MAX_WINDOW_STEPS = 200, MIN_DEFENDED_STEPS = 5 };
static const double MAX_BARE_SLOWDOWN = 0.1;

typedef FT_LIST(const ft_deployment) deployment_list;

typedef struct {
    ft_score *score;
    const ft_trace *trace;
    deployment_list deployments;
    const ft_analysis *analysis;
} request;

static ft_entry *append_entry(ft_score *score, const char *name) {
    const ft_score_row row = {.defense = ft_arena_print(&score->arena, "%s", name),
                              .needed_bits_each_s = NAN,
                              .carried = true,
                              .choice_size_bits = NAN,
                              .choice_step_time_bits = NAN,
                              .period_read_s = NAN};
    FT_PUSH(&score->arena, score->entries, (ft_entry){.row = row});
    return &score->entries.at[score->entries.count - 1];
}

ft_entry *ft_add_entry(ft_score *score, const char *spec) {
    FT_EACH (entry, score->entries)
        if (strcmp(entry->row.defense, spec) == 0) return entry;
    return append_entry(score, spec);
}

static void list_entries(ft_score *score) {
    const ft_score_options *o = &score->options;
    ft_add_entry(score, "none");
    for (size_t i = 0; i < o->defense_count; i++) ft_add_entry(score, o->defenses[i]);
    const ft_defense_family *family;
    for (size_t i = 0; o->defense_count == 0 && (family = ft_family_at(i)); i++) {
        if (family->fixed) ft_add_entry(score, family->fixed);
        for (size_t k = 0; k < FT_COUNT(family->shown) && family->shown[k] > 0; k++)
            ft_add_entry(score, family->fit(&score->subject, family->shown[k]).text);
    }
}

static ft_status settle_window(ft_score *score, ft_error *err) {
    ft_score_options *o = &score->options;
    if (o->window_s == 0) o->window_s = fmax(DEFAULT_WINDOW_STEPS * score->subject.period_s, o->counter_interval_s);
    const double steps = o->window_s / score->subject.period_s;
    if (steps > MAX_WINDOW_STEPS)
        return ft_fail(err, FT_ERR_ARGUMENT, "%s spans %.0f of the job's steps, and the most is %d",
                       o->window_s == o->counter_interval_s ? "the counters' interval" : "the window", steps,
                       MAX_WINDOW_STEPS);
    if (o->counter_interval_s > o->window_s)
        return ft_fail(err, FT_ERR_ARGUMENT, "the counters' interval is longer than the window");
    return FT_OK;
}

/* Refuses a link rate that slows the undefended job, since that slowdown would be charged to every defense. */
static ft_status settle_link_rate(ft_score *score, ft_error *err) {
    const ft_defend_options how = ft_subject_options(score);
    ft_defended *replayed;
    FT_TRY(ft_price(score, "none", score->subject.trace, how, &replayed, err));
    const ft_defense_cost cost = *ft_defended_cost(replayed);
    ft_defended_free(replayed);
    score->subject.link_bits_each_s = cost.link_bits_each_s;
    score->stand_in.peak_bits_each_s = cost.link_peak_bits_each_s;
    score->subject.link_rate_estimated = cost.link_rate_estimated;
    if (cost.link_rate_estimated || how.site_count > 0 || !(cost.slowdown > MAX_BARE_SLOWDOWN)) return FT_OK;
    return ft_fail(
        err, FT_ERR_ARGUMENT,
        "the capture was made on faster links than %s: at that rate the job slows by %.0f%% without a defense",
        ft_show_bitrate(cost.link_bits_each_s).text, 100 * cost.slowdown);
}

static ft_status score_defenses(ft_score *score, ft_error *err) {
    const ft_score_options *o = &score->options;
    if (o->steps == 0) score->options.steps = score->subject.job->step_count;
    FT_TRY(settle_window(score, err));
    FT_TRY(ft_choose_stand_in(score, err));
    FT_TRY(settle_link_rate(score, err));
    ft_coarsen_steps(&score->stand_in, &score->arena);
    ft_judge_polling(score);
    list_entries(score);
    if (ft_has_budget(o)) FT_TRY(ft_find_port_share(score, err));
    if (ft_has_budget(o) && o->defense_count == 0) FT_TRY(ft_search(score, err));
    FT_EACH (entry, score->entries)
        if (o->defense_count == 0) ft_charge_choice(&score->subject, entry);
    FT_TRY(ft_judge_entries(score, err));
    FT_EACH (entry, score->entries) ft_judge_deployment(score, entry);
    FT_TRY(ft_measure_entries(score, score->entries.at, score->entries.count, o->window_s, o->seed, err));
    FT_EACH (entry, score->entries) ft_credit_trained(&entry->row);
    ft_mark_front(score);
    return ft_has_budget(o) ? ft_recommend(score, err) : FT_OK;
}

/* Refuses a capture that is too short to show steps, which would otherwise seem to hide them. */
static ft_status check_deployed(const ft_subject *s, const ft_deployment *after, ft_error *err) {
    const char *name = after->name ? after->name : "the defended capture";
    const ft_transfers all = {ft_trace_transfers(after->trace), ft_trace_count(after->trace)};
    int64_t first_ns = INT64_MAX, last_ns = 0;
    FT_EACH (t, all) {
        if (t->flags & FT_TRANSFER_CONTROL) continue;
        if (t->start_ns < first_ns) first_ns = t->start_ns;
        if (t->end_ns > last_ns) last_ns = t->end_ns;
    }
    if (first_ns > last_ns) return ft_fail(err, FT_ERR_FORMAT, "%.200s holds no data between hosts", name);
    const double length_s = ft_seconds_of(last_ns - first_ns);
    if (length_s >= MIN_DEFENDED_STEPS * s->period_s) return FT_OK;
    return ft_fail(err, FT_ERR_FORMAT,
                   "%.200s holds %s of traffic, which is too little to show steps of %s; record at least "
                   "%d of them",
                   name, ft_show_seconds(length_s).text, ft_show_seconds(s->period_s).text, MIN_DEFENDED_STEPS);
}

static ft_status score_deployed(ft_score *score, const ft_deployment *after, ft_error *err) {
    FT_TRY(check_deployed(&score->subject, after, err));
    const ft_estimate unknown = {NAN, NAN, NAN, "one capture does not show how the defense treats other jobs"};
    ft_score_row *row = &append_entry(score, "deployed")->row;
    if (after->name) row->capture = ft_arena_print(&score->arena, "%s", after->name);
    score->origin |= ft_origin_or_recorded(ft_trace_totals(after->trace)->origin);
    row->window = row->run = (ft_score_bits){unknown, unknown};
    row->within_budget = true;
    ft_leave_uncapped(row, "a capture does not prove that a shaper always keeps its timetable");
    return ft_judge(&score->subject, after->trace, NULL, row, err);
}

/* The page replays defenses again, when the caller's options may be gone. */
static void keep_sites(ft_score_options *o, ft_arena *arena) {
    const char **sites = FT_NEW(arena, const char *, o->site_count);
    for (size_t i = 0; i < o->site_count; i++) sites[i] = ft_arena_print(arena, "%s", o->sites[i]);
    o->sites = sites;
}

static ft_status serve_request(void *context, ft_arena *arena, ft_error *err) {
    const request *c = context;
    ft_score *score = c->score;
    keep_sites(&score->options, arena);
    FT_TRY(ft_subject_of(c->trace, c->analysis, score->options.job, &score->subject, arena, err));
    const ft_job *job = score->subject.job;
    score->host_count = job->host_count;
    score->strategy = job->parallelism->strategy;
    score->deployed = c->deployments.count > 0;
    score->origin = ft_origin_or_recorded(ft_trace_totals(c->trace)->origin);
    FT_EACH (after, c->deployments) FT_TRY(score_deployed(score, after, err));
    return score->deployed ? FT_OK : score_defenses(score, err);
}

static ft_status check_options(ft_score_options *o, ft_error *err) {
    const double quantities[] = {o->link_bits_each_s, o->window_s, o->counter_interval_s, o->max_slowdown,
                                 o->max_overhead};
    for (size_t i = 0; i < FT_COUNT(quantities); i++)
        if (!(quantities[i] >= 0 && isfinite(quantities[i])))
            return ft_fail(err, FT_ERR_ARGUMENT, "a rate, a time or a budget must be a number of zero or more");
    if ((o->window_s > 0 && o->window_s < 1e-6) || (o->counter_interval_s > 0 && o->counter_interval_s < 1e-6))
        return ft_fail(err, FT_ERR_ARGUMENT, "a window or an interval must be at least 1 us");
    if ((o->site_count && !o->sites) || (o->other_count && !o->others))
        return ft_fail(err, FT_ERR_ARGUMENT, "sites or other traces are counted, and not given");
    if ((unsigned)o->sampling > FT_SAMPLING_ALWAYS)
        return ft_fail(err, FT_ERR_ARGUMENT, "there is no way of sampling %u", o->sampling);
    if (o->runs > MAX_RUNS) return ft_fail(err, FT_ERR_ARGUMENT, "the most runs is 1,000");
    if (o->steps && (o->steps < MIN_STEPS || o->steps > MAX_STEPS))
        return ft_fail(err, FT_ERR_ARGUMENT, "a run has from 2 to 1,000,000,000 steps");
    if (o->defense_count > MAX_DEFENSES) return ft_fail(err, FT_ERR_ARGUMENT, "one score takes at most 64 defenses");
    o->runs = o->runs ? (o->runs + FT_CELLS - 1) / FT_CELLS * FT_CELLS : DEFAULT_RUNS;
    for (size_t i = 0; i < o->defense_count; i++) {
        ft_defense *defense;
        FT_TRY(ft_defense_parse(o->defenses[i], &defense, err));
        ft_defense_free(defense);
    }
    return FT_OK;
}

static ft_status make_score(const ft_trace *trace, deployment_list deployments, const ft_score_options *given,
                            ft_score **result, ft_error *err) {
    *result = NULL;
    ft_score_options options;
    FT_TRY(ft_load_options(given, &options, sizeof options, err));
    FT_TRY(check_options(&options, err));
    bool finished = trace && ft_trace_is_finished(trace);
    FT_EACH (after, deployments) {
        if (!after->trace) return ft_fail(err, FT_ERR_ARGUMENT, "the defended trace is missing");
        finished &= ft_trace_is_finished(after->trace);
        FT_TRY(ft_trace_require_peers(after->trace, "a score", err));
    }
    if (!finished) return ft_fail(err, FT_ERR_ARGUMENT, "a score needs finished traces");
    FT_TRY(ft_trace_require_peers(trace, "a score", err));
    if (ft_trace_totals(trace)->grain_ns)
        return ft_fail(err, FT_ERR_MEMORY,
                       "the trace was coarsened, which would hide leaks from a score; read its source with more "
                       "--max-memory, or keep fewer steps with --from and --to");
    ft_analysis *analysis;
    FT_TRY(ft_analyze(trace, NULL, &analysis, err));
    ft_score *score = calloc(1, sizeof *score);
    if (score) score->options = options;
    const ft_status status =
        score ? ft_arena_guard(&score->arena, serve_request, &(request){score, trace, deployments, analysis}, err)
              : ft_out_of_memory(err);
    if (score) ft_drop_sample(score);
    ft_analysis_free(analysis);
    if (status == FT_OK)
        *result = score;
    else
        ft_score_free(score);
    return status;
}

ft_status ft_score_trace(const ft_trace *trace, const ft_score_options *options, ft_score **score, ft_error *err) {
    return make_score(trace, (deployment_list){0}, options, score, err);
}

ft_status ft_score_deployed(const ft_trace *before, const ft_trace *after, const ft_score_options *options,
                            ft_score **score, ft_error *err) {
    return ft_score_deployments(before, &(ft_deployment){NULL, after}, 1, options, score, err);
}

ft_status ft_score_deployments(const ft_trace *before, const ft_deployment *deployments, size_t count,
                               const ft_score_options *options, ft_score **score, ft_error *err) {
    *score = NULL;
    if (!deployments || count == 0 || count > MAX_DEFENSES)
        return ft_fail(err, FT_ERR_ARGUMENT, "one score takes from 1 to 64 defended captures");
    return make_score(before, (deployment_list){deployments, count}, options, score, err);
}

void ft_score_free(ft_score *score) {
    if (score) ft_arena_release(&score->arena, NULL);
    free(score);
}

const ft_score_row *ft_score_row_at(const ft_score *score, size_t index) {
    return index < score->entries.count ? &score->entries.at[index].row : NULL;
}

const char *ft_score_note(const ft_score_row *row, size_t index) {
    return ft_remark_at(&((const ft_entry *)row)->notes, index);
}

const ft_score_row *ft_score_recommended(const ft_score *score) {
    return score->recommended.row.defense && !score->no_recommendation ? &score->recommended.row : NULL;
}
