/* Finds steps in counters that blur their pauses. Step times jitter, but a step's bytes do not, so the time that the
 * traffic dwells on each stretch of its cumulative bytes repeats with the bytes of a step. */
#include "analysis/steps/cadence.h"

enum { MAX_BINS = 1 << 17, MIN_STEPS = 6 };

/* A candidate's bytes are divided into cells, and the dwell is taken over a window of a few. */
enum { CELLS = 32, WINDOW = 4, SLACK = 3 };

/* Candidates lie this factor apart. A cycle of MIN_POLLS can be noticed, and one of RESOLVED_POLLS be a step. */
static const double NEXT_CANDIDATE = 1.025, MIN_POLLS = 1.4, RESOLVED_POLLS = 2.6;

/* Below this many polls a cycle may be too blurred for a peak of its own, or be two steps that are. */
static const double BLURRED_POLLS = 3.2;

/* A longer cycle wins only if it leaves no more than this share of the shorter one's misfit. The polls alone leave a
 * cycle of n of them a misfit of (BLUR_POLLS / n)^2. */
static const double MUCH_BETTER = 0.5, BLUR_POLLS = 1.6;

/* Peaks within this factor are one. */
static const double SAME_PEAK = 1.2;

/* The score above which a dwell clearly repeats. */
static const double REPEATS = 0.55;

typedef struct {
    ft_series rate;
    double *before; /* the bytes ahead of each bin, and one more */
    double bytes;
} counter;

/* For each cell: the time, in bins, at which it begins; and the share of the surrounding cycle's time that is spent on
 * its window, less the share at an even rate. */
typedef struct {
    double *time, *excess;
    size_t count;
} dwell;

static double time_in_bin(const counter *c, size_t bin, double bytes) {
    return (double)bin + (c->rate.value[bin] > 0 ? ft_lower(1, (bytes - c->before[bin]) / c->rate.value[bin]) : 0);
}

/* When so many bytes had passed, in bins. */
static double time_at(const counter *c, double bytes) {
    return time_in_bin(c, ft_first_at_least(c->before + 1, c->rate.count - 1, sizeof(double), 0, bytes), bytes);
}

static dwell dwell_of(const counter *c, double cycle_bytes, ft_arena *arena) {
    const double cell = cycle_bytes / CELLS;
    dwell d = {.count = (size_t)(c->bytes / cell)};
    d.time = FT_ROOM(arena, double, d.count + 1);
    d.excess = FT_NEW(arena, double, d.count + 1);
    for (size_t j = 0, i = 0; j <= d.count; j++) {
        const double at = (double)j * cell;
        while (i + 1 < c->rate.count && c->before[i + 1] <= at) i++;
        d.time[j] = time_in_bin(c, i, at);
    }
    for (size_t j = 0; j + WINDOW <= d.count; j++) {
        const size_t from = ft_min(j - ft_min(j, (CELLS - WINDOW) / 2), d.count - CELLS);
        d.excess[j] = (d.time[j + WINDOW] - d.time[j]) / (d.time[from + CELLS] - d.time[from]) - (double)WINDOW / CELLS;
    }
    return d;
}

static double cycle_time(const dwell *d, size_t cell) { return d->time[cell + CELLS] - d->time[cell]; }

/* The correlation of the dwell with itself one cycle on. 0 if the cycle mostly takes too few polls to show. */
static double score_of(const counter *c, double cycle_bytes, ft_arena *scratch) {
    const void *mark = scratch->last;
    const dwell d = dwell_of(c, cycle_bytes, scratch);
    double product = 0, energy = 0, brief = 0;
    for (size_t j = 0; j + CELLS <= d.count; j++) {
        product += d.excess[j] * d.excess[j + CELLS];
        energy += (d.excess[j] * d.excess[j] + d.excess[j + CELLS] * d.excess[j + CELLS]) / 2;
        brief += cycle_time(&d, j) < MIN_POLLS;
    }
    ft_arena_release(scratch, mark);
    return energy > 0 && 2 * brief < (double)(d.count - CELLS) ? product / energy : 0;
}

/* What the best of many candidates scores by chance, on so many cycles. */
static double chance_score(double cycles) { return fmax(0.3, 1.7 / sqrt(cycles)); }

typedef struct {
    double bytes, score;
} cycle;

