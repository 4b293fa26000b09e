/* Congestion that the fabric signals in the normal way: ECN marks, and pause frames that do not amount to a storm. */
#include "audit/incidents.h"

/* A host's pause is charged to the heaviest link into it. */
static void add_pauses(ft_audit_context *ctx, const ft_pause_sender *sender, const ft_audit_link *link,
                       ft_incidents *all) {
    const ft_incidents storms = ft_storms_of(ctx, sender);
    size_t storm = 0;
    FT_EACH (row, sender->signs) {
        while (storm < storms.count && storms.at[storm].end_s < row->start_s) storm++;
        if (row->signs->count[FT_SIGN_PAUSES] && !(storm < storms.count && storms.at[storm].start_s <= row->end_s))
            FT_PUSH(ctx->scratch, *all,
                    (ft_incident){row->start_s, row->end_s, row->signs->count[FT_SIGN_PAUSES], link, .severe = true});
    }
}

static const ft_audit_link *heaviest_into(const ft_audit_context *ctx, uint32_t host) {
    const ft_audit_link *heaviest = NULL;
    FT_EACH (link, ctx->hosts[host].in)
        if (!heaviest || (*link)->bytes > heaviest->bytes) heaviest = *link;
    return heaviest;
}

void ft_check_congestion(ft_audit_context *ctx, const ft_audit_job *job) {
    (void)job;
    const ft_pause_sender **pause_sender_of = FT_NEW(ctx->scratch, const ft_pause_sender *, ctx->links.count);
    FT_EACH (sender, ctx->pause_senders) {
        const ft_audit_link *link = sender->host == FT_NONE ? NULL : heaviest_into(ctx, sender->host);
        if (link)
            pause_sender_of[link - ctx->links.at] = sender;
        else
            ft_cannot_tell(ctx, NULL, "pause frames from %s belong to no host that the capture shows", sender->name);
    }
    ft_incidents incidents = {0};
    FT_EACH (link, ctx->links) {
        FT_EACH (row, link->signs)
            if (row->signs->count[FT_SIGN_MARKS])
                FT_PUSH(ctx->scratch, incidents,
                        (ft_incident){row->start_s, row->end_s, row->signs->count[FT_SIGN_MARKS], .link = link});
        if (ft_signs_on(link, FT_SIGN_CNPS) >= FT_MIN_MARKS && ft_signs_on(link, FT_SIGN_MARKS) < FT_MIN_MARKS)
            ft_cannot_tell(ctx, NULL, "CNPs come with no marks, so the tap may lie in front of the marking queue");
        if (pause_sender_of[link - ctx->links.at])
            add_pauses(ctx, pause_sender_of[link - ctx->links.at], link, &incidents);
    }
    const ft_incident_groups groups = ft_group_incidents(ctx, incidents);
    FT_EACH (t, groups) {
        if (t->packets < FT_MIN_MARKS) continue;
        double pauses = 0;
        FT_EACH (incident, t->incidents) pauses += incident->severe ? incident->packets : 0;
        ft_finding *f = ft_report_incidents(ctx, t, FT_SEVERITY_LOW);
        f->title =
            t->job ? FT_SAY(ctx, "Job %u met congestion", t->job->number) : "Traffic outside any job met congestion";
        f->evidence = FT_SAY(ctx, "%s and %s on %s", ft_counted(ctx, t->packets - pauses, "marked packet"),
                             ft_counted(ctx, pauses, "pause frame"), ft_counted(ctx, (double)t->links.count, "link"));
        f->remedy =
            "Some marking is how congestion control works. If it costs throughput, look for incast, uneven ECMP "
            "or other traffic on the way to those receivers.";
    }
}
