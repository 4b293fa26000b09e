/* Differentially private shaping, after NetShaper (Sabzi et al., 2024). At each interval a tunnel measures its queue,
 * adds Gaussian noise, and sends that many bytes, real ones first.
 *
 * NetShaper bounds the sensitivity of the queue by dropping what has waited for a whole window. A collective cannot
 * lose bytes, so here they stay, and if any outstay the window there is no guarantee. */
#include "base/units.h"
#include "sim/defense/privacy.h"
#include "sim/defense/sites.h"
#include "sim/defense/timetable.h"

enum { EPSILON, DELTA, SENSITIVITY, WINDOW, INTERVAL, SIZE };

typedef struct waiting {
    ft_packet_train train;
    double end_bytes; /* where it ends among all that its tunnel was given */
    int64_t left_ns;  /* -1 until its first byte has left */
    struct waiting *next;
} waiting;

typedef struct {
    waiting *first, *last;
    waiting *arriving; /* the first that the job may still be handing over */
    double given_bytes, sent_bytes;
} queue;

/* What a port carries in the interval that starts at this time. */
typedef struct {
    int64_t start_ns;
    double bytes;
} port;

typedef struct {
    queue *queues; /* by path */
    port *ports;   /* by host, out and then in */
    waiting *spare;
    int64_t interval_ns;
    uint16_t frame_bytes;
    double tunnels_on_a_site_link;
    double mu, max_packets, max_crossing_packets;                                       /* of one interval */
    double queries, real_bytes, overdue_bytes, longest_queue_bytes, busiest_port_bytes; /* of the whole run */
} shaper;

static void start(ft_stage *stage) {
    const ft_argument *a = stage->arguments;
    const ft_plan *plan = stage->plan;
    shaper *s = stage->state = FT_NEW(plan->arena, shaper, 1);
    s->queues = FT_NEW(plan->arena, queue, plan->paths.count);
    s->ports = FT_NEW(plan->arena, port, 2 * (size_t)plan->host_count);
    s->interval_ns = ft_ns_of(a[INTERVAL].number);
    s->frame_bytes = ft_frame_argument(stage, SIZE);
    const double window_queries = ceil((double)ft_ns_of(a[WINDOW].number) / (double)s->interval_ns); /* in one window */
    s->mu = ft_gaussian_mu(a[EPSILON].number, a[DELTA].number) / sqrt(window_queries);
    s->max_packets = INT32_MAX;
    /* An estimated rate depends on the traffic, so a limit based on it would leak. */
    if (!stage->cost->link_rate_estimated) {
        double share_bytes = stage->cost->link_bits_each_s / 8 / ft_tunnels_on_a_port(plan) * a[INTERVAL].number;
        s->max_packets = fmin(s->max_packets, floor(share_bytes / s->frame_bytes));
    }
    s->max_crossing_packets = s->max_packets;
    s->tunnels_on_a_site_link = ft_load_on_a_site_link(plan, stage->sites, NULL);
    if (stage->sites->bits_each_s > 0 && s->tunnels_on_a_site_link > 0) {
        const double share_bytes = stage->sites->bits_each_s / 8 / s->tunnels_on_a_site_link * a[INTERVAL].number;
        s->max_crossing_packets = fmin(s->max_packets, floor(share_bytes / s->frame_bytes));
    }
    if (s->max_crossing_packets < 1)
        ft_refuse(stage, FT_ERR_ARGUMENT, "netshaper: at this link rate an interval has no room for a packet");
    ft_expect_transfers(stage, (double)plan->paths.count * (double)plan->duration_ns / (double)s->interval_ns);
    for (uint32_t path = 0; path < plan->paths.count; path++) ft_wake_at(stage, path, 0);
}

static void pass(ft_stage *stage, ft_packet_train train) {
    shaper *s = stage->state;
    queue *q = &s->queues[train.path];
    waiting *w = s->spare ? s->spare : FT_NEW(stage->plan->arena, waiting, 1);
    s->spare = w->next;
    *w = (waiting){train, q->given_bytes += (double)train.transfer.wire_bytes, -1, NULL};
    *(q->first ? &q->last->next : &q->first) = w;
    q->last = w;
    if (!q->arriving) q->arriving = w;
}

static double queued_bytes(queue *q, int64_t now_ns) {
    while (q->arriving && q->arriving->train.transfer.end_ns <= now_ns) q->arriving = q->arriving->next;
    double bytes = q->given_bytes - q->sent_bytes;
    for (const waiting *w = q->arriving; w; w = w->next) {
        const ft_transfer *t = &w->train.transfer;
        if (t->end_ns > now_ns)
            bytes -= ceil((double)t->wire_bytes * (double)(t->end_ns - now_ns) / (double)(t->end_ns - t->start_ns));
    }
    return fmax(0, bytes);
}

static int64_t packet_time_ns(const shaper *s, int64_t now_ns, double packet, double packets) {
    return now_ns + (int64_t)((double)s->interval_ns * packet / packets);
}

