/* Step times have outliers, and on a busy host they wander. So moving sums first propose more change points than there
 * are, and the weakest is then removed until each passes a strict test between its two neighbouring segments: Yuen's
 * test of trimmed means, with the variance widened for autocorrelation. */
#include "analysis/timeline/change_points.h"

#include "base/stats.h"

enum { MAX_POINTS = 2048, MAX_CANDIDATES = 48, MEDIAN_WIDTH = 5, MIN_DRIFT_RUN = 2 * FT_MIN_LEVEL_RUN };
static const double TRIMMED = 0.1, MAX_CORRELATION = 0.9;
static const double MIN_CHANGE = 0.05, CANDIDATE_ERRORS = 3;

ft_trimmed_mean ft_trimmed_mean_of(const double *values, size_t count, ft_arena *scratch) {
    const void *mark = scratch->last;
    double *sorted = FT_COPY(scratch, values, count);
    ft_sort(sorted, count);
    const size_t cut = (size_t)(TRIMMED * (double)count + 0.5), kept = count - 2 * cut;
    ft_trimmed_mean level = {.low = sorted[cut], .high = sorted[count - 1 - cut], .count = count};
    for (size_t i = cut; i < count - cut; i++) level.mean += sorted[i] / (double)kept;
    ft_arena_release(scratch, mark);

    double squares = 0, products = 0, previous = 0;
    for (size_t i = 0; i < count; i++) {
        const double off = fmin(level.high, fmax(level.low, values[i])) - level.mean;
        squares += off * off;
        products += off * previous;
        previous = off;
    }
    /* A short series understates its correlation by about (1 + 3r) / n (Kendall, 1954). */
    const double seen = squares > 0 ? products / squares : 0;
    const double r = fmin(MAX_CORRELATION, fmax(0, seen + (1 + 3 * seen) / (double)count));
    level.error = sqrt(squares / (double)(kept * (kept - 1)) * (1 + r) / (1 - r));
    return level;
}

/* A short segment may be quiet by chance, so it is taken to scatter at least as much as the longer one. */
double ft_difference_error(ft_trimmed_mean a, ft_trimmed_mean b) {
    const ft_trimmed_mean shorter = a.count < b.count ? a : b, longer = a.count < b.count ? b : a;
    const double borrowed = longer.error * sqrt((double)longer.count / (double)shorter.count) * shorter.mean /
                            fmax(shorter.mean, longer.mean);
    return hypot(longer.error, fmax(shorter.error, borrowed));
}

/* At least 1 if the two levels differ. The bar is far above that of a single test, because the place was searched for.
 * It is higher still for a short segment, whose scatter is poorly known. */
static double strength_of(ft_trimmed_mean a, ft_trimmed_mean b) {
    const double shorter = (double)ft_min(a.count, b.count), difference = fabs(a.mean - b.mean);
    const double min_change = fmax(MIN_CHANGE, 0.35 / sqrt(shorter)), min_errors = 4.5 + 12 / shorter;
    if (difference == 0) return 0;
    return fmin(difference / (min_change * fmin(a.mean, b.mean)),
                difference / (min_errors * ft_difference_error(a, b)));
}

/* A long series is searched as the medians of equal blocks. */
typedef struct {
    const double *points;
    size_t count, block;
    double *smooth; /* logarithms of a running median, which drops outliers and keeps edges */
    double *sums;   /* of `smooth` before each point */
    double noise;   /* the standard deviation of one point's logarithm */
    ft_arena *scratch;
} series;

static double log_of(double value) { return log(fmax(value, 1e-9)); }

