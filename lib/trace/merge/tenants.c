/* Makes parts agree on the names of hosts whose addresses several tenants use. */
#include "trace/merge/merge.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

static bool is_tenant(const ft_part *part, const ft_part_fact *fact) {
    return fact->src && fact->dst && fact->kind && strcmp(ft_part_word(part, fact->kind), FT_TENANT_FACT) == 0;
}

typedef struct {
    const ft_part *part;
    uint32_t *becomes; /* by word: the word that replaces it, or 0 */
} renaming;

static uint32_t new_word(const renaming *r, uint32_t word) { return r->becomes[word] ? r->becomes[word] : word; }

static const char *new_name(void *context, const char *name) {
    const renaming *r = context;
    const uint32_t index = ft_trace_find_host(r->part->words, name);
    return index == FT_NONE ? name : ft_part_word(r->part, new_word(r, index + 1));
}

static ft_status adopt_names(ft_part *part, const ft_trace *in_use, ft_error *err) {
    renaming r = {part, calloc(part->words->host_count + 1, sizeof *r.becomes)};
    if (!r.becomes) return ft_out_of_memory(err);
    bool renames = false;
    for (size_t i = 0; i < part->fact_count; i++) {
        const ft_part_fact *fact = &part->facts[i];
        if (!is_tenant(part, fact) || ft_trace_find_host(in_use, ft_part_word(part, fact->dst)) == FT_NONE) continue;
        if (!r.becomes[fact->src]) r.becomes[fact->src] = fact->dst;
        renames = true;
    }
    for (size_t i = 0; i < part->described; i++) {
        part->flows[i].src_address = new_word(&r, part->flows[i].src_address);
        part->flows[i].dst_address = new_word(&r, part->flows[i].dst_address);
    }
    const ft_status status = renames ? ft_part_rename_hosts(part, new_name, &r, err) : FT_OK;
    free(r.becomes);
    return status;
}

static ft_status adopt_all(ft_parts *parts, ft_trace *in_use, ft_error *err) {
    for (size_t i = 0; i < parts->count; i++)
        for (uint32_t host = 0, number; host < parts->at[i]->trace->host_count; host++)
            FT_TRY(ft_trace_host(in_use, parts->at[i]->trace->names[host], &number, err));
    for (size_t i = 0; i < parts->count; i++) FT_TRY(adopt_names(parts->at[i], in_use, err));
    return FT_OK;
}

ft_status ft_match_tenants(ft_parts *parts, ft_error *err) {
    if (parts->count < 2) return FT_OK;
    ft_trace *in_use = ft_trace_new();
    const ft_status status = in_use ? adopt_all(parts, in_use, err) : ft_out_of_memory(err);
    ft_trace_free(in_use);
    return status;
}
