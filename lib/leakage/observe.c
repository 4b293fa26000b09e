/* Cuts windows out of a trace, and reduces them to counters or to a co-tenant's delays. */
#include "leakage/observe.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/stats.h"
#include "leakage/cotenant.h"

#include <stdlib.h>

enum { MAX_READINGS = 20000000 };

typedef struct {
    const ft_trace *trace;
    ft_span_ns window;
    int64_t interval_ns;
    bool analyses, per_port;
    double *row;
} window_request;

ft_span_ns ft_busy_span_of(const ft_transfer *t, size_t count) {
    double total = 0, passed = 0;
    for (size_t i = 0; i < count; i++) total += (double)t[i].wire_bytes;
    ft_span_ns span = {0};
    for (size_t i = 0; i < count && passed < 0.99 * total; passed += (double)t[i++].wire_bytes) {
        if (passed <= 0.01 * total) span.from_ns = t[i].start_ns;
        if (t[i].end_ns > span.to_ns) span.to_ns = t[i].end_ns;
    }
    return span;
}

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

/* The part of `amount` that arrives before a time. Packets are evenly spaced from the first to the last, and arrive
 * whole. Spreading n packets smoothly over their n - 1 gaps would give a rate that reveals the transfer's length. */
static uint64_t before(const ft_transfer *t, uint64_t amount, int64_t time_ns) {
    if (time_ns <= t->start_ns) return 0;
    if (time_ns > t->end_ns) return amount;
    const double share = (double)(time_ns - t->start_ns) / (double)(t->end_ns - t->start_ns);
    if (t->packets < 2) return (uint64_t)((double)amount * share);
    const uint64_t arrived = (uint64_t)ceil(share * (t->packets - 1));
    return amount / t->packets * arrived + amount % t->packets * arrived / t->packets;
}

static uint64_t within(const ft_transfer *t, uint64_t amount, ft_span_ns span) {
    return before(t, amount, span.to_ns) - before(t, amount, span.from_ns);
}

/* The part of a transfer inside the window, with nothing left but what the wire shows. */
static ft_transfer clip_to_window(const ft_transfer *t, ft_span_ns window) {
    return (ft_transfer){.start_ns = clamp(t->start_ns, window.from_ns, window.to_ns) - window.from_ns,
                         .end_ns = clamp(t->end_ns, window.from_ns, window.to_ns) - window.from_ns,
                         .wire_bytes = within(t, t->wire_bytes, window),
                         .src = t->src,
                         .dst = t->dst,
                         .packets = (uint32_t)within(t, t->packets, window),
                         .samples = (uint32_t)within(t, t->samples, window),
                         .full_packets = (uint32_t)within(t, t->full_packets, window),
                         .largest_packet = t->largest_packet,
                         .smallest_packet = t->smallest_packet,
                         .flags = t->flags | FT_TRANSFER_PADDED};
}

static ft_window_view see_packets(const window_request *w, ft_arena *scratch) {
    ft_window_view view = {.length_ns = w->window.to_ns - w->window.from_ns};
    uint32_t *alias = FT_NEW(scratch, uint32_t, ft_trace_host_count(w->trace)); /* from 1, by first appearance */
    const ft_transfer *all = ft_trace_transfers(w->trace), *end = all + ft_trace_count(w->trace);
    for (const ft_transfer *t = all; t < end && t->start_ns < w->window.to_ns; t++) {
        if (t->end_ns < w->window.from_ns) continue;
        ft_transfer seen = clip_to_window(t, w->window);
        if (seen.wire_bytes == 0) continue;
        if (!alias[t->src]) alias[t->src] = ++view.hosts;
        if (!alias[t->dst]) alias[t->dst] = ++view.hosts;
        seen.src = alias[t->src] - 1;
        seen.dst = alias[t->dst] - 1;
        FT_PUSH(scratch, view.transfers, seen);
    }
    return view;
}

/* Splits each transfer into a leg to a switch and a leg from it, so that no counter has both of its hosts. */
static void hide_peers(ft_window_view *view, ft_arena *scratch) {
    const uint32_t fabric = view->hosts++;
    const size_t count = view->transfers.count;
    for (size_t i = 0; i < count; i++) {
        ft_transfer received = view->transfers.at[i];
        received.src = view->transfers.at[i].dst = fabric;
        FT_PUSH(scratch, view->transfers, received);
    }
}

static int by_start_and_link(const void *left, const void *right) {
    const ft_transfer *a = left, *b = right;
    if (a->start_ns != b->start_ns) return a->start_ns < b->start_ns ? -1 : 1;
    if (a->src != b->src) return a->src < b->src ? -1 : 1;
    return (a->dst > b->dst) - (a->dst < b->dst);
}

