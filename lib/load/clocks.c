/* Aligns the clocks of several taps by the packets that two of them saw.
 *
 * A packet's two times differ by the clocks' offset plus its travel, and travel has opposite signs in the two
 * directions. So, as in NTP, the offset is midway between the directions' typical differences. */
#include "load/sketch.h"

#include "base/array.h"
#include "base/units.h"

#include <stdlib.h>

enum { FEWEST_MATCHES = 8, LANDMARK_BUDGET = 1 << 19, LARGEST_SKETCH = 1 << 13, SMALLEST_SKETCH = 64, PARTNERS = 4 };
static const uint64_t ALWAYS_COMPARED_BYTES = 64 << 20;
static const int64_t AGREEMENT_NS = 50000000; /* queues, and a day's drift of a disciplined clock */

/* One packet at two taps. */
typedef struct {
    uint32_t a, b;  /* a < b */
    int64_t lag_ns; /* of b's time behind a's */
    bool ascending, may_repeat;
} match;

typedef struct {
    uint32_t a, b;
    int64_t lag_ns;
    size_t matches;
} comparison;

typedef struct {
    ft_loader *loader;
    ft_landmarks landmarks;
    match *matches;
    size_t match_count, match_capacity;
    comparison *comparisons;
    size_t comparison_count, comparison_capacity;
} aligner;

/* Leaves one landmark a source from a run of equal hashes. Far apart in one capture they are different packets, and
 * then none is left. */
static size_t distinct(ft_landmark *run, size_t count) {
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (run[i].source != run[kept - 1].source)
            run[kept++] = run[i];
        else if (run[i].time_ns - run[kept - 1].time_ns > AGREEMENT_NS)
            return 0;
    }
    return kept;
}

static bool find_matches(aligner *al) {
    ft_sort_landmarks(al->landmarks.at, al->landmarks.count);
    for (size_t first = 0, end = 0; first < al->landmarks.count; first = end) {
        ft_landmark *run = al->landmarks.at + first;
        while (end < al->landmarks.count && al->landmarks.at[end].hash == run->hash) end++;
        const size_t count = distinct(run, end - first);
        if (!FT_RESERVE(al->matches, al->match_capacity, al->match_count + PARTNERS * count)) return false;
        for (const ft_landmark *a = run; a < run + count; a++)
            for (const ft_landmark *b = a + 1; b < run + count && b <= a + PARTNERS; b++)
                al->matches[al->match_count++] =
                    (match){a->source, b->source, a->time_ns - b->time_ns, a->ascending, a->may_repeat};
    }
    return true;
}

static int by_taps_and_lag(const void *left, const void *right) {
    const match *x = left, *y = right;
    if (x->a != y->a) return x->a < y->a ? -1 : 1;
    if (x->b != y->b) return x->b < y->b ? -1 : 1;
    return (x->lag_ns > y->lag_ns) - (x->lag_ns < y->lag_ns);
}

/* Pieces of one capture can hold look-alikes: retransmissions around a cut, and RDMA numbers that have wrapped. So
 * captures that do not overlap by their own clocks must share much, and not only RDMA. */
static bool is_credible(const ft_loader *l, const match *m, size_t count) {
    if (count < FEWEST_MATCHES || m[count * 3 / 4].lag_ns - m[count / 4].lag_ns > AGREEMENT_NS) return false;
    const ft_source *a = &l->sources[m->a], *b = &l->sources[m->b];
    if (a->first_ns + AGREEMENT_NS < b->last_ns && b->first_ns + AGREEMENT_NS < a->last_ns) return true;
    size_t certain = 0;
    for (size_t i = 0; i < count; i++) certain += !m[i].may_repeat;
    const bool overlap = a->first_ns < b->last_ns && b->first_ns < a->last_ns;
    const size_t fewer = a->landmark_count < b->landmark_count ? a->landmark_count : b->landmark_count;
    return count >= fewer / 10 && (overlap || certain >= FEWEST_MATCHES);
}

static int64_t median_lag_ns(const match *m, size_t count, bool ascending) {
    size_t members = 0, seen = 0;
    for (size_t i = 0; i < count; i++) members += m[i].ascending == ascending;
    for (size_t i = 0; i < count; i++)
        if (m[i].ascending == ascending && seen++ == members / 2) return m[i].lag_ns;
    return m[count / 2].lag_ns;
}

/* Differences of both signs are what travel alone gives, and then the clocks are left as they are. */
static int64_t estimate_lag_ns(const match *m, size_t count) {
    if (m[count / 10].lag_ns <= 0 && m[count - 1 - count / 10].lag_ns >= 0) return 0;
    return (median_lag_ns(m, count, true) + median_lag_ns(m, count, false)) / 2;
}

static bool compare_taps(aligner *al) {
    if (al->match_count) qsort(al->matches, al->match_count, sizeof *al->matches, by_taps_and_lag);
    for (size_t first = 0, end = 0; first < al->match_count; first = end) {
        const match *m = al->matches + first;
        while (end < al->match_count && al->matches[end].a == m->a && al->matches[end].b == m->b) end++;
        if (!is_credible(al->loader, m, end - first)) continue;
        if (!FT_RESERVE(al->comparisons, al->comparison_capacity, al->comparison_count + 1)) return false;
        al->comparisons[al->comparison_count++] =
            (comparison){m->a, m->b, estimate_lag_ns(m, end - first), end - first};
    }
    return true;
}

