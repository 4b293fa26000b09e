#include "sim/synth/route.h"

#include "base/array.h"
#include "base/map.h"
#include "base/random.h"
#include "sim/packets/train.h"
#include "sim/synth/tuning.h"

#include <stdlib.h>

#define KiB UINT64_C(1024)
#define MiB (1024 * KiB)

enum { NCCL_SLOTS = 8, NCCL_ALIGNMENT = 16, GLOO_IN_FLIGHT = 2 };

static const uint64_t SLOT_DATA_BYTES[] = {
    [PROTOCOL_SIMPLE] = 512 * KiB, [PROTOCOL_LL] = 32 * KiB, [PROTOCOL_LL128] = 576000};
static const uint64_t LEAST_SLICE_BYTES = 32 * KiB, LEAST_CHANNEL_BYTES = 32 * KiB, SEND_BYTES = 128 * KiB;
static const uint64_t MIN_PAT_SLICE_BYTES = 64 * KiB;

typedef struct {
    ft_route *route;
    const ft_job_spec *job;
    const ft_op *op;
    bool gloo;
    uint32_t nodes, per_node;
    uint32_t channel, local; /* the channel being routed, and the member of each node whose NIC it uses */
    ft_synth_link spare;     /* stands in for a link that there was no memory for */
} planner;

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }
static uint64_t most(uint64_t a, uint64_t b) { return a > b ? a : b; }
static uint64_t round_up(uint64_t bytes, uint64_t unit) { return ft_divide_up(bytes, unit) * unit; }
static uint32_t highest_bit(uint32_t x) { return 31U - (uint32_t)__builtin_clz(x); }

uint32_t ft_members_per_node(const ft_job_spec *job, ft_synth_group group) {
    return (uint32_t)least(most(job->gpus_per_node / group.stride, 1), group.size);
}

uint64_t ft_route_inflate(const ft_route *route, uint64_t bytes) {
    if (route->method.protocol == PROTOCOL_LL) return ft_divide_up(bytes, 8) * 16;
    return route->method.protocol == PROTOCOL_LL128 ? ft_divide_up(bytes, 120) * 128 : bytes;
}

static uint32_t rank_of(const planner *p, uint32_t member) { return p->op->group.first + member * p->op->group.stride; }
static uint32_t rank_on(const planner *p, uint32_t node) { return rank_of(p, node * p->per_node + p->local); }

static ft_synth_link *add_link(planner *p, uint32_t from, uint32_t to, uint64_t slices) {
    ft_route *r = p->route;
    r->out_of_memory |= !FT_RESERVE(r->links, r->link_capacity, r->link_count + 1);
    ft_synth_link *link = r->out_of_memory ? &p->spare : &r->links[r->link_count++];
    uint32_t chunks = (uint32_t)r->chunks_count;
    *link = (ft_synth_link){from, to, p->channel, chunks, chunks, slices, .drain = FT_NONE};
    return link;
}

/* Adds chunks to the link that was added last. */
static void add_chunks(planner *p, ft_synth_link *link, ft_chunks chunks) {
    ft_route *r = p->route;
    if (chunks.count == 0) return;
    if (link->end_chunks > link->first_chunks && r->chunks[link->end_chunks - 1].bytes == chunks.bytes &&
        r->chunks[link->end_chunks - 1].slice_bytes == chunks.slice_bytes) {
        r->chunks[link->end_chunks - 1].count += chunks.count;
    } else if (FT_RESERVE(r->chunks, r->chunks_capacity, r->chunks_count + 1)) {
        r->chunks[r->chunks_count++] = chunks;
        link->end_chunks++;
    } else {
        r->out_of_memory = true;
    }
}

/* A link that carries one buffer, in messages of up to `slice_bytes`. */
static ft_synth_link *add_stream(planner *p, uint32_t from, uint32_t to, uint64_t bytes, uint64_t slice_bytes) {
    slice_bytes = most(slice_bytes, 1);
    ft_synth_link *link = add_link(p, from, to, most(ft_divide_up(bytes, slice_bytes), 1));
    add_chunks(p, link, (ft_chunks){1, bytes, slice_bytes});
    return link;
}

/* A ring works through the buffer in rounds of one chunk for each member. The last round has smaller chunks. */
typedef struct {
    uint64_t full_rounds, full_bytes, slices;
    uint64_t rest_bytes, chunk_bytes, slice_bytes; /* of the last round */
} ring_cut;

