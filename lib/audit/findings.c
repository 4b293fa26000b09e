#include "audit/context.h"

#include <stdarg.h>
#include <stdio.h>

/* A job's number changes as others come and go, so a key names it by its first host. */
ft_finding *ft_new_finding(ft_audit_context *ctx, const ft_audit_job *job, const char *subject, ft_severity severity) {
    static const ft_estimate NONE = {NAN, NAN, NAN, NULL};
    if (!subject)
        subject = job && job->hosts.count ? FT_SAY(ctx, "job@%s", ft_audit_name(ctx, job->hosts.at[0])) : "fabric";
    const ft_finding finding = {.id = ctx->check->id,
                                .key = FT_SAY(ctx, "%s:%s", ctx->check->id, subject),
                                .category = ctx->check->category,
                                .severity = severity,
                                .job = job ? job->number : 0,
                                .start_s = NAN,
                                .end_s = NAN,
                                .packets = NAN,
                                .bytes = NAN,
                                .lost_s = NONE,
                                .throughput_lost = NONE,
                                .capacity_bits_each_s = NONE};
    FT_PUSH(ctx->arena, ctx->audit->findings, finding);
    return &ctx->audit->findings.at[ctx->audit->findings.count - 1];
}

void ft_name_hosts(ft_audit_context *ctx, ft_finding *finding, const uint32_t *hosts, size_t count) {
    const char **names = FT_NEW(ctx->arena, const char *, count);
    for (size_t i = 0; i < count; i++) names[i] = ft_audit_name(ctx, hosts[i]);
    finding->hosts = names;
    finding->host_count = count;
}

const ft_named_link *ft_name_links(ft_audit_context *ctx, ft_audit_links links) {
    ft_named_link *named = FT_NEW(ctx->arena, ft_named_link, links.count);
    for (size_t i = 0; i < links.count; i++)
        named[i] = (ft_named_link){ft_audit_name(ctx, links.at[i]->src), ft_audit_name(ctx, links.at[i]->dst)};
    return named;
}

void ft_cannot_tell(ft_audit_context *ctx, const ft_audit_job *job, const char *format, ...) {
    if (ctx->blind) return;
    char reason[256];
    va_list values;
    va_start(values, format);
    vsnprintf(reason, sizeof reason, format, values);
    va_end(values);
    ctx->check->reason =
        job && ctx->jobs.count > 1 ? FT_SAY(ctx, "job %u: %s", job->number, reason) : FT_SAY(ctx, "%s", reason);
    ctx->blind = true;
}

void ft_does_not_apply(ft_audit_context *ctx, const char *reason) {
    if (ctx->blind) return;
    ctx->check->status = FT_CHECK_INAPPLICABLE;
    ctx->check->reason = reason;
}

const char *ft_counted(ft_audit_context *ctx, double count, const char *noun) {
    return ft_arena_print(ctx->scratch, "%s %s%s", ft_show_count((uint64_t)count).text, noun, count == 1 ? "" : "s");
}
