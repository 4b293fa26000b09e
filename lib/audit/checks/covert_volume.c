/* A rank whose bytes take one of two values from step to step, in an order that could spell a message. */
#include "audit/ranks.h"
#include "audit/symbols.h"

static const double LEAST_STEP = 0.002; /* of what it sends in a step */

/* If the whole job switches, as it does with batches of two sizes, a rank receives more whenever it sends more. So the
 * series is what it sends beyond what it receives, and its own sending must switch with that. */
static void check_rank(ft_inquiry *q, const ft_audit_job *job, const ft_volumes *v, size_t place) {
    const size_t count = job->steps.count;
    const double *sent = v->sent + place * count, *received = v->received + place * count;
    double *surplus = FT_NEW(q->scratch, double, count), sums[2] = {0}, steps[2] = {0};
    for (size_t i = 0; i < count; i++) surplus[i] = sent[i] - received[i];
    const ft_keying k = ft_two_levels(surplus, count, LEAST_STEP * job->host_step_bytes, q->scratch);
    if (!k.found) return;
    for (size_t i = 0; i < count; i++) sums[k.symbols[i]] += sent[i], steps[k.symbols[i]]++;
    if (sums[1] / steps[1] - sums[0] / steps[0] < (k.high - k.low) / 2) return;
    const double period_s = job->job->period_s.value;
    ft_finding *f = ft_find(q, job, ft_audit_name(q, job->hosts.at[place]), FT_SEVERITY_MEDIUM);
    ft_name_hosts(q, f, &job->hosts.at[place], 1);
    f->start_s = job->steps.at[0].start_s;
    f->end_s = job->steps.at[count - 1].end_s;
    f->capacity_bits_each_s = ft_capacity_of(&k, period_s, period_s, period_s);
    f->title = FT_SAY(q, "The volume that %s sends could carry a covert channel", f->hosts[0]);
    f->evidence = FT_SAY(q, "it sends %s more in %.0f of %zu steps, and switches %zu times in no repeating order",
                         ft_show_bytes(k.high - k.low).text, steps[1], count, k.switches);
    f->remedy = "Find the process that sends the extra bytes. Padding each step to a fixed size closes the channel.";
}

void ft_check_covert_volume(ft_inquiry *q, const ft_audit_job *job) {
    const ft_volumes v = ft_volumes_of(q, job);
    const void *mark = q->scratch->last;
    for (size_t place = 0; place < job->hosts.count; place++) {
        check_rank(q, job, &v, place);
        ft_arena_release(q->scratch, mark);
    }
}
