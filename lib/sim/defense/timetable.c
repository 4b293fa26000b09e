#include "sim/defense/timetable.h"

#include "base/units.h"
#include "sim/defense/sites.h"

/* An endless stream of packets, for one tunnel or for all the tunnels of a host. */
typedef struct {
    FT_LIST(uint32_t) paths;
    double used_bytes; /* the capacity that is used or has passed */
    double shown;      /* packets that are on the wire */
    uint32_t latest;   /* the path of the last real bytes */
} stream;

typedef struct {
    ft_timetable table;
    double cell_bytes;
    FT_LIST(stream) streams; /* by path or by host */
} shaper;

ft_status ft_check_size_class(const ft_defense_use *use, unsigned size_class, ft_error *err) {
    const ft_argument *argument = ft_argument_named(use, "classes");
    const double classes = argument ? argument->number : 1;
    if (size_class > classes)
        return ft_fail(err, FT_ERR_ARGUMENT, "%s has no class %u, only %.0f", use->kind->name, size_class, classes);
    if (size_class > 0 || classes == 1) return FT_OK;
    return ft_fail(err, FT_ERR_ARGUMENT,
                   "%s has %.0f classes, and a shaper must not choose one by the load; give the --class that 'fabtap "
                   "defend' names for the job",
                   use->kind->name, classes);
}

double ft_tunnels_on_a_port(const ft_plan *plan) {
    double *out = FT_NEW(plan->arena, double, plan->host_count), *in = FT_NEW(plan->arena, double, plan->host_count);
    double most = 1;
    FT_EACH (path, plan->paths) most = fmax(most, fmax(++out[path->src], ++in[path->dst]));
    return most;
}

static double stream_bits_each_s(const ft_timetable *t) {
    return 8e9 * t->slot_packets * t->frame_bytes / (t->slot_ns * t->busy_share);
}

/* Slows the timetable down if that many streams would not fit `link`. `what` names the link in the note. */
static void slow_down(ft_stage *stage, ft_timetable *t, double streams, double link, const char *what) {
    const double peak = streams * stream_bits_each_s(t), busy_share = t->busy_share * peak / link;
    if (peak <= link * (1 + 1e-9)) return;
    ft_remark(stage->notes, "%s needs %s of %s, so it is slowed down to fit %s of %s", stage->kind->name, what,
              ft_show_bitrate(peak).text, what, ft_show_bitrate(link).text);
    t->slot_ns *= fmax(1, busy_share);
    t->busy_share = fmin(1, busy_share);
}

static bool is_steady(const ft_timetable *t) { return t->slot_packets == 1 || t->busy_share == 1; }

static stream *stream_of(const shaper *s, const ft_plan *plan, uint32_t path) {
    return &s->streams.at[s->table.per_host ? plan->paths.at[path].src : path];
}

/* Works out the load on each link while the job is idle, and slows the timetable down to fit a given rate. An
 * estimated rate never slows it: the estimate is only a lower bound, and it depends on the traffic, so a timetable
 * that followed it would leak. */
static void fit_to_links(ft_stage *stage, shaper *s) {
    const ft_plan *plan = stage->plan;
    double *shares = FT_NEW(plan->arena, double, plan->paths.count),
           *in = FT_NEW(plan->arena, double, plan->host_count);
    double on_port = s->table.per_host ? 1 : ft_tunnels_on_a_port(plan);
    for (uint32_t i = 0; i < plan->paths.count; i++) {
        shares[i] = 1 / (double)stream_of(s, plan, i)->paths.count;
        on_port = fmax(on_port, in[plan->paths.at[i].dst] += shares[i]);
    }
    const double between_sites = ft_load_on_a_site_link(plan, stage->sites, shares);
    ft_defense_cost *cost = stage->cost;
    cost->needed_bits_each_s = on_port * stream_bits_each_s(&s->table);
    if (stage->sites->of_host) cost->site_needed_bits_each_s = between_sites * stream_bits_each_s(&s->table);
    if (cost->link_rate_estimated)
        ft_note_ports(stage->notes, stage->kind->name, cost);
    else
        slow_down(stage, &s->table, on_port, cost->link_bits_each_s, "ports");
    if (stage->sites->bits_each_s > 0)
        slow_down(stage, &s->table, between_sites, stage->sites->bits_each_s, "site links");
}

static double slots_in_a_round(const ft_timetable *t) { return fmax(1, round(t->multiple_ns / t->slot_ns)); }

