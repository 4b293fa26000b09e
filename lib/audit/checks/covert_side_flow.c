/* A flow out of a job whose bursts are keyed: on or off in slots of one length, or after gaps of two lengths. */
#include "audit/peers.h"
#include "audit/symbols.h"

static const double FINEST_GAP_S = 2e-4, LEAST_DIFFERENCE = 0.1; /* of two gaps, against their mean */
enum { LEAST_TICKS = 8, MIN_STEPS = 3, COARSER = 3 };

/* Whatever a job does in some steps and not in others lies on the grid of its steps. */
static bool keeps_step(const ft_audit_job *job, double pitch_s) {
    const double steps = pitch_s / job->job->period_s.value;
    return round(steps) >= 1 && fabs(steps - round(steps)) < 0.05;
}

static ft_finding *report(ft_inquiry *q, const ft_audit_job *job, const ft_audit_link *link, ft_stretches bursts) {
    const char *src = ft_audit_name(q, link->src), *dst = ft_audit_name(q, link->dst);
    ft_finding *f = ft_find(q, job, FT_SAY(q, "%s>%s", src, dst), FT_SEVERITY_MEDIUM);
    ft_name_hosts(q, f, &link->src, 1);
    f->links = ft_name_links(q, (ft_audit_links){&link, 1});
    f->link_count = 1;
    f->start_s = bursts.at[0].start_s;
    f->end_s = bursts.at[bursts.count - 1].end_s;
    f->title = FT_SAY(q, "The timing of a flow from %s to %s could carry a covert channel", src, dst);
    f->remedy = "A timer that sends only when it has news would do the same. Find the process; if the flow is needed, "
                "pass it through a relay that sends on a fixed schedule.";
    return f;
}

static bool check_bursts(ft_inquiry *q, const ft_audit_job *job, const ft_audit_link *link, ft_stretches bursts,
                         double gap_s) {
    const size_t count = bursts.count - 1;
    const double mean_s = (bursts.at[count].start_s - bursts.at[0].start_s) / (double)count;
    const double least_s = fmax(gap_s, LEAST_TICKS * q->tick_s);
    double *apart_s = FT_NEW(q->scratch, double, count);
    for (size_t i = 0; i < count; i++) apart_s[i] = bursts.at[i + 1].start_s - bursts.at[i].start_s;
    ft_keying k = ft_two_levels(apart_s, count, fmax(least_s, LEAST_DIFFERENCE * mean_s), q->scratch);
    if (k.found && !keeps_step(job, k.low) && !keeps_step(job, k.high) && !keeps_step(job, k.low + k.high)) {
        ft_finding *f = report(q, job, link, bursts);
        f->capacity_bits_each_s = ft_capacity_of(&k, k.low, k.high, mean_s);
        f->evidence = FT_SAY(q, "%s come either %s or %s apart, in no repeating order",
                             ft_counted(q, (double)bursts.count, "burst"), ft_show_seconds(k.low).text,
                             ft_show_seconds(k.high).text);
        return true;
    }
    k = ft_on_a_grid(apart_s, count, least_s, q->scratch);
    if (!k.found || keeps_step(job, k.low)) return false;
    ft_finding *f = report(q, job, link, bursts);
    f->capacity_bits_each_s = (ft_estimate){1 / k.low, fmin(0.98 / k.low, k.bits / mean_s), 1.02 / k.low, NULL};
    f->evidence = FT_SAY(q, "%s are switched on and off in slots of %s, in no repeating order",
                         ft_counted(q, (double)bursts.count, "burst"), ft_show_seconds(k.low).text);
    return true;
}

/* What counts as one burst is not known, so ever longer gaps are closed. A single write, whose packets follow the
 * ticks of a pacer, does not last for several steps. */
static void check_link(ft_inquiry *q, const ft_audit_job *job, const ft_audit_link *link) {
    const ft_audit_numbers sent = ft_sent_between(q, link, job->start_s, job->end_s);
    ft_stretches bursts = {0};
    double gap_s = FINEST_GAP_S;
    FT_EACH (transfer, sent) ft_stretches_add(&bursts, ft_stretch_of(q, *transfer), gap_s, q->scratch);
    while (bursts.count > FT_MIN_SYMBOLS &&
           bursts.at[bursts.count - 1].start_s - bursts.at[0].start_s >= MIN_STEPS * job->job->period_s.value &&
           !check_bursts(q, job, link, bursts, gap_s)) {
        const ft_stretches finer = bursts;
        bursts = (ft_stretches){0};
        gap_s *= COARSER;
        FT_EACH (burst, finer) ft_stretches_add(&bursts, *burst, gap_s, q->scratch);
    }
}

void ft_check_covert_side_flow(ft_inquiry *q, const ft_audit_job *job) {
    const ft_peers peers = ft_peers_of(q, job);
    const void *mark = q->scratch->last;
    FT_EACH (peer, peers)
        FT_EACH (link, peer->to) {
            if ((*link)->flags & FT_COARSE_TRANSFER)
                ft_cannot_tell(q, job, "a flow out of the job is known only from counters or samples");
            else
                check_link(q, job, *link);
            ft_arena_release(q->scratch, mark);
        }
}
