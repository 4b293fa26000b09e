#include "audit/ranks.h"

#include "base/sets.h"

/* Adds each transfer of a link to its step, in two rows. */
static void sum_link(const ft_inquiry *q, const ft_audit_job *job, const ft_audit_link *link, double *a, double *b) {
    size_t step = 0;
    FT_EACH (transfer, link->sent) {
        const ft_stretch s = ft_stretch_of(q, *transfer);
        while (step < job->steps.count && job->steps.at[step].end_s + 1e-10 < s.start_s) step++;
        if (step == job->steps.count) return;
        if (s.start_s >= job->steps.at[step].start_s && ft_is_data(q, *transfer))
            a[step] += s.bytes, b[step] += s.bytes;
    }
}

static void find_usual(ft_inquiry *q, const ft_audit_job *job, ft_volumes v) {
    const size_t hosts = job->hosts.count, steps = job->steps.count;
    ft_ranked *order = FT_NEW(q->scratch, ft_ranked, hosts);
    double *column = FT_NEW(q->scratch, double, hosts);
    for (uint32_t i = 0; i < hosts; i++) order[i] = (ft_ranked){v.kind[i], i};
    ft_rank(order, hosts);
    for (size_t first = 0, end = 1; end <= hosts; end++) {
        if (end < hosts && order[end].key == order[first].key) continue;
        for (size_t step = 0; step < steps; step++) {
            for (size_t i = first; i < end; i++) column[i - first] = v.sent[order[i].index * steps + step];
            const double usual = end - first >= 3 ? ft_median(column, end - first) : NAN;
            for (size_t i = first; i < end; i++) v.usual[order[i].index * steps + step] = usual;
        }
        first = end;
    }
}

/* A link counts toward a host's kind if its sender's heaviest is at most four times as heavy. */
ft_volumes ft_volumes_of(ft_inquiry *q, const ft_audit_job *job) {
    const size_t hosts = job->hosts.count, steps = job->steps.count, cells = hosts * steps;
    const ft_volumes v = {FT_NEW(q->scratch, double, cells), FT_NEW(q->scratch, double, cells),
                          FT_NEW(q->scratch, double, cells), FT_NEW(q->scratch, uint32_t, hosts)};
    double *heaviest = FT_NEW(q->scratch, double, hosts);
    FT_EACH (link, job->inner) {
        const size_t src = ft_audit_place(job, (*link)->src), dst = ft_audit_place(job, (*link)->dst);
        sum_link(q, job, *link, v.sent + src * steps, v.received + dst * steps);
        heaviest[src] = fmax(heaviest[src], (*link)->bytes);
    }
    FT_EACH (link, job->inner) {
        const size_t src = ft_audit_place(job, (*link)->src), dst = ft_audit_place(job, (*link)->dst);
        if (4 * (*link)->bytes > heaviest[src]) v.kind[src] += 1 << 16, v.kind[dst]++;
    }
    find_usual(q, job, v);
    return v;
}

static ft_latecomer last_of(const double *times_s, size_t count) {
    size_t last = 0;
    double second_s = -INFINITY;
    for (size_t i = 1; i < count; i++) {
        second_s = fmax(second_s, fmin(times_s[i], times_s[last]));
        if (times_s[i] > times_s[last]) last = i;
    }
    const double lead_s = times_s[last] - second_s;
    return isfinite(lead_s) ? (ft_latecomer){(uint32_t)last, lead_s} : (ft_latecomer){FT_NONE, 0};
}

/* The NICs of a late node are late together, and none would lead. So only those joined to the first host are timed. */
static const bool *first_rail(ft_inquiry *q, const ft_audit_job *job) {
    const ft_sets rails = ft_sets_new(job->hosts.count, q->scratch);
    FT_EACH (link, job->inner)
        if ((*link)->bytes > 0)
            ft_sets_join(rails, ft_audit_place(job, (*link)->src), ft_audit_place(job, (*link)->dst));
    bool *on_rail = FT_NEW(q->scratch, bool, job->hosts.count);
    for (size_t i = 0; i < job->hosts.count; i++) on_rail[i] = ft_sets_find(rails, i) == 0;
    return on_rail;
}

/* Where a receiver must ask for data, a late host holds up the one before it too, and only it neither sends nor
 * receives. Over plain sockets it receives all the same, and is the one that does not send. */
const ft_latecomer *ft_latecomers_of(ft_inquiry *q, const ft_audit_job *job, size_t *rivals) {
    const size_t hosts = job->hosts.count, steps = job->steps.count;
    double *sent_s = FT_NEW(q->scratch, double, hosts *steps), *active_s = FT_NEW(q->scratch, double, hosts *steps);
    const bool *on_rail = first_rail(q, job);
    *rivals = 0;
    for (size_t i = 0; i < hosts; i++) *rivals += on_rail[i];
    for (size_t i = 0; i < hosts * steps; i++) sent_s[i] = active_s[i] = on_rail[i % hosts] ? INFINITY : -INFINITY;
    FT_EACH (link, job->inner) {
        const size_t src = ft_audit_place(job, (*link)->src), dst = ft_audit_place(job, (*link)->dst);
        for (size_t i = 0; on_rail[src] && (*link)->bytes > 0 && i < steps; i++) {
            const ft_step *step = &job->steps.at[i];
            const ft_audit_numbers sent = ft_sent_between(q, *link, step->start_s + 1e-9, step->end_s);
            FT_EACH (transfer, sent) {
                if (!ft_is_data(q, *transfer)) continue;
                const double time_s = ft_stretch_of(q, *transfer).start_s;
                sent_s[i * hosts + src] = fmin(sent_s[i * hosts + src], time_s);
                active_s[i * hosts + src] = fmin(active_s[i * hosts + src], time_s);
                active_s[i * hosts + dst] = fmin(active_s[i * hosts + dst], time_s);
                break;
            }
        }
    }
    ft_latecomer *late = FT_NEW(q->scratch, ft_latecomer, steps);
    for (size_t i = 0; i < steps; i++) {
        const ft_latecomer by_any = last_of(active_s + i * hosts, hosts),
                           by_sending = last_of(sent_s + i * hosts, hosts);
        late[i] = by_any.lead_s > by_sending.lead_s ? by_any : by_sending;
    }
    return late;
}
