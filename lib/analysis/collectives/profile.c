#include "analysis/collectives/profile.h"

#include "base/sort.h"

enum { MAX_PAUSES_A_STEP = 4096, FEW_POLLS = 16 };

/* The bytes by which a position may be off. Headers and tiny messages shift it by a few kilobytes, or by a share of a
 * small step. Padding shifts it in proportion to the step. */
static double slack_of(double bytes) { return fmax(2e-5 * bytes, fmin(4e-4 * bytes, 8192)); }

typedef struct {
    double share, wait_s; /* `share` of the step's bytes came before it */
} pause;

typedef FT_LIST(pause) pauses;

static bool comes_first(pause a, pause b) { return a.share < b.share; }
FT_DEFINE_SORT(sort_by_share, pause, comes_first)

typedef struct {
    double bytes;
    double rest_s;              /* from its last byte to the same place as its first, one step later */
    double waited_s, longest_s; /* in all its pauses, that one included */
} step_summary;

/* The transfers of a step, without the bursts during which `masked` is busy. A table's rows are whole collectives. In a
 * capture the ranks reach a collective at different times, so a margin is allowed. */
static ft_events events_of(ft_view links, const ft_link *masked, const ft_step_span *step, ft_arena *scratch) {
    const ft_events events = ft_view_events(links, ft_step_from(step), step->until_s, scratch);
    if (!masked) return events;
    const double near_s = masked->flags & FT_TRANSFER_DECLARED ? 0 : 0.01 * ft_step_time(step);
    ft_events kept = {events.at, 0};
    for (size_t first = 0, end = 1; first < events.count; first = end++) {
        const ft_link_transfer *t = &events.at[first].transfer;
        double bytes = t->bytes;
        for (; end < events.count && events.at[end].transfer.start_s - events.at[end - 1].transfer.end_s < near_s;
             end++)
            bytes += events.at[end].transfer.bytes;
        const double until_s = nextafter(events.at[end - 1].transfer.start_s + 2 * near_s, INFINITY);
        if (ft_link_bytes(masked, t->start_s - 2 * near_s, until_s) > 0.3 * bytes) continue;
        while (first < end) kept.at[kept.count++] = events.at[first++];
    }
    return kept;
}

static double busy_time(ft_intervals busy, double from_s, double to_s) {
    double busy_s = 0;
    for (size_t i = FT_FIRST_AT_LEAST(busy.at, busy.count, high, from_s); i < busy.count && busy.at[i].low < to_s; i++)
        busy_s += ft_overlap(from_s, to_s, busy.at[i].low, busy.at[i].high);
    return busy_s;
}

/* Adds the pauses within one step to `seen`. */
static step_summary observe(const ft_profile_source *source, const ft_step_span *step, double s_per_byte, pauses *seen,
                            ft_arena *scratch) {
    const ft_events events = events_of(source->links, source->masked, step, scratch);
    const ft_intervals busy = ft_busy_intervals(source->others, ft_step_from(step), step->until_s, 0, scratch);
    step_summary summary = {0};
    FT_EACH (event, events) summary.bytes += event->transfer.bytes;
    if (summary.bytes == 0) return summary;
    pause *found = FT_ROOM(scratch, pause, events.count);
    ft_ranked *longest = FT_ROOM(scratch, ft_ranked, events.count);
    double until_s = events.at[0].transfer.end_s, passed = 0;
    uint32_t count = 0;
    FT_EACH (event, events) {
        const double gap_s = event->transfer.start_s - until_s;
        if (gap_s > 0) {
            const double free_s = gap_s - busy_time(busy, until_s, event->transfer.start_s);
            const double frame = ft_higher(event->transfer.bytes, event[-1].transfer.bytes);
            found[count] = (pause){passed / summary.bytes, ft_idle_part(free_s, frame, s_per_byte)};
            longest[count] = (ft_ranked){found[count].wait_s, count};
            summary.waited_s += found[count].wait_s;
            summary.longest_s = ft_higher(summary.longest_s, found[count++].wait_s);
        }
        passed += event->transfer.bytes;
        until_s = ft_higher(until_s, event->transfer.end_s);
    }
    if (count > MAX_PAUSES_A_STEP) ft_rank(longest, count);
    for (size_t i = 0; i < ft_min(count, MAX_PAUSES_A_STEP); i++) FT_PUSH(scratch, *seen, found[longest[i].index]);
    const double first_s = events.at[0].transfer.start_s;
    summary.rest_s = fmax(0, ft_step_time(step) - (until_s - first_s) - busy_time(busy, step->start_s, first_s) -
                                 busy_time(busy, until_s, step->end_s));
    summary.waited_s += summary.rest_s;
    summary.longest_s = fmax(summary.longest_s, summary.rest_s);
    return summary;
}

/* Adds a burst for each position at which most steps pause. Its wait is the median over all steps, counting 0 for a
 * step without that pause. Returns the total time that all steps waited at such positions. */
