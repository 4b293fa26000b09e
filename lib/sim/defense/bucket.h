/* A token bucket with a queue in front of it, first come first served. */
#ifndef FT_SIM_DEFENSE_BUCKET_H
#define FT_SIM_DEFENSE_BUCKET_H

#include "sim/defense/defense.h"

typedef struct {
    double ns_each_byte, depth_ns;
    double empty_ns; /* when its tokens were, or will be, used up */
} ft_bucket;

/* Makes buckets that are full of tokens. */
static inline ft_bucket *ft_buckets_of(ft_arena *arena, size_t count, double bytes_each_s, double depth_bytes) {
    ft_bucket *buckets = FT_NEW(arena, ft_bucket, count);
    for (size_t i = 0; i < count; i++)
        buckets[i] = (ft_bucket){1e9 / bytes_each_s, 1e9 / bytes_each_s * depth_bytes, -INFINITY};
    return buckets;
}

/* Makes one bucket for each host. */
static inline ft_bucket *ft_buckets_new(const ft_plan *plan, double bytes_each_s, double depth_bytes) {
    return ft_buckets_of(plan->arena, plan->host_count, bytes_each_s, depth_bytes);
}

/* Takes the transfer's tokens, and returns the time by which all of them have accrued. */
static inline double ft_bucket_charge(ft_bucket *b, const ft_transfer *t) {
    b->empty_ns = fmax(b->empty_ns, (double)t->start_ns - b->depth_ns) + (double)t->wire_bytes * b->ns_each_byte;
    return b->empty_ns;
}

static inline int64_t ft_no_earlier(int64_t time_ns, double bound_ns) {
    return bound_ns > (double)time_ns ? ft_later(time_ns, (int64_t)fmin(bound_ns, (double)FT_END_OF_TIME_NS)) : time_ns;
}

/* Delays the transfer's first and last packet until each has its tokens. */
static inline void ft_bucket_pass(ft_bucket *b, ft_transfer *t) {
    double last_ns = ft_bucket_charge(b, t);
    double after_first_bytes = (double)t->wire_bytes * (t->packets ? 1 - 1.0 / t->packets : 1);
    t->start_ns = ft_no_earlier(t->start_ns, last_ns - after_first_bytes * b->ns_each_byte);
    t->end_ns = ft_no_earlier(ft_later(t->end_ns, t->start_ns), last_ns);
}

/* Control packets use tokens but are not delayed, as they fit between the packets of other flows. */
static inline void ft_bucket_take(ft_bucket *bucket, ft_transfer *t) {
    if (ft_is_data(t))
        ft_bucket_pass(bucket, t);
    else
        ft_bucket_charge(bucket, t);
}

#endif
