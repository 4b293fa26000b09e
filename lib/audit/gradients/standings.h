/* How one worker's gradient stands beside those of its peers, step by step. */
#ifndef FT_AUDIT_GRADIENTS_STANDINGS_H
#define FT_AUDIT_GRADIENTS_STANDINGS_H

#include "audit/gradients/statistics.h"

/* The steps in which every gradient is finite, and most are not zero. */
typedef struct {
    size_t workers, count;
    const ft_moments **at;
    size_t *numbers;      /* of each among all the job's steps */
    bool *has_directions; /* false where rounding hides a gradient */
} ft_finite_steps;

ft_finite_steps ft_finite_steps_of(const ft_step_moments *steps, ft_arena *arena);

/* A field is NAN where it is unknown. */
typedef struct {
    double peer_norm;    /* their geometric mean */
    double log_ratio;    /* of its norm to that, as near to 0 as the errors allow */
    double norm_scatter; /* the variance of the logarithms of the peers' norms */

    double cosine;         /* its mean cosine to a peer */
    double agreement;      /* the mean cosine between two peers */
    double turn;           /* the second less the first */
    double cosine_scatter; /* the variance of such a cosine, from its change since the step before */
    double excess;         /* its squared distance to a peer over that between two peers, less one */

    /* The root mean square of its cosines to the peers, and of theirs to one another, over that of random vectors. */
    double overlap, peer_overlap;

    /* Cosines between this step and the one before: of its gradient, of a peer's, and of the difference between two
     * peers. The last is 0 if peers draw their batches from the same data, and nears 1 as their data differ. */
    double persistence, peer_persistence, peer_skew;
} ft_standing;

typedef struct {
    size_t count;
    const size_t *at;
} ft_peer_set;

/* One standing for each step. It takes two peers or more. */
ft_standing *ft_standings_of(const ft_finite_steps *steps, size_t worker, ft_peer_set peers, ft_arena *arena);

/* The mean of a field over the steps from `first` to `end` in which it is known, or NAN. */
#define FT_MEAN_OF(field, standings, first, end) ft_mean_at(standings, offsetof(ft_standing, field), first, end)
double ft_mean_at(const ft_standing *standings, size_t offset, size_t first, size_t end);

/* The workers, with those first that stray furthest from the rest over all steps. */
size_t *ft_rank_by_straying(const ft_finite_steps *steps, ft_arena *arena);

#endif
