/* Data in one traffic class whose answers travel in another, and so outside its lossless queue or its priority. */
#include "audit/trouble.h"

#include <string.h>

enum { FEWEST_ANSWERS = 4, LEAST_BYTES = 1 << 16, LEAST_MEAN_PAYLOAD = 512, CLASSES = 2 * FT_NO_DSCP };

/* What a link sent with one DSCP, by RDMA or else otherwise. */
typedef struct {
    double start_s, end_s, packets, bytes;
} use;

static void sum_uses(const ft_inquiry *q, const ft_audit_link *link, use uses[CLASSES]) {
    memset(uses, 0, CLASSES * sizeof *uses);
    FT_EACH (row, link->usage) {
        const ft_usage *usage = *row;
        if (usage->dscp == FT_NO_DSCP || usage->content == FT_CONTENT_OTHER) continue;
        use *u = &uses[ft_is_rdma_usage(usage) * FT_NO_DSCP + usage->dscp];
        const double start_s = ft_audit_seconds(q, usage->first_ns), end_s = ft_audit_seconds(q, usage->last_ns);
        *u = (use){u->packets > 0 ? fmin(u->start_s, start_s) : start_s, fmax(u->end_s, end_s),
                   u->packets + (double)usage->packets, u->bytes + (double)usage->payload_bytes};
    }
}

typedef struct {
    unsigned data, answers;
} mismatch;

/* Answers in another class count where none came in the data's own: at all, or before or after those that did. */
static bool compare(const use *data, const use *same, const use *other, ft_incident *incident) {
    double start_s = fmax(data->start_s, other->start_s), end_s = fmin(data->end_s, other->end_s);
    if (other->packets < FEWEST_ANSWERS || end_s <= start_s) return false;
    const double shared_s = same->packets > 0 ? ft_overlap(start_s, end_s, same->start_s, same->end_s) : 0;
    *incident = (ft_incident){start_s, end_s, .packets = other->packets};
    return shared_s < (end_s - start_s) / 2;
}

static bool check_link(const ft_inquiry *q, const ft_audit_link *link, ft_incident *incident, mismatch *found) {
    const ft_audit_link *back = ft_audit_link_of(q, link->dst, link->src);
    if (!back || link->bytes < LEAST_BYTES) return false;
    use out[CLASSES], in[CLASSES];
    sum_uses(q, link, out);
    sum_uses(q, back, in);
    const bool in_job = q->hosts[link->src].jobs.count && q->hosts[link->dst].jobs.count;
    for (unsigned data = in_job ? 0 : FT_NO_DSCP; data < CLASSES; data++) {
        if (out[data].bytes < fmax(LEAST_BYTES, LEAST_MEAN_PAYLOAD * out[data].packets) &&
            out[data].bytes < link->bytes / 10)
            continue;
        for (unsigned dscp = 0, first = data - data % FT_NO_DSCP; dscp < FT_NO_DSCP; dscp++) {
            if (first + dscp == data || !compare(&out[data], &in[data], &in[first + dscp], incident)) continue;
            *found = (mismatch){data - first, dscp};
            incident->link = link;
            incident->grave = found->data == 0 || found->answers == 0;
            return true;
        }
    }
    return false;
}

void ft_check_one_way_dscp(ft_inquiry *q, const ft_audit_job *job) {
    (void)job;
    ft_incidents incidents = {0};
    ft_incident incident;
    mismatch found = {0};
    bool compared = false;
    FT_EACH (link, q->links) {
        if (check_link(q, link, &incident, &found)) FT_PUSH(q->scratch, incidents, incident);
        compared |= link->bytes >= LEAST_BYTES && ft_audit_link_of(q, link->dst, link->src);
    }
    const ft_troubles troubles = ft_troubles_of(q, incidents);
    FT_EACH (t, troubles) {
        ft_finding *f = ft_find_trouble(q, t, t->grave ? FT_SEVERITY_MEDIUM : FT_SEVERITY_LOW);
        check_link(q, t->links.at[0], &incident, &found);
        f->title = t->grave ? "DSCP is set in one direction only" : "Data and its answers have different DSCPs";
        f->evidence = FT_SAY(q, "on %s; %s sends data with DSCP %u, and %s answers with DSCP %u",
                             ft_counted(q, (double)t->links.count, "link"), f->links->src, found.data, f->links->dst,
                             found.answers);
        f->remedy = "Give every host the same traffic class (NCCL_IB_TC, or the NIC's default), and make each switch "
                    "port trust DSCP and leave it unchanged.";
    }
    if (ft_carries(q, FT_CONTENT_INFINIBAND) && !ft_carries(q, FT_CONTENT_ROCE) && !ft_carries(q, FT_CONTENT_TCP))
        ft_does_not_apply(q, "InfiniBand has no DSCP");
    else if (!compared)
        ft_cannot_tell(q, NULL, "no link shows both data and its answers");
}
