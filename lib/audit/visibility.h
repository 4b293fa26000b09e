/* What the input lets a check see. Each check lists its needs, and can be clean only if none of them is hidden. */
#ifndef FT_AUDIT_VISIBILITY_H
#define FT_AUDIT_VISIBILITY_H

#include "audit/context.h"

enum {
    /* Of the packets on any link. */
    FT_SEE_HEADERS = 1 << 0,
    FT_SEE_PAYLOAD = 1 << 1,      /* the first bytes behind TCP or UDP */
    FT_SEE_EVERY_PACKET = 1 << 2, /* and not samples of them */
    FT_SEE_RETRIES = 1 << 3,      /* packets that are sent again, and the receiver's answers */
    FT_SEE_CNPS = 1 << 4,         /* and the losses that may cause them */
    FT_SEE_MARKS = 1 << 5,        /* of congestion */
    FT_SEE_PACKETS = (1 << 6) - 1,

    /* Of a job. */
    FT_SEE_TIMING = 1 << 6,      /* when in a step its bytes moved */
    FT_SEE_SIZES = 1 << 7,       /* how many of them were data */
    FT_SEE_EVERY_RANK = 1 << 8,  /* the links of all its hosts */
    FT_SEE_SMALL_FLOWS = 1 << 9, /* to and from its hosts */
    FT_SEE_WORKLOAD = 1 << 10,   /* that it is a job at all */
};

/* Fills in `blind_spots`, of the context and of each job. */
void ft_find_blind_spots(ft_audit_context *ctx);

/* The FT_SEE_ needs that are hidden for this job, or with NULL for the fabric's packets. */
unsigned ft_hidden_from(const ft_audit_context *ctx, const ft_audit_job *job);

/* Makes the running check unknown if any of `needs` is hidden. */
void ft_must_see(ft_audit_context *ctx, const ft_audit_job *job, unsigned needs);

#endif
