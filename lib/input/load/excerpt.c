/* Reads a stretch of a coarsened input again in full detail, for the analysis to check its answers against. */
#include "input/load/loader.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* The analysis takes the excerpt first, so the excerpt can use memory that is set aside for analysing the trace. */
static const double SHARE_OF_MEMORY = 0.15;

/* At most this many transfers would have been stored without coarsening. */
static double detailed_count(const ft_loader *l) {
    const ft_trace *trace = l->input->trace;
    const double of_captures = (double)trace->count * (double)trace->totals.grain_ns / FT_TRANSFER_LONGEST_NS;
    return (double)l->intake.taken + (l->input->captures ? fmin(of_captures, (double)trace->totals.packets) : 0);
}

static int64_t start_of_row(const ft_trace *trace, double share) {
    return ft_trace_row(trace, (size_t)(share * (double)(trace->count - 1))).start_ns;
}

ft_status ft_load_excerpt(const ft_loader *l, const char *const *paths, size_t path_count, ft_error *err) {
    static const double FIRST_ROW = 0.02; /* past an idle start */
    enum { TRIES = 2 };
    ft_trace *trace = l->input->trace;
    if (!l->input->lost_pause_ns || !trace->count || l->reducing || l->is_excerpt || l->options.label_flows ||
        !ft_can_read_again(l))
        return FT_OK;
    char from[32], to[32];
    ft_input_options options = l->options;
    options.size = sizeof options;
    options.from = from;
    options.to = to;
    options.progress = NULL;
    options.keep_facts = false;
    options.outline_only = true;
    options.max_memory_bytes = ft_share_of_limit(l, SHARE_OF_MEMORY);
    double share = 0.8 * SHARE_OF_MEMORY * (double)ft_rows_within(l, 0) / detailed_count(l);
    const int64_t origin_ns = ft_has_span(l) ? l->origin_ns : trace->totals.start_ns;
    for (int i = 0; i < TRIES && !trace->excerpt; i++, share /= 4) {
        const int64_t from_ns = start_of_row(trace, FIRST_ROW), to_ns = start_of_row(trace, fmin(1, FIRST_ROW + share));
        if (from_ns < origin_ns || to_ns - from_ns < FT_NS_PER_MS) break;
        snprintf(from, sizeof from, "%" PRId64 "ms", (from_ns - origin_ns) / FT_NS_PER_MS);
        snprintf(to, sizeof to, "%" PRId64 "ms", (to_ns - origin_ns) / FT_NS_PER_MS);
        ft_input *input;
        const ft_status status =
            ft_load_with((ft_loader){.is_excerpt = true}, paths, path_count, &options, &input, err);
        if (status == FT_ERR_MEMORY) continue;
        if (status != FT_OK) return status;
        if (!input->trace->totals.grain_ns) {
            trace->excerpt = input->trace;
            trace->excerpt->inventory = trace->inventory;
            input->trace = NULL;
        }
        ft_input_free(input);
    }
    return FT_OK;
}
