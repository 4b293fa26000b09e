/* The `flows` report for a terminal. */
#include "output/flows.h"

#include "base/units.h"
#include "output/capture.h"
#include "output/ports.h"

#include <stdio.h>

enum { GRID_HOSTS = 8, WIDEST_NAME = 46, CELL = 9 };

static void put_count(ft_writer *w, uint64_t count, const uint64_t *bytes, const char *words) {
    ft_put(w, "  %13s  %9s  %s", ft_show_count(count).text, bytes ? ft_show_bytes((double)*bytes).text : "", words);
}

static void put_fates(ft_writer *w, const ft_tally *t) {
    ft_put(w, "\nEvery packet\n");
    for (ft_fate fate = 0; fate < FT_FATE_COUNT; fate++) {
        if (t->fates[fate].packets == 0) continue;
        put_count(w, t->fates[fate].packets, &t->fates[fate].bytes, FT_FATE_TERMS[fate].words);
        ft_put_unknown_kinds(w, t, fate);
        ft_put(w, "\n");
    }
}

static void put_list(ft_writer *w, const char *title, const ft_term *terms, const uint64_t *counts, size_t count) {
    const char *separator = title;
    for (size_t i = 0; i < count; i++) {
        if (counts[i] == 0) continue;
        ft_put(w, "%s%s %s", separator, terms[i].words, ft_show_count(counts[i]).text);
        separator = ", ";
    }
    if (separator != title) ft_put(w, "\n");
}

static void put_protocols(ft_writer *w, const ft_tally *t) {
    if (t->fates[FT_FATE_FLOW].packets + t->fates[FT_FATE_SAME_HOST].packets == 0) return;
    ft_put(w, "\nProtocols\n");
    for (int i = 0; i < FT_PROTOCOL_COUNT; i++) {
        if (t->protocols[i].packets == 0) continue;
        put_count(w, t->protocols[i].packets, &t->protocols[i].bytes, FT_PROTOCOL_TERMS[i].words);
        ft_put(w, "\n");
    }
    put_list(w, "  RDMA: ", FT_RDMA_TERMS, t->rdma_ops, FT_RDMA_OP_COUNT);
    put_list(w, "  Unwrapped: ", FT_TUNNEL_TERMS, t->tunnels, FT_TUNNEL_COUNT);
}

static void put_quality(ft_writer *w, const ft_input *input) {
    ft_measure measures[FT_MEASURE_COUNT];
    ft_measure_quality(input, measures);
    ft_put(w, "\nQuality\n");
    bool clean = true;
    for (const ft_measure *m = measures; m < measures + FT_MEASURE_COUNT; m++) {
        if (m->count == 0) continue;
        put_count(w, m->count, m->has_bytes ? &m->bytes : NULL, m->term.words);
        ft_put(w, "\n");
        clean = false;
    }
    const ft_tally *t = &input->meter->tally;
    const uint64_t packets = t->fates[FT_FATE_FLOW].packets + t->fates[FT_FATE_SAME_HOST].packets;
    const uint64_t judged = ft_packets_that_show_retries(t);
    if (clean && judged)
        ft_put(w, "  No sign of duplicates, gaps, retransmissions or one-sided flows%s.\n",
               judged < packets ? ", where they could show" : "");
    if (!judged)
        ft_put(w, "  No packet has numbers that would show a retransmission.\n");
    else if (judged < packets) {
        put_count(w, packets - judged, NULL, "have no numbers that would show a retransmission");
        ft_put(w, "\n");
    }
}

static int discard(void *context, const void *bytes, size_t count) {
    (void)context, (void)bytes, (void)count;
    return 0;
}

static int width_of(const char *text) {
    ft_writer nowhere = {.sink = &(ft_sink){discard, NULL}};
    return (int)ft_put_text(&nowhere, text);
}

static int widen(int width, const char *text) {
    const int needed = width_of(text);
    return needed > width && needed <= WIDEST_NAME ? needed : width;
}

/* Two spaces, then the text, padded on the right or, for a negative width, on the left. */
static void put_cell(ft_writer *w, const char *text, int width) {
    const int padding = (width < 0 ? -width : width) - width_of(text);
    ft_put(w, "  %*s", width < 0 && padding > 0 ? padding : 0, "");
    ft_put_text(w, text);
    ft_put(w, "%*s", width > 0 && padding > 0 ? padding : 0, "");
}

static ft_shown show_pair(const ft_flows_report *r, const char *src, const char *dst) {
    for (size_t i = 0; i < r->pair_count; i++)
        if (r->pairs[i].src == src && r->pairs[i].dst == dst) return ft_show_bytes((double)r->pairs[i].payload_bytes);
    return (ft_shown){"-"};
}

/* Returns false if the matrix would be too wide for a terminal. */
static bool put_grid(ft_writer *w, const ft_flows_report *r) {
    enum { WIDEST_GRID = 120 };
    const ft_trace *trace = r->input->trace;
    const uint32_t hosts = ft_trace_host_count(trace);
    if (hosts > GRID_HOSTS) return false;
    int width = CELL;
    for (uint32_t i = 0; i < hosts; i++) width = widen(width, ft_trace_host_name(trace, i));
    if ((width + 2) * ((int)hosts + 1) > WIDEST_GRID) return false;
    ft_put(w, "\nPayload from each row's host to each column's\n");
    put_cell(w, "", width);
    for (uint32_t dst = 0; dst < hosts; dst++) put_cell(w, ft_trace_host_name(trace, dst), -width);
    for (uint32_t src = 0; src < hosts; src++) {
        const char *name = ft_trace_host_name(trace, src);
        ft_put(w, "\n");
        put_cell(w, name, width);
        for (uint32_t dst = 0; dst < hosts; dst++)
            put_cell(w, show_pair(r, name, ft_trace_host_name(trace, dst)).text, -width);
    }
    ft_put(w, "\n");
    return true;
}

