/* Sorts and sums a link's transfers. */
#include "analysis/links/build.h"

#include "base/sort.h"

static inline bool precedes(ft_link_transfer a, ft_link_transfer b) {
    if (a.start_s != b.start_s) return a.start_s < b.start_s;
    return a.end_s != b.end_s ? a.end_s < b.end_s : a.bytes < b.bytes;
}

FT_DEFINE_SORT(sort_transfers, ft_link_transfer, precedes)

/* An insertion sort, since the transfers are nearly in order. After too many moves a full sort takes over. */
static void put_in_order(ft_link_transfers transfers) {
    size_t moves_left = 4 * transfers.count;
    for (size_t i = 1; i < transfers.count && moves_left; i++) {
        if (transfers.at[i].start_s > transfers.at[i - 1].start_s) continue;
        const ft_link_transfer transfer = transfers.at[i];
        size_t k = i;
        for (; k > 0 && moves_left && precedes(transfer, transfers.at[k - 1]); k--, moves_left--)
            transfers.at[k] = transfers.at[k - 1];
        transfers.at[k] = transfer;
    }
    if (!moves_left) sort_transfers(transfers.at, transfers.count);
}

/* A counter says how much moved in an interval, not when. Taking the bytes to have moved at the link's peak rate turns
 * a half-full interval into a burst and a pause, so that counters go through the same analysis as packets. */
static void sharpen_counters(ft_link *link) {
    double peak = 0, total_s = 0;
    FT_EACH (p, link->data) {
        if (p->end_s > p->start_s) peak = fmax(peak, p->bytes / (p->end_s - p->start_s));
        total_s += p->end_s - p->start_s;
    }
    if (peak == 0) return;
    link->resolution_s = total_s / (double)link->data.count;
    FT_EACH (p, link->data) p->end_s = fmin(p->end_s, p->start_s + p->bytes / peak);
}

/* Fills in the running sums, and tells whether the transfers were in order. One pass does both, because a long link is
 * far larger than the cache. */
static bool sum_bytes(ft_link *link) {
    const ft_link_transfers data = link->data;
    double bytes = link->sums[0] = 0;
    bool in_order = true;
    for (size_t i = 0; i < data.count; i++) {
        bytes += data.at[i].bytes;
        if ((i + 1) % FT_SUMMED_EVERY == 0) link->sums[(i + 1) / FT_SUMMED_EVERY] = bytes;
        if (i && precedes(data.at[i], data.at[i - 1])) in_order = false;
    }
    link->bytes = bytes;
    return in_order;
}

void ft_link_finish(ft_link *link) {
    if (!sum_bytes(link)) {
        put_in_order(link->data);
        sum_bytes(link);
    }
    put_in_order(link->control);
    if (link->flags & FT_TRANSFER_COUNTER) sharpen_counters(link);
}
