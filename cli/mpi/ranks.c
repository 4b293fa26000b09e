/* Spreads the pieces of a reduction over MPI ranks. Only paths travel by MPI: pieces are written to the shared folder,
 * where rank 0 redoes any piece that another rank failed to make. An error in MPI itself ends the job. */
#include "../reduce.h"

#include <limits.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

const bool cli_has_ranks = true;

int cli_ranks_join(const cli_args *args) {
    (void)args;
    int rank, threading;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

void cli_ranks_leave(void) { MPI_Finalize(); }

/* MPI_Barrier() spins, on cores that the ranks which are still reading could use. */
static void wait_for_all(void) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;)
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
}

/* The paths, each with its zero byte. Any that do not fit in one message are left to rank 0. */
static char *list_paths(const ft_reduction *plan, int *size) {
    const char *path;
    size_t count = 0;
    for (; plan && (path = ft_reduction_pending(plan, count)) && strlen(path) < (size_t)(INT_MAX - *size); count++)
        *size += (int)strlen(path) + 1;
    MPI_Bcast(size, 1, MPI_INT, 0, MPI_COMM_WORLD);
    char *list = malloc((size_t)*size + 1), *end = list;
    if (!list) exit(MPI_Abort(MPI_COMM_WORLD, cli_fail(&(ft_error){FT_ERR_MEMORY, "out of memory"})));
    for (size_t i = 0; i < count; i++) end = stpcpy(end, ft_reduction_pending(plan, i)) + 1;
    MPI_Bcast(list, *size, MPI_CHAR, 0, MPI_COMM_WORLD);
    return list;
}

/* Files are sorted largest first and assigned to ranks in alternating order, so that no rank gets the largest of every
 * round. */
void cli_ranks_share(const ft_reduction *plan, const ft_reduce_options *options) {
    int rank, ranks, size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    char *list = list_paths(plan, &size);
    int index = 0;
    for (const char *path = list; path < list + size; path += strlen(path) + 1, index++)
        if (index % ranks == (index / ranks % 2 ? ranks - 1 - rank : rank)) ft_reduce_piece(path, options, NULL);
    free(list);
    wait_for_all();
}
