/* Cuts a series of buckets into steps: finds where in the cycle a step starts, matches the cycle along the series, and
 * counts the steps that are missing in between. */
#include "audit/gradients/series.h"

#include "base/stats.h"

enum { MAX_MISSING_STEPS = 1000, MAX_OPENING_BUCKETS = 64 };

typedef struct {
    const ft_bucket_series *series;
    ft_arena *arena;
    size_t length;
    uint64_t *sizes, *distances; /* of each bucket of the cycle; a distance is from the tag before */
    uint64_t bytes, stride;      /* their sums */
    bool is_symmetric;           /* a part of the cycle repeats, so its sizes do not show where it starts */
} cutter;

typedef FT_LIST(size_t) places;

static const ft_reduced_bucket *bucket_at(const cutter *c, size_t i) { return c->series->buckets[i]; }

static cutter cutter_of(const ft_bucket_series *s, ft_bucket_cycle cycle, ft_arena *arena) {
    cutter c = {s, arena, cycle.length, .sizes = FT_NEW(arena, uint64_t, cycle.length),
                .distances = FT_NEW(arena, uint64_t, cycle.length)};
    for (size_t j = 0; j < c.length; j++) {
        const size_t i = cycle.first + j;
        c.bytes += c.sizes[j] = s->buckets[i]->bytes;
        c.stride += c.distances[(j + 1) % c.length] =
            i + 1 < s->count ? s->buckets[i + 1]->tag - s->buckets[i]->tag : 1;
    }
    for (size_t shift = 1; shift < c.length && !c.is_symmetric; shift++) {
        size_t j = 0;
        while (j < c.length && c.sizes[j] == c.sizes[(j + shift) % c.length]) j++;
        c.is_symmetric = j == c.length;
    }
    c.stride = ft_max(c.stride, 1);
    return c;
}

/* Whether the buckets from `first` on are the cycle, started at `phase`. Across a break the tags must agree too,
 * and a server's prove nothing, since they count only the rounds that were seen. */
static bool matches(const cutter *c, size_t first, size_t phase) {
    if (first + c->length > c->series->count) return false;
    const bool tags_tell = c->series->group->layout != FT_LAYOUT_PARAMETER_SERVER;
    for (size_t j = 0, i = first; j < c->length; j++, i++) {
        const size_t place = (phase + j) % c->length;
        if (bucket_at(c, i)->bytes != c->sizes[place]) return false;
        if (!j || !c->series->follows_break[i]) continue;
        if (!tags_tell || bucket_at(c, i)->tag - bucket_at(c, i - 1)->tag != c->distances[place]) return false;
    }
    return true;
}

/* Where steps start, given that one starts at `anchor`. */
static places find_starts(const cutter *c, size_t anchor, size_t phase) {
    places starts = {0};
    uint64_t known_tag = bucket_at(c, anchor)->tag;
    for (size_t i = 0; i < c->series->count; i++) {
        const bool goes_on =
            starts.count && starts.at[starts.count - 1] + c->length == i && !c->series->follows_break[i];
        const uint64_t tag = bucket_at(c, i)->tag, distance = tag > known_tag ? tag - known_tag : known_tag - tag;
        if ((c->is_symmetric && !goes_on && distance % c->stride) || !matches(c, i, phase)) continue;
        FT_PUSH(c->arena, starts, i);
        if (i >= anchor) known_tag = tag;
        i += c->length - 1;
    }
    return starts;
}

/* The end of an unbroken run of buckets from `first` that has a step's bytes, or 0. */
static size_t end_of_one_model(const cutter *c, size_t first) {
    uint64_t bytes = 0;
    size_t end = first;
    while (end < c->series->count && bytes < c->bytes && (end == first || !c->series->follows_break[end]))
        bytes += bucket_at(c, end++)->bytes;
    return bytes == c->bytes ? end : 0;
}

static bool is_in_cycle(const cutter *c, size_t i) {
    for (size_t j = 0; j < c->length; j++)
        if (c->sizes[j] == bucket_at(c, i)->bytes) return true;
    return false;
}

typedef struct {
    bool is_known;
    size_t anchor, phase;
} step_start;

/* A job's first step has a model's worth of buckets, which DDP then arranges anew. */
static step_start start_by_first_step(const cutter *c) {
    const ft_bucket_series *s = c->series;
    const bool is_from_start = s->group->saw_start && !s->follows_break[0];
    for (size_t first = 0; first < ft_min(s->count, MAX_OPENING_BUCKETS); first++) {
        const size_t end = end_of_one_model(c, first);
        if (s->follows_break[first] && first) break;
        for (size_t phase = 0; end && phase < c->length && (is_from_start || end == first + 1); phase++) {
            if (matches(c, first, phase)) return (step_start){true, first, phase};
            if (matches(c, end, phase) && !s->follows_break[end]) return (step_start){true, end, phase};
        }
        if (is_in_cycle(c, first)) break;
    }
    return (step_start){0};
}

