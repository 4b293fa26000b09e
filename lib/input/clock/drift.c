/* A packet's times at two taps differ by the clocks' offset plus its travel time, and the travel time has opposite
 * signs in the two directions. So, as in NTP, the offset is midway between the typical lags of the two directions. A
 * change in the lag is put down to the clocks only if both directions show it.
 *
 * A line is fitted to the lags by medians. Where it fits badly, because the rate wanders or a clock was stepped, the
 * lags are split and each side gets its own line. */
#include "input/clock/drift.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/stats.h"

#include <stdlib.h>

enum { MIN_SIDE = 5, BLOCK = 16, MAX_DEPTH = 24, MAX_LAGS = 1 << 16, EITHER = 2 };
static const double TOLERANCE_NS = 1e6, TICK_NS = 1e3, MIN_DRIFT_SPAN_NS = 1e9;

/* A line that passes `offset_ns` above `origin`, the first lag that it was fitted to. */
typedef struct {
    ft_lag origin;
    double offset_ns, rate;
    double spread_ns; /* the interquartile range of the lags about it */
} line;

typedef struct {
    ft_clock_fit *fit;
    double *scratch;
    const ft_lag **members;
    double span_ns, gain_ns, error_ns; /* sums over the lines */
    double whole_span_ns;
    double first_rate, last_rate; /* of the first and last lines that are long enough to extrapolate; or NAN */
} fitter;

static double since(const ft_lag *from, const ft_lag *to) { return (double)(to->time_ns - from->time_ns); }

static double residual_ns(const line *l, const ft_lag *lag) {
    return (double)(lag->lag_ns - l->origin.lag_ns) - l->offset_ns - l->rate * since(&l->origin, lag);
}

/* Puts the residuals of one direction, or of EITHER, in the scratch array, and gives their number. */
static size_t list_residuals(fitter *f, const line *l, const ft_lag *lags, size_t count, int direction) {
    size_t listed = 0;
    for (size_t i = 0; i < count; i++)
        if (direction == EITHER || lags[i].ascending == direction) f->scratch[listed++] = residual_ns(l, &lags[i]);
    return listed;
}

/* NAN if there are fewer than `fewest` lags. */
static double median_residual_ns(fitter *f, const line *l, const ft_lag *lags, size_t count, int direction,
                                 size_t fewest) {
    const size_t listed = list_residuals(f, l, lags, count, direction);
    return listed >= fewest ? ft_median(f->scratch, listed) : NAN;
}

/* Theil's short method: the median slope from each lag in the first half to its counterpart in the second. NAN if there
 * are too few lags. */
static double median_rate(fitter *f, const ft_lag *lags, size_t count, int direction) {
    size_t members = 0, slopes = 0;
    for (size_t i = 0; i < count; i++)
        if (direction == EITHER || lags[i].ascending == direction) f->members[members++] = &lags[i];
    for (size_t i = 0; members >= MIN_SIDE && i < members / 2; i++) {
        const ft_lag *a = f->members[i], *b = f->members[i + (members + 1) / 2];
        if (b->time_ns > a->time_ns) f->scratch[slopes++] = (double)(b->lag_ns - a->lag_ns) / since(a, b);
    }
    return ft_median(f->scratch, slopes);
}

static double common_rate(fitter *f, const ft_lag *lags, size_t count) {
    const double up = median_rate(f, lags, count, true), down = median_rate(f, lags, count, false);
    if (isnan(up) && isnan(down)) return median_rate(f, lags, count, EITHER);
    if (isnan(up) || isnan(down)) return isnan(up) ? down : up;
    return fabs(up - down) <= fabs(up + down) / 2 ? (up + down) / 2 : 0;
}

