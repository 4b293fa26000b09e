/* The attackers that look for a period: the strongest line of a spectrum, folding, the spectrum of all pairs, and
 * that of the clipped bytes. */
#include "leakage/score/battery.h"

#include "base/stats.h"

enum { OVERSAMPLING = 2 /* of ft_spectrum */, MIN_CYCLES = 3, HARMONICS = 4, MARGIN = 16, MAX_SAMPLES = 256 };
enum { SUMMARIES = 3 /* of all bytes: the fabric's, the principal component and the pooled spectrum */ };
enum { SIDE_LOBES = 3 * OVERSAMPLING, CLIPPED_SEARCHES = 2 };
static const double CLEAR = 12;       /* times the median power: noise gets there in one bin of 2^12 */
static const double CHANCE = 0.01;    /* that noise passes for a rhythm anywhere in a capture */
static const double NEAR_STEP = 0.1;  /* an attacker that is told the step still searches this far either side */
static const double EXACT = 0.95;     /* the correlation of a timetable with itself, half a capture later */
static const double PLAIN = 14;       /* times the median power: a line in the bytes that anyone would notice */
static const double FAINTEST = 0.003; /* of the mean rate: the swing that binning can leave of a steady clock */
static const double DRIFT = 0.03;     /* by which the step may wander in a fold */
/* The noise is itself estimated, and may be this many times higher: in one series, and in the mean of several. */
static const double NOISE_ERROR = 1.5, POOLED_NOISE_ERROR = 1.1;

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
    const double *sums; /* running sums of the power over the mean of the noise near it */
    size_t whitened;    /* the bins that `sums` covers */
    double min_noise;   /* under which the faintest swing would stand clear */
} periodogram;

typedef struct {
    size_t first, last;
} bin_range;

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
    return ft_higher(ft_median(samples, count), p->min_noise);
}

/* The side lobes of a strong line at a shorter period are local maxima too, but each has a higher one after it. */
static bool is_line(const periodogram *p, size_t bin) {
    const double *power = p->power.value;
    for (size_t k = bin - 1; k <= bin + SIDE_LOBES && k < p->power.count; k++)
        if (power[k] > power[bin]) return false;
    return true;
}

static double whitened_power(const periodogram *p, size_t bin) {
    return bin < p->whitened ? p->sums[bin + 1] - p->sums[bin] : 0;
}

/* The power of noise is exponential, so it passes k times its median with a chance of 2^-k. */
static finding strongest_line(const periodogram *p, bin_range bins) {
    const double *power = p->power.value;
    size_t best = 0;
    for (size_t k = bins.first; k <= bins.last; k++)
        if (power[k] > power[best] && is_line(p, k)) best = k;
    /* Binning damps the noise at high frequencies, and a shaper's late packets raise it there. Neither may lower the
     * bar, so the noise is the highest of three medians: up to the line's harmonics, in the search, and beside it. */
    const size_t wide = HARMONICS * (best + MARGIN);
    const double noise = fmax(fmax(median_power(p, 1, wide), median_power(p, 1, ft_min(wide, p->last + MARGIN))),
                              median_power(p, 1 + best / 4, 2 * (best + MARGIN)));
    return (finding){best, power[best] / noise, whitened_power(p, best) / log(2)};
}

/* A capture cuts a clock off at both ends, which gives each harmonic side lobes over the whole spectrum. A timetable
 * has no noise to cover them, and they would fold at periods that it does not have. Returns their envelope. */
static const double *side_lobes(const periodogram *p, double clock_s, ft_arena *arena) {
    enum { MAX_HARMONICS = 32 };
    double *lobes = FT_NEW(arena, double, p->whitened);
    for (int harmonic = 1; harmonic <= MAX_HARMONICS; harmonic++) {
        /* Binning mirrors a line that is too fast for it. */
        const double line = fabs(remainder(harmonic / clock_s / p->power.width, 2 * (double)p->power.count));
        const double amplitude = sqrt(p->power.value[ft_min((size_t)round(line), p->power.count - 1)]);
        if (amplitude * amplitude < p->min_noise) continue;
        for (size_t k = 0; k < p->whitened; k++) {
            const double distance = fabs((double)k - line) / OVERSAMPLING;
            if (distance >= 1) lobes[k] += amplitude / (M_PI * distance);
        }
    }
    for (size_t k = 0; k < p->whitened; k++) lobes[k] *= lobes[k];
    return lobes;
}

/* Slow changes of load make the noise uneven, so it is estimated band by band. `lobes`, which may be NULL, count as
 * noise too. */
