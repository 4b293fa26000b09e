/* Queries on the index. */
#include "audit/context.h"

#include "base/random.h"

const char *ft_audit_name(ft_audit_context *ctx, uint32_t host) {
    if (!ctx->hosts[host].name) ctx->hosts[host].name = FT_SAY(ctx, "%s", ft_trace_host_name(ctx->trace, host));
    return ctx->hosts[host].name;
}

const char *ft_address_name(const ft_facts *facts, ft_family family, const ft_end *end, ft_arena *arena) {
    const ft_hosts *names = facts->names;
    const ft_address_text shown = names ? ft_hosts_address(names, family, end->address, ft_tenant_at(end))
                                        : ft_show_host(family, end->address, ft_tenant_at(end));
    ft_pseudonym pseudonym;
    return ft_arena_print(arena, "%s", names ? ft_hosts_shown_name(names, shown.text, &pseudonym) : shown.text);
}

uint64_t ft_address_key(unsigned family, const ft_end *end) {
    return ft_mix(ft_address_hash(family, end->address)) + ft_tenant_at(end);
}

const ft_audit_link *ft_audit_link_of(const ft_audit_context *ctx, uint32_t src, uint32_t dst) {
    const uint32_t at = ft_map_get(&ctx->links_by_hosts, ft_pair_key(src, dst));
    return at == FT_NONE ? NULL : &ctx->links.at[at];
}

uint32_t ft_audit_rank(const ft_audit_job *job, uint32_t host) {
    return ft_find_number(job->hosts.at, job->hosts.count, host);
}

static double distance_s(const ft_audit_job *job, double time_s) {
    return time_s < job->start_s ? job->start_s - time_s : time_s > job->end_s ? time_s - job->end_s : 0;
}

const ft_audit_job *ft_audit_job_at(const ft_audit_context *ctx, uint32_t host, double time_s) {
    const ft_audit_job *nearest = NULL;
    FT_EACH (job, ctx->hosts[host].jobs)
        if (!nearest || distance_s(*job, time_s) < distance_s(nearest, time_s)) nearest = *job;
    return nearest;
}

bool ft_is_restart_of(const ft_audit_job *later, const ft_audit_job *job) {
    size_t kept = 0;
    FT_EACH (host, job->hosts) kept += ft_audit_rank(later, *host) != FT_NONE;
    return later->start_s > job->start_s && 2 * kept > job->hosts.count && 2 * kept > later->hosts.count;
}

double ft_signs_on(const ft_audit_link *link, ft_sign sign) {
    double count = 0;
    FT_EACH (row, link->signs) count += row->signs->count[sign];
    return count;
}

bool ft_has_other_transport(const ft_audit_link *link) {
    double bytes = 0;
    FT_EACH (usage, link->usage) bytes += (*usage)->content == FT_CONTENT_OTHER ? (double)(*usage)->payload_bytes : 0;
    return link->bytes > 0 && bytes > link->bytes / 2;
}

bool ft_uses_collectives(ft_audit_links links) {
    FT_EACH (link, links)
        FT_EACH (usage, (*link)->usage)
            if ((*usage)->content >= FT_CONTENT_GLOO) return true;
    return false;
}

bool ft_uses_rdma(ft_audit_links links) {
    FT_EACH (link, links)
        FT_EACH (usage, (*link)->usage)
            if (ft_is_rdma_usage(*usage)) return true;
    return false;
}

bool ft_is_real_job(const ft_audit_job *job) {
    return job->steps.count || job->job->workload || ft_uses_collectives(job->inner) || ft_uses_rdma(job->inner);
}

/* A step ends with its last byte, and the analysis may have rounded that time otherwise. */
uint32_t ft_audit_step_at(const ft_audit_job *job, double time_s) {
    const size_t at = FT_FIRST_AT_LEAST(job->steps.at, job->steps.count, end_s, time_s - 1e-10);
    return at < job->steps.count && job->steps.at[at].start_s <= time_s ? (uint32_t)at : FT_NONE;
}

static size_t count_before(const ft_audit_context *ctx, ft_audit_numbers sent, double time_s) {
    size_t low = 0;
    while (low < sent.count) {
        const size_t middle = (low + sent.count) / 2;
        if (ft_transfer_span(ctx, sent.at[middle]).start_s < time_s)
            low = middle + 1;
        else
            sent.count = middle;
    }
    return low;
}

ft_audit_numbers ft_sent_between(const ft_audit_context *ctx, const ft_audit_link *link, double from_s, double to_s) {
    const size_t first = count_before(ctx, link->sent, from_s), end = count_before(ctx, link->sent, to_s + 1e-10);
    return (ft_audit_numbers){link->sent.at + first, end > first ? end - first : 0};
}

double ft_bytes_between(const ft_audit_context *ctx, const ft_audit_link *link, double from_s, double to_s) {
    ft_audit_numbers sent = ft_sent_between(ctx, link, from_s, to_s);
    for (; sent.at > link->sent.at && ft_transfer_span(ctx, sent.at[-1]).end_s > from_s; sent.at--) sent.count++;
    double bytes = 0;
    FT_EACH (transfer, sent) {
        const ft_traffic_span s = ft_transfer_span(ctx, *transfer);
        const double length_s = s.end_s - s.start_s;
        if (ft_is_data(ctx, *transfer))
            bytes += length_s > 0 ? s.bytes * ft_overlap(s.start_s, s.end_s, from_s, to_s) / length_s : s.bytes;
    }
    return bytes;
}

void ft_append_span(ft_traffic_spans *list, ft_traffic_span more, double gap_s, ft_arena *arena) {
    ft_traffic_span *last = list->count ? &list->at[list->count - 1] : NULL;
    if (!last || more.start_s - last->end_s > gap_s) {
        FT_PUSH(arena, *list, more);
        return;
    }
    if (more.end_s > last->end_s) last->end_s = more.end_s;
    last->bytes += more.bytes;
}
