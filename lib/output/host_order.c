/* The order of groups and of hosts in pictures. */
#include "output/selection.h"

#include "trace/trace.h"

#include <string.h>

enum { MAX_PEERS = 4 };
static const double MIN_PEER_SHARE = 1e-4; /* of the job's bytes */

ft_roles ft_roles_of(const ft_job *job, ft_arena *arena) {
    FT_LIST(ft_ranked) ranked = {0};
    const ft_group *group;
    for (uint32_t i = 0; job && (group = ft_job_group(job, i)); i++)
        FT_PUSH(arena, ranked, (ft_ranked){group->step_bytes, i});
    if (ranked.count) ft_rank(ranked.at, ranked.count);

    ft_roles roles = {0};
    FT_EACH (item, ranked) {
        group = ft_job_group(job, item->index);
        size_t at = 0;
        while (at < roles.count && strcmp(roles.at[at].role, group->role) != 0) at++;
        if (at == roles.count) FT_PUSH(arena, roles, (ft_role_groups){.role = group->role});
        FT_PUSH(arena, roles.at[at].groups, item->index);
        roles.at[at].step_bytes += group->step_bytes;
        for (; at > 0 && roles.at[at].step_bytes > roles.at[at - 1].step_bytes; at--) {
            const ft_role_groups lighter = roles.at[at - 1];
            roles.at[at - 1] = roles.at[at];
            roles.at[at] = lighter;
        }
    }
    return roles;
}

static ft_host_order empty_order(const ft_selection *selection, ft_arena *arena) {
    const size_t hosts = ft_trace_host_count(selection->trace);
    ft_host_order order = {.position = FT_NEW(arena, uint32_t, hosts)};
    for (size_t host = 0; host < hosts; host++) order.position[host] = FT_NONE;
    return order;
}

static void append_host(ft_host_order *order, uint32_t host, ft_arena *arena) {
    if (host == FT_NONE || order->position[host] != FT_NONE) return;
    order->position[host] = (uint32_t)order->hosts.count;
    FT_PUSH(arena, order->hosts, host);
}

static void close_block(ft_host_order *order, const char *role, size_t first, ft_arena *arena) {
    if (first < order->hosts.count) FT_PUSH(arena, order->blocks, (ft_block){role, first, order->hosts.count - first});
}

static void append_group(ft_host_order *order, const ft_selection *selection, const ft_group *group, ft_arena *arena) {
    const size_t first = order->hosts.count;
    for (size_t i = 0; i < group->host_count; i++)
        append_host(order, ft_trace_find_host(selection->trace, group->hosts[i]), arena);
    close_block(order, group->role, first, arena);
}

static void append_role(ft_host_order *order, const ft_selection *selection, const ft_role_groups *role,
                        const ft_host_order *across, ft_arena *arena) {
    ft_ranked *ranked = FT_NEW(arena, ft_ranked, role->groups.count);
    for (size_t i = 0; i < role->groups.count; i++) {
        const ft_group *group = ft_job_group(selection->job, role->groups.at[i]);
        uint32_t first = FT_NONE;
        for (size_t k = 0; k < group->host_count; k++) {
            const uint32_t host = ft_trace_find_host(selection->trace, group->hosts[k]);
            if (host != FT_NONE && across->position[host] < first) first = across->position[host];
        }
        ranked[i] = (ft_ranked){-(double)first, role->groups.at[i]};
    }
    ft_rank(ranked, role->groups.count);
    for (size_t i = 0; i < role->groups.count; i++)
        append_group(order, selection, ft_job_group(selection->job, ranked[i].index), arena);
}

static void append_other_members(ft_host_order *order, const ft_selection *selection, ft_arena *arena) {
    for (uint32_t host = 0; host < ft_trace_host_count(selection->trace); host++)
        if (selection->is_member[host]) append_host(order, host, arena);
    order->members = order->hosts.count;
}

static void append_peers(ft_host_order *order, const ft_selection *selection, ft_arena *arena) {
    const uint32_t hosts = ft_trace_host_count(selection->trace);
    ft_ranked *peers = FT_NEW(arena, ft_ranked, hosts);
    for (uint32_t host = 0; host < hosts; host++) peers[host].index = host;
    double bytes = 0;
    const ft_selection_transfers all = ft_selection_between(selection, selection->from_s, selection->to_s);
    FT_EACH (t, all) {
        const bool sends = selection->is_member[t->src], receives = selection->is_member[t->dst];
        if (sends && receives) bytes += (double)t->wire_bytes;
        if (sends != receives) peers[sends ? t->dst : t->src].key += (double)t->wire_bytes;
    }
    ft_rank(peers, hosts);
    for (size_t i = 0; i < ft_min(hosts, MAX_PEERS) && peers[i].key > MIN_PEER_SHARE * bytes; i++)
        append_host(order, peers[i].index, arena);
    close_block(order, NULL, order->members, arena);
}

/* Each group of the heaviest role becomes a block. Blocks are sorted by where their hosts appear in the groups of the
 * other roles, which puts the stages of a pipeline side by side. */
ft_host_order ft_order_hosts(const ft_selection *selection, ft_arena *arena) {
    const ft_roles roles = ft_roles_of(selection->job, arena);
    ft_host_order across = empty_order(selection, arena), order = empty_order(selection, arena);
    for (size_t i = 1; i < roles.count; i++)
        FT_EACH (group, roles.at[i].groups)
            append_group(&across, selection, ft_job_group(selection->job, *group), arena);
    append_other_members(&across, selection, arena);
    FT_EACH (role, roles) append_role(&order, selection, role, &across, arena);
    append_other_members(&order, selection, arena);
    if (selection->job) append_peers(&order, selection, arena);
    return order;
}

ft_host_order ft_order_group(const ft_selection *selection, const ft_group *group, ft_arena *arena) {
    ft_host_order order = empty_order(selection, arena);
    append_group(&order, selection, group, arena);
    order.members = order.hosts.count;
    return order;
}
