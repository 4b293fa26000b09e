/* Decodes a running total despite wraps, resets and bad readings. A total normally rises at rates like its earlier
 * ones, modulo its width. A reset, a step back and an outlier are rare, so each has a cost in bits, as does every
 * number that the explanation has to state. The cheapest explanation of all the readings is a shortest path through
 * them.
 *
 * For example, the 0 in 5 TB, 0, 5 TB is an outlier, since a reset would need an increase of 5 TB after it. A fall from
 * 4.2 GB to 0.1 GB is a wrap if the counter gains 0.2 GB a poll, but a fall from 2 GB is a reset. */
#include "input/counters/totals.h"

#include "base/stats.h"

/* The most different outliers in a row. Equal ones count once. */
enum { MAX_OUTLIERS = 8 };

static const double OUTLIER_ZERO_BITS = 6, OUTLIER_BITS = 7, RESET_BITS = 10, SETBACK_BITS = 12,
                    NARROW_COUNTER_BITS = 3;

/* A wait this many times the usual one is a gap in the polling. */
static const double GAP = 1.5;

void ft_plateaus_add(ft_plateaus *plateaus, int64_t time_ns, uint64_t value, ft_arena *arena) {
    if (!plateaus->count || plateaus->at[plateaus->count - 1].value != value)
        FT_PUSH(arena, *plateaus, (ft_plateau){.first_ns = time_ns, .value = value});
    plateaus->at[plateaus->count - 1].last_ns = time_ns;
    plateaus->at[plateaus->count - 1].readings++;
}

void ft_add_events(ft_counter_events *sum, ft_counter_events more) {
    sum->outliers += more.outliers;
    sum->wraps += more.wraps;
    sum->estimates += more.estimates;
    sum->resets += more.resets;
    sum->setbacks += more.setbacks;
}

static bool is_ordinary_rise(const ft_plateau *to) {
    return to[-1].value > 0 && to->value > to[-1].value &&
           (double)(to->value - to[-1].value) < FT_FASTEST_BYTES_PER_S * ft_seconds_between(to - 1, to);
}

void ft_add_ordinary_rises(ft_rate_histogram *histogram, ft_plateaus plateaus) {
    for (const ft_plateau *to = plateaus.at + 1; to < plateaus.at + plateaus.count; to++)
        if (is_ordinary_rise(to))
            ft_rate_add(histogram, (double)(to->value - to[-1].value), ft_seconds_between(to - 1, to));
}

double ft_number_bits(uint64_t number) { return number ? 5.5 + log2((double)number) : 0; }

typedef struct {
    ft_plateaus plateaus;
    ft_rate_model rates;
    double usual_wait_s, mean_rate;
    uint64_t mask; /* the highest value that it can hold */
} counter;

static void measure_polling(counter *c, ft_arena *arena) {
    const size_t count = c->plateaus.count - 1;
    double *waits_s = FT_ROOM(arena, double, count), bytes = 0, seconds = 0;
    for (size_t i = 0; i < count; i++) waits_s[i] = ft_seconds_between(&c->plateaus.at[i], &c->plateaus.at[i + 1]);
    c->usual_wait_s = count ? ft_median(waits_s, count) : 0;
    for (const ft_plateau *to = c->plateaus.at + 1; to <= c->plateaus.at + count; to++) {
        if (!is_ordinary_rise(to) || ft_seconds_between(to - 1, to) > GAP * c->usual_wait_s) continue;
        bytes += (double)(to->value - to[-1].value);
        seconds += ft_seconds_of(to->last_ns - to[-1].last_ns);
    }
    c->mean_rate = seconds > 0 ? bytes / seconds : 0;
}

/* The transition into a plateau that is taken to be valid. */
typedef struct {
    enum { START, RISE, RESET, SETBACK } how;
    uint32_t outliers;     /* the plateaus just before it that are outliers */
    uint32_t hidden_wraps; /* wraps beyond the one that the two values can show */
    uint64_t bytes;
    double bits; /* the cost of the cheapest path up to here */
} transition;

/* The cost of a wrong value. It is either near the right value, and then mostly below it because it is stale, or
 * unrelated. */
static double wrong_value_bits(uint64_t value, uint64_t right) {
    const double off = (double)(value > right ? value - right : right - value);
    const double unrelated = 3 + ft_number_bits(value);
    if (off >= (double)right) return unrelated;
    return fmin(unrelated, (value > right ? 9.5 : 3.5) + log2(1 + off) - 2 * log2(1 - off / (double)right));
}

