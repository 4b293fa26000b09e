/* Hosts in a line: a pair, the stages of a pipeline, a relay, or what one port shows of a ring. */
#include "analysis/collectives/patterns.h"

/* The tolerance within which the bytes that come back must equal those that went forward. */
static const double BALANCED = 0.03;

/* A link with less than this share of the heaviest's bytes is no part of the line. */
static const double NEGLIGIBLE = 0.004;

typedef FT_LIST(const ft_edge *) path;

/* In a pipeline, the lead of one link over the other swings by a whole burst. Within a collective it swings only by a
 * chunk, and is level at the long pauses. */
double ft_turn_taking(const ft_edge *a, const ft_edge *b, ft_step_spans sample, ft_arena *scratch) {
    const void *mark = scratch->last;
    double bursts[FT_SAMPLE_STEPS];
    for (size_t k = 0; k < sample.count; k++) { /* the number of bursts in the step, weighted by their size */
        const ft_link_transfers part = ft_step_transfers(&sample.at[k], a->link);
        double longest_s = 0, second_s = 0, squares = 0, all = 0, burst = 0;
        for (size_t i = 1; i < part.count; i++) {
            const double gap_s = part.at[i].start_s - part.at[i - 1].end_s;
            second_s = fmax(second_s, fmin(gap_s, longest_s));
            longest_s = fmax(longest_s, gap_s);
        }
        const double parts_s = fmax(0.2 * second_s, 0.002 * (sample.at[k].end_s - sample.at[k].start_s));
        for (size_t i = 0; i < part.count; i++) {
            burst += part.at[i].bytes;
            if (i + 1 < part.count && part.at[i + 1].start_s - part.at[i].end_s < parts_s) continue;
            squares += sqrt(burst), all += burst, burst = 0;
        }
        bursts[k] = all > 0 ? squares * squares / all : 1;
    }
    const ft_lead lead = ft_edge_lead(a, b, sample, scratch);
    ft_arena_release(scratch, mark);
    const double noise = ft_link_is_approximate(a->link) ? 4 * a->error : 0;
    const double held = noise > 0 ? 0 : ft_soft_threshold(lead.held, 0.12, 0.36);
    const double one_way = 1 - ft_likeness(a->bytes, b->bytes); /* such as buffers, which are never answered */
    return fmax(fmax(held, ft_soft_threshold((ft_swing(lead) - fmax(noise, one_way)) * ft_median(bursts, sample.count),
                                             0.4, 1)),
                ft_soft_threshold(ft_edge_lag(a, b, sample), 0.2, 0.6) * (ft_swing(lead) > 0.5));
}

static const ft_edge *onward(const ft_graph *graph, const ft_edge *from, double least, bool *forks) {
    const ft_edge *next = NULL;
    FT_EACH (edge, graph->out[from->dst]) {
        if (edge->dst == from->src || edge->bytes < least) continue;
        *forks |= next != NULL;
        next = edge;
    }
    return next;
}

/* The one path or cycle through all hosts, if they have no other neighbours. */
static path find_line(const ft_pattern_search *s) {
    const ft_graph *graph = s->graph;
    const size_t n = graph->hosts.count;
    const double least = graph->edges.count > 2 * n ? NEGLIGIBLE * ft_heaviest_edge(graph->edges)->bytes : 0;
    size_t *degrees = FT_NEW(s->scratch, size_t, n);
    FT_EACH (edge, graph->edges)
        if (edge->bytes >= least) degrees[edge->src]++, degrees[edge->dst] += ft_reverse_bytes(edge) <= least;
    const ft_edge *first = NULL;
    FT_EACH (edge, graph->edges)
        if (edge->bytes >= least && (!first || degrees[edge->src] < degrees[first->src])) first = edge;
    path line = {0};
    bool forks = false;
    for (const ft_edge *at = first; at && line.count < n; at = onward(graph, at, least, &forks))
        FT_PUSH(s->scratch, line, at);
    if (!line.count) return line;
    const bool whole = line.count == n - 1 || (line.count == n && line.at[n - 1]->dst == first->src);
    return whole && !forks ? line : (path){0};
}

