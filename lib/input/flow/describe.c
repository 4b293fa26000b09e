#include "input/flow/describe.h"

#include "base/error.h"
#include "trace/merge/merge.h"

#include <stdlib.h>

#define AS_KEY(constant, key, words) key,
static const char *const PROTOCOL_NAMES[] = {FT_PROTOCOLS(AS_KEY)};

ft_protocol ft_protocol_named(const char *name) {
    ft_protocol protocol = 0;
    while (protocol < FT_PROTOCOL_COUNT && strcmp(PROTOCOL_NAMES[protocol], name) != 0) protocol++;
    return protocol;
}

/* `first_number` is the flow's first sequence number in the part, or 0. */
static ft_status describe(const ft_meter *m, const ft_flow *flow, uint64_t first_number, ft_part *part,
                          ft_part_flow *out, ft_error *err) {
    const ft_flow_key *key = &flow->key;
    const ft_labels labels = ft_labels_of(&m->labeller, &m->table, flow);
    const bool tcp = key->protocol == FT_PROTOCOL_TCP;
    const ft_pair *pair = &m->table.pairs[flow->pair];
    const uint32_t mtu = m->mtu ? m->mtu : pair->mtu_votes == FT_FROM_HANDSHAKE ? pair->mtu : 0;
    const bool opens = flow->first_ns >= part->trace->totals.start_ns &&
                       (tcp ? flow->saw & FT_SAW_SYN : first_number && (uint32_t)first_number == 0);
    *out =
        (ft_part_flow){.channel = key->channel,
                       .flags = (tcp ? FT_FLOW_COUNTS_BYTES : 0) | (key->read_responses ? FT_FLOW_READ_RESPONSES : 0) |
                                (opens ? FT_FLOW_OPENS : 0) | (flow->one_sided ? FT_FLOW_ONE_SIDED : 0) |
                                (labels.application && labels.guessed ? FT_FLOW_GUESSED : 0),
                       .mtu = tcp ? (uint16_t)mtu : 0,
                       .ip_protocol = key->ip_protocol,
                       .number_bits = ft_is_rdma(key->protocol) ? 24 : 32};
    FT_TRY(ft_part_intern(part, PROTOCOL_NAMES[key->protocol], &out->protocol, err));
    FT_TRY(ft_part_intern(part, ft_hosts_address(m->hosts, key->family, key->src, flow->src_tenant).text,
                          &out->src_address, err));
    FT_TRY(ft_part_intern(part, ft_hosts_address(m->hosts, key->family, key->dst, flow->dst_tenant).text,
                          &out->dst_address, err));
    FT_TRY(ft_part_intern(part, labels.own, &out->label, err));
    FT_TRY(ft_part_intern(part, labels.evidence, &out->evidence, err));
    return ft_part_intern(part, labels.application, &out->application, err);
}

static ft_status describe_all(const ft_meter *m, const ft_map *numbers, ft_part *part, ft_error *err) {
    part->flows = calloc(numbers->count + 1, sizeof *part->flows);
    uint64_t *first_numbers = calloc(numbers->count + 1, sizeof *first_numbers);
    ft_status status = part->flows && first_numbers ? FT_OK : ft_out_of_memory(err);
    if (status == FT_OK) part->described = part->flow_capacity = part->flow_count = (uint32_t)numbers->count;
    for (size_t i = 0; i < part->trace->count && status == FT_OK; i++) {
        const ft_transfer *t = &part->trace->transfers[i];
        if (!first_numbers[t->flow]) first_numbers[t->flow] = t->sequence_first;
    }
    for (size_t i = 0; i < m->table.count && status == FT_OK; i++) {
        const uint32_t flow = ft_map_get(numbers, m->table.flows[i].id);
        if (flow != FT_NONE)
            status = describe(m, &m->table.flows[i], first_numbers[flow], part, &part->flows[flow], err);
    }
    free(first_numbers);
    return status;
}

ft_status ft_describe_flows(ft_meter *m, ft_part *part, ft_error *err) {
    ft_map numbers = {0};
    ft_status status = FT_OK;
    for (size_t i = 0; i < part->trace->count && status == FT_OK; i++) {
        uint32_t *flow = &part->trace->transfers[i].flow;
        if ((*flow = ft_map_intern(&numbers, *flow, (uint32_t)numbers.count)) == FT_NONE)
            status = ft_out_of_memory(err);
    }
    if (status == FT_OK) status = describe_all(m, &numbers, part, err);
    if (status == FT_OK) status = ft_merge_log_close(&m->merge_log, &numbers, part, err);
    ft_map_clear(&numbers);
    return status;
}

static ft_status save_tenant(const ft_hosts *hosts, const ft_address_use *use, ft_network network, ft_part *part,
                             ft_error *err) {
    const ft_address_text plain = ft_show_address(use->family, use->address),
                          full = ft_show_host(use->family, use->address, network);
    if (ft_trace_find_host(part->trace, plain.text) == FT_NONE) return FT_OK;
    ft_part_fact fact = {0};
    FT_TRY(ft_part_intern(part, FT_TENANT_FACT, &fact.kind, err));
    FT_TRY(ft_part_intern(part, plain.text, &fact.src, err));
    FT_TRY(ft_part_intern(part, ft_hosts_name_of(hosts, full.text), &fact.dst, err));
    return ft_part_add_fact(part, fact, err);
}

ft_status ft_save_tenants(const ft_meter *m, ft_part *part, ft_error *err) {
    const ft_tenants *t = &m->tenants;
    for (size_t i = 0; i < t->use_count; i++) {
        const ft_network network = t->networks[t->uses[i].network].id;
        if (network && !t->uses[i].tenant) FT_TRY(save_tenant(m->hosts, &t->uses[i], network, part, err));
    }
    return FT_OK;
}
