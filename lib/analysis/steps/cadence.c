#include "analysis/steps/cadence.h"

enum { SAMPLES_A_BIN = 4, FEW_STEPS = 6, MAX_FRAMES_A_PAUSE = 64, MAX_RIVALS = 5 };

/* A cycle is not cut into steps if the pauses favour another cycle by more than this many bits. */
static const double RIVAL_BITS = 14;

/* Steps must hold this share of the bytes, or the repeats are a coincidence in other traffic. */
static const double MIN_COVERAGE = 0.35;

/* A shorter period is that of the chunks of one collective. */
static const double SHORTEST_PERIOD_S = 5e-4;

/* The time resolution of a view of counters or samples; 0 when every packet was seen. */
static double resolution_of(ft_view view, double span_s) {
    double resolution_s = 0, samples = 0;
    FT_EACH (link, view) {
        resolution_s = fmax(resolution_s, (*link)->resolution_s);
        samples += (*link)->samples;
    }
    return samples > 0 ? fmax(resolution_s, SAMPLES_A_BIN * span_s / samples) : resolution_s;
}

const ft_link_transfer *ft_step_transfer_at(const ft_step_span *step, const ft_link *link, double share) {
    ft_link_transfers part = ft_transfers_between(link->data, ft_step_from(step), step->until_s);
    const size_t first = (size_t)(part.at - link->data.at), end = first + part.count;
    const double before = ft_bytes_before(link, first), target = before + share * (ft_bytes_before(link, end) - before);
    return &link->data.at[ft_index_at_bytes(link, first + 1, end, target) - 1];
}

double *ft_steps_bytes(ft_step_spans steps, ft_view view, ft_arena *arena) {
    double *bytes = FT_NEW(arena, double, steps.count);
    const void *mark = arena->last;
    double *from_s = FT_ROOM(arena, double, steps.count);
    for (size_t i = 0; i < steps.count; i++) from_s[i] = ft_step_from(&steps.at[i]);
    FT_EACH (link, view) {
        const ft_link_transfers data = (*link)->data;
        for (size_t i = 0, end = 0, held = 0; i < steps.count; i++) { /* a step holds about as many as the last */
            const size_t first = ft_transfers_seek(data, end, from_s[i]);
            end = ft_max(first, ft_transfers_seek(data, ft_min(first + held, data.count), steps.at[i].until_s));
            held = end - first;
            bytes[i] += ft_bytes_before(*link, end) - ft_bytes_before(*link, first);
        }
    }
    ft_arena_release(arena, mark);
    return bytes;
}

static double *step_times(ft_step_spans steps, ft_arena *arena) {
    double *times_s = FT_NEW(arena, double, steps.count);
    for (size_t i = 0; i < steps.count; i++) times_s[i] = ft_step_time(&steps.at[i]);
    return times_s;
}

double ft_median_period(ft_step_spans steps, ft_arena *scratch) {
    return ft_median(step_times(steps, scratch), steps.count);
}

double ft_step_scatter(ft_step_spans steps, ft_arena *scratch) {
    double *times_s = step_times(steps, scratch);
    return ft_quantile(times_s, steps.count, 0.75) - ft_quantile(times_s, steps.count, 0.25);
}

static size_t count_breaks(ft_step_spans steps) {
    size_t breaks = 0;
    for (size_t i = 1; i < steps.count; i++) breaks += steps.at[i].start_s > steps.at[i - 1].end_s;
    return breaks;
}

/* Whether a cadence is good enough to report. The fewer its steps, the higher its score must be, because random traffic
 * also repeats a few times. */
