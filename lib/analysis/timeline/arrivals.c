/* Finds the host that arrives last at a collective. The last sender is often only a neighbour of the late host, because
 * nobody can send to a late host either. So each host is timed by the first sign that it has arrived, and only the gap
 * between the last two hosts counts. */
#include "analysis/timeline/lateness.h"

/* Collectives are timed after the few longest pauses of a step, if those last at least this share of it. */
static const double LONG_PAUSE = 0.004;
enum { MAX_PAUSES = 8 };

/* A group with collectives in every layer has many short pauses, of which MAX_SAMPLES are timed. */
enum { MAX_SAMPLES = 32, MIN_TIMES_LAST = 4 };

/* Arrivals count as simultaneous within this share of the time that the last one took. */
static const double TOGETHER = 0.02;

/* A moment before a collective. A transfer that is under way at `from_s` and lasts past `busy_s` belongs to the coming
 * collective, not the previous one. */
typedef struct {
    double from_s, busy_s;
} moment;

typedef struct {
    uint32_t host;
    double at_s, lead_s, spread_s;
} arrival;

static ft_edge_cursor *cursor_of(const ft_timed_group *t, const ft_edge *edge) {
    return &t->cursors[ft_edge_index(t->group->graph, edge)];
}

/* The index of the edge's first data transfer from a time on. */
static size_t next_data(const ft_timed_group *t, const ft_edge *edge, double from_s) {
    size_t *near = &cursor_of(t, edge)->data;
    return *near = ft_transfers_seek(edge->link->data, *near, from_s);
}

static double next_start(ft_link_transfers transfers, size_t *near, double from_s) {
    *near = ft_transfers_seek(transfers, *near, from_s);
    return *near < transfers.count ? transfers.at[*near].start_s : INFINITY;
}

static double first_data(const ft_timed_group *t, const ft_edge *edge, moment m) {
    const ft_link_transfers data = edge->link->data;
    const size_t next = next_data(t, edge, m.from_s);
    if (next && data.at[next - 1].end_s > m.busy_s) return m.from_s;
    return next < data.count ? data.at[next].start_s : INFINITY;
}

/* The first edge to start among those that touch a late host. `except` and its reverse are skipped. */
static const ft_edge *first_late_edge(const ft_timed_group *t, moment m, const double *active_s, double late_s,
                                      const ft_edge *except) {
    const ft_edge *first = NULL;
    double first_s = INFINITY;
    FT_EACH (edge, t->group->graph->edges) {
        if (active_s[edge->src] < late_s && active_s[edge->dst] < late_s) continue;
        if (except && (edge == except || edge == except->reverse)) continue;
        const double start_s = first_data(t, edge, m);
        if (start_s < first_s) first = edge, first_s = start_s;
    }
    return first;
}

static bool touches(const ft_edge *edge, size_t place) { return edge && (edge->src == place || edge->dst == place); }

/* In a tree, a host may have nothing to send or receive until a late host arrives, and then looks just as late. Traffic
 * spreads from the host that was waited for, so the first two links to start meet at it. The other late hosts are
 * dropped. */
static void drop_shadowed(const ft_timed_group *t, moment m, double *active_s) {
    const size_t n = t->group->graph->hosts.count;
    const ft_latest last = ft_latest_of(active_s, n);
    const double late_s = last.at_s - TOGETHER * (last.at_s - m.from_s);
    size_t late = 0;
    for (size_t i = 0; i < n; i++) late += active_s[i] >= late_s;
    if (late < 2 || 2 * late > n) return;
    const ft_edge *first = first_late_edge(t, m, active_s, late_s, NULL);
    const ft_edge *second = first_late_edge(t, m, active_s, late_s, first);
    if (!first || !second) return;
    const uint32_t source = touches(second, first->src) ? first->src : first->dst;
    if (!touches(second, source) || active_s[source] < late_s) return;
    for (size_t i = 0; i < n; i++)
        if (i != source && active_s[i] >= late_s) active_s[i] = -INFINITY;
}

/* The time that a worker's push takes. Workers queue at a server's port, so the last one starts this much after the one
 * before without being late. */
static double turn_at_server(const ft_timed_group *t, uint32_t worker, double from_s) {
    const ft_graph *graph = t->group->graph;
    double turn_s = 0;
    const ft_edges pushes = graph->out[ft_host_index(graph->hosts, worker)];
    FT_EACH (edge, pushes) {
        const ft_link_transfers data = edge->link->data;
        const size_t next = next_data(t, edge, from_s);
        if (next < data.count) turn_s = ft_higher(turn_s, data.at[next].end_s - data.at[next].start_s);
    }
    return turn_s;
}

/* When a server first answers one of the coming pushes. It has heard from every worker by then. */
static double first_answer(const ft_timed_group *t, moment m) {
    const ft_process_group *group = t->group;
    const ft_host_list servers = {group->mixture.hosts.at, group->mixture.servers};
    double answer_s = INFINITY;
    FT_EACH (server, servers) {
        const ft_edges pulls = group->graph->out[ft_host_index(group->graph->hosts, *server)];
        FT_EACH (pull, pulls)
            if (pull->reverse)
                answer_s = ft_lower(answer_s, ft_next_start(pull->link->data, first_data(t, pull->reverse, m)));
    }
    return answer_s;
}

