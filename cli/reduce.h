/* The processes that share a reduction. fabtap links reduce_alone.c, and fabtap-mpi links mpi/ranks.c. */
#ifndef CLI_REDUCE_H
#define CLI_REDUCE_H

#include "cli.h"

#include <fabtap/reduce.h>

/* Whether this build spreads files over ranks, and so always works in pieces. */
extern const bool cli_has_ranks;

/* Gives this process's rank. Rank 0 plans, merges and reports. */
int cli_ranks_join(const cli_args *args);

/* Every rank calls it, and it returns once all have made their share of the pieces. `plan` is rank 0's, and NULL for
 * the others, or if there is nothing to do. */
void cli_ranks_share(const ft_reduction *plan, const ft_reduce_options *options);

void cli_ranks_leave(void);

#endif
