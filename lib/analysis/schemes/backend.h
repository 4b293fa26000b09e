/* What each communication library does with a collective. A backend is a row of data. */
#ifndef FT_ANALYSIS_SCHEMES_BACKEND_H
#define FT_ANALYSIS_SCHEMES_BACKEND_H

#include "analysis/collectives/patterns.h"

enum { FT_OP_COUNT = FT_OP_BARRIER + 1 };

typedef enum { FT_BACKEND_NCCL, FT_BACKEND_GLOO, FT_BACKEND_OTHER, FT_BACKEND_COUNT } ft_backend_id;

/* NCCL's LL128 adds a flag to every 15 words. */
#define FT_LL128 (16.0 / 15)

/* LL128 rounds each rank's part up to whole lines, which adds up to this share. */
#define FT_FLAG_ROUNDING 4e-4

/* Each number is the share of the backend's jobs that the comment describes, unless it says otherwise. */
typedef struct {
    ft_backend_id id;
    double share;                   /* of all jobs */
    double handshakes;              /* whose receivers ask for each message with 48 bytes */
    double fast;                    /* that send at 25 Gbit/s or more */
    double usage[FT_PATTERN_COUNT]; /* that show each pattern */
    unsigned carries[FT_OP_COUNT];  /* the patterns that can carry each operation, as bits */
    double mixed_precision;         /* of sharded jobs, whose gradients are twice as wide as their parameters */
    double wide_gradients;          /* of small models, whose gradients have 32 bits */
    double scatters_by_all_reduce;  /* that use a whole all-reduce in place of a reduce-scatter */
    bool flags;                     /* it may add LL128's flags to any call */
    bool round_trips;    /* it waits briefly between the chunks of a collective, at the same places every time */
    bool rails;          /* it spreads a node's traffic over its NICs */
    bool pair_is_a_tree; /* between two nodes, an all-reduce sends each byte once */
    bool broadcasts_by_binomial_tree; /* whose last edge, on 2^k + 1 ranks, lies on the ring */
} ft_backend;

const ft_backend *ft_backend_at(ft_backend_id id);

#endif
