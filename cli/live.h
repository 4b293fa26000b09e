/* What the commands that read an interface share. */
#ifndef CLI_LIVE_H
#define CLI_LIVE_H

#include "cli.h"

#include <fabtap/live.h>

typedef struct {
    const char *text; /* NULL if there is none */
    char joined[16384];
} cli_filter;

/* From --filter, or from the operands, as tcpdump takes it. */
int cli_live_filter(const cli_args *args, cli_filter *filter);

/* Opens the source under the LIVE options. `own` holds what the command adds, such as the filter. From here on SIGINT,
 * SIGTERM and SIGHUP stop the source, and another one two seconds later ends the process. */
int cli_live_open(const cli_args *args, ft_live_options own, ft_live **live);

/* Gives up privileges, and says that the capture has begun. Call it before any output file is opened. */
int cli_live_begin(const cli_args *args, ft_live *live);

/* Says what was received and dropped, and frees the source, which may be NULL. Gives `code`, or EXIT_PARTIAL in place
 * of EXIT_DONE if the source ended early. */
int cli_live_close(const cli_args *args, ft_live *live, int code);

#endif
