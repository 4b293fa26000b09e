/* Indexes transfers and facts by link, and links by job. */
#include "audit/context.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "trace/trace.h"

#include <stdlib.h>
#include <string.h>

static uint32_t intern(ft_audit_context *ctx, ft_map *map, uint64_t key, size_t fresh) {
    const uint32_t found = ft_map_intern(map, key, (uint32_t)fresh);
    if (found == FT_NONE) ft_arena_require(ctx->scratch, NULL);
    return found;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    for (int64_t rest; b; a = b, b = rest) rest = a % b;
    return a;
}

/* Builds the links. Returns the index of each transfer's link. */
static const uint32_t *index_links(ft_audit_context *ctx) {
    const size_t count = ft_trace_count(ctx->trace);
    uint32_t *link_of = FT_NEW(ctx->scratch, uint32_t, count);
    int64_t quantum_ns = 0, length_quantum_ns = 0;
    for (uint32_t i = 0; i < count; i++) {
        const ft_transfer *t = &ctx->transfers[i];
        const ft_traffic_span sent = ft_transfer_span(ctx, i);
        link_of[i] = intern(ctx, &ctx->links_by_hosts, ft_pair_key(t->src, t->dst), ctx->links.count);
        if (link_of[i] == ctx->links.count)
            FT_PUSH(ctx->scratch, ctx->links, (ft_audit_link){t->src, t->dst, .first_s = sent.start_s});
        ft_audit_link *link = &ctx->links.at[link_of[i]];
        link->sent.count += sent.bytes > 0;
        if (ft_is_data(ctx, i)) link->bytes += sent.bytes;
        link->flags |= t->flags;
        ctx->has_links_without_facts |= (t->flags & (FT_TRANSFER_COUNTER | FT_TRANSFER_DECLARED)) != 0;
        if (quantum_ns != 1) quantum_ns = common_divisor(t->start_ns - ctx->transfers[0].start_ns, quantum_ns);
        if (length_quantum_ns != 1) length_quantum_ns = common_divisor(t->end_ns - t->start_ns, length_quantum_ns);
    }
    ctx->quantum_s = ft_seconds_of(quantum_ns);
    ctx->resolution_s = fmax(ft_seconds_of(common_divisor(quantum_ns, length_quantum_ns)),
                             ft_seconds_of(ft_trace_totals(ctx->trace)->grain_ns));
    uint32_t *room = FT_NEW(ctx->scratch, uint32_t, count);
    FT_EACH (link, ctx->links) {
        link->sent.at = room;
        room += link->sent.count;
        link->sent.count = 0;
        FT_PUSH(ctx->scratch, ctx->hosts[link->src].out, link);
        FT_PUSH(ctx->scratch, ctx->hosts[link->dst].in, link);
    }
    for (uint32_t i = 0; i < count; i++) {
        ft_audit_numbers *sent = &ctx->links.at[link_of[i]].sent;
        if (ft_transfer_span(ctx, i).bytes > 0) sent->at[sent->count++] = i;
    }
    return link_of;
}

