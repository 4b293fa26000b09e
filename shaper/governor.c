#include "governor.h"

#include <math.h>

/* A single bad window may be a pause of the whole machine. */
enum { PATIENCE_WINDOWS = 3 };

/* The sender needs slack on its own processor, to catch up after a delay. The other two limits leave time for the
 * receiver and the job. */
static const double MAX_WORK_SHARE = 0.75, MAX_SENDER_SHARE = 0.5, MAX_WIREGUARD_SHARE = 0.35;
/* A wireguard-go that drops nearly everything is stuck, and a lower rate would not help it. */
static const double MAX_DROPPED_SHARE = 0.01, STUCK_DROPPED_SHARE = 0.98;
static const double HEADROOM = 0.85, MAX_CUT = 0.5, MIN_RATE_SHARE = 0.001;

/* The highest ratio of a cost to its limit. */
static double load_of(cell_cost cost) {
    const double time_load = fmax(cost.work_share / MAX_WORK_SHARE, fmax(cost.sender_share / MAX_SENDER_SHARE,
                                                                         cost.wireguard_share / MAX_WIREGUARD_SHARE));
    if (cost.dropped_share > STUCK_DROPPED_SHARE) return time_load;
    return fmax(time_load, (1 - MAX_DROPPED_SHARE) / (1 - cost.dropped_share));
}

void governor_judge(governor *g, cell_cost cost) {
    const double load = load_of(cost);
    g->overloaded_windows = load > 1 ? g->overloaded_windows + 1 : 0;
    if (g->overloaded_windows < PATIENCE_WINDOWS) return;
    g->rate_share = fmax(MIN_RATE_SHARE, g->rate_share * fmax(MAX_CUT, HEADROOM / load));
}
