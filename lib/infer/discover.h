/* Finding jobs: hosts whose traffic keeps one cadence. */
#ifndef FT_INFER_DISCOVER_H
#define FT_INFER_DISCOVER_H

#include "base/workers.h"
#include "cadence/cadence.h"
#include "infer/crowds.h"

typedef struct {
    ft_hosts hosts;
    ft_view links; /* between its hosts */
    ft_view exits; /* from its hosts to others */
    ft_cadence cadence;
    ft_views rails; /* `links`, split into sets that share no host; the heaviest first */
} ft_found;

typedef FT_LIST(ft_found) ft_founds;

/* discover.c. Crowds without a cadence are included. */
ft_founds ft_discover(const ft_fabric *fabric, ft_plans *plans, const ft_worker *worker);

/* runs.c. The moment at which a crowd stops one job and starts another. NAN if it does not. `whole` is the
 * cadence of all of the crowd. */
double ft_change_of_run(const ft_fabric *fabric, ft_view crowd, const ft_cadence *whole, ft_plans *plans,
                        const ft_worker *worker);

/* rails.c. Joins jobs that have the same shape and step in lock. The heaviest job comes first. */
ft_founds ft_join_rails(ft_founds jobs, ft_arena *arena, ft_arena *scratch);

#endif
