/* An index of the pauses, by length and by position. It finds the pause that lies one period of bytes after another.
 * The search for steps asks that thousands of times, so this file is tuned for speed, and cycle.c has the statistics.
 */
#include "analysis/steps/pauses.h"

#include <string.h>

enum { STRAY_BYTES = 4096 };

static size_t part_of(const ft_pauses *pauses, double position) {
    return (size_t)(ptrdiff_t)ft_lower(ft_higher(position * pauses->parts_a_byte, 0), (double)pauses->all.count);
}

/* A radix sort. The bits of a positive float rise with it, and the lowest few are only the noise of a subtraction. */
static void rank_pauses(ft_pauses *pauses, ft_arena *arena) {
    enum { DIGITS = 3, BITS = 9, VALUES = 1 << BITS, LOWEST = 63 - DIGITS * BITS };
    const size_t count = pauses->longest.count = pauses->all.count - 2;
    pauses->longest.at = FT_ROOM(arena, uint32_t, count);
    const void *mark = arena->last;
    uint64_t *items = FT_ROOM(arena, uint64_t, count), *spare = FT_ROOM(arena, uint64_t, count);
    uint32_t next[DIGITS][VALUES + 1] = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &pauses->waits_s[i + 1], sizeof bits);
        items[i] = ft_pair_key(~bits, i + 1);
        for (size_t digit = 0; digit < DIGITS; digit++)
            next[digit][(items[i] >> (LOWEST + digit * BITS)) % VALUES + 1]++;
    }
    for (size_t digit = 0; digit < DIGITS; digit++) {
        for (size_t value = 1; value < VALUES; value++) next[digit][value] += next[digit][value - 1];
        for (size_t i = 0; i < count; i++)
            spare[next[digit][(items[i] >> (LOWEST + digit * BITS)) % VALUES]++] = items[i];
        uint64_t *sorted = spare;
        spare = items;
        items = sorted;
    }
    for (size_t i = 0; i < count; i++) pauses->longest.at[i] = (uint32_t)items[i];
    ft_arena_release(arena, mark);
}

void ft_index_pauses(ft_pauses *pauses, ft_arena *arena) {
    rank_pauses(pauses, arena);
    const uint32_t count = (uint32_t)pauses->all.count;
    pauses->parts_a_byte = count / pauses->bytes;
    uint32_t *first_in = pauses->first_in = FT_NEW(arena, uint32_t, (size_t)count + 2);
    for (uint32_t i = 0; i < count; i++) first_in[part_of(pauses, pauses->positions[i]) + 1] = i + 1;
    for (uint32_t part = 1, first = 0; part < count + 2; part++)
        first_in[part] = first = first_in[part] > first ? first_in[part] : first;

    uint32_t *next_longer = pauses->next_longer = FT_ROOM(arena, uint32_t, (size_t)count + 1);
    next_longer[count] = count;
    for (uint32_t i = count; i--;) {
        uint32_t next = i + 1;
        while (next < count && pauses->waits_s[next] <= pauses->waits_s[i]) next = next_longer[next];
        next_longer[i] = next;
    }
}

static inline size_t first_from(const ft_pauses *pauses, double position) {
    const uint32_t *part = &pauses->first_in[part_of(pauses, position)];
    const double *positions = pauses->positions;
    size_t first = part[0];
    first += positions[first] < position; /* most parts hold two at most, and these steps take no branch */
    first += positions[first] < position;
    if (__builtin_expect(positions[first] >= position, true)) return first;
    return first + ft_first_at_least(positions + first, part[1] - first, sizeof *positions, 0, position);
}

/* One step of longest_from(), without a branch. */
static inline size_t longer_within(const ft_pauses *pauses, size_t at, double limit) {
    const size_t next = pauses->next_longer[at];
    return at + ((next - at) & -(size_t)(pauses->positions[next] <= limit));
}

/* Of the pauses from `first` on that lie at or before `limit`; `first` if there are none. */
static inline size_t longest_from(const ft_pauses *pauses, size_t first, double limit) {
    while (pauses->positions[pauses->next_longer[first]] <= limit) first = pauses->next_longer[first];
    return first;
}

typedef struct {
    const ft_pauses *pauses;
    const ft_pause *from;
    const ft_byte_period *period;
    int repeats;
    const ft_pause *best;
    float best_s;
} class_search;

/* Whether the bytes of each link class up to a pause match the period. They only rise, so if a pause has too many, all
 * later ones have too many; and if it has too few, so have all earlier ones. */
typedef struct {
    bool agree, too_early, too_late;
} class_match;

typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));
typedef int64_t pair_bits __attribute__((vector_size(16)));

/* A light link must not be lost in the slack of heavy ones, so each class may be off by only a share of its own bytes.
 */
