/* The generator's handle. */
#ifndef FT_SIM_SYNTH_SYNTH_H
#define FT_SIM_SYNTH_SYNTH_H

#include "sim/synth/run.h"

#include <fabtap/synth.h>

struct ft_synth {
    json_t *description;

    /* The latest run. */
    ft_synth_spec spec;
    ft_synth_run run;
    ft_totals totals;
    uint64_t transfers;
    bool succeeded;
};

typedef struct {
    const char *name; /* NULL ends the list */
    const char *json;
} ft_preset;

/* The files of datasets/presets. */
extern const ft_preset FT_PRESETS[];

#endif
