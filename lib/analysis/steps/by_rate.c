/* When counters or samples are too coarse to show pauses, the rate may still rise and fall once a step. */
#include "analysis/steps/cadence.h"

enum { MAX_BINS = 1 << 16, MIN_STEPS = 8 };

/* The lag that correlates best, if it does so far better than noise would. It may span several steps. */
static double best_lag(const ft_series *correlation, double *score, ft_arena *scratch) {
    const double *r = correlation->value;
    size_t trough = 1;
    while (trough < correlation->count && r[trough] > 0) trough++;
    double lag_s, span_s = correlation->width * (double)correlation->count;
    if (!ft_series_peaks(correlation, (double)trough * correlation->width, span_s / MIN_STEPS, &lag_s, 1, scratch))
        return NAN;
    *score = r[lround(lag_s / correlation->width)];
    return *score > fmax(0.25, 5 / sqrt((double)correlation->count)) ? lag_s : NAN;
}

/* If the lag holds m steps, only every m-th of its harmonics has power. */
static double find_period(const ft_spectrum *spectrum, double *score, ft_arena *scratch) {
    double lag_s = best_lag(&spectrum->correlation, score, scratch);
    if (isnan(lag_s)) return NAN;
    const ft_series *power = &spectrum->power;
    double noise = ft_median(FT_COPY(scratch, power->value, power->count), power->count), total = 0;
    size_t harmonics = (size_t)(lag_s * power->width * (double)power->count);
    double *lines = FT_NEW(scratch, double, harmonics + 2);
    for (size_t i = 0; i < power->count; i++) {
        double harmonic = (double)i * power->width * lag_s, excess = fmax(0, power->value[i] - 4 * noise);
        if (harmonic > 0.5) lines[lround(harmonic)] += excess, total += excess;
    }
    for (size_t steps = harmonics; steps > 1; steps--) {
        double own = 0;
        for (size_t k = steps; k <= harmonics; k += steps) own += lines[k];
        if (own > 0.7 * total) return lag_s / (double)steps;
    }
    return lag_s;
}

/* The series' component at the period, over a few periods around `at`. Its angle says where the rate is lowest. */
static double next_trough(const ft_series *rate, double at, double period) {
    double real = 0, imaginary = 0, reach = 2 * period;
    for (size_t i = (size_t)fmax(0, at - reach); i < rate->count && (double)i < at + reach; i++) {
        double offset = (double)i + 0.5 - at, weight = rate->value[i] * (1 + cos(M_PI * offset / reach));
        real -= weight * cos(2 * M_PI * offset / period);
        imaginary -= weight * sin(2 * M_PI * offset / period);
    }
    return at + atan2(imaginary, real) / (2 * M_PI) * period;
}

ft_step_spans ft_steps_by_rate(ft_view view, ft_range starts, double resolution_s, double *score, ft_arena *arena,
                               ft_arena *scratch) {
    ft_step_spans steps = {0}, all = {0};
    double from_s = starts.low, span_s = starts.high - from_s;
    size_t bins = (size_t)fmin(span_s / resolution_s + 1.5, MAX_BINS);
    double width_s = fmax(resolution_s, span_s / (MAX_BINS - 1));
    ft_series rate =
        ft_series_of(view, FT_ALL_TIME, (ft_range){from_s, from_s + (double)bins * width_s}, bins, scratch);
    ft_spectrum spectrum = ft_spectrum_of(&rate, scratch);
    double period = find_period(&spectrum, score, scratch) / rate.width;
    if (!(period >= 2)) return steps;

    const ft_events events = ft_view_events(view, -INFINITY, INFINITY, scratch);
    size_t next = 0;
    for (double at = next_trough(&rate, period / 2, period); at + period <= (double)bins;) {
        double end = next_trough(&rate, at + period, period);
        ft_step_span step = {.start_s = from_s + at * rate.width, .end_s = from_s + end * rate.width};
        step.active_s = step.start_s;
        step.until_s = step.end_s;
        for (; next < events.count && events.at[next].transfer.start_s < step.end_s; next++)
            if (events.at[next].transfer.start_s >= step.start_s) step.bytes += events.at[next].transfer.bytes;
        if (step.bytes > 0) FT_PUSH(scratch, all, step);
        at = end;
    }
    double *bytes = FT_NEW(scratch, double, all.count);
    for (size_t i = 0; i < all.count; i++) bytes[i] = all.at[i].bytes;
    double usual = ft_median(bytes, all.count);
    FT_EACH (step, all)
        if (ft_likeness(step->bytes, usual) > 0.3) FT_PUSH(arena, steps, *step);
    return steps;
}
