/* Decides which gaps in the traffic are long enough to count as pauses. */
#include "analysis/steps/pauses.h"

#include <float.h>
#include <string.h>

/* Gaps between packets outnumber all others and carry no information, so only long pauses are kept. The longest pauses
 * that hold this share of all idle time set the scale, and pauses FAR_SHORTER than those are dropped. */
static const double IDLE_SHARE = 0.9, FAR_SHORTER = 0.125;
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
        bool enough = kept >= MIN_PAUSES && from_s < floor_s && passed_s >= IDLE_SHARE * total_s;
        if (enough || kept >= plenty || (kept && kept + count[octave] > MAX_PAUSES)) return 2 * from_s;
        if (passed_s < IDLE_SHARE * total_s) floor_s = FAR_SHORTER * from_s;
        kept += count[octave];
        passed_s += waited_s[octave];
    }
    return 0;
}

/* Returns the end time of each pause. That of the last edge is INFINITY, as are FT_LOOK_AHEAD entries after it. */
static const double *list_pauses(ft_pauses *pauses, ft_intervals intervals, size_t plenty, ft_arena *arena) {
    const double shortest_s = shortest_kept(intervals, plenty);
    size_t count = 2;
    for (size_t i = 1; i < intervals.count; i++) count += intervals.at[i].low - intervals.at[i - 1].high >= shortest_s;
    ft_pause *all = pauses->all.at = FT_NEW(arena, ft_pause, pauses->all.count = count);
    double *ends_s = FT_ROOM(arena, double, count + FT_LOOK_AHEAD);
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
    while (next < count + FT_LOOK_AHEAD) ends_s[next++] = INFINITY;
    return ends_s;
}

ft_pauses ft_pauses_of(ft_view view, double from_s, double frame_gap_s, ft_arena *arena) {
    ft_pauses pauses = {.view = view};
    const ft_intervals intervals = ft_busy_intervals(view, from_s, INFINITY, frame_gap_s, arena);
    ft_place_pauses(&pauses, list_pauses(&pauses, intervals, plenty_for(view, frame_gap_s > 0 ? 1 : 4), arena), arena);
    ft_index_pauses(&pauses, arena);
    return pauses;
}
