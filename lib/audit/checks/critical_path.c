/* Hosts that set the job's pace: by the load on their port, or by coming last to its collectives. */
#include "audit/ranks.h"
#include "audit/visibility.h"

static const double HEAVY = 1.5, LEAST_LEAD = 0.02 /* of a step */, SIGNIFICANCE = 1e-3;

static ft_finding *report(ft_inquiry *q, const ft_audit_job *job, const char *aspect, const uint32_t *hosts,
                          size_t count) {
    const char *subject = ft_arena_print(q->scratch, "%s@%s", aspect, ft_audit_name(q, job->hosts.at[0]));
    ft_finding *f = ft_find(q, job, subject, FT_SEVERITY_INFO);
    ft_name_hosts(q, f, hosts, count);
    f->title =
        FT_SAY(q, "%s %s on job %u's critical path", count == 1 ? f->hosts[0] : ft_counted(q, (double)count, "host"),
               count == 1 ? "is" : "are", job->number);
    return f;
}

static void check_load(ft_inquiry *q, const ft_audit_job *job) {
    const size_t count = job->hosts.count;
    const double from_s = job->steps.at[0].start_s, to_s = job->steps.at[job->steps.count - 1].end_s;
    ft_ranked *load = FT_NEW(q->scratch, ft_ranked, count);
    for (uint32_t i = 0; i < count; i++) load[i].index = job->hosts.at[i];
    FT_EACH (link, job->inner) {
        const double bytes = ft_bytes_between(q, *link, from_s, to_s);
        load[ft_audit_place(job, (*link)->src)].key += bytes;
        load[ft_audit_place(job, (*link)->dst)].key += bytes;
    }
    ft_rank(load, count);
    const double usual = load[count / 2].key;
    ft_audit_numbers heavy = {0};
    for (size_t i = 0; i < count / 3 && usual > 0 && load[i].key >= HEAVY * usual; i++)
        FT_PUSH(q->scratch, heavy, load[i].index);
    if (!heavy.count) return;
    ft_finding *f = report(q, job, "load", heavy.at, heavy.count);
    f->evidence = FT_SAY(q, "the busiest port carries %.1f times the bytes of the median host's", load[0].key / usual);
    f->remedy = "Congestion there slows every step. Give those hosts the fastest ports, and no other traffic.";
}

static void check_arrivals(ft_inquiry *q, const ft_audit_job *job) {
    size_t rivals;
    const ft_latecomer *late = ft_latecomers_of(q, job, &rivals);
    const double steps = (double)job->steps.count, hosts = (double)rivals;
    double *times = FT_NEW(q->scratch, double, job->hosts.count),
           *lead_s = FT_NEW(q->scratch, double, job->hosts.count);
    size_t worst = 0, timed = 0;
    for (size_t i = 0; i < job->steps.count; i++) {
        timed += late[i].lead_s > 0;
        if (late[i].place == FT_NONE || late[i].lead_s < LEAST_LEAD * job->job->period_s.value) continue;
        lead_s[late[i].place] += late[i].lead_s;
        if (++times[late[i].place] > times[worst]) worst = late[i].place;
    }
    const double share = times[worst] / steps;
    if (2 * timed <= job->steps.count) ft_cannot_tell(q, job, "the traffic does not show who comes last");
    if (share <= 0.5) return;
    if (steps * ft_divergence(share, 1 / hosts) < log(hosts / SIGNIFICANCE)) {
        ft_cannot_tell(q, job, "one host came last in most steps, but they are too few to rule out chance");
        return;
    }
    ft_finding *f = report(q, job, "arrival", &job->hosts.at[worst], 1);
    f->evidence = FT_SAY(q, "it came last to the first collective in %.0f of %.0f steps, by %s on average",
                         times[worst], steps, ft_show_seconds(lead_s[worst] / times[worst]).text);
    f->remedy = "Any delay there delays the whole job. Look at its share of the work, its GPUs and its data loader.";
}

static void check_stages(ft_inquiry *q, const ft_audit_job *job) {
    ft_finding *f = report(q, job, "stages", job->hosts.at, job->hosts.count);
    f->evidence = FT_SAY(q, "each micro-batch passes through %u stages in turn", job->job->parallelism->pp);
    f->remedy = "The slowest stage sets the pace of all. Balance the layers, and keep neighbouring stages close.";
}

void ft_check_critical_path(ft_inquiry *q, const ft_audit_job *job) {
    const unsigned hidden = ft_hidden_from(q, job);
    if (hidden & FT_SEE_EVERY_RANK) return;
    check_load(q, job);
    if (job->job->parallelism->pp > 1)
        check_stages(q, job);
    else if (job->job->parallelism->strategy == FT_STRATEGY_PARAMETER_SERVER)
        ft_cannot_tell(q, job, "a server always answers last, which hides the order of the workers");
    else if (!(hidden & FT_SEE_TIMING))
        check_arrivals(q, job);
}
