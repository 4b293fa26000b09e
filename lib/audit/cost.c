/* Estimates the time that incidents cost a job, by comparing affected steps with unaffected ones. */
#include "audit/incidents.h"

enum { MIN_UNAFFECTED = 3, MIN_FOR_TREND = 8 };
static const double OUTLIER_DEVIATIONS = 5, MIN_SLOWDOWN = 0.01, MEDIUM_LOSS = 0.02, HEAVY_LOSS = 0.1;
static const double MIN_LOSS_S = 1e-6; /* less is rounding */

/* Student's 97.5% point, to within 2% from two degrees of freedom on. */
static double t_factor(size_t freedom) { return 1.96 + 2.37 / (double)freedom + 4.6 / (double)(freedom * freedom); }

static double length_of(const ft_step *step) { return step->end_s - step->start_s; }

/* Shares out the incidents' packets among the steps, by overlap in time. */
static double *exposure_of(ft_audit_context *ctx, const ft_audit_job *job, ft_incidents incidents) {
    double *exposure = FT_NEW(ctx->scratch, double, job->steps.count);
    FT_EACH (incident, incidents) {
        const double length_s = incident->end_s - incident->start_s;
        for (size_t i = FT_FIRST_AT_LEAST(job->steps.at, job->steps.count, end_s, incident->start_s);
             i < job->steps.count && job->steps.at[i].start_s <= incident->end_s; i++) {
            const ft_step *step = &job->steps.at[i];
            const double shared_s = ft_overlap(step->start_s, step->end_s, incident->start_s, incident->end_s);
            exposure[i] += length_s > 0 ? incident->packets * shared_s / length_s : incident->packets;
        }
    }
    return exposure;
}

/* The time for which incidents halted the job outside its steps: in a break, or after its last step. */
static double stalled_time(const ft_audit_job *job, ft_incidents incidents) {
    const double period_s = job->job->period_s.value;
    double stalled_s = 0;
    for (size_t i = 0; i < job->steps.count; i++) {
        const double from_s = job->steps.at[i].end_s;
        const double to_s = i + 1 < job->steps.count ? job->steps.at[i + 1].start_s : INFINITY;
        double longest_s = 0;
        for (size_t k = 0; to_s > from_s && k < incidents.count; k++) {
            const ft_incident *incident = &incidents.at[k];
            if (incident->halts && incident->start_s < from_s + 2 * period_s)
                longest_s = fmax(longest_s, ft_overlap(from_s, to_s, incident->start_s, incident->end_s));
        }
        stalled_s += longest_s;
    }
    return stalled_s;
}

/* A step's time without the fault. */
typedef struct {
    double usual_s, deviation_s;
    double margin_s; /* of the summed loss */
} baseline;

static baseline from_unaffected(ft_audit_context *ctx, double *unaffected_s, size_t count, size_t affected) {
    const double median_s = ft_median(unaffected_s, count);
    double *off_s = FT_NEW(ctx->scratch, double, count), sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) off_s[i] = fabs(unaffected_s[i] - median_s);
    const double limit_s = OUTLIER_DEVIATIONS * 1.4826 * ft_median(off_s, count);
    while (count > MIN_UNAFFECTED && unaffected_s[count - 1] > median_s + limit_s) count--;
    while (count > MIN_UNAFFECTED && unaffected_s[0] < median_s - limit_s) unaffected_s++, count--;
    for (size_t i = 0; i < count; i++) sum += unaffected_s[i];
    const double n = (double)count, k = (double)affected, mean_s = sum / n;
    for (size_t i = 0; i < count; i++) squares += (unaffected_s[i] - mean_s) * (unaffected_s[i] - mean_s);
    const double deviation_s = sqrt(squares / (n - 1));
    return (baseline){mean_s, deviation_s, t_factor(count - 1) * deviation_s * sqrt(k + k * k / n)};
}

