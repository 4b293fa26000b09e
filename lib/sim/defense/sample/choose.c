/* Chooses the hosts of a sample, and splices their connections.
 *
 * The sample starts with the hosts that can hold the job up: the busiest, the one with the most peers, the one that
 * writes the most to storage, the stragglers, and those whose activations clash with a collective. It grows until every
 * connection of the job is like one of its own, and until its connections to the other hosts can be spliced in pairs.
 * Two kinds of connection are never spliced. Delays add up along a pipeline, so it is kept whole. All hosts share the
 * port of a host outside the job, such as storage, so all its connections are kept. */
#include "sim/defense/sample/survey.h"

#include "base/sets.h"
#include "base/stats.h"
#include "trace/trace.h"

enum { MAX_HOSTS = 512, MAX_LOOSE_ENDS = 2048 };
static const double NEAR_THE_MOST = 0.995; /* a host with this share of the highest load stands for the host with it */
/* Ends without a splice may carry this share of a mean host's bytes. An open ring has more, and would run ahead. */
static const double MAX_LOOSE_SHARE = 0.3;

/* A connection from the sample to a host that is left out. */
typedef struct loose_end {
    ft_host_connection connection;
    const struct loose_end *partner; /* that it is spliced to, or NULL */
} loose_end;

typedef struct {
    const ft_survey *survey;
    const ft_plan *plan;
    size_t min_hosts;
    bool *is_kept;                 /* by host */
    FT_LIST(uint32_t) hosts;       /* in the order of adding */
    ft_host_connections unmatched; /* of the job, which are like none of the sample's */
    FT_LIST(loose_end) ends;       /* from the latest splice() */
} chooser;

static const ft_path *path_of(const chooser *c, ft_host_connection link) {
    return &c->plan->paths.at[link.out != FT_NONE ? link.out : link.in];
}

static bool is_inside(const chooser *c, ft_host_connection link) {
    return path_of(c, link)->traffic_kind != FT_TRAFFIC_OUTSIDE;
}

static double bytes_of(const chooser *c, ft_host_connection link) {
    return ft_path_bytes(c->survey, link.out) + ft_path_bytes(c->survey, link.in);
}

static bool is_heavy(const chooser *c, ft_host_connection link) { return bytes_of(c, link) > c->survey->slight_bytes; }

static ft_host_connection reversed(ft_host_connection link) {
    return (ft_host_connection){link.peer, link.host, link.in, link.out};
}

static bool alike(const chooser *c, ft_host_connection a, ft_host_connection b) {
    return ft_paths_alike(c->survey, a.out, b.out) && ft_paths_alike(c->survey, a.in, b.in);
}

static void strike_off_alike(chooser *c, ft_host_connection kept) {
    size_t count = 0;
    FT_EACH (link, c->unmatched)
        if (!alike(c, *link, kept) && !alike(c, *link, reversed(kept))) c->unmatched.at[count++] = *link;
    c->unmatched.count = count;
}

static void add_host(chooser *c, uint32_t host) {
    if (!c->is_kept[host]) FT_PUSH(c->plan->arena, c->hosts, host);
    c->is_kept[host] = true;
}

/* Adds the host with all the stages of its pipeline. */
static void keep(chooser *c, uint32_t host) {
    size_t next = c->hosts.count;
    for (add_host(c, host); next < c->hosts.count; next++)
        FT_EACH (link, c->survey->connections[c->hosts.at[next]]) {
            strike_off_alike(c, *link);
            if (path_of(c, *link)->traffic_kind == FT_TRAFFIC_ACTIVATIONS) add_host(c, link->peer);
        }
}

typedef enum { SENT, RECEIVED, PEERS, SENT_OUTSIDE, STRAINS } strain;

static double strain_on(const chooser *c, uint32_t host, strain kind) {
    double sum = 0;
    FT_EACH (link, c->survey->connections[host])
        if (kind != SENT_OUTSIDE || !is_inside(c, *link))
            sum += kind == PEERS ? 1 : ft_path_bytes(c->survey, kind == RECEIVED ? link->in : link->out);
    return c->plan->in_job[host] ? sum : 0;
}

