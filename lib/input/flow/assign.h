/* Finds the flow that a packet belongs to, or opens it. That is the flow of its key, unless the capture shows its
 * connection under several tags, or on both sides of a NAT. */
#ifndef FT_INPUT_FLOW_ASSIGN_H
#define FT_INPUT_FLOW_ASSIGN_H

#include "input/flow/meter.h"

/* On entry `*flow` is the flow of the packet's key, or NULL if the caller has not found one. On return it is NULL only
 * past the limit on hosts. The packet gets the key of its flow, and may get the fate of a duplicate. */
ft_status ft_assign_packet(ft_meter *m, ft_packet *p, ft_flow **flow, ft_error *err);
ft_status ft_assign_sample(ft_meter *m, ft_packet *p, const ft_sample *sample, ft_flow **flow, ft_error *err);

#endif
