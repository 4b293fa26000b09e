/* Aligns the clocks of several taps by the packets that two of them saw. All the files of one tap are fitted as one. */
#include "input/load/sketch.h"

#include "base/array.h"
#include "base/stats.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { MIN_MATCHES = 8, LANDMARK_BUDGET = 1 << 19, LARGEST_SKETCH = 1 << 13, SMALLEST_SKETCH = 64, PARTNERS = 4 };
static const uint64_t ALWAYS_COMPARED_BYTES = 64 << 20;

/* One packet at two taps. */
typedef struct {
    uint32_t a, b;   /* a < b */
    int64_t time_ns; /* b's */
    int64_t lag_ns;  /* of b's time behind a's */
    bool ascending, may_repeat;
} match;

/* The matches of two files. */
typedef struct {
    ft_source *a, *b;
    const match *matches;
    size_t count;
} comparison;

typedef struct {
    ft_loader *loader;
    ft_landmarks landmarks;
    match *matches;
    size_t match_count, match_capacity;
    comparison *comparisons;
    size_t comparison_count, comparison_capacity;
    ft_lag *lags;
    size_t lag_count, lag_capacity;
} aligner;

/* Reduces a run of equal hashes to one landmark for each source, and gives their number. If one source has the hash at
 * two distant times, it is not unique to a packet, and the result is 0. */
static size_t distinct(ft_landmark *run, size_t count) {
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (run[i].source != run[kept - 1].source)
            run[kept++] = run[i];
        else if (run[i].time_ns - run[kept - 1].time_ns > FT_AGREEMENT_NS)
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
                    (match){a->source, b->source, b->time_ns, a->time_ns - b->time_ns, a->ascending, a->may_repeat};
    }
    return true;
}

static int by_taps_and_lag(const void *left, const void *right) {
    const match *x = left, *y = right;
    if (x->a != y->a) return x->a < y->a ? -1 : 1;
    if (x->b != y->b) return x->b < y->b ? -1 : 1;
    return (x->lag_ns > y->lag_ns) - (x->lag_ns < y->lag_ns);
}

static int by_time(const void *left, const void *right) {
    const match *x = left, *y = right;
    return x->time_ns != y->time_ns ? (x->time_ns < y->time_ns ? -1 : 1) : by_taps_and_lag(x, y);
}

static bool differ_by_drift(const match *x, const match *y, int64_t slack_ns) {
    return fabs((double)x->lag_ns - (double)y->lag_ns) <=
           (double)slack_ns + FT_MAX_DRIFT * (double)llabs(x->time_ns - y->time_ns);
}

/* Drops the matches whose lag is too far from the median. A distant lag may be a stepped clock, so the limit is tight
 * only for packets whose numbers can wrap. The matches come sorted by lag, and leave sorted by time. */
static size_t drop_look_alikes(match *m, size_t count) {
    const match usual = m[count / 2];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (differ_by_drift(&m[i], &usual, m[i].may_repeat ? FT_NS_PER_S : FT_LARGEST_OFFSET_NS)) m[kept++] = m[i];
    qsort(m, kept, sizeof *m, by_time);
    return kept;
}

/* Whether two files really saw the same packets. Successive files of one tap can hold look-alikes: retransmissions
 * around a cut, and RDMA numbers that have wrapped. So files that do not overlap by their own clocks must share many
 * packets, and not only RDMA. */
static bool is_credible(const comparison *c) {
    size_t steady = 0, certain = 0;
    for (size_t i = 0; i < c->count; i++) {
        steady += i && differ_by_drift(&c->matches[i], &c->matches[i - 1], FT_AGREEMENT_NS);
        certain += !c->matches[i].may_repeat;
    }
    if (c->count < MIN_MATCHES || steady < c->count / 3 * 2) return false;
    const int64_t a_first_ns = c->a->first_ns + c->a->shift_ns, a_last_ns = c->a->last_ns + c->a->shift_ns,
                  b_first_ns = c->b->first_ns + c->b->shift_ns, b_last_ns = c->b->last_ns + c->b->shift_ns;
    if (a_first_ns + FT_AGREEMENT_NS < b_last_ns && b_first_ns + FT_AGREEMENT_NS < a_last_ns) return true;
    const bool overlap = a_first_ns < b_last_ns && b_first_ns < a_last_ns;
    return c->count >= ft_min(c->a->landmark_count, c->b->landmark_count) / 10 && (overlap || certain >= MIN_MATCHES);
}

