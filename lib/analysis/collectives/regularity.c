/* Finds what repeats within a step's profile: rows of equal bursts, and repeated sequences. */
#include "analysis/collectives/profile.h"

/* Each scale ignores pauses this much shorter than the last, down to this share of the longest. */
static const double NEXT_SCALE = 0.6, FINEST_SCALE = 0.002;

/* A burst may exceed a unit by this share, for example by the reduction of the loss. */
static const double EXTRA_SHARE = 0.01;

enum { MAX_REPEATS = 32 };

static double longest_wait(const ft_profile *profile) {
    double longest_s = 0;
    FT_EACH (burst, profile->bursts) longest_s = ft_higher(longest_s, burst->wait_s);
    return longest_s;
}

double ft_next_scale(const ft_profile *profile, double scale_s) {
    const ft_burst *all = profile->bursts.at;
    const double finest_s = FINEST_SCALE * longest_wait(profile);
    double next_s = 0;
    for (size_t i = 1; i < profile->bursts.count;
         i++) { /* a pause between bursts that are too large for chunks counts, however brief */
        const bool parts =
            ft_lower(all[i - 1].bytes, all[i].bytes) > FT_LARGEST_CHUNK && all[i].wait_s > profile->noise_s;
        if (all[i].wait_s < scale_s && (all[i].wait_s > finest_s || parts)) next_s = ft_higher(next_s, all[i].wait_s);
    }
    return NEXT_SCALE * next_s;
}

static double size_tolerance(double bytes, double slack) {
    return ft_higher(EXTRA_SHARE * bytes, ft_lower(2 * slack, 2 * EXTRA_SHARE * bytes));
}

double ft_commonest_bytes(ft_bursts bursts, double slack, ft_arena *scratch) {
    double *sizes = FT_ROOM(scratch, double, bursts.count), commonest = 0, most = 0;
    for (size_t i = 0; i < bursts.count; i++) sizes[i] = bursts.at[i].bytes;
    ft_sort(sizes, bursts.count);
    for (size_t first = 0, end = 0; first < bursts.count; first++) {
        while (end < bursts.count && sizes[end] <= sizes[first] + ft_lower(2 * slack, EXTRA_SHARE * sizes[first]))
            end++;
        const double weight =
            (double)(end - first - 1) * sqrt(sizes[first]); /* many tiny bursts do not count for much */
        if (weight >= most) most = weight, commonest = sizes[(first + end) / 2];
    }
    return commonest;
}

double ft_find_common_unit(const ft_profile *profile) {
    double unit = INFINITY, off = 0;
    FT_EACH (burst, profile->bursts)
        if (burst->bytes > 8 * profile->slack) unit = ft_lower(unit, burst->bytes);
    FT_EACH (burst, profile->bursts) off += fabs(remainder(burst->bytes, unit)) > profile->slack ? burst->bytes : 0;
    return profile->bursts.count > 2 && off < 0.005 * profile->bytes && isfinite(unit) ? unit : 0;
}

static ft_row row_in(ft_bursts bursts, const ft_profile *profile, ft_arena *scratch) {
    const double unit = ft_commonest_bytes(bursts, profile->slack, scratch);
    if (unit < 8 * profile->slack) return (ft_row){0};
    double units = 0, singles = 0, pieces = 0, open = 0;
    FT_EACH (burst, bursts) { /* a rank that is late for a collective splits it in two, so parts are joined */
        const double tolerance = size_tolerance(unit, profile->slack);
        const double bytes = fabs(open + burst->bytes - unit) <= tolerance ? unit : burst->bytes;
        const double whole = floor(bytes / unit + 0.5);
        const bool fits = whole > 0 && fabs(bytes - whole * unit) <= tolerance;
        const bool roughly_joined =
            bytes == unit && open > tolerance && fabs(open + burst->bytes - unit) > 2 * profile->slack;
        open = fits || open + bytes > unit ? 0 : open + bytes;
        if (fits) units += whole, pieces++, singles += whole == 1 && !roughly_joined;
    }
    if (singles < 2) return (ft_row){0};
    return (ft_row){unit, (size_t)units, fmin(1, units * unit / profile->bytes), pieces / units, 0};
}

