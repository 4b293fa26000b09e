/* Builds the links of a trace. */
#ifndef FT_ANALYSIS_LINKS_BUILD_H
#define FT_ANALYSIS_LINKS_BUILD_H

#include "analysis/links/links.h"
#include "base/workers.h"

typedef FT_LIST(ft_link) ft_links;

/* The links come in order of sender and then receiver, without `reverse` and the hosts' places. With `consume`, the
 * memory of the trace's rows is given back as they are read, and the rows mean nothing afterwards. */
ft_links ft_build_links(const ft_trace *trace, bool consume, const ft_worker *worker);

/* finish.c: sorts a link's transfers by start, and sums their bytes. */
void ft_link_finish(ft_link *link);

#endif
