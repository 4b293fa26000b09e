#include "audit/symbols.h"

static const double MIN_LEVEL_SHARE = 0.15, MAX_OUTLIERS = 0.1, GRID_TOLERANCE = 0.15;
enum { MAX_PATTERN = 32 };

/* As shares of the values that a random order of symbols would give. */
static const double MIN_SWITCHES = 0.5, MIN_SURPRISES = 0.25;

static double entropy_of(double p) { return p > 0 && p < 1 ? -p * log2(p) - (1 - p) * log2(1 - p) : 0; }

/* Periodic logging or a run of slow steps also has two levels, but then each symbol can be predicted from an earlier
 * one. */
static bool is_predictable(const uint8_t *symbols, size_t count, double chance) {
    for (size_t lag = 1; lag <= ft_min(MAX_PATTERN, count / 3); lag++) {
        size_t misses = 0;
        for (size_t i = lag; i < count; i++) misses += symbols[i] != symbols[i - lag];
        const double share = (double)misses / (double)(count - lag);
        if (share < (lag == 1 ? MIN_SWITCHES : MIN_SURPRISES) * (1 - chance)) return true;
    }
    return false;
}

/* Sets the switches and the entropy. Returns whether the symbols could be a message. */
static bool read_symbols(ft_keying *k, size_t count) {
    double uses[UINT8_MAX + 1] = {0}, chance = 0;
    for (size_t i = 0; i < count; i++) {
        uses[k->symbols[i]] += 1 / (double)count;
        k->switches += i && k->symbols[i] != k->symbols[i - 1];
    }
    for (size_t i = 0; i < FT_COUNT(uses); i++) {
        chance += uses[i] * uses[i];
        if (uses[i] > 0) k->bits -= uses[i] * log2(uses[i]);
    }
    return !is_predictable(k->symbols, count, chance);
}

/* Otsu's threshold for sorted values. Outliers are clamped, so that one stall does not become a level. */
static size_t best_split(const double *sorted, size_t count) {
    const size_t edge = (size_t)(MAX_OUTLIERS * (double)count);
    const double least = sorted[edge], most = sorted[count - 1 - edge];
    double total = 0, below = 0, best = -1;
    size_t split = count / 2;
    for (size_t i = 0; i < count; i++) total += fmin(most, fmax(least, sorted[i]));
    for (size_t i = 1; i < count; i++) {
        below += fmin(most, fmax(least, sorted[i - 1]));
        const double left = (double)i, right = (double)(count - i), apart = (total - below) / right - below / left;
        if (left * right * apart * apart > best) best = left * right * apart * apart, split = i;
    }
    return split;
}

/* Splitting one bell curve in two gives a separation of 2.7, and a flat spread 3.5. Few values give more by chance. */
static double min_separation(size_t count) { return 3.5 + 14 / sqrt((double)count); }

ft_keying ft_two_levels(const double *values, size_t count, double min_step, ft_arena *scratch) {
    if (count < FT_MIN_SYMBOLS) return (ft_keying){0};
    double *sorted = FT_COPY(scratch, values, count), squares = 0;
    ft_sort(sorted, count);
    const size_t split = best_split(sorted, count);
    uint8_t *symbols = FT_NEW(scratch, uint8_t, count);
    ft_keying k = {.low = sorted[split / 2], .high = sorted[(split + count) / 2], .symbols = symbols};
    const double step = k.high - k.low;
    if (step <= 0 || step < min_step) return k;
    size_t uses[2] = {0};
    for (size_t i = 0; i < count; i++) {
        symbols[i] = values[i] > k.low + step / 2;
        const double off = values[i] - (symbols[i] ? k.high : k.low);
        if (fabs(off) > step / 2) continue;
        squares += off * off;
        uses[symbols[i]]++;
    }
    const size_t kept = uses[0] + uses[1];
    if ((double)kept < (1 - MAX_OUTLIERS) * (double)count ||
        (double)ft_min(uses[0], uses[1]) < MIN_LEVEL_SHARE * (double)count)
        return k;
    k.separation = step / fmax(sqrt(squares / (double)(kept - 2)), step / 1000);
    k.found = k.separation >= min_separation(count) && read_symbols(&k, count);
    const double errors = erfc(k.separation / 2 / M_SQRT2) / 2 + (double)(count - kept) / (double)count / 2;
    k.most_bits = 1 - entropy_of(errors);
    k.bits = fmax(0, k.bits - entropy_of(errors + 1 / (double)count));
    return k;
}

static ft_keying try_slot(const double *values, size_t count, double slot, ft_arena *scratch) {
    enum { MAX_RUN = 16, MIN_OTHERS = 12 };
    double sum = 0, multiples = 0;
    for (size_t i = 0; i < count; i++)
        if (values[i] < 4.5 * slot) sum += values[i], multiples += round(values[i] / slot);
    if (multiples > 0) slot = sum / multiples;
    uint8_t *symbols = FT_NEW(scratch, uint8_t, count);
    size_t hits[MAX_RUN + 1] = {0}, all = 0, commonest = 0;
    for (size_t i = 0; i < count; i++) {
        const double multiple = round(values[i] / slot);
        if (multiple < 1 || multiple > MAX_RUN || fabs(values[i] / slot - multiple) > GRID_TOLERANCE) continue;
        symbols[i] = (uint8_t)multiple;
        commonest = ft_max(commonest, ++hits[symbols[i]]);
        all++;
    }
    ft_keying k = {.low = slot, .symbols = symbols};
    const double others = (double)(all - commonest); /* the slot was fitted to the commonest */
    k.found = others >= fmax(MIN_OTHERS, MIN_LEVEL_SHARE * (double)count) &&
              (double)(count - all) <= MAX_OUTLIERS * others && read_symbols(&k, count);
    return k;
}

/* A sender that stays on through a run of ones starts a burst in every second slot at most, so fractions of the
 * shortest gap are tried too. */
ft_keying ft_on_a_grid(const double *values, size_t count, double min_slot, ft_arena *scratch) {
    ft_keying k = {0};
    if (count < FT_MIN_SYMBOLS) return k;
    const double shortest = ft_quantile(FT_COPY(scratch, values, count), count, MAX_OUTLIERS);
    for (int slots = 1; slots <= 3 && !k.found && shortest > 0 && shortest / slots >= min_slot; slots++)
        k = try_slot(values, count, shortest / slots, scratch);
    return k;
}

/* The upper end is Shannon's noiseless capacity for symbols of unequal length: the C at which their 2^-Ct sum to 1. */
ft_estimate ft_capacity_of(const ft_keying *keying, double short_s, double long_s, double mean_s) {
    double low = 1 / long_s, high = 1 / short_s;
    for (int i = 0; i < 50; i++) {
        const double middle = (low + high) / 2;
        *(exp2(-middle * short_s) + exp2(-middle * long_s) > 1 ? &low : &high) = middle;
    }
    const double value = keying->most_bits * 2 / (short_s + long_s);
    return (ft_estimate){value, fmin(value, keying->bits / mean_s), fmax(value, high), NULL};
}
