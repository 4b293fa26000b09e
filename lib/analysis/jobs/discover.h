/* Finds jobs: sets of hosts whose traffic has one cadence. */
#ifndef FT_ANALYSIS_JOBS_DISCOVER_H
#define FT_ANALYSIS_JOBS_DISCOVER_H

#include "analysis/jobs/components.h"
#include "analysis/steps/cadence.h"
#include "base/workers.h"

typedef struct {
    ft_host_list hosts;
    ft_view links; /* between its hosts */
    ft_view exits; /* from its hosts to others */
    ft_cadence cadence;
    double stray_bytes; /* between its hosts, on links that ignore its steps */
} ft_candidate;

typedef FT_LIST(ft_candidate) ft_candidates;

/* discover.c. Components without a cadence are included. */
ft_candidates ft_discover(const ft_fabric *fabric, ft_plans *plans, const ft_worker *worker);

/* runs.c. The moment at which a component stops one job and starts another. NAN if it does not. `whole` is the
 * cadence of all of the component. */
double ft_change_of_run(const ft_fabric *fabric, ft_view component, const ft_cadence *whole, ft_plans *plans,
                        const ft_worker *worker);

/* stages.c. Joins candidates without steps if each host of one feeds a host of the other. Hosts are numbered below
 * `host_count`. */
ft_candidates ft_join_stages(ft_candidates jobs, uint32_t host_count, ft_arena *arena, ft_arena *scratch);

/* rails.c. Joins candidates that have the same shape and run in lockstep. The heaviest job comes first. */
ft_candidates ft_join_rails(ft_candidates jobs, ft_arena *arena, ft_arena *scratch);

#endif
