#include "input/facts/progress.h"

#include "input/facts/facts.h"

/* TCP's timeout is 200 ms or more on Linux, and NCCL's for RDMA a second or more. Probes come much sooner. */
static const int64_t TIMEOUT_NS = 150000000;
/* Reordering causes the same duplicate acknowledgements as loss, for a round trip or two. */
static const int64_t REORDERING_NS = 10000000;
/* A mirror's copies are one queueing delay apart. Few queues hold a packet this long while its flow sends nothing
 * else. */
static const int64_t SILENCE_NS = 500000;
enum { ENOUGH_GAP_SIGNALS = 2, MAX_COPIED_PACKETS = 2 };

/* A segment that fills a gap is a retry if its IP identifier is later than those of the segments ahead of it. Otherwise
 * it was only reordered. */
bool ft_is_retry(const ft_progress *own, const ft_observation *seen) {
    const ft_packet *p = seen->packet;
    if (ft_is_encrypted(p->key.protocol)) return false;
    return seen->late ? p->header_bytes && p->ip_id && (int16_t)(p->ip_id - own->ip_id) > 0 : seen->repeated;
}

bool ft_was_lost(const ft_progress *own, const ft_progress *peer, const ft_observation *seen) {
    const ft_packet *p = seen->packet;
    if (peer && (int32_t)(p->sequence - peer->ack) < 0) return false;
    if (p->time_ns - own->sent_ns >= TIMEOUT_NS) return true;
    return peer && peer->gap_signals >= ENOUGH_GAP_SIGNALS && p->time_ns - own->overtaken_ns > REORDERING_NS;
}

bool ft_may_be_retry(const ft_progress *own, const ft_progress *peer, const ft_observation *seen) {
    const ft_packet *p = seen->packet;
    if (!seen->late || !p->header_bytes || p->ip_id) return false;
    return p->time_ns - own->sent_ns >= TIMEOUT_NS || (peer && peer->gap_signals >= ENOUGH_GAP_SIGNALS);
}

/* Without an IP identifier, a retry is the same frame as its original. But a mirror copies packet after packet, and
 * at once, while a sender goes back to one packet after a silence. */
ft_copy_kind ft_progress_add_copy(ft_progress *own, const ft_packet *p) {
    if (p->ip_id || p->tap != own->tap || !ft_is_numbered(p)) return FT_COPY_OF_MIRROR;
    const int64_t silent_ns = p->time_ns - (own->copied_ns > own->sent_ns ? own->copied_ns : own->sent_ns);
    own->copied_ns = p->time_ns;
    if (own->copies == 0) {
        own->copied = p->sequence;
        if (own->copied_packets < UINT8_MAX) own->copied_packets++;
    }
    if (p->sequence != own->copied) return FT_COPY_OF_MIRROR;
    if (own->copies < UINT8_MAX) own->copies++;
    if (silent_ns >= SILENCE_NS && own->copied_packets <= MAX_COPIED_PACKETS) return FT_COPY_IS_RETRY;
    return own->copies >= FT_MIN_TRIES ? FT_COPY_IN_DOUBT : FT_COPY_OF_MIRROR;
}

/* A receiver signals a gap by repeating its acknowledgement, or with a SACK option. SACK shows in the header's length
 * even where the options were not captured. */
void ft_progress_add(ft_progress *own, const ft_observation *seen) {
    const ft_packet *p = seen->packet;
    if (p->payload_bytes || (p->is & FT_IS_SEQUENCED && !p->header_bytes)) own->sent_ns = p->time_ns;
    if (seen->late && !ft_is_retry(own, seen)) own->overtaken_ns = p->time_ns;
    if (!seen->late) own->ip_id = p->ip_id;
    if (ft_is_numbered(p) && !seen->repeated) own->copies = 0;
    own->tap = p->tap;
    if (!(p->tcp_flags & FT_TCP_ACK)) return;
    if (!own->header_bytes || p->header_bytes < own->header_bytes) own->header_bytes = p->header_bytes;
    if (p->ack != own->ack)
        own->gap_signals = 0;
    else if (!p->payload_bytes && own->gap_signals < ENOUGH_GAP_SIGNALS)
        own->gap_signals++;
    if (p->header_bytes > own->header_bytes) own->gap_signals = ENOUGH_GAP_SIGNALS;
    own->ack = p->ack;
}
