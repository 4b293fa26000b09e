/* Traffic of others that comes when a job's collectives do, far more often than chance would have it. */
#include "audit/trouble.h"
#include "audit/visibility.h"

static const double LEAST_BYTES = 0.05; /* of a host's step: less cannot compete with it */
static const double LEAST_EXCESS = 0.5, FULL_DUTY = 0.95, SIGNIFICANCE = 1e-3, LEAST_FOLLOWING = 4.5 /* deviations */;
enum { MIN_STEPS = 6 };

typedef struct {
    double *before_s; /* the job's busy time before each of its busy stretches */
    double duty;      /* the share of its steps' time that is busy */
    const ft_audit_job *job;
} rhythm;

/* What a tenant sent in one of the job's steps. */
typedef struct {
    double bytes, aligned;
    double whole, moment; /* bytes, and bytes x time, of the stretches that have their middle in it */
} visit;

static double busy_until(const rhythm *r, double time_s) {
    const ft_stretches busy = r->job->busy;
    const size_t at = FT_FIRST_AT_LEAST(busy.at, busy.count, end_s, time_s);
    return r->before_s[at] + (at < busy.count ? fmax(0, time_s - busy.at[at].start_s) : 0);
}

static rhythm rhythm_of(ft_inquiry *q, const ft_audit_job *job) {
    rhythm r = {FT_NEW(q->scratch, double, job->busy.count + 1), 0, job};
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

static void add_stretch(const rhythm *r, ft_stretch s, visit *visits) {
    const ft_audit_job *job = r->job;
    s.end_s = fmax(s.end_s, s.start_s + 1e-6);
    const double rate = s.bytes / (s.end_s - s.start_s), middle_s = (s.start_s + s.end_s) / 2;
    for (size_t i = FT_FIRST_AT_LEAST(job->steps.at, job->steps.count, end_s, s.start_s);
         i < job->steps.count && job->steps.at[i].start_s < s.end_s; i++) {
        const double from_s = fmax(s.start_s, job->steps.at[i].start_s), to_s = fmin(s.end_s, job->steps.at[i].end_s);
        visits[i].bytes += rate * (to_s - from_s);
        visits[i].aligned += rate * (busy_until(r, to_s) - busy_until(r, from_s));
        if (middle_s < from_s || middle_s >= to_s) continue;
        visits[i].whole += s.bytes;
        visits[i].moment += s.bytes * middle_s;
    }
}

static double centre_of(const visit *v) { return v->moment / v->whole; }

/* Two jobs of one shape that start together line up for a while by chance. One that follows the other shares its
 * accidents too. This is the correlation of the changes in their intervals, which leaves a common drift out, in
 * deviations. Neighbouring changes share an interval, and so count for two thirds each. */
static double following_of(const ft_audit_job *job, const visit *visits) {
    double n = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = 3; i < job->steps.count; i++) {
        const visit *v = &visits[i];
        const ft_step *step = &job->steps.at[i];
        if (v->whole == 0 || !ft_near(v->whole, v[-1].whole, 0.001) || !ft_near(v->whole, v[-2].whole, 0.001)) continue;
        const double own = step->end_s - 2 * step[-1].end_s + step[-2].end_s;
        const double other = centre_of(v) - 2 * centre_of(v - 1) + centre_of(v - 2);
        n++, xx += own * own, xy += own * other, yy += other * other;
    }
    return xx * yy > 0 && n >= MIN_STEPS ? atanh(fmin(0.999, xy / sqrt(xx * yy))) * sqrt(2 * n / 3 - 2) : 0;
}

