/* Two questions decide. Do the readings keep rising, once wraps, resets and strays are paid for? Increments fall as
 * often as they rise. And if they do, could they be increments that grow? Those grow smoothly, and noticeably. */
#include "input/counters/kind.h"

#include "base/stats.h"

/* Each rise in a row is a bit. From the first figure on they may be totals, and from the second they keep rising. */
static const double MAY_RISE_BITS = 1.5, RISES_BITS = 4.9;

/* Growth is ruled out at the first figure. A value too large for a link speaks against it, and many dips for it. */
static const double NO_GROWTH_BITS = 6, TOO_FAST_BITS = 8, DIP_BITS = 4;

/* More tells no more. */
enum { ENOUGH_LEVELS = 1 << 14, ENOUGH_IN_ALL = 1 << 18 };

static bool is_recent(ft_levels levels, const ft_level *level) {
    enum { RECENT = 16 };
    for (const ft_level *earlier = level - ft_min(RECENT, (size_t)(level - levels.at)); earlier < level; earlier++)
        if (earlier->value == level->value) return true;
    return false;
}

/* The bits that the readings take as increments: unless it is 0 or a recent value again, each is drawn afresh from the
 * values that occur, or is mostly a step up or down from the last. The steps are priced as a total's rises are, so that
 * a rise costs just its sign more. */
static double increments_bits(ft_levels levels, const ft_rate_histogram *rises) {
    static const double SIGN_BITS = 1, OTHERWISE_BITS = 3;
    ft_rate_histogram own = {0}, seen = {0};
    ft_rate_model steps, values;
    ft_add_plain_rises(&own, levels);
    FT_EACH (level, levels)
        if (level->value) ft_rate_add(&seen, (double)level->value, 1);
    ft_rate_fit(&steps, &own, rises);
    ft_rate_fit(&values, &seen, NULL);

    double walk = ft_number_bits(levels.at[0].value), fresh = walk;
    uint64_t last = levels.at[0].value;
    for (const ft_level *to = levels.at + 1; to < levels.at + levels.count; to++) {
        if (to->value == 0 || is_recent(levels, to)) {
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
    /* The values were fitted to themselves, which says little if they are few. */
    return fmin(walk, fresh + 2 * OTHERWISE_BITS);
}

static uint64_t first_above_zero(ft_levels levels) {
    return levels.at[levels.count > 1 && levels.at[0].value == 0].value;
}

/* A total stalls and leaps as its traffic does. Noisy growth leaps too, but only now and then, and it dips. */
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

/* A total that has counted for long dwarfs its rises. Increments that grew so little would not rise at every poll. */
static double height_bits(ft_levels levels, const ft_counter_history *h) {
    static const double NOTICEABLE_GROWTH = 1.0 / 32;
    double mean = 0;
    FT_EACH (increase, h->increases) mean += (double)increase->bytes / (double)h->increases.count;
    return mean > 0 ? fmax(0, log2(NOTICEABLE_GROWTH * (double)first_above_zero(levels) / mean)) : 0;
}

/* Only a total wraps, and only one that was started with the polling rises from exactly 0 as it goes on to rise. */
static bool has_marks_of_a_total(ft_levels levels, const ft_counter_history *h) {
    double later = 0;
    for (size_t i = 1; i < h->increases.count; i++) later = fmax(later, (double)h->increases.at[i].bytes);
    return (h->events.wraps && h->dips <= h->events.wraps) ||
           (levels.at[0].value == 0 && (double)levels.at[1].value <= 2 * later && h->events.resets <= 1);
}

/* Whether no link could carry the first value that is not 0 in one poll. */
static bool is_too_fast(ft_levels levels) {
    double span_s = ft_seconds_of(levels.at[levels.count - 1].last_ns - levels.at[0].first_ns), waits = -1;
    FT_EACH (level, levels) waits += (double)level->readings;
    return waits > 0 && (double)first_above_zero(levels) > FT_FASTEST_BYTES_PER_S * span_s / waits;
}

static bool looks_overrun(ft_levels levels, ft_arena *scratch) {
    enum { FEWEST = 24 };
    double *values = FT_ROOM(scratch, double, levels.count), mean = 0;
    for (size_t i = 0; i < levels.count; i++) mean += (values[i] = (double)levels.at[i].value) / (double)levels.count;
    return levels.count >= FEWEST && fabs(mean / 0x1p32 - 0.5) < 1 / sqrt((double)levels.count) &&
           ft_fills_32_bits(values, levels.count);
}

/* The bits are summed with each counter's changes for its weight. */
typedef struct {
    double changes, changing, rising_bits, no_growth_bits, height_bits, overrun, faults;
    bool too_fast, repeats, falls, beyond_32_bits;
} evidence;

static void weigh(evidence *e, ft_levels levels, const ft_rate_histogram *rises, ft_arena *scratch) {
    e->too_fast |= is_too_fast(levels);
    FT_EACH (level, levels) {
        e->repeats |= level->value > 0 && level->readings > 1;
        e->falls |= level > levels.at && level->value < level[-1].value;
        e->beyond_32_bits |= level->value > UINT32_MAX;
    }
    if (levels.count < 2 || e->changes > ENOUGH_IN_ALL) return;
    levels.count = ft_min(levels.count, ENOUGH_LEVELS);
    const ft_counter_history h = ft_history_of(levels, rises, scratch);
    const double changes = (double)levels.count - 1;
    /* People save the minutes around an event, so a short table is about as likely to hold one as a long table is. */
    const double excused = fmax(0, h.rarest_bits - 2 - log2(changes));
    e->changes += changes;
    e->changing++;
    e->faults += (double)h.faults;
    e->rising_bits += changes * (increments_bits(levels, rises) - h.bits + excused);
    const double no_growth = unevenness_bits(&h) + NO_GROWTH_BITS * has_marks_of_a_total(levels, &h);
    e->no_growth_bits += changes * fmax(0, no_growth - DIP_BITS * fmax(0, (double)h.dips - 2));
    e->height_bits += changes * height_bits(levels, &h);
    e->overrun += changes * looks_overrun(levels, scratch);
}

ft_counter_kind ft_kind_of(const ft_levels *counters, size_t count, const ft_rate_histogram *rises, ft_arena *scratch) {
    evidence e = {0};
    for (size_t i = 0; i < count; i++) {
        const void *mark = scratch->last;
        weigh(&e, counters[i], rises, scratch);
        ft_arena_release(scratch, mark);
    }
    if (e.changes == 0 && e.too_fast) return (ft_counter_kind){FT_EITHER, "never change, and are too large for a link"};
    if (e.changes == 0) return (ft_counter_kind){FT_INCREMENTS, e.repeats ? "never change" : NULL};

    /* The links of a job rise and fall together, so many say little more than one. */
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
