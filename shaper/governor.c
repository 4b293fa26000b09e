#include "governor.h"

#include <math.h>

/* A single bad window may be a pause of the whole machine. */
enum { PATIENCE_WINDOWS = 3 };

/* Sending may take half of the host, which leaves the rest for receiving and for the job. It also needs
 * slack on its own processor, to catch up after a delay. */
static const double MAX_HOST_SHARE = 0.5, MAX_PROCESSOR_SHARE = 0.75;
/* A wireguard-go that drops nearly everything is stuck, and a lower rate would not help it. */
static const double MAX_DROPPED_SHARE = 0.01, STUCK_DROPPED_SHARE = 0.98;
static const double HEADROOM = 0.85, MAX_CUT = 0.5, MIN_RATE_SHARE = 0.001;

/* The share of the present rate that would meet every limit, or 1 or more if the rate does. */
static double sustainable_share(const governor *g, cell_cost cost) {
    const double host_share = (cost.work_share + cost.spin_share) / (double)g->processors;
    const double load = fmax(host_share / MAX_HOST_SHARE, cost.work_share / MAX_PROCESSOR_SHARE);
    if (cost.dropped_share > STUCK_DROPPED_SHARE) return 1 / load;
    return fmin(1 / load, 1 + MAX_DROPPED_SHARE - cost.dropped_share);
}

void governor_judge(governor *g, cell_cost cost) {
    const double sustainable = sustainable_share(g, cost);
    g->overloaded_windows = sustainable < 1 ? g->overloaded_windows + 1 : 0;
    if (g->overloaded_windows < PATIENCE_WINDOWS) return;
    g->rate_share = fmax(MIN_RATE_SHARE, g->rate_share * fmax(MAX_CUT, HEADROOM * sustainable));
}
