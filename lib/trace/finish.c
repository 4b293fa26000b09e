/* Puts a trace in its canonical form. */
#include "trace/trace.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    char *name;
    uint32_t was;
} named_host;

static int by_name(const void *a, const void *b) {
    return strverscmp(((const named_host *)a)->name, ((const named_host *)b)->name);
}

static ft_status renumber_hosts(ft_trace *trace, ft_error *err) {
    named_host *sorted = calloc(trace->host_count + 1, sizeof *sorted);
    uint32_t *becomes = calloc(trace->host_count + 1, sizeof *becomes);
    bool allocated = sorted && becomes;
    if (allocated) {
        for (uint32_t i = 0; i < trace->host_count; i++) sorted[i] = (named_host){trace->names[i], i};
        qsort(sorted, trace->host_count, sizeof *sorted, by_name);
        for (uint32_t i = 0; i < trace->host_count; i++) {
            trace->names[i] = sorted[i].name;
            becomes[sorted[i].was] = i;
        }
        for (size_t i = 0; i < trace->count; i++) {
            trace->transfers[i].src = becomes[trace->transfers[i].src];
            trace->transfers[i].dst = becomes[trace->transfers[i].dst];
        }
    }
    free(sorted);
    free(becomes);
    return allocated ? ft_trace_index_hosts(trace, err) : ft_out_of_memory(err);
}

#define ORDER_BY(field)                                                                                                \
    if (a->field != b->field) return a->field < b->field ? -1 : 1

/* `flow` comes last, because its numbering still depends on the order of reading. */
static int by_start(const void *left, const void *right) {
    const ft_transfer *a = left, *b = right;
    ORDER_BY(start_ns);
    ORDER_BY(src);
    ORDER_BY(dst);
    ORDER_BY(end_ns);
    ORDER_BY(flags);
    ORDER_BY(wire_bytes);
    ORDER_BY(payload_bytes);
    ORDER_BY(packets);
    ORDER_BY(sequence_first);
    ORDER_BY(tap);
    ORDER_BY(flow);
    return 0;
}

static void sort_transfers(ft_trace *trace) {
    size_t sorted = 1;
    while (sorted < trace->count && by_start(&trace->transfers[sorted - 1], &trace->transfers[sorted]) <= 0) sorted++;
    if (sorted < trace->count) qsort(trace->transfers, trace->count, sizeof *trace->transfers, by_start);
}

static ft_status renumber_flows(ft_trace *trace, ft_error *err) {
    ft_map flows = {0};
    ft_status status = FT_OK;
    for (size_t i = 0; i < trace->count && status == FT_OK; i++) {
        trace->transfers[i].flow = ft_map_intern(&flows, trace->transfers[i].flow, (uint32_t)flows.count);
        if (trace->transfers[i].flow == FT_NONE) status = ft_out_of_memory(err);
    }
    ft_map_clear(&flows);
    return status;
}

static void widen_times(ft_trace *trace) {
    if (trace->count == 0) return;
    ft_totals *totals = &trace->totals;
    if (totals->end_ns == 0 || trace->transfers[0].start_ns < totals->start_ns)
        totals->start_ns = trace->transfers[0].start_ns;
    for (size_t i = 0; i < trace->count; i++)
        if (trace->transfers[i].end_ns > totals->end_ns) totals->end_ns = trace->transfers[i].end_ns;
}

ft_status ft_trace_sort(ft_trace *trace, ft_error *err) {
    FT_TRY(renumber_hosts(trace, err));
    sort_transfers(trace);
    return FT_OK;
}

ft_status ft_trace_finish(ft_trace *trace, ft_error *err) {
    if (!trace->finished) {
        FT_TRY(ft_trace_sort(trace, err));
        FT_TRY(renumber_flows(trace, err));
    }
    widen_times(trace);
    trace->finished = true;
    return FT_OK;
}
