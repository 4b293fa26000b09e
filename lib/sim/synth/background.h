/* Traffic that is no job's: requests and replies between other hosts, and a periodic backup. */
#ifndef FT_SIM_SYNTH_BACKGROUND_H
#define FT_SIM_SYNTH_BACKGROUND_H

#include "sim/synth/net.h"

typedef struct {
    ft_job_spec layout; /* only its hosts */
    ft_net net;
    int64_t request_ns, backup_ns; /* the next of each */
} ft_background;

/* Clear its net afterwards, whether or not it opens. */
void ft_background_open(ft_background *background, ft_synth_fabric *fabric);

/* Runs the next `count` requests and backups. Returns the time before which nothing more will start. */
int64_t ft_background_advance(ft_background *background, size_t count);

#endif
