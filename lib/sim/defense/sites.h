/* Sites, and the link by which each reaches the others. All that leaves or enters a site shares that link. */
#ifndef FT_SIM_DEFENSE_SITES_H
#define FT_SIM_DEFENSE_SITES_H

#include "sim/defense/defense.h"

typedef struct ft_sites {
    uint32_t *of_host;  /* NULL without sites; 0 for a host that none names */
    size_t count;       /* with that one */
    double bits_each_s; /* in each direction; 0 for no limit */
    int64_t latency_ns;
} ft_sites;

ft_status ft_sites_of(const ft_plan *plan, const ft_defend_options *options, ft_sites *sites, ft_error *err);

static inline bool ft_crosses(const ft_sites *sites, uint32_t src, uint32_t dst) {
    return sites->of_host && sites->of_host[src] != sites->of_host[dst];
}

/* The load on the busiest direction of a site's link, given that of each path, or 1 for each if that is NULL. */
double ft_load_on_a_site_link(const ft_plan *plan, const ft_sites *sites, const double *loads);

/* The queues at the sender's site and at the receiver's. */
extern const ft_defense_kind ft_site_out, ft_site_in;

#endif
