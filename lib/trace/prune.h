/* Drops the hosts that a long-lived trace no longer needs. `used` has an element for each host. */
#ifndef FT_TRACE_PRUNE_H
#define FT_TRACE_PRUNE_H

#include <fabtap/trace.h>

/* Sets `used` to 1 for each host that a transfer names. */
void ft_trace_mark_hosts(const ft_trace *trace, uint32_t *used);

/* Keeps the used hosts, in their order. Each element of `used` becomes the host's new number, or FT_NONE. */
ft_status ft_trace_keep_hosts(ft_trace *trace, uint32_t *used, ft_error *err);

#endif
