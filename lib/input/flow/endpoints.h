/* The hosts at the ends of flows, which can change as tenants and translations come to light. */
#ifndef FT_INPUT_FLOW_ENDPOINTS_H
#define FT_INPUT_FLOW_ENDPOINTS_H

#include "base/remarks.h"
#include "input/flow/meter.h"

/* Sets a flow's hosts and tenants. A host is FT_NONE past the limit. */
ft_status ft_find_flow_hosts(ft_meter *m, ft_flow *flow, ft_error *err);

/* For a flow whose key or tenants may have changed. Sets `*moved` if its hosts have. An outline keeps the few packets
 * so far on the old link. */
ft_status ft_move_flow(ft_meter *m, ft_flow *flow, bool *moved, ft_error *err);

/* Gives the transfers since this time the hosts that their flows now have. */
void ft_move_transfers(ft_meter *m, int64_t since_ns);

/* Both, for every flow. */
ft_status ft_move_to_tenants(ft_meter *m, ft_error *err);

/* After the last packet: settles what is still in doubt, and gives the first tenant of each reused address a name like
 * those of the others. */
ft_status ft_name_tenants(ft_meter *m, ft_remarks *notes, ft_error *err);

#endif
