/* Shared by the text, JSON and CSV of the `flows` report. */
#ifndef FT_OUTPUT_FLOWS_H
#define FT_OUTPUT_FLOWS_H

#include "base/writer.h"
#include "input/load/input.h"

#include <fabtap/flows.h>

typedef struct {
    const char *key, *words;
} ft_term;

extern const ft_term FT_FATE_TERMS[FT_FATE_COUNT], FT_PROTOCOL_TERMS[FT_PROTOCOL_COUNT],
    FT_TUNNEL_TERMS[FT_TUNNEL_COUNT], FT_RDMA_TERMS[FT_RDMA_OP_COUNT];

/* Whether the input has packet counts, from captures or from .ftap files that were reduced from captures. */
static inline bool ft_has_tally(const ft_input *input) {
    return input->reduced.merged.flows ? input->reduced.captures : input->captures;
}

/* Either `flow`, for a capture, or `volume`, for a table or merged .ftap parts. */
typedef struct {
    const ft_flow *flow;
    const ft_volume *volume;
} ft_flow_ref;

typedef struct {
    const ft_input *input;
    const ft_tally *tally;
    ft_volume total; /* of the trace */
    ft_volume *pairs;
    ft_volume *merged; /* indexed by flow, if the trace was merged from .ftap parts */
    ft_flow_ref *flows;
    size_t pair_count, flow_count;     /* both lists are sorted with the most wire bytes first */
    size_t pairs_listed, flows_listed; /* how many the report shows */
    size_t ports_listed;               /* at most */
} ft_flows_report;

/* The fields of one flow in a report. A number that does not apply is -1. */
typedef struct {
    ft_volume volume;
    const char *src_address, *dst_address; /* NULL for a table, and when anonymised */
    ft_term protocol;                      /* NULL for a table */
    int64_t src_port, dst_port, queue_pair, spi;
    ft_labels labels;
    bool one_sided;
    ft_address_text address_text[2];
} ft_flow_row;

/* The row's names can point into the row itself. */
void ft_describe_flow(const ft_flows_report *r, size_t index, ft_flow_row *row);

static inline double ft_seconds_in(const ft_flows_report *r, int64_t time_ns) {
    return ft_seconds_of(time_ns - ft_trace_totals(r->input->trace)->start_ns);
}

/* Half the 95% interval of a volume estimated from this many samples, as a share of it. */
double ft_sampling_error(uint64_t samples);

/* flows_quality.c */
typedef struct {
    ft_term term;
    uint64_t count, bytes;
    bool has_bytes, known;
} ft_measure;

enum { FT_MEASURE_COUNT = 21, FT_MAX_ADVICE = 10 };
uint64_t ft_packets_that_show_retries(const ft_tally *t); /* by their sequence numbers */
void ft_measure_quality(const ft_input *input, ft_measure measures[FT_MEASURE_COUNT]);

typedef struct {
    const char *sentences[FT_MAX_ADVICE];
    char hints[400]; /* storage for the one sentence that is not a constant */
} ft_advice;

/* What to do about this capture. Gives the number of sentences. */
size_t ft_advise(const ft_input *input, ft_advice *all);

/* flows_summary.c: the parts that the text report shares with the summary. */
void ft_put_headline(ft_writer *w, const ft_input *input);
void ft_put_advice(ft_writer *w, const ft_input *input);
void ft_put_unknown_kinds(ft_writer *w, const ft_tally *tally, ft_fate fate);

void ft_put_flows_text(ft_writer *w, const ft_flows_report *r);
json_t *ft_remarks_json(const ft_remarks *remarks);
json_t *ft_flows_json(const ft_flows_report *r);
void ft_put_flows_csv(ft_writer *w, const ft_flows_report *r);
void ft_put_matrix_csv(ft_writer *w, const ft_flows_report *r);

#endif
