#include "infer/signature.h"

/* Pauses are ignored up to ever smaller lengths, each this much below the last. */
static const double NEXT_SCALE = 0.85;

enum { MOST_REPEATS = 32, MOST_RUNS = 256 };

static const double CRUMB = 0.03, LARGEST_PACKET = 4200;

static double longest_wait(const ft_pattern *pattern, double from, double to) {
    const ft_bursts all = pattern->bursts;
    double longest_s = 0;
    for (size_t i = FT_FIRST_AT_LEAST(all.at, all.count, position, from); i < all.count && all.at[i].position <= to;
         i++)
        longest_s = ft_higher(longest_s, all.at[i].wait_s);
    return longest_s;
}

/* The median pause between pieces that are small enough to be chunks, by their bytes. 0 if there are few. */
static double chunk_wait(const ft_pattern *pattern, ft_arena *arena) {
    const ft_burst *all = pattern->bursts.at;
    ft_ranked *longest = FT_NEW(arena, ft_ranked, pattern->bursts.count);
    size_t count = 0;
    double weight = 0;
    for (uint32_t i = 1; i < pattern->bursts.count; i++) {
        if (fmin(all[i - 1].bytes, all[i].bytes) > FT_LARGEST_CHUNK) continue;
        longest[count++] = (ft_ranked){all[i].wait_s, i};
        weight += fmin(all[i - 1].bytes, all[i].bytes) / 2;
    }
    if (count < 8 || weight < 0.1 * pattern->bytes) return 0;
    ft_rank(longest, count);
    for (size_t k = 0; k < count; k++) {
        uint32_t i = longest[k].index;
        double own = fmin(all[i - 1].bytes, all[i].bytes);
        if (own >= weight || k + 1 == count) return longest[k].key;
        weight -= own;
    }
    return 0;
}

static double quiet_share(ft_bursts bursts) {
    double top_s = 0, total_s = 0;
    FT_EACH (burst, bursts) top_s = fmax(top_s, burst->wait_s), total_s += burst->wait_s;
    return total_s > 0 ? top_s / total_s : 0;
}

/* On a slow link each packet is a burst, and the chunks show only once those are joined. */
static ft_pattern without_packet_gaps(const ft_pattern *pattern, double brief_s, ft_arena *arena) {
    double in_packets = 0;
    FT_EACH (burst, pattern->bursts) in_packets += burst->bytes <= LARGEST_PACKET ? burst->bytes : 0;
    ft_pattern joined = *pattern;
    if (in_packets > 0.7 * pattern->bytes)
        joined.bursts = ft_pattern_coarsen(pattern, fmax(brief_s, 2 * chunk_wait(pattern, arena)), arena);
    return joined;
}

ft_rhythm ft_rhythm_of(const ft_pattern *pattern, ft_arena *arena) {
    double brief_s = 0.015 * longest_wait(pattern, 0, INFINITY);
    ft_pattern chunks = without_packet_gaps(pattern, brief_s, arena);
    double largest = 0, chunk_s = chunk_wait(&chunks, arena);
    if (chunk_s == 0) chunk_s = chunk_wait(pattern, arena);
    FT_EACH (burst, pattern->bursts) largest = fmax(largest, burst->bytes);
    ft_rhythm rhythm = {.floor_s = chunk_s > 0 || largest <= FT_LARGEST_CHUNK ? fmax(2 * chunk_s, brief_s) : 0};
    rhythm.bursts = ft_pattern_coarsen(pattern, rhythm.floor_s, arena);
    rhythm.quiet_share = quiet_share(rhythm.bursts);
    return rhythm;
}

/* The longest inner pause below `scale_s` by a margin; 0 if there is none. */
static double next_scale(const ft_pattern *pattern, double scale_s) {
    double next_s = 0;
    for (size_t i = 1; i < pattern->bursts.count; i++)
        if (pattern->bursts.at[i].wait_s < scale_s) next_s = ft_higher(next_s, pattern->bursts.at[i].wait_s);
    return NEXT_SCALE * next_s;
}