static bool is_clear(const ft_cadence *cadence) {
    ft_step_spans steps = cadence->steps;
    if (!steps.at || steps.count < FT_MIN_STEPS || cadence->coverage < MIN_COVERAGE ||
        cadence->period_s < SHORTEST_PERIOD_S)
        return false;
    if (steps.count < FEW_STEPS && count_breaks(steps)) return false;
    if (cadence->by_time) return true;
    const ft_step_span *last = &steps.at[steps.count - 1];
    bool faint = last->active_s - last->start_s < 0.01 * cadence->period_s;
    if (faint && steps.count < 2 * (size_t)FEW_STEPS && cadence->score < 0.9) return false;
    double count = (double)steps.count;
    return cadence->tolerance < 0.001 ? cadence->score >= 0.4 + 1.2 / count
                                      : cadence->score >= 0.5 + 2 / count && count >= FEW_STEPS;
}

typedef struct {
    ft_view view, exits;
    ft_plans *plans;
    ft_arena *arena, *scratch;
    size_t threads;
} cadence_search;

/* Fills in the period and the coverage, and drops the steps if they are not clear. `bytes` is the traffic that was
 * searched, which starts at `from_s`. */
static void summarise(ft_cadence *cadence, double from_s, double bytes, ft_arena *scratch) {
    cadence->period_s = ft_median_period(cadence->steps, scratch);
    FT_EACH (step, cadence->steps)
        if (step->active_s >= from_s) cadence->coverage += step->bytes / bytes;
    if (!is_clear(cadence)) *cadence = (ft_cadence){.period_s = NAN, .cycles = cadence->cycles};
}

/* A paced stream of equal packets has a gap at every whole number of packets, so with random delays some distance
 * always recurs fairly well, and the better the fewer times it fits. Such a cycle holds many gaps between frames, and
 * several of them are nearly as long as the one at which it begins. */
static bool is_noise_of_a_pacer(const ft_pauses *pauses, const ft_cycle *cycle) {
    static const double MANY = 16, SEVERAL = 4, NEARLY_AS_LONG = 0.6, BEYOND_CHANCE = 0.9, WITH_FEW_REPEATS = 0.99;
    const double count = (double)pauses->longest.count, repeats = pauses->bytes / cycle->period.bytes;
    if (count < MANY * repeats || pauses->bytes > FT_LARGEST_FRAME * count) return false;
    return cycle->score < (repeats < 2 * FEW_STEPS ? WITH_FEW_REPEATS : BEYOND_CHANCE) &&
           pauses->waits_s[pauses->longest.at[(size_t)(SEVERAL * repeats)]] > NEARLY_AS_LONG * cycle->usual_s;
}

/* Cuts `all` the traffic into steps of a cycle that was found in `pauses`, which may be only its later part. */
static ft_cadence cut_cycle(const cadence_search *q, const ft_pauses *pauses, const ft_pauses *all,
                            const ft_cycle *cycle) {
    if (is_noise_of_a_pacer(pauses, cycle)) return (ft_cadence){.period_s = NAN};
    ft_cadence cadence = {ft_cut_steps(all, &cycle->period, cycle->usual_s, q->arena, q->scratch),
                          .score = cycle->score, .tolerance = cycle->period.slack / cycle->period.bytes,
                          .step_bytes = cycle->period.bytes};
    /* Any traffic has a few stretches of roughly equal bytes, so they prove nothing unless the counts are approximate.
     */
    if (cadence.tolerance > 0.1 && cadence.steps.count < 2 * (size_t)FEW_STEPS &&
        !ft_link_is_approximate(q->view.at[0]))
        cadence.steps.count = 0;
    summarise(&cadence, pauses->all.at[0].end_s, pauses->bytes, q->scratch);
    return cadence;
}

/* Where micro-batches pause as long as the step does, a step less one micro-batch recurs as well as the step. But its
 * boundary drifts through the step, so its cut has to leave some traffic out every few steps. If a slightly longer
 * cycle takes that traffic in, it is the step. */