/* Whether the line is listed from the last stage to the first. Steps may have been cut anywhere, so the whole cycle
 * must decide. The first stage has the most messages in flight, and has nearly that many most of the time. If all
 * messages go before any comes back, the faster direction is the forward one. */
static bool runs_backward(const ft_pattern_search *s, const ft_edge *first, const ft_edge *last) {
    const ft_lead head = ft_edge_lead(first, first->reverse, s->sample, s->scratch),
                  tail = ft_edge_lead(last, last->reverse, s->sample, s->scratch);
    if (ft_likeness(ft_swing(head), ft_swing(tail)) < 0.8) return ft_swing(tail) > ft_swing(head);
    if (ft_swing(head) <= 0.9) return head.mean < (head.least + head.most) / 2;
    const double forward = 1 - ft_longest_silence(first->link, s->sample),
                 backward = 1 - ft_longest_silence(first->reverse->link, s->sample);
    return ft_likeness(forward, backward) < 0.8 ? forward > backward : head.mean < 0;
}

static ft_mixture along(const ft_pattern_search *s, path line, bool flip, ft_pattern pattern, double plausibility) {
    ft_mixture m = ft_whole_mixture(s->graph, pattern, plausibility);
    m.lead = flip ? line.at[line.count - 1]->reverse : line.at[0];
    m.hosts = (ft_host_list){0};
    FT_PUSH(s->arena, m.hosts, m.lead->link->src);
    for (size_t i = 0; i < line.count; i++)
        FT_PUSH(s->arena, m.hosts, flip ? line.at[line.count - 1 - i]->link->src : line.at[i]->link->dst);
    m.member_bytes = ft_exactly(m.lead->bytes);
    return m;
}

/* An interleaved schedule, or an embedding that both ends hold, closes the line with an edge unlike its neighbours. */
static const ft_edge *open_cycle(path *line, ft_arena *scratch) {
    const size_t n = line->count;
    size_t odd = 0;
    double oddest = 0;
    for (size_t i = 0; i < n; i++) {
        const double own = line->at[i]->bytes, before = line->at[(i + n - 1) % n]->bytes,
                     after = line->at[(i + 1) % n]->bytes;
        const double oddness = 1 - fmax(ft_likeness(own, before), ft_likeness(own, after));
        if (oddness > oddest) oddest = oddness, odd = i;
    }
    if (oddest < BALANCED + 2 * line->at[odd]->error) return NULL;
    const path cycle = *line;
    *line = (path){0};
    for (size_t i = 1; i < n; i++) FT_PUSH(scratch, *line, cycle.at[(odd + i) % n]);
    return cycle.at[odd];
}

static bool is_blurred(const ft_edge *edge) { return edge->link->flags & (FT_TRANSFER_COUNTER | FT_TRANSFER_SAMPLED); }

/* Returns how clearly the line takes turns. */
static double add_pipeline(ft_pattern_search *s, path line) {
    const ft_edge *closing = NULL;
    if (line.count == s->graph->hosts.count && !(closing = open_cycle(&line, s->scratch))) return 0;
    FT_EACH (edge, line)
        if (!ft_edges_match(*edge, (*edge)->reverse, BALANCED)) return 0;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an opened cycle keeps an edge */
    const ft_edge *first = line.at[0], *last = line.at[line.count - 1];
    double turns = fmax(ft_turn_taking(first, first->reverse, s->sample, s->scratch),
                        ft_turn_taking(last, last->reverse, s->sample, s->scratch));
    if (is_blurred(first)) turns = fmax(turns, 0.3);
    ft_mixture m = along(s, line, runs_backward(s, first, last), FT_PATTERN_CHAIN, turns);
    m.back = m.lead->reverse;
    m.closing = closing;
    m.ahead = ft_edge_lead(m.lead, m.back, s->sample, s->scratch);
    if (line.count == 2) /* a ring seen from one port passes bytes on as they come */
        m.plausibility *= fmax(0.01, ft_turn_taking(line.at[0], line.at[1], s->sample, s->scratch));
    ft_add_mixture(s, &m);
    if (closing || line.count == 1) return turns;
    m = along(s, line, false, FT_PATTERN_TWO_WAY, 1 - turns);
    ft_add_mixture(s, &m);
    return turns;
}

