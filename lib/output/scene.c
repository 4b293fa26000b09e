#include "output/scene.h"

#include "base/clock.h"
#include "trace/trace.h"

static const double SHORTEST_SPAN_S = 1e-6;

static double seconds_in(const ft_trace *trace, int64_t time_ns) {
    return (double)((uint64_t)time_ns - (uint64_t)ft_trace_totals(trace)->start_ns) / 1e9;
}

ft_link_transfer ft_scene_pulse(const ft_scene *scene, const ft_transfer *t) {
    return (ft_link_transfer){seconds_in(scene->trace, t->start_ns), seconds_in(scene->trace, t->end_ns),
                              (double)t->wire_bytes};
}

ft_scene ft_scene_of(const ft_trace *trace, const ft_job *job, ft_arena *arena) {
    bool *is_member = FT_NEW(arena, bool, ft_trace_host_count(trace));
    for (uint32_t host = 0; !job && host < ft_trace_host_count(trace); host++) is_member[host] = true;
    for (size_t i = 0; job && i < job->host_count; i++) {
        const uint32_t host = ft_trace_find_host(trace, job->hosts[i]);
        if (host != FT_NONE) is_member[host] = true;
    }
    ft_scene scene = {trace, job, is_member, .sharers = 1,
                      .to_s = fmax(seconds_in(trace, ft_trace_totals(trace)->end_ns), SHORTEST_SPAN_S)};
    const ft_scene_transfers all = {ft_trace_transfers(trace), ft_trace_count(trace)};
    uint64_t longest_ns = 0;
    FT_EACH (t, all) {
        const uint64_t length_ns = (uint64_t)t->end_ns - (uint64_t)t->start_ns;
        if (length_ns > longest_ns && (is_member[t->src] || is_member[t->dst])) longest_ns = length_ns;
    }
    scene.longest_s = ft_seconds_of((int64_t)longest_ns);
    return scene;
}

/* Two jobs can take turns on the same hosts. */
ft_scene ft_scene_of_run(const ft_trace *trace, const ft_job *job, ft_arena *arena) {
    ft_scene scene = ft_scene_of(trace, job, arena);
    double from_s = INFINITY, to_s = -INFINITY;
    const ft_phase *phase;
    for (size_t i = 0; job && (phase = ft_job_phase(job, i)); i++)
        from_s = fmin(from_s, phase->start_s), to_s = fmax(to_s, phase->end_s);
    if (to_s - from_s >= SHORTEST_SPAN_S) scene.from_s = from_s, scene.to_s = to_s;
    return scene;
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

ft_scene_transfers ft_scene_between(const ft_scene *scene, double from_s, double to_s) {
    const size_t first = count_up_to(scene->trace, from_s - scene->longest_s - SHORTEST_SPAN_S),
                 end = count_up_to(scene->trace, to_s);
    return first < end ? (ft_scene_transfers){ft_trace_transfers(scene->trace) + first, end - first}
                       : (ft_scene_transfers){0};
}

ft_series ft_scene_bytes(const ft_scene *scene, ft_reach reach, double from_s, double to_s, size_t bins,
                         ft_arena *arena) {
    const ft_bins sums = ft_bins_new(from_s, to_s, bins, arena);
    const ft_scene_transfers near = ft_scene_between(scene, from_s, to_s);
    FT_EACH (t, near) {
        const bool sends = scene->is_member[t->src], receives = scene->is_member[t->dst];
        if (reach == FT_WITHIN ? sends && receives : reach == FT_SENT ? sends : sends != receives)
            ft_bins_add(&sums, ft_scene_pulse(scene, t));
    }
    return ft_bins_finish(&sums);
}

ft_bins ft_bins_new(double from_s, double to_s, size_t count, ft_arena *arena) {
    const double width = fmax(to_s - from_s, SHORTEST_SPAN_S) / (double)count;
    return (ft_bins){{FT_NEW(arena, double, count), count, from_s, width}, FT_NEW(arena, double, count)};
}

void ft_bins_add(const ft_bins *bins, ft_link_transfer pulse) {
    const ft_series *s = &bins->series;
    const double count = (double)s->count, start = (pulse.start_s - s->origin) / s->width,
                 end = (pulse.end_s - s->origin) / s->width, from = fmax(start, 0), to = fmin(end, count);
    if (from > to + 1e-6) return; /* rounding must not lose the last packet */
    const size_t head = (size_t)fmin(from, count - 1), tail = (size_t)fmin(fmax(to, from), count - 1);
    if (head == tail) {
        s->value[head] += end - start > 1e-6 ? pulse.bytes * fmax(to - from, 0) / (end - start) : pulse.bytes;
        return;
    }
    const double rate = pulse.bytes / (end - start);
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
