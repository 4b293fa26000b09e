/* All-reduces that use each link both ways: trees, and recursive halving and doubling. */
#include "analysis/collectives/patterns.h"

/* A node has a parent and two children in one of two trees, and a parent in the other. */
enum { MAX_TREE_EDGES = 4 };

/* Small tensors go by other algorithms, so the links are a little off their ratios. */
static const double RATIO_TOLERANCE = 0.08;

/* A link with less than this share of the heaviest's bytes carries something else, such as a tied embedding. */
static const double LIGHT = 0.1;

bool ft_is_tree(const ft_graph *graph, const double *bytes, double negligible) {
    const size_t n = graph->hosts.count;
    double heaviest = 0, units = 0;
    for (size_t i = 0; i < graph->edges.count; i++) heaviest = fmax(heaviest, bytes[i]);
    negligible = fmax(negligible, LIGHT * heaviest);
    for (size_t host = 0; host < n; host++) {
        size_t degree = 0;
        FT_EACH (edge, graph->out[host]) { /* an edge is in one tree or in both */
            const double own = bytes[ft_edge_index(graph, edge)];
            if (own <= negligible) continue;
            const double tolerance = RATIO_TOLERANCE + 2 * edge->error * edge->bytes / own;
            if (!edge->reverse || !ft_near(own, bytes[ft_edge_index(graph, edge->reverse)], tolerance)) return false;
            if (!ft_near(own, heaviest, tolerance) && !ft_near(2 * own, heaviest, tolerance)) return false;
            units += ft_near(own, heaviest, 0.25) ? 1 : 0.5;
            degree++;
        }
        if (!degree || (degree > MAX_TREE_EDGES && graph->edges.count > 2 * (n - 1))) return false;
    }
    return ft_near(units, 2 * (double)(n - 1), 0.1) || ft_near(units, 4 * (double)(n - 1), 0.1);
}

/* A recursive algorithm, described by the bytes on each of its links in units of the buffer. Ranks beyond a power of
 * two first fold their data into other ranks. */
typedef struct {
    double fold_in, fold_out;
    double shrink; /* from one round to the next */
} recursion;

static const recursion RECURSIONS[] = {{1, 1.5, 0.5}, /* Rabenseifner's */
                                       {1, 1, 0.5},   /* the same, with the whole buffer handed over */
                                       {1, 1, 1}};    /* recursive doubling */

typedef struct {
    const recursion *algorithm;
    double buffers; /* that it moves in all */
    double suits;   /* 0 to 1: how well the edges have its ratios */
    double off;     /* the share of the bytes that lie on other edges than those ratios say */
} recursion_fit;

static recursion_fit fit_recursion(const ft_graph *graph, const recursion *r, ft_arena *scratch) {
    const size_t n = graph->hosts.count, count = graph->edges.count;
    size_t rounds = 0;
    while ((size_t)2 << rounds <= n) rounds++;
    const size_t core = (size_t)1 << rounds, links = core * rounds + 2 * (n - core);
    if (links > count || count > 3 * links) return (recursion_fit){0};
    double *expected = FT_NEW(scratch, double, count), *seen = FT_ROOM(scratch, double, count), all = 0, off = 0;
    for (size_t i = 0; i < links; i++) {
        const size_t round = i / core;
        all += expected[i] = round < rounds ? pow(r->shrink, (double)round) : i % 2 ? r->fold_in : r->fold_out;
    }
    for (size_t i = 0; i < count; i++) seen[i] = graph->edges.at[i].bytes;
    ft_sort(expected, count);
    ft_sort(seen, count);
    for (size_t i = 0; i < count; i++) off += fabs(seen[i] / graph->bytes - expected[i] / all);
    return (recursion_fit){
        r, all, ft_soft_threshold(off - graph->edges.at[0].error, RATIO_TOLERANCE, RATIO_TOLERANCE / 2), off / 2};
}

static recursion_fit best_recursion(const ft_graph *graph, ft_arena *scratch) {
    recursion_fit best = {0};
    for (size_t i = 0; i < FT_COUNT(RECURSIONS); i++) {
        const recursion_fit fit = fit_recursion(graph, &RECURSIONS[i], scratch);
        if (fit.suits > best.suits) best = fit;
    }
    return best;
}

/* In a step of one call, the first and the last round each send half of the outer link's bytes, and the inner rounds
 * lie between them. */
static bool lies_between_halves(const ft_link *inner, const ft_link *outer, const ft_step_span *step) {
    const ft_link_transfers part = ft_step_transfers(step, inner);
    if (!part.count) return false;
    const double all = ft_step_bytes(step, outer), until_s = part.at[part.count - 1].start_s;
    return all > 0 && ft_near(ft_link_bytes(outer, ft_step_from(step), part.at[0].start_s), all / 2, 0.05) &&
           ft_near(ft_link_bytes(outer, until_s, step->until_s), all / 2, 0.05);
}

