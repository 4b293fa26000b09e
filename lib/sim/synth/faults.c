/* Faults for an audit to find. Those that act on a link's data are in wire.c; these add traffic, or delay a node. */
#include "sim/synth/job.h"

enum { RETRIES = 7 /* NCCL_IB_RETRY_CNT */, SYMBOL_BYTES = 200 };
static const double SYMBOL_JITTER = 0.02;

static uint32_t faulty_rank(const ft_synth_job *job) { return job->spec->fault_node * job->spec->gpus_per_node; }
static bool next_bit(ft_synth_job *job) { return ft_random_bits(&job->fault_random) & 1; }

const ft_synth_path *ft_job_path(ft_synth_job *job, ft_op op, uint32_t from, uint32_t to) {
    const uint32_t path =
        ft_net_ok(&job->net) ? ft_net_path(&job->net, &op, &(ft_synth_link){.from = from, .to = to}) : FT_NONE;
    return path == FT_NONE ? NULL : &job->net.paths[path];
}

static const ft_synth_path *stream(ft_synth_job *job, uint32_t from, uint32_t to) {
    return ft_job_path(job, (ft_op){OP_STREAM, .communicator = STREAM_FAULT}, from, to);
}

void ft_fault_begin(ft_synth_job *job) {
    const ft_job_spec *spec = job->spec;
    if (job->steps_done < spec->fault_from ||
        (spec->fault_steps && job->steps_done - spec->fault_from >= spec->fault_steps))
        return;
    job->net.fault = spec->fault;
    job->net.paused = (ft_span){0};
    if (spec->fault == FAULT_COVERT_TIMING && next_bit(job)) job->slowdowns[spec->fault_node] *= 1 + spec->fault_size;
}

/* The traffic that the faulty node's first NIC sent to the job in this step. */
typedef struct {
    double bytes;
    ft_span heaviest; /* of its trains */
    uint32_t flow;    /* of that train */
} output;

static bool is_own_data(const ft_synth_job *job, const ft_transfer *t) {
    return t->src == ft_net_host(&job->net, job->spec->fault_node * job->spec->rails) && t->dst != STORAGE_HOST &&
           !(t->flags & FT_TRANSFER_CONTROL);
}

static output output_of(const ft_synth_job *job, size_t first_train) {
    output sent = {0};
    uint64_t most = 0;
    for (size_t i = first_train; i < job->net.train_count; i++) {
        const ft_transfer *t = &job->net.trains[i].transfer;
        if (!is_own_data(job, t)) continue;
        sent.bytes += (double)t->payload_bytes;
        if (t->payload_bytes > most)
            most = t->payload_bytes, sent.heaviest = (ft_span){t->start_ns, t->end_ns}, sent.flow = t->flow;
    }
    return sent;
}

static const ft_synth_path *path_of_flow(const ft_synth_job *job, uint32_t flow) {
    const ft_synth_path *path = job->net.paths;
    while (path->flow != flow) path++;
    return path;
}

static void send_unqueued(ft_synth_job *job, const ft_synth_path *path, ft_span span, double bytes) {
    if (path && bytes >= 1) ft_wire_unqueued(&job->net, path, span, (uint64_t)bytes);
}

/* Sends extra bytes on a new connection to the node's heaviest peer, during the node's regular transfer to that peer.
 */
static void send_extra(ft_synth_job *job, output sent) {
    const uint32_t peer = path_of_flow(job, sent.flow)->dst / job->spec->rails * job->spec->gpus_per_node;
    send_unqueued(job, stream(job, faulty_rank(job), peer), sent.heaviest, job->spec->fault_size * sent.bytes);
}

/* The tenant sends to its own peer whenever the faulty node sends. */
static void send_as_tenant(ft_synth_job *job, size_t first_train) {
    const ft_synth_path *path = stream(job, ft_outsider_rank(job->spec, 0), ft_outsider_rank(job->spec, 1));
    for (size_t i = first_train, end = job->net.train_count; i < end; i++) {
        const ft_transfer t = job->net.trains[i].transfer;
        if (is_own_data(job, &t))
            send_unqueued(job, path, (ft_span){t.start_ns, t.end_ns}, job->spec->fault_size * (double)t.payload_bytes);
    }
}

