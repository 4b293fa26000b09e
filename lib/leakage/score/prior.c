/* What each defense leaks about size and step time, over runs of neighbouring jobs.
 *
 * Every neighbour meets the same parameters and the same links, so that neither can tell on it. */
#include "leakage/score/board.h"

#include "base/parallel.h"
#include "base/random.h"
#include "base/stats.h"
#include "leakage/observe.h"
#include "leakage/score/run.h"
#include "sim/defense/defense.h"

/* A row holds the run's length and volume, and then the features of one window. That is too short for ft_analyze(),
 * whose turn comes with the verdicts. */
enum { RUN_LENGTH, RUN_VOLUME, WINDOW, COLUMNS = WINDOW + FT_FEATURE_COUNT };
enum { SIZE, TIME, SECRETS };
enum { MAX_DRAWS = 4, SPARE_STEPS = 2, NOISY_TRANSFERS = 12000, MAX_NOISY_STEPS = 250 };

typedef struct {
    const ft_score *score;
    const ft_entry *entries;
    size_t count, runs;
    size_t steps;    /* that are replayed */
    double window_s; /* 0 for all of them */
    uint64_t seed;
    uint8_t *levels[SECRETS]; /* by run */
    double *cells;            /* by entry, then run */
    ft_error *refusals;       /* likewise */
} draw;

size_t ft_neighbour_steps(const ft_subject *s, double window_s) {
    return (size_t)lround(window_s / s->period_s / ft_level_factor(0)) + SPARE_STEPS;
}

/* How many steps of the whole run are replayed for a defense that adds noise. */
static size_t noisy_steps(const ft_score *score) {
    const ft_subject *s = &score->subject;
    const size_t affordable = NOISY_TRANSFERS / ft_max(1, s->outlines[s->job->typical_step].count);
    return ft_min(score->options.steps, ft_min(MAX_NOISY_STEPS, ft_max(affordable, 1)));
}

/* A neighbour is a few steps that stand for any part of a long run, so a defense of the start alone is over by then.
 * `*defended` stays NULL if that leaves none. */
static ft_status defend_neighbour(ft_defense *defense, const ft_trace *open, const ft_defend_options *how,
                                  ft_defended **defended, ft_error *err) {
    bool acts = false;
    for (ft_defense_use *use = defense->uses; use < defense->uses + defense->count; use++) {
        if (use->kind == &ft_defense_front) use->kind = &ft_defense_none;
        acts |= use->kind != &ft_defense_none;
    }
    return acts ? ft_defend(open, defense, how, defended, err) : FT_OK;
}

typedef struct {
    ft_trace *trace;
    ft_analysis *analysis;
    ft_extension extension;
} neighbour;

static ft_status watch_defended(const draw *d, size_t entry, size_t run, const neighbour *n,
                                const ft_defend_options *how, ft_error *err) {
    const ft_observer observer = {
        .window_s = d->window_s, .interval_s = d->score->options.counter_interval_s, .windows = 1};
    double *row = d->cells + (entry * d->runs + run) * COLUMNS;
    ft_defense *defense;
    ft_defended *defended = NULL;
    FT_TRY(ft_defense_parse(d->entries[entry].row.defense, &defense, err));
    ft_status status = defend_neighbour(defense, n->trace, how, &defended, err);
    if (status == FT_OK) {
        const ft_trace *seen = defended ? ft_defended_trace(defended) : n->trace;
        const ft_run whole = ft_extend_run(seen, defense, defended ? ft_defended_cost(defended) : NULL, n->extension);
        row[RUN_LENGTH] = whole.log_length;
        row[RUN_VOLUME] = whole.log_volume;
        status = ft_observe(seen, observer, row + WINDOW, err);
    }
    /* These would be the replay's, and not the run's. */
    if (d->window_s == 0) row[WINDOW + FT_F_BYTES] = row[WINDOW + FT_F_DURATION] = NAN;
    ft_defended_free(defended);
    ft_defense_free(defense);
    return status;
}

