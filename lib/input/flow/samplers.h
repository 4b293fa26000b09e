/* How many packets an sFlow sample stands for, and whether another switch has counted them. */
#ifndef FT_INPUT_FLOW_SAMPLERS_H
#define FT_INPUT_FLOW_SAMPLERS_H

#include "base/map.h"
#include "input/decode/sflow.h"
#include "input/flow/table.h"

enum { FT_MAX_SAMPLERS = 1 << 18, FT_MAX_SAMPLED_LINKS = 1 << 21 };

/* One port of one switch. */
typedef struct {
    uint32_t sequence, pool, drops; /* of its latest sample */
    uint32_t unarrived;             /* of the latest gap: samples that may yet come */
    bool pool_has_moved;
    double pending_packets, pending_samples;      /* by the stated rate, since the pool last moved */
    double pool_packets, stated_packets, samples; /* recent sums: by the pool, and by the stated rate */
} ft_sampler;

/* A zeroed struct knows none. */
typedef struct {
    ft_sampler *at;
    size_t count, capacity;
    ft_map by_port;
    ft_map views_by_link;
} ft_samplers;

void ft_samplers_clear(ft_samplers *s);

/* Call it for every sample, used or not. It sets the sample's `packets`, and adds the samples that were lost before it
 * to `*lost`. False when memory runs out. */
bool ft_samplers_weigh(ft_samplers *s, ft_sample *sample, uint64_t *lost);

/* Sets `*counts` unless the packets that the sample stands for are counted elsewhere. False when memory runs out. */
bool ft_samplers_admit(ft_samplers *s, ft_flow *flow, const ft_packet *p, const ft_sample *sample, bool *counts);

#endif
