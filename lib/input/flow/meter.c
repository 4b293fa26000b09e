#include "input/flow/meter.h"

#include "base/error.h"
#include "input/decode/netflow.h"
#include "input/flow/assign.h"
#include "input/flow/fast_path.h"
#include "trace/trace.h"

#include <stdlib.h>

ft_meter *ft_meter_new(ft_hosts *hosts, uint32_t mtu, bool use_dpi) {
    ft_meter *m = calloc(1, sizeof *m);
    if (!m) return NULL;
    m->trace = hosts->trace;
    m->hosts = hosts;
    m->mtu = mtu;
    m->use_dpi = use_dpi;
    m->folder = ft_folder_of(m->trace);
    return m;
}

static bool is_one_sided(const ft_meter *m, const ft_flow *flow) {
    if (flow->sampler || flow->src == flow->dst) return false;
    if (flow->key.protocol == FT_PROTOCOL_TCP) return !(flow->saw & FT_SAW_ANSWER);
    return flow->saw & FT_SAW_RELIABLE && !m->table.pairs[flow->pair].sent_rdma[!ft_flow_side(flow)];
}

static void release(ft_meter *m, ft_flow *flow) {
    ft_sequence_close(&flow->sequence, &m->tally.losses);
    ft_label_end(&m->labeller, flow);
}

void ft_meter_retire(void *meter, ft_flow *flow) {
    ft_meter *m = meter;
    release(m, flow);
    flow->one_sided = is_one_sided(m, flow);
    m->tally.one_sided_flows += flow->one_sided;
}

void ft_meter_finish(ft_meter *m) {
    for (size_t i = 0; i < m->table.count; i++) ft_meter_retire(m, &m->table.flows[i]);
}

void ft_meter_free(ft_meter *m) {
    if (!m) return;
    for (size_t i = 0; i < m->table.count; i++) release(m, &m->table.flows[i]);
    ft_flow_table_clear(&m->table);
    ft_map_clear(&m->mirrors.by_session);
    ft_dpi_free(m->labeller.dpi);
    ft_merge_log_clear(&m->merge_log);
    ft_tenants_clear(&m->tenants);
    ft_nat_clear(&m->nat);
    ft_samplers_clear(&m->samplers);
    free(m);
}

static ft_status add_counters(const ft_meter *m, ft_sflow sflow, ft_error *err) {
    for (ft_counter_sample sample; m->counter_hook.take && ft_sflow_next_counters(&sflow, &sample);)
        FT_TRY(m->counter_hook.take(m->counter_hook.context, &sample, err));
    return FT_OK;
}

static ft_status add_samples(ft_meter *m, ft_packet *datagram, ft_error *err) {
    enum { COPY_WINDOW_NS = 200000000 };
    ft_sflow sflow = ft_sflow_open(datagram);
    datagram->digest = sflow.identity;
    if (sflow.identity &&
        ft_recent_find(&m->recent, m->latest_datagram, ft_recent_packet_of(FT_NONE, datagram), COPY_WINDOW_NS)) {
        datagram->fate = FT_FATE_DUPLICATE;
        return FT_OK;
    }
    ft_recent_add(&m->recent, &m->latest_datagram, ft_recent_packet_of(FT_NONE, datagram));
    FT_TRY(add_counters(m, sflow, err));
    for (ft_sample sample; ft_sflow_next(&sflow, &sample);) {
        ft_packet p;
        ft_flow *flow = NULL;
        if (!ft_samplers_weigh(&m->samplers, &sample, &m->tally.samples_lost)) return ft_out_of_memory(err);
        ft_decode_with(&m->ports, &sample.frame, &p);
        if (p.fate == FT_FATE_FLOW && sample.packets) FT_TRY(ft_assign_sample(m, &p, &sample, &flow, err));
        m->tally.samples_unused += !flow;
        const uint64_t used = m->tally.samples;
        if (flow && !ft_account_sample(m, flow, &p, &sample)) return ft_out_of_memory(err);
        if (m->observer.see && m->tally.samples > used &&
            !m->observer.see(m->observer.context,
                             &(ft_observation){&sample.frame, &p, flow, .sampling_rate = sample.packets}))
            return ft_out_of_memory(err);
    }
    m->tally.samples_unused += sflow.unreadable;
    return FT_OK;
}

/* `flow` is the packet's, or NULL if it has none yet. */
static ft_status add_packet(ft_meter *m, ft_packet *p, ft_flow *flow, ft_error *err) {
    if (p->mirror.session && !ft_mirrors_follow(&m->mirrors, p, &m->tally)) return ft_out_of_memory(err);
    if (p->is & (FT_IS_FIRST_FRAGMENT | FT_IS_LATER_FRAGMENT)) {
        ft_fragments_follow(&m->fragments, p);
        flow = NULL; /* its key may have changed */
    }
    if (p->fate != FT_FATE_FLOW) return p->fate == FT_FATE_SFLOW && p->payload ? add_samples(m, p, err) : FT_OK;
    FT_TRY(ft_assign_packet(m, p, &flow, err));
    if (!flow) p->fate = FT_FATE_TOO_MANY_HOSTS;
    return p->fate != FT_FATE_FLOW || ft_account(m, flow, p) ? FT_OK : ft_out_of_memory(err);
}

