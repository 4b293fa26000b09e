#include "trace/ports.h"

#include "base/array.h"
#include "trace/trace.h"

#include <stdlib.h>
#include <string.h>

void ft_port_list_clear(ft_port_list *ports) {
    FT_EACH (port, *ports) {
        free((char *)port->host);
        free((char *)port->device);
        free((char *)port->name);
        for (int way = 0; way < FT_PORT_DIRECTIONS; way++) ft_points_clear(&port->bytes[way]);
    }
    free(ports->at);
    *ports = (ft_port_list){0};
}

ft_status ft_trace_add_port(ft_trace *trace, ft_trace_port names, ft_trace_port **added, ft_error *err) {
    ft_port_list *ports = &trace->ports;
    FT_TRY(ft_trace_host(trace, names.host, &(uint32_t){0}, err));
    if (!FT_RESERVE(ports->at, ports->capacity, ports->count + 1)) return ft_out_of_memory(err);
    ft_trace_port *port = *added = &ports->at[ports->count++];
    *port = (ft_trace_port){strdup(names.host), strdup(names.device), strdup(names.name), names.kind,
                            .is_named = names.is_named};
    return port->host && port->device && port->name ? FT_OK : ft_out_of_memory(err);
}

static int by_kind_host_and_name(const void *left, const void *right) {
    const ft_trace_port *a = left, *b = right;
    if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
    const int order = strverscmp(a->host, b->host);
    return order ? order : strverscmp(a->name, b->name);
}

void ft_trace_finish_ports(ft_trace *trace) {
    ft_totals *totals = &trace->totals;
    qsort(trace->ports.at, trace->ports.count, sizeof *trace->ports.at, by_kind_host_and_name);
    FT_EACH (port, trace->ports)
        for (const ft_packed_points *s = port->bytes; s < port->bytes + FT_PORT_DIRECTIONS; s++) {
            if (!s->count) continue;
            if (totals->end_ns == 0 || s->first_ns < totals->start_ns) totals->start_ns = s->first_ns;
            if (s->last.time_ns > totals->end_ns) totals->end_ns = s->last.time_ns;
        }
}

bool ft_trace_has_polls(const ft_trace *trace) {
    FT_EACH (port, trace->ports)
        if (port->bytes[FT_PORT_TX].count || port->bytes[FT_PORT_RX].count) return true;
    return false;
}

ft_status ft_trace_require_peers(const ft_trace *trace, const char *work, ft_error *err) {
    if (!trace->ports.count || trace->count) return FT_OK;
    return ft_fail(err, FT_ERR_FORMAT,
                   "%s needs traffic between pairs of hosts, from a capture or a table with src and dst columns; the "
                   "input has only the counters of ports, which analyze reads",
                   work);
}
