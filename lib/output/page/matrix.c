/* Who sends how much to whom: in the whole job, and within one group. */
#include "output/page/page.h"

#include "trace/trace.h"

enum { ROOM_FOR_PLACES = 2048, ROOM_FOR_CELLS = 24000, MAX_BLOCKS = 512 };
enum { ROOM_FOR_DOTS = 256, ROOM_FOR_ARROWS = 1200 };
static const double FAINTEST_ARROW = 0.01; /* of the heaviest */

/* A square matrix of bytes. A place is an index of a row and of a column, and stands for `each` hosts of the job or for
 * one peer. */
typedef struct {
    const ft_host_order *order;
    size_t each, side;
    double *bytes;
    double least; /* only cells with more bytes than this are listed */
} grid;

static size_t member_places(const grid *g) { return (g->order->members + g->each - 1) / g->each; }

static size_t place_of(const grid *g, size_t position) {
    return position < g->order->members ? position / g->each : member_places(g) + position - g->order->members;
}

static size_t position_at(const grid *g, size_t place) {
    return place < member_places(g) ? place * g->each : g->order->members + place - member_places(g);
}

static grid empty_grid(const ft_host_order *order, size_t each, ft_arena *arena) {
    grid g = {.order = order, .each = each};
    g.side = place_of(&g, order->hosts.count);
    g.bytes = FT_NEW(arena, double, (g.side * g.side));
    return g;
}

/* Sums the bytes between hosts. Control transfers are left out, or every link would also appear in reverse. */
static grid tally(const ft_selection *selection, const ft_host_order *order, size_t max_places, double from_s,
                  double to_s, ft_arena *arena) {
    size_t each = 1;
    while (each * max_places < order->members) each *= 2;
    const grid g = empty_grid(order, each, arena);
    const ft_selection_transfers near = ft_selection_between(selection, from_s, to_s);
    FT_EACH (t, near) {
        const uint32_t src = order->position[t->src], dst = order->position[t->dst];
        const bool of_job = src < order->members || dst < order->members;
        if (src == FT_NONE || dst == FT_NONE || !of_job || t->flags & FT_TRANSFER_CONTROL) continue;
        if (ft_selection_transfer(selection, t).end_s >= from_s)
            g.bytes[place_of(&g, src) * g.side + place_of(&g, dst)] += (double)t->wire_bytes;
    }
    return g;
}

static size_t count_listed(grid *g, double faintest) {
    size_t listed = 0;
    for (size_t i = 0; i < g->side * g->side; i++) g->least = fmax(g->least, faintest * g->bytes[i]);
    for (size_t i = 0; i < g->side * g->side; i++) listed += g->bytes[i] > g->least;
    return listed;
}

static grid fit(grid g, size_t max_cells, double faintest, ft_arena *arena) {
    while (count_listed(&g, faintest) > max_cells && member_places(&g) > 1) {
        const grid coarse = empty_grid(g.order, 2 * g.each, arena);
        for (size_t row = 0; row < g.side; row++) {
            double *sums = coarse.bytes + place_of(&coarse, position_at(&g, row)) * coarse.side;
            for (size_t column = 0; column < g.side; column++)
                sums[place_of(&coarse, position_at(&g, column))] += g.bytes[row * g.side + column];
        }
        g = coarse;
    }
    return g;
}

static json_t *grid_json(const ft_selection *selection, const grid *g) {
    json_t *names = json_array(), *cells = json_array();
    for (size_t row = 0; row < g->side; row++) {
        const uint32_t host = g->order->hosts.at[position_at(g, row)];
        names = ft_json_append(names, ft_json_text(ft_trace_host_name(selection->trace, host)));
        for (size_t column = 0; column < g->side; column++) {
            const double bytes = g->bytes[row * g->side + column];
            if (bytes > g->least) cells = ft_json_append(cells, json_pack("[iif]", (int)row, (int)column, bytes));
        }
    }
    return json_pack("{so so so so}", "names", names, "cells", cells, "each", ft_json_count(g->each), "members",
                     ft_json_count(g->order->members));
}

/* A host's place in one group. */
typedef struct {
    size_t role, position;
    const ft_group *group;
} membership;
typedef FT_LIST(membership) memberships;