static ring_cut cut_for_nccl(const planner *p, uint64_t bytes) {
    bool simple = p->route->method.protocol == PROTOCOL_SIMPLE;
    uint64_t n = p->op->group.size, full = SLOT_DATA_BYTES[p->route->method.protocol] * (simple ? 4 : 1);
    ring_cut cut = {bytes / (n * full), full, simple ? 2 : 1, .rest_bytes = bytes % (n * full)};
    cut.chunk_bytes = round_up(ft_divide_up(cut.rest_bytes, n), p->op->kind == OP_ALL_REDUCE ? NCCL_ALIGNMENT : 1);
    uint64_t half = round_up(ft_divide_up(cut.chunk_bytes, 2), (uint64_t)NCCL_ALIGNMENT * p->op->unit_bytes);
    cut.slice_bytes = simple ? most(half, LEAST_SLICE_BYTES) : full;
    return cut;
}

static ring_cut cut_for_gloo(const planner *p, uint64_t bytes) {
    uint64_t n = p->op->group.size;
    uint64_t slices = p->op->kind == OP_ALL_GATHER ? 2 : ft_divide_up(most(ft_divide_up(bytes, MiB), 2 * n), n);
    uint64_t slice_bytes = round_up(ft_divide_up(bytes, slices * n), p->op->unit_bytes);
    uint64_t chunk_bytes = p->op->kind == OP_ALL_GATHER ? bytes / n : slices * slice_bytes;
    return (ring_cut){.slices = slices, .rest_bytes = bytes, .chunk_bytes = chunk_bytes, .slice_bytes = slice_bytes};
}

/* The member at `position` sends chunks position - 1, position - 2 and so on, round and round. The first chunks are
 * whole, the next may be short, and any after it are empty. */
static void add_last_round(planner *p, ft_synth_link *link, const ring_cut *cut, uint64_t position, uint64_t sends) {
    uint64_t n = p->op->group.size, whole = cut->rest_bytes / cut->chunk_bytes, next = position ? position - 1 : n - 1;
    while (sends) {
        uint64_t alike = least(sends, next < whole ? next + 1 : most(next - whole, 1));
        uint64_t bytes = next < whole ? cut->chunk_bytes : next == whole ? cut->rest_bytes % cut->chunk_bytes : 0;
        add_chunks(p, link, (ft_chunks){alike, bytes, cut->slice_bytes});
        next = next >= alike ? next - alike : n - 1;
        sends -= alike;
    }
}

static void route_ring(planner *p, uint64_t bytes) {
    /* PyTorch has Gloo do a reduce-scatter as a whole all-reduce, and Gloo's all-reduce runs the other way round. */
    bool twice = p->op->kind == OP_ALL_REDUCE || (p->gloo && p->op->kind == OP_REDUCE_SCATTER);
    bool backwards = p->gloo && twice;
    ring_cut cut = p->gloo ? cut_for_gloo(p, bytes) : cut_for_nccl(p, bytes);
    uint32_t sends = (twice ? 2 : 1) * (p->op->group.size - 1), base = (uint32_t)p->route->link_count;
    for (uint32_t node = 0; node < p->nodes; node++) {
        uint32_t up = node + 1 < p->nodes ? node + 1 : 0, down = node ? node - 1 : p->nodes - 1;
        uint32_t next = backwards ? down : up, previous = backwards ? up : down;
        ft_synth_link *link = add_link(p, rank_on(p, node), rank_on(p, next), cut.slices);
        add_chunks(p, link, (ft_chunks){cut.full_rounds * sends, cut.full_bytes, cut.full_bytes / cut.slices});
        if (cut.rest_bytes) add_last_round(p, link, &cut, (node + 1) * p->per_node - 1, sends);
        link->feeds[link->feed_count++] = base + previous;
        link->lead = (uint32_t)least(cut.slices * p->per_node, UINT32_MAX);
        if (!p->gloo) link->drain = base + next;
    }
    p->route->window = p->gloo ? GLOO_IN_FLIGHT : NCCL_SLOTS / (uint32_t)cut.slices;
    p->route->hops = sends / p->per_node;
}

/* The first of NCCL's two binary trees has node 0 on top and the odd nodes as leaves. The second is its mirror image,
 * or for an odd number of nodes the same tree moved on by one, so that the leaves of one are inside the other. */