/* A few crumbs, such as the reductions of a loss, do not spoil a lattice. */
static ft_lattice lattice_of(ft_bursts bursts, const ft_pattern *pattern, ft_arena *scratch) {
    double usual = 0, unit = INFINITY, crumbs = 0, units = 0, *waits_s = FT_NEW(scratch, double, bursts.count);
    FT_EACH (burst, bursts) usual += burst->bytes * burst->bytes / pattern->bytes;
    FT_EACH (burst, bursts)
        if (burst->bytes > CRUMB * usual) unit = ft_lower(unit, burst->bytes);
    if (unit < 4 * pattern->slack) return (ft_lattice){0};
    size_t count = 0;
    FT_EACH (burst, bursts) {
        const double whole = floor(burst->bytes / unit + 0.5), crumb = fabs(burst->bytes - whole * unit);
        if (crumb > ft_higher(2 * pattern->slack, CRUMB * unit)) return (ft_lattice){0};
        crumbs += crumb;
        units += whole;
        if (burst->bytes >= unit) waits_s[count++] = burst->wait_s;
    }
    if (crumbs > 0.004 * pattern->bytes) return (ft_lattice){0};
    bool uneven = ft_quantile(waits_s, count, 0.75) > 1.5 * ft_quantile(waits_s, count, 0.25);
    return (ft_lattice){pattern->bytes / units, (size_t)units, (double)count / units, quiet_share(bursts), uneven};
}

/* A rank that is late for a collective splits it in two. So most bursts, not all, must begin on the lattice. */
static ft_bursts without_late_ranks(ft_bursts bursts, const ft_pattern *pattern, ft_arena *scratch) {
    double *sizes = FT_NEW(scratch, double, bursts.count);
    for (size_t i = 0; i < bursts.count; i++) sizes[i] = bursts.at[i].bytes;
    double unit = pattern->bytes / round(pattern->bytes / ft_median(sizes, bursts.count));
    ft_bursts whole = {0};
    FT_EACH (burst, bursts) {
        if (whole.count && fabs(burst->position - unit * floor(burst->position / unit + 0.5)) > 2 * pattern->slack)
            whole.at[whole.count - 1].bytes += burst->bytes;
        else
            FT_PUSH(scratch, whole, *burst);
    }
    return 10 * whole.count >= 9 * bursts.count ? whole : bursts;
}

ft_lattice ft_find_lattice(const ft_pattern *pattern, size_t fewest, double floor_s, ft_arena *scratch) {
    ft_lattice best = {0};
    for (double scale_s = INFINITY; (scale_s = next_scale(pattern, scale_s)) > 0;) {
        const void *mark = scratch->last;
        ft_lattice lattice = lattice_of(
            without_late_ranks(ft_pattern_coarsen(pattern, scale_s, scratch), pattern, scratch), pattern, scratch);
        ft_arena_release(scratch, mark);
        bool finer = lattice.units > best.units && best.complete >= 0.85;
        if (finer && lattice.unit_bytes <= FT_LARGEST_CHUNK && scale_s < floor_s) break;
        if (lattice.units >= fewest && lattice.complete > (finer ? 0.85 : best.complete)) best = lattice;
    }
    return best;
}

ft_lattice ft_find_messages(const ft_pattern *pattern, ft_arena *scratch) {
    const void *mark = scratch->last;
    ft_lattice best = {0};
    double top_s = next_scale(pattern, INFINITY);
    for (double scale_s = INFINITY; (scale_s = next_scale(pattern, scale_s)) > 0;) {
        ft_bursts bursts = ft_pattern_coarsen(pattern, scale_s, scratch);
        double *sizes = FT_NEW(scratch, double, bursts.count), alike = 0;
        for (size_t i = 0; i < bursts.count; i++) sizes[i] = bursts.at[i].bytes;
        double unit = ft_median(sizes, bursts.count);
        for (size_t i = 0; i < bursts.count; i++) alike += fabs(sizes[i] - unit) <= 2 * pattern->slack;
        double share = alike * unit / pattern->bytes;
        /* What is not a message must be one thing, or messages that ran together. */
        bool whole = alike + 2 >= (double)bursts.count || lattice_of(bursts, pattern, scratch).units;
        /* Messages in pairs look like half as many. But brief pauses lie within a small message. */
        double to_beat = best.units == 0
                             ? (alike >= 3 ? 0 : 0.5)
                             : best.complete + (scale_s > 0.1 * top_s || unit > FT_LARGEST_CHUNK ? -0.01 : 0.1);
        if (alike >= 2 && whole && share > to_beat) {
            double units = pattern->bytes / unit;
            best = (ft_lattice){unit, (size_t)(fabs(units - round(units)) < 0.002 * units ? round(units) : alike),
                                share, 0, false};
        }
    }
    ft_arena_release(scratch, mark);
    return best;
}

