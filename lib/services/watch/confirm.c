/* Decides when a candidate signature is confirmed. An event cannot be taken back, and a part of a step can look like
 * a job: the layers of a sharded model and the buckets of a backward pass repeat as steps do. Only time tells them
 * apart, so the weaker the evidence, the longer a signature must hold. */
#include "services/watch/state.h"

#include "analysis/answer/confidence.h"
#include "base/stats.h"

#include <stdlib.h>

static const int64_t SHORT_HOLD_NS = 3 * FT_NS_PER_S, LONG_HOLD_NS = 30 * FT_NS_PER_S, MAX_PASS_NS = 300 * FT_NS_PER_S;
static const double WELL_EXPLAINED = 0.9;
enum { MANY_LAYERS = 64, MAX_COLLECTIVES_OF_A_LAYER = 2, PERIODS_TO_REPLACE = 3 };

typedef struct {
    int64_t from_ns;
    double inside, sent, received; /* bytes: among its hosts, and to and from others */
} traffic_sums;

static int64_t first_step_ns(const ft_watch_state *s, const ft_job *job) {
    return ft_time_of(s, ft_job_step(job, 0)->start_s);
}

static bool holds_hosts_of(const ft_track *holder, const ft_job *job) {
    return holder->step_count &&
           2 * ft_shared_hosts(holder, job->hosts, job->host_count) > ft_min(holder->host_count, job->host_count);
}

/* The time from which traffic between the track's hosts belongs to it, and not to an earlier job. */
static int64_t own_traffic_from(const ft_watch_state *s, const ft_track *t) {
    int64_t from_ns = 0;
    for (size_t i = 0; i < s->track_count; i++) {
        const ft_track *other = s->tracks[i];
        if (other != t && holds_hosts_of(other, t->current) &&
            ft_recent_step(other, 0)->start_ns < first_step_ns(s, t->current))
            from_ns = ft_later(from_ns, ft_recent_step(other, 0)->end_ns);
    }
    return from_ns;
}

/* `owner` gets 1 + the index of the latest job on each host. */
static void assign_hosts(const ft_watch_state *s, uint32_t *owner, traffic_sums *sums) {
    for (uint32_t i = 0; i < s->track_count; i++) {
        ft_track *t = s->tracks[i];
        const ft_job *job = t->current;
        if (!job) continue;
        t->first_data_ns = t->last_data_ns = 0;
        if (job->step_count) sums[i].from_ns = own_traffic_from(s, t);
        for (size_t k = 0; k < job->host_count; k++) {
            uint32_t *host = &owner[ft_trace_find_host(s->window, job->hosts[k])];
            if (!*host || sums[i].from_ns > sums[*host - 1].from_ns) *host = i + 1;
        }
    }
}

static void add_transfer(const ft_watch_state *s, const ft_transfer *transfer, const uint32_t *owner,
                         traffic_sums *sums) {
    const uint32_t src = owner[transfer->src], dst = owner[transfer->dst];
    const double bytes =
        (double)(transfer->flags & FT_TRANSFER_PADDED ? transfer->wire_bytes : transfer->payload_bytes);
    if (src && src == dst && transfer->start_ns > sums[src - 1].from_ns) {
        ft_track *t = s->tracks[src - 1];
        sums[src - 1].inside += bytes;
        if (!t->first_data_ns) t->first_data_ns = transfer->start_ns;
        t->last_data_ns = ft_later(t->last_data_ns, transfer->end_ns);
    }
    if (src && src != dst) sums[src - 1].sent += bytes;
    if (dst && src != dst) sums[dst - 1].received += bytes;
}

/* Whether the job's steps account for its hosts' traffic. Traffic with other hosts counts as far as it flows both
 * ways, because a wider collective does and storage traffic does not. Two steps' bytes are allowed for a start-up and
 * a step in progress. */
static bool explains(const ft_job *job, const traffic_sums *l) {
    double in_steps = 2 * job->step_bytes.value;
    for (size_t i = 0; i < job->step_count; i++) in_steps += ft_job_step(job, i)->bytes;
    return in_steps >= WELL_EXPLAINED * (l->inside + 2 * fmin(l->sent, l->received));
}

