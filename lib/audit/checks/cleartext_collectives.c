#include "audit/channels.h"

void ft_check_cleartext_collectives(ft_audit_context *ctx, const ft_audit_job *job) {
    bool seen = false;
    ft_finding *f = ft_report_cleartext(ctx, job, "collectives", FT_SEVERITY_HIGH, &seen);
    if (!seen) ft_cannot_tell(ctx, job, "no packet with payload was seen between the job's hosts");
    if (!f) return;
    f->title = FT_SAY(ctx, "Job %u's collectives cross the fabric in the clear", job->number);
    f->remedy = "Encrypt below the library: IPsec or PSP in the NICs, or MACsec on each hop; over TCP, WireGuard or "
                "Gloo's TLS transport too. Until then, keep the job on a network that no other tenant can reach.";
    if (ctx->facts && (double)ctx->facts->whole_collective_bytes > f->bytes / 2)
        f->remedy = FT_SAY(ctx,
                           "%s This capture holds their payload, so guard it; `fabtap gradients` can check each "
                           "worker's gradients in it.",
                           f->remedy);
}
