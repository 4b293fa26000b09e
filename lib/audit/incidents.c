#include "audit/incidents.h"

static void rank_links(ft_audit_context *ctx, ft_incident_group *group) {
    FT_LIST(ft_ranked) order = {0};
    FT_EACH (incident, group->incidents) {
        if (incident == group->incidents.at || incident->link != incident[-1].link)
            FT_PUSH(ctx->scratch, order, (ft_ranked){0, (uint32_t)(incident->link - ctx->links.at)});
        order.at[order.count - 1].key += incident->packets;
    }
    ft_rank(order.at, order.count);
    FT_EACH (ranked, order) FT_PUSH(ctx->scratch, group->links, &ctx->links.at[ranked->index]);
}

ft_incident_groups ft_group_incidents(ft_audit_context *ctx, ft_incidents incidents) {
    ft_incident_group *all = FT_NEW(ctx->scratch, ft_incident_group, ctx->jobs.count + 1);
    FT_EACH (incident, incidents) {
        const ft_audit_job *job = ft_audit_job_at(ctx, incident->link->src, incident->start_s);
        if (!job) job = ft_audit_job_at(ctx, incident->link->dst, incident->start_s);
        ft_incident_group *t = &all[job ? job->number - 1 : ctx->jobs.count];
        if (!t->incidents.count) *t = (ft_incident_group){job, .start_s = INFINITY, .end_s = -INFINITY};
        FT_PUSH(ctx->scratch, t->incidents, *incident);
        t->start_s = fmin(t->start_s, incident->start_s);
        t->end_s = fmax(t->end_s, incident->end_s);
        t->packets += incident->packets;
        t->severe |= incident->severe;
    }
    ft_incident_groups groups = {all, 0};
    for (size_t i = 0; i <= ctx->jobs.count; i++)
        if (all[i].incidents.count) all[groups.count++] = all[i];
    FT_EACH (group, groups) rank_links(ctx, group);
    return groups;
}

ft_finding *ft_report_incidents(ft_audit_context *ctx, const ft_incident_group *group, ft_severity severity) {
    ft_finding *f = ft_new_finding(ctx, group->job, NULL, severity);
    f->links = ft_name_links(ctx, group->links);
    f->link_count = group->links.count;
    f->start_s = group->start_s;
    f->end_s = group->end_s;
    f->packets = group->packets;
    ft_estimate_cost(ctx, group->job, group->incidents, f);
    return f;
}