/* The longest pause of a step holds the optimizer and the forward pass. It must be at one place in most cycles. */
static step_start start_by_pauses(const cutter *c, size_t anchor) {
    const places starts = find_starts(c, anchor, 0);
    size_t *votes = FT_NEW(c->arena, size_t, c->length), voters = 0, winner = 0, example = 0;
    FT_EACH (start, starts) {
        if (*start + c->length == c->series->count || c->series->follows_break[*start + c->length]) continue;
        size_t after_longest = 0;
        int64_t longest_ns = INT64_MIN, busy_ns = 0;
        for (size_t i = *start; i < *start + c->length; i++) {
            if (bucket_at(c, i)->end_ns > busy_ns) busy_ns = bucket_at(c, i)->end_ns;
            if (bucket_at(c, i + 1)->start_ns - busy_ns <= longest_ns) continue;
            longest_ns = bucket_at(c, i + 1)->start_ns - busy_ns;
            after_longest = i + 1;
        }
        const size_t phase = (after_longest - *start) % c->length;
        voters += longest_ns > 0;
        if (longest_ns > 0 && ++votes[phase] >= votes[winner]) winner = phase, example = after_longest;
    }
    return (step_start){3 * votes[winner] > 2 * voters, example, winner};
}

/* What lies between two steps, or before the first or after the last. */
typedef struct {
    size_t first, end; /* in the series */
    size_t pieces;     /* of steps: buckets of the cycle, and collectives that were lost */
    uint64_t other_bytes;
    ft_flaw flaw;
    bool is_broken;
} interval;

static interval survey(const cutter *c, size_t first, size_t end, size_t *next_loss) {
    const ft_bucket_series *s = c->series;
    interval v = {first, end, .flaw = FT_FLAW_INCOMPLETE};
    for (size_t i = first; i < end; i++) {
        v.pieces += is_in_cycle(c, i);
        v.other_bytes += is_in_cycle(c, i) ? 0 : bucket_at(c, i)->bytes;
    }
    for (size_t i = first; i <= end && i < s->count; i++) v.is_broken |= s->follows_break[i];
    const bool is_edge = first == 0 || end == s->count;
    for (; *next_loss < s->loss_count && (end == s->count || s->losses[*next_loss].tag < bucket_at(c, end)->tag);
         ++*next_loss) {
        const ft_loss *loss = &s->losses[*next_loss];
        if (first && loss->tag <= bucket_at(c, first - 1)->tag) continue;
        v.flaw = ft_worse_flaw(v.flaw, loss->flaw);
        const ft_gradient_layout layout = s->group->layout; /* only Gloo's ring labels its messages */
        const bool is_push = layout == FT_LAYOUT_PARAMETER_SERVER && loss->bytes == c->sizes[0];
        const bool may_be_other_traffic = is_edge && layout != FT_LAYOUT_GLOO_RING && !is_push;
        v.pieces += !may_be_other_traffic;
        v.other_bytes += may_be_other_traffic ? loss->bytes : 0;
    }
    return v;
}

/* Sequence numbers go on through what the capture lacks, so they tell how many steps that was. Gloo's tags count other
 * collectives too, so they only set a limit. `advance` is that of the position in one step, or NAN. */
static size_t count_missing(const cutter *c, const interval *v, double advance) {
    const size_t by_pieces = (v->pieces + c->length - 1) / c->length;
    if (v->first == 0 || v->end + c->length > c->series->count || !(v->pieces || v->is_broken)) return by_pieces;
    const ft_reduced_bucket *before = bucket_at(c, v->first - 1), *after = bucket_at(c, v->end + c->length - 1);
    const double by_tags = round((double)(after->tag - before->tag) / (double)c->stride) - 1;
    const double by_position = isnan(advance) ? by_tags : round((after->position - before->position) / advance) - 1;
    const double missing = c->series->group->layout == FT_LAYOUT_GLOO_RING ? fmin(by_tags, by_position) : by_position;
    return (size_t)fmax(0, fmin(missing, MAX_MISSING_STEPS));
}

/* The median over the steps that follow one another, by their tags. */
static double advance_of_a_step(const cutter *c, places starts) {
    double *advances = FT_NEW(c->arena, double, starts.count);
    size_t count = 0;
    for (size_t i = 1; i < starts.count; i++) {
        const ft_reduced_bucket *before = bucket_at(c, starts.at[i - 1]), *after = bucket_at(c, starts.at[i]);
        if (after->tag - before->tag == c->stride && after->position > before->position)
            advances[count++] = after->position - before->position;
    }
    return ft_median(advances, count);
}

static void add_step(const cutter *c, size_t first, size_t end, ft_step_cut *cut) {
    ft_bucket_step step = {c->series->buckets + first, end - first, FT_FLAW_NONE};
    for (size_t i = first; i < end; i++) step.flaw = ft_worse_flaw(step.flaw, bucket_at(c, i)->flaw);
    FT_PUSH(c->arena, cut->steps, step);
}

