/* Finds jobs in the counters of ports, which name no peers. */
#ifndef FT_ANALYSIS_PORTS_PORTS_H
#define FT_ANALYSIS_PORTS_PORTS_H

#include "analysis/ports/polls.h"
#include "analysis/study.h"

/* Adds the jobs of the trace's ports and of `linked` to the analysis, and sets its `ports`. `names` has those of all
 * hosts, and then NULL. */
void ft_analyze_ports(ft_analysis *analysis, const ft_trace *trace, ft_port_sources linked, const char *const *names,
                      ft_plans *plans, const ft_worker *worker);

#endif
