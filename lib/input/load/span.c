/* The span of time to keep. */
#include "input/load/loader.h"

#include "base/date.h"
#include "trace/trace.h"

static ft_status parse_time(const char *text, int64_t origin_ns, int64_t *time_ns, ft_error *err) {
    double seconds;
    if (!text || ft_parse_date(text, time_ns)) return FT_OK;
    if (ft_parse_quantity(text, FT_UNIT_SECONDS, &seconds, NULL) != FT_OK || seconds > (double)FT_LATEST_S)
        return ft_fail(err, FT_ERR_ARGUMENT,
                       "'%.100s' is not a time such as 90s or a date such as 2025-03-01T12:00:00Z", text);
    *time_ns = origin_ns + ft_ns_of(seconds);
    return FT_OK;
}

ft_status ft_parse_span(ft_loader *l, int64_t origin_ns, ft_error *err) {
    if (origin_ns > FT_LATEST_S * FT_NS_PER_S) origin_ns = FT_LATEST_S * FT_NS_PER_S;
    l->origin_ns = origin_ns;
    FT_TRY(parse_time(l->options.from, origin_ns, &l->from_ns, err));
    return parse_time(l->options.to, origin_ns, &l->to_ns, err);
}

static int64_t first_time_ns(const ft_loader *l) {
    const ft_trace *trace = l->input->trace;
    int64_t first_ns = trace->totals.end_ns ? trace->totals.start_ns : FT_LATEST_S * FT_NS_PER_S;
    for (size_t i = 0; i < trace->count; i++)
        if (trace->transfers[i].start_ns < first_ns) first_ns = trace->transfers[i].start_ns;
    const ft_counters *counters = &l->input->counters;
    if (counters->port_reading_count && counters->first_port_reading_ns < first_ns)
        first_ns = counters->first_port_reading_ns;
    for (const ft_source *s = l->sources; s < l->sources + l->source_count; s++)
        if (s->is_capture && s->first_ns + s->offset_ns < first_ns) first_ns = s->first_ns + s->offset_ns;
    return ft_parts_first_ns(&l->input->reduced.parts, first_ns);
}

ft_status ft_select_span(ft_loader *l, ft_error *err) {
    if (!ft_has_span(l)) return FT_OK;
    FT_TRY(ft_parse_span(l, first_time_ns(l), err));
    if (l->to_ns <= l->from_ns) return ft_fail(err, FT_ERR_ARGUMENT, "the span to keep ends before it starts");
    ft_trace *trace = l->input->trace;
    size_t kept = 0;
    for (size_t i = 0; i < trace->count; i++)
        if (trace->transfers[i].start_ns >= l->from_ns && trace->transfers[i].start_ns < l->to_ns)
            trace->transfers[kept++] = trace->transfers[i];
    if (kept == trace->count) return FT_OK;
    l->input->unselected += trace->count - kept;
    trace->count = kept;
    return FT_OK;
}
