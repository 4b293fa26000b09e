/* Hosts that set the job's pace: by the load on their port, or by coming last to its collectives. */
#include "audit/ranks.h"
#include "audit/visibility.h"

static const double HEAVY = 1.5, MIN_LEAD = 0.02 /* of a step */, SIGNIFICANCE = 1e-3;

static ft_finding *report(ft_audit_context *ctx, const ft_audit_job *job, const char *aspect, const uint32_t *hosts,
                          size_t count) {
    const char *subject = ft_arena_print(ctx->scratch, "%s@%s", aspect, ft_audit_name(ctx, job->hosts.at[0]));
    ft_finding *f = ft_new_finding(ctx, job, subject, FT_SEVERITY_INFO);
    ft_name_hosts(ctx, f, hosts, count);
    f->title = FT_SAY(ctx, "%s %s on job %u's critical path",
                      count == 1 ? f->hosts[0] : ft_counted(ctx, (double)count, "host"), count == 1 ? "is" : "are",
                      job->number);
    return f;
}

static void check_load(ft_audit_context *ctx, const ft_audit_job *job) {
    const size_t count = job->hosts.count;
    const double from_s = job->steps.at[0].start_s, to_s = job->steps.at[job->steps.count - 1].end_s;
    ft_ranked *load = FT_NEW(ctx->scratch, ft_ranked, count);
    for (uint32_t i = 0; i < count; i++) load[i].index = job->hosts.at[i];
    FT_EACH (link, job->inner) {
        const double bytes = ft_bytes_between(ctx, *link, from_s, to_s);
        load[ft_audit_rank(job, (*link)->src)].key += bytes;
        load[ft_audit_rank(job, (*link)->dst)].key += bytes;
    }
    ft_rank(load, count);
    const double usual = load[count / 2].key;
    ft_audit_numbers heavy = {0};
    for (size_t i = 0; i < count / 3 && usual > 0 && load[i].key >= HEAVY * usual; i++)
        FT_PUSH(ctx->scratch, heavy, load[i].index);
    if (!heavy.count) return;
    ft_finding *f = report(ctx, job, "load", heavy.at, heavy.count);
    f->evidence =
        FT_SAY(ctx, "the busiest port carries %.1f times the bytes of the median host's", load[0].key / usual);
    f->remedy = "Congestion there slows every step. Give those hosts the fastest ports, and no other traffic.";
}

static void check_arrivals(ft_audit_context *ctx, const ft_audit_job *job) {
    size_t timed_hosts;
    const ft_last_arrival *late = ft_last_arrivals_of(ctx, job, &timed_hosts);
    const double steps = (double)job->steps.count, hosts = (double)timed_hosts;
    double *times = FT_NEW(ctx->scratch, double, job->hosts.count),
           *lead_s = FT_NEW(ctx->scratch, double, job->hosts.count);
    size_t worst = 0, timed = 0;
    for (size_t i = 0; i < job->steps.count; i++) {
        timed += late[i].lead_s > 0;
        if (late[i].rank == FT_NONE || late[i].lead_s < MIN_LEAD * job->job->period_s.value) continue;
        lead_s[late[i].rank] += late[i].lead_s;
        if (++times[late[i].rank] > times[worst]) worst = late[i].rank;
    }
    const double share = times[worst] / steps;
    if (2 * timed <= job->steps.count) ft_cannot_tell(ctx, job, "the traffic does not show who comes last");
    if (share <= 0.5) return;
    if (steps * ft_kl_divergence(share, 1 / hosts) < log(hosts / SIGNIFICANCE)) {
        ft_cannot_tell(ctx, job, "one host came last in most steps, but they are too few to rule out chance");
        return;
    }
    ft_finding *f = report(ctx, job, "arrival", &job->hosts.at[worst], 1);
    f->evidence = FT_SAY(ctx, "it came last to the first collective in %.0f of %.0f steps, by %s on average",
                         times[worst], steps, ft_show_seconds(lead_s[worst] / times[worst]).text);
    f->remedy = "Any delay there delays the whole job. Look at its share of the work, its GPUs and its data loader.";
}

static void check_stages(ft_audit_context *ctx, const ft_audit_job *job) {
    ft_finding *f = report(ctx, job, "stages", job->hosts.at, job->hosts.count);
    f->evidence = FT_SAY(ctx, "each micro-batch passes through %u stages in turn", job->job->parallelism->pp);
    f->remedy = "The slowest stage sets the pace of all. Balance the layers, and keep neighbouring stages close.";
}

void ft_check_critical_path(ft_audit_context *ctx, const ft_audit_job *job) {
    const unsigned hidden = ft_hidden_from(ctx, job);
    if (hidden & FT_SEE_EVERY_RANK) return;
    check_load(ctx, job);
    if (job->job->parallelism->pp > 1)
        check_stages(ctx, job);
    else if (job->job->parallelism->strategy == FT_STRATEGY_PARAMETER_SERVER)
        ft_cannot_tell(ctx, job, "a server always answers last, which hides the order of the workers");
    else if (!(hidden & FT_SEE_TIMING))
        check_arrivals(ctx, job);
}