static int strongest_first(const void *left, const void *right) {
    const comparison *x = left, *y = right;
    if (x->count != y->count) return x->count > y->count ? -1 : 1;
    return x->a != y->a ? (x->a < y->a ? -1 : 1) : (x->b > y->b) - (x->b < y->b);
}

static bool compare_taps(aligner *al) {
    if (al->match_count) qsort(al->matches, al->match_count, sizeof *al->matches, by_taps_and_lag);
    for (size_t first = 0, end = 0; first < al->match_count; first = end) {
        match *m = al->matches + first;
        while (end < al->match_count && al->matches[end].a == m->a && al->matches[end].b == m->b) end++;
        const comparison c = {&al->loader->sources[m->a], &al->loader->sources[m->b], m,
                              drop_look_alikes(m, end - first)};
        if (c.a->series == c.b->series || 2 * c.count < end - first || !is_credible(&c)) continue;
        if (!FT_RESERVE(al->comparisons, al->comparison_capacity, al->comparison_count + 1)) return false;
        al->comparisons[al->comparison_count++] = c;
    }
    if (al->comparison_count) qsort(al->comparisons, al->comparison_count, sizeof *al->comparisons, strongest_first);
    return true;
}

/* Of the comparison's two files, the one that is not yet aligned, if the other is aligned with `clock`. */
static ft_source *unaligned_file(const comparison *c, const ft_source *clock) {
    const ft_source *a = c->a->series->clock, *b = c->b->series->clock;
    return a == clock && !b ? c->b : b == clock && !a ? c->a : NULL;
}

static bool add_lags(aligner *al, const comparison *c, const ft_source *own) {
    if (!FT_RESERVE(al->lags, al->lag_capacity, al->lag_count + c->count)) return false;
    const ft_source *other = own == c->a ? c->b : c->a;
    size_t hint = 0;
    for (const match *m = c->matches; m < c->matches + c->count; m++) {
        const int64_t a_ns = m->time_ns + m->lag_ns, own_ns = (own == c->a ? a_ns : m->time_ns) + own->shift_ns;
        const int64_t true_ns =
            ft_map_time(&other->series->fit.map, other->shift_ns, own == c->a ? m->time_ns : a_ns, &hint);
        if (llabs(true_ns - own_ns) <= FT_LARGEST_OFFSET_NS)
            al->lags[al->lag_count++] = (ft_lag){own_ns, true_ns - own_ns, m->ascending};
    }
    return true;
}

/* Fits a series' clock to all the files that are already aligned with `clock`. The comparisons that it uses are
 * emptied. */
static bool fit_series(aligner *al, ft_source *series, const ft_source *clock) {
    al->lag_count = 0;
    for (size_t i = 0; i < al->comparison_count; i++) {
        comparison *c = &al->comparisons[i];
        const ft_source *own = unaligned_file(c, clock);
        if (!own || own->series != series) continue;
        if (!add_lags(al, c, own)) return false;
        c->count = 0;
    }
    if (al->lag_count < MIN_MATCHES) return true;
    series->clock = clock;
    series->shared_packets = al->lag_count;
    return ft_fit_clock(al->lags, al->lag_count, &series->fit);
}

/* Each group of taps takes the clock of its first capture by name, and grows along the best comparisons. */
static bool join_clocks(aligner *al) {
    for (size_t i = 0; i < al->loader->source_count; i++) {
        ft_source *clock = al->loader->sources[i].series;
        if (clock->clock) continue;
        clock->clock = clock;
        for (size_t k = 0; k < al->comparison_count;) {
            const comparison *c = &al->comparisons[k++];
            const ft_source *own = c->count ? unaligned_file(c, clock) : NULL;
            if (own && !fit_series(al, own->series, clock)) return false;
            if (own) k = 0;
        }
    }
    for (ft_source *s = al->loader->sources; s < al->loader->sources + al->loader->source_count; s++)
        s->offset_ns = ft_map_time(&s->series->fit.map, s->shift_ns, s->first_ns, &(size_t){0}) - s->first_ns;
    return true;
}

