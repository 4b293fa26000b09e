/* Steps that take one of two times, in an order that could encode a message for anyone who sees the job's traffic. */
#include "audit/ranks.h"
#include "audit/symbols.h"

static const double MIN_DELAY = 0.01; /* of a step */
enum { MIN_QUANTA = 8 };

/* A timeout or a pause makes a step longer by a fixed time too. */
static bool is_congestion(ft_audit_context *ctx, const ft_audit_job *job, const uint8_t *symbols) {
    bool *affected = FT_NEW(ctx->scratch, bool, job->steps.count);
    FT_EACH (link, job->inner)
        FT_EACH (row, (*link)->signs) {
            const uint32_t step = ft_audit_step_at(job, row->start_s);
            if (step != FT_NONE) affected[step] = true;
        }
    double steps[2] = {0}, hit[2] = {0};
    for (size_t i = 0; i < job->steps.count; i++) steps[symbols[i]]++, hit[symbols[i]] += affected[i];
    return hit[1] / steps[1] - hit[0] / steps[0] > 0.5;
}

/* The host that is late by much of the delay in most long steps, or FT_NONE. */
static uint32_t sender_of(ft_audit_context *ctx, const ft_audit_job *job, const ft_keying *k) {
    const ft_last_arrival *late = ft_last_arrivals_of(ctx, job, &(size_t){0});
    size_t *times = FT_NEW(ctx->scratch, size_t, job->hosts.count), long_steps = 0;
    for (size_t i = 0; i < job->steps.count; i++) {
        long_steps += k->symbols[i];
        if (k->symbols[i] && late[i].rank != FT_NONE && late[i].lead_s > (k->high - k->low) / 10) times[late[i].rank]++;
    }
    for (size_t i = 0; i < job->hosts.count && job->job->parallelism->pp <= 1; i++)
        if (4 * times[i] > 3 * long_steps) return job->hosts.at[i];
    return FT_NONE;
}

void ft_check_covert_timing(ft_audit_context *ctx, const ft_audit_job *job) {
    const size_t count = job->steps.count;
    double *lengths_s = FT_NEW(ctx->scratch, double, count), mean_s = 0;
    for (size_t i = 0; i < count; i++)
        mean_s += (lengths_s[i] = job->steps.at[i].end_s - job->steps.at[i].start_s) / (double)count;
    const ft_keying k =
        ft_two_levels(lengths_s, count, fmax(MIN_DELAY * mean_s, MIN_QUANTA * ctx->quantum_s), ctx->scratch);
    if (!k.found || is_congestion(ctx, job, k.symbols)) return;
    const uint32_t sender = sender_of(ctx, job, &k);
    ft_finding *f = ft_new_finding(ctx, job, NULL, FT_SEVERITY_MEDIUM);
    ft_name_hosts(ctx, f, &sender, sender != FT_NONE);
    f->start_s = job->steps.at[0].start_s;
    f->end_s = job->steps.at[count - 1].end_s;
    f->capacity_bits_each_s = ft_capacity_of(&k, k.low, k.high, mean_s);
    f->title = FT_SAY(ctx, "Job %u's step times could carry a covert channel", job->number);
    f->evidence = FT_SAY(
        ctx, "%zu steps take either %s or %s, %.0f deviations apart, and switch %zu times in no repeating order%s%s",
        count, ft_show_seconds(k.low).text, ft_show_seconds(k.high).text, k.separation, k.switches,
        f->host_count ? FT_SAY(ctx, "; %s is late in the long ones", f->hosts[0]) : "",
        ctx->facts ? "" : "; without packets, congestion is not ruled out");
    f->remedy =
        "Batches of two sizes would do the same. If the job has no such reason, inspect its code, and hold steps "
        "to a fixed time.";
}
