/* From the bytes that a host sends to the logical size of a buffer. */
#include "analysis/schemes/scorer.h"

/* Beside gradients, a link carries headers, padding and buffers. Parameters that get no gradient are missed. */
static const double EXTRAS = 1.015, MISSED = 1.005;

/* Sharding pads each tensor's rows to a multiple of the ranks, which shows in a narrow model. */
static const double MIN_ROWS = 40, MAX_SHARD_PADDING = 0.05;

/* In a tunnel each packet has IP and TCP headers, and what is sent again cannot be told from what is new. */
static const double TUNNEL_USUAL = 1.04, TUNNEL_MOST = 1.3;

double ft_shard_padding(double ranks) { return 1 + fmin(MAX_SHARD_PADDING, (ranks - 1) / MIN_ROWS); }

static double share_for(double ranks) { return (ranks - 1) / ranks; }

/* The share of a buffer that one pass takes from each host: (n - 1) / n, for n ranks. A node's GPUs lengthen a ring,
 * unless tensor parallelism gives each a ring of its own. They leave trees as they are. */
static ft_estimate pass_share(const ft_fit *fit, const ft_nodes *nodes) {
    const ft_traffic *t = fit->traffic;
    const ft_mixture *m = &t->mixture;
    if (fit->layout.volume[FT_OP_SEND] > 0 || (m->partial && m->share[FT_PATTERN_TREE] > 0)) return ft_exactly(1);
    if (m->partial && nodes->ranks == 0) return (ft_estimate){sqrt(share_for(t->ranks)), share_for(t->ranks), 1, NULL};
    const double hosts = m->partial ? nodes->ranks : t->ranks, alone = share_for(hosts);
    const double most = nodes->gpus > 0 ? share_for(hosts * nodes->gpus) : 1;
    const double likely = share_for(hosts * (nodes->gpus > 0 ? nodes->gpus : nodes->likely_gpus));
    const double on_ring = 1 - m->share[FT_PATTERN_TREE];
    double likely_on_ring = on_ring;
    if (hosts == 2 && fit->backend->pair_is_a_tree) likely_on_ring = 1 - fit->layout.volume[FT_OP_ALL_REDUCE];
    if (nodes->one_ring_for_each_gpu || (fit->backend->flags && m->share[FT_PATTERN_BINOMIAL] > 0)) likely_on_ring = 0;
    return (ft_estimate){1 / (likely_on_ring / likely + (1 - likely_on_ring) / alone), alone,
                         1 / (on_ring / most + (1 - on_ring) / alone), NULL};
}

/* The share of the bytes that NCCL may send by LL, which doubles them. NCCL picks LL where latency dominates: for small
 * calls among many ranks. */
static double share_by_ll(const ft_traffic *t, const ft_nodes *nodes) {
    static const double MANY_RANKS = 16, SMALL_CALL_A_RANK = 65536;
    const double ranks = t->ranks * nodes->likely_gpus;
    double small = 0;
    FT_EACH (burst, t->profile.bursts) small += burst->bytes < SMALL_CALL_A_RANK * ranks ? burst->bytes : 0;
    return ranks >= MANY_RANKS && small > 0 ? small / t->profile.bytes : 0;
}

/* Takes off the overheads that a link carries beside the buffer, and widens the interval for inexact counts. */
static ft_estimate without_overheads(ft_estimate bytes, const ft_fit *fit, const ft_nodes *nodes) {
    const ft_traffic *t = fit->traffic;
    const double flags = nodes->flags > 0 ? nodes->flags : 1;
    double padding = fit->layout.volume[FT_OP_ALL_GATHER] > 0 ? ft_shard_padding(t->ranks) : 1;
    if (fit->backend->flags) padding = nodes->flags > 0 ? 1 : FT_LL128 + (2 - FT_LL128) * share_by_ll(t, nodes);
    const double stray = 1 - fmin(0.75, t->mixture.share[FT_PATTERN_OTHER]);
    /* A client that is not chosen in every round has uneven steps, but its messages are counted one by one. */
    const bool counted = t->mixture.servers && !t->blurred && !ft_link_is_approximate(t->mixture.lead->link);
    const double error = counted ? 0 : t->error;
    bytes = ft_scaled(bytes, 1 / flags, stray / (flags * EXTRAS * padding * (1 + error)), MISSED * (1 + error) / flags);
    if (t->flags & (FT_TRANSFER_ENCRYPTED | FT_TRANSFER_PADDED))
        return ft_scaled(bytes, 1 / TUNNEL_USUAL, 1 / TUNNEL_MOST, 1);
    return t->flags & FT_TRANSFER_COUNTER ? ft_scaled(bytes, 1 / FT_COUNTED_USUAL, 1 / FT_COUNTED_MOST, 1) : bytes;
}

ft_estimate ft_buffer_bytes(const ft_fit *fit, ft_estimate pass, const ft_nodes *nodes) {
    const ft_estimate sent = fit->traffic->mixture.member_bytes, share = pass_share(fit, nodes);
    const ft_estimate bytes = ft_scaled(pass, sent.value / share.value, sent.low / share.high, sent.high / share.low);
    return without_overheads(bytes, fit, nodes);
}
