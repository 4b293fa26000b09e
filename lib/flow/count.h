/* Enters each record in the totals and the tally, once its fate is settled. */
#ifndef FT_FLOW_COUNT_H
#define FT_FLOW_COUNT_H

#include "flow/tally.h"

#include <fabtap/trace.h>

static inline void ft_count_unknown(ft_tally *tally, const ft_packet *p) {
    for (ft_unknown_kind *kind = tally->unknown; kind < tally->unknown + FT_MAX_UNKNOWN_KINDS; kind++) {
        if (kind->packets && (kind->code != p->unknown || kind->fate != p->fate)) continue;
        *kind = (ft_unknown_kind){kind->packets + 1, p->unknown, p->fate};
        return;
    }
}

static inline void ft_count_frame(ft_tally *tally, const ft_packet *p) {
    ft_count_add(&tally->protocols[p->key.protocol], 1, p->wire_bytes);
    if (ft_is_rdma(p->key.protocol) && !(p->is & FT_IS_LATER_FRAGMENT)) tally->rdma_ops[p->rdma_op]++;
    const int fragment = FT_IS_FIRST_FRAGMENT | FT_IS_LATER_FRAGMENT;
    if (!(p->is & (FT_IS_CONGESTED | FT_IS_TRUNCATED | FT_IS_SHALLOW | fragment))) return;
    tally->congested += (p->is & FT_IS_CONGESTED) != 0;
    tally->truncated += (p->is & (FT_IS_TRUNCATED | FT_IS_REASSEMBLED)) == FT_IS_TRUNCATED;
    tally->shallow += (p->is & FT_IS_SHALLOW) != 0;
    tally->fragments += (p->is & fragment) != 0;
}

static inline void ft_count_record(ft_totals *totals, ft_tally *tally, uint32_t recorded_bytes, const ft_packet *p) {
    if (p->time_ns < totals->start_ns || (totals->packets == 0 && totals->end_ns == 0)) totals->start_ns = p->time_ns;
    totals->end_ns = p->time_ns > totals->end_ns ? p->time_ns : totals->end_ns;
    totals->packets++;
    totals->wire_bytes += recorded_bytes;
    totals->rdma_packets += ft_is_rdma(p->key.protocol);
    if (p->rdma_op == FT_RDMA_CNP) totals->cnp_packets++;

    ft_count_add(&tally->fates[p->fate], 1, recorded_bytes);
    for (unsigned left = p->tunnels; left; left &= left - 1) tally->tunnels[__builtin_ctz(left)]++;
    if (p->fate == FT_FATE_FLOW || p->fate == FT_FATE_SAME_HOST) ft_count_frame(tally, p);
    if (p->fate == FT_FATE_UNKNOWN_LINK || p->fate == FT_FATE_UNKNOWN_ETHERTYPE) ft_count_unknown(tally, p);
}

#endif
