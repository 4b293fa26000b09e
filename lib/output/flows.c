/* Ranks an input's flows and host pairs, for each form of the report. */
#include "output/flows.h"

#include "base/array.h"
#include "input/flow/describe.h"

#include <math.h>
#include <stdlib.h>

#define AS_TERM(constant, key, words) {key, words},
const ft_term FT_FATE_TERMS[] = {FT_FATES(AS_TERM)}, FT_PROTOCOL_TERMS[] = {FT_PROTOCOLS(AS_TERM)},
              FT_TUNNEL_TERMS[] = {FT_TUNNELS(AS_TERM)}, FT_RDMA_TERMS[] = {FT_RDMA_OPS(AS_TERM)};

double ft_sampling_error(uint64_t samples) { return 1.96 / sqrt((double)samples); }

static int heaviest_pair_first(const void *left, const void *right) {
    const ft_volume *a = left, *b = right;
    if (a->wire_bytes != b->wire_bytes) return a->wire_bytes > b->wire_bytes ? -1 : 1;
    if (a->start_ns != b->start_ns) return a->start_ns < b->start_ns ? -1 : 1;
    return a->src != b->src ? strverscmp(a->src, b->src) : strverscmp(a->dst, b->dst);
}

static int heaviest_flow_first(const void *left, const void *right) {
    const ft_flow_ref *a = left, *b = right;
    const uint64_t a_bytes = a->flow ? a->flow->wire_bytes : a->volume->wire_bytes;
    const uint64_t b_bytes = b->flow ? b->flow->wire_bytes : b->volume->wire_bytes;
    if (a_bytes != b_bytes) return a_bytes > b_bytes ? -1 : 1;
    const int64_t a_ns = a->flow ? a->flow->first_ns : a->volume->start_ns;
    const int64_t b_ns = b->flow ? b->flow->first_ns : b->volume->start_ns;
    if (a_ns != b_ns) return a_ns < b_ns ? -1 : 1;
    if (a->flow && b->flow) return memcmp(&a->flow->key, &b->flow->key, sizeof a->flow->key);
    if (a->flow || b->flow) return a->flow ? -1 : 1;
    const int order = heaviest_pair_first(a->volume, b->volume);
    return order ? order : (a->volume > b->volume) - (a->volume < b->volume);
}

static bool rank_pairs(ft_flows_report *r) {
    const ft_trace *trace = r->input->trace;
    const ft_transfer *transfers = ft_trace_transfers(trace);
    ft_map by_hosts = {0};
    size_t capacity = 0, done = 0;
    for (const size_t count = ft_trace_count(trace); done < count; done++) {
        const ft_transfer *t = &transfers[done];
        const uint32_t pair = ft_map_intern(&by_hosts, ft_pair_key(t->src, t->dst), (uint32_t)r->pair_count);
        if (pair == FT_NONE || !FT_RESERVE(r->pairs, capacity, r->pair_count + 1)) break;
        if (pair == r->pair_count) r->pairs[r->pair_count++] = (ft_volume){0};
        ft_volume_add(&r->pairs[pair], trace, t);
        ft_volume_add(&r->total, trace, t);
    }
    ft_map_clear(&by_hosts);
    if (r->pair_count) qsort(r->pairs, r->pair_count, sizeof *r->pairs, heaviest_pair_first);
    return done == ft_trace_count(trace);
}

static bool list_merged_flows(ft_flows_report *r) {
    const ft_trace *trace = r->input->trace;
    const size_t count = r->input->reduced.merged.flow_count;
    r->merged = calloc(count + 1, sizeof *r->merged);
    r->flows = calloc(count + 1, sizeof *r->flows);
    if (!r->merged || !r->flows) return false;
    for (size_t i = 0; i < trace->count; i++)
        ft_volume_add(&r->merged[trace->transfers[i].flow], trace, &trace->transfers[i]);
    for (size_t i = 0; i < count; i++) r->flows[r->flow_count++].volume = &r->merged[i];
    return true;
}

static bool list_read_flows(ft_flows_report *r) {
    const ft_input *input = r->input;
    const ft_flow_table *table = &input->meter->table;
    r->flows = calloc(table->count + input->declared_count + 1, sizeof *r->flows);
    if (!r->flows) return false;
    for (size_t i = 0; i < table->count; i++) r->flows[r->flow_count++].flow = &table->flows[i];
    for (size_t i = 0; i < input->declared_count; i++) r->flows[r->flow_count++].volume = &input->declared[i];
    return true;
}

static bool rank_flows(ft_flows_report *r) {
    if (!(r->input->reduced.merged.flows ? list_merged_flows(r) : list_read_flows(r))) return false;
    qsort(r->flows, r->flow_count, sizeof *r->flows, heaviest_flow_first);
    return true;
}

