/* Decides whether a flow is encrypted, from as much of its payload as was captured. */
#ifndef FT_INPUT_FACTS_EVIDENCE_H
#define FT_INPUT_FACTS_EVIDENCE_H

#include "input/facts/facts.h"
#include "input/flow/observer.h"

/* The evidence from one direction. A zeroed struct has none. The counts stop at 255. */
typedef struct {
    uint8_t looked;              /* packets whose payload was searched */
    uint8_t readable;            /* of those, the packets that are plainly not ciphertext */
    uint8_t records, bare;       /* TLS record headers; writes of a size that TLS would not have left */
    uint8_t content, protection; /* as a signature gave them */
    bool mid_write, is_signed;
} ft_payload_evidence;

void ft_evidence_add(ft_payload_evidence *evidence, const ft_observation *seen);

/* Sets the protection, content and proof of `usage`. `other` is the evidence from the opposite direction. */
void ft_evidence_conclude(const ft_flow_key *key, const ft_payload_evidence *own, const ft_payload_evidence *other,
                          ft_usage *usage);

#endif
