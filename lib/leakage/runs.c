/* Leakage from a manifest of runs: plans what to observe and to measure, and collects the results. */
#include "leakage/extraction.h"

#include "base/parallel.h"
#include "base/stats.h"
#include "base/units.h"
#include "trace/origin.h"

#include <math.h>
#include <string.h>

enum { MAX_RUNS = 5000, MAIN_WINDOWS = 8, CURVE_WINDOWS = 3 };
static const double WINDOWS_S[] = {0.01, 0.1, 1, 10, 100, 0}, INTERVALS_S[] = {0, 0.001, 0.01, 0.1, 1, 10, 60, 300};

/* A part of a finding, and the measurement that will give it. */
typedef struct {
    size_t defense;
    ft_breakdown by;
    const char *name;
    double seconds;
    size_t measurement;
} question;

typedef struct {
    ft_leakage *study;
    ft_extraction extraction;
    size_t asked, open;                     /* how many defenses were asked for, and which one is "none" */
    ft_run_labels labels[MAIN_WINDOWS + 1]; /* by the number of windows in a run */
    FT_LIST(ft_measurement) measurements;   /* the headline of each defense comes first */
    FT_LIST(question) questions;
} plan;

static bool can_read(double window_s, double interval_s) { return window_s == 0 || interval_s <= window_s; }

static const ft_feature_table *find_feature_table(const plan *p, size_t defense, double window_s, double interval_s) {
    FT_EACH (o, p->extraction.feature_tables)
        if (o->defense == defense && o->observer.window_s == window_s && o->observer.interval_s == interval_s) return o;
    return NULL;
}

static void add_feature_table(plan *p, size_t defense, double window_s, double interval_s, size_t windows) {
    if (!can_read(window_s, interval_s) || find_feature_table(p, defense, window_s, interval_s)) return;
    ft_feature_table o = {
        defense, {window_s, interval_s, window_s > 0 ? windows : 1, true, p->study->options.port_counters}, NULL};
    o.cells = FT_NEW(&p->study->arena, double, (p->extraction.runs.count * o.observer.windows * FT_FEATURE_COUNT));
    FT_PUSH(&p->study->arena, p->extraction.feature_tables, o);
}

/* The share removed needs the undefended figure, whether or not it was asked for. */
static void list_defenses(plan *p) {
    const ft_leakage_options *o = &p->study->options;
    for (size_t i = 0; i < o->defense_count; i++) FT_PUSH(&p->study->arena, p->extraction.specs, o->defenses[i]);
    while (p->open < o->defense_count && strcmp(o->defenses[p->open], "none") != 0) p->open++;
    if (p->open == o->defense_count) FT_PUSH(&p->study->arena, p->extraction.specs, "none");
    p->asked = o->defense_count ? o->defense_count : 1;
}

/* Lists the observers: the main one, and those windows and intervals of the two curves that suit a run of this
 * length. */
static void list_feature_tables(plan *p, double typical_s) {
    const ft_leakage_options *o = &p->study->options;
    const double watched_s = o->window_s > 0 ? o->window_s : typical_s;
    for (size_t d = 0; d < p->extraction.specs.count; d++)
        add_feature_table(p, d, o->window_s, ft_observer_interval_s(o), MAIN_WINDOWS);
    for (size_t d = 0; d < p->asked && !o->brief; d++) {
        for (size_t i = 0; i < FT_COUNT(WINDOWS_S); i++)
            if (WINDOWS_S[i] < typical_s / 2)
                add_feature_table(p, d, WINDOWS_S[i], ft_observer_interval_s(o), CURVE_WINDOWS);
        for (size_t i = 0; i < FT_COUNT(INTERVALS_S); i++)
            if (INTERVALS_S[i] == 0 || (INTERVALS_S[i] <= watched_s && INTERVALS_S[i] >= 1e-4 * watched_s))
                add_feature_table(p, d, o->window_s, INTERVALS_S[i], CURVE_WINDOWS);
    }
}

