/* What every link goes through, wherever its pulses came from. */
#include "cadence/deal.h"

#include "base/sort.h"

ft_pulses ft_links_lay_out(ft_links links, ft_arena *arena) {
    size_t data = 0, ticks = 0;
    FT_EACH (link, links) data += link->data.count, ticks += link->ticks.count;
    const ft_pulses room = {FT_ROOM(arena, ft_pulse, data + ticks), data + ticks};
    ft_pulse *next = room.at;
    double *sums = FT_ROOM(arena, double, data + links.count);
    FT_EACH (link, links) {
        link->data.at = next;
        link->ticks.at = next + link->data.count;
        link->before = sums;
        next += link->data.count + link->ticks.count;
        sums += link->data.count + 1;
    }
    return room;
}

static inline bool precedes(ft_pulse a, ft_pulse b) {
    if (a.start_s != b.start_s) return a.start_s < b.start_s;
    return a.end_s != b.end_s ? a.end_s < b.end_s : a.bytes < b.bytes;
}

FT_DEFINE_SORT(sort_pulses, ft_pulse, precedes)

/* Few are out of place, and not by far. */
static void put_in_order(ft_pulses pulses) {
    size_t moves_left = 4 * pulses.count;
    for (size_t i = 1; i < pulses.count && moves_left; i++) {
        if (pulses.at[i].start_s > pulses.at[i - 1].start_s) continue;
        const ft_pulse pulse = pulses.at[i];
        size_t k = i;
        for (; k > 0 && moves_left && precedes(pulse, pulses.at[k - 1]); k--, moves_left--)
            pulses.at[k] = pulses.at[k - 1];
        pulses.at[k] = pulse;
    }
    if (!moves_left) sort_pulses(pulses.at, pulses.count);
}

/* A counter says how much moved in an interval, not when. Taking the bytes to have moved at the link's peak rate turns
 * a half-full interval into a pulse and a pause, so that counters go through the same analysis as packets. */
static void sharpen_counters(ft_link *link) {
    double peak = 0, total_s = 0;
    FT_EACH (p, link->data) {
        if (p->end_s > p->start_s) peak = fmax(peak, p->bytes / (p->end_s - p->start_s));
        total_s += p->end_s - p->start_s;
    }
    if (peak == 0) return;
    link->resolution_s = total_s / (double)link->data.count;
    FT_EACH (p, link->data) p->end_s = fmin(p->end_s, p->start_s + p->bytes / peak);
}

/* Returns whether they were in order. A long link is far larger than the cache, so that is seen in the same pass. */
static bool sum_bytes(ft_link *link) {
    const ft_pulses data = link->data;
    double bytes = link->before[0] = 0;
    bool in_order = true;
    for (size_t i = 0; i < data.count; i++) {
        link->before[i + 1] = bytes += data.at[i].bytes;
        if (i && precedes(data.at[i], data.at[i - 1])) in_order = false;
    }
    link->bytes = bytes;
    return in_order;
}

void ft_link_finish(ft_link *link) {
    if (!sum_bytes(link)) {
        put_in_order(link->data);
        sum_bytes(link);
    }
    put_in_order(link->ticks);
    if (link->flags & FT_TRANSFER_COUNTER) sharpen_counters(link);
}
