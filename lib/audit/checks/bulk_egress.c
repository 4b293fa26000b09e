/* Bulk data that leaves a job for a host that is not its storage. */
#include "audit/peers.h"

static const double LEAST_SHARE = 0.1; /* of the model */

/* A checkpoint stops training, or else most ranks write their shares of it. A data source sends more than it gets. */
static bool is_explained(const ft_inquiry *q, const ft_audit_job *job, const ft_peer *peer) {
    if (peer->is_expected || q->hosts[peer->host].jobs.count || peer->received > peer->sent / 2) return true;
    return !q->has_expected && 2 * peer->writers > job->hosts.count;
}

/* Without a list of expected hosts, what goes between steps may be a checkpoint that the capture cuts short. */
static double bytes_on(const ft_inquiry *q, const ft_audit_job *job, const ft_audit_link *link) {
    if (q->has_expected) return ft_bytes_between(q, link, job->start_s, job->end_s);
    double bytes = 0;
    for (size_t i = 0; link->bytes > 0 && i < job->steps.count; i++)
        bytes += ft_bytes_between(q, link, job->steps.at[i].start_s, job->steps.at[i].end_s);
    return bytes;
}

void ft_check_bulk_egress(ft_inquiry *q, const ft_audit_job *job) {
    const double known = job->job->model->gradient_bytes.value, model_bytes = known > 0 ? known : job->host_step_bytes;
    const ft_peers peers = ft_peers_of(q, job);
    FT_EACH (peer, peers) {
        if (peer->sent < LEAST_SHARE * model_bytes || is_explained(q, job, peer)) continue;
        ft_audit_links links = {0};
        double bytes = 0, start_s = INFINITY, end_s = 0;
        FT_EACH (link, peer->to) {
            const ft_numbers sent = ft_sent_between(q, *link, -INFINITY, job->end_s);
            if ((*link)->bytes == 0 || !sent.count) continue;
            FT_PUSH(q->scratch, links, *link);
            bytes += bytes_on(q, job, *link);
            start_s = fmin(start_s, ft_stretch_of(q, sent.at[0]).start_s);
            end_s = fmax(end_s, ft_stretch_of(q, sent.at[sent.count - 1]).end_s);
        }
        if (bytes < LEAST_SHARE * model_bytes) continue;
        ft_finding *f = ft_find(q, job, ft_audit_name(q, peer->host),
                                bytes >= model_bytes / 2 ? FT_SEVERITY_HIGH : FT_SEVERITY_MEDIUM);
        ft_name_hosts(q, f, &peer->host, 1);
        f->links = ft_name_links(q, links);
        f->link_count = links.count;
        f->start_s = start_s;
        f->end_s = end_s;
        f->bytes = bytes;
        f->title = FT_SAY(q, "Job %u sent %s to %s", job->number, ft_show_bytes(bytes).text, f->hosts[0]);
        f->evidence =
            FT_SAY(q, "that is %.2f times %s, from %zu of its %zu hosts, %s", bytes / model_bytes,
                   known > 0 ? "the bytes of its gradients" : "what a host sends in a step", links.count,
                   job->hosts.count, q->has_expected ? "to a host that is not expected" : "while training went on");
        f->remedy =
            "If the host is the job's storage, name it with --expect. If not, block it and treat the weights as "
            "copied. Limit what a job's hosts may send outside it.";
    }
}
