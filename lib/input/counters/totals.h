/* From the readings of one running total to what it counted. It knows nothing of hosts, ports or tables. */
#ifndef FT_INPUT_COUNTERS_TOTALS_H
#define FT_INPUT_COUNTERS_TOTALS_H

#include "base/arena.h"
#include "base/clock.h"
#include "input/counters/rates.h"

/* Readings in a row that have one value. */
typedef struct {
    int64_t first_ns, last_ns;
    uint64_t value;
    size_t readings;
} ft_level;

typedef FT_LIST(ft_level) ft_levels;

/* Each reading must be later than the last. */
void ft_levels_add(ft_levels *levels, int64_t time_ns, uint64_t value, ft_arena *arena);

static inline double ft_seconds_between(const ft_level *from, const ft_level *to) {
    return ft_seconds_of(to->first_ns - from->last_ns);
}

/* Adds the rates of the rises that need no explaining: those that do not start from 0, and that a link could carry. */
void ft_add_plain_rises(ft_rate_histogram *histogram, ft_levels levels);

/* The bits that it takes to write down a number of unknown size. */
double ft_number_bits(uint64_t number);

typedef struct {
    int64_t start_ns, end_ns;
    uint64_t bytes;
} ft_increase;

typedef struct {
    uint64_t strays;    /* readings that were set aside */
    uint64_t wraps;     /* past 2^32 or 2^64 */
    uint64_t estimates; /* gaps in which the number of wraps was taken from the usual rate */
    uint64_t resets;    /* to 0 */
    uint64_t setbacks;  /* to another value; what moved in that interval is unknown */
} ft_counter_events;

void ft_add_events(ft_counter_events *sum, ft_counter_events more);

/* The likeliest account of a total's readings. */
typedef struct {
    FT_LIST(ft_increase) increases; /* in order */
    ft_counter_events events;
    size_t faults, dips; /* the levels that no rise explains; and of those, the ones that are no 0 and no reset */
    bool overrun; /* it has 32 bits and may have gone round unseen between polls, so the increases are not known */
    double bits;  /* that the account takes to write down the levels' values */
    double rarest_bits; /* of those, for the mere occurrence of its rarest event */
} ft_counter_history;

/* `others` has the plain rises of the counters that were read with this one, or is NULL. There must be a level. */
ft_counter_history ft_history_of(ft_levels levels, const ft_rate_histogram *others, ft_arena *arena);

/* Whether these could be the remainders of much larger numbers: they are many, and spread evenly up to 2^32. It sorts
 * them. */
bool ft_fills_32_bits(double *values, size_t count);

#endif