static bool is_like(const ft_analysis *analysis, const ft_job *original) {
    const ft_job *job = ft_analysis_job(analysis, 0);
    return job && job->step_count > 0 && job->parallelism->strategy == original->parallelism->strategy;
}

static ft_extension extension_of(const ft_score *score, ft_variation replayed) {
    ft_variation whole = replayed;
    whole.steps = score->options.steps;
    return (ft_extension){(double)whole.steps / (double)replayed.steps,
                          ft_neighbour_length_s(&score->subject, whole) -
                              ft_neighbour_length_s(&score->subject, replayed)};
}

/* The replay goes by the analysis, which a few steps can mislead. Such a run is drawn again. The caller frees both. */
static ft_status draw_neighbour(const draw *d, size_t run, ft_random *random, neighbour *n, ft_error *err) {
    const ft_subject *s = &d->score->subject;
    for (int tries = 1;; tries++) {
        const ft_variation variation = {ft_level_factor(d->levels[SIZE][run]), ft_level_factor(d->levels[TIME][run]),
                                        d->steps, ft_random_bits(random)};
        *n = (neighbour){.extension = extension_of(d->score, variation)};
        FT_TRY(ft_make_neighbour(s, variation, &n->trace, err));
        FT_TRY(ft_analyze(n->trace, NULL, &n->analysis, err));
        if (tries == MAX_DRAWS || is_like(n->analysis, s->job)) return FT_OK;
        ft_analysis_free(n->analysis);
        ft_trace_free(n->trace);
    }
}

static ft_status watch_neighbour(void *context, size_t run, ft_error *err) {
    const draw *d = context;
    const ft_subject *s = &d->score->subject;
    ft_random random = ft_random_fork(d->seed, run);
    neighbour n;
    ft_status status = draw_neighbour(d, run, &random, &n, err);

    /* The links must carry the largest neighbour at the fastest pace. */
    const double headroom = ft_level_factor(FT_LEVELS - 1) * (1 + FT_WOBBLE) / (ft_level_factor(0) * (1 - FT_WOBBLE));
    const ft_defend_options how = {.size = sizeof how,
                                   .analysis = n.analysis,
                                   .seed = ft_random_bits(&random),
                                   .link_bits_each_s = headroom * s->peak_bits_each_s};
    for (size_t entry = 0; entry < d->count && status == FT_OK; entry++) {
        ft_error *refusal = &d->refusals[entry * d->runs + run];
        if (*d->entries[entry].failure) continue;
        if (watch_defended(d, entry, run, &n, &how, refusal) == FT_ERR_MEMORY) status = ft_out_of_memory(err);
    }
    ft_analysis_free(n.analysis);
    ft_trace_free(n.trace);
    return status;
}

/* Why the entry has no bits, or NULL. */
static const char *obstacle(const draw *d, size_t entry, ft_arena *arena) {
    if (*d->entries[entry].failure) return "the defense was not scored";
    for (const ft_error *e = d->refusals + entry * d->runs; e < d->refusals + (entry + 1) * d->runs; e++)
        if (e->code != FT_OK) return ft_arena_print(arena, "for a neighbouring job: %s", e->message);
    return NULL;
}

