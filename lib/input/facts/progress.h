/* Tells packets that were sent again because they were lost from those that an impatient sender repeated. */
#ifndef FT_INPUT_FACTS_PROGRESS_H
#define FT_INPUT_FACTS_PROGRESS_H

#include "input/flow/observer.h"

/* Of one direction. A zeroed struct has sent nothing. */
typedef struct {
    int64_t sent_ns;        /* its latest payload */
    int64_t overtaken_ns;   /* its latest packet that others had passed */
    int64_t copied_ns;      /* the latest packet that the meter took for a mirror's copy */
    uint32_t copied;        /* the number of the first packet to be copied since the flow last moved on */
    uint32_t ack;           /* TCP: its latest */
    uint16_t header_bytes;  /* TCP: its shortest */
    uint16_t ip_id;         /* of its latest packet that was in order */
    uint16_t tap;           /* of its latest packet */
    uint8_t copies;         /* of `copied`; it stops at 255, as the next does */
    uint8_t copied_packets; /* the values that `copied` has had */
    uint8_t complaints;     /* TCP: signs since `ack` moved that a later segment has arrived */
} ft_progress;

/* Whether it takes up a sequence number of a transport that sends again what is lost. */
static inline bool ft_is_numbered(const ft_packet *p) {
    return (p->is & (FT_IS_SEQUENCED | FT_IS_UNRELIABLE)) == FT_IS_SEQUENCED && !ft_is_encrypted(p->key.protocol) &&
           (p->payload_bytes || !p->header_bytes);
}

/* Ask before adding the packet. `peer` is TCP's opposite direction, or NULL. */
bool ft_is_retry(const ft_progress *own, const ft_observation *seen);
bool ft_was_lost(const ft_progress *own, const ft_progress *peer, const ft_observation *seen);

/* Whether a packet that is no retry could be one, had it an IP identifier to tell by. */
bool ft_may_be_retry(const ft_progress *own, const ft_progress *peer, const ft_observation *seen);

typedef enum { FT_COPY_OF_MIRROR, FT_COPY_IN_DOUBT, FT_COPY_IS_RETRY } ft_copy_kind;

/* For a packet that the meter dropped as a mirror's copy, in place of ft_progress_add(). */
ft_copy_kind ft_progress_add_copy(ft_progress *own, const ft_packet *p);

void ft_progress_add(ft_progress *own, const ft_observation *seen);

#endif