static void describe_channel(ft_protocol protocol, uint32_t channel, ft_flow_row *row) {
    if (ft_is_rdma(protocol)) {
        row->queue_pair = channel;
    } else if (protocol == FT_PROTOCOL_ESP || protocol == FT_PROTOCOL_PSP) {
        row->spi = channel;
    } else if (channel && protocol != FT_PROTOCOL_UET && protocol != FT_PROTOCOL_UET_TSS) {
        row->src_port = channel >> 16;
        row->dst_port = channel & 0xFFFF;
    }
}

static void describe_merged_flow(const ft_merged_flow *flow, ft_flow_row *row) {
    const ft_part *part = flow->part;
    const ft_part_flow *facts = flow->description;
    if (!facts) return;
    const char *name = ft_part_word(part, facts->protocol);
    const ft_protocol protocol = ft_protocol_named(name);
    row->protocol = protocol < FT_PROTOCOL_COUNT ? FT_PROTOCOL_TERMS[protocol] : (ft_term){name, name};
    row->src_address = ft_part_word(part, facts->src_address);
    row->dst_address = ft_part_word(part, facts->dst_address);
    row->labels = (ft_labels){ft_part_word(part, facts->label), ft_part_word(part, facts->evidence),
                              ft_part_word(part, facts->application), facts->flags & FT_FLOW_GUESSED};
    row->one_sided = flow->one_sided;
    if (!part->key_id && protocol < FT_PROTOCOL_COUNT) describe_channel(protocol, (uint32_t)facts->channel, row);
}

void ft_describe_flow(const ft_flows_report *r, size_t index, ft_flow_row *row) {
    *row = (ft_flow_row){.src_port = -1, .dst_port = -1, .queue_pair = -1, .spi = -1};
    const ft_flow *flow = r->flows[index].flow;
    if (!flow) {
        row->volume = *r->flows[index].volume;
        if (r->merged) describe_merged_flow(&r->input->reduced.merged.flows[r->flows[index].volume - r->merged], row);
        return;
    }
    const ft_meter *meter = r->input->meter;
    row->address_text[0] = ft_hosts_address(meter->hosts, flow->key.family, flow->key.src, flow->src_tenant);
    row->address_text[1] = ft_hosts_address(meter->hosts, flow->key.family, flow->key.dst, flow->dst_tenant);
    row->src_address = row->address_text[0].text;
    row->dst_address = row->address_text[1].text;
    row->volume = (ft_volume){.src = ft_hosts_name_of(meter->hosts, row->src_address),
                              .dst = ft_hosts_name_of(meter->hosts, row->dst_address),
                              .start_ns = flow->first_ns,
                              .end_ns = flow->last_ns,
                              .packets = flow->packets,
                              .wire_bytes = flow->wire_bytes,
                              .payload_bytes = flow->payload_bytes,
                              .samples = flow->samples};
    row->protocol = FT_PROTOCOL_TERMS[flow->key.protocol];
    row->labels = ft_labels_of(&meter->labeller, &meter->table, flow);
    row->one_sided = flow->one_sided;
    describe_channel(flow->key.protocol, flow->key.channel, row);
}

static ft_status write_report(ft_flows_report *r, ft_flows_options options, const ft_sink *sink, ft_error *err) {
    if (!rank_pairs(r) || !rank_flows(r)) return ft_out_of_memory(err);
    const size_t usual = options.format == FT_FLOWS_TEXT ? 10 : options.format == FT_FLOWS_JSON ? 1000 : SIZE_MAX;
    const size_t top = options.top ? options.top : usual;
    r->ports_listed = top;
    r->pairs_listed = r->pair_count < top ? r->pair_count : top;
    r->flows_listed = r->flow_count < top ? r->flow_count : top;
    ft_writer w = {.sink = sink};
    switch (options.format) {
    case FT_FLOWS_TEXT: ft_put_flows_text(&w, r); break;
    case FT_FLOWS_JSON: ft_put_json(&w, ft_flows_json(r)); break;
    case FT_FLOWS_CSV: ft_put_flows_csv(&w, r); break;
    case FT_FLOWS_MATRIX_CSV: ft_put_matrix_csv(&w, r); break;
    default: return ft_fail(err, FT_ERR_ARGUMENT, "format %u is unknown", options.format);
    }
    return ft_writer_finish(&w, err);
}

ft_status ft_flows_write(const ft_input *input, const ft_flows_options *options, const ft_sink *sink, ft_error *err) {
    ft_flows_options loaded;
    FT_TRY(ft_load_options(options, &loaded, sizeof loaded, err));
    if (input->trace->compact) return ft_fail(err, FT_ERR_ARGUMENT, "flows need an input without outline_only");
    if (loaded.format == FT_FLOWS_CSV || loaded.format == FT_FLOWS_MATRIX_CSV)
        FT_TRY(ft_trace_require_peers(input->trace, "a table of flows or pairs", err));
    ft_flows_report r = {.input = input, .tally = &input->meter->tally};
    const ft_status status = write_report(&r, loaded, sink, err);
    free(r.pairs);
    free(r.merged);
    free(r.flows);
    return status;
}
