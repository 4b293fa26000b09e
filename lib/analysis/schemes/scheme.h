/* A scheme is a way to spread a model over hosts. It proposes layouts, and predicts the traffic of each. It gives
 * priors, which say how common each trait is among its jobs. It never says how well a layout fits: the scorer does
 * that. */
#ifndef FT_ANALYSIS_SCHEMES_SCHEME_H
#define FT_ANALYSIS_SCHEMES_SCHEME_H

#include "analysis/collectives/traffic.h"
#include "analysis/schemes/backend.h"

/* What a process group is for. */
typedef enum {
    FT_ROLE_OTHER,
    FT_ROLE_DATA,
    FT_ROLE_SHARD, /* a data group that shards, beside another that replicates */
    FT_ROLE_TENSOR,
    FT_ROLE_PIPELINE,
    FT_ROLE_EXPERT,
    FT_ROLE_SERVER,
    FT_ROLE_COUNT
} ft_role;

enum { FT_QUIET_CLASSES = 7 };
typedef enum { FT_ROW_NONE, FT_ROW_PART, FT_ROW_SHORT, FT_ROW_WHOLE, FT_ROW_CLASSES } ft_row_class;
enum { FT_EXCHANGE_CLASSES = 3 };

/* Priors: the share of a layout's jobs whose steps have each trait. */
typedef struct {
    /* The longest pause holds about 7, 17, 28, 45, 67, 88 or 100% of the waiting. */
    double quiet[FT_QUIET_CLASSES];
    /* By the share of the bytes that lie in a row of equal bursts: little, most, all in under eight bursts, or all. */
    double row[FT_ROW_CLASSES];
    double broadcasts; /* it broadcasts its parameters at start-up */
    double saturates;  /* it saturates its link, and waits for under a tenth of the step */
} ft_priors;

/* One collective of a predicted sequence. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): initialisers give the operation first */
typedef struct {
    ft_operation operation;
    double bytes;       /* on the profile's axis */
    double window;      /* the width of the range in which its end was sought, if it was */
    bool read;          /* its size was read from the traffic, so a match is no evidence */
    bool after_compute; /* a pause is due before it */
    bool turns;         /* it lies between two passes, where the longest pauses mostly are */
    bool open;          /* it stands for several, with pauses anywhere between them */
} ft_call;

typedef FT_LIST(ft_call) ft_calls;

typedef struct {
    const char *variant, *evidence;
    double share; /* the share of the scheme's jobs with this layout, as far as traffic can tell layouts apart */
    const ft_priors *priors;

    double volume[FT_OP_COUNT]; /* the share of the bytes in each operation */
    unsigned free_ratios;       /* how many ratios of these volumes were read from the traffic */
    ft_calls calls;             /* one repeat of the step; may be empty */
    double begins_at;           /* the position of the first call in the profile */
    bool has_sequence;          /* it would show in the sequence of sizes, even if `calls` does not predict them */
    bool one_call;              /* the step is a single collective */
    bool starts_step;           /* the first call begins the forward pass */
    bool gathers_in_backward;
    bool ends_one_way; /* on a pair, one host sends while the other does not */
    bool uneven_links; /* round a ring, each link misses another rank's shard */
    bool unexplained;  /* a null scheme, which allows any pattern */

    /* The bytes of one pass, as shares of a member's bytes. A pass is the traffic of one all-gather of the gradients,
     * or of the parameters. The values are 0 if unknown. */
    ft_estimate gradient_pass;
    ft_estimate parameter_pass; /* only where the model has more parameters than gradients */
    bool narrow_parameters;     /* they have half the width of the gradients */

    uint32_t zero_stage, micro_batches, layers, buckets;
    const char *schedule;
    ft_estimate activation_pass; /* of one message, likewise */
    double tied_bytes;           /* of an embedding that both ends of a pipeline hold */
} ft_layout;

typedef struct ft_proposal ft_proposal;

