#include "audit/channels.h"

#include "audit/peers.h"

#include <string.h>

enum { COLLECTIVES, CHECKPOINT, RENDEZVOUS, OTHER };
static const char *const TRAFFIC[] = {"collectives", "checkpoint", "rendezvous", "other"};

typedef struct {
    const char *key, *words;
} term;

#define AS_TERM(constant, key, words) {key, words},
static const term PROTECTIONS[] = {FT_PROTECTIONS(AS_TERM)}, CONTENTS[] = {FT_CONTENTS(AS_TERM)},
                  PROOFS[] = {FT_PROOFS(AS_TERM)};

/* A flow's first packets can come before those that show its protection. So where a link's protection is known for
 * this share of its bytes, the rest is not listed as unknown. */
static const double KNOWN_ENOUGH = 0.95;

const char *ft_channel_words(const char *key) {
    for (size_t i = 0; i < FT_COUNT(PROTECTIONS); i++)
        if (strcmp(key, PROTECTIONS[i].key) == 0) return PROTECTIONS[i].words;
    for (size_t i = 0; i < FT_COUNT(CONTENTS); i++)
        if (strcmp(key, CONTENTS[i].key) == 0) return CONTENTS[i].words;
    return key;
}

typedef struct {
    const ft_audit_link *link;
    const ft_usage *usage;
    uint32_t job, traffic;
} entry;

static entry classify(const ft_audit_context *ctx, const ft_audit_link *link, const ft_usage *usage, bool saves) {
    const double time_s = ft_audit_seconds(ctx, usage->last_ns);
    const ft_audit_job *own = ft_audit_job_at(ctx, link->src, time_s);
    const ft_audit_job *job = own ? own : ft_audit_job_at(ctx, link->dst, time_s);
    entry e = {link, usage, job ? job->number : 0, saves ? CHECKPOINT : OTHER};
    if (own && ft_audit_rank(own, link->dst) != FT_NONE) e.traffic = COLLECTIVES;
    if (usage->content == FT_CONTENT_RENDEZVOUS || usage->content == FT_CONTENT_BOOTSTRAP) e.traffic = RENDEZVOUS;
    return e;
}

/* The sort key of a channel: jobs come first, and the rest of the fabric last. */
static double sort_key_of(const entry *e) {
    const uint64_t kind =
        (e->traffic * FT_PROTECTION_COUNT + e->usage->protection) * FT_CONTENT_COUNT + e->usage->content;
    return -(double)((uint64_t)(e->job - 1) << 16 | kind);
}

static bool is_listed(const ft_usage *usage, double known_bytes, double bytes) {
    return usage->payload_bytes && (usage->protection != FT_PROTECTION_UNKNOWN || known_bytes < KNOWN_ENOUGH * bytes);
}

static void add_channel(ft_audit_context *ctx, const entry *entries, const ft_ranked *order, size_t count) {
    const entry *first = &entries[order->index];
    const unsigned protection = first->usage->protection;
    const ft_answer protected = protection == FT_PROTECTION_UNKNOWN ? FT_ANSWER_UNKNOWN
                                : protection == FT_PROTECTION_NONE  ? FT_ANSWER_NO
                                                                    : FT_ANSWER_YES;
    ft_channel channel = {first->job,
                          TRAFFIC[first->traffic],
                          CONTENTS[first->usage->content].key,
                          PROTECTIONS[protection].key,
                          protection == FT_PROTECTION_SIGNED ? FT_ANSWER_NO : protected,
                          protected,
                          .integrity = protected};
    ft_audit_links links = {0};
    unsigned proof = 0;
    for (size_t i = 0; i < count; i++) {
        const entry *e = &entries[order[i].index];
        if (!links.count || links.at[links.count - 1] != e->link) FT_PUSH(ctx->scratch, links, e->link);
        if (e->usage->proof > proof) proof = e->usage->proof;
        channel.bytes += (double)e->usage->payload_bytes;
    }
    channel.evidence = PROOFS[proof].words;
    channel.links = ft_name_links(ctx, links);
    channel.link_count = links.count;
    FT_PUSH(ctx->arena, ctx->audit->channels, channel);
}

void ft_list_channels(ft_audit_context *ctx) {
    const void *mark = ctx->scratch->last;
    bool *saves = FT_NEW(ctx->scratch, bool, ctx->links.count);
    FT_EACH (job, ctx->jobs) {
        const ft_peers peers = ft_peers_of(ctx, job);
        FT_EACH (peer, peers)
            FT_EACH (link, peer->to) saves[*link - ctx->links.at] |= peer->is_storage && (*link)->bytes > 0;
    }
    FT_LIST(entry) entries = {0};
    FT_EACH (link, ctx->links) {
        double bytes = 0, known_bytes = 0;
        FT_EACH (usage, link->usage) {
            bytes += (double)(*usage)->payload_bytes;
            known_bytes += (*usage)->protection == FT_PROTECTION_UNKNOWN ? 0 : (double)(*usage)->payload_bytes;
        }
        FT_EACH (usage, link->usage)
            if (is_listed(*usage, known_bytes, bytes))
                FT_PUSH(ctx->scratch, entries, classify(ctx, link, *usage, saves[link - ctx->links.at]));
    }
    ft_ranked *order = FT_NEW(ctx->scratch, ft_ranked, entries.count);
    for (uint32_t i = 0; i < entries.count; i++) order[i] = (ft_ranked){sort_key_of(&entries.at[i]), i};
    ft_rank(order, entries.count);
    for (size_t first = 0, end = 1; end <= entries.count; end++) {
        if (end < entries.count && order[end].key == order[first].key) continue;
        add_channel(ctx, entries.at, order + first, end - first);
        first = end;
    }
    ft_arena_release(ctx->scratch, mark);
}

ft_finding *ft_report_cleartext(ft_audit_context *ctx, const ft_audit_job *job, const char *traffic,
                                ft_severity severity, bool *seen) {
    const ft_channel *heaviest = NULL;
    FT_LIST(ft_named_link) links = {0};
    double bytes = 0, all_bytes = 0;
    FT_EACH (channel, ctx->audit->channels) {
        if (channel->job != (job ? job->number : 0) || strcmp(channel->traffic, traffic) != 0) continue;
        *seen = true;
        if (channel->encryption == FT_ANSWER_UNKNOWN)
            ft_cannot_tell(ctx, job, "on %s, %s", ft_counted(ctx, (double)channel->link_count, "link"),
                           channel->evidence);
        all_bytes += channel->bytes;
        if (channel->encryption != FT_ANSWER_NO) continue;
        if (!heaviest || channel->bytes > heaviest->bytes) heaviest = channel;
        for (size_t i = 0; i < channel->link_count; i++) FT_PUSH(ctx->arena, links, channel->links[i]);
        bytes += channel->bytes;
    }
    if (!heaviest) return NULL;
    const bool is_signed = heaviest->integrity == FT_ANSWER_YES, incidental = bytes < all_bytes / 100;
    ft_finding *f = ft_new_finding(ctx, job, NULL, incidental ? FT_SEVERITY_LOW : severity);
    f->links = links.at;
    f->link_count = links.count;
    f->bytes = bytes;
    f->evidence =
        FT_SAY(ctx, "%s went over %s%s on %s, %s: %s%s", ft_show_bytes(bytes).text, ft_channel_words(heaviest->carrier),
               heaviest->bytes < bytes ? " and others" : "", ft_counted(ctx, (double)links.count, "link"),
               is_signed ? "signed but not encrypted" : "with no encryption, authentication or integrity",
               heaviest->evidence, incidental ? "; that is under 1% of this traffic" : "");
    return f;
}
