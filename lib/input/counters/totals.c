/* A total rises at rates like those it has shown, modulo its width. Rarely it is reset or set back, and rarely a
 * reading is a stray that says nothing of it. Each of these has a price in bits, as has each number that an account
 * must give, and the cheapest account of all the readings is a shortest path through them.
 *
 * So 5 TB, 0, 5 TB has a stray, since a reset would need an increase of 5 TB after it; and a fall from 4.2 GB to 0.1 GB
 * is a wrap if the counter gains 0.2 GB a poll, but a fall from 2 GB is a reset. */
#include "input/counters/totals.h"

#include "base/stats.h"

/* How many different strays may follow each other. Equal ones count once. */
enum { MAX_STRAYS = 8 };

static const double STRAY_ZERO_BITS = 6, STRAY_BITS = 7, RESET_BITS = 10, SETBACK_BITS = 12, NARROW_COUNTER_BITS = 3;

/* A wait this many times the usual one is a gap in the polling. */
static const double GAP = 1.5;

void ft_levels_add(ft_levels *levels, int64_t time_ns, uint64_t value, ft_arena *arena) {
    if (!levels->count || levels->at[levels->count - 1].value != value)
        FT_PUSH(arena, *levels, (ft_level){.first_ns = time_ns, .value = value});
    levels->at[levels->count - 1].last_ns = time_ns;
    levels->at[levels->count - 1].readings++;
}

void ft_add_events(ft_counter_events *sum, ft_counter_events more) {
    sum->strays += more.strays;
    sum->wraps += more.wraps;
    sum->estimates += more.estimates;
    sum->resets += more.resets;
    sum->setbacks += more.setbacks;
}

static bool is_plain_rise(const ft_level *to) {
    return to[-1].value > 0 && to->value > to[-1].value &&
           (double)(to->value - to[-1].value) < FT_FASTEST_BYTES_PER_S * ft_seconds_between(to - 1, to);
}

void ft_add_plain_rises(ft_rate_histogram *histogram, ft_levels levels) {
    for (const ft_level *to = levels.at + 1; to < levels.at + levels.count; to++)
        if (is_plain_rise(to))
            ft_rate_add(histogram, (double)(to->value - to[-1].value), ft_seconds_between(to - 1, to));
}

double ft_number_bits(uint64_t number) { return number ? 5.5 + log2((double)number) : 0; }

typedef struct {
    ft_levels levels;
    ft_rate_model rates;
    double usual_wait_s, mean_rate;
    uint64_t mask; /* the highest value that it can hold */
} counter;

static void measure_pace(counter *c, ft_arena *arena) {
    const size_t count = c->levels.count - 1;
    double *waits_s = FT_ROOM(arena, double, count), bytes = 0, seconds = 0;
    for (size_t i = 0; i < count; i++) waits_s[i] = ft_seconds_between(&c->levels.at[i], &c->levels.at[i + 1]);
    c->usual_wait_s = count ? ft_median(waits_s, count) : 0;
    for (const ft_level *to = c->levels.at + 1; to <= c->levels.at + count; to++) {
        if (!is_plain_rise(to) || ft_seconds_between(to - 1, to) > GAP * c->usual_wait_s) continue;
        bytes += (double)(to->value - to[-1].value);
        seconds += ft_seconds_of(to->last_ns - to[-1].last_ns);
    }
    c->mean_rate = seconds > 0 ? bytes / seconds : 0;
}

/* How the total came to a level that is believed. */
typedef struct {
    enum { START, RISE, RESET, SETBACK } how;
    uint32_t strays;       /* the levels just before it that are not */
    uint32_t hidden_wraps; /* whole rounds beyond what the two values show */
    uint64_t bytes;
    double bits; /* of the cheapest account up to here */
} move;

/* A wrong value is a little off the right one, mostly below it as a stale one is, or has nothing to do with it. */
static double wrong_value_bits(uint64_t value, uint64_t right) {
    const double off = (double)(value > right ? value - right : right - value);
    const double unrelated = 3 + ft_number_bits(value);
    if (off >= (double)right) return unrelated;
    return fmin(unrelated, (value > right ? 9.5 : 3.5) + log2(1 + off) - 2 * log2(1 - off / (double)right));
}

static double repeats_bits(const ft_level *stray) { return fmin((double)(stray->readings - 1) / 2, 10); }

static double strays_bits(const ft_level *first, const ft_level *end, uint64_t right) {
    double bits = 0;
    for (const ft_level *stray = first; stray < end; stray++) {
        bits += stray->value ? STRAY_BITS + wrong_value_bits(stray->value, right) : STRAY_ZERO_BITS;
        bits += repeats_bits(stray);
    }
    return bits;
}

static move rise(const counter *c, const ft_level *from, const ft_level *to) {
    const double seconds = ft_seconds_between(from, to);
    move m = {RISE, (uint32_t)(to - from - 1), .bytes = (to->value - from->value) & c->mask};
    if (c->mask == UINT32_MAX && seconds > GAP * c->usual_wait_s) {
        m.hidden_wraps = (uint32_t)fmin(fmax(0, round((c->mean_rate * seconds - (double)m.bytes) / 0x1p32)), INT32_MAX);
        m.bytes += (uint64_t)m.hidden_wraps << 32;
    }
    m.bits = m.bytes ? ft_rate_bits(&c->rates, (double)m.bytes, seconds) : 0;
    return m;
}

