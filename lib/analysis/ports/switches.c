/* Counters between pairs may have been written as rows from each host to its switch and back. A switch is the hub of
 * hosts that have no other peers, and what it receives leaves at once. A server also is a hub, but answers later. */
#include "analysis/ports/polls.h"

/* The share of a switch's bytes by which its input and output may differ, poll by poll. A stage of a pipeline has two
 * peers and forwards nearly as well. */
static const double FORWARDING_TOLERANCE = 0.05, TWO_HOSTS_TOLERANCE = 0.02;

enum { MAX_BINS = 1 << 16 };

typedef FT_LIST(uint32_t) places;

static places neighbours_of(const ft_fabric *fabric, uint32_t place, ft_arena *arena) {
    places found = {0};
    FT_EACH (link, fabric->out[place]) FT_PUSH(arena, found, (*link)->dst_place);
    FT_EACH (link, fabric->in[place])
        if (!(*link)->reverse) FT_PUSH(arena, found, (*link)->src_place);
    return found;
}

static bool has_only_counters(ft_view view) {
    FT_EACH (link, view)
        if ((*link)->data.count && !((*link)->flags & FT_TRANSFER_COUNTER)) return false;
    return true;
}

static double *bytes_by_poll(ft_view view, double from_s, double poll_s, size_t bins, ft_arena *arena) {
    double *bytes = FT_NEW(arena, double, bins);
    FT_EACH (link, view)
        FT_EACH (poll, (*link)->data)
            bytes[(size_t)fmin(fmax(0, (poll->start_s - from_s) / poll_s + 0.5), (double)bins - 1)] += poll->bytes;
    return bytes;
}

/* With one direction alone there is nothing to compare, and a hub passes. */
static bool forwards(ft_view in, ft_view out, size_t hosts, ft_arena *arena) {
    const double in_bytes = ft_view_bytes(in), out_bytes = ft_view_bytes(out);
    if (!in.count || !out.count || in_bytes == 0) return !(in.count && out.count) && in_bytes + out_bytes > 0;
    const double poll_s = ft_heaviest_link(in)->resolution_s;
    if (poll_s == 0) return false;
    const ft_range starts = ft_view_starts(in, -INFINITY, &(size_t){0});
    const size_t bins = (size_t)fmin((starts.high - starts.low) / poll_s + 2, MAX_BINS);
    const void *mark = arena->last;
    const double *came = bytes_by_poll(in, starts.low, poll_s, bins, arena),
                 *left = bytes_by_poll(out, starts.low, poll_s, bins, arena);
    double held = 0;
    for (size_t i = 0; i < bins; i++) held += fabs(came[i] - left[i]);
    ft_arena_release(arena, mark);
    return held < (hosts > 2 ? FORWARDING_TOLERANCE : TWO_HOSTS_TOLERANCE) * (in_bytes + out_bytes);
}

/* The neighbours that may be a hub's hosts: those with no other link. On rails a host has a link to each of a few hubs,
 * and then the hub has only such neighbours, and more of them than they have links. */
static places hosts_of(const places *neighbours, uint32_t hub, ft_arena *arena) {
    places single = {0};
    bool is_rail = true;
    FT_EACH (place, neighbours[hub]) {
        const size_t links = neighbours[*place].count;
        if (links == 1) FT_PUSH(arena, single, *place);
        is_rail &= links < neighbours[hub].count && links == neighbours[neighbours[hub].at[0]].count;
    }
    return single.count || !is_rail ? single : neighbours[hub];
}

static const ft_link *link_to(ft_view out, uint32_t place) {
    FT_EACH (link, out)
        if ((*link)->dst_place == place) return *link;
    return NULL;
}

static const ft_link *link_from(ft_view in, uint32_t place) {
    FT_EACH (link, in)
        if ((*link)->src_place == place) return *link;
    return NULL;
}

/* One host's tap of a ring is a hub that forwards too, but its neighbours only send or only receive. */
static bool exchanges_with(const ft_fabric *fabric, uint32_t hub, places hosts) {
    static const double BALANCED = 0.25;
    if (!fabric->in[hub].count || !fabric->out[hub].count) return true;
    size_t exchanging = 0;
    FT_EACH (host, hosts) {
        const ft_link *up = link_to(fabric->out[*host], hub);
        exchanging += up && up->reverse && ft_likeness(up->bytes, up->reverse->bytes) > BALANCED;
    }
    return exchanging >= 2;
}

const bool *ft_find_switches(const ft_fabric *fabric, ft_port_sources *ports, ft_arena *arena) {
    const uint32_t count = fabric->host_count;
    bool *is_switch = FT_NEW(arena, bool, count), any_counters = false;
    FT_EACH (link, fabric->links) any_counters |= (link->flags & FT_TRANSFER_COUNTER) != 0;
    if (!any_counters) return is_switch;

    bool *is_hub = FT_NEW(arena, bool, count);
    places *neighbours = FT_NEW(arena, places, count), *hosts = FT_NEW(arena, places, count);
    for (uint32_t place = 0; place < count; place++) neighbours[place] = neighbours_of(fabric, place, arena);
    for (uint32_t place = 0; place < count; place++) {
        const ft_view in = fabric->in[place], out = fabric->out[place];
        hosts[place] = hosts_of(neighbours, place, arena);
        is_hub[place] = hosts[place].count >= 2 && has_only_counters(in) && has_only_counters(out) &&
                        exchanges_with(fabric, place, hosts[place]) && forwards(in, out, hosts[place].count, arena);
    }
    for (uint32_t hub = 0; hub < count; hub++) {
        is_switch[hub] = is_hub[hub];
        FT_EACH (host, hosts[hub])
            for (size_t i = 0; is_switch[hub] && i < neighbours[*host].count; i++)
                is_switch[hub] = is_hub[neighbours[*host].at[i]];
        if (!is_switch[hub]) continue;
        FT_EACH (host, hosts[hub])
            FT_PUSH(arena, *ports,
                    (ft_port_source){fabric->hosts[*host], FT_PORT_NIC,
                                     .links = {link_to(fabric->out[*host], hub), link_from(fabric->in[*host], hub)}});
    }
    return is_switch;
}
