#include "output/capture.h"

#include "base/clock.h"
#include "base/units.h"
#include "trace/join.h"
#include "trace/origin.h"
#include "trace/trace.h"

static json_t *seconds_if(bool known, int64_t ns) { return known ? json_real(ft_seconds_of(ns)) : json_null(); }

json_t *ft_capture_json(const ft_trace *trace) {
    const ft_totals *t = ft_trace_totals(trace);
    const bool counted = t->has_packets,
               timed = t->packets > 0 || trace->count + trace->omitted > 0 || ft_trace_has_polls(trace);
    const char *reason = !timed ? "the input holds no traffic" : !counted ? "tables do not count packets" : NULL;
    return json_pack(
        "{ss so so so so so so so so sb so* ss*}", "origin", ft_origin_name(t->origin), "packets",
        ft_json_count_if(counted, t->packets), "wire_bytes", ft_json_count_if(counted || t->wire_bytes, t->wire_bytes),
        "rdma_packets", ft_json_count_if(counted, t->rdma_packets), "cnp_packets",
        ft_json_count_if(counted, t->cnp_packets), "start_unix_s", seconds_if(timed, t->start_ns), "duration_s",
        seconds_if(timed, t->end_ns - t->start_ns), "hosts", ft_json_count(ft_trace_host_count(trace)), "transfers",
        ft_json_count(trace->count + trace->omitted), "coarsened", t->grain_ns != 0, "grain_s",
        t->grain_ns ? seconds_if(true, t->grain_ns) : NULL, "reason", reason);
}

void ft_put_origin(ft_writer *w, uint32_t origin) {
    if (ft_origin_sentence(origin)) ft_put(w, "%s\n", ft_origin_sentence(origin));
}

void ft_put_coarseness(ft_writer *w, const ft_trace *trace) {
    if (ft_trace_totals(trace)->grain_ns == 0) return;
    const ft_bounds bounds = ft_trace_bounds(trace);
    ft_put(w, "The trace was coarsened to stay within --max-memory: it has all bytes, but no pauses under %s.\n",
           ft_show_seconds(ft_seconds_of(bounds.gap_ns)).text);
}

void ft_put_loss(ft_writer *w, const ft_trace *trace) {
    if (ft_trace_lost_share(trace) < 0.001) return;
    ft_put(
        w,
        "The capture missed %s, about %.2g%% of the traffic. Sequence numbers give their size, but not their time.\n",
        ft_show_bytes((double)trace->missed_bytes).text, 100 * ft_trace_lost_share(trace));
}