static size_t count_above(ft_edges edges, double bytes) {
    size_t count = 0;
    FT_EACH (edge, edges) count += edge->bytes > bytes;
    return count;
}

/* 0 to 1: whether a host's links are used together. The rounds of one collective follow each other at once, while
 * groups along different axes work at different times. */
static double togetherness(const ft_graph *graph, ft_step_spans sample) {
    const double light = LIGHT * ft_heaviest_edge(graph->edges)->bytes;
    ft_edges out = graph->out[0];
    for (size_t host = 0; host < graph->hosts.count; host++)
        if (count_above(graph->out[host], light) > count_above(out, light)) out = graph->out[host];
    const ft_edge *heaviest = ft_heaviest_edge(out), *other = NULL;
    FT_EACH (edge, out)
        if (edge != heaviest && (!other || edge->bytes > other->bytes)) other = edge;
    if (!other) return 0;
    const double alongside = fmin(ft_share_alongside(heaviest->link, other->link, sample),
                                  ft_share_alongside(other->link, heaviest->link, sample));
    const double nested = lies_between_halves(other->link, heaviest->link, sample.at);
    return fmax(fmax(nested, ft_soft_threshold(alongside, 0.6, 0.95)),
                ft_soft_threshold(ft_edge_lag(heaviest, other, sample), 0.15, 0.03));
}

bool ft_is_one_algorithm(const ft_graph *graph, ft_step_spans sample, ft_arena *scratch) {
    return best_recursion(graph, scratch).suits > 0.5 && togetherness(graph, sample) > 0.5;
}

/* From one port, an edge of two trees carries half the buffer, or all of it if it is in both. */
static void add_part_of_a_tree(ft_pattern_search *s, uint32_t hub) {
    const ft_edges out = s->graph->out[hub];
    const ft_edge *heaviest = ft_heaviest_edge(out);
    double lightest = INFINITY;
    if (!heaviest || out.count > MAX_TREE_EDGES || 2 * out.count != s->graph->edges.count) return;
    FT_EACH (edge, out) {
        if (!ft_edges_match(edge, edge->reverse, RATIO_TOLERANCE) || edge->bytes < 0.4 * heaviest->bytes) return;
        lightest = fmin(lightest, edge->bytes);
    }
    /* A tree sends results down while more comes up. A server waits for all. */
    const double streams = 1 - 0.9 * ft_star_strength(s->graph, hub, s->sample, s->scratch);
    ft_mixture m = ft_whole_mixture(s->graph, FT_PATTERN_TREE, 0.3 * streams * togetherness(s->graph, s->sample));
    m.member_bytes = (ft_estimate){4 * lightest, fmin(2 * heaviest->bytes, 4 * lightest), 4 * lightest, NULL};
    m.lead = heaviest;
    m.partial = true;
    ft_add_mixture(s, &m);
}

void ft_find_trees(ft_pattern_search *s) {
    const ft_graph *graph = s->graph;
    const double n = (double)graph->hosts.count;
    const recursion_fit fit = best_recursion(graph, s->scratch);
    if (fit.algorithm) {
        ft_mixture m = ft_whole_mixture(graph, FT_PATTERN_HALVING, fit.suits * togetherness(graph, s->sample));
        if (fit.algorithm->shrink == 1) m.plausibility *= 0.1; /* it is meant for small buffers */
        m.member_bytes = ft_exactly(m.member_bytes.value * 2 * (n - 1) / fit.buffers);
        m.member_bytes.high *= 1 + fit.off; /* small calls take other algorithms, which may send less */
        m.lead = ft_heaviest_edge(graph->edges);
        ft_add_mixture(s, &m);
    }
    const uint32_t hub = ft_graph_hub(graph);
    double *bytes = FT_ROOM(s->scratch, double, graph->edges.count);
    for (size_t i = 0; i < graph->edges.count; i++) bytes[i] = graph->edges.at[i].bytes;
    if (hub != FT_NONE) {
        add_part_of_a_tree(s, hub);
    } else if (ft_is_tree(graph, bytes, 0)) {
        bool branches = false; /* else it may be the stages of a pipeline */
        for (size_t host = 0; host < graph->hosts.count; host++) branches |= n > 4 && graph->out[host].count > 2;
        if (n > 4 && !branches && graph->edges.count == 2 * graph->hosts.count) return; /* a ring, both ways */
        ft_mixture m =
            ft_whole_mixture(graph, FT_PATTERN_TREE, branches ? 1 : fmax(0.01, togetherness(graph, s->sample)));
        m.lead = ft_heaviest_edge(graph->edges);
        if (count_above(graph->edges, LIGHT * m.lead->bytes) == 2 * (graph->hosts.count - 1))
            m.plausibility *= 0.1; /* libraries use two trees */
        ft_add_mixture(s, &m);
    }
}
