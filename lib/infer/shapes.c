/* Topologies whose links are busy together: pair, ring, tree, all-to-all and gossip. */
#include "infer/teams.h"

/* A node has a parent and two children in one of the two trees, and a parent in the other. */
enum { MOST_TREE_EDGES = 4 };

enum { FEWEST_HAND_OVERS = 16 };

/* Strands by sender, with hosts numbered from 0. */
typedef struct {
    ft_hosts hosts;
    ft_strands strands, *out;
    size_t *in_count, most_out, two_way;
} subgraph;

static uint32_t receiver(const subgraph *g, const ft_strand *strand) {
    return ft_host_index(g->hosts, strand->link->dst);
}

static subgraph subgraph_of(ft_strands strands, ft_arena *arena) {
    subgraph g = {.hosts = ft_strands_hosts(strands, arena), .strands = strands};
    g.out = FT_NEW(arena, ft_strands, g.hosts.count);
    g.in_count = FT_NEW(arena, size_t, g.hosts.count);
    FT_EACH (strand, strands) {
        ft_strands *out = &g.out[ft_host_index(g.hosts, (*strand)->link->src)];
        FT_PUSH(arena, *out, *strand);
        g.most_out = ft_max(g.most_out, out->count);
        g.in_count[receiver(&g, *strand)]++;
        g.two_way += (*strand)->reverse && ft_likeness((*strand)->bytes, (*strand)->reverse->bytes) > 0.7;
    }
    return g;
}

static ft_strand *heaviest(ft_strands strands) {
    ft_strand *best = NULL;
    FT_EACH (strand, strands)
        if (!best || (*strand)->bytes > best->bytes) best = *strand;
    return best;
}

/* Goes on from `first` by the heaviest link that does not turn back, until it ends or meets itself. */
static ft_strands follow(const subgraph *g, ft_strand *first, ft_arena *arena) {
    ft_strands path = {0};
    bool *visited = FT_NEW(arena, bool, g->hosts.count);
    visited[ft_host_index(g->hosts, first->link->src)] = true;
    for (ft_strand *at = first, *next; at; at = next) {
        FT_PUSH(arena, path, at);
        uint32_t host = receiver(g, at);
        if (visited[host]) break;
        visited[host] = true;
        next = NULL;
        FT_EACH (strand, g->out[host])
            if (*strand != at->reverse && (!next || (*strand)->bytes > next->bytes)) next = *strand;
    }
    return path;
}

static bool is_closed(ft_strands path) { return path.at[0]->src == path.at[path.count - 1]->dst; }

/* A start-up broadcast or shared buffers add to some links of a ring, so the lighter half is the one to trust. Rough
 * counts err both ways, and there the mean is. */
static double usual_bytes(ft_strands ring, ft_arena *arena) {
    double *bytes = FT_NEW(arena, double, ring.count);
    size_t exact = 0;
    FT_EACH (strand, ring)
        if ((*strand)->error == 0) bytes[exact++] = (*strand)->bytes;
    ft_sort(bytes, exact);
    return 2 * exact >= ring.count ? bytes[(exact - 1) / 2] : ft_strands_bytes(ring) / (double)ring.count;
}

/* Of links with equal bytes, the one in fewest pulses has the fewest chance pauses. Names must not decide, or an
 * anonymised trace would be read otherwise. */
static bool is_cleaner(const ft_strand *a, const ft_strand *b) {
    const ft_pulses x = a->link->data, y = b->link->data;
    return x.count != y.count ? x.count < y.count : x.count && x.at[0].start_s < y.at[0].start_s;
}

static ft_team ring_along(ft_strands path, ft_strands all, ft_arena *arena) {
    ft_team team = {FT_TOPOLOGY_RING, .strands = all, .lead = path.at[0], .bytes = usual_bytes(path, arena),
                    .partial = !is_closed(path)};
    FT_EACH (strand, path) {
        FT_PUSH(arena, team.hosts, (*strand)->link->src);
        if ((*strand)->bytes == team.bytes && (team.lead->bytes != team.bytes || is_cleaner(*strand, team.lead)))
            team.lead = *strand;
    }
    if (team.partial) FT_PUSH(arena, team.hosts, path.at[path.count - 1]->link->dst);
    return team;
}

/* Whether `b` is silent while `a` carries the first part of its bytes. */
static bool starts_later(const ft_strand *a, const ft_strand *b) { return b->mark_s[0] > a->mark_s[1]; }

/* The one path or cycle through all hosts, if each has at most one strand in and one out, or two such against each
 * other. Gloo gathers one way round and reduces the other. */