static memberships *memberships_by_host(const ft_selection *selection, ft_roles roles, ft_arena *arena) {
    memberships *of_host = FT_NEW(arena, memberships, ft_trace_host_count(selection->trace));
    for (size_t role = 0; role < roles.count; role++)
        FT_EACH (index, roles.at[role].groups) {
            const ft_group *group = ft_job_group(selection->job, *index);
            for (size_t i = 0; i < group->host_count; i++) {
                const uint32_t host = ft_trace_find_host(selection->trace, group->hosts[i]);
                if (host != FT_NONE) FT_PUSH(arena, of_host[host], (membership){role, i, group});
            }
        }
    return of_host;
}

/* A chain links neighbours only. Traffic between its ends, such as tied embeddings, is not a link of the pipeline. */
static bool are_linked(const membership *a, const membership *b) {
    return a->group == b->group && (a->group->topology != FT_TOPOLOGY_CHAIN || a->position + 1 == b->position ||
                                    b->position + 1 == a->position);
}

/* For each cell, a bit for each role that has a link in it. There are seven roles at most. */
static const uint8_t *find_roles(const ft_selection *selection, const grid *g, ft_roles roles, ft_arena *arena) {
    const memberships *of_host = memberships_by_host(selection, roles, arena);
    uint8_t *bits = FT_NEW(arena, uint8_t, (g->side * g->side));
    const ft_selection_transfers near = ft_selection_between(selection, selection->from_s, selection->to_s);
    FT_EACH (t, near) {
        if (t->flags & FT_TRANSFER_CONTROL) continue;
        FT_EACH (src, of_host[t->src])
            FT_EACH (dst, of_host[t->dst])
                if (are_linked(src, dst))
                    bits[place_of(g, g->order->position[t->src]) * g->side + place_of(g, g->order->position[t->dst])] |=
                        (uint8_t)(1U << src->role);
    }
    return bits;
}

/* For each role, the indexes of its cells in the list of grid_json(). */
static json_t *roles_json(const grid *g, ft_roles roles, const uint8_t *bits) {
    json_t *list = json_array();
    for (size_t role = 0; role < roles.count; role++) {
        json_t *cells = json_array();
        for (size_t i = 0, listed = 0; i < g->side * g->side; i++) {
            if (g->bytes[i] <= g->least) continue;
            if (bits[i] >> role & 1) cells = ft_json_append(cells, ft_json_count(listed));
            listed++;
        }
        list = ft_json_append(list, json_pack("{ss so}", "role", roles.at[role].role, "cells", cells));
    }
    return list;
}

json_t *ft_page_matrix(const ft_selection *selection, const ft_host_order *order, ft_arena *arena) {
    const grid g = fit(tally(selection, order, ft_selection_room(selection, ROOM_FOR_PLACES), selection->from_s,
                             selection->to_s, arena),
                       ft_selection_room(selection, ROOM_FOR_CELLS), 0, arena);
    const ft_roles roles = ft_roles_of(selection->job, arena);
    const uint8_t *bits = find_roles(selection, &g, roles, arena);
    json_t *blocks = json_array();
    FT_EACH (block, order->blocks) {
        if (block->role && order->blocks.count > ft_selection_room(selection, MAX_BLOCKS)) continue;
        const double each = block->role ? (double)g.each : 1,
                     first = block->role ? (double)block->first / each : (double)member_places(&g);
        blocks = ft_json_append(blocks, json_pack("{ss? sf sf}", "role", block->role, "from", first, "to",
                                                  first + (double)block->count / each));
    }
    return ft_json_with(ft_json_with(grid_json(selection, &g), "blocks", blocks), "roles", roles_json(&g, roles, bits));
}

/* The links of one group during the training steps, which leaves out the start-up broadcasts. */
json_t *ft_page_group(const ft_selection *selection, const ft_role_groups *role, size_t rank, ft_arena *arena) {
    const ft_job *job = selection->job;
    const ft_group *group = ft_job_group(job, role->groups.at[rank]);
    const ft_host_order order = ft_order_group(selection, group, arena);
    const double from_s = job->step_count ? ft_job_step(job, 0)->start_s : selection->from_s,
                 to_s = job->step_count ? ft_job_step(job, job->step_count - 1)->end_s : selection->to_s;
    const grid g =
        fit(tally(selection, &order, ft_max(32, ft_selection_room(selection, ROOM_FOR_DOTS)), from_s, to_s, arena),
            ft_selection_room(selection, ROOM_FOR_ARROWS), FAINTEST_ARROW, arena);
    return json_pack("{ss ss sb so sf so}", "role", group->role, "topology", ft_topology_name(group->topology),
                     "partial", group->partial, "alike", ft_json_count(role->groups.count), "step_bytes",
                     isfinite(group->step_bytes) ? round(group->step_bytes) : 0, "links", grid_json(selection, &g));
}
