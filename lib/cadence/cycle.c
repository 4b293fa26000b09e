/* Traffic repeats at several lengths at once: a layer, a micro-batch, a step, and every multiple of a step. The step is
 * the shortest that no longer one explains better. */
#include "cadence/cycle.h"

/* How far one step's bytes may be off: exact counts; stray messages; routing or a tunnel; sampling or counters. */
static const double TOLERANCES[] = {0.0005, 0.004, 0.03, 0.12};
enum { LOOSE = 2 };

static const double LEAST_SCORE = 0.4, LEAST_CONTRAST = 0.3;

/* A longer cycle wins if it explains this much more of a pause in each of its repeats, beyond chance. */
static const double LEAST_GAIN = 0.15, LEAST_SIGNIFICANCE = 3.5;

/* Multiples of a stride that are far from simple fractions. A score at those is chance. */
static const double UNRELATED[] = {0.618, 0.829, 1.382};

enum {
    FEWEST_HEARD = 10,
    MOST_WITNESSES = FT_MOST_SEARCHES,
    USUALLY_COMPARED = 1 << 10,
    MOST_COMPARED = 1 << 13,
    MOST_FOLLOWED = 24,
    FEW_REPEATS = 6
};

static const ft_pause *witness(const ft_pauses *pauses, size_t rank) {
    return &pauses->all.at[pauses->longest.at[rank]];
}

/* The very longest pauses are accidents of a busy machine, so none counts for more than this. */
static double ceiling_of(const ft_pauses *pauses, size_t witnesses) {
    return ft_pause_wait(witness(pauses, witnesses * 2 / 3));
}

/* For each of up to MOST_WITNESSES pauses: 1 if one at least as long follows a stride on, 0 if none does, and NAN if
 * the traffic ends first. */
static void recurrences(const ft_pauses *pauses, const uint32_t *from, size_t count, const ft_stride *stride,
                        double ceiling_s, double *values) {
    uint32_t found[MOST_WITNESSES];
    ft_pauses_after(pauses, from, count, stride, found);
    for (size_t i = 0; i < count; i++) { /* the wait of none, as of an edge, is 0 */
        values[i] = ft_lower(1, pauses->waits_s[found[i]] / ft_lower(pauses->waits_s[from[i]], ceiling_s));
        if (pauses->positions[from[i]] + stride->bytes + stride->slack < pauses->bytes) continue;
        values[i] = !found[i] ? NAN : found[i] + 1 == pauses->all.count ? 1 : values[i];
    }
}

static double score_of(const ft_pauses *pauses, const ft_stride *stride, size_t witnesses) {
    uint32_t from[MOST_WITNESSES];
    double values[MOST_WITNESSES], sum = 0, count = 0;
    const size_t picked = ft_pick_witnesses(pauses, witnesses, MOST_WITNESSES, from);
    recurrences(pauses, from, picked, stride, ceiling_of(pauses, witnesses), values);
    for (size_t i = 0; i < picked; i++)
        if (!isnan(values[i])) sum += values[i], count++;
    return sum / ft_higher(count, FT_FEWEST_STEPS - 1);
}

static ft_stride unrelated_to(const ft_stride *stride, size_t which) {
    return (ft_stride){.bytes = UNRELATED[which] * stride->bytes, .slack = stride->slack};
}

static double chance_of(const ft_pauses *pauses, const ft_stride *stride, size_t witnesses) {
    const size_t count = FT_COUNT(UNRELATED);
    double chance = 0;
    for (size_t i = 0; i < count; i++) {
        const ft_stride off = unrelated_to(stride, i);
        chance += score_of(pauses, &off, witnesses) / (double)count;
    }
    return chance;
}

typedef struct {
    double sum, squares, count;
} tally;

static void count_in(tally *t, double gain) {
    if (!isnan(gain)) t->sum += gain, t->squares += gain * gain, t->count++;
}

/* Whether the mean is under `least` by two and a half standard errors. */
static bool falls_short(tally t, double least) {
    const double missing = least * t.count - t.sum;
    return t.count >= FEWEST_HEARD && missing > 0 &&
           missing * missing > 2.5 * 2.5 * (t.squares - t.sum * t.sum / t.count + 0.5);
}

typedef enum { UNTRIED, PROMISING, AS_BY_CHANCE, SELDOM_RECURS } prospect;

