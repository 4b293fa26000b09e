/* The canonical form of a part, and of a set of parts. In this form equal traffic gives equal bytes on disk, and the
 * order of an anonymised file reveals nothing about the original names. */
#include "trace/part.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

#define ORDER_BY(field)                                                                                                \
    if (a->field != b->field) return a->field < b->field ? -1 : 1

ft_status ft_trace_finish_flows(ft_trace *trace, uint32_t *becomes, uint32_t *flow_count, ft_error *err) {
    if (!trace->finished) FT_TRY(ft_trace_sort(trace, err));
    memset(becomes, 0xFF, *flow_count * sizeof *becomes);
    *flow_count = 0;
    for (size_t i = 0; i < trace->count; i++) {
        uint32_t *flow = &becomes[trace->transfers[i].flow];
        if (*flow == FT_NONE) *flow = (*flow_count)++;
        trace->transfers[i].flow = *flow;
    }
    trace->finished = true;
    return ft_trace_finish(trace, err);
}

static bool renumber_descriptions(ft_part *part, const uint32_t *becomes, uint32_t old_count) {
    size_t described = 0;
    for (uint32_t i = 0; i < old_count; i++)
        if (ft_part_describe(part, i) && becomes[i] != FT_NONE && becomes[i] >= described) described = becomes[i] + 1;
    ft_part_flow *flows = calloc(described + 1, sizeof *flows);
    if (!flows) return false;
    for (uint32_t i = 0; i < old_count; i++)
        if (ft_part_describe(part, i) && becomes[i] != FT_NONE) flows[becomes[i]] = part->flows[i];
    free(part->flows);
    part->flows = flows;
    part->described = part->flow_capacity = described;
    return true;
}

static int by_flow_and_number(const void *left, const void *right) {
    const ft_part_range *a = left, *b = right;
    ORDER_BY(flow);
    ORDER_BY(first);
    ORDER_BY(end);
    ORDER_BY(kind);
    ORDER_BY(time_ns);
    ORDER_BY(bytes);
    return 0;
}

/* Ranges and digests are dropped if their flow is not described. */
static void renumber_details(ft_part *part, const uint32_t *becomes) {
    size_t kept = 0;
    for (size_t i = 0; i < part->range_count; i++) {
        part->ranges[i].flow = becomes[part->ranges[i].flow];
        if (ft_part_describe(part, part->ranges[i].flow)) part->ranges[kept++] = part->ranges[i];
    }
    part->range_count = kept;
    if (kept) qsort(part->ranges, kept, sizeof *part->ranges, by_flow_and_number);
    kept = 0;
    for (size_t i = 0; i < part->digest_count; i++) {
        part->digests[i].flow = becomes[part->digests[i].flow];
        if (ft_part_describe(part, part->digests[i].flow)) part->digests[kept++] = part->digests[i];
    }
    part->digest_count = kept;
}

static int by_time_and_words(const void *left, const void *right, void *part) {
    const ft_part_fact *a = left, *b = right;
    ORDER_BY(first_ns);
    ORDER_BY(last_ns);
    ORDER_BY(count);
    ORDER_BY(bytes);
    const uint32_t words[][2] = {{a->kind, b->kind}, {a->src, b->src}, {a->dst, b->dst}, {a->mac, b->mac}};
    for (size_t i = 0; i < FT_COUNT(words); i++) {
        const char *x = ft_part_word(part, words[i][0]), *y = ft_part_word(part, words[i][1]);
        if (x != y) return x && y ? strcmp(x, y) : x ? 1 : -1;
    }
    return 0;
}

static ft_status carry_over(ft_part *part, const ft_part *old, uint32_t *const *words, size_t count, ft_error *err) {
    for (size_t i = 0; i < count; i++) FT_TRY(ft_part_intern(part, ft_part_word(old, *words[i]), words[i], err));
    return FT_OK;
}

/* Numbers the words in order of first use. */
static ft_status renumber_words(ft_part *part, const ft_part *old, ft_error *err) {
    for (size_t i = 0; i < part->count_count; i++) {
        uint32_t word;
        FT_TRY(ft_part_intern(part, ft_part_word(old, part->counts[i].word), &word, err));
        part->counts[i].word = word;
    }
    for (size_t i = 0; i < part->described; i++) {
        ft_part_flow *f = &part->flows[i];
        uint32_t *words[] = {&f->protocol, &f->src_address, &f->dst_address, &f->label, &f->evidence, &f->application};
        FT_TRY(carry_over(part, old, words, FT_COUNT(words), err));
    }
    for (size_t i = 0; i < part->fact_count; i++) {
        ft_part_fact *f = &part->facts[i];
        FT_TRY(carry_over(part, old, (uint32_t *[]){&f->kind, &f->src, &f->dst, &f->mac}, 4, err));
    }
    return FT_OK;
}

