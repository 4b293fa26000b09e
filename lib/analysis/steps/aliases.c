/* Rejects false steps in counters. When polls are about as far apart as steps, the readings show a slower cycle, an
 * alias, which can repeat more exactly than the steps do. So a cycle in counters is accepted only if no shorter step
 * could have given the same readings. There are two tests.
 *
 * 1. The swing is the range over which the byte count runs ahead of its mean rate and behind it, expressed as a time.
 *    Equal steps never get a whole step ahead or behind, so a step is at least as long as the swing.
 * 2. If a cycle holds several steps, it slows down equally at the end of each. So a cycle that can be divided into
 *    parts with equally slow ends is rejected. */
#include "analysis/steps/cadence.h"

enum { MAX_SAMPLE = 64, BINS_A_POLL = 4, MAX_BINS = 1024, MAX_PARTS = 32, FEW_CYCLES = 8 };

/* Steps of under two polls leave one poll empty at most, and parts of its neighbours. */
static const double MIN_SWING_POLLS = 1.4;

/* Two equal pauses can differ by a poll, and by the jitter of the steps. */
static const double ALIKE_POLLS = 1.25, ALIKE_SHARE = 0.15;

/* If the cycles' bytes differ by this share, they hold different numbers of steps. */
static const double UNEQUAL = 0.3;

/* A job spends at least MOSTLY_BUSY of its time in steps. Its pace drifts by up to the share DRIFT. */
static const double MOSTLY_BUSY = 2.0 / 3, DRIFT = 0.04;

/* The share of the bytes, at each end, that may trickle in the pause. */
static const double TAIL = 0.03;

/* The share of a cycle's bytes that had passed at the edge of each bin. */
typedef struct {
    double *passed;
    size_t bins;
    double polls, bytes;
} progress;

typedef FT_LIST(progress) sample;

/* A counter's transfer starts with its poll, and may have moved at any time in it. */
static void spread_polls(const ft_link *link, ft_range span, double *bytes, size_t bins) {
    const double bins_a_second = (double)bins / (span.high - span.low);
    const ft_link_transfers polls = ft_transfers_between(link->data, span.low - link->resolution_s, span.high);
    FT_EACH (poll, polls) {
        const double from = (poll->start_s - span.low) * bins_a_second;
        const double width = fmax(link->resolution_s * bins_a_second, 1e-6);
        for (size_t i = (size_t)fmax(from, 0); i < bins && (double)i < from + width; i++)
            bytes[i] += poll->bytes * ft_overlap(from, from + width, (double)i, (double)i + 1) / width;
    }
}

/* A step's last byte is only known to lie in its poll, so a cycle is taken from the middle of one pause to the middle
 * of the next. */
static ft_range span_of(ft_step_spans steps, size_t i) {
    const ft_step_span *step = &steps.at[i];
    const double from_s = (step->start_s + step->active_s) / 2;
    const bool followed = i + 1 < steps.count && step[1].start_s <= step->end_s;
    return (ft_range){from_s, followed ? (step[1].start_s + step[1].active_s) / 2 : from_s + ft_step_time(step)};
}

static sample sample_of(ft_view view, ft_step_spans steps, double poll_s, ft_arena *scratch) {
    sample cycles = {0};
    const size_t count = ft_min(steps.count, MAX_SAMPLE);
    for (size_t k = 0; k < count; k++) {
        const ft_range span = span_of(steps, k * steps.count / count);
        if (!(span.high > span.low)) continue;
        progress p = {.polls = (span.high - span.low) / poll_s};
        p.bins = (size_t)fmin(ceil(BINS_A_POLL * p.polls), MAX_BINS);
        p.passed = FT_NEW(scratch, double, p.bins + 1);
        FT_EACH (link, view) spread_polls(*link, span, p.passed + 1, p.bins);
        for (size_t i = 0; i < p.bins; i++) p.passed[i + 1] += p.passed[i];
        p.bytes = p.passed[p.bins];
        if (!(p.bytes > 0)) continue;
        for (size_t i = 0; i <= p.bins; i++) p.passed[i] /= p.bytes;
        FT_PUSH(scratch, cycles, p);
    }
    return cycles;
}

