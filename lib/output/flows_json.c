/* The `flows` report as JSON. Jansson's constructors pass NULL on, so running out of memory shows once, at the top. */
#include "base/json.h"
#include "base/stats.h"
#include "output/capture.h"
#include "output/flows.h"
#include "output/ports.h"

static json_t *count_json(uint64_t packets, uint64_t bytes) {
    return json_pack("{so so}", "packets", ft_json_count(packets), "bytes", ft_json_count(bytes));
}

static json_t *counts_json(const ft_term *terms, const ft_count *counts, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        object = ft_json_with(object, terms[i].key, count_json(counts[i].packets, counts[i].bytes));
    return object;
}

static json_t *numbers_json(const ft_term *terms, const uint64_t *numbers, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) object = ft_json_with(object, terms[i].key, ft_json_count(numbers[i]));
    return object;
}

static json_t *unknown_json(const ft_tally *t) {
    json_t *list = json_array();
    for (const ft_unknown_kind *k = t->unknown; k < t->unknown + FT_MAX_UNKNOWN_KINDS && k->packets; k++)
        list = ft_json_append(list, json_pack("{ss si so}", "fate", FT_FATE_TERMS[k->fate].key, "code", k->code,
                                              "packets", ft_json_count(k->packets)));
    return list;
}

static json_t *quality_json(const ft_input *input) {
    ft_measure measures[FT_MEASURE_COUNT];
    ft_measure_quality(input, measures);
    json_t *object = json_object();
    for (const ft_measure *m = measures; m < measures + FT_MEASURE_COUNT; m++)
        object = ft_json_with(object, m->term.key,
                              !m->known      ? json_null()
                              : m->has_bytes ? count_json(m->count, m->bytes)
                                             : ft_json_count(m->count));
    return ft_json_with(object, "reason",
                        json_string("a count is null when the capture does not record it, or no packet could show it"));
}

static json_t *packets_json(const ft_flows_report *r) {
    const ft_tally *t = r->tally;
    if (!ft_has_tally(r->input)) return json_null();
    return json_pack("{so so so so so}", "fates", counts_json(FT_FATE_TERMS, t->fates, FT_FATE_COUNT), "protocols",
                     counts_json(FT_PROTOCOL_TERMS, t->protocols, FT_PROTOCOL_COUNT), "rdma",
                     numbers_json(FT_RDMA_TERMS, t->rdma_ops, FT_RDMA_OP_COUNT), "tunnels",
                     numbers_json(FT_TUNNEL_TERMS, t->tunnels, FT_TUNNEL_COUNT), "unknown", unknown_json(t));
}

json_t *ft_remarks_json(const ft_remarks *remarks) {
    json_t *list = json_array();
    for (size_t i = 0; ft_remark_at(remarks, i); i++)
        list = ft_json_append(list, ft_json_text(ft_remark_at(remarks, i)));
    return list;
}

/* Remarks quote the names of files and hosts, so an anonymised report only counts them. */
static json_t *remarks_unless(bool hidden, const ft_remarks *remarks) {
    if (!hidden) return ft_remarks_json(remarks);
    json_t *list = json_array();
    for (size_t i = 0; ft_remark_at(remarks, i); i++) list = ft_json_append(list, json_string(FT_WITHHELD));
    return list;
}

static json_t *clocks_json(const ft_input *input, bool hidden) {
    json_t *clocks = json_array();
    for (size_t i = 0; i < input->clock_count; i++) {
        const ft_clock_offset *c = &input->clocks[i];
        clocks = ft_json_append(
            clocks, json_pack("{so so sf so so so}", "file", ft_json_text(hidden ? NULL : c->path), "reference",
                              ft_json_text(hidden ? NULL : c->reference), "offset_s", ft_seconds_of(c->offset_ns),
                              "drift_ppm", ft_json_rounded(c->drift * 1e6), "drift_error_ppm",
                              ft_json_rounded(c->drift_error * 1e6), "matches", ft_json_count(c->shared_packets)));
    }
    return clocks;
}

static json_t *set_backs_json(const ft_input *input, bool hidden) {
    json_t *set_backs = json_array();
    for (size_t i = 0; i < input->set_back_count; i++) {
        const ft_set_back *s = &input->set_backs[i].step;
        set_backs = ft_json_append(
            set_backs, json_pack("{so sf sf sf sf}", "file", ft_json_text(hidden ? NULL : input->set_backs[i].path),
                                 "time_unix_s", ft_seconds_of(s->time_ns), "by_s", ft_seconds_of(s->step_ns),
                                 "by_low_s", ft_seconds_of(s->least_ns), "by_high_s", ft_seconds_of(s->most_ns)));
    }
    return set_backs;
}

