/* What each defense leaks about size and step time, over runs of neighbouring jobs.
 *
 * Every neighbour meets the same parameters and the same links, so that neither gives it away. */
#include "leakage/score/prior.h"

#include "base/parallel.h"
#include "base/stats.h"
#include "leakage/observe.h"
#include "leakage/score/run.h"

/* A row holds the run's length and volume, and then the features of one window. A window is too short for
 * ft_analyze(), which only the verdicts use. */
enum { RUN_LENGTH, RUN_VOLUME, WINDOW, COLUMNS = WINDOW + FT_FEATURE_COUNT };
enum { MAX_DRAWS = 4, SPARE_STEPS = 2, NOISY_TRANSFERS = 12000, MAX_NOISY_STEPS = 250 };

/* One draw of neighbours, under each of some defenses. */
typedef struct {
    ft_score *score;
    FT_LIST(ft_entry *) entries;
    size_t steps;    /* that are replayed */
    double window_s; /* 0 for all of them */
    uint64_t seed;
    size_t runs;
    ft_run_labels labels[FT_SECRETS];
    double *cells;      /* by entry, then run */
    ft_error *refusals; /* likewise */
} draw;

size_t ft_neighbour_steps(const ft_subject *s, double window_s) {
    return (size_t)lround(window_s / s->period_s / ft_level_factor(0)) + SPARE_STEPS;
}

void ft_label_neighbours(size_t runs, ft_run_labels labels[FT_SECRETS], ft_arena *arena) {
    uint32_t *run_of = FT_NEW(arena, uint32_t, runs);
    uint8_t *size = FT_NEW(arena, uint8_t, runs), *time = FT_NEW(arena, uint8_t, runs);
    for (uint32_t run = 0; run < runs; run++) {
        run_of[run] = run;
        size[run] = (uint8_t)(run % FT_LEVELS);
        time[run] = (uint8_t)(run / FT_LEVELS % FT_LEVELS);
    }
    labels[FT_SECRET_SIZE] = (ft_run_labels){runs, runs, FT_LEVELS, 0, size, run_of};
    labels[FT_SECRET_TIME] = (ft_run_labels){runs, runs, FT_LEVELS, 0, time, run_of};
}

ft_status ft_answer_queries(ft_score *score, ft_bit_queries queries, uint64_t seed, ft_error *err) {
    ft_measurement *found = FT_NEW(&score->arena, ft_measurement, queries.count);
    for (size_t i = 0; i < queries.count; i++)
        found[i] = (ft_measurement){queries.at[i].labels, queries.at[i].features, seed, .quick = true};
    FT_TRY(ft_run_tasks(ft_measure_task, found, queries.count, score->options.threads, err));
    for (size_t i = 0; i < queries.count; i++)
        if (!(queries.at[i].bits->value > found[i].leak.bits.value)) *queries.at[i].bits = found[i].leak.bits;
    return FT_OK;
}

static ft_extension extension_of(const ft_score *score, ft_variation replayed) {
    ft_variation whole = replayed;
    whole.steps = score->options.steps;
    return (ft_extension){(double)whole.steps / (double)replayed.steps,
                          ft_neighbour_length_s(&score->stand_in, whole) -
                              ft_neighbour_length_s(&score->stand_in, replayed)};
}

static ft_status observe_defended(const draw *d, const ft_neighbour_job *job, ft_extension extension,
                                  const ft_defense *defense, uint64_t seed, double *row, ft_error *err) {
    const ft_observer observer = {.window_s = d->window_s,
                                  .interval_s = d->score->options.counter_interval_s,
                                  .windows = 1,
                                  .per_port = d->score->options.port_counters};
    ft_defended *defended;
    FT_TRY(ft_defend_neighbour(&d->score->stand_in, job, defense, seed, &defended, err));
    const ft_trace *seen = defended ? ft_defended_trace(defended) : job->trace;
    const ft_run whole = ft_extend_run(seen, defense, defended ? ft_defended_cost(defended) : NULL, extension);
    row[RUN_LENGTH] = whole.log_length;
    row[RUN_VOLUME] = whole.log_volume;
    const ft_status status = ft_observe(seen, observer, row + WINDOW, err);
    /* These would be the replay's, and not the run's. */
    if (d->window_s == 0) row[WINDOW + FT_F_BYTES] = row[WINDOW + FT_F_DURATION] = NAN;
    ft_defended_free(defended);
    return status;
}

static bool is_like(const ft_analysis *analysis, const ft_job *original) {
    const ft_job *job = ft_analysis_job(analysis, 0);
    return job && job->step_count > 0 && job->parallelism->strategy == original->parallelism->strategy;
}

/* The replay goes by the analysis, which a few steps can mislead. Such a run is drawn again. */
static ft_status draw_neighbour(const draw *d, size_t run, ft_random *random, ft_neighbour_job *job, ft_error *err) {
    const ft_subject *s = &d->score->stand_in;
    for (int tries = 1;; tries++) {
        const double size = ft_wobbled(ft_level_factor(d->labels[FT_SECRET_SIZE].secret[run]), random);
        const double time = ft_wobbled(ft_level_factor(d->labels[FT_SECRET_TIME].secret[run]), random);
        FT_TRY(ft_make_neighbour(s, (ft_variation){size, time, d->steps, ft_random_bits(random)}, job, err));
        if (tries == MAX_DRAWS || is_like(job->analysis, s->job)) return FT_OK;
        ft_neighbour_clear(job);
    }
}

