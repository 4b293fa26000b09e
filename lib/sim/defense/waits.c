/* Infers the dependencies of each message.
 *
 * A host can only have waited for events that had already happened. So a message waits for the latest earlier event
 * of its overlap class, and then for the same gap as in the capture, which counts as computing. Earlier events had
 * slack, and delay the message only once that slack is used up.
 *
 * In a collective, a message does not depend on everything that arrived before it. Every rank has data of its own to
 * send, so a faster peer's message does not hold this rank back. A rank that has sent some bytes ahead of those it
 * received can do so again. Until the rank needs the bytes of a peer's message, it waits only for the peer to have
 * sent that message. */
#include "sim/defense/plan.h"

#include <math.h>
#include <stdlib.h>

/* When the last of some events happens in the replay, and when it did in the capture. */
typedef struct {
    ft_moment at;
    int64_t was_ns;
} dependency;

/* The bytes that a rank has sent and received in the collectives of one step. */
typedef struct {
    double sent, received, used; /* bytes; those received and not yet used are in the list */
    double ahead;                /* the most that `sent` has led `received` since the rank last computed */
    uint32_t step;
    uint32_t first, last; /* pieces, linked by the builder's `next_unused` */
} ledger;

typedef struct {
    ledger ledger;
    dependency work; /* data that has come in, and the host's own messages as it hands them over */
    dependency
        control;     /* control messages that have come in: a host may wait for them, but computes nothing from them */
    dependency sent; /* the delivery of its own messages */
    int64_t held_ns; /* the latest `due_ns` that these events have been kept for */
} stream;

typedef struct {
    stream streams[FT_OVERLAP_CLASSES];
} host;

typedef struct {
    ft_plan *plan;
    ft_schedule *schedule;
    host *hosts;
    dependency *arrived; /* by path: its latest piece, which is what an acknowledgement answers */
    ft_moment *offered;  /* by piece */
    uint32_t *next_unused;
    bool *is_behind_data;   /* by piece: its sender was in the middle of a collective */
    dependency *notified;   /* by path: the latest piece that delays a notification */
    const ft_piece *ticked; /* the first message of the latest step that waits for a tick, or NULL */
    ft_moment tick;
    dependency *controls; /* by path: the control messages that have arrived; NULL unless the job runs on Gloo */
} builder;

static const dependency START = {{0, FT_NONE}, 0};

static dependency both(builder *b, dependency x, dependency y) {
    if (x.at.task == FT_NONE && x.at.lag_ns == 0) return (dependency){y.at, ft_later(x.was_ns, y.was_ns)};
    return (dependency){ft_schedule_latest(b->schedule, x.at, y.at), ft_later(x.was_ns, y.was_ns)};
}

/* The moment that lies as long after the dependency as `start_ns` did in the capture. */
static ft_moment follow(dependency g, int64_t start_ns, double scale) {
    return ft_moment_plus(g.at, ft_scaled_ns(ft_later(0, start_ns - g.was_ns), scale));
}

/* Updated weights are left out, because the ranks may broadcast them in turn. */
static bool is_collective(const ft_plan *plan, const ft_piece *p) {
    if (p->updated_weights) return false;
    ft_traffic_kind traffic_kind = plan->paths.at[p->path].traffic_kind;
    return p->step != FT_NONE && (traffic_kind == FT_TRAFFIC_GRADIENTS || traffic_kind == FT_TRAFFIC_SHARDS ||
                                  traffic_kind == FT_TRAFFIC_TENSORS);
}

static dependency delivery(const ft_piece *p) { return (dependency){{0, p->task}, p->transfer.end_ns}; }

/* Adds dependencies on received messages until `bytes` of them are used, and on all messages of other steps. */
static void use_up(builder *b, stream *l, double bytes, uint32_t step) {
    for (ledger *a = &l->ledger; a->first != FT_NONE; a->first = b->next_unused[a->first]) {
        const ft_piece *p = &b->plan->pieces.at[a->first];
        if (p->step == step && a->used + p->message_bytes / 2 >= bytes) break;
        a->used += p->message_bytes;
        l->work = both(b, l->work, delivery(p));
    }
}

