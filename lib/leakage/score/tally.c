/* Attackers that count: what a step holds, and how often each size of packet comes. */
#include "leakage/score/battery.h"

#include "base/stats.h"

enum { WINDOW_STEPS = 4, WINDOWS = 64, NEARBY_SIZES = 32, MIN_SIGHTINGS = 5 };
static const double STANDS_OUT = 5; /* times as common as the sizes near it */

/* The median over windows of a few steps, so that start-up and breaks do not count. */
static double step_amount(const ft_series *series, double period_s) {
    if (series->count == 0) return 0;
    const double step_bins = period_s / series->width, all = (double)series->count;
    const double steps = fmax(1, fmin(WINDOW_STEPS, floor(all / step_bins / 2)));
    const size_t length = (size_t)fmax(1, fmin(all, round(steps * step_bins)));
    double amounts[WINDOWS] = {0};
    for (size_t w = 0; w < WINDOWS; w++) {
        const double *window = series->value + w * (series->count - length) / (WINDOWS - 1);
        for (size_t i = 0; i < length; i++) amounts[w] += window[i];
    }
    const double amount = ft_median(amounts, WINDOWS) * step_bins / (double)length;
    return amount < 0.5 ? 0 : amount;
}

ft_step_tally ft_tally_step(const ft_wiretap *tap, double period_s, ft_arena *arena) {
    ft_step_tally tally = {0};
    const struct ft_arena_piece *mark = arena->last;
    for (ft_counted unit = 0; unit < FT_ODD_PACKETS; unit++) {
        size_t pairs = 0;
        FT_EACH (vantage, tap->vantages) {
            if (vantage->scope > FT_PAIR) break;
            const ft_series series = ft_wiretap_series(tap, vantage, unit, arena);
            *(vantage->scope == FT_PAIR ? &tally.pairs[unit][pairs++] : &tally.fabric[unit]) =
                step_amount(&series, period_s);
            ft_arena_release(arena, mark);
        }
        ft_sort(tally.pairs[unit], FT_MAX_VANTAGES);
    }
    return tally;
}

/* By size, the transfers of data that have a packet of it as their shortest, where that is not full. */
static const double *odd_sizes(const ft_wiretap *tap, ft_arena *arena) {
    double *counts = FT_NEW(arena, double, UINT16_MAX + 1 + NEARBY_SIZES);
    uint16_t full = 0;
    FT_EACH (t, tap->vantages.at[0].transfers)
        if ((*t)->largest_packet > full) full = (*t)->largest_packet;
    FT_EACH (t, tap->vantages.at[0].transfers)
        if (!((*t)->flags & FT_TRANSFER_CONTROL) && (*t)->smallest_packet < full) counts[(*t)->smallest_packet]++;
    return counts;
}

static bool stands_out(const double *counts, size_t size) {
    double nearby[2 * NEARBY_SIZES + 1];
    memcpy(nearby, counts + size - NEARBY_SIZES, sizeof nearby);
    return counts[size] >= MIN_SIGHTINGS && counts[size] >= STANDS_OUT * (1 + ft_median(nearby, FT_COUNT(nearby)));
}

/* The last packet of a message holds its length modulo the MTU. A few of those tell one known model from another. */
bool ft_shows_odd_sizes(const ft_wiretap *own, size_t steps, const ft_wiretap *seen, ft_arena *arena) {
    const double *before = odd_sizes(own, arena), *after = odd_sizes(seen, arena);
    for (size_t size = NEARBY_SIZES; size <= UINT16_MAX; size++)
        if (2 * before[size] >= (double)steps && stands_out(before, size) && stands_out(after, size)) return true;
    return false;
}
