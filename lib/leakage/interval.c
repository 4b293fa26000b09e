/* Intervals from resampling whole runs.
 *
 * A plain bootstrap of 48 runs that were all guessed right has no width, though the 49th may well be missed. So runs
 * get random Dirichlet weights, and one more run is added: the worst possible for the low end, the best for the high
 * end. On hits and misses that is the interval of Clopper and Pearson. */
#include "leakage/validation.h"

#include "base/stats.h"

enum { RESAMPLES = 1000 };
static const double TAIL = 0.025;

static double random_weight(ft_random *random) { return -log(1 - ft_random_uniform(random)); }

static double mean_of(const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += values[i];
    return sum / (double)count;
}

static ft_estimate around(double value, double *lows, double *highs) {
    return (ft_estimate){value, fmin(value, ft_quantile(lows, RESAMPLES, TAIL)),
                         fmax(value, ft_quantile(highs, RESAMPLES, 1 - TAIL)), NULL};
}

/* The sum of `values` over that of `sizes`, which are all 1 if NULL. */
static ft_estimate bounded_ratio(const double *values, const double *sizes, size_t count, ft_range possible,
                                 uint64_t seed, ft_arena *scratch) {
    ft_random random = ft_random_fork(seed, 2);
    double *lows = FT_NEW(scratch, double, RESAMPLES), *highs = FT_NEW(scratch, double, RESAMPLES);
    for (size_t r = 0; r < RESAMPLES; r++) {
        const double unseen = random_weight(&random);
        double sum = 0, total = unseen;
        for (size_t i = 0; i < count; i++) {
            const double weight = random_weight(&random);
            sum += weight * values[i];
            total += sizes ? weight * sizes[i] : weight;
        }
        lows[r] = (sum + unseen * possible.low) / total;
        highs[r] = (sum + unseen * possible.high) / total;
    }
    return around(mean_of(values, count) / (sizes ? mean_of(sizes, count) : 1), lows, highs);
}

static ft_estimate bounded_mean(const double *values, size_t count, ft_range possible, uint64_t seed,
                                ft_arena *scratch) {
    return bounded_ratio(values, NULL, count, possible, seed, scratch);
}

/* Values that are above 0 only by rounding become 0. */
static double clip(double value, double most) { return value < 1e-9 ? 0 : fmin(value, most); }

static ft_estimate clipped(ft_estimate e, double most) {
    return (ft_estimate){clip(e.value, most), clip(e.low, most), clip(e.high, most), NULL};
}

ft_leak ft_summarise(const ft_cross_validation *c, const double *gains, const double *hits, ft_arena *scratch) {
    const size_t count = c->labels->runs - ft_first_tested(c->labels);
    double rarest = 1, chance = 0;
    for (size_t v = 0; v < c->labels->values; v++) {
        if (c->prior[v] > 0) rarest = fmin(rarest, c->prior[v]);
        chance = fmax(chance, c->prior[v]);
    }
    const ft_estimate bits =
        bounded_mean(gains, count, (ft_range){log2(ft_prior_weight(c)), -log2(rarest)}, c->seed, scratch);
    const ft_estimate right = clipped(bounded_mean(hits, count, (ft_range){0, 1}, c->seed, scratch), 1);
    const ft_estimate advantage = {log2(right.value / chance), log2(right.low / chance), log2(right.high / chance),
                                   NULL};
    return (ft_leak){.bits = clipped(bits, ft_entropy_bits(c->prior, c->labels->values)),
                     .accuracy = right,
                     .bayes_error =
                         clipped((ft_estimate){1 - right.value, 1 - right.high, 1 - right.low, NULL}, 1 - chance),
                     .min_entropy_bits = clipped(advantage, INFINITY),
                     .p_value = NAN};
}

static ft_estimate share_of(const ft_cross_validation *c, const double *part, const double *whole, const char *if_none,
                            ft_arena *scratch) {
    const size_t count = c->labels->runs - ft_first_tested(c->labels);
    if (mean_of(whole, count) == 0) return (ft_estimate){NAN, NAN, NAN, if_none};
    return clipped(bounded_ratio(part, whole, count, (ft_range){0, 1}, c->seed, scratch), 1);
}

ft_alarms ft_summarise_alarms(const ft_cross_validation *c, const double *hits, const double *alarms,
                              ft_arena *scratch) {
    const size_t first = ft_first_tested(c->labels), count = c->labels->runs - first;
    double *monitored = FT_NEW(scratch, double, count), *caught = FT_NEW(scratch, double, count);
    double *unmonitored = FT_NEW(scratch, double, count), *accused = FT_NEW(scratch, double, count);
    for (size_t i = 0; i < count; i++) {
        unmonitored[i] = c->labels->secret[first + i] == FT_UNMONITORED;
        monitored[i] = 1 - unmonitored[i];
        caught[i] = monitored[i] * hits[i];
        accused[i] = unmonitored[i] * alarms[i];
    }
    return (ft_alarms){share_of(c, caught, alarms, "the attackers raised no alarm", scratch),
                       share_of(c, caught, monitored, "no monitored run was tested", scratch),
                       share_of(c, accused, unmonitored, "no unmonitored run was tested", scratch)};
}

ft_estimate ft_share_removed(const ft_leak *open, const ft_leak *defended) {
    const ft_estimate *before = &open->bits, *after = &defended->bits;
    if (before->low <= 0) return (ft_estimate){NAN, NAN, NAN, "no leak is established without a defense"};
    if (open == defended) return (ft_estimate){0};
    return (ft_estimate){1 - after->value / before->value, 1 - after->high / before->low, 1 - after->low / before->high,
                         NULL};
}
