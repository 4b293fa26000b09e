#include "input/facts/retries.h"

/* RDMA's answers do not name the queue pair that they answer, so one counts if its number is near enough. */
static const uint32_t RDMA_REACH = 1U << 12 << 8;

static uint64_t link_of(const ft_end *src, const ft_end *dst) {
    return ft_mix(ft_mix(ft_address_hash(0, src->address) + ft_tenant_at(src)) + ft_address_hash(0, dst->address)) +
           ft_tenant_at(dst);
}

bool ft_retries_repeat(ft_retries *r, const ft_ends *ends, const ft_packet *p) {
    const bool tcp = p->key.protocol == FT_PROTOCOL_TCP;
    if (p->is & FT_IS_UNRELIABLE || p->key.read_responses) return false;
    const uint64_t link = link_of(&ends->src, &ends->dst);
    const uint32_t number = tcp ? p->sequence : p->sequence << 8;
    ft_retry *places = r->at[link % FT_RETRY_PAIRS], *weakest = places;
    for (ft_retry *retry = places; retry < places + FT_RETRIES_EACH_PAIR; retry++) {
        if (retry->tries < weakest->tries) weakest = retry;
        if (!retry->tries || retry->link != link || retry->channel != p->key.channel) continue;
        const bool further = (int32_t)(number - retry->latest) > 0;
        retry->latest = number;
        if (further) return false;
        if (number == retry->first) return ++retry->tries >= FT_MIN_TRIES;
        weakest = retry;
        break;
    }
    r->open += !weakest->tries;
    *weakest = (ft_retry){link, p->key.channel, 1, number, number};
    return false;
}

static bool answers(const ft_retry *retry, const ft_packet *p) {
    if (p->key.protocol != FT_PROTOCOL_TCP) return (p->sequence << 8) - retry->first < RDMA_REACH;
    return retry->channel == (p->key.channel << 16 | p->key.channel >> 16) &&
           (p->tcp_flags & FT_TCP_RST || (int32_t)(p->ack - retry->first) > 0);
}

bool ft_is_answer(const ft_packet *p) {
    return p->tcp_flags & (FT_TCP_ACK | FT_TCP_RST) || p->key.read_responses ||
           (p->rdma_op >= FT_RDMA_ACK && p->rdma_op != FT_RDMA_CNP);
}

uint32_t ft_retries_answer(ft_retries *r, const ft_ends *ends, const ft_packet *p) {
    if (!r->open || !ft_is_answer(p)) return 0;
    const uint64_t link = link_of(&ends->dst, &ends->src);
    ft_retry *places = r->at[link % FT_RETRY_PAIRS];
    uint32_t recovered = 0;
    for (ft_retry *retry = places; retry < places + FT_RETRIES_EACH_PAIR; retry++) {
        if (!retry->tries || retry->link != link || !answers(retry, p)) continue;
        recovered += retry->tries >= FT_MIN_TRIES;
        retry->tries = 0;
        r->open--;
    }
    return recovered;
}
