/* A job's hosts form a grid, with one kind of process group along each axis: data, tensor, pipeline and so on. */
#ifndef FT_ANALYSIS_COLLECTIVES_AXES_H
#define FT_ANALYSIS_COLLECTIVES_AXES_H

#include "analysis/collectives/graph.h"

enum { FT_MAX_AXES = 4 };

typedef struct {
    ft_graphs axes[FT_MAX_AXES]; /* the process groups along each */
    size_t axis_count;
    bool one_port; /* the view shows one host's links only */
} ft_grid;

/* Factors a connected graph. One that is no product of smaller groups is a single group, on one axis. */
ft_grid ft_find_grid(const ft_graph *graph, ft_step_spans sample, const ft_worker *worker);

/* The heaviest group of an axis, which stands for the rest. */
const ft_graph *ft_main_group(ft_graphs axis);

#endif
