/* Proposes periods from three sources, because each has a blind spot. Jitter smears the spectrum in time, the
 * autocorrelation in bytes has a limited resolution, and distances between neighbouring pauses miss a step with many
 * equal pauses. */
#include "analysis/steps/cycle.h"

enum { PEAKS = 8, MIN_BINS = 1 << 9, USUAL_BINS = 1 << 11, MAX_BINS = 1 << 13, MAX_PROBES = 48, NEIGHBOURS = 4 };

/* More pauses get more bins. A step that from_neighbours() misses has many pauses, so it still spans several bins. */
static size_t bins_for(const ft_pauses *pauses) {
    size_t bins = MAX_BINS;
    while (bins > MIN_BINS && (bins > USUAL_BINS ? 4 * bins : bins / 2) > pauses->all.count) bins /= 2;
    return bins;
}

/* Refines an approximate period to the commonest distance between long pauses that lies within `tolerance` of it. */
static void propose(ft_numbers *periods, const ft_pauses *pauses, double approximate, double tolerance,
                    ft_arena *arena) {
    if (!(approximate > 0 && approximate * (FT_MIN_STEPS - 0.5) <= pauses->bytes)) return;
    ft_byte_period period = {.bytes = approximate, .slack = tolerance * approximate};
    double distances[MAX_PROBES];
    uint32_t from[MAX_PROBES], to[MAX_PROBES];
    const size_t picked = ft_pick_probes(pauses, ft_probe_count(pauses, approximate), MAX_PROBES, from);
    ft_pauses_after(pauses, from, picked, &period, 1, to);
    size_t count = 0;
    for (size_t i = 0; i < picked; count += to[i++] != 0)
        distances[count] = pauses->positions[to[i]] - pauses->positions[from[i]];
    if (!count) return;
    /* The mode is exact where steps are, and the median is the better centre where they scatter. */
    double mode = ft_mode(distances, count), median = ft_median(distances, count);
    FT_PUSH(arena, *periods, mode);
    FT_PUSH(arena, *periods, median);
}

/* The rate over time, with all the traffic between two pauses taken as one transfer. */
static ft_series rate_of(const ft_pauses *pauses, ft_range span, ft_arena *arena) {
    const ft_pause *all = pauses->all.at;
    ft_link joined = {.data = {FT_ROOM(arena, ft_link_transfer, pauses->all.count - 1), pauses->all.count - 1}};
    for (size_t i = 0; i < joined.data.count; i++)
        joined.data.at[i] = (ft_link_transfer){all[i].end_s, all[i + 1].start_s, all[i + 1].position - all[i].position};
    return ft_series_of((ft_view){(const ft_link *[]){&joined}, 1}, FT_ALL_TIME, span, bins_for(pauses), arena);
}

static void from_time(ft_numbers *periods, const ft_pauses *pauses, ft_plans *plans, ft_arena *arena) {
    const ft_range span = {pauses->all.at[0].end_s, pauses->all.at[pauses->all.count - 1].start_s};
    const ft_series rate = rate_of(pauses, span, arena);
    const ft_spectrum spectrum = ft_spectrum_with(&rate, plans, arena);
    double span_s = spectrum.correlation.width * (double)spectrum.correlation.count, peaks[PEAKS];
    size_t count = ft_series_peaks(&spectrum.power, 2 / span_s, INFINITY, peaks, PEAKS, arena);
    for (size_t i = 0; i < count; i++) propose(periods, pauses, pauses->bytes / span_s / peaks[i], 0.2, arena);
    count = ft_series_peaks(&spectrum.correlation, 0, span_s / 2, peaks, PEAKS, arena);
    for (size_t i = 0; i < count; i++) propose(periods, pauses, pauses->bytes / span_s * peaks[i], 0.2, arena);
}

