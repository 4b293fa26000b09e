/* From a trace to its links, which come by sender and then receiver, and are not yet indexed. */
#ifndef FT_ANALYSIS_LINKS_DEAL_H
#define FT_ANALYSIS_LINKS_DEAL_H

#include "analysis/links/links.h"
#include "base/workers.h"

typedef FT_LIST(ft_link) ft_links;

/* To `spend` a trace is to give back the memory of its transfers as they are read. */
ft_links ft_deal_transfers(const ft_trace *trace, bool spend, const ft_worker *worker);

/* outlined.c. The same for a trace that has an outline. */
ft_links ft_copy_outline(const ft_trace *trace, bool spend, const ft_worker *worker);

/* finish.c, for both of the above. ft_links_lay_out() gives each link room for its counts of data and control
 * transfers, and returns all that room. ft_link_finish() sorts a link's transfers and sums their bytes. */
ft_link_transfers ft_links_lay_out(ft_links links, ft_arena *arena);
void ft_link_finish(ft_link *link);

/* No time lies before the origin. */
static inline ft_link_transfer ft_link_transfer_of(int64_t start_ns, int64_t end_ns, uint64_t bytes,
                                                   int64_t origin_ns) {
    return (ft_link_transfer){(double)(start_ns - origin_ns) / 1e9, (double)(end_ns - origin_ns) / 1e9, (double)bytes};
}

#endif
