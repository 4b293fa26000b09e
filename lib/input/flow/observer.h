/* A hook that sees every packet that a meter takes, to collect details that a trace leaves out. */
#ifndef FT_INPUT_FLOW_OBSERVER_H
#define FT_INPUT_FLOW_OBSERVER_H

#include "input/flow/table.h"

/* A record once the meter has accounted for it, or a packet that sFlow sampled. It lasts for the call. */
typedef struct {
    const ft_record *record;
    const ft_packet *packet; /* of any fate */
    const ft_flow *flow;     /* NULL unless the fate is FT_FATE_FLOW */
    uint32_t sampling_rate;  /* 0 unless it is a sample */
    bool repeated, late;     /* as ft_losses counts them */
    bool tenant_in_doubt;    /* for a few packets more, its flow may yet move to other hosts */
} ft_observation;

/* A zeroed struct is none. `see` gives false when memory runs out. */
typedef struct {
    bool (*see)(void *context, const ft_observation *seen);
    void *context;
} ft_packet_hook;

#endif
