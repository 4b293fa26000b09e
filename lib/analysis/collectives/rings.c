/* Finds a closed ring, and the patterns that share its hosts: a second ring, an all-to-all, trees, or peers at doubling
 * distances.
 *
 * Trees and all-to-alls carry the same bytes both ways on every link. So the ring is the circulation that is left when
 * each link's reverse is subtracted from it. */
#include "analysis/collectives/patterns.h"

#include "base/sets.h"

/* A pattern with less than this share of the bytes is buffers or logging. */
static const double NEGLIGIBLE = 0.012;

/* However an all-to-all is routed, each pair gets this share of the usual bytes. */
static const double LIGHTEST_PEER = 0.05;

typedef FT_LIST(const ft_edge *) cycle;

static double net_bytes(const ft_edge *edge) { return edge->bytes - ft_reverse_bytes(edge); }
static double gross_bytes(const ft_edge *edge) { return edge->bytes; }

/* Walks along the heaviest edge that does not turn back. The result is empty unless the walk passes every host and
 * closes. */
static cycle follow(const ft_pattern_search *s, double (*weight)(const ft_edge *)) {
    const ft_graph *graph = s->graph;
    bool *visited = FT_NEW(s->scratch, bool, graph->hosts.count);
    cycle ring = {0};
    uint32_t host = 0;
    for (const ft_edge *from = NULL, *next; !visited[host]; from = next, host = next->dst) {
        visited[host] = true;
        next = NULL;
        FT_EACH (edge, graph->out[host])
            if ((!from || edge != from->reverse) && (!next || weight(edge) > weight(next))) next = edge;
        if (!next || weight(next) <= 0) return (cycle){0};
        FT_PUSH(s->scratch, ring, next);
    }
    return host == 0 && ring.count == graph->hosts.count ? ring : (cycle){0};
}

static cycle reversed(cycle ring, ft_arena *scratch) {
    cycle back = {0};
    for (size_t i = ring.count; i--;) {
        if (!ring.at[i]->reverse) return (cycle){0};
        FT_PUSH(scratch, back, ring.at[i]->reverse);
    }
    return back;
}

/* The usual bytes on the links of a ring. Broadcasts of buffers add to some links, so the lower median is used. Inexact
 * counts err both ways, so for those the mean is used. */
static double usual_bytes(cycle ring, double (*weight)(const ft_edge *), ft_arena *scratch) {
    double *bytes = FT_ROOM(scratch, double, ring.count), sum = 0;
    size_t exact = 0;
    FT_EACH (edge, ring) {
        sum += weight(*edge);
        if ((*edge)->error == 0) bytes[exact++] = weight(*edge);
    }
    ft_sort(bytes, exact);
    const double mean = sum / (double)ring.count;
    return 2 * exact >= ring.count && ft_near(bytes[(exact - 1) / 2], mean, 0.03) ? bytes[(exact - 1) / 2] : mean;
}

/* Among the links with about the usual bytes, picks the one with the fewest transfers, which has the fewest chance
 * pauses. Names must not break ties, or an anonymised trace would give another answer. */
static const ft_edge *cleanest(cycle ring, double usual) {
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no caller's ring is empty */
    const ft_edge *best = ring.at[0];
    FT_EACH (edge, ring) {
        const double off = fabs((*edge)->bytes - usual), best_off = fabs(best->bytes - usual);
        const ft_link_transfers own = (*edge)->link->data, other = best->link->data;
        if (fabs(off - best_off) > 1e-4 * usual ? off < best_off
            : own.count != other.count          ? own.count < other.count
                                                : own.at[0].start_s < other.at[0].start_s)
            best = *edge;
    }
    return best;
}

/* The bytes of each edge that no pattern has taken yet. */
typedef struct {
    const ft_pattern_search *search;
    double *left;
    ft_mixture mixture;
} peeling;

