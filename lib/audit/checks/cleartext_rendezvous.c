/* Whoever can reach a job's store or bootstrap sockets can read where its ranks are, and offer to be one. */
#include "audit/channels.h"

void ft_check_cleartext_rendezvous(ft_audit_context *ctx, const ft_audit_job *job) {
    bool seen = false;
    for (size_t i = 0; i <= ctx->jobs.count; i++) {
        job = i < ctx->jobs.count ? &ctx->jobs.at[i] : NULL;
        ft_finding *f = ft_report_cleartext(ctx, job, "rendezvous", FT_SEVERITY_MEDIUM, &seen);
        if (!f) continue;
        f->title = job ? FT_SAY(ctx, "Job %u's ranks find each other in the clear", job->number)
                       : "Ranks find each other in the clear";
        f->remedy = "Neither PyTorch's store nor NCCL's bootstrap checks who connects. Let only the job's hosts reach "
                    "those ports, and carry them in a tunnel.";
    }
    if (!seen) ft_cannot_tell(ctx, NULL, "no rendezvous was recognised: that takes a job's start, with some payload");
}