static double repeats_bits(const ft_plateau *outlier) { return fmin((double)(outlier->readings - 1) / 2, 10); }

static double outliers_bits(const ft_plateau *first, const ft_plateau *end, uint64_t right) {
    double bits = 0;
    for (const ft_plateau *outlier = first; outlier < end; outlier++) {
        bits += outlier->value ? OUTLIER_BITS + wrong_value_bits(outlier->value, right) : OUTLIER_ZERO_BITS;
        bits += repeats_bits(outlier);
    }
    return bits;
}

static transition rise(const counter *c, const ft_plateau *from, const ft_plateau *to) {
    const double seconds = ft_seconds_between(from, to);
    transition m = {RISE, (uint32_t)(to - from - 1), .bytes = (to->value - from->value) & c->mask};
    if (c->mask == UINT32_MAX && seconds > GAP * c->usual_wait_s) {
        m.hidden_wraps = (uint32_t)fmin(fmax(0, round((c->mean_rate * seconds - (double)m.bytes) / 0x1p32)), INT32_MAX);
        m.bytes += (uint64_t)m.hidden_wraps << 32;
    }
    m.bits = m.bytes ? ft_rate_bits(&c->rates, (double)m.bytes, seconds) : 0;
    return m;
}

/* A device that restarts also misses polls, so a gap makes a reset likelier. */
static transition reset(const counter *c, const ft_plateau *to) {
    const double seconds = ft_seconds_between(to - 1, to);
    const double bits = fmax(1, RESET_BITS - 2 * log2(fmax(1, seconds / c->usual_wait_s)));
    return (transition){RESET, .bytes = to->value,
                        .bits = bits + (to->value ? ft_rate_part_bits(&c->rates, (double)to->value, seconds) : 1)};
}

static void keep_cheaper(transition *best, transition other, double bits_before) {
    other.bits += bits_before;
    if (other.bits < best->bits) *best = other;
}

/* The cheapest transition into plateau `to`. Only a reading that contradicts a neighbour, or a 0 at the start, can be
 * an outlier, so a large rise never is. `fall` is the last plateau up to `to` that is below its predecessor, or 0. */
static transition best_transition(const counter *c, const transition *transitions, size_t to, size_t fall) {
    const ft_plateau *at = c->plateaus.at;
    const uint64_t value = at[to].value;
    transition best = {.bits = INFINITY};
    if (to == 0 || (to == 1 && at[0].value == 0) || (fall > 0 && to <= MAX_OUTLIERS))
        best = (transition){START, (uint32_t)to, .bits = outliers_bits(at, at + to, value) + ft_number_bits(value)};
    for (size_t from = to; from-- > 0 && to - from <= MAX_OUTLIERS + 1;) {
        if (from + 1 < to && from >= fall) continue;
        const double bits = transitions[from].bits + outliers_bits(at + from + 1, at + to, at[from].value);
        if (bits < best.bits) keep_cheaper(&best, rise(c, at + from, at + to), bits);
    }
    if (to > 0 && fall == to) {
        keep_cheaper(&best, reset(c, at + to), transitions[to - 1].bits);
        if ((double)value > c->mean_rate * ft_seconds_between(at + to - 1, at + to)) /* else it is a reset */
            keep_cheaper(&best, (transition){SETBACK, .bits = SETBACK_BITS + wrong_value_bits(value, at[to - 1].value)},
                         transitions[to - 1].bits);
    }
    return best;
}

typedef struct {
    transition *transitions;
    size_t last; /* the last plateau that is valid */
    double bits;
    uint64_t mask;
} path;

static path cheapest_path(counter *c, uint64_t mask, ft_arena *arena) {
    const ft_plateau *at = c->plateaus.at;
    const size_t count = c->plateaus.count;
    transition *transitions = FT_ROOM(arena, transition, count);
    size_t fall = 0;
    c->mask = mask;
    for (size_t to = 0; to < count; to++) {
        if (to > 0 && at[to].value < at[to - 1].value) fall = to;
        transitions[to] = best_transition(c, transitions, to, fall);
    }
    path p = {transitions, count - 1, transitions[count - 1].bits, mask};
    for (size_t last = fall; last-- > 0 && count - last <= MAX_OUTLIERS + 1;) {
        const double bits = transitions[last].bits + outliers_bits(at + last + 1, at + count, at[last].value);
        if (bits < p.bits) p.last = last, p.bits = bits;
    }
    return p;
}

