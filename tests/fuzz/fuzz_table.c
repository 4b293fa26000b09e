/* Tables of every form, Prometheus's JSON and the output of dcgmi dmon. */
#include "fuzz.h"

#include "input/exports/exports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static ft_remarks notes;
    notes.count = 0;
    const memory_file file = memory_file_of(data, size);
    ft_hosts hosts = {.trace = ft_trace_new()};
    ft_counters counters = {.hosts = &hosts, .notes = &notes, .cumulative = size % 2};
    ft_exports exports = {.hosts = &hosts,
                          .notes = &notes,
                          .counters = &counters,
                          .flow_ids = &(uint32_t){0},
                          .sample_interval_ns = 100000000};
    ft_stream stream;
    bool is_table;
    ft_status status = ft_stream_open(&stream, file.path, NULL);
    if (status == FT_OK && !stream.codec) status = ft_exports_read(&exports, &stream, true, &is_table, NULL);
    if (status == FT_OK) status = ft_exports_finish(&exports, NULL);
    if (status == FT_OK) status = ft_counters_finish_pairs(&counters, NULL);
    if (status == FT_OK) status = ft_counters_finish_ports(&counters, 0, INT64_MAX, NULL, NULL);
    REQUIRE(status == FT_OK || status == FT_ERR_FORMAT || status == FT_ERR_LIMIT);
    ft_stream_close(&stream);
    ft_exports_clear(&exports);
    ft_counters_clear(&counters);
    ft_trace_free(hosts.trace);
    ft_hosts_clear(&hosts);
    close(file.fd);
    return 0;
}
