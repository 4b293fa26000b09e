/* All the links of a trace, or of a part of it. */
#ifndef FT_ANALYSIS_LINKS_FABRIC_H
#define FT_ANALYSIS_LINKS_FABRIC_H

#include "analysis/links/build.h"

typedef struct {
    ft_links links;  /* by sender, then receiver */
    uint32_t *hosts; /* sorted; a part lists only the ends of its own links, so that it stays small */
    uint32_t host_count;
    ft_view *out, *in; /* by place in `hosts` */
} ft_fabric;

/* `consumed` is as for ft_build_links(). */
ft_fabric ft_fabric_of(const ft_trace *trace, ft_trace *consumed, const ft_worker *worker);

/* The links on which these hosts sent in [from_s, to_s). `hosts` must be sorted. The part shares its transfers with
 * `fabric`. */
const ft_fabric *ft_fabric_part(const ft_fabric *fabric, const uint32_t *hosts, size_t host_count, double from_s,
                                double to_s, ft_arena *arena);

/* The links from a host. */
ft_view ft_fabric_out(const ft_fabric *fabric, uint32_t host);

#endif
