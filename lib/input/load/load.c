/* Looks at each file to learn what it is. Tables and traces are read at once; captures wait to be merged by time. */
#include "input/load/loader.h"

#include "base/memory.h"
#include "input/flow/endpoints.h"
#include "input/inventory/inventory.h"
#include "input/pcap/filter.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { SNIFF_BYTES = 264 };

/* Says what a file is, and how to convert it, for a format that fabtap does not read. */
static const char *describe_unknown_format(const ft_stream *stream) {
    static const struct {
        size_t offset;
        const char *magic, *verdict;
    } KNOWN[] = {
        {0,
         "\xFD"
         "7zXZ",
         "is compressed with xz; pipe it through xzcat and read -"},
        {0, "BZh", "is compressed with bzip2; pipe it through bzcat and read -"},
        {0, "\x04\x22\x4D\x18", "is compressed with lz4; pipe it through lz4cat and read -"},
        {0, "\x1F\x8B\x08", "is compressed twice; pipe it through zstdcat and read -"},
        {0, "\x28\xB5\x2F\xFD", "is compressed twice; pipe it through zstdcat and read -"},
        {0, "PK\x03\x04", "is a zip archive or a workbook; unpack it, or save the sheet as CSV"},
        {257, "ustar", "is a tar archive; unpack it and give the directory"},
        {0, "\x0C\xA5", "is a file of nfcapd; convert it with: " FT_NFDUMP_COMMAND("-r FILE")},
        {0, "snoop", "is a snoop capture; convert it with editcap"},
        {0, "GMBU", "is a Network Monitor capture; convert it with editcap"},
    };
    if (stream->left == 0) return "is empty";
    for (size_t i = 0; i < FT_COUNT(KNOWN); i++) {
        const size_t length = strlen(KNOWN[i].magic), offset = KNOWN[i].offset;
        if (stream->left >= offset + length && memcmp(stream->at + offset, KNOWN[i].magic, length) == 0)
            return KNOWN[i].verdict;
    }
    return "is not a pcap, a pcapng, a .ftap, Prometheus's JSON, or a table with a header such as "
           "start_s,end_s,src,dst,bytes";
}

static ft_status read_other(ft_loader *l, ft_source *source, ft_error *err) {
    ft_stream *stream = &source->file->stream;
    ft_stream_fill(stream, SNIFF_BYTES);
    if (ft_ftap_sniff(stream->at, stream->left)) return ft_load_trace(l, source, err);
    const char *verdict = describe_unknown_format(stream);
    bool is_table;
    FT_TRY(ft_exports_read(&l->exports, stream, source->named, &is_table, err));
    l->input->tables += is_table;
    if (is_table) return FT_OK;
    if (stream->failure.code != FT_OK) /* in a directory that is damage, and the other files are still read */
        return source->named ? ft_fail(err, stream->failure.code, "%s", stream->failure.message) : FT_OK;
    if (source->named) return ft_fail(err, FT_ERR_FORMAT, "%.300s %s", stream->name, verdict);
    ft_remark(&l->input->notes, "skipped %.300s, which %s", stream->name, verdict);
    return FT_OK;
}

static ft_status look_at(ft_loader *l, ft_source *source, ft_error *err) {
    source->keeps_times = l->options.keep_clocks;
    const ft_status opened = ft_source_open(source, err);
    if (opened == FT_ERR_IO && !source->named) return ft_source_finish(l, source, err);
    if (opened != FT_OK) return opened;
    if (!source->is_capture) {
        FT_TRY(read_other(l, source, err));
        return ft_source_finish(l, source, err);
    }
    l->input->captures++;
    l->input->trace->totals.has_packets = true;
    if (source->file->count == 0) {
        source->is_capture = false;
        return ft_source_finish(l, source, err);
    }
    if (source->file->stream.regular && l->source_count > 1) ft_source_close(source);
    return FT_OK;
}

static ft_status take_from_table(void *loader, const ft_transfer *transfer, ft_error *err) {
    ft_loader *l = loader;
    return ft_intake_take(l, l->input->trace, transfer, 1, err);
}