/* The mean of the values between two quantiles. A single quantile would be rounded to a whole poll. */
static double mean_between(double *values, size_t count, double low, double high) {
    ft_sort(values, count);
    const double from = low * (double)count, to = high * (double)count;
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += values[i] * ft_overlap(from, to, (double)i, (double)i + 1);
    return sum / (to - from);
}

static double middle_mean(double *values, size_t count) { return mean_between(values, count, 0.2, 0.8); }

/* The time, in polls, at which a share of the cycle's bytes had passed. A negative share lies in the cycle before. */
static double polls_until(const progress *p, double share) {
    const double own = share - floor(share);
    const size_t i = ft_first_at_least(p->passed + 1, p->bins, sizeof(double), 0, own);
    const double bins = (double)i + (own - p->passed[i]) / (p->passed[i + 1] - p->passed[i]);
    return (floor(share) + bins / (double)p->bins) * p->polls;
}

/* Whether the traffic slows down equally at the ends of so many equal parts. Breaks lengthen some pauses, so the
 * slowest end is measured in the quicker cycles. */
static bool has_like_parts(sample cycles, size_t parts, double *room) {
    const double reach = 0.25 / (double)parts;
    double longest = 0, shortest = INFINITY;
    for (size_t part = 0; part < parts; part++) {
        const double end = (double)part / (double)parts;
        for (size_t i = 0; i < cycles.count; i++)
            room[i] = polls_until(&cycles.at[i], end + reach) - polls_until(&cycles.at[i], end - reach);
        longest = fmax(longest, mean_between(room, cycles.count, 0.1, 0.5));
        shortest = fmin(shortest, middle_mean(room, cycles.count));
    }
    return longest - shortest <= ALIKE_POLLS + ALIKE_SHARE * shortest;
}

static double polls_of(const progress *p) { return p->polls; }

/* The swing of the traffic between two times. The times and the result are in polls. */
static double swing_between(const progress *p, double from, double to) {
    const double bins_a_poll = (double)p->bins / p->polls;
    const size_t first = (size_t)(from * bins_a_poll), last = ft_min((size_t)ceil(to * bins_a_poll), p->bins);
    const double rate = (p->passed[last] - p->passed[first]) / (double)(last - first);
    double ahead = 0, behind = 0;
    for (size_t i = first; i <= last; i++) {
        const double lead = (p->passed[i] - p->passed[first]) / rate - (double)(i - first);
        ahead = ft_higher(ahead, lead), behind = ft_lower(behind, lead);
    }
    return (ahead - behind) / bins_a_poll;
}

static double swing_of(const progress *p) { return swing_between(p, 0, p->polls); }

/* The swing and the length of a cycle without the pauses at its ends. */
static double busy_swing_of(const progress *p) {
    return swing_between(p, polls_until(p, TAIL), polls_until(p, 1 - TAIL));
}
static double busy_polls_of(const progress *p) {
    return (polls_until(p, 1 - TAIL) - polls_until(p, TAIL)) / (1 - 2 * TAIL);
}

static double usual(sample cycles, double (*measure)(const progress *), double *room) {
    for (size_t i = 0; i < cycles.count; i++) room[i] = measure(&cycles.at[i]);
    return middle_mean(room, cycles.count);
}

/* A run of steps that the polls blur, and then a checkpoint or an evaluation, looks like one long step that sends at an
 * even rate for most of its time. A true step does that only at the line rate. */
static bool may_be_runs_and_breaks(sample cycles, double polls, double *room) {
    const double busy = usual(cycles, busy_polls_of, room) - 0.5; /* its first and last poll are partly idle */
    if (cycles.count < FEW_CYCLES && usual(cycles, swing_of, room) < polls / 2) return true;
    return busy > MOSTLY_BUSY * polls && usual(cycles, busy_swing_of, room) < 2 + DRIFT * busy;
}

