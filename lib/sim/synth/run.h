/* Runs all that a description holds, and gives its trains in order of time. Only about one step is in memory. */
#ifndef FT_SIM_SYNTH_RUN_H
#define FT_SIM_SYNTH_RUN_H

#include "sim/synth/background.h"
#include "sim/synth/job.h"

typedef struct {
    ft_synth_fabric fabric;
    ft_synth_job *jobs;
    ft_background background;
    struct ft_source *sources; /* the jobs, and then the background */
    uint64_t batches_done, batch_count;
} ft_synth_run;

typedef ft_status ft_train_taker(void *context, const ft_wire_train *train, ft_error *err);

/* Clear the run whether or not it opens. It must not move, and `spec` must outlive it. */
ft_status ft_run_open(ft_synth_run *run, const ft_synth_spec *spec, ft_error *err);
ft_status ft_run_all(ft_synth_run *run, ft_train_taker *take, void *context, ft_error *err);
void ft_run_clear(ft_synth_run *run);

typedef struct {
    char text[16];
} ft_address;

/* A host's IPv4 address or InfiniBand LID. They are shuffled, so that their order says nothing. */
ft_address ft_run_address(const ft_synth_run *run, uint32_t host);

/* truth.c. NULL when memory runs out. */
json_t *ft_run_truth(const ft_synth_run *run, const char *capture);
/* "NCCL over RoCEv2" and the like. */
const char *ft_transport_name(const ft_synth_spec *spec);

#endif