static int ascending(const void *left, const void *right) {
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void index_job(ft_audit_context *ctx, ft_audit_job *job) {
    const ft_step *step;
    const ft_phase *phase;
    for (size_t i = 0; i < job->job->host_count; i++) {
        const uint32_t host = ft_trace_find_host(ctx->trace, job->job->hosts[i]);
        if (host != FT_NONE) FT_PUSH(ctx->scratch, job->hosts, host);
    }
    if (job->hosts.count) qsort(job->hosts.at, job->hosts.count, sizeof *job->hosts.at, ascending);
    for (size_t i = 0; (step = ft_job_step(job->job, i)); i++) FT_PUSH(ctx->scratch, job->steps, *step);
    job->end_s = ft_audit_seconds(ctx, ft_trace_totals(ctx->trace)->end_ns);
    for (size_t i = 0; (phase = ft_job_phase(job->job, i)); i++) {
        if (i == 0) job->start_s = phase->start_s;
        job->end_s = phase->end_s;
    }
    job->host_step_bytes = job->job->step_bytes.value / (double)job->hosts.count;
    FT_EACH (host, job->hosts) {
        FT_PUSH(ctx->scratch, ctx->hosts[*host].jobs, job);
        FT_EACH (link, ctx->hosts[*host].out) {
            ft_audit_links *list = ft_audit_rank(job, (*link)->dst) == FT_NONE ? &job->exits : &job->inner;
            FT_PUSH(ctx->scratch, *list, *link);
        }
        FT_EACH (link, ctx->hosts[*host].in)
            if (ft_audit_rank(job, (*link)->src) == FT_NONE) FT_PUSH(ctx->scratch, job->entries, *link);
    }
}

static void index_busy_times(ft_audit_context *ctx, const uint32_t *link_of) {
    static const double GAP = 0.02; /* of a step */
    uint32_t *inside = FT_NEW(ctx->scratch, uint32_t, ctx->links.count);
    FT_EACH (job, ctx->jobs)
        FT_EACH (link, job->inner) inside[*link - ctx->links.at] = true;
    for (uint32_t i = 0, count = (uint32_t)ft_trace_count(ctx->trace); i < count; i++) {
        if (!inside[link_of[i]] || !ft_is_data(ctx, i)) continue;
        const ft_traffic_span sent = ft_transfer_span(ctx, i);
        ft_audit_job *job = &ctx->jobs.at[ft_audit_job_at(ctx, ctx->transfers[i].src, sent.start_s)->number - 1];
        if (job->steps.count) ft_append_span(&job->busy, sent, GAP * job->job->period_s.value, ctx->scratch);
    }
}

/* The map stores each host number plus 1, so that FT_NONE is stored as 0. */
static uint32_t host_at(ft_audit_context *ctx, unsigned family, const ft_end *end) {
    const uint32_t known = ft_map_get(&ctx->hosts_by_address, ft_address_key(family, end));
    if (known != FT_NONE) return known - 1;
    const uint32_t host = ft_trace_find_host(ctx->trace, ft_address_name(ctx->facts, family, end, ctx->scratch));
    return intern(ctx, &ctx->hosts_by_address, ft_address_key(family, end), host + 1) - 1;
}

/* Returns NULL for a link that is known only from the answers to it. */
static ft_audit_link *link_at(ft_audit_context *ctx, const ft_ends *ends) {
    const uint32_t src = host_at(ctx, ends->family, &ends->src), dst = host_at(ctx, ends->family, &ends->dst);
    const uint32_t at = ft_map_get(&ctx->links_by_hosts, ft_pair_key(src, dst));
    return at == FT_NONE ? NULL : &ctx->links.at[at];
}

static int by_start(const void *left, const void *right) {
    const ft_timed_signs *a = left, *b = right;
    if (a->start_s != b->start_s) return a->start_s < b->start_s ? -1 : 1;
    return memcmp(&a->signs->ends, &b->signs->ends, sizeof a->signs->ends);
}

static void sort_signs(ft_sign_list list) {
    if (list.count) qsort(list.at, list.count, sizeof *list.at, by_start);
}

static ft_sign_list *list_for(ft_audit_context *ctx, const ft_signs *signs) {
    ctx->undecoded_packets += signs->count[FT_SIGN_UNDECODED];
    if (signs->count[FT_SIGN_UNDECODED]) return NULL;
    if (!signs->count[FT_SIGN_PAUSES] && !signs->count[FT_SIGN_RESUMES]) {
        ft_audit_link *link = link_at(ctx, &signs->ends);
        ctx->has_answers_without_link |= !link;
        return link ? &link->signs : NULL;
    }
    const uint32_t at =
        intern(ctx, &ctx->pause_senders_by_address, ft_be64(signs->ends.src.address), ctx->pause_senders.count);
    if (at == ctx->pause_senders.count) {
        const ft_pause_sender fresh = {ft_address_name(ctx->facts, FT_FAMILY_MAC, &signs->ends.src, ctx->scratch),
                                       .host = FT_NONE};
        FT_PUSH(ctx->scratch, ctx->pause_senders, fresh);
    }
    return &ctx->pause_senders.at[at].signs;
}

/* An Ethernet address that several hosts send from is a router's. */
static void name_pause_senders(ft_audit_context *ctx) {
    if (!ctx->pause_senders.at) return;
    bool *shared = FT_NEW(ctx->scratch, bool, ctx->pause_senders.count);
    FT_EACH (link, ctx->links)
        FT_EACH (usage, link->usage) {
            const uint64_t mac = ft_be64((*usage)->mac);
            const uint32_t at = mac ? ft_map_get(&ctx->pause_senders_by_address, mac) : FT_NONE;
            if (at == FT_NONE) continue;
            shared[at] |= ctx->pause_senders.at[at].host != FT_NONE && ctx->pause_senders.at[at].host != link->src;
            ctx->pause_senders.at[at].host = shared[at] ? FT_NONE : link->src;
        }
    FT_EACH (sender, ctx->pause_senders)
        if (sender->host != FT_NONE) sender->name = ft_audit_name(ctx, sender->host);
}

static void index_facts(ft_audit_context *ctx) {
    const ft_facts *facts = ctx->facts;
    for (const ft_usage *usage = facts->usage; usage && usage < facts->usage + facts->usage_count; usage++) {
        ft_audit_link *link = usage->content == FT_CONTENT_SFLOW ? NULL : link_at(ctx, &usage->ends);
        if (link) FT_PUSH(ctx->scratch, link->usage, usage);
        if (link) ctx->contents |= 1U << usage->content;
        if (link) ctx->packets += (double)usage->packets;
    }
    for (const ft_signs *signs = facts->signs; signs && signs < facts->signs + facts->signs_count; signs++) {
        const ft_timed_signs timed = {ft_audit_seconds(ctx, signs->first_ns), ft_audit_seconds(ctx, signs->last_ns),
                                      signs};
        ft_sign_list *list = timed.end_s < 0 ? NULL : list_for(ctx, signs);
        if (list) FT_PUSH(ctx->scratch, *list, timed);
    }
    FT_EACH (link, ctx->links) sort_signs(link->signs);
    FT_EACH (sender, ctx->pause_senders) sort_signs(sender->signs);
    FT_EACH (job, ctx->jobs)
        FT_EACH (link, job->inner) ctx->has_links_without_facts |= (*link)->bytes > 0 && !(*link)->usage.count;
    name_pause_senders(ctx);
}

void ft_audit_index(ft_audit_context *ctx, const ft_analysis *analysis, const ft_audit_options *options) {
    ctx->hosts = FT_NEW(ctx->scratch, ft_audit_host, ft_trace_host_count(ctx->trace));
    ctx->has_expected = options->expected_count;
    for (size_t i = 0; i < options->expected_count; i++) {
        const uint32_t host = ft_trace_find_host(ctx->trace, options->expected[i]);
        if (host != FT_NONE) ctx->hosts[host].expected = true;
    }
    const uint32_t *link_of = index_links(ctx);
    ctx->jobs.count = ft_analysis_job_count(analysis);
    ctx->jobs.at = FT_NEW(ctx->scratch, ft_audit_job, ctx->jobs.count);
    for (uint32_t i = 0; i < ctx->jobs.count; i++) {
        ctx->jobs.at[i] = (ft_audit_job){ft_analysis_job(analysis, i), .number = i + 1};
        index_job(ctx, &ctx->jobs.at[i]);
    }
    index_busy_times(ctx, link_of);
    if (ctx->facts) index_facts(ctx);
}