static void count_outliers(ft_counter_history *h, const ft_plateau *first, const ft_plateau *end) {
    for (const ft_plateau *outlier = first; outlier < end; outlier++) {
        h->events.outliers += outlier->readings;
        h->faults++;
        h->dips += outlier->value > 0;
        h->bits -= repeats_bits(outlier);
        h->rarest_bits = fmax(h->rarest_bits, outlier->value ? OUTLIER_BITS : OUTLIER_ZERO_BITS);
    }
}

static ft_counter_history follow(ft_plateaus plateaus, path p, ft_arena *arena) {
    ft_counter_history h = {.bits = p.bits};
    ft_increase *end = FT_ROOM(arena, ft_increase, plateaus.count) + plateaus.count, *first = end;
    count_outliers(&h, plateaus.at + p.last + 1, plateaus.at + plateaus.count);
    for (const ft_plateau *to = plateaus.at + p.last;;) {
        const transition *m = &p.transitions[to - plateaus.at];
        count_outliers(&h, to - m->outliers, to);
        if (m->how == START) break;
        const ft_plateau *from = to - m->outliers - 1;
        if (m->bytes) *--first = (ft_increase){from->last_ns, to->first_ns, m->bytes};
        h.events.wraps += m->hidden_wraps + (m->how == RISE && to->value < from->value);
        h.events.estimates += m->hidden_wraps > 0;
        h.events.resets += m->how == RESET;
        h.events.setbacks += m->how == SETBACK;
        h.faults += m->how != RISE;
        h.dips += m->how == SETBACK;
        if (m->how != RISE) h.rarest_bits = fmax(h.rarest_bits, RESET_BITS);
        to = from;
    }
    h.increases.at = first;
    h.increases.count = (size_t)(end - first);
    return h;
}

/* Some polls may be full and others nearly empty, so the test is only that no wide part of the range is unused. */
bool ft_fills_32_bits(double *values, size_t count) {
    enum { MIN_COUNT = 8 };
    if (count < MIN_COUNT) return false;
    ft_sort(values, count);
    if (values[count - 1] >= 0x1p32) return false;
    double widest = values[0] + 0x1p32 - values[count - 1];
    for (size_t i = 1; i < count; i++) widest = fmax(widest, values[i] - values[i - 1]);
    const double by_chance = (double)count * pow(1 - widest / 0x1p32, (double)count - 1);
    return widest < 0x1p31 && (by_chance > 0.01 || widest < 0x1p32 / 20);
}

static bool is_overrun(const counter *c, const ft_counter_history *h, ft_arena *arena) {
    double *bytes = FT_ROOM(arena, double, h->increases.count);
    size_t count = 0;
    FT_EACH (increase, h->increases)
        if (ft_seconds_of(increase->end_ns - increase->start_ns) <= GAP * c->usual_wait_s)
            bytes[count++] = (double)increase->bytes;
    return ft_fills_32_bits(bytes, count);
}

static bool may_wrap_at_32_bits(ft_plateaus plateaus) {
    bool falls = false;
    FT_EACH (plateau, plateaus) {
        if (plateau->value > UINT32_MAX) return false;
        falls |= plateau > plateaus.at && plateau->value < plateau[-1].value;
    }
    return falls;
}

ft_counter_history ft_history_of(ft_plateaus plateaus, const ft_rate_histogram *others, ft_arena *arena) {
    counter c = {.plateaus = plateaus};
    ft_rate_histogram own = {0};
    ft_add_ordinary_rises(&own, plateaus);
    ft_rate_fit(&c.rates, &own, others);
    measure_polling(&c, arena);
    path best = cheapest_path(&c, UINT64_MAX, arena);
    if (may_wrap_at_32_bits(plateaus)) {
        path narrow = cheapest_path(&c, UINT32_MAX, arena);
        narrow.bits += NARROW_COUNTER_BITS;
        if (narrow.bits < best.bits) best = narrow;
    }
    ft_counter_history h = follow(plateaus, best, arena);
    h.overrun = best.mask == UINT32_MAX && is_overrun(&c, &h, arena);
    return h;
}
