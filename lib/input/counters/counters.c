/* What the counters of pairs and of ports share. */
#include "input/counters/shared.h"

#include "base/array.h"
#include "base/stats.h"
#include "input/counters/kind.h"
#include "trace/fold.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void ft_counters_clear(ft_counters *c) {
    for (size_t i = 0; i < c->file_count; i++) free(c->files[i]);
    free(c->files);
    free(c->pair_readings);
    ft_clear_polled_ports(c);
    *c = (ft_counters){0};
}

ft_status ft_counters_begin_file(ft_counters *c, const char *name, ft_error *err) {
    if (!FT_RESERVE(c->files, c->file_capacity, c->file_count + 1) || !(c->files[c->file_count] = strdup(name)))
        return ft_out_of_memory(err);
    c->file_count++;
    return FT_OK;
}

ft_status ft_count_table_bytes(ft_counters *c, uint64_t bytes, ft_error *err) {
    if (bytes > INT64_MAX - c->table_bytes)
        return ft_fail(err, FT_ERR_LIMIT,
                       "the bytes of the tables add up to 2^63 (9.2 EB) or more, which is the limit");
    c->table_bytes += bytes;
    return FT_OK;
}

ft_status ft_counters_add_transfer(ft_counters *c, ft_table_flow flow, int64_t start_ns, int64_t end_ns, uint64_t bytes,
                                   uint16_t flags, ft_error *err) {
    if (bytes == 0 || flow.src == flow.dst) return FT_OK;
    FT_TRY(ft_count_table_bytes(c, bytes, err));
    const ft_transfer transfer = {.start_ns = start_ns,
                                  .end_ns = end_ns,
                                  .wire_bytes = bytes,
                                  .payload_bytes = bytes,
                                  .src = flow.src,
                                  .dst = flow.dst,
                                  .flow = flow.id,
                                  .flags = (uint16_t)(flags | (bytes <= FT_TINY_BYTES ? FT_TRANSFER_CONTROL : 0))};
    if (c->outlet.take) return c->outlet.take(c->outlet.context, &transfer, err);
    return ft_trace_add(c->hosts->trace, &transfer, err);
}

ft_status ft_decide_unit(const ft_counters *c, const char *file, const ft_plateaus *counters, size_t count,
                         const ft_rate_histogram *rises, ft_reading_unit *unit, ft_arena *scratch, ft_error *err) {
    *unit = c->cumulative ? FT_READS_TOTALS : FT_READS_INCREMENTS;
    if (c->cumulative || c->increments) return FT_OK;
    const ft_counter_kind found = ft_kind_of(counters, count, rises, scratch);
    if (found.kind == FT_EITHER)
        return ft_fail(err, FT_ERR_FORMAT,
                       "%s: the bytes %s; give --cumulative if they are running totals, or --increments if each is "
                       "what moved in one interval",
                       file, found.doubt);
    if (found.kind == FT_TOTALS)
        *unit = FT_READS_TOTALS;
    else if (found.doubt)
        ft_remark(c->notes, "%s: the bytes %s, and were read as increments; for running totals add --cumulative", file,
                  found.doubt);
    return FT_OK;
}

void ft_note_totals(const ft_counters *c, const char *file, ft_counter_events e, bool unit_was_stated) {
    const struct {
        uint64_t count;
        const char *what;
    } kinds[] = {{e.resets, "reset(s) of a running total; what it counted just before is missing"},
                 {e.setbacks, "time(s) a running total was set back; that interval is missing"},
                 {e.outliers, "stray reading(s) of a running total, such as a 0 or a dip, were left out"},
                 {e.wraps, "wrap(s) of a running total; another within one poll would not show"},
                 {e.estimates, "gap(s) in which a 32-bit total went round as often as its usual rate implies"}};
    for (size_t i = 0; i < FT_COUNT(kinds); i++)
        if (kinds[i].count) ft_remark(c->notes, "%s: %" PRIu64 " %s", file, kinds[i].count, kinds[i].what);
    if (!unit_was_stated && !c->cumulative)
        ft_remark(c->notes, "%s: the bytes were read as running totals, as with --cumulative", file);
}

ft_status ft_refuse_overrun(const char *file, const char *counter, ft_error *err) {
    return ft_fail(err, FT_ERR_FORMAT,
                   "%s: the 32-bit total %s was polled too slowly: it can wrap more than once between polls, so its "
                   "bytes are unknown; poll faster, or read the 64-bit counter",
                   file, counter);
}

int64_t ft_polling_interval_ns(double *waits_ns, size_t count) {
    ft_sort(waits_ns, count);
    return count ? (int64_t)waits_ns[count / 4] : 0;
}