/* Sharp pauses make a peak narrower than the spacing of the candidates. */
static cycle refine(const counter *c, cycle peak, ft_arena *scratch) {
    double factor = NEXT_CANDIDATE;
    for (int round = 0; round < 3; round++) {
        factor = sqrt(factor);
        const double sides[] = {peak.bytes / factor, peak.bytes * factor};
        for (size_t i = 0; i < FT_COUNT(sides); i++) {
            const double score = score_of(c, sides[i], scratch);
            if (score > peak.score) peak = (cycle){sides[i], score};
        }
    }
    return peak;
}

/* The time of `cycles` cycles from each of many places, in bins. */
static double *times_of(const dwell *d, size_t cycles, size_t *count, ft_arena *arena) {
    enum { STRIDE = 5 };
    *count = (d->count - cycles * CELLS) / STRIDE + 1;
    double *times = FT_ROOM(arena, double, *count);
    for (size_t i = 0; i < *count; i++) times[i] = d->time[i * STRIDE + cycles * CELLS] - d->time[i * STRIDE];
    return times;
}

static double usual_polls(const counter *c, double cycle_bytes, ft_arena *scratch) {
    const dwell d = dwell_of(c, cycle_bytes, scratch);
    size_t count;
    double *times = times_of(&d, 2, &count, scratch);
    return ft_median(times, count) / 2;
}

typedef FT_LIST(cycle) cycle_list;

/* The cycles that repeat better than chance and than their neighbours, shortest first. */
static cycle_list find_peaks(const counter *c, ft_arena *scratch) {
    cycle_list peaks = {0};
    cycle last = {0, 0};
    double before = 0; /* the score ahead of `last` */
    for (cycle next = {MIN_POLLS * c->bytes / (double)c->rate.count, 0}; next.bytes * (MIN_STEPS - 1) < c->bytes;
         next.bytes *= NEXT_CANDIDATE) {
        next.score = score_of(c, next.bytes, scratch);
        if (before != 0 && last.score > before && last.score >= next.score &&
            last.score > chance_score(c->bytes / last.bytes)) {
            const cycle peak = refine(c, last, scratch);
            if (!peaks.count || peak.bytes > SAME_PEAK * peaks.at[peaks.count - 1].bytes)
                FT_PUSH(scratch, peaks, peak);
            else if (peak.score > peaks.at[peaks.count - 1].score)
                peaks.at[peaks.count - 1] = peak;
        }
        before = last.score;
        last = next;
    }
    return peaks;
}

/* The two halves of a step can dwell alike and yet take turns at being long and short. By chance, two cycles in three
 * are longer or shorter than both their neighbours. */
static bool alternates(const counter *c, double cycle_bytes, ft_arena *scratch) {
    static const double BY_CHANCE = 2.0 / 3, MOSTLY = 0.8;
    const dwell d = dwell_of(c, cycle_bytes, scratch);
    double turns = 0, count = 0;
    for (size_t j = CELLS; j + CELLS + CELLS <= d.count; j += WINDOW + 1, count++) {
        const double middle = cycle_time(&d, j), before = middle - cycle_time(&d, j - CELLS),
                     after = middle - cycle_time(&d, j + CELLS);
        turns += before * after > 0 && fabs(before + after) > 2 * BLUR_POLLS;
    }
    return turns > count * fmax(MOSTLY, BY_CHANCE + 1 / sqrt((double)d.count / CELLS));
}

/* Steps of two or three polls may be too blurred for a peak of their own, while a few of them together fit the polls.
 */
static bool may_hold_blurred_steps(const counter *c, double cycle_bytes, double polls, ft_arena *scratch) {
    enum { MAX_PARTS = 4 };
    static const double TRACE = 0.1;
    for (int parts = 2; parts <= MAX_PARTS; parts++)
        if (polls / parts < BLURRED_POLLS && score_of(c, cycle_bytes / parts, scratch) > TRACE) return true;
    return false;
}

/* Every multiple of the step repeats too, so the shortest cycle that repeats about as well as any wins. Its score falls
 * by what the best does better, since it may then be a layer or a micro-batch. */
static cycle find_cycle(const counter *c, ft_arena *scratch) {
    const cycle_list peaks = find_peaks(c, scratch);
    double best = 0;
    FT_EACH (peak, peaks) best = fmax(best, peak->score);
    FT_EACH (peak, peaks) {
        const double blur = BLUR_POLLS / usual_polls(c, peak->bytes, scratch), misfit = 1 - peak->score - blur * blur;
        if (1 - best >= MUCH_BETTER * misfit - 0.02 && !alternates(c, peak->bytes, scratch))
            return (cycle){peak->bytes, fmax(0.1, peak->score - 2 * fmax(0, misfit - (1 - best)))};
    }
    return (cycle){NAN, 0};
}

