#include "analysis/schemes/backend.h"

#define ON(pattern) (1U << FT_PATTERN_##pattern)
#define ANYWHERE (ON(PAIR) | ON(OTHER))
#define SENDS (ON(STAR) | ON(CHAIN) | ON(RELAY) | ON(GOSSIP))

#define USAGE(reverse_ring, two_way, tree, halving, binomial)                                                          \
    {                                                                                                                  \
        [FT_PATTERN_PAIR] = 1, [FT_PATTERN_RING] = 0.8, [FT_PATTERN_REVERSE_RING] = (reverse_ring),                    \
        [FT_PATTERN_TWO_WAY] = (two_way), [FT_PATTERN_TREE] = (tree), [FT_PATTERN_HALVING] = (halving),                \
        [FT_PATTERN_BINOMIAL] = (binomial), [FT_PATTERN_ALL_TO_ALL] = 1, [FT_PATTERN_STAR] = 1,                        \
        [FT_PATTERN_CHAIN] = 1, [FT_PATTERN_RELAY] = 1, [FT_PATTERN_GOSSIP] = 1, [FT_PATTERN_OTHER] = 0.01             \
    }

static const ft_backend BACKENDS[FT_BACKEND_COUNT] = {
    {FT_BACKEND_NCCL, .share = 0.55, .handshakes = 0.001, .fast = 0.8, .usage = USAGE(0.1, 0.01, 0.6, 0.001, 0.3),
     .carries = {[FT_OP_ALL_REDUCE] = ANYWHERE | ON(RING) | ON(TWO_WAY) | ON(TREE),
                 /* On three nodes, PAT's two distances are two rings. */
                 [FT_OP_ALL_GATHER] = ANYWHERE | ON(RING) | ON(REVERSE_RING) | ON(TWO_WAY) | ON(BINOMIAL),
                 [FT_OP_REDUCE_SCATTER] = ANYWHERE | ON(RING) | ON(REVERSE_RING) | ON(TWO_WAY) | ON(BINOMIAL),
                 [FT_OP_BROADCAST] = ANYWHERE | ON(RING),
                 [FT_OP_ALL_TO_ALL] = ON(PAIR) | ON(ALL_TO_ALL),
                 [FT_OP_SEND] = SENDS},
     .mixed_precision = 0.5, .wide_gradients = 0.7, .scatters_by_all_reduce = 0.002, .flags = true, .rails = true,
     .pair_is_a_tree = true},
    {FT_BACKEND_GLOO, .share = 0.15, .handshakes = 0.97, .fast = 0.01, .usage = USAGE(1, 0.002, 0.002, 0.01, 1),
     .carries = {[FT_OP_ALL_REDUCE] = ANYWHERE | ON(RING) | ON(HALVING),
                 [FT_OP_ALL_GATHER] = ANYWHERE | ON(REVERSE_RING),
                 [FT_OP_REDUCE_SCATTER] = ANYWHERE | ON(RING),
                 [FT_OP_BROADCAST] = ANYWHERE | ON(REVERSE_RING) | ON(BINOMIAL),
                 [FT_OP_ALL_TO_ALL] = ON(PAIR) | ON(ALL_TO_ALL),
                 [FT_OP_SEND] = SENDS},
     .mixed_precision = 0.04, .wide_gradients = 0.9, .scatters_by_all_reduce = 0.8, .round_trips = true,
     .broadcasts_by_binomial_tree = true},
    {FT_BACKEND_OTHER, .share = 0.3, .handshakes = 0.002, .fast = 0.15, .usage = USAGE(0.05, 0.01, 0.1, 0.5, 0.05),
     .carries = {[FT_OP_ALL_REDUCE] = ANYWHERE | ON(RING) | ON(TWO_WAY) | ON(TREE) | ON(HALVING),
                 [FT_OP_ALL_GATHER] = ANYWHERE | ON(RING) | ON(REVERSE_RING) | ON(HALVING) | ON(BINOMIAL),
                 [FT_OP_REDUCE_SCATTER] = ANYWHERE | ON(RING) | ON(HALVING),
                 [FT_OP_BROADCAST] = ANYWHERE | ON(BINOMIAL),
                 [FT_OP_ALL_TO_ALL] = ON(PAIR) | ON(ALL_TO_ALL),
                 [FT_OP_SEND] = SENDS},
     .mixed_precision = 0.1, .wide_gradients = 0.8, .scatters_by_all_reduce = 0.01, .round_trips = true}};

const ft_backend *ft_backend_at(ft_backend_id id) { return &BACKENDS[id]; }
