/* What each host of a job did in each step. */
#ifndef FT_AUDIT_RANKS_H
#define FT_AUDIT_RANKS_H

#include "audit/context.h"

/* Each matrix has a row of steps for each of the job's hosts. */
typedef struct {
    double *sent, *received; /* data, within the job */
    double *usual;           /* the median sent by hosts in the same role; NAN if fewer than three have it */
    uint32_t *role;          /* by host: its numbers of outgoing and incoming links */
} ft_volumes;

ft_volumes ft_volumes_of(ft_audit_context *ctx, const ft_audit_job *job);

typedef struct {
    uint32_t rank; /* of the host that came last to a step's first collective, or FT_NONE */
    double lead_s; /* its delay after the second last host */
} ft_last_arrival;

/* Returns one for each step. `*timed_hosts` gets the number of hosts that were compared. */
const ft_last_arrival *ft_last_arrivals_of(ft_audit_context *ctx, const ft_audit_job *job, size_t *timed_hosts);

#endif