/* Most strides are far from any cycle, and a few witnesses tell. Lanes can only lower a score, so they are left out. */
static prospect prospect_of(const ft_pauses *pauses, const ft_stride *stride, size_t witnesses) {
    enum { EACH = 4, ROUND = EACH * FT_COUNT(UNRELATED) };
    if (witnesses < 2 * (size_t)FEWEST_HEARD) {
        const double most = score_of(pauses, stride, witnesses);
        if (most < LEAST_SCORE) return SELDOM_RECURS;
        return most - chance_of(pauses, stride, witnesses) < LEAST_CONTRAST ? AS_BY_CHANCE : PROMISING;
    }
    const double ceiling_s = ceiling_of(pauses, witnesses);
    tally score = {0}, contrast = {0};
    for (uint32_t turn = 1; turn <= ft_min(witnesses, MOST_WITNESSES / 2); turn += ROUND) {
        uint32_t from[ROUND];
        double values[ROUND], by_chance[ROUND];
        for (uint32_t i = 0; i < ROUND; i++) from[i] = pauses->longest.at[ft_spread_evenly(turn + i, witnesses)];
        recurrences(pauses, from, ROUND, stride, ceiling_s, values);
        for (size_t i = 0; i < ROUND; i++) count_in(&score, values[i]);
        if (falls_short(score, LEAST_SCORE)) return SELDOM_RECURS;
        for (size_t i = 0; i < ROUND; i += EACH) {
            const ft_stride off = unrelated_to(stride, i / EACH);
            recurrences(pauses, from + i, EACH, &off, ceiling_s, by_chance + i);
        }
        for (size_t i = 0; i < ROUND; i++) count_in(&contrast, values[i] - by_chance[i]);
        if (falls_short(contrast, LEAST_CONTRAST)) return AS_BY_CHANCE;
    }
    return PROMISING;
}

static void learn_lanes(const ft_pauses *pauses, ft_stride *stride, size_t witnesses) {
    double bytes[FT_LANES][MOST_WITNESSES];
    uint32_t from[MOST_WITNESSES], to[MOST_WITNESSES];
    const size_t picked = ft_pick_witnesses(pauses, witnesses, MOST_WITNESSES, from);
    ft_pauses_after(pauses, from, picked, stride, to);
    size_t count = 0;
    for (size_t i = 0; i < picked; i++) {
        if (!to[i]) continue;
        for (size_t lane = 0; lane < FT_LANES; lane++)
            bytes[lane][count] = pauses->all.at[to[i]].lanes.bytes[lane] - pauses->all.at[from[i]].lanes.bytes[lane];
        count++;
    }
    for (size_t lane = 0; count && lane < FT_LANES; lane++) stride->lanes.bytes[lane] = ft_median(bytes[lane], count);
    stride->has_lanes = count > 0;
}

/* A looser tolerance picks the longest of several pauses, so it must do clearly better to be believed. */
static bool fits_better(const ft_cycle *a, const ft_cycle *b) {
    double looser = a->stride.slack / fmax(b->stride.slack, 1e-9);
    return a->contrast - b->contrast > (looser > 2 ? 0.15 : looser < 0.5 ? -0.15 : 0);
}

/* The tightest tolerance that is about as good as any. `hopeless` holds the last stride that was so at each, which
 * speaks for those that it can hardly be told from. */
static ft_cycle measure(const ft_pauses *pauses, double bytes, double hopeless[FT_COUNT(TOLERANCES)]) {
    size_t witnesses = ft_witness_count(pauses, bytes);
    ft_cycle best = {0};
    /* What seldom recurs within a loose tolerance cannot do better within a tight one. */
    prospect prospects[FT_COUNT(TOLERANCES)] = {UNTRIED};
    const ft_stride loose = {.bytes = bytes, .slack = TOLERANCES[LOOSE] * bytes};
    if (bytes - hopeless[LOOSE] >= loose.slack / 8) prospects[LOOSE] = prospect_of(pauses, &loose, witnesses);
    for (size_t i = prospects[LOOSE] == SELDOM_RECURS ? LOOSE : 0; i < FT_COUNT(TOLERANCES); i++) {
        ft_cycle cycle = {.stride = {.bytes = bytes, .slack = TOLERANCES[i] * bytes}};
        if (bytes - hopeless[i] < cycle.stride.slack / 8) continue;
        if ((prospects[i] ? prospects[i] : prospect_of(pauses, &cycle.stride, witnesses)) != PROMISING) {
            hopeless[i] = bytes;
            continue;
        }
        learn_lanes(pauses, &cycle.stride, witnesses);
        cycle.score = score_of(pauses, &cycle.stride, witnesses);
        if (cycle.score < LEAST_SCORE) continue;
        cycle.contrast = cycle.score - chance_of(pauses, &cycle.stride, witnesses);
        if (cycle.contrast >= LEAST_CONTRAST && fits_better(&cycle, &best)) best = cycle;
        if (best.score > 0.88) break;
    }
    return best;
}

typedef struct {
    bool wins;
    bool by_longest;   /* its longest pauses alone show it */
    bool by_one_pause; /* all that it adds is one long pause in each repeat */
} comparison;

