/* What a timetable tells: in a window by its rate, and over a run by its length too.
 *
 * The length mixes size and step time, and
 * attackers need hundreds of runs to tell the two apart. So one neighbour is replayed for each cell of the prior, to
 * find by how much the defense stretches a run, and the runs that the attackers see are interpolated from that grid.
 *
 * All cells replay the same steps. Steps of its own would give each cell a stretch of its own by chance, and the
 * attackers would take that for a leak. */
#include "leakage/score/prior.h"

#include "base/parallel.h"
#include "base/stats.h"
#include "leakage/score/run.h"

enum { LOG_LENGTH, LOG_RATE, COLUMNS };
enum { RUNS_FOR_EACH_NEIGHBOUR = 8, MAX_RUNS = 2000, REPLAYED_TRANSFERS = 4000, MIN_STEPS = 8, MAX_STEPS = 40 };

typedef struct {
    double log_stretch; /* the defended length over the undefended one */
    double bits_each_s; /* of the timetable */
    ft_error refusal;
} cell;

typedef struct {
    ft_entry *entry;
    cell cells[FT_LEVELS][FT_LEVELS]; /* by size, then time */
} grid;

typedef struct {
    const ft_subject *subject;
    FT_LIST(grid) grids;
    size_t steps; /* that are replayed */
    uint64_t seed;
} grid_set;

static ft_status replay_cell(void *context, size_t index, ft_error *err) {
    const grid_set *set = context;
    const size_t size = index % FT_LEVELS, time = index / FT_LEVELS;
    const ft_variation variation = {ft_level_factor(size), ft_level_factor(time), set->steps, set->seed};
    ft_neighbour_job job;
    ft_status status = ft_make_neighbour(set->subject, variation, &job, err);
    for (grid *g = set->grids.at; status == FT_OK && g < set->grids.at + set->grids.count; g++) {
        cell *c = &g->cells[size][time];
        ft_defended *defended;
        if (ft_defend_neighbour(set->subject, &job, &g->entry->defense, set->seed, &defended, &c->refusal) ==
            FT_ERR_MEMORY)
            status = ft_fail(err, FT_ERR_MEMORY, "%s", c->refusal.message);
        if (!defended) continue;
        const ft_defense_cost *cost = ft_defended_cost(defended);
        const double held_s = cost->duration_after_s - cost->duration_before_s;
        c->log_stretch = log1p(held_s / ft_neighbour_length_s(set->subject, variation));
        c->bits_each_s = cost->needed_bits_each_s;
        ft_defended_free(defended);
    }
    ft_neighbour_clear(&job);
    return status;
}

/* The level under a factor, and how far the factor lies towards the next. Past the outer levels the line goes on. */
static size_t level_below(double factor, double *share) {
    const double level = log(factor / ft_level_factor(0)) / log(ft_level_factor(1) / ft_level_factor(0));
    const double below = fmax(0, fmin(floor(level), FT_LEVELS - 2));
    *share = level - below;
    return (size_t)below;
}

/* Bilinear in the logarithms. */
static double stretch_at(const grid *g, double size, double time) {
    double x, y;
    const size_t i = level_below(size, &x), k = level_below(time, &y);
    return exp((1 - x) * ((1 - y) * g->cells[i][k].log_stretch + y * g->cells[i][k + 1].log_stretch) +
               x * ((1 - y) * g->cells[i + 1][k].log_stretch + y * g->cells[i + 1][k + 1].log_stretch));
}

/* The mean and the deviation of the length of `steps` of the job's steps, drawn at random. */
typedef struct {
    double mean_s, deviation_s;
} run_length;

static run_length undefended_length(const ft_job *job, double steps) {
    double mean_s = 0, squares = 0;
    for (size_t i = 0; i < job->step_count; i++) {
        const double length_s = ft_job_step(job, i)->end_s - ft_job_step(job, i)->start_s;
        mean_s += length_s / (double)job->step_count;
        squares += length_s * length_s / (double)job->step_count;
    }
    return (run_length){steps * mean_s, sqrt(steps * fmax(0, squares - mean_s * mean_s))};
}

