/* What an observer sees without any inference: who talks to whom, from when to when, and writes to storage. */
#include "leakage/score/board.h"

#include "base/clock.h"
#include "base/stats.h"
#include "leakage/observe.h"
#include "trace/trace.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_BINS = 4096 };
static const double HEAVY_SHARE = 0.05; /* of the busiest pair */
static const double STANDS_OUT = 1.2;   /* a pair that carries this many times the bytes of another is told from it */

const bool *ft_members_in(const ft_trace *trace, const ft_job *job, ft_arena *scratch) {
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
    const bool *is_member = ft_members_in(trace, job, scratch);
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
 * All the pairs of a sample may look alike, but the job has many more that carry nothing. */
static bool shows_peers(const ft_subject *s, const ft_trace *seen, ft_arena *scratch) {
    if (ft_is_sample(s)) return true;
    const ft_link_loads before = ranked_pairs(s->trace, s->job, scratch), after = ranked_pairs(seen, s->job, scratch);
    const size_t possible = s->job->host_count * (s->job->host_count - 1) / 2;
    size_t used = 0;
    FT_EACH (pair, before) used += pair->bytes >= HEAVY_SHARE * before.at[0].bytes;
    if (used == 0 || after.count == 0) return false;
    if (used >= possible || after.count < possible) return true;
    return after.at[used - 1].bytes >= STANDS_OUT * after.at[possible - 1].bytes;
}

static double span_s(ft_span_ns span) { return ft_seconds_of(span.to_ns - span.from_ns); }

/* When the job's hosts send. The capture may hold others that go on for longer. */
static ft_span_ns sending_span(const ft_subject *s, const ft_trace *seen, ft_arena *scratch) {
    const bool *is_member = ft_members_in(seen, s->job, scratch);
    const ft_transfers all = {ft_trace_transfers(seen), ft_trace_count(seen)};
    ft_transfer *own = FT_NEW(scratch, ft_transfer, all.count);
    size_t count = 0;
    FT_EACH (t, all)
        if (is_member[t->src]) own[count++] = *t;
    return ft_busy_span_of(own, count);
}

/* The share of the writes to a checkpoint's storage that come from the hosts of a sample. */
static double own_share(const ft_subject *s, const ft_phase *checkpoint) {
    if (!ft_is_sample(s)) return 1;
    const uint32_t storage = ft_trace_find_host(s->trace, checkpoint->destination);
    const ft_transfers all = {ft_trace_transfers(s->trace), ft_trace_count(s->trace)};
    double own = 0, total = 0;
    FT_EACH (t, all) {
        if (t->dst != storage) continue;
        total += (double)t->wire_bytes;
        if (s->is_member[t->src]) own += (double)t->wire_bytes;
    }
    return own / total;
}

/* Whether storage receives half of a checkpoint's bytes in steps that stand out from the median step. A steady
 * stream to storage does not count, however it is cut into transfers. */
static bool shows_writes(const ft_subject *s, const ft_trace *seen, const ft_phase *checkpoint, ft_arena *scratch) {
    const uint32_t storage = ft_trace_find_host(seen, checkpoint->destination);
    const ft_transfers all = {ft_trace_transfers(seen), ft_trace_count(seen)};
    ft_span_ns span = {INT64_MAX, 0};
    const bool *is_member = ft_members_in(seen, s->job, scratch);
    FT_EACH (t, all) {
        if (!is_member[t->src] || t->flags & FT_TRANSFER_CONTROL) continue;
        if (t->start_ns < span.from_ns) span.from_ns = t->start_ns;
        if (t->end_ns >= span.to_ns) span.to_ns = t->end_ns + 1;
    }
    if (storage == FT_NONE || span.from_ns > span.to_ns) return false;
    const size_t bins = (size_t)fmin(MAX_BINS, ceil(span_s(span) / s->period_s));
    const double bins_each_ns = (double)bins / (double)(span.to_ns - span.from_ns);
    double *bytes = FT_NEW(scratch, double, bins), excess = 0;
    FT_EACH (t, all) {
        if (t->dst != storage || !is_member[t->src] || t->flags & FT_TRANSFER_CONTROL) continue;
        const double from = (double)(t->start_ns - span.from_ns) * bins_each_ns;
        const double length = (double)(t->end_ns + 1 - t->start_ns) * bins_each_ns;
        for (size_t bin = (size_t)from; (double)bin < from + length && bin < bins; bin++)
            bytes[bin] +=
                (double)t->wire_bytes * ft_overlap(from, from + length, (double)bin, (double)bin + 1) / length;
    }
    const double usual = ft_median(bytes, bins);
    for (size_t bin = 0; bin < bins; bin++) excess += bytes[bin] > STANDS_OUT * usual ? bytes[bin] - usual : 0;
    return excess > 0 && excess >= own_share(s, checkpoint) * checkpoint->bytes / 2;
}

uint32_t ft_exposure(const ft_subject *s, const ft_trace *seen, const ft_defense_cost *cost, ft_arena *scratch) {
    uint32_t exposed = shows_peers(s, seen, scratch) ? FT_EXPOSED_PEERS : 0;
    if (cost && span_s(sending_span(s, seen, scratch)) <= cost->duration_after_s + cost->period_after_s)
        exposed |= FT_EXPOSED_START_STOP;
    if (cost && cost->undefended_bytes > 0) exposed |= FT_EXPOSED_UNDEFENDED;
    const ft_phase *phase;
    const char *cleared = NULL;
    for (size_t i = 0; (phase = ft_job_phase(s->whole_job, i)) && !(exposed & FT_EXPOSED_CHECKPOINTS); i++) {
        if (!phase->destination || (cleared && strcmp(cleared, phase->destination) == 0)) continue;
        if (shows_writes(s, seen, phase, scratch)) exposed |= FT_EXPOSED_CHECKPOINTS;
        cleared = phase->destination;
    }
    return exposed;
}