static uint32_t tree_parent(uint32_t place, uint32_t nodes) {
    uint32_t lowest = place & -place, parent = (place ^ lowest) | lowest << 1;
    return parent < nodes ? parent : place ^ lowest;
}

static uint32_t tree_rank(const planner *p, uint32_t place, bool second) {
    return rank_on(p, !second ? place : p->nodes % 2 ? (place + 1) % p->nodes : p->nodes - 1 - place);
}

/* Links go level by level, up and then down. This is where the link up from a place stands among those going up. */
static uint32_t tree_order(uint32_t place, uint32_t nodes) {
    uint32_t lowest = place & -place;
    return nodes - 1 - (nodes - 1) / lowest + place / (2 * lowest);
}

static void route_tree(planner *p, uint64_t bytes, bool second) {
    ft_route *r = p->route;
    uint32_t nodes = p->nodes, base = (uint32_t)r->link_count, last = base + 2 * (nodes - 1) - 1;
    for (uint32_t i = base; i <= last; i++) add_stream(p, 0, 0, bytes, SLOT_DATA_BYTES[r->method.protocol]);
    for (uint32_t place = 1; place < nodes && !r->out_of_memory; place++) {
        uint32_t parent = tree_parent(place, nodes), order = tree_order(place, nodes);
        ft_synth_link *up = &r->links[base + order], *down = &r->links[last - order];
        up->from = down->to = tree_rank(p, place, second);
        up->to = down->from = tree_rank(p, parent, second);
        up->drain = parent ? base + tree_order(parent, nodes) : last - order;
        ft_synth_link *onward = &r->links[up->drain];
        onward->feeds[onward->feed_count++] = base + order;
        if (parent) down->feeds[down->feed_count++] = last - tree_order(parent, nodes);
    }
    r->hops = 2 * (highest_bit(nodes - 1) + 1);
}

/* PAT halves its messages until a channel's buffer makes 32 of them in a gather, or 16 in a reduce-scatter. */
static uint64_t pat_slice_bytes(const planner *p, uint64_t bytes) {
    uint64_t slice_bytes = SLOT_DATA_BYTES[PROTOCOL_SIMPLE], slices = p->op->kind == OP_ALL_GATHER ? 32 : 16;
    while (slice_bytes > MIN_PAT_SLICE_BYTES && slice_bytes * slices > bytes) slice_bytes /= 2;
    return slice_bytes;
}

/* PAT spreads each shard over a binomial tree of its own. The link 2^k places long carries one shard for each odd
 * multiple of 2^k below the number of nodes. A gather sends to lower ranks, the farthest first, and a reduce-scatter
 * retraces it. */
static void route_pat(planner *p, uint64_t bytes) {
    const bool gathers = p->op->kind == OP_ALL_GATHER;
    const uint32_t nodes = p->nodes, rounds = highest_bit(nodes - 1) + 1;
    const uint64_t slice_bytes = pat_slice_bytes(p, bytes);
    for (uint32_t round = 0, previous_shift = 0; round < rounds; round++) {
        const uint32_t distance = 1U << (gathers ? rounds - 1 - round : round);
        const uint32_t shift = gathers ? nodes - distance : distance, base = (uint32_t)p->route->link_count;
        const uint64_t shards = ((nodes - 1) / distance + 1) / 2;
        for (uint32_t node = 0; node < nodes; node++) {
            ft_synth_link *link = add_stream(p, rank_on(p, node), rank_on(p, (node + shift) % nodes),
                                             shards * ft_divide_up(bytes, nodes), slice_bytes);
            if (round) link->feeds[link->feed_count++] = base - nodes + (node + nodes - previous_shift) % nodes;
        }
        previous_shift = shift;
    }
    p->route->hops = rounds;
}

/* NCCL passes a broadcast along its ring. Gloo doubles the nodes that have it, a whole buffer at a time. */
static void route_broadcast(planner *p, uint64_t bytes) {
    uint32_t root = p->op->peer / p->per_node, base = (uint32_t)p->route->link_count;
    for (uint32_t place = 1; place < p->nodes; place++) {
        uint32_t source = p->gloo ? place ^ 1U << highest_bit(place) : place - 1;
        ft_synth_link *link =
            add_stream(p, rank_on(p, (root + source) % p->nodes), rank_on(p, (root + place) % p->nodes), bytes,
                       p->gloo ? bytes : SLOT_DATA_BYTES[p->route->method.protocol]);
        if (source) link->feeds[link->feed_count++] = base + source - 1;
        if (!p->gloo && place + 1 < p->nodes) link->drain = base + place;
    }
    p->route->hops = p->gloo ? highest_bit(p->nodes - 1) + 1 : p->nodes - 1;
}

