/* The rest of a part as rows of numbers, and back. A row may refer only to words and flows that came before it. */
#include "trace/ftap/format.h"

#include "base/array.h"

static size_t count_counts(const ft_part *part) { return part->count_count; }
static size_t count_flows(const ft_part *part) { return part->described; }
static size_t count_ranges(const ft_part *part) { return part->range_count; }
static size_t count_digests(const ft_part *part) { return part->digest_count; }
static size_t count_facts(const ft_part *part) { return part->fact_count; }

static void encode_count(const ft_part *part, size_t index, uint64_t *row) {
    row[0] = part->counts[index].word;
    row[1] = part->counts[index].value;
}

static ft_status decode_count(ft_part *part, const uint64_t *row) {
    if (!ft_part_word(part, row[0])) return FT_ERR_FORMAT;
    if (!FT_RESERVE(part->counts, part->count_capacity, part->count_count + 1)) return FT_ERR_MEMORY;
    part->counts[part->count_count++] = (ft_part_count){row[0], row[1]};
    return FT_OK;
}

enum {
    FLOW_WORDS = 6,
    FLOW_CHANNEL = FLOW_WORDS,
    FLOW_FLAGS,
    FLOW_IP_PROTOCOL,
    FLOW_NUMBER_BITS,
    FLOW_MTU,
    FLOW_COLUMNS
};

static void encode_flow(const ft_part *part, size_t index, uint64_t *row) {
    const ft_part_flow *f = &part->flows[index];
    const uint64_t numbers[FLOW_COLUMNS] = {f->protocol,    f->src_address, f->dst_address, f->label,
                                            f->evidence,    f->application, f->channel,     f->flags,
                                            f->ip_protocol, f->number_bits, f->mtu};
    for (size_t i = 0; i < FLOW_COLUMNS; i++) row[i] = numbers[i];
}

static ft_status decode_flow(ft_part *part, const uint64_t *row) {
    for (size_t i = 0; i < FLOW_WORDS; i++)
        if (row[i] > part->words->host_count) return FT_ERR_FORMAT;
    if (row[FLOW_FLAGS] > UINT32_MAX || row[FLOW_IP_PROTOCOL] > UINT8_MAX || row[FLOW_MTU] > UINT16_MAX ||
        row[FLOW_NUMBER_BITS] > 64 || part->described >= UINT32_MAX - 1)
        return FT_ERR_FORMAT;
    if (!FT_RESERVE(part->flows, part->flow_capacity, part->described + 1)) return FT_ERR_MEMORY;
    part->flows[part->described++] = (ft_part_flow){.protocol = (uint32_t)row[0],
                                                    .src_address = (uint32_t)row[1],
                                                    .dst_address = (uint32_t)row[2],
                                                    .label = (uint32_t)row[3],
                                                    .evidence = (uint32_t)row[4],
                                                    .application = (uint32_t)row[5],
                                                    .channel = row[FLOW_CHANNEL],
                                                    .flags = (uint32_t)row[FLOW_FLAGS],
                                                    .mtu = (uint16_t)row[FLOW_MTU],
                                                    .ip_protocol = (uint8_t)row[FLOW_IP_PROTOCOL],
                                                    .number_bits = (uint8_t)row[FLOW_NUMBER_BITS]};
    return FT_OK;
}

static void encode_gap(const ft_part *part, size_t index, uint64_t *row) {
    const ft_part_range *s = &part->ranges[index], previous = index ? s[-1] : (ft_part_range){0};
    row[0] = ftap_change(previous.flow, s->flow);
    row[1] = s->kind;
    row[2] = ftap_change(previous.end, s->first);
    row[3] = s->end - s->first;
    row[4] = s->bytes;
    row[5] = (uint64_t)s->time_ns;
}

