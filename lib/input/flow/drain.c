#include "input/flow/drain.h"

#include "base/error.h"
#include "trace/prune.h"

#include <stdlib.h>

/* A transfer far in the future counts as closed too. Otherwise, after the clock is set back, it would block all later
 * ones. */
static bool is_closed(const ft_transfer *t, int64_t now_ns) {
    const int64_t furthest_ahead_ns = 2000000000; /* a switch's clock may lead by a second */
    return now_ns - t->start_ns >= FT_TRANSFER_LONGEST_NS || t->start_ns - now_ns > furthest_ahead_ns;
}

ft_status ft_meter_drain(ft_meter *m, int64_t now_ns, ft_transfer_taker *take, void *context, ft_error *err) {
    ft_trace *trace = m->trace;
    size_t closed = 0;
    while (closed < trace->count && is_closed(&trace->transfers[closed], now_ns)) closed++;
    if (closed == 0) return FT_OK;
    FT_TRY(take(context, trace->transfers, closed, err));
    ft_folder_remove(&m->folder, closed);
    return FT_OK;
}

/* Rebuilds the table under the flows' present hosts. It keeps the flows for which `stays` is set, or all if that is
 * NULL. */
static bool rebuild(ft_flow_table *table, const bool *stays) {
    ft_flow_table fresh = {0};
    for (size_t i = 0; i < table->count; i++) {
        if (stays && !stays[i]) continue;
        const ft_flow *moved = ft_flow_add(&fresh, &table->flows[i]);
        if (!moved) {
            ft_flow_table_clear(&fresh);
            return false;
        }
        fresh.pairs[moved->pair] = table->pairs[table->flows[i].pair];
    }
    ft_flow_table_clear(table);
    *table = fresh;
    return true;
}

ft_status ft_meter_expire(ft_meter *m, int64_t from_ns, int64_t to_ns, ft_error *err) {
    bool *stays = calloc(m->table.count + 1, sizeof *stays);
    if (!stays) return ft_out_of_memory(err);
    size_t retired = 0;
    for (size_t i = 0; i < m->table.count; i++) {
        ft_flow *flow = &m->table.flows[i];
        stays[i] = flow->last_ns >= from_ns && flow->last_ns <= to_ns;
        if (!stays[i]) ft_meter_retire(m, flow);
        retired += !stays[i];
    }
    m->tally.evicted_flows += retired;
    const bool rebuilt = retired == 0 || (rebuild(&m->table, stays) && ft_tenants_forget(&m->tenants, &m->table) &&
                                          ft_nat_forget(&m->nat, &m->table));
    if (m->samplers.views_by_link.count > 64 * m->table.count) ft_map_clear(&m->samplers.views_by_link);
    free(stays);
    return rebuilt ? FT_OK : ft_out_of_memory(err);
}

ft_status ft_meter_forget_hosts(ft_meter *m, ft_error *err) {
    ft_trace *trace = m->trace;
    ft_flow *flows = m->table.flows;
    uint32_t *becomes = calloc(trace->host_count + 1, sizeof *becomes);
    if (!becomes) return ft_out_of_memory(err);
    for (size_t i = 0; i < m->table.count; i++) becomes[flows[i].src] = becomes[flows[i].dst] = 1;
    ft_trace_mark_hosts(trace, becomes);
    const size_t before = trace->host_count;
    ft_status status = ft_trace_keep_hosts(trace, becomes, err);
    if (trace->host_count < before) {
        for (size_t i = 0; i < m->table.count; i++) {
            flows[i].src = becomes[flows[i].src];
            flows[i].dst = becomes[flows[i].dst];
        }
        ft_map_clear(&m->hosts->by_address); /* only a cache of the names */
        if (!rebuild(&m->table, NULL)) status = ft_out_of_memory(err);
    }
    free(becomes);
    return status;
}
