/* A rank whose bytes take one of two values from step to step, in an order that could encode a message. */
#include "audit/ranks.h"
#include "audit/symbols.h"

static const double MIN_CHANGE = 0.002; /* of what it sends in a step */

/* If the whole job switches, as with batches of two sizes, a rank receives more whenever it sends more. So the test
 * is on bytes sent minus bytes received, and the bytes sent must switch along with that difference. */
static void check_rank(ft_audit_context *ctx, const ft_audit_job *job, const ft_volumes *v, size_t rank) {
    const size_t count = job->steps.count;
    const double *sent = v->sent + rank * count, *received = v->received + rank * count;
    double *surplus = FT_NEW(ctx->scratch, double, count), sums[2] = {0}, steps[2] = {0};
    for (size_t i = 0; i < count; i++) surplus[i] = sent[i] - received[i];
    const ft_keying k = ft_two_levels(surplus, count, MIN_CHANGE * job->host_step_bytes, ctx->scratch);
    if (!k.found) return;
    for (size_t i = 0; i < count; i++) sums[k.symbols[i]] += sent[i], steps[k.symbols[i]]++;
    if (sums[1] / steps[1] - sums[0] / steps[0] < (k.high - k.low) / 2) return;
    const double period_s = job->job->period_s.value;
    ft_finding *f = ft_new_finding(ctx, job, ft_audit_name(ctx, job->hosts.at[rank]), FT_SEVERITY_MEDIUM);
    ft_name_hosts(ctx, f, &job->hosts.at[rank], 1);
    f->start_s = job->steps.at[0].start_s;
    f->end_s = job->steps.at[count - 1].end_s;
    f->capacity_bits_each_s = ft_capacity_of(&k, period_s, period_s, period_s);
    f->title = FT_SAY(ctx, "The volume that %s sends could carry a covert channel", f->hosts[0]);
    f->evidence = FT_SAY(ctx, "it sends %s more in %.0f of %zu steps, and switches %zu times in no repeating order",
                         ft_show_bytes(k.high - k.low).text, steps[1], count, k.switches);
    f->remedy = "Find the process that sends the extra bytes. Padding each step to a fixed size closes the channel.";
}

void ft_check_covert_volume(ft_audit_context *ctx, const ft_audit_job *job) {
    const ft_volumes v = ft_volumes_of(ctx, job);
    const void *mark = ctx->scratch->last;
    for (size_t rank = 0; rank < job->hosts.count; rank++) {
        check_rank(ctx, job, &v, rank);
        ft_arena_release(ctx->scratch, mark);
    }
}