static ft_team as_ring(const ft_graph *graph, const subgraph *g) {
    size_t n = g->hosts.count, ways = g->strands.count >= 2 * (n - 1) && g->strands.count > n ? 2 : 1;
    if (g->most_out > ways) return (ft_team){0};
    ft_strand *first = g->strands.at[0];
    for (size_t host = 0; host < n; host++)
        if (g->out[host].count == 1 && g->in_count[host] == ways - 1) first = g->out[host].at[0];
    ft_strands path = follow(g, first, graph->arena), back = {0};
    if (path.count * ways != g->strands.count || path.count + !is_closed(path) != n) return (ft_team){0};
    if (ways == 1) return ring_along(path, g->strands, graph->arena);

    for (size_t i = path.count; i--;) {
        if (!path.at[i]->reverse) return (ft_team){0};
        FT_PUSH(graph->arena, back, path.at[i]->reverse);
    }
    size_t varying = 0; /* parameters have the same size in every step, and tokens for experts do not */
    FT_EACH (strand, g->strands) varying += (*strand)->error > 0.01 && !ft_link_is_rough((*strand)->link);
    if (n == 3 && is_closed(path) && varying >= n) return (ft_team){0};
    bool forward_reduces = starts_later(first->reverse, first);
    if (!forward_reduces && !starts_later(first, first->reverse)) return (ft_team){0};
    if (ft_strands_in_turn(first,
                           first->reverse)) { /* either may seem to go first; if equal, they go up and down a tree */
        if (!is_closed(path) && ft_near(first->bytes, first->reverse->bytes, 0.1)) return (ft_team){0};
        forward_reduces = first->bytes > first->reverse->bytes;
    }
    ft_team team = ring_along(forward_reduces ? path : back, g->strands, graph->arena);
    team.second = team.lead->reverse;
    team.second_bytes = usual_bytes(forward_reduces ? back : path, graph->arena);
    return team;
}

static ft_topology topology_of(const subgraph *g) {
    size_t n = g->hosts.count, links = g->strands.count;
    bool balanced = true;
    for (size_t host = 0; host < n; host++) balanced &= g->out[host].count == g->in_count[host];
    if (!balanced) return FT_TOPOLOGY_UNKNOWN;
    if (n == 2) return FT_TOPOLOGY_PAIR;
    if (g->two_way < links) return links == n * (n - 1) ? FT_TOPOLOGY_ALL_TO_ALL : FT_TOPOLOGY_RING;
    if (links == n * (n - 1)) {
        /* On three nodes two trees also join every pair, but one edge is in both and carries double. */
        double total = ft_strands_bytes(g->strands);
        return n == 3 && ft_near(heaviest(g->strands)->bytes, total / 4, 0.01) ? FT_TOPOLOGY_TREE
                                                                               : FT_TOPOLOGY_ALL_TO_ALL;
    }
    if (g->most_out == 2 && links == 2 * n &&
        ft_near(heaviest(g->strands)->bytes * (double)links, ft_strands_bytes(g->strands), 0.05))
        return FT_TOPOLOGY_RING; /* channels that run both ways round */
    return g->most_out <= MOST_TREE_EDGES && links <= 4 * (n - 1) ? FT_TOPOLOGY_TREE : FT_TOPOLOGY_ALL_TO_ALL;
}

ft_team ft_shape_of(const ft_graph *graph, ft_strands strands) {
    subgraph g = subgraph_of(strands, graph->arena);
    size_t n = g.hosts.count;
    ft_team team = n > 2 ? as_ring(graph, &g) : (ft_team){0};
    if (team.topology) {
        /* A ring relays as it receives. If work comes between, this is a pipeline that only runs forward. */
        const ft_strand *in = g.out[ft_host_index(g.hosts, team.hosts.at[0])].at[0],
                        *on = g.out[receiver(&g, in)].at[0];
        bool open = team.partial && !team.second && in->link->data.count >= FEWEST_HAND_OVERS;
        ft_turns turns = open ? ft_strands_turns(graph, in, on) : (ft_turns){0};
        team.one_way = turns.always && (turns.apart || graph->sample.count == 1);
        if (team.one_way) team.topology = FT_TOPOLOGY_CHAIN, team.partial = false;
        return team;
    }
    team =
        (ft_team){topology_of(&g), g.hosts, strands, heaviest(strands), .bytes = ft_strands_bytes(strands) / (double)n};
    if (n == 2) team.bytes = usual_bytes(strands, graph->arena);
    if (n == 2 && team.lead->reverse && team.lead->reverse->bytes == team.bytes) team.lead = team.lead->reverse;
    if (team.topology == FT_TOPOLOGY_ALL_TO_ALL)
        FT_EACH (strand, strands) /* a ring may lie on top of the heavier links */
            if ((*strand)->bytes < team.lead->bytes) team.lead = *strand;
    /* One host in touch with all, and none of those with another, is the view from that host's port. A tree of three
     * nodes has that shape too, with equal edges. */
    bool hub = n > 2 && g.most_out == n - 1 && strands.count == 2 * (n - 1);
    team.partial = hub && (n > 3 || graph->sample.count > 1);
    return team;
}

