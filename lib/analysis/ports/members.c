/* Finds the steps of a set of ports, and then which of the ports are ranks. */
#include "analysis/ports/job.h"

#include <string.h>

/* A rank receives at least this share of what it sends, and the other way round. Storage does not. */
static const double BALANCED = 0.25;

/* A rank carries at least this share of the usual port's bytes in a step. A management port does not. */
static const double LIGHTEST = 0.1;

/* An uplink that carries several ranks' traffic has this many times the usual port's bytes. */
static const double UPLINK = 1.4;

/* Bins with less than this share of the mean are taken for silence, since no port is ever quite idle. */
static const double BACKGROUND = 0.004;

/* Ranks take turns if sending and receiving differ by this share of both, part by part of a step. In finer parts the
 * chunks of a ring take turns too. */
static const double IN_TURNS = 0.15;
enum { PARTS_OF_A_STEP = 8 };

enum { MAX_SAMPLE_STEPS = 32 };

ft_link *ft_link_of_bins(const ft_port_grid *grid, ft_bin_range bins, const double *bytes, ft_arena *arena) {
    const size_t count = ft_bin_count(bins);
    ft_link *link = FT_NEW(arena, ft_link, 1);
    *link = (ft_link){.data.at = FT_ROOM(arena, ft_link_transfer, count),
                      .sums = FT_ROOM(arena, double, ft_sum_count(count)),
                      .flags = FT_TRANSFER_COUNTER};
    double mean = 0;
    for (size_t i = 0; i < count; i++) mean += bytes[i] / (double)count;
    for (size_t i = 0; i < count; i++) {
        const double start_s = grid->origin_s + (double)(bins.first + i) * grid->width_s;
        if (bytes[i] > BACKGROUND * mean)
            link->data.at[link->data.count++] =
                (ft_link_transfer){fmax(0, start_s), fmax(0, start_s + grid->width_s), bytes[i]};
    }
    ft_link_finish(link);
    link->resolution_s = grid->width_s;
    return link;
}

ft_bin_range ft_bins_of_step(const ft_port_grid *grid, const ft_step_span *step) {
    const double from = (ft_step_from(step) - grid->origin_s) / grid->width_s,
                 to = (step->until_s - grid->origin_s) / grid->width_s;
    return (ft_bin_range){(size_t)ceil(fmax(0, from)), (size_t)ceil(fmax(0, fmax(from, to)))};
}

static double bytes_in(const ft_signal *s, ft_port_direction way, ft_bin_range bins) {
    const ft_bin_range shared = ft_shared_bins(s->bins, bins);
    const float *bytes = ft_signal_way(s, way);
    double sum = 0;
    for (size_t i = shared.first; i < shared.end; i++) sum += bytes[i - s->bins.first];
    return sum;
}

static double usual_step_bytes(const ft_port_job *job, const ft_signal *s, ft_port_direction way) {
    const ft_step_spans steps = job->cadence.steps;
    const size_t count = ft_min(steps.count, MAX_SAMPLE_STEPS);
    double bytes[MAX_SAMPLE_STEPS];
    for (size_t i = 0; i < count; i++)
        bytes[i] = bytes_in(s, way, ft_bins_of_step(job->grid, &steps.at[i * steps.count / count]));
    return ft_median(bytes, count);
}

/* What a port sends and receives, in a step or else in all. It is 0 if the two are too unlike for a rank. */
static double exchanged_bytes(const ft_port_job *job, const ft_signal *s) {
    double bytes[FT_PORT_DIRECTIONS];
    for (ft_port_direction way = 0; way < FT_PORT_DIRECTIONS; way++)
        bytes[way] = job->cadence.steps.count ? usual_step_bytes(job, s, way) : bytes_in(s, way, s->bins);
    return ft_likeness(bytes[FT_PORT_TX], bytes[FT_PORT_RX]) < BALANCED ? 0
                                                                        : (bytes[FT_PORT_TX] + bytes[FT_PORT_RX]) / 2;
}

static size_t count_switches(ft_signal_set ranks, ft_arena *arena) {
    FT_LIST(const char *) seen = {0};
    FT_EACH (s, ranks) {
        const char *name = (*s)->port->unnamed_on;
        size_t i = 0;
        while (name && i < seen.count && strcmp(seen.at[i], name) != 0) i++;
        if (name && i == seen.count) FT_PUSH(arena, seen, name);
    }
    return seen.count;
}

static ft_host_list hosts_of(ft_signal_set ranks, ft_arena *arena) {
    uint64_t *all = FT_ROOM(arena, uint64_t, ranks.count);
    for (size_t i = 0; i < ranks.count; i++) all[i] = ranks.at[i]->port->host;
    const ft_host_list hosts = {FT_ROOM(arena, uint32_t, ranks.count), ft_drop_repeats(all, ranks.count)};
    for (size_t i = 0; i < hosts.count; i++) hosts.at[i] = (uint32_t)all[i];
    return hosts;
}

