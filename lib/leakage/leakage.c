/* The public functions of a study. */
#include "leakage/study.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_PERMUTATIONS = 100000, MAX_DEFENSES = 64 };
static const double SHORTEST_S = 1e-6, LONGEST_S = 1e8;

ft_measurement ft_plan_headline(const ft_leakage *study, ft_features features) {
    const ft_leakage_options *o = &study->options;
    return (ft_measurement){.labels = &study->labels,
                            .features = features,
                            .seed = o->seed,
                            .numbers = study->numbers,
                            .unmonitored_ids = study->unmonitored_ids,
                            .permutations = o->permutations ? o->permutations : FT_DEFAULT_PERMUTATIONS};
}

void ft_add_part(ft_leakage *study, ft_study_finding *finding, ft_breakdown by, const char *name, double seconds,
                 const ft_leak *leak) {
    const ft_leak_part part = {by, ft_arena_print(&study->arena, "%s", name), seconds, leak->bits, leak->accuracy};
    FT_PUSH(&study->arena, finding->parts, part);
    finding->result.part_count = finding->parts.count;
}

ft_study_finding *ft_add_finding(ft_leakage *study, const char *defense, const ft_measurement *headline) {
    static const ft_estimate NOT_NUMERIC = {NAN, NAN, NAN, "the secret is not numeric"};
    static const ft_estimate CLOSED = {NAN, NAN, NAN, "the world is closed: no value is monitored"};
    const ft_alarms alarms = study->unmonitored_ids ? headline->alarms : (ft_alarms){CLOSED, CLOSED, CLOSED};
    const ft_leakage_result result = {.defense = ft_arena_print(&study->arena, "%s", defense),
                                      .leak = headline->leak,
                                      .relative_error = study->numbers ? headline->errors.seeing : NOT_NUMERIC,
                                      .blind_relative_error = study->numbers ? headline->errors.blind : NOT_NUMERIC,
                                      .precision = alarms.precision,
                                      .recall = alarms.recall,
                                      .false_positive_rate = alarms.false_positive_rate};
    FT_PUSH(&study->arena, study->findings, (ft_study_finding){.result = result, .features = headline->features});
    ft_study_finding *finding = &study->findings.at[study->findings.count - 1];
    for (ft_attacker a = 0; a < ft_attackers_in(headline); a++)
        if (a != FT_ANALYST || headline->features.inferred)
            ft_add_part(study, finding, FT_BY_ATTACKER, ft_attacker_name(a), 0, &headline->alone[a]);
    return finding;
}

/* The breakdown has the slowest interval first. */
ft_polling_limit ft_polling_limit_of(const ft_study_finding *finding) {
    ft_polling_limit limit = {NAN, NAN};
    FT_EACH (part, finding->parts) {
        if (part->by != FT_BY_OBSERVER || part->seconds == 0) continue;
        limit.slowest_s = fmax(limit.slowest_s, part->seconds);
        if (part->bits.low > 0) break;
        limit.no_leak_from_s = part->seconds;
    }
    return limit;
}

static bool is_span(double seconds) { return seconds == 0 || (seconds >= SHORTEST_S && seconds <= LONGEST_S); }

