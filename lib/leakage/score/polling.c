/* How coarse the polling of port counters must be before the undefended job's steps no longer show.
 *
 * The job's steps are drawn at random for as long as some hundred polls take. Polls that are faster than the step show
 * its rhythm, and slightly slower ones an alias of it. Far slower ones can still show the step: a poll that falls into
 * a pause sees a whole number of steps, so the increments of an exact counter cluster at multiples of one step's bytes.
 * Their mean rate then gives the step time. */
#include "leakage/score/battery.h"

#include "base/clock.h"
#include "base/random.h"

#include <complex.h>

enum {
    POLLS = 240,
    MIN_STEPS = 40,
    ALIAS_POLLS = 1000,
    MAX_ALIASED_STEPS = 10,
    MAX_STEPS_IN_A_POLL = 4000,
    MAX_POLLS_IN_A_STEP = 100,
    MAX_PORTS = 4
};
enum { OVERSAMPLING = 16, MAX_MULTIPLES = 500 };
static const double INTERVALS_S[] = {0.01, 0.1, 1, 5, 15, 30, 60, 300}; /* each divides the next */
static const double RHYTHM_POLLS = 2.5;   /* in a step, for its rhythm to be told from an alias */
static const double SMALLEST_UNIT = 0.02; /* of a step's bytes: a layer or a micro-batch can be the unit too */
static const double CHANCE = 0.001;       /* that increments without a unit seem to have one */

/* One direction of a host's port. */
typedef struct {
    uint32_t host;
    bool receives;
    double *step_bytes; /* by step */
    double mean_bytes;
} counter;

static bool counts(const counter *c, const ft_transfer *t) { return (c->receives ? t->dst : t->src) == c->host; }

/* The busiest counters, as an attacker would choose. */
static size_t list_counters(const ft_subject *s, counter counters[MAX_PORTS], ft_arena *arena) {
    const size_t count = 2 * (size_t)ft_trace_host_count(s->trace), steps = s->job->step_count;
    ft_ranked *loads = FT_NEW(arena, ft_ranked, count);
    for (uint32_t i = 0; i < count; i++) loads[i].index = i;
    for (size_t step = 0; step < steps; step++)
        FT_EACH (t, s->coarse_steps[step]) {
            loads[2 * (size_t)t->src].key += (double)t->wire_bytes;
            loads[2 * (size_t)t->dst + 1].key += (double)t->wire_bytes;
        }
    ft_rank(loads, count);
    size_t kept = 0;
    for (; kept < ft_min(count, MAX_PORTS) && loads[kept].key > 0; kept++) {
        counter *c = &counters[kept];
        *c = (counter){loads[kept].index / 2, loads[kept].index % 2, FT_NEW(arena, double, steps),
                       loads[kept].key / (double)steps};
        for (size_t step = 0; step < steps; step++)
            FT_EACH (t, s->coarse_steps[step]) c->step_bytes[step] += counts(c, t) ? (double)t->wire_bytes : 0;
    }
    return kept;
}

static double bytes_within(const ft_subject *s, const counter *c, size_t step, double elapsed_s) {
    const int64_t now_ns =
        ft_trace_totals(s->trace)->start_ns + ft_ns_of(ft_job_step(s->job, step)->start_s + elapsed_s);
    double bytes = 0;
    FT_EACH (t, s->coarse_steps[step])
        if (counts(c, t) && t->start_ns < now_ns)
            bytes +=
                (double)t->wire_bytes * fmin(1, (double)(now_ns - t->start_ns) / (double)(t->end_ns - t->start_ns));
    return bytes;
}

/* The counter's increment in each poll. */
static ft_series poll_counter(const ft_subject *s, const counter *c, double interval_s, uint64_t seed,
                              ft_arena *arena) {
    const size_t polls = interval_s > MAX_ALIASED_STEPS * s->period_s
                             ? POLLS
                             : ft_max(ALIAS_POLLS, (size_t)(MIN_STEPS * s->period_s / interval_s));
    const ft_series increments = {FT_NEW(arena, double, polls), polls, 0, interval_s};
    ft_random random = {seed};
    double start_s = 0, total = 0, last_reading = 0;
    for (size_t poll = 0; poll < polls;) {
        const size_t drawn = ft_random_below(&random, s->job->step_count);
        const ft_step *step = ft_job_step(s->job, drawn);
        const double end_s = start_s + step->end_s - step->start_s;
        for (; poll < polls && (double)(poll + 1) * interval_s < end_s; poll++) {
            const double reading = total + bytes_within(s, c, drawn, (double)(poll + 1) * interval_s - start_s);
            increments.value[poll] = reading - last_reading;
            last_reading = reading;
        }
        total += c->step_bytes[drawn];
        start_s = end_s;
    }
    return increments;
}

