/* Measures and fits a job under each rival way of cutting its steps, and keeps the way that costs least. */
#include "analysis/answer/explanation.h"

enum { FEW_STEPS = 6 };

static ft_graphs heaviest_first(ft_graphs graphs, ft_arena *arena) {
    ft_ranked *order = FT_ROOM(arena, ft_ranked, graphs.count);
    for (uint32_t i = 0; i < graphs.count; i++) order[i] = (ft_ranked){graphs.at[i].bytes, i};
    ft_rank(order, graphs.count);
    ft_graphs sorted = {0};
    for (size_t i = 0; i < graphs.count; i++) FT_PUSH(arena, sorted, graphs.at[order[i].index]);
    return sorted;
}

/* In the view from one port, drops the light one-way edges that a broadcast of buffers leaves to hosts that are
 * otherwise out of view. NULL keeps every edge. */
static const bool *without_buffers(const ft_graph *graph, ft_arena *scratch) {
    if (ft_graph_hub(graph) == FT_NONE) return NULL;
    const double light = 0.05 * ft_heaviest_edge(graph->edges)->bytes;
    bool *keep = FT_ROOM(scratch, bool, graph->edges.count);
    FT_EACH (edge, graph->edges)
        keep[ft_edge_index(graph, edge)] = edge->bytes > light || ft_edges_match(edge, edge->reverse, 0.03);
    return keep;
}

static ft_nodes nodes_of(const ft_explanation *e, const ft_setting *setting) {
    const ft_analysis_options *options = setting->options;
    const double rails = fmax(options->rails, (double)e->rails.count * fmax(1, setting->nics_per_host));
    const double gpus = options->gpus_per_node ? options->gpus_per_node : rails;
    const double hosts = floor(options->world_size / gpus);
    const double flags[] = {[FT_NCCL_SIMPLE] = 1, [FT_NCCL_LL128] = FT_LL128, [FT_NCCL_LL] = 2};
    return (ft_nodes){.gpus = options->gpus_per_node,
                      .ranks = e->grid.axis_count == 1 && hosts >= 3 ? hosts : 0,
                      .flags = flags[options->protocol],
                      .one_ring_for_each_gpu = e->grid.axis_count > 1,
                      .several_rails = e->rails.count > 1,
                      .likely_gpus = gpus};
}

/* The cost of the links that the steps leave out. Without it, such steps would have less to explain and always fit
 * better. */
static double left_out_bits(ft_view links, const ft_graph *graph) {
    static const double FOR_ALL_THE_BYTES = 60;
    double kept = 0;
    FT_EACH (edge, graph->edges) kept += edge->link->bytes;
    return FOR_ALL_THE_BYTES * (1 - kept / ft_view_bytes(links));
}

static ft_explanation explain(const ft_candidate *candidate, const ft_cadence *cadence, bool has_steps,
                              const ft_setting *setting, const ft_worker *worker) {
    ft_arena *arena = worker->arena;
    ft_explanation e = {.cadence = *cadence, .bits = INFINITY, .cycle_margin_bits = INFINITY};
    const double unseen_share =
        ft_heaviest_link(candidate->links)->flags & FT_TRANSFER_SAMPLED || cadence->by_time ? 1 : setting->lost_share;
    e.traffic =
        (ft_job_traffic){candidate->links,
                         cadence->steps,
                         ft_sample_steps(cadence->steps, cadence->period_s, arena),
                         has_steps ? ft_arrivals_of(cadence->steps, unseen_share, worker->scratch) : FT_ARRIVALS_NONE,
                         cadence->by_time,
                         setting->lost_share,
                         cadence->joined};
    const void *mark = worker->scratch->last;
    const ft_graph graph =
        ft_measure_graph(candidate->links, cadence->steps, &(ft_worker){worker->scratch, arena, worker->threads});
    e.rails = heaviest_first(ft_graph_components(&graph, without_buffers(&graph, worker->scratch), arena), arena);
    const double unused_bits = left_out_bits(candidate->links, &graph);
    ft_arena_release(worker->scratch, mark);
    if (!e.rails.count) return e;
    e.grid = ft_find_grid(e.rails.at, e.traffic.sample, worker);
    e.nodes = nodes_of(&e, setting);
    ft_fits by_axis[FT_MAX_AXES];
    for (size_t axis = 0; axis < e.grid.axis_count; axis++)
        by_axis[axis] =
            ft_fit_group(ft_measure_group(ft_main_group(e.grid.axes[axis]), &e.traffic, worker), &e.nodes, worker);
    e.bits = cadence->bits + unused_bits +
             ft_combine_fits(by_axis, e.grid.axis_count, &e.nodes, setting->options->dtype, &e.fits, worker);
    return e;
}

