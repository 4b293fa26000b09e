#include "audit/channels.h"

void ft_check_cleartext_checkpoint(ft_audit_context *ctx, const ft_audit_job *job) {
    bool seen = false;
    ft_finding *f = ft_report_cleartext(ctx, job, "checkpoint", FT_SEVERITY_HIGH, &seen);
    if (!seen) ft_cannot_tell(ctx, job, "the capture shows no checkpoint");
    if (!f) return;
    f->title = FT_SAY(ctx, "Job %u's checkpoints go to storage in the clear", job->number);
    f->remedy = "A checkpoint is the whole model. Use HTTPS for object stores, and TLS or Kerberos privacy for NFS, or "
                "encrypt it before it is written.";
}
