/* A job under one way of cutting its steps: its groups as measured, and every fit of the whole. */
#ifndef FT_ANALYSIS_ANSWER_EXPLANATION_H
#define FT_ANALYSIS_ANSWER_EXPLANATION_H

#include "analysis/collectives/axes.h"
#include "analysis/jobs/discover.h"
#include "analysis/schemes/scorer.h"

/* What is known of a job apart from its traffic. */
typedef struct {
    const ft_analysis_options *options;
    double lost_share;    /* of the bytes, which the capture missed */
    double nics_per_host; /* the NICs that were seen under one host name; 0 if hosts are nodes with any number */
    bool shares_hosts;    /* with a heavier job that runs at the same time */
} ft_setting;

/* One fit for each axis. */
typedef struct {
    const ft_fit *fits[FT_MAX_AXES];
    ft_role roles[FT_MAX_AXES];
    size_t axis_count;
    size_t main_axis; /* the axis that names the strategy, and holds the gradients if any does */
    ft_workload workload;
    ft_strategy strategy;
    uint32_t dp, tp, pp; /* 0 where the view does not show it */
    double bits;
    double weight; /* the weights of a job's fits add up to 1 */
} ft_job_fit;

typedef FT_LIST(ft_job_fit) ft_job_fits;

typedef struct {
    ft_cadence cadence; /* without steps, it has one stretch of traffic in their place */
    ft_job_traffic traffic;
    ft_graphs rails; /* the heaviest first */
    ft_grid grid;    /* of the heaviest rail */
    ft_nodes nodes;
    ft_job_fits fits;         /* the best first; none if nothing was measured */
    double bits;              /* of all fits together, and of the cadence */
    double cycle_margin_bits; /* its lead over the next best way to cut the steps */
} ft_explanation;

/* explain.c. The best of a candidate's rival cadences, or none if it is not a job. */
ft_explanation ft_explain(const ft_candidate *candidate, const ft_setting *setting, const ft_worker *worker);

/* explain.c. The weight of the fits under which a step would look the same if it were one micro-batch of several. */
double ft_weight_of_one_micro_batch(const ft_explanation *e);

/* combine.c. `by_axis` holds each axis's own fits. Returns the bits of them all. */
double ft_combine_fits(const ft_fits *by_axis, size_t axis_count, const ft_nodes *nodes, ft_dtype dtype,
                       ft_job_fits *combined, const ft_worker *worker);

/* The axis in a role, or FT_NONE. */
uint32_t ft_axis_in(const ft_job_fit *fit, ft_role role);

/* widths.c. Fills `odds` with the probability of gradients of 4, 2 and 1 bytes, given the fit, the size and the type
 * that the operator gave. Returns their sum. */
enum { FT_WIDTHS = 3 };
double ft_width_odds(const ft_fit *fit, double gradient_bytes, ft_dtype said, double odds[FT_WIDTHS]);

/* widths.c. The likeliest width where the scheme is unknown. */
double ft_usual_width(double gradient_bytes);

static inline double ft_width_at(size_t index) { return (double)(4 >> index); }
static inline double ft_width_of(ft_dtype dtype) { return dtype == FT_DTYPE_FP32 ? 4 : dtype == FT_DTYPE_FP8 ? 1 : 2; }

#endif
