/* The scorer. A fit costs bits for the choices in its layout, and bits for each measurement: the better the layout
 * predicted the measurement, the fewer. Every layout is priced on the same measurements, so costs can be compared.
 *
 * An observation that a layout expects with probability p costs -log2(p) bits. The probabilities are estimates,
 * written beside each scheme and backend. They only order the fits; confidence is measured separately, in
 * answer/confidence.h. */
#ifndef FT_ANALYSIS_SCHEMES_SCORER_H
#define FT_ANALYSIS_SCHEMES_SCORER_H

#include "analysis/schemes/scheme.h"

typedef enum {
    FT_COST_LAYOUT,
    FT_COST_BACKEND,
    FT_COST_PATTERNS,
    FT_COST_VOLUMES,
    FT_COST_SEQUENCE,
    FT_COST_TIMING,
    FT_COST_SIZES,
    FT_COST_VARIATION,
    FT_COST_BROADCAST,
    FT_COST_ARRIVALS,
    FT_COST_COUNT
} ft_cost;

/* The reason to report for a fit that lost mainly on this cost. */
const char *ft_cost_reason(ft_cost cost);

typedef struct {
    const ft_scheme *scheme;
    const ft_backend *backend;
    const ft_traffic *traffic;
    ft_layout layout;
    double costs[FT_COST_COUNT];
    double bits; /* their sum. How common the scheme and the backend are is left to the whole job's fit. */
} ft_fit;

typedef FT_LIST(ft_fit) ft_fits;

/* What is known of the nodes behind the hosts. */
typedef struct {
    double gpus;                /* in one group; 0 if unknown */
    double ranks;               /* of a group that the view cuts; 0 if unknown */
    double flags;               /* wire bytes for each byte of data under NCCL; 0 if unknown */
    bool one_ring_for_each_gpu; /* the likelier arrangement, as it is beside a pipeline */
    bool several_rails;
    double likely_gpus; /* where `gpus` is unknown */
} ft_nodes;

/* Returns each scheme's best fits under each backend that the traffic allows. */
ft_fits ft_fit_group(ft_traffics traffics, const ft_nodes *nodes, const ft_worker *worker);

static inline double ft_bits(double probability) { return -log2(ft_higher(probability, 1e-12)); }

/* sequence_cost.c. The cost of predicted calls against the pauses of a profile. It is below 0 if they match better than
 * chance, and INFINITY if their bytes do not add up to the profile's. With `flags`, any call may be inflated by LL128.
 */
double ft_sequence_bits(const ft_profile *profile, ft_calls calls, double begins_at, bool flags, ft_arena *scratch);

/* buffers.c. The logical bytes of a buffer of which one pass is this share of a member's bytes. */
ft_estimate ft_buffer_bytes(const ft_fit *fit, ft_estimate pass, const ft_nodes *nodes);

/* buffers.c. The most by which sharding over so many ranks multiplies a model's bytes. */
double ft_shard_padding(double ranks);

/* Counters include frame headers: 0.6% of a jumbo frame, 6% of 1,500 bytes, and acknowledgements on top. */
#define FT_COUNTED_USUAL 1.02
#define FT_COUNTED_MOST 1.12

static inline ft_estimate ft_scaled(ft_estimate e, double value, double low, double high) {
    return (ft_estimate){e.value * value, e.low * low, e.high * high, e.reason};
}

#endif
