#include "analysis/collectives/patterns.h"

/* A mixture that is less plausible than this is not kept. */
static const double MIN_PLAUSIBLE = 0.002;

/* The second column is how often traffic that is not training has the pattern. Replication and proxies make relays,
 * synchronisation makes pairs, solvers exchange with their neighbours, and servers make stars. Almost nothing else
 * sends round a closed ring. */
static const ft_pattern_facts FACTS[FT_PATTERN_COUNT] = {
    [FT_PATTERN_PAIR] = {FT_TOPOLOGY_PAIR, 0.5},         [FT_PATTERN_RING] = {FT_TOPOLOGY_RING, 0.01},
    [FT_PATTERN_REVERSE_RING] = {FT_TOPOLOGY_RING, 0.1}, [FT_PATTERN_TWO_WAY] = {FT_TOPOLOGY_RING, 0.5},
    [FT_PATTERN_TREE] = {FT_TOPOLOGY_TREE, 0.02},        [FT_PATTERN_HALVING] = {FT_TOPOLOGY_HIERARCHICAL, 0.02},
    [FT_PATTERN_BINOMIAL] = {FT_TOPOLOGY_TREE, 0.02},    [FT_PATTERN_ALL_TO_ALL] = {FT_TOPOLOGY_ALL_TO_ALL, 0.2},
    [FT_PATTERN_STAR] = {FT_TOPOLOGY_STAR, 0.03},        [FT_PATTERN_CHAIN] = {FT_TOPOLOGY_CHAIN, 0.1},
    [FT_PATTERN_RELAY] = {FT_TOPOLOGY_CHAIN, 0.5},       [FT_PATTERN_GOSSIP] = {FT_TOPOLOGY_GOSSIP, 0.02},
    [FT_PATTERN_OTHER] = {FT_TOPOLOGY_UNKNOWN, 0.3}};

const ft_pattern_facts *ft_facts_of_pattern(ft_pattern pattern) { return &FACTS[pattern]; }

ft_pattern ft_main_pattern(const ft_mixture *mixture) {
    ft_pattern main = 0;
    for (ft_pattern p = 0; p < FT_PATTERN_COUNT; p++)
        if (mixture->share[p] > mixture->share[main]) main = p;
    return main;
}

/* Halving among three hosts is one round and a fold, which is a tree. */
ft_topology ft_mixture_topology(const ft_mixture *mixture) {
    const ft_pattern main = ft_main_pattern(mixture);
    return main == FT_PATTERN_HALVING && mixture->hosts.count < 4 ? FT_TOPOLOGY_TREE : FACTS[main].topology;
}

ft_mixture ft_whole_mixture(const ft_graph *graph, ft_pattern pattern, double plausibility) {
    ft_mixture mixture = {.plausibility = plausibility,
                          .hosts = graph->hosts,
                          .member_bytes = ft_exactly(graph->bytes / (double)graph->hosts.count)};
    mixture.mean_bytes = mixture.member_bytes.value;
    mixture.share[pattern] = 1;
    return mixture;
}

void ft_add_mixture(ft_pattern_search *search, const ft_mixture *mixture) {
    if (!(mixture->plausibility >= MIN_PLAUSIBLE)) return;
    FT_PUSH(search->arena, search->found, *mixture);
    if (mixture->partial) search->found.at[search->found.count - 1].mean_bytes = mixture->member_bytes.value;
}

/* Adds a halo exchange: a solver's hosts swap equal bytes with each neighbour, and hosts at the edge of its grid have
 * fewer neighbours. */
static void add_mesh(ft_pattern_search *search) {
    const ft_graph *graph = search->graph;
    const ft_edge *heaviest = ft_heaviest_edge(graph->edges);
    size_t fewest = SIZE_MAX, most = 0;
    for (size_t host = 0; host < graph->hosts.count; host++) {
        size_t neighbours = 0;
        FT_EACH (edge, graph->out[host]) {
            if (edge->bytes < 0.02 * heaviest->bytes) continue;
            if (!ft_edges_match(edge, edge->reverse, 0.03)) return;
            neighbours++;
        }
        fewest = ft_min(fewest, neighbours), most = ft_max(most, neighbours);
    }
    if (fewest < 2 || fewest == most || most > 2 * fewest) return;
    double stricter = 0;
    FT_EACH (m, search->found)
        if (m->share[FT_PATTERN_BINOMIAL] + m->share[FT_PATTERN_OTHER] == 0) stricter = fmax(stricter, m->plausibility);
    ft_mixture mesh = ft_whole_mixture(graph, FT_PATTERN_TWO_WAY, 1 - stricter);
    mesh.lead = heaviest;
    ft_add_mixture(search, &mesh);
}

ft_mixtures ft_find_mixtures(const ft_graph *graph, ft_step_spans sample, const ft_worker *worker) {
    const void *mark = worker->scratch->last;
    ft_pattern_search search = {graph, sample, worker->arena, worker->scratch, {0}};
    ft_find_stars(&search);
    ft_find_chains(&search);
    if (graph->hosts.count > 2) {
        ft_find_rings(&search);
        ft_find_trees(&search);
        add_mesh(&search);
    }
    double best = 0;
    FT_EACH (mixture, search.found) best = fmax(best, mixture->plausibility);
    if (best < 0.1) FT_PUSH(worker->arena, search.found, ft_whole_mixture(graph, FT_PATTERN_OTHER, 0.1));
    ft_arena_release(worker->scratch, mark);
    return search.found;
}
