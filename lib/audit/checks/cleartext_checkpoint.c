#include "audit/channels.h"

void ft_check_cleartext_checkpoint(ft_inquiry *q, const ft_audit_job *job) {
    bool seen = false;
    ft_finding *f = ft_find_cleartext(q, job, "checkpoint", FT_SEVERITY_HIGH, &seen);
    if (!seen) ft_cannot_tell(q, job, "the capture shows no checkpoint");
    if (!f) return;
    f->title = FT_SAY(q, "Job %u's checkpoints go to storage in the clear", job->number);
    f->remedy = "A checkpoint is the whole model. Use HTTPS for object stores, and TLS or Kerberos privacy for NFS, or "
                "encrypt it before it is written.";
}
