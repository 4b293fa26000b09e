/* The attacker that reads the start-up burst. Replicas begin by broadcasting the whole model, frozen weights included.
 * That burst can stand far above noise that hides the steps. */
#include "leakage/score/battery.h"

#include "base/clock.h"
#include "base/stats.h"

enum { PARTS = 8, MAX_STEPS = 10000 };
static const double BUSY = 2;              /* times the usual rate, which a burst exceeds on the whole */
static const double STANDS_OUT = 4;        /* times the height of the largest burst in a usual part of the capture */
static const double MIN_STEP_SHARE = 0.25; /* a broadcast has half the bytes of an all-reduce; far less is none */

/* The bytes between the job's hosts, from a step before the first. The origin is the time within the trace. */
static ft_series bytes_between_members(const ft_subject *s, const ft_trace *trace, ft_arena *arena) {
    const bool *is_member = ft_members_in(trace, s->job, arena);
    const ft_transfers all = {ft_trace_transfers(trace), ft_trace_count(trace)};
    ft_vantage fabric = {FT_FABRIC, {FT_NEW(arena, const ft_transfer *, all.count), 0}};
    int64_t end_ns = 0;
    FT_EACH (t, all) {
        if (!is_member[t->src] || !is_member[t->dst]) continue;
        fabric.transfers.at[fabric.transfers.count++] = t;
        end_ns = ft_later(end_ns, t->end_ns);
    }
    if (fabric.transfers.count == 0) return (ft_series){0};
    const int64_t from_ns = fabric.transfers.at[0]->start_ns - ft_ns_of(s->period_s);
    const double length_s = fmin(ft_seconds_of(end_ns - from_ns), MAX_STEPS * s->period_s);
    const ft_wiretap tap = {.span = {from_ns, from_ns + ft_ns_of(length_s)}, .period_s = s->period_s};
    ft_series series = ft_wiretap_series(&tap, &fabric, FT_BYTES, arena);
    series.origin = ft_seconds_of(from_ns - ft_trace_totals(trace)->start_ns);
    return series;
}

typedef struct {
    size_t from, to;
    double height; /* its bytes above the bar */
} burst;

/* The run of bins with the most bytes above `bar`, by Kadane's algorithm. It may hold short lulls. */
static burst largest_burst(const ft_series *series, size_t from, size_t to, double bar) {
    burst best = {from, from, 0}, open = best;
    for (size_t bin = from; bin < to; bin++) {
        if (open.height <= 0) open = (burst){bin, bin, 0};
        open.height += series->value[bin] - bar;
        open.to = bin + 1;
        if (open.height > best.height) best = open;
    }
    return best;
}

typedef struct {
    double bytes; /* above the level between bursts */
    bool stands_out;
} reading;

/* Reads the largest burst before the bin `end`. */
static reading read_burst(const ft_series *series, size_t end, ft_arena *arena) {
    if (series->count == 0) return (reading){0};
    const size_t part = series->count / PARTS;
    double means[PARTS] = {0}, heights[PARTS];
    for (size_t bin = 0; bin < PARTS * part; bin++) means[bin / part] += series->value[bin] / (double)part;
    const double bar = BUSY * ft_median(means, PARTS);
    for (size_t i = 0; i < PARTS; i++) heights[i] = largest_burst(series, i * part, (i + 1) * part, bar).height;
    double *sorted = memcpy(FT_ROOM(arena, double, series->count), series->value, series->count * sizeof *sorted);
    const double level = ft_median(sorted, series->count);

    const burst found = largest_burst(series, 0, ft_min(end, series->count), bar);
    reading read = {0, found.height > STANDS_OUT * ft_median(heights, PARTS)};
    for (size_t bin = found.from; bin < found.to; bin++) read.bytes += series->value[bin] - level;
    return read;
}

/* The model's bytes are the burst's over the number of receivers, which is the same in both captures. */
ft_verdict ft_judge_startup(const ft_subject *s, const ft_trace *seen, ft_arena *arena) {
    enum { SMOOTHED_BINS = 3 };
    const ft_series before = bytes_between_members(s, s->trace, arena), after = bytes_between_members(s, seen, arena);
    if (before.count == 0) return FT_VERDICT_UNKNOWN;
    const double first_step_bin = fmax(0, (ft_job_step(s->job, 0)->start_s - before.origin) / before.width);
    const reading own = read_burst(&before, (size_t)first_step_bin + SMOOTHED_BINS, arena);
    if (own.bytes < MIN_STEP_SHARE * s->step_bytes) return FT_VERDICT_UNKNOWN;
    const reading read = read_burst(&after, after.count / 2, arena);
    return read.stands_out ? ft_closeness(read.bytes, own.bytes) : FT_VERDICT_HIDDEN;
}
