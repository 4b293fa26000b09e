#include "trace/trace.h"

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/stats.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(ft_transfer) == 80, "programs index arrays of ft_transfer, so its size is fixed");

ft_trace *ft_trace_new(void) { return calloc(1, sizeof(ft_trace)); }

void ft_trace_free(ft_trace *trace) { /* NOLINT(misc-no-recursion): an excerpt has no excerpt */
    if (!trace) return;
    for (size_t i = 0; i < trace->host_count; i++) free(trace->names[i]);
    free(trace->names);
    free(trace->transfers);
    free(trace->links);
    ft_map_clear(&trace->links_by_hosts);
    ft_port_list_clear(&trace->ports);
    ft_map_clear(&trace->hosts_by_name);
    ft_trace_free(trace->excerpt);
    free(trace);
}

/* The host of this name, or FT_NONE. `*key` is the name's key in `hosts_by_name`, or the free key that it would get. */
static uint32_t find_host(const ft_trace *trace, const char *name, uint64_t *key) {
    *key = 0;
    for (const char *at = name; *at; at++) *key = ft_mix(*key + (uint8_t)*at);
    for (;; ++*key) {
        uint32_t host = ft_map_get(&trace->hosts_by_name, *key);
        if (host == FT_NONE || strcmp(trace->names[host], name) == 0) return host;
    }
}

uint32_t ft_trace_find_host(const ft_trace *trace, const char *name) {
    uint64_t key;
    return find_host(trace, name, &key);
}

ft_status ft_trace_index_hosts(ft_trace *trace, ft_error *err) {
    ft_map_clear(&trace->hosts_by_name);
    for (uint32_t host = 0; host < trace->host_count; host++) {
        uint64_t key;
        find_host(trace, trace->names[host], &key);
        if (ft_map_intern(&trace->hosts_by_name, key, host) == FT_NONE) return ft_out_of_memory(err);
    }
    return FT_OK;
}

ft_status ft_trace_host(ft_trace *trace, const char *name, uint32_t *host, ft_error *err) {
    uint64_t key;
    *host = find_host(trace, name, &key);
    if (*host != FT_NONE) return FT_OK;
    if (!FT_RESERVE(trace->names, trace->host_capacity, trace->host_count + 1)) return ft_out_of_memory(err);
    char *copy = strdup(name);
    if (!copy || ft_map_intern(&trace->hosts_by_name, key, (uint32_t)trace->host_count) == FT_NONE) {
        free(copy);
        return ft_out_of_memory(err);
    }
    trace->names[trace->host_count] = copy;
    *host = (uint32_t)trace->host_count++;
    trace->finished = false;
    return FT_OK;
}

uint32_t ft_trace_link(ft_trace *trace, uint32_t src, uint32_t dst) {
    const size_t count = trace->links_by_hosts.count;
    if (count == FT_MAX_COMPACT_LINKS || !FT_RESERVE(trace->links, trace->link_capacity, count + 1)) return FT_NONE;
    trace->links[count] = (ft_compact_link){src, dst, 0};
    return ft_map_intern(&trace->links_by_hosts, ft_pair_key(src, dst), (uint32_t)count);
}

bool ft_trace_reserve(ft_trace *trace, size_t count) {
    return count <= trace->capacity ||
           ft_reserve_large(&trace->transfers, &trace->capacity, count, ft_row_bytes(trace));
}

void ft_trace_drop_rows(ft_trace *trace) {
    free(trace->compact_rows);
    free(trace->links);
    ft_map_clear(&trace->links_by_hosts);
    trace->compact_rows = NULL;
    trace->links = NULL;
    trace->omitted += trace->count;
    trace->count = trace->capacity = trace->link_capacity = 0;
}

ft_status ft_trace_check_memory(const ft_trace *trace, double more_bytes, const char *work, ft_error *err) {
    return ft_check_memory(trace->max_memory_bytes, (double)(trace->count * ft_row_bytes(trace)) + more_bytes, work,
                           "keep fewer steps with --from and --to", err);
}

/* A failure to grow is reported later, when the room is needed. */
ft_pages ft_trace_pages_ahead(ft_trace *trace, size_t *done_bytes) {
    const size_t size = ft_row_bytes(trace);
    if (!ft_trace_reserve(trace, trace->count + ft_min(4 * trace->count, FT_PAGES_AHEAD_BYTES / size)))
        return (ft_pages){0};
    return ft_pages_ahead((ft_pages){(char *)trace->transfers, size * trace->capacity}, size * trace->count,
                          done_bytes);
}

ft_status ft_trace_add(ft_trace *trace, const ft_transfer *transfer, ft_error *err) {
    if (transfer->src >= trace->host_count || transfer->dst >= trace->host_count)
        return ft_fail(err, FT_ERR_ARGUMENT, "a transfer names a host that the trace does not have");
    if (transfer->start_ns < 0 || transfer->end_ns < transfer->start_ns)
        return ft_fail(err, FT_ERR_ARGUMENT, "a transfer starts before 1970 or ends before it starts");
    if (!ft_trace_reserve(trace, trace->count + 1)) return ft_out_of_memory(err);
    trace->transfers[trace->count++] = *transfer;
    trace->finished = false;
    return FT_OK;
}

uint32_t ft_trace_host_count(const ft_trace *trace) { return (uint32_t)trace->host_count; }

const char *ft_trace_host_name(const ft_trace *trace, uint32_t host) {
    return host < trace->host_count ? trace->names[host] : NULL;
}

bool ft_trace_is_finished(const ft_trace *trace) { return trace->finished && !trace->compact; }
size_t ft_trace_count(const ft_trace *trace) { return trace->compact ? 0 : trace->count; }
const ft_transfer *ft_trace_transfers(const ft_trace *trace) { return trace->compact ? NULL : trace->transfers; }
const ft_totals *ft_trace_totals(const ft_trace *trace) { return &trace->totals; }
