/* Finds stars of workers and servers, and hosts whose peers change from step to step. */
#include "analysis/collectives/patterns.h"

double ft_star_strength(const ft_graph *graph, uint32_t hub, ft_step_spans sample, ft_arena *scratch) {
    ft_view in = {0}, out = {0};
    FT_EACH (edge, graph->out[hub]) {
        if (!edge->reverse) continue;
        FT_PUSH(scratch, out, edge->link);
        FT_PUSH(scratch, in, edge->reverse->link);
    }
    if (2 * out.count < graph->out[hub].count || !out.count) return 0;
    const ft_lead lead = ft_lead_of(in, out, sample, scratch);
    return ft_soft_threshold(fmax(ft_swing(lead), fmax(lead.early, lead.late)), 0.45, 0.8);
}

/* The bytes of a link in a step in which it is used. */
static double message_bytes(const ft_edge *edge, ft_step_spans sample) {
    if (edge->steady && edge->error == 0) return edge->bytes;
    double bytes[FT_SAMPLE_STEPS];
    size_t count = 0;
    FT_EACH (step, sample) count += (bytes[count] = ft_step_bytes(step, edge->link)) > 0;
    if (!count) return edge->steady ? edge->bytes : 0;
    return edge->steady && ft_link_is_approximate(edge->link) ? edge->bytes : ft_median(bytes, count);
}

/* Splits the hosts into servers and workers, where each server sends to every worker. NULL if the graph is not like
 * that. A client that is seldom chosen may send too rarely to have an edge back. */
static bool *find_servers(const ft_pattern_search *s) {
    const ft_graph *graph = s->graph;
    const size_t n = graph->hosts.count;
    size_t most = 0;
    for (size_t host = 0; host < n; host++)
        if (graph->out[host].count > graph->out[most].count) most = host;
    const size_t workers = graph->out[most].count, pairs = workers * (n - workers);
    bool *serves = FT_ROOM(s->scratch, bool, n);
    for (size_t host = 0; host < n; host++) serves[host] = true;
    FT_EACH (edge, graph->out[most]) serves[edge->dst] = false;
    size_t pulls = 0;
    FT_EACH (edge, graph->edges) {
        if (serves[edge->src] == serves[edge->dst] || (serves[edge->dst] && !edge->reverse)) return NULL;
        pulls += serves[edge->src];
    }
    return pulls == pairs && 2 * (graph->edges.count - pulls) >= pairs ? serves : NULL;
}

static void add_star(ft_pattern_search *s) {
    const ft_graph *graph = s->graph;
    const bool *serves = find_servers(s);
    if (!serves) return;
    const size_t n = graph->hosts.count;
    ft_mixture m = ft_whole_mixture(graph, FT_PATTERN_STAR, 1);
    m.hosts = (ft_host_list){0};
    for (size_t host = 0; host < n; host++)
        if (serves[host]) FT_PUSH(s->arena, m.hosts, graph->hosts.at[host]);
    m.servers = m.hosts.count;
    double *pushed = FT_NEW(s->scratch, double, n), *pulled = FT_NEW(s->scratch, double, n);
    size_t worker = 0;
    for (size_t host = 0; host < n; host++) {
        if (serves[host]) continue;
        FT_PUSH(s->arena, m.hosts, graph->hosts.at[host]);
        FT_EACH (edge, graph->out[host]) {
            pushed[worker] += message_bytes(edge, s->sample);
            if (pushed[worker] == 0) continue;
            pulled[worker] += message_bytes(edge->reverse, s->sample);
            if (!m.lead || edge->bytes > m.lead->bytes) m.lead = edge;
        }
        worker += pushed[worker] > 0;
    }
    if (!m.lead) return;
    m.back = m.lead->reverse;
    m.member_bytes = ft_exactly(ft_median(pushed, worker));
    /* A server returns the bytes that it got, or the same values in another type. Many workers make a star even if
     * their timing does not show one. */
    const double ratio = ft_likeness(m.member_bytes.value, ft_median(pulled, worker));
    const double tolerance = 0.03 + 2 * (ft_link_is_approximate(m.lead->link) ? m.lead->error + 0.05 : 0);
    const double waves = fmax(ft_star_strength(graph, m.lead->dst, s->sample, s->scratch),
                              n - m.servers > 4   ? 0.3
                              : n - m.servers > 2 ? 0.3 * ft_turn_taking(m.lead, m.back, s->sample, s->scratch)
                                                  : 0);
    m.plausibility = waves * (ft_near(ratio, 1, tolerance) ? 1 : ft_near(ratio, 0.5, tolerance) ? 0.2 : 0.003);
    ft_add_mixture(s, &m);
}