static void route_send(planner *p, uint32_t from, uint32_t to, uint64_t bytes) {
    uint64_t nccl_slice = bytes < SEND_BYTES ? SEND_BYTES / 4 : bytes < 8 * SEND_BYTES ? SEND_BYTES / 2 : SEND_BYTES;
    add_stream(p, from, to, bytes, p->op->kind == OP_STREAM ? MiB : p->gloo ? bytes : nccl_slice);
}

/* The load on a member's experts, relative to the mean. */
static double demand(const planner *p, uint32_t member) {
    ft_random random = {ft_mix(p->op->routing) + ft_mix(rank_of(p, member))};
    return 1 + p->job->routing_skew * (2 * ft_random_uniform(&random) - 1);
}

static void route_all_to_all(planner *p) {
    uint32_t n = p->op->group.size;
    uint64_t tokens = p->op->bytes / p->op->unit_bytes;
    double all = 0;
    for (uint32_t member = 0; member < n; member++) all += demand(p, member);
    for (uint32_t distance = 1; distance < n; distance++)
        for (uint32_t from = 0; from < n; from++) {
            uint32_t to = (from + distance) % n;
            if (from / p->per_node == to / p->per_node) continue;
            double share = demand(p, p->op->kind == OP_DISPATCH ? to : from) / all;
            uint64_t bytes = (uint64_t)round(share * (double)tokens) * p->op->unit_bytes;
            if (bytes) route_send(p, rank_of(p, from), rank_of(p, to), bytes);
        }
}

/* Channels take the group's NICs in turn. A small buffer uses fewer. */
static void route_channels(planner *p, const ft_synth_spec *spec) {
    const ft_op *op = p->op;
    uint32_t members_each_nic = (uint32_t)most(p->job->gpus_per_node / p->job->rails / op->group.stride, 1);
    uint32_t lanes = (uint32_t)ft_divide_up(p->per_node, members_each_nic);
    if (!p->gloo) p->route->method = ft_tune(spec, p->job, op, (ft_communicator_shape){p->nodes, p->per_node, lanes});
    bool tree = p->route->method.algorithm == ALGORITHM_TREE;
    uint64_t worthwhile = p->gloo ? 1 : most(op->bytes / LEAST_CHANNEL_BYTES, 1);
    lanes = (uint32_t)most(least(lanes, worthwhile), 1);
    uint64_t each_lane = least(p->job->channels, most(worthwhile / lanes & ~UINT64_C(1), 1));
    if (spec->detail == DETAIL_COLLECTIVE) each_lane = least(each_lane, tree ? 2 : 1);
    uint64_t channels = most(lanes * each_lane, 1), left = op->bytes;
    uint64_t share = round_up(ft_divide_up(op->bytes, channels), NCCL_ALIGNMENT);
    for (p->channel = 0; left; p->channel++) {
        uint64_t bytes = least(share, left);
        left -= bytes;
        p->local = p->channel % lanes * members_each_nic;
        if (tree)
            route_tree(p, bytes, p->channel / lanes % 2);
        else if (p->route->method.algorithm == ALGORITHM_PAT)
            route_pat(p, bytes);
        else
            (op->kind == OP_BROADCAST ? route_broadcast : route_ring)(p, bytes);
    }
}

void ft_route_plan(ft_route *route, const ft_synth_spec *spec, const ft_job_spec *job, const ft_op *op) {
    planner p = {route, job, op, spec->transport == TRANSPORT_GLOO, .per_node = ft_members_per_node(job, op->group)};
    p.nodes = op->group.size / p.per_node;
    route->link_count = route->chunks_count = 0;
    route->method = (ft_method){ALGORITHM_RING, PROTOCOL_SIMPLE};
    route->window = NCCL_SLOTS;
    route->hops = 1;
    if (op->kind == OP_SEND || op->kind == OP_STREAM)
        route_send(&p, op->group.first, op->peer, op->bytes);
    else if (op->kind == OP_DISPATCH || op->kind == OP_COMBINE)
        route_all_to_all(&p);
    else
        route_channels(&p, spec);
    if (route->out_of_memory) route->link_count = 0;
}

void ft_route_clear(ft_route *route) {
    free(route->links);
    free(route->chunks);
    *route = (ft_route){0};
}
