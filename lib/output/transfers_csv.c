/* A trace as a CSV table of transfers. */
#include "base/clock.h"
#include "base/writer.h"
#include "trace/origin.h"
#include "trace/ports.h"

#include <fabtap/table.h>

#include <inttypes.h>

static const char *kind_of(const ft_transfer *t) {
    if (t->flags & FT_TRANSFER_COUNTER) return "counter";
    if (t->flags & FT_TRANSFER_CONTROL) return "control";
    if (t->flags & FT_TRANSFER_SAMPLED) return "sampled";
    return t->flags & FT_TRANSFER_PADDED ? "padded" : "data";
}

/* The `bytes` column. A run of control packets counts 0, since a reader would mistake their sum for one message. */
static uint64_t bytes_of(const ft_transfer *t) {
    if (t->flags & FT_TRANSFER_CONTROL && t->packets > 0) return 0;
    return t->flags & FT_TRANSFER_PADDED ? t->wire_bytes : t->payload_bytes;
}

static void put_row(ft_writer *w, const ft_trace *trace, const ft_transfer *t, const char *origin) {
    ft_put(w, "%" PRId64 ".%09" PRId64 ",%" PRId64 ".%09" PRId64 ",", t->start_ns / FT_NS_PER_S,
           t->start_ns % FT_NS_PER_S, t->end_ns / FT_NS_PER_S, t->end_ns % FT_NS_PER_S);
    ft_put_csv(w, ft_trace_host_name(trace, t->src));
    ft_put_bytes(w, ",", 1);
    ft_put_csv(w, ft_trace_host_name(trace, t->dst));
    ft_put(w, ",%" PRIu64 ",%" PRIu64 ",", bytes_of(t), t->wire_bytes);
    if (t->packets) ft_put(w, "%" PRIu32, t->packets);
    ft_put(w, ",%" PRIu32 ",%s,%s\n", t->flow, kind_of(t), origin);
}

ft_status ft_table_write(const ft_trace *trace, const ft_sink *sink, ft_error *err) {
    if (!trace || !ft_trace_is_finished(trace)) return ft_fail(err, FT_ERR_ARGUMENT, "a table needs a finished trace");
    FT_TRY(ft_trace_require_peers(trace, "a table of transfers", err));
    ft_writer w = {.sink = sink};
    ft_put(&w, "start_s,end_s,src,dst,bytes,wire_bytes,packets,flow,kind," FT_ORIGIN_COLUMN "\n");
    const char *origin = ft_origin_name(ft_trace_totals(trace)->origin);
    const ft_transfer *transfers = ft_trace_transfers(trace);
    for (size_t i = 0; i < ft_trace_count(trace) && !w.failure; i++) put_row(&w, trace, &transfers[i], origin);
    return ft_writer_finish(&w, err);
}
