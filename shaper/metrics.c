/* The counters in Prometheus's text format, version 0.0.4. */
#include "shaper.h"

#include <fabtap/outfile.h>

#include "base/clock.h"
#include "base/writer.h"

#include <inttypes.h>

static void put_family(ft_writer *w, const char *name, const char *type, const char *help) {
    ft_put(w, "# HELP fabtap_shaper_%s %s\n# TYPE fabtap_shaper_%s %s\n", name, help, name, type);
}

static void put_for_peer(ft_writer *w, const char *name, const peer *p, uint64_t value) {
    ft_put(w, "fabtap_shaper_%s{peer=\"%s\"} %" PRIu64 "\n", name, p->name, value);
}

static void put_lateness(ft_writer *w, const shaper_counters *counters) {
    put_family(w, "lateness_seconds", "histogram", "How long after its time each batch was handed to the kernel.");
    uint64_t batches = 0;
    for (int i = 0; i < LATENESS_BUCKETS; i++) {
        batches += counters->batches_by_lateness[i];
        ft_put(w, "fabtap_shaper_lateness_seconds_bucket{le=\"");
        if (i + 1 < LATENESS_BUCKETS)
            ft_put(w, "%g", ldexp(1e-6, i));
        else
            ft_put(w, "+Inf");
        ft_put(w, "\"} %" PRIu64 "\n", batches);
    }
    ft_put(w, "fabtap_shaper_lateness_seconds_sum %.9f\nfabtap_shaper_lateness_seconds_count %" PRIu64 "\n",
           ft_seconds_of((int64_t)counters->lateness_ns), batches);
}

static ft_status put_metrics(const shaper *s, const ft_sink *sink, ft_error *err) {
    const peer_table *table = &s->config->peers;
    ft_writer w = {.sink = sink};
#define COUNTER(name, help)                                                                                            \
    put_family(&w, #name "_total", "counter", help);                                                                   \
    for (size_t i = 0; i < table->count; i++)                                                                          \
        put_for_peer(&w, #name "_total", &table->peers[i], s->peers[i].counters.name);
    PEER_COUNTERS
#undef COUNTER
#define COUNTER(name, help)                                                                                            \
    put_family(&w, #name "_total", "counter", help);                                                                   \
    ft_put(&w, "fabtap_shaper_" #name "_total %" PRIu64 "\n", (uint64_t)s->counters.name);
    SHAPER_COUNTERS
#undef COUNTER
    put_family(&w, "queue_bytes", "gauge", "Bytes that wait for the peer's cells.");
    for (size_t i = 0; i < table->count; i++)
        put_for_peer(&w, "queue_bytes", &table->peers[i], queue_length(&s->peers[i].queue));
    put_family(&w, "rate_ratio", "gauge", "The share of the SPEC's rate that is sent; below 1 after an overload.");
    ft_put(&w, "fabtap_shaper_rate_ratio %g\n", (double)s->rate_share);
    put_lateness(&w, &s->counters);
    return ft_writer_finish(&w, err);
}

ft_status metrics_write(const shaper *s, const char *path, bool overwrite, ft_error *err) {
    const ft_outfile_options how = {.size = sizeof how, .kind = FT_OUTPUT_METRICS, .overwrite = overwrite};
    ft_outfile *file;
    FT_TRY(ft_outfile_create(path, &how, &file, err));
    ft_status status = ft_outfile_result(file, put_metrics(s, ft_outfile_sink(file), err), err);
    if (status == FT_OK) status = ft_outfile_commit(file, err);
    ft_outfile_free(file);
    return status;
}
