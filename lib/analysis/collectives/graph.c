#include "analysis/collectives/graph.h"

#include "base/sets.h"

#include <stdlib.h>

/* Less than this in a step is a loss value or a flag. */
static const double MIN_BYTES = 2048;

enum { MAX_STEPS_WEIGHED = 64 };

/* Whether step `i` is a copy of step `other`. A recording that is looped has steps whose times equal those of distant
 * steps but not of their neighbours. Several such copies in the sample would make one step's accidents look like
 * structure. */
static bool is_replay(ft_step_spans steps, size_t i, size_t other) {
    static const double SAME = 1e-7;
    return i && ft_near(ft_step_time(&steps.at[i]), ft_step_time(&steps.at[other]), SAME) &&
           !ft_near(ft_step_time(&steps.at[i]), ft_step_time(&steps.at[i - 1]), SAME) &&
           !(i + 1 < steps.count && ft_near(ft_step_time(&steps.at[i]), ft_step_time(&steps.at[i + 1]), SAME));
}

ft_step_spans ft_sample_steps(ft_step_spans steps, double period_s, ft_arena *arena) {
    ft_step_spans sample = {0};
    ft_ranked *ranked = FT_NEW(arena, ft_ranked, steps.count);
    for (uint32_t i = 0; i < steps.count; i++) /* the first step is often special, and its start is a guess */
        ranked[i] = (ft_ranked){i ? ft_likeness(ft_step_time(&steps.at[i]), period_s) : 0, i};
    ft_rank(ranked, steps.count);
    const size_t usable = ft_max(1, steps.count - 1);
    for (int replays = 0; replays < 2; replays++)
        for (size_t i = 0; i < usable && sample.count < FT_SAMPLE_STEPS; i++)
            if ((i && is_replay(steps, ranked[i].index, ranked[i - 1].index)) == replays)
                FT_PUSH(arena, sample, steps.at[ranked[i].index]);
    return sample;
}

typedef struct {
    ft_edge *edges;
    ft_step_spans steps;
} weighing;

/* Whether the mode of the sorted `bytes` is the link's exact bytes in a step. Inexact boundaries move bytes between
 * some steps and leave the others at the mean. Only the ends of the capture lose bytes. */
static bool has_exact_mode(double *bytes, size_t count) {
    const double mode = ft_mode(bytes, count);
    double sum = 0;
    size_t exact = 0;
    for (size_t i = 0; i < count; i++) sum += bytes[i], exact += ft_near(bytes[i], mode, 0.0005);
    return exact >= 3 && 4 * exact >= count && (exact + 1 >= count || ft_near(sum / (double)count, mode, 0.01));
}

static void weigh(void *context, size_t index, const ft_worker *worker) {
    (void)worker;
    ft_edge *edge = &((const weighing *)context)->edges[index];
    const ft_step_spans steps = ((const weighing *)context)->steps;
    double bytes[MAX_STEPS_WEIGHED], sum = 0, squares = 0, all = 0;
    size_t count = 0, used = 0, near = 0;
    /* Peers may change in a cycle of any length, so the steps are not taken at even distances. */
    const size_t stride = steps.count / MAX_STEPS_WEIGHED + 1;
    for (size_t first = 0; first + stride <= steps.count; first += stride) {
        const size_t i = first + ft_spread_evenly((uint32_t)count, stride);
        sum += bytes[count] = ft_next_step_bytes(&steps.at[i], edge->link, &near);
        squares += bytes[count] * bytes[count];
        used += bytes[count++] > 0;
    }
    const double n = (double)count, median = ft_median(bytes, count);
    edge->steady = 4 * used >= 3 * count;
    if (edge->steady && ft_near(ft_quantile(bytes, count, 0.3), ft_quantile(bytes, count, 0.7), 0.002)) {
        edge->bytes = median;
    } else if (edge->steady && has_exact_mode(bytes, count)) {
        edge->bytes = ft_mode(bytes, count);
    } else if (edge->steady && edge->link->flags & FT_TRANSFER_ENCRYPTED) { /* hidden retransmissions only ever add */
        edge->bytes = ft_quantile(bytes, count, 0.1);
    } else if (used > 0) { /* an inexact boundary only moves bytes between steps, so the mean is right */
        FT_EACH (step, steps) all += ft_next_step_bytes(step, edge->link, &near);
        edge->bytes = all / (double)steps.count;
        edge->error = 2.5 * sqrt(fmax(0, squares / n - sum * sum / (n * n)) / (double)steps.count) / edge->bytes;
    }
}

static int by_hosts(const void *a, const void *b) {
    const ft_link *x = ((const ft_edge *)a)->link, *y = ((const ft_edge *)b)->link;
    const uint64_t first = ft_pair_key(x->src, x->dst), second = ft_pair_key(y->src, y->dst);
    return (first > second) - (first < second);
}

