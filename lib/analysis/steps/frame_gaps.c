/* On a slow link each frame is a transfer, and the gaps between frames outnumber real pauses many times over. */
#include "analysis/steps/pauses.h"

/* With fewer transfers there is little to gain. */
enum { MIN_TRANSFERS = 1024, SAMPLES = 63 };

/* The time of two of the largest offloaded frames at 100 Mbit/s. A longer gap is more likely computation. */
static const double MAX_FRAME_GAP_S = 0.01;

/* A step has a minimum size, so only some of the gaps can lie between steps. The frame gap is twice the median of the
 * others. */
double ft_link_frame_gap(const ft_link *link) {
    const ft_link_transfers data = link->data;
    if (data.count < MIN_TRANSFERS || link->flags & (FT_TRANSFER_DECLARED | FT_TRANSFER_COUNTER | FT_TRANSFER_SAMPLED))
        return 0;
    const double within_steps = 1 - link->bytes / FT_SMALLEST_STEP / (double)data.count;
    if (within_steps < 0.25) return 0;
    double gaps_s[SAMPLES];
    for (uint32_t i = 0; i < SAMPLES; i++) {
        const ft_link_transfer *transfer = &data.at[ft_spread_evenly(i + 1, data.count - 1)];
        gaps_s[i] = transfer[1].start_s - transfer->end_s;
    }
    return ft_lower(ft_higher(2 * ft_quantile(gaps_s, SAMPLES, within_steps / 2), 0), MAX_FRAME_GAP_S);
}

typedef struct {
    ft_link *links;
    double frame_gap_s;
} joiner;

/* To avoid a branch, each frame is written as the start of a new joined transfer, and is overwritten if it continues
 * the last. Until the final loop, `bytes` holds the link's bytes before each joined transfer. */
static void join_link(void *context, size_t index, const ft_worker *worker) {
    ft_link *link = &((const joiner *)context)->links[index];
    const double frame_gap_s = ((const joiner *)context)->frame_gap_s;
    const ft_link_transfers data = link->data;
    link->sums = NULL;
    if (!data.count) return;
    ft_link_transfer *joined = FT_ROOM(worker->arena, ft_link_transfer, data.count + 1), *last = joined;
    *last = (ft_link_transfer){.start_s = data.at[0].start_s};
    double until_s = data.at[0].end_s, bytes = data.at[0].bytes;
    for (const ft_link_transfer *transfer = data.at + 1; transfer < data.at + data.count; transfer++) {
        last[0].end_s = until_s;
        last[1].start_s = transfer->start_s;
        last[1].bytes = bytes;
        last += transfer->start_s - until_s >= frame_gap_s;
        until_s = ft_higher(until_s, transfer->end_s);
        bytes += transfer->bytes;
    }
    last[0].end_s = until_s;
    last[1].bytes = bytes;
    for (ft_link_transfer *transfer = joined; transfer <= last; transfer++)
        transfer->bytes = transfer[1].bytes - transfer->bytes;
    link->data = (ft_link_transfers){joined, (size_t)(last - joined) + 1};
}

ft_view ft_view_joined(ft_view view, double frame_gap_s, const ft_worker *worker) {
    joiner j = {FT_ROOM(worker->arena, ft_link, view.count), frame_gap_s};
    const ft_view joined = {FT_ROOM(worker->arena, const ft_link *, view.count), view.count};
    for (size_t i = 0; i < view.count; i++) {
        j.links[i] = *view.at[i];
        joined.at[i] = &j.links[i];
    }
    ft_share_out(worker, join_link, &j, view.count, ft_view_transfer_count(view) / 8);
    return joined;
}
