/* Factors a job's graph into axes. Groups along different axes share at most one host. So if some links join the hosts
 * into sets of equal size, and all other links join one host of each set, the sets form an axis. The other axes need
 * not be uniform. */
#include "analysis/collectives/axes.h"

#include "analysis/collectives/patterns.h"
#include "base/sets.h"

/* Links that do the same work differ by headers and padding. */
static const double SAME_WORK = 0.004;

/* A link with less than this share of the mean may hold only logging, or the buffers of a model. */
static const double LIGHT = 0.01;

enum { MAX_CLASSES_TRIED = 12, MAX_NEIGHBOURS = 12 };

const ft_graph *ft_main_group(ft_graphs axis) {
    const ft_graph *main = axis.at;
    FT_EACH (group, axis)
        if (group->bytes > main->bytes) main = group;
    return main;
}

/* Puts edges with equal bytes in one class, numbered from the heaviest. Returns the number of classes. */
static uint32_t classify(const ft_graph *graph, uint32_t *classes, ft_arena *scratch) {
    const size_t count = graph->edges.count;
    ft_ranked *ranked = FT_ROOM(scratch, ft_ranked, count);
    for (uint32_t i = 0; i < count; i++) ranked[i] = (ft_ranked){graph->edges.at[i].bytes, i};
    ft_rank(ranked, count);
    uint32_t class = 0;
    for (size_t i = 0; i < count; i++) {
        const ft_edge *edge = &graph->edges.at[ranked[i].index];
        class += i && !ft_edges_match(edge, &graph->edges.at[ranked[i - 1].index], SAME_WORK);
        classes[ranked[i].index] = class;
    }
    return class + 1;
}

typedef struct {
    ft_graphs inner, outer;
} factors;

/* The size that all sets share, or 0. */
static size_t common_size(ft_sets sets, size_t count, ft_arena *scratch) {
    size_t *sizes = FT_NEW(scratch, size_t, count);
    for (size_t i = 0; i < count; i++) sizes[ft_sets_find(sets, i)]++;
    for (size_t i = 0; i < count; i++)
        if (sizes[i] && sizes[i] != sizes[0]) return 0;
    return sizes[0];
}

/* Tries to factor the graph, with the edges marked in `joins` as the inner axis. Edges under `least_bytes` that fit
 * neither axis are dropped. */
static bool factor_by(const ft_graph *graph, const bool *joins, double least_bytes, factors *found,
                      const ft_worker *worker) {
    ft_arena *scratch = worker->scratch;
    const size_t n = graph->hosts.count, count = graph->edges.count;
    const ft_edge *edges = graph->edges.at;
    const ft_sets inner = ft_sets_new(n, scratch), outer = ft_sets_new(n, scratch);
    for (size_t i = 0; i < count; i++)
        if (joins[i]) ft_sets_join(inner, edges[i].src, edges[i].dst);
    const size_t size = common_size(inner, n, scratch);
    if (size < 2 || size == n) return false;
    for (size_t i = 0; i < count; i++)
        if (edges[i].bytes >= least_bytes && ft_sets_find(inner, edges[i].src) != ft_sets_find(inner, edges[i].dst))
            ft_sets_join(outer, edges[i].src, edges[i].dst);
    if (common_size(outer, n, scratch) != n / size) return false;
    uint64_t *cells = FT_ROOM(scratch, uint64_t, n);
    for (size_t i = 0; i < n; i++) cells[i] = ft_pair_key(ft_sets_find(inner, i), ft_sets_find(outer, i));
    if (ft_drop_repeats(cells, n) != n) return false;

    uint32_t *labels = FT_ROOM(scratch, uint32_t, count);
    for (int side = 0; side < 2; side++) {
        const ft_sets sets = side ? outer : inner;
        for (size_t i = 0; i < count; i++) {
            const uint32_t root = ft_sets_find(sets, edges[i].src);
            labels[i] = root == ft_sets_find(sets, edges[i].dst) ? root : FT_NONE;
        }
        *(side ? &found->outer : &found->inner) = ft_graph_split(graph, labels, n, worker->arena);
    }
    return true;
}

/* Marks the edges whose two directions take turns. That shows a pipeline even if its stage boundaries carry unequal
 * bytes. */
static void mark_turns(const ft_graph *graph, ft_step_spans sample, bool *joins, ft_arena *scratch) {
    FT_EACH (edge, graph->edges)
        joins[ft_edge_index(graph, edge)] = edge->src < edge->dst && graph->out[edge->src].count <= MAX_NEIGHBOURS &&
                                            ft_edges_match(edge, edge->reverse, 0.03) &&
                                            ft_turn_taking(edge, edge->reverse, sample, scratch) > 0.5;
}

