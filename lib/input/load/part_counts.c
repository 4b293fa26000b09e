/* Stores the counts that `flows` reports in a part, and restores them from merged parts. */
#include "input/load/input.h"

#include "base/array.h"
#include "input/flow/describe.h"

#include <stdio.h>
#include <stdlib.h>

#define AS_KEY(constant, key, words) key,
static const char *const FATES[] = {FT_FATES(AS_KEY)}, *const PROTOCOLS[] = {FT_PROTOCOLS(AS_KEY)},
                         *const TUNNELS[] = {FT_TUNNELS(AS_KEY)}, *const RDMA_OPS[] = {FT_RDMA_OPS(AS_KEY)};

static const char HINT[] = "hint.";

enum { MAX_COUNTERS = 2 * (FT_FATE_COUNT + FT_PROTOCOL_COUNT) + FT_TUNNEL_COUNT + FT_RDMA_OP_COUNT + 32 };

typedef struct {
    struct {
        char name[64];
        uint64_t *value;
    } at[MAX_COUNTERS];
    size_t count;
} counters;

static void list(counters *c, const char *group, const char *name, const char *unit, uint64_t *value) {
    snprintf(c->at[c->count].name, sizeof c->at->name, "%s%s%s", group, name, unit);
    c->at[c->count++].value = value;
}

static void list_both(counters *c, const char *group, const char *name, ft_count *count) {
    list(c, group, name, ".packets", &count->packets);
    list(c, group, name, ".bytes", &count->bytes);
}

/* Lists the counts that are summed over parts. */
static void list_counters(counters *c, ft_input *input) {
    ft_tally *t = &input->meter->tally;
    const struct {
        const char *name;
        uint64_t *value;
    } singles[] = {{"ecn_marked", &t->congested},
                   {"truncated", &t->truncated},
                   {"headers_cut", &t->shallow},
                   {"offloaded", &t->offloaded},
                   {"fragments", &t->fragments},
                   {"mirror_lost", &t->mirror_lost},
                   {"switch_timed", &t->switch_timed},
                   {"samples", &t->samples},
                   {"samples_unused", &t->samples_unused},
                   {"samples_lost", &t->samples_lost},
                   {"translated_flows", &t->translated_flows},
                   {"flows", &t->flows},
                   {"one_sided_flows", &t->one_sided_flows},
                   {"evicted_flows", &t->evicted_flows},
                   {"sequence_restarts", &t->sequence_restarts},
                   {"rdma_setups", &t->rdma_setups},
                   {"flow_exports", &t->flow_exports},
                   {"unselected", &input->unselected},
                   {"stray_times", &input->stray_times},
                   {"host_dropped", &input->dropped}};
    c->count = 0;
    for (size_t i = 0; i < FT_COUNT(singles); i++) list(c, "", singles[i].name, "", singles[i].value);
    list_both(c, "", "capture_missed", &t->losses.missed);
    list_both(c, "", "late", &t->losses.late);
    list_both(c, "", "retransmitted", &t->losses.repeated);
    for (size_t i = 0; i < FT_FATE_COUNT; i++) list_both(c, "fates.", FATES[i], &t->fates[i]);
    for (size_t i = 0; i < FT_PROTOCOL_COUNT; i++) list_both(c, "protocols.", PROTOCOLS[i], &t->protocols[i]);
    for (size_t i = 0; i < FT_TUNNEL_COUNT; i++) list(c, "tunnels.", TUNNELS[i], "", &t->tunnels[i]);
    for (size_t i = 0; i < FT_RDMA_OP_COUNT; i++) list(c, "rdma.", RDMA_OPS[i], "", &t->rdma_ops[i]);
}

ft_status ft_save_counts(ft_input *input, ft_part *part, ft_error *err) {
    counters c;
    list_counters(&c, input);
    FT_TRY(ft_part_add_count(part, "captures", input->captures, err));
    FT_TRY(ft_part_add_count(part, FT_SHIFT_COUNT, (uint64_t)input->last_shift_ns, err));
    FT_TRY(ft_part_add_count(part, "taps", input->taps, err));
    FT_TRY(ft_part_add_count(part, "host_dropped_known", input->dropped_known, err));
    for (size_t i = 0; i < c.count; i++) FT_TRY(ft_part_add_count(part, c.at[i].name, *c.at[i].value, err));
    for (size_t i = 0; i < FT_MAX_UNKNOWN_KINDS; i++) {
        const ft_unknown_kind *kind = &input->meter->tally.unknown[i];
        char name[64];
        snprintf(name, sizeof name, "%s.%u", FATES[kind->fate], kind->code);
        FT_TRY(ft_part_add_count(part, name, kind->packets, err));
    }
    for (size_t i = 0; i < FT_MAX_HINTS; i++) {
        const ft_hint *hint = &input->meter->tally.hints[i];
        char name[64];
        snprintf(name, sizeof name, "%s%u=%s", HINT, hint->port.number, FT_UDP_PROTOCOL_NAMES[hint->port.protocol]);
        FT_TRY(ft_part_add_count(part, name, hint->flows, err));
    }
    return FT_OK;
}

static void restore_unknown_kind(ft_tally *tally, ft_fate fate, const char *name, uint64_t packets) {
    const size_t length = strlen(FATES[fate]);
    if (strncmp(name, FATES[fate], length) != 0 || name[length] != '.') return;
    const uint16_t code = (uint16_t)strtoul(name + length + 1, NULL, 10);
    ft_unknown_kind *kind = tally->unknown, *end = kind + FT_MAX_UNKNOWN_KINDS;
    while (kind < end && kind->packets && (kind->code != code || kind->fate != fate)) kind++;
    if (kind < end) *kind = (ft_unknown_kind){kind->packets + packets, code, (uint8_t)fate};
}

