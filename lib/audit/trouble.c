#include "audit/trouble.h"

static void rank_links(ft_inquiry *q, ft_trouble *trouble) {
    FT_LIST(ft_ranked) order = {0};
    FT_EACH (incident, trouble->incidents) {
        if (incident == trouble->incidents.at || incident->link != incident[-1].link)
            FT_PUSH(q->scratch, order, (ft_ranked){0, (uint32_t)(incident->link - q->links.at)});
        order.at[order.count - 1].key += incident->packets;
    }
    ft_rank(order.at, order.count);
    FT_EACH (ranked, order) FT_PUSH(q->scratch, trouble->links, &q->links.at[ranked->index]);
}

ft_troubles ft_troubles_of(ft_inquiry *q, ft_incidents incidents) {
    ft_trouble *all = FT_NEW(q->scratch, ft_trouble, q->jobs.count + 1);
    FT_EACH (incident, incidents) {
        const ft_audit_job *job = ft_audit_job_at(q, incident->link->src, incident->start_s);
        if (!job) job = ft_audit_job_at(q, incident->link->dst, incident->start_s);
        ft_trouble *t = &all[job ? job->number - 1 : q->jobs.count];
        if (!t->incidents.count) *t = (ft_trouble){job, .start_s = INFINITY, .end_s = -INFINITY};
        FT_PUSH(q->scratch, t->incidents, *incident);
        t->start_s = fmin(t->start_s, incident->start_s);
        t->end_s = fmax(t->end_s, incident->end_s);
        t->packets += incident->packets;
        t->grave |= incident->grave;
    }
    ft_troubles troubles = {all, 0};
    for (size_t i = 0; i <= q->jobs.count; i++)
        if (all[i].incidents.count) all[troubles.count++] = all[i];
    FT_EACH (trouble, troubles) rank_links(q, trouble);
    return troubles;
}

ft_finding *ft_find_trouble(ft_inquiry *q, const ft_trouble *trouble, ft_severity severity) {
    ft_finding *f = ft_find(q, trouble->job, NULL, severity);
    f->links = ft_name_links(q, trouble->links);
    f->link_count = trouble->links.count;
    f->start_s = trouble->start_s;
    f->end_s = trouble->end_s;
    f->packets = trouble->packets;
    ft_charge(q, trouble->job, trouble->incidents, f);
    return f;
}