static void keep_most_strained(chooser *c, strain kind) {
    uint32_t worst = 0;
    double most = 0, most_kept = 0;
    for (uint32_t host = 0; host < c->plan->host_count; host++) {
        const double load = strain_on(c, host, kind);
        if (load > most) most = load, worst = host;
        if (c->is_kept[host]) most_kept = fmax(most_kept, load);
    }
    if (most_kept < NEAR_THE_MOST * most) keep(c, worst);
}

/* Keeps the worst straggler of each step. */
static void keep_stragglers(chooser *c) {
    const ft_job *job = c->plan->job;
    bool *has_one = FT_NEW(c->plan->arena, bool, job->step_count);
    const ft_straggler *s;
    for (size_t i = 0; (s = ft_job_straggler(job, i)); i++) {
        const uint32_t host = ft_trace_find_host(c->plan->trace, s->host);
        for (size_t k = 0; k < s->step_count && host != FT_NONE; k++) {
            if (!has_one[s->steps[k]]) keep(c, host);
            has_one[s->steps[k]] = true;
        }
    }
}

/* A collective starts when its last replica is ready, so often only that replica's activations clash with it. Chance
 * picks the replica anew in each step, and the whole job waits for it. */
static void keep_worst_clashes(chooser *c) {
    const ft_clash *clashes = c->survey->clashes.at;
    for (size_t first = 0, i = 0; first < c->survey->clashes.count; first = i) {
        const ft_clash *worst = &clashes[first];
        double most_kept = 0;
        for (; i < c->survey->clashes.count && clashes[i].step == worst->step; i++) {
            if (clashes[i].bytes_ahead > worst->bytes_ahead) worst = &clashes[i];
            if (c->is_kept[clashes[i].host]) most_kept = fmax(most_kept, clashes[i].bytes_ahead);
        }
        if (most_kept < NEAR_THE_MOST * worst->bytes_ahead) keep(c, worst->host);
    }
}

static bool are_peers(const chooser *c, uint32_t a, uint32_t b) {
    FT_EACH (link, c->survey->connections[a])
        if (link->peer == b) return true;
    FT_EACH (end, c->ends)
        if (end->partner && end->connection.host == a && end->partner->connection.host == b) return true;
    return false;
}

/* Each of the two hosts must send what the other received, within one process group. They must not be peers yet,
 * because some defenses treat all the traffic of a pair as one. */
static bool can_splice(const chooser *c, const loose_end *x, const loose_end *y) {
    const ft_host_connection a = x->connection, b = y->connection;
    return !x->partner && !y->partner && a.host != b.host && path_of(c, a)->group == path_of(c, b)->group &&
           alike(c, a, reversed(b)) && !are_peers(c, a.host, b.host);
}

/* Lists the loose ends, and returns the parts of the sample that collectives already join. */
static ft_sets list_loose_ends(chooser *c) {
    const ft_sets parts = ft_sets_new(c->plan->host_count, c->plan->arena);
    c->ends.count = 0;
    c->ends.at = NULL;
    FT_EACH (host, c->hosts)
        FT_EACH (link, c->survey->connections[*host]) {
            if (!is_inside(c, *link)) continue;
            if (!c->is_kept[link->peer])
                FT_PUSH(c->plan->arena, c->ends, (loose_end){*link, NULL});
            else if (is_heavy(c, *link) && path_of(c, *link)->traffic_kind != FT_TRAFFIC_ACTIVATIONS)
                ft_sets_join(parts, link->host, link->peer);
        }
    return parts;
}

/* Splices that join two parts come first, so that two stretches of a ring make one ring and not two. Those of light
 * connections come last. */
static void splice(chooser *c, ft_sets parts) {
    enum { JOINING, HEAVY, ANY };
    for (int round = JOINING; round <= ANY; round++)
        FT_EACH (x, c->ends) {
            if (round < ANY && !is_heavy(c, x->connection)) continue;
            for (loose_end *y = x + 1; !x->partner && y < c->ends.at + c->ends.count; y++) {
                const uint32_t a = x->connection.host, b = y->connection.host;
                if ((round == JOINING && ft_sets_find(parts, a) == ft_sets_find(parts, b)) || !can_splice(c, x, y))
                    continue;
                x->partner = y;
                y->partner = x;
                ft_sets_join(parts, a, b);
            }
        }
}

