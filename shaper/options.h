/* From the command line to a configuration. */
#ifndef SHAPER_OPTIONS_H
#define SHAPER_OPTIONS_H

#include "../cli/cli.h"
#include "shaper.h"

/* Returns an exit code, after saying what is wrong. `config` must be all zeros. */
int options_read(const cli_args *args, shaper_config *config);

#endif
