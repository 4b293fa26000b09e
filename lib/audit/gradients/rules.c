/* What each aggregation rule would have made of a step's gradients. Four of the rules give a weighted mean of the
 * workers, which the inner products describe in full. The two that work coordinate by coordinate come from the sample.
 */
#include "audit/gradients/statistics.h"

#include "base/stats.h"

/* Sets the weights of the workers and the derived vectors, which start as zeros. */
typedef void weighing(const ft_moments *m, double *weights, ft_arena *scratch);

static void weigh_mean(const ft_moments *m, double *weights, ft_arena *scratch) {
    (void)scratch;
    for (size_t w = 0; w < m->workers; w++) weights[w] = 1 / (double)m->workers;
}

static void weigh_median(const ft_moments *m, double *weights, ft_arena *scratch) {
    (void)scratch;
    weights[m->workers + FT_MEDIAN_VECTOR] = 1;
}

static void weigh_trimmed_mean(const ft_moments *m, double *weights, ft_arena *scratch) {
    (void)scratch;
    weights[m->workers + FT_TRIMMED_VECTOR] = 1;
}

static void weigh_best_by_krum(const ft_moments *m, size_t chosen, double *weights, ft_arena *scratch) {
    ft_ranked *ranked = FT_NEW(scratch, ft_ranked, m->workers);
    for (uint32_t w = 0; w < m->workers; w++) ranked[w] = (ft_ranked){-ft_krum_score(m, w, scratch), w};
    ft_rank(ranked, m->workers);
    for (size_t i = 0; i < chosen; i++) weights[ranked[i].index] = 1 / (double)chosen;
}

static void weigh_krum(const ft_moments *m, double *weights, ft_arena *scratch) {
    weigh_best_by_krum(m, 1, weights, scratch);
}

static void weigh_multi_krum(const ft_moments *m, double *weights, ft_arena *scratch) {
    weigh_best_by_krum(m, m->workers - ft_krum_tolerance(m->workers), weights, scratch);
}

/* Weiszfeld's iteration. It starts from the half of the workers that Krum likes best, so that one huge gradient does
 * not use up its turns. */
static void weigh_geometric_median(const ft_moments *m, double *weights, ft_arena *scratch) {
    enum { TURNS = 100 };
    const size_t n = m->workers;
    double *products = FT_NEW(scratch, double, n);
    weigh_best_by_krum(m, n / 2 + 1, weights, scratch);
    for (int turn = 0; turn < TURNS; turn++) {
        double energy = 0, total = 0;
        for (size_t w = 0; w < n; w++) {
            products[w] = 0;
            for (size_t other = 0; other < n; other++) products[w] += weights[other] * ft_product(m, w, other);
            energy += weights[w] * products[w];
        }
        if (energy <= 0) return;
        for (size_t w = 0; w < n; w++)
            total += weights[w] = 1 / sqrt(fmax(energy - 2 * products[w] + ft_product(m, w, w), 1e-12 * energy));
        for (size_t w = 0; w < n; w++) weights[w] /= total;
    }
}

static size_t none(size_t workers) { return 0 * workers; }
static size_t under_half(size_t workers) { return (workers - 1) / 2; }

static const struct {
    const char *name;
    weighing *weigh;
    size_t (*tolerance)(size_t workers);
    bool reads_sample;
} RULES[FT_RULE_COUNT] = {{"mean", weigh_mean, none, false},
                          {"median", weigh_median, under_half, true},
                          {"trimmed-mean", weigh_trimmed_mean, ft_trimmed_count, true},
                          {"krum", weigh_krum, ft_krum_tolerance, false},
                          {"multi-krum", weigh_multi_krum, ft_krum_tolerance, false},
                          {"geometric-median", weigh_geometric_median, under_half, false}};

/* The inner product of two weighted sums. */
static double product_of(const ft_moments *m, bool on_sample, const double *a, const double *b) {
    const size_t count = m->workers + (on_sample ? FT_DERIVED_VECTORS : 0);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count && a[i] != 0; j++)
            sum += a[i] * b[j] * (on_sample ? ft_sample_product(m, i, j) : ft_product(m, i, j));
    return sum;
}

static void compare(const ft_moments *m, size_t rule, const double *reference, double *distance, double *cosine,
                    ft_arena *scratch) {
    const struct ft_arena_piece *mark = scratch->last;
    const bool on_sample = RULES[rule].reads_sample;
    const size_t count = m->workers + FT_DERIVED_VECTORS;
    double *weights = FT_NEW(scratch, double, count), *offset = FT_NEW(scratch, double, count);
    RULES[rule].weigh(m, weights, scratch);
    for (size_t i = 0; i < count; i++) offset[i] = weights[i] - reference[i];
    const double energy = product_of(m, on_sample, reference, reference);
    if (energy > 0) {
        *distance = sqrt(fmax(0, product_of(m, on_sample, offset, offset)) / energy);
        *cosine =
            ft_cosine(product_of(m, on_sample, weights, reference), product_of(m, on_sample, weights, weights), energy);
    }
    ft_arena_release(scratch, mark);
}

static ft_estimate median_of(const double *values, const bool *counts, size_t steps, const char *reason,
                             ft_arena *arena) {
    double *known = FT_NEW(arena, double, steps);
    size_t count = 0;
    for (size_t step = 0; step < steps; step++)
        if (counts[step] && !isnan(values[step])) known[count++] = values[step];
    if (count == 0) return (ft_estimate){NAN, NAN, NAN, .reason = reason};
    const double median = ft_median(known, count);
    const ft_range range = ft_median_interval(known, count);
    return (ft_estimate){median, range.low, range.high, NULL};
}

void ft_compare_rules(const ft_step_moments *steps, const ft_gradient_worker *workers,
                      ft_gradient_rule rules[FT_RULE_COUNT], ft_arena *arena) {
    const size_t n = steps->workers;
    size_t trusted = 0;
    for (size_t w = 0; w < n; w++) trusted += workers[w].verdict != FT_WORKER_SUSPECT;
    double *reference = FT_NEW(arena, double, n + FT_DERIVED_VECTORS);
    bool *counts = FT_NEW(arena, bool, steps->count);
    for (size_t w = 0; w < n; w++) {
        if (workers[w].verdict != FT_WORKER_SUSPECT) reference[w] = 1 / (double)trusted;
        for (size_t step = 0; step < steps->count; step++) counts[step] |= trusted == n || workers[w].flagged[step];
    }
    const char *reason = n < 3 ? "two workers leave a rule nothing to choose from"
                               : "NaN, infinity or rounding hid a gradient in each of the steps that count";
    for (size_t rule = 0; rule < FT_RULE_COUNT; rule++) {
        double *distances = ft_unknown_series(steps->count, arena), *cosines = ft_unknown_series(steps->count, arena);
        for (size_t step = 0; step < steps->count && n >= 3; step++)
            if (steps->at[step] && ft_is_comparable(steps->at[step], arena))
                compare(steps->at[step], rule, reference, &distances[step], &cosines[step], arena);
        rules[rule] = (ft_gradient_rule){RULES[rule].name,
                                         RULES[rule].tolerance(n),
                                         median_of(distances, counts, steps->count, reason, arena),
                                         median_of(cosines, counts, steps->count, reason, arena),
                                         distances,
                                         cosines};
    }
}
