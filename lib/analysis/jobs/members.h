/* Decides which links follow a cadence, and so belong to its job. */
#ifndef FT_ANALYSIS_JOBS_MEMBERS_H
#define FT_ANALYSIS_JOBS_MEMBERS_H

#include "analysis/jobs/components.h"
#include "analysis/steps/cadence.h"
#include "base/workers.h"

/* A step smaller than this on its busiest link is a heartbeat. */
#define FT_MIN_STEP_BYTES 8192.0

bool ft_keeps_step(const ft_link *link, ft_step_spans steps);

/* The links of a component that follow the steps and are connected with `seed`. `by_all` says that the steps were found
 * in the sum of all its links. */
ft_view ft_links_in_step(ft_view component, const ft_link *seed, const ft_cadence *cadence, bool by_all,
                         const ft_worker *worker);

/* Whether a cadence that was found on the links `shown_by` also holds for the other links among the hosts of `in_step`.
 */
bool ft_holds_on_other_links(const ft_cadence *cadence, ft_view shown_by, ft_view in_step, ft_view component,
                             ft_arena *scratch);

/* Whether one-way traffic between two of a job's hosts runs through the steps without following them, as a file copy
 * does. The end of a start-up broadcast, which may fall into the first step, does not count. */
bool ft_is_stray(const ft_link *link, ft_step_spans steps);

#endif
