/* When to believe a verdict. An event cannot be taken back, and a part of a step can look like a job of its own: the
 * layers of a sharded model, or the buckets of a backward pass, repeat as steps do. Only time tells them apart, so the
 * less a verdict has for it, the longer it must hold. */
#include "services/watch/state.h"

#include "base/stats.h"

#include <stdlib.h>

static const int64_t BRIEF_NS = 3 * FT_NS_PER_S, AMPLE_NS = 30 * FT_NS_PER_S, LONGEST_PASS_NS = 300 * FT_NS_PER_S;
static const double SURE = 0.8; /* as in the report of analyze */
static const double WELL_EXPLAINED = 0.9;
enum { MANY_LAYERS = 64, MAX_COLLECTIVES_OF_A_LAYER = 2, PERIODS_TO_UNSEAT = 3 };

typedef struct {
    int64_t from_ns;
    double inside, sent, received; /* bytes: among its hosts, and to and from others */
} ledger;

static int64_t first_step_ns(const ft_watch_state *s, const ft_job *job) {
    return ft_time_of(s, ft_job_step(job, 0)->start_s);
}

static bool holds_hosts_of(const ft_track *holder, const ft_job *job) {
    return holder->step_count &&
           2 * ft_shared_hosts(holder, job->hosts, job->host_count) > ft_min(holder->host_count, job->host_count);
}

/* What an earlier job sent between the same hosts is not this one's to explain. */
static int64_t own_traffic_from(const ft_watch_state *s, const ft_track *t) {
    int64_t from_ns = 0;
    for (size_t i = 0; i < s->track_count; i++) {
        const ft_track *other = s->tracks[i];
        if (other != t && holds_hosts_of(other, t->sighting) &&
            ft_recent_step(other, 0)->start_ns < first_step_ns(s, t->sighting))
            from_ns = ft_later(from_ns, ft_recent_step(other, 0)->end_ns);
    }
    return from_ns;
}

/* `owner` gets 1 + the index of the latest job on each host. */
static void assign_hosts(const ft_watch_state *s, uint32_t *owner, ledger *ledgers) {
    for (uint32_t i = 0; i < s->track_count; i++) {
        ft_track *t = s->tracks[i];
        const ft_job *job = t->sighting;
        if (!job) continue;
        t->first_data_ns = t->last_data_ns = 0;
        if (job->step_count) ledgers[i].from_ns = own_traffic_from(s, t);
        for (size_t k = 0; k < job->host_count; k++) {
            uint32_t *host = &owner[ft_trace_find_host(s->window, job->hosts[k])];
            if (!*host || ledgers[i].from_ns > ledgers[*host - 1].from_ns) *host = i + 1;
        }
    }
}

static void enter(const ft_watch_state *s, const ft_transfer *transfer, const uint32_t *owner, ledger *ledgers) {
    const uint32_t src = owner[transfer->src], dst = owner[transfer->dst];
    const double bytes =
        (double)(transfer->flags & FT_TRANSFER_PADDED ? transfer->wire_bytes : transfer->payload_bytes);
    if (src && src == dst && transfer->start_ns > ledgers[src - 1].from_ns) {
        ft_track *t = s->tracks[src - 1];
        ledgers[src - 1].inside += bytes;
        if (!t->first_data_ns) t->first_data_ns = transfer->start_ns;
        t->last_data_ns = ft_later(t->last_data_ns, transfer->end_ns);
    }
    if (src && src != dst) ledgers[src - 1].sent += bytes;
    if (dst && src != dst) ledgers[dst - 1].received += bytes;
}

/* Traffic with other hosts counts as far as it is returned, as that of a wider collective is and storage's is not. A
 * start-up and a step that is under way are allowed for. */
static bool explains(const ft_job *job, const ledger *l) {
    double in_steps = 2 * job->step_bytes.value;
    for (size_t i = 0; i < job->step_count; i++) in_steps += ft_job_step(job, i)->bytes;
    return in_steps >= WELL_EXPLAINED * (l->inside + 2 * fmin(l->sent, l->received));
}

