#include "analysis/jobs/mutual.h"

/* Below this a link holds set-up messages at most. */
static const double MIN_BYTES = 8192, MIN_MODEL_BYTES = 1e5;

/* The two directions of an edge differ most with 16-bit gathers against 32-bit all-reduces, by a factor of four. A
 * relay forwards what it got, give or take a start-up broadcast. */
static const double ANSWER_LIKENESS = 0.22, RELAY_LIKENESS = 0.6;

enum { MARKS = 7, MAX_NEIGHBOURS = 256, MIN_CLIENTS = 3 };

typedef struct {
    double bytes;
    double at_s[MARKS]; /* the times at which 1/8 to 7/8 of the bytes had passed */
} progress;

/* A start-up broadcast goes one way and can outweigh all the steps, as it does when only adapters are trained. So a
 * link is also judged by the later half of its time alone. */
typedef struct {
    progress whole, late;
} history;

static progress progress_after(const ft_link *link, double skipped_bytes) {
    progress p = {.bytes = link->bytes - skipped_bytes};
    for (int i = 0; i < MARKS; i++)
        p.at_s[i] = ft_link_time_at(link, (skipped_bytes + p.bytes * (i + 1) / (MARKS + 1)) / link->bytes);
    return p;
}

static history history_of(const ft_link *link) {
    if (!link->data.count || link->bytes <= 0) return (history){0};
    const double middle_s = (link->data.at[0].start_s + link->data.at[link->data.count - 1].start_s) / 2;
    return (history){progress_after(link, 0), progress_after(link, ft_link_bytes(link, -INFINITY, middle_s))};
}

static bool in_time(const progress *a, const progress *b) {
    static const double SKEW_S = 0.01; /* between ranks, and between the clocks of taps */
    double apart_s = 0, span_s = fmax(a->at_s[MARKS - 1], b->at_s[MARKS - 1]) - fmin(a->at_s[0], b->at_s[0]);
    for (size_t i = 0; i < MARKS; i++) apart_s += fabs(a->at_s[i] - b->at_s[i]) / MARKS;
    return apart_s <= 0.2 * span_s + SKEW_S;
}

static bool are_alike(const progress *a, const progress *b, double likeness) {
    return ft_likeness(a->bytes, b->bytes) >= likeness && in_time(a, b);
}

/* Its earlier half holds at least twice the bytes of its later half. */
static bool has_start_up(const history *h) { return h->whole.bytes >= 3 * h->late.bytes; }

static bool histories_match(const history *a, const history *b, double likeness) {
    return are_alike(&a->whole, &b->whole, likeness) ||
           ((has_start_up(a) || has_start_up(b)) && a->late.bytes >= MIN_BYTES &&
            are_alike(&a->late, &b->late, likeness));
}

bool ft_links_are_concurrent(const ft_link *a, const ft_link *b) {
    const history of_a = history_of(a), of_b = history_of(b);
    return of_a.whole.bytes > 0 && of_b.whole.bytes > 0 && histories_match(&of_a, &of_b, 0);
}

typedef struct {
    const ft_fabric *fabric;
    history *histories;      /* by link */
    double *sent, *received; /* by place */
} link_totals;

static const history *history_in(const link_totals *c, const ft_link *link) {
    return &c->histories[link - c->fabric->links.at];
}

static bool matches(const link_totals *c, const ft_link *a, const ft_link *b, double likeness) {
    return b && histories_match(history_in(c, a), history_in(c, b), likeness);
}

static bool is_relayed(const link_totals *c, const ft_link *link, ft_view neighbours) {
    for (size_t i = 0; i < ft_min(neighbours.count, MAX_NEIGHBOURS); i++)
        if (matches(c, link, neighbours.at[i], RELAY_LIKENESS)) return true;
    return false;
}

/* In gossip a link is used only now and then, but each host receives as much as it sends. */
static bool is_balanced(const link_totals *c, uint32_t place) {
    return c->fabric->out[place].count > 2 && ft_near(c->sent[place], c->received[place], 0.1);
}

