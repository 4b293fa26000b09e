#include "defense/timetable.h"

#include "base/units.h"

typedef struct {
    ft_timetable table;
    double cell_bytes;
    double *used_bytes; /* by tunnel: how much of its endless row of packets is spoken for */
} shaper;

double ft_tunnels_on_a_port(const ft_plan *plan) {
    double *out = FT_NEW(plan->arena, double, plan->host_count), *in = FT_NEW(plan->arena, double, plan->host_count);
    double most = 1;
    FT_EACH (path, plan->paths) most = fmax(most, fmax(++out[path->src], ++in[path->dst]));
    return most;
}

void ft_note_ports(ft_stage *stage, double peak_bits_each_s) {
    const double link = stage->cost->link_bits_each_s;
    if (peak_bits_each_s > link)
        ft_remark(stage->notes, "%s assumes ports of %s, and the trace shows only that they carry %s",
                  stage->kind->name, ft_show_bitrate(peak_bits_each_s).text, ft_show_bitrate(link).text);
}

/* An estimate says only that the link is at least that fast. It also follows from the traffic, so a timetable that gave
 * way to it would leak. */
static void fit_to_link(ft_stage *stage, ft_timetable *t) {
    double tunnels = t->per_host ? 1 : ft_tunnels_on_a_port(stage->plan);
    double peak = tunnels * 8e9 * t->slot_packets * t->frame_bytes / (t->slot_ns * t->busy_share);
    double link = stage->cost->link_bits_each_s;
    if (peak <= link * (1 + 1e-9)) return;
    if (stage->cost->link_rate_estimated) {
        ft_note_ports(stage, peak);
        return;
    }
    ft_remark(stage->notes, "%s needs ports of %s, so it is slowed down to fit ports of %s", stage->kind->name,
              ft_show_bitrate(peak).text, ft_show_bitrate(link).text);
    double busy_share = t->busy_share * peak / link;
    t->slot_ns *= fmax(1, busy_share);
    t->busy_share = fmin(1, busy_share);
}

static bool is_steady(const ft_timetable *t) { return t->slot_packets == 1 || t->busy_share == 1; }

static size_t count_tunnels(const ft_plan *plan, const ft_timetable *t) {
    return t->per_host ? plan->host_count : plan->paths.count;
}

void ft_timetable_start(ft_stage *stage, ft_timetable t) {
    const ft_plan *plan = stage->plan;
    fit_to_link(stage, &t);
    if (t.per_host)
        ft_remark(stage->notes, "per=host shapes what each port sends, addressed to the host 'fabric'; what a port "
                                "receives is taken to be out of the observer's sight");
    if (!is_steady(&t))
        ft_expect_transfers(stage, (double)count_tunnels(plan, &t) * (double)plan->duration_ns / t.slot_ns);
    shaper *s = stage->state = FT_NEW(plan->arena, shaper, 1);
    *s = (shaper){t, ft_cell_bytes(t.frame_bytes), FT_NEW(plan->arena, double, count_tunnels(plan, &t))};
}

static int64_t packet_time_ns(const ft_timetable *t, double packet) {
    double slot = floor(packet / t->slot_packets), place = packet / t->slot_packets - slot;
    return (int64_t)fmin(ceil((slot + place * t->busy_share) * t->slot_ns), (double)FT_END_OF_TIME_NS);
}

/* The first packet that can carry a byte which is there at this time. */
static double first_packet(const ft_timetable *t, int64_t time_ns) {
    return ceil((double)time_ns / t->slot_ns) * t->slot_packets;
}

void ft_timetable_pass(ft_stage *stage, ft_parcel parcel) {
    shaper *s = stage->state;
    const ft_transfer *t = &parcel.transfer;
    double *used = &s->used_bytes[s->table.per_host ? t->src : parcel.path];
    *used = fmax(*used, first_packet(&s->table, t->start_ns) * s->cell_bytes);
    double first = floor(*used / s->cell_bytes);
    *used += (double)t->wire_bytes;
    double last = fmax(fmax(first, ceil(*used / s->cell_bytes) - 1), first_packet(&s->table, t->end_ns));
    ft_deliver_parcel(stage, &parcel, ft_later(t->start_ns, packet_time_ns(&s->table, first)),
                      ft_later(t->end_ns, packet_time_ns(&s->table, last)));
}

/* Evenly spaced packets need only one transfer, as long as it can count them. */
static void show_tunnel(ft_stage *stage, const ft_timetable *t, ft_conduit tunnel, uint64_t packets, uint64_t run) {
    for (uint64_t first = 0; first < packets; first += run) {
        uint64_t count = packets - first < run ? packets - first : run;
        ft_show_packets(stage, tunnel, packet_time_ns(t, (double)first), packet_time_ns(t, (double)(first + count - 1)),
                        (uint32_t)count, t->frame_bytes);
    }
}

void ft_timetable_finish(ft_stage *stage) {
    const ft_plan *plan = stage->plan;
    const ft_timetable *t = &((shaper *)stage->state)->table;
    double slots = floor((double)ft_job_end_ns(stage) / t->slot_ns) + 1;
    if (t->multiple_ns > 0) {
        double multiple = fmax(1, round(t->multiple_ns / t->slot_ns));
        slots = ceil(slots / multiple) * multiple;
    }
    double packets = slots * t->slot_packets, run = is_steady(t) ? INT32_MAX : fmin(t->slot_packets, INT32_MAX);
    if (!ft_expect_transfers(stage, (double)count_tunnels(plan, t) * ceil(packets / run))) return;

    bool *shown = FT_NEW(plan->arena, bool, count_tunnels(plan, t));
    for (uint32_t i = 0; i < plan->paths.count; i++) {
        const ft_path *path = &plan->paths.at[i];
        ft_conduit tunnel =
            t->per_host ? (ft_conduit){path->src, path->src, FT_NONE} : (ft_conduit){i, path->src, path->dst};
        if (!shown[tunnel.number]) show_tunnel(stage, t, tunnel, (uint64_t)packets, (uint64_t)run);
        shown[tunnel.number] = true;
    }
}
