#include "input/facts/facts.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/random.h"

#include <stdlib.h>
#include <string.h>

static const int64_t FINEST_BIN_NS = 10000000, COARSEST_BIN_NS = 10000000000, USAGE_BIN_NS = 10000000000;

ft_facts *ft_facts_new(const ft_hosts *names) {
    ft_facts *facts = calloc(1, sizeof *facts);
    if (facts) *facts = (ft_facts){names, .bin_ns = FINEST_BIN_NS};
    return facts;
}

void ft_facts_free(ft_facts *facts) {
    if (!facts) return;
    free(facts->usage);
    free(facts->signs);
    ft_map_clear(&facts->usage_by_key);
    ft_map_clear(&facts->signs_by_key);
    free(facts);
}

/* A full table's rows share a 64-bit hash with odds of 1 in 30 million. */
static uint64_t hash_of(const void *row, size_t bytes, uint64_t seed) {
    for (size_t at = 0; at < bytes; at += 8) seed = ft_mix(seed + 1) + ft_le64((const uint8_t *)row + at);
    return ft_mix(seed);
}

static bool overflow(ft_facts *facts, int64_t time_ns) {
    if (time_ns > facts->overflow_ns) facts->overflow_ns = time_ns;
    return true;
}

bool ft_facts_add_usage(ft_facts *facts, const ft_usage *usage) {
    const uint64_t key = hash_of(usage, offsetof(ft_usage, first_ns), (uint64_t)(usage->first_ns / USAGE_BIN_NS));
    const uint32_t at = ft_map_get(&facts->usage_by_key, key);
    if (at == FT_NONE) {
        if (facts->usage_count == FT_MAX_FACT_ROWS) return overflow(facts, usage->last_ns);
        if (!FT_RESERVE(facts->usage, facts->usage_capacity, facts->usage_count + 1)) return false;
        facts->usage[facts->usage_count] = *usage;
        return ft_map_intern(&facts->usage_by_key, key, (uint32_t)facts->usage_count++) != FT_NONE;
    }
    ft_usage *row = &facts->usage[at];
    if (usage->first_ns < row->first_ns) row->first_ns = usage->first_ns;
    if (usage->last_ns > row->last_ns) row->last_ns = usage->last_ns;
    row->packets += usage->packets;
    row->payload_bytes += usage->payload_bytes;
    return true;
}

static bool file_signs(ft_facts *facts, const ft_signs *signs) {
    const uint64_t bin = (uint64_t)(signs->first_ns / facts->bin_ns);
    const uint64_t key = hash_of(signs, offsetof(ft_ends, family), bin << 2 | signs->ends.family);
    const uint32_t at = ft_map_get(&facts->signs_by_key, key);
    if (at == FT_NONE) {
        if (facts->signs_count == FT_MAX_FACT_ROWS) return overflow(facts, signs->last_ns);
        if (!FT_RESERVE(facts->signs, facts->signs_capacity, facts->signs_count + 1)) return false;
        facts->signs[facts->signs_count] = *signs;
        return ft_map_intern(&facts->signs_by_key, key, (uint32_t)facts->signs_count++) != FT_NONE;
    }
    ft_signs *row = &facts->signs[at];
    if (signs->first_ns < row->first_ns) row->first_ns = signs->first_ns;
    if (signs->last_ns > row->last_ns) row->last_ns = signs->last_ns;
    row->priorities |= signs->priorities;
    for (size_t i = 0; i < FT_SIGN_COUNT; i++)
        if (__builtin_add_overflow(row->count[i], signs->count[i], &row->count[i])) row->count[i] = UINT32_MAX;
    return true;
}

/* Rebins the signs in place, and drops those that ended before `from_ns`. */
static bool refile_signs(ft_facts *facts, int64_t bin_ns, int64_t from_ns) {
    const size_t count = facts->signs_count;
    facts->bin_ns = bin_ns;
    facts->signs_count = 0;
    ft_map_clear(&facts->signs_by_key);
    for (size_t i = 0; i < count; i++) {
        const ft_signs row = facts->signs[i];
        if (row.last_ns >= from_ns && !file_signs(facts, &row)) return false;
    }
    return true;
}

bool ft_facts_add_signs(ft_facts *facts, const ft_signs *signs) {
    while (facts->signs_count == FT_MAX_FACT_ROWS && facts->bin_ns < COARSEST_BIN_NS)
        if (!refile_signs(facts, 2 * facts->bin_ns, INT64_MIN)) return false;
    return file_signs(facts, signs);
}

bool ft_facts_merge(ft_facts *into, const ft_facts *from) {
    if (from->bin_ns > into->bin_ns && !refile_signs(into, from->bin_ns, INT64_MIN)) return false;
    for (size_t i = 0; i < from->usage_count; i++)
        if (!ft_facts_add_usage(into, &from->usage[i])) return false;
    for (size_t i = 0; i < from->signs_count; i++)
        if (!ft_facts_add_signs(into, &from->signs[i])) return false;
    return overflow(into, from->overflow_ns);
}

bool ft_facts_forget(ft_facts *facts, int64_t before_ns) {
    const size_t count = facts->usage_count;
    facts->usage_count = 0;
    ft_map_clear(&facts->usage_by_key);
    for (size_t i = 0; i < count; i++) {
        const ft_usage row = facts->usage[i];
        if (row.last_ns >= before_ns && !ft_facts_add_usage(facts, &row)) return false;
    }
    if (facts->overflow_ns < before_ns) facts->overflow_ns = 0;
    const bool roomy = facts->signs_count < FT_MAX_FACT_ROWS / 4 && facts->bin_ns > FINEST_BIN_NS;
    return refile_signs(facts, roomy ? facts->bin_ns / 2 : facts->bin_ns, before_ns);
}