static void add_interval(const cutter *c, interval v, double advance, ft_step_cut *cut) {
    for (size_t i = count_missing(c, &v, advance); i > 0; i--)
        FT_PUSH(c->arena, cut->steps, (ft_bucket_step){.flaw = v.flaw});
    cut->left_out_bytes += v.other_bytes;
}

/* Where a first step of other buckets starts, if one ends at or before `end`. Otherwise `end`. */
static size_t find_opening_step(const cutter *c, size_t end) {
    for (size_t first = 0; first < ft_min(end, MAX_OPENING_BUCKETS) && !is_in_cycle(c, first); first++)
        if (end_of_one_model(c, first) - 1 < end) return first;
    return end;
}

static void add_steps(const cutter *c, places starts, ft_step_cut *cut) {
    const double advance = advance_of_a_step(c, starts);
    const size_t opening = find_opening_step(c, starts.at[0]);
    size_t done = 0, next_loss = 0;
    if (opening < starts.at[0]) {
        add_interval(c, survey(c, 0, opening, &next_loss), advance, cut);
        add_step(c, opening, done = end_of_one_model(c, opening), cut);
    }
    FT_EACH (start, starts) {
        add_interval(c, survey(c, done, *start, &next_loss), advance, cut);
        add_step(c, *start, done = *start + c->length, cut);
    }
    add_interval(c, survey(c, done, c->series->count, &next_loss), advance, cut);
}

/* A short capture can repeat a size by chance. Most of its bytes then lie outside the supposed cycle. */
static bool explains_most(const cutter *c) {
    uint64_t inside = 0, outside = 0;
    for (size_t i = 0; i < c->series->count; i++) *(is_in_cycle(c, i) ? &inside : &outside) += bucket_at(c, i)->bytes;
    if (find_opening_step(c, c->series->count) < c->series->count) outside -= ft_min(outside, c->bytes);
    return 2 * outside <= inside;
}

/* Whether the buckets that have the cycle's sizes go on as it does, for less than a step. They are those from `from`
 * up to the next break or to `limit`, which may lie in either direction, and `phase` is that of the step beside them.
 */
static bool continues_cycle(const cutter *c, ptrdiff_t from, ptrdiff_t limit, size_t phase) {
    const bool forward = from < limit;
    size_t seen = 0;
    for (ptrdiff_t i = from; i != limit && !c->series->follows_break[forward ? i : i + 1]; i += forward ? 1 : -1) {
        if (!is_in_cycle(c, (size_t)i)) continue;
        const size_t place = (phase + (forward ? seen : c->length - 1 - seen)) % c->length;
        if (++seen == c->length || bucket_at(c, (size_t)i)->bytes != c->sizes[place]) return false;
    }
    return true;
}

static bool has_stray_bucket(const cutter *c, size_t first, size_t end) {
    bool has_piece = false;
    for (size_t i = first; i <= end; i++) {
        if (c->series->follows_break[i]) return false;
        has_piece |= i < end && is_in_cycle(c, i);
    }
    return has_piece;
}

/* Only a break or an edge of the capture leaves a part of a step. If parts are common elsewhere, or those at the edges
 * go on otherwise than the cycle, the cycle is itself a part of a step. */
static bool leaves_few_strays(const cutter *c, places starts, size_t phase) {
    const size_t first = starts.at[0], end = starts.at[starts.count - 1] + c->length;
    size_t strays = !continues_cycle(c, (ptrdiff_t)end, (ptrdiff_t)c->series->count, phase);
    if (find_opening_step(c, first) == first) strays += !continues_cycle(c, (ptrdiff_t)first - 1, -1, phase);
    for (size_t i = 1; i < starts.count; i++) strays += has_stray_bucket(c, starts.at[i - 1] + c->length, starts.at[i]);
    return 3 * strays < starts.count;
}

ft_step_cut ft_cut_into_steps(const ft_bucket_series *series, size_t given_length, ft_arena *arena) {
    const ft_bucket_cycle cycle = ft_find_bucket_cycle(series, given_length, arena);
    ft_step_cut cut = {.buckets_per_step = cycle.length, .evidence = cycle.evidence};
    if (cycle.length == 0) return cut;
    const cutter c = cutter_of(series, cycle, arena);
    step_start start = {c.length == 1 || c.length == series->count, cycle.first, 0};
    if (!start.is_known) start = start_by_first_step(&c);
    if (!start.is_known) start = start_by_pauses(&c, cycle.first);
    const places starts = start.is_known ? find_starts(&c, start.anchor, start.phase) : (places){0};
    if (starts.count && (given_length || (explains_most(&c) && leaves_few_strays(&c, starts, start.phase))))
        add_steps(&c, starts, &cut);
    return cut;
}
