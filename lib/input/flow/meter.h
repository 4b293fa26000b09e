/* Turns records into transfers, and accounts for each record. It does not know where records come from. */
#ifndef FT_INPUT_FLOW_METER_H
#define FT_INPUT_FLOW_METER_H

#include "input/decode/sflow.h"
#include "input/flow/batch.h"
#include "input/flow/fragments.h"
#include "input/flow/hosts.h"
#include "input/flow/label.h"
#include "input/flow/merge_log.h"
#include "input/flow/mirrors.h"
#include "input/flow/nat.h"
#include "input/flow/observer.h"
#include "input/flow/recent.h"
#include "input/flow/samplers.h"
#include "input/flow/table.h"
#include "input/flow/tenants.h"

/* Takes sFlow's counter samples. A zeroed struct ignores them. */
typedef struct {
    ft_status (*take)(void *context, const ft_counter_sample *sample, ft_error *err);
    void *context;
} ft_counter_hook;

typedef struct {
    ft_recent recent;
    ft_trace *trace; /* gets the transfers and the totals */
    ft_hosts *hosts;
    uint32_t mtu;      /* or 0, to infer it */
    uint32_t flow_ids; /* the next that is free */
    bool use_dpi;
    bool one_tenant; /* tags are ignored. It and `ports` may be set before the first record. */
    ft_udp_ports ports;
    uint32_t latest_datagram;     /* the head of the chain of sFlow datagrams in `recent` */
    ft_packet_hook observer;      /* may be set at any time */
    ft_counter_hook counter_hook; /* likewise */
    ft_folder folder;
    bool keeps_merge_log; /* for a part that is to be merged */
    ft_merge_log merge_log;
    ft_tally tally;
    ft_flow_table table;
    ft_labeller labeller;
    ft_mirrors mirrors;
    ft_fragments fragments;
    ft_tenants tenants;
    ft_nat nat;
    ft_samplers samplers;
} ft_meter;

/* NULL when out of memory. `hosts` and its trace must outlive the meter. */
ft_meter *ft_meter_new(ft_hosts *hosts, uint32_t mtu, bool use_dpi);
void ft_meter_free(ft_meter *m);

/* Takes up to FT_BATCH records, roughly in order of time. */
ft_status ft_meter_add(ft_meter *m, const ft_record *records, size_t count, ft_error *err);

/* The same for a batch that ft_batch_decode() has been through, in full if ft_meter_needs_all() says so. */
ft_status ft_meter_add_decoded(ft_meter *m, ft_batch *batch, ft_error *err);
static inline bool ft_meter_needs_all(const ft_meter *m) { return m->observer.see; }

/* Completes the tally. Call it once, after the last record. The flows stay in the table. */
void ft_meter_finish(ft_meter *m);

/* Completes the counts of a flow that is about to leave the table. */
void ft_meter_retire(void *meter, ft_flow *flow);

/* ft_fold() for a packet of this flow. `a` needs only its time, tap, flags, segments, samples and `in_order`. */
FT_INLINE bool ft_meter_fold(ft_meter *m, bool compact, ft_flow *flow, ft_addition a, ft_advance advance) {
    a.src = flow->src;
    a.dst = flow->dst;
    a.flow = flow->id;
    a.payload_bytes = advance.new_bytes;
    a.sequence_first = advance.first;
    a.sequence_end = advance.end;
    return ft_fold(&m->folder, compact, flow->open, &a);
}

/* account.c: adds a packet to its flow, or finds it to be a duplicate and sets its fate. False when out of memory. */
bool ft_account(ft_meter *m, ft_flow *flow, ft_packet *p);
bool ft_account_sample(ft_meter *m, ft_flow *flow, ft_packet *p, const ft_sample *sample);

/* The first tells whether the packet uses sequence numbers. The second finds the same packet among the flow's recent
 * ones, or gives NULL. */
bool ft_takes_sequence(const ft_packet *p);
const ft_recent_packet *ft_find_earlier_copy(ft_meter *m, const ft_flow *flow, const ft_packet *p);

#endif
