#include "input/flow/samplers.h"

#include "base/array.h"
#include "base/random.h"

#include <math.h>
#include <stdlib.h>

void ft_samplers_clear(ft_samplers *s) {
    free(s->at);
    ft_map_clear(&s->by_port);
    ft_map_clear(&s->views_by_link);
    *s = (ft_samplers){0};
}

/* Limits on one step of an agent's counts. More than LONGEST_GAP missing samples means a pause in the capture, which no
 * single sample can stand for. A larger step in the drops or in the pool means that the agent restarted. */
enum { LONGEST_GAP = 256, MAX_DROPS = 1 << 16, MAX_POOL_RATIO = 1 << 10 };

/* Tracks the sample pool, which is the agent's count of packets. Some agents update it only now and then, so it is
 * compared with all the samples since it last moved. Others compute it from the samples that they sent, which gives no
 * information. */
static void follow_pool(ft_sampler *port, const ft_sample *sample, uint32_t sent, uint32_t taken) {
    static const double REMEMBERED_SAMPLES = 256;
    const uint32_t growth = sample->pool - port->pool;
    port->pending_packets += (double)taken * sample->rate;
    port->pending_samples += taken;
    if (growth == 0) return;
    const double packets = growth == (uint64_t)sent * sample->rate ? port->pending_packets : growth;
    if (port->pool_has_moved && packets <= MAX_POOL_RATIO * port->pending_packets && growth < INT32_MAX) {
        const double kept = REMEMBERED_SAMPLES / (REMEMBERED_SAMPLES + port->pending_samples);
        port->pool_packets = kept * port->pool_packets + packets;
        port->stated_packets = kept * port->stated_packets + port->pending_packets;
        port->samples = kept * port->samples + port->pending_samples;
    }
    port->pool_has_moved = true;
    port->pending_packets = port->pending_samples = 0;
}

/* The factor by which to correct the stated rate. It is 1 unless the pool differs from that rate by more than
 * chance. */
static double correction_of(const ft_sampler *port) {
    static const double MIN_SAMPLES = 8, DEVIATIONS = 3;
    if (port->samples < MIN_SAMPLES) return 1;
    const double ratio = port->pool_packets / port->stated_packets;
    return fabs(log(ratio)) * sqrt(port->samples) > DEVIATIONS ? ratio : 1;
}

bool ft_samplers_weigh(ft_samplers *s, ft_sample *sample, uint64_t *lost) {
    if (s->count == FT_MAX_SAMPLERS) ft_samplers_clear(s);
    if (!FT_RESERVE(s->at, s->capacity, s->count + 1)) return false;
    const uint32_t at = ft_map_intern(&s->by_port, sample->port, (uint32_t)s->count);
    if (at == FT_NONE) return false;
    ft_sampler *port = &s->at[at];
    const ft_sampler fresh = {sample->sequence, sample->pool, .drops = sample->drops};
    if (at == s->count) s->at[s->count++] = fresh;
    const uint32_t sent = sample->sequence - port->sequence, dropped = sample->drops - port->drops;
    if (sent != 0 && -sent <= LONGEST_GAP && port->unarrived) { /* late, and a later one has stood for it */
        port->unarrived--;
        sample->packets = 0;
        return true;
    }
    uint32_t taken = 1;
    if (sent > LONGEST_GAP || dropped > MAX_DROPS) {
        port->pool_has_moved = false;
    } else {
        /* Some agents number the samples that they drop too. */
        const uint32_t unarrived = sent <= 1 || sent - 1 == dropped ? 0 : sent - 1;
        taken += dropped + unarrived;
        if (unarrived) port->unarrived = unarrived;
        follow_pool(port, sample, 1 + unarrived, taken);
    }
    port->sequence = sample->sequence;
    port->pool = sample->pool;
    port->drops = sample->drops;
    *lost += taken - 1;
    sample->packets = (uint32_t)fmax(1, fmin(round((double)taken * sample->rate * correction_of(port)), INT32_MAX));
    return true;
}

static uint64_t link_of(const ft_flow *flow, const ft_packet *p) {
    const uint64_t macs = p->ethernet ? ft_mix(ft_be64(p->ethernet)) + ft_be32(p->ethernet + 8) : 0;
    return ft_mix(ft_mix(macs + flow->hop_limit) + flow->id) + flow->sampling_round;
}

/* Every hop may sample a flow, and the flow may be sprayed over many ports and switches. Its packets are counted once,
 * where they have crossed the fewest routers. Paths there differ in their Ethernet addresses, and each path is counted
 * by the first switch that samples it, on all its ports, until the flow falls silent. A flow that the capture shows
 * whole needs no samples. */
bool ft_samplers_admit(ft_samplers *s, ft_flow *flow, const ft_packet *p, const ft_sample *sample, bool *counts) {
    static const int64_t SILENCE_NS = 60000000000;
    const bool silent = p->time_ns - flow->last_ns > SILENCE_NS;
    *counts = false;
    if (flow->packets && !silent && (!flow->sampler || ft_hop_limit(p) < flow->hop_limit)) return true;
    flow->sampling_round += silent;
    flow->hop_limit = ft_hop_limit(p);
    if (s->views_by_link.count == FT_MAX_SAMPLED_LINKS) ft_map_clear(&s->views_by_link);
    const uint32_t view = ft_map_intern(&s->views_by_link, link_of(flow, p), sample->view);
    *counts = view == sample->view;
    return view != FT_NONE;
}
