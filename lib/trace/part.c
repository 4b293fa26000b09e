#include "trace/part.h"

#include "base/array.h"
#include "base/error.h"
#include "base/random.h"
#include "trace/origin.h"

#include <stdlib.h>
#include <string.h>

ft_part *ft_part_new(void) {
    ft_part *part = calloc(1, sizeof *part);
    if (part && (part->trace = ft_trace_new()) && (part->words = ft_trace_new())) return part;
    ft_part_free(part);
    return NULL;
}

void ft_part_free(ft_part *part) {
    if (!part) return;
    ft_trace_free(part->trace);
    ft_trace_free(part->words);
    free(part->flows);
    free(part->ranges);
    free(part->digests);
    free(part->facts);
    free(part->counts);
    free(part->name);
    free(part);
}

ft_status ft_part_intern(ft_part *part, const char *text, uint32_t *word, ft_error *err) {
    *word = 0;
    if (!text) return FT_OK;
    FT_TRY(ft_trace_host(part->words, text, word, err));
    ++*word;
    return FT_OK;
}

const char *ft_part_word(const ft_part *part, uint64_t word) {
    return word && word <= part->words->host_count ? part->words->names[word - 1] : NULL;
}

ft_status ft_part_add_count(ft_part *part, const char *name, uint64_t value, ft_error *err) {
    if (value == 0) return FT_OK;
    uint32_t word;
    FT_TRY(ft_part_intern(part, name, &word, err));
    if (!FT_RESERVE(part->counts, part->count_capacity, part->count_count + 1)) return ft_out_of_memory(err);
    part->counts[part->count_count++] = (ft_part_count){word, value};
    return FT_OK;
}

uint64_t ft_part_count_of(const ft_part *part, const char *name) {
    for (size_t i = 0; i < part->count_count; i++)
        if (strcmp(ft_part_word(part, part->counts[i].word), name) == 0) return part->counts[i].value;
    return 0;
}

ft_status ft_part_add_fact(ft_part *part, ft_part_fact fact, ft_error *err) {
    if (!FT_RESERVE(part->facts, part->fact_capacity, part->fact_count + 1)) return ft_out_of_memory(err);
    part->facts[part->fact_count++] = fact;
    return FT_OK;
}

uint64_t ft_part_flow_identity(const ft_part *part, const ft_part_flow *flow) {
    const uint32_t words[] = {flow->protocol, flow->src_address, flow->dst_address};
    const uint64_t numbering = flow->flags & (FT_FLOW_COUNTS_BYTES | FT_FLOW_READ_RESPONSES);
    uint64_t hash =
        ft_mix(ft_mix(flow->channel) + (numbering << 32 | (uint64_t)flow->number_bits << 16) + flow->ip_protocol);
    for (size_t i = 0; i < FT_COUNT(words); i++) {
        for (const char *at = ft_part_word(part, words[i]); at && *at; at++) hash = ft_mix(hash + (uint8_t)*at);
        hash = ft_mix(hash + UINT8_MAX + 1);
    }
    return hash;
}

static void move_transfers(ft_trace *from, ft_trace *to, const uint32_t *becomes) {
    for (size_t i = 0; i < from->count; i++) {
        ft_transfer t = from->transfers[i];
        t.src = becomes[t.src];
        t.dst = becomes[t.dst];
        if (t.src != t.dst) from->transfers[to->count++] = t;
    }
    to->transfers = from->transfers;
    to->capacity = from->capacity;
    to->totals = from->totals;
    from->transfers = NULL;
}

static ft_status rename_in_facts(ft_part *part, ft_renamer *rename, void *context, ft_error *err) {
    uint32_t *becomes = calloc(part->words->host_count + 1, sizeof *becomes);
    ft_status status = becomes ? FT_OK : ft_out_of_memory(err);
    for (size_t i = 0; i < part->fact_count && status == FT_OK; i++) {
        uint32_t *words[] = {&part->facts[i].src, &part->facts[i].dst, &part->facts[i].mac};
        for (size_t k = 0; k < FT_COUNT(words) && status == FT_OK; k++) {
            const uint32_t old = *words[k];
            if (old && !becomes[old])
                status = ft_part_intern(part, rename(context, ft_part_word(part, old)), &becomes[old], err);
            *words[k] = becomes[old];
        }
    }
    free(becomes);
    return status;
}

ft_status ft_part_rename_hosts(ft_part *part, ft_renamer *rename, void *context, ft_error *err) {
    FT_TRY(rename_in_facts(part, rename, context, err));
    ft_trace *old = part->trace, *renamed = ft_trace_new();
    uint32_t *becomes = calloc(old->host_count + 1, sizeof *becomes);
    ft_status status = renamed && becomes ? FT_OK : ft_out_of_memory(err);
    for (size_t i = 0; i < old->host_count && status == FT_OK; i++)
        status = ft_trace_host(renamed, rename(context, old->names[i]), &becomes[i], err);
    if (status == FT_OK) {
        move_transfers(old, renamed, becomes);
        part->trace = renamed;
    }
    ft_trace_free(status == FT_OK ? old : renamed);
    free(becomes);
    return status;
}

ft_part *ft_parts_add(ft_parts *parts) {
    ft_part *part = FT_RESERVE(parts->at, parts->capacity, parts->count + 1) ? ft_part_new() : NULL;
    if (part) parts->at[parts->count++] = part;
    return part;
}

void ft_parts_clear(ft_parts *parts) {
    for (size_t i = 0; i < parts->count; i++) ft_part_free(parts->at[i]);
    free(parts->at);
    *parts = (ft_parts){0};
}

uint32_t ft_parts_origin(const ft_parts *parts) {
    uint32_t origin = 0;
    for (size_t i = 0; i < parts->count; i++) {
        const ft_trace *trace = parts->at[i]->trace;
        origin |= trace->count ? ft_origin_or_recorded(trace->totals.origin) : trace->totals.origin;
    }
    return ft_origin_if_marked(origin);
}

ft_status ft_parts_check_bytes(const ft_parts *parts, ft_error *err) {
    uint64_t left = INT64_MAX;
    for (size_t i = 0; i < parts->count; i++) {
        const ft_trace *trace = parts->at[i]->trace;
        for (size_t k = 0; k < trace->count; k++) {
            const ft_transfer *t = &trace->transfers[k];
            const uint64_t bytes = t->wire_bytes > t->payload_bytes ? t->wire_bytes : t->payload_bytes;
            if (bytes > left)
                return ft_fail(err, FT_ERR_LIMIT, "the bytes of the inputs add up to 2^63 (9.2 EB) or more");
            left -= bytes;
        }
    }
    return FT_OK;
}
