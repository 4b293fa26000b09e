/* The steps that pairs.c and ports.c have in common. */
#ifndef FT_INPUT_COUNTERS_SHARED_H
#define FT_INPUT_COUNTERS_SHARED_H

#include "input/counters/counters.h"
#include "input/counters/totals.h"

/* Adds to `table_bytes`, or fails at the limit. */
ft_status ft_count_table_bytes(ft_counters *c, uint64_t bytes, ft_error *err);

/* Totals or increments, for counters of one file that do not state it. Fails if the readings allow both. */
ft_status ft_decide_unit(const ft_counters *c, const char *file, const ft_plateaus *counters, size_t count,
                         const ft_rate_histogram *rises, ft_reading_unit *unit, ft_arena *scratch, ft_error *err);

/* Tells the user how the running totals of a file were read. */
void ft_note_totals(const ft_counters *c, const char *file, ft_counter_events events, bool unit_was_stated);

/* `counter` completes "the 32-bit total ...". */
ft_status ft_refuse_overrun(const char *file, const char *counter, ft_error *err);

/* The lower quartile of the waits between readings, since many exports leave out the rows that would be 0. It sorts the
 * waits, and gives 0 if there are none. */
int64_t ft_polling_interval_ns(double *waits_ns, size_t count);

/* Whether an increment covers the whole wait before it. After a longer wait it covers one polling interval. */
static inline bool ft_is_one_poll(int64_t wait_ns, int64_t interval_ns) {
    return wait_ns > 0 && wait_ns < interval_ns + interval_ns / 2;
}

void ft_clear_polled_ports(ft_counters *c);

#endif
