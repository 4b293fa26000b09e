#include "trace/prune.h"

#include "trace/trace.h"

#include <stdlib.h>

void ft_trace_mark_hosts(const ft_trace *trace, uint32_t *used) {
    for (size_t i = 0; i < trace->count; i++) used[trace->transfers[i].src] = used[trace->transfers[i].dst] = 1;
}

ft_status ft_trace_keep_hosts(ft_trace *trace, uint32_t *used, ft_error *err) {
    uint32_t kept = 0;
    for (size_t host = 0; host < trace->host_count; host++) {
        if (used[host])
            trace->names[kept] = trace->names[host];
        else
            free(trace->names[host]);
        used[host] = used[host] ? kept++ : FT_NONE;
    }
    if (kept == trace->host_count) return FT_OK;
    trace->host_count = kept;
    for (size_t i = 0; i < trace->count; i++) {
        trace->transfers[i].src = used[trace->transfers[i].src];
        trace->transfers[i].dst = used[trace->transfers[i].dst];
    }
    return ft_trace_index_hosts(trace, err);
}