/* Finds the best row over all scales. Collectives that come in twos look like half as many, and the chunks of one
 * collective look like more. So a finer row replaces an equally good coarser one only if its units are too large for
 * chunks, or its pauses are of the same order. */
ft_row ft_find_row(const ft_profile *profile, ft_arena *scratch) {
    ft_row best = {0};
    size_t calls = 0; /* bursts that must be separate collectives; a unit cannot hold several */
    FT_EACH (burst, profile->bursts) calls += burst->bytes > 2 * FT_LARGEST_CHUNK && burst->wait_s > profile->noise_s;
    for (double scale_s = INFINITY; (scale_s = ft_next_scale(profile, scale_s)) > 0;) {
        const void *mark = scratch->last;
        const ft_row row = row_in(ft_profile_coarsen(profile, scale_s, scratch), profile, scratch);
        ft_arena_release(scratch, mark);
        const bool may_be_chunks = row.unit_bytes <= FT_LARGEST_CHUNK && scale_s < 0.2 * best.scale_s;
        /* Unequal collectives have unequal chunks. So a row that also covers the bytes that a coarser row left out is a
         * row of collectives. */
        const bool takes_in_all = row.share > 0.99 && row.complete > 0.6 && best.share < 0.97;
        if (3 * row.units > calls &&
            (takes_in_all || row.share * row.complete > best.share * best.complete + (may_be_chunks ? 0.2 : -0.01)))
            best = row, best.scale_s = scale_s;
    }
    return best;
}

/* A model's equal layers also send like sequences, when each fills several buckets. But they follow one forward pass
 * that is far longer than the pauses between them, and the model's ends add bytes of their own. */
static bool may_be_layers(const ft_profile *profile, ft_row row, double scale_s) {
    static const double FAR_LONGER = 10;
    return row.share < 1 - EXTRA_SHARE && profile->bursts.at[0].wait_s > FAR_LONGER * scale_s / NEXT_SCALE;
}

size_t ft_count_sequences(const ft_profile *profile, ft_arena *scratch) {
    enum { FEWEST = 4, MIN_BURSTS = 6 };
    size_t found = 0;
    for (double scale_s = INFINITY; !found && (scale_s = ft_next_scale(profile, scale_s)) > 4 * profile->noise_s;) {
        const void *mark = scratch->last;
        const ft_row row = row_in(ft_profile_coarsen(profile, scale_s, scratch), profile, scratch);
        if (row.units >= FEWEST && row.share > 0.55 && row.complete > 0.8 && !may_be_layers(profile, row, scale_s)) {
            const double fine_s = profile->noise_s > 0 ? fmax(2 * profile->noise_s, 0.08 * scale_s) : 0;
            const ft_bursts fine = ft_profile_coarsen(profile, fine_s, scratch);
            const bool calls = profile->noise_s > 0 || row.unit_bytes > MIN_BURSTS * FT_LARGEST_CHUNK;
            if (calls && fine.count >= MIN_BURSTS * row.units && row_in(fine, profile, scratch).share < 0.9)
                found = row.units;
        }
        ft_arena_release(scratch, mark);
    }
    return found;
}

static bool repeats_so(const ft_profile *profile, size_t repeats, double longest_s) {
    const double part = profile->bytes / (double)repeats;
    double echoed = 0, all = 0, smallest = INFINITY, largest = 0;
    for (size_t i = 1; i < repeats; i++) {
        const ft_burst *start = ft_burst_at(profile, (double)i * part);
        if (!start || start->wait_s < 0.15 * fmin(longest_s, profile->bursts.at[0].wait_s)) return false;
    }
    FT_EACH (burst, profile->bursts) {
        all += burst->wait_s;
        echoed += ft_burst_at(profile, burst->position + part) ? burst->wait_s : 0;
        if (burst->bytes > profile->slack)
            smallest = fmin(smallest, burst->bytes), largest = fmax(largest, burst->bytes);
    }
    return echoed >= 0.9 * all && profile->bursts.count >= 2 * repeats && largest - smallest > 2 * profile->slack;
}

