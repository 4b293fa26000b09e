/* Infers what each message waited for.
 *
 * A host can only have waited for what had happened by then. So a message waits for the last of its lane's events, and
 * then for as long again as it did in the capture: that time went into computing. Events that came earlier had slack,
 * and delay the message only once they have used it up.
 *
 * In a collective, not all that came before was needed. Every rank has something of its own to send, so a message that
 * a quicker peer sent first does not hold this rank's back; and a rank that has run some bytes ahead of what it
 * received can do so again. Of such a message the rank waits only for the peer to have sent it, until it needs the
 * bytes. */
#include "sim/defense/plan.h"

#include <math.h>
#include <stdlib.h>

/* When the last of some events happens in the replay, and when it did in the capture. */
typedef struct {
    ft_moment at;
    int64_t was_ns;
} gate;

/* A rank's account of the collectives of one step. */
typedef struct {
    double sent, received, used; /* bytes; those received and not yet used are in the list */
    double ahead;                /* the most that `sent` has led `received` since the rank last computed */
    uint32_t step;
    uint32_t first, last; /* pieces, linked by the builder's `next_unused` */
} account;

typedef struct {
    account account;
    gate work;    /* data that has come in, and the host's own messages as it hands them over */
    gate notices; /* tiny messages that have come in: a host may wait for them, but has nothing to compute from them */
    gate sent;    /* the delivery of its own messages */
    int64_t held_ns; /* the latest `due_ns` that these events have been kept for */
} lane;

typedef struct {
    lane lanes[FT_LANE_COUNT];
    ft_moment beat;
    bool has_beat;
} host;

typedef struct {
    ft_plan *plan;
    ft_schedule *schedule;
    host *hosts;
    gate *arrived;      /* by path: its latest piece, which is what an acknowledgement answers */
    ft_moment *offered; /* by piece */
    uint32_t *next_unused;
    bool *is_behind_data; /* by piece: its sender was in the middle of a collective */
} builder;

static const gate START = {{0, FT_NONE}, 0};

static gate both(builder *b, gate x, gate y) {
    if (x.at.task == FT_NONE && x.at.lag_ns == 0) return (gate){y.at, ft_later(x.was_ns, y.was_ns)};
    return (gate){ft_schedule_latest(b->schedule, x.at, y.at), ft_later(x.was_ns, y.was_ns)};
}

/* As long after the gate as in the capture. */
static ft_moment follow(gate g, int64_t start_ns, double scale) {
    return ft_moment_plus(g.at, ft_scaled_ns(ft_later(0, start_ns - g.was_ns), scale));
}

static bool is_collective(const ft_plan *plan, const ft_piece *p) {
    ft_cargo cargo = plan->paths.at[p->path].cargo;
    return p->step != FT_NONE && (cargo == FT_CARGO_GRADIENTS || cargo == FT_CARGO_SHARDS || cargo == FT_CARGO_TENSORS);
}

static gate delivery(const ft_piece *p) { return (gate){{0, p->task}, p->transfer.end_ns}; }

/* Waits for received messages until `bytes` of them are used, and for all that are not of this step. */
static void use_up(builder *b, lane *l, double bytes, uint32_t step) {
    for (account *a = &l->account; a->first != FT_NONE; a->first = b->next_unused[a->first]) {
        const ft_piece *p = &b->plan->pieces.at[a->first];
        if (p->step == step && a->used + p->message_bytes / 2 >= bytes) break;
        a->used += p->message_bytes;
        l->work = both(b, l->work, delivery(p));
    }
}

/* Waits for as much as this message needs. */
static void draw(builder *b, lane *l, const ft_piece *p, bool after_computing) {
    account *a = &l->account;
    if (!is_collective(b->plan, p)) {
        use_up(b, l, INFINITY, p->step);
        return;
    }
    if (a->step != p->step) {
        use_up(b, l, 0, p->step);
        a->step = p->step;
        a->sent = a->used;
    }
    b->is_behind_data[p - b->plan->pieces.at] = a->sent > a->received;
    a->sent += p->message_bytes;
    a->ahead = fmax(after_computing ? 0 : a->ahead, fmax(p->message_bytes, a->sent - a->received));
    use_up(b, l, a->sent - a->ahead, p->step);
}

/* The host computed up to this message, from the last thing that it had to wait for. */
static ft_moment computed(builder *b, host *h, const ft_piece *p) {
    lane *blocking = &h->lanes[FT_LANE_BLOCKING], *overlapped = &h->lanes[FT_LANE_OVERLAPPED];
    gate from = both(b, blocking->work, blocking->sent);
    if (p->joins && p->lane != FT_LANE_OVERLAPPED) use_up(b, overlapped, 0, p->step);
    if (p->joins) from = both(b, from, both(b, overlapped->work, overlapped->sent));
    return follow(from, p->transfer.start_ns, 1);
}

static ft_moment keep_beat(builder *b, host *h, const ft_piece *p, ft_moment ready) {
    if (!p->beat_ns) return ready;
    if (h->has_beat) ready = ft_schedule_latest(b->schedule, ready, ft_moment_plus(h->beat, p->beat_ns));
    h->has_beat = true;
    return h->beat = ready;
}

/* What follows a message that was kept back need only wait for the rest of the time. */
static ft_moment hold(lane *own, const ft_piece *p, ft_moment ready) {
    int64_t rest_ns = p->due_ns - ft_later(own->held_ns, p->transfer.start_ns);
    if (rest_ns <= 0) return ready;
    own->held_ns = p->due_ns;
    return ft_moment_plus(ready, rest_ns);
}

