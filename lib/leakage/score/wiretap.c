/* Cuts a capture into the series that attackers read: for the fabric, and each pair, sender and receiver. */
#include "leakage/score/battery.h"

#include "base/clock.h"
#include "base/stats.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { BINS_IN_A_STEP = 24, MIN_BINS = 256, MAX_STEPS = 10000, HALVINGS = 2, SMALL_BYTES = 256 };

typedef struct {
    uint64_t key;
    const ft_transfer *transfer;
} keyed;

static int by_key(const void *left, const void *right) {
    const keyed *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->transfer > b->transfer) - (a->transfer < b->transfer);
}

static uint64_t key_of(const ft_transfer *t, ft_scope scope) {
    return scope == FT_PAIR ? ft_pair_key(t->src, t->dst) : scope == FT_SENDER ? t->src : t->dst;
}

static void add_busiest(ft_wiretap *tap, ft_transfers all, ft_scope scope, keyed *sorted, ft_arena *arena) {
    for (size_t i = 0; i < all.count; i++) sorted[i] = (keyed){key_of(&all.at[i], scope), &all.at[i]};
    qsort(sorted, all.count, sizeof *sorted, by_key);
    const ft_transfer **grouped = FT_NEW(arena, const ft_transfer *, all.count);
    FT_LIST(ft_vantage) groups = {0};
    FT_LIST(ft_ranked) loads = {0};
    for (size_t i = 0; i < all.count; i++) {
        if (i == 0 || sorted[i].key != sorted[i - 1].key) {
            FT_PUSH(arena, loads, (ft_ranked){0, (uint32_t)groups.count});
            FT_PUSH(arena, groups, (ft_vantage){scope, {grouped + i, 0}});
        }
        grouped[i] = sorted[i].transfer;
        groups.at[groups.count - 1].transfers.count++;
        loads.at[loads.count - 1].key += (double)grouped[i]->wire_bytes;
    }
    if (loads.count) ft_rank(loads.at, loads.count);
    for (size_t i = 0; i < ft_min(loads.count, FT_MAX_VANTAGES); i++)
        FT_PUSH(arena, tap->vantages, groups.at[loads.at[i].index]);
}

/* The span that the attackers see. Of a very long run, they see the middle. */
static ft_span_ns watched_span(ft_transfers all, double period_s) {
    ft_span_ns span = ft_busy_span_of(all.at, all.count);
    const double spare_ns = (double)(span.to_ns - span.from_ns) - 1e9 * MAX_STEPS * period_s;
    if (spare_ns > 0) span = (ft_span_ns){span.from_ns + llround(spare_ns / 2), span.to_ns - llround(spare_ns / 2)};
    if (span.to_ns <= span.from_ns) span.to_ns = span.from_ns + 1;
    return span;
}

/* The gap after which a pair's transfer starts a burst: half as long again as the usual gap between its packets. */
static double burst_gap_ns(const ft_vantage *pair, ft_arena *arena) {
    enum { MAX_SAMPLES = 1024 };
    const size_t spacing = pair->transfers.count / MAX_SAMPLES + 1;
    FT_LIST(double) gaps = {0};
    for (size_t i = 1; i < pair->transfers.count; i += spacing) {
        const ft_transfer *t = pair->transfers.at[i];
        FT_PUSH(arena, gaps,
                t->packets > 1 ? (double)(t->end_ns - t->start_ns) / (t->packets - 1)
                               : (double)(t->start_ns - pair->transfers.at[i - 1]->end_ns));
    }
    return gaps.count ? fmax(1.5 * ft_median(gaps.at, gaps.count), 1) : INFINITY;
}

/* A job's steps differ by far more than a timer's periods. The medians leave out the bursts that a late packet makes.
 */
static double clock_period_s(const ft_vantage *pair, ft_arena *arena) {
    enum { MIN_PERIODS = 3 };
    static const double TIMER_ERROR = 0.002; /* of the period */
    const double gap_ns = burst_gap_ns(pair, arena);
    FT_LIST(double) periods_ns = {0};
    int64_t burst_ns = pair->transfers.at[0]->start_ns, busy_ns = burst_ns;
    FT_EACH (item, pair->transfers) {
        const ft_transfer *t = *item;
        if ((double)(t->start_ns - busy_ns) > gap_ns) {
            FT_PUSH(arena, periods_ns, (double)(t->start_ns - burst_ns));
            burst_ns = t->start_ns;
        }
        if (t->end_ns > busy_ns) busy_ns = t->end_ns;
    }
    if (periods_ns.count < MIN_PERIODS) return 0;
    const double period_ns = ft_median(periods_ns.at, periods_ns.count);
    FT_EACH (each, periods_ns) *each = fabs(*each - period_ns);
    return ft_median(periods_ns.at, periods_ns.count) <= TIMER_ERROR * period_ns ? period_ns / 1e9 : 0;
}

