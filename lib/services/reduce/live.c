/* Reduces a live source. At intervals the meter's contents are written as a part and dropped, so memory stays bounded
 * and the file is valid up to its last part. A reader joins the parts again. */
#include "services/reduce/reduction.h"

#include "base/array.h"
#include "input/flow/describe.h"
#include "input/flow/drain.h"
#include "input/live/source.h"
#include "trace/ftap/ftap.h"
#include "trace/prune.h"

#include <stdlib.h>

/* Packets wait in the kernel's ring while a part is written, so it must not take long. */
enum { MAX_ROWS = 1 << 16 };
static const double DEFAULT_FLUSH_S = 10, MAX_FLUSH_S = 1e9;
static const int64_t FLOW_IDLE_NS = 120 * FT_NS_PER_S, TIDY_NS = 30 * FT_NS_PER_S;

typedef struct {
    ft_reduction *reduction;
    ft_input *feed;
    ft_live *live;
    ft_ftap_writer *writer;
    int64_t flushed_ns, tidied_ns;
    uint64_t dropped; /* that earlier parts have counted */
} reducer;

ft_status ft_prepare_live(ft_reduction *r, ft_error *err) {
    const double flush_s = r->settings.reduce.flush_s;
    if (!(flush_s >= 0 && flush_s <= MAX_FLUSH_S))
        return ft_fail(err, FT_ERR_ARGUMENT, "the time between writes is out of range");
    const ft_input_options *given = &r->settings.input;
    ft_loader l = {.input = r->feed = calloc(1, sizeof *r->feed),
                   .options = {.hosts_path = given->hosts_path,
                               .mtu = given->mtu,
                               .udp_ports = given->udp_ports,
                               .one_tenant = given->one_tenant,
                               .label_flows = given->label_flows,
                               .keep_facts = true,
                               .key_path = given->key_path},
                   .reducing = true};
    if (!r->feed) return ft_out_of_memory(err);
    FT_TRY(ft_prepare_input(&l, err));
    r->notes = r->feed->notes;
    r->feed->captures = r->feed->taps = 1;
    return ft_expect_parts(&l, err);
}

static ft_status take_transfers(void *context, const ft_transfer *transfers, size_t count, ft_error *err) {
    ft_trace *trace = context;
    if (!FT_RESERVE(trace->transfers, trace->capacity, count)) return ft_out_of_memory(err);
    memcpy(trace->transfers, transfers, count * sizeof *transfers);
    trace->count = count;
    return FT_OK;
}

static ft_status copy_hosts_in_use(ft_trace *to, const ft_trace *from, ft_error *err) {
    uint32_t *becomes = calloc(from->host_count + 1, sizeof *becomes);
    if (!becomes) return ft_out_of_memory(err);
    ft_trace_mark_hosts(to, becomes);
    ft_status status = FT_OK;
    for (size_t i = 0; i < from->host_count && status == FT_OK; i++)
        if (becomes[i]) status = ft_trace_host(to, from->names[i], &becomes[i], err);
    for (size_t i = 0; i < to->count; i++) {
        to->transfers[i].src = becomes[to->transfers[i].src];
        to->transfers[i].dst = becomes[to->transfers[i].dst];
    }
    free(becomes);
    return status;
}

static ft_status save_new_facts(ft_input *feed, ft_part *part, ft_error *err) {
    ft_facts *facts = ft_facts_new(&feed->hosts);
    const ft_status status =
        facts && ft_gatherer_hand_over(feed->gatherer, facts) ? ft_save_facts(facts, part, err) : ft_out_of_memory(err);
    ft_facts_free(facts);
    return status;
}