/* `host` is the tenant's only one, or the first of `other`. */
static void judge(ft_inquiry *q, const rhythm *r, const visit *visits, uint32_t host, const ft_audit_job *other,
                  double tenants) {
    const ft_audit_job *job = r->job;
    ft_incidents met = {0};
    double share = 0, bytes = 0;
    for (size_t i = 0; i < job->steps.count; i++) {
        if (visits[i].bytes < LEAST_BYTES * job->host_step_bytes) continue;
        const double centre_s = (job->steps.at[i].start_s + job->steps.at[i].end_s) / 2;
        FT_PUSH(q->scratch, met, (ft_incident){centre_s, centre_s, .packets = visits[i].aligned});
        share += visits[i].aligned / visits[i].bytes;
        bytes += visits[i].bytes;
    }
    if (met.count < MIN_STEPS) return;
    const double steps = (double)met.count, needed = log(tenants / SIGNIFICANCE);
    share = fmin(1, share / steps);
    if (share < r->duty + LEAST_EXCESS * (1 - r->duty) && r->duty < FULL_DUTY) return;
    const bool follows = following_of(job, visits) >= LEAST_FOLLOWING;
    if (r->duty >= FULL_DUTY || (!follows && steps * ft_divergence(share, r->duty) < needed)) {
        ft_cannot_tell(q, job, "collectives fill %.0f%% of a step, so others' bursts may meet them by chance",
                       100 * r->duty);
        return;
    }
    if (other && !follows) return;
    const char *name = ft_audit_name(q, host);
    ft_finding *f = ft_find(q, job, FT_SAY(q, "%s>job@%s", name, ft_audit_name(q, job->hosts.at[0])), FT_SEVERITY_LOW);
    ft_name_hosts(q, f, other ? other->hosts.at : &host, other ? other->hosts.count : 1);
    f->start_s = met.at[0].start_s;
    f->end_s = met.at[met.count - 1].end_s;
    f->bytes = bytes;
    f->title = FT_SAY(q, "Bursts from %s line up with job %u's collectives",
                      other ? FT_SAY(q, "job %u", other->number) : name, job->number);
    f->evidence = FT_SAY(q, "in %s, %.0f%% of its %s came during collectives, which fill %.0f%% of the time",
                         ft_counted(q, steps, "step"), 100 * share, ft_show_bytes(bytes).text, 100 * r->duty);
    f->remedy =
        "A sender that keeps the job's time can see it, and may be probing or slowing it. Give the job a queue or "
        "paths of its own, and limit the sender's rate.";
    ft_charge(q, job, met, f);
}

static bool is_tenant(const ft_inquiry *q, const ft_audit_job *job, uint32_t host) {
    double bytes = 0;
    FT_EACH (link, q->hosts[host].out) bytes += (*link)->bytes;
    return !q->hosts[host].jobs.count && !q->hosts[host].expected &&
           bytes >= MIN_STEPS * LEAST_BYTES * job->host_step_bytes;
}

/* Jobs that exchange data wait for each other. */
static bool work_together(const ft_audit_job *job, const ft_audit_job *other) {
    FT_EACH (link, job->exits)
        if ((*link)->bytes > 0 && ft_audit_place(other, (*link)->dst) != FT_NONE) return true;
    return ft_audit_place(job, other->hosts.at[0]) != FT_NONE;
}

/* What goes to the job's own hosts is left out: a data loader keeps its time too. */
void ft_check_tenant_bursts(ft_inquiry *q, const ft_audit_job *job) {
    const rhythm r = rhythm_of(q, job);
    ft_audit_numbers hosts = {0};
    for (uint32_t host = 0; host < ft_trace_host_count(q->trace); host++)
        if (is_tenant(q, job, host)) FT_PUSH(q->scratch, hosts, host);
    const double tenants = (double)(hosts.count + q->jobs.count - 1);
    const void *mark = q->scratch->last;
    FT_EACH (host, hosts) {
        visit *visits = FT_NEW(q->scratch, visit, job->steps.count);
        FT_EACH (link, q->hosts[*host].out) {
            if (ft_audit_place(job, (*link)->dst) != FT_NONE) continue;
            if ((*link)->flags & FT_COARSE_TRANSFER)
                ft_cannot_tell(q, job, "another sender is known only from counters or samples");
            FT_EACH (transfer, (*link)->sent) add_stretch(&r, ft_stretch_of(q, *transfer), visits);
        }
        judge(q, &r, visits, *host, NULL, tenants);
        ft_arena_release(q->scratch, mark);
    }
    FT_EACH (other, q->jobs) {
        if (other == job || !other->hosts.count || work_together(job, other)) continue;
        if (ft_hidden_from(q, other) & FT_SEE_TIMING || !other->steps.count)
            ft_cannot_tell(q, job, "the bursts of job %u could not be timed", other->number);
        visit *visits = FT_NEW(q->scratch, visit, job->steps.count);
        FT_EACH (stretch, other->busy) add_stretch(&r, *stretch, visits);
        judge(q, &r, visits, other->hosts.at[0], other, tenants);
        ft_arena_release(q->scratch, mark);
    }
}
