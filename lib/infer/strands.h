/* A job's links as a graph, each with what it carries in a typical step, and when. */
#ifndef FT_INFER_STRANDS_H
#define FT_INFER_STRANDS_H

#include "base/workers.h"
#include "cadence/cadence.h"
#include "infer/crowds.h"

enum { FT_MARKS = 16 };

typedef struct ft_strand {
    const ft_link *link;
    uint32_t src, dst; /* places in the graph's hosts */
    struct ft_strand *reverse;
    double bytes;            /* in a typical step */
    double error;            /* the share by which `bytes` may be off, from the scatter of the steps */
    bool steady;             /* used in nearly every step */
    bool claimed;            /* by a team */
    double mark_s[FT_MARKS]; /* after the step's first byte, when each further share of `bytes` had passed */
} ft_strand;

typedef FT_LIST(ft_strand *) ft_strands;

typedef struct {
    ft_hosts hosts;
    ft_strands all;
    ft_strands *out; /* by place in `hosts` */
    ft_beats sample; /* a few ordinary steps */
    double period_s;
    ft_arena *arena, *scratch;
} ft_graph;

ft_graph ft_graph_of(ft_view links, const ft_cadence *cadence, const ft_worker *worker);

double ft_strands_bytes(ft_strands strands);

/* How differently two strands are timed: 0 if alike, near 1 if one is over before the other starts. */
double ft_strands_distance(const ft_strand *a, const ft_strand *b);

/* Whether one is over before the other starts. */
static inline bool ft_strands_in_turn(const ft_strand *a, const ft_strand *b) {
    return a->mark_s[FT_MARKS - 1] < b->mark_s[0] || b->mark_s[FT_MARKS - 1] < a->mark_s[0];
}

typedef struct {
    double lag_s; /* how long `b` runs behind `a`; negative if it is ahead */
    bool always;  /* `b` is behind at every moment */
    bool apart;   /* they take turns, with work between; else they belong to one collective */
} ft_turns;

ft_turns ft_strands_turns(const ft_graph *graph, const ft_strand *a, const ft_strand *b);

/* How far `a` is ahead of `b`, as a share of a step's bytes, in the longer pauses of a step. It is 0 between steps. */
typedef struct {
    double least, most, mean;
    double least_at; /* the share of `a` that has passed when it is least ahead */
} ft_lead;

ft_lead ft_strands_lead(const ft_graph *graph, const ft_strand *a, const ft_strand *b);

#endif
