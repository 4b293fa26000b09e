/* The fast lane: what ft_account() and the meter's counting come to for a packet that is simply the next of its flow.
 * Any other packet is left to them, untouched. tests/property/test_lane.c holds the two ways to the same result. */
#ifndef FT_INPUT_FLOW_FAST_PATH_H
#define FT_INPUT_FLOW_FAST_PATH_H

#include "input/flow/meter.h"

/* The FT_LANE_ bits for a flow between two hosts, as ft_account() leaves it. */
uint8_t ft_fast_path_accepts(const ft_flow *flow);

/* For each packet of a batch, the flow that it likely belongs to. Flows are looked up all at once and fetched ahead, so
 * that the waits for memory overlap. */
enum { FT_PREFETCH_AHEAD = 9 };
typedef struct {
    ft_flow *flows[FT_BATCH + FT_PREFETCH_AHEAD];
} ft_guesses;

/* For the packets from `first` on. The table must not be empty. Guesses last until its flows move. */
void ft_fast_path_guess(const ft_flow_table *t, const ft_batch *batch, size_t first, ft_guesses *guesses);

/* Takes packets from `*at` on, and moves that to the first one that it leaves. False when memory runs out. */
bool ft_fast_path_take(ft_meter *m, const ft_batch *batch, const ft_guesses *guesses, size_t *at);

/* Adds to the totals and the tally, once every packet of the batch was taken or given up. */
void ft_fast_path_count(ft_meter *m, const ft_batch *batch);

#endif
