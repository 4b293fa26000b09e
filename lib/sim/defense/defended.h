/* The result of a replay, with the fields that its report reads. */
#ifndef FT_SIM_DEFENSE_DEFENDED_H
#define FT_SIM_DEFENSE_DEFENDED_H

#include "base/remarks.h"
#include "sim/defense/cap.h"

#include <fabtap/defend.h>

struct ft_defended {
    ft_trace *trace;
    ft_defense_cost cost;
    ft_wire_variants wires;
    ft_remarks notes;
    char *spec, *period_reason;
    uint64_t seed;
    size_t job_hosts;
};

#endif