size_t ft_find_repeats(const ft_profile *profile) {
    if (profile->row.share > 0.99 && profile->row.complete > 0.6) return 1;
    const double longest_s = longest_wait(profile);
    for (size_t repeats = MAX_REPEATS; repeats > 1; repeats--)
        if (repeats_so(profile, repeats, longest_s)) return repeats;
    return 1;
}

ft_profile ft_profile_part(const ft_profile *profile, size_t parts, ft_arena *arena) {
    ft_profile part = *profile;
    if (parts == 1) return part;
    part.bytes /= (double)parts;
    part.bursts.count =
        ft_max(1, FT_FIRST_AT_LEAST(part.bursts.at, part.bursts.count, position, part.bytes - 2 * part.slack));
    part.bursts.at = FT_COPY(arena, part.bursts.at, part.bursts.count);
    ft_burst *last = &part.bursts.at[part.bursts.count - 1];
    last->bytes = part.bytes - last->position;
    return part;
}

ft_profile ft_join_chunks(const ft_profile *profile, const ft_worker *worker) {
    const ft_row row = profile->row;
    if (row.units < 8 || row.share < 0.4 || row.share > 0.97 || row.unit_bytes > FT_LARGEST_CHUNK ||
        !ft_near(row.unit_bytes, exp2(round(log2(row.unit_bytes))), 0.002))
        return (ft_profile){0};
    double *waits_s = FT_ROOM(worker->scratch, double, profile->bursts.count), open = 0;
    size_t count = 0;
    ft_profile joined = *profile;
    joined.bursts = (ft_bursts){0};
    const ft_bursts chunks = ft_profile_coarsen(profile, row.scale_s, worker->scratch);
    FT_EACH (chunk, chunks) waits_s[count++] = chunk->wait_s;
    const double pace_s = ft_quantile(waits_s, count, 0.75), long_s = pace_s + ft_median(waits_s, count);
    double longest_s = 0, waited_s = 0;
    FT_EACH (chunk, chunks) {
        const bool goes_on = joined.bursts.count && open > 0 &&
                             (fabs(remainder(open, row.unit_bytes)) <= profile->slack ||
                              fabs(chunk->bytes - chunk[-1].bytes) <= profile->slack);
        if (goes_on && chunk->wait_s < long_s) {
            open = joined.bursts.at[joined.bursts.count - 1].bytes += chunk->bytes;
            continue;
        }
        const double wait_s = fmax(0.05 * pace_s, chunk->wait_s - pace_s);
        FT_PUSH(worker->arena, joined.bursts, (ft_burst){chunk->position, open = chunk->bytes, wait_s});
        longest_s = fmax(longest_s, wait_s), waited_s += wait_s;
    }
    joined.noise_s = 0.1 * pace_s;
    joined.quiet = longest_s / waited_s;
    joined.row = ft_find_row(&joined, worker->scratch);
    return joined;
}

double ft_chunk_floor(const ft_profile *profile, ft_arena *scratch) {
    const ft_burst *all = profile->bursts.at;
    double *waits_s = FT_ROOM(scratch, double, profile->bursts.count), chunked = 0;
    size_t count = 0;
    for (size_t i = 1; i < profile->bursts.count; i++) {
        if (fmax(all[i - 1].bytes, all[i].bytes) > FT_LARGEST_CHUNK) continue;
        waits_s[count++] = all[i].wait_s;
        chunked += all[i].bytes;
    }
    if (!count || chunked < 0.1 * profile->bytes) return 0;
    if (count < 8) return 0.002 * longest_wait(profile);
    return fmax(2 * ft_median(waits_s, count), 0.015 * longest_wait(profile));
}