static ft_status fill_part(reducer *r, ft_part *part, ft_error *err) {
    ft_input *feed = r->feed;
    FT_TRY(ft_meter_drain(feed->meter, INT64_MAX, take_transfers, part->trace, err));
    FT_TRY(copy_hosts_in_use(part->trace, feed->trace, err));
    part->trace->totals = feed->trace->totals;
    part->trace->totals.has_packets = true;
    FT_TRY(ft_describe_flows(feed->meter, part, err));
    const ft_live_status *status = ft_live_status_of(r->live);
    feed->dropped = status->dropped + status->interface_dropped - r->dropped;
    feed->dropped_known = status->drops_known;
    FT_TRY(ft_save_counts(feed, part, err));
    FT_TRY(ft_save_tenants(feed->meter, part, err));
    FT_TRY(save_new_facts(feed, part, err));
    r->dropped += feed->dropped;
    feed->trace->totals = (ft_totals){0};
    feed->meter->tally = (ft_tally){0};
    if (feed->reduced.key.id) FT_TRY(ft_anonymize(part, &feed->reduced.key, err));
    return ft_part_finish(part, err);
}

static ft_status write_part(reducer *r, ft_error *err) {
    ft_part *part = ft_part_new();
    ft_status status = part ? fill_part(r, part, err) : ft_out_of_memory(err);
    if (status == FT_OK) status = ft_ftap_put_part(r->writer, part, err);
    if (status == FT_OK) ft_reduction_count(r->reduction, part);
    ft_part_free(part);
    return status;
}

/* An idle flow is in the file in full, so it does not count as evicted. */
static ft_status expire_idle_flows(reducer *r, ft_error *err) {
    ft_meter *m = r->feed->meter;
    const int64_t now_ns = r->tidied_ns = r->live->now_ns;
    const uint64_t evicted = m->tally.evicted_flows;
    FT_TRY(ft_meter_expire(m, now_ns - FLOW_IDLE_NS, now_ns + FLOW_IDLE_NS, err));
    m->tally.evicted_flows = evicted;
    return ft_meter_forget_hosts(m, err);
}

/* The clock may be set either way. */
static ft_status flush_if_due(reducer *r, int64_t flush_ns, ft_error *err) {
    const ft_meter *m = r->feed->meter;
    const int64_t now_ns = r->live->now_ns;
    if (m->trace->count < MAX_ROWS && m->merge_log.range_count < MAX_ROWS && llabs(now_ns - r->flushed_ns) < flush_ns)
        return FT_OK;
    r->flushed_ns = now_ns;
    if (m->trace->totals.packets) FT_TRY(write_part(r, err));
    return llabs(now_ns - r->tidied_ns) >= TIDY_NS ? expire_idle_flows(r, err) : FT_OK;
}

static ft_status run(reducer *r, ft_error *err) {
    const double flush_s = r->reduction->settings.reduce.flush_s;
    FT_TRY(ft_ftap_begin(NULL, &r->reduction->sink, &r->writer, err));
    if (r->reduction->file) FT_TRY(ft_outfile_commit(r->reduction->file, err)); /* and it goes on growing */
    while (!r->live->ended) {
        ft_record batch[FT_BATCH];
        size_t count;
        FT_TRY(ft_live_next(r->live, batch, &count, err));
        FT_TRY(ft_meter_add(r->feed->meter, batch, count, err));
        if (r->flushed_ns == 0) r->flushed_ns = r->tidied_ns = r->live->now_ns;
        FT_TRY(flush_if_due(r, ft_ns_of(flush_s > 0 ? flush_s : DEFAULT_FLUSH_S), err));
    }
    ft_meter_finish(r->feed->meter);
    if (r->feed->hosts.given_count && !r->feed->hosts.renamed)
        ft_note_unused_hosts_file(&r->reduction->notes, r->reduction->settings.input.hosts_path, NULL);
    FT_TRY(write_part(r, err));
    return ft_ftap_end(r->writer, NULL, err);
}

ft_status ft_reduce_live(ft_reduction *reduction, ft_error *err) {
    reducer r = {.reduction = reduction, .feed = reduction->feed, .live = reduction->settings.reduce.live};
    if (r.live->needs_loading) return ft_fail(err, FT_ERR_ARGUMENT, "only packets can be reduced as they arrive");
    r.live->stays_steady = true; /* or later parts would lie over earlier ones */
    const ft_status status = run(&r, err);
    ft_ftap_writer_free(r.writer);
    return status;
}