static arrival arrival_of(const ft_graph *graph, const double *times_s) {
    const ft_latest last = ft_latest_of(times_s, graph->hosts.count);
    double ahead_s = 0, others = 0;
    for (size_t i = 0; i < graph->hosts.count; i++)
        if (i != last.place && isfinite(times_s[i])) ahead_s += last.at_s - last.lead_s - times_s[i], others++;
    return (arrival){graph->hosts.at[last.place], last.at_s, last.lead_s,
                     others + 1 >= FT_MIN_HOSTS_TO_COMPARE ? ahead_s / others : INFINITY};
}

/* The time that the last host spent receiving. A host that receives a broadcast has nothing to send meanwhile, and
 * delays nobody. A transfer that goes on after the host has begun to send was waiting for the host, and does not count.
 */
static double time_receiving(const ft_timed_group *t, arrival last) {
    double longest_s = 0;
    const double from_s = last.at_s - last.lead_s;
    FT_EACH (edge, t->group->graph->edges) {
        if (edge->link->dst != last.host) continue;
        const ft_link_transfers data = edge->link->data;
        const size_t next = next_data(t, edge, from_s);
        double busy_s = 0;
        for (size_t i = next ? next - 1 : 0; i < data.count && data.at[i].end_s <= last.at_s; i++)
            busy_s += ft_overlap(from_s, last.at_s, data.at[i].start_s, data.at[i].end_s);
        longest_s = ft_higher(longest_s, busy_s);
    }
    return fmin(longest_s, last.lead_s);
}

/* Whether the host received only a broadcast of buffers while it was silent. The last host of such a broadcast forwards
 * nothing, so it receives that much more in a step than it sends. */
static bool only_took_buffers(const ft_timed_group *t, arrival last, double from_s) {
    double surplus = 0, taken = 0;
    FT_EACH (edge, t->group->graph->edges) {
        if (edge->link->src == last.host) surplus -= edge->bytes;
        if (edge->link->dst != last.host) continue;
        surplus += edge->bytes;
        taken += ft_link_next_bytes(edge->link, from_s, last.at_s - last.lead_s / 2, &cursor_of(t, edge)->data);
    }
    return taken > 0 && taken < 1.1 * surplus;
}

/* If a receiver must ask for its data, receiving shows that it has arrived. Over plain sockets only sending does. Both
 * are tried. */
static arrival last_to_arrive(const ft_timed_group *t, moment m, double *room) {
    const ft_process_group *group = t->group;
    const ft_graph *graph = group->graph;
    const size_t n = graph->hosts.count;
    double *sent_s = room, *active_s = room + n;
    for (size_t i = 0; i < n; i++) sent_s[i] = active_s[i] = INFINITY;
    FT_EACH (edge, graph->edges) {
        const ft_link *link = edge->link;
        ft_edge_cursor *near = cursor_of(t, edge);
        const double data_s = first_data(t, edge, m), control_s = next_start(link->control, &near->control, m.from_s);
        sent_s[edge->src] = ft_lower(sent_s[edge->src], ft_lower(data_s, control_s));
        if (link->reverse && !edge->reverse) /* a reverse link that is an edge is handled by the loop */
            sent_s[edge->dst] =
                ft_lower(sent_s[edge->dst], next_start(link->reverse->control, &near->answers, m.from_s));
        active_s[edge->dst] = ft_lower(active_s[edge->dst], data_s);
    }
    for (size_t i = 0; i < n; i++) active_s[i] = ft_lower(active_s[i], sent_s[i]);
    for (size_t i = 0; i < group->mixture.servers; i++) { /* a server only ever answers */
        const uint32_t place = ft_host_index(graph->hosts, group->mixture.hosts.at[i]);
        active_s[place] = sent_s[place] = -INFINITY;
    }
    /* A worker that got its parameters early can push before the others have theirs. Its next push is not late, but
     * belongs to the following round. */
    const double answer_s = first_answer(t, m);
    for (size_t i = 0; i < n; i++)
        if (sent_s[i] > answer_s) active_s[i] = sent_s[i] = -INFINITY;
    if (group->mixture.share[FT_PATTERN_TREE] > 0) drop_shadowed(t, m, active_s);
    const arrival by_any = arrival_of(graph, active_s);
    arrival by_sending = arrival_of(graph, sent_s);
    if (by_sending.lead_s > by_any.lead_s)
        by_sending.lead_s =
            only_took_buffers(t, by_sending, m.from_s) ? 0 : by_sending.lead_s - time_receiving(t, by_sending);
    arrival last = by_any.lead_s > by_sending.lead_s ? by_any : by_sending;
    if (group->mixture.servers) last.lead_s = fmax(0, last.lead_s - turn_at_server(t, last.host, m.from_s));
    return last;
}

/* A moment just after the previous transfer, when that has ended on the other links too. */
static moment moment_before(const ft_link_transfer *transfer) {
    return (moment){transfer[-1].end_s + 0.02 * ft_gap_before(transfer) + 1e-9,
                    (transfer->start_s + transfer->end_s) / 2};
}