ft_wiretap ft_wiretap_of(const ft_trace *trace, const ft_job *job, double period_s, ft_plans *plans, ft_arena *arena) {
    const bool *is_member = ft_members_in(trace, job, arena);
    const ft_transfers everyone = {ft_trace_transfers(trace), ft_trace_count(trace)};
    ft_transfer *own = FT_ROOM(arena, ft_transfer, everyone.count);
    ft_vantage fabric = {FT_FABRIC, {FT_NEW(arena, const ft_transfer *, everyone.count), 0}};
    FT_EACH (t, everyone) {
        if (!is_member[t->src] && !is_member[t->dst]) continue;
        own[fabric.transfers.count] = *t;
        fabric.transfers.at[fabric.transfers.count] = &own[fabric.transfers.count];
        fabric.transfers.count++;
    }
    const ft_transfers all = {own, fabric.transfers.count};
    ft_wiretap tap = {.span = watched_span(all, period_s), .period_s = period_s, .plans = plans};
    FT_PUSH(arena, tap.vantages, fabric);
    keyed *sorted = FT_ROOM(arena, keyed, all.count);
    for (ft_scope scope = FT_PAIR; scope < FT_SCOPE_COUNT; scope++) add_busiest(&tap, all, scope, sorted, arena);
    if (all.count) tap.clock_s = clock_period_s(&tap.vantages.at[1], arena);
    return tap;
}

/* Counts small packets. In a tunnel they are joined with data that goes the same way, so the count is the most
 * packets of the smallest size that explain the missing bytes. */
double ft_small_packets(const ft_transfer *t) {
    if (t->flags & FT_TRANSFER_CONTROL || t->largest_packet <= SMALL_BYTES) return t->packets;
    if (t->smallest_packet > SMALL_BYTES) return 0;
    const double missing_bytes = (double)t->packets * t->largest_packet - (double)t->wire_bytes;
    return floor(fmax(0, missing_bytes) / (t->largest_packet - t->smallest_packet));
}

static double amount_of(const ft_transfer *t, ft_counted unit) {
    switch (unit) {
    case FT_BYTES: return (double)t->wire_bytes;
    case FT_PACKETS: return t->packets;
    case FT_SMALL_PACKETS: return ft_small_packets(t);
    default: return fmax(0, (double)t->packets - t->full_packets - ft_small_packets(t));
    }
}

/* Adds a rate that starts at `at` bins, smoothed by a triangle that is two bins wide. The caller sums `slope`. */
static void add_edge(double *slope, double at, double rate) {
    const size_t bin = (size_t)at;
    const double late = at - (double)bin, head = (1 - late) * (1 - late) / 2, tail = late * late / 2;
    slope[bin] += rate * head;
    slope[bin + 1] += rate * (1 - head - tail);
    slope[bin + 2] += rate * tail;
}

/* A binomial low-pass filter, and every other value of it. The series is mirrored at its ends. */
static ft_series halve(const ft_series *fine, ft_arena *arena) {
    static const double TAPS[] = {1, 8, 28, 56, 70, 56, 28, 8, 1};
    const ptrdiff_t reach = FT_COUNT(TAPS) / 2, last = (ptrdiff_t)fine->count - 1;
    ft_series half = {FT_NEW(arena, double, fine->count / 2), fine->count / 2, fine->origin, 2 * fine->width};
    for (ptrdiff_t i = 0; i < (ptrdiff_t)half.count; i++)
        for (ptrdiff_t k = -reach; k <= reach; k++) {
            const ptrdiff_t at = labs(2 * i + k);
            half.value[i] += TAPS[k + reach] / 128 * fine->value[at > last ? 2 * last - at : at];
        }
    return half;
}

size_t ft_wiretap_bins(const ft_wiretap *tap) {
    size_t bins = MIN_BINS;
    while ((double)bins < BINS_IN_A_STEP * ft_seconds_of(tap->span.to_ns - tap->span.from_ns) / tap->period_s)
        bins *= 2;
    return bins;
}

/* Plain bins would alias a shaper's own clock into the range of steps. So the series is binned finer, and then
 * low-pass filtered. */
ft_series ft_wiretap_series(const ft_wiretap *tap, const ft_vantage *vantage, ft_counted unit, ft_arena *arena) {
    const double span_ns = (double)(tap->span.to_ns - tap->span.from_ns), narrowest = 1e-3;
    if (unit == FT_BURSTS && vantage->scope != FT_PAIR) return (ft_series){0};
    const double gap_ns = unit == FT_BURSTS ? burst_gap_ns(vantage, arena) : 0;
    int64_t busy_ns = tap->span.from_ns;
    const size_t bins = ft_wiretap_bins(tap) << HALVINGS;
    const double bins_each_ns = (double)(bins + 1) / span_ns;
    double *slope = NULL;
    FT_EACH (item, vantage->transfers) {
        const ft_transfer *t = *item;
        const double amount = unit == FT_BURSTS ? (double)(t->start_ns - busy_ns) > gap_ns : amount_of(t, unit);
        if (t->end_ns > busy_ns) busy_ns = t->end_ns;
        if (amount == 0) continue;
        /* Each packet stands for the time until the next, so that an even stream is level however it is cut up. */
        const double stretch = t->packets > 1 ? t->packets / (t->packets - 1.0) : 1;
        const double from = (double)(t->start_ns - tap->span.from_ns) * bins_each_ns;
        const double length = ft_higher(stretch * (double)(t->end_ns - t->start_ns) * bins_each_ns, narrowest);
        if (from + length <= 0 || from >= (double)bins + 1) continue;
        if (!slope) slope = FT_NEW(arena, double, bins + 4);
        add_edge(slope, ft_higher(from, 0), amount / length);
        add_edge(slope, ft_lower(from + length, (double)bins + 1), -amount / length);
    }
    if (!slope) return (ft_series){0};
    for (size_t i = 1; i <= bins; i++) slope[i] += slope[i - 1];
    ft_series series = {slope + 1, bins, 0, 1e-9 / bins_each_ns}; /* the first bin lies half outside the span */
    for (int i = 0; i < HALVINGS; i++) series = halve(&series, arena);
    return series;
}
