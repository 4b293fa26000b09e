/* Keeps the memory of a long-running meter bounded, by removing finished transfers, idle flows and unused hosts. None
 * of these may be called once the meter's trace is finished. */
#ifndef FT_INPUT_FLOW_DRAIN_H
#define FT_INPUT_FLOW_DRAIN_H

#include "input/flow/meter.h"

/* The transfers are roughly in order of start, and last for the call. Their hosts are those of the meter's trace. */
typedef ft_status ft_transfer_taker(void *context, const ft_transfer *transfers, size_t count, ft_error *err);

/* Hands over and removes the transfers that no packet from `now_ns` on can extend; with INT64_MAX, all. The totals
 * stay. If `take` fails, nothing is removed. */
ft_status ft_meter_drain(ft_meter *m, int64_t now_ns, ft_transfer_taker *take, void *context, ft_error *err);

/* Retires the flows whose last packet is outside [from_ns, to_ns], and counts them as evicted. */
ft_status ft_meter_expire(ft_meter *m, int64_t from_ns, int64_t to_ns, ft_error *err);

/* Drops the hosts that no flow and no transfer still names. The others keep their order, and get new numbers. */
ft_status ft_meter_forget_hosts(ft_meter *m, ft_error *err);

#endif
