/* Steps that take one of two times, in an order that could spell a message to anyone who sees the job's rhythm. */
#include "audit/ranks.h"
#include "audit/symbols.h"

static const double LEAST_DELAY = 0.01; /* of a step */
enum { LEAST_TICKS = 8 };

/* A timeout or a pause makes a step longer by a fixed time too. */
static bool is_congestion(ft_inquiry *q, const ft_audit_job *job, const uint8_t *symbols) {
    bool *touched = FT_NEW(q->scratch, bool, job->steps.count);
    FT_EACH (link, job->inner)
        FT_EACH (row, (*link)->signs) {
            const uint32_t step = ft_audit_step_at(job, row->start_s);
            if (step != FT_NONE) touched[step] = true;
        }
    double steps[2] = {0}, hit[2] = {0};
    for (size_t i = 0; i < job->steps.count; i++) steps[symbols[i]]++, hit[symbols[i]] += touched[i];
    return hit[1] / steps[1] - hit[0] / steps[0] > 0.5;
}

/* The host that is late by much of the delay in most long steps, or FT_NONE. */
static uint32_t sender_of(ft_inquiry *q, const ft_audit_job *job, const ft_keying *k) {
    const ft_latecomer *late = ft_latecomers_of(q, job, &(size_t){0});
    size_t *times = FT_NEW(q->scratch, size_t, job->hosts.count), long_steps = 0;
    for (size_t i = 0; i < job->steps.count; i++) {
        long_steps += k->symbols[i];
        if (k->symbols[i] && late[i].place != FT_NONE && late[i].lead_s > (k->high - k->low) / 10)
            times[late[i].place]++;
    }
    for (size_t i = 0; i < job->hosts.count && job->job->parallelism->pp <= 1; i++)
        if (4 * times[i] > 3 * long_steps) return job->hosts.at[i];
    return FT_NONE;
}

void ft_check_covert_timing(ft_inquiry *q, const ft_audit_job *job) {
    const size_t count = job->steps.count;
    double *lengths_s = FT_NEW(q->scratch, double, count), mean_s = 0;
    for (size_t i = 0; i < count; i++)
        mean_s += (lengths_s[i] = job->steps.at[i].end_s - job->steps.at[i].start_s) / (double)count;
    const ft_keying k =
        ft_two_levels(lengths_s, count, fmax(LEAST_DELAY * mean_s, LEAST_TICKS * q->tick_s), q->scratch);
    if (!k.found || is_congestion(q, job, k.symbols)) return;
    const uint32_t sender = sender_of(q, job, &k);
    ft_finding *f = ft_find(q, job, NULL, FT_SEVERITY_MEDIUM);
    ft_name_hosts(q, f, &sender, sender != FT_NONE);
    f->start_s = job->steps.at[0].start_s;
    f->end_s = job->steps.at[count - 1].end_s;
    f->capacity_bits_each_s = ft_capacity_of(&k, k.low, k.high, mean_s);
    f->title = FT_SAY(q, "Job %u's step times could carry a covert channel", job->number);
    f->evidence = FT_SAY(
        q, "%zu steps take either %s or %s, %.0f deviations apart, and switch %zu times in no repeating order%s%s",
        count, ft_show_seconds(k.low).text, ft_show_seconds(k.high).text, k.separation, k.switches,
        f->host_count ? FT_SAY(q, "; %s is late in the long ones", f->hosts[0]) : "",
        q->facts ? "" : "; without packets, congestion is not ruled out");
    f->remedy =
        "Batches of two sizes would do the same. If the job has no such reason, inspect its code, and hold steps "
        "to a fixed time.";
}
