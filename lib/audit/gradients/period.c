/* Finds how many collectives make a step. Their sizes repeat in each step, but buckets of one size repeat within a step
 * too. Three things tell those apart: DDP's first step, which reduces the whole model at once; the pause between steps;
 * and the profile of magnitudes, which a bucket keeps from step to step. The search follows the size that carries most
 * bytes, called the main size, and counts how many such buckets a step has. */
#include "audit/gradients/series.h"

#include "base/random.h"
#include "base/stats.h"

enum { MAX_LAG = 1024, MAX_PAIRS = 64 };

/* Two profiles of one bucket correlate above the second of these. Below the first, profiles say nothing. */
static const double TELLING = 0.3, ALIKE = 0.75;

typedef struct {
    const ft_bucket_series *series;
    size_t count;
    size_t *at;        /* the places of the main buckets in the series */
    size_t *stretches; /* equal for two of them if nothing is missing between them */
    ft_arena *arena;
} main_buckets;

static const ft_reduced_bucket *bucket_of(const main_buckets *m, size_t i) { return m->series->buckets[m->at[i]]; }
static bool is_unbroken(const main_buckets *m, size_t i, size_t lag) {
    return i + lag < m->count && m->stretches[i] == m->stretches[i + lag];
}

static uint64_t main_size(const ft_bucket_series *s, ft_arena *arena) {
    double *sizes = FT_NEW(arena, double, s->count), best = 0, most = 0;
    for (size_t i = 0; i < s->count; i++) sizes[i] = (double)s->buckets[i]->bytes;
    ft_sort(sizes, s->count);
    for (size_t first = 0, end = 0; first < s->count; first = end) {
        while (end < s->count && sizes[end] == sizes[first]) end++;
        if (end - first < 2 || sizes[first] * (double)(end - first) <= most) continue;
        best = sizes[first];
        most = best * (double)(end - first);
    }
    return (uint64_t)best;
}

static main_buckets find_main_buckets(const ft_bucket_series *s, ft_arena *arena) {
    main_buckets m = {s, 0, FT_NEW(arena, size_t, s->count), FT_NEW(arena, size_t, s->count), arena};
    const uint64_t size = main_size(s, arena);
    for (size_t i = 0, stretch = 0; i < s->count; i++) {
        stretch += s->follows_break[i];
        if (s->buckets[i]->bytes != size) continue;
        m.at[m.count] = i;
        m.stretches[m.count++] = stretch;
    }
    return m;
}

static uint64_t hash_of_sizes(const ft_bucket_series *s, size_t first, size_t end) {
    uint64_t hash = 0;
    for (size_t i = first; i < end; i++) hash = ft_mix(hash + s->buckets[i]->bytes);
    return hash;
}

/* The lag at which the other sizes between main buckets repeat. A longer lag must leave under half the mismatches. */
static size_t lag_by_sizes(const main_buckets *m) {
    uint64_t *between = FT_NEW(m->arena, uint64_t, m->count);
    for (size_t i = 0; i + 1 < m->count; i++) between[i] = hash_of_sizes(m->series, m->at[i], m->at[i + 1]);
    size_t best = 1;
    double least = INFINITY;
    for (size_t lag = 1; lag <= ft_min(m->count / 2, MAX_LAG) && least > 0; lag++) {
        double pairs = 0, mismatches = 0;
        for (size_t i = 0; i < m->count; i++) {
            if (!is_unbroken(m, i, lag + 1)) continue;
            pairs++;
            mismatches += between[i] != between[i + lag];
        }
        if (pairs == 0 || pairs + 1 < (double)lag || 2 * mismatches / pairs >= least) continue;
        best = lag;
        least = mismatches / pairs;
    }
    return best;
}

/* Of two profiles. */
typedef struct {
    double first_variance, second_variance, covariance;
} covariation;

static covariation covariation_of(const ft_reduced_bucket *a, const ft_reduced_bucket *b) {
    enum { RANGE = 4 * 12 }; /* a zero counts as 2^-12 of the largest, so that zeros alone do not decide */
    int top = INT16_MIN;
    for (size_t i = 0; i < FT_PROFILE_POINTS; i++) top = a->profile[i] > top ? a->profile[i] : top;
    double x = 0, y = 0, xx = 0, yy = 0, xy = 0;
    for (size_t i = 0; i < FT_PROFILE_POINTS; i++) {
        const double p = ft_higher(a->profile[i] - top, -RANGE), q = ft_higher(b->profile[i] - top, -RANGE);
        x += p, y += q, xx += p * p, yy += q * q, xy += p * q;
    }
    const double n = FT_PROFILE_POINTS;
    return (covariation){(xx - x * x / n) / n, (yy - y * y / n) / n, (xy - x * y / n) / n};
}

