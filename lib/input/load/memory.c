/* The limit on memory. The meter keeps to it as it goes; tables and .ftap files are read whole, and coarsened here. */
#include "input/load/loader.h"

#include "base/units.h"
#include "trace/trace.h"

static uint64_t limit_bytes(const ft_loader *l) { return ft_memory_limit(l->options.max_memory_bytes); }

/* The program and its buffers take a fixed part, and analysis takes about half as much again as the trace. */
size_t ft_max_transfers(const ft_loader *l) {
    enum { FIXED_BYTES = 24 << 20 };
    const uint64_t bytes = limit_bytes(l), fixed = bytes / 2 < FIXED_BYTES ? bytes / 2 : FIXED_BYTES;
    const uint64_t most = (bytes - fixed) / 3 * 2 / sizeof(ft_transfer);
    return most < SIZE_MAX ? (size_t)most : SIZE_MAX;
}

ft_status ft_finish_within_memory(ft_loader *l, ft_error *err) {
    ft_trace *trace = l->input->trace;
    const size_t most = ft_max_transfers(l);
    trace->max_memory_bytes = limit_bytes(l);
    FT_TRY(ft_trace_finish(trace, err));
    if (trace->count > most) {
        FT_TRY(ft_trace_coarsen(trace, most, err));
        FT_TRY(ft_trace_finish(trace, err));
    }
    const ft_bounds bounds = ft_trace_bounds(trace);
    if (trace->totals.grain_ns)
        ft_remark(&l->input->notes, "the trace was coarsened to save memory: it has lost pauses under %s",
                  ft_show_seconds(ft_seconds_of(bounds.gap_ns)).text);
    if (trace->count > most)
        ft_remark(&l->input->notes, "the trace has too many flows to fit in %s, however coarse",
                  ft_show_bytes((double)limit_bytes(l)).text);
    return FT_OK;
}
