/* The rows of a timeline: the rate, the steps and the collectives. */
#include "output/page/page.h"

enum { BINS_A_STEP = 1024, MIN_BINS = 1 << 14, ROOM_FOR_BINS = 1 << 17, COARSER_FOR_OTHERS = 4 };
enum { ROOM_FOR_STEPS = 10000, ROOM_FOR_COLLECTIVES = 24000, LANES_A_ROLE = 2 };

json_t *ft_page_traffic(const ft_scene *scene, ft_reach reach, ft_arena *arena) {
    const size_t wanted = ft_max(MIN_BINS, scene->job ? BINS_A_STEP * scene->job->step_count : 0),
                 bins = ft_min(wanted, ft_scene_room(scene, ROOM_FOR_BINS));
    return ft_page_rate(ft_scene_bytes(scene, reach, scene->from_s, scene->to_s,
                                       reach == FT_WITHIN ? bins : bins / COARSER_FOR_OTHERS, arena));
}

/* Past the room, `each` steps in a row are one item, which keeps their median and their longest time. */
json_t *ft_page_steps(const ft_scene *scene, ft_arena *arena) {
    const size_t count = scene->job->step_count, room = ft_scene_room(scene, ROOM_FOR_STEPS),
                 each = ft_max(1, (count + room - 1) / room);
    double *times_s = FT_NEW(arena, double, each);
    json_t *items = json_array();
    for (size_t first = 0; first < count; first += each) {
        const size_t taken = ft_min(each, count - first);
        double longest_s = 0;
        for (size_t i = 0; i < taken; i++) {
            const ft_step *step = ft_job_step(scene->job, first + i);
            longest_s = fmax(longest_s, times_s[i] = step->end_s - step->start_s);
        }
        items = ft_json_append(items, json_pack("[oooo]", ft_page_time(ft_job_step(scene->job, first)->start_s),
                                                ft_page_time(ft_job_step(scene->job, first + taken - 1)->end_s),
                                                ft_page_time(ft_median(times_s, taken)), ft_page_time(longest_s)));
    }
    return json_pack("{so so so}", "count", ft_json_count(count), "each", ft_json_count(each), "items", items);
}

typedef struct {
    ft_collective collective;
    size_t step; /* rounded times cannot tell it for one at a step's very end */
} step_collective;

typedef struct {
    const ft_role_groups *role;
    size_t rank; /* of the group within its role */
    FT_LIST(step_collective) collectives;
} lane;

typedef struct {
    FT_LIST(lane) lanes;
    uint32_t *lane_of; /* by group, counted from 1 */
    size_t room, step;
    bool overflowed;
    ft_arena *arena;
} harvest;

static void keep(void *context, const ft_collective *c) {
    harvest *h = context;
    if (!h->lane_of[c->group] || (h->overflowed |= h->room == 0)) return;
    lane *l = &h->lanes.at[h->lane_of[c->group] - 1];
    FT_PUSH(h->arena, l->collectives, (step_collective){*c, h->step});
    h->room--;
}

static void keep_step(harvest *h, const ft_job *job, size_t step) {
    h->step = step;
    ft_job_collectives(job, step, keep, h);
}

static json_t *collective_json(const ft_collective *c, size_t step) {
    return json_pack("[ooioooo]", ft_page_time(c->start_s), ft_page_time(c->end_s), (int)c->operation,
                     json_integer(llround(c->bytes.value)), json_integer(llround(c->bytes.low)),
                     json_integer(llround(c->bytes.high)), ft_json_count(step));
}

static json_t *lane_json(const lane *l) {
    json_t *items = json_array();
    FT_EACH (item, l->collectives) items = ft_json_append(items, collective_json(&item->collective, item->step));
    return json_pack("{ss so so so}", "role", l->role->role, "rank", ft_json_count(l->rank), "alike",
                     ft_json_count(l->role->groups.count), "items", items);
}

/* All groups of a role do the same, so the heaviest stand for them. Whole steps are taken from the typical one outward,
 * while there is room. */
json_t *ft_page_collectives(const ft_scene *scene, ft_arena *arena) {
    const ft_job *job = scene->job;
    const ft_roles roles = ft_roles_of(job, arena);
    size_t groups = 0;
    FT_EACH (role, roles) groups += role->groups.count;
    const size_t room = ft_scene_room(scene, ROOM_FOR_COLLECTIVES);
    harvest h = {.lane_of = FT_NEW(arena, uint32_t, groups + 1), .room = room, .arena = arena};
    FT_EACH (role, roles)
        for (size_t rank = 0; rank < ft_min(role->groups.count, LANES_A_ROLE); rank++) {
            FT_PUSH(arena, h.lanes, (lane){.role = role, .rank = rank});
            h.lane_of[role->groups.at[rank]] = (uint32_t)h.lanes.count;
        }

    size_t first = job->step_count ? job->typical_step : 0, last = first;
    keep_step(&h, job, first);
    const size_t a_step = room - h.room;
    while (h.room >= a_step && last - first + 1 < job->step_count) {
        const bool later = first == 0 || (last + 1 < job->step_count && (last - first) % 2 == 0);
        keep_step(&h, job, later ? ++last : --first);
    }

    json_t *lanes = json_array(), *kinds = json_array();
    FT_EACH (l, h.lanes) lanes = ft_json_append(lanes, lane_json(l));
    for (ft_operation op = 0; op <= FT_OP_BARRIER; op++)
        kinds = ft_json_append(kinds, json_string(ft_operation_name(op)));
    const bool all_steps = last - first + 1 >= job->step_count;
    return json_pack("{so so so sb}", "lanes", lanes, "kinds", kinds, "only",
                     all_steps ? json_null()
                               : json_pack("[oo]", ft_page_time(ft_job_step(job, first)->start_s),
                                           ft_page_time(ft_job_step(job, last)->end_s)),
                     "overflowed", h.overflowed);
}
