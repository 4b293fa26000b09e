/* Readings are totals if they pass two tests. First, they keep rising once wraps, resets and outliers are allowed for,
 * whereas increments fall as often as they rise. Second, they are not increments that grow, which they would do
 * smoothly and noticeably. */
#include "input/counters/kind.h"

#include "base/stats.h"

/* Each consecutive rise adds a bit of evidence. With MAY_RISE_BITS the readings may be totals, and with RISES_BITS they
 * pass the first test. */
static const double MAY_RISE_BITS = 1.5, RISES_BITS = 4.9;

/* NO_GROWTH_BITS of evidence pass the second test. A value that is too large for a link adds to it, and each dip takes
 * from it. */
static const double NO_GROWTH_BITS = 6, TOO_FAST_BITS = 8, DIP_BITS = 4;

/* Further readings add no useful evidence. */
enum { ENOUGH_PLATEAUS = 1 << 14, ENOUGH_IN_ALL = 1 << 18 };

static bool is_recent(ft_plateaus plateaus, const ft_plateau *plateau) {
    enum { RECENT = 16 };
    for (const ft_plateau *earlier = plateau - ft_min(RECENT, (size_t)(plateau - plateaus.at)); earlier < plateau;
         earlier++)
        if (earlier->value == plateau->value) return true;
    return false;
}

/* The cost of explaining the readings as increments. A value is 0 or a repeat of a recent one, or is drawn
 * independently from the values that occur, or is a step from the last value. A step costs what the same rise of a
 * total does, plus its sign. */
static double increments_bits(ft_plateaus plateaus, const ft_rate_histogram *rises) {
    static const double SIGN_BITS = 1, OTHERWISE_BITS = 3;
    ft_rate_histogram own = {0}, seen = {0};
    ft_rate_model steps, values;
    ft_add_ordinary_rises(&own, plateaus);
    FT_EACH (plateau, plateaus)
        if (plateau->value) ft_rate_add(&seen, (double)plateau->value, 1);
    ft_rate_fit(&steps, &own, rises);
    ft_rate_fit(&values, &seen, NULL);

    double walk = ft_number_bits(plateaus.at[0].value), fresh = walk;
    uint64_t last = plateaus.at[0].value;
    for (const ft_plateau *to = plateaus.at + 1; to < plateaus.at + plateaus.count; to++) {
        if (to->value == 0 || is_recent(plateaus, to)) {
            walk += OTHERWISE_BITS, fresh += OTHERWISE_BITS;
            if (to->value) last = to->value;
            continue;
        }
        const double step = (double)(to->value > last ? to->value - last : last - to->value);
        const double stepped = SIGN_BITS + ft_rate_bits(&steps, step, ft_seconds_between(to - 1, to));
        const double drawn = last ? ft_rate_bits(&values, (double)to->value, 1) : ft_number_bits(to->value);
        walk += fmin(stepped, OTHERWISE_BITS + drawn);
        fresh += drawn;
        last = to->value;
    }
    /* The model of the values was fitted to those same values, so it pays a penalty, which matters if they are few. */
    return fmin(walk, fresh + 2 * OTHERWISE_BITS);
}

static uint64_t first_above_zero(ft_plateaus plateaus) {
    return plateaus.at[plateaus.count > 1 && plateaus.at[0].value == 0].value;
}

/* Evidence for a total from uneven rises. A total stalls and leaps with its traffic. Growing increments with noise leap
 * less often, and also dip. */
static double unevenness_bits(const ft_counter_history *h) {
    double stalls = 0, leaps = -DIP_BITS * (double)h->dips;
    for (size_t i = 1; i < h->increases.count; i++) {
        const ft_increase *a = &h->increases.at[i - 1], *b = a + 1;
        if (b->start_ns > a->end_ns)
            stalls++;
        else
            leaps += ft_likeness((double)a->bytes, (double)b->bytes) < 1.0 / 3 ? 1 : -0.3;
    }
    return stalls + fmax(0, leaps);
}

/* Evidence for a total from values that dwarf their rises. Increments that grew so little would not rise at every poll.
 */
static double height_bits(ft_plateaus plateaus, const ft_counter_history *h) {
    static const double NOTICEABLE_GROWTH = 1.0 / 32;
    double mean = 0;
    FT_EACH (increase, h->increases) mean += (double)increase->bytes / (double)h->increases.count;
    return mean > 0 ? fmax(0, log2(NOTICEABLE_GROWTH * (double)first_above_zero(plateaus) / mean)) : 0;
}

/* Only a total wraps. And only a total that was started with the polling begins at exactly 0 and then rises at its
 * usual pace. */
static bool wraps_or_starts_at_zero(ft_plateaus plateaus, const ft_counter_history *h) {
    double later = 0;
    for (size_t i = 1; i < h->increases.count; i++) later = fmax(later, (double)h->increases.at[i].bytes);
    return (h->events.wraps && h->dips <= h->events.wraps) ||
           (plateaus.at[0].value == 0 && (double)plateaus.at[1].value <= 2 * later && h->events.resets <= 1);
}