/* Adds dependencies on as many received bytes as this message needs. */
static void wait_for_inputs(builder *b, stream *l, const ft_piece *p, bool after_computing) {
    ledger *a = &l->ledger;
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

/* The moment at which a message is ready if the host computed from its last dependency until the message. */
static ft_moment after_compute(builder *b, host *h, const ft_piece *p) {
    stream *blocking = &h->streams[FT_CLASS_BLOCKING], *overlapped = &h->streams[FT_CLASS_OVERLAPPED];
    dependency from = both(b, blocking->work, blocking->sent);
    if (p->joins && p->overlap_class != FT_CLASS_OVERLAPPED) use_up(b, overlapped, 0, p->step);
    if (p->joins) from = both(b, from, both(b, overlapped->work, overlapped->sent));
    return follow(from, p->transfer.start_ns, 1);
}

/* The hosts share one clock. The first of them to begin a step finds its tick, because the others' messages may
 * already depend on that host's. */
static ft_moment wait_for_tick(builder *b, const ft_piece *p, ft_moment ready) {
    if (p->lead_ns < 0 || (b->ticked && p->step < b->ticked->step)) return ready;
    if (!b->ticked || p->step > b->ticked->step) {
        ft_moment earliest = ft_moment_plus(ready, p->lead_ns);
        if (b->ticked) earliest = ft_schedule_latest(b->schedule, earliest, ft_moment_plus(b->tick, 1));
        b->tick = ft_schedule_next_tick(b->schedule, earliest);
        b->ticked = p;
    }
    return ft_schedule_latest(b->schedule, ready, ft_moment_plus(b->tick, -p->lead_ns));
}

/* Delays a message until its `due_ns`. A message behind one that was already held waits only for the remaining time. */
static ft_moment hold(stream *own, const ft_piece *p, ft_moment ready) {
    int64_t rest_ns = p->due_ns - ft_later(own->held_ns, p->transfer.start_ns);
    if (rest_ns <= 0) return ready;
    own->held_ns = p->due_ns;
    return ft_moment_plus(ready, rest_ns);
}

/* The capture may show this message leaving before that data has ended, and it stays as early in the replay. */
static ft_moment wait_for_notification(builder *b, const ft_piece *p, ft_moment ready) {
    const dependency data = b->notified[b->plan->paths.at[p->path].reverse];
    const int64_t early_ns = ft_scaled_ns(ft_later(0, data.was_ns - p->transfer.start_ns), p->scale);
    return ft_schedule_latest(b->schedule, ready, ft_moment_plus(data.at, -early_ns));
}

/* Under Gloo, data waits only for its own receiver's notifications. Those of other peers arrive at about the same time,
 * and each false dependency on one would cost a further wait for a shaper. */
static dependency awaited_control(const builder *b, const stream *own, const ft_piece *p) {
    const uint32_t reverse = b->plan->paths.at[p->path].reverse;
    return b->controls && ft_is_data(&p->transfer) && reverse != FT_NONE ? b->controls[reverse] : own->control;
}

static ft_moment open_message(builder *b, const ft_piece *p) {
    host *h = &b->hosts[p->transfer.src];
    stream *own = &h->streams[p->overlap_class], *blocking = &h->streams[FT_CLASS_BLOCKING];
    const int64_t start_ns = p->transfer.start_ns;
    const dependency control = awaited_control(b, own, p);
    const bool reacts = start_ns - ft_later(own->work.was_ns, control.was_ns) <= b->plan->reaction_ns;
    wait_for_inputs(b, own, p, !reacts && (p->overlap_class == FT_CLASS_BLOCKING || p->joins));
    const dependency latest = both(b, own->work, control);
    const bool held = own->held_ns >= start_ns;

    ft_moment ready = reacts ? follow(latest, start_ns, p->scale) : held ? latest.at : after_compute(b, h, p);
    if (!p->due_ns) ready = wait_for_tick(b, p, ready);
    if (p->overlap_class == FT_CLASS_OVERLAPPED && (!reacts || p->joins) && !held)
        blocking->work = (dependency){ready, start_ns};
    if (p->due_ns) ready = wait_for_tick(b, p, hold(own, p, ready)); /* a fused step sleeps after its backward pass */
    if (!reacts) ready = ft_schedule_latest(b->schedule, ready, latest.at); /* a stream keeps its order */
    if (p->awaits_notification) ready = wait_for_notification(b, p, ready);
    own->work = (dependency){ready, start_ns};
    own->control = START;
    return ready;
}

static ft_moment when_offered(builder *b, const ft_piece *p) {
    const ft_transfer *t = &p->transfer;
    if (ft_is_acknowledgement(t)) {
        uint32_t reverse = b->plan->paths.at[p->path].reverse;
        return follow(reverse == FT_NONE ? START : b->arrived[reverse], t->start_ns, 1);
    }
    if (p->previous == FT_NONE) return open_message(b, p);
    dependency before = {b->offered[p->previous], b->plan->pieces.at[p->previous].transfer.start_ns};
    return follow(before, t->start_ns, p->scale);
}

static void keep_for_later(builder *b, ledger *a, uint32_t piece) {
    a->received += b->plan->pieces.at[piece].message_bytes;
    *(a->first == FT_NONE ? &a->first : &b->next_unused[a->last]) = piece;
    b->next_unused[a->last = piece] = FT_NONE;
}

static void note_delivery(builder *b, uint32_t index) {
    const ft_piece *p = &b->plan->pieces.at[index];
    const ft_transfer *t = &p->transfer;
    const dependency delivered = delivery(p),
                     handed_over = {ft_moment_plus(b->offered[index], ft_piece_duration_ns(p)), t->end_ns};
    b->arrived[p->path] = delivered;
    if (!p->ends_message) return;

    stream *from = &b->hosts[t->src].streams[p->overlap_class], *to = &b->hosts[t->dst].streams[p->overlap_class];
    to->held_ns = ft_later(to->held_ns, from->held_ns);
    if (!ft_is_data(t)) { /* during a collective, a control message announces data that is still to come */
        const dependency arrival = b->is_behind_data[index] ? handed_over : delivered;
        to->control = both(b, to->control, arrival);
        if (b->controls) b->controls[p->path] = both(b, b->controls[p->path], arrival);
        return;
    }
    if (is_collective(b->plan, p)) keep_for_later(b, &to->ledger, index);
    to->work = both(b, to->work, is_collective(b->plan, p) ? handed_over : delivered);
    from->work = both(b, from->work, handed_over);
    /* A stage of a pipeline starts on its next micro-batch while the last one's result is on its way. */
    if (b->plan->paths.at[p->path].traffic_kind != FT_TRAFFIC_ACTIVATIONS) from->sent = both(b, from->sent, delivered);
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

static dependency *dependencies_by_path(const ft_plan *plan) {
    dependency *all = FT_ROOM(plan->arena, dependency, plan->paths.count);
    for (size_t i = 0; i < plan->paths.count; i++) all[i] = START;
    return all;
}

void ft_plan_schedule(ft_plan *plan, ft_schedule *schedule) {
    builder b = {plan,
                 schedule,
                 FT_NEW(plan->arena, host, plan->host_count),
                 dependencies_by_path(plan),
                 FT_NEW(plan->arena, ft_moment, plan->pieces.count),
                 FT_NEW(plan->arena, uint32_t, plan->pieces.count),
                 .is_behind_data = FT_NEW(plan->arena, bool, plan->pieces.count),
                 .notified = dependencies_by_path(plan)};
    schedule->ticks = plan->ticks;
    if (ft_runs_on_gloo(plan)) b.controls = dependencies_by_path(plan);
    for (host *h = b.hosts; h < b.hosts + plan->host_count; h++)
        for (stream *l = h->streams; l < h->streams + FT_OVERLAP_CLASSES; l++)
            *l = (stream){{.step = FT_NONE, .first = FT_NONE}, START, START, START, -1};

    size_t end_count, ended = 0;
    const ft_queued_event *ends = list_ends(plan, &end_count);
    for (size_t i = 0; i < plan->pieces.count; i++) {
        ft_piece *p = &plan->pieces.at[i];
        for (; ended < end_count && ends[ended].time_ns <= p->transfer.start_ns && ends[ended].item < i; ended++)
            note_delivery(&b, (uint32_t)ends[ended].item);
        b.offered[i] = when_offered(&b, p);
        p->task = ft_schedule_add(schedule, (uint32_t)i, &b.offered[i], 1).task;
        if (p->delays_notification) b.notified[p->path] = delivery(p);
    }
}
