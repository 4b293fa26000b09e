#include "analysis/links/links.h"

#include "base/hints.h"

#include <string.h>

/* An interpolation search. Periodic traffic is spread evenly over time, so the first guess is within one training step,
 * which saves most of the cache misses of a binary search. */
size_t ft_transfers_find(ft_link_transfers transfers, double at_s) {
    if (!transfers.count || !(at_s > transfers.at[0].start_s)) return 0;
    const double first_s = transfers.at[0].start_s, last_s = transfers.at[transfers.count - 1].start_s;
    if (at_s > last_s) return transfers.count;
    return ft_transfers_seek(transfers, (size_t)((at_s - first_s) / (last_s - first_s) * (double)transfers.count),
                             at_s);
}

ft_link_transfers ft_transfers_between(ft_link_transfers transfers, double from_s, double to_s) {
    if (!transfers.count) return transfers;
    const size_t first = ft_transfers_find(transfers, from_s);
    const size_t end = to_s == INFINITY ? transfers.count : ft_transfers_seek(transfers, first, to_s);
    return (ft_link_transfers){transfers.at + first, end > first ? end - first : 0};
}

double ft_link_bytes(const ft_link *link, double from_s, double to_s) {
    ft_link_transfers part = ft_transfers_between(link->data, from_s, to_s);
    const size_t first = (size_t)(part.at - link->data.at);
    return part.count ? ft_bytes_before(link, first + part.count) - ft_bytes_before(link, first) : 0;
}

size_t ft_index_at_bytes(const ft_link *link, size_t first, size_t last, double bytes) {
    const size_t low = (first + link->unsummed) / FT_SUMMED_EVERY, high = (last + link->unsummed) / FT_SUMMED_EVERY;
    const size_t sum = low + ft_first_at_least(link->sums + low + 1, high - low, sizeof *link->sums, 0, bytes);
    size_t index = sum > low ? sum * FT_SUMMED_EVERY - link->unsummed : first;
    for (double before = ft_bytes_before(link, index); index < last && before < bytes;)
        before += link->data.at[index++].bytes;
    return index;
}

double ft_link_time_at(const ft_link *link, double share) {
    const double bytes = ft_bytes_before(link, 0) + share * link->bytes;
    return link->data.at[ft_index_at_bytes(link, 1, link->data.count, bytes) - 1].start_s;
}

static void prefetch(const void *first, size_t bytes) {
    for (size_t at = 0; at < bytes; at += FT_CACHE_LINE) (void)*((const volatile char *)first + at);
}

void ft_view_prefetch(ft_view view) {
    enum { MAX_TRANSFERS = 1 << 15 };
    if (ft_view_transfer_count(view) > MAX_TRANSFERS) return;
    FT_EACH (link, view) {
        prefetch((*link)->data.at, (*link)->data.count * sizeof(ft_link_transfer));
        prefetch((*link)->sums, ft_sum_count((*link)->data.count) * sizeof(double));
    }
}

double ft_view_bytes(ft_view view) {
    double bytes = 0;
    FT_EACH (link, view) bytes += (*link)->bytes;
    return bytes;
}

size_t ft_view_transfer_count(ft_view view) {
    size_t count = 0;
    FT_EACH (link, view) count += (*link)->data.count;
    return count;
}

ft_range ft_view_starts(ft_view view, double from_s, size_t *count) {
    ft_range starts = {INFINITY, -INFINITY};
    *count = 0;
    FT_EACH (link, view) {
        const ft_link_transfers part = ft_transfers_between((*link)->data, from_s, INFINITY);
        if (!part.count) continue;
        starts = (ft_range){fmin(starts.low, part.at[0].start_s), fmax(starts.high, part.at[part.count - 1].start_s)};
        *count += part.count;
    }
    return starts;
}

const ft_link *ft_heaviest_link(ft_view view) {
    const ft_link *heaviest = view.at[0];
    FT_EACH (link, view)
        if ((*link)->bytes > heaviest->bytes) heaviest = *link;
    return heaviest;
}

const ft_link *ft_link_with_most_control(ft_view view) {
    const ft_link *best = view.at[0];
    FT_EACH (link, view)
        if ((*link)->control.count > best->control.count) best = *link;
    return best;
}

