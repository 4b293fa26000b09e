/* Runs a description into a trace, a .ftap, a table or a pcap. */
#include "sim/synth/synth.h"

#include "base/array.h"
#include "base/units.h"
#include "sim/packets/pcap.h"
#include "trace/ftap/ftap.h"
#include "trace/origin.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_PCAP_BYTES = 1 << 30, TRAINS_EACH_REPORT = 1 << 14 };

/* For each old number the new one plus 1, or 0. */
typedef struct {
    uint32_t *slots;
    size_t capacity;
} renumbering;

typedef struct output output;
struct output {
    ft_synth *synth;
    ft_synth_options options;
    ft_status (*put)(output *o, const ft_wire_train *train, ft_error *err);

    /* Only the hosts that the tap saw are named, in the order in which they appear. */
    ft_trace *seen;
    renumbering hosts, flows;
    uint32_t flow_count;

    const ft_sink *target;
    ft_sink sink; /* counts on the way to `target` */
    uint64_t bytes;
    ft_ftap_writer *ftap;
    ft_pcap_writer *pcap;
    ft_writer *table;
};

static int count_and_write(void *context, const void *bytes, size_t count) {
    output *o = context;
    o->bytes += count;
    return o->target->write(o->target->context, bytes, count);
}

static uint32_t *slot_of(renumbering *r, uint32_t index) {
    size_t before = r->capacity;
    if (!FT_RESERVE(r->slots, r->capacity, (size_t)index + 1)) return NULL;
    if (r->capacity > before) memset(r->slots + before, 0, (r->capacity - before) * sizeof *r->slots);
    return r->slots + index;
}

static ft_status rename_host(output *o, uint32_t *host, ft_error *err) {
    uint32_t *known = slot_of(&o->hosts, *host);
    if (!known) return ft_out_of_memory(err);
    if (!*known) {
        FT_TRY(ft_trace_host(o->seen, ft_run_address(&o->synth->run, *host).text, known, err));
        ++*known;
    }
    *host = *known - 1;
    return FT_OK;
}

static void add_to_totals(ft_synth *synth, const ft_wire_train *train) {
    const ft_transfer *t = &train->transfer;
    ft_totals *totals = &synth->totals;
    if (totals->packets == 0) totals->start_ns = t->start_ns;
    totals->end_ns = ft_later(totals->end_ns, t->end_ns);
    totals->packets += t->packets;
    totals->wire_bytes += t->wire_bytes;
    if (train->encryption >= FT_ENCRYPTION_ESP) return;
    if (train->message.carrier != FT_CARRIER_TCP && train->message.kind != FT_TRAIN_PAUSE)
        totals->rdma_packets += t->packets;
    if (train->message.kind == FT_TRAIN_CNP) totals->cnp_packets += t->packets;
}

static ft_status take(void *context, const ft_wire_train *made, ft_error *err) {
    output *o = context;
    ft_synth *synth = o->synth;
    ft_wire_train train = *made;
    FT_TRY(rename_host(o, &train.transfer.src, err));
    FT_TRY(rename_host(o, &train.transfer.dst, err));
    add_to_totals(synth, &train);
    if (++synth->transfers % TRAINS_EACH_REPORT == 0 && o->options.progress) {
        double share = (double)synth->run.batches_done / (double)(synth->run.batch_count + 1);
        o->options.progress(o->options.progress_context, o->bytes,
                            share > 0 ? (uint64_t)((double)o->bytes / share) : 0);
    }
    return o->put(o, &train, err);
}

static ft_status run(output *o, uint32_t detail, ft_error *err) {
    ft_synth *synth = o->synth;
    ft_run_clear(&synth->run);
    synth->spec.detail = detail;
    synth->totals = (ft_totals){.has_packets = true, .origin = FT_ORIGIN_GENERATED};
    synth->transfers = 0;
    FT_TRY(ft_run_open(&synth->run, &synth->spec, err));
    return ft_run_all(&synth->run, take, o, err);
}

/* Pause frames go to a switch, and sFlow comes from one. */
static bool is_transfer(const ft_wire_train *train) {
    return train->message.kind != FT_TRAIN_PAUSE && train->message.kind != FT_TRAIN_SFLOW;
}

static ft_status put_in_trace(output *o, const ft_wire_train *train, ft_error *err) {
    return !is_transfer(train) ? FT_OK : ft_trace_add(o->seen, &train->transfer, err);
}

static ft_status put_in_ftap(output *o, const ft_wire_train *train, ft_error *err) {
    if (!is_transfer(train)) return FT_OK;
    ft_transfer transfer = train->transfer;
    uint32_t *flow = slot_of(&o->flows, transfer.flow);
    if (!flow) return ft_out_of_memory(err);
    if (!*flow) *flow = ++o->flow_count;
    transfer.flow = *flow - 1;
    return ft_ftap_put(o->ftap, &transfer, err);
}

static ft_status write_ftap(output *o, ft_error *err) {
    o->put = put_in_ftap;
    FT_TRY(ft_ftap_begin(o->seen, &o->sink, &o->ftap, err));
    FT_TRY(run(o, o->synth->spec.detail, err));
    return ft_ftap_end(o->ftap, &o->synth->totals, err);
}

