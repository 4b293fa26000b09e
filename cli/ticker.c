/* A sign of life during one long call that reports no progress. */
#include "cli.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TICKS_EACH_S = 20 };

struct cli_ticker {
    cli_progress line;
    pthread_t thread;
    atomic_bool stopped;
};

static void *tick(void *context) {
    cli_ticker *ticker = context;
    for (unsigned ticks = 1; !ticker->stopped; ticks++) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000000 / TICKS_EACH_S}, NULL);
        if (ticks % TICKS_EACH_S) continue;
        fprintf(stderr, "\r%s, %u s so far\033[K", ticker->line.doing, ticks / TICKS_EACH_S);
        ticker->line.drawn = true;
    }
    return NULL;
}

cli_ticker *cli_ticker_start(const cli_args *args, const char *doing) {
    const cli_progress line = cli_progress_start(args, doing);
    cli_ticker *ticker = line.enabled ? calloc(1, sizeof *ticker) : NULL;
    if (!ticker) return NULL;
    ticker->line = line;
    if (pthread_create(&ticker->thread, NULL, tick, ticker) == 0) return ticker;
    free(ticker);
    return NULL;
}

void cli_ticker_end(cli_ticker *ticker) {
    if (!ticker) return;
    ticker->stopped = true;
    pthread_join(ticker->thread, NULL);
    cli_progress_end(&ticker->line);
    free(ticker);
}