/* A sharded optimizer on Gloo: an all-reduce round the ring, then each rank broadcasts the shard that it updated. */
void ft_claim_ring_with_broadcasts(ft_graph *graph, ft_teams *teams) {
    subgraph g = subgraph_of(graph->all, graph->arena);
    size_t n = g.hosts.count;
    if (n < 3 || graph->all.count <= n) return;
    ft_strands ring = follow(&g, heaviest(graph->all), graph->arena);
    if (ring.count != n || !is_closed(ring)) return;

    /* The broadcasts may use the ring's links too, so the reduction is what those carry while the others are silent. */
    ft_team team = ring_along(ring, graph->all, graph->arena);
    ft_view others = {0};
    double backward = 0;
    FT_EACH (strand, ring) backward += (*strand)->reverse ? (*strand)->reverse->bytes : 0;
    if (backward > 0.3 * ft_strands_bytes(graph->all)) return; /* all of the third: a gather, the other way round */
    FT_EACH (strand, graph->all)
        if (*strand != heaviest(graph->out[(*strand)->src])) FT_PUSH(graph->arena, others, (*strand)->link);
    double *reduced = FT_NEW(graph->arena, double, graph->sample.count),
           total = ft_strands_bytes(graph->all) / (double)n;
    if (total - ft_strands_bytes(ring) / (double)n < total / 3 / (double)n) return; /* too little to be their share */
    for (size_t i = 0; i < graph->sample.count; i++) {
        const ft_beat *step = &graph->sample.at[i];
        ft_events events = ft_view_events(others, ft_beat_from(step), step->until_s, graph->scratch);
        double from_s = INFINITY, to_s = -INFINITY, all = 0, passed = 0;
        FT_EACH (event, events) all += event->pulse.bytes;
        FT_EACH (event, events) { /* the first and the last few bytes may be buffers, at another time */
            if (passed + event->pulse.bytes > 0.05 * all && passed < 0.95 * all)
                from_s = fmin(from_s, event->pulse.start_s), to_s = fmax(to_s, event->pulse.end_s);
            passed += event->pulse.bytes;
        }
        if (from_s > to_s) return;
        FT_EACH (strand, ring)
            reduced[i] +=
                (ft_beat_bytes(step, (*strand)->link) - ft_link_bytes((*strand)->link, from_s, to_s)) / (double)n;
    }
    if (!ft_near(ft_median(reduced, graph->sample.count), total * 2 / 3, 0.12)) return;
    team.bytes = total * 2 / 3;
    team.late_bytes = total / 3;
    ft_add_team(graph, teams, &team);
}

/* With few peers, a round through them all is taken for one step. Each link then has one equal burst of its own. */
static bool takes_turns_with_peers(const ft_graph *graph) {
    ft_strands out = graph->out[graph->all.at[0]->src];
    FT_EACH (strand, graph->all) {
        const ft_strand *s = *strand;
        if (graph->out[s->src].count != out.count ||
            !ft_near(s->bytes, out.at[0]->bytes, 0.001 + s->error + out.at[0]->error))
            return false;
    }
    return out.count > 1 && ft_strands_distance(out.at[0], out.at[1]) > 0.6;
}

/* Every host sends the same in every step, but to whom changes. */
void ft_claim_gossip(ft_graph *graph, ft_teams *teams) {
    double total = ft_strands_bytes(graph->all), changing = 0;
    FT_EACH (strand, graph->all) changing += (*strand)->steady ? 0 : (*strand)->bytes;
    if (graph->hosts.count < 3 || (changing < total / 2 && !takes_turns_with_peers(graph))) return;
    ft_team team = {FT_TOPOLOGY_GOSSIP, graph->hosts, graph->all, heaviest(graph->all),
                    .bytes = total / (double)graph->hosts.count};
    ft_add_team(graph, teams, &team);
}