/* NAN if either profile is flat, as it is for a bucket of zeros or NaN. */
static double correlation(const ft_reduced_bucket *a, const ft_reduced_bucket *b) {
    const covariation c = covariation_of(a, b);
    const double spread = c.first_variance * c.second_variance;
    return spread > 0 ? c.covariance / sqrt(spread) : NAN;
}

typedef struct {
    double median, error;
} likeness;

/* A median, since DDP's first step has its coordinates in another order. */
static likeness likeness_at(const main_buckets *m, size_t lag) {
    const double scatter = 0.1; /* of one pair's correlation */
    double correlations[MAX_PAIRS];
    size_t pairs = 0;
    for (size_t i = 0; i < m->count && pairs < MAX_PAIRS; i++) {
        if (!is_unbroken(m, i, lag) || bucket_of(m, i)->flaw || bucket_of(m, i + lag)->flaw) continue;
        correlations[pairs] = correlation(bucket_of(m, i), bucket_of(m, i + lag));
        if (!isnan(correlations[pairs])) pairs++;
    }
    ft_sort(correlations, pairs);
    return pairs ? (likeness){correlations[pairs / 2], scatter / sqrt((double)pairs)} : (likeness){0};
}

/* The shortest lag at which profiles are about as alike as at any, or 0 if they are never alike. */
static size_t lag_by_profiles(const main_buckets *m) {
    const size_t longest = ft_min(m->count / 2, MAX_LAG);
    likeness *at = FT_NEW(m->arena, likeness, longest + 1);
    double best = 0;
    for (size_t lag = 1; lag <= longest; lag++) {
        at[lag] = likeness_at(m, lag);
        best = fmax(best, at[lag].median - at[lag].error);
    }
    if (best < TELLING) return 0;
    size_t lag = 1;
    while (best - at[lag].median > 0.03 + 0.4 * (1 - best) * best) lag++;
    return lag;
}

/* Whether buckets this far apart are different tensors, as the equal buckets of a single step are. A profile that
 * varies more than a normal law's has features, and a tensor would keep those. */
static bool are_other_tensors(const main_buckets *m, size_t lag) {
    const double normal_variance = 41, least_share = 0.15;          /* the first is pi^2 / 8, in the profile's units */
    if (m->series->group->saw_start && m->count == 2) return false; /* DDP rearranges its first step */
    double *variances = FT_NEW(m->arena, double, m->count);
    size_t count = 0;
    for (size_t i = 0; i < m->count; i++)
        if (!bucket_of(m, i)->flaw)
            variances[count++] = covariation_of(bucket_of(m, i), bucket_of(m, i)).first_variance;
    const double share_of_features = 1 - normal_variance / ft_median(variances, count);
    const likeness like = likeness_at(m, lag);
    return like.error > 0 && share_of_features > least_share && like.median < 0.6 * share_of_features;
}

/* Whether one pause in every `lag` is always far longer than the others. */
static bool pauses_at(const main_buckets *m, size_t lag) {
    size_t longest = 1;
    double *pauses = FT_NEW(m->arena, double, m->count);
    for (size_t i = 1; i < m->count && is_unbroken(m, 0, i); i++) {
        pauses[i] = (double)(bucket_of(m, i)->start_ns - bucket_of(m, i - 1)->start_ns);
        if (pauses[i] > pauses[longest]) longest = i;
    }
    double least_long = INFINITY, most_short = 0;
    size_t end = 1;
    for (; end < m->count && is_unbroken(m, 0, end); end++) {
        if (end % lag == longest % lag)
            least_long = fmin(least_long, pauses[end]);
        else
            most_short = fmax(most_short, pauses[end]);
    }
    return end >= 2 * lag && least_long > 2 * most_short;
}

static size_t lag_by_pauses(const main_buckets *m, size_t unit) {
    for (size_t lag = 2 * unit; lag <= ft_min(m->count / 2, MAX_LAG); lag += unit) {
        const struct ft_arena_piece *mark = m->arena->last;
        const bool pauses = pauses_at(m, lag);
        ft_arena_release(m->arena, mark);
        if (pauses) return lag;
    }
    return 0;
}

