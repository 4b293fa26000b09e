/* Traffic repeats at several lengths at once: a layer, a micro-batch, a step, and every multiple of a step. The step is
 * the shortest cycle that no longer cycle improves on. */
#include "analysis/steps/cycle.h"

/* How far one step's bytes may be off: exact counts; stray messages; routing or a tunnel; sampling or counters. */
static const double TOLERANCES[] = {0.0005, 0.004, 0.03, 0.12};
enum { LOOSE = 2 };

static const double MIN_SCORE = 0.4, MIN_CONTRAST = 0.3;

/* A longer cycle wins if, in each repeat, it explains this much more of a pause than the shorter one, by this many
 * standard errors. */
static const double MIN_GAIN = 0.15, MIN_SIGNIFICANCE = 3.5;

/* Multiples of a period that are far from simple fractions. The score at these multiples measures chance. */
static const double UNRELATED[] = {0.618, 0.829, 1.382};

enum {
    MIN_PROBES = 10,
    MAX_PROBES = FT_MAX_SEARCHES,
    USUALLY_COMPARED = 1 << 10,
    MAX_COMPARED = 1 << 13,
    MAX_FOLLOWED = 24
};

static const ft_pause *probe(const ft_pauses *pauses, size_t rank) { return &pauses->all.at[pauses->longest.at[rank]]; }

/* The very longest pauses are accidents of a busy machine, so every wait is capped at this length. */
static double ceiling_of(const ft_pauses *pauses, size_t probes) {
    return ft_pause_wait(probe(pauses, probes * 2 / 3));
}

/* How well each of up to MAX_PROBES pauses recurs one period later: 1 for a pause at least as long, 0 for none, and NAN
 * if the traffic ends first. */
static void recurrences(const ft_pauses *pauses, const uint32_t *from, size_t count, const ft_byte_period *period,
                        double ceiling_s, double *values) {
    uint32_t found[MAX_PROBES];
    ft_pauses_after(pauses, from, count, period, 1, found);
    for (size_t i = 0; i < count; i++) { /* index 0 stands for no pause, and its wait is 0 */
        values[i] = ft_lower(1, pauses->waits_s[found[i]] / ft_lower(pauses->waits_s[from[i]], ceiling_s));
        if (pauses->positions[from[i]] + period->bytes + period->slack < pauses->bytes) continue;
        values[i] = !found[i] ? NAN : found[i] + 1 == pauses->all.count ? 1 : values[i];
    }
}

double ft_recurrence(const ft_pauses *pauses, const ft_byte_period *period, size_t probes) {
    uint32_t from[MAX_PROBES];
    double values[MAX_PROBES], sum = 0, count = 0;
    const size_t picked = ft_pick_probes(pauses, probes, MAX_PROBES, from);
    recurrences(pauses, from, picked, period, ceiling_of(pauses, probes), values);
    for (size_t i = 0; i < picked; i++)
        if (!isnan(values[i])) sum += values[i], count++;
    return sum / ft_higher(count, FT_MIN_STEPS - 1);
}

static ft_byte_period unrelated_to(const ft_byte_period *period, size_t which) {
    return (ft_byte_period){.bytes = UNRELATED[which] * period->bytes, .slack = period->slack};
}

