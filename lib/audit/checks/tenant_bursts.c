/* Other tenants' traffic that coincides with a job's collectives far more often than by chance. */
#include "audit/incidents.h"
#include "audit/visibility.h"

static const double MIN_BYTES = 0.05; /* of a host's step: less cannot compete with it */
static const double MIN_EXCESS = 0.5, FULL_DUTY = 0.95, SIGNIFICANCE = 1e-3, MIN_FOLLOWING = 4.5 /* deviations */;
enum { MIN_STEPS = 6 };

typedef struct {
    double *before_s; /* the job's total busy time before each of its busy spans */
    double duty;      /* the share of its steps' time that is busy */
    const ft_audit_job *job;
} busy_profile;

/* What a tenant sent in one of the job's steps. */
typedef struct {
    double bytes, aligned;
    double whole, moment; /* bytes, and bytes x time, of the spans whose middle lies in the step */
} step_traffic;

static double busy_until(const busy_profile *r, double time_s) {
    const ft_traffic_spans busy = r->job->busy;
    const size_t at = FT_FIRST_AT_LEAST(busy.at, busy.count, end_s, time_s);
    return r->before_s[at] + (at < busy.count ? fmax(0, time_s - busy.at[at].start_s) : 0);
}

static busy_profile busy_profile_of(ft_audit_context *ctx, const ft_audit_job *job) {
    busy_profile r = {FT_NEW(ctx->scratch, double, job->busy.count + 1), 0, job};
    for (size_t i = 0; i < job->busy.count; i++)
        r.before_s[i + 1] = r.before_s[i] + job->busy.at[i].end_s - job->busy.at[i].start_s;
    double total_s = 0;
    FT_EACH (step, job->steps) {
        r.duty += busy_until(&r, step->end_s) - busy_until(&r, step->start_s);
        total_s += step->end_s - step->start_s;
    }
    r.duty = fmax(0.01, r.duty / total_s);
    return r;
}

static void add_span(const busy_profile *r, ft_traffic_span s, step_traffic *by_step) {
    const ft_audit_job *job = r->job;
    s.end_s = fmax(s.end_s, s.start_s + 1e-6);
    const double rate = s.bytes / (s.end_s - s.start_s), middle_s = (s.start_s + s.end_s) / 2;
    for (size_t i = FT_FIRST_AT_LEAST(job->steps.at, job->steps.count, end_s, s.start_s);
         i < job->steps.count && job->steps.at[i].start_s < s.end_s; i++) {
        const double from_s = fmax(s.start_s, job->steps.at[i].start_s), to_s = fmin(s.end_s, job->steps.at[i].end_s);
        by_step[i].bytes += rate * (to_s - from_s);
        by_step[i].aligned += rate * (busy_until(r, to_s) - busy_until(r, from_s));
        if (middle_s < from_s || middle_s >= to_s) continue;
        by_step[i].whole += s.bytes;
        by_step[i].moment += s.bytes * middle_s;
    }
}

static double centre_of(const step_traffic *v) { return v->moment / v->whole; }

/* Two similar jobs that start together line up for a while by chance, but a sender that follows the job also shares
 * its jitter. Returns the correlation of the second differences of their times, in standard deviations. Second
 * differences remove a common drift. Neighbouring ones share an interval, so each counts as two thirds of a
 * sample. */
static double following_of(const ft_audit_job *job, const step_traffic *by_step) {
    double n = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = 3; i < job->steps.count; i++) {
        const step_traffic *v = &by_step[i];
        const ft_step *step = &job->steps.at[i];
        if (v->whole == 0 || !ft_near(v->whole, v[-1].whole, 0.001) || !ft_near(v->whole, v[-2].whole, 0.001)) continue;
        const double own = step->end_s - 2 * step[-1].end_s + step[-2].end_s;
        const double other = centre_of(v) - 2 * centre_of(v - 1) + centre_of(v - 2);
        n++, xx += own * own, xy += own * other, yy += other * other;
    }
    return xx * yy > 0 && n >= MIN_STEPS ? atanh(fmin(0.999, xy / sqrt(xx * yy))) * sqrt(2 * n / 3 - 2) : 0;
}