static void count_unknown(ft_tally *tally, const ft_packet *p) {
    for (ft_unknown_kind *kind = tally->unknown; kind < tally->unknown + FT_MAX_UNKNOWN_KINDS; kind++) {
        if (kind->packets && (kind->code != p->unknown || kind->fate != p->fate)) continue;
        *kind = (ft_unknown_kind){kind->packets + 1, p->unknown, p->fate};
        return;
    }
}

static void count_frame(ft_tally *tally, const ft_packet *p) {
    ft_count_add(&tally->protocols[p->key.protocol], 1, p->wire_bytes);
    if (ft_is_rdma(p->key.protocol) && !(p->is & FT_IS_LATER_FRAGMENT)) tally->rdma_ops[p->rdma_op]++;
    if (p->key.protocol == FT_PROTOCOL_UDP) tally->flow_exports += ft_is_flow_export(p);
    const int fragment = FT_IS_FIRST_FRAGMENT | FT_IS_LATER_FRAGMENT;
    if (!(p->is & (FT_IS_CONGESTED | FT_IS_TRUNCATED | FT_IS_SHALLOW | fragment))) return;
    tally->congested += (p->is & FT_IS_CONGESTED) != 0;
    tally->truncated += (p->is & (FT_IS_TRUNCATED | FT_IS_REASSEMBLED)) == FT_IS_TRUNCATED;
    tally->shallow += (p->is & FT_IS_SHALLOW) != 0;
    tally->fragments += (p->is & fragment) != 0;
}

static void count_record(ft_meter *m, const ft_packet *p) {
    ft_totals *totals = &m->trace->totals;
    if (p->time_ns < totals->start_ns || (totals->packets == 0 && totals->end_ns == 0)) totals->start_ns = p->time_ns;
    if (p->time_ns > totals->end_ns) totals->end_ns = p->time_ns;
    totals->packets++;
    totals->wire_bytes += p->tapped_bytes;
    totals->rdma_packets += ft_is_rdma(p->key.protocol);
    totals->cnp_packets += p->rdma_op == FT_RDMA_CNP;

    ft_count_add(&m->tally.fates[p->fate], 1, p->tapped_bytes);
    for (unsigned left = p->tunnels; left; left &= left - 1) m->tally.tunnels[__builtin_ctz(left)]++;
    if (p->fate == FT_FATE_FLOW || p->fate == FT_FATE_SAME_HOST) count_frame(&m->tally, p);
    if (p->fate == FT_FATE_UNKNOWN_LINK || p->fate == FT_FATE_UNKNOWN_ETHERTYPE) count_unknown(&m->tally, p);
}

/* `losses` holds the tally's from before the packet. */
static bool observe(const ft_meter *m, const ft_record *record, const ft_packet *p, const ft_losses *losses) {
    const ft_flow *flow = p->fate == FT_FATE_FLOW ? ft_flow_find(&m->table, &p->key) : NULL;
    const ft_observation seen = {record,
                                 p,
                                 flow,
                                 .tenant_in_doubt =
                                     flow && flow->ambiguous && ft_is_suspected(&m->tenants, p->key.network),
                                 .repeated = m->tally.losses.repeated.packets > losses->repeated.packets,
                                 .late = m->tally.losses.late.packets > losses->late.packets};
    return m->observer.see(m->observer.context, &seen);
}

static ft_status add_record(ft_meter *m, ft_batch *batch, size_t index, ft_error *err) {
    const ft_record *record = &batch->records[index];
    const ft_fast_header *header = &batch->fast_headers[index];
    ft_packet *p = &batch->packets[index];
    if (header->kind != FT_HEADER_FULL) ft_batch_decode_in_full(batch, index);
    const ft_losses losses = m->tally.losses;
    FT_TRY(add_packet(m, p, ft_flow_by_fingerprint(&m->table, header->fingerprint), err));
    if (m->observer.see && !observe(m, record, p, &losses)) return ft_out_of_memory(err);
    count_record(m, p);
    return FT_OK;
}

ft_status ft_meter_add_decoded(ft_meter *m, ft_batch *batch, ft_error *err) {
    ft_guesses guesses;
    bool guessed = false;
    uint64_t layout = 0; /* the table's, when the guesses were made */
    for (size_t i = 0; i < batch->count; i++) {
        if (m->table.count) {
            if (!guessed || layout != m->table.layout) ft_fast_path_guess(&m->table, batch, i, &guesses);
            guessed = true;
            layout = m->table.layout;
            if (batch->fast_headers[i].kind != FT_HEADER_FULL && !ft_fast_path_take(m, batch, &guesses, &i))
                return ft_out_of_memory(err);
            if (i == batch->count) break;
            ft_guess_ahead(&m->table, &batch->fast_headers[i], &guesses.flows[i]);
        }
        FT_TRY(add_record(m, batch, i, err));
    }
    ft_fast_path_count(m, batch);
    return FT_OK;
}

ft_status ft_meter_add(ft_meter *m, const ft_record *records, size_t count, ft_error *err) {
    const ft_salt salt = ft_process_salt();
    ft_batch batch;
    for (batch.count = 0; batch.count < count; batch.count++) batch.records[batch.count] = records[batch.count];
    memset(batch.fast_headers + count, 0, FT_BATCH_PADDING * sizeof *batch.fast_headers);
    ft_batch_decode(&batch, &m->ports, &salt, ft_meter_needs_all(m));
    return ft_meter_add_decoded(m, &batch, err);
}