static bool is_gain(tally t, size_t repeats, double z) {
    if (t.count < FT_FEWEST_STEPS - 1) return false;
    /* The floor on the variance keeps two or three like values from passing as certainty. */
    double variance = (t.squares - t.sum * t.sum / t.count + 0.05) / (t.count - 1);
    double student = z + (z * z * z + z) / (4 * (t.count - 1)); /* Fisher's expansion, to its first term */
    return t.sum >= LEAST_GAIN * fmin((double)repeats, t.count) && t.sum >= student * sqrt(variance * t.count);
}

static bool beats_chance(double hits, double count, double chance, double z) {
    return hits >= 0.7 * count && hits - chance * count > z * sqrt(count * chance * (1 - chance));
}

/* Follows one pause from repeat to repeat of the longer cycle: is the pause one shorter cycle on always much shorter?
 * This finds a small but steady difference that the noise of all the other pauses would drown. */
static bool stands_out(const ft_pauses *pauses, const ft_pause *pause, const ft_stride *shorter,
                       const ft_stride *longer, double z) {
    double floor_s = 0.2 * ceiling_of(pauses, ft_witness_count(pauses, longer->bytes)), held = 0, alone = 0, count = 0;
    /* The first is passed over, having been picked for its length. */
    while (count < MOST_FOLLOWED && (pause = ft_pause_after(pauses, pause, longer, 1)) && !pause->edge) {
        const ft_pause *next = ft_pause_after(pauses, pause, shorter, 1);
        double echo = ft_pause_wait(pause) <= floor_s ? 1 : next ? ft_pause_wait(next) / ft_pause_wait(pause) : 0;
        held += echo < 0.7;
        alone += echo < 0.1;
        count++;
    }
    /* By chance it would be shorter a third of the time at most, and all but missing a sixth. */
    return beats_chance(held, count, 1.0 / 3, z) || beats_chance(alone, count, 1.0 / 6, z);
}

/* A paired test on the longest pauses, then on ever more of them. */
static comparison compare(const ft_pauses *pauses, ft_stride shorter, ft_stride longer, double z) {
    shorter.slack = longer.slack = fmax(shorter.slack, longer.slack);
    size_t repeats = ft_witness_count(pauses, longer.bytes), next_test = repeats;
    size_t last = ft_min(ft_min(4 * ft_witness_count(pauses, shorter.bytes), pauses->longest.count),
                         ft_min(ft_max(4 * repeats, USUALLY_COMPARED), MOST_COMPARED));
    /* Steps drift, so the shorter cycle is tried as far away as the longer: at one of each. */
    ft_stride both = longer;
    both.bytes += shorter.bytes;
    for (size_t lane = 0; lane < FT_LANES; lane++) both.lanes.bytes[lane] += shorter.lanes.bytes[lane];
    double ceiling_s = ceiling_of(pauses, repeats);
    tally all = {0}, lesser = {0};
    comparison result = {.by_one_pause = true};
    double by_longer[MOST_WITNESSES], by_both[MOST_WITNESSES];
    for (size_t rank = 0; rank < last; rank++) {
        const uint32_t *from = &pauses->longest.at[rank];
        if (rank % MOST_WITNESSES == 0) {
            recurrences(pauses, from, ft_min(last - rank, MOST_WITNESSES), &longer, ceiling_s, by_longer);
            recurrences(pauses, from, ft_min(last - rank, MOST_WITNESSES), &both, ceiling_s, by_both);
        }
        double gain = by_longer[rank % MOST_WITNESSES] - by_both[rank % MOST_WITNESSES];
        gain *= ft_lower(1, 4 * pauses->waits_s[*from] / ceiling_s); /* a quirk of brief pauses does not make a step */
        count_in(&all, gain);
        if (rank >= repeats) count_in(&lesser, gain);
        if (rank + 1 < next_test && rank + 1 < last) continue;
        if (next_test == repeats) result.by_longest = is_gain(all, repeats, z);
        next_test *= 2;
        result.wins |= is_gain(all, repeats, z);
        result.by_one_pause &= !is_gain(lesser, repeats, z);
    }
    last = ft_min(last, 2 * ft_witness_count(pauses, shorter.bytes));
    for (size_t rank = 0; rank < last && !result.wins; rank += last / MOST_WITNESSES + 1)
        result.wins = stands_out(pauses, witness(pauses, rank), &shorter, &longer, z);
    return result;
}

/* Whether a repeat holds bursts of clearly different sizes, as a step's buckets are and a layer's messages are not. */
static bool is_varied(const ft_pauses *pauses, const ft_stride *stride, size_t witnesses) {
    size_t varied = 0, seen = 0;
    for (size_t rank = 0; rank < witnesses; rank += witnesses / MOST_WITNESSES + 1) {
        const ft_pause *from = witness(pauses, rank), *to = ft_pause_after(pauses, from, stride, 1);
        if (!to) continue;
        double smallest = INFINITY, largest = 0;
        for (const ft_pause *p = from + 1, *last = from; p <= to; p++) {
            if (p < to && ft_pause_wait(p) < 0.2 * ft_pause_wait(from)) continue;
            smallest = fmin(smallest, p->position - last->position);
            largest = fmax(largest, p->position - last->position);
            last = p;
        }
        seen++;
        varied += smallest < 0.8 * largest;
    }
    return 2 * varied > seen;
}

