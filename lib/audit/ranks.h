/* What each host of a job did in each step. */
#ifndef FT_AUDIT_RANKS_H
#define FT_AUDIT_RANKS_H

#include "audit/inquiry.h"

/* Each matrix has a row of steps for each of the job's hosts. */
typedef struct {
    double *sent, *received; /* data, within the job */
    double *usual;           /* the median of what the host's equals sent; NAN if it has fewer than two */
    uint32_t *kind;          /* by host: equals send to as many hosts, and receive from as many */
} ft_volumes;

ft_volumes ft_volumes_of(ft_inquiry *q, const ft_audit_job *job);

typedef struct {
    uint32_t place; /* of the host that came last to a step's first collective, or FT_NONE */
    double lead_s;  /* over the last but one */
} ft_latecomer;

/* One for each step, from among `*rivals` hosts. */
const ft_latecomer *ft_latecomers_of(ft_inquiry *q, const ft_audit_job *job, size_t *rivals);

#endif
