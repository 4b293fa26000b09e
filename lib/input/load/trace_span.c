/* Keeps a span of time out of parts. */
#include "input/load/loader.h"

#include <stdlib.h>

int64_t ft_parts_first_ns(const ft_parts *parts, int64_t latest_ns) {
    for (size_t i = 0; i < parts->count; i++) {
        const ft_part *part = parts->at[i];
        const ft_totals *span = &part->trace->totals;
        if (span->end_ns && span->start_ns < latest_ns - part->offset_ns) latest_ns = span->start_ns + part->offset_ns;
    }
    return latest_ns;
}

static bool is_inside(const ft_loader *l, const ft_part *part, int64_t time_ns) {
    return time_ns >= l->from_ns - part->offset_ns && (!l->options.to || time_ns < l->to_ns - part->offset_ns);
}

typedef struct {
    uint64_t first, end;
} range;

/* Nothing from outside the span may stay, since the part may be written. */
static bool trim_details(const ft_loader *l, ft_part *part) {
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
        if (ft_is_gap(s->kind) ? s->first >= r.first && s->end <= r.end : is_inside(l, part, s->time_ns))
            part->ranges[kept++] = *s;
    }
    part->range_count = kept;
    free(extents);
    kept = 0;
    for (size_t i = 0; i < part->digest_count; i++)
        if (is_inside(l, part, part->digests[i].time_ns)) part->digests[kept++] = part->digests[i];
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

/* Gives how many transfers went. */
static size_t trim_transfers(const ft_loader *l, ft_part *part) {
    ft_trace *trace = part->trace;
    const size_t count = trace->count;
    trace->count = 0;
    for (size_t i = 0; i < count; i++) {
        const ft_transfer *t = &trace->transfers[i];
        if (is_inside(l, part, t->start_ns))
            trace->transfers[trace->count++] = *t;
        else if (trace->count == 0 && t->flow < part->described)
            part->flows[t->flow].flags &= ~(uint32_t)FT_FLOW_OPENS;
    }
    if (trace->count < count) trace->totals.start_ns = trace->totals.end_ns = 0;
    return count - trace->count;
}

/* A part's packet counts are those of all of it, and with one part's the sums are lost too. */
ft_status ft_trim_parts(ft_loader *l, uint64_t *unselected, ft_error *err) {
    ft_parts *parts = &l->input->reduced.parts;
    if (l->input->captures + l->input->tables == 0)
        FT_TRY(ft_parse_span(l, ft_parts_first_ns(parts, FT_LATEST_S * FT_NS_PER_S), err));
    for (size_t i = 0; i < parts->count; i++) *unselected += trim_transfers(l, parts->at[i]);
    if (*unselected == 0) return FT_OK;
    for (size_t i = 0; i < parts->count; i++) {
        ft_part *part = parts->at[i];
        ft_totals *t = &part->trace->totals;
        *t = (ft_totals){.start_ns = t->start_ns, .end_ns = t->end_ns, .grain_ns = t->grain_ns, .origin = t->origin};
        part->count_count = 0;
        FT_TRY(ft_trace_finish(part->trace, err));
        if (!trim_details(l, part)) return ft_out_of_memory(err);
    }
    return ft_parts_finish(parts, err);
}
