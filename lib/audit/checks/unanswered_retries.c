/* Senders that retransmit one packet again and again, and get no answer. */
#include "audit/incidents.h"

static const double MAX_GAP_S = 120; /* TCP's longest timeout */

/* The incident starts with the retries that led up to the first one counted as unanswered. */
static void check_link(ft_audit_context *ctx, const ft_audit_link *link, ft_incidents *all) {
    ft_incident incident = {.link = link, .halts = true};
    FT_EACH (row, link->signs) {
        const uint32_t *count = row->signs->count;
        if (count[FT_SIGN_UNANSWERED] && incident.packets == 0) {
            const ft_timed_signs *first = row;
            for (int tries = 0; tries < 2 && first > link->signs.at && first[-1].signs->count[FT_SIGN_RETRIES] &&
                                first->start_s - first[-1].end_s < MAX_GAP_S;
                 tries++)
                first--;
            incident.start_s = first->start_s;
        }
        if (count[FT_SIGN_UNANSWERED]) incident.end_s = row->end_s;
        incident.packets += count[FT_SIGN_UNANSWERED];
        if (count[FT_SIGN_RECOVERED] == 0 || incident.packets == 0) continue;
        incident.end_s = row->end_s;
        FT_PUSH(ctx->scratch, *all, incident);
        incident.packets = 0;
    }
    incident.severe = true;
    if (incident.packets > 0) FT_PUSH(ctx->scratch, *all, incident);
}

void ft_check_unanswered_retries(ft_audit_context *ctx, const ft_audit_job *job) {
    (void)job;
    ft_incidents incidents = {0};
    FT_EACH (link, ctx->links) {
        if (ft_audit_link_of(ctx, link->dst, link->src))
            check_link(ctx, link, &incidents);
        else if (ft_signs_on(link, FT_SIGN_UNANSWERED) > 0)
            ft_cannot_tell(ctx, NULL, "a link repeats itself, and the capture shows only that direction");
        if (ft_signs_on(link, FT_SIGN_MAYBE_UNANSWERED) > 0)
            ft_cannot_tell(ctx, NULL, "without an IP identifier, quick retries look like a mirror's copies");
    }
    const ft_incident_groups groups = ft_group_incidents(ctx, incidents);
    FT_EACH (t, groups) {
        const ft_severity severity = !t->job ? FT_SEVERITY_LOW : t->severe ? FT_SEVERITY_HIGH : FT_SEVERITY_MEDIUM;
        ft_finding *f = ft_report_incidents(ctx, t, severity);
        f->title = t->severe ? "Retries were never acknowledged" : "Retries went unacknowledged for a time";
        f->evidence =
            FT_SAY(ctx, "on %s, a sender went back to the same packet three times or more with no answer, and %s",
                   ft_counted(ctx, (double)t->links.count, "link"),
                   t->severe ? "none came before the capture ended" : "then got one");
        f->remedy = "The receiver is down, the path drops one direction, or the two ends' sequence numbers were forced "
                    "apart. Check the receiver and the route, then open the connection anew.";
    }
}
