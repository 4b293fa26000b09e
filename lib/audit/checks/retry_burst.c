/* Bursts of packet loss on a link. */
#include "audit/incidents.h"

enum { MIN_LOSSES = 8 };
static const double MIN_TCP_SHARE = 0.001, MAX_GAP_S = 1;

static double refusals_of(const ft_signs *signs) {
    return (double)signs->count[FT_SIGN_NAKS] + signs->count[FT_SIGN_NOT_READY];
}
static double packets_of(const ft_signs *signs) { return refusals_of(signs) + signs->count[FT_SIGN_LOSSES]; }

static bool is_burst(const ft_audit_context *ctx, const ft_audit_link *link, ft_sign_list burst) {
    double refusals = 0, losses = 0, packets = 0;
    FT_EACH (row, burst) refusals += refusals_of(row->signs), losses += row->signs->count[FT_SIGN_LOSSES];
    if (refusals > 0) return refusals + losses >= FT_MIN_NAKS;
    if (losses < MIN_LOSSES) return false;
    const ft_audit_numbers sent = ft_sent_between(ctx, link, burst.at[0].start_s, burst.at[burst.count - 1].end_s);
    FT_EACH (transfer, sent) packets += ctx->transfers[*transfer].packets;
    return losses >= MIN_TCP_SHARE * packets;
}

/* Makes the check unknown where repeats would amount to a burst but are not known to be losses. The answers of TCP
 * and RDMA show which repeats the receiver waited for. In other transports, only a NAK shows that. */
static void note_unsure_losses(ft_audit_context *ctx, const ft_audit_link *link) {
    double packets = 0;
    FT_EACH (usage, link->usage) packets += (double)(*usage)->packets;
    const double least = fmax(MIN_LOSSES, MIN_TCP_SHARE * packets), retries = ft_signs_on(link, FT_SIGN_RETRIES);
    const double refusals = ft_signs_on(link, FT_SIGN_NAKS) + ft_signs_on(link, FT_SIGN_NOT_READY);
    if (retries >= MIN_LOSSES && !ft_audit_link_of(ctx, link->dst, link->src))
        ft_cannot_tell(ctx, NULL, "a link repeats itself, and the capture shows only that direction");
    if (ft_has_other_transport(link) && refusals == 0 && retries - ft_signs_on(link, FT_SIGN_LOSSES) >= least)
        ft_cannot_tell(ctx, NULL, "a link repeats packets with no NAK, so it does not show whether they were lost");
    if (ft_signs_on(link, FT_SIGN_MAYBE_LOSSES) >= least)
        ft_cannot_tell(ctx, NULL, "without an IP identifier, a packet lost before the tap looks like one out of order");
    if (ft_signs_on(link, FT_SIGN_MAYBE_UNANSWERED) > 0)
        ft_cannot_tell(ctx, NULL, "without an IP identifier, quick retries look like a mirror's copies");
}

/* Losses in consecutive steps belong to one burst, however long the steps are. */
static void check_link(ft_audit_context *ctx, const ft_audit_link *link, ft_incidents *all) {
    note_unsure_losses(ctx, link);
    ft_sign_list rows = {0};
    FT_EACH (row, link->signs)
        if (packets_of(row->signs) > 0) FT_PUSH(ctx->scratch, rows, *row);
    const ft_audit_job *job = rows.count ? ft_audit_job_at(ctx, link->src, rows.at[0].start_s) : NULL;
    const double gap_s = fmax(MAX_GAP_S, job ? 1.5 * job->job->period_s.value : 0);
    for (size_t first = 0, end = 1; end <= rows.count; end++) {
        if (end < rows.count && rows.at[end].start_s - rows.at[end - 1].end_s <= gap_s) continue;
        const ft_sign_list burst = {rows.at + first, end - first};
        first = end;
        if (!is_burst(ctx, link, burst)) continue;
        FT_EACH (row, burst)
            FT_PUSH(ctx->scratch, *all, (ft_incident){row->start_s, row->end_s, packets_of(row->signs), .link = link});
    }
}

static double total_of(const ft_incident_group *t, ft_sign sign) {
    double sum = 0;
    FT_EACH (link, t->links)
        FT_EACH (row, (*link)->signs)
            if (row->start_s >= t->start_s && row->start_s <= t->end_s + MAX_GAP_S) sum += row->signs->count[sign];
    return sum;
}

void ft_check_retry_burst(ft_audit_context *ctx, const ft_audit_job *job) {
    (void)job;
    ft_incidents incidents = {0};
    FT_EACH (link, ctx->links) check_link(ctx, link, &incidents);
    const ft_incident_groups groups = ft_group_incidents(ctx, incidents);
    FT_EACH (t, groups) {
        const double naks = total_of(t, FT_SIGN_NAKS), unready = total_of(t, FT_SIGN_NOT_READY);
        ft_finding *f = ft_report_incidents(ctx, t, t->job ? FT_SEVERITY_MEDIUM : FT_SEVERITY_LOW);
        f->title = t->job ? FT_SAY(ctx, "Job %u sends packets again, in bursts", t->job->number)
                          : "Traffic outside any job is sent again, in bursts";
        f->evidence = FT_SAY(
            ctx, "%s on %s%s%s", ft_counted(ctx, total_of(t, FT_SIGN_RETRIES), "repeated packet"),
            ft_counted(ctx, (double)t->links.count, "link"),
            naks > 0 ? FT_SAY(ctx, ", with %s", ft_counted(ctx, naks, "NAK")) : "",
            unready > 0 ? FT_SAY(ctx, ", and %s that the receiver was not ready", ft_counted(ctx, unready, "answer"))
                        : "");
        f->remedy = unready > naks
                        ? "The receiver runs out of posted buffers. Look at what holds that process up."
                        : "Read the error and drop counters along those links. A bad cable or optic, a queue "
                          "that is not lossless, or forged NAKs all look like this.";
    }
}
