/* The progress bar. */
#include "cli.h"

#include <math.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static const double FIRST_DRAW_S = 0.3, REDRAW_S = 0.1;
enum { BAR_CELLS = 30 };

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

cli_progress cli_progress_start(const cli_args *args, const char *doing) {
    bool enabled = isatty(STDERR_FILENO) && !args->option[OPT_QUIET].given;
    return (cli_progress){.doing = doing, .enabled = enabled, .next_draw_s = now_s() + FIRST_DRAW_S};
}

void cli_progress_update(void *progress, uint64_t done_bytes, uint64_t total_bytes) {
    cli_progress *bar = progress;
    if (!bar->enabled || now_s() < bar->next_draw_s) return;
    bar->next_draw_s = now_s() + REDRAW_S;
    bar->drawn = true;
    fprintf(stderr, "\r%s ", bar->doing);
    if (total_bytes) {
        double share = fmin((double)done_bytes / (double)total_bytes, 1);
        for (int cell = 0; cell < BAR_CELLS; cell++) fputs(cell < share * BAR_CELLS ? "█" : "░", stderr);
        fprintf(stderr, " %3.0f%%  ", 100 * share);
    }
    fprintf(stderr, "%.0f MB\033[K", (double)done_bytes / 1e6);
}

void cli_progress_end(cli_progress *progress) {
    if (progress->drawn) fputs("\r\033[K", stderr);
    progress->drawn = false;
}
