#include "output/selection.h"

#include "base/clock.h"
#include "trace/trace.h"

static const double SHORTEST_SPAN_S = 1e-6;

static double seconds_in(const ft_trace *trace, int64_t time_ns) {
    return (double)((uint64_t)time_ns - (uint64_t)ft_trace_totals(trace)->start_ns) / 1e9;
}

ft_link_transfer ft_selection_transfer(const ft_selection *selection, const ft_transfer *t) {
    return (ft_link_transfer){seconds_in(selection->trace, t->start_ns), seconds_in(selection->trace, t->end_ns),
                              (double)t->wire_bytes};
}

ft_selection ft_selection_of(const ft_trace *trace, const ft_job *job, ft_arena *arena) {
    bool *is_member = FT_NEW(arena, bool, ft_trace_host_count(trace));
    for (uint32_t host = 0; !job && host < ft_trace_host_count(trace); host++) is_member[host] = true;
    for (size_t i = 0; job && i < job->host_count; i++) {
        const uint32_t host = ft_trace_find_host(trace, job->hosts[i]);
        if (host != FT_NONE) is_member[host] = true;
    }
    ft_selection selection = {trace, job, is_member, .count_on_page = 1,
                              .to_s = fmax(seconds_in(trace, ft_trace_totals(trace)->end_ns), SHORTEST_SPAN_S)};
    const ft_selection_transfers all = {ft_trace_transfers(trace), ft_trace_count(trace)};
    uint64_t longest_ns = 0;
    FT_EACH (t, all) {
        const uint64_t length_ns = (uint64_t)t->end_ns - (uint64_t)t->start_ns;
        if (length_ns > longest_ns && (is_member[t->src] || is_member[t->dst])) longest_ns = length_ns;
    }
    selection.longest_s = ft_seconds_of((int64_t)longest_ns);
    return selection;
}

/* The time span matters because two jobs can run on the same hosts one after the other. */
ft_selection ft_selection_of_run(const ft_trace *trace, const ft_job *job, ft_arena *arena) {
    ft_selection selection = ft_selection_of(trace, job, arena);
    double from_s = INFINITY, to_s = -INFINITY;
    const ft_phase *phase;
    for (size_t i = 0; job && (phase = ft_job_phase(job, i)); i++)
        from_s = fmin(from_s, phase->start_s), to_s = fmax(to_s, phase->end_s);
    if (to_s - from_s >= SHORTEST_SPAN_S) selection.from_s = from_s, selection.to_s = to_s;
    return selection;
}

static size_t count_up_to(const ft_trace *trace, double time_s) {
    const ft_transfer *all = ft_trace_transfers(trace);
    size_t low = 0;
    for (size_t high = ft_trace_count(trace); low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (seconds_in(trace, all[middle].start_ns) <= time_s)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

ft_selection_transfers ft_selection_between(const ft_selection *selection, double from_s, double to_s) {
    const size_t first = count_up_to(selection->trace, from_s - selection->longest_s - SHORTEST_SPAN_S),
                 end = count_up_to(selection->trace, to_s);
    return first < end ? (ft_selection_transfers){ft_trace_transfers(selection->trace) + first, end - first}
                       : (ft_selection_transfers){0};
}

/* Ports name no peers, so all that the members' ports sent counts. */
static void add_ports(const ft_selection *selection, const ft_bins *sums, ft_arena *arena) {
    const ft_trace *trace = selection->trace;
    FT_EACH (port, trace->ports) {
        if (!selection->is_member[ft_trace_find_host(trace, port->host)]) continue;
        const void *mark = arena->last;
        const ft_points polls =
            ft_points_unpack(&port->bytes[port->bytes[FT_PORT_TX].count ? FT_PORT_TX : FT_PORT_RX], arena);
        FT_EACH (p, polls)
            if (p->value != FT_UNKNOWN_BYTES)
                ft_bins_add(sums, (ft_link_transfer){seconds_in(trace, p[-1].time_ns), seconds_in(trace, p->time_ns),
                                                     (double)p->value});
        ft_arena_release(arena, mark);
    }
}

ft_series ft_selection_bytes(const ft_selection *selection, ft_transfer_scope scope, double from_s, double to_s,
                             size_t bins, ft_arena *arena) {
    const ft_bins sums = ft_bins_new(from_s, to_s, bins, arena);
    const ft_selection_transfers near = ft_selection_between(selection, from_s, to_s);
    FT_EACH (t, near) {
        const bool sends = selection->is_member[t->src], receives = selection->is_member[t->dst];
        if (scope == FT_WITHIN ? sends && receives : scope == FT_SENT ? sends : sends != receives)
            ft_bins_add(&sums, ft_selection_transfer(selection, t));
    }
    if (scope != FT_WITH_OTHERS && !ft_trace_count(selection->trace)) add_ports(selection, &sums, arena);
    return ft_bins_finish(&sums);
}

ft_bins ft_bins_new(double from_s, double to_s, size_t count, ft_arena *arena) {
    const double width = fmax(to_s - from_s, SHORTEST_SPAN_S) / (double)count;
    return (ft_bins){{FT_NEW(arena, double, count), count, from_s, width}, FT_NEW(arena, double, count)};
}

void ft_bins_add(const ft_bins *bins, ft_link_transfer transfer) {
    const ft_series *s = &bins->series;
    const double count = (double)s->count, start = (transfer.start_s - s->origin) / s->width,
                 end = (transfer.end_s - s->origin) / s->width, from = fmax(start, 0), to = fmin(end, count);
    if (from > to + 1e-6) return; /* rounding must not lose the last packet */
    const size_t head = (size_t)fmin(from, count - 1), tail = (size_t)fmin(fmax(to, from), count - 1);
    if (head == tail) {
        s->value[head] += end - start > 1e-6 ? transfer.bytes * fmax(to - from, 0) / (end - start) : transfer.bytes;
        return;
    }
    const double rate = transfer.bytes / (end - start);
    s->value[head] += rate * ((double)head + 1 - from);
    s->value[tail] += rate * (to - (double)tail);
    if (tail == head + 1) return;
    bins->slope[head + 1] += rate;
    bins->slope[tail] -= rate;
}

ft_series ft_bins_finish(const ft_bins *bins) {
    double rate = 0;
    for (size_t i = 0; i < bins->series.count; i++) bins->series.value[i] += fmax(rate += bins->slope[i], 0);
    return bins->series;
}
