/* Stores facts in a part, and restores them. A fact's kind is stored as text, such as "usage none roce headers none 26
 * 1 0 3" or "sign pauses 8", and its ends are stored as host names. */
#include "input/facts/facts.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

#define AS_KEY(constant, key, words) key,
static const char *const PROTECTIONS[] = {FT_PROTECTIONS(AS_KEY)}, *const CONTENTS[] = {FT_CONTENTS(AS_KEY)},
                         *const PROOFS[] = {FT_PROOFS(AS_KEY)};
static const char *const TELEMETRY[] = {
    [FT_TELEMETRY_NONE] = "none", [FT_TELEMETRY_INT] = "int", [FT_TELEMETRY_IOAM] = "ioam", [FT_TELEMETRY_IFA] = "ifa"};
static const char *const SIGNS[] = {
    "marks",     "cnps",   "naks",    "not-ready",    "retries",          "losses",   "unanswered",
    "recovered", "pauses", "resumes", "maybe-losses", "maybe-unanswered", "undecoded"};
_Static_assert(FT_COUNT(SIGNS) == FT_SIGN_COUNT, "each ft_sign has a name on disk, in the order of the enum");

static const uint8_t NO_ADDRESS[16];

static ft_status save_address(const ft_facts *facts, ft_family family, const ft_end *end, ft_part *part, uint32_t *word,
                              ft_error *err) {
    if (family == FT_FAMILY_MAC && memcmp(end->address, NO_ADDRESS, sizeof NO_ADDRESS) == 0) return FT_OK;
    const ft_address_text shown = ft_hosts_address(facts->names, family, end->address, ft_tenant_at(end));
    return ft_part_intern(part, ft_hosts_name_of(facts->names, shown.text), word, err);
}

static ft_status save(const ft_facts *facts, const char *kind, const ft_ends *ends, ft_part_fact fact, ft_part *part,
                      ft_error *err) {
    FT_TRY(ft_part_intern(part, kind, &fact.kind, err));
    FT_TRY(save_address(facts, ends->family, &ends->src, part, &fact.src, err));
    FT_TRY(save_address(facts, ends->family, &ends->dst, part, &fact.dst, err));
    return ft_part_add_fact(part, fact, err);
}

ft_status ft_save_facts(const ft_facts *facts, ft_part *part, ft_error *err) {
    char kind[128];
    for (size_t i = 0; i < facts->usage_count; i++) {
        const ft_usage *u = &facts->usage[i];
        snprintf(kind, sizeof kind, "usage %s %s %s %s %u %d %d %u", PROTECTIONS[u->protection], CONTENTS[u->content],
                 PROOFS[u->proof], TELEMETRY[u->telemetry], u->dscp, u->ecn_capable, u->sampled, (unsigned)u->traits);
        ft_part_fact fact = {u->first_ns, u->last_ns, u->packets, .bytes = u->payload_bytes};
        ft_end mac = {0};
        memcpy(mac.address, u->mac, sizeof u->mac);
        FT_TRY(save_address(facts, FT_FAMILY_MAC, &mac, part, &fact.mac, err));
        FT_TRY(save(facts, kind, &u->ends, fact, part, err));
    }
    for (size_t i = 0; i < facts->signs_count * FT_SIGN_COUNT; i++) {
        const ft_signs *s = &facts->signs[i / FT_SIGN_COUNT];
        const uint32_t count = s->count[i % FT_SIGN_COUNT];
        if (count == 0) continue;
        snprintf(kind, sizeof kind, "sign %s %u", SIGNS[i % FT_SIGN_COUNT], s->priorities);
        FT_TRY(save(facts, kind, &s->ends, (ft_part_fact){s->first_ns, s->last_ns, .count = count}, part, err));
    }
    return ft_part_add_count(part, "facts_overflow_ns", (uint64_t)facts->overflow_ns, err);
}

/* Facts are keyed by address, but a stored name may not be an address. So each name gets a made-up MAC address. */
static ft_status restore_address(ft_hosts *names, const char *name, uint8_t *address, ft_error *err) {
    if (!name) return FT_OK;
    const size_t known = names->trace->host_count;
    uint32_t number;
    FT_TRY(ft_trace_host(names->trace, name, &number, err));
    const uint8_t made_up[16] = {
        2, 0, (uint8_t)(number >> 24), (uint8_t)(number >> 16), (uint8_t)(number >> 8), (uint8_t)number};
    memcpy(address, made_up, 6);
    if (number < known) return FT_OK;
    return ft_hosts_name(names, ft_show_address(FT_FAMILY_MAC, made_up).text, name, &name, err);
}