/* One byte counter for each ordered pair of hosts. A reading that did not change is left out. */
static ft_status see_counters(ft_window_view *view, int64_t interval_ns, ft_arena *scratch, ft_error *err) {
    size_t count = 0;
    FT_EACH (t, view->transfers) count += (size_t)(t->end_ns / interval_ns - t->start_ns / interval_ns + 1);
    if (count > view->transfers.count + MAX_READINGS)
        return ft_fail(err, FT_ERR_LIMIT,
                       "one window would hold over 20 million counter readings; read them less often");
    ft_transfer *parts = FT_NEW(scratch, ft_transfer, count), *part = parts;
    FT_EACH (t, view->transfers)
        for (int64_t from_ns = t->start_ns - t->start_ns % interval_ns; from_ns <= t->end_ns; from_ns += interval_ns) {
            const ft_span_ns span = {from_ns, clamp(from_ns + interval_ns, 0, view->length_ns)};
            *part = (ft_transfer){.start_ns = span.from_ns,
                                  .end_ns = span.to_ns,
                                  .wire_bytes = within(t, t->wire_bytes, span),
                                  .src = t->src,
                                  .dst = t->dst,
                                  .flags = FT_TRANSFER_COUNTER | FT_TRANSFER_PADDED};
            part += part->wire_bytes > 0;
        }
    qsort(parts, (size_t)(part - parts), sizeof *parts, by_start_and_link);
    count = 0;
    for (const ft_transfer *p = parts; p < part; p++) {
        if (count > 0 && by_start_and_link(p, &parts[count - 1]) == 0)
            parts[count - 1].wire_bytes += p->wire_bytes;
        else
            parts[count++] = *p;
    }
    view->transfers.at = parts;
    view->transfers.count = count;
    return FT_OK;
}

static ft_status extract_view(const ft_window_view *view, bool analyses, double *row, ft_arena *scratch,
                              ft_error *err) {
    for (size_t i = 0; i < FT_FEATURE_COUNT; i++) row[i] = NAN;
    ft_extract_features(view, row, scratch);
    return analyses ? ft_extract_inferences(view, row, err) : FT_OK;
}

static ft_status observe_window(void *context, ft_arena *scratch, ft_error *err) {
    const window_request *w = context;
    ft_window_view view = see_packets(w, scratch);
    if (w->interval_ns && w->per_port) hide_peers(&view, scratch);
    if (w->interval_ns) FT_TRY(see_counters(&view, w->interval_ns, scratch, err));
    return extract_view(&view, w->analyses, w->row, scratch, err);
}

/* Windows start at even intervals over the middle half of their possible starts. If the run is shorter than a
 * window, the window is centred on it. */
static ft_span_ns place_window(ft_span_ns busy, ft_observer observer, size_t index) {
    const int64_t length_ns = ft_ns_of(observer.window_s), room_ns = busy.to_ns - busy.from_ns - length_ns;
    const double share = room_ns > 0 ? 0.25 + 0.5 * ((double)index + 0.5) / (double)observer.windows : 0.5;
    const int64_t from_ns = busy.from_ns + llround(share * (double)room_ns);
    return (ft_span_ns){from_ns, from_ns + length_ns};
}

static ft_span_ns whole_run(const ft_trace *trace, int64_t interval_ns) {
    const ft_transfer *t = ft_trace_transfers(trace);
    ft_span_ns span = {ft_trace_count(trace) ? t[0].start_ns : 0, 1};
    for (size_t i = 0; i < ft_trace_count(trace); i++)
        if (t[i].end_ns >= span.to_ns) span.to_ns = t[i].end_ns + 1;
    if (interval_ns)
        span.to_ns += interval_ns - 1 - (span.to_ns - span.from_ns - 1) % interval_ns; /* the next reading */
    return span;
}

ft_status ft_observe(const ft_trace *trace, ft_observer observer, double *rows, ft_error *err) {
    const ft_span_ns busy = ft_busy_span(trace);
    window_request w = {.trace = trace,
                        .interval_ns = ft_ns_of(observer.interval_s),
                        .analyses = observer.analyses,
                        .per_port = observer.per_port};
    for (size_t i = 0; i < observer.windows; i++) {
        w.window = observer.window_s > 0 ? place_window(busy, observer, i) : whole_run(trace, w.interval_ns);
        w.row = rows + i * FT_FEATURE_COUNT;
        FT_TRY(ft_with_scratch(observe_window, &w, err));
    }
    return FT_OK;
}

typedef struct {
    const ft_trace *trace;
    ft_observer observer;
    ft_cotenant tenant;
    double *rows;
} cotenant_request;

static ft_status observe_delays(void *context, ft_arena *scratch, ft_error *err) {
    const cotenant_request *t = context;
    const ft_observer o = t->observer;
    const int64_t interval_ns = ft_ns_of(o.interval_s);
    const ft_span_ns busy = ft_busy_span(t->trace);
    ft_shared_link link;
    FT_TRY(ft_share_link(t->trace, t->tenant.link_bits_each_s, &link, scratch, err));
    const struct ft_arena_piece *mark = scratch->last;
    for (size_t i = 0; i < o.windows; i++) {
        const ft_span_ns window = o.window_s > 0 ? place_window(busy, o, i) : whole_run(t->trace, interval_ns);
        if ((window.to_ns - window.from_ns) / interval_ns > MAX_READINGS)
            return ft_fail(err, FT_ERR_LIMIT, "one window would hold over 20 million bursts; send them less often");
        ft_window_view view =
            ft_sample_delays(&link, window, interval_ns, ft_random_fork(t->tenant.seed, i).state, scratch);
        if (o.window_s == 0) ft_trim_to_delays(&view);
        FT_TRY(extract_view(&view, o.analyses, t->rows + i * FT_FEATURE_COUNT, scratch, err));
        ft_arena_release(scratch, mark);
    }
    return FT_OK;
}

ft_status ft_observe_delays(const ft_trace *trace, ft_observer observer, ft_cotenant tenant, double *rows,
                            ft_error *err) {
    return ft_with_scratch(observe_delays, &(cotenant_request){trace, observer, tenant, rows}, err);
}