static series series_of(const double *values, size_t count, ft_arena *scratch) {
    const size_t block = (count + MAX_POINTS - 1) / MAX_POINTS, n = count / block;
    double *points = FT_COPY(scratch, values, count), *jumps = FT_ROOM(scratch, double, n);
    for (size_t i = 0; block > 1 && i < n; i++) points[i] = ft_median(points + i * block, block);
    series s = {points, n, block, FT_ROOM(scratch, double, n), FT_NEW(scratch, double, n + 1), .scratch = scratch};
    for (size_t i = 0; i < n; i++) {
        double near[MEDIAN_WIDTH];
        memcpy(near, points + ft_min(i - ft_min(i, MEDIAN_WIDTH / 2), n - MEDIAN_WIDTH), sizeof near);
        s.smooth[i] = log_of(ft_median(near, MEDIAN_WIDTH));
        s.sums[i + 1] = s.sums[i] + s.smooth[i];
        if (i) jumps[i - 1] = fabs(log_of(points[i]) - log_of(points[i - 1]));
    }
    s.noise = 1.4826 * ft_median(jumps, n - 1) / M_SQRT2;
    return s;
}

static double smooth_mean(const series *s, size_t first, size_t end) {
    return (s->sums[end] - s->sums[first]) / (double)(end - first);
}

/* The sharpest contrast in [first, end) between two neighbouring windows of any width. The key is 0 if there is none.
 */
static ft_ranked best_split(const series *s, size_t first, size_t end) {
    ft_ranked best = {0};
    for (size_t width = FT_MIN_LEVEL_RUN; width < 2 * (end - first); width *= 2) {
        for (size_t at = first + FT_MIN_LEVEL_RUN; at + FT_MIN_LEVEL_RUN <= end; at++) {
            const size_t left = ft_min(width, at - first), right = ft_min(width, end - at);
            const double contrast = fabs(smooth_mean(s, at, at + right) - smooth_mean(s, at - left, at));
            if (contrast < MIN_CHANGE / 2) continue;
            const double score = contrast * sqrt((double)(left * right) / (double)(left + right));
            if (score > best.key && score > CANDIDATE_ERRORS * s->noise) best = (ft_ranked){score, (uint32_t)at};
        }
    }
    return best;
}

typedef struct {
    size_t first, end;
    ft_ranked split;
    ft_trimmed_mean level;
} segment;

typedef struct {
    segment at[MAX_CANDIDATES + 1];
    size_t count;
} segments;

static segment unsplit(const series *s, size_t first, size_t end) {
    return (segment){first, end, .split = best_split(s, first, end)};
}

static void propose(const series *s, segments *list) {
    *list = (segments){{unsplit(s, 0, s->count)}, 1};
    while (list->count <= MAX_CANDIDATES) {
        segment *best = list->at;
        for (size_t i = 1; i < list->count; i++)
            if (list->at[i].split.key > best->split.key) best = &list->at[i];
        if (best->split.key == 0) return;
        memmove(best + 1, best, (list->count++ - (size_t)(best - list->at)) * sizeof *best);
        best[0] = unsplit(s, best[1].first, best[1].split.index);
        best[1] = unsplit(s, best[0].end, best[1].end);
    }
}

/* Whether a straight line fits two neighbouring segments better than their two levels do. */
static bool is_ramp(const series *s, const segment *pair) {
    const size_t first = pair[0].first, at = pair[0].end, end = pair[1].end;
    const double n = (double)(end - first), middle = (double)(first + end - 1) / 2;
    double products = 0;
    for (size_t i = first; i < end; i++) products += ((double)i - middle) * s->smooth[i];
    const double step = smooth_mean(s, at, end) - smooth_mean(s, first, at);
    return products * products / (n * (n * n - 1) / 12) > step * step * (double)((at - first) * (end - at)) / n;
}

static void measure(const series *s, segment *part) {
    part->level = ft_trimmed_mean_of(s->points + part->first, part->end - part->first, s->scratch);
}

static void prune(const series *s, segments *list) {
    for (size_t i = 0; i < list->count; i++) measure(s, &list->at[i]);
    for (;;) {
        segment *weakest = NULL;
        double lowest = 1;
        for (segment *pair = list->at; pair + 1 < list->at + list->count; pair++) {
            double strength = strength_of(pair[0].level, pair[1].level);
            if (strength >= 1 && is_ramp(s, pair)) strength = nextafter(1, 0); /* it goes after all that fail */
            if (strength < lowest) weakest = pair, lowest = strength;
        }
        if (!weakest) return;
        weakest[1].first = weakest[0].first;
        memmove(weakest, weakest + 1, (--list->count - (size_t)(weakest - list->at)) * sizeof *weakest);
        measure(s, weakest);
    }
}