static void carry(ft_stage *stage, queue *q, int64_t now_ns, double bytes, double packets) {
    shaper *s = stage->state;
    const double from_bytes = q->sent_bytes;
    q->sent_bytes += bytes;
    for (waiting *w; (w = q->first);) {
        if (w->left_ns < 0) w->left_ns = now_ns;
        if (w->end_bytes > q->sent_bytes || w == q->arriving) break;
        double last = fmax(0, ceil((w->end_bytes - from_bytes) / ft_cell_bytes(s->frame_bytes)) - 1);
        const int64_t gone_ns = packet_time_ns(s, now_ns, last, packets);
        const ft_transfer *t = &w->train.transfer;
        ft_deliver_train(stage, &w->train, w->left_ns, gone_ns);
        s->real_bytes += (double)w->train.transfer.wire_bytes;
        if (ft_later(now_ns - t->end_ns, w->left_ns - t->start_ns) > ft_ns_of(stage->arguments[WINDOW].number))
            s->overdue_bytes += (double)w->train.transfer.wire_bytes;
        q->first = w->next;
        w->next = s->spare;
        s->spare = w;
    }
}

static void load_port(shaper *s, port *p, int64_t now_ns, double packets) {
    *p = (port){now_ns, (p->start_ns == now_ns ? p->bytes : 0) + packets * s->frame_bytes};
    s->busiest_port_bytes = fmax(s->busiest_port_bytes, p->bytes);
}

static void wake(ft_stage *stage, uint32_t path, int64_t now_ns) {
    shaper *s = stage->state;
    if (!ft_job_is_running(stage, now_ns) || !ft_expect_transfers(stage, ++s->queries)) return;
    const double cell_bytes = ft_cell_bytes(s->frame_bytes), queued = queued_bytes(&s->queues[path], now_ns);
    const double noise = stage->arguments[SENSITIVITY].number / s->mu * ft_random_normal(&stage->random);
    const ft_path *on = &stage->plan->paths.at[path];
    const bool crosses = ft_crosses(stage->sites, on->src, on->dst);
    const double packets =
        fmin(crosses ? s->max_crossing_packets : s->max_packets, ceil((queued + noise) / cell_bytes));
    s->longest_queue_bytes = fmax(s->longest_queue_bytes, queued);
    if (packets > 0) {
        double *needed = &stage->cost->site_needed_bits_each_s; /* if all that cross sent as much at once */
        if (crosses)
            *needed =
                fmax(*needed, s->tunnels_on_a_site_link * packets * s->frame_bytes * 8e9 / (double)s->interval_ns);
        load_port(s, &s->ports[on->src], now_ns, packets);
        load_port(s, &s->ports[(size_t)stage->plan->host_count + on->dst], now_ns, packets);
        carry(stage, &s->queues[path], now_ns, fmin(queued, packets * cell_bytes), packets);
        ft_show_packets(stage, path, now_ns, packet_time_ns(s, now_ns, packets - 1, packets), (uint32_t)packets,
                        s->frame_bytes);
    }
    ft_wake_at(stage, path, now_ns + s->interval_ns);
}

/* One secret moves the queues of all the job's tunnels, so every query counts against one budget. */
static void finish(ft_stage *stage) {
    const shaper *s = stage->state;
    const ft_argument *a = stage->arguments;
    ft_defense_cost *cost = stage->cost;
    cost->privacy_reason =
        s->overdue_bytes > 0
            ? "bytes waited for longer than netshaper's window, and its proof needs all to leave within it"
            : NULL;
    if (!cost->privacy_reason) {
        cost->delta = a[DELTA].number;
        cost->epsilon = ft_gaussian_epsilon(s->mu * sqrt(s->queries), a[DELTA].number);
    }
    cost->needed_bits_each_s = 8 * s->busiest_port_bytes / a[INTERVAL].number;
    if (cost->link_rate_estimated) ft_note_ports(stage->notes, stage->kind->name, cost);
    if (s->longest_queue_bytes > a[SENSITIVITY].number)
        ft_remark(stage->notes, "netshaper's guarantee covers differences of %s in a window, and a queue held %s",
                  ft_show_bytes(a[SENSITIVITY].number).text, ft_show_bytes(s->longest_queue_bytes).text);
    if (s->overdue_bytes > 0)
        ft_remark(stage->notes,
                  "%.2g%% of the bytes waited for longer than netshaper's window, which its guarantee does not cover",
                  100 * s->overdue_bytes / s->real_bytes);
}

const ft_defense_kind ft_defense_netshaper = {
    .name = "netshaper",
    .family = "shaping",
    .summary = "sends the length of the queue plus noise, with differential privacy (NetShaper)",
    .parameters = {[EPSILON] = {"epsilon", "8", "the budget of one pair of hosts for one window",
                                .unit = FT_UNIT_NUMBER, .min = 0.001, .max = 1e6},
                   [DELTA] = {"delta", "1e-6", "its chance to fail", .unit = FT_UNIT_SHARE, .min = 1e-15, .max = 0.5},
                   [SENSITIVITY] = {"sensitivity", "256KiB", "the difference in a window's bytes that it hides",
                                    FT_A_SIZE},
                   [WINDOW] = {"window", "100ms", "that window", FT_A_TIME},
                   [INTERVAL] = {"interval", "10ms", "from one look at the queue to the next", FT_A_TIME},
                   [SIZE] = {"size", "mtu", "the size of each packet", FT_A_FRAME}},
    .place = FT_PLACE_WIRE,
    .pads = true,
    .start = start,
    .pass = pass,
    .wake = wake,
    .finish = finish,
};