static peeling begin(const ft_pattern_search *s, cycle ring) {
    const ft_graph *graph = s->graph;
    peeling p = {s, FT_ROOM(s->scratch, double, graph->edges.count), ft_whole_mixture(graph, FT_PATTERN_OTHER, 1)};
    for (size_t i = 0; i < graph->edges.count; i++) p.left[i] = graph->edges.at[i].bytes;
    if (!ring.count) return p;
    p.mixture.hosts = (ft_host_list){0};
    FT_EACH (edge, ring) FT_PUSH(s->arena, p.mixture.hosts, (*edge)->link->src);
    return p;
}

static void take(peeling *p, const ft_edge *edge, double bytes, ft_pattern pattern) {
    double *left = &p->left[ft_edge_index(p->search->graph, edge)];
    bytes = *left < bytes + 2 * edge->error * edge->bytes ? *left : bytes;
    *left -= bytes;
    p->mixture.share[pattern] += bytes / p->search->graph->bytes;
    p->mixture.share[FT_PATTERN_OTHER] -= bytes / p->search->graph->bytes;
}

static void take_ring(peeling *p, cycle ring, double bytes, ft_pattern pattern) {
    FT_EACH (edge, ring) take(p, *edge, bytes, pattern);
}

static void take_rest(peeling *p, ft_pattern pattern) {
    FT_EACH (edge, p->search->graph->edges) take(p, edge, INFINITY, pattern);
}

static bool is_done(const peeling *p) { return p->mixture.share[FT_PATTERN_OTHER] < NEGLIGIBLE; }

/* Adds the mixture. A negligible remainder is dropped from the shares and from the size. */
static void finish(ft_pattern_search *s, peeling *p) {
    ft_mixture *m = &p->mixture;
    if (is_done(p)) {
        const double kept = 1 - m->share[FT_PATTERN_OTHER];
        m->share[FT_PATTERN_OTHER] = 0;
        for (ft_pattern pattern = 0; pattern < FT_PATTERN_COUNT; pattern++) m->share[pattern] /= kept;
        m->member_bytes = ft_exactly(m->member_bytes.value * kept);
    }
    ft_add_mixture(s, m);
}

/* Each host sends to a few peers, and no more than the doubling distances allow both ways. */
static bool is_binomial(const peeling *p) {
    const ft_graph *graph = p->search->graph;
    const double most = 2 * ceil(log2((double)graph->hosts.count)) + 1;
    size_t senders = 0;
    for (size_t host = 0; host < graph->hosts.count; host++) {
        if ((double)graph->out[host].count > most) return false;
        senders += graph->out[host].count > 1;
    }
    return 2 * senders >= graph->hosts.count;
}

/* DDP broadcasts a model's buffers in every step. The root then receives only the ring's bytes, and all other hosts the
 * same few more. Returns the ring's bytes, or 0 if the traffic is not like that. */
static double bytes_without_buffers(const ft_pattern_search *s, cycle ring) {
    const size_t n = s->graph->hosts.count;
    double *received = FT_NEW(s->scratch, double, n);
    FT_EACH (edge, s->graph->edges) received[edge->dst] += edge->bytes;
    ft_sort(received, n);
    const double buffers = received[1] - received[0];
    FT_EACH (edge, ring)
        if ((*edge)->bytes < 0.99 * received[0]) return 0;
    return buffers < 0.15 * received[0] && received[n - 1] - received[1] < 0.1 * buffers ? received[0] : 0;
}

/* Adds a single ring, if it carries all but a negligible share of the bytes. */
static bool add_one_ring(ft_pattern_search *s, cycle ring) {
    const double bare = bytes_without_buffers(s, ring),
                 usual = bare > 0 ? bare : usual_bytes(ring, gross_bytes, s->scratch);
    double all = 0;
    FT_EACH (edge, ring) all += (*edge)->bytes;
    if (bare == 0 && all < (1 - NEGLIGIBLE) * s->graph->bytes) return false;
    peeling p = begin(s, ring);
    take_rest(&p, FT_PATTERN_RING);
    if (bare > 0) p.mixture.member_bytes = ft_exactly(bare);
    size_t odd = 0;
    FT_EACH (edge, ring) odd += (*edge)->error == 0 && fabs((*edge)->bytes - usual) > fmax(4096, 2e-4 * usual);
    p.mixture.uneven =
        bare == 0 && !ft_link_is_approximate(ring.at[0]->link) && ring.count == s->graph->edges.count && odd > 0;
    p.mixture.lead = cleanest(ring, usual);
    finish(s, &p);
    return true;
}

