/* The stages of a pipeline: edges whose two directions take turns, with work between. */
#include "infer/signature.h"
#include "infer/teams.h"

/* What goes forward comes back in equal size. */
static const double BALANCED = 0.03;

/* Edges this alike in bytes have the same work, whatever their timing. */
static const double SAME = 0.002;

/* One message in flight, of 500 a step. */
static const double LEAST_SWING = 0.002;

/* A host with more is in an all-to-all, whose edges are too many to time one by one. */
enum { MOST_NEIGHBOURS = 12 };

static double swing(ft_lead lead) { return lead.most - lead.least; }

static bool is_balanced(const ft_graph *graph, const ft_strand *a) {
    return a->reverse && graph->out[a->src].count <= MOST_NEIGHBOURS &&
           ft_near(a->bytes, a->reverse->bytes, BALANCED + a->error + a->reverse->error);
}

/* A collective leaves both directions level at every pause. A pipeline holds messages in flight while it computes. */
static bool hands_over(const ft_graph *graph, const ft_strand *a) {
    if (!is_balanced(graph, a)) return false;
    return ft_strands_turns(graph, a, a->reverse).apart ||
           (a->error == 0 && swing(ft_strands_lead(graph, a, a->reverse)) > LEAST_SWING);
}

/* The share of a step's bytes in one message. 0 if the strand does not carry equal messages. */
static double message_share(const ft_graph *graph, const ft_strand *strand) {
    ft_pattern pattern = ft_pattern_of(strand->link, (ft_view){0}, graph->sample, graph->arena, graph->scratch);
    ft_lattice messages = ft_find_messages(&pattern, graph->scratch);
    return messages.units ? messages.unit_bytes / pattern.bytes : 0;
}

/* Each micro-batch crosses every edge, and the edge that closes an interleaved pipeline at least half as often. */
static bool has_as_many_messages(const ft_graph *graph, const ft_strand *a, const ft_strand *b) {
    if (ft_link_is_rough(a->link)) return true;
    double share = message_share(graph, a);
    return share > 0 && (ft_likeness(share, message_share(graph, b)) > 0.4 || ft_likeness(a->bytes, b->bytes) > 0.4);
}

typedef struct {
    const ft_graph *graph;
    bool *hands_over; /* by strand */
} turn_graph;

/* The next edge of the chain. Edges of equal size come first; an unequal one counts if it is the only way on. */
static ft_strand *onward(const turn_graph *g, const ft_strand *from) {
    ft_strand *equal = NULL, *other = NULL;
    size_t equals = 0, others = 0;
    if (g->graph->out[from->dst].count > MOST_NEIGHBOURS) return NULL;
    FT_EACH (strand, g->graph->out[from->dst]) {
        if (*strand == from->reverse || (*strand)->claimed || !is_balanced(g->graph, *strand)) continue;
        bool turns = g->hands_over[*strand - g->graph->all.at[0]];
        if (ft_near((*strand)->bytes, from->bytes, (turns ? BALANCED : SAME) + from->error + (*strand)->error))
            equal = *strand, equals++;
        else if (turns && has_as_many_messages(g->graph, *strand, from))
            other = *strand, others++;
    }
    return equals == 1 ? equal : equals == 0 && others == 1 ? other : NULL;
}

/* The chain through `edge`, in its direction. In a cycle, the edge that is unlike its neighbours comes last. */
static ft_strands chain_through(const turn_graph *g, ft_strand *edge) {
    ft_strand *end = edge->reverse, *next;
    size_t most = g->graph->hosts.count;
    for (size_t length = 0; (next = onward(g, end)) && next != edge->reverse && !next->claimed && length < most;
         length++)
        end = next;
    ft_strand *first = end->reverse;
    ft_strands chain = {0};
    for (next = first; next && !next->claimed && chain.count < most; next = onward(g, next)) {
        FT_PUSH(g->graph->arena, chain, next);
        if (next->dst == first->src) break;
    }
    size_t n = chain.count;
    for (size_t odd = 0; n > 2 && chain.at[n - 1]->dst == first->src && odd < n; odd++) {
        double bytes = chain.at[odd]->bytes;
        if (ft_near(bytes, chain.at[(odd + 1) % n]->bytes, BALANCED) ||
            ft_near(bytes, chain.at[(odd + n - 1) % n]->bytes, BALANCED))
            continue;
        ft_strands turned = {0};
        for (size_t i = 1; i <= n; i++) FT_PUSH(g->graph->arena, turned, chain.at[(odd + i) % n]);
        return turned;
    }
    return chain;
}