ft_status ft_prepare_input(ft_loader *l, ft_error *err) {
    enum { SMALLEST_MTU = 256, LARGEST_MTU = 65535 };
    const ft_input_options *o = &l->options;
    if (o->mtu && (o->mtu < SMALLEST_MTU || o->mtu > LARGEST_MTU))
        return ft_fail(err, FT_ERR_ARGUMENT, "an MTU of %u is not between 256 and 65535", o->mtu);
    FT_TRY(ft_parse_span(l, 0, err));
    l->limit_bytes = ft_memory_limit(o->max_memory_bytes);
    FT_TRY(ft_check_memory(l->limit_bytes, 1, "reading any input", NULL, err));
    if (o->label_flows) FT_TRY(ft_dpi_declared_licence(&(ft_dpi_licence){0}, err));
    if (o->filter) FT_TRY(ft_filter_new(o->filter, &l->filter, err));
    ft_input *input = l->input;
    input->hosts.trace = input->trace = ft_trace_new();
    input->meter = input->trace ? ft_meter_new(&input->hosts, o->mtu, o->label_flows) : NULL;
    if (!input->meter) return ft_out_of_memory(err);
    input->meter->one_tenant = o->one_tenant;
    FT_TRY(ft_parse_udp_ports(o->udp_ports, &input->meter->ports, err));
    input->meter->folder.max_rows = ft_max_transfers(l);
    input->meter->observer = l->observer;
    if (o->keep_facts) {
        input->gatherer = ft_gatherer_new();
        input->facts = ft_facts_new(&input->hosts);
        if (!input->gatherer || !input->facts) return ft_out_of_memory(err);
        input->meter->observer = ft_gatherer_observer(input->gatherer);
    }
    input->counters = (ft_counters){
        .hosts = &input->hosts, .notes = &input->notes, .cumulative = o->cumulative, .increments = o->increments};
    l->exports = (ft_exports){.hosts = &input->hosts,
                              .notes = &input->notes,
                              .counters = &input->counters,
                              .flow_ids = &input->meter->flow_ids,
                              .sample_interval_ns = ft_ns_of(o->sample_interval_s)};
    if (o->columns) FT_TRY(ft_exports_rename(&l->exports, o->columns, err));
    return o->hosts_path ? ft_read_inventory(&input->hosts, o->hosts_path, &input->notes, err) : FT_OK;
}

/* Sums the flows of tables. Call it before the captures are read, since the meter lists their flows. */
static ft_status sum_declared_flows(ft_input *input, ft_error *err) {
    const ft_trace *trace = input->trace;
    const size_t flows = input->meter->flow_ids;
    ft_volume *sums = input->declared = calloc(flows + 1, sizeof *sums);
    if (!sums) return ft_out_of_memory(err);
    for (size_t i = 0; i < trace->count; i++)
        ft_volume_add(&sums[trace->transfers[i].flow], trace, &trace->transfers[i]);
    for (size_t i = 0; i < flows; i++)
        if (sums[i].src) sums[input->declared_count++] = sums[i];
    return FT_OK;
}

/* Notes a hosts file that names no host. Call it before anonymising. A .ftap that was reduced with the same hosts file
 * already has the names, and counts as named. */
static void note_unused_names(const ft_loader *l) {
    ft_input *input = l->input;
    const ft_parts *parts = &input->reduced.parts;
    if (input->hosts.given_count == 0 || input->hosts.renamed) return;
    size_t hosts = input->trace->host_count;
    for (size_t i = 0; i < parts->count; i++) {
        if (ft_hosts_named_in(&input->hosts, parts->at[i]->trace)) return;
        hosts += parts->at[i]->trace->host_count;
    }
    const bool one_file = l->source_count == 1 && strcmp(l->sources[0].path, "-") != 0;
    if (hosts) ft_note_unused_hosts_file(&input->notes, l->options.hosts_path, one_file ? l->sources[0].path : NULL);
}

