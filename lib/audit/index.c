/* Sorts transfers and facts by link, and links by job. */
#include "audit/inquiry.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/random.h"
#include "trace/trace.h"

#include <stdlib.h>
#include <string.h>

static uint32_t intern(ft_inquiry *q, ft_map *map, uint64_t key, size_t fresh) {
    const uint32_t found = ft_map_intern(map, key, (uint32_t)fresh);
    if (found == FT_NONE) ft_arena_require(q->scratch, NULL);
    return found;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    for (int64_t rest; b; a = b, b = rest) rest = a % b;
    return a;
}

/* Gives each transfer's link. */
static const uint32_t *index_links(ft_inquiry *q) {
    const size_t count = ft_trace_count(q->trace);
    uint32_t *link_of = FT_NEW(q->scratch, uint32_t, count);
    int64_t tick_ns = 0, length_tick_ns = 0;
    for (uint32_t i = 0; i < count; i++) {
        const ft_transfer *t = &q->transfers[i];
        const ft_stretch sent = ft_stretch_of(q, i);
        link_of[i] = intern(q, &q->links_by_hosts, ft_pair_key(t->src, t->dst), q->links.count);
        if (link_of[i] == q->links.count)
            FT_PUSH(q->scratch, q->links, (ft_audit_link){t->src, t->dst, .first_s = sent.start_s});
        ft_audit_link *link = &q->links.at[link_of[i]];
        link->sent.count += sent.bytes > 0;
        if (ft_is_data(q, i)) link->bytes += sent.bytes;
        link->flags |= t->flags;
        q->has_links_without_facts |= (t->flags & (FT_TRANSFER_COUNTER | FT_TRANSFER_DECLARED)) != 0;
        if (tick_ns != 1) tick_ns = common_divisor(t->start_ns - q->transfers[0].start_ns, tick_ns);
        if (length_tick_ns != 1) length_tick_ns = common_divisor(t->end_ns - t->start_ns, length_tick_ns);
    }
    q->tick_s = ft_seconds_of(tick_ns);
    q->resolution_s =
        fmax((double)common_divisor(tick_ns, length_tick_ns), (double)ft_trace_totals(q->trace)->grain_ns) / 1e9;
    uint32_t *room = FT_NEW(q->scratch, uint32_t, count);
    FT_EACH (link, q->links) {
        link->sent.at = room;
        room += link->sent.count;
        link->sent.count = 0;
        FT_PUSH(q->scratch, q->hosts[link->src].out, link);
        FT_PUSH(q->scratch, q->hosts[link->dst].in, link);
    }
    for (uint32_t i = 0; i < count; i++) {
        ft_audit_numbers *sent = &q->links.at[link_of[i]].sent;
        if (ft_stretch_of(q, i).bytes > 0) sent->at[sent->count++] = i;
    }
    return link_of;
}

