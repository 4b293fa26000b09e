/* The flows and the traffic matrix as CSV. An empty field is unknown, or does not apply. */
#include "output/flows.h"

#include <inttypes.h>

static const char VOLUME_COLUMNS[] = "src,dst,start_s,end_s,packets,wire_bytes,payload_bytes,samples";

static void put_text(ft_writer *w, const char *text) {
    ft_put(w, ",");
    if (text) ft_put_csv(w, text);
}

static void put_number(ft_writer *w, bool known, uint64_t number) {
    ft_put(w, ",");
    if (known) ft_put(w, "%" PRIu64, number);
}

static void put_time(ft_writer *w, const ft_flows_report *r, int64_t time_ns) {
    const int64_t ns = time_ns - ft_trace_totals(r->input->trace)->start_ns;
    ft_put(w, ",%" PRId64 ".%09" PRId64, ns / FT_NS_PER_S, ns % FT_NS_PER_S);
}

static void put_volume(ft_writer *w, const ft_flows_report *r, const ft_volume *v) {
    ft_put_csv(w, v->src);
    put_text(w, v->dst);
    put_time(w, r, v->start_ns);
    put_time(w, r, v->end_ns);
    put_number(w, v->packets > 0, v->packets);
    put_number(w, true, v->wire_bytes);
    put_number(w, true, v->payload_bytes);
    put_number(w, v->samples > 0, v->samples);
}

void ft_put_matrix_csv(ft_writer *w, const ft_flows_report *r) {
    ft_put(w, "%s\n", VOLUME_COLUMNS);
    for (size_t i = 0; i < r->pairs_listed; i++) {
        put_volume(w, r, &r->pairs[i]);
        ft_put(w, "\n");
    }
}

void ft_put_flows_csv(ft_writer *w, const ft_flows_report *r) {
    ft_put(w,
           "%s,protocol,src_address,dst_address,src_port,dst_port,queue_pair,spi,label,label_evidence,ndpi,"
           "ndpi_guessed,one_sided\n",
           VOLUME_COLUMNS);
    for (size_t i = 0; i < r->flows_listed; i++) {
        ft_flow_row row;
        ft_describe_flow(r, i, &row);
        put_volume(w, r, &row.volume);
        put_text(w, row.protocol.key);
        put_text(w, row.src_address);
        put_text(w, row.dst_address);
        const int64_t numbers[] = {row.src_port, row.dst_port, row.queue_pair, row.spi};
        for (size_t n = 0; n < FT_COUNT(numbers); n++) put_number(w, numbers[n] >= 0, (uint64_t)numbers[n]);
        put_text(w, row.labels.own);
        put_text(w, row.labels.evidence);
        put_text(w, row.labels.application);
        put_number(w, row.labels.application, row.labels.guessed);
        put_number(w, row.protocol.key, row.one_sided);
        ft_put(w, "\n");
    }
}
