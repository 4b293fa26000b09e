/* A flow out of a job whose bursts are keyed: on or off in slots of one length, or after gaps of two lengths. */
#include "audit/peers.h"
#include "audit/symbols.h"

static const double MIN_GAP_S = 2e-4, MIN_DIFFERENCE = 0.1; /* of two gaps, against their mean */
enum { MIN_QUANTA = 8, MIN_STEPS = 3, COARSER = 3 };

/* Whether the slot is a whole number of steps. Traffic that a job sends in only some steps falls on such a grid. */
static bool is_whole_steps(const ft_audit_job *job, double slot_s) {
    const double steps = slot_s / job->job->period_s.value;
    return round(steps) >= 1 && fabs(steps - round(steps)) < 0.05;
}

static ft_finding *report(ft_audit_context *ctx, const ft_audit_job *job, const ft_audit_link *link,
                          ft_traffic_spans bursts) {
    const char *src = ft_audit_name(ctx, link->src), *dst = ft_audit_name(ctx, link->dst);
    ft_finding *f = ft_new_finding(ctx, job, FT_SAY(ctx, "%s>%s", src, dst), FT_SEVERITY_MEDIUM);
    ft_name_hosts(ctx, f, &link->src, 1);
    f->links = ft_name_links(ctx, (ft_audit_links){&link, 1});
    f->link_count = 1;
    f->start_s = bursts.at[0].start_s;
    f->end_s = bursts.at[bursts.count - 1].end_s;
    f->title = FT_SAY(ctx, "The timing of a flow from %s to %s could carry a covert channel", src, dst);
    f->remedy = "A timer that sends only when it has news would do the same. Find the process; if the flow is needed, "
                "pass it through a relay that sends on a fixed schedule.";
    return f;
}

static bool check_bursts(ft_audit_context *ctx, const ft_audit_job *job, const ft_audit_link *link,
                         ft_traffic_spans bursts, double gap_s) {
    const size_t count = bursts.count - 1;
    const double mean_s = (bursts.at[count].start_s - bursts.at[0].start_s) / (double)count;
    const double least_s = fmax(gap_s, MIN_QUANTA * ctx->quantum_s);
    double *apart_s = FT_NEW(ctx->scratch, double, count);
    for (size_t i = 0; i < count; i++) apart_s[i] = bursts.at[i + 1].start_s - bursts.at[i].start_s;
    ft_keying k = ft_two_levels(apart_s, count, fmax(least_s, MIN_DIFFERENCE * mean_s), ctx->scratch);
    if (k.found && !is_whole_steps(job, k.low) && !is_whole_steps(job, k.high) &&
        !is_whole_steps(job, k.low + k.high)) {
        ft_finding *f = report(ctx, job, link, bursts);
        f->capacity_bits_each_s = ft_capacity_of(&k, k.low, k.high, mean_s);
        f->evidence = FT_SAY(ctx, "%s come either %s or %s apart, in no repeating order",
                             ft_counted(ctx, (double)bursts.count, "burst"), ft_show_seconds(k.low).text,
                             ft_show_seconds(k.high).text);
        return true;
    }
    k = ft_on_a_grid(apart_s, count, least_s, ctx->scratch);
    if (!k.found || is_whole_steps(job, k.low)) return false;
    ft_finding *f = report(ctx, job, link, bursts);
    f->capacity_bits_each_s = (ft_estimate){1 / k.low, fmin(0.98 / k.low, k.bits / mean_s), 1.02 / k.low, NULL};
    f->evidence = FT_SAY(ctx, "%s are switched on and off in slots of %s, in no repeating order",
                         ft_counted(ctx, (double)bursts.count, "burst"), ft_show_seconds(k.low).text);
    return true;
}

/* The size of a burst is not known, so transfers are merged across ever longer gaps. Bursts must span several steps,
 * which rules out a single paced write. */
static void check_link(ft_audit_context *ctx, const ft_audit_job *job, const ft_audit_link *link) {
    const ft_audit_numbers sent = ft_sent_between(ctx, link, job->start_s, job->end_s);
    ft_traffic_spans bursts = {0};
    double gap_s = MIN_GAP_S;
    FT_EACH (transfer, sent) ft_append_span(&bursts, ft_transfer_span(ctx, *transfer), gap_s, ctx->scratch);
    while (bursts.count > FT_MIN_SYMBOLS &&
           bursts.at[bursts.count - 1].start_s - bursts.at[0].start_s >= MIN_STEPS * job->job->period_s.value &&
           !check_bursts(ctx, job, link, bursts, gap_s)) {
        const ft_traffic_spans finer = bursts;
        bursts = (ft_traffic_spans){0};
        gap_s *= COARSER;
        FT_EACH (burst, finer) ft_append_span(&bursts, *burst, gap_s, ctx->scratch);
    }
}

void ft_check_covert_side_flow(ft_audit_context *ctx, const ft_audit_job *job) {
    const ft_peers peers = ft_peers_of(ctx, job);
    const void *mark = ctx->scratch->last;
    FT_EACH (peer, peers)
        FT_EACH (link, peer->to) {
            if ((*link)->flags & FT_COARSE_TRANSFER)
                ft_cannot_tell(ctx, job, "a flow out of the job is known only from counters or samples");
            else
                check_link(ctx, job, *link);
            ft_arena_release(ctx->scratch, mark);
        }
}