static ft_graph graph_of(ft_edges edges, ft_arena *arena) {
    qsort(edges.at, edges.count, sizeof *edges.at, by_hosts);
    const void *mark = arena->last;
    const ft_view links = {FT_ROOM(arena, const ft_link *, edges.count), edges.count};
    for (size_t i = 0; i < edges.count; i++) links.at[i] = edges.at[i].link;
    ft_graph graph = {ft_hosts_of(links, arena), edges, .bytes = ft_edges_bytes(edges)};
    FT_KEEP_ONLY(arena, mark, graph.hosts);
    graph.out = FT_NEW(arena, ft_edges, graph.hosts.count);
    FT_EACH (edge, edges) {
        edge->src = ft_host_index(graph.hosts, edge->link->src);
        edge->dst = ft_host_index(graph.hosts, edge->link->dst);
        if (!graph.out[edge->src].count++) graph.out[edge->src].at = edge;
    }
    /* Each host's edges are in order of receiver, so one sweep pairs them all. */
    mark = arena->last;
    size_t *passed = FT_NEW(arena, size_t, graph.hosts.count);
    FT_EACH (edge, edges) {
        const ft_edges back = graph.out[edge->dst];
        size_t *i = &passed[edge->dst];
        while (*i < back.count && back.at[*i].dst < edge->src) ++*i;
        edge->reverse = *i < back.count && back.at[*i].dst == edge->src ? &back.at[*i] : NULL;
    }
    ft_arena_release(arena, mark);
    return graph;
}

ft_graph ft_measure_graph(ft_view links, ft_step_spans steps, const ft_worker *worker) {
    ft_edges edges = {FT_NEW(worker->arena, ft_edge, links.count), 0};
    for (size_t i = 0; i < links.count; i++) edges.at[i].link = links.at[i];
    ft_share_out(worker, weigh, &(weighing){edges.at, steps}, links.count,
                 links.count * ft_min(steps.count, MAX_STEPS_WEIGHED));
    double changing = 0; /* a link that is seldom used is an accident, unless most links are seldom used */
    for (size_t i = 0; i < links.count; i++) changing += edges.at[i].steady ? -edges.at[i].bytes : edges.at[i].bytes;
    for (size_t i = 0; i < links.count; i++)
        if (edges.at[i].bytes >= MIN_BYTES && (edges.at[i].steady || edges.at[i].error < 1.5 || changing > 0))
            edges.at[edges.count++] = edges.at[i];
    return graph_of(edges, worker->arena);
}

ft_graphs ft_graph_split(const ft_graph *graph, const uint32_t *labels, size_t label_count, ft_arena *arena) {
    ft_edges *parts = FT_NEW(arena, ft_edges, label_count);
    for (size_t i = 0; i < graph->edges.count; i++)
        if (labels[i] != FT_NONE) parts[labels[i]].count++;
    for (size_t i = 0; i < label_count; i++)
        if (parts[i].count) parts[i] = (ft_edges){FT_ROOM(arena, ft_edge, parts[i].count), 0};
    for (size_t i = 0; i < graph->edges.count; i++)
        if (labels[i] != FT_NONE) parts[labels[i]].at[parts[labels[i]].count++] = graph->edges.at[i];
    ft_graphs graphs = {0};
    for (size_t i = 0; i < label_count; i++)
        if (parts[i].count) FT_PUSH(arena, graphs, graph_of(parts[i], arena));
    return graphs;
}

ft_graphs ft_graph_components(const ft_graph *graph, const bool *keep, ft_arena *arena) {
    const ft_sets sets = ft_sets_new(graph->hosts.count, arena);
    uint32_t *labels = FT_ROOM(arena, uint32_t, graph->edges.count);
    for (size_t i = 0; i < graph->edges.count; i++)
        if (!keep || keep[i]) ft_sets_join(sets, graph->edges.at[i].src, graph->edges.at[i].dst);
    for (size_t i = 0; i < graph->edges.count; i++)
        labels[i] = !keep || keep[i] ? ft_sets_find(sets, graph->edges.at[i].src) : FT_NONE;
    return ft_graph_split(graph, labels, graph->hosts.count, arena);
}

double ft_edges_bytes(ft_edges edges) {
    double bytes = 0;
    FT_EACH (edge, edges) bytes += edge->bytes;
    return bytes;
}

const ft_edge *ft_heaviest_edge(ft_edges edges) {
    const ft_edge *heaviest = edges.at;
    FT_EACH (edge, edges)
        if (edge->bytes > heaviest->bytes) heaviest = edge;
    return heaviest;
}

uint32_t ft_graph_hub(const ft_graph *graph) {
    for (int end = 0; end < 2 && graph->hosts.count > 2; end++) {
        const uint32_t hub = end ? graph->edges.at[0].dst : graph->edges.at[0].src;
        size_t touching = 0;
        FT_EACH (edge, graph->edges) touching += edge->src == hub || edge->dst == hub;
        if (touching == graph->edges.count) return hub;
    }
    return FT_NONE;
}
