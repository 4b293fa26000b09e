/* Distinguishes retransmissions after a real loss from spurious ones, and from a mirror's copies. */
#ifndef FT_INPUT_FACTS_PROGRESS_H
#define FT_INPUT_FACTS_PROGRESS_H

#include "input/flow/observer.h"

/* The state of one direction. A zeroed struct has sent nothing. */
typedef struct {
    int64_t sent_ns;        /* its latest payload */
    int64_t overtaken_ns;   /* when it last had a packet reordered */
    int64_t copied_ns;      /* the latest packet that the meter took for a mirror's copy */
    uint32_t copied;        /* the number of the first packet to be copied since the flow last moved on */
    uint32_t ack;           /* TCP: its latest */
    uint16_t header_bytes;  /* TCP: its shortest */
    uint16_t ip_id;         /* of its latest packet that was in order */
    uint16_t tap;           /* of its latest packet */
    uint8_t copies;         /* of `copied`; it stops at 255, as the next does */
    uint8_t copied_packets; /* the values that `copied` has had */
    uint8_t gap_signals;    /* TCP: signs since `ack` moved that a later segment has arrived */
} ft_progress;

/* Whether the packet uses a sequence number of a reliable transport. */
static inline bool ft_is_numbered(const ft_packet *p) {
    return (p->is & (FT_IS_SEQUENCED | FT_IS_UNRELIABLE)) == FT_IS_SEQUENCED && !ft_is_encrypted(p->key.protocol) &&
           (p->payload_bytes || !p->header_bytes);
}

/* Call these before ft_progress_add(). `peer` is TCP's opposite direction, or NULL. */
bool ft_is_retry(const ft_progress *own, const ft_observation *seen);
bool ft_was_lost(const ft_progress *own, const ft_progress *peer, const ft_observation *seen);

/* Whether a late packet might be a retry. Without an IP identifier that cannot be decided. */
bool ft_may_be_retry(const ft_progress *own, const ft_progress *peer, const ft_observation *seen);

typedef enum { FT_COPY_OF_MIRROR, FT_COPY_IN_DOUBT, FT_COPY_IS_RETRY } ft_copy_kind;

/* For a packet that the meter dropped as a mirror's copy, in place of ft_progress_add(). */
ft_copy_kind ft_progress_add_copy(ft_progress *own, const ft_packet *p);

void ft_progress_add(ft_progress *own, const ft_observation *seen);

#endif
