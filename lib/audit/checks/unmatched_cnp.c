/* A receiver sends at most one CNP for each marked packet, and some NICs one for each packet out of order. */
#include "audit/incidents.h"

/* The mirror may miss some of the marked packets. */
static const double CNPS_EACH_CAUSE = 2, REACTION_S = 0.01, MIN_SHARE = 0.1;

static double causes_of(const ft_timed_signs *row) {
    return (double)row->signs->count[FT_SIGN_MARKS] + row->signs->count[FT_SIGN_NAKS] +
           row->signs->count[FT_SIGN_RETRIES];
}

/* Whether the tap saw ECN marks on the way to this receiver, which shows that the tap lies behind the marking
 * queue. */
static bool shows_marks(const ft_audit_context *ctx, uint32_t receiver) {
    FT_EACH (link, ctx->hosts[receiver].in)
        FT_EACH (row, (*link)->signs)
            if (row->signs->count[FT_SIGN_MARKS]) return true;
    return false;
}

static bool can_be_marked(const ft_audit_link *link) {
    FT_EACH (usage, link->usage)
        if (ft_is_rdma_usage(*usage) && ((*usage)->ecn_capable || (*usage)->dscp == FT_NO_DSCP)) return true;
    return false;
}

static void check_link(ft_audit_context *ctx, const ft_audit_link *link, ft_incidents *all) {
    ft_incidents own = {0};
    double cnps = 0, unmatched = 0;
    FT_EACH (row, link->signs) {
        const bool follows = row > link->signs.at && row->start_s - row[-1].end_s < REACTION_S;
        const double sent = row->signs->count[FT_SIGN_CNPS];
        const double spare = sent - CNPS_EACH_CAUSE * (causes_of(row) + (follows ? causes_of(row - 1) : 0));
        cnps += sent;
        if (spare <= 0) continue;
        unmatched += spare;
        FT_PUSH(ctx->scratch, own, (ft_incident){row->start_s, row->end_s, spare, .link = link});
    }
    if (unmatched < fmax(FT_MIN_CNPS, MIN_SHARE * cnps)) return;
    const bool proven = !can_be_marked(link) || shows_marks(ctx, link->dst);
    FT_EACH (incident, own) {
        incident->severe = proven;
        FT_PUSH(ctx->scratch, *all, *incident);
    }
}

void ft_check_unmatched_cnp(ft_audit_context *ctx, const ft_audit_job *job) {
    (void)job;
    ft_incidents incidents = {0};
    FT_EACH (link, ctx->links) check_link(ctx, link, &incidents);
    const ft_incident_groups groups = ft_group_incidents(ctx, incidents);
    FT_EACH (t, groups) {
        ft_finding *f = ft_report_incidents(ctx, t, t->severe ? FT_SEVERITY_HIGH : FT_SEVERITY_MEDIUM);
        f->title = "CNPs throttle senders whose packets were not marked";
        f->evidence = FT_SAY(ctx, "%s on %s had no ECN mark or loss before them; %s",
                             ft_counted(ctx, t->packets, "CNP"), ft_counted(ctx, (double)t->links.count, "link"),
                             t->severe ? "the tap would have seen a mark"
                                       : "a tap in front of the marking queue would show the same");
        f->remedy =
            "Compare the receivers' counters of marked packets and of CNPs sent. If they sent none, the CNPs are "
            "forged: filter source addresses at the switch ports.";
    }
    if (ctx->has_answers_without_link)
        ft_cannot_tell(ctx, NULL, "the capture shows CNPs or NAKs, but not the data that they answer");
    if (ft_trace_totals(ctx->trace)->rdma_packets == 0 && !incidents.count && !ft_carries(ctx, FT_CONTENT_ROCE))
        ft_does_not_apply(ctx, "there is no RDMA traffic");
}
