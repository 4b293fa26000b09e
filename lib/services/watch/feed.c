#include "services/watch/feed.h"

#include "input/flow/drain.h"
#include "input/inventory/inventory.h"
#include "input/load/input.h"
#include "services/watch/tap.h"
#include "services/watch/transfers.h"
#include "trace/ports.h"

#include <stdlib.h>

static const int64_t DRAIN_NS = FT_NS_PER_S / 10, GATHER_NS = 10 * FT_NS_PER_S, TIDY_NS = 30 * FT_NS_PER_S;

/* A flow that has been idle this long is forgotten. If it returns it counts as new, and no bytes are lost. */
static const int64_t FLOW_IDLE_NS = 120 * FT_NS_PER_S;

/* Records are out of order by less than this, unless the clock was set. */
static const int64_t DISORDER_NS = 10 * FT_NS_PER_S;

static bool see_packet(void *feed, const ft_observation *seen) {
    ft_feed *f = feed;
    return f->gatherer_hook.see(f->gatherer_hook.context, seen) && ft_note_close(f->chunk.closes, f->hosts.trace, seen);
}

static ft_status renew_gatherer(ft_feed *f, ft_error *err) {
    ft_gatherer_free(f->gatherer);
    if (!(f->gatherer = ft_gatherer_new())) return ft_out_of_memory(err);
    f->gatherer_hook = ft_gatherer_observer(f->gatherer);
    f->meter->observer = (ft_packet_hook){see_packet, f};
    return FT_OK;
}

/* Loads what is not a single capture, and gives the source the status that replaying its packets would have left. */
static ft_status load_whole(ft_feed *f, ft_error *err) {
    const ft_live_options *o = &f->live->options;
    const ft_input_options how = {.size = sizeof how,
                                  .filter = o->filter,
                                  .udp_ports = o->udp_ports,
                                  .one_tenant = o->one_tenant,
                                  .keep_facts = true};
    FT_TRY(ft_load(&o->path, 1, &how, &f->loaded, err));
    FT_TRY(ft_trace_require_peers(f->loaded->trace, "watch", err));
    ft_live_status *status = &f->live->status;
    while (status->set_backs < f->loaded->set_back_count)
        status->set_back_ns += f->loaded->set_backs[status->set_backs++].step.step_ns;
    status->shift_ns = f->loaded->last_shift_ns;
    status->origin = f->loaded->trace->totals.origin;
    const char *damage = ft_input_damage(f->loaded, 0);
    if (damage) ft_describe(&f->live->damage, FT_ERR_FORMAT, "%s", damage);
    return FT_OK;
}

ft_status ft_feed_open(ft_feed *f, const char *hosts_path, uint32_t mtu, ft_remarks *notes, ft_error *err) {
    if (f->live->needs_loading) FT_TRY(load_whole(f, err));
    f->hosts.trace = ft_trace_new();
    f->meter = f->hosts.trace ? ft_meter_new(&f->hosts, mtu, false) : NULL;
    if (!f->meter) return ft_out_of_memory(err);
    f->meter->ports = f->live->ports;
    f->meter->one_tenant = f->live->options.one_tenant;
    FT_TRY(renew_gatherer(f, err));
    return hosts_path ? ft_read_inventory(&f->hosts, hosts_path, notes, err) : FT_OK;
}

void ft_feed_clear(ft_feed *f) {
    ft_trace_chunk_clear(&f->chunk);
    ft_backlog_clear(&f->backlog);
    ft_input_free(f->loaded);
    ft_meter_free(f->meter);
    ft_gatherer_free(f->gatherer);
    ft_trace_free(f->hosts.trace);
    ft_hosts_clear(&f->hosts);
}

static ft_status begin_chunk(ft_feed *f, ft_continuity continuity, ft_error *err) {
    ft_trace_chunk_clear(&f->chunk);
    f->chunk = (ft_trace_chunk){.trace = ft_trace_new(),
                                .facts = ft_facts_new(NULL),
                                .closes = ft_trace_new(),
                                .from_ns = f->now_ns,
                                .continuity = continuity};
    f->post_ns = f->now_ns + f->interval_ns;
    return f->chunk.trace && f->chunk.facts && f->chunk.closes ? FT_OK : ft_out_of_memory(err);
}

