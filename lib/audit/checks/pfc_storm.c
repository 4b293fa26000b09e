#include "audit/incidents.h"

/* A switch's pause frames do not say whose traffic they stop, so they go to the heaviest job of the time. */
static const ft_audit_job *victim_of(const ft_audit_context *ctx, const ft_pause_sender *sender, double time_s) {
    if (sender->host != FT_NONE) return ft_audit_job_at(ctx, sender->host, time_s);
    FT_EACH (job, ctx->jobs)
        if (job->start_s <= time_s && time_s <= job->end_s) return job;
    return NULL;
}

static const char *priorities_of(ft_audit_context *ctx, const ft_pause_sender *sender) {
    unsigned paused = 0;
    FT_EACH (row, sender->signs) paused |= row->signs->priorities;
    if (paused == UINT8_MAX) return "the whole link";
    const char *list = paused & (paused - 1) ? "priorities" : "priority", *between = " ";
    for (; paused; paused &= paused - 1, between = ", ")
        list = ft_arena_print(ctx->scratch, "%s%s%d", list, between, __builtin_ctz(paused));
    return list;
}

void ft_check_pfc_storm(ft_audit_context *ctx, const ft_audit_job *job) {
    const ft_totals *totals = ft_trace_totals(ctx->trace);
    if (!ctx->pause_senders.count)
        ft_cannot_tell(ctx, NULL, "no pause frame was seen, but ports consume them and few mirrors copy them");
    if (ft_audit_seconds(ctx, totals->end_ns) < FT_MIN_STORM_S)
        ft_cannot_tell(ctx, NULL, "a storm lasts %s, and the capture is shorter", ft_show_seconds(FT_MIN_STORM_S).text);
    FT_EACH (sender, ctx->pause_senders) {
        const ft_incidents storms = ft_storms_of(ctx, sender);
        if (!storms.count) continue;
        job = victim_of(ctx, sender, storms.at[0].start_s);
        ft_finding *f = ft_new_finding(ctx, job, sender->name, FT_SEVERITY_HIGH);
        double paused_s = 0;
        f->packets = 0;
        FT_EACH (storm, storms) paused_s += storm->end_s - storm->start_s, f->packets += storm->packets;
        if (sender->host != FT_NONE) ft_name_hosts(ctx, f, &sender->host, 1);
        f->start_s = storms.at[0].start_s;
        f->end_s = storms.at[storms.count - 1].end_s;
        f->title = FT_SAY(ctx, "%s sent a storm of pause frames", sender->name);
        f->evidence =
            FT_SAY(ctx, "%s held %s for %s, in %s", ft_counted(ctx, f->packets, "frame"), priorities_of(ctx, sender),
                   ft_show_seconds(paused_s).text, ft_counted(ctx, (double)storms.count, "storm"));
        f->remedy = "Turn on the PFC watchdog of the switch port and the storm prevention of the NIC, then look for "
                    "what stalls that receiver: its firmware, its PCIe link or its memory.";
        ft_estimate_cost(ctx, job, storms, f);
    }
}