ft_status ft_weigh_traffic(ft_watch_state *s, ft_error *err) {
    uint32_t *owner = calloc(s->window->host_count + 1, sizeof *owner);
    ledger *ledgers = calloc(s->track_count + 1, sizeof *ledgers);
    const bool room = owner && ledgers;
    if (room) {
        assign_hosts(s, owner, ledgers);
        for (size_t i = 0; i < s->window->count; i++)
            if (!(s->window->transfers[i].flags & FT_TRANSFER_CONTROL))
                enter(s, &s->window->transfers[i], owner, ledgers);
        for (size_t i = 0; i < s->track_count; i++) {
            ft_track *t = s->tracks[i];
            if (t->sighting) t->explains = !t->sighting->step_count || explains(t->sighting, &ledgers[i]);
        }
    }
    free(owner);
    free(ledgers);
    return room ? FT_OK : ft_out_of_memory(err);
}

static void count_collective(void *count, const ft_collective *c) {
    *(size_t *)count += c->group == 0 && c->operation != FT_OP_BARRIER;
}

/* A layer has few collectives. A micro-batch passes a pipeline once in each direction, and until the first gradients
 * are reduced, the pipelines of one job show nothing else and no link to one another. */
static bool could_be_a_layer_or_micro_batch(const ft_job *job) {
    size_t collectives = 0;
    if (job->parallelism->pp > 1 && job->parallelism->dp <= 1 && job->parallelism->micro_batches <= 1) return true;
    if (job->parallelism->strategy == FT_STRATEGY_PARAMETER_SERVER) return false;
    ft_job_collectives(job, job->typical_step, count_collective, &collectives);
    return collectives <= MAX_COLLECTIVES_OF_A_LAYER;
}

/* While a job with longer steps is still due to take its next, this may be no more than a part of that. */
static bool could_be_within_a_step(const ft_watch_state *s, const ft_job *job) {
    for (size_t i = 0; i < s->track_count; i++) {
        const ft_track *other = s->tracks[i];
        if (other->outline.period_s.value > 2 * job->period_s.value && holds_hosts_of(other, job) &&
            s->now_ns - ft_recent_step(other, 0)->end_ns < ft_periods_ns(other, PERIODS_TO_UNSEAT))
            return true;
    }
    return false;
}

/* At the least, it holds while its steps grow by half. */
static int64_t time_to_hold(const ft_watch_state *s, const ft_track *t) {
    const ft_job *job = t->sighting;
    const double period_s = job->period_s.value;
    const int64_t first_ns = first_step_ns(s, job);
    int64_t hold_ns = ft_earlier((t->rival_since_ns - first_ns) / 2, ft_later(AMPLE_NS, ft_ns_of(2 * period_s)));
    hold_ns = ft_later(hold_ns, job->cadence_support.confidence >= SURE ? BRIEF_NS : AMPLE_NS);
    if (t->id && ft_near(job->step_bytes.value, t->verdict.step_bytes, FT_SAME_STEP)) return hold_ns;

    /* It proves nothing by holding while nothing happens: the pieces of one broadcast would. */
    const bool fleeting = ft_ns_of((double)job->step_count * period_s) < AMPLE_NS;
    const bool stalled = fleeting && s->now_ns - t->active_ns > ft_later(BRIEF_NS, ft_ns_of(3 * period_s));
    if (!t->explains && fleeting) return INT64_MAX;
    if (!t->explains) hold_ns = ft_later(hold_ns, ft_earlier(t->rival_since_ns - t->first_data_ns, s->window_ns / 4));
    if (!t->explains || stalled) return ft_later(hold_ns, ft_earlier(LONGEST_PASS_NS, s->window_ns / 2));
    if (s->options.shortest_step_s > 0 || !could_be_a_layer_or_micro_batch(job)) return hold_ns;
    return ft_later(hold_ns, ft_later(AMPLE_NS, ft_earlier(ft_ns_of(MANY_LAYERS * period_s), LONGEST_PASS_NS)));
}

bool ft_is_proven(const ft_watch_state *s, const ft_track *t) {
    const ft_job *job = t->sighting;
    const int64_t held_ns = s->now_ns - t->rival_since_ns;
    if (!job->step_count) {
        const int64_t step_ns = ft_later(ft_periods_ns(t, 1), ft_ns_of(s->options.shortest_step_s));
        const int64_t hold_ns =
            job->workload == FT_WORKLOAD_UNKNOWN ? LONGEST_PASS_NS : AMPLE_NS; /* steps may yet show */
        return s->finishing || held_ns >= ft_later(ft_earlier(hold_ns, s->window_ns / 2), PERIODS_TO_UNSEAT * step_ns);
    }
    if (job->period_s.value < s->options.shortest_step_s || could_be_within_a_step(s, job)) return false;
    return s->finishing || held_ns >= time_to_hold(s, t);
}