void ft_timetable_start(ft_stage *stage, ft_timetable t) {
    const ft_plan *plan = stage->plan;
    const size_t streams = t.per_host ? plan->host_count : plan->paths.count;
    shaper *s = stage->state = FT_NEW(plan->arena, shaper, 1);
    *s = (shaper){t, ft_cell_bytes(t.frame_bytes), {FT_NEW(plan->arena, stream, streams), streams}};
    for (uint32_t i = 0; i < plan->paths.count; i++) {
        stream *r = stream_of(s, plan, i);
        FT_PUSH(plan->arena, r->paths, i);
        stage->cost->shows_receivers |= r->paths.count > 1;
    }
    fit_to_links(stage, s);
    if (!is_steady(&s->table))
        ft_expect_transfers(stage, (double)streams * (double)plan->duration_ns / s->table.slot_ns);

    const ft_timetable *fastest = t.other_classes > 0 ? &t : &s->table; /* another class may not be slowed down */
    *stage->wires = (ft_wire_variants){NULL, t.other_classes + 1, slots_in_a_round(fastest) * fastest->slot_ns / 1e9};
    if (stage->cost->shows_receivers)
        stage->wires->reason = "under per=host, the receiver of each packet follows the job";
    if (t.per_host)
        ft_remark(stage->notes,
                  "per=host is for an observer of senders: once a host has two peers, it hides the job only "
                  "if receivers are out of the observer's sight, and a mirror port sees them");
}

int64_t ft_packet_time_ns(const ft_timetable *t, double packet) {
    double slot = floor(packet / t->slot_packets), place = packet / t->slot_packets - slot;
    return (int64_t)fmin(ceil((slot + place * t->busy_share) * t->slot_ns), (double)FT_END_OF_TIME_NS);
}

/* The first packet that can carry a byte which is there at this time. */
static double first_packet(const ft_timetable *t, int64_t time_ns) {
    const double slots = (double)time_ns / t->slot_ns, slot = floor(slots);
    return slot * t->slot_packets + fmin(t->slot_packets, ceil((slots - slot) / t->busy_share * t->slot_packets));
}

/* Puts every `spacing`th packet from `first` up to `end` on the wire. Evenly spaced packets need only one transfer,
 * as long as their number fits it. */
static void show_packets(ft_stage *stage, uint32_t path, double first, double end, double spacing) {
    const ft_timetable *t = &((shaper *)stage->state)->table;
    const double run = is_steady(t) ? INT32_MAX : fmin(t->slot_packets, INT32_MAX);
    if (!ft_expect_transfers(stage, (end - first) / spacing / run)) return;
    while (first < end) {
        const double count = fmin(run, ceil((end - first) / spacing));
        ft_show_packets(stage, path, ft_packet_time_ns(t, first), ft_packet_time_ns(t, first + (count - 1) * spacing),
                        (uint32_t)count, t->frame_bytes);
        first += count * spacing;
    }
}

/* Packets that carry nothing go to the stream's tunnels in turn. */
static void show_idle(ft_stage *stage, stream *r, double end) {
    const double turns = (double)r->paths.count;
    for (size_t i = 0; i < r->paths.count && r->shown + (double)i < end; i++) {
        const double first = r->shown + (double)i;
        show_packets(stage, r->paths.at[(size_t)fmod(first, turns)], first, end, turns);
    }
    r->shown = fmax(r->shown, end);
}

void ft_timetable_pass(ft_stage *stage, ft_packet_train train) {
    const shaper *s = stage->state;
    ft_transfer *t = &train.transfer;
    stream *r = stream_of(s, stage->plan, train.path);
    if (r->latest != train.path) r->used_bytes = ceil(r->used_bytes / s->cell_bytes) * s->cell_bytes;
    r->latest = train.path; /* a packet has one receiver */
    r->used_bytes = fmax(r->used_bytes, first_packet(&s->table, t->start_ns) * s->cell_bytes);
    const double first = floor(r->used_bytes / s->cell_bytes);
    r->used_bytes += (double)t->wire_bytes;
    const double end = fmax(first + 1, ceil(r->used_bytes / s->cell_bytes));
    t->end_ns = ft_later(t->end_ns, ft_packet_time_ns(&s->table, fmax(end - 1, first_packet(&s->table, t->end_ns))));
    t->start_ns = ft_later(t->start_ns, ft_packet_time_ns(&s->table, first));
    if (!stage->cost->shows_receivers) {
        ft_deliver_train(stage, &train, t->start_ns, t->end_ns);
        return;
    }
    show_idle(stage, r, first);
    show_packets(stage, train.path, r->shown, end, 1);
    r->shown = fmax(r->shown, end);
    ft_pass_on(stage, train);
}

void ft_timetable_finish(ft_stage *stage) {
    const shaper *s = stage->state;
    const ft_timetable *t = &s->table;
    const double slots = floor((double)ft_job_end_ns(stage) / t->slot_ns) + 1, each = slots_in_a_round(t);
    const double packets = ceil(slots / each) * each * t->slot_packets;
    if (!is_steady(t) && !ft_expect_transfers(stage, (double)s->streams.count * packets / t->slot_packets)) return;
    FT_EACH (r, s->streams) show_idle(stage, r, packets);
}