ft_status ft_part_finish(ft_part *part, ft_error *err) {
    if (part->flow_count < part->described) part->flow_count = (uint32_t)part->described;
    const uint32_t old_count = part->flow_count;
    uint32_t *becomes = calloc((size_t)old_count + 1, sizeof *becomes);
    ft_status status =
        becomes ? ft_trace_finish_flows(part->trace, becomes, &part->flow_count, err) : ft_out_of_memory(err);
    if (status == FT_OK && !renumber_descriptions(part, becomes, old_count)) status = ft_out_of_memory(err);
    if (status == FT_OK) renumber_details(part, becomes);
    free(becomes);
    if (status != FT_OK) return status;
    FT_TRY(ft_trace_sort(part->trace, err)); /* the new flow numbers may break ties differently */

    if (part->fact_count) qsort_r(part->facts, part->fact_count, sizeof *part->facts, by_time_and_words, part);
    const ft_part old = {.words = part->words};
    part->words = ft_trace_new();
    status = part->words ? renumber_words(part, &old, err) : ft_out_of_memory(err);
    ft_trace_free(old.words);
    return status;
}

static int compare_sizes(const ft_part *a, const ft_part *b) {
    ORDER_BY(trace->totals.start_ns);
    ORDER_BY(trace->totals.end_ns);
    ORDER_BY(trace->totals.packets);
    ORDER_BY(trace->totals.wire_bytes);
    ORDER_BY(trace->totals.rdma_packets);
    ORDER_BY(trace->totals.cnp_packets);
    ORDER_BY(trace->totals.has_packets);
    ORDER_BY(trace->totals.grain_ns);
    ORDER_BY(trace->count);
    ORDER_BY(trace->host_count);
    ORDER_BY(words->host_count);
    ORDER_BY(described);
    ORDER_BY(range_count);
    ORDER_BY(digest_count);
    ORDER_BY(fact_count);
    ORDER_BY(count_count);
    ORDER_BY(key_id);
    return 0;
}

static int compare_names(const ft_trace *a, const ft_trace *b) {
    int order = 0;
    for (size_t i = 0; i < a->host_count && !order; i++) order = strcmp(a->names[i], b->names[i]);
    return order;
}

#define COMPARE_ROWS(rows, count) (a->count ? memcmp(a->rows, b->rows, a->count * sizeof *a->rows) : 0)

static int compare(const ft_part *a, const ft_part *b) {
    int order = compare_sizes(a, b);
    if (!order) order = compare_names(a->trace, b->trace);
    if (!order) order = compare_names(a->words, b->words);
    if (!order) order = COMPARE_ROWS(trace->transfers, trace->count);
    if (!order) order = COMPARE_ROWS(flows, described);
    if (!order) order = COMPARE_ROWS(ranges, range_count);
    if (!order) order = COMPARE_ROWS(digests, digest_count);
    if (!order) order = COMPARE_ROWS(facts, fact_count);
    return order ? order : COMPARE_ROWS(counts, count_count);
}

static int in_order(const void *a, const void *b) {
    return compare(*(const ft_part *const *)a, *(const ft_part *const *)b);
}

void ft_parts_sort(ft_parts *parts) {
    if (parts->count) qsort(parts->at, parts->count, sizeof(ft_part *), in_order);
}

ft_status ft_parts_finish(ft_parts *parts, ft_error *err) {
    for (size_t i = 0; i < parts->count; i++) FT_TRY(ft_part_finish(parts->at[i], err));
    if (parts->count < 2) return FT_OK;
    ft_parts_sort(parts);
    size_t kept = 1;
    for (size_t i = 1; i < parts->count; i++) {
        if (compare(parts->at[kept - 1], parts->at[i]) != 0) {
            parts->at[kept++] = parts->at[i];
            continue;
        }
        parts->at[kept - 1]->trace->totals.origin |= parts->at[i]->trace->totals.origin;
        ft_part_free(parts->at[i]);
    }
    parts->count = kept;
    return FT_OK;
}

static bool covers(const ft_part *a, const ft_part *b) {
    const ft_trace *x = a->trace, *y = b->trace;
    return x->count == y->count && x->host_count == y->host_count && a->key_id == b->key_id &&
           x->totals.packets >= y->totals.packets && a->described >= b->described && a->fact_count >= b->fact_count &&
           COMPARE_ROWS(trace->transfers, trace->count) == 0 && compare_names(x, y) == 0;
}

bool ft_parts_cover(const ft_parts *parts, const ft_part *part) {
    for (size_t i = 0; i < parts->count; i++)
        if (covers(parts->at[i], part)) return true;
    return part->trace->count == 0 && part->fact_count == 0;
}
