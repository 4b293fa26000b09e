/* A part in which only one tenant was active has its hosts under their plain addresses. So it also notes, as facts, the
 * names that they would have beside other tenants, and takes those that another part uses. */
#include "input/load/input.h"

#include "base/array.h"

#include <stdlib.h>

static const char KIND[] = "tenant";

static ft_status save_tenant(const ft_hosts *hosts, const ft_address_use *use, ft_network network, ft_part *part,
                             ft_error *err) {
    const ft_address_text plain = ft_show_address(use->family, use->address),
                          full = ft_show_host(use->family, use->address, network);
    if (ft_trace_find_host(part->trace, plain.text) == FT_NONE) return FT_OK;
    ft_part_fact fact = {0};
    FT_TRY(ft_part_intern(part, KIND, &fact.kind, err));
    FT_TRY(ft_part_intern(part, plain.text, &fact.src, err));
    FT_TRY(ft_part_intern(part, ft_hosts_name_of(hosts, full.text), &fact.dst, err));
    if (!FT_RESERVE(part->facts, part->fact_capacity, part->fact_count + 1)) return ft_out_of_memory(err);
    part->facts[part->fact_count++] = fact;
    return FT_OK;
}

ft_status ft_save_tenants(const ft_meter *m, ft_part *part, ft_error *err) {
    const ft_tenants *t = &m->tenants;
    for (size_t i = 0; i < t->use_count; i++) {
        const ft_network network = t->networks[t->uses[i].network].id;
        if (network && !t->uses[i].tenant) FT_TRY(save_tenant(m->hosts, &t->uses[i], network, part, err));
    }
    return FT_OK;
}

static bool is_tenant(const ft_part *part, const ft_part_fact *fact) {
    return fact->src && fact->dst && fact->kind && strcmp(ft_part_word(part, fact->kind), KIND) == 0;
}

static const char *new_name(void *names, const char *name) { return ft_hosts_name_of(names, name); }

static ft_status rename_address(ft_part *part, const ft_hosts *names, uint32_t *word, ft_error *err) {
    return *word ? ft_part_intern(part, ft_hosts_name_of(names, ft_part_word(part, *word)), word, err) : FT_OK;
}

static ft_status adopt_names(ft_part *part, const ft_trace *in_use, ft_hosts *names, ft_error *err) {
    for (size_t i = 0; i < part->fact_count; i++) {
        const ft_part_fact *fact = &part->facts[i];
        const char *full = ft_part_word(part, fact->dst);
        if (is_tenant(part, fact) && ft_trace_find_host(in_use, full) != FT_NONE)
            FT_TRY(ft_hosts_name(names, ft_part_word(part, fact->src), full, &full, err));
    }
    if (names->given_count == 0) return FT_OK;
    for (size_t i = 0; i < part->described; i++) {
        FT_TRY(rename_address(part, names, &part->flows[i].src_address, err));
        FT_TRY(rename_address(part, names, &part->flows[i].dst_address, err));
    }
    return ft_part_rename_hosts(part, new_name, names, err);
}

static ft_status adopt_all(ft_parts *parts, ft_trace *in_use, ft_error *err) {
    for (size_t i = 0; i < parts->count; i++)
        for (uint32_t host = 0, number; host < parts->at[i]->trace->host_count; host++)
            FT_TRY(ft_trace_host(in_use, parts->at[i]->trace->names[host], &number, err));
    for (size_t i = 0; i < parts->count; i++) {
        ft_hosts names = {0};
        const ft_status status = adopt_names(parts->at[i], in_use, &names, err);
        ft_hosts_clear(&names);
        FT_TRY(status);
    }
    return FT_OK;
}

ft_status ft_match_tenants(ft_parts *parts, ft_error *err) {
    if (parts->count < 2) return FT_OK;
    ft_trace *in_use = ft_trace_new();
    const ft_status status = in_use ? adopt_all(parts, in_use, err) : ft_out_of_memory(err);
    ft_trace_free(in_use);
    return status;
}
