/* The traffic that a figure draws: one job's hosts and time span, or the whole trace. Bytes are those on the wire, and
 * times are seconds after the start of the capture. */
#ifndef FT_OUTPUT_SELECTION_H
#define FT_OUTPUT_SELECTION_H

#include "analysis/steps/spectrum.h"
#include "base/stats.h"

#include <fabtap/analysis.h>

typedef struct {
    const ft_trace *trace;
    const ft_job *job;     /* NULL for all the traffic */
    const bool *is_member; /* indexed by host */
    double from_s, to_s;
    double longest_s;     /* the duration of the longest transfer */
    size_t count_on_page; /* selections on the page; each gets an equal share of its size limits */
} ft_selection;

/* selection.c. Selects the job's hosts over the whole trace. Hosts are matched by name, so `job` may come from another
 * trace. */
ft_selection ft_selection_of(const ft_trace *trace, const ft_job *job, ft_arena *arena);
/* The same, narrowed to the time in which the job ran. */
ft_selection ft_selection_of_run(const ft_trace *trace, const ft_job *job, ft_arena *arena);

/* This selection's share of a page's limit of `items`. */
static inline size_t ft_selection_room(const ft_selection *selection, size_t items) {
    return ft_max(1, items / selection->count_on_page);
}

/* The transfers that may overlap a span. */
typedef FT_LIST(const ft_transfer) ft_selection_transfers;
ft_selection_transfers ft_selection_between(const ft_selection *selection, double from_s, double to_s);
ft_link_transfer ft_selection_transfer(const ft_selection *selection, const ft_transfer *t);

/* Which transfers count: those with both ends in the job, with one end, or with the sender. */
typedef enum { FT_WITHIN, FT_WITH_OTHERS, FT_SENT } ft_transfer_scope;
ft_series ft_selection_bytes(const ft_selection *selection, ft_transfer_scope scope, double from_s, double to_s,
                             size_t bins, ft_arena *arena);

/* Time bins. A transfer's bytes are spread evenly over its duration, and bytes outside the bins are dropped. */
typedef struct {
    ft_series series;
    double *slope; /* differences in rate from bin to bin, for transfers that cover whole bins */
} ft_bins;
ft_bins ft_bins_new(double from_s, double to_s, size_t count, ft_arena *arena);
void ft_bins_add(const ft_bins *bins, ft_link_transfer transfer);
ft_series ft_bins_finish(const ft_bins *bins);

/* host_order.c. A job's groups by role, with the roles and their groups heaviest first. */
typedef struct {
    const char *role;
    double step_bytes;
    FT_LIST(uint32_t) groups;
} ft_role_groups;
typedef FT_LIST(ft_role_groups) ft_roles;
ft_roles ft_roles_of(const ft_job *job, ft_arena *arena);

/* Hosts in an order that keeps groups together. */
typedef struct {
    const char *role; /* NULL for hosts outside the job */
    size_t first, count;
} ft_block;

typedef struct {
    FT_LIST(uint32_t) hosts;
    uint32_t *position; /* each host's index in `hosts`, or FT_NONE */
    size_t members;     /* the job's hosts come first, followed by its heaviest peers */
    FT_LIST(ft_block) blocks;
} ft_host_order;
ft_host_order ft_order_hosts(const ft_selection *selection, ft_arena *arena);
ft_host_order ft_order_group(const ft_selection *selection, const ft_group *group, ft_arena *arena);

#endif
