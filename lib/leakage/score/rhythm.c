/* Two attackers that look for a period: the strongest line of a spectrum, and folding. */
#include "leakage/score/battery.h"

#include "base/stats.h"

enum { OVERSAMPLING = 2 /* of ft_spectrum */, MIN_CYCLES = 3, HARMONICS = 4, MARGIN = 16, MAX_SAMPLES = 256 };
enum { SIDE_LOBES = 3 * OVERSAMPLING };
static const double CLEAR = 12;        /* times the median power: noise gets there in one bin of 2^12 */
static const double CHANCE = 0.01;     /* that noise passes for a rhythm anywhere in a capture */
static const double NEAR_STEP = 0.1;   /* an attacker that is told the step still searches this far either side */
static const double EXACT = 0.95;      /* the correlation of a timetable with itself, half a capture later */
static const double PLAIN = 14;        /* times the median power: a line in the bytes that anyone would notice */
static const double FAINTEST = 0.003;  /* of the mean rate: the swing that binning can leave of a steady clock */
static const double DRIFT = 0.03;      /* by which the step may wander in a fold */
static const double NOISE_ERROR = 1.5; /* the noise is itself estimated, and may be this many times higher */

static const char *const SPECTRA[FT_SERIES_KINDS][FT_SCOPE_COUNT] = {
#define SCOPES(what)                                                                                                   \
    {                                                                                                                  \
        "the spectrum of the fabric's " what, "the spectrum of a pair's " what, "the spectrum of a sender's " what,    \
            "the spectrum of a receiver's " what                                                                       \
    }
    SCOPES("bytes"), SCOPES("packets"), SCOPES("acknowledgements"), SCOPES("odd packets"), SCOPES("bursts")
#undef SCOPES
};
static const char *const FOLDS[FT_SERIES_KINDS][FT_SCOPE_COUNT] = {
#define SCOPES(what)                                                                                                   \
    { "folding the fabric's " what, "folding a pair's " what, "folding a sender's " what, "folding a receiver's " what }
    SCOPES("bytes"), SCOPES("packets"), SCOPES("acknowledgements"), SCOPES("odd packets"), SCOPES("bursts")
#undef SCOPES
};

typedef struct {
    ft_series power, correlation;
    size_t first, last; /* the bins that are searched */
    double least_noise; /* under which the faintest swing would stand clear */
} periodogram;

/* `surprise` is in bits: noise alone does as well with a chance of one in 2^surprise. */
typedef struct {
    size_t bin;
    double surprise, local_surprise; /* the latter against the noise beside it */
} finding;

static double median_power(const periodogram *p, size_t from, size_t to) {
    double samples[MAX_SAMPLES];
    to = ft_min(to, p->power.count);
    const size_t count = ft_min(to - from, MAX_SAMPLES);
    for (size_t i = 0; i < count; i++) samples[i] = p->power.value[from + i * (to - from) / count];
    return ft_higher(ft_median(samples, count), p->least_noise);
}

/* The side lobes of a strong line at a shorter period are local maxima too, but each has a higher one after it. */
static bool is_line(const periodogram *p, size_t bin) {
    const double *power = p->power.value;
    for (size_t k = bin - 1; k <= bin + SIDE_LOBES && k < p->power.count; k++)
        if (power[k] > power[bin]) return false;
    return true;
}

/* The power of noise is exponential, so it passes k times its median with a chance of 2^-k. */
static finding strongest_line(const periodogram *p, const double *sums, size_t count) {
    const double *power = p->power.value;
    size_t best = 0;
    for (size_t k = p->first; k <= p->last; k++)
        if (power[k] > power[best] && is_line(p, k)) best = k;
    /* Binning damps the noise at high frequencies, and a shaper's late packets raise it there. Neither may lower the
     * bar, so the noise is the highest of three medians: up to the line's harmonics, in the search, and beside it. */
    const size_t wide = HARMONICS * (best + MARGIN);
    const double noise = fmax(fmax(median_power(p, 1, wide), median_power(p, 1, ft_min(wide, p->last + MARGIN))),
                              median_power(p, 1 + best / 4, 2 * (best + MARGIN)));
    return (finding){best, power[best] / noise, best < count ? (sums[best + 1] - sums[best]) / log(2) : 0};
}

/* Running sums of the power over the mean of the noise near it. Slow changes of load make that noise uneven. */
static const double *whitened_sums(const periodogram *p, size_t count, ft_arena *arena) {
    double *sums = FT_NEW(arena, double, count + 1);
    for (size_t from = 0, to; from < count; from = to) {
        to = ft_min(count, from + 1 + from / 8);
        const size_t reach = ft_min(from, ft_max(from / 2, 2 * (size_t)MARGIN));
        const double noise = median_power(p, from - reach, to + ft_max(reach, 2)) / log(2);
        for (size_t k = from; k < to; k++) sums[k + 1] = sums[k] + p->power.value[k] / noise;
    }
    return sums;
}

/* The variance of a series that is folded at a period is the power at that period's harmonics. To add it over a band
 * round each is to fold a few dozen steps at a time, which bears with drift. The surprise is Chernoff's bound. */
static double fold_surprise(const double *sums, size_t count, size_t bin, unsigned harmonics) {
    double power = 0, bins = 0;
    for (size_t harmonic = 1; harmonic <= HARMONICS; harmonic++) {
        const size_t middle = harmonic * bin, reach = 1 + (size_t)(DRIFT * (double)middle);
        if (!(harmonics >> harmonic & 1) || middle + reach >= count) continue;
        power += sums[middle + reach + 1] - sums[middle - reach];
        bins += (double)(2 * reach + 1);
    }
    const double excess = power / bins / NOISE_ERROR;
    return excess > 1 ? bins / OVERSAMPLING * (excess - 1 - log(excess)) / log(2) : 0;
}

