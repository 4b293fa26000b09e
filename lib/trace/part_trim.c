/* Trims parts to a span of time. */
#include "trace/part.h"

#include "base/error.h"

#include <stdlib.h>

int64_t ft_parts_first_ns(const ft_parts *parts, int64_t latest_ns) {
    for (size_t i = 0; i < parts->count; i++) {
        const ft_part *part = parts->at[i];
        const ft_totals *span = &part->trace->totals;
        if (span->end_ns && span->start_ns < latest_ns - part->offset_ns) latest_ns = span->start_ns + part->offset_ns;
    }
    return latest_ns;
}

typedef struct {
    int64_t from_ns, to_ns;
} window;

static bool is_inside(window keep, const ft_part *part, int64_t time_ns) {
    return time_ns >= keep.from_ns - part->offset_ns &&
           (keep.to_ns == INT64_MAX || time_ns < keep.to_ns - part->offset_ns);
}

typedef struct {
    uint64_t first, end;
} range;

/* Drops the ranges, digests and facts from outside the span, since the part may be written to a file. */
static bool trim_details(window keep, ft_part *part) {
    range *extents = calloc((size_t)part->flow_count + 1, sizeof *extents);
    if (!extents) return false;
    for (size_t i = 0; i < part->trace->count; i++) {
        const ft_transfer *t = &part->trace->transfers[i];
        range *r = &extents[t->flow];
        if (t->sequence_end && (r->end == 0 || t->sequence_first < r->first)) r->first = t->sequence_first;
        if (t->sequence_end > r->end) r->end = t->sequence_end;
    }
    size_t kept = 0;
    for (size_t i = 0; i < part->range_count; i++) {
        const ft_part_range *s = &part->ranges[i];
        const range r = extents[s->flow];
        if (ft_is_gap(s->kind) ? s->first >= r.first && s->end <= r.end : is_inside(keep, part, s->time_ns))
            part->ranges[kept++] = *s;
    }
    part->range_count = kept;
    free(extents);
    kept = 0;
    for (size_t i = 0; i < part->digest_count; i++)
        if (is_inside(keep, part, part->digests[i].time_ns)) part->digests[kept++] = part->digests[i];
    part->digest_count = kept;
    kept = 0;
    const ft_totals *span = &part->trace->totals;
    for (size_t i = 0; i < part->fact_count; i++) {
        ft_part_fact fact = part->facts[i];
        if (fact.first_ns < span->start_ns) fact.first_ns = span->start_ns;
        if (fact.last_ns > span->end_ns) fact.last_ns = span->end_ns;
        if (fact.first_ns <= fact.last_ns) part->facts[kept++] = fact;
    }
    part->fact_count = kept;
    return true;
}

/* Gives the number of transfers that were dropped. */
static size_t trim_transfers(window keep, ft_part *part) {
    ft_trace *trace = part->trace;
    const size_t count = trace->count;
    trace->count = 0;
    for (size_t i = 0; i < count; i++) {
        const ft_transfer *t = &trace->transfers[i];
        if (is_inside(keep, part, t->start_ns))
            trace->transfers[trace->count++] = *t;
        else if (trace->count == 0 && t->flow < part->described)
            part->flows[t->flow].flags &= ~(uint32_t)FT_FLOW_OPENS;
    }
    if (trace->count < count) trace->totals.start_ns = trace->totals.end_ns = 0;
    return count - trace->count;
}

/* A part's packet counts cover its whole length, so trimming makes them unknown. The sums over all parts are then
 * unknown too, so every part loses its counts. */
ft_status ft_parts_trim(ft_parts *parts, int64_t from_ns, int64_t to_ns, uint64_t *dropped, ft_error *err) {
    const window keep = {from_ns, to_ns};
    for (size_t i = 0; i < parts->count; i++) *dropped += trim_transfers(keep, parts->at[i]);
    if (*dropped == 0) return FT_OK;
    for (size_t i = 0; i < parts->count; i++) {
        ft_part *part = parts->at[i];
        ft_totals *t = &part->trace->totals;
        *t = (ft_totals){.start_ns = t->start_ns, .end_ns = t->end_ns, .grain_ns = t->grain_ns, .origin = t->origin};
        part->count_count = 0;
        FT_TRY(ft_trace_finish(part->trace, err));
        if (!trim_details(keep, part)) return ft_out_of_memory(err);
    }
    return ft_parts_finish(parts, err);
}