static void label_windows(plan *p) {
    for (uint32_t windows = 1; windows <= MAIN_WINDOWS; windows++) {
        ft_run_labels *l = &p->labels[windows];
        *l = p->study->labels;
        l->rows *= windows;
        uint32_t *run_of = FT_NEW(&p->study->arena, uint32_t, l->rows);
        for (uint32_t row = 0; row < l->rows; row++) run_of[row] = p->study->labels.run_of[row / windows];
        l->run_of = run_of;
    }
    p->study->labels = p->labels[p->extraction.feature_tables.at[0].observer.windows];
}

static size_t add_measurement(plan *p, const ft_feature_table *o, ft_features features) {
    const ft_measurement m = {.labels = &p->labels[o->observer.windows],
                              .features = features,
                              .seed = p->study->options.seed,
                              .unmonitored_ids = p->study->unmonitored_ids};
    FT_PUSH(&p->study->arena, p->measurements, m);
    return p->measurements.count - 1;
}

/* Plans one curve from the feature tables that differ from the main one only in window or only in interval, weakest
 * observer first. */
static void ask_curve(plan *p, const ft_feature_table *main, ft_breakdown by) {
    ft_arena *arena = &p->study->arena;
    const bool by_window = by == FT_BY_WINDOW;
    const size_t first = p->questions.count;
    const char *reader = p->study->options.cotenant_interval_s > 0 ? "cotenant "
                         : p->study->options.port_counters         ? "ports "
                                                                   : "counters ";
    FT_EACH (o, p->extraction.feature_tables) {
        const ft_observer a = o->observer, b = main->observer;
        if (o->defense != main->defense || (by_window ? a.interval_s != b.interval_s : a.window_s != b.window_s))
            continue;
        question q = {o->defense, by, by_window ? "run" : "packets", by_window ? a.window_s : a.interval_s, o->defense};
        if (q.seconds > 0)
            q.name = ft_arena_print(arena, "%s%s", by_window ? "" : reader, ft_show_seconds(q.seconds).text);
        if (o != main) q.measurement = add_measurement(p, o, ft_all_features(o->cells));
        FT_PUSH(arena, p->questions, q);
        for (question *at = &p->questions.at[p->questions.count - 1]; at > p->questions.at + first; at--) {
            const double earlier_s = at[-1].seconds;
            if (q.seconds == 0 || (earlier_s > 0 && (earlier_s < q.seconds) == by_window)) break;
            at[0] = at[-1];
            at[-1] = q;
        }
    }
}

static void list_measurements(plan *p) {
    ft_leakage *study = p->study;
    const ft_feature_table *mains = p->extraction.feature_tables.at;
    for (size_t d = 0; d < p->extraction.specs.count; d++) {
        FT_PUSH(&study->arena, p->measurements, ft_plan_headline(study, ft_all_features(mains[d].cells)));
        if (d >= p->asked) p->measurements.at[d].permutations = 0;
    }
    for (size_t d = 0; d < p->asked && !study->options.brief; d++) {
        for (ft_feature_kind kind = 0; kind < FT_KIND_INFERRED; kind++) {
            const size_t m = add_measurement(p, &mains[d], ft_features_of_kind(mains[d].cells, kind));
            FT_PUSH(&study->arena, p->questions, (question){d, FT_BY_FEATURE, ft_feature_kind_name(kind), 0, m});
        }
        ask_curve(p, &mains[d], FT_BY_WINDOW);
        ask_curve(p, &mains[d], FT_BY_OBSERVER);
    }
}

static void allocate_costs(plan *p) {
    ft_arena *arena = &p->study->arena;
    p->extraction.costs = FT_NEW(arena, ft_run_costs, p->extraction.specs.count);
    for (size_t d = 0; d < p->extraction.specs.count; d++) {
        p->extraction.costs[d].slowdown = FT_NEW(arena, double, p->extraction.runs.count);
        p->extraction.costs[d].overhead = FT_NEW(arena, double, p->extraction.runs.count);
    }
}

static ft_estimate spread_of(double *costs, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (isnan(costs[i])) return (ft_estimate){NAN, NAN, NAN, "a run holds no traffic that takes time"};
    return (ft_estimate){ft_median(costs, count), ft_quantile(costs, count, 0), ft_quantile(costs, count, 1), NULL};
}