static line line_at_rate(fitter *f, const ft_lag *lags, size_t count, double rate) {
    line l = {lags[0], .rate = rate};
    const double up = median_residual_ns(f, &l, lags, count, true, 1),
                 down = median_residual_ns(f, &l, lags, count, false, 1);
    l.offset_ns = isnan(up) ? down : isnan(down) ? up : (up + down) / 2;
    list_residuals(f, &l, lags, count, EITHER);
    l.spread_ns = ft_quantile(f->scratch, count, 0.75) - ft_quantile(f->scratch, count, 0.25);
    return l;
}

/* Fits a line, which is level unless its rise stands out from the noise. */
static line fit_line(fitter *f, const ft_lag *lags, size_t count) {
    const double span_ns = since(lags, lags + count - 1), rate = common_rate(f, lags, count);
    if (span_ns >= MIN_DRIFT_SPAN_NS && fabs(rate) <= FT_MAX_DRIFT) {
        const line sloping = line_at_rate(f, lags, count, rate);
        if (fabs(rate) * span_ns > sloping.spread_ns + 2 * TICK_NS) return sloping;
    }
    return line_at_rate(f, lags, count, 0);
}

/* How far a block of lags may lie from a line. The tolerance grows with the jitter between neighbouring lags. */
static double tolerance_ns(fitter *f, const ft_lag *lags, size_t count) {
    for (size_t i = 1; i + 1 < count; i++) {
        const ft_lag *before = &lags[i - 1], *after = &lags[i + 1];
        const double span_ns = since(before, after);
        const line chord = {*before, .rate = span_ns > 0 ? (double)(after->lag_ns - before->lag_ns) / span_ns : 0};
        f->scratch[i - 1] = fabs(residual_ns(&chord, &lags[i]));
    }
    return TOLERANCE_NS + 4 * ft_median(f->scratch, count - 2);
}

static bool holds(fitter *f, const line *l, const ft_lag *lags, size_t count, double allowed_ns) {
    const size_t block = ft_min(BLOCK, ft_max(count / BLOCK, MIN_SIDE));
    for (size_t end = block; end < count + block; end += block) {
        const ft_lag *first = lags + ft_min(end, count) - block;
        const double up = median_residual_ns(f, l, first, block, true, MIN_SIDE / 2 + 1),
                     down = median_residual_ns(f, l, first, block, false, MIN_SIDE / 2 + 1);
        if (fmin(up, down) > allowed_ns || fmax(up, down) < -allowed_ns) return false; /* these pass over a NAN */
    }
    return true;
}

static double rise_ns(fitter *f, const line *l, const ft_lag *at, size_t side) {
    const double before_ns = median_residual_ns(f, l, at - side, side, EITHER, 1);
    return fabs(median_residual_ns(f, l, at, side, EITHER, 1) - before_ns);
}

/* The index at which to split the lags: at the largest step, or in the middle if there is no step. */
static size_t find_split(fitter *f, const line *l, const ft_lag *lags, size_t count, double allowed_ns) {
    size_t best = count / 2;
    double best_ns = 2 * allowed_ns;
    for (size_t i = MIN_SIDE; i + MIN_SIDE <= count; i++) {
        const double abrupt_ns = rise_ns(f, l, lags + i, 1);
        if (2 * abrupt_ns <= best_ns) continue;
        const double lasting_ns = rise_ns(f, l, lags + i, MIN_SIDE), step_ns = lasting_ns + fmin(abrupt_ns, lasting_ns);
        if (step_ns <= best_ns || 2 * abrupt_ns < lasting_ns) continue;
        best = i;
        best_ns = step_ns;
    }
    return best;
}

/* Adds a knot on the line. The map must never run backwards, so after a step back it stands still until the line has
 * caught up. */