static ft_moment open_message(builder *b, const ft_piece *p) {
    host *h = &b->hosts[p->transfer.src];
    lane *own = &h->lanes[p->lane], *blocking = &h->lanes[FT_LANE_BLOCKING];
    const int64_t start_ns = p->transfer.start_ns;
    const bool reacts = start_ns - ft_later(own->work.was_ns, own->notices.was_ns) <= b->plan->reaction_ns;
    draw(b, own, p, !reacts && (p->lane == FT_LANE_BLOCKING || p->joins));
    const gate latest = both(b, own->work, own->notices);
    const bool held = own->held_ns >= start_ns;

    ft_moment ready = keep_beat(b, h, p,
                                reacts ? follow(latest, start_ns, p->scale)
                                : held ? latest.at
                                       : computed(b, h, p));
    if (p->lane == FT_LANE_OVERLAPPED && (!reacts || p->joins) && !held) blocking->work = (gate){ready, start_ns};
    ready = hold(own, p, ready);
    if (!reacts) ready = ft_schedule_latest(b->schedule, ready, latest.at); /* a lane keeps its order */
    own->work = (gate){ready, start_ns};
    own->notices = START;
    return ready;
}

static ft_moment when_offered(builder *b, const ft_piece *p) {
    const ft_transfer *t = &p->transfer;
    if (ft_is_acknowledgement(t)) {
        uint32_t reverse = b->plan->paths.at[p->path].reverse;
        return follow(reverse == FT_NONE ? START : b->arrived[reverse], t->start_ns, 1);
    }
    if (p->previous == FT_NONE) return open_message(b, p);
    gate before = {b->offered[p->previous], b->plan->pieces.at[p->previous].transfer.start_ns};
    return follow(before, t->start_ns, p->scale);
}

static void keep_for_later(builder *b, account *a, uint32_t piece) {
    a->received += b->plan->pieces.at[piece].message_bytes;
    *(a->first == FT_NONE ? &a->first : &b->next_unused[a->last]) = piece;
    b->next_unused[a->last = piece] = FT_NONE;
}

static void note_delivery(builder *b, uint32_t index) {
    const ft_piece *p = &b->plan->pieces.at[index];
    const ft_transfer *t = &p->transfer;
    const gate delivered = delivery(p),
               handed_over = {ft_moment_plus(b->offered[index], ft_piece_duration_ns(p)), t->end_ns};
    b->arrived[p->path] = delivered;
    if (!p->ends_message) return;

    lane *from = &b->hosts[t->src].lanes[p->lane], *to = &b->hosts[t->dst].lanes[p->lane];
    to->held_ns = ft_later(to->held_ns, from->held_ns);
    if (!ft_is_data(t)) { /* in the middle of a collective, it is about a message that is still to come */
        to->notices = both(b, to->notices, b->is_behind_data[index] ? handed_over : delivered);
        return;
    }
    if (is_collective(b->plan, p)) keep_for_later(b, &to->account, index);
    to->work = both(b, to->work, is_collective(b->plan, p) ? handed_over : delivered);
    from->work = both(b, from->work, handed_over);
    /* A stage of a pipeline starts on its next micro-batch while the last one's result is on its way. */
    if (b->plan->paths.at[p->path].cargo != FT_CARGO_ACTIVATIONS) from->sent = both(b, from->sent, delivered);
}

static int by_time(const void *left, const void *right) {
    const ft_queued_event *a = left, *b = right;
    if (a->time_ns != b->time_ns) return a->time_ns < b->time_ns ? -1 : 1;
    return (a->item > b->item) - (a->item < b->item);
}

static ft_queued_event *list_ends(const ft_plan *plan, size_t *count) {
    ft_queued_event *ends = FT_NEW(plan->arena, ft_queued_event, plan->pieces.count);
    *count = 0;
    for (size_t i = 0; i < plan->pieces.count; i++) {
        const ft_transfer *t = &plan->pieces.at[i].transfer;
        if (!ft_is_acknowledgement(t)) ends[(*count)++] = (ft_queued_event){t->end_ns, i};
    }
    qsort(ends, *count, sizeof *ends, by_time);
    return ends;
}

void ft_plan_schedule(ft_plan *plan, ft_schedule *schedule) {
    builder b = {plan,
                 schedule,
                 FT_NEW(plan->arena, host, plan->host_count),
                 FT_NEW(plan->arena, gate, plan->paths.count),
                 FT_NEW(plan->arena, ft_moment, plan->pieces.count),
                 FT_NEW(plan->arena, uint32_t, plan->pieces.count),
                 FT_NEW(plan->arena, bool, plan->pieces.count)};
    for (size_t i = 0; i < plan->paths.count; i++) b.arrived[i] = START;
    for (host *h = b.hosts; h < b.hosts + plan->host_count; h++)
        for (lane *l = h->lanes; l < h->lanes + FT_LANE_COUNT; l++)
            *l = (lane){{.step = FT_NONE, .first = FT_NONE}, START, START, START, -1};

    size_t end_count, ended = 0;
    const ft_queued_event *ends = list_ends(plan, &end_count);
    for (size_t i = 0; i < plan->pieces.count; i++) {
        ft_piece *p = &plan->pieces.at[i];
        for (; ended < end_count && ends[ended].time_ns <= p->transfer.start_ns && ends[ended].item < i; ended++)
            note_delivery(&b, (uint32_t)ends[ended].item);
        b.offered[i] = when_offered(&b, p);
        p->task = ft_schedule_add(schedule, (uint32_t)i, &b.offered[i], 1).task;
    }
}
