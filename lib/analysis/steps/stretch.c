/* Finds the heaviest stretch of traffic that has no steps, so that its collectives can still be measured. */
#include "analysis/steps/cadence.h"

/* The longest pause within a collective, and the quiet that is assumed before a capture began. */
static const double WITHIN_A_COLLECTIVE_S = 0.05, UNSEEN_QUIET_S = 1;

enum { MANY_TRANSFERS = 256 };

/* Drops the start-up, which is unlike the rest of long traffic. It is taken to end at the last pause before `by_s`. */
static ft_events after_start_up(ft_events events, double by_s) {
    size_t skipped = 0;
    for (size_t i = 1; 2 * i < events.count && events.at[i].transfer.start_s < by_s; i++)
        if (events.at[i].transfer.start_s - events.at[i - 1].transfer.end_s > WITHIN_A_COLLECTIVE_S) skipped = i;
    return (ft_events){events.at + skipped, events.count - skipped};
}

ft_step_span ft_heaviest_stretch(ft_view links, ft_arena *scratch) {
    const void *mark = scratch->last;
    ft_events events = ft_view_events(links, -INFINITY, INFINITY, scratch);
    double first_s = events.at[0].transfer.start_s,
           quarter_s = (events.at[events.count - 1].transfer.end_s - first_s) / 4;
    ft_step_span best = {0}, stretch = {.end_s = fmin(0, first_s - UNSEEN_QUIET_S)};
    if (events.count > MANY_TRANSFERS) { /* so many have enough pauses among them to set a scale */
        events = after_start_up(events, first_s + quarter_s);
        stretch.end_s = nextafter(events.at[0].transfer.start_s, -INFINITY);
    }
    FT_EACH (event, events) {
        if (event == events.at || event->transfer.start_s - stretch.end_s > fmax(quarter_s, WITHIN_A_COLLECTIVE_S))
            stretch = (ft_step_span){.start_s = stretch.end_s, .active_s = event->transfer.start_s};
        stretch.end_s = fmax(stretch.end_s, event->transfer.end_s);
        stretch.until_s = nextafter(stretch.end_s, INFINITY);
        stretch.bytes += event->transfer.bytes;
        if (stretch.bytes > best.bytes) best = stretch;
    }
    ft_arena_release(scratch, mark);
    return best;
}
