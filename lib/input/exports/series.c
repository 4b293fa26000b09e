#include "input/exports/series.h"

#include "base/arena.h"
#include "base/array.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const ft_column LABELS[] = {
    [FT_LABEL_TIME] = {"time_s", "time timestamp", "ts datetime date", true},
    [FT_LABEL_VALUE] = {"value", FT_UNNAMED_METRIC, .synonyms = "bytes"},
    [FT_LABEL_METRIC] = {"metric", "metric", .synonyms = "metricname counter field"},
    [FT_LABEL_DIRECTION] = {"direction", "direction", .synonyms = "dir"},
    [FT_LABEL_HOST] = {"host", "host", .synonyms = "hostname nodename node server"},
    [FT_LABEL_SWITCH] = {"switch", .spellings = "switch"},
    [FT_LABEL_AGENT] = {"agent", "agent", .synonyms = "sysname agenthost source target"},
    [FT_LABEL_INSTANCE] = {"instance", .spellings = "instance"},
    [FT_LABEL_DEVICE] = {"device", .spellings = "device"},
    [FT_LABEL_IF_NAME] = {"ifName", "ifname", .synonyms = "interfacename ifdescr ifindex"},
    [FT_LABEL_INTERFACE] = {"interface", "interface", .synonyms = "nic iface netdev hca name"},
    [FT_LABEL_PORT] = {"port", .spellings = "port"},
    [FT_LABEL_GPU] = {"gpu", .spellings = "gpu"},
    [FT_LABEL_LINK] = {"nvlink", .spellings = "nvlink"},
    [FT_LABEL_COUNT] = {0}};

/* What ft_drop_rival_series() needs to know of one counter. */
typedef struct ft_series_summary {
    uint64_t device;    /* a hash of its name and its kind of port */
    const char *source; /* NULL for a counter that no series has opened */
    uint64_t lowest, highest;
} summary;

void ft_add_label(ft_header *labels, const ft_renames *renames, int field, const char *name) {
    if (strcmp(name, "__name__") == 0)
        ft_header_add(labels, LABELS, NULL, field, "metric");
    else
        ft_header_add(labels, LABELS, renames, field, name);
}

static const char *label(const ft_series_labels *labels, int which) {
    return labels->of[which] ? labels->of[which] : "";
}
static const char *either(const char *first, const char *second) { return *first ? first : second; }

static bool matches_any(const char *name, const char *const *patterns) {
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0) return true;
    return false;
}

/* Interfaces whose bytes never reach the fabric, or are counted again by the port that they leave through. */
static bool is_virtual(const char *port) {
    static const char *const NAMES[] = {"lo",      "lo[0-9]*", "loopback*", "null[0-9]", "veth*",    "docker[0-9]*",
                                        "br-*",    "virbr*",   "cali*",     "cni[0-9]*", "flannel*", "lxc*",
                                        "cilium*", "tunl*",    "vxlan*",    NULL};
    return matches_any(port, NAMES);
}

/* Interfaces that repeat the bytes of physical ports, and are of use only where those were not exported. */
static bool is_logical(const char *port) {
    static const char *const NAMES[] = {"bond[0-9]*", "port-channel*",  "portchannel*",    "po[0-9]*", "ae[0-9]*",
                                        "vlan*",      "e*[0-9].[0-9]*", "ib*[0-9].[0-9]*", NULL};
    return matches_any(port, NAMES);
}

static ft_port_kind kind_of(const ft_series_labels *labels, const ft_metric *metric) {
    if (*label(labels, FT_LABEL_SWITCH)) return FT_PORT_SWITCH;
    if (metric->kind != FT_PORT_KINDS) return metric->kind;
    if (*label(labels, FT_LABEL_GPU)) return FT_PORT_KINDS;
    const bool has_host = *label(labels, FT_LABEL_HOST), has_agent = *label(labels, FT_LABEL_AGENT);
    return has_agent || (*label(labels, FT_LABEL_IF_NAME) && !has_host) ? FT_PORT_SWITCH : FT_PORT_NIC;
}

typedef struct {
    char device[FT_MAX_NAME_BYTES + 1], port[2 * FT_MAX_NAME_BYTES + 16];
} port_name;