static void put_title(ft_writer *w, const char *what, size_t listed, size_t count, int width) {
    if (listed < count)
        ft_put(w, "\nThe largest %s of %s %s\n", ft_show_count(listed).text, ft_show_count(count).text, what);
    else
        ft_put(w, "\nAll %s\n", what);
    ft_put(w, "  %-*s  %-*s  %9s  %9s  %13s", width, "from", width, "to", "payload", "wire", "packets");
}

static void put_volume(ft_writer *w, const char *src, const char *dst, int width, const ft_volume *v) {
    put_cell(w, src, width);
    put_cell(w, dst, width);
    ft_put(w, "  %9s  %9s  %13s", ft_show_bytes((double)v->payload_bytes).text,
           ft_show_bytes((double)v->wire_bytes).text, v->packets ? ft_show_count(v->packets).text : "-");
}

static void end_row(ft_writer *w, const ft_volume *v) {
    if (v->samples) ft_put(w, "  sampled, ±%.0f%%", 100 * ft_sampling_error(v->samples));
    ft_put(w, "\n");
}

static void put_pairs(ft_writer *w, const ft_flows_report *r) {
    int width = 4;
    for (size_t i = 0; i < r->pairs_listed; i++) width = widen(widen(width, r->pairs[i].src), r->pairs[i].dst);
    put_title(w, "host pairs", r->pairs_listed, r->pair_count, width);
    ft_put(w, "\n");
    for (const ft_volume *v = r->pairs; v < r->pairs + r->pairs_listed; v++) {
        put_volume(w, v->src, v->dst, width, v);
        end_row(w, v);
    }
}

typedef struct {
    char text[800];
} endpoint;

static endpoint show_endpoint(const char *name, int64_t port, int64_t queue_pair) {
    endpoint e;
    if (port >= 0)
        snprintf(e.text, sizeof e.text, strchr(name, ':') ? "[%.770s]:%d" : "%.770s:%d", name, (int)port);
    else if (queue_pair >= 0)
        snprintf(e.text, sizeof e.text, "%.770s qp %d", name, (int)queue_pair);
    else
        snprintf(e.text, sizeof e.text, "%.770s", name);
    return e;
}

static endpoint show_sender(const ft_flow_row *row) { return show_endpoint(row->volume.src, row->src_port, -1); }

static endpoint show_receiver(const ft_flow_row *row) {
    return show_endpoint(row->volume.dst, row->dst_port, row->queue_pair);
}

/* A label that was guessed from ports or sizes gets a question mark. */
static void put_label(ft_writer *w, const char *before, const char *label, bool guessed) {
    ft_put(w, "%s", before);
    ft_put_text(w, label);
    if (guessed) ft_put(w, "?");
}

static void put_labels(ft_writer *w, const ft_flow_row *row) {
    const ft_labels *l = &row->labels;
    if (!row->protocol.key) return;
    put_label(w, "  ", row->protocol.words, false);
    if (l->own && strcmp(l->own, "rdma") != 0) put_label(w, ", ", l->own, l->evidence && !strcmp(l->evidence, "sizes"));
    if (l->application && strcmp(l->application, row->protocol.words) != 0)
        put_label(w, ", ", l->application, l->guessed);
    if (row->one_sided) ft_put(w, ", one-sided");
}

static void put_flows(ft_writer *w, const ft_flows_report *r) {
    ft_flow_row row;
    int width = 4;
    for (size_t i = 0; i < r->flows_listed; i++) {
        ft_describe_flow(r, i, &row);
        width = widen(widen(width, show_sender(&row).text), show_receiver(&row).text);
    }
    put_title(w, "flows", r->flows_listed, r->flow_count, width);
    ft_put(w, ft_has_tally(r->input) ? "  what\n" : "\n");
    for (size_t i = 0; i < r->flows_listed; i++) {
        ft_describe_flow(r, i, &row);
        put_volume(w, show_sender(&row).text, show_receiver(&row).text, width, &row.volume);
        put_labels(w, &row);
        end_row(w, &row.volume);
    }
}

void ft_put_flows_text(ft_writer *w, const ft_flows_report *r) {
    ft_put_origin(w, ft_trace_totals(r->input->trace)->origin);
    ft_put_headline(w, r->input);
    if (ft_has_tally(r->input) && ft_trace_totals(r->input->trace)->packets) {
        put_fates(w, r->tally);
        put_protocols(w, r->tally);
        put_quality(w, r->input);
    }
    if (r->pair_count && (r->total.samples || !put_grid(w, r))) put_pairs(w, r);
    if (r->flow_count) put_flows(w, r);
    ft_put_ports(w, r->input->trace, r->ports_listed);
    ft_put_advice(w, r->input);
}