static ft_status load(ft_loader *l, const char *const *paths, size_t path_count, ft_error *err) {
    ft_input *input = l->input;
    FT_TRY(ft_prepare_input(l, err));
    FT_TRY(ft_find_sources(l, paths, path_count, err));
    input->counters.outlet = (ft_transfer_outlet){take_from_table, l};
    for (size_t i = 0; i < l->source_count; i++) FT_TRY(look_at(l, &l->sources[i], err));
    if (input->captures + input->tables + input->traces == 0 && !l->lenient)
        return ft_fail(err, FT_ERR_FORMAT, "%.200s holds no capture, table or .ftap%s%.250s", paths[0],
                       input->damage.count ? ": " : "", input->damage.text[0]);
    if (l->filter && input->tables + input->traces > 0)
        return ft_fail(err, FT_ERR_ARGUMENT, "a filter selects packets, and a table or a .ftap has none");
    FT_TRY(ft_exports_finish(&l->exports, err));
    FT_TRY(ft_counters_finish_pairs(&input->counters, err));
    FT_TRY(ft_intake_finish(l, err));
    FT_TRY(ft_expect_parts(l, err));
    if (!l->options.keep_clocks) FT_TRY(ft_align_clocks(l, err));
    FT_TRY(ft_select_span(l, err));
    FT_TRY(sum_declared_flows(input, err));
    input->trace->compact = l->options.outline_only && input->tables == 0 && !input->meter->keeps_merge_log;
    input->meter->folder.max_rows = ft_max_transfers(l);
    input->meter->counter_hook = ft_sflow_counters_hook(&l->sflow_counters);
    FT_TRY(ft_read_captures(l, err));
    input->meter->counter_hook = (ft_counter_hook){0}; /* the meter outlives the loader */
    if (!l->options.keep_clocks) FT_TRY(ft_review_clocks(l, err));
    if (l->reads_again) return FT_OK;
    FT_TRY(ft_name_tenants(input->meter, &input->notes, err));
    ft_meter_finish(input->meter);
    if (input->facts && !ft_gatherer_hand_over(input->gatherer, input->facts)) return ft_out_of_memory(err);
    FT_TRY(ft_use_sflow_counters(l, err));
    if (l->reducing && input->counters.port_count)
        return ft_fail(err, FT_ERR_FORMAT,
                       "a .ftap holds transfers between hosts, not the counters of ports; keep the export, which "
                       "analyze reads as it is or compressed");
    if (!input->counters.port_count) note_unused_names(l);
    ft_note_stored_set_backs(l);
    ft_note_lost_pauses(l);
    const size_t hidden_names = input->reduced.key.id ? ft_count_named_hosts(input->trace) : 0;
    FT_TRY(ft_combine_parts(l, err));
    FT_TRY(ft_intake_check_window(l, err));
    if (l->intake.missed_span) return FT_OK;
    FT_TRY(ft_check_flow_exports(l, err));
    FT_TRY(ft_counters_finish_ports(&input->counters, l->from_ns, l->to_ns, &input->reduced.key, err));
    ft_counters_clear(&input->counters);
    input->trace->missed_bytes = input->meter->tally.losses.missed.bytes;
    FT_TRY(ft_hosts_count_nics(&input->hosts, &input->reduced.key, hidden_names, input->trace, err));
    if (l->options.hosts_path)
        FT_TRY(ft_attach_inventory(&input->hosts, &input->reduced.key, l->options.hosts_path, &input->notes, err));
    FT_TRY(ft_finish_within_memory(l, err));
    return ft_load_excerpt(l, paths, path_count, err);
}

ft_status ft_load(const char *const *paths, size_t path_count, const ft_input_options *options, ft_input **input,
                  ft_error *err) {
    return ft_load_with((ft_loader){0}, paths, path_count, options, input, err);
}

static ft_status load_once(ft_loader *l, const char *const *paths, size_t path_count, ft_input **input, ft_error *err) {
    l->input = calloc(1, sizeof *l->input);
    const ft_status status = l->input ? load(l, paths, path_count, err) : ft_out_of_memory(err);
    for (size_t i = 0; i < l->source_count; i++) ft_source_free(&l->sources[i]);
    free(l->sources);
    ft_exports_clear(&l->exports);
    ft_filter_free(l->filter);
    ft_sflow_counters_clear(&l->sflow_counters);
    ft_intake_clear(&l->intake);
    if (status == FT_OK && !l->reads_again && !l->intake.missed_span)
        *input = l->input;
    else
        ft_input_free(l->input);
    return status;
}

ft_status ft_load_with(ft_loader l, const char *const *paths, size_t path_count, const ft_input_options *options,
                       ft_input **input, ft_error *err) {
    *input = NULL;
    l.to_ns = INT64_MAX;
    FT_TRY(ft_load_options(options, &l.options, sizeof l.options, err));
    if (path_count == 0) return ft_fail(err, FT_ERR_ARGUMENT, "no input was given");
    while (!*input) {
        ft_loader once = l;
        FT_TRY(load_once(&once, paths, path_count, input, err));
        l.compares_all |= once.reads_again;
        if (!once.intake.missed_span) continue;
        l.intake.window = l.intake.has_window ? (ft_time_window){0, INT64_MAX} : once.intake.window;
        l.intake.has_window = true;
    }
    return FT_OK;
}