/* Copies "gpu01:9100" or "[fd00::1]:9100" without the exporter's TCP port. */
static void copy_without_tcp_port(char *out, size_t size, const char *target) {
    const char *colon = strrchr(target, ':');
    const bool bracketed = colon && *target == '[' && colon[-1] == ']';
    const bool has_port = colon && colon > target && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")] &&
                          (bracketed || strchr(target, ':') == colon);
    const int length = has_port ? (int)(colon - target) - 2 * bracketed : (int)strlen(target);
    snprintf(out, size, "%.*s", length, target + (has_port && bracketed));
}

/* `device` is an interface for node_exporter, but a switch or a host wherever another label names the interface. */
static port_name name_of(const ft_series_labels *l, ft_port_kind kind) {
    const char *device = label(l, FT_LABEL_DEVICE), *number = label(l, FT_LABEL_PORT);
    const char *interface = either(label(l, FT_LABEL_IF_NAME), label(l, FT_LABEL_INTERFACE));
    const char *polled = kind == FT_PORT_SWITCH ? either(label(l, FT_LABEL_SWITCH), label(l, FT_LABEL_AGENT)) : "";
    polled = either(polled, label(l, FT_LABEL_HOST));
    if (*interface && kind == FT_PORT_SWITCH) polled = either(polled, device);
    polled = either(either(polled, label(l, FT_LABEL_INSTANCE)), either(device, label(l, FT_LABEL_AGENT)));
    if (polled != device) interface = kind == FT_PORT_NIC ? either(device, interface) : either(interface, device);

    port_name name;
    copy_without_tcp_port(name.device, sizeof name.device, polled);
    const char *gpu = label(l, FT_LABEL_GPU), *link = label(l, FT_LABEL_LINK);
    if (*gpu && (kind == FT_PORT_NVLINK || kind == FT_PORT_PCIE))
        snprintf(name.port, sizeof name.port, "%s%s%s%s", *gpu <= '9' ? "gpu" : "", gpu, *link ? "/" : "", link);
    else if (*interface && *number && strcmp(number, "1") != 0) /* an HCA's first port goes by the HCA's name */
        snprintf(name.port, sizeof name.port, "%s/%s", interface, number);
    else
        snprintf(name.port, sizeof name.port, "%s", either(interface, number));
    return name;
}

static ft_status check_labels(const ft_exports *e, const ft_series_labels *labels, ft_error *err) {
    for (int i = FT_LABEL_HOST; i < FT_LABEL_COUNT; i++) {
        const char *value = label(labels, i);
        if (strlen(value) > FT_MAX_NAME_BYTES)
            return ft_fail(err, FT_ERR_FORMAT, "%.300s: the name '%.40s...' is longer than 255 bytes", e->file, value);
        if (strstr(value, FT_UNDECODABLE))
            return ft_fail(err, FT_ERR_FORMAT, "%.300s: the name '%.60s' is not UTF-8; save the file as UTF-8", e->file,
                           value);
    }
    return FT_OK;
}

static ft_status direction_of(ft_exports *e, const ft_series_labels *labels, ft_metric *metric, ft_error *err) {
    const char *stated = label(labels, FT_LABEL_DIRECTION);
    if (metric->direction == FT_PORT_DIRECTIONS) metric->direction = ft_direction_named(stated);
    if (metric->direction != FT_PORT_DIRECTIONS) return FT_OK;
    if (*stated)
        return ft_fail(err, FT_ERR_FORMAT, "%.300s: the direction '%.60s' is neither tx nor rx", e->file, stated);
    metric->direction = FT_PORT_TX;
    if (!e->current.noted_direction)
        ft_remark(e->notes,
                  "%.300s does not name its metric, which was taken for bytes sent; if it is another, say so as with "
                  "--columns rx_bps=value",
                  e->file);
    e->current.noted_direction = true;
    return FT_OK;
}