static int ascending(const void *left, const void *right) {
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void index_job(ft_inquiry *q, ft_audit_job *job) {
    const ft_step *step;
    const ft_phase *phase;
    for (size_t i = 0; i < job->job->host_count; i++) {
        const uint32_t host = ft_trace_find_host(q->trace, job->job->hosts[i]);
        if (host != FT_NONE) FT_PUSH(q->scratch, job->hosts, host);
    }
    if (job->hosts.count) qsort(job->hosts.at, job->hosts.count, sizeof *job->hosts.at, ascending);
    for (size_t i = 0; (step = ft_job_step(job->job, i)); i++) FT_PUSH(q->scratch, job->steps, *step);
    job->end_s = ft_audit_seconds(q, ft_trace_totals(q->trace)->end_ns);
    for (size_t i = 0; (phase = ft_job_phase(job->job, i)); i++) {
        if (i == 0) job->start_s = phase->start_s;
        job->end_s = phase->end_s;
    }
    job->host_step_bytes = job->job->step_bytes.value / (double)job->hosts.count;
    FT_EACH (host, job->hosts) {
        FT_PUSH(q->scratch, q->hosts[*host].jobs, job);
        FT_EACH (link, q->hosts[*host].out) {
            ft_audit_links *list = ft_audit_place(job, (*link)->dst) == FT_NONE ? &job->exits : &job->inner;
            FT_PUSH(q->scratch, *list, *link);
        }
        FT_EACH (link, q->hosts[*host].in)
            if (ft_audit_place(job, (*link)->src) == FT_NONE) FT_PUSH(q->scratch, job->entries, *link);
    }
}

static void index_busy_times(ft_inquiry *q, const uint32_t *link_of) {
    static const double GAP = 0.02; /* of a step */
    uint32_t *inside = FT_NEW(q->scratch, uint32_t, q->links.count);
    FT_EACH (job, q->jobs)
        FT_EACH (link, job->inner) inside[*link - q->links.at] = true;
    for (uint32_t i = 0, count = (uint32_t)ft_trace_count(q->trace); i < count; i++) {
        if (!inside[link_of[i]] || !ft_is_data(q, i)) continue;
        const ft_stretch sent = ft_stretch_of(q, i);
        ft_audit_job *job = &q->jobs.at[ft_audit_job_at(q, q->transfers[i].src, sent.start_s)->number - 1];
        if (job->steps.count) ft_stretches_add(&job->busy, sent, GAP * job->job->period_s.value, q->scratch);
    }
}

static uint64_t address_key(unsigned family, const ft_end *end) {
    return ft_mix(ft_address_hash(family, end->address)) + ft_tenant_at(end);
}

/* The map holds each number plus 1, which makes FT_NONE 0. */
static uint32_t host_at(ft_inquiry *q, unsigned family, const ft_end *end) {
    const uint32_t known = ft_map_get(&q->hosts_by_address, address_key(family, end));
    if (known != FT_NONE) return known - 1;
    const uint32_t host = ft_trace_find_host(q->trace, ft_audit_address(q, family, end));
    return intern(q, &q->hosts_by_address, address_key(family, end), host + 1) - 1;
}

/* A link that only its answers show is left out. */
static ft_audit_link *link_at(ft_inquiry *q, const ft_ends *ends) {
    const uint32_t src = host_at(q, ends->family, &ends->src), dst = host_at(q, ends->family, &ends->dst);
    const uint32_t at = ft_map_get(&q->links_by_hosts, ft_pair_key(src, dst));
    return at == FT_NONE ? NULL : &q->links.at[at];
}

static int by_start(const void *left, const void *right) {
    const ft_timed_signs *a = left, *b = right;
    if (a->start_s != b->start_s) return a->start_s < b->start_s ? -1 : 1;
    return memcmp(&a->signs->ends, &b->signs->ends, sizeof a->signs->ends);
}

static void sort_signs(ft_sign_list list) {
    if (list.count) qsort(list.at, list.count, sizeof *list.at, by_start);
}

static ft_sign_list *list_for(ft_inquiry *q, const ft_signs *signs) {
    q->undecoded_packets += signs->count[FT_SIGN_UNDECODED];
    if (signs->count[FT_SIGN_UNDECODED]) return NULL;
    if (!signs->count[FT_SIGN_PAUSES] && !signs->count[FT_SIGN_RESUMES]) {
        ft_audit_link *link = link_at(q, &signs->ends);
        q->has_answers_without_link |= !link;
        return link ? &link->signs : NULL;
    }
    const uint32_t at = intern(q, &q->pausers_by_address, ft_be64(signs->ends.src.address), q->pausers.count);
    if (at == q->pausers.count) {
        const ft_pauser fresh = {ft_audit_address(q, FT_FAMILY_MAC, &signs->ends.src), .host = FT_NONE};
        FT_PUSH(q->scratch, q->pausers, fresh);
    }
    return &q->pausers.at[at].signs;
}

/* An Ethernet address that several hosts send from is a router's. */
static void name_pausers(ft_inquiry *q) {
    if (!q->pausers.at) return;
    bool *shared = FT_NEW(q->scratch, bool, q->pausers.count);
    FT_EACH (link, q->links)
        FT_EACH (usage, link->usage) {
            const uint64_t mac = ft_be64((*usage)->mac);
            const uint32_t at = mac ? ft_map_get(&q->pausers_by_address, mac) : FT_NONE;
            if (at == FT_NONE) continue;
            shared[at] |= q->pausers.at[at].host != FT_NONE && q->pausers.at[at].host != link->src;
            q->pausers.at[at].host = shared[at] ? FT_NONE : link->src;
        }
    FT_EACH (pauser, q->pausers)
        if (pauser->host != FT_NONE) pauser->name = ft_audit_name(q, pauser->host);
}

static void index_facts(ft_inquiry *q) {
    const ft_facts *facts = q->facts;
    for (const ft_usage *usage = facts->usage; usage && usage < facts->usage + facts->usage_count; usage++) {
        ft_audit_link *link = usage->content == FT_CONTENT_SFLOW ? NULL : link_at(q, &usage->ends);
        if (link) FT_PUSH(q->scratch, link->usage, usage);
        if (link) q->contents |= 1U << usage->content;
        if (link) q->packets += (double)usage->packets;
    }
    for (const ft_signs *signs = facts->signs; signs && signs < facts->signs + facts->signs_count; signs++) {
        const ft_timed_signs timed = {ft_audit_seconds(q, signs->first_ns), ft_audit_seconds(q, signs->last_ns), signs};
        ft_sign_list *list = timed.end_s < 0 ? NULL : list_for(q, signs);
        if (list) FT_PUSH(q->scratch, *list, timed);
    }
    FT_EACH (link, q->links) sort_signs(link->signs);
    FT_EACH (pauser, q->pausers) sort_signs(pauser->signs);
    FT_EACH (job, q->jobs)
        FT_EACH (link, job->inner) q->has_links_without_facts |= (*link)->bytes > 0 && !(*link)->usage.count;
    name_pausers(q);
}

void ft_inquiry_index(ft_inquiry *q, const ft_analysis *analysis, const ft_audit_options *options) {
    q->hosts = FT_NEW(q->scratch, ft_audit_host, ft_trace_host_count(q->trace));
    q->has_expected = options->expected_count;
    for (size_t i = 0; i < options->expected_count; i++) {
        const uint32_t host = ft_trace_find_host(q->trace, options->expected[i]);
        if (host != FT_NONE) q->hosts[host].expected = true;
    }
    const uint32_t *link_of = index_links(q);
    q->jobs.count = ft_analysis_job_count(analysis);
    q->jobs.at = FT_NEW(q->scratch, ft_audit_job, q->jobs.count);
    for (uint32_t i = 0; i < q->jobs.count; i++) {
        q->jobs.at[i] = (ft_audit_job){ft_analysis_job(analysis, i), .number = i + 1};
        index_job(q, &q->jobs.at[i]);
    }
    index_busy_times(q, link_of);
    if (q->facts) index_facts(q);
}
