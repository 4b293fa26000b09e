/* Turns the readings of one running total into its increases. It knows nothing of hosts, ports or tables. */
#ifndef FT_INPUT_COUNTERS_TOTALS_H
#define FT_INPUT_COUNTERS_TOTALS_H

#include "base/arena.h"
#include "base/clock.h"
#include "input/counters/rates.h"

/* Consecutive readings with the same value. */
typedef struct {
    int64_t first_ns, last_ns;
    uint64_t value;
    size_t readings;
} ft_plateau;

typedef FT_LIST(ft_plateau) ft_plateaus;

/* Each reading must be later than the last. */
void ft_plateaus_add(ft_plateaus *plateaus, int64_t time_ns, uint64_t value, ft_arena *arena);

static inline double ft_seconds_between(const ft_plateau *from, const ft_plateau *to) {
    return ft_seconds_of(to->first_ns - from->last_ns);
}

/* Adds the rates of the ordinary rises: those that do not start from 0, and that a link could carry. */
void ft_add_ordinary_rises(ft_rate_histogram *histogram, ft_plateaus plateaus);

/* The cost, in bits, of stating a number whose size is not known beforehand. */
double ft_number_bits(uint64_t number);

typedef struct {
    int64_t start_ns, end_ns;
    uint64_t bytes;
} ft_increase;

typedef struct {
    uint64_t outliers;  /* readings that were ignored */
    uint64_t wraps;     /* past 2^32 or 2^64 */
    uint64_t estimates; /* gaps in which the number of wraps was taken from the usual rate */
    uint64_t resets;    /* to 0 */
    uint64_t setbacks;  /* to another value; what moved in that interval is unknown */
} ft_counter_events;

void ft_add_events(ft_counter_events *sum, ft_counter_events more);

/* The likeliest explanation of a total's readings. */
typedef struct {
    FT_LIST(ft_increase) increases; /* in order */
    ft_counter_events events;
    size_t faults, dips; /* plateaus that no rise explains; and those among them that are neither a 0 nor a reset */
    bool overrun;        /* it has 32 bits and may have wrapped unseen between polls, so the increases are unknown */
    double bits;         /* the cost of this explanation */
    double rarest_bits;  /* the part of that cost that is due to its rarest kind of event */
} ft_counter_history;

/* `others` has the ordinary rises of the counters in the same file, or is NULL. There must be a plateau. */
ft_counter_history ft_history_of(ft_plateaus plateaus, const ft_rate_histogram *others, ft_arena *arena);

/* Whether the values could be much larger numbers modulo 2^32: they are many, and spread evenly. It sorts them. */
bool ft_fills_32_bits(double *values, size_t count);

#endif
