/* Hosts that start to exchange data with a job that is already running. */
#include "audit/peers.h"

enum { SETTLED_STEPS = 3 };
static const double MIN_BYTES = 0.01; /* of a host's step */

static void report(ft_audit_context *ctx, const ft_audit_job *job, const ft_audit_numbers hosts, double first_s,
                   ft_severity severity, const char *evidence) {
    ft_finding *f = ft_new_finding(ctx, job, ft_audit_name(ctx, hosts.at[0]), severity);
    ft_name_hosts(ctx, f, hosts.at, hosts.count);
    f->start_s = first_s;
    f->end_s = job->end_s;
    f->title = FT_SAY(ctx, "%s joined job %u while it ran",
                      hosts.count == 1 ? f->hosts[0] : ft_counted(ctx, (double)hosts.count, "host"), job->number);
    f->evidence = evidence;
    f->remedy =
        "Check the scheduler's record of the job. If the host does not belong, cut it off and treat the weights "
        "as read; if it does, name it with --expect.";
}

static size_t steps_before(const ft_audit_job *job, double time_s) {
    return FT_FIRST_AT_LEAST(job->steps.at, job->steps.count, end_s, time_s);
}

static void check_outsiders(ft_audit_context *ctx, const ft_audit_job *job) {
    const ft_peers peers = ft_peers_of(ctx, job);
    FT_EACH (peer, peers) {
        const size_t steps = steps_before(job, peer->first_s);
        const ft_audit_job *own = ft_audit_job_at(ctx, peer->host, peer->first_s);
        if (peer->is_expected || steps < SETTLED_STEPS || steps == job->steps.count ||
            (own && ft_is_restart_of(own, job)))
            continue;
        const bool library = ft_uses_collectives(peer->to) || ft_uses_collectives(peer->from);
        const bool rdma = ft_uses_rdma(peer->to) || ft_uses_rdma(peer->from);
        if (!library && !rdma && peer->sent + peer->received < MIN_BYTES * job->host_step_bytes) continue;
        uint32_t host = peer->host;
        report(ctx, job, (ft_audit_numbers){&host, 1}, peer->first_s, library ? FT_SEVERITY_HIGH : FT_SEVERITY_MEDIUM,
               FT_SAY(ctx, "it first appeared after %s, then received %s from the job and sent it %s%s",
                      ft_counted(ctx, (double)steps, "step"), ft_show_bytes(peer->sent).text,
                      ft_show_bytes(peer->received).text,
                      library ? ", in the protocol of a collective library"
                      : rdma  ? ", by RDMA"
                              : ""));
    }
}

/* A host that becomes a rank shows as a late member, or as a new member after a restart. */
static void check_members(ft_audit_context *ctx, const ft_audit_job *job) {
    const ft_audit_job *earlier = NULL;
    FT_EACH (other, ctx->jobs)
        if (ft_is_restart_of(job, other) && (!earlier || other->start_s > earlier->start_s)) earlier = other;
    ft_audit_numbers joined = {0};
    double joined_s = INFINITY;
    FT_EACH (host, job->hosts) {
        double first_s = INFINITY;
        FT_EACH (link, ctx->hosts[*host].out) first_s = fmin(first_s, (*link)->first_s);
        FT_EACH (link, ctx->hosts[*host].in) first_s = fmin(first_s, (*link)->first_s);
        const bool late =
            steps_before(job, first_s) >= SETTLED_STEPS && job->job->parallelism->topology != FT_TOPOLOGY_GOSSIP;
        if (ctx->hosts[*host].expected || !(late || (earlier && ft_audit_rank(earlier, *host) == FT_NONE))) continue;
        FT_PUSH(ctx->scratch, joined, *host);
        joined_s = fmin(joined_s, fmax(first_s, job->start_s));
    }
    if (joined.count)
        report(ctx, job, joined, joined_s, FT_SEVERITY_MEDIUM,
               earlier ? FT_SAY(ctx, "the job goes on from job %u, with more ranks or other ones", earlier->number)
                       : FT_SAY(ctx, "it took no part in the first %zu steps, and is now a rank",
                                steps_before(job, joined_s)));
}

void ft_check_new_peer(ft_audit_context *ctx, const ft_audit_job *job) {
    check_outsiders(ctx, job);
    check_members(ctx, job);
}
