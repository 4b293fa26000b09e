/* Shares out the limit on memory. The shares come from the input alone, and not from the memory in use, so that the
 * result is the same with any number of threads. */
#include "input/load/loader.h"

#include "base/memory.h"
#include "base/units.h"
#include "trace/trace.h"

#include <math.h>
#include <sys/resource.h>

/* Measured peaks. The analysis releases compact rows as it reads them, while an audit and a page keep the full rows.
 * Finding steps indexes the pauses of a few links, which matters where there are no others. */
enum {
    ROW_COST = 128,
    COMPACT_ROW_COST = 42,
    PAUSE_COST = 256,
    FLOW_COST = 256,
    LINK_COST = 448,
    HOST_COST = 2048,
    STORED_HOST_COST = 96
};

double ft_cost_of_rows(const ft_trace *trace) { return (double)trace->count * ROW_COST; }

double ft_cost_of_ends(size_t hosts, size_t flows) { return (double)hosts * HOST_COST + (double)flows * FLOW_COST; }

/* Parts mostly share their hosts, which are analysed once. */
double ft_cost_of_part(const ft_part *part) {
    const size_t details = part->range_count * sizeof *part->ranges + part->digest_count * 2 * sizeof *part->digests +
                           part->fact_count * sizeof *part->facts;
    return ft_cost_of_rows(part->trace) + ft_cost_of_ends(0, part->flow_count) + (double)details +
           (double)(part->trace->host_count + part->words->host_count) * STORED_HOST_COST;
}

static double room_bytes(const ft_loader *l) { return (double)l->limit_bytes - FT_FIXED_MEMORY_BYTES; }

/* Released rows keep their addresses, so under `ulimit -v` they count beside the links that are built from them. */
static double compact_row_cost(void) {
    struct rlimit limit;
    const bool counts_addresses = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return COMPACT_ROW_COST + (counts_addresses ? (double)sizeof(ft_compact_row) : 0);
}

size_t ft_rows_within(const ft_loader *l, double other_cost) {
    const ft_trace *compact = l->intake.compact.trace; /* it hands its links over to the input's trace */
    const size_t links = compact ? compact->links_by_hosts.count + l->input->trace->links_by_hosts.count : 0;
    const double row_cost = compact ? compact_row_cost() + PAUSE_COST / fmax(1, (double)links) : ROW_COST;
    const double left_bytes = room_bytes(l) - other_cost - (double)links * LINK_COST;
    return (size_t)fmin(fmax(left_bytes / row_cost, 0), (double)(SIZE_MAX / 2));
}

size_t ft_max_transfers(const ft_loader *l) {
    const ft_parts *parts = &l->input->reduced.parts;
    double cost = 0;
    for (size_t i = 0; i < parts->count; i++) cost += ft_cost_of_part(parts->at[i]);
    return ft_rows_within(l, cost);
}

uint64_t ft_share_of_limit(const ft_loader *l, double share) {
    return FT_FIXED_MEMORY_BYTES + (uint64_t)(share * room_bytes(l));
}

ft_status ft_refuse_flows(const ft_loader *l, ft_error *err) {
    return ft_fail(err, FT_ERR_MEMORY,
                   "the input has too many flows to fit in %s of memory, however coarse; give a larger --max-memory, "
                   "or keep less of it with --from, --to or a filter",
                   ft_show_bytes((double)l->limit_bytes).text);
}

void ft_note_lost_pauses(const ft_loader *l) {
    int64_t grain_ns = l->input->trace->totals.grain_ns;
    if (l->intake.grain_ns > grain_ns) grain_ns = l->intake.grain_ns;
    if (grain_ns) l->input->lost_pause_ns = ft_grain_bounds(grain_ns).gap_ns;
}

ft_status ft_finish_within_memory(ft_loader *l, ft_error *err) {
    ft_trace *trace = l->input->trace;
    trace->max_memory_bytes = l->limit_bytes;
    FT_TRY(ft_trace_finish(trace, err));
    ft_intake_hand_over(l);
    const size_t most = ft_rows_within(l, 0);
    if (trace->count > most) {
        FT_TRY(ft_trace_coarsen(trace, most, err));
        FT_TRY(ft_trace_finish(trace, err));
    }
    if ((double)(trace->count * ft_row_bytes(trace)) > room_bytes(l)) return ft_refuse_flows(l, err);
    if (trace->totals.grain_ns && !l->reducing)
        ft_remark(&l->input->notes, "the trace was coarsened to save memory: it has lost pauses under %s",
                  ft_show_seconds(ft_seconds_of(ft_trace_bounds(trace).gap_ns)).text);
    return FT_OK;
}
