#include "analysis/steps/pauses.h"

#include <float.h>
#include <string.h>

/* Gaps between packets outnumber all others and carry no information, so only long pauses are kept. The longest pauses
 * that hold this share of all idle time set the scale, and pauses FAR_SHORTER than those are dropped. */
static const double MAX_OF_THE_WAITING = 0.9, FAR_SHORTER = 0.125;
enum { MIN_PAUSES = 256, MAX_PAUSES = 1 << 19, OUTLIERS = 8, OCTAVES = 96, SHORTEST_OCTAVE = -40 };

/* ilogb(), from the bits of a positive number. */
static size_t octave_of(double wait_s) {
    uint64_t bits;
    memcpy(&bits, &wait_s, sizeof bits);
    const int octave = (int)(bits >> (DBL_MANT_DIG - 1)) - (DBL_MAX_EXP - 1) - SHORTEST_OCTAVE;
    return octave < 0 ? 0 : ft_min((size_t)octave, OCTAVES - 1);
}

/* A cap on the pauses to keep. On a slow link even the gaps between packets hold much of the idle time. But a step has
 * a minimum size, which limits the number of steps, and a few pauses for each step are enough. */
static size_t plenty_for(ft_view view, size_t each_step) {
    const double most_steps = ft_heaviest_link(view)->bytes / FT_SMALLEST_STEP;
    return ft_max(each_step * MIN_PAUSES, (size_t)fmin((double)each_step * most_steps, MAX_PAUSES));
}

static double shortest_kept(ft_intervals intervals, size_t plenty) {
    size_t count[OCTAVES] = {0};
    double waited_s[OCTAVES] = {0};
    for (size_t i = 1; i < intervals.count; i++) {
        double wait_s = intervals.at[i].low - intervals.at[i - 1].high;
        count[octave_of(wait_s)]++;
        waited_s[octave_of(wait_s)] += wait_s;
    }
    /* A few very long pauses, such as an idle night, must not set the scale. */
    double total_s = 0, passed_s = 0, floor_s = INFINITY;
    for (size_t octave = OCTAVES, seen = 0; octave--; total_s += waited_s[octave])
        if ((seen += count[octave]) <= OUTLIERS) waited_s[octave] = 0;
    for (size_t octave = OCTAVES, kept = 0; octave--;) {
        double from_s = ldexp(1, (int)octave + SHORTEST_OCTAVE);
        bool enough = kept >= MIN_PAUSES && from_s < floor_s && passed_s >= MAX_OF_THE_WAITING * total_s;
        if (enough || kept >= plenty || (kept && kept + count[octave] > MAX_PAUSES)) return 2 * from_s;
        if (passed_s < MAX_OF_THE_WAITING * total_s) floor_s = FAR_SHORTER * from_s;
        kept += count[octave];
        passed_s += waited_s[octave];
    }
    return 0;
}

/* The host at one end of every link, such as a server. UINT32_MAX if there is none, or four links or fewer. */
static uint32_t hub_of(ft_view view) {
    for (int end = 0; end < 2 && view.count > 4; end++) {
        const uint32_t hub = end ? view.at[0]->dst : view.at[0]->src;
        size_t touching = 0;
        while (touching < view.count && (view.at[touching]->src == hub || view.at[touching]->dst == hub)) touching++;
        if (touching == view.count) return hub;
    }
    return UINT32_MAX;
}

/* With few links, each has a class of its own. With more, the sender picks the class, because in gossip the receivers
 * change from step to step. Around a hub the senders may change too, so there the direction picks it. */
static size_t class_of(ft_view view, uint32_t link, uint32_t hub) {
    if (hub != UINT32_MAX) return view.at[link]->src == hub;
    return view.count <= FT_LINK_CLASSES ? link : view.at[link]->src % FT_LINK_CLASSES;
}

enum { LOOK_AHEAD = 8, BATCH = 64, CACHED_PAUSES = 4096 };