/* Whether no link could carry the first value that is not 0 in one poll. */
static bool is_too_fast(ft_plateaus plateaus) {
    double span_s = ft_seconds_of(plateaus.at[plateaus.count - 1].last_ns - plateaus.at[0].first_ns), waits = -1;
    FT_EACH (plateau, plateaus) waits += (double)plateau->readings;
    return waits > 0 && (double)first_above_zero(plateaus) > FT_FASTEST_BYTES_PER_S * span_s / waits;
}

static bool looks_overrun(ft_plateaus plateaus, ft_arena *scratch) {
    enum { MIN_COUNT = 24 };
    double *values = FT_ROOM(scratch, double, plateaus.count), mean = 0;
    for (size_t i = 0; i < plateaus.count; i++)
        mean += (values[i] = (double)plateaus.at[i].value) / (double)plateaus.count;
    return plateaus.count >= MIN_COUNT && fabs(mean / 0x1p32 - 0.5) < 1 / sqrt((double)plateaus.count) &&
           ft_fills_32_bits(values, plateaus.count);
}

/* Evidence from all counters. The bits of each are weighted by its number of changes. */
typedef struct {
    double changes, changing, rising_bits, no_growth_bits, height_bits, overrun, faults;
    bool too_fast, repeats, falls, beyond_32_bits;
} evidence;

static void weigh(evidence *e, ft_plateaus plateaus, const ft_rate_histogram *rises, ft_arena *scratch) {
    e->too_fast |= is_too_fast(plateaus);
    FT_EACH (plateau, plateaus) {
        e->repeats |= plateau->value > 0 && plateau->readings > 1;
        e->falls |= plateau > plateaus.at && plateau->value < plateau[-1].value;
        e->beyond_32_bits |= plateau->value > UINT32_MAX;
    }
    if (plateaus.count < 2 || e->changes > ENOUGH_IN_ALL) return;
    plateaus.count = ft_min(plateaus.count, ENOUGH_PLATEAUS);
    const ft_counter_history h = ft_history_of(plateaus, rises, scratch);
    const double changes = (double)plateaus.count - 1;
    /* People save the minutes around an event, so a short table is about as likely to hold one as a long table is. */
    const double excused = fmax(0, h.rarest_bits - 2 - log2(changes));
    e->changes += changes;
    e->changing++;
    e->faults += (double)h.faults;
    e->rising_bits += changes * (increments_bits(plateaus, rises) - h.bits + excused);
    const double no_growth = unevenness_bits(&h) + NO_GROWTH_BITS * wraps_or_starts_at_zero(plateaus, &h);
    e->no_growth_bits += changes * fmax(0, no_growth - DIP_BITS * fmax(0, (double)h.dips - 2));
    e->height_bits += changes * height_bits(plateaus, &h);
    e->overrun += changes * looks_overrun(plateaus, scratch);
}

ft_counter_kind ft_kind_of(const ft_plateaus *counters, size_t count, const ft_rate_histogram *rises,
                           ft_arena *scratch) {
    evidence e = {0};
    for (size_t i = 0; i < count; i++) {
        const void *mark = scratch->last;
        weigh(&e, counters[i], rises, scratch);
        ft_arena_release(scratch, mark);
    }
    if (e.changes == 0 && e.too_fast) return (ft_counter_kind){FT_EITHER, "never change, and are too large for a link"};
    if (e.changes == 0) return (ft_counter_kind){FT_INCREMENTS, e.repeats ? "never change" : NULL};

    /* The links of a job rise and fall together, so many of them are little more evidence than one. */
    const double too_fast = e.too_fast ? TOO_FAST_BITS : 0;
    const double rising = e.rising_bits / e.changes * fmin(sqrt(e.changing), 2) + too_fast;
    const double height = e.height_bits / e.changes + too_fast;
    const bool no_growth = e.no_growth_bits / e.changes + height >= NO_GROWTH_BITS;
    if (rising >= RISES_BITS && e.faults > e.changes / 3) return (ft_counter_kind){FT_EITHER, "rise, but often fall"};
    if (rising >= RISES_BITS && no_growth) return (ft_counter_kind){FT_TOTALS, NULL};
    if (rising >= RISES_BITS) return (ft_counter_kind){FT_EITHER, "rise evenly, as growing increments also do"};
    if (!e.beyond_32_bits && e.overrun > e.changes / 2)
        return (ft_counter_kind){FT_EITHER, "lie anywhere below 2^32, as 32-bit totals do that wrap between polls"};
    if (rising >= MAY_RISE_BITS || (height >= NO_GROWTH_BITS && e.faults <= e.changing && e.faults < e.changes))
        return (ft_counter_kind){FT_EITHER, "rise, but too few times to tell"};
    return (ft_counter_kind){FT_INCREMENTS, e.falls ? NULL : "never fall"};
}
