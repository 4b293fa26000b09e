/* Shows the elapsed time during a long call that reports no progress. */
#include "cli.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { POLLS_PER_S = 20 };

struct cli_stopwatch {
    cli_progress line;
    pthread_t thread;
    atomic_bool stopped;
};

static void *show_elapsed_time(void *context) {
    cli_stopwatch *stopwatch = context;
    for (unsigned polls = 1; !stopwatch->stopped; polls++) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000000 / POLLS_PER_S}, NULL);
        if (polls % POLLS_PER_S) continue;
        fprintf(stderr, "\r%s, %u s so far\033[K", stopwatch->line.doing, polls / POLLS_PER_S);
        stopwatch->line.drawn = true;
    }
    return NULL;
}

cli_stopwatch *cli_stopwatch_start(const cli_args *args, const char *doing) {
    const cli_progress line = cli_progress_start(args, doing);
    cli_stopwatch *stopwatch = line.enabled ? calloc(1, sizeof *stopwatch) : NULL;
    if (!stopwatch) return NULL;
    stopwatch->line = line;
    if (pthread_create(&stopwatch->thread, NULL, show_elapsed_time, stopwatch) == 0) return stopwatch;
    free(stopwatch);
    return NULL;
}

void cli_stopwatch_end(cli_stopwatch *stopwatch) {
    if (!stopwatch) return;
    stopwatch->stopped = true;
    pthread_join(stopwatch->thread, NULL);
    cli_progress_end(&stopwatch->line);
    free(stopwatch);
}
