/* The real-time priorities of the threads that move cells.
 *
 * A cell reaches the wire only once WireGuard has encrypted it. An ordinary thread waits for a processor while the job
 * computes, so wireguard-go needs real-time priority as much as the sender does. Both rank above the threads whose
 * work grows with the job's traffic. Those in turn rank above the job, or a busy host would lose cells. */
#ifndef SHAPER_PRIORITY_H
#define SHAPER_PRIORITY_H

#include "base/error.h"

#include <sys/types.h>

/* Each is one priority below the one before. The meter comes first, so that it can slow a sender that never rests. */
typedef enum { RANK_METER, RANK_SENDER, RANK_WIREGUARD, RANK_PACKETS, RANK_ORDINARY } thread_rank;

/* Raises the calling thread and wireguard-go, if `wireguard_go` is not 0. This needs root. `top` is the highest
 * priority, or 0 to raise nothing. */
ft_status priority_raise(int top, pid_t wireguard_go, ft_error *err);
/* Lowers the calling thread, and those that it starts from now on. This needs no privilege. */
void priority_lower(int top, thread_rank rank);

#endif