static ft_status measure_draw(const draw *d, ft_entry *entries, ft_arena *arena, ft_error *err) {
    uint32_t *run_of = FT_NEW(arena, uint32_t, d->runs);
    for (uint32_t run = 0; run < d->runs; run++) run_of[run] = run;
    ft_run_labels labels[SECRETS];
    for (size_t i = 0; i < SECRETS; i++)
        labels[i] = (ft_run_labels){d->runs, d->runs, FT_LEVELS, 0, d->levels[i], run_of};

    FT_LIST(ft_measurement) measurements = {0};
    FT_LIST(ft_estimate *) answers = {0};
    for (size_t entry = 0; entry < d->count; entry++) {
        ft_score_row *row = &entries[entry].row;
        ft_estimate *const bits[] = {&row->window.size, &row->window.step_time, &row->run.size, &row->run.step_time};
        const char *reason = obstacle(d, entry, arena);
        for (size_t i = 0; i < FT_COUNT(bits); i++) {
            *bits[i] = (ft_estimate){NAN, NAN, NAN, reason};
            if (reason || (d->window_s == 0 && i < SECRETS)) continue;
            const size_t first = i < SECRETS ? WINDOW : 0;
            const ft_features features = {d->cells + entry * d->runs * COLUMNS + first, COLUMNS, COLUMNS - first, 0};
            FT_PUSH(arena, measurements,
                    (ft_measurement){.labels = &labels[i % SECRETS], .features = features, .seed = d->seed});
            FT_PUSH(arena, answers, bits[i]);
        }
    }
    FT_TRY(ft_run_tasks(ft_measure_task, measurements.at, measurements.count, d->score->options.threads, err));
    for (size_t i = 0; i < answers.count; i++) *answers.at[i] = measurements.at[i].leak.bits;
    return FT_OK;
}

static ft_status measure(ft_score *score, ft_entry *entries, size_t count, size_t steps, double window_s, uint64_t seed,
                         ft_error *err) {
    ft_arena *arena = &score->arena;
    const size_t runs = score->options.runs;
    const draw d = {.score = score,
                    .entries = entries,
                    .count = count,
                    .runs = runs,
                    .steps = steps,
                    .window_s = window_s,
                    .seed = seed,
                    .levels = {FT_NEW(arena, uint8_t, runs), FT_NEW(arena, uint8_t, runs)},
                    .cells = FT_NEW(arena, double, (count * runs * COLUMNS)),
                    .refusals = FT_NEW(arena, ft_error, count * runs)};
    for (size_t run = 0; run < runs; run++) {
        d.levels[SIZE][run] = (uint8_t)(run % FT_LEVELS);
        d.levels[TIME][run] = (uint8_t)(run / FT_LEVELS % FT_LEVELS);
    }
    FT_TRY(ft_run_tasks(watch_neighbour, (void *)&d, runs, score->options.threads, err));
    return measure_draw(&d, entries, arena, err);
}

static void keep_greater(ft_estimate *bits, ft_estimate other) {
    if (other.value > bits->value) *bits = other;
}

/* Noise averages out. So where a defense adds some, the observer of the run is also shown a longer replay, whole. */
static ft_status measure_noisy(ft_score *score, ft_entry *entries, size_t count, uint64_t seed, ft_error *err) {
    FT_LIST(ft_entry) copies = {0};
    FT_LIST(ft_score_row *) rows = {0};
    for (ft_entry *entry = entries; entry < entries + count; entry++) {
        ft_defense *defense;
        FT_TRY(ft_defense_parse(entry->row.defense, &defense, err));
        const bool noisy = ft_adds_noise(defense);
        ft_defense_free(defense);
        if (!noisy || entry->row.run.size.reason) continue;
        FT_PUSH(&score->arena, copies, *entry);
        FT_PUSH(&score->arena, rows, &entry->row);
    }
    if (copies.count) FT_TRY(measure(score, copies.at, copies.count, noisy_steps(score), 0, seed, err));
    for (size_t i = 0; i < rows.count; i++) {
        keep_greater(&rows.at[i]->run.size, copies.at[i].row.run.size);
        keep_greater(&rows.at[i]->run.step_time, copies.at[i].row.run.step_time);
    }
    return FT_OK;
}

ft_status ft_measure_entries(ft_score *score, ft_entry *entries, size_t count, double window_s, uint64_t seed,
                             ft_error *err) {
    FT_TRY(measure(score, entries, count, ft_neighbour_steps(&score->subject, window_s), window_s, seed, err));
    return measure_noisy(score, entries, count, seed, err);
}
