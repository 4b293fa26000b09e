/* The hosts outside a job that it exchanges data with. */
#ifndef FT_AUDIT_PEERS_H
#define FT_AUDIT_PEERS_H

#include "audit/context.h"

typedef struct {
    uint32_t host;
    ft_audit_links to, from; /* from the job's hosts to it, and back */
    double first_s;          /* of any packet */
    double sent, received;   /* by the job, while it ran */
    double saved;            /* the part of `sent` that went during checkpoints */
    size_t writers;          /* hosts that sent it at least half of an even share */
    bool is_storage;         /* it takes the job's checkpoints */
    bool is_expected;        /* named by the user; if the user named no host, the same as `is_storage` */
} ft_peer;

typedef FT_LIST(ft_peer) ft_peers;

/* In the scratch arena, by host. */
ft_peers ft_peers_of(ft_audit_context *ctx, const ft_audit_job *job);

#endif
