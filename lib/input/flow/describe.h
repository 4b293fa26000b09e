/* Describes a meter's flows in a part. */
#ifndef FT_INPUT_FLOW_DESCRIBE_H
#define FT_INPUT_FLOW_DESCRIBE_H

#include "input/flow/meter.h"

/* The part must hold only transfers, with the meter's flow numbers. This renumbers the flows, describes those that are
 * still in the meter's table, and moves the merge log into the part. */
ft_status ft_describe_flows(ft_meter *m, ft_part *part, ft_error *err);

/* Adds an FT_TENANT_FACT for each of the part's hosts that has its plain address but was seen under a tag. */
ft_status ft_save_tenants(const ft_meter *m, ft_part *part, ft_error *err);

/* FT_PROTOCOL_COUNT for a name that this version does not know. */
ft_protocol ft_protocol_named(const char *name);

#endif