static ft_features draw_runs(const grid *g, const ft_run_labels labels[FT_SECRETS], run_length open, uint64_t seed,
                             ft_arena *arena) {
    double *rows = FT_NEW(arena, double, (labels->runs * COLUMNS));
    const double round_s = ft_round_s(&g->entry->defense);
    ft_random random = ft_random_fork(seed, FT_CELLS);
    for (size_t run = 0; run < labels->runs; run++) {
        const size_t i = labels[FT_SECRET_SIZE].secret[run], k = labels[FT_SECRET_TIME].secret[run];
        const double size = ft_wobbled(ft_level_factor(i), &random);
        const double time = ft_wobbled(ft_level_factor(k), &random);
        const double luck = exp(open.deviation_s / open.mean_s * ft_random_normal(&random));
        const double length_s = time * open.mean_s * luck * stretch_at(g, size, time);
        rows[run * COLUMNS + LOG_LENGTH] = log(round_s > 0 ? round_s * ceil(length_s / round_s) : length_s);
        rows[run * COLUMNS + LOG_RATE] = log(g->cells[i][k].bits_each_s);
    }
    return (ft_features){rows, COLUMNS, COLUMNS, 0};
}

static const char *refusal_in(const grid *g, ft_arena *arena) {
    for (size_t index = 0; index < FT_CELLS; index++) {
        const ft_error *refusal = &g->cells[index % FT_LEVELS][index / FT_LEVELS].refusal;
        if (refusal->code != FT_OK) return ft_neighbour_refusal(refusal, arena);
    }
    return NULL;
}

ft_status ft_measure_lengths(ft_score *score, ft_entry *entries, size_t count, uint64_t seed, ft_error *err) {
    const ft_subject *s = &score->stand_in;
    ft_arena *arena = &score->arena;
    grid_set set = {s, .steps = ft_max(MIN_STEPS, ft_affordable_steps(s, REPLAYED_TRANSFERS, MAX_STEPS)), .seed = seed};
    for (ft_entry *entry = entries; entry < entries + count; entry++)
        if (ft_is_timetable(entry)) FT_PUSH(arena, set.grids, (grid){.entry = entry});
    if (set.grids.count == 0) return FT_OK;
    FT_TRY(
        ft_run_tasks(replay_cell, &set, FT_CELLS, ft_replay_threads(score, ft_neighbour_transfers(s, set.steps)), err));

    ft_run_labels labels[FT_SECRETS];
    ft_label_neighbours(ft_min(RUNS_FOR_EACH_NEIGHBOUR * (size_t)score->options.runs, MAX_RUNS), labels, arena);
    const run_length open = undefended_length(s->job, (double)score->options.steps);
    ft_bit_queries queries = {0};
    FT_EACH (g, set.grids) {
        ft_score_row *row = &g->entry->row;
        const char *reason = refusal_in(g, arena);
        ft_set_bits(row, reason ? NAN : 0, reason);
        if (reason) continue;
        const ft_features run = draw_runs(g, labels, open, seed, arena), window = {run.cells + LOG_RATE, COLUMNS, 1, 0};
        FT_PUSH(arena, queries, (ft_bit_query){&labels[FT_SECRET_SIZE], run, &row->run.size});
        FT_PUSH(arena, queries, (ft_bit_query){&labels[FT_SECRET_TIME], run, &row->run.step_time});
        if (row->window_cap_bits == 0) continue; /* every neighbour has the same rate */
        FT_PUSH(arena, queries, (ft_bit_query){&labels[FT_SECRET_SIZE], window, &row->window.size});
        FT_PUSH(arena, queries, (ft_bit_query){&labels[FT_SECRET_TIME], window, &row->window.step_time});
    }
    return ft_answer_queries(score, queries, seed, err);
}
