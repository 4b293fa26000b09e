/* The fast path: a shortcut through ft_account() and the meter's counting, for a packet that is simply the next of its
 * flow. It leaves any other packet untouched. tests/property/test_fast_path.c checks that both ways give the same
 * result. */
#ifndef FT_INPUT_FLOW_FAST_PATH_H
#define FT_INPUT_FLOW_FAST_PATH_H

#include "input/flow/meter.h"

/* The FT_FAST_ bits for a flow between two hosts, in the state that ft_account() has left it in. */
uint8_t ft_fast_path_accepts(const ft_flow *flow);

/* For each packet of a batch, the flow that it likely belongs to. With many flows, both a flow's slot and the flow
 * itself have left the cache. So the slot is fetched two strides ahead of the packet's turn, and the flow one. */
enum { FT_GUESS_STRIDE = FT_BATCH_PADDING / 2 };
typedef struct {
    ft_flow *flows[FT_BATCH + FT_GUESS_STRIDE];
} ft_guesses;

/* Guesses for the stride of packets from `first` on. The table must not be empty. The guesses are valid until its flows
 * move. */
void ft_fast_path_guess(const ft_flow_table *t, const ft_batch *batch, size_t first, ft_guesses *guesses);

/* Call it at each packet's turn, with that packet's header and guess. It guesses for the packet a stride later. */
FT_INLINE void ft_guess_ahead(const ft_flow_table *t, const ft_fast_header *h, ft_flow **guess) {
    __builtin_prefetch(ft_first_slot(t, h[FT_BATCH_PADDING].fingerprint));
    ft_flow_prefetch(guess[FT_GUESS_STRIDE] = ft_flow_guess(t, h[FT_GUESS_STRIDE].fingerprint));
}

/* Takes packets from `*at` on, and sets `*at` to the first one that it cannot take. False when memory runs out. */
bool ft_fast_path_take(ft_meter *m, const ft_batch *batch, ft_guesses *guesses, size_t *at);

/* Adds the batch's fast headers to the totals and the tally. Call it after the last packet of the batch. */
void ft_fast_path_count(ft_meter *m, const ft_batch *batch);

#endif
