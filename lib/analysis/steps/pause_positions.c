/* Counts the bytes that come before each pause. This visits every transfer of a job, so it is tuned for the cache. */
#include "analysis/steps/pauses.h"

enum { BATCH = 64, CACHED_PAUSES = 4096 };

/* The host at one end of every link, such as a server. UINT32_MAX if there is none, or four links or fewer. */
static uint32_t hub_of(ft_view view) {
    for (int end = 0; end < 2 && view.count > 4; end++) {
        const uint32_t hub = end ? view.at[0]->dst : view.at[0]->src;
        size_t touching = 0;
        while (touching < view.count && (view.at[touching]->src == hub || view.at[touching]->dst == hub)) touching++;
        if (touching == view.count) return hub;
    }
    return UINT32_MAX;
}

/* With few links, each has a class of its own. With more, the sender picks the class, because in gossip the receivers
 * change from step to step. Around a hub the senders may change too, so there the direction picks it. */
static size_t class_of(ft_view view, uint32_t link, uint32_t hub) {
    if (hub != UINT32_MAX) return view.at[link]->src == hub;
    return view.count <= FT_LINK_CLASSES ? link : view.at[link]->src % FT_LINK_CLASSES;
}

/* The first pause from `at` on that ends after `start_s`. It is seldom far. */
static inline size_t pause_after(const double *ends_s, size_t count, size_t at, double start_s) {
    const double *ahead_s = ends_s + at;
    if (ahead_s[FT_LOOK_AHEAD - 1] > start_s) {
#pragma GCC unroll 8
        for (size_t i = 0; i + 1 < FT_LOOK_AHEAD; i++) at += ft_at_most(&ahead_s[i], &start_s);
        return at;
    }
    size_t reach = 2 * (size_t)FT_LOOK_AHEAD;
    for (; at + reach < count && ends_s[at + reach] <= start_s; reach *= 2) at += reach;
    at += ft_first_at_least(ends_s + at, ft_min(reach, count - at), sizeof *ends_s, 0, start_s);
    return at + (ends_s[at] == start_s);
}

/* Adds each transfer's bytes to the next pause. The pauses are found in batches, so that cache misses overlap. */
static void count_link(const ft_pauses *pauses, const double *ends_s, size_t at, ft_link_transfers transfers,
                       size_t link_class) {
    double *sums[BATCH];
    for (size_t first = 0; first < transfers.count; first += BATCH) {
        const size_t count = ft_min(BATCH, transfers.count - first);
        for (size_t i = 0; i < count; i++) {
            at = pause_after(ends_s, pauses->all.count, at, transfers.at[first + i].start_s);
            __builtin_prefetch(sums[i] = &pauses->all.at[at].classes.bytes[link_class], 1);
        }
        for (size_t i = 0; i < count; i++) *sums[i] += transfers.at[first + i].bytes;
    }
}

/* A range of pauses at a time, so that they stay in the cache from link to link. */
static void count_links(const ft_pauses *pauses, const double *ends_s) {
    const ft_view view = pauses->view;
    const uint32_t hub = hub_of(view);
    const size_t last = pauses->all.count - 1;
    const size_t ranges = 1 + ft_min(last / CACHED_PAUSES, ft_view_transfer_count(view) / view.count / FT_LOOK_AHEAD);
    for (size_t range = 0; range < ranges; range++) {
        const size_t first = last * range / ranges, end = last * (range + 1) / ranges;
        for (uint32_t i = 0; i < view.count; i++)
            count_link(pauses, ends_s, first + 1, ft_transfers_between(view.at[i]->data, ends_s[first], ends_s[end]),
                       class_of(view, i, hub));
    }
}

void ft_place_pauses(ft_pauses *pauses, const double *ends_s, ft_arena *arena) {
    count_links(pauses, ends_s);
    pauses->positions = FT_ROOM(arena, double, pauses->all.count + 1);
    pauses->positions[pauses->all.count] = INFINITY;
    ft_class_bytes sums = {0};
    for (size_t i = 0; i < pauses->all.count; i++) {
        ft_pause *pause = &pauses->all.at[i];
        double position = 0;
#pragma GCC unroll 8
        for (size_t link_class = 0; link_class < FT_LINK_CLASSES; link_class++)
            position += pause->classes.bytes[link_class] = sums.bytes[link_class] += pause->classes.bytes[link_class];
        pauses->bytes = pauses->positions[i] = pause->position = position;
    }
}
