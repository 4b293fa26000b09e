/* Measures what the cells cost, and passes the governor's verdict on to the sender. */
#include "governor.h"
#include "shaper.h"

#include "base/clock.h"
#include "base/parallel.h"

/* A window is rounded up to whole slots, so that it holds their pauses too. */
static const int64_t MIN_WINDOW_NS = 250 * FT_NS_PER_MS;

typedef struct {
    int64_t time_ns, processor_ns, spun_ns;
    uint64_t sent_cells, dropped_cells;
} reading;

/* Only wireguard-go's drops mean overload. The kernel's WireGuard also drops the cells of a peer that is down. */
static reading take_reading(const shaper *s) {
    const shaper_config *c = s->config;
    reading r = {.time_ns = ft_steady_ns(), .processor_ns = ft_clock_ns(s->sender_clock), .spun_ns = s->spun_ns};
    for (size_t i = 0; i < c->peers.count; i++) r.sent_cells += s->peers[i].counters.sent_cells;
    device carrier;
    if (c->wireguard_go && device_find(c->carrier.name, &carrier, NULL) == FT_OK)
        r.dropped_cells = carrier.dropped_packets;
    return r;
}

static cell_cost cost_between(reading from, reading to) {
    const double dropped_cells = fmax(0, (double)to.dropped_cells - (double)from.dropped_cells);
    const double window_ns = (double)(to.time_ns - from.time_ns),
                 spin_share = (double)(to.spun_ns - from.spun_ns) / window_ns;
    return (cell_cost){fmax(0, (double)(to.processor_ns - from.processor_ns) / window_ns - spin_share), spin_share,
                       dropped_cells / fmax(1, (double)(to.sent_cells - from.sent_cells))};
}

void *meter_run(void *context) {
    shaper *s = context;
    const double slot_ns = s->config->schedule.table.slot_ns;
    const int64_t window_ns = llround(ceil((double)MIN_WINDOW_NS / slot_ns) * slot_ns);
    governor g = {.processors = ft_thread_count(0), .rate_share = 1};
    for (reading before = take_reading(s);;) {
        sleep_until(before.time_ns + window_ns);
        const reading now = take_reading(s);
        governor_judge(&g, cost_between(before, now));
        s->rate_share = g.rate_share;
        before = now;
    }
}