/* `host` is the tenant's only one, or the first of `other`. */
static void judge(ft_audit_context *ctx, const busy_profile *r, const step_traffic *by_step, uint32_t host,
                  const ft_audit_job *other, double tenants) {
    const ft_audit_job *job = r->job;
    ft_incidents met = {0};
    double share = 0, bytes = 0;
    for (size_t i = 0; i < job->steps.count; i++) {
        if (by_step[i].bytes < MIN_BYTES * job->host_step_bytes) continue;
        const double centre_s = (job->steps.at[i].start_s + job->steps.at[i].end_s) / 2;
        FT_PUSH(ctx->scratch, met, (ft_incident){centre_s, centre_s, .packets = by_step[i].aligned});
        share += by_step[i].aligned / by_step[i].bytes;
        bytes += by_step[i].bytes;
    }
    if (met.count < MIN_STEPS) return;
    const double steps = (double)met.count, needed = log(tenants / SIGNIFICANCE);
    share = fmin(1, share / steps);
    if (share < r->duty + MIN_EXCESS * (1 - r->duty) && r->duty < FULL_DUTY) return;
    const bool follows = following_of(job, by_step) >= MIN_FOLLOWING;
    if (r->duty >= FULL_DUTY || (!follows && steps * ft_kl_divergence(share, r->duty) < needed)) {
        ft_cannot_tell(ctx, job, "collectives fill %.0f%% of a step, so others' bursts may meet them by chance",
                       100 * r->duty);
        return;
    }
    if (other && !follows) return;
    const char *name = ft_audit_name(ctx, host);
    ft_finding *f =
        ft_new_finding(ctx, job, FT_SAY(ctx, "%s>job@%s", name, ft_audit_name(ctx, job->hosts.at[0])), FT_SEVERITY_LOW);
    ft_name_hosts(ctx, f, other ? other->hosts.at : &host, other ? other->hosts.count : 1);
    f->start_s = met.at[0].start_s;
    f->end_s = met.at[met.count - 1].end_s;
    f->bytes = bytes;
    f->title = FT_SAY(ctx, "Bursts from %s line up with job %u's collectives",
                      other ? FT_SAY(ctx, "job %u", other->number) : name, job->number);
    f->evidence = FT_SAY(ctx, "in %s, %.0f%% of its %s came during collectives, which fill %.0f%% of the time",
                         ft_counted(ctx, steps, "step"), 100 * share, ft_show_bytes(bytes).text, 100 * r->duty);
    f->remedy =
        "A sender that keeps the job's time can see it, and may be probing or slowing it. Give the job a queue or "
        "paths of its own, and limit the sender's rate.";
    ft_estimate_cost(ctx, job, met, f);
}

static bool is_tenant(const ft_audit_context *ctx, const ft_audit_job *job, uint32_t host) {
    double bytes = 0;
    FT_EACH (link, ctx->hosts[host].out) bytes += (*link)->bytes;
    return !ctx->hosts[host].jobs.count && !ctx->hosts[host].expected &&
           bytes >= MIN_STEPS * MIN_BYTES * job->host_step_bytes;
}

/* Jobs that exchange data wait for each other. */
static bool work_together(const ft_audit_job *job, const ft_audit_job *other) {
    FT_EACH (link, job->exits)
        if ((*link)->bytes > 0 && ft_audit_rank(other, (*link)->dst) != FT_NONE) return true;
    return ft_audit_rank(job, other->hosts.at[0]) != FT_NONE;
}

/* Traffic to the job's own hosts is left out, because a data loader also keeps time with the job. */
void ft_check_tenant_bursts(ft_audit_context *ctx, const ft_audit_job *job) {
    const busy_profile r = busy_profile_of(ctx, job);
    ft_audit_numbers hosts = {0};
    for (uint32_t host = 0; host < ft_trace_host_count(ctx->trace); host++)
        if (is_tenant(ctx, job, host)) FT_PUSH(ctx->scratch, hosts, host);
    const double tenants = (double)(hosts.count + ctx->jobs.count - 1);
    const void *mark = ctx->scratch->last;
    FT_EACH (host, hosts) {
        step_traffic *by_step = FT_NEW(ctx->scratch, step_traffic, job->steps.count);
        FT_EACH (link, ctx->hosts[*host].out) {
            if (ft_audit_rank(job, (*link)->dst) != FT_NONE) continue;
            if ((*link)->flags & FT_COARSE_TRANSFER)
                ft_cannot_tell(ctx, job, "another sender is known only from counters or samples");
            FT_EACH (transfer, (*link)->sent) add_span(&r, ft_transfer_span(ctx, *transfer), by_step);
        }
        judge(ctx, &r, by_step, *host, NULL, tenants);
        ft_arena_release(ctx->scratch, mark);
    }
    FT_EACH (other, ctx->jobs) {
        if (other == job || !other->hosts.count || work_together(job, other)) continue;
        if (ft_hidden_from(ctx, other) & FT_SEE_TIMING || !other->steps.count)
            ft_cannot_tell(ctx, job, "the bursts of job %u could not be timed", other->number);
        step_traffic *by_step = FT_NEW(ctx->scratch, step_traffic, job->steps.count);
        FT_EACH (span, other->busy) add_span(&r, *span, by_step);
        judge(ctx, &r, by_step, other->hosts.at[0], other, tenants);
        ft_arena_release(ctx->scratch, mark);
    }
}