/* Where the hosts file names any of a job's switch ports, the others are uplinks. Where it names none, the ports that
 * carry several times the usual bytes are. */
static void keep_ranks(ft_port_job *job, ft_signal_set ports, ft_arena *arena) {
    double *bytes = FT_ROOM(arena, double, ports.count);
    FT_LIST(double) exchanging = {0};
    bool any_named = false;
    for (size_t i = 0; i < ports.count; i++) {
        bytes[i] = exchanged_bytes(job, ports.at[i]);
        if (bytes[i] < FT_SMALLEST_STEP / 2) bytes[i] = 0;
        if (bytes[i] > 0) FT_PUSH(arena, exchanging, bytes[i]);
        any_named |= bytes[i] > 0 && !ports.at[i]->port->unnamed_on;
    }
    const double usual = ft_median(exchanging.at, exchanging.count);
    job->ranks = (ft_signal_set){0};
    for (size_t i = 0; i < ports.count; i++) {
        const bool is_uplink = ports.at[i]->port->unnamed_on && (any_named || bytes[i] > UPLINK * usual);
        if (bytes[i] > LIGHTEST * usual && !is_uplink) FT_PUSH(arena, job->ranks, ports.at[i]);
    }
    job->hosts = hosts_of(job->ranks, arena);
    job->switches = count_switches(job->ranks, arena);
}

/* The mean of the ports, not their sum, so that a port's line rate shows. */
static ft_cadence cadence_of(const ft_port_grid *grid, ft_signal_set ports, ft_plans *plans, const ft_worker *worker) {
    const void *mark = worker->scratch->last;
    const ft_set_traffic t = ft_traffic_of(ports, worker->scratch);
    for (size_t i = 0; i < ft_bin_count(t.bins); i++)
        t.exchanged[i] /= (double)ports.count, t.written[i] /= (double)ports.count;
    const ft_link *link = ft_link_of_bins(grid, t.bins, t.exchanged, worker->scratch),
                  *out = ft_link_of_bins(grid, t.bins, t.written, worker->scratch);
    const ft_view view = {&link, 1};
    const ft_cadence cadence =
        ft_cadence_with_dwell(view, ft_cadence_of(view, (ft_view){&out, 1}, plans, worker), worker);
    FT_EACH (step, cadence.steps) step->bytes *= (double)ports.count;
    ft_arena_release(worker->scratch, mark);
    return cadence;
}

/* Equal requests that arrive at random, as in serving, are no steps. Polls blur the waits as lost packets do. */
ft_port_job ft_port_job_of(const ft_port_grid *grid, ft_signal_set ports, ft_plans *plans, const ft_worker *worker) {
    ft_port_job job = {grid, .cadence = cadence_of(grid, ports, plans, worker)};
    if (!job.cadence.steps.count || ft_arrivals_of(job.cadence.steps, 1, worker->scratch) == FT_ARRIVALS_RANDOM)
        return job;
    keep_ranks(&job, ports, worker->arena);
    if (job.ranks.count && job.ranks.count < ports.count) {
        const ft_cadence own = cadence_of(grid, job.ranks, plans, worker);
        if (own.steps.count) job.cadence = own;
    }
    return job;
}

ft_port_job ft_unresolved_port_job(const ft_port_grid *grid, ft_signal_set ports, ft_arena *arena) {
    ft_port_job job = {grid, .cadence.period_s = NAN};
    keep_ranks(&job, ports, arena);
    return job;
}

bool ft_ranks_take_turns(const ft_port_job *job, ft_arena *scratch) {
    const ft_step_spans steps = job->cadence.steps;
    const size_t count = ft_min(steps.count, MAX_SAMPLE_STEPS);
    double *shares = FT_ROOM(scratch, double, count), all = 0, heaviest = 0;
    for (size_t k = 0; k < count; k++) {
        const ft_bin_range step = ft_bins_of_step(job->grid, &steps.at[k * steps.count / count]);
        double apart = 0, together = 0;
        const size_t each = ft_max(1, ft_bin_count(step) / PARTS_OF_A_STEP);
        FT_EACH (s, job->ranks)
            for (ft_bin_range part = {step.first, 0}; part.first < step.end; part.first = part.end) {
                part.end = ft_min(part.first + each, step.end);
                const double tx = bytes_in(*s, FT_PORT_TX, part), rx = bytes_in(*s, FT_PORT_RX, part);
                apart += fabs(tx - rx), together += tx + rx;
            }
        shares[k] = together > 0 ? apart / together : 0;
    }
    FT_EACH (s, job->ranks) all += ft_signal_bytes(*s), heaviest = fmax(heaviest, ft_signal_bytes(*s));
    const bool has_server = job->ranks.count >= 4 && ft_near(heaviest, all / 2, 0.1);
    return !has_server && ft_median(shares, count) > IN_TURNS;
}
