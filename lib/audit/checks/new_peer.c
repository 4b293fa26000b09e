/* Hosts that start to exchange data with a job that is already running. */
#include "audit/peers.h"

enum { SETTLED_STEPS = 3 };
static const double LEAST_BYTES = 0.01; /* of a host's step */

static void report(ft_inquiry *q, const ft_audit_job *job, const ft_audit_numbers hosts, double first_s,
                   ft_severity severity, const char *evidence) {
    ft_finding *f = ft_find(q, job, ft_audit_name(q, hosts.at[0]), severity);
    ft_name_hosts(q, f, hosts.at, hosts.count);
    f->start_s = first_s;
    f->end_s = job->end_s;
    f->title = FT_SAY(q, "%s joined job %u while it ran",
                      hosts.count == 1 ? f->hosts[0] : ft_counted(q, (double)hosts.count, "host"), job->number);
    f->evidence = evidence;
    f->remedy =
        "Check the scheduler's record of the job. If the host does not belong, cut it off and treat the weights "
        "as read; if it does, name it with --expect.";
}

static size_t steps_before(const ft_audit_job *job, double time_s) {
    return FT_FIRST_AT_LEAST(job->steps.at, job->steps.count, end_s, time_s);
}

static void check_outsiders(ft_inquiry *q, const ft_audit_job *job) {
    const ft_peers peers = ft_peers_of(q, job);
    FT_EACH (peer, peers) {
        const size_t steps = steps_before(job, peer->first_s);
        const ft_audit_job *own = ft_audit_job_at(q, peer->host, peer->first_s);
        if (peer->is_expected || steps < SETTLED_STEPS || steps == job->steps.count ||
            (own && ft_goes_on_with(own, job)))
            continue;
        const bool library = ft_speaks_collectives(peer->to) || ft_speaks_collectives(peer->from);
        const bool rdma = ft_speaks_rdma(peer->to) || ft_speaks_rdma(peer->from);
        if (!library && !rdma && peer->sent + peer->received < LEAST_BYTES * job->host_step_bytes) continue;
        uint32_t host = peer->host;
        report(q, job, (ft_audit_numbers){&host, 1}, peer->first_s, library ? FT_SEVERITY_HIGH : FT_SEVERITY_MEDIUM,
               FT_SAY(q, "it first appeared after %s, then received %s from the job and sent it %s%s",
                      ft_counted(q, (double)steps, "step"), ft_show_bytes(peer->sent).text,
                      ft_show_bytes(peer->received).text,
                      library ? ", in the protocol of a collective library"
                      : rdma  ? ", by RDMA"
                              : ""));
    }
}

/* A host that becomes a rank shows as a late member, or as a member of a run that goes on from an earlier one. */
static void check_members(ft_inquiry *q, const ft_audit_job *job) {
    const ft_audit_job *earlier = NULL;
    FT_EACH (other, q->jobs)
        if (ft_goes_on_with(job, other) && (!earlier || other->start_s > earlier->start_s)) earlier = other;
    ft_audit_numbers joined = {0};
    double joined_s = INFINITY;
    FT_EACH (host, job->hosts) {
        double first_s = INFINITY;
        FT_EACH (link, q->hosts[*host].out) first_s = fmin(first_s, (*link)->first_s);
        FT_EACH (link, q->hosts[*host].in) first_s = fmin(first_s, (*link)->first_s);
        const bool late =
            steps_before(job, first_s) >= SETTLED_STEPS && job->job->parallelism->topology != FT_TOPOLOGY_GOSSIP;
        if (q->hosts[*host].expected || !(late || (earlier && ft_audit_place(earlier, *host) == FT_NONE))) continue;
        FT_PUSH(q->scratch, joined, *host);
        joined_s = fmin(joined_s, fmax(first_s, job->start_s));
    }
    if (joined.count)
        report(q, job, joined, joined_s, FT_SEVERITY_MEDIUM,
               earlier ? FT_SAY(q, "the job goes on from job %u, with more ranks or other ones", earlier->number)
                       : FT_SAY(q, "it took no part in the first %zu steps, and is now a rank",
                                steps_before(job, joined_s)));
}

void ft_check_new_peer(ft_inquiry *q, const ft_audit_job *job) {
    check_outsiders(q, job);
    check_members(q, job);
}
