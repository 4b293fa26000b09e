/* Connected components of links: sets of hosts that may be a job. */
#ifndef FT_ANALYSIS_JOBS_COMPONENTS_H
#define FT_ANALYSIS_JOBS_COMPONENTS_H

#include "analysis/links/fabric.h"

typedef FT_LIST(uint32_t) ft_host_list;
typedef FT_LIST(ft_view) ft_views;

/* The hosts at the ends of the links, sorted. */
ft_host_list ft_hosts_of(ft_view view, ft_arena *arena);

/* The place of `host` in such a list, or FT_NONE. */
static inline uint32_t ft_host_index(ft_host_list hosts, uint32_t host) {
    return ft_find_number(hosts.at, hosts.count, host);
}

/* The view must be in the order of its fabric, which is that of the links' addresses in memory. */
bool ft_view_has(ft_view sorted, const ft_link *link);

/* Splits links into sets that share no host. */
ft_views ft_components(ft_view view, ft_arena *arena);

/* The links on which `hosts` send: `inside` to one another, and `exits` to other hosts. */
void ft_links_from(const ft_fabric *fabric, ft_host_list hosts, ft_view *inside, ft_view *exits, ft_arena *arena);

#endif
