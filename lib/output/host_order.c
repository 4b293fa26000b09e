/* The order of groups and of hosts in pictures. */
#include "output/scene.h"

#include "trace/trace.h"

#include <string.h>

enum { MAX_PEERS = 4 };
static const double LEAST_PEER_SHARE = 1e-4; /* of the job's bytes */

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

static ft_seating empty_seating(const ft_scene *scene, ft_arena *arena) {
    const size_t hosts = ft_trace_host_count(scene->trace);
    ft_seating seating = {.seat = FT_NEW(arena, uint32_t, hosts)};
    for (size_t host = 0; host < hosts; host++) seating.seat[host] = FT_NONE;
    return seating;
}

static void seat(ft_seating *seating, uint32_t host, ft_arena *arena) {
    if (host == FT_NONE || seating->seat[host] != FT_NONE) return;
    seating->seat[host] = (uint32_t)seating->hosts.count;
    FT_PUSH(arena, seating->hosts, host);
}

static void close_block(ft_seating *seating, const char *role, size_t first, ft_arena *arena) {
    if (first < seating->hosts.count)
        FT_PUSH(arena, seating->blocks, (ft_block){role, first, seating->hosts.count - first});
}

static void seat_group(ft_seating *seating, const ft_scene *scene, const ft_group *group, ft_arena *arena) {
    const size_t first = seating->hosts.count;
    for (size_t i = 0; i < group->host_count; i++)
        seat(seating, ft_trace_find_host(scene->trace, group->hosts[i]), arena);
    close_block(seating, group->role, first, arena);
}

static void seat_alike(ft_seating *seating, const ft_scene *scene, const ft_role_groups *role, const ft_seating *across,
                       ft_arena *arena) {
    ft_ranked *ranked = FT_NEW(arena, ft_ranked, role->groups.count);
    for (size_t i = 0; i < role->groups.count; i++) {
        const ft_group *group = ft_job_group(scene->job, role->groups.at[i]);
        uint32_t first = FT_NONE;
        for (size_t k = 0; k < group->host_count; k++) {
            const uint32_t host = ft_trace_find_host(scene->trace, group->hosts[k]);
            if (host != FT_NONE && across->seat[host] < first) first = across->seat[host];
        }
        ranked[i] = (ft_ranked){-(double)first, role->groups.at[i]};
    }
    ft_rank(ranked, role->groups.count);
    for (size_t i = 0; i < role->groups.count; i++)
        seat_group(seating, scene, ft_job_group(scene->job, ranked[i].index), arena);
}

static void seat_the_rest(ft_seating *seating, const ft_scene *scene, ft_arena *arena) {
    for (uint32_t host = 0; host < ft_trace_host_count(scene->trace); host++)
        if (scene->is_member[host]) seat(seating, host, arena);
    seating->members = seating->hosts.count;
}

static void seat_peers(ft_seating *seating, const ft_scene *scene, ft_arena *arena) {
    const uint32_t hosts = ft_trace_host_count(scene->trace);
    ft_ranked *peers = FT_NEW(arena, ft_ranked, hosts);
    for (uint32_t host = 0; host < hosts; host++) peers[host].index = host;
    double bytes = 0;
    const ft_scene_transfers all = ft_scene_between(scene, scene->from_s, scene->to_s);
    FT_EACH (t, all) {
        const bool sends = scene->is_member[t->src], receives = scene->is_member[t->dst];
        if (sends && receives) bytes += (double)t->wire_bytes;
        if (sends != receives) peers[sends ? t->dst : t->src].key += (double)t->wire_bytes;
    }
    ft_rank(peers, hosts);
    for (size_t i = 0; i < ft_min(hosts, MAX_PEERS) && peers[i].key > LEAST_PEER_SHARE * bytes; i++)
        seat(seating, peers[i].index, arena);
    close_block(seating, NULL, seating->members, arena);
}

/* The groups of the heaviest role are the blocks. They follow each other as the groups of the other roles meet them,
 * which puts the stages of a pipeline side by side. */
ft_seating ft_seat_scene(const ft_scene *scene, ft_arena *arena) {
    const ft_roles roles = ft_roles_of(scene->job, arena);
    ft_seating across = empty_seating(scene, arena), seating = empty_seating(scene, arena);
    for (size_t i = 1; i < roles.count; i++)
        FT_EACH (group, roles.at[i].groups) seat_group(&across, scene, ft_job_group(scene->job, *group), arena);
    seat_the_rest(&across, scene, arena);
    FT_EACH (role, roles) seat_alike(&seating, scene, role, &across, arena);
    seat_the_rest(&seating, scene, arena);
    if (scene->job) seat_peers(&seating, scene, arena);
    return seating;
}

ft_seating ft_seat_group(const ft_scene *scene, const ft_group *group, ft_arena *arena) {
    ft_seating seating = empty_seating(scene, arena);
    seat_group(&seating, scene, group, arena);
    seating.members = seating.hosts.count;
    return seating;
}
