#include "input/counters/sflow.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct ft_sflow_port {
    ft_address_text agent;
    char name[64];
    ft_packed_points totals[FT_PORT_DIRECTIONS];
} sflow_port;

void ft_sflow_counters_clear(ft_sflow_counters *s) {
    for (size_t i = 0; i < s->count; i++)
        for (int way = 0; way < FT_PORT_DIRECTIONS; way++) ft_points_clear(&s->ports[i].totals[way]);
    free(s->ports);
    ft_map_clear(&s->by_hash);
    *s = (ft_sflow_counters){0};
}

static bool is_printable(ft_cursor text) {
    for (size_t i = 0; i < text.left; i++)
        if (text.at[i] < ' ' || text.at[i] > '~') return false;
    return text.left > 0;
}

/* A port goes by the name in its first sample, or else by its ifIndex. */
static sflow_port port_of(const ft_counter_sample *sample) {
    sflow_port port = {ft_show_address(sample->agent_family, sample->agent), .name = ""};
    if (sample->name.left < sizeof port.name && is_printable(sample->name))
        memcpy(port.name, sample->name.at, sample->name.left);
    else
        snprintf(port.name, sizeof port.name, "%" PRIu32, sample->if_index);
    return port;
}

/* A sample has only its datagram's time, so a second one at that time is left out. */
static bool add_total(ft_packed_points *totals, int64_t time_ns, uint64_t bytes) {
    if (bytes == FT_SFLOW_UNKNOWN_BYTES || (totals->count && time_ns == totals->last.time_ns)) return true;
    return ft_points_add(totals, (ft_point){time_ns, bytes});
}

static ft_status take(void *context, const ft_counter_sample *sample, ft_error *err) {
    ft_sflow_counters *s = context;
    if (!FT_RESERVE(s->ports, s->capacity, s->count + 1)) return ft_out_of_memory(err);
    const uint32_t at = ft_map_intern(&s->by_hash, sample->port, (uint32_t)s->count);
    if (at == FT_NONE) return ft_out_of_memory(err);
    if (at == FT_MAX_HOSTS)
        return ft_fail(err, FT_ERR_LIMIT, "the sFlow counters bring the ports past the limit of 262,144");
    if (at == s->count) s->ports[s->count++] = port_of(sample);
    s->samples++;
    ft_packed_points *totals = s->ports[at].totals;
    return add_total(&totals[FT_PORT_TX], sample->time_ns, sample->sent_bytes) &&
                   add_total(&totals[FT_PORT_RX], sample->time_ns, sample->received_bytes)
               ? FT_OK
               : ft_out_of_memory(err);
}

ft_counter_hook ft_sflow_counters_hook(ft_sflow_counters *s) { return (ft_counter_hook){take, s}; }

typedef struct {
    ft_sflow_counters *from;
    ft_counters *to;
} handover;

static ft_status move_totals(ft_counters *to, sflow_port *port, ft_port_direction way, ft_arena *scratch,
                             ft_error *err) {
    const ft_port_counter_name name = {.device = port->agent.text,
                                       .port = port->name,
                                       .kind = FT_PORT_SWITCH,
                                       .direction = way,
                                       .unit = FT_READS_TOTALS};
    uint32_t counter;
    FT_TRY(ft_counters_find_port(to, &name, &counter, err));
    const ft_points totals = ft_points_unpack(&port->totals[way], scratch);
    ft_points_clear(&port->totals[way]);
    FT_EACH (total, totals) FT_TRY(ft_counters_add_port(to, counter, total->time_ns, total->value, err));
    return FT_OK;
}

static ft_status move_all(void *context, ft_arena *scratch, ft_error *err) {
    const handover *h = context;
    const void *mark = scratch->last;
    for (size_t i = 0; i < h->from->count; i++) {
        for (ft_port_direction way = 0; way < FT_PORT_DIRECTIONS; way++)
            if (h->from->ports[i].totals[way].count) FT_TRY(move_totals(h->to, &h->from->ports[i], way, scratch, err));
        ft_arena_release(scratch, mark);
    }
    return FT_OK;
}

ft_status ft_sflow_counters_hand_over(ft_sflow_counters *s, ft_counters *counters, ft_error *err) {
    FT_TRY(ft_counters_begin_file(counters, "sFlow's counters", err));
    return ft_with_scratch(move_all, &(handover){s, counters}, err);
}
