#include "input/flow/endpoints.h"

#include "base/error.h"
#include "trace/trace.h"

/* A tenant that the user has named is separate, whatever the traffic shows. An untagged flow belongs to the network of
 * its reverse. */
static ft_status find_host(ft_meter *m, const ft_flow *flow, const uint8_t address[16], ft_network *tenant,
                           uint32_t *host, ft_error *err) {
    const ft_flow_key *key = &flow->key;
    const ft_network network = key->network ? key->network : flow->reverse_network;
    const bool named = network && ft_hosts_is_named(m->hosts, key->family, address, network);
    *tenant = named ? network : ft_tenant_of(&m->tenants, key->family, address, network);
    return ft_hosts_by_address(m->hosts, key->family, address, *tenant, host, err);
}

ft_status ft_find_flow_hosts(ft_meter *m, ft_flow *flow, ft_error *err) {
    FT_TRY(find_host(m, flow, flow->key.src, &flow->src_tenant, &flow->src, err));
    return find_host(m, flow, flow->key.dst, &flow->dst_tenant, &flow->dst, err);
}

ft_status ft_move_flow(ft_meter *m, ft_flow *flow, bool *moved, ft_error *err) {
    ft_flow now = *flow;
    FT_TRY(ft_find_flow_hosts(m, &now, err));
    if (now.src == FT_NONE || now.dst == FT_NONE || now.src == now.dst ||
        (now.src == flow->src && now.dst == flow->dst))
        return FT_OK;
    *moved = true;
    *flow = now;
    if (m->trace->compact) flow->open[0] = flow->open[1] = FT_NO_OPEN_TRANSFER;
    return ft_flow_change_pair(&m->table, flow) ? FT_OK : ft_out_of_memory(err);
}

/* Transfers lie roughly in order of start. */
void ft_move_transfers(ft_meter *m, int64_t since_ns) {
    static const int64_t DISORDER_NS = 10000000;
    if (m->trace->compact) return; /* its rows do not name their flows */
    for (size_t i = m->trace->count; i-- > 0 && m->trace->transfers[i].start_ns >= since_ns - DISORDER_NS;) {
        ft_transfer *t = &m->trace->transfers[i];
        const ft_flow *flow = ft_flow_by_id(&m->table, t->flow);
        if (!flow) continue;
        t->src = flow->src;
        t->dst = flow->dst;
    }
}

ft_status ft_move_to_tenants(ft_meter *m, ft_error *err) {
    int64_t since_ns = INT64_MAX;
    for (size_t i = 0; i < m->table.count; i++) {
        ft_flow *flow = &m->table.flows[i];
        bool moved = false;
        FT_TRY(ft_move_flow(m, flow, &moved, err));
        if (moved && flow->first_ns < since_ns) since_ns = flow->first_ns;
    }
    ft_move_transfers(m, since_ns);
    return FT_OK;
}

ft_status ft_name_tenants(ft_meter *m, ft_remarks *notes, ft_error *err) {
    const ft_tenants *t = &m->tenants;
    if (ft_tenants_conclude(&m->tenants)) FT_TRY(ft_move_to_tenants(m, err));
    size_t reused = 0;
    for (size_t i = 0; i < t->use_count; i++) {
        const ft_address_use *first = &t->uses[i], *other = first->is_first ? first : NULL;
        while (other && !other->tenant) other = ft_next_use(t, other);
        if (!other) continue;
        reused++;
        FT_TRY(
            ft_hosts_name_first_tenant(m->hosts, first->family, first->address, t->networks[first->network].id, err));
    }
    if (reused == 0) return FT_OK;
    ft_remark(notes,
              "tenants in different VLANs or VXLANs reuse %zu address%s, so their hosts are told apart as in "
              "ADDRESS%%vlan7; if the tags only name a mirror's ports, give --one-tenant",
              reused, reused == 1 ? "" : "es");
    return ft_trace_index_hosts(m->trace, err);
}
