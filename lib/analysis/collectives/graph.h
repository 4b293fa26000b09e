/* A job's links as a matrix: the bytes that each carries in a typical step. */
#ifndef FT_ANALYSIS_COLLECTIVES_GRAPH_H
#define FT_ANALYSIS_COLLECTIVES_GRAPH_H

#include "analysis/jobs/components.h"
#include "analysis/steps/cadence.h"

typedef struct ft_edge {
    const ft_link *link;
    uint32_t src, dst; /* indexes into the graph's hosts */
    const struct ft_edge *reverse;
    double bytes; /* in a typical step */
    double error; /* the share by which `bytes` may be off, from the scatter of the steps */
    bool steady;  /* used in nearly every step */
} ft_edge;

typedef FT_LIST(ft_edge) ft_edges;

typedef struct {
    ft_host_list hosts;
    ft_edges edges; /* by sender, then receiver */
    ft_edges *out;  /* parts of `edges`, by index in `hosts` */
    double bytes;
} ft_graph;

typedef FT_LIST(ft_graph) ft_graphs;

/* Leaves out links that carry no more than a loss value or a flag. */
ft_graph ft_measure_graph(ft_view links, ft_step_spans steps, const ft_worker *worker);

/* Splits a graph by a label for each edge. Edges labelled FT_NONE are dropped, and so are labels without edges. */
ft_graphs ft_graph_split(const ft_graph *graph, const uint32_t *labels, size_t label_count, ft_arena *arena);

/* The connected parts of the edges for which `keep` is true, or of all if it is NULL. */
ft_graphs ft_graph_components(const ft_graph *graph, const bool *keep, ft_arena *arena);

static inline size_t ft_edge_index(const ft_graph *graph, const ft_edge *edge) {
    return (size_t)(edge - graph->edges.at);
}

static inline double ft_reverse_bytes(const ft_edge *edge) { return edge->reverse ? edge->reverse->bytes : 0; }

/* Whether two edges carry the same bytes, to within `tolerance` and their own errors. */
static inline bool ft_edges_match(const ft_edge *a, const ft_edge *b, double tolerance) {
    return a && b && ft_near(a->bytes, b->bytes, tolerance + a->error + b->error);
}

double ft_edges_bytes(ft_edges edges);
const ft_edge *ft_heaviest_edge(ft_edges edges); /* NULL if there is none */

/* The index of the host that every edge touches, as in the view from one port. FT_NONE if there is none, and for a
 * pair. */
uint32_t ft_graph_hub(const ft_graph *graph);

/* A few steps of ordinary length, the most ordinary first. */
enum { FT_SAMPLE_STEPS = 9 };
ft_step_spans ft_sample_steps(ft_step_spans steps, double period_s, ft_arena *arena);

#endif
