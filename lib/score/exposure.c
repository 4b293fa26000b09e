/* What an observer sees without any inference: who talks to whom, from when to when, and writes to storage. */
#include "score/board.h"

#include "base/stats.h"
#include "leakage/observe.h"
#include "trace/trace.h"

#include <stdlib.h>

static const double HEAVY_SHARE = 0.05; /* of the busiest pair */
static const double STANDS_OUT = 1.2;   /* a pair that carries this many times the bytes of another is told from it */

/* The job's hosts in a trace. Another capture may have other addresses, and then all its hosts are taken. */
static const bool *members_in(const ft_trace *trace, const ft_job *job, ft_arena *scratch) {
    bool *is_member = FT_NEW(scratch, bool, ft_trace_host_count(trace)), any = false;
    for (size_t i = 0; i < job->host_count; i++) {
        const uint32_t host = ft_trace_find_host(trace, job->hosts[i]);
        if (host != FT_NONE) any = is_member[host] = true;
    }
    for (size_t host = 0; !any && host < ft_trace_host_count(trace); host++) is_member[host] = true;
    return is_member;
}

static int heaviest_first(const void *left, const void *right) {
    const ft_link_load *a = left, *b = right;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

/* The bytes between each two of the job's hosts, in either direction. */
static ft_link_loads ranked_pairs(const ft_trace *trace, const ft_job *job, ft_arena *scratch) {
    const bool *is_member = members_in(trace, job, scratch);
    const ft_transfers all = {ft_trace_transfers(trace), ft_trace_count(trace)};
    ft_link_loads pairs = {FT_NEW(scratch, ft_link_load, all.count), 0};
    FT_EACH (t, all)
        if (is_member[t->src] && is_member[t->dst])
            pairs.at[pairs.count++] = (ft_link_load){(uint32_t)ft_min(t->src, t->dst), (uint32_t)ft_max(t->src, t->dst),
                                                     (double)t->wire_bytes};
    ft_sum_loads(&pairs);
    qsort(pairs.at, pairs.count, sizeof *pairs.at, heaviest_first);
    return pairs;
}

/* Peers are hidden only if the wire shows no pairs, or if those that the job does not use look like those that it does.
 */
static bool shows_peers(const ft_subject *s, const ft_trace *seen, ft_arena *scratch) {
    const ft_link_loads before = ranked_pairs(s->trace, s->job, scratch), after = ranked_pairs(seen, s->job, scratch);
    const size_t possible = s->job->host_count * (s->job->host_count - 1) / 2;
    size_t used = 0;
    FT_EACH (pair, before) used += pair->bytes >= HEAVY_SHARE * before.at[0].bytes;
    if (used == 0 || after.count == 0) return false;
    if (used >= possible || after.count < possible) return true;
    return after.at[used - 1].bytes >= STANDS_OUT * after.at[possible - 1].bytes;
}

static double span_s(ft_period_ns span) { return 1e-9 * (double)(span.to_ns - span.from_ns); }

/* For how long the job's hosts send. The capture may hold others that go on for longer. */
static double sending_s(const ft_subject *s, const ft_trace *seen, ft_arena *scratch) {
    const bool *is_member = members_in(seen, s->job, scratch);
    const ft_transfers all = {ft_trace_transfers(seen), ft_trace_count(seen)};
    ft_transfer *own = FT_NEW(scratch, ft_transfer, all.count);
    size_t count = 0;
    FT_EACH (t, all)
        if (is_member[t->src]) own[count++] = *t;
    return span_s(ft_busy_span_of(own, count));
}

/* Storage gets at least half of a checkpoint, and nothing for most of the run. */
static bool shows_writes(const ft_trace *seen, const ft_phase *checkpoint) {
    const uint32_t storage = ft_trace_find_host(seen, checkpoint->destination);
    const ft_transfers all = {ft_trace_transfers(seen), ft_trace_count(seen)};
    double bytes = 0, busy_s = 0;
    int64_t until_ns = 0;
    FT_EACH (t, all) {
        if (t->dst != storage) continue;
        bytes += (double)t->wire_bytes;
        if (t->end_ns <= until_ns) continue;
        busy_s += span_s((ft_period_ns){t->start_ns > until_ns ? t->start_ns : until_ns, t->end_ns});
        until_ns = t->end_ns;
    }
    return bytes >= checkpoint->bytes / 2 && busy_s < span_s(ft_busy_span(seen)) / 2;
}

uint32_t ft_exposure(const ft_subject *s, const ft_trace *seen, const ft_defense_cost *cost, ft_arena *scratch) {
    uint32_t exposed = shows_peers(s, seen, scratch) ? FT_EXPOSED_PEERS : 0;
    if (cost && sending_s(s, seen, scratch) <= cost->duration_after_s + cost->period_after_s)
        exposed |= FT_EXPOSED_START_STOP;
    const ft_phase *phase;
    for (size_t i = 0; (phase = ft_job_phase(s->job, i)) && !(exposed & FT_EXPOSED_CHECKPOINTS); i++)
        if (phase->destination && shows_writes(seen, phase)) exposed |= FT_EXPOSED_CHECKPOINTS;
    return exposed;
}
