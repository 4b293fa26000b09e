/* Matches a predicted sequence of calls against a profile.
 *
 * A pause exactly where a call was predicted to end is evidence, worth as many bits as it is rare. In a profile of
 * equal chunks or buckets it is not rare at all, so chance is measured: how often does any pause have another at that
 * distance? A size that was already matched gives no bits, or half if it follows a different size than before. */
#include "analysis/schemes/scorer.h"

/* Models are built of equal parts, so simple fractions of a step are more common than random positions would be. */
static const double MIN_CHANCE = 1.0 / 256;

static const double MAX_GAIN_BITS = 18;

/* The cost if all predicted pauses are missing, on a link that has time to pause; and the cost if all the waiting lies
 * where no pause was predicted. */
static const double MISSING_BITS = 10, MISPLACED_BITS = 20;

enum { MAX_MISSES_IN_A_ROW = 6, MAX_SIZES = 16, MAX_PAUSES_TRIED = 64 };

/* How often pauses about as long as these two lie at the same distance. */
static double chance_of(const ft_profile *profile, const ft_burst *from, const ft_burst *to, double window,
                        double tries) {
    const ft_bursts all = profile->bursts;
    const double least_s = fmin(from->wait_s, to->wait_s) / 2;
    double found = 0, tried = 0, as_long = 0;
    FT_EACH (burst, all) {
        as_long += burst->wait_s >= least_s;
        if (burst == from || burst->wait_s < least_s || tried == MAX_PAUSES_TRIED) continue;
        const ft_burst *other = ft_burst_at(profile, burst->position + to->position - from->position);
        found += other && other->wait_s >= least_s;
        tried++;
    }
    const double density =
        fmax(as_long * fmax(2 * profile->slack, window), (double)all.count * profile->common_unit_bytes) /
        profile->bytes;
    return fmin(1, fmax(tries * fmax(MIN_CHANCE, density), found / fmax(tried, 1)));
}

typedef struct {
    const ft_profile *profile;
    size_t factors;
    double at, pending; /* the last pause that was met, and the bytes predicted since */
} walk;

/* Advances by one call, and returns the burst that starts at its end, if any. Calls that ran together are assumed to
 * share a protocol, except for the last. */
static const ft_burst *advance(walk *w, const ft_call *call, double end) {
    static const double FACTORS[] = {1, FT_LL128, 1 / FT_LL128};
    for (size_t i = 0; i < (w->pending > 0 ? w->factors : 1); i++) {
        for (size_t k = 0; k < (call->read ? 1 : w->factors); k++) {
            const double position = w->at + w->pending * FACTORS[i] + call->bytes * FACTORS[k];
            const double slack = w->profile->slack + (w->factors > 1 ? FT_FLAG_ROUNDING * (position - w->at) : 0);
            const ft_burst *next =
                isnan(end) ? ft_burst_near(w->profile, position, slack) : ft_burst_at(w->profile, end);
            if (!next || fabs(position - end) > 2 * slack) continue;
            w->at = position + remainder(next->position - position, w->profile->bytes);
            w->pending = 0;
            return next;
        }
    }
    w->pending += call->bytes;
    return NULL;
}

static bool is_clear(const ft_profile *profile, const ft_burst *start) {
    return start && (start->wait_s > profile->noise_s || start == profile->bursts.at);
}

static double gain_of(const ft_profile *profile, ft_calls calls, const ft_burst *const *starts, double tries) {
    double sizes[MAX_SIZES][2], gain = 0, last = 0, bytes = 0;
    const ft_burst *from = NULL;
    size_t count = 0;
    bool predicted = false;
    for (size_t i = 0; i < calls.count && count < MAX_SIZES && gain < MAX_GAIN_BITS; i++) {
        if (is_clear(profile, starts[i])) from = starts[i], last = bytes, bytes = 0, predicted = false;
        bytes += calls.at[i].bytes;
        predicted |= !calls.at[i].read;
        if (!from || !predicted || !is_clear(profile, starts[i + 1]) || from == starts[i + 1]) continue;
        double novelty = 1;
        for (size_t k = 0; k < count; k++)
            if (fabs(sizes[k][1] - bytes) <= profile->slack)
                novelty = fmin(novelty, fabs(sizes[k][0] - last) <= profile->slack ? 0 : 0.5);
        if (novelty == 0) continue;
        sizes[count][0] = last, sizes[count++][1] = bytes;
        gain += novelty * ft_bits(chance_of(profile, from, starts[i + 1], calls.at[i].window, tries));
    }
    return fmin(gain, MAX_GAIN_BITS);
}

/* The cost of missing and misplaced pauses. Pauses are weighted by their squared length, since brief ones also come
 * from chunks and late ranks. The longest is capped at the second longest, or it would hide all others. */
