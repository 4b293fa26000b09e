/* Spells in which a link loses packets again and again. */
#include "audit/trouble.h"

enum { MIN_LOSSES = 8 };
static const double LEAST_TCP_SHARE = 0.001, LONGEST_GAP_S = 1;

static double refusals_of(const ft_signs *signs) {
    return (double)signs->count[FT_SIGN_NAKS] + signs->count[FT_SIGN_NOT_READY];
}
static double packets_of(const ft_signs *signs) { return refusals_of(signs) + signs->count[FT_SIGN_LOSSES]; }

static bool is_burst(const ft_inquiry *q, const ft_audit_link *link, ft_sign_list spell) {
    double refusals = 0, losses = 0, packets = 0;
    FT_EACH (row, spell) refusals += refusals_of(row->signs), losses += row->signs->count[FT_SIGN_LOSSES];
    if (refusals > 0) return refusals + losses >= FT_MIN_NAKS;
    if (losses < MIN_LOSSES) return false;
    const ft_audit_numbers sent = ft_sent_between(q, link, spell.at[0].start_s, spell.at[spell.count - 1].end_s);
    FT_EACH (transfer, sent) packets += q->transfers[*transfer].packets;
    return losses >= LEAST_TCP_SHARE * packets;
}

/* Enough for a burst, if only they were known to be losses. TCP's and RDMA's answers show which repeats the receiver
 * waited for. In any other transport, a repeat with no NAK is in doubt. */
static void look_for_doubts(ft_inquiry *q, const ft_audit_link *link) {
    double packets = 0;
    FT_EACH (usage, link->usage) packets += (double)(*usage)->packets;
    const double least = fmax(MIN_LOSSES, LEAST_TCP_SHARE * packets), retries = ft_signs_on(link, FT_SIGN_RETRIES);
    const double refusals = ft_signs_on(link, FT_SIGN_NAKS) + ft_signs_on(link, FT_SIGN_NOT_READY);
    if (retries >= MIN_LOSSES && !ft_audit_link_of(q, link->dst, link->src))
        ft_cannot_tell(q, NULL, "a link repeats itself, and the capture shows only that direction");
    if (ft_has_other_transport(link) && refusals == 0 && retries - ft_signs_on(link, FT_SIGN_LOSSES) >= least)
        ft_cannot_tell(q, NULL, "a link repeats packets with no NAK, so it does not show whether they were lost");
    if (ft_signs_on(link, FT_SIGN_MAYBE_LOSSES) >= least)
        ft_cannot_tell(q, NULL, "without an IP identifier, a packet lost before the tap looks like one out of order");
    if (ft_signs_on(link, FT_SIGN_MAYBE_UNANSWERED) > 0)
        ft_cannot_tell(q, NULL, "without an IP identifier, quick retries look like a mirror's copies");
}

/* Steps far apart still make one spell. */
static void check_link(ft_inquiry *q, const ft_audit_link *link, ft_incidents *all) {
    look_for_doubts(q, link);
    ft_sign_list rows = {0};
    FT_EACH (row, link->signs)
        if (packets_of(row->signs) > 0) FT_PUSH(q->scratch, rows, *row);
    const ft_audit_job *job = rows.count ? ft_audit_job_at(q, link->src, rows.at[0].start_s) : NULL;
    const double gap_s = fmax(LONGEST_GAP_S, job ? 1.5 * job->job->period_s.value : 0);
    for (size_t first = 0, end = 1; end <= rows.count; end++) {
        if (end < rows.count && rows.at[end].start_s - rows.at[end - 1].end_s <= gap_s) continue;
        const ft_sign_list spell = {rows.at + first, end - first};
        first = end;
        if (!is_burst(q, link, spell)) continue;
        FT_EACH (row, spell)
            FT_PUSH(q->scratch, *all, (ft_incident){row->start_s, row->end_s, packets_of(row->signs), .link = link});
    }
}

static double total_of(const ft_trouble *t, ft_sign sign) {
    double sum = 0;
    FT_EACH (link, t->links)
        FT_EACH (row, (*link)->signs)
            if (row->start_s >= t->start_s && row->start_s <= t->end_s + LONGEST_GAP_S) sum += row->signs->count[sign];
    return sum;
}

void ft_check_retry_burst(ft_inquiry *q, const ft_audit_job *job) {
    (void)job;
    ft_incidents incidents = {0};
    FT_EACH (link, q->links) check_link(q, link, &incidents);
    const ft_troubles troubles = ft_troubles_of(q, incidents);
    FT_EACH (t, troubles) {
        const double naks = total_of(t, FT_SIGN_NAKS), unready = total_of(t, FT_SIGN_NOT_READY);
        ft_finding *f = ft_find_trouble(q, t, t->job ? FT_SEVERITY_MEDIUM : FT_SEVERITY_LOW);
        f->title = t->job ? FT_SAY(q, "Job %u sends packets again, in bursts", t->job->number)
                          : "Traffic outside any job is sent again, in bursts";
        f->evidence = FT_SAY(
            q, "%s on %s%s%s", ft_counted(q, total_of(t, FT_SIGN_RETRIES), "repeated packet"),
            ft_counted(q, (double)t->links.count, "link"),
            naks > 0 ? FT_SAY(q, ", with %s", ft_counted(q, naks, "NAK")) : "",
            unready > 0 ? FT_SAY(q, ", and %s that the receiver was not ready", ft_counted(q, unready, "answer")) : "");
        f->remedy = unready > naks
                        ? "The receiver runs out of posted buffers. Look at what holds that process up."
                        : "Read the error and drop counters along those links. A bad cable or optic, a queue "
                          "that is not lossless, or forged NAKs all look like this.";
    }
}
