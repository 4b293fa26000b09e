/* A kernel density estimate over the logarithm of the rate. */
#include "input/counters/rates.h"

#include "base/stats.h"

enum { BINS_AN_OCTAVE = 4, LOWEST_OCTAVE = -32 };

/* Traffic mostly repeats its rates, but not always, so a narrow kernel is mixed with a wide one. Each falls by its
 * factor from one bin to the next; the wide one halves with each octave. */
static const double NARROW = 0.35, WIDE = 0.84, NARROW_SHARE = 0.65;

static size_t bin_of(double rate) {
    const double bin = round(BINS_AN_OCTAVE * (log2(rate) - LOWEST_OCTAVE));
    return (size_t)ft_lower(ft_higher(bin, 0), FT_RATE_BINS - 1);
}

void ft_rate_add(ft_rate_histogram *histogram, double bytes, double seconds) {
    histogram->count[bin_of(bytes / seconds)]++;
    histogram->total++;
}

static void add_smoothed(double *mass, const double *count, double decay, double weight) {
    const double scale = weight * (1 - decay) / (1 + decay);
    double below = 0, above = 0;
    for (size_t up = 0, down = FT_RATE_BINS - 1; up < FT_RATE_BINS; up++, down--) {
        below = decay * below + count[up];
        mass[up] += scale * below;
        mass[down] += scale * above;
        above = decay * (above + count[down]);
    }
}

/* The prior: log-uniform from a byte a second up to the fastest single port, and falling steeply outside that range. */
static void add_any_rate(double *mass) {
    const size_t slowest = bin_of(1), fastest = bin_of(FT_FASTEST_BYTES_PER_S / 16);
    for (size_t i = 0; i < FT_RATE_BINS; i++) {
        const double beyond = i < slowest ? (double)(slowest - i) / 4 : i > fastest ? (double)(i - fastest) : 0;
        mass[i] += exp2(-beyond) / (double)(fastest - slowest);
    }
}

void ft_rate_fit(ft_rate_model *model, const ft_rate_histogram *own, const ft_rate_histogram *others) {
    double mass[FT_RATE_BINS] = {0};
    const bool has_others = others && others->total > 0;
    const double total = own->total + has_others;
    if (total == 0) {
        add_any_rate(mass);
    } else {
        add_smoothed(mass, own->count, NARROW, NARROW_SHARE / total);
        add_smoothed(mass, own->count, WIDE, (1 - NARROW_SHARE) / total);
        if (has_others) add_smoothed(mass, others->count, WIDE, 1 / others->total / total);
    }
    double part = 0, rate = exp2(LOWEST_OCTAVE + (double)FT_RATE_BINS / BINS_AN_OCTAVE);
    for (size_t i = FT_RATE_BINS; i--;) {
        rate *= exp2(-1.0 / BINS_AN_OCTAVE);
        model->whole[i] = mass[i] / (rate * M_LN2 / BINS_AN_OCTAVE);
        model->part[i] = part += mass[i] / rate;
    }
}

static double bits_of(const double *density, double bytes, double seconds) {
    return ft_higher(0, -log2(density[bin_of(bytes / seconds)] / seconds));
}

double ft_rate_bits(const ft_rate_model *model, double bytes, double seconds) {
    return bits_of(model->whole, bytes, seconds);
}

double ft_rate_part_bits(const ft_rate_model *model, double bytes, double seconds) {
    return bits_of(model->part, bytes, seconds);
}