static void add_two_rings(ft_pattern_search *s, cycle ring, cycle back, double lag) {
    peeling p = begin(s, ring);
    const double usual = usual_bytes(ring, gross_bytes, s->scratch);
    take_ring(&p, ring, usual, FT_PATTERN_RING);
    take_ring(&p, back, usual_bytes(back, gross_bytes, s->scratch), FT_PATTERN_REVERSE_RING);
    if (!is_done(&p)) { /* the shards of a broadcast need not be equal */
        take_ring(&p, ring, INFINITY, FT_PATTERN_RING);
        take_ring(&p, back, INFINITY, FT_PATTERN_REVERSE_RING);
        p.mixture.plausibility = 0.2;
    }
    p.mixture.plausibility *= ft_soft_threshold(lag, 0.02, 0.16);
    p.mixture.lead = cleanest(ring, usual);
    p.mixture.back = p.mixture.lead->reverse;
    if (is_done(&p) && fmin(p.mixture.share[FT_PATTERN_RING], p.mixture.share[FT_PATTERN_REVERSE_RING]) > NEGLIGIBLE)
        finish(s, &p);
}

static void add_both_ways(ft_pattern_search *s, cycle ring, cycle back, double lag) {
    peeling p = begin(s, ring);
    const double usual = usual_bytes(ring, gross_bytes, s->scratch);
    take_ring(&p, ring, usual, FT_PATTERN_TWO_WAY);
    take_ring(&p, back, usual, FT_PATTERN_TWO_WAY);
    if (!ring.at[0]->steady || !ft_edges_match(ring.at[0], ring.at[0]->reverse, 0.05)) return;
    const double alongside = fmin(ft_share_alongside(ring.at[0]->link, ring.at[0]->reverse->link, s->sample),
                                  ft_share_alongside(ring.at[0]->reverse->link, ring.at[0]->link, s->sample));
    p.mixture.plausibility =
        fmax(0.3, fmax(ft_soft_threshold(lag, 0.2, 0.05), ft_soft_threshold(alongside, 0.7, 0.98)));
    p.mixture.lead = cleanest(ring, usual);
    if (is_done(&p)) finish(s, &p);
}

/* Adds an all-to-all, alone or beside a ring. Routing makes its loads uneven, but each pair carries the same both ways.
 */
