/* The hosts at the ends of flows, which can change as tenants and translations come to light. */
#ifndef FT_INPUT_FLOW_ENDPOINTS_H
#define FT_INPUT_FLOW_ENDPOINTS_H

#include "base/remarks.h"
#include "input/flow/meter.h"

/* Sets a flow's hosts and tenants. A host is FT_NONE past the limit. */
ft_status ft_find_flow_hosts(ft_meter *m, ft_flow *flow, ft_error *err);

/* Finds a flow's hosts again after its key or tenants may have changed, and sets `*moved` if they differ. In a compact
 * trace the flow's earlier packets stay on the old link. */
ft_status ft_move_flow(ft_meter *m, ft_flow *flow, bool *moved, ft_error *err);

/* Gives the transfers since this time the hosts that their flows now have. */
void ft_move_transfers(ft_meter *m, int64_t since_ns);

/* Calls ft_move_flow() for every flow, and then ft_move_transfers(). */
ft_status ft_move_to_tenants(ft_meter *m, ft_error *err);

/* Call it after the last packet. It decides the tenants that are still in doubt, and gives the first tenant of each
 * reused address a suffix like those of the others. */
ft_status ft_name_tenants(ft_meter *m, ft_remarks *notes, ft_error *err);

#endif
