/* Puts a trace in its canonical form. A trace is far larger than the cache, so this goes through it once if it can. */
#include "trace/trace.h"

#include "base/error.h"
#include "base/stats.h"
#include "trace/sort.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    char *name;
    uint32_t was;
} named_host;

static int by_name(const void *a, const void *b) {
    return strverscmp(((const named_host *)a)->name, ((const named_host *)b)->name);
}

/* Gives each host's new number by its old one, or NULL when out of memory. */
static uint32_t *sort_hosts(ft_trace *trace) {
    named_host *sorted = calloc(trace->host_count + 1, sizeof *sorted);
    uint32_t *becomes = sorted ? calloc(trace->host_count + 1, sizeof *becomes) : NULL;
    if (becomes) {
        for (uint32_t i = 0; i < trace->host_count; i++) sorted[i] = (named_host){trace->names[i], i};
        qsort(sorted, trace->host_count, sizeof *sorted, by_name);
        for (uint32_t i = 0; i < trace->host_count; i++) {
            trace->names[i] = sorted[i].name;
            becomes[sorted[i].was] = i;
        }
    }
    free(sorted);
    return becomes;
}

typedef struct {
    int64_t end_ns;
    uint32_t flow;
} highest;

static highest sort_transfers(ft_trace *trace, const uint32_t *host_becomes) {
    highest most = {0};
    ft_sorter sorter = {.at = trace->transfers};
    while (sorter.count < trace->count) {
        const size_t count = ft_min(FT_SORTER_RUN, trace->count - sorter.count);
        for (ft_transfer *t = sorter.at + sorter.count, *end = t + count; t < end; t++) {
            t->src = host_becomes[t->src];
            t->dst = host_becomes[t->dst];
            if (t->end_ns > most.end_ns) most.end_ns = t->end_ns;
            if (t->flow > most.flow) most.flow = t->flow;
        }
        ft_sorter_take(&sorter, count);
    }
    ft_sorter_finish(&sorter);
    return most;
}

static ft_status renumber_sparse_flows(ft_trace *trace, ft_error *err) {
    ft_map flows = {0};
    ft_status status = FT_OK;
    for (size_t i = 0; i < trace->count && status == FT_OK; i++) {
        trace->transfers[i].flow = ft_map_intern(&flows, trace->transfers[i].flow, (uint32_t)flows.count);
        if (trace->transfers[i].flow == FT_NONE) status = ft_out_of_memory(err);
    }
    ft_map_clear(&flows);
    return status;
}

/* Numbers the flows by first appearance. It stops early once every flow has appeared and kept its number. */
static ft_status renumber_flows(ft_trace *trace, uint32_t highest_flow, ft_error *err) {
    if (highest_flow >= trace->count) return renumber_sparse_flows(trace, err);
    uint32_t *place = calloc((size_t)highest_flow + 1, sizeof *place), seen = 0; /* from 1 */
    if (!place) return ft_out_of_memory(err);
    bool changed = false;
    for (ft_transfer *t = trace->transfers, *end = t + trace->count; t < end && (changed || seen <= highest_flow);
         t++) {
        if (!place[t->flow]) {
            changed |= t->flow != seen;
            place[t->flow] = ++seen;
        }
        if (changed) t->flow = place[t->flow] - 1;
    }
    free(place);
    return FT_OK;
}

static void widen_times(ft_trace *trace, int64_t end_ns) {
    if (trace->count == 0) return;
    ft_totals *totals = &trace->totals;
    if (totals->end_ns == 0 || trace->transfers[0].start_ns < totals->start_ns)
        totals->start_ns = trace->transfers[0].start_ns;
    if (end_ns > totals->end_ns) totals->end_ns = end_ns;
}

static int64_t latest_end_ns(const ft_trace *trace) {
    int64_t end_ns = 0;
    for (size_t i = 0; i < trace->count; i++)
        if (trace->transfers[i].end_ns > end_ns) end_ns = trace->transfers[i].end_ns;
    return end_ns;
}

static ft_status sort(ft_trace *trace, highest *most, ft_error *err) {
    uint32_t *host_becomes = sort_hosts(trace);
    if (!host_becomes) return ft_out_of_memory(err);
    if (!trace->compact) *most = sort_transfers(trace, host_becomes);
    for (size_t i = 0; i < trace->links_by_hosts.count; i++) {
        trace->links[i].src = host_becomes[trace->links[i].src];
        trace->links[i].dst = host_becomes[trace->links[i].dst];
    }
    free(host_becomes);
    return ft_trace_index_hosts(trace, err);
}

ft_status ft_trace_sort(ft_trace *trace, ft_error *err) { return sort(trace, &(highest){0}, err); }

ft_status ft_trace_finish(ft_trace *trace, ft_error *err) {
    if (trace->compact) { /* it has no flows to number, and the meter has set its times */
        FT_TRY(ft_trace_sort(trace, err));
        trace->finished = true;
        return FT_OK;
    }
    highest most = {0};
    if (trace->finished) {
        most.end_ns = latest_end_ns(trace);
    } else {
        FT_TRY(sort(trace, &most, err));
        FT_TRY(renumber_flows(trace, most.flow, err));
    }
    widen_times(trace, most.end_ns);
    trace->finished = true;
    return FT_OK;
}