static ft_status take_transfers(void *feed, const ft_transfer *transfers, size_t count, ft_error *err) {
    ft_feed *f = feed;
    return ft_copy_transfers(f->chunk.trace, f->hosts.trace, transfers, count, err);
}

static ft_bounds fixed_grain(void *grain_ns, const ft_transfer *first) {
    (void)first;
    return ft_bounds_of_grain(*(int64_t *)grain_ns);
}

static size_t load_of(const ft_trace_chunk *p) {
    return ft_load_of(p->trace) + p->facts->usage_count + p->facts->signs_count;
}

/* Shrinks the chunk when analysis is behind. It is coarsened first, and dropped whole if that is not enough, because
 * traffic with holes would be misread. */
static ft_status make_room(ft_feed *f, ft_error *err) {
    ft_trace *trace = f->chunk.trace;
    for (int64_t grain_ns = FT_TRANSFER_GAP_NS; grain_ns <= 10 * FT_NS_PER_MS; grain_ns *= 10) {
        FT_TRY(ft_trace_join(trace, fixed_grain, &grain_ns, err));
        if (load_of(&f->chunk) <= f->max_transfers / 4 * 3) return FT_OK;
    }
    for (size_t i = 0; i < trace->count; i++) f->skipped_bytes += trace->transfers[i].wire_bytes;
    return begin_chunk(f, f->chunk.continuity == FT_CONTINUOUS ? FT_AFTER_GAP : f->chunk.continuity, err);
}

/* Moves the header facts into the chunk. That takes a pass over all flows, so it is put off while there are few
 * packets and many flows. */
static ft_status gather(ft_feed *f, bool is_last, ft_error *err) {
    if (!ft_backlog_release(&f->backlog, f->now_ns, f->chunk.facts)) return ft_out_of_memory(err);
    const uint64_t packets = f->live->status.packets - f->gathered_packets;
    const int64_t waited_ns = f->now_ns - f->gathered_ns;
    if (!is_last && waited_ns < GATHER_NS && (waited_ns < f->interval_ns / 2 || packets < f->meter->table.count))
        return FT_OK;
    f->gathered_ns = f->now_ns;
    f->gathered_packets += packets;
    return ft_gatherer_hand_over(f->gatherer, f->chunk.facts) ? FT_OK : ft_out_of_memory(err);
}

static ft_status post(ft_feed *f, bool wait, ft_error *err) {
    f->chunk.to_ns = f->now_ns;
    f->chunk.status = f->live->status;
    f->chunk.packet_ns = f->packet_ns;
    f->chunk.link_down =
        f->live->device && f->now_ns - f->packet_ns > f->interval_ns && ft_interface_is_down(f->live->options.device);
    f->chunk.skipped_bytes = f->skipped_bytes;
    if (ft_mailbox_post(f->box, &f->chunk, wait)) return begin_chunk(f, FT_CONTINUOUS, err);
    return load_of(&f->chunk) > f->max_transfers ? make_room(f, err) : FT_OK;
}

static ft_status tidy(ft_feed *f, ft_error *err) {
    f->tidy_ns = f->now_ns + TIDY_NS;
    FT_TRY(ft_meter_expire(f->meter, f->now_ns - FLOW_IDLE_NS, f->now_ns + DISORDER_NS, err));
    return ft_meter_forget_hosts(f->meter, err);
}

static ft_status start_afresh(ft_feed *f, int64_t now_ns, ft_error *err) {
    FT_TRY(ft_meter_drain(f->meter, INT64_MAX, take_transfers, f, err));
    FT_TRY(gather(f, true, err));
    FT_TRY(post(f, true, err));
    FT_TRY(renew_gatherer(f, err));
    FT_TRY(ft_meter_expire(f->meter, INT64_MAX, 0, err));
    f->now_ns = f->drain_ns = f->tidy_ns = f->gathered_ns = f->packet_ns = now_ns;
    return begin_chunk(f, FT_AFTER_CLOCK_SET_BACK, err);
}