typedef struct {
    double merit;
    size_t previous; /* the boundary before, or SIZE_MAX */
    bool is_step;    /* from there to here; else something other than a step came between */
} boundary;

/* Chooses the windows with the most dwell that lie a cycle apart. Bytes outside the steps, such as an evaluation's,
 * shift the later steps, so a chain may break and begin anew at a price. Returns the last boundary. */
static size_t chain_boundaries(const dwell *d, boundary *at, double usual) {
    size_t best = SIZE_MAX, last = 0;
    for (size_t j = 0; j <= d->count; j++) {
        const size_t earlier = j - CELLS / 2;
        if (j >= CELLS / 2 && (best == SIZE_MAX || at[earlier].merit > at[best].merit)) best = earlier;
        at[j] = (boundary){0, SIZE_MAX, false};
        if (best != SIZE_MAX && at[best].merit > usual) at[j] = (boundary){at[best].merit - usual, best, false};
        for (size_t back = CELLS - SLACK; back <= CELLS + SLACK && back <= j; back++) {
            const double off = ((double)back - CELLS) / SLACK, merit = at[j - back].merit - 0.3 * usual * off * off;
            if (merit >= at[j].merit) at[j] = (boundary){merit, j - back, true};
        }
        at[j].merit += ft_lower(d->excess[j], 1.25 * usual) - 0.25 * usual;
        if (at[j].merit > at[last].merit) last = j;
    }
    return last;
}

static double usual_peak(const dwell *d, ft_arena *scratch) {
    const size_t count = d->count / CELLS;
    double *peaks = FT_NEW(scratch, double, count);
    for (size_t j = 0; j < count * CELLS; j++) peaks[j / CELLS] = ft_higher(peaks[j / CELLS], d->excess[j]);
    return ft_median(peaks, count);
}

/* The pause in a window, in seconds: its quietest bin, and those beside it that are nearly empty. */
static ft_range pause_at(const counter *c, const dwell *d, size_t cell) {
    const double *v = c->rate.value, empty = 0.05 * c->bytes / (double)c->rate.count;
    const size_t first = ft_min((size_t)d->time[cell], c->rate.count - 1),
                 last = ft_min((size_t)d->time[ft_min(cell + WINDOW, d->count)], c->rate.count - 1);
    size_t low = first, high = first;
    for (size_t i = first; i <= last; i++) {
        size_t end = i;
        while (end < c->rate.count && v[end] <= empty) end++;
        if (end - i > high - low || (high == low && v[i] < v[low])) low = i, high = end;
        i = ft_max(i, end - (end > 0));
    }
    const double early = 1e-3; /* a transfer starts with its bin, and must not be lost to rounding */
    return (ft_range){c->rate.origin + ((double)low - early) * c->rate.width,
                      c->rate.origin + ((double)high - early) * c->rate.width};
}

static ft_step_span step_between(ft_view view, ft_range pause, double end_s) {
    ft_step_span step = {pause.low, pause.high, end_s, end_s, 0};
    FT_EACH (link, view) step.bytes += ft_step_bytes(&step, *link);
    return step;
}

static ft_step_spans cut_cycle(ft_view view, const counter *c, dwell d, ft_arena *arena, ft_arena *scratch) {
    boundary *at = FT_ROOM(scratch, boundary, d.count + 1);
    ft_step_spans steps = {0};
    for (size_t j = chain_boundaries(&d, at, usual_peak(&d, scratch)); j != SIZE_MAX; j = at[j].previous) {
        if (!at[j].is_step) continue;
        const ft_step_span step = step_between(view, pause_at(c, &d, at[j].previous), pause_at(c, &d, j).low);
        if (step.end_s > step.active_s && step.bytes > 0) FT_PUSH(arena, steps, step);
    }
    for (size_t i = 0; i < steps.count / 2; i++) {
        const ft_step_span step = steps.at[i];
        steps.at[i] = steps.at[steps.count - 1 - i];
        steps.at[steps.count - 1 - i] = step;
    }
    if (steps.count) ft_trim_breaks(steps, scratch);
    return steps;
}