/* Returns the end time of each pause. That of the last edge is INFINITY, as are LOOK_AHEAD entries after it. */
static const double *list_pauses(ft_pauses *pauses, ft_intervals intervals, size_t plenty, ft_arena *arena) {
    const double shortest_s = shortest_kept(intervals, plenty);
    size_t count = 2;
    for (size_t i = 1; i < intervals.count; i++) count += intervals.at[i].low - intervals.at[i - 1].high >= shortest_s;
    ft_pause *all = pauses->all.at = FT_NEW(arena, ft_pause, pauses->all.count = count);
    double *ends_s = FT_ROOM(arena, double, count + LOOK_AHEAD);
    pauses->waits_s = FT_ROOM(arena, float, count);
    size_t next = 1;
    for (size_t i = 1; i < intervals.count; i++) { /* one that is too short is overwritten */
        const double wait_s = intervals.at[i].low - intervals.at[i - 1].high;
        all[next].start_s = intervals.at[i - 1].high;
        all[next].end_s = ends_s[next] = intervals.at[i].low;
        pauses->waits_s[next] = (float)wait_s;
        next += wait_s >= shortest_s;
    }
    all[0].start_s = all[0].end_s = ends_s[0] = intervals.at[0].low;
    all[next].start_s = all[next].end_s = intervals.at[intervals.count - 1].high;
    all[0].edge = all[next].edge = true;
    pauses->waits_s[0] = pauses->waits_s[next] = 0;
    while (next < count + LOOK_AHEAD) ends_s[next++] = INFINITY;
    return ends_s;
}

/* The first pause from `at` on that ends after `start_s`. It is seldom far. */
static inline size_t pause_after(const double *ends_s, size_t count, size_t at, double start_s) {
    const double *ahead_s = ends_s + at;
    if (ahead_s[LOOK_AHEAD - 1] > start_s) {
#pragma GCC unroll 8
        for (size_t i = 0; i + 1 < LOOK_AHEAD; i++) at += ft_at_most(&ahead_s[i], &start_s);
        return at;
    }
    size_t reach = 2 * (size_t)LOOK_AHEAD;
    for (; at + reach < count && ends_s[at + reach] <= start_s; reach *= 2) at += reach;
    at += ft_first_at_least(ends_s + at, ft_min(reach, count - at), sizeof *ends_s, 0, start_s);
    return at + (ends_s[at] == start_s);
}

/* Adds each transfer's bytes to the next pause. The pauses are found in batches, so that cache misses overlap. */
static void count_link(const ft_pauses *pauses, const double *ends_s, size_t at, ft_link_transfers transfers,
                       size_t link_class) {
    double *sums[BATCH];
    for (size_t first = 0; first < transfers.count; first += BATCH) {
        const size_t count = ft_min(BATCH, transfers.count - first);
        for (size_t i = 0; i < count; i++) {
            at = pause_after(ends_s, pauses->all.count, at, transfers.at[first + i].start_s);
            __builtin_prefetch(sums[i] = &pauses->all.at[at].classes.bytes[link_class], 1);
        }
        for (size_t i = 0; i < count; i++) *sums[i] += transfers.at[first + i].bytes;
    }
}

/* A range of pauses at a time, so that they stay in the cache from link to link. */
static void count_links(const ft_pauses *pauses, const double *ends_s) {
    const ft_view view = pauses->view;
    const uint32_t hub = hub_of(view);
    const size_t last = pauses->all.count - 1;
    const size_t ranges = 1 + ft_min(last / CACHED_PAUSES, ft_view_transfer_count(view) / view.count / LOOK_AHEAD);
    for (size_t range = 0; range < ranges; range++) {
        const size_t first = last * range / ranges, end = last * (range + 1) / ranges;
        for (uint32_t i = 0; i < view.count; i++)
            count_link(pauses, ends_s, first + 1, ft_transfers_between(view.at[i]->data, ends_s[first], ends_s[end]),
                       class_of(view, i, hub));
    }
}

static void place_pauses(ft_pauses *pauses, const double *ends_s, ft_arena *arena) {
    count_links(pauses, ends_s);
    pauses->positions = FT_ROOM(arena, double, pauses->all.count + 1);
    pauses->positions[pauses->all.count] = INFINITY;
    ft_class_bytes sums = {0};
    for (size_t i = 0; i < pauses->all.count; i++) {
        ft_pause *pause = &pauses->all.at[i];
        double position = 0;
#pragma GCC unroll 8
        for (size_t link_class = 0; link_class < FT_LINK_CLASSES; link_class++)
            position += pause->classes.bytes[link_class] = sums.bytes[link_class] += pause->classes.bytes[link_class];
        pauses->bytes = pauses->positions[i] = pause->position = position;
    }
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

ft_pauses ft_pauses_of(ft_view view, double from_s, double pace_s, ft_arena *arena) {
    ft_pauses pauses = {.view = view};
    const ft_intervals intervals = ft_busy_intervals(view, from_s, INFINITY, pace_s, arena);
    place_pauses(&pauses, list_pauses(&pauses, intervals, plenty_for(view, pace_s > 0 ? 1 : 4), arena), arena);
    rank_pauses(&pauses, arena);
    ft_index_pauses(&pauses, arena);
    return pauses;
}
