/* How NCCL and Gloo carry out an operation: which links between nodes they use, and the messages on each. */
#ifndef FT_SIM_SYNTH_ROUTE_H
#define FT_SIM_SYNTH_ROUTE_H

#include "sim/synth/spec.h"

typedef enum {
    OP_ALL_REDUCE,
    OP_ALL_GATHER,
    OP_REDUCE_SCATTER,
    OP_BROADCAST,
    OP_DISPATCH, /* all-to-all: tokens go to their experts */
    OP_COMBINE,  /* and come back */
    OP_SEND,
    OP_STREAM, /* a send outside the library, such as to storage */
    OP_COUNT
} ft_op_kind;

/* The ranks first, first + stride, and so on. */
typedef struct {
    uint32_t first, stride, size;
} ft_synth_group;

typedef struct {
    ft_op_kind kind;
    ft_synth_group group;  /* of a send: the sender alone */
    uint32_t peer;         /* the member that broadcasts, or the rank that receives a send */
    uint32_t communicator; /* operations share connections only if they share this */
    uint32_t unit_bytes;   /* of an element, or of a token in an all-to-all */
    uint64_t bytes;        /* the full buffer; in an all-to-all, what one rank gives */
    uint64_t routing;      /* seeds an all-to-all's uneven shares */
} ft_op;

typedef struct {
    uint32_t algorithm, protocol; /* neither is AUTO */
} ft_method;

/* `count` chunks of `bytes`, each sent as the link's `slices` messages of up to `slice_bytes`. Some may be empty. */
typedef struct {
    uint64_t count, bytes, slice_bytes;
} ft_chunks;

enum { MAX_FEEDS = 2 };

typedef struct {
    uint32_t from, to; /* ranks */
    uint32_t channel;
    uint32_t first_chunks, end_chunks; /* in the route's `chunks` */
    uint64_t slices;

    /* Message i forwards message i - lead of each feeding link. If a feeding link has fewer messages, it forwards the
     * one at the same fraction of that link's. With no lead, feeding links come earlier in the route. */
    uint32_t feeds[MAX_FEEDS], feed_count, lead;
    uint32_t drain; /* the link that empties the receiver's buffer, or FT_NONE if the receiver keeps the data */
} ft_synth_link;

typedef struct {
    ft_synth_link *links;
    ft_chunks *chunks;
    size_t link_count, link_capacity, chunks_count, chunks_capacity;
    ft_method method;
    uint32_t window; /* messages that a receiver has room for */
    uint32_t hops;   /* links that the operation crosses one after another */
    bool out_of_memory;
} ft_route;

/* How many members of a group share a node. */
uint32_t ft_members_per_node(const ft_job_spec *job, ft_synth_group group);

/* Replaces the route. Without the detail of messages, channels that would use the same links are taken as one. */
void ft_route_plan(ft_route *route, const ft_synth_spec *spec, const ft_job_spec *job, const ft_op *op);
void ft_route_clear(ft_route *route);

/* A message's bytes with the flags that the protocol mixes in. */
uint64_t ft_route_inflate(const ft_route *route, uint64_t bytes);

#endif
