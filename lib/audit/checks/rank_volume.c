/* A rank that sends more or less than its equals, step after step.
 *
 * Stages and experts differ in what they send, but each receives about as much. So the difference must also show
 * between what the rank sends and what it receives. */
#include "audit/ranks.h"

static const double LEAST_DEPARTURE = 0.03, MAX_SCATTER = 0.25 /* of the departure, among its equals */;
enum { MIN_STEPS = 4 };

/* As a share of what its equals send; 0 if it is too small, or comes back. */
static double departure_at(const ft_volumes *v, size_t cell) {
    const double over = v->sent[cell] - v->usual[cell], surplus = v->sent[cell] - v->received[cell];
    const bool counts = v->usual[cell] > 0 && fabs(over) >= LEAST_DEPARTURE * v->usual[cell] && surplus / over >= 0.5;
    return counts ? over / v->usual[cell] : 0;
}

/* Nine in ten of the others agree, or all of them where they are few. */
static bool stands_alone(const ft_audit_job *job, const ft_volumes *v, size_t place, size_t step) {
    const size_t steps = job->steps.count, cell = place * steps + step;
    size_t equals = 0, strays = 0;
    for (size_t i = 0; i < job->hosts.count; i++) {
        if (i == place || v->kind[i] != v->kind[place]) continue;
        equals++;
        strays += fabs(v->sent[i * steps + step] - v->usual[cell]) > MAX_SCATTER * fabs(v->sent[cell] - v->usual[cell]);
    }
    return strays <= equals / 10;
}

static void check_rank(ft_inquiry *q, const ft_audit_job *job, const ft_volumes *v, size_t place) {
    const size_t steps = job->steps.count, row = place * steps;
    size_t first = 0, end = 0;
    for (size_t from = 0, to = 0; from < steps; from = ft_max(to, from + 1)) {
        for (to = from; to < steps && departure_at(v, row + to) * departure_at(v, row + from) > 0;) to++;
        if (to - from > end - first) first = from, end = to;
    }
    if (end - first < MIN_STEPS || !stands_alone(job, v, place, first + 1) || !stands_alone(job, v, place, end - 2))
        return;
    double sent = 0, usual = 0;
    for (size_t i = first; i < end; i++) sent += v->sent[row + i], usual += v->usual[row + i];
    const double count = (double)(end - first);
    ft_finding *f = ft_find(q, job, ft_audit_name(q, job->hosts.at[place]), FT_SEVERITY_MEDIUM);
    ft_name_hosts(q, f, &job->hosts.at[place], 1);
    f->start_s = job->steps.at[first].start_s;
    f->end_s = job->steps.at[end - 1].end_s;
    f->bytes = fabs(sent - usual);
    f->title = FT_SAY(q, "%s sends %.0f%% %s than its peers in job %u", f->hosts[0], 100 * f->bytes / usual,
                      sent > usual ? "more" : "less", job->number);
    f->evidence = FT_SAY(q, "in steps %zu to %zu it sent %s a step, where hosts in the same role sent %s", first,
                         end - 1, ft_show_bytes(sent / count).text, ft_show_bytes(usual / count).text);
    f->remedy = "Ranks of one collective send equal bytes. Compare its code, settings and processes with the others'.";
}

void ft_check_rank_volume(ft_inquiry *q, const ft_audit_job *job) {
    const ft_volumes v = ft_volumes_of(q, job);
    size_t compared = 0;
    for (size_t place = 0; place < job->hosts.count; place++) {
        if (!isnan(v.usual[place * job->steps.count])) compared++;
        check_rank(q, job, &v, place);
    }
    if (compared < job->hosts.count)
        ft_cannot_tell(q, job, "it takes three hosts in the same role, which leaves out %zu of %zu",
                       job->hosts.count - compared, job->hosts.count);
}
