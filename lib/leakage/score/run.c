/* The length and volume of a neighbour's whole run, from a replay of some of its steps. */
#include "leakage/score/run.h"

#include "sim/defense/defense.h"

#include <math.h>
#include <string.h>

static const double VOLUME_GRAIN =
    1e-3; /* of its logarithm; under it, a steady rate differs by the replay's last packet */

double ft_round_s(const ft_defense *defense) {
    const ft_defense_use *use = &defense->uses[defense->count - 1];
    for (size_t i = 0; i < ft_parameter_count(use->kind); i++)
        if (strcmp(use->kind->parameters[i].name, "round") == 0) return use->arguments[i].number;
    return 0;
}

bool ft_adds_noise(const ft_defense *defense) {
    for (const ft_defense_use *use = defense->uses; use < defense->uses + defense->count; use++)
        if (use->kind == &ft_defense_dummies || use->kind == &ft_defense_netshaper) return true;
    return false;
}

/* Each further step takes as long as it would without a defense, and is held up as long as those of the replay were. A
 * shaper sends for as long as the run lasts, and other defenses send as much for each step. */
ft_run ft_extend_run(const ft_trace *seen, const ft_defense *defense, const ft_defense_cost *cost, ft_extension by) {
    const ft_transfer *t = ft_trace_transfers(seen);
    double bytes = 0, seen_s = 0;
    for (size_t i = 0; i < ft_trace_count(seen); i++) {
        bytes += (double)t[i].wire_bytes;
        seen_s = fmax(seen_s, ft_seconds_of(t[i].end_ns - t[0].start_ns));
    }
    const double held_s = cost ? cost->duration_after_s - cost->duration_before_s : 0;
    const double more_s = by.more_s + (by.factor - 1) * held_s;
    const ft_defense_use *last = &defense->uses[defense->count - 1];
    if (!cost || last->kind->place != FT_PLACE_WIRE) return (ft_run){log(seen_s + more_s), log(by.factor * bytes)};

    const double length_s = seen_s + more_s;
    return (ft_run){log(length_s), log(length_s) + VOLUME_GRAIN * round(log(bytes / seen_s) / VOLUME_GRAIN)};
}
