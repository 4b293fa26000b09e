/* Names the software behind a flow. Labels are for people: nothing in the trace depends on them. */
#ifndef FT_INPUT_FLOW_LABEL_H
#define FT_INPUT_FLOW_LABEL_H

#include "input/flow/table.h"

enum { FT_LABEL_PACKETS = 32, FT_MAX_INSPECTIONS = 1 << 15 };

/* ft_flow.label. NCCL's sockets for anything but data serve its set-up. */
enum { FT_LABEL_NONE, FT_LABEL_MAYBE_NCCL, FT_LABEL_NCCL, FT_LABEL_NCCL_SETUP, FT_LABEL_GLOO, FT_LABEL_RENDEZVOUS };

/* A zeroed struct gives our own labels only. */
typedef struct {
    ft_dpi *dpi;
    size_t inspections; /* under way */
} ft_labeller;

/* For each of a flow's first FT_LABEL_PACKETS. False when memory runs out. */
bool ft_label_packet(ft_labeller *l, const ft_flow_table *table, ft_flow *flow, const ft_packet *p, ft_tally *tally);

/* Ends the flow's inspection, if it has one. */
void ft_label_end(ft_labeller *l, ft_flow *flow);

/* Each is NULL when there is nothing to say. */
typedef struct {
    const char *own, *evidence; /* "nccl", "gloo", "torch-rendezvous" or "rdma", by "payload", "headers" or "sizes" */
    const char *application;    /* nDPI's */
    bool guessed;
} ft_labels;

ft_labels ft_labels_of(const ft_labeller *l, const ft_flow_table *table, const ft_flow *flow);

#endif
