#include "analysis/links/fabric.h"

#include <stdlib.h>

static uint32_t place_of(const ft_fabric *fabric, uint32_t host) {
    if (host < fabric->host_count && fabric->hosts[host] == host) return host; /* as it always is in a whole fabric */
    return ft_find_number(fabric->hosts, fabric->host_count, host);
}

ft_view ft_fabric_out(const ft_fabric *fabric, uint32_t host) {
    const uint32_t place = place_of(fabric, host);
    return place == FT_NONE ? (ft_view){0} : fabric->out[place];
}

static int by_receiver(const void *key, const void *element) {
    uint32_t wanted = *(const uint32_t *)key, dst = (*(const ft_link *const *)element)->dst;
    return (wanted > dst) - (wanted < dst);
}

static void index_links(ft_fabric *fabric, ft_arena *arena) {
    fabric->out = FT_NEW(arena, ft_view, fabric->host_count);
    fabric->in = FT_NEW(arena, ft_view, fabric->host_count);
    FT_EACH (link, fabric->links) {
        link->src_place = place_of(fabric, link->src);
        link->dst_place = place_of(fabric, link->dst);
        FT_PUSH(arena, fabric->out[link->src_place], link);
        FT_PUSH(arena, fabric->in[link->dst_place], link);
    }
    FT_EACH (link, fabric->links) {
        const ft_view back = fabric->out[link->dst_place];
        const ft_link **found =
            back.count ? bsearch(&link->src, back.at, back.count, sizeof(ft_link *), by_receiver) : NULL;
        link->reverse = found ? *found : NULL;
    }
}

ft_fabric ft_fabric_of(const ft_trace *trace, ft_trace *consumed, const ft_worker *worker) {
    ft_fabric fabric = {.links = ft_build_links(trace, consumed, worker), .host_count = ft_trace_host_count(trace)};
    fabric.hosts = FT_NEW(worker->arena, uint32_t, fabric.host_count);
    for (uint32_t host = 0; host < fabric.host_count; host++) fabric.hosts[host] = host;
    index_links(&fabric, worker->arena);
    return fabric;
}

static void list_ends(ft_fabric *part, ft_arena *arena) {
    uint64_t *ends = FT_NEW(arena, uint64_t, 2 * part->links.count), *next = ends;
    FT_EACH (link, part->links) *next++ = link->src, *next++ = link->dst;
    part->host_count = (uint32_t)ft_drop_repeats(ends, 2 * part->links.count);
    part->hosts = FT_NEW(arena, uint32_t, part->host_count);
    for (size_t i = 0; i < part->host_count; i++) part->hosts[i] = (uint32_t)ends[i];
}

const ft_fabric *ft_fabric_part(const ft_fabric *fabric, const uint32_t *hosts, size_t host_count, double from_s,
                                double to_s, ft_arena *arena) {
    ft_fabric *part = FT_NEW(arena, ft_fabric, 1);
    for (size_t i = 0; i < host_count; i++) {
        const ft_view out = ft_fabric_out(fabric, hosts[i]);
        FT_EACH (whole, out) {
            ft_link link = **whole;
            link.data = ft_transfers_between(link.data, from_s, to_s);
            link.control = ft_transfers_between(link.control, from_s, to_s);
            const size_t skipped = link.unsummed + (size_t)(link.data.at - (*whole)->data.at);
            link.sums += skipped / FT_SUMMED_EVERY;
            link.unsummed = skipped % FT_SUMMED_EVERY;
            link.bytes = ft_bytes_before(&link, link.data.count) - ft_bytes_before(&link, 0);
            if (link.samples > 0) link.samples *= link.bytes / (*whole)->bytes;
            if (link.data.count || link.control.count) FT_PUSH(arena, part->links, link);
        }
    }
    list_ends(part, arena);
    index_links(part, arena);
    return part;
}