static void add_pair(ft_pattern_search *s, const ft_edge *edge, double turns) {
    const ft_edge *lead = edge->bytes <= edge->reverse->bytes ? edge : edge->reverse;
    if (lead->bytes == lead->reverse->bytes && lead->reverse->link->data.count < lead->link->data.count)
        lead = lead->reverse;
    ft_mixture m = ft_whole_mixture(s->graph, FT_PATTERN_PAIR, fmax(1 - turns, 0.01));
    m.lead = lead;
    m.back = lead->reverse;
    m.ahead = ft_edge_lead(lead, lead->reverse, s->sample, s->scratch);
    /* Buffers add to one direction only. Uneven shards add to one and take from the other. */
    if (lead->error == 0) m.member_bytes = ft_exactly(lead->bytes);
    if (!ft_edges_match(lead, lead->reverse, 0.15))
        m.plausibility *= ft_edges_match(lead, lead->reverse, 0.3) ? 0.1 : 0;
    ft_add_mixture(s, &m);
}

/* One port shows two links of a ring, or four if a second ring runs the other way. */
static void add_open_ring(ft_pattern_search *s, path line) {
    const ft_edge *in = line.at[0], *on = line.at[1];
    if (!ft_edges_match(in, on, 0.05)) return;
    const double relays = 1 - ft_turn_taking(in, on, s->sample, s->scratch);
    ft_mixture m = along(s, line, false, FT_PATTERN_RING, relays);
    m.partial = true;
    m.member_bytes = ft_exactly(fmin(in->bytes, on->bytes));
    if (ft_reverse_bytes(in) > 0.02 * in->bytes) {
        if (!ft_edges_match(in->reverse, on->reverse, 0.05)) return;
        m.plausibility *= ft_soft_threshold(ft_edge_lag(in, in->reverse, s->sample), 0.02, 0.16);
        m.back = in->reverse;
        m.member_bytes = ft_exactly(m.member_bytes.value + m.back->bytes);
        m.share[FT_PATTERN_REVERSE_RING] = m.back->bytes / m.member_bytes.value;
        m.share[FT_PATTERN_RING] = 1 - m.share[FT_PATTERN_REVERSE_RING];
    }
    ft_add_mixture(s, &m);
}

static bool is_one_way(path line) {
    for (size_t i = 0; i < line.count; i++) {
        const double bytes = line.at[i]->bytes;
        if (ft_reverse_bytes(line.at[i]) > 0.2 * bytes) return false;
    }
    return true;
}

void ft_find_chains(ft_pattern_search *s) {
    const size_t n = s->graph->hosts.count;
    const path line = find_line(s);
    if (!line.count) return;
    const double turns = s->sample.count > 1 ? add_pipeline(s, line) : 0;
    if (n == 2 && line.at[0]->reverse) add_pair(s, line.at[0], turns);
    if (n == 2 || line.count == n) return;
    path back = {0};
    for (size_t i = line.count; i-- && line.at[i]->reverse;) FT_PUSH(s->scratch, back, line.at[i]->reverse);
    const path ways[] = {line, back};
    for (size_t way = 0; way < (back.count == line.count ? 2 : 1); way++) {
        if (n == 3) add_open_ring(s, ways[way]);
        if (!is_one_way(ways[way])) continue;
        const double waits = ft_turn_taking(ways[way].at[0], ways[way].at[1], s->sample, s->scratch);
        const ft_mixture m = along(s, ways[way], false, FT_PATTERN_RELAY, n > 3 ? 1 : fmax(waits, 0.1));
        ft_add_mixture(s, &m);
    }
}
