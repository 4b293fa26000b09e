/* Measures what the cells cost, and passes the governor's verdict on to the sender. */
#include "governor.h"
#include "shaper.h"

#include "base/clock.h"

/* A window is rounded up to whole slots, so that it holds their pauses too. */
static const int64_t MIN_WINDOW_NS = 250 * FT_NS_PER_MS;

/* Totals since the start. The last three are wireguard-go's, and stay 0 without it. */
typedef struct {
    double time_ns, sender_ns, spun_ns, sent_cells;
    double wireguard_ns, carried_bytes, dropped_cells;
} reading;

/* `process` is 0 for this one. */
static double processors_of(pid_t process) {
    cpu_set_t allowed;
    return sched_getaffinity(process, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

/* A thread or process that has ended has no clock. */
static double processor_ns(clockid_t clock) {
    struct timespec used;
    return clock_gettime(clock, &used) == 0 ? 1e9 * (double)used.tv_sec + (double)used.tv_nsec : 0;
}

/* The kernel's WireGuard is not read, because its drops also count the cells of a peer that is down. */
static reading take_reading(const shaper *s) {
    const shaper_config *c = s->config;
    reading r = {
        .time_ns = (double)ft_steady_ns(), .sender_ns = processor_ns(s->sender_clock), .spun_ns = (double)s->spun_ns};
    for (size_t i = 0; i < c->peers.count; i++) r.sent_cells += (double)s->peers[i].counters.sent_cells;
    device carrier;
    clockid_t clock;
    if (c->wireguard_go && clock_getcpuclockid(c->wireguard_go, &clock) == 0 &&
        device_find(c->carrier.name, &carrier, NULL) == FT_OK) {
        r.wireguard_ns = processor_ns(clock);
        r.carried_bytes = (double)(carrier.counts.tx_bytes + carrier.counts.rx_bytes);
        r.dropped_cells = (double)carrier.counts.tx_dropped;
    }
    return r;
}

/* wireguard-go's time is charged for this host's cells and for as many of the peers'. A lower rate here would not
 * lighten any other traffic. */
static cell_cost cost_between(const shaper_config *c, reading from, reading to) {
    const double window_ns = to.time_ns - from.time_ns, sender_ns = to.sender_ns - from.sender_ns,
                 sent_cells = to.sent_cells - from.sent_cells;
    const double charged =
        fmin(1, 2 * sent_cells * (double)c->schedule.cell_bytes / fmax(1, to.carried_bytes - from.carried_bytes));
    return (cell_cost){.work_share = (sender_ns - (to.spun_ns - from.spun_ns)) / window_ns,
                       .sender_share = sender_ns / window_ns / processors_of(0),
                       .wireguard_share =
                           charged * (to.wireguard_ns - from.wireguard_ns) / window_ns / processors_of(c->wireguard_go),
                       .dropped_share = (to.dropped_cells - from.dropped_cells) / fmax(1, sent_cells)};
}

void *meter_run(void *context) {
    shaper *s = context;
    const double slot_ns = s->config->schedule.table.slot_ns;
    const int64_t window_ns = llround(ceil((double)MIN_WINDOW_NS / slot_ns) * slot_ns);
    governor g = {.rate_share = 1};
    for (reading before = take_reading(s);;) {
        sleep_until(ft_steady_ns() + window_ns);
        const reading now = take_reading(s);
        governor_judge(&g, cost_between(s->config, before, now));
        s->rate_share = g.rate_share;
        before = now;
    }
}
