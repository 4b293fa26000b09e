/* The build without MPI: ft_reduction_run() makes every piece itself. */
#include "reduce.h"

#include <stdlib.h>
#include <sys/stat.h>

const bool cli_has_ranks = false;

static bool is_above_one(const char *variable) {
    const char *value = getenv(variable);
    return value && strtol(value, NULL, 10) > 1;
}

int cli_ranks_join(const cli_args *args) {
    struct stat first;
    if ((is_above_one("OMPI_COMM_WORLD_SIZE") || is_above_one("SLURM_STEP_NUM_TASKS")) && args->operands.count &&
        stat(args->operands.items[0], &first) == 0 && S_ISDIR(first.st_mode))
        cli_note(args, "each rank is reading all of %s; fabtap-mpi shares the files out", args->operands.items[0]);
    return 0;
}

void cli_ranks_share(const ft_reduction *plan, const ft_reduce_options *options) { (void)plan, (void)options; }
void cli_ranks_leave(void) {}
