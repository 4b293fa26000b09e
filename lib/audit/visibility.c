#include "audit/visibility.h"

#include "trace/join.h"
#include "trace/trace.h"

enum {
#define BLIND_SPOT(name, hides, reason) name,
#include "audit/blind_spots.def"
    BLIND_SPOT_COUNT
};

static const struct {
    unsigned hides;
    const char *reason;
} BLIND_SPOTS[] = {
#define BLIND_SPOT(name, hides, reason) {hides, reason},
#include "audit/blind_spots.def"
};

/* A share of the fabric's traffic, or of what a job's average host sends. Every capture has some DNS and NTP. */
static const double NEGLIGIBLE = 0.01;
static const double MAX_CAPTURE_LOSS = 0.05;
enum { MIN_QUANTA_EACH_STEP = 4, MIN_LOST_PAUSES_EACH_STEP = 256 };

/* An answer counts only for its own kind of transport: a TCP handshake says nothing of the path that RDMA takes. */
static unsigned transport_of(const ft_usage *usage) {
    return ft_is_rdma_usage(usage) ? 1 : usage->content == FT_CONTENT_OTHER ? 2 : 4;
}

static unsigned answered_transports(const ft_audit_context *ctx, const ft_audit_link *link) {
    const ft_audit_link *back = ft_audit_link_of(ctx, link->dst, link->src);
    unsigned transports = 0;
    if (!back) return 0;
    FT_EACH (usage, back->usage)
        if ((*usage)->traits & FT_TRAIT_ANSWERS) transports |= transport_of(*usage);
    return transports;
}

static unsigned blind_spots_of(const ft_usage *usage, unsigned answered) {
    const bool rdma = ft_is_rdma_usage(usage);
    unsigned spots = (unsigned)usage->sampled << SAMPLED_PACKETS;
    if (usage->content == FT_CONTENT_TUNNEL)
        spots |= 1U << TUNNEL;
    else if (!(usage->traits & FT_TRAIT_NUMBERED))
        spots |= 1U << UNNUMBERED | (unsigned)rdma << UNNUMBERED_RDMA;
    else if (!(answered & transport_of(usage)))
        spots |= 1U << ONE_SIDED | (unsigned)rdma << ONE_SIDED_RDMA;
    if (!usage->ecn_capable && usage->content != FT_CONTENT_INFINIBAND) spots |= 1U << NO_ECN;
    if (usage->proof == FT_PROOF_NO_PAYLOAD || usage->proof == FT_PROOF_SIZES) spots |= 1U << NO_PAYLOAD;
    return spots;
}

typedef struct {
    double payload_bytes, hidden_bytes[BLIND_SPOT_COUNT];
} tally;

static void add_link(const ft_audit_context *ctx, const ft_audit_link *link, tally *t) {
    const unsigned answered = answered_transports(ctx, link);
    FT_EACH (usage, link->usage) {
        t->payload_bytes += (double)(*usage)->payload_bytes;
        for (unsigned spots = blind_spots_of(*usage, answered); spots; spots &= spots - 1)
            t->hidden_bytes[__builtin_ctz(spots)] += (double)(*usage)->payload_bytes;
    }
}

static unsigned beyond_negligible(const tally *t, size_t senders) {
    unsigned spots = 0;
    for (unsigned i = 0; i < BLIND_SPOT_COUNT; i++)
        spots |= (unsigned)(t->hidden_bytes[i] > NEGLIGIBLE * t->payload_bytes / (double)senders) << i;
    return spots;
}

static unsigned blind_spots_of_packets(const ft_audit_context *ctx) {
    if (!ctx->facts) return 1U << NO_PACKETS;
    tally all = {0};
    FT_EACH (link, ctx->links) add_link(ctx, link, &all);
    unsigned spots = beyond_negligible(&all, 1);
    FT_EACH (job, ctx->jobs) {
        tally own = {0};
        FT_EACH (link, job->inner) add_link(ctx, *link, &own);
        spots |= beyond_negligible(&own, job->hosts.count);
    }
    if (ctx->has_links_without_facts) spots |= 1U << TABLE;
    if (ctx->facts->overflow_ns) spots |= 1U << OVERFLOW;
    if (ctx->undecoded_packets > NEGLIGIBLE * ctx->packets) spots |= 1U << UNDECODED;
    if (all.payload_bytes == 0) spots |= 1U << NO_DATA;
    if (ft_trace_lost_share(ctx->trace) > MAX_CAPTURE_LOSS) spots |= 1U << CAPTURE_LOSS;
    return spots;
}

static unsigned blind_spots_of_job(const ft_audit_context *ctx, const ft_audit_job *job) {
    unsigned flags = 0, spots = ft_is_real_job(job) ? 0 : 1U << NO_WORKLOAD;
    FT_EACH (link, job->inner) flags |= (*link)->flags;
    if (flags & FT_COARSE_TRANSFER) spots |= 1U << COUNTERS;
    if (flags & FT_TRANSFER_SAMPLED) spots |= 1U << SAMPLED_FLOWS;
    if (flags & FT_TRANSFER_PADDED) spots |= 1U << PADDING;
    if (MIN_QUANTA_EACH_STEP * ctx->resolution_s > job->job->period_s.value) spots |= 1U << COARSE_TIMES;
    const double lost_pause_s = ctx->trace->totals.grain_ns ? ft_seconds_of(ft_trace_bounds(ctx->trace).gap_ns) : 0;
    if (MIN_LOST_PAUSES_EACH_STEP * lost_pause_s > job->job->period_s.value) spots |= 1U << COARSE_TIMES;
    const ft_group *group;
    for (size_t i = 0; (group = ft_job_group(job->job, i)); i++) spots |= (unsigned)group->partial << PARTIAL;
    return spots;
}

void ft_find_blind_spots(ft_audit_context *ctx) {
    ctx->blind_spots = blind_spots_of_packets(ctx);
    FT_EACH (job, ctx->jobs) job->blind_spots = blind_spots_of_job(ctx, job);
}

unsigned ft_hidden_from(const ft_audit_context *ctx, const ft_audit_job *job) {
    unsigned hidden = 0;
    for (unsigned spots = job ? job->blind_spots : ctx->blind_spots; spots; spots &= spots - 1)
        hidden |= BLIND_SPOTS[__builtin_ctz(spots)].hides;
    return hidden;
}

void ft_must_see(ft_audit_context *ctx, const ft_audit_job *job, unsigned needs) {
    for (unsigned spots = job ? job->blind_spots : ctx->blind_spots; spots; spots &= spots - 1)
        if (BLIND_SPOTS[__builtin_ctz(spots)].hides & needs)
            ft_cannot_tell(ctx, job, "%s", BLIND_SPOTS[__builtin_ctz(spots)].reason);
}