static ft_status observe_neighbour(void *context, size_t run, ft_error *err) {
    const draw *d = context;
    ft_random random = ft_random_fork(d->seed, run);
    ft_neighbour_job job;
    ft_status status = draw_neighbour(d, run, &random, &job, err);
    const ft_extension extension = extension_of(d->score, job.variation);
    const uint64_t seed = ft_random_bits(&random);
    for (size_t i = 0; i < d->entries.count && status == FT_OK; i++) {
        const size_t row = i * d->runs + run;
        if (observe_defended(d, &job, extension, &d->entries.at[i]->defense, seed, d->cells + row * COLUMNS,
                             &d->refusals[row]) == FT_ERR_MEMORY)
            status = ft_fail(err, FT_ERR_MEMORY, "%s", d->refusals[row].message);
    }
    ft_neighbour_clear(&job);
    return status;
}

static ft_status observe_neighbours(draw *d, ft_error *err) {
    ft_arena *arena = &d->score->arena;
    d->runs = d->score->options.runs;
    d->cells = FT_NEW(arena, double, (d->entries.count * d->runs * COLUMNS));
    d->refusals = FT_NEW(arena, ft_error, d->entries.count * d->runs);
    ft_label_neighbours(d->runs, d->labels, arena);
    const uint32_t threads = ft_replay_threads(d->score, ft_neighbour_transfers(&d->score->stand_in, d->steps));
    return d->entries.count ? ft_run_tasks(observe_neighbour, d, d->runs, threads, err) : FT_OK;
}

static const ft_error *refusal_of(const draw *d, size_t entry) {
    for (const ft_error *e = d->refusals + entry * d->runs; e < d->refusals + (entry + 1) * d->runs; e++)
        if (e->code != FT_OK) return e;
    return NULL;
}

/* Raises the window's bits or the run's to what the draw shows. Bits that are nearly all of a secret stay. */
static ft_status measure_draw(const draw *d, bool whole_run, ft_error *err) {
    const size_t first = whole_run ? 0 : WINDOW;
    ft_bit_queries queries = {0};
    for (size_t i = 0; i < d->entries.count; i++) {
        if (refusal_of(d, i)) continue;
        ft_score_bits *both = whole_run ? &d->entries.at[i]->row.run : &d->entries.at[i]->row.window;
        ft_estimate *const bits[FT_SECRETS] = {[FT_SECRET_SIZE] = &both->size, [FT_SECRET_TIME] = &both->step_time};
        const ft_features features = {d->cells + i * d->runs * COLUMNS + first, COLUMNS, COLUMNS - first, 0};
        for (size_t secret = 0; secret < FT_SECRETS; secret++)
            if (!ft_leaks_nearly_all(*bits[secret]))
                FT_PUSH(&d->score->arena, queries, (ft_bit_query){&d->labels[secret], features, bits[secret]});
    }
    return ft_answer_queries(d->score, queries, d->seed, err);
}

void ft_set_bits(ft_score_row *row, double value, const char *reason) {
    const ft_estimate bits = {value, value, value, reason};
    row->window = row->run = (ft_score_bits){bits, bits};
}

/* Noise averages out. So where a defense adds some, the observer of the run is also shown a longer replay, whole. */
static ft_status measure_noisy(const draw *shorter, ft_error *err) {
    ft_score *score = shorter->score;
    const size_t steps = ft_affordable_steps(&score->stand_in, NOISY_TRANSFERS, MAX_NOISY_STEPS);
    draw d = {score, .steps = ft_min(score->options.steps, steps), .seed = shorter->seed};
    FT_EACH (entry, shorter->entries) {
        const ft_score_bits bits = (*entry)->row.run;
        if (ft_adds_noise(&(*entry)->defense) && !bits.size.reason &&
            !(ft_leaks_nearly_all(bits.size) && ft_leaks_nearly_all(bits.step_time)))
            FT_PUSH(&score->arena, d.entries, *entry);
    }
    FT_TRY(observe_neighbours(&d, err));
    return measure_draw(&d, true, err);
}

ft_status ft_measure_entries(ft_score *score, ft_entry *entries, size_t count, double window_s, uint64_t seed,
                             ft_error *err) {
    draw d = {score, .steps = ft_neighbour_steps(&score->subject, window_s), .window_s = window_s, .seed = seed};
    for (ft_entry *entry = entries; entry < entries + count; entry++) {
        ft_set_bits(&entry->row, NAN, *entry->failure ? "the defense was not scored" : NULL);
        if (!*entry->failure && !ft_is_timetable(entry)) FT_PUSH(&score->arena, d.entries, entry);
    }
    FT_TRY(observe_neighbours(&d, err));
    FT_TRY(measure_draw(&d, false, err));
    for (size_t i = 0; i < d.entries.count; i++) {
        ft_score_row *row = &d.entries.at[i]->row;
        if (refusal_of(&d, i)) ft_set_bits(row, NAN, ft_neighbour_refusal(refusal_of(&d, i), &score->arena));
        row->run = row->window; /* an observer of the run sees that window too */
    }
    FT_TRY(measure_draw(&d, true, err));
    FT_TRY(measure_noisy(&d, err));
    return ft_measure_lengths(score, entries, count, seed, err);
}