/* A pipe cannot be read twice. */
static bool can_sketch(const ft_source *s) { return s->is_capture && !s->file; }

/* Sketches the captures, which reads them all a second time. That is skipped for a large input whose earliest file ends
 * before any other begins, since it is most likely one tap's rotated files. ft_review_clocks() checks that later. */
static ft_status sketch_all(aligner *al, ft_error *err) {
    ft_loader *l = al->loader;
    ft_source *end = l->sources + l->source_count, *earliest = NULL;
    size_t count = 0;
    for (ft_source *s = l->sources; s < end; s++) {
        count += can_sketch(s);
        if (can_sketch(s) && (!earliest || s->first_ns < earliest->first_ns)) earliest = s;
    }
    if (count < 2) return FT_OK;
    for (ft_source *s = l->sources; s < end; s++) s->notes_opening = can_sketch(s);
    const size_t share = LANDMARK_BUDGET / count;
    const size_t size = share > LARGEST_SKETCH ? LARGEST_SKETCH : share < SMALLEST_SKETCH ? SMALLEST_SKETCH : share;
    FT_TRY(ft_sketch(l, earliest, size, &al->landmarks, err));
    l->clocks_compared = l->compares_all || l->total_bytes <= ALWAYS_COMPARED_BYTES;
    for (const ft_source *s = l->sources; s < end; s++)
        l->clocks_compared |= s != earliest && can_sketch(s) && s->first_ns + FT_AGREEMENT_NS < earliest->last_ns;
    for (ft_source *s = l->sources; s < end && l->clocks_compared; s++)
        if (s != earliest && can_sketch(s)) FT_TRY(ft_sketch(l, s, size, &al->landmarks, err));
    return FT_OK;
}

ft_status ft_align_by_landmarks(ft_loader *l, ft_landmarks landmarks, ft_error *err) {
    FT_TRY(ft_link_rotations(l, err));
    aligner al = {.loader = l, .landmarks = landmarks};
    const bool aligned = find_matches(&al) && compare_taps(&al) && join_clocks(&al);
    free(al.matches);
    free(al.comparisons);
    free(al.lags);
    return aligned ? ft_note_alignment(l, err) : ft_out_of_memory(err);
}

ft_status ft_align_clocks(ft_loader *l, ft_error *err) {
    aligner al = {.loader = l};
    const uint64_t done_bytes = l->done_bytes;
    ft_status status = sketch_all(&al, err);
    l->done_bytes = done_bytes;
    if (status == FT_OK && l->clocks_compared) status = ft_align_by_landmarks(l, al.landmarks, err);
    free(al.landmarks.at);
    for (size_t i = 0; i < l->source_count && l->clocks_compared; i++) {
        l->sources[i].notes_opening = false;
        ft_file_ends_clear(&l->sources[i].ends);
    }
    return status;
}

static bool can_read_again(const char *path) {
    struct stat status;
    return !path || (stat(path, &status) == 0 && S_ISREG(status.st_mode));
}

bool ft_can_read_again(const ft_loader *l) {
    return l->total_bytes && can_read_again(l->options.hosts_path) && can_read_again(l->options.key_path);
}

/* An input with a pipe among its paths has a total size of 0, and cannot be read again. */
ft_status ft_review_clocks(ft_loader *l, ft_error *err) {
    if (l->clocks_compared || l->source_count < 2) return FT_OK;
    FT_TRY(ft_link_rotations(l, err));
    bool shifted = false;
    for (size_t i = 0; i < l->source_count; i++) shifted |= l->sources[i].shift_ns != 0;
    if (!shifted && !l->overlapped) return FT_OK;
    l->reads_again = !l->compares_all && ft_can_read_again(l);
    ft_remark(&l->input->notes, "%s, and their clocks were not compared, since a pipe cannot be read twice",
              shifted ? "a clock was set back between captures" : "captures overlap in time");
    return FT_OK;
}
