/* Logs the details that merging needs and transfers lack: the gaps in sequence numbers, and the digests of a sample of
 * packets. */
#ifndef FT_INPUT_FLOW_MERGE_LOG_H
#define FT_INPUT_FLOW_MERGE_LOG_H

#include "base/random.h"
#include "input/flow/table.h"
#include "trace/part.h"

enum { FT_MAX_RANGES = 1 << 22, FT_MAX_DIGESTS = 1 << 13 };

/* A zeroed struct is empty. Flows go by the meter's numbers. */
typedef struct {
    ft_part_range *ranges;
    size_t range_count, range_capacity;
    struct ft_candidate *candidates;
    size_t candidate_count, candidate_capacity;
    uint64_t lowest_score, packets;
} ft_merge_log;

void ft_merge_log_clear(ft_merge_log *log);

/* The slow halves of ft_merge_log_packet(). */
bool ft_merge_log_digest(ft_merge_log *log, const ft_flow *flow, const ft_packet *p, uint64_t score);
bool ft_merge_log_range(ft_merge_log *log, const ft_flow *flow, const ft_packet *p, const ft_advance *advance,
                        bool control);

static inline uint64_t ft_numbers_in(const ft_packet *p) {
    return p->key.protocol == FT_PROTOCOL_TCP ? p->payload_bytes : 1;
}

/* Call it for each packet that is not a duplicate. False when memory runs out.
 *
 * The sample is the packets with the highest scores. Addresses and ports stay out of the score. Otherwise the choice of
 * packets would confirm a guess at them in an anonymised file. */
static inline bool ft_merge_log_packet(ft_merge_log *log, const ft_flow *flow, const ft_packet *p,
                                       const ft_advance *advance, bool control) {
    const uint64_t score = ft_mix(p->digest + p->ip_id * 0x9E3779B97F4A7C15U);
    log->packets++;
    if (score > log->lowest_score && p->digest && !ft_merge_log_digest(log, flow, p, score)) return false;
    const bool in_order = !advance->late_at && advance->end - advance->first <= ft_numbers_in(p);
    return in_order || ft_merge_log_range(log, flow, p, advance, control);
}

/* Moves the log into a part, and leaves it empty. `numbers` maps each flow that the part keeps to its number there. */
ft_status ft_merge_log_close(ft_merge_log *log, const ft_map *numbers, ft_part *part, ft_error *err);

#endif