static const double *whitened_sums(const periodogram *p, const double *lobes, ft_arena *arena) {
    const size_t count = p->whitened;
    double *sums = FT_NEW(arena, double, count + 1);
    for (size_t from = 0, to; from < count; from = to) {
        to = ft_min(count, from + 1 + from / 8);
        const size_t reach = ft_min(from, ft_max(from / 2, 2 * (size_t)MARGIN));
        const double noise = median_power(p, from - reach, to + ft_max(reach, 2)) / log(2);
        for (size_t k = from; k < to; k++)
            sums[k + 1] = sums[k] + p->power.value[k] / (lobes ? ft_higher(noise, lobes[k]) : noise);
    }
    return sums;
}

/* The variance of a series that is folded at a period is the power at that period's harmonics. To add it over a band
 * round each is to fold a few dozen steps at a time, which bears with drift. The surprise is Chernoff's bound. */
static double fold_surprise(const periodogram *p, size_t bin, unsigned harmonics) {
    double power = 0, bins = 0;
    for (size_t harmonic = 1; harmonic <= HARMONICS; harmonic++) {
        const size_t middle = harmonic * bin, reach = 1 + (size_t)(DRIFT * (double)middle);
        if (!(harmonics >> harmonic & 1) || middle + reach >= p->whitened) continue;
        power += p->sums[middle + reach + 1] - p->sums[middle - reach];
        bins += (double)(2 * reach + 1);
    }
    const double excess = power / bins / NOISE_ERROR;
    return excess > 1 ? bins / OVERSAMPLING * (excess - 1 - log(excess)) / log(2) : 0;
}

/* A clock also folds at every multiple of its period. So a fold must stand without its even harmonics, and without
 * its third. */
static finding best_fold(const periodogram *p, bin_range bins) {
    enum { FIRST = 1 << 1, NOT_EVEN = FIRST | 1 << 3, NOT_THIRD = FIRST | 1 << 2 | 1 << 4 };
    finding best = {0};
    for (size_t k = bins.first; k <= bins.last; k += 1 + (size_t)(DRIFT * (double)k / 4)) {
        const double surprise =
            fmax(fold_surprise(p, k, FIRST), fmin(fold_surprise(p, k, NOT_EVEN), fold_surprise(p, k, NOT_THIRD)));
        if (surprise > best.surprise) best = (finding){k, surprise, surprise};
    }
    return best;
}

typedef struct {
    double mean, variance;
} moments;

static moments moments_of(const ft_series *series) {
    moments m = {0};
    for (size_t i = 0; i < series->count; i++) m.mean += series->value[i] / (double)series->count;
    for (size_t i = 0; i < series->count; i++)
        m.variance += (series->value[i] - m.mean) * (series->value[i] - m.mean) / (double)series->count;
    return m;
}

