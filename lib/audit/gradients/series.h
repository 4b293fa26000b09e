/* A group's buckets in the order in which its workers began them, and the steps that they make. */
#ifndef FT_AUDIT_GRADIENTS_SERIES_H
#define FT_AUDIT_GRADIENTS_SERIES_H

#include "audit/gradients/recording.h"

typedef struct {
    const ft_worker_group *group;
    size_t count;
    const ft_reduced_bucket **buckets;
    bool *follows_break;   /* a collective may be missing just before this one */
    const ft_loss *losses; /* one for each tag, in order */
    size_t loss_count;
} ft_bucket_series;

/* The buckets of one step, which start at `first` in the series. */
typedef struct {
    size_t first, length;
    const char *evidence;
} ft_bucket_cycle;

/* period.c: finds buckets that make one step's worth, though they may start in the middle of a step. `given_length` is
 * the user's count, or 0. The length is 0 if the traffic does not settle it. */
ft_bucket_cycle ft_find_bucket_cycle(const ft_bucket_series *series, size_t given_length, ft_arena *arena);

/* A step with a flaw may lack buckets. */
typedef struct {
    const ft_reduced_bucket *const *buckets;
    size_t bucket_count;
    ft_flaw flaw;
} ft_bucket_step;

typedef struct {
    FT_LIST(ft_bucket_step) steps; /* none if the boundaries are unknown */
    size_t buckets_per_step;
    const char *evidence;
    uint64_t left_out_bytes; /* of collectives that belong to no step */
} ft_step_cut;

/* steps.c */
ft_step_cut ft_cut_into_steps(const ft_bucket_series *series, size_t given_length, ft_arena *arena);

#endif