static ft_status put_in_table(output *o, const ft_wire_train *train, ft_error *err) {
    const ft_transfer *t = &train->transfer;
    if (t->payload_bytes == 0) return FT_OK;
    ft_put(o->table, "%" PRId64 ".%09" PRId64 ",%" PRId64 ".%09" PRId64 ",%s,%s,%" PRIu64 ",generated\n",
           t->start_ns / FT_NS_PER_S, t->start_ns % FT_NS_PER_S, t->end_ns / FT_NS_PER_S, t->end_ns % FT_NS_PER_S,
           ft_trace_host_name(o->seen, t->src), ft_trace_host_name(o->seen, t->dst), t->payload_bytes);
    return o->table->failure ? ft_writer_finish(o->table, err) : FT_OK;
}

static ft_status write_table(output *o, ft_error *err) {
    if (!(o->table = calloc(1, sizeof *o->table))) return ft_out_of_memory(err);
    o->table->sink = &o->sink;
    o->put = put_in_table;
    ft_put(o->table, FT_GENERATED_TABLE_HEADER);
    FT_TRY(run(o, o->synth->spec.detail, err));
    return ft_writer_finish(o->table, err);
}

static ft_status measure_pcap(output *o, const ft_wire_train *train, ft_error *err) {
    uint64_t limit = o->options.max_pcap_bytes ? o->options.max_pcap_bytes : DEFAULT_PCAP_BYTES;
    bool exact = o->synth->spec.detail == DETAIL_MESSAGE;
    o->bytes += exact ? ft_pcap_train_bytes(train)
                      : train->transfer.payload_bytes / train->transfer.largest_packet * FT_PCAP_LEAST_RECORD_BYTES;
    if (o->bytes <= limit) return FT_OK;
    return ft_fail(err, FT_ERR_LIMIT,
                   "the pcap would outgrow the limit of %s within %s of traffic; raise --max-size, "
                   "describe a smaller job, or write a .ftap",
                   ft_show_bytes((double)limit).text,
                   ft_show_seconds((double)(train->transfer.end_ns - EPOCH_NS) / FT_NS_PER_S).text);
}

static ft_status put_in_pcap(output *o, const ft_wire_train *train, ft_error *err) {
    return ft_pcap_put(o->pcap, train, err);
}

/* Two dry runs come first. One by collective gives a lower bound on the size at once, and one by message the size. */
static ft_status write_pcap(output *o, ft_error *err) {
    ft_synth_options options = o->options;
    o->options.progress = NULL;
    o->put = measure_pcap;
    for (uint32_t detail = DETAIL_COLLECTIVE; detail <= DETAIL_MESSAGE; detail++) {
        o->bytes = FT_PCAP_HEADER_BYTES;
        FT_TRY(run(o, detail, err));
    }
    o->options = options;
    o->bytes = 0;
    o->put = put_in_pcap;
    FT_TRY(ft_pcap_begin(o->seen, o->synth->spec.transport == TRANSPORT_INFINIBAND, &o->sink, &o->pcap, err));
    FT_TRY(run(o, DETAIL_MESSAGE, err));
    return ft_pcap_end(o->pcap, err);
}

static ft_status begin(output *o, ft_error *err) {
    ft_synth *synth = o->synth;
    ft_run_clear(&synth->run);
    ft_spec_clear(&synth->spec);
    FT_TRY(ft_spec_read(synth->description, &synth->spec, err));
    if (!(o->seen = ft_trace_new())) return ft_out_of_memory(err);
    o->seen->totals.origin = FT_ORIGIN_GENERATED;
    return FT_OK;
}

static ft_status end(output *o, ft_status status) {
    ft_ftap_writer_free(o->ftap);
    ft_pcap_writer_free(o->pcap);
    ft_trace_free(o->seen);
    free(o->table);
    free(o->hosts.slots);
    free(o->flows.slots);
    o->synth->succeeded = status == FT_OK;
    return status;
}

ft_status ft_synth_write(ft_synth *synth, ft_synth_format format, const ft_synth_options *options, const ft_sink *sink,
                         ft_error *err) {
    static ft_status (*const WRITERS[])(output *, ft_error *) = {
        [FT_SYNTH_FTAP] = write_ftap, [FT_SYNTH_TABLE] = write_table, [FT_SYNTH_PCAP] = write_pcap};
    if ((size_t)format >= FT_COUNT(WRITERS)) return ft_fail(err, FT_ERR_ARGUMENT, "format %d is unknown", (int)format);
    output o = {synth, .target = sink, .sink = {count_and_write, &o}};
    FT_TRY(ft_load_options(options, &o.options, sizeof o.options, err));
    ft_status status = begin(&o, err);
    return end(&o, status == FT_OK ? WRITERS[format](&o, err) : status);
}

static ft_status fill_trace(output *o, ft_trace **trace, ft_error *err) {
    FT_TRY(begin(o, err));
    FT_TRY(run(o, o->synth->spec.detail, err));
    o->seen->totals = o->synth->totals;
    FT_TRY(ft_trace_finish(o->seen, err));
    *trace = o->seen;
    o->seen = NULL;
    return FT_OK;
}

ft_status ft_synth_trace(ft_synth *synth, ft_trace **trace, ft_error *err) {
    output o = {synth, .put = put_in_trace};
    *trace = NULL;
    return end(&o, fill_trace(&o, trace, err));
}
