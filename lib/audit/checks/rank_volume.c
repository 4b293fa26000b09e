/* A rank that sends more or less than others in the same role, step after step.
 *
 * Stages and experts differ in the bytes that they send, but each receives about as much as it sends. So the
 * difference must also show between the rank's sent and received bytes. */
#include "audit/ranks.h"

static const double MIN_DEPARTURE = 0.03, MAX_SCATTER = 0.25 /* as a share of the departure */;
enum { MIN_STEPS = 4 };

/* The excess as a share of the role's median. It is 0 if it is small, or if the rank receives as much more. */
static double departure_at(const ft_volumes *v, size_t cell) {
    const double over = v->sent[cell] - v->usual[cell], surplus = v->sent[cell] - v->received[cell];
    const bool counts = v->usual[cell] > 0 && fabs(over) >= MIN_DEPARTURE * v->usual[cell] && surplus / over >= 0.5;
    return counts ? over / v->usual[cell] : 0;
}

/* Whether nine in ten of the other hosts in the role are near the median, or all of them where they are few. */
static bool stands_alone(const ft_audit_job *job, const ft_volumes *v, size_t rank, size_t step) {
    const size_t steps = job->steps.count, cell = rank * steps + step;
    size_t same_role = 0, outliers = 0;
    for (size_t i = 0; i < job->hosts.count; i++) {
        if (i == rank || v->role[i] != v->role[rank]) continue;
        same_role++;
        outliers +=
            fabs(v->sent[i * steps + step] - v->usual[cell]) > MAX_SCATTER * fabs(v->sent[cell] - v->usual[cell]);
    }
    return outliers <= same_role / 10;
}

static void check_rank(ft_audit_context *ctx, const ft_audit_job *job, const ft_volumes *v, size_t rank) {
    const size_t steps = job->steps.count, row = rank * steps;
    size_t first = 0, end = 0;
    for (size_t from = 0, to = 0; from < steps; from = ft_max(to, from + 1)) {
        for (to = from; to < steps && departure_at(v, row + to) * departure_at(v, row + from) > 0;) to++;
        if (to - from > end - first) first = from, end = to;
    }
    if (end - first < MIN_STEPS || !stands_alone(job, v, rank, first + 1) || !stands_alone(job, v, rank, end - 2))
        return;
    double sent = 0, usual = 0;
    for (size_t i = first; i < end; i++) sent += v->sent[row + i], usual += v->usual[row + i];
    const double count = (double)(end - first);
    ft_finding *f = ft_new_finding(ctx, job, ft_audit_name(ctx, job->hosts.at[rank]), FT_SEVERITY_MEDIUM);
    ft_name_hosts(ctx, f, &job->hosts.at[rank], 1);
    f->start_s = job->steps.at[first].start_s;
    f->end_s = job->steps.at[end - 1].end_s;
    f->bytes = fabs(sent - usual);
    f->title = FT_SAY(ctx, "%s sends %.0f%% %s than its peers in job %u", f->hosts[0], 100 * f->bytes / usual,
                      sent > usual ? "more" : "less", job->number);
    f->evidence = FT_SAY(ctx, "in steps %zu to %zu it sent %s a step, where hosts in the same role sent %s", first,
                         end - 1, ft_show_bytes(sent / count).text, ft_show_bytes(usual / count).text);
    f->remedy = "Ranks of one collective send equal bytes. Compare its code, settings and processes with the others'.";
}

void ft_check_rank_volume(ft_audit_context *ctx, const ft_audit_job *job) {
    const ft_volumes v = ft_volumes_of(ctx, job);
    size_t compared = 0;
    for (size_t rank = 0; rank < job->hosts.count; rank++) {
        if (!isnan(v.usual[rank * job->steps.count])) compared++;
        check_rank(ctx, job, &v, rank);
    }
    if (compared < job->hosts.count)
        ft_cannot_tell(ctx, job, "it takes three hosts in the same role, which leaves out %zu of %zu",
                       job->hosts.count - compared, job->hosts.count);
}