static bool add_knot(ft_clock_map *map, const line *l, int64_t time_ns) {
    const double along_ns = l->offset_ns + l->rate * (double)(time_ns - l->origin.time_ns);
    ft_knot knot = {time_ns, l->origin.lag_ns + llround(along_ns), 0};
    if (!FT_RESERVE(map->knots, map->capacity, map->count + 1)) return false;
    if (map->count) {
        ft_knot *last = &map->knots[map->count - 1];
        const int64_t behind_ns = last->time_ns - knot.time_ns + last->offset_ns - knot.offset_ns;
        if (behind_ns > 0) knot.time_ns += behind_ns;
        if (knot.time_ns <= last->time_ns) return true;
        last->rate = (double)(knot.offset_ns - last->offset_ns) / (double)(knot.time_ns - last->time_ns);
    }
    map->knots[map->count++] = knot;
    return true;
}

static bool fit_lines(fitter *f, const ft_lag *lags, size_t count, unsigned depth) { /* NOLINT(misc-no-recursion) */
    const line l = fit_line(f, lags, count);
    if (count >= (size_t)2 * MIN_SIDE && depth < MAX_DEPTH) {
        const double allowed_ns = tolerance_ns(f, lags, count);
        if (!holds(f, &l, lags, count, allowed_ns)) {
            const size_t split = find_split(f, &l, lags, count, allowed_ns);
            return fit_lines(f, lags, split, depth + 1) && fit_lines(f, lags + split, count - split, depth + 1);
        }
    }
    const double span_ns = since(lags, lags + count - 1);
    if (span_ns >= f->whole_span_ns / BLOCK) {
        if (isnan(f->first_rate)) f->first_rate = l.rate;
        f->last_rate = l.rate;
    }
    f->span_ns += span_ns;
    f->gain_ns += l.rate * span_ns;
    f->error_ns += l.spread_ns + 2 * TICK_NS + (span_ns < MIN_DRIFT_SPAN_NS ? FT_MAX_DRIFT * span_ns : 0);
    return add_knot(&f->fit->map, &l, lags[0].time_ns) && add_knot(&f->fit->map, &l, lags[count - 1].time_ns);
}

/* Whether travel time alone explains the lags, which then have both signs. The clocks are left as they are in that
 * case. */
static bool is_only_travel(fitter *f, const ft_lag *lags, size_t count) {
    if (f->fit->map.count > 2 || f->gain_ns != 0) return false;
    for (size_t i = 0; i < count; i++) f->scratch[i] = (double)lags[i].lag_ns;
    ft_sort(f->scratch, count);
    return f->scratch[count / 10] <= 0 && f->scratch[count - 1 - count / 10] >= 0;
}

static int by_time(const void *left, const void *right) {
    const ft_lag *a = left, *b = right;
    if (a->time_ns != b->time_ns) return a->time_ns < b->time_ns ? -1 : 1;
    return a->lag_ns != b->lag_ns ? (a->lag_ns < b->lag_ns ? -1 : 1) : a->ascending - b->ascending;
}

bool ft_fit_clock(ft_lag *lags, size_t count, ft_clock_fit *fit) {
    *fit = (ft_clock_fit){0};
    qsort(lags, count, sizeof *lags, by_time);
    const size_t kept = ft_min(count, MAX_LAGS);
    for (size_t i = 0; i < kept; i++) lags[i] = lags[(uint64_t)i * count / kept];
    fitter f = {fit,
                calloc(kept + 1, sizeof *f.scratch),
                .members = calloc(kept + 1, sizeof(const ft_lag *)),
                .whole_span_ns = since(lags, lags + kept - 1),
                .first_rate = NAN,
                .last_rate = NAN};
    const bool fitted = f.scratch && f.members && fit_lines(&f, lags, kept, 0);
    if (fitted) {
        fit->rate = f.span_ns > 0 ? f.gain_ns / f.span_ns : 0;
        fit->map.first_rate = isnan(f.first_rate) ? fit->rate : f.first_rate;
        fit->map.knots[fit->map.count - 1].rate = isnan(f.last_rate) ? fit->rate : f.last_rate;
        fit->rate_error = f.span_ns > 0 ? f.error_ns / f.span_ns : NAN;
        if (is_only_travel(&f, lags, kept)) fit->map.count = 0;
    }
    free(f.scratch);
    free(f.members);
    return fitted;
}