static ft_cadence cut_without_drift(const cadence_search *q, const ft_pauses *pauses, const ft_pauses *all,
                                    const ft_cycle *cycle) {
    static const double MAX_SHORTFALL = 0.2;
    const ft_cadence cut = cut_cycle(q, pauses, all, cycle);
    const ft_step_spans steps = cut.steps;
    const size_t breaks = count_breaks(steps);
    if (breaks < 2 || cut.tolerance > FT_EXACT) return cut;
    const double mean = (ft_pause_from(all, steps.at[steps.count - 1].end_s)->position -
                         ft_pause_from(all, steps.at[0].end_s)->position) /
                        (double)(steps.count - 1);
    const double shortfall = 1 - cycle->period.bytes / mean;
    if (shortfall < 2 * cut.tolerance || shortfall > MAX_SHORTFALL) return cut;
    const ft_cycles longer = ft_confirm_cycles(pauses, ft_periods_near(pauses, mean, shortfall / 2, q->scratch),
                                               cycle->period.has_classes, q->scratch);
    FT_EACH (other, longer) {
        const ft_cadence whole = cut_cycle(q, pauses, all, other);
        if (whole.steps.count && whole.tolerance < FT_EXACT && 2 * count_breaks(whole.steps) < breaks) return whole;
    }
    return cut;
}

/* Whether `few` is only a few repeats of `one`. Such a multiple can win by chance, or because breaks spoil the
 * comparison, but it has the lower score. */
static bool is_a_few_of(const ft_cycle *few, const ft_cycle *one) {
    const double count = few->period.bytes / one->period.bytes;
    const bool whole = few->score < 0.85 && count < 16.5 && fabs(count - round(count)) < 0.01;
    return whole ? few->score < one->score - 0.05 : count < 3.5 && few->score < one->score - 0.1;
}

/* The shorter cycle that a cycle most likely consists of. It must fit at least twice: a cycle that covers most of the
 * longer one is skipped. */
static const ft_cycle *likely_part(const ft_cycle *cycle) {
    const ft_cycle *part = cycle->part;
    for (const ft_cycle *next = part->part; next; next = next->part)
        if (1.95 * part->period.bytes > cycle->period.bytes || is_a_few_of(part, next)) part = next;
    return part;
}

/* Cuts the likeliest cycle into steps, and keeps the close ones as rivals. The longest cycle that explains more than
 * its parts is the step, unless it is a run of shorter steps and a break. */
static ft_cadence cut_likeliest(const cadence_search *q, const ft_pauses *pauses, const ft_pauses *all,
                                ft_cycles cycles) {
    ft_cycle weighed[MAX_RIVALS];
    double bits[MAX_RIVALS] = {0}, least = 0;
    size_t count = 0;
    FT_EACH (cycle, cycles)
        if (!cycle->rejection) weighed[0] = *cycle, count = 1;
    for (; count && count + 1 < MAX_RIVALS && weighed[count - 1].part; count++) {
        weighed[count] = *likely_part(&weighed[count - 1]);
        bits[count] = bits[count - 1] + ft_part_bits(pauses, q->exits, &weighed[count], &weighed[count - 1]);
        if (!(bits[count] < least + RIVAL_BITS)) break;
        least = fmin(least, bits[count]);
    }
    size_t likeliest = 0;
    for (size_t i = 0; i < count; i++) likeliest = bits[i] < bits[likeliest] ? i : likeliest;
    if (count && (weighed[count] = ft_part_with_other_peers(pauses, &weighed[likeliest])).score > 0)
        bits[count++] = least + 1;

    ft_ranked order[MAX_RIVALS];
    for (uint32_t i = 0; i < count; i++) order[i] = (ft_ranked){-bits[i], i};
    ft_rank(order, count);
    ft_cadence best = {.period_s = NAN}, *last = NULL;
    for (size_t i = 0; i < count && (!last || -order[i].key < least + RIVAL_BITS); i++) {
        ft_cadence cadence = cut_without_drift(q, pauses, all, &weighed[order[i].index]);
        if (!cadence.steps.count) continue;
        if (!last) least = -order[i].key;
        cadence.bits = -order[i].key - least;
        ft_cadence *kept = last ? FT_NEW(q->arena, ft_cadence, 1) : &best;
        *kept = cadence;
        kept->cycles = cycles;
        if (last) last->rival = kept;
        last = kept;
    }
    /* With few repeats, a poor cycle may have hidden a longer, exact one. Try those if nothing was cut. */
    for (size_t i = 0; count && i < cycles.count && !best.steps.count; i++)
        if (cycles.at[i].period.bytes > weighed[0].period.bytes && cycles.at[i].score > weighed[0].score + 0.3)
            best = cut_cycle(q, pauses, all, &cycles.at[i]);
    best.cycles = cycles;
    return best;
}