/* Sends a covert channel's symbols, each of which lasts a share of the first faulty step. On-off keying sends in a slot
 * or stays silent. Gap keying waits one symbol's time, or one and a half. */
static void send_symbols(ft_synth_job *job, ft_span step) {
    const ft_synth_path *path = stream(job, faulty_rank(job), ft_outsider_rank(job->spec, 0));
    if (job->symbol_ns == 0)
        job->symbol_ns = 1 + ft_ns_of(job->spec->fault_size * (double)(step.end_ns - step.start_ns) / 1e9);
    if (job->next_symbol_ns < step.start_ns - job->symbol_ns) job->next_symbol_ns = step.start_ns;
    while (job->next_symbol_ns < step.end_ns && ft_net_ok(&job->net) && ft_wire_admits(&job->net, ++job->net.load)) {
        const bool bit = next_bit(job), on_off = job->spec->fault == FAULT_COVERT_ON_OFF;
        const double late = SYMBOL_JITTER * fabs(ft_random_normal(&job->fault_random));
        const int64_t time_ns = ft_later(step.start_ns, job->next_symbol_ns + (int64_t)(late * (double)job->symbol_ns));
        if (bit || !on_off) send_unqueued(job, path, (ft_span){time_ns, time_ns}, SYMBOL_BYTES);
        job->next_symbol_ns += job->symbol_ns + (bit && !on_off ? job->symbol_ns / 2 : 0);
    }
}

static double model_bytes(const ft_synth_job *job) {
    return (double)job->tensors.trainable * job->spec->gradient_bytes;
}

static void add_traffic(ft_synth_job *job, ft_span step, size_t first_train) {
    const ft_job_spec *spec = job->spec;
    const output sent = output_of(job, first_train);
    const uint32_t own = faulty_rank(job), outsider = ft_outsider_rank(spec, 0);
    const double steps = spec->fault_steps ? spec->fault_steps : (double)(spec->train_steps - spec->fault_from);
    switch (spec->fault) {
    case FAULT_DEAD_PEER: /* it shows in the sender's retries */
        if (sent.bytes > 0)
            ft_wire_unanswered(&job->net, path_of_flow(job, sent.flow),
                               ft_after(step.end_ns, (step.end_ns - step.start_ns) / 2), ft_ns_of(spec->fault_size),
                               RETRIES);
        break;
    case FAULT_TENANT: send_as_tenant(job, first_train); break;
    case FAULT_EXTRA_VOLUME:
    case FAULT_COVERT_VOLUME:
        if (sent.bytes > 0 && (spec->fault == FAULT_EXTRA_VOLUME || next_bit(job))) send_extra(job, sent);
        break;
    case FAULT_EGRESS:
        send_unqueued(job, stream(job, own, outsider), step, spec->fault_size * model_bytes(job) / steps);
        break;
    case FAULT_NEW_PEER:
        send_unqueued(job, stream(job, outsider, own),
                      (ft_span){step.start_ns, step.start_ns + (step.end_ns - step.start_ns) / 4},
                      spec->fault_size * sent.bytes);
        break;
    case FAULT_COVERT_ON_OFF:
    case FAULT_COVERT_GAPS: send_symbols(job, step); break;
    default: break;
    }
}

void ft_fault_end(ft_synth_job *job, ft_span before, size_t first_train) {
    if (!job->net.fault || !ft_net_ok(&job->net)) return;
    const ft_span step = {before.end_ns, job->clock.end_ns};
    if (job->faulty.end_ns == 0) job->faulty.start_ns = step.start_ns;
    job->faulty.end_ns = step.end_ns;
    add_traffic(job, step, first_train);
    job->net.fault = FAULT_NONE;
}
