#include "audit/peers.h"

static double bytes_in_checkpoints(const ft_audit_context *ctx, const ft_audit_job *job, const ft_audit_link *link) {
    double bytes = 0;
    const ft_phase *phase;
    for (size_t i = 0; (phase = ft_job_phase(job->job, i)); i++)
        if (phase->phase == FT_PHASE_CHECKPOINT) bytes += ft_bytes_between(ctx, link, phase->start_s, phase->end_s);
    return bytes;
}

/* Finds checkpoints that are too short to be a phase: most of a model, written while the job's ranks are silent. */
static double bytes_in_pauses(const ft_audit_context *ctx, const ft_audit_job *job, const ft_peer *peer) {
    const double known = job->job->model->gradient_bytes.low, least = known > 0 ? known / 2 : job->host_step_bytes / 10;
    double saved = 0;
    for (size_t i = 0; job->busy.count && peer->sent >= least && i <= job->busy.count; i++) {
        const double from_s = i ? job->busy.at[i - 1].end_s : job->start_s;
        const double to_s = i < job->busy.count ? job->busy.at[i].start_s : job->end_s;
        double bytes = 0;
        FT_EACH (link, peer->to) bytes += ft_bytes_between(ctx, *link, from_s, to_s);
        if (bytes >= least) saved += bytes;
    }
    return saved;
}

static void weigh(ft_audit_context *ctx, const ft_audit_job *job, ft_peer *peer) {
    FT_EACH (link, peer->from) peer->received += ft_bytes_between(ctx, *link, job->start_s, job->end_s);
    FT_EACH (link, peer->to) {
        peer->sent += ft_bytes_between(ctx, *link, job->start_s, job->end_s);
        peer->saved += bytes_in_checkpoints(ctx, job, *link);
    }
    FT_EACH (link, peer->to)
        peer->writers += (*link)->bytes > 0 && (*link)->bytes >= peer->sent / (double)job->hosts.count / 2;
    peer->is_storage = peer->saved > peer->sent / 2 || bytes_in_pauses(ctx, job, peer) > peer->sent / 2;
    peer->is_expected = ctx->has_expected ? ctx->hosts[peer->host].expected : peer->is_storage;
}

ft_peers ft_peers_of(ft_audit_context *ctx, const ft_audit_job *job) {
    const size_t exits = job->exits.count, count = exits + job->entries.count;
    ft_ranked *order = FT_NEW(ctx->scratch, ft_ranked, count);
    for (uint32_t i = 0; i < count; i++)
        order[i] = (ft_ranked){-(double)(i < exits ? job->exits.at[i]->dst : job->entries.at[i - exits]->src), i};
    ft_rank(order, count);
    ft_peers peers = {0};
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || order[i].key != order[i - 1].key)
            FT_PUSH(ctx->scratch, peers, (ft_peer){(uint32_t)-order[i].key, .first_s = INFINITY});
        ft_peer *peer = &peers.at[peers.count - 1];
        const bool leaves = order[i].index < exits;
        const ft_audit_link *link = leaves ? job->exits.at[order[i].index] : job->entries.at[order[i].index - exits];
        ft_audit_links *list = leaves ? &peer->to : &peer->from;
        FT_PUSH(ctx->scratch, *list, link);
        peer->first_s = fmin(peer->first_s, link->first_s);
    }
    FT_EACH (peer, peers) weigh(ctx, job, peer);
    return peers;
}