/* Finds steps by their bytes, first on each class of links and then on the sum of all. Where peers change from step to
 * step, as federated clients do, only the sum repeats. */
static ft_cadence by_bytes(const cadence_search *q, const ft_pauses *pauses, const ft_pauses *all) {
    const ft_numbers periods = ft_propose_periods(pauses, q->plans, q->scratch);
    const ft_cadence by_class = cut_likeliest(q, pauses, all, ft_confirm_cycles(pauses, periods, true, q->arena));
    const double merit = by_class.tolerance < FT_EXACT ? by_class.score * by_class.coverage : 0;
    if (merit > 0.6 || q->view.count <= 4) return by_class;
    const ft_cadence in_sum = cut_likeliest(q, pauses, all, ft_confirm_cycles(pauses, periods, false, q->arena));
    const bool better = in_sum.tolerance < FT_EXACT && in_sum.score * in_sum.coverage > fmax(0.6, merit + 0.15) &&
                        !(by_class.period_s > 1.8 * in_sum.period_s && by_class.score * by_class.coverage > 0.6);
    return better ? in_sum : by_class;
}

/* The first of a cadence and its rivals that the polls resolve, with only such rivals. Else one with no steps. */
static ft_cadence without_aliases(const cadence_search *q, const ft_cadence *cadence) {
    if (!cadence->steps.count || ft_heaviest_link(q->view)->resolution_s == 0) return *cadence;
    ft_cadence best = {.period_s = NAN, .cycles = cadence->cycles, .polled_slowly = true}, *last = NULL;
    for (double least = 0; cadence; cadence = cadence->rival) {
        if (!ft_polls_resolve(q->view, cadence->steps, q->scratch)) continue;
        if (!last) least = cadence->bits;
        ft_cadence *kept = last ? FT_NEW(q->arena, ft_cadence, 1) : &best;
        *kept = *cadence;
        kept->bits -= least;
        kept->rival = NULL;
        if (last) last->rival = kept;
        last = kept;
    }
    return best;
}

/* A shortcut: looks for steps with the gaps between frames left out, which saves most of the work. Its result is used
 * only if enough pauses remain and they show the steps beyond doubt. */
static ft_cadence without_frame_gaps(const cadence_search *q, ft_range starts) {
    const ft_link *heaviest = ft_heaviest_link(q->view);
    const double frame_gap_s = ft_link_frame_gap(heaviest);
    if (frame_gap_s == 0 || resolution_of(q->view, starts.high - starts.low) > 0) return (ft_cadence){0};
    const ft_view joined = ft_view_joined(q->view, frame_gap_s, &(ft_worker){q->scratch, q->arena, q->threads});
    const ft_pauses pauses = ft_pauses_of(joined, -INFINITY, frame_gap_s, q->scratch);
    if (pauses.all.count < heaviest->data.count / MAX_FRAMES_A_PAUSE) return (ft_cadence){0};
    const ft_cadence cadence = by_bytes(q, &pauses, &pauses);
    const bool sure = cadence.score >= 0.7 && cadence.coverage >= 0.7 && cadence.tolerance < FT_EXACT &&
                      (double)cadence.steps.count * cadence.period_s >= (starts.high - starts.low) / 4;
    return sure ? cadence : (ft_cadence){0};
}

