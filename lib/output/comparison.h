/* A comparison of a job's steps before and after a time, in words and as JSON. */
#ifndef FT_OUTPUT_COMPARISON_H
#define FT_OUTPUT_COMPARISON_H

#include "output/job_summary.h"

#include <jansson.h>

/* The change, with its cause, both sides and the links as notes. */
ft_statement ft_say_comparison(const ft_comparison *c, ft_arena *arena);

/* A short clause on the cause, such as "the network, worst on a > b". */
const char *ft_cause_clause(const ft_comparison *c, ft_arena *arena);

/* NULL when out of memory. */
json_t *ft_comparison_json(const ft_comparison *c);

#endif