static void keep_better(ft_explanation *best, const ft_explanation *other) {
    if (!other->fits.count) return;
    const double margin = fabs(other->bits - best->bits), before = best->cycle_margin_bits;
    if (other->bits < best->bits)
        *best = *other, best->cycle_margin_bits = margin;
    else
        best->cycle_margin_bits = fmin(before, margin);
}

static bool is_a_row(const ft_explanation *e) {
    for (size_t axis = 0; axis < e->grid.axis_count; axis++)
        if (e->fits.at[0].fits[axis]->traffic->profile.row.share < 0.97) return false;
    return true;
}

/* A whole step of tensor parallelism has a longer pause within it, for the loss, and slower layers after that. */
static bool is_one_pass(const ft_explanation *e, ft_arena *scratch) {
    const ft_profile *profile = &e->fits.at[0].fits[0]->traffic->profile;
    const ft_bursts row = ft_profile_coarsen(profile, profile->row.scale_s, scratch);
    double longest_s = 0, mean_s = 0;
    for (size_t i = 1; i < row.count; i++)
        longest_s = fmax(longest_s, row.at[i].wait_s), mean_s += row.at[i].wait_s / (double)(row.count - 1);
    return row.count >= 4 && longest_s < 1.5 * mean_s;
}

static bool is_tensor_alone(const ft_job_fit *fit) {
    return fit->workload == FT_WORKLOAD_TRAINING && ft_axis_in(fit, FT_ROLE_TENSOR) != FT_NONE &&
           ft_axis_in(fit, FT_ROLE_DATA) == FT_NONE;
}

static bool repeats_for_each_micro_batch(const ft_job_fit *fit) {
    for (size_t axis = 0; axis < fit->axis_count; axis++)
        if (fit->roles[axis] == FT_ROLE_DATA || fit->roles[axis] == FT_ROLE_SHARD)
            if (fit->fits[axis]->layout.micro_batches > 1) return true;
    return false;
}

double ft_weight_of_one_micro_batch(const ft_explanation *e) {
    double weight = 0;
    FT_EACH (fit, e->fits) {
        bool once = false;
        for (size_t axis = 0; axis < fit->axis_count; axis++)
            once |= fit->fits[axis]->scheme->each_micro_batch && fit->fits[axis]->layout.micro_batches <= 1;
        weight += once ? fit->weight : 0;
    }
    return weight;
}

/* Any hosts can exchange bytes, but in a collective each receives as much as it sends: a link's bytes come back, or are
 * forwarded. */
static bool is_balanced(const ft_explanation *e) {
    const bool has_steps = e->traffic.arrivals != FT_ARRIVALS_NONE;
    const ft_graph *graph = e->rails.at;
    double matched = 0, at_ends = 0;
    FT_EACH (edge, graph->edges) {
        const double tolerance = ft_link_is_approximate(edge->link) ? 0.2 : 0.004;
        bool found = ft_edges_match(edge, edge->reverse, tolerance);
        if (found && !has_steps && graph->hosts.count == 2 && !ft_link_is_approximate(edge->link))
            found = e->cadence.steps.at[0].end_s - e->cadence.steps.at[0].active_s < 0.05 ||
                    (fabs(edge->bytes - edge->reverse->bytes) <= FT_LARGEST_CHUNK &&
                     ft_edge_lag(edge, edge->reverse, e->traffic.sample) < 0.1);
        const ft_edges onward = graph->out[edge->dst];
        const bool chunked = ft_reverse_bytes(edge) == 0 && edge->bytes > FT_LARGEST_CHUNK;
        for (size_t i = 0; i < ft_min(onward.count, 64) && !found; i++) /* the capture may have cut a ring's chunks */
            found = &onward.at[i] != edge->reverse &&
                    ft_edges_match(edge, &onward.at[i], chunked ? fmax(tolerance, 0.05) : tolerance);
        matched += found ? edge->bytes : 0;
        at_ends += !onward.count && graph->hosts.count > 2 ? edge->bytes : 0; /* the end of a chain forwards nothing */
    }
    return matched + fmin(matched * 1.1, at_ends) >= 0.6 * graph->bytes;
}

