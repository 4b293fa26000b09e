/* Who sends how much to whom: in the whole job, and within one group. */
#include "page/page.h"

enum { ROOM_FOR_PLACES = 2048, ROOM_FOR_CELLS = 24000, MOST_BLOCKS = 512 };
enum { ROOM_FOR_DOTS = 256, ROOM_FOR_ARROWS = 1200 };
static const double FAINTEST_ARROW = 0.01; /* of the heaviest */

/* A place is a row and a column. It holds `each` hosts of the job, or one peer. */
typedef struct {
    const ft_seating *seating;
    size_t each, side;
    double *bytes;
    double least; /* a cell must hold more, to be listed */
} grid;

static size_t member_places(const grid *g) { return (g->seating->members + g->each - 1) / g->each; }

static size_t place_of(const grid *g, size_t seat) {
    return seat < g->seating->members ? seat / g->each : member_places(g) + seat - g->seating->members;
}

static size_t seat_at(const grid *g, size_t place) {
    return place < member_places(g) ? place * g->each : g->seating->members + place - member_places(g);
}

static grid empty_grid(const ft_seating *seating, size_t each, ft_arena *arena) {
    grid g = {.seating = seating, .each = each};
    g.side = place_of(&g, seating->hosts.count);
    g.bytes = FT_NEW(arena, double, (g.side * g.side));
    return g;
}

/* Acknowledgements would mirror every link. */
static grid tally(const ft_scene *scene, const ft_seating *seating, size_t most_places, double from_s, double to_s,
                  ft_arena *arena) {
    size_t each = 1;
    while (each * most_places < seating->members) each *= 2;
    const grid g = empty_grid(seating, each, arena);
    const ft_scene_transfers near = ft_scene_between(scene, from_s, to_s);
    FT_EACH (t, near) {
        const uint32_t src = seating->seat[t->src], dst = seating->seat[t->dst];
        const bool of_job = src < seating->members || dst < seating->members;
        if (src == FT_NONE || dst == FT_NONE || !of_job || t->flags & FT_TRANSFER_CONTROL) continue;
        if (ft_scene_pulse(scene, t).end_s >= from_s)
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

static grid fit(grid g, size_t most_cells, double faintest, ft_arena *arena) {
    while (count_listed(&g, faintest) > most_cells && member_places(&g) > 1) {
        const grid coarse = empty_grid(g.seating, 2 * g.each, arena);
        for (size_t row = 0; row < g.side; row++) {
            double *sums = coarse.bytes + place_of(&coarse, seat_at(&g, row)) * coarse.side;
            for (size_t column = 0; column < g.side; column++)
                sums[place_of(&coarse, seat_at(&g, column))] += g.bytes[row * g.side + column];
        }
        g = coarse;
    }
    return g;
}

static json_t *grid_json(const ft_scene *scene, const grid *g) {
    json_t *names = json_array(), *cells = json_array();
    for (size_t row = 0; row < g->side; row++) {
        const uint32_t host = g->seating->hosts.at[seat_at(g, row)];
        names = ft_json_append(names, ft_json_text(ft_trace_host_name(scene->trace, host)));
        for (size_t column = 0; column < g->side; column++) {
            const double bytes = g->bytes[row * g->side + column];
            if (bytes > g->least) cells = ft_json_append(cells, json_pack("[iif]", (int)row, (int)column, bytes));
        }
    }
    return json_pack("{so so so so}", "names", names, "cells", cells, "each", ft_json_count(g->each), "members",
                     ft_json_count(g->seating->members));
}

json_t *ft_page_matrix(const ft_scene *scene, const ft_seating *seating, ft_arena *arena) {
    const grid g = fit(tally(scene, seating, ft_scene_room(scene, ROOM_FOR_PLACES), scene->from_s, scene->to_s, arena),
                       ft_scene_room(scene, ROOM_FOR_CELLS), 0, arena);
    json_t *blocks = json_array();
    FT_EACH (block, seating->blocks) {
        if (block->role && seating->blocks.count > ft_scene_room(scene, MOST_BLOCKS)) continue;
        const double each = block->role ? (double)g.each : 1,
                     first = block->role ? (double)block->first / each : (double)member_places(&g);
        blocks = ft_json_append(blocks, json_pack("{ss? sf sf}", "role", block->role, "from", first, "to",
                                                  first + (double)block->count / each));
    }
    return ft_json_with(grid_json(scene, &g), "blocks", blocks);
}

/* The arrows are those of the steps, without start-up's broadcasts. */
json_t *ft_page_group(const ft_scene *scene, const ft_role_groups *role, size_t rank, ft_arena *arena) {
    const ft_job *job = scene->job;
    const ft_group *group = ft_job_group(job, role->groups.at[rank]);
    const ft_seating seating = ft_seat_group(scene, group, arena);
    const double from_s = job->step_count ? ft_job_step(job, 0)->start_s : scene->from_s,
                 to_s = job->step_count ? ft_job_step(job, job->step_count - 1)->end_s : scene->to_s;
    const grid g = fit(tally(scene, &seating, ft_max(32, ft_scene_room(scene, ROOM_FOR_DOTS)), from_s, to_s, arena),
                       ft_scene_room(scene, ROOM_FOR_ARROWS), FAINTEST_ARROW, arena);
    return json_pack("{ss ss sb so sf so}", "role", group->role, "topology", ft_topology_name(group->topology),
                     "partial", group->partial, "alike", ft_json_count(role->groups.count), "step_bytes",
                     isfinite(group->step_bytes) ? round(group->step_bytes) : 0, "links", grid_json(scene, &g));
}
