#include "analysis/steps/spectrum.h"

#include "base/stats.h"

#include <fftw3.h>
#include <pthread.h>
#include <stdlib.h>

/* `slope` holds where whole-bin rates start and stop. */
static void spread(const ft_series *series, double *slope, ft_link_transfers transfers) {
    const double last = (double)series->count - 1, origin = series->origin, bins_a_second = 1 / series->width;
    FT_EACH (transfer, transfers) {
        const double start = (transfer->start_s - origin) * bins_a_second,
                     end = (transfer->end_s - origin) * bins_a_second;
        const ptrdiff_t head = (ptrdiff_t)ft_lower(ft_higher(start, 0), last),
                        tail = (ptrdiff_t)ft_lower(ft_higher(end, 0), last);
        if (head == tail) {
            series->value[head] += transfer->bytes;
            continue;
        }
        const double rate = transfer->bytes / (end - start);
        series->value[head] += rate * ((double)head + 1 - start);
        series->value[tail] += rate * (end - (double)tail);
        slope[head + 1] += rate;
        slope[tail] -= rate;
    }
}

ft_series ft_series_of(ft_view view, ft_range starts, ft_range span, size_t bins, ft_arena *arena) {
    ft_series series = {FT_NEW(arena, double, bins), bins, span.low, fmax(span.high - span.low, 1e-9) / (double)bins};
    double rate = 0, *slope = FT_NEW(arena, double, bins);
    FT_EACH (link, view) spread(&series, slope, ft_transfers_between((*link)->data, starts.low, starts.high));
    for (size_t i = 0; i < bins; i++) series.value[i] += ft_higher(rate += slope[i], 0);
    return series;
}

struct ft_plans {
    pthread_mutex_t lock;
    fftw_plan by_octave[2][8 * sizeof(int)]; /* forward and back, for lengths that are powers of two */
};

ft_plans *ft_plans_new(void) {
    ft_plans *plans = malloc(sizeof *plans);
    if (plans) *plans = (ft_plans){.lock = PTHREAD_MUTEX_INITIALIZER};
    return plans;
}

void ft_plans_free(ft_plans *plans) {
    if (!plans) return;
    for (size_t way = 0; way < FT_COUNT(plans->by_octave); way++)
        for (size_t i = 0; i < FT_COUNT(plans->by_octave[way]); i++)
            if (plans->by_octave[way][i]) fftw_destroy_plan(plans->by_octave[way][i]);
    pthread_mutex_destroy(&plans->lock);
    free(plans);
}

/* The flags keep the plan, and so the rounding, the same in each run and for any array. */
static fftw_plan make_plan(double *from, double *to, size_t count, fftw_r2r_kind kind) {
    fftw_make_planner_thread_safe();
    return fftw_plan_r2r_1d((int)count, from, to, kind, FFTW_ESTIMATE | FFTW_UNALIGNED | FFTW_DESTROY_INPUT);
}

/* A real transform in FFTW's half-complex order. It spoils `from`. */
static void transform(double *from, double *to, size_t count, fftw_r2r_kind kind, ft_plans *plans,
                      const ft_arena *arena) {
    if (!plans || (count & (count - 1))) {
        fftw_plan plan = ft_arena_require(arena, make_plan(from, to, count, kind));
        fftw_execute(plan);
        fftw_destroy_plan(plan);
        return;
    }
    fftw_plan *kept = &plans->by_octave[kind == FFTW_HC2R][__builtin_ctzll(count)];
    pthread_mutex_lock(&plans->lock);
    fftw_plan plan = *kept ? *kept : (*kept = make_plan(from, to, count, kind));
    pthread_mutex_unlock(&plans->lock);
    fftw_execute_r2r(ft_arena_require(arena, plan), from, to);
}

ft_spectrum ft_spectrum_with(const ft_series *series, ft_plans *plans, ft_arena *arena) {
    size_t n = series->count, padded = 2 * n; /* zeros keep the correlation from wrapping round */
    double sum = 0, total = 0, *work = FT_NEW(arena, double, padded), *power = FT_NEW(arena, double, n);
    double *waves = FT_ROOM(arena, double, padded);
    for (size_t i = 0; i < n; i++) sum += series->value[i];
    for (size_t i = 0; i < n; i++) work[i] = series->value[i] - sum / (double)n;

    transform(work, waves, padded, FFTW_R2HC, plans, arena);
    waves[0] = 0;
    waves[n] *= waves[n];
    for (size_t k = 1; k < n; k++) {
        total += waves[k] = power[k] = waves[k] * waves[k] + waves[padded - k] * waves[padded - k];
        waves[padded - k] = 0;
    }
    transform(waves, work, padded, FFTW_HC2R, plans, arena);

    for (size_t i = n; total > 0 && i--;) {
        power[i] /= total;
        work[i] /= work[0];
    }
    return (ft_spectrum){.power = {power, n, 0, 1 / (series->width * (double)padded)},
                         .correlation = {work, n, 0, series->width}};
}

size_t ft_series_peaks(const ft_series *series, double from, double to, double *peaks, size_t most, ft_arena *arena) {
    const double *v = series->value;
    ft_ranked *found = FT_ROOM(arena, ft_ranked, most + 1);
    size_t count = 0;
    for (uint32_t i = (uint32_t)ft_lower(ft_higher((from - series->origin) / series->width, 1), (double)series->count);
         i + 1 < series->count; i++) {
        const double at = series->origin + i * series->width, least = count < most ? 0 : found[most - 1].key;
        if (at > to) break;
        if (!(v[i] > least && v[i] > v[i - 1] && v[i] >= v[i + 1] && at >= from)) continue;
        size_t k = count;
        for (; k > 0 && v[i] > found[k - 1].key; k--) found[k] = found[k - 1];
        found[k] = (ft_ranked){v[i], i};
        count = ft_min(count + 1, most);
    }
    for (size_t k = 0; k < count; k++) { /* the top of the parabola through the peak and its neighbours */
        size_t i = found[k].index;
        double shift = (v[i - 1] - v[i + 1]) / (2 * (v[i - 1] - 2 * v[i] + v[i + 1]));
        peaks[k] = series->origin + ((double)i + shift) * series->width;
    }
    return count;
}
