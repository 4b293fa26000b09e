/* Data in one traffic class whose answers travel in another, and so outside its lossless queue or its priority. */
#include "audit/incidents.h"

#include <string.h>

enum { MIN_ANSWERS = 4, MIN_BYTES = 1 << 16, MIN_MEAN_PAYLOAD = 512, CLASSES = 2 * FT_NO_DSCP };
static const double MAX_WAIT_S = 1; /* for an answer */

/* A link's traffic with one DSCP, for RDMA or for other transports. */
typedef struct {
    double start_s, end_s, packets, bytes;
    double shortened_bytes;
} use;

static bool is_shortened(const use *u) { return u->shortened_bytes > u->bytes / 2; }

/* A switch that trims a packet also moves it to a class that the sender never used. So a class of shortened packets
 * is ignored if there is a class of whole ones. Returns false if a mirror shortened both classes, because the smaller
 * one may then be trimmed packets or real ones. */
static bool drop_trimmed(use *uses) {
    const use *whole = NULL, *largest = uses;
    for (const use *u = uses; u < uses + FT_NO_DSCP; u++) {
        if (u->bytes > 0 && !is_shortened(u) && u->bytes >= MIN_MEAN_PAYLOAD * u->packets / 2) whole = u;
        if (u->bytes > largest->bytes) largest = u;
    }
    bool sure = true;
    for (use *u = uses; u < uses + FT_NO_DSCP; u++) {
        if (!is_shortened(u) || (!whole && u == largest)) continue;
        *u = (use){0};
        sure = whole;
    }
    return sure;
}

static void sum_uses(ft_audit_context *ctx, const ft_audit_link *link, use uses[CLASSES]) {
    memset(uses, 0, CLASSES * sizeof *uses);
    if (!link) return;
    FT_EACH (row, link->usage) {
        const ft_usage *usage = *row;
        if (usage->dscp == FT_NO_DSCP || usage->content == FT_CONTENT_OTHER) continue;
        use *u = &uses[ft_is_rdma_usage(usage) * FT_NO_DSCP + usage->dscp];
        const double start_s = ft_audit_seconds(ctx, usage->first_ns), end_s = ft_audit_seconds(ctx, usage->last_ns);
        const double bytes = (double)usage->payload_bytes;
        *u = (use){u->packets > 0 ? fmin(u->start_s, start_s) : start_s, fmax(u->end_s, end_s),
                   u->packets + (double)usage->packets, u->bytes + bytes,
                   u->shortened_bytes + (usage->traits & FT_TRAIT_SHORTENED ? bytes : 0)};
    }
    for (use *transport = uses; transport < uses + CLASSES; transport += FT_NO_DSCP)
        if (!drop_trimmed(transport))
            ft_cannot_tell(ctx, NULL, "the mirror shortens packets, so those in a second class may be trimmed copies");
}

typedef struct {
    unsigned data, answers;
} mismatch;

/* Answers in another class count as a mismatch only for a time in which no answers came in the data's own class. */
static bool compare(const use *data, const use *same, const use *other, ft_incident *incident) {
    const double start_s = fmax(data->start_s, other->start_s), end_s = fmin(data->end_s, other->end_s);
    if (other->packets < MIN_ANSWERS) return false;
    *incident = (ft_incident){fmin(start_s, end_s), fmax(start_s, end_s), .packets = other->packets};
    if (same->packets == 0) return other->end_s >= data->start_s && other->start_s <= data->end_s + MAX_WAIT_S;
    return ft_overlap(start_s, end_s, same->start_s, same->end_s) < (end_s - start_s) / 2;
}

typedef enum { NOTHING_TO_COMPARE, ALIKE, DIFFERENT } outcome;

