/* Matches a job that was found in the traffic to the operator's inventory. */
#ifndef FT_ANALYSIS_JOBS_IDENTITY_H
#define FT_ANALYSIS_JOBS_IDENTITY_H

#include "analysis/study.h"

/* Where and when a job was seen. */
typedef struct {
    ft_host_list hosts;
    ft_range span_s;
    size_t port_count; /* of NICs whose counters showed it, or 0 */
    bool hosts_are_gpus;
} ft_job_sighting;

/* Gives the study's job its name, tenant and counts of nodes and NICs, from the trace's inventory if it has one. In an
 * operator's analysis, the study's setting also gets what the inventory knows of this job. Call it before the stages.
 */
void ft_identify_job(ft_study *study, const ft_analysis *analysis, const ft_trace *trace, ft_job_sighting seen,
                     const ft_worker *worker);

#endif