static void restore(ft_input *input, const counters *c, const char *name, uint64_t value) {
    for (size_t i = 0; i < c->count; i++)
        if (strcmp(name, c->at[i].name) == 0) *c->at[i].value += value;
    if (strcmp(name, "captures") == 0) input->reduced.captures += value;
    if (strcmp(name, "taps") == 0 && value > input->taps) input->taps = value;
    input->dropped_known |= strcmp(name, "host_dropped_known") == 0;
    restore_unknown_kind(&input->meter->tally, FT_FATE_UNKNOWN_LINK, name, value);
    restore_unknown_kind(&input->meter->tally, FT_FATE_UNKNOWN_ETHERTYPE, name, value);
    ft_udp_ports hinted;
    if (strncmp(name, HINT, strlen(HINT)) == 0 && ft_parse_udp_ports(name + strlen(HINT), &hinted, NULL) == FT_OK &&
        hinted.count)
        ft_tally_hint(&input->meter->tally, hinted.at[0], value);
}

static ft_count take_from(ft_count *count, ft_count amount) {
    if (amount.packets > count->packets) amount.packets = count->packets;
    if (amount.bytes > count->bytes) amount.bytes = count->bytes;
    count->packets -= amount.packets;
    count->bytes -= amount.bytes;
    return amount;
}

static uint64_t scale(uint64_t value, uint64_t times, uint64_t over) {
    return value >= over ? times : (uint64_t)((long double)value * times / over + 0.5L);
}

/* Moves the duplicates that merging found out of the tally. The tally counts records, while transfers count the packets
 * that offloaded frames become, so the duplicates are scaled. */
static void count_copies(ft_input *input) {
    const ft_merged *merged = &input->reduced.merged;
    ft_count copies[FT_PROTOCOL_COUNT + 1] = {{0}}, kept[FT_PROTOCOL_COUNT + 1] = {{0}};
    uint8_t *protocols = malloc((size_t)merged->flow_count + 1);
    if (!protocols) return;
    for (uint32_t i = 0; i < merged->flow_count; i++) {
        const ft_merged_flow *f = &merged->flows[i];
        protocols[i] = f->description ? (uint8_t)ft_protocol_named(ft_part_word(f->part, f->description->protocol))
                                      : FT_PROTOCOL_COUNT;
        ft_count_add(&copies[protocols[i]], f->copies.packets, f->copies.bytes);
    }
    for (size_t i = 0; i < input->trace->count; i++) {
        const ft_transfer *t = &input->trace->transfers[i];
        if (!(t->flags & FT_TRANSFER_SAMPLED)) ft_count_add(&kept[protocols[t->flow]], t->packets, t->wire_bytes);
    }
    free(protocols);
    ft_tally *tally = &input->meter->tally;
    uint64_t rdma = 0, rdma_copies = 0;
    for (unsigned p = 0; p < FT_PROTOCOL_COUNT; p++) {
        if (ft_is_rdma(p)) rdma += tally->protocols[p].packets;
        if (copies[p].packets == 0) continue;
        ft_count records = {scale(copies[p].packets, tally->protocols[p].packets, copies[p].packets + kept[p].packets),
                            scale(copies[p].bytes, tally->protocols[p].bytes, copies[p].bytes + kept[p].bytes)};
        records = take_from(&tally->fates[FT_FATE_FLOW], take_from(&tally->protocols[p], records));
        ft_count_add(&tally->fates[FT_FATE_DUPLICATE], records.packets, records.bytes);
        if (ft_is_rdma(p)) rdma_copies += records.packets;
    }
    for (size_t op = 0; op < FT_RDMA_OP_COUNT && rdma_copies; op++)
        tally->rdma_ops[op] -= scale(rdma_copies, tally->rdma_ops[op], rdma);
}

/* Corrects the parts' summed counts for what merging has shown. */
static void correct(ft_input *input) {
    const ft_merged *merged = &input->reduced.merged;
    ft_tally *tally = &input->meter->tally;
    if (merged->taps > 1) count_copies(input);
    take_from(&tally->losses.missed, merged->found);
    ft_count_add(&tally->losses.missed, merged->missed.packets, merged->missed.bytes);
    tally->flows = merged->flow_count;
    tally->one_sided_flows = 0;
    for (uint32_t i = 0; i < merged->flow_count; i++) tally->one_sided_flows += merged->flows[i].one_sided;
}

void ft_restore_counts(ft_input *input) {
    const ft_parts *parts = &input->reduced.parts;
    counters c;
    list_counters(&c, input);
    for (size_t i = 0; i < c.count; i++) *c.at[i].value = 0;
    memset(input->meter->tally.unknown, 0, sizeof input->meter->tally.unknown);
    memset(input->meter->tally.hints, 0, sizeof input->meter->tally.hints);
    input->taps = input->reduced.merged.taps;
    for (size_t i = 0; i < parts->count; i++) {
        const ft_part *part = parts->at[i];
        for (size_t k = 0; k < part->count_count; k++)
            restore(input, &c, ft_part_word(part, part->counts[k].word), part->counts[k].value);
    }
    if (parts->count > 1) correct(input);
}
