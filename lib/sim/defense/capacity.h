/* What a trace shows of the rate of its hosts' ports. */
#ifndef FT_SIM_DEFENSE_CAPACITY_H
#define FT_SIM_DEFENSE_CAPACITY_H

#include "sim/defense/plan.h"

/* A trace shows a burst to no better than a millisecond, and an offloaded frame at an instant. */
static const double FT_OFFLOAD_BYTES = 65536, FT_RESOLUTION_S = 1e-3;

/* The credit that a shaper or a policer may have saved up, and then lets through faster than its rate. */
static const double FT_CREDIT_BYTES = 4 * 65536;

/* In bytes a second. */
typedef struct {
    double peak;      /* the lowest rate at which every port carries the plan's bursts without delay */
    double sustained; /* that the job's heavy senders all kept up once their credit was spent: a lower bound */
    bool shaped;      /* the links seem to hold them to it; else it may be the job that is slow */
} ft_port_rates;

ft_port_rates ft_port_rates_of(const ft_plan *plan);

#endif
