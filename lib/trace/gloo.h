/* Recognises Gloo by the sizes of its control messages. Gloo announces every message with a bare header, so most of its
 * control transfers are a whole number of headers. input/decode/signatures.h recognises it by payload. */
#ifndef FT_TRACE_GLOO_H
#define FT_TRACE_GLOO_H

#include <stdbool.h>
#include <stdint.h>

enum { FT_GLOO_HEADER_BYTES = 48 }; /* gloo/transport/tcp/pair.h */

/* A zeroed struct has counted nothing. */
typedef struct {
    uint32_t headers, others;
} ft_gloo_votes;

/* Counts one control transfer that has payload. */
static inline void ft_gloo_vote(ft_gloo_votes *votes, uint64_t payload_bytes) {
    ++*(payload_bytes % FT_GLOO_HEADER_BYTES == 0 ? &votes->headers : &votes->others);
}

static inline bool ft_is_gloo(ft_gloo_votes votes) { return votes.headers > votes.others; }

#endif
