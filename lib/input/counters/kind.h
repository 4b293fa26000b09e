/* Decides from their readings alone whether counters hold running totals or increments. */
#ifndef FT_INPUT_COUNTERS_KIND_H
#define FT_INPUT_COUNTERS_KIND_H

#include "input/counters/totals.h"

typedef struct {
    enum { FT_INCREMENTS, FT_TOTALS, FT_EITHER } kind;
    const char *doubt; /* why it could be either; with FT_INCREMENTS, NULL or why they still might be totals */
} ft_counter_kind;

/* The counters come from one table, and so are of one kind. `rises` has the ordinary rises of them all. */
ft_counter_kind ft_kind_of(const ft_plateaus *counters, size_t count, const ft_rate_histogram *rises,
                           ft_arena *scratch);

#endif
