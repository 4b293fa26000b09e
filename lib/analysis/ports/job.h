/* A job that was found in the counters of ports, and the stages that describe it. */
#ifndef FT_ANALYSIS_PORTS_JOB_H
#define FT_ANALYSIS_PORTS_JOB_H

#include "analysis/ports/signals.h"
#include "analysis/study.h"

typedef struct {
    const ft_port_grid *grid;
    ft_signal_set ranks; /* their ports */
    ft_host_list hosts;
    ft_cadence cadence; /* in the sum of the ports; it has no steps if the polls show none */
    size_t switches;    /* on which it has ports that may be uplinks */
} ft_port_job;

/* members.c. The steps of a set of ports, and those of the ports that are ranks. It may have none. */
ft_port_job ft_port_job_of(const ft_port_grid *grid, ft_signal_set ports, ft_plans *plans, const ft_worker *worker);

/* members.c. The same for ports whose steps the polls do not show. */
ft_port_job ft_unresolved_port_job(const ft_port_grid *grid, ft_signal_set ports, ft_arena *arena);

/* members.c. A link of counters with these bytes in `bins`. */
ft_link *ft_link_of_bins(const ft_port_grid *grid, ft_bin_range bins, const double *bytes, ft_arena *arena);

/* members.c. The bins whose middles lie in a step. */
ft_bin_range ft_bins_of_step(const ft_port_grid *grid, const ft_step_span *step);

/* answer.c. Fills in a study that has its setting, names and arenas. */
void ft_study_port_job(ft_study *study, const ft_port_job *job);

/* size.c */
void ft_study_port_size(ft_study *study, const ft_port_job *job);

/* late.c */
void ft_study_late_ports(ft_study *study, const ft_port_job *job);

/* members.c. Whether the hosts send and receive in turns, as the stages of a pipeline do, and not at once as in a
 * collective. A server and its workers do too, but are not counted, since they exchange the model. */
bool ft_ranks_take_turns(const ft_port_job *job, ft_arena *scratch);

#endif
