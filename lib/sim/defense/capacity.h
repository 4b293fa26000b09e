/* What a trace shows of the rate of its hosts' ports. */
#ifndef FT_SIM_DEFENSE_CAPACITY_H
#define FT_SIM_DEFENSE_CAPACITY_H

#include "sim/defense/plan.h"

/* A trace times a burst to a millisecond at best, and shows an offloaded frame as taking no time. */
static const double FT_OFFLOAD_BYTES = 65536, FT_RESOLUTION_S = 1e-3;

/* The tokens that a shaper or a policer may have saved up, which let a burst through faster than its rate. */
static const double FT_CREDIT_BYTES = 4 * 65536;

/* In bytes a second. */
typedef struct {
    double peak;      /* the lowest rate at which every port carries the plan's bursts without delay */
    double sustained; /* a lower bound: every heavy sender kept it up after its tokens were spent */
    bool shaped;      /* the links seem to limit the senders to that rate; otherwise the job may be the limit */
} ft_port_rates;

ft_port_rates ft_port_rates_of(const ft_plan *plan);

#endif