static void add_gossip(ft_pattern_search *s) {
    const ft_graph *graph = s->graph;
    double changing = 0;
    FT_EACH (edge, graph->edges) changing += edge->steady ? 0 : edge->bytes;
    if (changing < graph->bytes / 2) return;
    ft_mixture m = ft_whole_mixture(graph, FT_PATTERN_GOSSIP, 1);
    m.lead = graph->edges.at;
    FT_EACH (edge, graph->edges)
        if (ft_step_bytes(s->sample.at, edge->link) > ft_step_bytes(s->sample.at, m.lead->link)) m.lead = edge;
    const uint32_t hub = ft_graph_hub(graph);
    if (hub != FT_NONE) {
        m.partial = true;
        m.plausibility = 1 - ft_star_strength(graph, hub, s->sample, s->scratch);
        m.member_bytes = ft_exactly(graph->bytes / 2);
    }
    const double message = message_bytes(m.lead, s->sample), sent = m.member_bytes.value;
    if (!ft_near(sent, message * fmax(1, round(sent / message)), 0.03)) m.plausibility = 0.003;
    m.member_bytes = ft_exactly(message);
    ft_add_mixture(s, &m);
}

/* Adds one port's view of several algorithms at once. The host sends as much as it receives, but in a tree that may be
 * half the mean of all hosts. */
static void add_port(ft_pattern_search *s) {
    const ft_graph *graph = s->graph;
    const uint32_t hub = ft_graph_hub(graph);
    if (hub == FT_NONE || graph->hosts.count < 4) return;
    const double sent = ft_edges_bytes(graph->out[hub]);
    if (!ft_near(sent, graph->bytes - sent, 0.15)) return;
    double answered = 0;
    FT_EACH (edge, graph->out[hub]) answered += fmin(edge->bytes, ft_reverse_bytes(edge)) / sent;
    if (answered > 0.99 &&
        ft_near(ft_heaviest_edge(graph->edges)->bytes * (double)graph->edges.count, graph->bytes, 0.1))
        return;
    const double plausibility = 0.5 * (1 - ft_star_strength(graph, hub, s->sample, s->scratch));
    const double heaviest = ft_heaviest_edge(graph->out[hub])->bytes;
    double doubling = 0;
    FT_EACH (edge, graph->out[hub])
        doubling += fabs(remainder(log2(edge->bytes / heaviest), 1)) < 0.1 ? edge->bytes / sent : 0;
    ft_mixture m = ft_whole_mixture(graph, FT_PATTERN_BINOMIAL, plausibility * (doubling > 0.95 ? 1 : 0.1));
    m.partial = true;
    m.member_bytes = ft_exactly(sent);
    ft_add_mixture(s, &m);
    m.plausibility = plausibility;
    if (answered < 0.01) answered = 0;
    if (answered > 0.99 || graph->hosts.count > 7) return;
    m.share[FT_PATTERN_BINOMIAL] = 0, m.share[FT_PATTERN_TREE] = answered, m.share[FT_PATTERN_RING] = 1 - answered;
    m.member_bytes.high *= 1 + answered;
    m.member_bytes.low *= 1 - answered / 4;
    ft_add_mixture(s, &m);
}

void ft_find_stars(ft_pattern_search *search) {
    if (search->graph->hosts.count < 3 || search->sample.count < 2) return; /* both show only from step to step */
    add_star(search);
    add_gossip(search);
    add_port(search);
}
