/* From a meter's flows to a part's. */
#ifndef FT_INPUT_FLOW_DESCRIBE_H
#define FT_INPUT_FLOW_DESCRIBE_H

#include "input/flow/meter.h"

/* The part has transfers under the meter's flow numbers, and nothing else yet. This renumbers them, describes the flows
 * that are still in the meter's table, and closes its ledger into the part. */
ft_status ft_describe_flows(ft_meter *m, ft_part *part, ft_error *err);

/* Adds an FT_TENANT_FACT for each of the part's hosts that has its plain address but was seen under a tag. */
ft_status ft_save_tenants(const ft_meter *m, ft_part *part, ft_error *err);

/* FT_PROTOCOL_COUNT for a name that this version does not know. */
ft_protocol ft_protocol_named(const char *name);

#endif