typedef struct {
    const char *name;
    ft_workload workload;
    ft_strategy strategy;
    ft_role role;
    void (*propose)(ft_proposal *proposal);

    double share[FT_BACKEND_COUNT]; /* of each backend's jobs with one axis */
    double hybrid_share;            /* of the axes of jobs with several */
    double arrivals[FT_ARRIVALS_COUNT];
    double varies;                         /* the share whose bytes differ from step to step */
    double exchanges[FT_EXCHANGE_CLASSES]; /* with under 3, under 8, or more all-to-alls in a step */
    double spread_exchanges;               /* whose all-to-alls leave no long pause in the step */

    bool each_micro_batch; /* by default, all its traffic repeats for every micro-batch */
    const char *family;
    const char *hidden_part; /* why the gradients that cross are not the whole model; NULL if they are */
} ft_scheme;

/* Whether the bytes are enough for gradients; fewer could be heartbeats, or one layer's activations. Compressed
 * gradients can be that few, so the limit is lower for a ring with Gloo's handshakes, which heartbeats lack. */
static inline bool ft_may_be_gradients(const ft_traffic *traffic) {
    const bool reduces = traffic->handshakes == FT_PRESENT && traffic->mixture.share[FT_PATTERN_RING] > 0;
    return traffic->mixture.member_bytes.value > FT_SMALLEST_STEP / (reduces ? 16 : 1);
}

#define SCHEME(name) extern const ft_scheme ft_scheme_##name;
#include "analysis/schemes/schemes.def"
#undef SCHEME

#define FT_TRAINING_ARRIVALS                                                                                           \
    { [FT_ARRIVALS_STEADY] = 0.98, [FT_ARRIVALS_RANDOM] = 0.02 }

struct ft_proposal {
    const ft_traffic *traffic;
    const ft_backend *backend;
    double gpus; /* in a node, as far as is known */
    ft_arena *scratch;

    /* For the scorer. */
    const ft_scheme *scheme;
    double dense_share; /* 0 unless the layouts lie beside an all-to-all */
    struct ft_scoreboard *board;
};

/* Hands a layout to the scorer, which copies what it keeps. */
void ft_submit(const ft_proposal *proposal, const ft_layout *layout);

/* A long row of equal bursts can be read in very many ways. A scheme that searches stops once this is false. */
bool ft_may_search_on(const ft_proposal *proposal);

/* Proposes the layouts of `dense` for the bytes that are not in the all-to-all. `share` of the scheme's jobs use
 * `dense`. */
void ft_propose_beside_exchange(const ft_proposal *proposal, const ft_scheme *dense, double share);

/* A pattern's share of the bytes that the layout must explain. */
double ft_pattern_share(const ft_proposal *proposal, ft_pattern pattern);

/* reductions.c. The ways in which a sharded model's gradients are reduced. */
typedef struct {
    ft_operation operation;
    bool narrow_parameters;
    double passes;
    double gathers; /* its bytes, in gathers of the same parameters */
    double
        by_tree; /* the share of those bytes that it sends: trees send less than a ring through all of a node's GPUs */
} ft_gradient_reduction;

enum { FT_REDUCTIONS = 4 };
ft_gradient_reduction ft_reduction_at(const ft_proposal *proposal, size_t index);

/* The share of jobs that reduce in this way. A share `by_choice` of jobs uses an all-reduce whatever the backend. */
double ft_reduction_share(const ft_gradient_reduction *reduction, const ft_backend *backend, double by_choice);

/* Fills in the volumes and the size for a step that gathers the model `gathers` times and reduces it `reductions`
 * times. */
void ft_lay_out_shards(ft_layout *layout, const ft_gradient_reduction *reduction, double gathers, double reductions);

/* tensor.c. How common this number of ranks is under tensor parallelism, relative to other jobs. It must divide the
 * attention heads. */
double ft_share_of_tensor_degree(uint32_t ranks);

/* Priors that several schemes share. */
extern const ft_priors FT_FLAT_PRIORS;

#endif
