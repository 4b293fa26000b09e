#include "cadence/cadence.h"

enum { SAMPLES_A_BIN = 4, FEW_STEPS = 6, MOST_FRAMES_A_PAUSE = 64 };

/* Steps must hold this share of the bytes, or the repeats are a coincidence in other traffic. */
static const double LEAST_COVERAGE = 0.35;

/* Anything quicker is the chunks of one collective. */
static const double SHORTEST_PERIOD_S = 1e-3;

/* How finely the view resolves time; 0 when every packet was seen. */
static double resolution_of(ft_view view, double span_s) {
    double resolution_s = 0, samples = 0;
    FT_EACH (link, view) {
        resolution_s = fmax(resolution_s, (*link)->resolution_s);
        samples += (*link)->samples;
    }
    return samples > 0 ? fmax(resolution_s, SAMPLES_A_BIN * span_s / samples) : resolution_s;
}

const ft_pulse *ft_beat_pulse_at(const ft_beat *step, const ft_link *link, double share) {
    ft_pulses part = ft_pulses_between(link->data, ft_beat_from(step), step->until_s);
    const double *before = link->before + (part.at - link->data.at);
    double target = before[0] + share * (before[part.count] - before[0]);
    return &part.at[ft_min(ft_first_at_least(before + 1, part.count, sizeof(double), 0, target), part.count - 1)];
}

double *ft_beats_bytes(ft_beats steps, ft_view view, ft_arena *arena) {
    double *bytes = FT_NEW(arena, double, steps.count);
    const void *mark = arena->last;
    double *from_s = FT_ROOM(arena, double, steps.count);
    for (size_t i = 0; i < steps.count; i++) from_s[i] = ft_beat_from(&steps.at[i]);
    FT_EACH (link, view)
        for (size_t i = 0, near = 0; i < steps.count; i++)
            bytes[i] += ft_link_next_bytes(*link, from_s[i], steps.at[i].until_s, &near);
    ft_arena_release(arena, mark);
    return bytes;
}

double ft_median_period(ft_beats steps, ft_arena *scratch) {
    double *times_s = FT_NEW(scratch, double, steps.count);
    for (size_t i = 0; i < steps.count; i++) times_s[i] = steps.at[i].end_s - steps.at[i].start_s;
    return ft_median(times_s, steps.count);
}

/* A few repeats must be very clear, because random traffic has a few too. */
static bool is_clear(const ft_cadence *cadence) {
    ft_beats steps = cadence->steps;
    if (!steps.at || steps.count < FT_FEWEST_STEPS || cadence->coverage < LEAST_COVERAGE ||
        cadence->period_s < SHORTEST_PERIOD_S)
        return false;
    for (size_t i = 1; i < steps.count && steps.count < FEW_STEPS; i++)
        if (steps.at[i].start_s > steps.at[i - 1].end_s) return false;
    if (cadence->by_time) return true;
    const ft_beat *last = &steps.at[steps.count - 1];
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
} inquiry;

/* The cadence was sought in the `bytes` that start from `from_s` on. */
static void summarise(ft_cadence *cadence, double from_s, double bytes, ft_arena *scratch) {
    cadence->period_s = ft_median_period(cadence->steps, scratch);
    FT_EACH (step, cadence->steps)
        if (step->active_s >= from_s) cadence->coverage += step->bytes / bytes;
    if (!is_clear(cadence)) *cadence = (ft_cadence){.period_s = NAN, .cycles = cadence->cycles};
}

/* Finds the cycle in `pauses`, and cuts it out of `all`. */
static ft_cadence by_bytes(const inquiry *q, const ft_pauses *pauses, const ft_pauses *all) {
    ft_cadence cadence = {
        .cycles = ft_confirm_cycles(pauses, q->exits, ft_propose_strides(pauses, q->plans, q->scratch), q->arena)};
    FT_EACH (cycle, cadence.cycles) {
        if (cycle->verdict) continue;
        double usual_s =
            ft_pause_wait(&pauses->all.at[pauses->longest.at[ft_witness_count(pauses, cycle->stride.bytes) / 2]]);
        cadence.steps = ft_cut_steps(all, &cycle->stride, usual_s, q->arena, q->scratch);
        cadence.score = cycle->score;
        cadence.tolerance = cycle->stride.slack / cycle->stride.bytes;
    }
    summarise(&cadence, pauses->all.at[0].end_s, pauses->bytes, q->scratch);
    return cadence;
}

