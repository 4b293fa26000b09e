/* Builds the links of a trace. */
#ifndef FT_ANALYSIS_LINKS_BUILD_H
#define FT_ANALYSIS_LINKS_BUILD_H

#include "analysis/links/links.h"
#include "base/workers.h"

typedef FT_LIST(ft_link) ft_links;

/* The links come in order of sender and then receiver, without `reverse` and the hosts' places. `consumed` is NULL, or
 * else the same trace. The memory of its rows is then given back, and the rows mean nothing afterwards. */
ft_links ft_build_links(const ft_trace *trace, ft_trace *consumed, const ft_worker *worker);

/* finish.c: sorts a link's transfers by start, and sums their bytes. */
void ft_link_finish(ft_link *link);

#endif