/* A host of the heaviest connection that the sample lacks. One that is a peer of the sample is preferred. */
static uint32_t host_of_unmatched(const chooser *c) {
    const ft_host_connection *heaviest = c->unmatched.at;
    FT_EACH (link, c->unmatched)
        if (bytes_of(c, *link) > bytes_of(c, *heaviest)) heaviest = link;
    FT_EACH (end, c->ends)
        FT_EACH (link, c->survey->connections[end->connection.peer])
            if (alike(c, *link, *heaviest) || alike(c, reversed(*link), *heaviest)) return link->host;
    return heaviest->host;
}

/* The host to add next, or FT_NONE once the sample is complete. Of the heavier ends without a splice the oldest is
 * followed, because following the heaviest could lead all round a ring. */
static uint32_t next_host(const chooser *c) {
    if (c->unmatched.count) return host_of_unmatched(c);
    const bool too_small = c->hosts.count < c->min_hosts;
    double bytes = 0, loose_bytes = 0, most = 0;
    FT_EACH (host, c->hosts)
        FT_EACH (link, c->survey->connections[*host]) bytes += is_inside(c, *link) ? bytes_of(c, *link) : 0;
    FT_EACH (end, c->ends) {
        if (end->partner && !too_small) continue;
        loose_bytes += bytes_of(c, end->connection);
        most = fmax(most, bytes_of(c, end->connection));
    }
    if (!too_small && loose_bytes <= MAX_LOOSE_SHARE * bytes / (double)c->hosts.count) return FT_NONE;
    FT_EACH (end, c->ends)
        if ((!end->partner || too_small) && bytes_of(c, end->connection) >= most / 4) return end->connection.peer;
    return FT_NONE;
}

/* A loose end without a splice keeps its peer, which then sends nothing else. */
static uint32_t *list_receivers(const chooser *c) {
    uint32_t *receivers = FT_NEW(c->plan->arena, uint32_t, c->plan->paths.count);
    for (size_t i = 0; i < c->plan->paths.count; i++) {
        const ft_path *p = &c->plan->paths.at[i];
        receivers[i] =
            c->is_kept[p->src] || c->is_kept[p->dst] || p->traffic_kind == FT_TRAFFIC_OUTSIDE ? p->dst : FT_NONE;
    }
    FT_EACH (end, c->ends) {
        if (!end->partner) continue;
        if (end->connection.out != FT_NONE) receivers[end->connection.out] = end->partner->connection.host;
        if (end->connection.in != FT_NONE) receivers[end->connection.in] = FT_NONE;
    }
    return receivers;
}

ft_host_choice ft_choose_hosts(const ft_survey *survey, size_t min_hosts) {
    const ft_plan *plan = survey->plan;
    chooser c = {survey, plan, min_hosts, .is_kept = FT_NEW(plan->arena, bool, plan->host_count)};
    for (uint32_t host = 0; host < plan->host_count; host++)
        FT_EACH (link, survey->connections[host])
            if (host < link->peer && is_inside(&c, *link)) FT_PUSH(plan->arena, c.unmatched, *link);
    keep_stragglers(&c);
    for (strain kind = 0; kind < STRAINS; kind++) keep_most_strained(&c, kind);
    keep_worst_clashes(&c);

    while (c.hosts.count <= ft_min(MAX_HOSTS, plan->job->host_count / 2)) {
        const ft_sets parts = list_loose_ends(&c);
        if (c.ends.count > MAX_LOOSE_ENDS) break;
        splice(&c, parts);
        const uint32_t host = next_host(&c);
        if (host == FT_NONE) return (ft_host_choice){c.hosts.count, c.is_kept, list_receivers(&c)};
        keep(&c, host);
    }
    return (ft_host_choice){0};
}
