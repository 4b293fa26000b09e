#include "audit/ranks.h"

#include "base/sets.h"

/* Adds the link's bytes in each step to the rows `a` and `b`. */
static void sum_link(const ft_audit_context *ctx, const ft_audit_job *job, const ft_audit_link *link, double *a,
                     double *b) {
    size_t step = 0;
    FT_EACH (transfer, link->sent) {
        const ft_traffic_span s = ft_transfer_span(ctx, *transfer);
        while (step < job->steps.count && job->steps.at[step].end_s + 1e-10 < s.start_s) step++;
        if (step == job->steps.count) return;
        if (s.start_s >= job->steps.at[step].start_s && ft_is_data(ctx, *transfer))
            a[step] += s.bytes, b[step] += s.bytes;
    }
}

static void find_usual(ft_audit_context *ctx, const ft_audit_job *job, ft_volumes v) {
    const size_t hosts = job->hosts.count, steps = job->steps.count;
    ft_ranked *order = FT_NEW(ctx->scratch, ft_ranked, hosts);
    double *column = FT_NEW(ctx->scratch, double, hosts);
    for (uint32_t i = 0; i < hosts; i++) order[i] = (ft_ranked){v.role[i], i};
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

/* A link counts toward a host's role if it carries more than a quarter as much as its sender's heaviest link. */
ft_volumes ft_volumes_of(ft_audit_context *ctx, const ft_audit_job *job) {
    const size_t hosts = job->hosts.count, steps = job->steps.count, cells = hosts * steps;
    const ft_volumes v = {FT_NEW(ctx->scratch, double, cells), FT_NEW(ctx->scratch, double, cells),
                          FT_NEW(ctx->scratch, double, cells), FT_NEW(ctx->scratch, uint32_t, hosts)};
    double *heaviest = FT_NEW(ctx->scratch, double, hosts);
    FT_EACH (link, job->inner) {
        const size_t src = ft_audit_rank(job, (*link)->src), dst = ft_audit_rank(job, (*link)->dst);
        sum_link(ctx, job, *link, v.sent + src * steps, v.received + dst * steps);
        heaviest[src] = fmax(heaviest[src], (*link)->bytes);
    }
    FT_EACH (link, job->inner) {
        const size_t src = ft_audit_rank(job, (*link)->src), dst = ft_audit_rank(job, (*link)->dst);
        if (4 * (*link)->bytes > heaviest[src]) v.role[src] += 1 << 16, v.role[dst]++;
    }
    find_usual(ctx, job, v);
    return v;
}

static ft_last_arrival last_of(const double *times_s, size_t count) {
    size_t last = 0;
    double second_s = -INFINITY;
    for (size_t i = 1; i < count; i++) {
        second_s = fmax(second_s, fmin(times_s[i], times_s[last]));
        if (times_s[i] > times_s[last]) last = i;
    }
    const double lead_s = times_s[last] - second_s;
    return isfinite(lead_s) ? (ft_last_arrival){(uint32_t)last, lead_s} : (ft_last_arrival){FT_NONE, 0};
}

/* All NICs of a late node are late together, so no single one would be last. Therefore only the hosts on the first
 * host's rail are timed. */
static const bool *first_rail(ft_audit_context *ctx, const ft_audit_job *job) {
    const ft_sets rails = ft_sets_new(job->hosts.count, ctx->scratch);
    FT_EACH (link, job->inner)
        if ((*link)->bytes > 0) ft_sets_join(rails, ft_audit_rank(job, (*link)->src), ft_audit_rank(job, (*link)->dst));
    bool *on_rail = FT_NEW(ctx->scratch, bool, job->hosts.count);
    for (size_t i = 0; i < job->hosts.count; i++) on_rail[i] = ft_sets_find(rails, i) == 0;
    return on_rail;
}

/* Where receivers must ask for data, a late host also holds up its predecessor, and is the only host that neither
 * sends nor receives. Over plain sockets a late host still receives, and is the one that does not send. */
const ft_last_arrival *ft_last_arrivals_of(ft_audit_context *ctx, const ft_audit_job *job, size_t *timed_hosts) {
    const size_t hosts = job->hosts.count, steps = job->steps.count;
    double *sent_s = FT_NEW(ctx->scratch, double, hosts *steps), *active_s = FT_NEW(ctx->scratch, double, hosts *steps);
    const bool *on_rail = first_rail(ctx, job);
    *timed_hosts = 0;
    for (size_t i = 0; i < hosts; i++) *timed_hosts += on_rail[i];
    for (size_t i = 0; i < hosts * steps; i++) sent_s[i] = active_s[i] = on_rail[i % hosts] ? INFINITY : -INFINITY;
    FT_EACH (link, job->inner) {
        const size_t src = ft_audit_rank(job, (*link)->src), dst = ft_audit_rank(job, (*link)->dst);
        for (size_t i = 0; on_rail[src] && (*link)->bytes > 0 && i < steps; i++) {
            const ft_step *step = &job->steps.at[i];
            const ft_audit_numbers sent = ft_sent_between(ctx, *link, step->start_s + 1e-9, step->end_s);
            FT_EACH (transfer, sent) {
                if (!ft_is_data(ctx, *transfer)) continue;
                const double time_s = ft_transfer_span(ctx, *transfer).start_s;
                sent_s[i * hosts + src] = fmin(sent_s[i * hosts + src], time_s);
                active_s[i * hosts + src] = fmin(active_s[i * hosts + src], time_s);
                active_s[i * hosts + dst] = fmin(active_s[i * hosts + dst], time_s);
                break;
            }
        }
    }
    ft_last_arrival *late = FT_NEW(ctx->scratch, ft_last_arrival, steps);
    for (size_t i = 0; i < steps; i++) {
        const ft_last_arrival by_any = last_of(active_s + i * hosts, hosts),
                              by_sending = last_of(sent_s + i * hosts, hosts);
        late[i] = by_any.lead_s > by_sending.lead_s ? by_any : by_sending;
    }
    return late;
}