/* Whether the explanation is of a job. Heartbeats and polls are too small, and so are the pieces in which a shaper lets
 * a long collective through. */
static bool is_job(const ft_explanation *e) {
    if (!e->fits.count) return false;
    const bool has_steps = e->traffic.arrivals != FT_ARRIVALS_NONE;
    /* Request traffic is never alike link by link from one period to the next. A few periods may have equal sums by
     * chance, and many periods show no pattern. */
    const ft_traffic *t = e->fits.at[0].fits[0]->traffic;
    const bool unalike = has_steps && t->error > 0.1 && !t->blurred;
    if (unalike && e->cadence.steps.count < FEW_STEPS) return false;
    if (has_steps && e->fits.at[0].workload) return true;
    if (unalike && t->mixture.share[FT_PATTERN_OTHER] > 0.99) return false;
    return is_balanced(e) && (!has_steps || ft_heaviest_edge(e->rails.at[0].edges)->bytes > FT_SMALLEST_STEP);
}

ft_explanation ft_explain(const ft_candidate *candidate, const ft_setting *setting, const ft_worker *worker) {
    ft_explanation best = {.bits = INFINITY, .cycle_margin_bits = INFINITY};
    for (const ft_cadence *cadence = &candidate->cadence; cadence->steps.count; cadence = cadence->rival) {
        const ft_explanation e = explain(candidate, cadence, true, setting, worker);
        keep_better(&best, &e);
        if (!cadence->rival) break;
    }
    if (best.fits.count && is_a_row(&best)) {
        const ft_cadence joined[] = {
            ft_join_halves(&best.cadence, is_one_pass(&best, worker->scratch), worker->arena, worker->scratch),
            ft_join_layers(&best.cadence, worker->arena, worker->scratch)};
        for (size_t i = 0; i < FT_COUNT(joined); i++) {
            if (!ft_polls_resolve(candidate->links, joined[i].steps, worker->scratch)) continue;
            const ft_explanation e = explain(candidate, &joined[i], true, setting, worker);
            if (e.fits.count && is_tensor_alone(e.fits.at)) keep_better(&best, &e);
        }
    }
    if (ft_weight_of_one_micro_batch(&best) > 0.01) {
        const ft_cadence joined =
            ft_join_micro_batches(&best.cadence, candidate->links, worker->arena, worker->scratch);
        if (ft_polls_resolve(candidate->links, joined.steps, worker->scratch)) {
            const ft_explanation e = explain(candidate, &joined, true, setting, worker);
            if (e.fits.count && repeats_for_each_micro_batch(e.fits.at)) keep_better(&best, &e);
        }
    }
    if (is_job(&best)) return best;

    ft_cadence stretch = candidate->cadence;
    stretch.steps = (ft_step_spans){0};
    FT_PUSH(worker->arena, stretch.steps, ft_heaviest_stretch(candidate->links, worker->scratch));
    stretch.period_s = ft_step_time(stretch.steps.at);
    const bool too_small = best.fits.count && ft_heaviest_edge(best.rails.at[0].edges)->bytes <= FT_SMALLEST_STEP;
    best = explain(candidate, &stretch, false, setting, worker);
    const bool heartbeats =
        too_small && best.fits.count && best.fits.at[0].fits[0]->traffic->mixture.share[FT_PATTERN_ALL_TO_ALL] > 0;
    if (heartbeats || !is_job(&best)) best.fits.count = 0;
    return best;
}