static double chance_of(const ft_pauses *pauses, const ft_byte_period *period, size_t probes) {
    const size_t count = FT_COUNT(UNRELATED);
    double chance = 0;
    for (size_t i = 0; i < count; i++) {
        const ft_byte_period off = unrelated_to(period, i);
        chance += ft_recurrence(pauses, &off, probes) / (double)count;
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
    return t.count >= MIN_PROBES && missing > 0 &&
           missing * missing > 2.5 * 2.5 * (t.squares - t.sum * t.sum / t.count + 0.5);
}

typedef enum { UNTRIED, PROMISING, AS_BY_CHANCE, SELDOM_RECURS } prospect;

/* A quick test that rejects most periods after a few probes. It ignores link classes, which can only lower a score. */
static prospect prospect_of(const ft_pauses *pauses, const ft_byte_period *period, size_t probes) {
    enum { EACH = 4, ROUND = EACH * FT_COUNT(UNRELATED) };
    if (probes < 2 * (size_t)MIN_PROBES) {
        const double most = ft_recurrence(pauses, period, probes);
        if (most < MIN_SCORE) return SELDOM_RECURS;
        return most - chance_of(pauses, period, probes) < MIN_CONTRAST ? AS_BY_CHANCE : PROMISING;
    }
    const double ceiling_s = ceiling_of(pauses, probes);
    tally score = {0}, contrast = {0};
    for (uint32_t turn = 1; turn <= ft_min(probes, MAX_PROBES / 2); turn += ROUND) {
        uint32_t from[ROUND];
        double values[ROUND], by_chance[ROUND];
        for (uint32_t i = 0; i < ROUND; i++) from[i] = pauses->longest.at[ft_spread_evenly(turn + i, probes)];
        recurrences(pauses, from, ROUND, period, ceiling_s, values);
        for (size_t i = 0; i < ROUND; i++) count_in(&score, values[i]);
        if (falls_short(score, MIN_SCORE)) return SELDOM_RECURS;
        for (size_t i = 0; i < ROUND; i += EACH) {
            const ft_byte_period off = unrelated_to(period, i / EACH);
            recurrences(pauses, from + i, EACH, &off, ceiling_s, by_chance + i);
        }
        for (size_t i = 0; i < ROUND; i++) count_in(&contrast, values[i] - by_chance[i]);
        if (falls_short(contrast, MIN_CONTRAST)) return AS_BY_CHANCE;
    }
    return PROMISING;
}

static void learn_classes(const ft_pauses *pauses, ft_byte_period *period, size_t probes) {
    double bytes[FT_LINK_CLASSES][MAX_PROBES];
    uint32_t from[MAX_PROBES], to[MAX_PROBES];
    const size_t picked = ft_pick_probes(pauses, probes, MAX_PROBES, from);
    ft_pauses_after(pauses, from, picked, period, 1, to);
    size_t count = 0;
    for (size_t i = 0; i < picked; i++) {
        if (!to[i]) continue;
        for (size_t link_class = 0; link_class < FT_LINK_CLASSES; link_class++)
            bytes[link_class][count] =
                pauses->all.at[to[i]].classes.bytes[link_class] - pauses->all.at[from[i]].classes.bytes[link_class];
        count++;
    }
    for (size_t link_class = 0; count && link_class < FT_LINK_CLASSES; link_class++)
        period->classes.bytes[link_class] = ft_median(bytes[link_class], count);
    period->has_classes = count > 0;
}

/* A looser tolerance picks the longest of several pauses, so it must do clearly better to be believed. */
static bool fits_better(const ft_cycle *a, const ft_cycle *b) {
    double looser = a->period.slack / fmax(b->period.slack, 1e-9);
    return a->contrast - b->contrast > (looser > 2 ? 0.15 : looser < 0.5 ? -0.15 : 0);
}

/* Scores a period at the tightest tolerance that does about as well as any. `hopeless` holds, for each tolerance, the
 * last period that failed the quick test; periods very close to that one are skipped. */
static ft_cycle measure(const ft_pauses *pauses, double bytes, bool by_class, double hopeless[FT_COUNT(TOLERANCES)]) {
    size_t probes = ft_probe_count(pauses, bytes);
    ft_cycle best = {0};
    /* What seldom recurs within a loose tolerance cannot do better within a tight one. */
    const ft_byte_period loose = {.bytes = bytes, .slack = TOLERANCES[LOOSE] * bytes};
    const prospect if_loose =
        bytes - hopeless[LOOSE] >= loose.slack / 8 ? prospect_of(pauses, &loose, probes) : UNTRIED;
    for (size_t i = if_loose == SELDOM_RECURS ? LOOSE : 0; i < FT_COUNT(TOLERANCES); i++) {
        ft_cycle cycle = {.period = {.bytes = bytes, .slack = TOLERANCES[i] * bytes}};
        if (bytes - hopeless[i] < cycle.period.slack / 8) continue;
        if ((i == LOOSE && if_loose ? if_loose : prospect_of(pauses, &cycle.period, probes)) != PROMISING) {
            hopeless[i] = bytes;
            continue;
        }
        if (by_class) learn_classes(pauses, &cycle.period, probes);
        cycle.score = ft_recurrence(pauses, &cycle.period, probes);
        if (cycle.score < MIN_SCORE) continue;
        cycle.contrast = cycle.score - chance_of(pauses, &cycle.period, probes);
        if (cycle.contrast >= MIN_CONTRAST && fits_better(&cycle, &best)) best = cycle;
        if (best.score > 0.88) break;
    }
    return best;
}

typedef struct {
    bool wins;
    bool by_longest;   /* its longest pauses alone show it */
    bool by_one_pause; /* it adds only one long pause to each repeat */
} comparison;

static bool is_gain(tally t, size_t repeats, double z) {
    if (t.count < FT_MIN_STEPS - 1) return false;
    /* The floor on the variance keeps two or three like values from passing as certainty. */
    double variance = (t.squares - t.sum * t.sum / t.count + 0.05) / (t.count - 1);
    double student = z + (z * z * z + z) / (4 * (t.count - 1)); /* Fisher's expansion, to its first term */
    return t.sum >= MIN_GAIN * fmin((double)repeats, t.count) && t.sum >= student * sqrt(variance * t.count);
}

static bool beats_chance(double hits, double count, double chance, double z) {
    return hits >= 0.7 * count && hits - chance * count > z * sqrt(count * chance * (1 - chance));
}

/* Follows one pause through the repeats of the longer cycle, and tests whether the pause one shorter cycle later is
 * nearly always much shorter. This finds a small but steady difference that the noise of the other pauses would hide.
 */
static bool stands_out(const ft_pauses *pauses, const ft_pause *pause, const ft_byte_period *shorter,
                       const ft_byte_period *longer, double z) {
    double floor_s = 0.2 * ceiling_of(pauses, ft_probe_count(pauses, longer->bytes)), held = 0, alone = 0, count = 0;
    /* The first pause is not counted, because it was picked for its length. */
    while (count < MAX_FOLLOWED && (pause = ft_pause_after(pauses, pause, longer, 1)) && !pause->edge) {
        const ft_pause *next = ft_pause_after(pauses, pause, shorter, 1);
        double echo = ft_pause_wait(pause) <= floor_s ? 1 : next ? ft_pause_wait(next) / ft_pause_wait(pause) : 0;
        held += echo < 0.7;
        alone += echo < 0.1;
        count++;
    }
    /* By chance the later pause is shorter at most a third of the time, and almost absent a sixth of the time. */
    return beats_chance(held, count, 1.0 / 3, z) || beats_chance(alone, count, 1.0 / 6, z);
}

/* A paired test on the longest pauses, then on ever more of them. */
static comparison compare(const ft_pauses *pauses, ft_byte_period shorter, ft_byte_period longer, double z) {
    shorter.slack = longer.slack = fmax(shorter.slack, longer.slack);
    size_t repeats = ft_probe_count(pauses, longer.bytes), next_test = repeats;
    size_t last = ft_min(ft_min(4 * ft_probe_count(pauses, shorter.bytes), pauses->longest.count),
                         ft_min(ft_max(4 * repeats, USUALLY_COMPARED), MAX_COMPARED));
    /* Steps drift, so the shorter cycle is tested at a like distance: one longer cycle plus one shorter. */
    ft_byte_period both = longer;
    both.bytes += shorter.bytes;
    for (size_t link_class = 0; link_class < FT_LINK_CLASSES; link_class++)
        both.classes.bytes[link_class] += shorter.classes.bytes[link_class];
    double ceiling_s = ceiling_of(pauses, repeats);
    tally all = {0}, lesser = {0};
    comparison result = {.by_one_pause = true};
    double by_longer[MAX_PROBES], by_both[MAX_PROBES];
    for (size_t rank = 0; rank < last; rank++) {
        const uint32_t *from = &pauses->longest.at[rank];
        if (rank % MAX_PROBES == 0) {
            recurrences(pauses, from, ft_min(last - rank, MAX_PROBES), &longer, ceiling_s, by_longer);
            recurrences(pauses, from, ft_min(last - rank, MAX_PROBES), &both, ceiling_s, by_both);
        }
        double gain = by_longer[rank % MAX_PROBES] - by_both[rank % MAX_PROBES];
        gain *= ft_lower(1, 4 * pauses->waits_s[*from] / ceiling_s); /* a quirk of brief pauses does not make a step */
        count_in(&all, gain);
        if (rank >= repeats) count_in(&lesser, gain);
        if (rank + 1 < next_test && rank + 1 < last) continue;
        if (next_test == repeats) result.by_longest = is_gain(all, repeats, z);
        next_test *= 2;
        result.wins |= is_gain(all, repeats, z);
        result.by_one_pause &= !is_gain(lesser, repeats, z);
    }
    last = ft_min(last, 2 * ft_probe_count(pauses, shorter.bytes));
    for (size_t rank = 0; rank < last && !result.wins; rank += last / MAX_PROBES + 1)
        result.wins = stands_out(pauses, probe(pauses, rank), &shorter, &longer, z);
    return result;
}

size_t ft_varied_bursts(const ft_pauses *pauses, const ft_byte_period *period) {
    const size_t probes = ft_probe_count(pauses, period->bytes);
    size_t varied = 0, seen = 0, bursts = 0;
    for (size_t rank = 0; rank < probes; rank += probes / MAX_PROBES + 1) {
        const ft_pause *from = probe(pauses, rank), *to = ft_pause_after(pauses, from, period, 1);
        if (!to) continue;
        double smallest = INFINITY, largest = 0;
        for (const ft_pause *p = from + 1, *last = from; p <= to; p++) {
            if (p < to && ft_pause_wait(p) < 0.2 * ft_pause_wait(from)) continue;
            smallest = fmin(smallest, p->position - last->position);
            largest = fmax(largest, p->position - last->position);
            last = p;
            bursts++;
        }
        seen++;
        varied += smallest < 0.8 * largest;
    }
    return 2 * varied > seen ? bursts / seen : 0;
}

static bool is_multiple(const ft_byte_period *shorter, const ft_byte_period *longer) {
    return fabs(remainder(longer->bytes, shorter->bytes)) <= fmax(longer->slack, shorter->slack);
}

/* Tests whether a longer cycle should replace `holder`. Every multiple of the step repeats too, and each can win by
 * noise or by a disturbance that comes every few steps, so multiples need stronger evidence. A cycle that already looks
 * like a step is replaced only on the evidence of the longest pauses. */
static comparison challenge(const ft_pauses *pauses, const ft_cycle *holder, const ft_cycle *longer, double extra_z) {
    bool suspect = is_multiple(&holder->period, &longer->period) && longer->score < holder->score + 0.03;
    comparison result = compare(pauses, holder->period, longer->period, MIN_SIGNIFICANCE + (suspect ? extra_z : 0));
    if (result.wins && !result.by_longest && is_multiple(&holder->period, &longer->period) && holder->score > 0.8)
        result.wins = !ft_varied_bursts(pauses, &holder->period);
    /* Where every packet was counted, steps are exact. Two parts of one may be nearly equal. */
    const double loose = holder->period.slack / holder->period.bytes,
                 tight = longer->period.slack / longer->period.bytes;
    if (loose > 2 * TOLERANCES[1] && tight < TOLERANCES[1] / 2 && longer->score > holder->score - 0.15 &&
        !ft_link_is_approximate(pauses->view.at[0]))
        result.wins = true;
    return result;
}

/* Scores a period when losses stall the job at random places, for longer than it computes. Step boundaries are then not
 * the longest pauses, but they are still exactly a period apart. So it takes several times as many pauses, and counts
 * those that recur twice. */
static ft_cycle among_stalls(const ft_pauses *pauses, double bytes) {
    enum { TIMES = 4, MIN_REPEATS = 8 };
    ft_cycle cycle = {.period = {.bytes = bytes, .slack = TOLERANCES[0] * bytes}};
    const size_t repeats = ft_probe_count(pauses, bytes), ranks = ft_min(TIMES * repeats, pauses->longest.count);
    if (repeats < MIN_REPEATS) return cycle;
    double waits_s[MAX_PROBES], tried = 0;
    size_t count = 0;
    const double floor_s = ft_pause_wait(probe(pauses, ranks - 1)) / 2;
    for (size_t rank = 0; rank < ranks; rank += ranks / MAX_PROBES + 1, tried++) {
        const ft_pause *next = probe(pauses, rank);
        for (int i = 0; i < 2 && next; i++)
            if ((next = ft_pause_after(pauses, next, &cycle.period, 1)) && ft_pause_wait(next) < floor_s) next = NULL;
        if (next) waits_s[count++] = ft_pause_wait(probe(pauses, rank));
    }
    const double each_step = (double)count / tried * (double)ranks / (double)(repeats - 2);
    cycle.score = cycle.contrast = 0.8 * fmin(1, each_step);
    cycle.usual_s = ft_quantile(waits_s, count, each_step > 1 ? 1 - 0.5 / each_step : 0.5);
    return cycle;
}

static void look_among_stalls(const ft_pauses *pauses, ft_numbers periods, ft_cycles *cycles, ft_arena *arena) {
    ft_cycle *step = NULL, best = {.score = MIN_SCORE};
    FT_EACH (cycle, *cycles) step = cycle->rejection ? step : cycle;
    if (!step || step->period.slack < 0.01 * step->period.bytes || step->score > 0.9 ||
        ft_link_is_approximate(pauses->view.at[0]))
        return;
    FT_EACH (bytes, periods) {
        if (*bytes < 0.4 * step->period.bytes || *bytes > 4 * step->period.bytes) continue;
        const ft_cycle cycle = among_stalls(pauses, *bytes);
        if (cycle.score > best.score + 0.15) best = cycle;
    }
    if (best.period.bytes == 0) return;
    const ft_cycle whole = best;
    for (int parts = 2; parts <= 4; parts++) { /* stalls also mislead the proposals */
        const ft_cycle part = among_stalls(pauses, whole.period.bytes / parts);
        if (part.score > whole.score - 0.2) best = part;
    }
    step->rejection = "an exact cycle lies among the stalls";
    FT_PUSH(arena, *cycles, best);
}

ft_cycles ft_confirm_cycles(const ft_pauses *pauses, ft_numbers periods, bool by_class, ft_arena *arena) {
    static const char NO_BETTER[] = "it explains no more than a shorter cycle";
    ft_cycles cycles = {0};
    double hopeless[FT_COUNT(TOLERANCES)] = {0};
    FT_EACH (bytes, periods) {
        ft_cycle cycle = measure(pauses, *bytes, by_class, hopeless);
        if (cycle.score == 0) continue;
        cycle.usual_s = ft_usual_pause(pauses, &cycle.period);
        ft_cycle *last = cycles.count ? &cycles.at[cycles.count - 1] : NULL;
        if (!last || *bytes - last->period.bytes > fmax(last->period.slack, cycle.period.slack))
            FT_PUSH(arena, cycles, cycle);
        else if (fits_better(&cycle, last))
            *last = cycle;
    }
    ft_cycle *step = cycles.at;
    FT_EACH (longer, cycles) {
        if (longer == step) continue;
        comparison result = challenge(pauses, step, longer, 1);
        if (!result.wins) {
            longer->rejection = NO_BETTER;
        } else {
            step->rejection = "it is a part of a longer cycle, such as a layer or a micro-batch";
            longer->part = step;
            longer->adds_one_pause = result.by_one_pause;
            step = longer;
        }
    }
    /* A step that narrowly lost to its own layers can win again as a cycle of two steps. So take the shortest divisor
     * of the winner that does as well. */
    for (ft_cycle *part = cycles.at; part < step; part++) {
        if (step->period.bytes > 8.5 * part->period.bytes || !is_multiple(&part->period, &step->period)) continue;
        if (challenge(pauses, part, step, 0).wins) continue;
        step->rejection = NO_BETTER;
        ft_cycle *held = step->part; /* if `part` is only a few of these, this one is the step */
        const bool by_chance = held && held < part && held->score > 0.9 &&
                               part->period.bytes < 3.5 * held->period.bytes &&
                               is_multiple(&held->period, &part->period);
        (by_chance ? held : part)->rejection = NULL;
        break;
    }
    look_among_stalls(pauses, periods, &cycles, arena);
    return cycles;
}