/* The commonest run of buckets that spans `lag` main ones, by its sizes and the distances between its tags. */
static ft_bucket_cycle commonest_run(const main_buckets *m, size_t lag) {
    ft_ranked *runs = FT_NEW(m->arena, ft_ranked, m->count);
    size_t count = 0, most = 0;
    for (size_t i = 0; i < m->count; i++) {
        if (!is_unbroken(m, i, lag)) continue;
        const uint64_t span = bucket_of(m, i + lag)->tag - bucket_of(m, i)->tag;
        const uint64_t hash = ft_mix(hash_of_sizes(m->series, m->at[i], m->at[i + lag]) + span);
        runs[count++] = (ft_ranked){(double)(hash >> 11), (uint32_t)i};
    }
    ft_rank(runs, count);
    size_t best = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && runs[end].key == runs[first].key) end++;
        if (end - first < most || (end - first == most && runs[first].index < best)) continue;
        most = end - first;
        best = runs[first].index;
    }
    return most ? (ft_bucket_cycle){m->at[best], .length = m->at[best + lag] - m->at[best]} : (ft_bucket_cycle){0};
}

/* The buckets after the first that add up to it, if it is the only one of its size. */
static ft_bucket_cycle run_by_first_step(const ft_bucket_series *s) {
    const uint64_t whole = s->buckets[0]->bytes;
    uint64_t bytes = 0;
    size_t end = 1;
    for (size_t i = 1; i < s->count; i++)
        if (s->buckets[i]->bytes == whole) return (ft_bucket_cycle){0};
    while (end < s->count && bytes < whole && !s->follows_break[end]) bytes += s->buckets[end++]->bytes;
    const bool repeats = end == s->count || s->follows_break[end] || s->buckets[end]->bytes == s->buckets[1]->bytes;
    return (ft_bucket_cycle){1, bytes == whole && repeats ? end - 1 : 0,
                             "the buckets of a step add up to the first collective"};
}

static size_t find_lag(const main_buckets *m, const char **evidence) {
    const size_t by_sizes = lag_by_sizes(m);
    const size_t by_profiles = lag_by_profiles(m), by_pauses = lag_by_pauses(m, by_sizes);
    *evidence = "the collectives repeat in size and in their profile of magnitudes";
    if (by_profiles && (by_profiles <= by_sizes || by_profiles == by_pauses)) return by_profiles;
    if (by_profiles) { /* a short epoch also makes every few steps more alike */
        const double nearer = likeness_at(m, by_sizes).median, best = likeness_at(m, by_profiles).median;
        return nearer < 0.6 * best ? by_profiles : nearer >= ALIKE ? by_sizes : 0;
    }
    *evidence = by_pauses ? "the collectives repeat in size and in their pauses" : "the collectives repeat in size";
    return by_pauses ? by_pauses : are_other_tensors(m, by_sizes) ? 0 : by_sizes;
}

/* The last unbroken run of this length that the buckets before or after it repeat, or else the last at all. */
static ft_bucket_cycle run_of_length(const ft_bucket_series *s, size_t length) {
    ft_bucket_cycle found = {0};
    for (size_t end = 1, unbroken = 1, repeated = 0, most = 0; end <= s->count; end++) {
        const size_t last = end - 1;
        if (last) unbroken = s->follows_break[last] ? 1 : unbroken + 1;
        repeated = unbroken > length && s->buckets[last]->bytes == s->buckets[last - length]->bytes ? repeated + 1 : 0;
        if (unbroken < length || repeated < most) continue;
        most = repeated;
        found = (ft_bucket_cycle){end - length - (repeated > 0), length, "their number of buckets was given"};
    }
    return found;
}

ft_bucket_cycle ft_find_bucket_cycle(const ft_bucket_series *series, size_t given_length, ft_arena *arena) {
    if (given_length) return run_of_length(series, given_length);
    const ft_bucket_cycle second_step = run_by_first_step(series);
    if (second_step.length) return second_step;
    const main_buckets m = find_main_buckets(series, arena);
    if (m.count < 2) return (ft_bucket_cycle){0};
    const char *evidence;
    const size_t lag = find_lag(&m, &evidence);
    ft_bucket_cycle cycle = lag ? commonest_run(&m, lag) : (ft_bucket_cycle){0};
    cycle.evidence = evidence;
    return cycle;
}