/* False if the series is level, or too short for any of the periods. */
static bool take_periodogram(const ft_series *series, ft_range periods_s, const ft_wiretap *tap, periodogram *p,
                             ft_arena *arena) {
    const moments m = moments_of(series);
    const double mean = m.mean, variance = m.variance;
    const double faintest_variance = FAINTEST * mean * FAINTEST * mean / 2;
    if (!(variance > faintest_variance)) return false;
    const ft_spectrum spectrum = ft_spectrum_with(series, tap->plans, arena);
    p->power = spectrum.power;
    p->correlation = spectrum.correlation;
    p->min_noise = faintest_variance / variance / OVERSAMPLING / CLEAR;
    p->first = ft_max((size_t)(1 / periods_s.high / p->power.width), (size_t)OVERSAMPLING * MIN_CYCLES);
    p->last = ft_min((size_t)(1 / periods_s.low / p->power.width), p->power.count - 2);
    if (p->first > p->last) return false;
    p->whitened = ft_min(p->power.count / 2, (HARMONICS + 1) * p->last);
    p->sums = whitened_sums(p, tap->clock_s > 0 ? side_lobes(p, tap->clock_s, arena) : NULL, arena);
    return true;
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

/* The search of one capture. */
typedef struct {
    const ft_wiretap *tap;
    ft_range periods_s;
    bool may_be_slower;
    ft_rhythms rhythms;

    /* The pairs whose bytes vary. */
    ft_series pairs[FT_MAX_VANTAGES];
    size_t pair_count;
    periodogram pooled; /* its power is the sum of their whitened powers */
} search;

/* The more an attacker is told of the step, the fewer periods it tries, and the fainter a rhythm it can trust. */
typedef enum { ANYWHERE, NEAR_THE_STEP, SLOWER, HINTS } hint;

static bin_range bins_for(const search *s, const periodogram *p, hint told) {
    const double step_bin = 1 / s->tap->period_s / p->power.width;
    if (told == ANYWHERE) return (bin_range){p->first, p->last};
    const double slowest = step_bin / (1 + (told == SLOWER ? FT_RUINOUS_SLOWDOWN : NEAR_STEP));
    return (bin_range){ft_max(p->first, (size_t)ceil(slowest)), ft_min(p->last, (size_t)(step_bin * (1 + NEAR_STEP)))};
}

/* The surprise that noise reaches by CHANCE. The few summaries get a chance of their own, as an analyst tries them
 * first, and they alone are searched for a step that may be slower. */
static double bar_for(const search *s, bin_range bins, hint told, bool is_summary) {
    if (bins.first > bins.last || (told == SLOWER && !(is_summary && s->may_be_slower))) return INFINITY;
    const size_t series = is_summary && told != ANYWHERE ? SUMMARIES : s->tap->vantages.count * FT_SERIES_KINDS;
    return fmax(CLEAR, log2((double)(series * (bins.last - bins.first + 1)) / CHANCE));
}

static void add_rhythm(search *s, const periodogram *p, const char *attacker, hint told, finding found,
                       const ft_series *series) {
    const double anywhere = told == ANYWHERE ? bar_for(s, bins_for(s, p, told), told, false) : INFINITY;
    const double period_s = 1 / ((double)found.bin * p->power.width);
    /* The clock's bursts are too spiky to repeat exactly once they are binned. */
    const bool is_clock = (double)(found.bin + 1) * p->power.width * (1 + DRIFT) * s->tap->clock_s >= 1;
    s->rhythms.at[s->rhythms.count++] =
        (ft_periodicity){attacker, period_s, found.surprise >= anywhere, found.local_surprise >= anywhere,
                         is_clock || repeats_exactly(series, p, period_s)};
}

static void search_series(search *s, const ft_series *series, const periodogram *p, const char *spectrum,
                          const char *fold, bool is_bytes, bool is_summary) {
    for (hint told = 0; told < HINTS; told++) {
        const bin_range bins = bins_for(s, p, told);
        const double bar = bar_for(s, bins, told, is_summary);
        if (isinf(bar)) continue;
        const finding line = strongest_line(p, bins), folded = best_fold(p, bins);
        if (line.surprise >= (is_bytes && told == NEAR_THE_STEP ? fmin(bar, PLAIN) : bar))
            add_rhythm(s, p, spectrum, told, line, series);
        if (folded.surprise >= bar) add_rhythm(s, p, fold, told, folded, series);
    }
}

/* A line must stand above the noise of the whole search too, or the faint aliases of a shaper's clock would count. */
static void add_to_pool(search *s, const ft_series *series, const periodogram *p) {
    double *const power = s->pooled.power.value, *const values = s->pairs[s->pair_count].value;
    s->pooled = (periodogram){{power, p->whitened, 0, p->power.width}, .first = p->first, .last = p->last};
    const double overall_noise = median_power(p, 1, p->last + MARGIN) / log(2);
    for (size_t bin = 0; bin < p->whitened; bin++)
        power[bin] += fmin(whitened_power(p, bin), p->power.value[bin] / overall_noise);
    s->pairs[s->pair_count] = *series;
    s->pairs[s->pair_count++].value = memcpy(values, series->value, series->count * sizeof *values);
}

/* The mean of k exponential powers has a gamma law. This is its tail, by Bahadur and Rao's approximation. */
static double pooled_surprise(double mean_power, double k) {
    const double excess = mean_power / POOLED_NOISE_ERROR;
    if (excess <= 1) return 0;
    return (k * (excess - 1 - log(excess)) + log(fmax(1, (excess - 1) * sqrt(2 * M_PI * k)))) / log(2);
}

static void search_pool(search *s, ft_arena *arena) {
    const ft_pooled_pairs pool = ft_pool_pairs(s->pairs, s->pair_count, arena);
    periodogram p;
    if (!take_periodogram(&pool.principal, s->periods_s, s->tap, &p, arena)) return;
    search_series(s, &pool.principal, &p, "the spectrum of the pairs' principal component",
                  "folding the pairs' principal component", true, true);
    const double *power = s->pooled.power.value;
    for (hint told = 0; told < HINTS; told++) {
        const bin_range bins = bins_for(s, &p, told);
        size_t best = 0;
        for (size_t bin = bins.first; bin <= bins.last && bin < s->pooled.power.count; bin++)
            if ((!best || power[bin] > power[best]) && is_line(&s->pooled, bin)) best = bin;
        const double surprise = pooled_surprise(power[best] / (double)s->pair_count, pool.independent_count);
        if (best && surprise >= bar_for(s, bins, told, true))
            add_rhythm(s, &p, "the mean spectrum of all pairs", told, (finding){best, surprise, surprise},
                       &pool.principal);
    }
}

/* Cuts the highest tenth of the values down, and returns the share of the variance that is left. */
static double clip(ft_series *series, ft_arena *arena) {
    static const double KEPT_SHARE = 0.9;
    const double before = moments_of(series).variance;
    double *sorted = memcpy(FT_ROOM(arena, double, series->count), series->value, series->count * sizeof *sorted);
    const double ceiling = ft_quantile(sorted, series->count, KEPT_SHARE);
    for (size_t i = 0; i < series->count; i++) series->value[i] = ft_lower(series->value[i], ceiling);
    return moments_of(series).variance / before;
}

static const char CLIPPED_SPECTRUM[] = "the spectrum of the fabric's clipped bytes";

/* One huge burst, such as the start-up broadcast, spreads its power over every period. Where the peaks hold most of the
 * variance, the fabric's bytes are searched again without them. */
static void search_clipped(search *s, ft_arena *arena) {
    ft_series series = ft_wiretap_series(s->tap, &s->tap->vantages.at[0], FT_BYTES, arena);
    periodogram p;
    if (series.count && clip(&series, arena) < 0.5 && take_periodogram(&series, s->periods_s, s->tap, &p, arena))
        search_series(s, &series, &p, CLIPPED_SPECTRUM, "folding the fabric's clipped bytes", true, true);
}

/* Uneven steps make a broad hump, whose top does not stand clear of its own sides. So the top is held against the noise
 * over a wide band, with a bar that is twice as high. A drifting load can pass that too, so the rhythm counts as faint.
 * Wider bins average the noise before it is clipped. */
static void search_hump(search *s, double undefended_step_s, ft_arena *arena) {
    enum { WIDER = 4, WIDE_BAND = 8 /* times the top's frequency */ };
    ft_wiretap coarse = *s->tap;
    coarse.period_s = WIDER * fmin(undefended_step_s, s->tap->period_s);
    ft_series series = ft_wiretap_series(&coarse, &coarse.vantages.at[0], FT_BYTES, arena);
    if (series.count == 0) return;
    clip(&series, arena);
    periodogram p;
    if (!take_periodogram(&series, s->periods_s, s->tap, &p, arena)) return;
    bin_range bins = bins_for(s, &p, NEAR_THE_STEP);
    if (s->may_be_slower) bins.first = p.first;
    const size_t top = strongest_line(&p, bins).bin;
    if (top == 0) return;
    /* The low-pass filter damps the upper half of the spectrum. */
    const double noise = median_power(&p, 1, ft_min(WIDE_BAND * (top + MARGIN), p.power.count / 2));
    const double surprise = p.power.value[top] / noise;
    if (surprise >= 2 * bar_for(s, bins, NEAR_THE_STEP, true))
        add_rhythm(s, &p, CLIPPED_SPECTRUM, NEAR_THE_STEP, (finding){top, surprise, 0}, &series);
}

ft_rhythms ft_find_rhythms(const ft_wiretap *tap, ft_range periods_s, double undefended_step_s, bool may_be_slower,
                           ft_arena *arena) {
    const size_t max_rhythms = (tap->vantages.count * FT_SERIES_KINDS + SUMMARIES + CLIPPED_SEARCHES) * 2 * HINTS;
    const size_t bins = ft_wiretap_bins(tap);
    search s = {tap,
                periods_s,
                may_be_slower,
                {FT_NEW(arena, ft_periodicity, max_rhythms), 0},
                .pooled.power.value = FT_NEW(arena, double, bins)};
    size_t pairs = 0;
    FT_EACH (vantage, tap->vantages)
        if (vantage->scope == FT_PAIR) s.pairs[pairs++].value = FT_ROOM(arena, double, bins);
    const struct ft_arena_piece *mark = arena->last;
    for (ft_counted unit = 0; unit < FT_SERIES_KINDS; unit++)
        FT_EACH (vantage, tap->vantages) {
            const ft_series series = ft_wiretap_series(tap, vantage, unit, arena);
            const ft_scope scope = vantage->scope;
            periodogram p;
            if (take_periodogram(&series, periods_s, tap, &p, arena)) {
                search_series(&s, &series, &p, SPECTRA[unit][scope], FOLDS[unit][scope], unit == FT_BYTES,
                              unit == FT_BYTES && scope == FT_FABRIC);
                if (unit == FT_BYTES && scope == FT_PAIR) add_to_pool(&s, &series, &p);
            }
            ft_arena_release(arena, mark);
        }
    if (s.pair_count > 1) search_pool(&s, arena);
    search_clipped(&s, arena);
    search_hump(&s, undefended_step_s, arena);
    ft_arena_release(arena, mark);
    return s.rhythms;
}