static ft_status decode_gap(ft_part *part, const uint64_t *row) {
    const ft_part_range previous = part->range_count ? part->ranges[part->range_count - 1] : (ft_part_range){0};
    const uint64_t flow = ftap_apply(previous.flow, row[0]), first = ftap_apply(previous.end, row[2]);
    if (flow >= part->described || row[1] > UINT32_MAX || row[5] > INT64_MAX) return FT_ERR_FORMAT;
    if (!FT_RESERVE(part->ranges, part->range_capacity, part->range_count + 1)) return FT_ERR_MEMORY;
    part->ranges[part->range_count++] =
        (ft_part_range){first, first + row[3], row[4], (int64_t)row[5], (uint32_t)flow, (uint32_t)row[1]};
    return FT_OK;
}

static void encode_digest(const ft_part *part, size_t index, uint64_t *row) {
    const ft_part_digest *m = &part->digests[index];
    row[0] = m->flow;
    row[1] = m->hash;
    row[2] = ftap_change(index ? (uint64_t)m[-1].time_ns : 0, (uint64_t)m->time_ns);
}

static ft_status decode_digest(ft_part *part, const uint64_t *row) {
    const uint64_t time_ns =
        ftap_apply(part->digest_count ? (uint64_t)part->digests[part->digest_count - 1].time_ns : 0, row[2]);
    if (row[0] >= part->described || row[1] > UINT32_MAX || time_ns > INT64_MAX) return FT_ERR_FORMAT;
    if (!FT_RESERVE(part->digests, part->digest_capacity, part->digest_count + 1)) return FT_ERR_MEMORY;
    part->digests[part->digest_count++] = (ft_part_digest){(int64_t)time_ns, (uint32_t)row[0], (uint32_t)row[1]};
    return FT_OK;
}

enum { FACT_WORDS = 4, FACT_FIRST = FACT_WORDS, FACT_DURATION, FACT_COUNT, FACT_BYTES, FACT_COLUMNS };

static void encode_fact(const ft_part *part, size_t index, uint64_t *row) {
    const ft_part_fact *f = &part->facts[index];
    row[0] = f->kind;
    row[1] = f->src;
    row[2] = f->dst;
    row[3] = f->mac;
    row[FACT_FIRST] = ftap_change(index ? (uint64_t)f[-1].first_ns : 0, (uint64_t)f->first_ns);
    row[FACT_DURATION] = (uint64_t)f->last_ns - (uint64_t)f->first_ns;
    row[FACT_COUNT] = f->count;
    row[FACT_BYTES] = f->bytes;
}

static ft_status decode_fact(ft_part *part, const uint64_t *row) {
    for (size_t i = 0; i < FACT_WORDS; i++)
        if (row[i] > part->words->host_count) return FT_ERR_FORMAT;
    const uint64_t previous_ns = part->fact_count ? (uint64_t)part->facts[part->fact_count - 1].first_ns : 0;
    const uint64_t first_ns = ftap_apply(previous_ns, row[FACT_FIRST]), last_ns = first_ns + row[FACT_DURATION];
    if (row[0] == 0 || first_ns > last_ns || last_ns > INT64_MAX) return FT_ERR_FORMAT;
    if (!FT_RESERVE(part->facts, part->fact_capacity, part->fact_count + 1)) return FT_ERR_MEMORY;
    part->facts[part->fact_count++] =
        (ft_part_fact){(int64_t)first_ns, (int64_t)last_ns, row[FACT_COUNT],  row[FACT_BYTES],
                       (uint32_t)row[0],  (uint32_t)row[1], (uint32_t)row[2], (uint32_t)row[3]};
    return FT_OK;
}

const ftap_table FTAP_TABLES[FTAP_TABLE_COUNT] = {
    {"stat", 2, count_counts, encode_count, decode_count},
    {"flow", FLOW_COLUMNS, count_flows, encode_flow, decode_flow},
    {"gaps", 6, count_ranges, encode_gap, decode_gap},
    {"mark", 3, count_digests, encode_digest, decode_digest},
    {"fact", FACT_COLUMNS, count_facts, encode_fact, decode_fact},
};
