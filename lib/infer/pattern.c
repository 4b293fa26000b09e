#include "infer/pattern.h"

#include "base/sort.h"

/* Headers and tiny messages that ride along with data shift a position: by a few kilobytes, or by a share of a small
 * step. Padding shifts it in proportion. */
static double slack_of(double bytes) { return fmax(2e-5 * bytes, fmin(4e-4 * bytes, 8192)); }

enum { MOST_PAUSES_A_STEP = 4096 };

typedef struct {
    double position, wait_s;
} sighting;

typedef FT_LIST(sighting) sightings;

static bool lies_before(sighting a, sighting b) { return a.position < b.position; }
FT_DEFINE_SORT(sort_sightings, sighting, lies_before)

/* Adds the step's pauses, placed by their share of the link's bytes. Returns the time from first to last byte. */
static double observe(ft_view view, const ft_beat *step, sightings *seen, ft_arena *scratch) {
    ft_events events = ft_view_events(view, ft_beat_from(step), step->until_s, scratch);
    double total = 0, position = 0;
    FT_EACH (event, events) total += event->link == 0 ? event->pulse.bytes : 0;
    if (total == 0) return 0;

    sighting *pauses = FT_ROOM(scratch, sighting, events.count);
    ft_ranked *longest = FT_ROOM(scratch, ft_ranked, events.count);
    double busy_until_s = events.at[0].pulse.end_s;
    uint32_t count = 0;
    FT_EACH (event, events) {
        double wait_s = event->pulse.start_s - busy_until_s;
        if (wait_s > 0 && position > 0 && position < total) {
            if (!count || pauses[count - 1].position < position / total) {
                longest[count].index = count;
                pauses[count++] = (sighting){position / total, 0};
            }
            longest[count - 1].key = pauses[count - 1].wait_s += wait_s;
        }
        position += event->link == 0 ? event->pulse.bytes : 0;
        busy_until_s = ft_higher(busy_until_s, event->pulse.end_s);
    }
    if (count > MOST_PAUSES_A_STEP) ft_rank(longest, count);
    for (size_t i = 0; i < ft_min(count, MOST_PAUSES_A_STEP); i++) FT_PUSH(scratch, *seen, pauses[longest[i].index]);
    return busy_until_s - events.at[0].pulse.start_s;
}

ft_pattern ft_pattern_of(const ft_link *link, ft_view others, ft_beats steps, ft_arena *arena, ft_arena *scratch) {
    const void *mark = scratch->last;
    ft_view view = {0};
    FT_PUSH(scratch, view, link);
    FT_EACH (other, others)
        if (*other != link) FT_PUSH(scratch, view, *other);

    sightings seen = {0};
    double *bytes = FT_NEW(scratch, double, steps.count);
    double *rests_s = FT_NEW(scratch, double, steps.count);
    for (size_t i = 0; i < steps.count; i++) {
        const ft_beat *step = &steps.at[i];

        rests_s[i] = fmax(0, step->end_s - step->start_s - observe(view, step, &seen, scratch));
        bytes[i] = ft_beat_bytes(step, link);
    }
    ft_pattern pattern = {link, .bytes = ft_median(bytes, steps.count)};
    pattern.slack = slack_of(pattern.bytes);
    FT_PUSH(arena, pattern.bursts, (ft_burst){.wait_s = ft_median(rests_s, steps.count)});

    /* The median wait at a position, over all steps, counts 0 for each step that did not pause there. */
    if (pattern.bytes == 0) seen.count = 0;
    sort_sightings(seen.at, seen.count);
    double *waits_s = FT_NEW(scratch, double, seen.count);
    for (size_t first = 0, end = 0; first < seen.count;) {
        while (end < seen.count && seen.at[end].position <= seen.at[first].position + pattern.slack / pattern.bytes)
            end++;
        size_t count = end - first, needed = steps.count / 2 + 1;
        if (count < needed) {
            first++;
            continue;
        }
        for (size_t i = 0; i < count; i++) waits_s[i] = seen.at[first + i].wait_s;
        ft_sort(waits_s, count);
        ft_burst burst = {.position = seen.at[first + count / 2].position * pattern.bytes,
                          .wait_s = waits_s[count - needed]};

        FT_PUSH(arena, pattern.bursts, burst);
        first = end;
    }
    for (size_t i = 0; i < pattern.bursts.count; i++) {
        ft_burst *burst = &pattern.bursts.at[i];
        burst->bytes = (i + 1 < pattern.bursts.count ? burst[1].position : pattern.bytes) - burst->position;
    }
    ft_arena_release(scratch, mark);
    return pattern;
}

ft_bursts ft_pattern_coarsen(const ft_pattern *pattern, double shortest_s, ft_arena *arena) {
    const ft_burst *all = pattern->bursts.at;
    ft_bursts bursts = {FT_ROOM(arena, ft_burst, pattern->bursts.count), 0};
    for (size_t i = 0; i < pattern->bursts.count;) {
        ft_burst joined = all[i++];
        for (; i < pattern->bursts.count && all[i].wait_s < shortest_s; i++) joined.bytes += all[i].bytes;
        bursts.at[bursts.count++] = joined;
    }
    return bursts;
}

double ft_pattern_wait_at(const ft_pattern *pattern, double position) {
    ft_bursts all = pattern->bursts;
    double wait_s = 0;
    size_t i = FT_FIRST_AT_LEAST(all.at, all.count, position, position - pattern->slack);
    for (; i < all.count && all.at[i].position <= position + pattern->slack; i++)
        wait_s = ft_higher(wait_s, all.at[i].wait_s);
    return wait_s;
}

ft_pattern ft_pattern_rotate(const ft_pattern *pattern, double position, ft_arena *arena) {
    ft_bursts all = pattern->bursts;
    size_t first = FT_FIRST_AT_LEAST(all.at, all.count, position, position);
    ft_pattern turned = *pattern;
    turned.bursts.at = FT_NEW(arena, ft_burst, all.count);
    for (size_t i = 0; i < all.count; i++) {
        ft_burst *burst = &turned.bursts.at[i];
        *burst = all.at[(first + i) % all.count];
        burst->position = i ? burst[-1].position + burst[-1].bytes : 0;
    }
    return turned;
}

ft_pattern ft_pattern_first_part(const ft_pattern *pattern, size_t parts, ft_arena *arena) {
    ft_pattern part = *pattern;
    part.bytes /= (double)parts;
    part.bursts.count =
        ft_max(1, FT_FIRST_AT_LEAST(part.bursts.at, part.bursts.count, position, part.bytes - 2 * part.slack));
    part.bursts.at = FT_COPY(arena, part.bursts.at, part.bursts.count);
    ft_burst *last = &part.bursts.at[part.bursts.count - 1];
    last->bytes = part.bytes - last->position;
    return part;
}
