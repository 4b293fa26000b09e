/* All the links of a trace, or of a part of it. */
#ifndef FT_ANALYSIS_LINKS_FABRIC_H
#define FT_ANALYSIS_LINKS_FABRIC_H

#include "analysis/links/build.h"

typedef struct {
    ft_links links;  /* by sender, then receiver */
    uint32_t *hosts; /* rising; a part has only the ends of its links, so its cost does not follow the whole */
    uint32_t host_count;
    ft_view *out, *in; /* by place in `hosts` */
} ft_fabric;

/* To `consume` a trace is to give back the memory of its transfers as they are read. They mean nothing afterwards. */
ft_fabric ft_fabric_of(const ft_trace *trace, bool consume, const ft_worker *worker);

/* What these hosts, in rising order, sent in [from_s, to_s). It shares its transfers with `fabric`. */
const ft_fabric *ft_fabric_part(const ft_fabric *fabric, const uint32_t *hosts, size_t host_count, double from_s,
                                double to_s, ft_arena *arena);

/* The links from a host. */
ft_view ft_fabric_out(const ft_fabric *fabric, uint32_t host);

#endif
