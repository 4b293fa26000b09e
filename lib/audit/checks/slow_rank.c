/* The stragglers that the analysis names. */
#include "audit/trouble.h"

#include "trace/trace.h"

void ft_check_slow_rank(ft_inquiry *q, const ft_audit_job *job) {
    const ft_straggler *s;
    for (size_t i = 0; (s = ft_job_straggler(job->job, i)); i++) {
        const uint32_t host = ft_trace_find_host(q->trace, s->host);
        if (host == FT_NONE || s->step_count == 0) continue;
        ft_finding *f = ft_find(q, job, s->host, FT_SEVERITY_LOW);
        ft_name_hosts(q, f, &host, 1);
        f->start_s = job->steps.at[s->steps[0]].start_s;
        f->end_s = job->steps.at[s->steps[s->step_count - 1]].end_s;
        f->slowed_steps = FT_COPY(q->arena, s->steps, s->step_count);
        f->slowed_step_count = s->step_count;
        f->title = FT_SAY(q, "%s slows job %u", s->host, job->number);
        f->evidence =
            FT_SAY(q, "it was late in %s: %s", ft_counted(q, (double)s->step_count, "step"), s->support.evidence);
        f->remedy = "Look at that host's GPU clocks and errors, its data loader and its other processes, or drain it.";
        ft_set_loss(job, s->lost_s, 0, f);
    }
}
