#include "analysis/jobs/components.h"

#include "base/sets.h"

ft_host_list ft_hosts_of(ft_view view, ft_arena *arena) {
    const void *mark = arena->last;
    uint64_t *ends = FT_ROOM(arena, uint64_t, 2 * view.count);
    for (size_t i = 0; i < view.count; i++) ends[2 * i] = view.at[i]->src, ends[2 * i + 1] = view.at[i]->dst;
    const size_t count = ft_drop_repeats(ends, 2 * view.count);
    ft_host_list hosts = {FT_ROOM(arena, uint32_t, count), count};
    for (size_t i = 0; i < count; i++) hosts.at[i] = (uint32_t)ends[i];
    FT_KEEP_ONLY(arena, mark, hosts);
    return hosts;
}

ft_views ft_components(ft_view view, ft_arena *arena) {
    ft_host_list hosts = ft_hosts_of(view, arena);
    ft_sets sets = ft_sets_new(hosts.count, arena);
    FT_EACH (link, view) ft_sets_join(sets, ft_host_index(hosts, (*link)->src), ft_host_index(hosts, (*link)->dst));
    ft_view *by_root = FT_NEW(arena, ft_view, hosts.count);
    FT_EACH (link, view) {
        ft_view *component = &by_root[ft_sets_find(sets, ft_host_index(hosts, (*link)->src))];
        FT_PUSH(arena, *component, *link);
    }
    ft_views components = {0};
    for (size_t i = 0; i < hosts.count; i++)
        if (by_root[i].count) FT_PUSH(arena, components, by_root[i]);
    return components;
}

void ft_links_from(const ft_fabric *fabric, ft_host_list hosts, ft_view *inside, ft_view *exits, ft_arena *arena) {
    *inside = *exits = (ft_view){0};
    FT_EACH (host, hosts) {
        const ft_view out = ft_fabric_out(fabric, *host);
        FT_EACH (link, out) {
            ft_view *side = ft_host_index(hosts, (*link)->dst) == FT_NONE ? exits : inside;
            FT_PUSH(arena, *side, *link);
        }
    }
}

bool ft_view_has(ft_view sorted, const ft_link *link) {
    size_t low = 0, high = sorted.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (sorted.at[middle] < link)
            low = middle + 1;
        else
            high = middle;
    }
    return low < sorted.count && sorted.at[low] == link;
}