/* Sets the likeliest place of an abrupt change between two levels, and its interval. Each value votes for the nearer
 * level, and an outlier has no more weight than any other. */
static void locate(const double *values, ft_trimmed_mean before, ft_trimmed_mean after, ft_change_point *c,
                   ft_arena *scratch) {
    static const double MAX_LOG_ODDS = 5.5; /* 99% of the error in a change point's likelihood ratio */
    const void *mark = scratch->last;
    const double middle = (before.mean + after.mean) / 2, step = after.mean - before.mean;
    double *cost = FT_NEW(scratch, double, c->end - c->first + 1), squares = 0;
    const size_t from = c->first + FT_MIN_LEVEL_RUN, to = c->end - FT_MIN_LEVEL_RUN;
    for (size_t i = c->first; i < c->end; i++) {
        const double vote = fmin(0.5, fmax(-0.5, (values[i] - middle) / step));
        cost[i + 1 - c->first] = cost[i - c->first] + vote;
        squares += pow(vote - (i < c->at ? -0.5 : 0.5), 2);
    }
    for (size_t i = from; i <= to; i++)
        if (cost[i - c->first] < cost[c->at - c->first]) c->at = i;
    const double n = (double)(c->end - c->first), lowest = cost[c->at - c->first];
    const double mean_vote = fmax((cost[c->end - c->first] - 2 * lowest) / n, 0.01);
    const double slack = MAX_LOG_ODDS * squares / n / (2 * mean_vote);
    c->earliest = c->latest = c->before_end = c->after_first = c->at;
    for (size_t i = from; i <= to; i++)
        if (cost[i - c->first] <= lowest + slack)
            c->earliest = ft_min(c->earliest, i), c->latest = ft_max(c->latest, i);
    ft_arena_release(scratch, mark);
}

static void relocate(const series *s, segments *list) {
    for (segment *pair = list->at; pair + 1 < list->at + list->count; pair++) {
        ft_change_point c = {.first = pair[0].first, .end = pair[1].end, .at = pair[0].end};
        if (pair[0].level.mean != pair[1].level.mean) locate(s->points, pair[0].level, pair[1].level, &c, s->scratch);
        pair[0].end = pair[1].first = c.at;
    }
}

/* A drift has no edge, but the first and the last quarter of its segment differ. */
static void look_for_drift(const series *s, const segment *part, ft_change_points *found) {
    const size_t quarter = (part->end - part->first) / 4, block = s->block;
    if (quarter < MIN_DRIFT_RUN ||
        strength_of(ft_trimmed_mean_of(s->points + part->first, quarter, s->scratch),
                    ft_trimmed_mean_of(s->points + part->end - quarter, quarter, s->scratch)) < 1)
        return;
    const size_t first = part->first * block, end = part->end * block, length = quarter * block;
    FT_PUSH(s->scratch, *found,
            (ft_change_point){first, first + length, end - length, end, (first + end) / 2, first, end - 1, true});
}

ft_change_points ft_find_change_points(const double *values, size_t count, ft_arena *scratch) {
    ft_change_points found = {0};
    if (count < 2 * (size_t)FT_MIN_LEVEL_RUN) return found;
    const series s = series_of(values, count, scratch);
    segments list;
    propose(&s, &list);
    if (list.count == 1) return found;
    prune(&s, &list);
    relocate(&s, &list);
    prune(&s, &list);
    size_t first = 0;
    for (const segment *part = list.at; part < list.at + list.count; part++) {
        look_for_drift(&s, part, &found);
        if (part->end == s.count) break;
        ft_change_point c = {
            .first = first, .end = part[1].end == s.count ? count : part[1].end * s.block, .at = part->end * s.block};
        locate(values, part[0].level, part[1].level, &c, scratch);
        FT_PUSH(scratch, found, c);
        first = c.at;
    }
    return found;
}