typedef struct {
    double from, unit_bytes;
    size_t count;
    double wait_s, shortest_s; /* the mean and the least pause between its bursts */
} run;

typedef FT_LIST(run) runs;

static double end_of(const run *r) { return r->from + (double)r->count * r->unit_bytes; }

/* Equal bursts in a row, at every scale. */
static runs find_runs(const ft_pattern *pattern, ft_arena *scratch) {
    runs found = {0};
    for (double scale_s = INFINITY; found.count < MOST_RUNS && (scale_s = next_scale(pattern, scale_s)) > 0;) {
        ft_bursts bursts = ft_pattern_coarsen(pattern, scale_s, scratch);
        const size_t earlier = found.count;
        for (size_t first = 0, end = 1; first < bursts.count; first = end++) {
            const ft_burst *head = &bursts.at[first];
            double wait_s = 0, shortest_s = INFINITY;
            for (; end < bursts.count && fabs(bursts.at[end].bytes - head->bytes) <= pattern->slack; end++)
                wait_s += bursts.at[end].wait_s, shortest_s = fmin(shortest_s, bursts.at[end].wait_s);
            double bytes = bursts.at[end - 1].position + bursts.at[end - 1].bytes - head->position;
            run r = {head->position, bytes / (double)(end - first), end - first,
                     wait_s / fmax(1, (double)(end - first - 1)), shortest_s};
            bool known = r.count < 2 || r.unit_bytes <= 2 * pattern->slack;
            for (size_t i = 0; i < earlier && !known; i++)
                known = found.at[i].from == r.from && found.at[i].count == r.count;
            if (!known) FT_PUSH(scratch, found, r);
        }
    }
    return found;
}

static ft_mirror mirror_of(const run *forward, const run *backward, double bytes, double slack) {
    double multiple = round(backward->unit_bytes / forward->unit_bytes), turn = bytes / (1 + multiple);
    double forward_bytes = end_of(forward) - forward->from, backward_bytes = end_of(backward) - backward->from;
    if (multiple < 1 || multiple > 5 || fabs(backward->unit_bytes - multiple * forward->unit_bytes) > slack)
        return (ft_mirror){0};
    if (end_of(forward) > 1.3 * turn || backward->from < 0.8 * turn ||
        ft_likeness((double)forward->count, (double)backward->count) < 0.45)
        return (ft_mirror){0};
    return (ft_mirror){forward->unit_bytes,
                       forward->from,
                       (int)multiple,
                       forward->count,
                       1,
                       (double)forward->count * forward->wait_s + (double)backward->count * backward->wait_s,
                       (forward_bytes + backward_bytes) / bytes,
                       fmin(forward->shortest_s, backward->shortest_s)};
}

static bool divides_into(const ft_pattern *pattern, size_t parts) {
    for (size_t i = 1; i < parts; i++)
        if (ft_pattern_wait_at(pattern, pattern->bytes * (double)i / (double)parts) == 0) return false;
    return true;
}

ft_mirror ft_find_mirror(const ft_pattern *pattern, double floor_s, ft_arena *scratch) {
    const void *mark = scratch->last;
    runs all = find_runs(pattern, scratch);
    double top_s = longest_wait(pattern, 0, INFINITY);
    ft_mirror best = {0};
    for (size_t repeats = 1; repeats <= MOST_REPEATS; repeats++) {
        if (!divides_into(pattern, repeats)) continue;
        const double bytes = pattern->bytes / (double)repeats, slack = 2 * pattern->slack;
        FT_EACH (forward, all) {
            if (end_of(forward) > 1.3 * (bytes / 2)) continue; /* past the latest turn */
            FT_EACH (backward, all) {
                if (end_of(forward) > backward->from + slack || end_of(backward) > bytes + slack) continue;
                if (backward->wait_s < 0.75 * floor_s || forward->shortest_s < 0.1 * backward->wait_s) continue;
                ft_mirror mirror = mirror_of(forward, backward, bytes, slack);
                if (!mirror.multiple) continue;
                mirror.repeats = repeats;
                mirror.waited *= (double)repeats / top_s;
                /* Equal sizes both ways say nothing unless the backward pass is the slower. */
                if (mirror.multiple == 1 &&
                    (backward->shortest_s < 1.2 * forward->wait_s || forward->shortest_s < 0.3 * forward->wait_s))
                    continue;
                /* Chunks mirror the layers that they belong to, but hold less of the waiting. */
                if (mirror.explained * sqrt(mirror.waited) > 1.01 * best.explained * sqrt(best.waited)) best = mirror;
            }
        }
    }
    ft_arena_release(scratch, mark);
    return best;
}

