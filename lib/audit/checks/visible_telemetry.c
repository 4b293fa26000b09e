/* Telemetry gives whoever sees it the view of a tap on every switch that it covers. */
#include "audit/context.h"

#include <string.h>

static void check_sflow(ft_audit_context *ctx) {
    const ft_usage *least = NULL;
    double packets = 0, bytes = 0;
    for (size_t i = 0; i < ctx->facts->usage_count; i++) {
        const ft_usage *usage = &ctx->facts->usage[i];
        if (usage->content != FT_CONTENT_SFLOW) continue;
        if (!least || memcmp(&usage->ends, &least->ends, sizeof usage->ends) < 0) least = usage;
        packets += (double)usage->packets;
        bytes += (double)usage->payload_bytes;
    }
    if (!least) return;
    ft_finding *f = ft_new_finding(ctx, NULL, "sflow", FT_SEVERITY_MEDIUM);
    f->packets = packets;
    f->bytes = bytes;
    f->title = "sFlow is visible on the wire";
    f->evidence =
        FT_SAY(ctx, "%s, as from %s to %s, are unencrypted; they hold port counters or the start of sampled packets",
               ft_counted(ctx, packets, "datagram"),
               ft_address_name(ctx->facts, least->ends.family, &least->ends.src, ctx->scratch),
               ft_address_name(ctx->facts, least->ends.family, &least->ends.dst, ctx->scratch));
    f->remedy = "Export it over the management network or in a tunnel. If this capture was taken there, it already is.";
}

static void check_in_band(ft_audit_context *ctx, ft_telemetry kind, const char *subject, const char *name) {
    ft_audit_links links = {0};
    FT_EACH (link, ctx->links) {
        bool carries = false;
        FT_EACH (usage, link->usage) carries |= (*usage)->telemetry == kind;
        if (carries) FT_PUSH(ctx->scratch, links, link);
    }
    if (!links.count) return;
    ft_finding *f = ft_new_finding(ctx, NULL, subject, FT_SEVERITY_MEDIUM);
    f->links = ft_name_links(ctx, links);
    f->link_count = links.count;
    f->title = FT_SAY(ctx, "In-band telemetry (%s) is visible on the wire", name);
    f->evidence = FT_SAY(ctx, "packets on %s carry its headers, in which switches record paths, queues and delays",
                         ft_counted(ctx, (double)links.count, "link"));
    f->remedy =
        "Queue depths give other tenants' timing away. Strip the headers at the last switch, and drop those that "
        "hosts send.";
}

void ft_check_visible_telemetry(ft_audit_context *ctx, const ft_audit_job *job) {
    (void)job;
    check_sflow(ctx);
    check_in_band(ctx, FT_TELEMETRY_INT, "int", "INT");
    check_in_band(ctx, FT_TELEMETRY_IOAM, "ioam", "IOAM");
    check_in_band(ctx, FT_TELEMETRY_IFA, "ifa", "IFA");
}