static double misfit_of(const ft_profile *profile, ft_calls calls, const ft_burst *const *starts, ft_arena *scratch) {
    const ft_bursts all = profile->bursts;
    bool *due = FT_NEW(scratch, bool, all.count);
    double longest_s = 0, cap_s = 0, waited_s = 0, expected = 0, missing = 0;
    FT_EACH (burst, all)
        cap_s = fmax(cap_s, fmin(burst->wait_s, longest_s)), longest_s = fmax(longest_s, burst->wait_s);
    FT_EACH (burst, all) waited_s += fmin(burst->wait_s, cap_s);
    for (size_t i = 0; i < calls.count; i++) {
        const ft_call *call = &calls.at[i];
        expected += call->after_compute;
        if (call->after_compute &&
            !(starts[i] && starts[i]->wait_s >= fmax(profile->noise_s, 0.02 * waited_s / (double)calls.count)))
            missing += starts[i] ? 0.5 : 1;
        if (!starts[i]) continue;
        size_t at = (size_t)(starts[i] - all.at);
        due[at] |= call->after_compute;
        while (call->open && starts[i + 1] && &all.at[at = (at + 1) % all.count] != starts[i + 1]) due[at] = true;
    }
    const double usual_s = waited_s / fmax(expected, (double)all.count / 2);
    double misplaced = 0, weight = 0, strays = 0;
    for (size_t i = 0; i < all.count; i++) {
        const double own = pow(fmin(all.at[i].wait_s, cap_s), 2);
        weight += own;
        misplaced += due[i] ? 0 : own;
        strays += !due[i] && all.at[i].wait_s > fmax(2 * profile->noise_s, 0.3 * usual_s);
    }
    misplaced = weight > 0 ? misplaced / weight : 0;
    return MISSING_BITS * ft_lower(4 * profile->idle, 1) * missing / fmax(expected, 1) + MISPLACED_BITS * misplaced +
           log2(1 + strays);
}

/* The two longest pauses are mostly those of the optimizer and of the loss. */
static double turn_bits(const ft_profile *profile, ft_calls calls, const ft_burst *const *starts) {
    static const double AT_A_TURN = 0.9;
    const ft_burst *longest[2] = {0};
    FT_EACH (burst, profile->bursts) {
        if (!longest[1] || burst->wait_s > longest[1]->wait_s) longest[1] = burst;
        if (!longest[0] || burst->wait_s > longest[0]->wait_s) longest[1] = longest[0], longest[0] = burst;
    }
    double turns = 0, met = 0;
    for (size_t i = 0; i < calls.count; i++) {
        turns += calls.at[i].turns;
        met += calls.at[i].turns && starts[i] && (starts[i] == longest[0] || starts[i] == longest[1]);
    }
    return turns > 0 ? (2 - met) * ft_bits((1 - AT_A_TURN) / AT_A_TURN) * (1 - turns / (double)calls.count) : 0;
}

/* The optimizer's pause, before the parameters are shared, is unlikely to be just as long as the pauses between
 * buckets. */
static double optimizer_bits(ft_calls calls, const ft_burst *const *starts) {
    static const double ALIKE_BY_CHANCE = 0.05, ALIKE_AMONG_BUCKETS = 0.8;
    for (size_t i = 1; i < calls.count; i++) {
        const ft_call *call = &calls.at[i];
        if (!call[-1].open || call[-1].operation == call->operation || !starts[i] || !starts[i - 1] ||
            starts[i] - starts[i - 1] < 3)
            continue;
        const double wait_s = starts[i]->wait_s;
        if (ft_near(wait_s, starts[i][-1].wait_s, 0.1) && ft_near(wait_s, starts[i][-2].wait_s, 0.1))
            return ft_bits(ALIKE_BY_CHANCE / ALIKE_AMONG_BUCKETS);
    }
    return 0;
}

static double walk_bits(const ft_profile *profile, ft_calls calls, const ft_burst *first, bool flags,
                        ft_arena *scratch) {
    const void *mark = scratch->last;
    const ft_burst **starts = FT_ROOM(scratch, const ft_burst *, calls.count + 1);
    walk w = {profile, flags ? 3 : 1, first->position, 0};
    starts[0] = first;
    size_t done = 0;
    for (size_t misses = 0; done < calls.count && misses <= MAX_MISSES_IN_A_ROW; done++) {
        starts[done + 1] =
            advance(&w, &calls.at[done], done + 1 == calls.count ? first->position + profile->bytes : NAN);
        misses = starts[done + 1] ? 0 : misses + 1;
    }
    const double bits = done < calls.count || !starts[done]
                            ? INFINITY
                            : misfit_of(profile, calls, starts, scratch) -
                                  gain_of(profile, calls, starts, flags ? 1.3 : 1) + turn_bits(profile, calls, starts) +
                                  optimizer_bits(calls, starts);
    ft_arena_release(scratch, mark);
    return bits;
}

/* A walk that may inflate any call can stray to a nearby pause, so one that inflates none is tried too. */
double ft_sequence_bits(const ft_profile *profile, ft_calls calls, double begins_at, bool flags, ft_arena *scratch) {
    const ft_burst *first = ft_burst_at(profile, begins_at);
    if (!first) return INFINITY;
    const double bits = walk_bits(profile, calls, first, flags, scratch);
    return flags && isfinite(bits) ? fmin(bits, 1 + walk_bits(profile, calls, first, false, scratch)) : bits;
}