static ft_status check_options(const ft_leakage_options *o, bool of_runs, ft_error *err) {
    if (!o->secret || !*o->secret) return ft_fail(err, FT_ERR_ARGUMENT, "name the column that holds the secret");
    if (o->run_column && !*o->run_column) return ft_fail(err, FT_ERR_ARGUMENT, "the column of runs needs a name");
    if (o->independent_rows && (o->run_column || of_runs))
        return ft_fail(err, FT_ERR_ARGUMENT, "independent rows apply to ready-made features with no column of runs");
    if (o->numeric && o->monitored_count)
        return ft_fail(err, FT_ERR_ARGUMENT, "a secret is either numeric or has monitored values");
    if (o->permutations > MAX_PERMUTATIONS) return ft_fail(err, FT_ERR_ARGUMENT, "the most permutations is 100,000");
    if (o->defense_count > MAX_DEFENSES) return ft_fail(err, FT_ERR_ARGUMENT, "one study takes at most 64 defenses");
    if (!is_span(o->window_s) || !is_span(o->counter_interval_s) || !is_span(o->cotenant_interval_s))
        return ft_fail(err, FT_ERR_ARGUMENT, "a window or an interval must lie between 1 us and three years");
    if (o->window_s > 0 && ft_observer_interval_s(o) > o->window_s)
        return ft_fail(err, FT_ERR_ARGUMENT, "the observer's interval is longer than the window");
    if (!of_runs && (o->defense_count || o->window_s > 0 || ft_observer_interval_s(o) > 0 || o->link_bits_each_s > 0))
        return ft_fail(err, FT_ERR_ARGUMENT,
                       "defenses, windows and observers apply to captures, not to ready-made features");
    if (o->port_counters && o->counter_interval_s == 0)
        return ft_fail(err, FT_ERR_ARGUMENT, "an observer of port counters needs their interval");
    if (o->cotenant_interval_s > 0 && o->counter_interval_s > 0)
        return ft_fail(err, FT_ERR_ARGUMENT, "the observer reads counters or is a co-tenant, not both");
    if (o->cotenant_interval_s > 0 && !(o->link_bits_each_s > 0 && isfinite(o->link_bits_each_s)))
        return ft_fail(err, FT_ERR_ARGUMENT, "a co-tenant needs --link-rate, the rate of the link that it shares");
    return FT_OK;
}

typedef struct {
    ft_leakage *study;
    const char *path;
} request;

static ft_status serve_request(void *context, ft_arena *arena, ft_error *err) {
    const request *c = context;
    c->study->secret.name = ft_arena_print(arena, "%s", c->study->options.secret);
    FT_TRY(ft_read_labels(c->study, c->path, err));
    return c->study->of_runs ? ft_study_runs(c->study, err) : ft_study_table(c->study, err);
}

static ft_status make_study(const char *path, bool of_runs, const ft_leakage_options *given, ft_leakage **leakage,
                            ft_error *err) {
    *leakage = NULL;
    ft_leakage_options options;
    FT_TRY(ft_load_options(given, &options, sizeof options, err));
    FT_TRY(check_options(&options, of_runs, err));
    if (!path) return ft_fail(err, FT_ERR_ARGUMENT, "no table was given");
    ft_leakage *study = calloc(1, sizeof *study);
    if (!study) return ft_out_of_memory(err);
    study->options = options;
    study->of_runs = of_runs;
    const ft_status status = ft_arena_guard(&study->arena, serve_request, &(request){study, path}, err);
    if (status == FT_OK)
        *leakage = study;
    else
        ft_leakage_free(study);
    return status;
}

ft_status ft_leakage_of_runs(const char *manifest_path, const ft_leakage_options *options, ft_leakage **leakage,
                             ft_error *err) {
    return make_study(manifest_path, true, options, leakage, err);
}

ft_status ft_leakage_of_table(const char *table_path, const ft_leakage_options *options, ft_leakage **leakage,
                              ft_error *err) {
    return make_study(table_path, false, options, leakage, err);
}

void ft_leakage_free(ft_leakage *leakage) {
    if (leakage) ft_arena_release(&leakage->arena, NULL);
    free(leakage);
}

const ft_secret *ft_leakage_secret(const ft_leakage *leakage) { return &leakage->secret; }

const char *ft_leakage_capture(const ft_leakage *leakage, size_t index) {
    return index < leakage->run_paths.count ? leakage->run_paths.at[index] : NULL;
}

const ft_leakage_result *ft_leakage_result_at(const ft_leakage *leakage, size_t index) {
    return index < leakage->findings.count ? &leakage->findings.at[index].result : NULL;
}

const ft_leak_part *ft_leakage_part(const ft_leakage_result *result, size_t index) {
    return index < result->part_count ? &((const ft_study_finding *)result)->parts.at[index] : NULL;
}

const char *ft_leakage_damage(const ft_leakage *leakage, size_t index) { return ft_remark_at(&leakage->damage, index); }
const char *ft_leakage_note(const ft_leakage *leakage, size_t index) { return ft_remark_at(&leakage->notes, index); }