static json_t *inputs_json(const ft_input *input) {
    const bool hidden = input->reduced.key.id;
    return json_pack("{so so so so so so so so}", "captures", ft_json_count(input->captures), "tables",
                     ft_json_count(input->tables), "traces", ft_json_count(input->traces), "taps",
                     ft_json_count(input->taps), "clocks", clocks_json(input, hidden), "set_backs",
                     set_backs_json(input, hidden), "damage", remarks_unless(hidden, &input->damage), "notes",
                     remarks_unless(hidden, &input->notes));
}

static json_t *with_amounts(json_t *object, const ft_volume *v) {
    object = ft_json_with(object, "packets", v->packets || !v->wire_bytes ? ft_json_count(v->packets) : json_null());
    object = ft_json_with(object, "wire_bytes", ft_json_count(v->wire_bytes));
    object = ft_json_with(object, "payload_bytes", ft_json_count(v->payload_bytes));
    if (v->samples == 0) return object;
    object = ft_json_with(object, "samples", ft_json_count(v->samples));
    return ft_json_with(object, "sampling_error", json_real(ft_sampling_error(v->samples)));
}

static json_t *volume_json(const ft_flows_report *r, const ft_volume *v) {
    return with_amounts(json_pack("{so so sf sf}", "src", ft_json_text(v->src), "dst", ft_json_text(v->dst), "start_s",
                                  ft_seconds_in(r, v->start_ns), "end_s", ft_seconds_in(r, v->end_ns)),
                        v);
}

static json_t *with_number(json_t *object, const char *key, int64_t number) {
    return number < 0 ? object : ft_json_with(object, key, json_integer(number));
}

static json_t *flow_json(const ft_flows_report *r, size_t index) {
    ft_flow_row row;
    ft_describe_flow(r, index, &row);
    json_t *flow = ft_json_with(volume_json(r, &row.volume), "protocol", ft_json_text(row.protocol.key));
    if (!row.protocol.key) return flow;
    flow = ft_json_with(flow, "src_address", ft_json_text(row.src_address));
    flow = ft_json_with(flow, "dst_address", ft_json_text(row.dst_address));
    flow = with_number(with_number(flow, "src_port", row.src_port), "dst_port", row.dst_port);
    flow = with_number(with_number(flow, "queue_pair", row.queue_pair), "spi", row.spi);
    flow = ft_json_with(flow, "label", ft_json_text(row.labels.own));
    flow = ft_json_with(flow, "label_evidence", ft_json_text(row.labels.evidence));
    flow = ft_json_with(flow, "ndpi", ft_json_text(row.labels.application));
    flow = ft_json_with(flow, "ndpi_guessed", row.labels.application ? json_boolean(row.labels.guessed) : json_null());
    return ft_json_with(flow, "one_sided", json_boolean(row.one_sided));
}

json_t *ft_flows_json(const ft_flows_report *r) {
    const ft_input *input = r->input;
    json_t *matrix = json_array(), *flows = json_array(), *advice = json_array();
    for (size_t i = 0; i < r->pairs_listed; i++) matrix = ft_json_append(matrix, volume_json(r, &r->pairs[i]));
    for (size_t i = 0; i < r->flows_listed; i++) flows = ft_json_append(flows, flow_json(r, i));
    ft_advice all;
    for (size_t i = 0, count = ft_advise(input, &all); i < count; i++)
        advice = ft_json_append(advice, json_string(all.sentences[i]));
    json_t *traffic = json_pack("{so so}", "pairs", ft_json_count(r->pair_count), "flows",
                                ft_json_count(ft_max(r->tally->flows + input->declared_count, r->flow_count)));
    json_t *report =
        json_pack("{si so so so so so ss* so so so}", "schema", 1, "capture", ft_capture_json(input->trace), "inputs",
                  inputs_json(input), "traffic", with_amounts(traffic, &r->total), "packets", packets_json(r),
                  "quality", ft_has_tally(input) ? quality_json(input) : json_null(), "reason",
                  ft_has_tally(input) ? NULL : "packets and quality need a capture", "matrix", matrix, "flows", flows,
                  "advice", advice);
    return input->trace->ports.count ? ft_json_with(report, "ports", ft_ports_json(input->trace, r->ports_listed))
                                     : report;
}
