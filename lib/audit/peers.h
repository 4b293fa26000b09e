/* The hosts outside a job that it exchanges data with. */
#ifndef FT_AUDIT_PEERS_H
#define FT_AUDIT_PEERS_H

#include "audit/inquiry.h"

typedef struct {
    uint32_t host;
    ft_audit_links to, from; /* from the job's hosts to it, and back */
    double first_s;          /* of any packet */
    double sent, received;   /* by the job, while it ran */
    double saved;            /* the part of `sent` that went in its checkpoints */
    size_t writers;          /* hosts that sent it at least half of an even share */
    bool is_storage;         /* it takes the job's checkpoints */
    bool is_expected;        /* named as such; where none is named, storage */
} ft_peer;

typedef FT_LIST(ft_peer) ft_peers;

/* In the scratch arena, by host. */
ft_peers ft_peers_of(ft_inquiry *q, const ft_audit_job *job);

#endif
