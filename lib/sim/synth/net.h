/* The network model of one job. It takes operations with their dependencies, and produces packet trains. */
#ifndef FT_SIM_SYNTH_NET_H
#define FT_SIM_SYNTH_NET_H

#include "base/random.h"
#include "sim/packets/train.h"
#include "sim/schedule/port.h"
#include "sim/synth/route.h"

/* Every capture starts at this Unix time, so that the same description gives the same bytes. */
#define EPOCH_NS INT64_C(1750000000000000000)

enum { STORAGE_HOST = 0 };

/* Communicators of OP_STREAM. */
enum { STREAM_CHECKPOINT, STREAM_INPUT, STREAM_STORE, STREAM_FAULT, STREAM_TELEMETRY };

/* The state that all jobs share. Hosts are numbered node by node and job by job, after the storage server. */
typedef struct {
    const ft_synth_spec *spec;
    uint32_t host_count, connection_count;
} ft_synth_fabric;

typedef struct {
    ft_port out, in;
    bool used;
} ft_nic;

/* One direction of a connection. */
typedef struct {
    uint32_t src, dst; /* the job's own NICs, from 0; then storage, and then outsiders */
    uint32_t flow, batch;
    ft_moment last; /* the end of its latest message, if that was in this batch */
    int64_t latency_ns;
    uint16_t segment_bytes;
    uint8_t carrier;
    uint8_t header_bytes; /* that the library puts before each message */
    uint8_t ready_bytes;  /* of the receiver's clear-to-send for each message, or 0 */
    bool adaptive;        /* adaptive routing: a long message is a plain write, and an empty one announces it */
    uint8_t preamble;
    bool skips_empty, crosses_sites, seen;
} ft_synth_path;

typedef struct {
    ft_synth_fabric *fabric;
    const ft_job_spec *job;
    ft_error failure; /* the first failure, after which nothing more is done */
    ft_random random;
    uint64_t congestion_seed;

    uint32_t fault; /* the job's, in the steps that have it */
    ft_span paused; /* in which the faulty node takes no data */

    uint32_t first_host, nic_count;
    ft_nic *nics, *sites;
    ft_synth_path *paths;
    size_t path_count, path_capacity;
    ft_map paths_by_key;
    uint32_t incarnation; /* a restart opens new connections */

    /* The bytes of the training steps' collectives, by the algorithm and protocol that they used. */
    bool training;
    uint64_t call_bytes[OP_BROADCAST + 1][ALGORITHM_AUTO][PROTOCOL_AUTO];

    /* The batch under way: all the operations of one step. */
    uint32_t batch;
    uint64_t load;
    ft_schedule schedule;
    struct ft_errand *errands;
    ft_moment *moments;
    size_t errand_count, errand_capacity, moment_count, moment_capacity;
    ft_route route;
    struct ft_crossing *crossings; /* one for each link of the route */
    size_t crossing_capacity;

    ft_wire_train *trains; /* in no order */
    size_t train_count, train_capacity;
} ft_net;

/* A step may not cost more than this many trains, which bounds the memory. */
enum { MAX_STEP_TRAINS = 1 << 23 };

static inline bool ft_net_ok(const ft_net *net) { return net->failure.code == FT_OK; }

/* Whether `succeeded`; if not, memory ran out. */
static inline bool ft_net_allocated(ft_net *net, bool succeeded) {
    if (!succeeded && ft_net_ok(net)) (void)ft_out_of_memory(&net->failure);
    return succeeded;
}

/* paths.c. Clear the net whether or not it opens. */
void ft_net_open(ft_net *net, ft_synth_fabric *fabric, const ft_job_spec *job);
void ft_net_clear(ft_net *net);
/* Parameter servers follow the job's nodes, and then comes storage, as if each were a node. */
uint32_t ft_storage_rank(const ft_job_spec *job);
/* A fault's hosts follow storage. */
static inline uint32_t ft_outsider_rank(const ft_job_spec *job, uint32_t which) {
    return ft_storage_rank(job) + (1 + which) * job->gpus_per_node;
}
uint32_t ft_net_host(const ft_net *net, uint32_t nic);
/* The index in `paths` of the connection that a link of an operation uses, or FT_NONE on failure. */
uint32_t ft_net_path(ft_net *net, const ft_op *op, const ft_synth_link *link);

/* net.c. `arrivals` says when each member of the group comes to the operation, and `idle` when their communicator has
 * finished the one before. The result is when the operation is over. */
ft_moment ft_net_submit(ft_net *net, const ft_op *op, const ft_moment *arrivals, ft_moment idle);
/* Performs the batch. Its moments can be turned into times until the next batch begins. */
void ft_net_run(ft_net *net);
void ft_net_begin(ft_net *net);

/* wire.c */
/* Fails the net if the step has become too large. */
bool ft_wire_admits(ft_net *net, uint64_t trains);
/* Sends the receiver's clear-to-send for one message. */
void ft_wire_clear_to_send(ft_net *net, const ft_synth_path *path, int64_t time_ns);
/* Sends one message, and returns when its last packet has arrived. */
int64_t ft_wire_message(ft_net *net, const ft_synth_path *path, int64_t ready_ns, uint64_t bytes);

/* Frames that are no part of a stream, from the path's sender, spread over the span. */
void ft_wire_signal(ft_net *net, const ft_synth_path *path, ft_span span, uint64_t count, ft_train_kind kind);
/* Sends a message evenly over the span, bypassing every queue. */
void ft_wire_unqueued(ft_net *net, const ft_synth_path *path, ft_span span, uint64_t bytes);
/* The first packet of a message, and then the same again after each timeout, with no answer. */
void ft_wire_unanswered(ft_net *net, const ft_synth_path *path, int64_t time_ns, int64_t timeout_ns, uint32_t retries);

/* All that one operation sends over one link. */
typedef struct {
    ft_packet_sum tally;
    uint64_t payload_bytes;
    bool bulk;
    int64_t congested_ns;
} ft_link_operation;

void ft_wire_load(ft_link_operation *sent, const ft_synth_path *path, uint64_t message_bytes, uint64_t messages);
/* When the path's queues run empty. */
int64_t ft_wire_free_ns(const ft_net *net, const ft_synth_path *path);
/* Queues one operation's bytes for a link, with the retransmissions that losses cause, and returns when they have been
 * sent. */
int64_t ft_wire_send_operation(ft_net *net, const ft_synth_path *path, int64_t ready_ns, ft_link_operation *sent);
void ft_wire_record(ft_net *net, const ft_synth_path *path, ft_span span, const ft_link_operation *sent);

#endif