/* A device that restarts also misses polls, so a gap makes a reset likelier. */
static move reset(const counter *c, const ft_level *to) {
    const double seconds = ft_seconds_between(to - 1, to);
    const double bits = fmax(1, RESET_BITS - 2 * log2(fmax(1, seconds / c->usual_wait_s)));
    return (move){RESET, .bytes = to->value,
                  .bits = bits + (to->value ? ft_rate_part_bits(&c->rates, (double)to->value, seconds) : 1)};
}

static void keep_cheaper(move *best, move other, double bits_before) {
    other.bits += bits_before;
    if (other.bits < best->bits) *best = other;
}

/* Only readings that contradict a neighbour are ever set aside, or a 0 at the start: a large rise is no fault. `fall`
 * is the last level up to `to` that is below the one before, or 0. */
static move best_move(const counter *c, const move *moves, size_t to, size_t fall) {
    const ft_level *at = c->levels.at;
    const uint64_t value = at[to].value;
    move best = {.bits = INFINITY};
    if (to == 0 || (to == 1 && at[0].value == 0) || (fall > 0 && to <= MAX_STRAYS))
        best = (move){START, (uint32_t)to, .bits = strays_bits(at, at + to, value) + ft_number_bits(value)};
    for (size_t from = to; from-- > 0 && to - from <= MAX_STRAYS + 1;) {
        if (from + 1 < to && from >= fall) continue;
        const double bits = moves[from].bits + strays_bits(at + from + 1, at + to, at[from].value);
        if (bits < best.bits) keep_cheaper(&best, rise(c, at + from, at + to), bits);
    }
    if (to > 0 && fall == to) {
        keep_cheaper(&best, reset(c, at + to), moves[to - 1].bits);
        if ((double)value > c->mean_rate * ft_seconds_between(at + to - 1, at + to)) /* else it is a reset */
            keep_cheaper(&best, (move){SETBACK, .bits = SETBACK_BITS + wrong_value_bits(value, at[to - 1].value)},
                         moves[to - 1].bits);
    }
    return best;
}

typedef struct {
    move *moves;
    size_t last; /* the last level that is believed */
    double bits;
    uint64_t mask;
} path;

static path cheapest_path(counter *c, uint64_t mask, ft_arena *arena) {
    const ft_level *at = c->levels.at;
    const size_t count = c->levels.count;
    move *moves = FT_ROOM(arena, move, count);
    size_t fall = 0;
    c->mask = mask;
    for (size_t to = 0; to < count; to++) {
        if (to > 0 && at[to].value < at[to - 1].value) fall = to;
        moves[to] = best_move(c, moves, to, fall);
    }
    path p = {moves, count - 1, moves[count - 1].bits, mask};
    for (size_t last = fall; last-- > 0 && count - last <= MAX_STRAYS + 1;) {
        const double bits = moves[last].bits + strays_bits(at + last + 1, at + count, at[last].value);
        if (bits < p.bits) p.last = last, p.bits = bits;
    }
    return p;
}

static void count_strays(ft_counter_history *h, const ft_level *first, const ft_level *end) {
    for (const ft_level *stray = first; stray < end; stray++) {
        h->events.strays += stray->readings;
        h->faults++;
        h->dips += stray->value > 0;
        h->bits -= repeats_bits(stray);
        h->rarest_bits = fmax(h->rarest_bits, stray->value ? STRAY_BITS : STRAY_ZERO_BITS);
    }
}

static ft_counter_history follow(ft_levels levels, path p, ft_arena *arena) {
    ft_counter_history h = {.bits = p.bits};
    ft_increase *end = FT_ROOM(arena, ft_increase, levels.count) + levels.count, *first = end;
    count_strays(&h, levels.at + p.last + 1, levels.at + levels.count);
    for (const ft_level *to = levels.at + p.last;;) {
        const move *m = &p.moves[to - levels.at];
        count_strays(&h, to - m->strays, to);
        if (m->how == START) break;
        const ft_level *from = to - m->strays - 1;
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

/* Some polls may be full and others nearly empty, so it asks only that no wide part of the range stays unused. */
bool ft_fills_32_bits(double *values, size_t count) {
    enum { FEWEST = 8 };
    if (count < FEWEST) return false;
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

static bool may_wrap_at_32_bits(ft_levels levels) {
    bool falls = false;
    FT_EACH (level, levels) {
        if (level->value > UINT32_MAX) return false;
        falls |= level > levels.at && level->value < level[-1].value;
    }
    return falls;
}

ft_counter_history ft_history_of(ft_levels levels, const ft_rate_histogram *others, ft_arena *arena) {
    counter c = {.levels = levels};
    ft_rate_histogram own = {0};
    ft_add_plain_rises(&own, levels);
    ft_rate_fit(&c.rates, &own, others);
    measure_pace(&c, arena);
    path best = cheapest_path(&c, UINT64_MAX, arena);
    if (may_wrap_at_32_bits(levels)) {
        path narrow = cheapest_path(&c, UINT32_MAX, arena);
        narrow.bits += NARROW_COUNTER_BITS;
        if (narrow.bits < best.bits) best = narrow;
    }
    ft_counter_history h = follow(levels, best, arena);
    h.overrun = best.mask == UINT32_MAX && is_overrun(&c, &h, arena);
    return h;
}