static void from_bytes(ft_numbers *periods, const ft_pauses *pauses, ft_plans *plans, ft_arena *arena) {
    const size_t all_bins = bins_for(pauses);
    ft_series waits = {FT_NEW(arena, double, all_bins + 2), all_bins, 0, pauses->bytes / (double)all_bins};
    double cap_s = ft_pause_wait(&pauses->all.at[pauses->longest.at[ft_min(4, pauses->longest.count - 1)]]);
    for (size_t i = 1; i + 1 < pauses->all.count; i++) {
        const double at = pauses->positions[i] / waits.width, wait_s = ft_lower(pauses->waits_s[i], cap_s);
        const ptrdiff_t bin = (ptrdiff_t)at;
        waits.value[bin] += (1 - (at - (double)bin)) * wait_s;
        waits.value[bin + 1] += (at - (double)bin) * wait_s;
    }
    ft_spectrum spectrum = ft_spectrum_with(&waits, plans, arena);
    double peaks[PEAKS];
    for (size_t bins = all_bins / 2; bins > 4; bins /= 4) { /* band by band: layers must not hide steps */
        double to = (double)bins * waits.width;
        size_t count = ft_series_peaks(&spectrum.correlation, to / 4, to, peaks, PEAKS / 2, arena);
        for (size_t i = 0; i < count; i++) propose(periods, pauses, peaks[i], waits.width / peaks[i], arena);
    }
}

/* The usual distances between the `count` pauses of `kept`, which are in order. */
static void add_distances(ft_numbers *distances, const ft_pauses *pauses, const uint32_t *kept, size_t count,
                          ft_arena *arena) {
    for (size_t apart = 1; apart <= NEIGHBOURS && apart < count; apart++) {
        double bytes[MAX_PROBES];
        size_t taken = 0;
        for (size_t i = 0; i + apart < count; i += count / MAX_PROBES + 1)
            bytes[taken++] = pauses->positions[kept[i + apart]] - pauses->positions[kept[i]];
        FT_PUSH(arena, *distances, ft_mode(bytes, taken));
    }
}

/* Proposes the usual distances between neighbouring pauses: first among all pauses, then among ever fewer of the
 * longest. */
static void from_neighbours(ft_numbers *periods, const ft_pauses *pauses, ft_arena *arena) {
    size_t count = pauses->longest.count;
    uint32_t *kept = FT_ROOM(arena, uint32_t, count), *rank = FT_ROOM(arena, uint32_t, pauses->all.count);
    for (uint32_t i = 0; i < count; i++) kept[i] = i + 1, rank[pauses->longest.at[i]] = i;
    FT_LIST(size_t) tops = {0};
    for (size_t top = FT_MIN_STEPS - 1; top < count; top += (top + 1) / 2) FT_PUSH(arena, tops, top);

    ft_numbers approximate = {0};
    add_distances(&approximate, pauses, kept, count, arena);
    while (tops.count--) {
        const size_t before = count, top = tops.at[tops.count];
        count = 0;
        for (size_t i = 0; i < before; i++) count += rank[kept[count] = kept[i]] < top;
        add_distances(&approximate, pauses, kept, count, arena);
    }
    ft_sort(approximate.at, approximate.count);
    FT_EACH (bytes, approximate)
        if (bytes == approximate.at || *bytes > bytes[-1]) propose(periods, pauses, *bytes, 0.03, arena);
}

ft_numbers ft_periods_near(const ft_pauses *pauses, double approximate, double tolerance, ft_arena *arena) {
    ft_numbers periods = {0};
    propose(&periods, pauses, approximate, tolerance, arena);
    ft_sort(periods.at, periods.count);
    return periods;
}

ft_numbers ft_propose_periods(const ft_pauses *pauses, ft_plans *plans, ft_arena *arena) {
    ft_numbers all = {0}, distinct = {0};
    if (!pauses->longest.count) return all;
    from_time(&all, pauses, plans, arena);
    from_bytes(&all, pauses, plans, arena);
    from_neighbours(&all, pauses, arena);
    ft_sort(all.at, all.count);
    FT_EACH (bytes, all)
        if (!distinct.count || !ft_near(*bytes, distinct.at[distinct.count - 1], 1e-4))
            FT_PUSH(arena, distinct, *bytes);
    return distinct;
}
