/* What transfers leave out and merging needs: the exact sequence numbers that were seen, and a sample of packets. */
#ifndef FT_INPUT_FLOW_LEDGER_H
#define FT_INPUT_FLOW_LEDGER_H

#include "base/random.h"
#include "input/flow/table.h"
#include "trace/part.h"

enum { FT_MAX_STRETCHES = 1 << 22, FT_MAX_MARKS = 1 << 13 };

/* A zeroed struct is empty. Flows go by the meter's numbers. */
typedef struct {
    ft_part_stretch *stretches;
    size_t stretch_count, stretch_capacity;
    struct ft_candidate *candidates;
    size_t candidate_count, candidate_capacity;
    uint64_t lowest_score, packets;
} ft_ledger;

void ft_ledger_clear(ft_ledger *ledger);

/* The slow halves of ft_ledger_note(). */
bool ft_ledger_sample(ft_ledger *ledger, const ft_flow *flow, const ft_packet *p, uint64_t score);
bool ft_ledger_stretch(ft_ledger *ledger, const ft_flow *flow, const ft_packet *p, const ft_advance *advance,
                       bool control);

static inline uint64_t ft_numbers_in(const ft_packet *p) {
    return p->key.protocol == FT_PROTOCOL_TCP ? p->payload_bytes : 1;
}

/* For each packet that its flow counts. False when memory runs out.
 *
 * The sample is the packets with the highest scores. Addresses and ports stay out of the score, or the choice of
 * packets would confirm a guess at them in an anonymised file. */
static inline bool ft_ledger_note(ft_ledger *ledger, const ft_flow *flow, const ft_packet *p, const ft_advance *advance,
                                  bool control) {
    const uint64_t score = ft_mix(p->marks + p->ip_id * 0x9E3779B97F4A7C15U);
    ledger->packets++;
    if (score > ledger->lowest_score && p->marks && !ft_ledger_sample(ledger, flow, p, score)) return false;
    const bool in_order = !advance->late_at && advance->end - advance->first <= ft_numbers_in(p);
    return in_order || ft_ledger_stretch(ledger, flow, p, advance, control);
}

/* Adds it all to a part, and starts afresh. `numbers` has the part's number for each flow that it is to keep. */
ft_status ft_ledger_close(ft_ledger *ledger, const ft_map *numbers, ft_part *part, ft_error *err);

#endif