/* The median of a link's bursts. */
static double usual_message(const ft_link *link, ft_arena *arena) {
    static const double BETWEEN_MESSAGES_S = 0.05;
    FT_LIST(double) sizes = {0};
    FT_EACH (t, link->data) {
        if (t == link->data.at || t->start_s - t[-1].end_s > BETWEEN_MESSAGES_S) FT_PUSH(arena, sizes, 0);
        sizes.at[sizes.count - 1] += t->bytes;
    }
    return ft_median(sizes.at, sizes.count);
}

/* A federated server may send its model to every client in every round, and get one back only from those it chose. */
static bool is_answered_in_kind(const link_totals *c, const ft_link *link, ft_arena *arena) {
    if (!link->reverse || link->reverse->bytes < MIN_MODEL_BYTES || link->bytes < MIN_MODEL_BYTES) return false;
    const ft_link *down = link->bytes > link->reverse->bytes ? link : link->reverse;
    if (c->fabric->out[down->src_place].count < MIN_CLIENTS || c->fabric->out[down->dst_place].count > 1) return false;
    const double model = usual_message(down->reverse, arena);
    return model > MIN_MODEL_BYTES && ft_near(usual_message(down, arena), model, 0.005);
}

/* A host's links in one direction. */
typedef struct {
    uint32_t links;
    double bytes;      /* late ones, so that a start-up does not count */
    double peer_bytes; /* the part of them whose other host both sends and receives */
} side;

/* Whether a host that only sends, or only receives, is storage. It is if it serves several hosts. If it serves one, it
 * may instead be the end of a chain or a rank that is out of view, provided that the served host needs the link to
 * balance its traffic. `along` is the served host's direction that holds the link, and `against` is its other
 * direction. */
static bool is_storage(const side *server, const side *along, const side *against) {
    return server->links > 1 || (along->peer_bytes > 0 && against->bytes - along->peer_bytes < server->bytes / 2);
}

static ft_view without_storage(const link_totals *c, ft_view links, ft_arena *arena) {
    side *out = FT_NEW(arena, side, c->fabric->host_count), *in = FT_NEW(arena, side, c->fabric->host_count);
    FT_EACH (link, links) out[(*link)->src_place].links++, in[(*link)->dst_place].links++;
    FT_EACH (link, links) {
        const uint32_t src = (*link)->src_place, dst = (*link)->dst_place;
        const double bytes = history_in(c, *link)->late.bytes;
        out[src].bytes += bytes;
        in[dst].bytes += bytes;
        if (out[dst].links) out[src].peer_bytes += bytes;
        if (in[src].links) in[dst].peer_bytes += bytes;
    }
    ft_view kept = {0};
    FT_EACH (link, links) {
        const uint32_t src = (*link)->src_place, dst = (*link)->dst_place;
        const bool is_read = !in[src].links && is_storage(&out[src], &in[dst], &out[dst]);
        const bool is_written = !out[dst].links && is_storage(&in[dst], &out[src], &in[src]);
        if (!is_read && !is_written) FT_PUSH(arena, kept, *link);
    }
    return kept;
}

ft_view ft_mutual_links(const ft_fabric *fabric, ft_arena *arena) {
    const void *mark = arena->last;
    link_totals c = {fabric, FT_NEW(arena, history, fabric->links.count), FT_NEW(arena, double, fabric->host_count),
                     FT_NEW(arena, double, fabric->host_count)};
    FT_EACH (link, fabric->links) {
        c.sent[link->src_place] += link->bytes;
        c.received[link->dst_place] += link->bytes;
        c.histories[link - fabric->links.at] = history_of(link);
    }
    ft_view mutual = {0};
    FT_EACH (link, fabric->links) {
        if (link->bytes < MIN_BYTES) continue;
        if (matches(&c, link, link->reverse, ANSWER_LIKENESS) || is_relayed(&c, link, fabric->out[link->dst_place]) ||
            is_relayed(&c, link, fabric->in[link->src_place]) ||
            (is_balanced(&c, link->src_place) && is_balanced(&c, link->dst_place)) ||
            is_answered_in_kind(&c, link, arena))
            FT_PUSH(arena, mutual, link);
    }
    mutual = without_storage(&c, mutual, arena);
    FT_KEEP_ONLY(arena, mark, mutual);
    return mutual;
}