static bool repeats_so(const ft_pattern *pattern, ft_bursts bursts, size_t repeats, double edge_s, double least_s) {
    double part = pattern->bytes / (double)repeats, smallest = INFINITY, largest = 0;
    size_t echoed = 0;
    for (size_t i = 1; i < repeats; i++)
        if (ft_pattern_wait_at(pattern, (double)i * part) <= edge_s) return false;
    FT_EACH (burst, bursts) {
        echoed += ft_pattern_wait_at(pattern, fmod(burst->position + part + pattern->slack / 2, pattern->bytes) -
                                                  pattern->slack / 2) > least_s;
        if (burst->bytes > pattern->slack)
            smallest = fmin(smallest, burst->bytes), largest = fmax(largest, burst->bytes);
    }
    return 10 * echoed >= 9 * bursts.count && bursts.count >= 3 * repeats &&
           fabs(remainder(largest, smallest)) > 2 * pattern->slack;
}

size_t ft_find_repeats(const ft_pattern *pattern, bool saturated, ft_arena *arena) {
    ft_rhythm rhythm = ft_rhythm_of(pattern, arena);
    for (size_t repeats = MOST_REPEATS; repeats > 1; repeats--)
        if (repeats_so(pattern, rhythm.bursts, repeats,
                       saturated ? 0.75 * rhythm.floor_s : 0.3 * pattern->bursts.at[0].wait_s, 0.75 * rhythm.floor_s))
            return repeats;
    return 1;
}

/* Whether every edge between the parts has a pause that stands out, with the gather after `ahead` of the reductions. */
static bool splits_at(const ft_pattern *pattern, double shortest_s, ft_split *split, size_t ahead) {
    double gather = pattern->bytes / (double)(split->reductions * (size_t)split->ratio + 1), position = 0;
    double edge_s = INFINITY, within_s[2] = {0}, margin = 2 * pattern->slack;
    for (size_t part = 0; part <= split->reductions; part++) {
        if (part && (edge_s = ft_lower(edge_s, ft_pattern_wait_at(pattern, position))) == 0) return false;
        position += part == ahead ? gather : gather * split->ratio;
    }
    if (edge_s < shortest_s) return false;
    position = 0;
    for (size_t part = 0; part <= split->reductions; part++) {
        double end = position + (part == ahead ? gather : gather * split->ratio);
        within_s[part == ahead] = fmax(within_s[part == ahead], longest_wait(pattern, position + margin, end - margin));
        if (part == ahead) split->gather_from = position, split->gather_to = end;
        position = end;
    }
    double noise_s = fmin(within_s[0], within_s[1]), least_s = INFINITY;
    FT_EACH (burst, pattern->bursts) least_s = fmin(least_s, burst->wait_s);
    if (pattern->bursts.count > split->reductions + 1) noise_s = fmax(noise_s, least_s);
    return edge_s > 2.5 * noise_s;
}

ft_split ft_find_split(const ft_pattern *pattern, const ft_rhythm *rhythm) {
    static const int RATIOS[] = {2, 4, 1};
    ft_pattern padded = *pattern; /* shards are padded, and buckets are not */
    padded.slack = fmax(pattern->slack, 1e-4 * pattern->bytes);
    for (size_t reductions = MOST_REPEATS; reductions; reductions--) {
        for (size_t i = 0; i < FT_COUNT(RATIOS) - (reductions > 1); i++) {
            ft_split split = {reductions, RATIOS[i], 0, 0};
            const double reduction = pattern->bytes / (double)(reductions * (size_t)split.ratio + 1) * split.ratio;
            for (size_t ahead = ft_pattern_wait_at(&padded, reduction) > 0 ? reductions + 1 : 1; ahead--;)
                if (splits_at(&padded, rhythm->floor_s, &split, ahead)) return split;
        }
    }
    return (ft_split){0};
}