/* With steps of two polls or less, any two polls in a row hold at least what any single poll does. */
static bool has_quiet_pairs(const counter *c, const dwell *d, ft_arena *scratch) {
    static const double CLEARLY_LESS = 0.75;
    const size_t count = d->count / CELLS - 1;
    double *ratios = FT_ROOM(scratch, double, count);
    for (size_t k = 0; k < count; k++) {
        const double *v = c->rate.value;
        double most = 0, least_pair = INFINITY;
        for (size_t i = (size_t)d->time[k * CELLS]; i + 1 < c->rate.count && (double)i <= d->time[(k + 1) * CELLS]; i++)
            most = ft_higher(most, v[i]), least_pair = ft_lower(least_pair, v[i] + v[i + 1]);
        ratios[k] = least_pair / most;
    }
    return ft_median(ratios, count) < CLEARLY_LESS;
}

/* A beat between polls and steps changes its length wildly with the job's pace. So a cycle whose bytes hold while its
 * time varies by a good part of a poll is no beat. */
static bool outlasts_jitter(const dwell *d, double score, ft_arena *scratch) {
    enum { CYCLES = 3 };
    static const double VARIES_POLLS = 0.4;
    size_t count;
    double *times = times_of(d, CYCLES, &count, scratch);
    return score > REPEATS && ft_quantile(times, count, 0.75) - ft_quantile(times, count, 0.25) > CYCLES * VARIES_POLLS;
}

/* A run of blurred steps is even, or uneven by chance. A step has layers or buckets, which recur at the same bytes.
 * This compares the middle parts of successive cycles, away from the pause and from whatever a break sends. */
static bool has_recurring_shape(const counter *c, ft_step_spans steps) {
    enum { PARTS = 16, MARGIN = 2, INNER = PARTS - 2 * MARGIN };
    static const double MIN_VARIATION = 0.12, RECURS = 0.4;
    double last[INNER], product = 0, energy = 0;
    FT_EACH (step, steps) {
        const double from =
            c->before[ft_min((size_t)lround((step->active_s - c->rate.origin) / c->rate.width), c->rate.count)];
        double times[INNER + 1];
        for (size_t part = 0; part <= INNER; part++)
            times[part] = time_at(c, from + step->bytes * (double)(part + MARGIN) / PARTS);
        for (size_t part = 0; part < INNER; part++) {
            const double off = (times[part + 1] - times[part]) * INNER / fmax(times[INNER] - times[0], 1e-9) - 1;
            if (step > steps.at) product += off * last[part], energy += (off * off + last[part] * last[part]) / 2;
            last[part] = off;
        }
    }
    return product > RECURS * energy && product > MIN_VARIATION * MIN_VARIATION * INNER * (double)(steps.count - 1);
}

ft_cadence ft_cadence_by_dwell(ft_view view, ft_range starts, double poll_s, ft_arena *arena, ft_arena *scratch) {
    const double span_s = starts.high - starts.low, width_s = fmax(poll_s, span_s / (MAX_BINS - 1));
    const size_t bins = (size_t)fmin(span_s / poll_s + 1.5, MAX_BINS);
    const ft_range span = {starts.low, starts.low + (double)bins * width_s};
    counter c = {ft_series_of(view, FT_ALL_TIME, span, bins, scratch), FT_NEW(scratch, double, bins + 1), 0};
    for (size_t i = 0; i < bins; i++) c.before[i + 1] = c.bytes += c.rate.value[i];
    const cycle found = c.bytes > 0 ? find_cycle(&c, scratch) : (cycle){NAN, 0};
    ft_cadence cadence = {.by_time = true, .score = found.score, .tolerance = 0.5};
    if (isnan(found.bytes)) return cadence;

    const dwell d = dwell_of(&c, found.bytes, scratch);
    const ft_step_spans steps = cut_cycle(view, &c, d, arena, scratch);
    if (steps.count < MIN_STEPS - 1) return cadence;
    const double polls = usual_polls(&c, found.bytes, scratch);
    const bool is_no_beat =
        polls > RESOLVED_POLLS && !may_hold_blurred_steps(&c, found.bytes, polls, scratch) &&
        (has_quiet_pairs(&c, &d, scratch) || (polls > BLURRED_POLLS && outlasts_jitter(&d, found.score, scratch)));
    if (ft_polls_resolve(view, steps, scratch) ||
        (is_no_beat && (!ft_may_be_runs_and_breaks(view, steps, scratch) || has_recurring_shape(&c, steps))))
        cadence.steps = steps;
    else
        cadence.polled_slowly = true;
    return cadence;
}
