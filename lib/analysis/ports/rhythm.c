#include "analysis/ports/rhythm.h"

#include "base/random.h"

/* Changes that are slower than this many bins either way, such as a job's start and end, are taken out. */
enum { TREND_BINS = 16 };

/* The first and last bins were read only in part, and would look like a rhythm that all ports share. */
static const size_t EDGE_BINS = 3;

/* A surplus under this share of the bytes is only headers and acknowledgements. */
static const double NO_SURPLUS = 0.005;

/* About three standard deviations of a sketch's error. */
static const double SKETCH_ERROR = 0.18;

static double dot(const float *a, const float *b, size_t count) {
    enum { LANES = 8 };
    float sums[LANES] = {0};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++) sums[lane] += a[i + lane] * b[i + lane];
    double sum = 0;
    for (; i < count; i++) sum += a[i] * b[i];
    for (size_t lane = 0; lane < LANES; lane++) sum += sums[lane];
    return sum;
}

/* A broadcast or a checkpoint fills few bins, but would outweigh all the steps. */
static void clip_peaks(double *values, size_t count) {
    enum { MAX_SAMPLE = 256 };
    double sample[MAX_SAMPLE], mean = 0;
    for (size_t i = 0; i < count; i++) mean += fabs(values[i]) / (double)count;
    size_t taken = 0;
    for (uint32_t turn = 0; turn < ft_min(count, MAX_SAMPLE); turn++) {
        const double size = fabs(values[count <= MAX_SAMPLE ? turn : ft_spread_evenly(turn, count)]);
        if (size > mean / 8) sample[taken++] = size;
    }
    const double most = taken ? ft_quantile(sample, taken, 0.9) : INFINITY;
    for (size_t i = 0; i < count; i++) values[i] = ft_higher(-most, ft_lower(values[i], most));
}

static ft_rhythm rhythm_of(double *values, ft_bin_range bins, const ft_worker *worker) {
    const size_t count = ft_bin_count(bins);
    clip_peaks(values, count);
    double *before = FT_ROOM(worker->scratch, double, count + 1), energy = 0, size = 0;
    before[0] = 0;
    for (size_t i = 0; i < count; i++) before[i + 1] = before[i] + values[i];
    for (size_t i = 0; i < count; i++) {
        const size_t from = i - ft_min(i, TREND_BINS), to = ft_min(count, i + TREND_BINS + 1);
        size += values[i] * values[i];
        values[i] -= (before[to] - before[from]) / (double)(to - from);
        energy += values[i] * values[i];
    }
    ft_rhythm rhythm = {.bins = bins};
    if (!(energy > 1e-10 * size)) return rhythm;
    float *scaled = FT_ROOM(worker->arena, float, count);
    const double scale = 1 / sqrt(energy);
    for (size_t i = 0; i < count; i++) {
        const size_t bin = bins.first + i;
        scaled[i] = (float)(values[i] * scale);
        rhythm.sketch[bin % FT_SKETCH_SIZE] += (ft_mix(bin) & 1 ? 1.0F : -1.0F) * scaled[i];
    }
    rhythm.value = scaled;
    return rhythm;
}

static ft_rhythm combined_rhythm(ft_signal_set signals, double received_sign, const ft_worker *worker) {
    const void *mark = worker->scratch->last;
    ft_bin_range bins = ft_bins_of(signals);
    if (ft_bin_count(bins) > 2 * EDGE_BINS) bins = (ft_bin_range){bins.first + EDGE_BINS, bins.end - EDGE_BINS};
    double *values = ft_sum_signals(signals, FT_PORT_TX, bins, worker->scratch), all = 0, left = 0;
    const double *received = ft_sum_signals(signals, FT_PORT_RX, bins, worker->scratch);
    for (size_t i = 0; i < ft_bin_count(bins); i++) {
        all += values[i] + received[i];
        values[i] += received_sign * received[i];
        left += fabs(values[i]);
    }
    const ft_rhythm rhythm = left > NO_SURPLUS * all ? rhythm_of(values, bins, worker) : (ft_rhythm){.bins = bins};
    ft_arena_release(worker->scratch, mark);
    return rhythm;
}

ft_rhythm ft_traffic_rhythm(ft_signal_set signals, const ft_worker *worker) {
    return combined_rhythm(signals, 1, worker);
}

ft_rhythm ft_surplus_rhythm(ft_signal_set signals, const ft_worker *worker) {
    return combined_rhythm(signals, -1, worker);
}

/* Bin i of `a` against bin i - `lag` of `b`. */
static double lagged(const ft_rhythm *a, const ft_rhythm *b, size_t lag) {
    const ft_bin_range shifted = {b->bins.first + lag, b->bins.end + lag}, shared = ft_shared_bins(a->bins, shifted);
    if (!ft_bin_count(shared)) return 0;
    return dot(a->value + (shared.first - a->bins.first), b->value + (shared.first - shifted.first),
               ft_bin_count(shared));
}

double ft_correlation(const ft_rhythm *a, const ft_rhythm *b, double interesting) {
    if (!a->value || !b->value) return 0;
    const double rough = copysign(1, interesting) * dot(a->sketch, b->sketch, FT_SKETCH_SIZE);
    return rough < fabs(interesting) - SKETCH_ERROR ? 0 : lagged(a, b, 0);
}

double ft_chance_correlation(const ft_rhythm *a, const ft_rhythm *b) {
    enum { MAX_LAG = 256 };
    const size_t last = ft_min(MAX_LAG, ft_bin_count(ft_shared_bins(a->bins, b->bins)) / 2);
    double highest = 0;
    for (int way = 0; way < 2; way++) {
        const ft_rhythm *early = way ? a : b, *late = way ? b : a;
        size_t lag = 1;
        while (lag <= last && lagged(late, early, lag) > 0) lag++; /* the flank of the peak at no shift */
        for (; lag <= last; lag++) highest = fmax(highest, lagged(late, early, lag));
    }
    return highest;
}
