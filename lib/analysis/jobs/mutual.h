/* Which links could be part of a collective, judged by their bytes and by when these pass. */
#ifndef FT_ANALYSIS_JOBS_MUTUAL_H
#define FT_ANALYSIS_JOBS_MUTUAL_H

#include "analysis/links/fabric.h"

/* The links whose bytes are answered, or passed on, over the same stretch of time. Backups, downloads and checkpoints
 * flow one way, and are left out. */
ft_view ft_mutual_links(const ft_fabric *fabric, ft_arena *arena);

/* Whether two links carry their bytes over the same stretch of time, however many each has. */
bool ft_links_are_concurrent(const ft_link *a, const ft_link *b);

#endif
