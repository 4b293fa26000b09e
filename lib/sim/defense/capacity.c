#include "sim/defense/capacity.h"

#include <math.h>

static const double SLOWEST_ETHERNET = 10e6 / 8, MARGIN = 1.001;
static const double HEAVY_SHARE = 0.5; /* of the busiest sender's bytes; one that sends less may never fill its link */

/* The bytes that a port has carried since its bucket was last full. */
typedef struct {
    int64_t start_ns, end_ns;
    double bytes;
} busy_interval;

/* Adds the transfer, and gives the seconds from the start of the interval to the end of the transfer. */
static double extend(busy_interval *busy, const ft_transfer *t, double rate) {
    if (busy->bytes <= rate * (double)(t->start_ns - busy->start_ns) / 1e9) *busy = (busy_interval){t->start_ns, 0, 0};
    busy->end_ns = ft_later(busy->end_ns, t->end_ns);
    busy->bytes += (double)t->wire_bytes;
    return ft_seconds_of(t->end_ns - busy->start_ns) + FT_RESOLUTION_S;
}

/* Returns the rate that the most demanding busy interval needs, when intervals are cut at `rate`. One offloaded
 * frame is left out of an interval only if more bytes follow it. Otherwise a job of small messages would seem to
 * need no rate at all. */
static double needed_rate(const ft_plan *plan, busy_interval *ports, double rate) {
    double needed = rate;
    for (size_t i = 0; i < 2 * (size_t)plan->host_count; i++) ports[i] = (busy_interval){0};
    FT_EACH (p, plan->pieces) {
        const ft_transfer *t = &p->transfer;
        busy_interval *const sides[] = {&ports[t->src], &ports[(size_t)plan->host_count + t->dst]};
        for (size_t side = 0; side < FT_COUNT(sides); side++) {
            const double took_s = extend(sides[side], t, rate), bytes = sides[side]->bytes;
            if (ft_is_data(t))
                needed = fmax(needed, fmax(bytes - FT_OFFLOAD_BYTES, fmin(bytes, FT_OFFLOAD_BYTES)) / took_s);
        }
    }
    return needed;
}

/* Dinkelbach's iteration, which settles in a few rounds. */
static double peak_rate(const ft_plan *plan) {
    busy_interval *ports = FT_NEW(plan->arena, busy_interval, 2 * (size_t)plan->host_count);
    double rate = SLOWEST_ETHERNET;
    for (double needed; (needed = needed_rate(plan, ports, rate)) > rate;) rate = needed * MARGIN;
    return rate;
}

typedef struct {
    busy_interval busy;
    double bytes, rate, needed;
    double took_s; /* of the interval that needs the most */
} sender;

/* One round of the same iteration, for each sender. False once all have settled. */
static bool raise_rates(const ft_plan *plan, sender *senders) {
    FT_EACH (p, plan->pieces) {
        sender *s = &senders[p->transfer.src];
        extend(&s->busy, &p->transfer, s->rate);
        const double took_s = ft_seconds_of(s->busy.end_ns - s->busy.start_ns) + FT_RESOLUTION_S;
        const double needed = (s->busy.bytes - FT_CREDIT_BYTES) / took_s;
        if (!ft_is_data(&p->transfer) || needed <= s->needed) continue;
        s->needed = needed;
        s->took_s = took_s;
    }
    bool raised = false;
    for (sender *s = senders; s < senders + plan->host_count; s++) {
        s->busy = (busy_interval){0};
        if (s->needed <= s->rate) continue;
        s->rate = s->needed * MARGIN;
        raised = true;
    }
    return raised;
}

/* Returns the slowest of the heavy senders, or NULL. Receivers are left out, because a tap before a receiver's queue
 * sees several senders added up. */
static const sender *slowest_sender(const ft_plan *plan) {
    sender *senders = FT_NEW(plan->arena, sender, plan->host_count);
    double most_bytes = 0;
    FT_EACH (path, plan->paths)
        if (plan->in_job[path->src]) most_bytes = fmax(most_bytes, senders[path->src].bytes += path->wire_bytes);
    while (raise_rates(plan, senders)) continue;
    const sender *slowest = NULL;
    for (const sender *s = senders; s < senders + plan->host_count; s++)
        if (s->bytes >= HEAVY_SHARE * most_bytes && s->rate > 0 && (!slowest || s->rate < slowest->rate)) slowest = s;
    return slowest;
}

/* A shaper shows as a long burst, inside one step, that runs far under the peak. */
ft_port_rates ft_port_rates_of(const ft_plan *plan) {
    enum { LONG_BURST_CREDITS = 3, FAR_UNDER = 2 };
    const double peak = peak_rate(plan);
    const sender *s = slowest_sender(plan);
    if (!s) return (ft_port_rates){peak, SLOWEST_ETHERNET, false};
    const bool long_burst = s->rate * s->took_s > LONG_BURST_CREDITS * FT_CREDIT_BYTES && plan->step_count > 0 &&
                            s->took_s < plan->job->period_s.value;
    return (ft_port_rates){peak, fmin(peak, s->rate), long_burst && FAR_UNDER * s->rate < peak};
}
