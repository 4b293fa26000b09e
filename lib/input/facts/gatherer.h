/* Turns a meter's packets into facts, in bounded memory. */
#ifndef FT_INPUT_FACTS_GATHERER_H
#define FT_INPUT_FACTS_GATHERER_H

#include "input/facts/facts.h"
#include "input/flow/observer.h"

typedef struct ft_gatherer ft_gatherer;

/* NULL when out of memory. */
ft_gatherer *ft_gatherer_new(void);
void ft_gatherer_free(ft_gatherer *g);

/* For the meter that sees both directions of a pair of hosts. */
ft_packet_hook ft_gatherer_observer(ft_gatherer *g);

/* Adds to `facts` what was seen since the last call. False when memory runs out. */
bool ft_gatherer_hand_over(ft_gatherer *g, ft_facts *facts);

#endif