ft_status ft_port_series_open(ft_exports *e, const ft_series_labels *labels, ft_port_series *series, ft_error *err) {
    ft_metric metric = series->metric;
    FT_TRY(check_labels(e, labels, err));
    const ft_port_kind kind = kind_of(labels, &metric);
    if (kind == FT_PORT_KINDS)
        return ft_fail(err, FT_ERR_FORMAT,
                       "%.300s does not say whether its GPUs' counters are of NVLink or of PCIe; export DCGM's metrics "
                       "with their names, or say so as with --columns nvlink_tx_bytes_rate=value",
                       e->file);
    const port_name name = name_of(labels, kind);
    if (!*name.device)
        return ft_fail(err, FT_ERR_FORMAT,
                       "%.300s has a series with no host, switch or instance; --columns host=NAME reads another label "
                       "or column as the host",
                       e->file);
    series->counter = FT_NONE;
    series->is_open = e->current.has_series = true;
    if (is_virtual(name.port)) return FT_OK;
    FT_TRY(direction_of(e, labels, &metric, err));
    const char *source = is_logical(name.port) ? "bonds and VLANs" : metric.source;
    const ft_port_counter_name counter = {name.device, name.port, kind, metric.direction, metric.unit, metric.source};
    FT_TRY(ft_counters_find_port(e->counters, &counter, &series->counter, err));
    if (!FT_RESERVE(e->series, e->series_capacity, (size_t)series->counter + 1)) return ft_out_of_memory(err);
    while (e->series_count <= series->counter) e->series[e->series_count++] = (summary){.lowest = UINT64_MAX};
    e->series[series->counter].device = ft_hash_text(kind, name.device);
    e->series[series->counter].source = source;
    return FT_OK;
}

void ft_port_series_skip(ft_exports *e, const char *metric, ft_port_series *series) {
    series->counter = FT_NONE;
    series->is_open = true;
    if (!*e->current.skipped) snprintf(e->current.skipped, sizeof e->current.skipped, "%s", metric);
}

ft_status ft_report_skipped_series(const ft_exports *e, ft_error *err) {
    const char *skipped = e->current.skipped;
    if (!*skipped) return FT_OK;
    if (!e->current.has_series)
        return ft_fail(err, FT_ERR_FORMAT,
                       "%.200s has no metric that is known to count a port's bytes, only such as '%s'; "
                       "--columns tx_bytes=NAME,rx_bytes=NAME reads others",
                       e->file, skipped);
    ft_remark(e->notes, "%.200s: metrics that are not known to count a port's bytes were skipped, such as '%s'",
              e->file, skipped);
    return FT_OK;
}

ft_status ft_port_series_add(ft_exports *e, const ft_port_series *series, int64_t time_ns, uint64_t value,
                             ft_error *err) {
    if (series->counter == FT_NONE) return FT_OK;
    summary *s = &e->series[series->counter];
    if (value < s->lowest) s->lowest = value;
    if (value > s->highest) s->highest = value;
    return ft_counters_add_port(e->counters, series->counter, time_ns, value, err);
}

/* The counters that one source gives for one device. */
typedef struct {
    const summary *first;
    double range; /* the sum of each counter's highest reading less its lowest */
} rival;

static int by_device_and_source(const void *left, const void *right) {
    const summary *a = *(const summary *const *)left, *b = *(const summary *const *)right;
    return a->device != b->device ? (a->device < b->device ? -1 : 1) : strcmp(a->source, b->source);
}

/* The source that saw the most traffic stays: the kernel's counters miss RDMA, and 32-bit counters wrap. */
static ft_status drop_rivals(void *exports, ft_arena *scratch, ft_error *err) {
    (void)err;
    const ft_exports *e = exports;
    FT_LIST(const summary *) all = {0};
    for (const summary *s = e->series; s < e->series + e->series_count; s++)
        if (s->source && s->lowest <= s->highest) FT_PUSH(scratch, all, s);
    if (all.count) qsort(all.at, all.count, sizeof(const summary *), by_device_and_source);
    bool noted = false;
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        rival best = {NULL, -1}, current = {all.at[first], 0};
        for (; end < all.count && all.at[end]->device == all.at[first]->device; end++) {
            if (strcmp(all.at[end]->source, current.first->source) != 0) current = (rival){all.at[end], 0};
            current.range += (double)(all.at[end]->highest - all.at[end]->lowest);
            if (current.range > best.range) best = current;
        }
        for (size_t i = first; i < end && best.first; i++) {
            if (strcmp(all.at[i]->source, best.first->source) == 0) continue;
            ft_counters_drop_port(e->counters, (uint32_t)(all.at[i] - e->series));
            if (!noted)
                ft_remark(e->notes,
                          "a device has counters from both %s and %s, which can count the same bytes twice; for each "
                          "device only the kind that saw the most traffic was read",
                          best.first->source, all.at[i]->source);
            noted = true;
        }
    }
    return FT_OK;
}

ft_status ft_drop_rival_series(ft_exports *e, ft_error *err) {
    return e->series_count ? ft_with_scratch(drop_rivals, e, err) : FT_OK;
}