/* Where every step was affected, regresses step time on the incidents' packets and extrapolates to zero packets. */
static baseline from_trend(const ft_audit_job *job, const double *exposure) {
    const size_t count = job->steps.count;
    const double n = (double)count - 1;
    double mean_exposure = 0, time_s = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = 1; i < count; i++) mean_exposure += exposure[i] / n, time_s += length_of(&job->steps.at[i]) / n;
    for (size_t i = 1; i < count; i++) {
        const double x = exposure[i] - mean_exposure, y = length_of(&job->steps.at[i]) - time_s;
        xx += x * x, xy += x * y, yy += y * y;
    }
    if (count < MIN_FOR_TREND || xx == 0) return (baseline){.usual_s = NAN};
    const double deviation_s = sqrt(fmax(0, yy - xy * xy / xx) / (n - 2));
    const baseline b = {time_s - xy / xx * mean_exposure, deviation_s,
                        t_factor(count - 3) * deviation_s / sqrt(xx) * mean_exposure * n};
    return b.usual_s > 0 && b.margin_s < n * time_s / 2 ? b : (baseline){.usual_s = NAN};
}

void ft_set_loss(const ft_audit_job *job, ft_estimate lost_s, double stalled_s, ft_finding *f) {
    double total_s = stalled_s;
    FT_EACH (step, job->steps) total_s += length_of(step);
    f->lost_s =
        (ft_estimate){lost_s.value + stalled_s, lost_s.low + stalled_s, fmin(lost_s.high + stalled_s, total_s), NULL};
    f->throughput_lost =
        (ft_estimate){f->lost_s.value / total_s, f->lost_s.low / total_s, f->lost_s.high / total_s, NULL};
    const double sure = f->throughput_lost.low;
    const ft_severity earned = sure >= HEAVY_LOSS ? FT_SEVERITY_HIGH : sure >= MEDIUM_LOSS ? FT_SEVERITY_MEDIUM : 0;
    if (earned > f->severity) f->severity = earned;
}

static void set_cost_unknown(ft_finding *f, const char *reason) {
    f->lost_s.reason = f->throughput_lost.reason = reason;
}

void ft_estimate_cost(ft_audit_context *ctx, const ft_audit_job *job, ft_incidents incidents, ft_finding *f) {
    if (!job || job->steps.count == 0) {
        set_cost_unknown(f, job ? "the job shows no steps" : "it touched no job that the capture shows");
        return;
    }
    const size_t count = job->steps.count;
    const double *exposure = exposure_of(ctx, job, incidents), stalled_s = stalled_time(job, incidents);
    double *unaffected_s = FT_NEW(ctx->scratch, double, count), lost_s = 0;
    size_t unaffected = 0, affected = 0;
    for (size_t i = 0; i < count; i++) affected += exposure[i] > 0;
    if (affected == 0 && stalled_s == 0) {
        set_cost_unknown(f, "it fell outside the job's steps");
        return;
    }
    for (size_t i = 1; i < count; i++) /* the start of the first step is a guess */
        if (exposure[i] == 0) unaffected_s[unaffected++] = length_of(&job->steps.at[i]);
    const bool by_trend = unaffected < MIN_UNAFFECTED;
    const baseline b = by_trend ? from_trend(job, exposure) : from_unaffected(ctx, unaffected_s, unaffected, affected);
    if (isnan(b.usual_s)) {
        set_cost_unknown(f, "it touched nearly every step alike, so none shows the pace without it");
        return;
    }
    size_t *slowed = FT_NEW(ctx->arena, size_t, count - unaffected);
    for (size_t i = 0; i < count; i++) {
        const double extra_s = length_of(&job->steps.at[i]) - b.usual_s;
        if (i ? exposure[i] > 0 || by_trend : exposure[0] > 0 && extra_s > 0) lost_s += extra_s;
        if (exposure[i] > 0 && extra_s > fmax(2 * b.deviation_s, MIN_SLOWDOWN * b.usual_s))
            slowed[f->slowed_step_count++] = i;
    }
    if (lost_s < MIN_LOSS_S && stalled_s == 0) {
        f->slowed_step_count = 0;
        set_cost_unknown(f,
                         b.margin_s < MIN_LOSS_S
                             ? "the steps that it touched took no longer than the others"
                             : FT_SAY(ctx,
                                      "the steps that it touched took no longer than the others, whose scatter would "
                                      "hide a loss of %s",
                                      ft_show_seconds(b.margin_s).text));
        return;
    }
    f->slowed_steps = slowed;
    ft_set_loss(job, (ft_estimate){fmax(0, lost_s), fmax(0, lost_s - b.margin_s), fmax(0, lost_s) + b.margin_s, NULL},
                stalled_s, f);
}
