/* Finds the data that waits for a notification which is itself queued behind data.
 *
 * Gloo sends a message only after the receiver has notified the sender that it is ready. In an all-gather, a rank sends
 * the first half of its shard before it gives that notification. Between two hosts both travel on one connection. So
 * the rank that arrives last sends at once, and its peer starts only when that half is through. The peer then finishes
 * first, which keeps the two ranks apart for the next all-gather too.
 *
 * On a fast link the half takes no time, and a capture does not show the dependency. */
#include "sim/defense/plan.h"

#include "base/stats.h"
#include "sim/defense/packets.h"
#include "trace/trace.h"

/* Of a shard. Notifications that share a packet with data make a flow's count of bytes inexact. */
static const double SLACK = 0.02;

typedef struct {
    ft_piece *piece, *next; /* `next` is NULL for the last */
    double start_ns;
    double from, to; /* in the payload that the path has carried */
} extent;

typedef FT_LIST(extent) extents;

typedef struct {
    const ft_plan *plan;
    extents (*groups)[2]; /* the data in each direction; empty unless the group is a pair of hosts */
    bool *halved;         /* by piece */
    size_t halved_count;
} finder;

static void list_data(const ft_plan *plan, const ft_group *pair, extents *directions) {
    const uint32_t a = ft_trace_find_host(plan->trace, pair->hosts[0]),
                   b = ft_trace_find_host(plan->trace, pair->hosts[1]);
    double bytes[2] = {0};
    FT_EACH (p, plan->pieces) {
        const ft_transfer *t = &p->transfer;
        const bool back = t->src == b && t->dst == a;
        if (!ft_is_data(t) || !(back || (t->src == a && t->dst == b))) continue;
        const double from = bytes[back];
        bytes[back] += (double)t->payload_bytes;
        if (directions[back].count) directions[back].at[directions[back].count - 1].next = p;
        FT_PUSH(plan->arena, directions[back], (extent){p, NULL, (double)t->start_ns, from, bytes[back]});
    }
}

/* NULL if the direction has no data from that time on. */
static const extent *first_from(extents all, double time_ns) {
    const size_t index = all.count ? FT_FIRST_AT_LEAST(all.at, all.count, start_ns, time_ns) : 0;
    return index < all.count ? &all.at[index] : NULL;
}

static void mark(finder *f, const extent *leader, const extent *follower, double shard_bytes) {
    const double half = leader->from + shard_bytes / 2;
    if (leader->piece->updated_weights || leader->piece->step == FT_NONE) return;
    while (leader->to < half - SLACK * shard_bytes && leader->next && leader->next < follower->piece) leader++;
    if (leader->piece->delays_notification) return;
    leader->piece->delays_notification = follower->piece->awaits_notification = true;
    if (leader->to - half < (leader->to - leader->from) / 4 || leader->piece->transfer.packets < 2) return;
    f->halved[leader->piece - f->plan->pieces.at] = true;
    f->halved_count++;
}

/* The analysis times an all-gather in one direction. In the other, it is the first data after the middle of the silence
 * before it. */
static void note_collective(void *context, const ft_collective *c) {
    enum { ROUNDING_NS = 1000 };
    finder *f = context;
    if (c->operation != FT_OP_ALL_GATHER) return;
    const extents *directions = f->groups[c->group];
    const double start_ns = (double)(ft_plan_time_ns(f->plan, c->start_s) - ROUNDING_NS);
    const extent *there = first_from(directions[0], start_ns), *back = first_from(directions[1], start_ns);
    if (!there || !back) return;
    const bool is_back = back->start_ns < there->start_ns;
    const extent *timed = is_back ? back : there;
    const double silent_ns = timed == directions[is_back].at ? 0 : (double)timed[-1].piece->transfer.end_ns;
    const extent *peer = first_from(directions[!is_back], (fmin(silent_ns, start_ns) + start_ns) / 2);
    const bool timed_leads = timed->piece < peer->piece;
    mark(f, timed_leads ? timed : peer, timed_leads ? peer : timed, c->bytes.value / 2);
}

/* Appends a piece to a list that is in order of start. */
static void insert(ft_piece *pieces, size_t *count, ft_piece p) {
    size_t at = (*count)++;
    for (; at > 0 && pieces[at - 1].transfer.start_ns > p.transfer.start_ns; at--) pieces[at] = pieces[at - 1];
    pieces[at] = p;
}

/* Cuts in two each piece that holds both halves of a shard. */
static void halve_pieces(ft_plan *plan, const finder *f) {
    ft_piece *pieces = FT_ROOM(plan->arena, ft_piece, plan->pieces.count + f->halved_count);
    size_t count = 0;
    for (size_t i = 0; i < plan->pieces.count; i++) {
        ft_piece rest = plan->pieces.at[i], first = rest;
        if (f->halved[i]) {
            first.transfer = ft_slice(&rest.transfer, 0, 2);
            rest.transfer = ft_slice(&rest.transfer, 1, 2);
            first.ends_message = rest.delays_notification = rest.awaits_notification = false;
            insert(pieces, &count, first);
        }
        insert(pieces, &count, rest);
    }
    plan->pieces.at = pieces;
    plan->pieces.count = count;
}

void ft_plan_rendezvous(ft_plan *plan) {
    if (plan->step_count == 0 || plan->job->parallelism->strategy != FT_STRATEGY_SHARDED_DATA || !ft_runs_on_gloo(plan))
        return;
    size_t groups = 0;
    while (ft_job_group(plan->job, groups)) groups++;
    finder f = {plan, ft_arena_take(plan->arena, groups, sizeof *f.groups),
                .halved = FT_NEW(plan->arena, bool, plan->pieces.count)};
    for (size_t g = 0; g < groups; g++)
        if (ft_job_group(plan->job, g)->host_count == 2) list_data(plan, ft_job_group(plan->job, g), f.groups[g]);
    for (size_t step = 0; groups > 0 && step < plan->step_count; step++)
        ft_job_collectives(plan->job, step, note_collective, &f);
    if (f.halved_count) halve_pieces(plan, &f);
}
