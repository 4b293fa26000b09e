/* The fast lane: what ft_account() and the meter's counting come to for a packet that is simply the next of its flow.
 * Any other packet is left to them, untouched. tests/property/test_lane.c holds the two ways to the same result. */
#ifndef FT_FLOW_LANE_H
#define FT_FLOW_LANE_H

#include "flow/meter.h"

/* Guesses are looked at this far past the batch's end, where they may be 0. */
enum { FT_LANE_AHEAD = 6 };

/* Takes packets from `*at` on, and moves that to the first one that it leaves. `guesses` are from ft_flow_guess().
 * False when memory runs out. */
bool ft_lane_take(ft_meter *m, const ft_batch *batch, const uint32_t *guesses, size_t *at);

#endif
