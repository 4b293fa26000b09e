/* Whether two candidates with as many hosts keep time so closely that they must be rails of one job. */
#ifndef FT_ANALYSIS_JOBS_LOCK_H
#define FT_ANALYSIS_JOBS_LOCK_H

#include "analysis/jobs/discover.h"

/* The share by which the periods of like jobs differ. */
#define FT_SAME_PERIOD 0.05

/* The most NICs that a node usually has. */
enum { FT_USUAL_RAILS = 16 };

/* A candidate, with the figures that the comparisons use. */
typedef struct {
    ft_candidate *job;
    const ft_link *heaviest;
    double bytes, heaviest_step_bytes;
    ft_range span_s; /* from its first byte to its last */
    size_t similar;  /* candidates with as many hosts and the same period, itself included */
} ft_rail;

/* The times that the other rails of a job must keep to. */
typedef struct {
    const ft_rail *leader;
    double *cuts_s;      /* the middle of the pause before each step, and after the last */
    ft_range *quiet_s;   /* for each step, the first half of a pause of all the leader's links */
    double slip_s;       /* the most by which a rail's offset usually changes from step to step */
    double offset_s;     /* the most by which a rail's steps end apart from the leader's */
    double moment_s;     /* steps that end within this end together */
    double shaper_lag_s; /* the offset that is allowed where a shaper times the steps; else 0 */
} ft_lock;

/* `similar` is left for the caller. */
ft_rail ft_rail_of(ft_candidate *job);

/* The leader must have steps. */
ft_lock ft_lock_of(const ft_rail *leader, ft_arena *scratch);

bool ft_is_in_lock(const ft_lock *lock, const ft_rail *other, ft_arena *scratch);

#endif