double ft_view_last_byte(ft_view view, double at_s) {
    double last_s = -INFINITY;
    FT_EACH (link, view) {
        const ft_link_transfers data = (*link)->data;
        const size_t before = ft_transfers_find(data, at_s);
        if (before) last_s = ft_higher(last_s, data.at[before - 1].end_s);
    }
    return fmin(last_s, nextafter(at_s, -INFINITY));
}

bool ft_view_has_control_throughout(ft_view view, double from_s, double to_s) {
    double fifth_s = (to_s - from_s) / 5;
    int heard = 0;
    for (int part = 1; part <= 3; part++) {
        size_t control = 0;
        FT_EACH (link, view)
            control +=
                ft_transfers_between((*link)->control, from_s + part * fifth_s, from_s + (part + 1) * fifth_s).count;
        heard += control > 0;
    }
    return heard == 3;
}

static void merge(const ft_event *a, const ft_event *middle, const ft_event *end, ft_event *out) {
    const ft_event *b = middle;
    while (a < middle && b < end) {
        const bool left = ft_at_most(&a->transfer.start_s, &b->transfer.start_s);
        *out++ = b[(a - b) & -(ptrdiff_t)left]; /* a branch here could not be predicted */
        a += left;
        b += !left;
    }
    out = mempcpy(out, a, (size_t)(middle - a) * sizeof *a);
    memcpy(out, b, (size_t)(end - b) * sizeof *b);
}

/* Each link's transfers are in order already, so merging the runs pairwise sorts them all. */
ft_events ft_view_events(ft_view view, double from_s, double to_s, ft_arena *arena) {
    size_t *run = FT_NEW(arena, size_t, view.count + 1);
    ft_link_transfers *parts = FT_ROOM(arena, ft_link_transfers, view.count);
    for (size_t i = 0; i < view.count; i++)
        run[i + 1] = run[i] + (parts[i] = ft_transfers_between(view.at[i]->data, from_s, to_s)).count;
    size_t count = run[view.count];
    ft_event *events = FT_ROOM(arena, ft_event, count), *spare = FT_ROOM(arena, ft_event, count), *next = events;
    for (uint32_t i = 0; i < view.count; i++)
        FT_EACH (transfer, parts[i]) *next++ = (ft_event){*transfer, i};
    for (size_t width = 1; width < view.count; width *= 2) {
        for (size_t i = 0; i < view.count; i += 2 * width)
            merge(events + run[i], events + run[ft_min(i + width, view.count)],
                  events + run[ft_min(i + 2 * width, view.count)], spare + run[i]);
        ft_event *merged = spare;
        spare = events;
        events = merged;
    }
    return (ft_events){events, count};
}

/* The length of a polling interval. Polls jitter, so this is the time to the next interval's start, unless that
 * interval was empty and is missing. */
static double poll_length_s(const ft_link *link, const ft_link_transfer *poll) {
    const double wait_s = poll + 1 < link->data.at + link->data.count ? poll[1].start_s - poll->start_s : 0;
    return ft_near(wait_s, link->resolution_s, 0.3) ? wait_s : link->resolution_s;
}

double ft_counter_ceiling(const ft_link *link) {
    static const double LINE_RATES_GBIT[] = {1, 10, 25, 40, 50, 100, 200, 400, 800};
    if (!(link->flags & FT_TRANSFER_COUNTER) || link->resolution_s == 0) return INFINITY;
    for (size_t i = 0; i < FT_COUNT(LINE_RATES_GBIT); i++) {
        const double line = LINE_RATES_GBIT[i] * 1e9 / 8;
        double full_s = 0, bytes = 0, most = 0;
        FT_EACH (poll, link->data) {
            const double busy_s = poll->end_s - poll->start_s, seconds = poll_length_s(link, poll);
            if (poll->bytes > 0.93 * line * seconds) full_s += seconds, bytes += poll->bytes;
            most = ft_higher(most, poll->bytes / (busy_s > link->resolution_s / 2 ? busy_s : link->resolution_s));
        }
        if (most <= 1.01 * line) return 3 * bytes > link->bytes ? bytes / full_s : INFINITY;
    }
    return INFINITY;
}
