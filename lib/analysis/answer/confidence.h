/* Confidence is a measured frequency: how often claims with such a margin were right.
 *
 * A claim's margin is the odds in its favour, in bits. It combines the weight of the fits behind the claim, how
 * clearly the steps repeat, and the lead over the next way to cut them. A new scheme moves the margins of the
 * others, so run tests/accuracy/calibrate.py again after adding one. */
#ifndef FT_ANALYSIS_ANSWER_CONFIDENCE_H
#define FT_ANALYSIS_ANSWER_CONFIDENCE_H

#include <math.h>

/* From this confidence on, a claim is called sure. */
#define FT_SURE 0.8

typedef enum {
    FT_CLAIM_JOB,
    FT_CLAIM_PERIOD,
    FT_CLAIM_STRATEGY,
    FT_CLAIM_SIZE,
    FT_CLAIM_STRAGGLER,
    FT_CLAIM_COUNT
} ft_claim;

const char *ft_claim_name(ft_claim claim);

double ft_confidence(ft_claim claim, double margin_bits);

/* The same for a job that was found in the counters of ports. */
double ft_port_confidence(ft_claim claim, double margin_bits);

/* The log-odds, in bits, of a claim that has this share of the fits' weight. */
static inline double ft_margin_of(double weight) { return log2(fmax(weight, 1e-6) / fmax(1 - weight, 1e-6)); }

/* The margin of a claim that needs two others to be right. */
static inline double ft_margin_of_both(double a_bits, double b_bits) {
    return ft_margin_of(1 / (1 + exp2(-a_bits)) / (1 + exp2(-b_bits)));
}

#endif
