/* Tells packets that were sent again because they were lost from those that an impatient sender repeated. */
#ifndef FT_FACTS_PROGRESS_H
#define FT_FACTS_PROGRESS_H

#include "flow/observer.h"

/* Of one direction. A zeroed struct has sent nothing. */
typedef struct {
    int64_t sent_ns;       /* its latest payload */
    int64_t overtaken_ns;  /* its latest packet that others had passed */
    uint32_t ack;          /* TCP: its latest */
    uint16_t header_bytes; /* TCP: its shortest */
    uint16_t ip_id;        /* of its latest packet that was in order */
    uint8_t complaints;    /* TCP: signs since `ack` moved that a later segment has arrived */
} ft_progress;

/* Ask before adding the packet. `peer` is TCP's opposite direction, or NULL. */
bool ft_is_retry(const ft_progress *own, const ft_observation *seen);
bool ft_was_lost(const ft_progress *own, const ft_progress *peer, const ft_observation *seen);

void ft_progress_add(ft_progress *own, const ft_observation *seen);

#endif
