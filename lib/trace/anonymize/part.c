/* Removes from a part everything that names a host or a service, and keeps what merging needs. */
#include "trace/anonymize/key.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    const ft_key *key;
    ft_pseudonym latest;
} namer;

static const char *rename_host(void *context, const char *name) {
    namer *n = context;
    n->latest = ft_pseudonym_of(n->key, name);
    return n->latest.text;
}

static const char *or_nothing(const char *word) { return word ? word : ""; }

/* Replaces a flow's description by a keyed hash. It gives a second hash, whose high half is added to the flow's
 * sequence numbers, because an initial sequence number can reveal the sender's clock or software. */
static uint64_t hide_flow(const ft_part *part, const ft_key *key, ft_part_flow *flow) {
    char text[512];
    const int length =
        snprintf(text, sizeof text, "%.99s %.99s %.99s %" PRIu64 " %u %d", ft_part_word(part, flow->protocol),
                 or_nothing(ft_part_word(part, flow->src_address)), or_nothing(ft_part_word(part, flow->dst_address)),
                 flow->channel, flow->ip_protocol, (flow->flags & FT_FLOW_READ_RESPONSES) != 0);
    uint64_t hash[2];
    ft_key_hash(key, "flow", text, (size_t)length, hash);
    *flow = (ft_part_flow){.channel = hash[0],
                           .protocol = flow->protocol,
                           .label = flow->label,
                           .evidence = flow->evidence,
                           .flags = flow->flags &
                                    (FT_FLOW_COUNTS_BYTES | FT_FLOW_READ_RESPONSES | FT_FLOW_OPENS | FT_FLOW_ONE_SIDED),
                           .mtu = flow->mtu,
                           .number_bits = flow->number_bits};
    return hash[1];
}

static void mask_numbers(ft_part *part, const uint64_t *masks) {
    for (size_t i = 0; i < part->trace->count; i++) {
        ft_transfer *t = &part->trace->transfers[i];
        if (!ft_part_describe(part, t->flow)) t->sequence_first = t->sequence_end = 0;
        if (t->sequence_end == 0) continue;
        t->sequence_first += masks[t->flow] >> 32;
        t->sequence_end += masks[t->flow] >> 32;
    }
    for (ft_part_range *s = part->ranges; s && s < part->ranges + part->range_count; s++) {
        s->first += masks[s->flow] >> 32;
        s->end += masks[s->flow] >> 32;
    }
}

/* Hashes the digests again with the key. A plain digest would confirm a guess at the numbers on the wire. */
static void mask_digests(ft_part *part, const ft_key *key, const uint64_t *masks) {
    for (size_t i = 0; i < part->digest_count; i++) {
        ft_part_digest *digest = &part->digests[i];
        char text[40];
        uint64_t hash[2];
        const int length = snprintf(text, sizeof text, "%" PRIu64 " %" PRIu32, masks[digest->flow], digest->hash);
        ft_key_hash(key, "mark", text, (size_t)length, hash);
        digest->hash = (uint32_t)hash[0];
    }
}

/* The id for a part that was already anonymised under another key. It matches only parts that went through the same
 * keys in the same order. */
static uint64_t chain_ids(const ft_key *key, uint64_t earlier_id) {
    char text[24];
    uint64_t hash[2];
    ft_key_hash(key, "id", text, (size_t)snprintf(text, sizeof text, "%" PRIu64, earlier_id), hash);
    return hash[0] | 1;
}

ft_status ft_anonymize(ft_part *part, const ft_key *key, ft_error *err) {
    if (part->key_id == key->id) return FT_OK;
    uint64_t *masks = calloc(part->described + 1, sizeof *masks);
    if (!masks) return ft_out_of_memory(err);
    for (uint32_t flow = 0; flow < part->described; flow++)
        if (ft_part_describe(part, flow)) masks[flow] = hide_flow(part, key, &part->flows[flow]);
    mask_numbers(part, masks);
    mask_digests(part, key, masks);
    free(masks);
    part->key_id = part->key_id ? chain_ids(key, part->key_id) : key->id;
    return ft_part_rename_hosts(part, rename_host, &(namer){.key = key}, err);
}

/* Parts under different keys share no host and no flow, so what they both saw would count twice. */
ft_status ft_anonymize_parts(ft_parts *parts, const ft_key *key, ft_error *err) {
    ft_part **at = parts->at;
    for (size_t i = 0; i < parts->count; i++) {
        if (key->id) FT_TRY(ft_anonymize(at[i], key, err));
        if (at[i]->key_id == at[0]->key_id) continue;
        const bool both = at[0]->key_id && at[i]->key_id, plain_first = !at[0]->key_id;
        return ft_fail(err, FT_ERR_FORMAT,
                       both ? "%.200s and %.200s are anonymised with different keys, so their hosts cannot be matched"
                            : "%.200s is anonymised, unlike %.200s; give its key with --anonymize",
                       at[plain_first ? i : 0]->name, at[plain_first ? 0 : i]->name);
    }
    return FT_OK;
}