/* TCP outside jobs is not checked, because programs such as SSH choose a class for each direction. */
static outcome check_link(ft_audit_context *ctx, const ft_audit_link *link, ft_incident *incident, mismatch *found) {
    if (link->bytes == 0) return NOTHING_TO_COMPARE;
    use out[CLASSES], in[CLASSES];
    sum_uses(ctx, link, out);
    sum_uses(ctx, ft_audit_link_of(ctx, link->dst, link->src), in);
    const bool in_job =
        ctx->hosts[link->src].jobs.count && ctx->hosts[link->dst].jobs.count && link->bytes >= MIN_BYTES;
    outcome result = NOTHING_TO_COMPARE;
    for (unsigned data = in_job ? 0 : FT_NO_DSCP; data < CLASSES; data++) {
        if (out[data].bytes < fmax(MIN_BYTES, MIN_MEAN_PAYLOAD * out[data].packets) &&
            out[data].bytes < link->bytes / 10)
            continue;
        double answers = 0;
        for (unsigned dscp = 0, first = data - data % FT_NO_DSCP; dscp < FT_NO_DSCP; dscp++) {
            answers += in[first + dscp].packets;
            if (first + dscp == data || !compare(&out[data], &in[data], &in[first + dscp], incident)) continue;
            *found = (mismatch){data - first, dscp};
            incident->link = link;
            incident->severe = found->data == 0 || found->answers == 0;
            return DIFFERENT;
        }
        if (answers == 0)
            ft_cannot_tell(ctx, NULL, "some data has no answers in the capture, which may show only that direction");
        else if (in[data].packets == 0)
            ft_cannot_tell(ctx, NULL, "a link's answers are in another class than its data, but they are too few");
        result = ALIKE;
    }
    return result;
}

static bool has_only_rdma_without_ip(const ft_audit_context *ctx) {
    bool any = false;
    FT_EACH (link, ctx->links)
        FT_EACH (usage, link->usage) {
            if ((*usage)->dscp != FT_NO_DSCP && ft_is_rdma_usage(*usage)) return false;
            any |= ft_is_rdma_usage(*usage);
        }
    return any;
}

void ft_check_one_way_dscp(ft_audit_context *ctx, const ft_audit_job *job) {
    ft_incidents incidents = {0};
    ft_incident incident;
    mismatch found = {0};
    bool compared = false;
    FT_EACH (link, ctx->links) {
        const outcome result = check_link(ctx, link, &incident, &found);
        if (result == DIFFERENT) FT_PUSH(ctx->scratch, incidents, incident);
        compared |= result != NOTHING_TO_COMPARE;
    }
    for (size_t i = 0; i < ctx->jobs.count; i++) { /* Ultra Ethernet, for one, answers in another class by design */
        job = &ctx->jobs.at[i];
        FT_EACH (link, job->inner)
            if (ft_has_other_transport(*link)) ft_cannot_tell(ctx, job, "its transport is neither RDMA nor TCP");
    }
    const ft_incident_groups groups = ft_group_incidents(ctx, incidents);
    FT_EACH (t, groups) {
        ft_finding *f = ft_report_incidents(ctx, t, t->severe ? FT_SEVERITY_MEDIUM : FT_SEVERITY_LOW);
        check_link(ctx, t->links.at[0], &incident, &found);
        f->title = t->severe ? "DSCP is set in one direction only" : "Data and its answers have different DSCPs";
        f->evidence = FT_SAY(ctx, "on %s; %s sends data with DSCP %u, and %s answers with DSCP %u",
                             ft_counted(ctx, (double)t->links.count, "link"), f->links->src, found.data, f->links->dst,
                             found.answers);
        f->remedy = "Give every host the same traffic class (NCCL_IB_TC, or the NIC's default), and make each switch "
                    "port trust DSCP and leave it unchanged.";
    }
    if (compared) return;
    if (has_only_rdma_without_ip(ctx))
        ft_does_not_apply(ctx, "InfiniBand and RoCEv1 have no DSCP");
    else
        ft_cannot_tell(ctx, NULL, "the capture shows no data by RoCE, and none in a job's TCP");
}
