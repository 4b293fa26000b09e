/* Reports the stragglers that the analysis names. A job without any is clean only if a slow rank would have shown: no
 * run of steps was slower than the rest, and different hosts came last in turn. */
#include "audit/incidents.h"
#include "audit/ranks.h"

#include "analysis/answer/confidence.h"
#include "trace/trace.h"

static const double MIN_PAID = 0.25;     /* of the time that others waited, as seen in the length of the steps */
static const double MIN_SLOWDOWN = 0.05; /* of a step */
static const double DEVIATIONS = 3, MIN_TURNS = 0.2, SIGNIFICANCE = 0.01;
enum { MIN_RUN = 4 };

/* If the step boundaries are unsure, computing can be mistaken for waiting. A real wait also makes the steps
 * longer. */
static bool cost_time(const ft_audit_job *job, const ft_straggler *s) {
    return s->lost_s.value > 0 &&
           (job->job->cadence_support.confidence >= FT_SURE || s->lost_s.value >= MIN_PAID * s->lost_s.high);
}

static void report(ft_audit_context *ctx, const ft_audit_job *job, const ft_straggler *s, uint32_t host) {
    ft_finding *f = ft_new_finding(ctx, job, s->host, FT_SEVERITY_LOW);
    ft_name_hosts(ctx, f, &host, 1);
    f->start_s = job->steps.at[s->steps[0]].start_s;
    f->end_s = job->steps.at[s->steps[s->step_count - 1]].end_s;
    f->slowed_steps = FT_COPY(ctx->arena, s->steps, s->step_count);
    f->slowed_step_count = s->step_count;
    f->title = FT_SAY(ctx, "%s slows job %u", s->host, job->number);
    f->evidence =
        FT_SAY(ctx, "it was late in %s: %s", ft_counted(ctx, (double)s->step_count, "step"), s->support.evidence);
    f->remedy = "Look at that host's GPU clocks and errors, its data loader and its other processes, or drain it.";
    ft_set_loss(job, s->lost_s, 0, f);
}

/* The baseline is the lower quartile of the step times, since most steps may be slow. Scatter is measured by the
 * differences between neighbouring steps, which a run of slow steps hardly changes. */
static void look_for_slow_run(ft_audit_context *ctx, const ft_audit_job *job) {
    const size_t count = job->steps.count - 1;
    const ft_step *steps = job->steps.at + 1; /* the start of the first is a guess */
    double *lengths_s = FT_NEW(ctx->scratch, double, count), *changes_s = FT_NEW(ctx->scratch, double, count);
    for (size_t i = 0; i < count; i++) lengths_s[i] = steps[i].end_s - steps[i].start_s;
    for (size_t i = 1; i < count; i++) changes_s[i - 1] = fabs(lengths_s[i] - lengths_s[i - 1]);
    const double usual_s = ft_quantile(lengths_s, count, 0.25);
    const double limit_s = usual_s + fmax(MIN_SLOWDOWN * usual_s, DEVIATIONS * ft_median(changes_s, count - 1));
    for (size_t i = 0, run = 0; i < count; i++) {
        run = steps[i].end_s - steps[i].start_s > limit_s ? run + 1 : 0;
        if (run == MIN_RUN)
            ft_cannot_tell(ctx, job, "steps were slower from step %zu, and the traffic does not show which host was",
                           i + 2 - MIN_RUN);
    }
}

/* A rank that is slow throughout leaves no quick step to compare with. It shows only by always coming last, and only
 * where all hosts do the same work and then meet. */
static void look_for_turns(ft_audit_context *ctx, const ft_audit_job *job) {
    const ft_parallelism *p = job->job->parallelism;
    const bool all_meet = p->strategy != FT_STRATEGY_UNKNOWN && p->strategy != FT_STRATEGY_HYBRID && p->pp <= 1 &&
                          p->topology != FT_TOPOLOGY_STAR && p->topology != FT_TOPOLOGY_GOSSIP &&
                          p->topology != FT_TOPOLOGY_HIERARCHICAL;
    size_t timed_hosts;
    const ft_last_arrival *late = ft_last_arrivals_of(ctx, job, &timed_hosts);
    double *times = FT_NEW(ctx->scratch, double, job->hosts.count), timed = 0;
    size_t worst = 0;
    for (size_t i = 0; all_meet && i < job->steps.count; i++) {
        if (late[i].rank == FT_NONE || late[i].lead_s <= 0) continue;
        timed++;
        if (++times[late[i].rank] > times[worst]) worst = late[i].rank;
    }
    const double steps = (double)job->steps.count;
    const double share = times[worst] / steps, even = 1 / (double)timed_hosts;
    const bool stands_out =
        share > even && steps * ft_kl_divergence(share, even) > log((double)timed_hosts / SIGNIFICANCE);
    if (timed - times[worst] >= MIN_TURNS * steps && !stands_out) return;
    if (stands_out)
        ft_cannot_tell(ctx, job, "%s comes last too often for chance, and there is no baseline for the pace without it",
                       ft_audit_name(ctx, job->hosts.at[worst]));
    else
        ft_cannot_tell(ctx, job,
                       "the traffic does not show who waits for whom, so a rank that is slow throughout would "
                       "leave no baseline");
}

void ft_check_slow_rank(ft_audit_context *ctx, const ft_audit_job *job) {
    const ft_straggler *s;
    bool found = false;
    for (size_t i = 0; (s = ft_job_straggler(job->job, i)); i++) {
        const uint32_t host = ft_trace_find_host(ctx->trace, s->host);
        if (host == FT_NONE || s->step_count == 0) continue;
        if (cost_time(job, s))
            report(ctx, job, s, host), found = true;
        else
            ft_cannot_tell(ctx, job, "%s came late to some steps, but their length does not bear that out", s->host);
    }
    if (found) return;
    look_for_slow_run(ctx, job);
    look_for_turns(ctx, job);
    if (job->job->cadence_support.confidence < FT_SURE) ft_cannot_tell(ctx, job, "the job's steps are not sure");
}
