/* Holds a command to --max-memory. The library plans its work to fit, from estimates. This is the backstop for an
 * estimate that was too low: it ends the command with advice, before the kernel would end it with none.
 *
 * Memory grows only while the process runs, so a timer of processor time paces the checks. Unlike a thread, the timer
 * cannot fall behind on a busy machine. Outputs take their names only when they are whole, so none is left cut short.
 */
#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static int statistics = -1; /* /proc/self/statm */
static uint64_t max_pages;
static char farewell[256];

static uint64_t resident_pages(void) {
    char text[64] = "";
    const char *at = pread(statistics, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    uint64_t pages = 0;
    while (at && *++at >= '0' && *at <= '9') pages = 10 * pages + (uint64_t)(*at - '0');
    return pages;
}

static void check(int signal_number) {
    (void)signal_number;
    const int saved = errno;
    if (resident_pages() > max_pages) {
        (void)!write(STDERR_FILENO, farewell, strlen(farewell));
        _exit(EXIT_FAILED);
    }
    errno = saved;
}

void cli_bound_memory(const cli_args *args) {
#ifdef FABTAP_SANITIZED /* a sanitizer's own memory would count */
    return;
#endif
    enum { PERIOD_US = 2000, MAX_GROWTH_BYTES = 32 << 20 }; /* between two checks */
    const uint64_t limit = ft_memory_limit(cli_whole(args->option[OPT_MAX_MEMORY].number));
    cli_prepare_heap(limit);
    max_pages = (limit - (limit / 16 < MAX_GROWTH_BYTES ? limit / 16 : MAX_GROWTH_BYTES)) / (uint64_t)getpagesize();
    snprintf(farewell, sizeof farewell,
             "%s: this input needs more than the limit of %.0f MiB of memory; give a larger --max-memory, or keep less "
             "of it with --from, --to or a filter\n",
             CLI_PROGRAM, (double)limit / 0x1p20);
    statistics = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = check, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, PERIOD_US}, {0, PERIOD_US}}, NULL);
}