static void collect_findings(const plan *p) {
    const ft_measurement *m = p->measurements.at;
    for (size_t d = 0; d < p->asked; d++) {
        ft_study_finding *finding = ft_add_finding(p->study, p->extraction.specs.at[d], &m[d]);
        finding->result.removed = ft_share_removed(&m[p->open].leak, &m[d].leak);
        finding->result.slowdown = spread_of(p->extraction.costs[d].slowdown, p->extraction.runs.count);
        finding->result.overhead = spread_of(p->extraction.costs[d].overhead, p->extraction.runs.count);
        FT_EACH (q, p->questions)
            if (q->defense == d) ft_add_part(p->study, finding, q->by, q->name, q->seconds, &m[q->measurement].leak);
    }
}

/* The number of notes is limited, so notes on the study come before notes on single files. */
static void collect_remarks(const plan *p) {
    size_t short_runs = 0, copies = 0, counters = 0;
    FT_EACH (run, p->extraction.runs) {
        const ft_listed_run *twin = p->extraction.runs.at;
        while (twin->fingerprint != run->fingerprint) twin++;
        if (twin != run && copies++ == 0)
            ft_remark(&p->study->notes, "%.200s and %.200s hold the same traffic; a copy of a run overstates the leak",
                      twin->path, run->path);
        counters += run->is_counters;
        short_runs += run->busy_s < p->study->options.window_s;
    }
    if (copies > 1) ft_remark(&p->study->notes, "%zu of the runs are such copies", copies);
    if (short_runs)
        ft_remark(&p->study->notes,
                  "%zu of %zu runs are shorter than the window, so the observer sees how long they last", short_runs,
                  p->extraction.runs.count);
    if (counters)
        ft_remark(&p->study->notes, "%zu of %zu runs are counters, so no observer sees more than their readings",
                  counters, p->extraction.runs.count);
    const char *note;
    for (size_t d = 0; d < p->asked; d++)
        for (size_t i = 0; (note = ft_remark_at(&p->extraction.costs[d].notes, i)); i++)
            ft_remark(&p->study->notes, "under %.100s, in the first run: %.380s", p->extraction.specs.at[d], note);
    FT_EACH (run, p->extraction.runs) {
        p->study->origin |= ft_origin_or_recorded(run->origin);
        if (*run->damage) ft_remark(&p->study->damage, "%s", run->damage);
        if (*run->note) ft_remark(&p->study->notes, "%s", run->note);
    }
}

static ft_status follow(void *context, ft_arena *arena, ft_error *err) {
    plan *p = context;
    ft_leakage *study = p->study;
    for (size_t d = 0; d < p->extraction.specs.count; d++)
        if (d != p->open) FT_TRY(ft_defense_parse(p->extraction.specs.at[d], &p->extraction.defenses[d], err));
    FT_TRY(ft_list_runs(study, &p->extraction, err));
    double typical_s = 0;
    if (!study->options.brief) FT_TRY(ft_typical_run_s(&p->extraction, &typical_s, err));
    list_feature_tables(p, typical_s);
    allocate_costs(p);
    FT_TRY(ft_extract_runs(&p->extraction, err));
    collect_remarks(p);

    label_windows(p);
    list_measurements(p);
    FT_TRY(ft_run_tasks(ft_measure_task, p->measurements.at, p->measurements.count, study->options.threads, err));
    collect_findings(p);
    study->feature_names = FT_NEW(arena, const char *, FT_FEATURE_COUNT);
    for (size_t i = 0; i < FT_FEATURE_COUNT; i++) study->feature_names[i] = ft_feature_name(i);
    return FT_OK;
}

ft_status ft_study_runs(ft_leakage *study, ft_error *err) {
    if (study->labels.rows > MAX_RUNS) return ft_fail(err, FT_ERR_LIMIT, "one study takes at most 5,000 runs");
    plan p = {.study = study, .extraction.options = &study->options};
    list_defenses(&p);
    p.extraction.defenses = FT_NEW(&study->arena, ft_defense *, p.extraction.specs.count);
    const ft_status status = ft_arena_guard(&study->arena, follow, &p, err);
    for (size_t d = 0; d < p.extraction.specs.count; d++) ft_defense_free(p.extraction.defenses[d]);
    return status;
}
