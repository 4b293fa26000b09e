/* Hosts that all of a group's gradients pass through. */
#include "audit/context.h"

#include "trace/trace.h"

typedef struct {
    uint32_t host, peers;
    uint32_t opens; /* links on which it sends before it receives */
    double bytes;   /* sent */
} member;

typedef FT_LIST(member) members;

static double first_data_s(const ft_audit_context *ctx, const ft_audit_link *link, const ft_step *step) {
    const ft_audit_numbers sent =
        link ? ft_sent_between(ctx, link, step->start_s + 1e-9, step->end_s) : (ft_audit_numbers){0};
    FT_EACH (transfer, sent)
        if (ft_is_data(ctx, *transfer)) return ft_transfer_span(ctx, *transfer).start_s;
    return INFINITY;
}

/* Only links with a fair part of the group's bytes count, which leaves out broadcasts of buffers. */
static members members_of(ft_audit_context *ctx, const ft_audit_job *job, const ft_group *group, bool *inside) {
    const ft_step whole = {job->start_s, .end_s = job->end_s},
                  *step = job->steps.count ? &job->steps.at[job->job->typical_step] : &whole;
    members all = {0};
    for (size_t i = 0; i < group->host_count; i++) {
        const uint32_t host = ft_trace_find_host(ctx->trace, group->hosts[i]);
        if (host != FT_NONE) FT_PUSH(ctx->scratch, all, (member){.host = host});
    }
    FT_EACH (m, all) inside[m->host] = true;
    FT_EACH (m, all)
        FT_EACH (link, ctx->hosts[m->host].out) {
            const double bytes = inside[(*link)->dst] ? ft_bytes_between(ctx, *link, step->start_s, step->end_s) : 0;
            if (bytes == 0 || bytes < 0.1 * group->step_bytes / (double)job->inner.count) continue;
            const ft_audit_link *back = ft_audit_link_of(ctx, (*link)->dst, m->host);
            m->peers++;
            m->opens += first_data_s(ctx, *link, step) < first_data_s(ctx, back, step);
            m->bytes += bytes;
        }
    FT_EACH (m, all) inside[m->host] = false;
    return all;
}

/* The servers come first, and each is joined to every worker. */
static void add_servers(ft_audit_context *ctx, members all, ft_audit_numbers *servers) {
    for (size_t i = 0; all.count && i + all.at[0].peers < all.count; i++)
        FT_PUSH(ctx->scratch, *servers, all.at[i].host);
}

/* A single tree's root receives from all its neighbours before it sends. In NCCL's double tree every host sends the
 * same bytes, except the two roots, which send half as much. With an odd number of nodes only one does. */
static void add_roots(ft_audit_context *ctx, members all, ft_audit_numbers *roots) {
    double most = 0;
    size_t ends = 0;
    FT_EACH (m, all) most = fmax(most, m->bytes), ends += m->peers;
    const bool single = ends == 2 * (all.count - 1);
    ft_audit_numbers found = {0};
    FT_EACH (m, all)
        if (single ? m->opens == 0 : m->bytes < 0.625 * most) FT_PUSH(ctx->scratch, found, m->host);
    if (found.count > 2) return;
    FT_EACH (host, found) FT_PUSH(ctx->scratch, *roots, *host);
}

void ft_check_single_point(ft_audit_context *ctx, const ft_audit_job *job) {
    bool *inside = FT_NEW(ctx->scratch, bool, ft_trace_host_count(ctx->trace));
    ft_audit_numbers servers = {0}, roots = {0};
    const ft_group *group;
    size_t groups = 0, trees = 0;
    for (; (group = ft_job_group(job->job, groups)); groups++) {
        const size_t known = roots.count;
        if (group->topology == FT_TOPOLOGY_UNKNOWN) ft_cannot_tell(ctx, job, "a group's topology is unknown");
        if (group->topology == FT_TOPOLOGY_STAR) add_servers(ctx, members_of(ctx, job, group, inside), &servers);
        if (group->topology != FT_TOPOLOGY_TREE || group->partial) continue;
        add_roots(ctx, members_of(ctx, job, group, inside), &roots);
        trees += roots.count > known;
        if (roots.count == known) ft_cannot_tell(ctx, job, "the traffic shows a tree, but not its root");
    }
    if (groups == 0) ft_cannot_tell(ctx, job, "the job's topology is unknown");
    const ft_audit_numbers hosts = servers.count ? servers : roots;
    if (!hosts.count && !job->steps.count)
        ft_cannot_tell(ctx, job, "without steps, it is not sure that all its hosts show");
    if (!hosts.count) return;
    ft_finding *f = ft_new_finding(ctx, job, NULL, servers.count ? FT_SEVERITY_MEDIUM : FT_SEVERITY_LOW);
    ft_name_hosts(ctx, f, hosts.at, hosts.count);
    f->title = FT_SAY(ctx, "Job %u depends on %s", job->number,
                      ft_counted(ctx, (double)hosts.count, servers.count ? "parameter server" : "tree root"));
    if (servers.count) {
        f->evidence = "every worker sends its gradients there, and takes the weights from there";
        f->remedy = "Whoever stops a server stops the job, and whoever holds one holds its weights. Replicate and "
                    "harden the servers, or move to all-reduce.";
    } else {
        f->evidence = FT_SAY(ctx, "in %s, the sum of all gradients forms there, and the others take it on trust",
                             ft_counted(ctx, (double)trees, "group"));
        f->remedy = "Place the roots on the most reliable and best guarded hosts, or set NCCL_ALGO=Ring.";
    }
}