/* Called before the records of `now_ns` are added, so that a silence is reported before what ends it. */
static ft_status advance(ft_feed *f, int64_t now_ns, ft_error *err) {
    if (!f->chunk.trace) {
        f->now_ns = now_ns;
        return begin_chunk(f, FT_CONTINUOUS, err);
    }
    if (now_ns < f->now_ns - DISORDER_NS) return start_afresh(f, now_ns, err);
    if (now_ns > f->now_ns) f->now_ns = now_ns;
    const bool is_full = f->hosts.trace->count > f->max_transfers / 2;
    if (!is_full && f->now_ns < f->drain_ns) return FT_OK;
    f->drain_ns = f->now_ns + DRAIN_NS;
    FT_TRY(ft_meter_drain(f->meter, is_full ? INT64_MAX : f->now_ns, take_transfers, f, err));
    if (f->now_ns >= f->tidy_ns) FT_TRY(tidy(f, err));
    const bool due = f->now_ns >= f->post_ns || load_of(&f->chunk) > f->max_transfers / 2;
    if (!due) return FT_OK;
    FT_TRY(gather(f, false, err));
    return post(f, !f->live->device, err);
}

static ft_status read_packets(ft_feed *f, ft_error *err) {
    while (!f->live->ended) {
        ft_record batch[FT_BATCH];
        size_t count;
        FT_TRY(ft_live_next(f->live, batch, &count, err));
        if (count || f->live->now_ns) FT_TRY(advance(f, count ? batch[0].time_ns : f->live->now_ns, err));
        if (count) f->packet_ns = batch[count - 1].time_ns;
        FT_TRY(ft_meter_add(f->meter, batch, count, err));
    }
    return FT_OK;
}

/* Replays an input that was read whole, by adding its transfers to the trace that the meter would fill. */
static ft_status read_whole(ft_feed *f, const ft_input *input, ft_error *err) {
    const ft_trace *trace = ft_input_trace(input);
    const ft_totals *totals = ft_trace_totals(trace);
    if (ft_replay_reach(f->live, totals->start_ns)) FT_TRY(advance(f, totals->start_ns, err));
    for (size_t i = 0; i < ft_trace_count(trace) && !f->live->ended;) {
        ft_transfer t = ft_trace_transfers(trace)[i];
        const bool reached = ft_replay_reach(f->live, t.start_ns);
        FT_TRY(advance(f, f->live->now_ns, err));
        if (!reached) continue;
        FT_TRY(ft_hosts_by_text(&f->hosts, ft_trace_host_name(trace, t.src), &t.src, err));
        FT_TRY(ft_hosts_by_text(&f->hosts, ft_trace_host_name(trace, t.dst), &t.dst, err));
        if (t.src != FT_NONE && t.dst != FT_NONE) FT_TRY(ft_trace_add(f->hosts.trace, &t, err));
        if (t.end_ns > f->packet_ns) f->packet_ns = t.end_ns;
        f->live->status.packets += t.packets;
        f->live->status.wire_bytes += t.wire_bytes;
        i++;
    }
    if (!f->live->ended) f->live->now_ns = totals->end_ns;
    return FT_OK;
}

ft_status ft_feed_run(ft_feed *f, ft_error *err) {
    FT_TRY(f->loaded ? read_whole(f, f->loaded, err) : read_packets(f, err));
    if (f->live->now_ns > f->now_ns) f->now_ns = f->live->now_ns;
    if (!f->chunk.trace) FT_TRY(begin_chunk(f, FT_CONTINUOUS, err));
    FT_TRY(ft_meter_drain(f->meter, INT64_MAX, take_transfers, f, err));
    FT_TRY(gather(f, true, err));
    ft_live_status_of(f->live);
    f->chunk.is_last = true;
    return post(f, true, err);
}