static double add_recurring(ft_profile *profile, pauses seen, size_t steps, const ft_worker *worker) {
    sort_by_share(seen.at, seen.count);
    double *waits_s = FT_ROOM(worker->scratch, double, seen.count), recurring_s = 0;
    double *chance_s = FT_ROOM(worker->scratch, double, seen.count);
    size_t by_chance = 0;
    const double slack = profile->slack / profile->bytes;
    for (size_t first = 0, end = 0, needed = steps / 2 + 1; first < seen.count;) {
        while (end < seen.count && seen.at[end].share <= seen.at[first].share + slack) end++;
        const size_t count = end - first;
        if (count < needed) {
            chance_s[by_chance++] = seen.at[first++].wait_s;
            continue;
        }
        for (size_t i = 0; i < count; i++) recurring_s += waits_s[i] = seen.at[first + i].wait_s;
        ft_sort(waits_s, count);
        FT_PUSH(worker->arena, profile->bursts,
                (ft_burst){seen.at[first + count / 2].share * profile->bytes, 0, waits_s[count - needed]});
        first = end;
    }
    if (by_chance >= steps) profile->noise_s = 1.5 * ft_quantile(chance_s, by_chance, 0.75);
    return recurring_s;
}

ft_profile ft_profile_of(const ft_profile_source *source, ft_step_spans sample, const ft_worker *worker) {
    const ft_view links = source->links;
    ft_arena *scratch = worker->scratch;
    const void *mark = scratch->last;
    const bool blurred = links.at[0]->flags & (FT_TRANSFER_COUNTER | FT_TRANSFER_SAMPLED);
    const double s_per_byte = ft_seconds_per_byte(ft_heaviest_link(links), sample.at, 0);
    const double peak = links.count == 1 ? ft_counter_ceiling(links.at[0]) : INFINITY;
    double bytes[FT_SAMPLE_STEPS], rests_s[FT_SAMPLE_STEPS], quiets[FT_SAMPLE_STEPS], idles[FT_SAMPLE_STEPS],
        inner_s = 0;
    pauses seen = {0};
    for (size_t i = 0; i < sample.count; i++) {
        const ft_step_span *step = &sample.at[i];
        const step_summary s = observe(source, step, s_per_byte, &seen, scratch);
        const double all_s = blurred ? fmax(s.waited_s, ft_step_time(step) - s.bytes / peak) : s.waited_s;
        idles[i] = ft_lower(s.waited_s / ft_step_time(step), 1);
        bytes[i] = s.bytes / fmax(1, source->senders), rests_s[i] = s.rest_s,
        quiets[i] = all_s > 0 ? s.longest_s / all_s : 0;
        inner_s += s.waited_s - s.rest_s;
    }
    ft_profile profile = {.bytes = ft_median(bytes, sample.count), .quiet = ft_median(quiets, sample.count)};
    if (isfinite(peak) && sample.at[0].end_s - sample.at[0].start_s < FEW_POLLS * links.at[0]->resolution_s)
        profile.quiet = NAN;
    profile.idle = ft_median(idles, sample.count);
    profile.slack = slack_of(profile.bytes);
    FT_PUSH(worker->arena, profile.bursts, (ft_burst){.wait_s = ft_median(rests_s, sample.count)});
    if (profile.bytes > 0 && !blurred) {
        const double recurring_s = add_recurring(&profile, seen, sample.count, worker);
        /* Behind a token bucket a frame comes a little early or late. */
        const ft_link *link = ft_heaviest_link(links);
        profile.noise_s =
            fmax(profile.noise_s, 0.25 * s_per_byte * fmin(link->bytes / (double)link->data.count, 65536));
        const double noise_s = 0.05 * profile.bursts.at[0].wait_s * (double)sample.count + 1e-12;
        profile.sharpness = fmin(1, (recurring_s + noise_s) / (inner_s + noise_s));
    }
    for (size_t i = 0; i < profile.bursts.count; i++) {
        ft_burst *burst = &profile.bursts.at[i];
        burst->bytes = (i + 1 < profile.bursts.count ? burst[1].position : profile.bytes) - burst->position;
    }
    profile.common_unit_bytes = ft_find_common_unit(&profile);
    profile.row = ft_find_row(&profile, scratch);
    ft_arena_release(scratch, mark);
    return profile;
}

ft_bursts ft_profile_coarsen(const ft_profile *profile, double shortest_s, ft_arena *arena) {
    const ft_burst *all = profile->bursts.at;
    ft_bursts bursts = {FT_ROOM(arena, ft_burst, profile->bursts.count), 0};
    for (size_t i = 0; i < profile->bursts.count;) {
        ft_burst joined = all[i++];
        for (; i < profile->bursts.count && all[i].wait_s < shortest_s; i++) joined.bytes += all[i].bytes;
        bursts.at[bursts.count++] = joined;
    }
    return bursts;
}

const ft_burst *ft_burst_near(const ft_profile *profile, double position, double slack) {
    const ft_bursts all = profile->bursts;
    if (position < -slack || position >= profile->bytes - slack)
        position -= profile->bytes * floor((position + slack) / profile->bytes);
    const ft_burst *found = NULL;
    for (size_t i = FT_FIRST_AT_LEAST(all.at, all.count, position, position - slack);
         i < all.count && all.at[i].position <= position + slack; i++)
        if (!found || all.at[i].wait_s > found->wait_s) found = &all.at[i];
    return found;
}