static bool is_pipeline(const ft_graph *graph, ft_strands chain, bool closed) {
    const ft_strand *first = chain.at[0];
    if (chain.count == 1) { /* a slow pair in a collective takes turns as well, but not by whole messages */
        if (ft_strands_distance(first, first->reverse) > 0.15 || first->error > 0) return true;
        double message = message_share(graph, first);
        return message > 0 && swing(ft_strands_lead(graph, first, first->reverse)) > 0.9 * message;
    }
    if (closed && ft_near(chain.at[chain.count - 1]->bytes, first->bytes, BALANCED)) return false; /* two rings */
    if (chain.count > 2 || graph->hosts.count > 3) return true;
    /* Seen from one port, two rings look like a chain. But a ring passes bytes on as they come. */
    return ft_strands_turns(graph, chain.at[0], chain.at[1]).apart ||
           ft_strands_turns(graph, chain.at[0]->reverse, chain.at[1]->reverse).apart;
}

/* Steps may have been cut anywhere, so which way is forward must show in the whole cycle. The first stage has the most
 * messages in flight, and has nearly that many for most of the time. Where all go before any comes back, the faster
 * direction is the forward one. */
static bool runs_backward(const ft_graph *graph, const ft_strand *first, const ft_strand *last) {
    ft_lead head = ft_strands_lead(graph, first, first->reverse), tail = ft_strands_lead(graph, last, last->reverse);
    if (ft_likeness(swing(head), swing(tail)) < 0.8) return swing(tail) > swing(head);
    const ft_strand *back = first->reverse;
    double forward_s = first->mark_s[FT_MARKS - 1] - first->mark_s[0],
           backward_s = back->mark_s[FT_MARKS - 1] - back->mark_s[0];
    if (swing(head) > 0.9) return ft_likeness(forward_s, backward_s) < 0.8 ? forward_s > backward_s : head.mean < 0;
    return head.mean < (head.least + head.most) / 2;
}

static void add_pipeline(ft_graph *graph, ft_teams *teams, ft_strands chain, bool closed) {
    size_t length = chain.count - closed;
    bool flip = runs_backward(graph, chain.at[0], chain.at[length - 1]);
    ft_team team = {FT_TOPOLOGY_CHAIN, .lead = flip ? chain.at[length - 1]->reverse : chain.at[0],
                    .second = closed ? chain.at[length] : NULL};
    FT_PUSH(graph->arena, team.hosts, team.lead->link->src);
    for (size_t i = 0; i < length; i++)
        FT_PUSH(graph->arena, team.hosts, flip ? chain.at[length - 1 - i]->link->src : chain.at[i]->link->dst);
    FT_EACH (strand, chain) {
        FT_PUSH(graph->arena, team.strands, *strand);
        FT_PUSH(graph->arena, team.strands, (*strand)->reverse);
    }
    team.bytes = team.lead->bytes;
    team.second_bytes = closed ? team.second->bytes : 0;
    team.ahead = ft_strands_lead(graph, team.lead, team.lead->reverse);
    ft_add_team(graph, teams, &team);
}

/* Tries the chain through each edge that hands over; or, given a `model`, through each that is just like its first. */
static void claim_pipelines(const turn_graph *g, ft_graph *graph, ft_teams *teams, const ft_strand *model) {
    bool *tried = FT_NEW(graph->arena, bool, graph->all.count);
    for (size_t i = 0; i < graph->all.count; i++) {
        ft_strand *edge = graph->all.at[i];
        if (edge->claimed || tried[i] ||
            !(model ? is_balanced(graph, edge) && ft_near(edge->bytes, model->bytes, SAME) : g->hands_over[i]))
            continue;
        ft_strands chain = chain_through(g, edge);
        FT_EACH (strand, chain) tried[*strand - graph->all.at[0]] = tried[(*strand)->reverse - graph->all.at[0]] = true;
        bool closed = chain.count && chain.at[chain.count - 1]->dst == chain.at[0]->src;
        if (chain.count && (model || is_pipeline(graph, chain, closed))) add_pipeline(graph, teams, chain, closed);
    }
}

void ft_claim_chains(ft_graph *graph, ft_teams *teams) {
    turn_graph g = {graph, FT_NEW(graph->arena, bool, graph->all.count)};
    for (size_t i = 0; i < graph->all.count; i++) {
        const ft_strand *a = graph->all.at[i];
        if (!a->claimed && a->src < a->dst && hands_over(graph, a))
            g.hands_over[i] = g.hands_over[a->reverse - graph->all.at[0]] = true;
    }
    size_t before = teams->count;
    claim_pipelines(&g, graph, teams, NULL);
    if (teams->count > before)
        claim_pipelines(&g, graph, teams, teams->at[before].lead); /* replicas whose timing was unclear */
}