/* Reads the next word of a kind, and gives its index in `names`, or `otherwise` for an unknown word. */
static uint8_t take_name(const char **at, const char *const *names, size_t count, size_t otherwise) {
    const char *word = *at + strspn(*at, " ");
    const size_t length = strcspn(word, " ");
    *at = word + length;
    for (size_t i = 0; i < count; i++)
        if (strlen(names[i]) == length && strncmp(names[i], word, length) == 0) return (uint8_t)i;
    return (uint8_t)otherwise;
}

static uint8_t take_number(const char **at) { return (uint8_t)strtoul(*at, (char **)at, 10); }

/* For a fact that was saved without its traits. */
static unsigned usual_traits(const ft_usage *usage) {
    return usage->content == FT_CONTENT_OTHER ? 0 : FT_TRAIT_NUMBERED | FT_TRAIT_ANSWERS;
}

static bool restore_usage(ft_facts *facts, const char *at, const ft_part_fact *fact, ft_usage usage) {
    usage.protection = take_name(&at, PROTECTIONS, FT_COUNT(PROTECTIONS), FT_PROTECTION_UNKNOWN);
    usage.content = take_name(&at, CONTENTS, FT_COUNT(CONTENTS), FT_CONTENT_OTHER);
    usage.proof = take_name(&at, PROOFS, FT_COUNT(PROOFS), FT_PROOF_UNRECOGNISED);
    usage.telemetry = take_name(&at, TELEMETRY, FT_COUNT(TELEMETRY), FT_TELEMETRY_NONE);
    usage.dscp = take_number(&at);
    if (usage.dscp > FT_NO_DSCP) usage.dscp = FT_NO_DSCP;
    usage.ecn_capable = take_number(&at);
    usage.sampled = take_number(&at);
    usage.traits = *at ? take_number(&at) : usual_traits(&usage);
    usage.first_ns = fact->first_ns;
    usage.last_ns = fact->last_ns;
    usage.packets = fact->count;
    usage.payload_bytes = fact->bytes;
    return ft_facts_add_usage(facts, &usage);
}

static bool restore_sign(ft_facts *facts, const char *at, const ft_part_fact *fact, ft_ends ends) {
    const uint8_t sign = take_name(&at, SIGNS, FT_SIGN_COUNT, FT_SIGN_COUNT);
    if (sign == FT_SIGN_COUNT) return true;
    ft_signs signs = {ends, take_number(&at), .first_ns = fact->first_ns, .last_ns = fact->last_ns};
    signs.count[sign] = fact->count < UINT32_MAX ? (uint32_t)fact->count : UINT32_MAX;
    return ft_facts_add_signs(facts, &signs);
}

static ft_status restore(ft_facts *facts, ft_hosts *names, const ft_part *part, const ft_part_fact *fact,
                         ft_error *err) {
    static const char *const KINDS[] = {"usage", "sign"};
    ft_usage usage = {.ends.family = FT_FAMILY_MAC};
    FT_TRY(restore_address(names, ft_part_word(part, fact->src), usage.ends.src.address, err));
    FT_TRY(restore_address(names, ft_part_word(part, fact->dst), usage.ends.dst.address, err));
    FT_TRY(restore_address(names, ft_part_word(part, fact->mac), usage.mac, err));
    const char *at = ft_part_word(part, fact->kind);
    const uint8_t kind = take_name(&at, KINDS, FT_COUNT(KINDS), FT_COUNT(KINDS));
    const bool added = kind == 0   ? restore_usage(facts, at, fact, usage)
                       : kind == 1 ? restore_sign(facts, at, fact, usage.ends)
                                   : true;
    return added ? FT_OK : ft_out_of_memory(err);
}

ft_status ft_restore_facts(const ft_parts *parts, ft_hosts *names, ft_facts **facts, ft_error *err) {
    ft_facts_free(*facts);
    *facts = ft_facts_new(names);
    names->trace = ft_trace_new();
    if (!*facts || !names->trace) return ft_out_of_memory(err);
    for (size_t i = 0; i < parts->count; i++) {
        const ft_part *part = parts->at[i];
        for (size_t k = 0; k < part->fact_count; k++)
            if (part->facts[k].count) FT_TRY(restore(*facts, names, part, &part->facts[k], err));
        const int64_t overflow_ns = (int64_t)(ft_part_count_of(part, "facts_overflow_ns") & INT64_MAX);
        if (overflow_ns > (*facts)->overflow_ns) (*facts)->overflow_ns = overflow_ns;
    }
    return FT_OK;
}