/* Leaving out the gaps between frames saves most of the work. It stands only if it leaves pauses enough, and if they
 * show the steps beyond doubt. */
static ft_cadence without_frame_gaps(const inquiry *q, ft_range starts) {
    const ft_link *heaviest = ft_heaviest_link(q->view);
    const double pace_s = ft_link_pace(heaviest);
    if (pace_s == 0 || resolution_of(q->view, starts.high - starts.low) > 0) return (ft_cadence){0};
    const ft_view joined = ft_view_joined(q->view, pace_s, &(ft_worker){q->scratch, q->arena, q->threads});
    const ft_pauses pauses = ft_pauses_of(joined, -INFINITY, pace_s, q->scratch);
    if (pauses.all.count < heaviest->data.count / MOST_FRAMES_A_PAUSE) return (ft_cadence){0};
    const ft_cadence cadence = by_bytes(q, &pauses, &pauses);
    const bool sure = cadence.score >= 0.7 && cadence.coverage >= 0.7 && cadence.tolerance < 0.01 &&
                      (double)cadence.steps.count * cadence.period_s >= (starts.high - starts.low) / 4;
    return sure ? cadence : (ft_cadence){0};
}

static ft_cadence best_of_methods(const inquiry *q, ft_range starts) {
    const ft_cadence quick = without_frame_gaps(q, starts);
    if (quick.steps.count) return quick;
    const ft_pauses all = ft_pauses_of(q->view, -INFINITY, 0, q->scratch);
    const double span_s = starts.high - starts.low;
    ft_cadence best = by_bytes(q, &all, &all);

    /* A start-up broadcast can outweigh all the steps, as it does when only adapters are trained. */
    size_t later;
    ft_view_starts(q->view, starts.low + span_s / 2, &later);
    if (later > FT_FEWEST_STEPS && (!best.steps.count || (double)best.steps.count * best.period_s < span_s / 4)) {
        const ft_pauses pauses = ft_pauses_of(q->view, starts.low + span_s / 2, 0, q->scratch);
        ft_cadence late = by_bytes(q, &pauses, &all);
        if (late.coverage > 0.7 && late.tolerance < 0.01) best = late;
    }
    double resolution_s = resolution_of(q->view, span_s);
    if (resolution_s > 0) {
        ft_cadence timed = {.by_time = true, .tolerance = 0.5, .cycles = best.cycles};
        timed.steps = ft_track_beats(q->view, starts, resolution_s, &timed.score, q->arena, q->scratch);
        summarise(&timed, starts.low, all.bytes, q->scratch);
        /* Polling beats against the steps, and that can repeat more exactly than they do. */
        bool aliased = timed.steps.count && timed.score > 0.3 && !ft_near(timed.period_s, best.period_s, 0.2) &&
                       !((double)timed.steps.count * timed.period_s < 0.85 * (double)best.steps.count * best.period_s);
        if (aliased || timed.coverage > best.coverage + 0.1) best = timed;
    }
    return best;
}

ft_cadence ft_cadence_of(ft_view view, ft_view exits, ft_plans *plans, const ft_worker *worker) {
    ft_arena *scratch = worker->scratch;
    const void *mark = scratch->last;
    size_t count;
    const ft_range starts = ft_view_starts(view, -INFINITY, &count);
    ft_cadence cadence = {.period_s = NAN};
    if (count >= FT_FEWEST_STEPS)
        cadence = best_of_methods(&(inquiry){view, exits, plans, worker->arena, scratch, worker->threads}, starts);
    ft_arena_release(scratch, mark);
    return cadence;
}