static bool stands(sample cycles, bool at_line_rate, ft_arena *scratch) {
    if (!cycles.count) return false;
    double *room = FT_ROOM(scratch, double, cycles.count);
    for (size_t i = 0; i < cycles.count; i++) room[i] = cycles.at[i].bytes;
    if (!ft_near(ft_quantile(room, cycles.count, 0.2), ft_quantile(room, cycles.count, 0.8), UNEQUAL)) return false;
    const double polls = usual(cycles, polls_of, room), swing = usual(cycles, swing_of, room);
    if (swing < MIN_SWING_POLLS) return false;
    for (size_t parts = 2; parts <= MAX_PARTS && polls / (double)parts > swing / 2; parts++)
        if (has_like_parts(cycles, parts, room)) return false;
    return at_line_rate || !may_be_runs_and_breaks(cycles, polls, room);
}

/* Whether `share` of a full poll is a whole number of steps, if a few steps fill one. */
static bool is_whole_steps(double share) {
    enum { MAX_STEPS_A_POLL = 4 };
    for (int steps = 1; steps <= MAX_STEPS_A_POLL; steps++)
        if (fabs(share - round(share * steps) / steps) < 0.002) return true;
    return false;
}

/* Whether a port runs at its line rate, and dips once in each step. A poll at the line rate holds no pause, so no
 * shorter step can hide in it. But polls that each hold whole steps can look like a line rate by chance. Their dips
 * hold whole steps too, which rules them out. */
static bool dips_once_a_step(const ft_link *link, ft_step_spans steps, ft_arena *scratch) {
    const double least_full = 0.97 * ft_counter_ceiling(link) * link->resolution_s;
    if (!isfinite(least_full)) return false;
    const ft_link_transfers polls =
        ft_transfers_between(link->data, ft_step_from(steps.at), steps.at[steps.count - 1].until_s);
    FT_LIST(double) full = {0}, dips = {0};
    const ft_link_transfer *last = NULL;
    FT_EACH (poll, polls) {
        if (poll->bytes < least_full) continue;
        FT_PUSH(scratch, full, poll->bytes);
        if (last && poll->start_s - last->start_s > 1.5 * link->resolution_s)
            FT_PUSH(scratch, dips,
                    ft_bytes_before(link, (size_t)(poll - link->data.at)) -
                        ft_bytes_before(link, (size_t)(last + 1 - link->data.at)));
        last = poll;
    }
    if (!ft_near((double)dips.count, (double)steps.count, 0.25) || 2 * full.count < 3 * dips.count) return false;
    const double full_bytes = ft_median(full.at, full.count);
    size_t whole = 0;
    FT_EACH (bytes, dips) whole += is_whole_steps(*bytes / full_bytes);
    return 2 * whole < dips.count;
}

bool ft_polls_resolve(ft_view view, ft_step_spans steps, ft_arena *scratch) {
    const ft_link *link = ft_heaviest_link(view);
    if (link->resolution_s == 0 || !steps.count) return steps.count > 0;
    const void *mark = scratch->last;
    const bool resolved =
        dips_once_a_step(link, steps, scratch) ||
        stands(sample_of(view, steps, link->resolution_s, scratch), isfinite(ft_counter_ceiling(link)), scratch);
    ft_arena_release(scratch, mark);
    return resolved;
}

bool ft_may_be_runs_and_breaks(ft_view view, ft_step_spans steps, ft_arena *scratch) {
    const ft_link *link = ft_heaviest_link(view);
    if (isfinite(ft_counter_ceiling(link))) return false;
    const sample cycles = sample_of(view, steps, link->resolution_s, scratch);
    double *room = FT_ROOM(scratch, double, cycles.count);
    return !cycles.count || may_be_runs_and_breaks(cycles, usual(cycles, polls_of, room), room);
}
