/* Incidents, which are faults with a time. They are grouped by job, and their cost to the job is estimated. */
#ifndef FT_AUDIT_INCIDENTS_H
#define FT_AUDIT_INCIDENTS_H

#include "audit/context.h"

typedef struct {
    double start_s, end_s;
    double packets;
    const ft_audit_link *link; /* or NULL */
    bool severe;               /* the worse of the two cases that a check tells apart */
    bool halts;                /* nothing gets through meanwhile */
} ft_incident;

typedef FT_LIST(ft_incident) ft_incidents;

typedef struct {
    const ft_audit_job *job; /* NULL for the rest of the fabric */
    ft_incidents incidents;
    ft_audit_links links; /* those with the most packets first */
    double start_s, end_s, packets;
    bool severe;
} ft_incident_group;

typedef FT_LIST(ft_incident_group) ft_incident_groups;

/* incidents.c. `incidents` must be ordered by link. Each goes to the job of its sender, or else of its receiver. */
ft_incident_groups ft_group_incidents(ft_audit_context *ctx, ft_incidents incidents);
/* Adds a finding with the group's links, times, packets and cost. */
ft_finding *ft_report_incidents(ft_audit_context *ctx, const ft_incident_group *group, ft_severity severity);

/* cost.c. Sets the finding's slowed steps and losses, and raises its severity where they are heavy. */
void ft_estimate_cost(ft_audit_context *ctx, const ft_audit_job *job, ft_incidents incidents, ft_finding *finding);
void ft_set_loss(const ft_audit_job *job, ft_estimate lost_s, double stalled_s, ft_finding *finding);

/* storms.c. The periods in which a sender paused its link and hardly ever let it resume. */
#define FT_MIN_STORM_S 0.1
ft_incidents ft_storms_of(ft_audit_context *ctx, const ft_pause_sender *sender);

#endif
