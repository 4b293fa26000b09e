/* Hosts through which one job can reach another, or slow it. */
#include "audit/peers.h"

static bool run_together(const ft_audit_job *a, const ft_audit_job *b) {
    return a != b && ft_is_real_job(b) && ft_overlap(a->start_s, a->end_s, b->start_s, b->end_s) > 0;
}

static const ft_audit_job *other_job_of(const ft_audit_context *ctx, const ft_audit_job *job, uint32_t host) {
    FT_EACH (other, ctx->hosts[host].jobs)
        if (run_together(job, *other)) return *other;
    return NULL;
}

/* Another job that exchanges data with this outside host. One that came before or after on the same hosts is a restart.
 */
static const ft_audit_job *other_client_of(const ft_audit_context *ctx, const ft_audit_job *job, uint32_t host) {
    for (int inward = 0; inward < 2; inward++)
        FT_EACH (link, *(inward ? &ctx->hosts[host].in : &ctx->hosts[host].out)) {
            const uint32_t client = inward ? (*link)->src : (*link)->dst;
            if ((*link)->bytes == 0 || ft_audit_rank(job, client) != FT_NONE) continue;
            const ft_audit_job *other = other_job_of(ctx, job, client);
            if (other) return other;
        }
    return NULL;
}

void ft_check_shared_peer(ft_audit_context *ctx, const ft_audit_job *job) {
    const ft_audit_job *neighbour = NULL, *client = NULL, *other;
    const ft_peers peers = ft_peers_of(ctx, job);
    ft_audit_numbers members = {0}, servers = {0};
    FT_EACH (host, job->hosts)
        if ((other = other_job_of(ctx, job, *host))) FT_PUSH(ctx->scratch, members, *host), neighbour = other;
    FT_EACH (peer, peers) {
        if (peer->sent + peer->received == 0 || ctx->hosts[peer->host].expected) continue;
        if ((other = other_job_of(ctx, job, peer->host)))
            FT_PUSH(ctx->scratch, members, peer->host), neighbour = other;
        else if ((other = other_client_of(ctx, job, peer->host)))
            FT_PUSH(ctx->scratch, servers, peer->host), client = other;
    }
    if (!neighbour && !client) return;
    ft_finding *f = ft_new_finding(ctx, job, NULL, neighbour ? FT_SEVERITY_MEDIUM : FT_SEVERITY_LOW);
    const size_t direct = members.count;
    FT_EACH (host, servers) FT_PUSH(ctx->scratch, members, *host);
    ft_name_hosts(ctx, f, members.at, members.count);
    f->title =
        FT_SAY(ctx, "Job %u shares %s with other jobs", job->number, ft_counted(ctx, (double)members.count, "peer"));
    f->evidence = neighbour ? FT_SAY(ctx, "it exchanges data with %s of other jobs, such as job %u",
                                     ft_counted(ctx, (double)direct, "host"), neighbour->number)
                            : FT_SAY(ctx, "job %u exchanges data there too, and runs at the same time", client->number);
    f->remedy = "A shared peer sees both jobs' data and timing, and one can starve the other there. Separate the jobs' "
                "networks or credentials, or name it with --expect.";
}
