/* A process group's matrix of bytes, explained as a sum of patterns. Patterns name no framework. */
#ifndef FT_ANALYSIS_COLLECTIVES_PATTERNS_H
#define FT_ANALYSIS_COLLECTIVES_PATTERNS_H

#include "analysis/collectives/profile.h"

#include <fabtap/analysis.h>

typedef enum {
    FT_PATTERN_PAIR,
    FT_PATTERN_RING,
    FT_PATTERN_REVERSE_RING, /* the other way round, at other times */
    FT_PATTERN_TWO_WAY,      /* with both neighbours at once */
    FT_PATTERN_TREE,
    FT_PATTERN_HALVING,  /* recursive halving and doubling */
    FT_PATTERN_BINOMIAL, /* to peers at power-of-two distances: PAT, and broadcasts */
    FT_PATTERN_ALL_TO_ALL,
    FT_PATTERN_STAR,
    FT_PATTERN_CHAIN, /* there and back, with work between */
    FT_PATTERN_RELAY, /* down a chain, one way only */
    FT_PATTERN_GOSSIP,
    FT_PATTERN_OTHER,
    FT_PATTERN_COUNT
} ft_pattern;

typedef struct {
    ft_topology topology;
    double elsewhere; /* how often periodic traffic other than training has this pattern */
} ft_pattern_facts;

const ft_pattern_facts *ft_facts_of_pattern(ft_pattern pattern);

/* One way to explain a group's bytes. */
typedef struct {
    double share[FT_PATTERN_COUNT]; /* they add up to 1 */
    double plausibility;            /* 0 to 1: how well the timing of the links suits it */
    ft_host_list hosts;             /* in ring or stage order where there is one; servers first */
    bool uneven;                    /* the links of its one ring differ, though each is exact */
    bool in_sets;                   /* its all-to-alls stay within sets of its hosts */
    bool partial;                   /* it goes on beyond the view */

    /* The bytes that a member sends in a step, if the algorithm wastes nothing. For a star and for gossip, the bytes of
     * one message. */
    ft_estimate member_bytes;
    double mean_bytes; /* the same, including any broadcast of buffers */

    const ft_edge *lead;   /* the link that shows the sequence of collectives; NULL if only the sum of all links does */
    const ft_edge *back;   /* of the reverse ring, or the link back from `lead` */
    const ft_edge *sample; /* a link that carries only the all-to-all */
    const ft_edge *closing; /* joins the two ends of a chain */
    ft_lead ahead;          /* of `lead` over `back`, for a pair or a chain */
    size_t servers;
} ft_mixture;

typedef FT_LIST(ft_mixture) ft_mixtures;

/* Every explanation that the bytes allow. There is at least one. */
ft_mixtures ft_find_mixtures(const ft_graph *graph, ft_step_spans sample, const ft_worker *worker);

ft_pattern ft_main_pattern(const ft_mixture *mixture);
ft_topology ft_mixture_topology(const ft_mixture *mixture);

/* The state of the search for mixtures. Each finder below adds the mixtures that it recognises. */
typedef struct {
    const ft_graph *graph;
    ft_step_spans sample;
    ft_arena *arena, *scratch;
    ft_mixtures found;
} ft_pattern_search;

/* A mixture of one pattern, with the graph's hosts and its mean bytes. */
ft_mixture ft_whole_mixture(const ft_graph *graph, ft_pattern pattern, double plausibility);
void ft_add_mixture(ft_pattern_search *search, const ft_mixture *mixture);

static inline ft_estimate ft_exactly(double value) { return (ft_estimate){value, value, value, NULL}; }

/* Rises smoothly from near 0 at `no` to near 1 at `yes`. */
static inline double ft_soft_threshold(double value, double no, double yes) {
    return 1 / (1 + exp(-10 * ((value - no) / (yes - no) - 0.5)));
}

void ft_find_rings(ft_pattern_search *search);  /* rings.c: a ring, and what lies beside it */
void ft_find_chains(ft_pattern_search *search); /* chains.c: pairs, paths and open rings */
void ft_find_stars(ft_pattern_search *search);  /* stars.c: stars and changing peers */
void ft_find_trees(ft_pattern_search *search);  /* trees.c: trees, halving and doubling */

/* chains.c. 0 to 1: how clearly `b` waits for some computation before it forwards or answers the bytes of `a`. */
double ft_turn_taking(const ft_edge *a, const ft_edge *b, ft_step_spans sample, ft_arena *scratch);

/* stars.c. 0 to 1: how clearly all that a host receives in a step comes before or after all that it sends. */
double ft_star_strength(const ft_graph *graph, uint32_t hub, ft_step_spans sample, ft_arena *scratch);

/* trees.c. Whether the graph is a single algorithm even though it can be factored, as halving and doubling can. */
bool ft_is_one_algorithm(const ft_graph *graph, ft_step_spans sample, ft_arena *scratch);

/* trees.c. Whether edges with these bytes form one tree or two. */
bool ft_is_tree(const ft_graph *graph, const double *bytes, double negligible);

#endif
