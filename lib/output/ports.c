#include "output/ports.h"

#include "analysis/study.h"
#include "base/units.h"
#include "trace/trace.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const KINDS[FT_PORT_KINDS] = {"nic", "switch", "nvlink", "pcie"};

/* The share of the bytes beyond which it matters that a port was a rank for only a part of the time. */
static const double NOTABLE = 0.05;

/* Busiest first. NULL when out of memory. */
static ft_ranked *rank_ports(const ft_port_list *ports) {
    ft_ranked *order = calloc(ports->count + 1, sizeof *order);
    if (!order) return NULL;
    for (uint32_t i = 0; i < ports->count; i++)
        order[i] = (ft_ranked){(double)(ports->at[i].total[FT_PORT_TX] + ports->at[i].total[FT_PORT_RX]), i};
    ft_rank(order, ports->count);
    return order;
}

static void put_total(ft_writer *w, const ft_trace_port *port, ft_port_direction way) {
    ft_put(w, "  %9s", port->bytes[way].count ? ft_show_bytes((double)port->total[way]).text : "unread");
}

void ft_put_ports(ft_writer *w, const ft_trace *trace, size_t most) {
    const size_t count = trace->ports.count, listed = ft_min(count, most);
    ft_ranked *order = rank_ports(&trace->ports);
    if (!order) w->failure = ENOMEM;
    if (order && count)
        ft_put(w, "\nPorts (%s of %s), as their hosts see them\n  %9s  %9s  %-6s  port\n", ft_show_count(listed).text,
               ft_show_count(count).text, "sent", "received", "kind");
    for (size_t i = 0; order && i < listed; i++) {
        const ft_trace_port *port = &trace->ports.at[order[i].index];
        put_total(w, port, FT_PORT_TX);
        put_total(w, port, FT_PORT_RX);
        ft_put(w, "  %-6s  ", KINDS[port->kind]);
        ft_put_text(w, port->name);
        if (port->is_named) {
            ft_put(w, ", of ");
            ft_put_text(w, port->host);
        }
        ft_put(w, "\n");
    }
    free(order);
}

json_t *ft_ports_json(const ft_trace *trace, size_t most) {
    ft_ranked *order = rank_ports(&trace->ports);
    json_t *list = order ? json_array() : NULL;
    for (size_t i = 0; list && i < ft_min(trace->ports.count, most); i++) {
        const ft_trace_port *p = &trace->ports.at[order[i].index];
        list = ft_json_append(list, json_pack("{so so ss so so}", "name", ft_json_text(p->name), "host",
                                              ft_json_text(p->host), "kind", KINDS[p->kind], "sent_bytes",
                                              ft_json_count_if(p->bytes[FT_PORT_TX].count, p->total[FT_PORT_TX]),
                                              "received_bytes",
                                              ft_json_count_if(p->bytes[FT_PORT_RX].count, p->total[FT_PORT_RX])));
    }
    free(order);
    return list;
}

const char *ft_unresolved_sentence(const ft_analysis *analysis, ft_port_sentence *buffer) {
    const ft_port_coverage *c = &analysis->ports;
    if (!c->unresolved_count && !(c->unresolved_bytes > NOTABLE * c->bytes && analysis->jobs.count)) return NULL;
    snprintf(buffer->text, sizeof buffer->text,
             "%s (%.0f%% of the bytes) shows no steps, with all the traffic of %s of %s ports. The counters %s every "
             "%s, so a job with steps "
             "under about %s would not show",
             ft_show_bytes(c->unresolved_bytes).text, 100 * c->unresolved_bytes / c->bytes,
             ft_show_count(c->unresolved_count).text, ft_show_count(c->count).text,
             c->is_stale ? "refresh" : "were polled", ft_show_seconds(c->resolution_s).text,
             ft_show_seconds(4 * c->resolution_s).text);
    return buffer->text;
}

json_t *ft_port_coverage_json(const ft_analysis *analysis) {
    const ft_port_coverage *c = &analysis->ports;
    return json_pack("{so so so so so}", "count", ft_json_count(c->count), "bytes", ft_json_whole(c->bytes),
                     "resolution_s", ft_json_rounded(c->resolution_s > 0 ? c->resolution_s : NAN), "unresolved_count",
                     ft_json_count(c->unresolved_count), "unresolved_bytes", ft_json_whole(c->unresolved_bytes));
}
