#include "leakage/cotenant.h"

#include "base/random.h"
#include "base/stats.h"
#include "base/units.h"

#include <stdlib.h>

static const double LOAD = 0.05; /* the tenant sends at the link's rate for this share of each interval */
static const double NOISE_NS = 1000, NOTICED_NS = 5 * NOISE_NS;

static uint32_t busiest_sender(const ft_trace *trace, double *bytes, ft_arena *arena) {
    double *sent = FT_NEW(arena, double, ft_trace_host_count(trace) + 1);
    uint32_t busiest = 0;
    for (const ft_transfer *t = ft_trace_transfers(trace), *end = t + ft_trace_count(trace); t < end; t++)
        if ((sent[t->src] += (double)t->wire_bytes) > sent[busiest]) busiest = t->src;
    *bytes = sent[busiest];
    return busiest;
}

/* The time that a transfer occupies the link. Its end is the start of its last packet, so that packet adds one more
 * gap. A transfer without a duration goes at the link's rate. */
static double sending_ns(const ft_transfer *t, double bytes_each_ns) {
    const double span_ns = (double)(t->end_ns - t->start_ns);
    if (span_ns == 0) return fmax((double)t->wire_bytes / bytes_each_ns, 1);
    return t->packets > 1 ? span_ns * t->packets / (t->packets - 1) : span_ns;
}

static int by_time(const void *left, const void *right) {
    const ft_rate_change *a = left, *b = right;
    if (a->time_ns != b->time_ns) return a->time_ns < b->time_ns ? -1 : 1;
    return (a->bytes_each_ns > b->bytes_each_ns) - (a->bytes_each_ns < b->bytes_each_ns);
}

ft_status ft_share_link(const ft_trace *trace, double link_bits_each_s, ft_shared_link *link, ft_arena *arena,
                        ft_error *err) {
    *link = (ft_shared_link){.bytes_each_ns = link_bits_each_s / 8e9};
    double bytes, last_ns = 0;
    const uint32_t sender = busiest_sender(trace, &bytes, arena);
    for (const ft_transfer *t = ft_trace_transfers(trace), *end = t + ft_trace_count(trace); t < end; t++) {
        if (t->src != sender) continue;
        if (link->changes.count == 0) link->origin_ns = t->start_ns;
        const double from_ns = (double)(t->start_ns - link->origin_ns), length_ns = sending_ns(t, link->bytes_each_ns);
        FT_PUSH(arena, link->changes, (ft_rate_change){from_ns, (double)t->wire_bytes / length_ns});
        FT_PUSH(arena, link->changes, (ft_rate_change){from_ns + length_ns, -(double)t->wire_bytes / length_ns});
        last_ns = fmax(last_ns, from_ns + length_ns);
    }
    if (link->changes.count == 0) return FT_OK;
    qsort(link->changes.at, link->changes.count, sizeof *link->changes.at, by_time);
    if (bytes <= (1 - LOAD) * link->bytes_each_ns * last_ns) return FT_OK;
    return ft_fail(err, FT_ERR_ARGUMENT,
                   "a host sends %s on average, which leaves a co-tenant less than %.0f%% of a link of %s; raise "
                   "--link-rate",
                   ft_show_bitrate(8e9 * bytes / last_ns).text, 100 * LOAD, ft_show_bitrate(link_bits_each_s).text);
}

typedef struct {
    const ft_shared_link *link;
    size_t next; /* of its changes */
    double now_ns, offered_each_ns, queued_bytes;
} queue;

/* Lindley's recursion. `drained_each_ns` is what the tenant's own sending leaves of the link's rate. */
static void advance(queue *q, double until_ns, double drained_each_ns) {
    while (q->now_ns < until_ns) {
        const bool changes = q->next < q->link->changes.count && q->link->changes.at[q->next].time_ns <= until_ns;
        const double stop_ns = changes ? q->link->changes.at[q->next].time_ns : until_ns;
        q->queued_bytes =
            ft_higher(q->queued_bytes + (q->offered_each_ns - drained_each_ns) * (stop_ns - q->now_ns), 0);
        q->now_ns = stop_ns;
        if (changes) q->offered_each_ns += q->link->changes.at[q->next++].bytes_each_ns;
    }
}

ft_window_view ft_sample_delays(const ft_shared_link *link, ft_span_ns window, int64_t interval_ns, uint64_t seed,
                                ft_arena *arena) {
    ft_window_view view = {.length_ns = window.to_ns - window.from_ns, .hosts = 2};
    const double start_ns = (double)(window.from_ns - link->origin_ns);
    queue q = {.link = link, .now_ns = fmin(start_ns, 0)};
    ft_random random = {seed};
    for (int64_t at_ns = 0; at_ns + interval_ns <= view.length_ns; at_ns += interval_ns) {
        advance(&q, start_ns + (double)at_ns, link->bytes_each_ns);
        advance(&q, start_ns + (double)at_ns + LOAD * (double)interval_ns, 0);
        const double delay_ns = q.queued_bytes / link->bytes_each_ns + NOISE_NS * ft_random_normal(&random);
        if (delay_ns < NOTICED_NS) continue;
        FT_PUSH(arena, view.transfers,
                (ft_transfer){.start_ns = at_ns,
                              .end_ns = at_ns + interval_ns,
                              .wire_bytes = (uint64_t)fmin(ceil(delay_ns * link->bytes_each_ns / LOAD), 1e12),
                              .dst = 1,
                              .flags = FT_TRANSFER_COUNTER | FT_TRANSFER_PADDED});
    }
    return view;
}

void ft_trim_to_delays(ft_window_view *view) {
    if (view->transfers.count == 0) return;
    const int64_t first_ns = view->transfers.at[0].start_ns;
    FT_EACH (t, view->transfers) {
        t->start_ns -= first_ns;
        view->length_ns = t->end_ns -= first_ns;
    }
}