static void add_all_to_all(ft_pattern_search *s, cycle ring) {
    const ft_graph *graph = s->graph;
    const size_t n = graph->hosts.count;
    if (graph->edges.count != n * (n - 1)) return;
    peeling p = begin(s, ring);
    bool *on_ring = FT_NEW(s->scratch, bool, graph->edges.count);
    FT_EACH (edge, ring) on_ring[ft_edge_index(graph, *edge)] = true;
    cycle plain = {0};
    FT_EACH (edge, graph->edges)
        if (!on_ring[ft_edge_index(graph, edge)] && (n == 3 || !on_ring[ft_edge_index(graph, edge->reverse)]))
            FT_PUSH(s->scratch, plain, edge);
    double *bytes = FT_ROOM(s->scratch, double, plain.count);
    for (size_t i = 0; i < plain.count; i++) bytes[i] = plain.at[i]->bytes;
    const double base = ft_median(bytes, plain.count);
    p.mixture.sample = cleanest(plain, base);
    if (bytes[0] < LIGHTEST_PEER * base) p.mixture.plausibility = 0.01;
    if (ring.count) {
        const cycle back = reversed(ring, s->scratch);
        const double reverse = usual_bytes(back, gross_bytes, s->scratch) - base;
        const bool two = reverse > (p.mixture.sample->error > 0 ? 0.5 : 0.03) * base;
        /* Only routing, which changes from step to step, gives neighbours much less than the others. */
        if (p.mixture.sample->error == 0 && reverse < -0.2 * base) p.mixture.plausibility *= 0.1;
        take_ring(&p, ring, usual_bytes(ring, net_bytes, s->scratch) + (two ? reverse : 0), FT_PATTERN_RING);
        if (two) take_ring(&p, back, reverse, FT_PATTERN_REVERSE_RING);
        p.mixture.lead = cleanest(ring, usual_bytes(ring, gross_bytes, s->scratch));
        p.mixture.back = two ? p.mixture.lead->reverse : NULL;
    }
    FT_EACH (edge, graph->edges) {
        const double own = p.left[ft_edge_index(graph, edge)];
        take(&p, edge, fmin(own, edge->error > 0 ? 4 * base : 1.5 * base), FT_PATTERN_ALL_TO_ALL);
        if (!on_ring[ft_edge_index(graph, edge)] && !on_ring[ft_edge_index(graph, edge->reverse)] &&
            !ft_edges_match(edge, edge->reverse, 0.25) && edge->src == 0)
            p.mixture.plausibility *= 0.5;
    }
    const ft_edge *sample = p.mixture.sample;
    /* Doubling distances can join every pair of a few hosts too, but seldom with equal bytes. */
    const bool even = n > 3 && ft_near(bytes[0], bytes[plain.count - 1], 0.02 + 2 * sample->error);
    p.mixture.plausibility *=
        fmax(n > 7 || (even && n > 4) ? 1
             : even                   ? 0.9
                                      : 0,
             ft_soft_threshold(ft_share_alongside(sample->link, sample->reverse->link, s->sample), 0.5, 0.9));
    if (!ring.count) p.mixture.lead = sample;
    finish(s, &p);
}

/* The size of the cliques that the edges with about `base` bytes both ways form. 0 unless there are several and all
 * have one size. */
static size_t clique_size(const ft_pattern_search *s, double base, bool *within) {
    const ft_graph *graph = s->graph;
    const size_t n = graph->hosts.count;
    const ft_sets sets = ft_sets_new(n, s->scratch);
    size_t *members = FT_NEW(s->scratch, size_t, n), count = 0;
    FT_EACH (edge, graph->edges) {
        if (!(within[ft_edge_index(graph, edge)] = ft_near(fmin(edge->bytes, ft_reverse_bytes(edge)), base, 0.3)))
            continue;
        ft_sets_join(sets, edge->src, edge->dst);
        count++;
    }
    for (size_t host = 0; host < n; host++) members[ft_sets_find(sets, host)]++;
    for (size_t host = 0; host < n; host++)
        if (members[host] && members[host] != members[0]) return 0;
    return count == n * (members[0] - 1) && members[0] < n ? members[0] : 0;
}

/* On rings and in all-to-alls each host receives as much as it sends. The root of a broadcast does not. */
static bool hosts_get_what_they_give(const ft_graph *graph, ft_arena *scratch) {
    double *surplus = FT_NEW(scratch, double, graph->hosts.count), *error = FT_NEW(scratch, double, graph->hosts.count);
    FT_EACH (edge, graph->edges) {
        surplus[edge->src] += edge->bytes, surplus[edge->dst] -= edge->bytes;
        error[edge->src] += edge->error * edge->bytes, error[edge->dst] += edge->error * edge->bytes;
    }
    for (size_t host = 0; host < graph->hosts.count; host++)
        if (fabs(surplus[host]) > 2 * NEGLIGIBLE * ft_edges_bytes(graph->out[host]) + 2 * error[host]) return false;
    return true;
}

/* Experts are shared out within sets of hosts. One ring for the dense weights passes through all, and others join the
 * replicas of each expert. */