static inline class_match weigh_classes(const class_search *h, const ft_pause *to) {
    const ft_byte_period *period = h->period;
    const double share = 16 * period->slack / period->bytes, most = 2 * period->slack * h->repeats;
    const pair *usual = (const pair *)&period->classes, *before = (const pair *)&h->from->classes,
               *after = (const pair *)&to->classes;
    pair totals = {0}, nets = {0};
    pair_bits early = {0}, late = {0};
#pragma GCC unroll 4
    for (size_t i = 0; i < FT_LINK_CLASSES / 2; i++) {
        const pair expected = (double)h->repeats * usual[i], off = after[i] - before[i] - expected;
        const pair allowed = share * expected + (STRAY_BYTES + 0.1 * period->slack);
        const pair_bits counts = expected > STRAY_BYTES;
        late |= counts & (off > allowed);
        early |= counts & (-off > allowed);
        totals += (pair)((pair_bits)off & INT64_MAX);
        nets += off;
    }
    const double total = totals[0] + totals[1], net = nets[0] + nets[1];
    const bool is_early = early[0] | early[1], is_late = late[0] | late[1];
    return (class_match){!is_early && !is_late && total <= most, is_early || total - net > 2 * most,
                         is_late || total + net > 2 * most};
}

/* Tries the longest pause of a span, and then those on either side of it that can still agree. */
static void search_within(class_search *h, size_t first, double limit, int depth) { /* NOLINT(misc-no-recursion) */
    const ft_pauses *pauses = h->pauses;
    while (pauses->positions[first] <= limit) {
        const size_t at = depth ? longest_from(pauses, first, limit) : first; /* too deep: one by one */
        if (depth && pauses->waits_s[at] <= h->best_s) return;
        const class_match v = weigh_classes(h, &pauses->all.at[at]);
        if (!v.agree && !v.too_early && at > first) search_within(h, first, pauses->positions[at - 1], depth - 1);
        if (v.agree && pauses->waits_s[at] > h->best_s) h->best = &pauses->all.at[at], h->best_s = pauses->waits_s[at];
        if (v.too_late || (v.agree && depth)) return;
        first = at + 1;
    }
}

/* `longest` is the longest pause of the whole span. It is tried first, since its classes mostly agree. */
static size_t search_by_class(class_search h, size_t first, size_t longest, double limit) {
    enum { DEEPEST = 32 };
    const ft_pause *all = h.pauses->all.at;
    if (weigh_classes(&h, &all[longest]).agree) return longest;
    search_within(&h, first, limit, DEEPEST);
    return h.best ? (size_t)(h.best - all) : 0;
}

/* Each stage is a chain of dependent loads. Running each stage in a loop of its own lets the loads of many searches
 * overlap. */
static inline __attribute__((always_inline)) void search(const ft_pauses *pauses, const uint32_t *from, size_t count,
                                                         const ft_byte_period *period, int repeats, uint32_t *found) {
    const ft_pauses p = *pauses; /* a copy stays in registers */
    const double bytes = repeats * period->bytes, slack = repeats == 1 ? period->slack : period->slack * sqrt(repeats);
    if (!isfinite(p.bytes + bytes + slack)) {
        memset(found, 0, count * sizeof *found);
        return;
    }
    uint32_t first[FT_MAX_SEARCHES];
    double limit[FT_MAX_SEARCHES];
    for (size_t i = 0; i < count; i++) {
        const double target = p.positions[from[i]] + bytes;
        limit[i] = target + slack;
        first[i] = (uint32_t)ft_max(first_from(&p, target - slack), (size_t)from[i] + 1);
    }
    for (size_t i = 0; i < count; i++)
        found[i] = (uint32_t)longer_within(&p, longer_within(&p, first[i], limit[i]), limit[i]);
    for (size_t i = 0; i < count; i++) { /* the final edge may be of any length, so it is preferred */
        const size_t longest = p.bytes <= limit[i] ? p.all.count - 1 : longest_from(&p, found[i], limit[i]);
        found[i] = (uint32_t)longest & -(uint32_t)(p.positions[first[i]] <= limit[i]);
    }
    for (size_t i = 0; i < count && period->has_classes; i++)
        if (found[i])
            found[i] = (uint32_t)search_by_class((class_search){pauses, &p.all.at[from[i]], period, repeats, NULL, 0},
                                                 first[i], found[i], limit[i]);
}

const ft_pause *ft_pause_after(const ft_pauses *pauses, const ft_pause *from, const ft_byte_period *period,
                               int repeats) {
    uint32_t index = (uint32_t)(from - pauses->all.at), found;
    search(pauses, &index, 1, period, repeats, &found);
    return found ? &pauses->all.at[found] : NULL;
}

void ft_pauses_after(const ft_pauses *pauses, const uint32_t *from, size_t count, const ft_byte_period *period,
                     int repeats, uint32_t *found) {
    search(pauses, from, count, period, repeats, found);
}

size_t ft_pick_probes(const ft_pauses *pauses, size_t probes, size_t most, uint32_t *picked) {
    size_t count = 0;
    for (size_t rank = 0, apart = probes / most + 1; rank < probes; rank += apart)
        picked[count++] = pauses->longest.at[rank];
    return count;
}