/* Recovered if a rhythm of this period stands out unprompted, and blurred if a fainter one is there. */
static ft_verdict find_period(const ft_series *increments, double period_s, ft_arena *arena) {
    ft_vantage port = {FT_SENDER, {FT_NEW(arena, const ft_transfer *, increments->count), increments->count}};
    ft_transfer *readings = FT_NEW(arena, ft_transfer, increments->count);
    const int64_t interval_ns = ft_ns_of(increments->width);
    for (size_t i = 0; i < increments->count; i++) {
        readings[i] = (ft_transfer){.start_ns = (int64_t)i * interval_ns,
                                    .end_ns = (int64_t)(i + 1) * interval_ns,
                                    .wire_bytes = (uint64_t)fmax(0, increments->value[i])};
        port.transfers.at[i] = &readings[i];
    }
    const ft_wiretap tap = {{&port, 1}, {0, (int64_t)increments->count * interval_ns}, .period_s = period_s};
    const ft_rhythms rhythms = ft_find_rhythms(&tap, (ft_range){period_s / 2, 2 * period_s}, period_s, false, arena);
    ft_verdict verdict = FT_VERDICT_HIDDEN;
    FT_EACH (rhythm, rhythms) {
        if (ft_closeness(rhythm->period_s, period_s) != FT_VERDICT_RECOVERED) continue;
        if (rhythm->unprompted) return FT_VERDICT_RECOVERED;
        verdict = FT_VERDICT_BLURRED;
    }
    return verdict;
}

/* An alias leaves the attacker a short list of periods to choose from. */
static ft_verdict find_alias(const ft_series *increments, double period_s, ft_arena *arena) {
    const double steps = increments->width / period_s, alias_s = increments->width / fabs(steps - round(steps));
    if (steps > MAX_ALIASED_STEPS || alias_s > (double)increments->count * increments->width) return FT_VERDICT_HIDDEN;
    return find_period(increments, alias_s, arena) == FT_VERDICT_HIDDEN ? FT_VERDICT_HIDDEN : FT_VERDICT_BLURRED;
}

/* Rayleigh's test of the increments modulo a unit. A unit that is larger than their spread fits trivially, so the
 * attacker looks at how far the statistic rises again after it has fallen. It takes the largest unit with a clear rise.
 */
static ft_verdict attack_multiples(const counter *c, const ft_series *increments, ft_arena *arena) {
    double low = INFINITY, high = 0;
    for (size_t i = 0; i < increments->count; i++)
        low = fmin(low, increments->value[i]), high = fmax(high, increments->value[i]);
    const double largest = OVERSAMPLING * (high - low);
    const size_t tries = (size_t)fmin(largest / (SMALLEST_UNIT * c->mean_bytes), OVERSAMPLING * MAX_MULTIPLES);
    const double bar = sqrt(log((double)(MAX_PORTS * (tries + 1)) / CHANCE));
    /* Try k has the unit `largest` / k, so each increment's phase advances by the same angle from try to try. */
    double complex *advance = FT_NEW(arena, double complex, increments->count);
    for (size_t i = 0; i < increments->count && tries; i++)
        advance[i] = cexp(2 * M_PI * I * increments->value[i] / largest);
    double complex *phase = FT_COPY(arena, advance, increments->count);
    double trough = INFINITY, peak = 0, unit = NAN;
    for (size_t k = 1; k <= tries; k++) {
        double complex sum = 0;
        for (size_t i = 0; i < increments->count; i++) {
            sum += phase[i];
            phase[i] *= advance[i];
        }
        const double strength = cabs(sum) / sqrt((double)increments->count);
        if (strength < peak) break;
        trough = fmin(trough, strength);
        if (strength - trough >= bar) peak = strength, unit = largest / (double)k;
    }
    if (isnan(unit)) return FT_VERDICT_HIDDEN;
    return ft_closeness(unit, c->mean_bytes) == FT_VERDICT_RECOVERED ? FT_VERDICT_RECOVERED : FT_VERDICT_BLURRED;
}

static void keep_worst(ft_poll_verdict *poll, ft_verdict verdict, const char *attacker) {
    if (verdict < poll->steps) *poll = (ft_poll_verdict){poll->interval_s, verdict, attacker};
}

void ft_judge_polling(ft_score *score) {
    const ft_subject *s = &score->stand_in;
    ft_arena *arena = &score->arena;
    counter counters[MAX_PORTS];
    const size_t count = list_counters(s, counters, arena);
    for (const double *interval_s = INTERVALS_S; interval_s < INTERVALS_S + FT_COUNT(INTERVALS_S); interval_s++) {
        const double polls_in_a_step = s->period_s / *interval_s;
        if (polls_in_a_step > MAX_POLLS_IN_A_STEP || polls_in_a_step * MAX_STEPS_IN_A_POLL < 1) continue;
        ft_poll_verdict poll = {*interval_s, FT_VERDICT_HIDDEN, NULL};
        const struct ft_arena_piece *mark = arena->last;
        for (const counter *c = counters; c < counters + count && poll.steps != FT_VERDICT_RECOVERED; c++) {
            const ft_series increments = poll_counter(s, c, *interval_s, score->options.seed, arena);
            if (polls_in_a_step >= RHYTHM_POLLS)
                keep_worst(&poll, find_period(&increments, s->period_s, arena), "the rhythm of a counter");
            else
                keep_worst(&poll, find_alias(&increments, s->period_s, arena), "an alias of the rhythm");
            keep_worst(&poll, attack_multiples(c, &increments, arena), "increments that are multiples of one amount");
        }
        ft_arena_release(arena, mark);
        FT_PUSH(arena, score->polls, poll);
    }
    /* An attacker can leave readings out, so it learns all that slower polls would show. */
    for (size_t i = score->polls.count; i-- > 1;)
        keep_worst(&score->polls.at[i - 1], score->polls.at[i].steps, score->polls.at[i].attacker);
}

double ft_hidden_from_s(const ft_score *score) {
    double from_s = NAN;
    for (size_t i = score->polls.count; i-- > 0 && score->polls.at[i].steps == FT_VERDICT_HIDDEN;)
        from_s = score->polls.at[i].interval_s;
    return from_s;
}
