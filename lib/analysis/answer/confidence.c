#include "analysis/answer/confidence.h"

#include "base/error.h"

static const double MARGINS_BITS[] = {-INFINITY, 0, 1, 2, 3, 3.5, 4, 4.5, 5, 6, 8};

#define CLAIM(claim, ...) [FT_CLAIM_##claim] = {__VA_ARGS__},
static const double RATES[FT_CLAIM_COUNT][FT_COUNT(MARGINS_BITS)] = {
#include "analysis/answer/calibration.def"
};
static const double PORT_RATES[FT_CLAIM_COUNT][FT_COUNT(MARGINS_BITS)] = {
#include "analysis/ports/calibration.def"
};
#undef CLAIM

const char *ft_claim_name(ft_claim claim) {
    static const char *const NAMES[FT_CLAIM_COUNT] = {"job", "period", "strategy", "size", "straggler"};
    return NAMES[claim];
}

/* Each rate holds from its margin up to the next. */
static size_t row_of(double margin_bits) {
    size_t row = 0;
    while (row + 1 < FT_COUNT(MARGINS_BITS) && margin_bits >= MARGINS_BITS[row + 1]) row++;
    return row;
}

double ft_confidence(ft_claim claim, double margin_bits) { return RATES[claim][row_of(margin_bits)]; }
double ft_port_confidence(ft_claim claim, double margin_bits) { return PORT_RATES[claim][row_of(margin_bits)]; }