ft_status ft_attribute_traffic(ft_watch_state *s, ft_error *err) {
    uint32_t *owner = calloc(s->window->host_count + 1, sizeof *owner);
    traffic_sums *sums = calloc(s->track_count + 1, sizeof *sums);
    const bool room = owner && sums;
    if (room) {
        assign_hosts(s, owner, sums);
        for (size_t i = 0; i < s->window->count; i++)
            if (!(s->window->transfers[i].flags & FT_TRANSFER_CONTROL))
                add_transfer(s, &s->window->transfers[i], owner, sums);
        for (size_t i = 0; i < s->track_count; i++) {
            ft_track *t = s->tracks[i];
            if (t->current) t->explains = !t->current->step_count || explains(t->current, &sums[i]);
        }
    }
    free(owner);
    free(sums);
    return room ? FT_OK : ft_out_of_memory(err);
}

static void count_collective(void *count, const ft_collective *c) {
    *(size_t *)count += c->group == 0 && c->operation != FT_OP_BARRIER;
}

/* A step with few collectives could be one layer. A pipeline's step could be one micro-batch, because until gradients
 * are first reduced, the pipelines of a job show only micro-batches and no links to each other. */
static bool could_be_a_layer_or_micro_batch(const ft_job *job) {
    size_t collectives = 0;
    if (job->parallelism->pp > 1 && job->parallelism->dp <= 1 && job->parallelism->micro_batches <= 1) return true;
    if (job->parallelism->strategy == FT_STRATEGY_PARAMETER_SERVER) return false;
    ft_job_collectives(job, job->typical_step, count_collective, &collectives);
    return collectives <= MAX_COLLECTIVES_OF_A_LAYER;
}

/* While a job with longer steps on the same hosts is due to take its next, this job may be only a part of that
 * step. */
static bool could_be_within_a_step(const ft_watch_state *s, const ft_job *job) {
    for (size_t i = 0; i < s->track_count; i++) {
        const ft_track *other = s->tracks[i];
        if (other->outline.period_s.value > 2 * job->period_s.value && holds_hosts_of(other, job) &&
            s->now_ns - ft_recent_step(other, 0)->end_ns < ft_periods_ns(other, PERIODS_TO_REPLACE))
            return true;
    }
    return false;
}

/* How long a signature must hold: at least until the time spanned by its steps has grown by half. */
static int64_t time_to_hold(const ft_watch_state *s, const ft_track *t) {
    const ft_job *job = t->current;
    const double period_s = job->period_s.value;
    const int64_t first_ns = first_step_ns(s, job);
    int64_t hold_ns =
        ft_earlier((t->candidate_since_ns - first_ns) / 2, ft_later(LONG_HOLD_NS, ft_ns_of(2 * period_s)));
    hold_ns = ft_later(hold_ns, job->cadence_support.confidence >= FT_SURE ? SHORT_HOLD_NS : LONG_HOLD_NS);
    if (t->id && ft_near(job->step_bytes.value, t->signature.step_bytes, FT_SAME_STEP)) return hold_ns;

    /* A short run of steps that then stops is no evidence, because the pieces of one broadcast look the same. */
    const bool short_lived = ft_ns_of((double)job->step_count * period_s) < LONG_HOLD_NS;
    const bool stalled = short_lived && s->now_ns - t->active_ns > ft_later(SHORT_HOLD_NS, ft_ns_of(3 * period_s));
    if (!t->explains && short_lived) return INT64_MAX;
    if (!t->explains)
        hold_ns = ft_later(hold_ns, ft_earlier(t->candidate_since_ns - t->first_data_ns, s->window_ns / 4));
    if (!t->explains || stalled) return ft_later(hold_ns, ft_earlier(MAX_PASS_NS, s->window_ns / 2));
    if (s->options.shortest_step_s > 0 || !could_be_a_layer_or_micro_batch(job)) return hold_ns;
    return ft_later(hold_ns, ft_later(LONG_HOLD_NS, ft_earlier(ft_ns_of(MANY_LAYERS * period_s), MAX_PASS_NS)));
}

bool ft_is_confirmed(const ft_watch_state *s, const ft_track *t) {
    const ft_job *job = t->current;
    const int64_t held_ns = s->now_ns - t->candidate_since_ns;
    if (!job->step_count) {
        const int64_t step_ns = ft_later(ft_periods_ns(t, 1), ft_ns_of(s->options.shortest_step_s));
        const int64_t hold_ns =
            job->workload == FT_WORKLOAD_UNKNOWN ? MAX_PASS_NS : LONG_HOLD_NS; /* steps may yet show */
        return s->finishing || held_ns >= ft_later(ft_earlier(hold_ns, s->window_ns / 2), PERIODS_TO_REPLACE * step_ns);
    }
    if (job->period_s.value < s->options.shortest_step_s || could_be_within_a_step(s, job)) return false;
    return s->finishing || held_ns >= time_to_hold(s, t);
}
