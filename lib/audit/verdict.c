#include "audit/inquiry.h"

#include <stdarg.h>
#include <stdio.h>

/* A job's number changes as others come and go, so a key names it by its first host. */
ft_finding *ft_find(ft_inquiry *q, const ft_audit_job *job, const char *subject, ft_severity severity) {
    static const ft_estimate NONE = {NAN, NAN, NAN, NULL};
    if (!subject)
        subject = job && job->hosts.count ? FT_SAY(q, "job@%s", ft_audit_name(q, job->hosts.at[0])) : "fabric";
    const ft_finding finding = {.id = q->check->id,
                                .key = FT_SAY(q, "%s:%s", q->check->id, subject),
                                .category = q->check->category,
                                .severity = severity,
                                .job = job ? job->number : 0,
                                .start_s = NAN,
                                .end_s = NAN,
                                .packets = NAN,
                                .bytes = NAN,
                                .lost_s = NONE,
                                .throughput_lost = NONE,
                                .capacity_bits_each_s = NONE};
    FT_PUSH(q->arena, q->audit->findings, finding);
    return &q->audit->findings.at[q->audit->findings.count - 1];
}

void ft_name_hosts(ft_inquiry *q, ft_finding *finding, const uint32_t *hosts, size_t count) {
    const char **names = FT_NEW(q->arena, const char *, count);
    for (size_t i = 0; i < count; i++) names[i] = ft_audit_name(q, hosts[i]);
    finding->hosts = names;
    finding->host_count = count;
}

const ft_named_link *ft_name_links(ft_inquiry *q, ft_audit_links links) {
    ft_named_link *named = FT_NEW(q->arena, ft_named_link, links.count);
    for (size_t i = 0; i < links.count; i++)
        named[i] = (ft_named_link){ft_audit_name(q, links.at[i]->src), ft_audit_name(q, links.at[i]->dst)};
    return named;
}

void ft_cannot_tell(ft_inquiry *q, const ft_audit_job *job, const char *format, ...) {
    if (q->blind) return;
    char reason[256];
    va_list values;
    va_start(values, format);
    vsnprintf(reason, sizeof reason, format, values);
    va_end(values);
    q->check->reason =
        job && q->jobs.count > 1 ? FT_SAY(q, "job %u: %s", job->number, reason) : FT_SAY(q, "%s", reason);
    q->blind = true;
}

void ft_does_not_apply(ft_inquiry *q, const char *reason) {
    if (q->blind) return;
    q->check->status = FT_CHECK_INAPPLICABLE;
    q->check->reason = reason;
}

const char *ft_counted(ft_inquiry *q, double count, const char *noun) {
    return ft_arena_print(q->scratch, "%s %s%s", ft_show_count((uint64_t)count).text, noun, count == 1 ? "" : "s");
}
