#include "analysis/jobs/components.h"

#include "base/sets.h"
#include "base/sort.h"
#include "base/stats.h"

/* Below this a link holds set-up messages at most. */
static const double MIN_BYTES = 8192;

/* The two directions of an edge differ most with 16-bit gathers against 32-bit all-reduces, by a factor of four. A
 * relay forwards what it got, give or take a start-up broadcast. */
static const double ANSWER_LIKENESS = 0.22, RELAY_LIKENESS = 0.6;

enum { MARKS = 7, MAX_NEIGHBOURS = 256 };

typedef struct {
    double at_s[MARKS]; /* when each further eighth of the bytes had passed */
} progress;

static bool in_time(const progress *a, const progress *b) {
    static const double SKEW_S = 0.01; /* between ranks, and between the clocks of taps */
    double apart_s = 0, span_s = fmax(a->at_s[MARKS - 1], b->at_s[MARKS - 1]) - fmin(a->at_s[0], b->at_s[0]);
    for (size_t i = 0; i < MARKS; i++) apart_s += fabs(a->at_s[i] - b->at_s[i]) / MARKS;
    return apart_s <= 0.2 * span_s + SKEW_S;
}

typedef struct {
    const ft_fabric *fabric;
    progress *progress;      /* by link */
    double *sent, *received; /* by place */
} census;

static bool matches(const census *c, const ft_link *a, const ft_link *b, double likeness) {
    const ft_link *first = c->fabric->links.at;
    return b && ft_likeness(a->bytes, b->bytes) >= likeness &&
           in_time(&c->progress[a - first], &c->progress[b - first]);
}

static bool is_relayed(const census *c, const ft_link *link, ft_view neighbours) {
    for (size_t i = 0; i < ft_min(neighbours.count, MAX_NEIGHBOURS); i++)
        if (matches(c, link, neighbours.at[i], RELAY_LIKENESS)) return true;
    return false;
}

/* In gossip a link is used now and then, but each host gets what it gives. */
static bool is_even_trader(const census *c, uint32_t place) {
    return c->fabric->out[place].count > 2 && ft_near(c->sent[place], c->received[place], 0.1);
}

/* A host that feeds several others and gets nothing back is storage, even if each passes on about as much as it reads.
 * So is one that only takes. */
static ft_view without_servers(const ft_fabric *fabric, ft_view links, ft_arena *arena) {
    uint32_t *outs = FT_NEW(arena, uint32_t, fabric->host_count), *ins = FT_NEW(arena, uint32_t, fabric->host_count);
    FT_EACH (link, links) outs[(*link)->src_place]++, ins[(*link)->dst_place]++;
    ft_view kept = {0};
    FT_EACH (link, links) {
        uint32_t src = (*link)->src_place, dst = (*link)->dst_place;
        if ((ins[src] || outs[src] == 1) && (outs[dst] || ins[dst] == 1)) FT_PUSH(arena, kept, *link);
    }
    return kept;
}

ft_view ft_mutual_links(const ft_fabric *fabric, ft_arena *arena) {
    census c = {fabric, FT_NEW(arena, progress, fabric->links.count), FT_NEW(arena, double, fabric->host_count),
                FT_NEW(arena, double, fabric->host_count)};
    FT_EACH (link, fabric->links) {
        c.sent[link->src_place] += link->bytes;
        c.received[link->dst_place] += link->bytes;
        for (int i = 0; link->data.count && i < MARKS; i++)
            c.progress[link - fabric->links.at].at_s[i] = ft_link_time_at(link, (i + 1.0) / (MARKS + 1));
    }
    ft_view mutual = {0};
    FT_EACH (link, fabric->links) {
        if (link->bytes < MIN_BYTES) continue;
        if (matches(&c, link, link->reverse, ANSWER_LIKENESS) || is_relayed(&c, link, fabric->out[link->dst_place]) ||
            is_relayed(&c, link, fabric->in[link->src_place]) ||
            (is_even_trader(&c, link->src_place) && is_even_trader(&c, link->dst_place)))
            FT_PUSH(arena, mutual, link);
    }
    return without_servers(fabric, mutual, arena);
}

static bool is_less(uint32_t a, uint32_t b) { return a < b; }
FT_DEFINE_SORT(sort_hosts, uint32_t, is_less)

ft_host_list ft_hosts_of(ft_view view, ft_arena *arena) {
    uint32_t *ends = FT_NEW(arena, uint32_t, 2 * view.count);
    for (size_t i = 0; i < view.count; i++) ends[2 * i] = view.at[i]->src, ends[2 * i + 1] = view.at[i]->dst;
    sort_hosts(ends, 2 * view.count);
    ft_host_list hosts = {0};
    for (size_t i = 0; i < 2 * view.count; i++)
        if (!i || ends[i] != ends[i - 1]) FT_PUSH(arena, hosts, ends[i]);
    return hosts;
}

ft_views ft_components(ft_view view, ft_arena *arena) {
    ft_host_list hosts = ft_hosts_of(view, arena);
    ft_sets sets = ft_sets_new(hosts.count, arena);
    FT_EACH (link, view) ft_sets_join(sets, ft_host_index(hosts, (*link)->src), ft_host_index(hosts, (*link)->dst));
    ft_view *by_root = FT_NEW(arena, ft_view, hosts.count);
    FT_EACH (link, view) {
        ft_view *component = &by_root[ft_sets_find(sets, ft_host_index(hosts, (*link)->src))];
        FT_PUSH(arena, *component, *link);
    }
    ft_views components = {0};
    for (size_t i = 0; i < hosts.count; i++)
        if (by_root[i].count) FT_PUSH(arena, components, by_root[i]);
    return components;
}

void ft_links_from(const ft_fabric *fabric, ft_host_list hosts, ft_view *inside, ft_view *exits, ft_arena *arena) {
    *inside = *exits = (ft_view){0};
    FT_EACH (host, hosts) {
        const ft_view out = ft_fabric_out(fabric, *host);
        FT_EACH (link, out) {
            ft_view *side = ft_host_index(hosts, (*link)->dst) == FT_NONE ? exits : inside;
            FT_PUSH(arena, *side, *link);
        }
    }
}
