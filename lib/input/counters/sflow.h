/* Holds sFlow's counter samples while captures are read. The loader then decides whether they become ports' counters.
 */
#ifndef FT_INPUT_COUNTERS_SFLOW_H
#define FT_INPUT_COUNTERS_SFLOW_H

#include "input/counters/counters.h"
#include "input/flow/meter.h"

/* A zeroed struct is empty. */
typedef struct {
    struct ft_sflow_port *ports;
    size_t count, capacity;
    ft_map by_hash;
    uint64_t samples;
} ft_sflow_counters;

void ft_sflow_counters_clear(ft_sflow_counters *s);

/* A hook for a meter, which adds its counter samples to `s`. */
ft_counter_hook ft_sflow_counters_hook(ft_sflow_counters *s);

/* Moves the samples to `counters`, as running totals of switches' ports. */
ft_status ft_sflow_counters_hand_over(ft_sflow_counters *s, ft_counters *counters, ft_error *err);

#endif
