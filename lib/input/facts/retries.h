/* Follows flows that send a packet again, until their peer answers. */
#ifndef FT_INPUT_FACTS_RETRIES_H
#define FT_INPUT_FACTS_RETRIES_H

#include "input/facts/facts.h"

enum { FT_RETRY_PAIRS = 1 << 12, FT_RETRIES_EACH_PAIR = 4 };

typedef struct {
    uint64_t link;           /* a hash of the sender and the receiver */
    uint32_t channel, tries; /* the times that it went back to `first` unanswered; 0 in a free place */
    uint32_t first, latest;  /* sequence numbers, with an RDMA one in the top 24 bits */
} ft_retry;

/* A zeroed struct follows none. When places run out, the flow with the fewest tries is dropped. */
typedef struct {
    size_t open;
    ft_retry at[FT_RETRY_PAIRS][FT_RETRIES_EACH_PAIR];
} ft_retries;

/* Notes a retransmission, and tells whether its flow has now gone unanswered too often. */
bool ft_retries_repeat(ft_retries *r, const ft_ends *ends, const ft_packet *p);

bool ft_is_answer(const ft_packet *p);

/* Call it for every packet. It gives the number of flows that the packet answers after too many retries. */
uint32_t ft_retries_answer(ft_retries *r, const ft_ends *ends, const ft_packet *p);

#endif
