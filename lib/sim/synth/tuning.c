/* A call takes a latency plus its bytes over a bandwidth, and NCCL picks the method for which that is least. The
 * figures are rounded from those of NCCL 2.30 (src/graph/tuning.cc). As there, the fabric's real latency is not used.
 */
#include "sim/synth/tuning.h"

#include <math.h>

typedef struct {
    double launch_us;
    double nvlink_hop_us, network_hop_us;
    double ring_hop_us;                      /* between nodes, where the other GPUs of a node hide part of the wait */
    double ring_efficiency, tree_efficiency; /* shares of the line rate that carry data */
    double large_tree_efficiency;            /* a further share, between the two sizes below */
    double max_bytes_each_s;
} protocol_costs;

static const protocol_costs COSTS[] = {[PROTOCOL_SIMPLE] = {8, 3.5, 14, 14, 1, 0.92, 0.75, INFINITY},
                                       [PROTOCOL_LL] = {7, 1, 5, 2.7, 0.5, 0.24, 0.9, 20e9},
                                       [PROTOCOL_LL128] = {14, 1.6, 8.5, 4, 0.92, 0.86, 0.9, INFINITY}};

/* Trees reach their bandwidth only on tiny and on huge buffers. */
enum { MEDIUM_BYTES = 32 << 10, LARGE_BYTES = 4 << 20, HUGE_BYTES = 128 << 20 };
static const double MEDIUM_TREE_EFFICIENCY = 0.55;

static const double SIMPLE_RING_ALL_REDUCE_LATENCY = 1.4; /* a factor */
static const double PAT_EFFICIENCY = 0.75, PAT_ROUND_US = 4, PAT_RANK_US = 2.8;

typedef struct {
    const ft_op *op;
    ft_communicator_shape topology;
    double line_bytes_each_s; /* of all the NICs that the communicator uses on a node */
} call;

static double transfer_us(const call *c, uint32_t protocol, double passes, double efficiency) {
    return 1e6 * passes * (double)c->op->bytes /
           fmin(c->line_bytes_each_s * efficiency, COSTS[protocol].max_bytes_each_s);
}

static double ring_us(const call *c, uint32_t protocol) {
    const protocol_costs *costs = &COSTS[protocol];
    if (c->op->kind == OP_BROADCAST)
        return costs->launch_us + costs->ring_hop_us + transfer_us(c, protocol, 1, costs->ring_efficiency);
    const double nodes = c->topology.nodes, ranks = nodes * c->topology.per_node;
    const double laps = c->op->kind == OP_ALL_REDUCE ? 2 : 1;
    const double hop_us = c->topology.per_node == 1 ? costs->network_hop_us : costs->ring_hop_us;
    double latency_us = costs->launch_us + laps * ((nodes - 1) * hop_us + (ranks - nodes) * costs->nvlink_hop_us);
    if (c->op->kind == OP_ALL_REDUCE && protocol == PROTOCOL_SIMPLE) latency_us *= SIMPLE_RING_ALL_REDUCE_LATENCY;
    return latency_us + transfer_us(c, protocol, laps * (ranks - 1) / ranks, costs->ring_efficiency);
}

static double tree_us(const call *c, uint32_t protocol) {
    const protocol_costs *costs = &COSTS[protocol];
    const uint64_t bytes = c->op->bytes;
    double efficiency = costs->tree_efficiency;
    if (bytes >= MEDIUM_BYTES && bytes < HUGE_BYTES)
        efficiency *= bytes < LARGE_BYTES ? MEDIUM_TREE_EFFICIENCY : costs->large_tree_efficiency;
    const double climb_us =
        (c->topology.per_node - 1) * costs->nvlink_hop_us + floor(log2(c->topology.nodes)) * costs->network_hop_us;
    return costs->launch_us + 2 * climb_us + transfer_us(c, protocol, c->topology.nodes == 2 ? 1 : 2, efficiency);
}

static double pat_us(const call *c, uint32_t protocol) {
    const double ranks = c->topology.nodes;
    return COSTS[protocol].launch_us + floor(log2(ranks)) * PAT_ROUND_US + ranks * PAT_RANK_US +
           transfer_us(c, protocol, 1, PAT_EFFICIENCY);
}

static double (*const DURATION_US[])(const call *, uint32_t) = {
    [ALGORITHM_RING] = ring_us, [ALGORITHM_TREE] = tree_us, [ALGORITHM_PAT] = pat_us};

/* The one algorithm besides the ring that can do the call, or the ring if there is none. */
static uint32_t alternative_to_ring(const call *c) {
    if (c->op->kind == OP_ALL_REDUCE) return ALGORITHM_TREE;
    return c->op->kind != OP_BROADCAST && c->topology.per_node == 1 ? ALGORITHM_PAT : ALGORITHM_RING;
}

static bool allows_algorithm(const ft_job_spec *job, const call *c, uint32_t algorithm) {
    const uint32_t alternative = alternative_to_ring(c);
    if (job->algorithm != ALGORITHM_AUTO)
        return algorithm == (job->algorithm == alternative ? alternative : ALGORITHM_RING);
    /* Between two nodes a tree sends the buffer once, and no ring sends less. */
    if (alternative == ALGORITHM_TREE && c->topology.nodes == 2) return algorithm == ALGORITHM_TREE;
    return algorithm == ALGORITHM_RING || algorithm == alternative;
}

/* NCCL enables LL128 only where the NIC is close to the GPU, which hosts that use sockets are taken to lack. */
static bool allows_protocol(const ft_synth_spec *spec, const ft_job_spec *job, ft_method method) {
    if (method.algorithm == ALGORITHM_PAT && method.protocol != PROTOCOL_SIMPLE) return false;
    if (job->protocol != PROTOCOL_AUTO) return method.protocol == job->protocol;
    return method.protocol != PROTOCOL_LL128 || spec->transport != TRANSPORT_SOCKETS;
}

ft_method ft_tune(const ft_synth_spec *spec, const ft_job_spec *job, const ft_op *op, ft_communicator_shape topology) {
    const call c = {op, topology, topology.nics * spec->link_rate / 8};
    ft_method best = {ALGORITHM_RING, PROTOCOL_SIMPLE};
    double best_us = INFINITY;
    for (uint32_t algorithm = 0; algorithm < ALGORITHM_AUTO; algorithm++)
        for (uint32_t protocol = 0; protocol < PROTOCOL_AUTO; protocol++) {
            const ft_method method = {algorithm, protocol};
            if (!allows_algorithm(job, &c, algorithm) || !allows_protocol(spec, job, method)) continue;
            const double duration_us = DURATION_US[algorithm](&c, protocol);
            if (duration_us >= best_us) continue;
            best_us = duration_us;
            best = method;
        }
    return best;
}
