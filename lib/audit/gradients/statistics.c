/* The numbers that are reported for each worker in each step. */
#include "audit/gradients/statistics.h"

#include "base/stats.h"

static const double Z_95 = 1.96;

/* A gradient with a larger error, beside its own norm and beside a typical one, is not reported. */
static const double LARGEST_ERROR = 0.25;

double *ft_unknown_series(size_t count, ft_arena *arena) {
    double *values = FT_ROOM(arena, double, count);
    for (size_t i = 0; i < count; i++) values[i] = NAN;
    return values;
}

/* Rounding errors are many and small, so their norm hardly varies. It bounds the error in the gradient's norm. */
double ft_norm_error(const ft_moments *m, size_t w) {
    const double norm = ft_norm(m, w);
    return sqrt(m->of[w].rounding) + (norm > 0 ? Z_95 * sqrt(m->of[w].sketch_variance) / (2 * norm) : 0);
}

double ft_krum_score(const ft_moments *m, size_t w, ft_arena *scratch) {
    const struct ft_arena_piece *mark = scratch->last;
    double *distances = FT_ROOM(scratch, double, m->workers), score = 0;
    for (size_t other = 0; other < m->workers; other++) distances[other] = ft_squared_distance(m, w, other);
    ft_sort(distances, m->workers);
    for (size_t i = 1; i + ft_krum_tolerance(m->workers) + 2 <= m->workers; i++) score += distances[i];
    ft_arena_release(scratch, mark);
    return score;
}

static double typical_norm(const ft_moments *m, ft_arena *scratch) {
    const struct ft_arena_piece *mark = scratch->last;
    double *norms = FT_ROOM(scratch, double, m->workers);
    for (size_t w = 0; w < m->workers; w++) norms[w] = ft_norm(m, w);
    ft_sort(norms, m->workers);
    const double typical = norms[m->workers / 2];
    ft_arena_release(scratch, mark);
    return typical;
}

static bool is_measurable(const ft_moments *m, size_t w, double typical) {
    return ft_is_all_finite(m, w) && ft_norm_error(m, w) <= LARGEST_ERROR * fmax(ft_norm(m, w), typical);
}

bool ft_is_comparable(const ft_moments *m, ft_arena *scratch) {
    const double typical = typical_norm(m, scratch);
    for (size_t w = 0; w < m->workers; w++)
        if (!is_measurable(m, w, typical)) return false;
    return true;
}

static double cosine_to_median(const ft_moments *m, size_t w) {
    const size_t median = m->workers + FT_MEDIAN_VECTOR;
    const double own = ft_sample_product(m, w, w), centre = ft_sample_product(m, median, median);
    return own > 0 && centre > 0 ? ft_cosine(ft_sample_product(m, w, median), own, centre) : NAN;
}

typedef struct {
    double *norms, *errors, *cosines, *scores, *nans, *infinities;
} worker_series;

static void measure_step(const ft_moments *m, size_t step, const worker_series *series, ft_arena *scratch) {
    const double typical = typical_norm(m, scratch);
    const bool compares = m->workers >= 3 && ft_is_comparable(m, scratch);
    for (size_t w = 0; w < m->workers; w++) {
        const worker_series *s = &series[w];
        s->nans[step] = m->of[w].nans;
        s->infinities[step] = m->of[w].infinities;
        if (!is_measurable(m, w, typical)) continue;
        s->norms[step] = ft_norm(m, w);
        s->errors[step] = ft_norm_error(m, w);
        if (!compares) continue;
        s->cosines[step] = cosine_to_median(m, w);
        s->scores[step] = ft_krum_score(m, w, scratch);
    }
}

void ft_measure_workers(const ft_step_moments *steps, ft_gradient_worker *workers, ft_arena *arena) {
    worker_series *series = FT_NEW(arena, worker_series, steps->workers);
    for (size_t w = 0; w < steps->workers; w++) {
        workers[w].norms = series[w].norms = ft_unknown_series(steps->count, arena);
        workers[w].norm_errors = series[w].errors = ft_unknown_series(steps->count, arena);
        workers[w].cosines = series[w].cosines = ft_unknown_series(steps->count, arena);
        workers[w].krum_scores = series[w].scores = ft_unknown_series(steps->count, arena);
        workers[w].nans = series[w].nans = ft_unknown_series(steps->count, arena);
        workers[w].infinities = series[w].infinities = ft_unknown_series(steps->count, arena);
    }
    for (size_t step = 0; step < steps->count; step++)
        if (steps->at[step]) measure_step(steps->at[step], step, series, arena);
}