/* A clock also folds at every multiple of its period. So a fold must stand without its even harmonics, and without
 * its third. */
static finding best_fold(const periodogram *p, const double *sums, size_t count) {
    enum { FIRST = 1 << 1, NOT_EVEN = FIRST | 1 << 3, NOT_THIRD = FIRST | 1 << 2 | 1 << 4 };
    finding best = {0};
    for (size_t k = p->first; k <= p->last; k += 1 + (size_t)(DRIFT * (double)k / 4)) {
        const double surprise =
            fmax(fold_surprise(sums, count, k, FIRST),
                 fmin(fold_surprise(sums, count, k, NOT_EVEN), fold_surprise(sums, count, k, NOT_THIRD)));
        if (surprise > best.surprise) best = (finding){k, surprise, surprise};
    }
    return best;
}

/* False if the series is level, or too short for any of the periods. */
static bool take_periodogram(const ft_series *series, ft_range periods_s, ft_plans *plans, periodogram *p,
                             ft_arena *arena) {
    double mean = 0, variance = 0;
    for (size_t i = 0; i < series->count; i++) mean += series->value[i] / (double)series->count;
    for (size_t i = 0; i < series->count; i++)
        variance += (series->value[i] - mean) * (series->value[i] - mean) / (double)series->count;
    const double faintest_variance = FAINTEST * mean * FAINTEST * mean / 2;
    if (!(variance > faintest_variance)) return false;
    const ft_spectrum spectrum = ft_spectrum_with(series, plans, arena);
    p->power = spectrum.power;
    p->correlation = spectrum.correlation;
    p->least_noise = faintest_variance / variance / OVERSAMPLING / CLEAR;
    p->first = ft_max((size_t)(1 / periods_s.high / p->power.width), (size_t)OVERSAMPLING * MIN_CYCLES);
    p->last = ft_min((size_t)(1 / periods_s.low / p->power.width), p->power.count - 2);
    return p->first <= p->last;
}

/* Pearson's correlation of a series with itself `lag` bins later. */
static double correlation_at(const ft_series *series, size_t lag) {
    const double count = (double)(series->count - lag), *early = series->value, *late = early + lag;
    double early_mean = 0, late_mean = 0, shared = 0, early_squares = 0, late_squares = 0;
    for (size_t i = 0; i + lag < series->count; i++) early_mean += early[i] / count, late_mean += late[i] / count;
    for (size_t i = 0; i + lag < series->count; i++) {
        shared += (early[i] - early_mean) * (late[i] - late_mean);
        early_squares += (early[i] - early_mean) * (early[i] - early_mean);
        late_squares += (late[i] - late_mean) * (late[i] - late_mean);
    }
    return shared / sqrt(early_squares * late_squares);
}

/* The delays of a job's steps add up, so its rhythm drifts out of phase. A timetable's does not. */
static bool repeats_exactly(const ft_series *series, const periodogram *p, double period_s) {
    const size_t last = series->count / 2, first = last - ft_min(last - 1, (size_t)ceil(period_s / series->width));
    size_t best = last;
    for (size_t lag = first; lag < last; lag++)
        if (p->correlation.value[lag] > p->correlation.value[best]) best = lag;
    return correlation_at(series, best) >= EXACT;
}

/* Adds what stands clear in one series. `series_count` is how many the attackers try in all. */
static void search_series(const ft_series *series, const periodogram *p, ft_counted unit, ft_scope scope,
                          double series_count, ft_rhythms *rhythms, ft_arena *arena) {
    const size_t count = ft_min(p->power.count / 2, (HARMONICS + 1) * p->last);
    const double *sums = whitened_sums(p, count, arena);
    const finding found[] = {strongest_line(p, sums, count), best_fold(p, sums, count)};
    const char *const names[] = {SPECTRA[unit][scope], FOLDS[unit][scope]};
    const double anywhere = log2(series_count * (double)(p->last - p->first + 1) / CHANCE);
    for (size_t i = 0; i < FT_COUNT(found); i++) {
        double near_step = log2(series_count * fmax(1, 2 * NEAR_STEP * (double)found[i].bin) / CHANCE);
        if (i == 0 && unit == FT_BYTES) near_step = fmin(near_step, PLAIN);
        if (found[i].surprise < fmax(CLEAR, near_step)) continue;
        const double period_s = 1 / ((double)found[i].bin * p->power.width);
        rhythms->at[rhythms->count++] =
            (ft_periodicity){names[i], period_s, found[i].surprise >= anywhere, found[i].local_surprise >= anywhere,
                             repeats_exactly(series, p, period_s)};
    }
}

ft_rhythms ft_find_rhythms(const ft_wiretap *tap, ft_range periods_s, ft_arena *arena) {
    const size_t series_count = tap->vantages.count * FT_SERIES_KINDS;
    ft_rhythms rhythms = {FT_NEW(arena, ft_periodicity, 2 * series_count), 0};
    const struct ft_arena_piece *mark = arena->last;
    for (ft_counted unit = 0; unit < FT_SERIES_KINDS; unit++)
        FT_EACH (vantage, tap->vantages) {
            const ft_series series = ft_wiretap_series(tap, vantage, unit, arena);
            periodogram p;
            if (take_periodogram(&series, periods_s, tap->plans, &p, arena))
                search_series(&series, &p, unit, vantage->scope, (double)series_count, &rhythms, arena);
            ft_arena_release(arena, mark);
        }
    return rhythms;
}
