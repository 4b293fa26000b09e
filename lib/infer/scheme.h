/* What a ring, a pair or a tree is doing: each scheme's law, tested against the pattern of one link. */
#ifndef FT_INFER_SCHEME_H
#define FT_INFER_SCHEME_H

#include "infer/signature.h"
#include "infer/teams.h"

typedef enum {
    FT_SCHEME_ALL_REDUCE, /* DDP, local SGD */
    FT_SCHEME_SPLIT,      /* ZeRO-1 and -2: reductions, then one gather */
    FT_SCHEME_SHARDED,    /* FSDP, ZeRO-3: gathers layer by layer */
    FT_SCHEME_TENSOR,
    FT_SCHEME_COUNT
} ft_scheme;

typedef struct {
    const char *name;
    ft_support support;
    ft_estimate pass_bytes; /* on one link, for one pass of the gradients round the ring; unknown for activations */
    uint32_t zero_stage;
} ft_fit;

typedef struct {
    ft_scheme scheme; /* the best of `fits` */
    ft_fit fits[FT_SCHEME_COUNT];
    size_t repeats; /* what follows describes the first of them */
    ft_pattern part;
    ft_rhythm rhythm;
    ft_lattice lattice;
    ft_mirror mirror;
    ft_pivot pivot;
    ft_split split;
    double begins_at; /* the position in the pattern where the forward pass starts */
    bool saturated;   /* the link is hardly ever quiet */
    bool gloo;        /* announces each message, and reduces with a whole all-reduce */
} ft_reading;

/* Gloo's receiver asks for each message with a tiny one of its own. */
bool ft_is_gloo(const ft_graph *graph, const ft_link *link);

ft_reading ft_read_scheme(const ft_graph *graph, const ft_team *team, const ft_pattern *pattern, ft_dtype dtype,
                          bool several_gpus);

#endif
