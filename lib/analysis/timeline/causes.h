/* Waiting on the network against computing, for a run of steps and for a change between two runs. */
#ifndef FT_ANALYSIS_TIMELINE_CAUSES_H
#define FT_ANALYSIS_TIMELINE_CAUSES_H

#include "analysis/timeline/step_split.h"

/* A 95% interval reaches this many standard errors either way. */
#define FT_INTERVAL_ERRORS 2.0

/* Sets `busy_s`, `network_s` and `compute_s` of a run whose `step_s` is set. */
void ft_split_run(const ft_study *study, const ft_step_split *split, ft_step_run *run);

/* Sets the cause, the split of the change, and the links and hosts of a comparison whose step time has changed. */
void ft_find_cause(ft_study *study, const ft_step_split *before, const ft_step_split *after, ft_comparison *c);

void ft_set_cause_unknown(ft_comparison *c, const char *reason);

#endif