/* The median time that a stride takes, the pause before it included. */
static double period_of(const ft_pauses *pauses, const ft_stride *stride) {
    double times_s[MOST_WITNESSES];
    size_t count = 0, witnesses = ft_witness_count(pauses, stride->bytes);
    for (size_t rank = 0; rank < witnesses; rank += witnesses / MOST_WITNESSES + 1) {
        const ft_pause *from = witness(pauses, rank), *to = ft_pause_after(pauses, from, stride, 1);
        if (to) times_s[count++] = to->start_s - from->start_s;
    }
    return ft_median(times_s, count);
}

static bool is_multiple(const ft_stride *shorter, const ft_stride *longer) {
    return fabs(remainder(longer->bytes, shorter->bytes)) <= fmax(longer->slack, shorter->slack);
}

/* A break every so many whole steps, for a checkpoint or an evaluation, does not make them one step. */
static bool is_regular_break(const ft_pauses *pauses, ft_view exits, const ft_stride *shorter,
                             const ft_stride *longer) {
    const ft_pause *pause = witness(pauses, ft_witness_count(pauses, longer->bytes) / 2);
    double written = 0;
    if (!is_multiple(shorter, longer)) return false;
    FT_EACH (link, exits) written += ft_link_bytes(*link, pause->start_s, pause->end_s);
    if (written > shorter->bytes / (2 * (double)pauses->view.count)) return true;
    double periods = ft_pause_wait(pause) / period_of(pauses, shorter);
    if (ft_witness_count(pauses, longer->bytes) < FEW_REPEATS) return periods > 1;
    return periods > 3 && (ft_view_chatters(pauses->view, pause->start_s, pause->end_s) ||
                           is_varied(pauses, shorter, ft_witness_count(pauses, shorter->bytes)));
}

/* Every multiple of the step repeats, and each is one more chance to be fooled: by noise, or by a disturbance that
 * comes every few steps. What already looks like a step gives way only to a longer pause. */
static comparison challenge(const ft_pauses *pauses, const ft_cycle *holder, const ft_cycle *longer, double extra_z) {
    bool suspect = is_multiple(&holder->stride, &longer->stride) && longer->score < holder->score + 0.03;
    comparison result = compare(pauses, holder->stride, longer->stride, LEAST_SIGNIFICANCE + (suspect ? extra_z : 0));
    if (result.wins && !result.by_longest && is_multiple(&holder->stride, &longer->stride) && holder->score > 0.8)
        result.wins = !is_varied(pauses, &holder->stride, ft_witness_count(pauses, holder->stride.bytes));
    return result;
}

ft_cycles ft_confirm_cycles(const ft_pauses *pauses, ft_view exits, ft_numbers strides, ft_arena *arena) {
    static const char NO_BETTER[] = "it explains no more than a shorter cycle";
    ft_cycles cycles = {0};
    double hopeless[FT_COUNT(TOLERANCES)] = {0};
    FT_EACH (bytes, strides) {
        ft_cycle cycle = measure(pauses, *bytes, hopeless);
        if (cycle.score == 0) continue;
        ft_cycle *last = cycles.count ? &cycles.at[cycles.count - 1] : NULL;
        if (!last || *bytes - last->stride.bytes > fmax(last->stride.slack, cycle.stride.slack))
            FT_PUSH(arena, cycles, cycle);
        else if (fits_better(&cycle, last))
            *last = cycle;
    }
    ft_cycle *step = cycles.at;
    FT_EACH (longer, cycles) {
        if (longer == step) continue;
        comparison result = challenge(pauses, step, longer, 1);
        if (!result.wins) {
            longer->verdict = NO_BETTER;
        } else if (result.by_one_pause && is_regular_break(pauses, exits, &step->stride, &longer->stride)) {
            longer->verdict = "it is a run of steps between two breaks";
        } else {
            step->verdict = "it is a part of a longer cycle, such as a layer or a micro-batch";
            step = longer;
        }
    }
    /* A step that narrowly lost to its own layers can return as two steps. Then it is the shortest that does as well.
     */
    for (ft_cycle *part = cycles.at; part < step; part++) {
        if (step->stride.bytes > 8.5 * part->stride.bytes || !is_multiple(&part->stride, &step->stride)) continue;
        if (challenge(pauses, part, step, 0).wins) continue;
        step->verdict = NO_BETTER;
        part->verdict = NULL;
        break;
    }
    return cycles;
}