static ft_cadence best_of_methods(const cadence_search *q, ft_range starts) {
    const ft_cadence quick = without_frame_gaps(q, starts);
    if (quick.steps.count) return quick;
    const ft_pauses all = ft_pauses_of(q->view, -INFINITY, 0, q->scratch);
    const double span_s = starts.high - starts.low;
    ft_cadence best = by_bytes(q, &all, &all);

    /* A start-up broadcast can outweigh all the steps, as it does when only adapters are trained. So try the later half
     * of the traffic alone. */
    size_t later;
    ft_view_starts(q->view, starts.low + span_s / 2, &later);
    if (later > FT_MIN_STEPS && (!best.steps.count || (double)best.steps.count * best.period_s < span_s / 4)) {
        const ft_pauses pauses = ft_pauses_of(q->view, starts.low + span_s / 2, 0, q->scratch);
        ft_cadence late = by_bytes(q, &pauses, &all);
        if (late.coverage > 0.7 && late.tolerance < FT_EXACT) best = late;
    }
    double resolution_s = resolution_of(q->view, span_s);
    if (resolution_s > 0) {
        ft_cadence timed = {.by_time = true, .tolerance = 0.5, .cycles = best.cycles};
        timed.steps = ft_steps_by_rate(q->view, starts, resolution_s, &timed.score, q->arena, q->scratch);
        summarise(&timed, starts.low, all.bytes, q->scratch);
        best = without_aliases(q, &best);
        /* Polling beats against the steps, and that can repeat more exactly than they do. */
        bool aliased = timed.steps.count && timed.score > 0.3 && !ft_near(timed.period_s, best.period_s, 0.2) &&
                       !((double)timed.steps.count * timed.period_s < 0.85 * (double)best.steps.count * best.period_s);
        if (!aliased && !(timed.coverage > best.coverage + 0.1)) return best;
        const ft_cadence resolved = without_aliases(q, &timed);
        if (resolved.steps.count || !(timed.period_s > 0.8 * best.period_s)) best = resolved;
    }
    return best;
}

ft_cadence ft_cadence_of(ft_view view, ft_view exits, ft_plans *plans, const ft_worker *worker) {
    ft_arena *scratch = worker->scratch;
    const void *mark = scratch->last;
    size_t count;
    const ft_range starts = ft_view_starts(view, -INFINITY, &count);
    ft_cadence cadence = {.period_s = NAN};
    const cadence_search q = {view, exits, plans, worker->arena, scratch, worker->threads};
    if (count >= FT_MIN_STEPS) cadence = best_of_methods(&q, starts);
    ft_arena_release(scratch, mark);
    return cadence;
}

/* Pauses give exact steps where the counters show them. The dwell gives more steps where they are blurred. A cycle that
 * the pauses show to be several of the dwell's has layers or micro-batches in it. */
ft_cadence ft_cadence_with_dwell(ft_view view, ft_cadence found, const ft_worker *worker) {
    const double poll_s = ft_heaviest_link(view)->resolution_s;
    size_t count;
    const ft_range starts = ft_view_starts(view, -INFINITY, &count);
    if (poll_s == 0 || count < FT_MIN_STEPS) return found;
    const void *mark = worker->scratch->last;
    ft_cadence dwelt = ft_cadence_by_dwell(view, starts, poll_s, worker->arena, worker->scratch);
    found.polled_slowly |= dwelt.polled_slowly && !found.steps.count;
    dwelt.cycles = found.cycles;
    summarise(&dwelt, starts.low, ft_view_bytes(view), worker->scratch);
    ft_arena_release(worker->scratch, mark);
    if (!dwelt.steps.count || (found.steps.count && found.period_s > 1.8 * dwelt.period_s)) return found;
    if (!found.steps.count) return dwelt;
    const bool is_doubtful = found.by_time ? !ft_near(found.period_s, dwelt.period_s, 0.08)
                                           : found.tolerance > FT_EXACT && dwelt.period_s > 1.5 * found.period_s;
    return dwelt.coverage > found.coverage + (is_doubtful ? -0.1 : 0.1) ? dwelt : found;
}