/* A link may start at once and then wait, so the pause before a transfer is measured to that transfer's end. */
static double turn_of(const ft_link_transfer *transfer) { return transfer->end_s - transfer[-1].end_s; }

/* Finds the transfers that follow the longest pauses, in order, and returns their number. */
static size_t after_long_pauses(ft_link_transfers data, double shortest_s, const ft_link_transfer **found) {
    size_t count = 0, least = 0;
    for (size_t i = 1; i < data.count; i++) {
        if (turn_of(&data.at[i]) < shortest_s || ft_gap_before(&data.at[i]) < 0) continue;
        if (count == MAX_PAUSES)
            for (count--; least < count; least++) found[least] = found[least + 1];
        found[count++] = &data.at[i];
        if (count < MAX_PAUSES) continue;
        for (size_t k = least = 0; k < count; k++) least = turn_of(found[k]) <= turn_of(found[least]) ? k : least;
        shortest_s = nextafter(turn_of(found[least]), INFINITY);
    }
    return count;
}

/* A gap as long as two frames take holds no work. Drops the transfers that follow such gaps, and returns how many are
 * left. */
static size_t drop_frame_gaps(const ft_link *link, const ft_step_span *step, const ft_link_transfer **found,
                              size_t count) {
    enum { GAP_BYTES = 2 * FT_LARGEST_FRAME };
    double shortest_s = INFINITY;
    for (size_t i = 0; i < count; i++) shortest_s = ft_lower(shortest_s, turn_of(found[i]));
    const double gap_s = GAP_BYTES * ft_seconds_per_byte(link, step, shortest_s / GAP_BYTES);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (turn_of(found[i]) >= gap_s) found[kept++] = found[i];
    return kept;
}

/* Whether a group has many collectives in a step, as a tensor group must, and all its heavy links take part in them. */
static bool meets_often(const ft_process_group *group, const ft_step_span *step, size_t lead_transfers) {
    const double heavy = ft_heaviest_edge(group->graph->edges)->bytes / 4;
    FT_EACH (edge, group->graph->edges)
        if (edge->bytes > heavy && ft_step_transfers(step, edge->link).count <= MAX_PAUSES) return false;
    return lead_transfers > MAX_PAUSES;
}

/* Adds the waits at a sample of the collectives. A slow host is last after most stretches of computation, so one that
 * is last only now and then is not counted. */
static void sample_arrivals(const ft_timed_group *t, ft_link_transfers data, ft_waits waits, double *room) {
    const size_t pauses = data.count - 1;
    arrival late[MAX_SAMPLES];
    size_t count = 0;
    for (uint32_t turn = 0; turn < MAX_SAMPLES; turn++) {
        const ft_link_transfer *transfer = &data.at[1 + ft_spread_evenly(turn, pauses)];
        if (ft_gap_before(transfer) < 0) continue;
        late[count] = last_to_arrive(t, moment_before(transfer), room);
        count += late[count].at_s <= transfer->end_s && late[count].lead_s > TOGETHER * turn_of(transfer);
    }
    for (size_t i = 0; i < count; i++) {
        double leads_s[MAX_SAMPLES];
        size_t own = 0;
        for (size_t k = 0; k < count; k++)
            if (late[k].host == late[i].host) leads_s[own++] = late[k].lead_s;
        if (own < MIN_TIMES_LAST) continue;
        const double lead_s = fmin(late[i].lead_s, ft_quantile(leads_s, own, 0.7));
        ft_add_wait(waits, late[i].host, lead_s * (double)pauses / MAX_SAMPLES, INFINITY);
    }
}

void ft_time_arrivals(const ft_study *study, const ft_timed_group *t, const ft_step_span *step, ft_waits waits,
                      double *room) {
    const ft_process_group *group = t->group;
    const ft_link_transfers data = ft_step_transfers(step, ft_lead_link(group));
    const bool in_layers = group->role == FT_ROLE_TENSOR || group->role == FT_ROLE_EXPERT;
    if (in_layers && meets_often(group, step, data.count)) {
        sample_arrivals(t, data, waits, room);
        return;
    }
    if (group->role == FT_ROLE_TENSOR) return;
    const ft_link_transfer *resumed[MAX_PAUSES];
    size_t count = after_long_pauses(data, LONG_PAUSE * study->job.period_s.value, resumed);
    count = drop_frame_gaps(ft_lead_link(group), step, resumed, count);
    const moment start = {step->start_s + 0.02 * (step->active_s - step->start_s) + 1e-9,
                          data.count ? (data.at[0].start_s + data.at[0].end_s) / 2 : INFINITY};
    double arrived_s = -INFINITY;
    for (size_t i = 0; i <= count; i++) {
        const moment m = i ? moment_before(resumed[i - 1]) : start;
        if (m.from_s < arrived_s) continue;
        const arrival last = last_to_arrive(t, m, room);
        if (last.at_s > step->until_s) continue;
        if (last.lead_s > 0) ft_add_wait(waits, last.host, last.lead_s, last.spread_s);
        arrived_s = last.at_s;
    }
}