static void add_all_to_alls(ft_pattern_search *s) {
    enum { MAX_RINGS = 2 };
    const ft_graph *graph = s->graph;
    bool *within = FT_ROOM(s->scratch, bool, graph->edges.count);
    const ft_edge *sample = NULL;
    size_t size = 0;
    for (size_t i = 0; i < ft_min(graph->out[0].count, 4) && size < 2; i++) {
        sample = &graph->out[0].at[i];
        size = sample->reverse ? clique_size(s, fmin(sample->bytes, sample->reverse->bytes), within) : 0;
    }
    if (size < 2 || !sample->steady || graph->out[0].count > size - 1 + MAX_RINGS) return;
    peeling p = begin(s, (cycle){0});
    FT_EACH (edge, graph->edges) {
        if (!within[ft_edge_index(graph, edge)]) {
            if (!p.mixture.lead || edge->bytes > p.mixture.lead->bytes) p.mixture.lead = edge;
            continue;
        }
        take(&p, edge, fmin(edge->bytes, edge->reverse->bytes), FT_PATTERN_ALL_TO_ALL);
        if (edge->bytes < sample->bytes) sample = edge;
    }
    take_rest(&p, FT_PATTERN_RING);
    p.mixture.sample = sample;
    p.mixture.in_sets = true;
    p.mixture.plausibility = (size > 2 ? 1 : 0.1) * (hosts_get_what_they_give(graph, s->scratch) ? 1 : 0.01);
    /* Broadcasts from each host in turn can load the links of a set evenly too, but one way at a time. */
    if (sample->error == 0)
        p.mixture.plausibility *=
            fmax(0.3, ft_soft_threshold(ft_share_alongside(sample->link, sample->reverse->link, s->sample), 0.5, 0.9));
    if (p.mixture.lead) finish(s, &p);
}

/* A ring for some collectives, and trees or doubling distances for others. */
static void add_ring_and_rest(ft_pattern_search *s, cycle ring, double plausibility) {
    const ft_graph *graph = s->graph;
    peeling p = begin(s, ring);
    take_ring(&p, ring, fmax(0, usual_bytes(ring, net_bytes, s->scratch)), FT_PATTERN_RING);
    if (ft_is_tree(graph, p.left, NEGLIGIBLE * graph->bytes / (double)graph->edges.count)) {
        take_rest(&p, FT_PATTERN_TREE);
        p.mixture.plausibility = plausibility;
        finish(s, &p);
    }
    if (graph->hosts.count < 4) return;
    p = begin(s, ring);
    take_ring(&p, ring, INFINITY, FT_PATTERN_RING);
    if (is_binomial(&p)) take_rest(&p, FT_PATTERN_BINOMIAL);
    p.mixture.plausibility = plausibility;
    finish(s, &p);
}

void ft_find_rings(ft_pattern_search *s) {
    cycle ring = follow(s, gross_bytes);
    const cycle circulation = follow(s, net_bytes);
    const size_t n = s->graph->hosts.count;
    const bool circulates = circulation.count && usual_bytes(circulation, net_bytes, s->scratch) * (double)n >
                                                     (NEGLIGIBLE / 4 + 2 * circulation.at[0]->error) * s->graph->bytes;
    if (circulates) ring = circulation;
    if (s->graph->edges.count > 2 * n || n == 3) add_all_to_all(s, circulates ? ring : (cycle){0});
    if (ring.count && add_one_ring(s, ring)) return;
    if (n > 3 && s->graph->edges.count < n * (n - 1)) add_all_to_alls(s);
    if (!ring.count) return;
    const cycle back = reversed(ring, s->scratch);
    if (back.count) {
        const ft_edge *reverses[] = {ring.at[0]->reverse, ring.at[1]->reverse, ring.at[2]->reverse,
                                     ring.at[n > 3 ? 3 : 0]->reverse};
        const double lag = ft_lag(ring.at, reverses, n, s->sample);
        add_two_rings(s, ring, back, lag);
        add_two_rings(s, back, ring, lag);
        add_both_ways(s, ring, back, lag);
    }
    double stricter = 0; /* these patterns allow almost any bytes, so a plausible exact one takes precedence */
    FT_EACH (m, s->found)
        if (m->share[FT_PATTERN_OTHER] == 0) stricter = fmax(stricter, m->plausibility);
    add_ring_and_rest(s, ring, n == 3 ? fmax(0.3, 1 - stricter) : 1 - stricter);
}
