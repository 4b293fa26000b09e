#include "audit/channels.h"

void ft_check_cleartext_other(ft_audit_context *ctx, const ft_audit_job *job) {
    bool seen = false;
    for (size_t i = 0; i <= ctx->jobs.count; i++) {
        job = i < ctx->jobs.count ? &ctx->jobs.at[i] : NULL;
        ft_finding *f = ft_report_cleartext(ctx, job, "other", FT_SEVERITY_LOW, &seen);
        if (!f) continue;
        f->title = job ? FT_SAY(ctx, "Job %u talks to other hosts in the clear", job->number)
                       : "Traffic outside any job is in the clear";
        f->remedy = "Find out whether it holds training data, weights or credentials, and encrypt it if so.";
    }
    if (!seen) ft_does_not_apply(ctx, "there is no other traffic");
}