static int strongest_first(const void *left, const void *right) {
    const comparison *x = left, *y = right;
    if (x->matches != y->matches) return x->matches > y->matches ? -1 : 1;
    return x->a != y->a ? (x->a < y->a ? -1 : 1) : (x->b > y->b) - (x->b < y->b);
}

/* Joins the captures along the best comparisons. Each group takes the clock of its first capture by name. */
static void join_clocks(aligner *al) {
    ft_source *sources = al->loader->sources, *end = sources + al->loader->source_count;
    if (al->comparison_count) qsort(al->comparisons, al->comparison_count, sizeof *al->comparisons, strongest_first);
    for (ft_source *s = sources; s < end; s++) s->clock = s;
    for (size_t i = 0; i < al->comparison_count; i++) {
        const comparison *c = &al->comparisons[i];
        const ft_source *a = &sources[c->a], *b = &sources[c->b];
        if (a->clock == b->clock) continue;
        const bool b_moves = a->clock < b->clock;
        const ft_source *from = b_moves ? b->clock : a->clock, *to = b_moves ? a->clock : b->clock;
        const int64_t shift_ns = (b_moves ? 1 : -1) * (a->offset_ns - b->offset_ns + c->lag_ns);
        if (llabs(shift_ns) > FT_LARGEST_OFFSET_NS) continue;
        for (ft_source *s = sources; s < end; s++) {
            if (s->clock != from) continue;
            s->clock = to;
            s->offset_ns += shift_ns;
            s->shared_packets = c->matches;
        }
    }
}

static ft_status record_offsets(const ft_loader *l, ft_error *err) {
    ft_input *input = l->input;
    for (const ft_source *s = l->sources; s < l->sources + l->source_count; s++) {
        if (s->clock == s) continue;
        if (!FT_RESERVE(input->clocks, input->clock_capacity, input->clock_count + 1)) return ft_out_of_memory(err);
        ft_clock_offset *clock = &input->clocks[input->clock_count++];
        *clock = (ft_clock_offset){strdup(s->path), strdup(s->clock->path), s->offset_ns, s->shared_packets};
        if (!clock->path || !clock->reference) return ft_out_of_memory(err);
        if (s->offset_ns)
            ft_remark(&input->notes, "the clock of %.200s is %s %s that of %.200s, and was aligned with it", s->path,
                      ft_show_seconds((double)llabs(s->offset_ns) / 1e9).text, s->offset_ns > 0 ? "behind" : "ahead of",
                      s->clock->path);
    }
    return FT_OK;
}

/* A pipe cannot be read twice. */
static bool can_sketch(const ft_source *s) { return s->is_capture && !s->playback; }

/* Comparing reads everything a second time. A large input whose earliest file ends before the next begins is one tap's
 * rotation, and is spared that. */
static ft_status sketch_all(aligner *al, ft_error *err) {
    ft_loader *l = al->loader;
    ft_source *end = l->sources + l->source_count, *earliest = NULL;
    size_t count = 0;
    for (ft_source *s = l->sources; s < end; s++) {
        count += can_sketch(s);
        if (can_sketch(s) && (!earliest || s->first_ns < earliest->first_ns)) earliest = s;
    }
    if (count < 2) return FT_OK;
    const size_t share = LANDMARK_BUDGET / count;
    const size_t size = share > LARGEST_SKETCH ? LARGEST_SKETCH : share < SMALLEST_SKETCH ? SMALLEST_SKETCH : share;
    FT_TRY(ft_sketch(l, earliest, size, &al->landmarks, err));
    l->clocks_compared = l->total_bytes <= ALWAYS_COMPARED_BYTES;
    for (const ft_source *s = l->sources; s < end; s++)
        l->clocks_compared |= s != earliest && can_sketch(s) && s->first_ns + AGREEMENT_NS < earliest->last_ns;
    for (ft_source *s = l->sources; s < end && l->clocks_compared; s++)
        if (s != earliest && can_sketch(s)) FT_TRY(ft_sketch(l, s, size, &al->landmarks, err));
    return FT_OK;
}

ft_status ft_align_by_landmarks(ft_loader *l, ft_landmarks landmarks, ft_error *err) {
    aligner al = {.loader = l, .landmarks = landmarks};
    const bool compared = find_matches(&al) && compare_taps(&al);
    if (compared) join_clocks(&al);
    free(al.matches);
    free(al.comparisons);
    return compared ? record_offsets(l, err) : ft_out_of_memory(err);
}

ft_status ft_align_clocks(ft_loader *l, ft_error *err) {
    aligner al = {.loader = l};
    const uint64_t done_bytes = l->done_bytes;
    ft_status status = sketch_all(&al, err);
    l->done_bytes = done_bytes;
    if (status == FT_OK) status = ft_align_by_landmarks(l, al.landmarks, err);
    free(al.landmarks.at);
    return status;
}