static bool factor(const ft_graph *graph, ft_step_spans sample, factors *found, const ft_worker *worker) {
    const size_t n = graph->hosts.count, count = graph->edges.count;
    if (n < 4 || ft_is_one_algorithm(graph, sample, worker->scratch)) return false;
    uint32_t *classes = FT_ROOM(worker->scratch, uint32_t, count);
    const uint32_t class_count = classify(graph, classes, worker->scratch);
    ft_ranked *largest = FT_NEW(worker->scratch, ft_ranked, class_count);
    for (size_t i = 0; i < count; i++) largest[classes[i]] = (ft_ranked){largest[classes[i]].key + 1, classes[i]};
    ft_rank(largest, class_count);
    bool *joins = FT_ROOM(worker->scratch, bool, count);
    const double light = LIGHT * graph->bytes / (double)count;
    for (int lenient = 0; lenient < 2; lenient++) {
        for (size_t k = 0; k < ft_min(class_count, MAX_CLASSES_TRIED) && 2 * largest[k].key >= (double)n; k++) {
            for (size_t i = 0; i < count; i++) joins[i] = classes[i] == largest[k].index;
            if (factor_by(graph, joins, lenient ? light : 0, found, worker)) return true;
        }
    }
    if (class_count < 3 || sample.count < 2) return false;
    mark_turns(graph, sample, joins, worker->scratch);
    return factor_by(graph, joins, 0, found, worker);
}

static size_t transfers_a_link(ft_graphs axis) { return ft_heaviest_edge(axis.at[0].edges)->link->data.count; }

/* Factors every group. Each is factored by itself, so the factors of different groups are matched by their size, or
 * else by how often they send. */
static bool factor_all(ft_graphs groups, ft_step_spans sample, factors *all, const ft_worker *worker) {
    *all = (factors){0};
    FT_EACH (group, groups) {
        factors own;
        if (!factor(group, sample, &own, worker)) return false;
        const size_t size = own.inner.at[0].hosts.count, first = all->inner.count ? all->inner.at[0].hosts.count : size;
        const bool swap = size != first || (size == own.outer.at[0].hosts.count &&
                                            transfers_a_link(own.inner) < transfers_a_link(own.outer));
        if (swap) own = (factors){own.outer, own.inner};
        FT_EACH (part, own.inner) FT_PUSH(worker->arena, all->inner, *part);
        FT_EACH (part, own.outer) FT_PUSH(worker->arena, all->outer, *part);
    }
    return true;
}

/* Finds the axes in the view from one port, where the links of one group have the same bytes or the same timing. */
static ft_grid grid_at_a_port(const ft_graph *graph, uint32_t hub, ft_step_spans sample, const ft_worker *worker) {
    enum { MAX_EDGES = 32 };
    const size_t count = graph->edges.count;
    const ft_edge *edges = graph->edges.at;
    const ft_sets sets = ft_sets_new(count, worker->scratch);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < i; k++)
            if (count > MAX_EDGES || edges[i].reverse == &edges[k] || ft_edges_match(&edges[i], &edges[k], 0.03) ||
                edges[i].bytes < LIGHT * edges[k].bytes || edges[k].bytes < LIGHT * edges[i].bytes ||
                ft_edge_lag(&edges[i], &edges[k], sample) < 0.05) {
                ft_sets_join(sets, i, k);
                if (count > MAX_EDGES) break;
            }
    uint32_t *labels = FT_ROOM(worker->scratch, uint32_t, count);
    for (size_t i = 0; i < count; i++) labels[i] = ft_sets_find(sets, i);
    const ft_graphs groups = ft_graph_split(graph, labels, count, worker->arena);
    ft_grid grid = {.one_port = true};
    if (groups.count > FT_MAX_AXES || ft_star_strength(graph, hub, sample, worker->scratch) > 0.5) return grid;
    for (size_t i = 0; groups.count > 1 && i < groups.count; i++) {
        if (groups.at[i].edges.count < 2) return (ft_grid){0};
        grid.axes[grid.axis_count++] = (ft_graphs){&groups.at[i], 1};
    }
    return grid;
}

ft_grid ft_find_grid(const ft_graph *graph, ft_step_spans sample, const ft_worker *worker) {
    const void *mark = worker->scratch->last;
    const uint32_t hub = ft_graph_hub(graph);
    ft_grid grid = hub != FT_NONE && graph->hosts.count > 3 ? grid_at_a_port(graph, hub, sample, worker) : (ft_grid){0};
    if (!grid.axis_count) {
        grid = (ft_grid){.axis_count = 1};
        FT_PUSH(worker->arena, grid.axes[0], *graph);
    }
    for (size_t axis = 0; hub == FT_NONE && axis < grid.axis_count && grid.axis_count < FT_MAX_AXES;) {
        factors found;
        if (factor_all(grid.axes[axis], sample, &found, worker))
            grid.axes[axis] = found.inner, grid.axes[grid.axis_count++] = found.outer;
        else
            axis++;
    }
    ft_arena_release(worker->scratch, mark);
    return grid;
}
