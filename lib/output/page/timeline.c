/* The rows of a timeline: the rate, the steps and the collectives. */
#include "output/page/page.h"

enum { BINS_PER_STEP = 1024, MIN_BINS = 1 << 14, ROOM_FOR_BINS = 1 << 17, COARSER_FOR_OTHERS = 4 };
enum { ROOM_FOR_STEPS = 10000, ROOM_FOR_COLLECTIVES = 24000, TRACKS_PER_ROLE = 2 };

json_t *ft_page_traffic(const ft_selection *selection, ft_transfer_scope scope, ft_arena *arena) {
    const size_t wanted = ft_max(MIN_BINS, selection->job ? BINS_PER_STEP * selection->job->step_count : 0),
                 bins = ft_min(wanted, ft_selection_room(selection, ROOM_FOR_BINS));
    return ft_page_rate(ft_selection_bytes(selection, scope, selection->from_s, selection->to_s,
                                           scope == FT_WITHIN ? bins : bins / COARSER_FOR_OTHERS, arena));
}

/* In a long run, `each` consecutive steps become one item with their median and longest duration. */
json_t *ft_page_steps(const ft_selection *selection, ft_arena *arena) {
    const size_t count = selection->job->step_count, room = ft_selection_room(selection, ROOM_FOR_STEPS),
                 each = ft_max(1, (count + room - 1) / room);
    double *times_s = FT_NEW(arena, double, each);
    json_t *items = json_array();
    for (size_t first = 0; first < count; first += each) {
        const size_t taken = ft_min(each, count - first);
        double longest_s = 0;
        for (size_t i = 0; i < taken; i++) {
            const ft_step *step = ft_job_step(selection->job, first + i);
            longest_s = fmax(longest_s, times_s[i] = step->end_s - step->start_s);
        }
        items = ft_json_append(items, json_pack("[oooo]", ft_page_time(ft_job_step(selection->job, first)->start_s),
                                                ft_page_time(ft_job_step(selection->job, first + taken - 1)->end_s),
                                                ft_page_time(ft_median(times_s, taken)), ft_page_time(longest_s)));
    }
    return json_pack("{so so so}", "count", ft_json_count(count), "each", ft_json_count(each), "items", items);
}

typedef struct {
    ft_collective collective;
    size_t step; /* stored because rounded times could put a step's last collective in the next step */
} step_collective;

typedef struct {
    const ft_role_groups *role;
    size_t rank; /* of the group within its role */
    FT_LIST(step_collective) collectives;
} track;

typedef struct {
    FT_LIST(track) tracks;
    uint32_t *track_of; /* by group, counted from 1 */
    size_t room, step;
    bool overflowed;
    ft_arena *arena;
} collector;

static void keep(void *context, const ft_collective *c) {
    collector *all = context;
    if (!all->track_of[c->group] || (all->overflowed |= all->room == 0)) return;
    track *t = &all->tracks.at[all->track_of[c->group] - 1];
    FT_PUSH(all->arena, t->collectives, (step_collective){*c, all->step});
    all->room--;
}

static void keep_step(collector *all, const ft_job *job, size_t step) {
    all->step = step;
    ft_job_collectives(job, step, keep, all);
}

static json_t *collective_json(const ft_collective *c, size_t step) {
    return json_pack("[ooioooo]", ft_page_time(c->start_s), ft_page_time(c->end_s), (int)c->operation,
                     json_integer(llround(c->bytes.value)), json_integer(llround(c->bytes.low)),
                     json_integer(llround(c->bytes.high)), ft_json_count(step));
}

static json_t *track_json(const track *t) {
    json_t *items = json_array();
    FT_EACH (item, t->collectives) items = ft_json_append(items, collective_json(&item->collective, item->step));
    return json_pack("{ss so so so}", "role", t->role->role, "rank", ft_json_count(t->rank), "alike",
                     ft_json_count(t->role->groups.count), "items", items);
}

/* Gives a track to the heaviest groups of each role, since all its groups run the same collectives. Whole steps are
 * added from the typical one outward, up to the page's limit. */
json_t *ft_page_collectives(const ft_selection *selection, ft_arena *arena) {
    const ft_job *job = selection->job;
    const ft_roles roles = ft_roles_of(job, arena);
    size_t groups = 0;
    FT_EACH (role, roles) groups += role->groups.count;
    const size_t room = ft_selection_room(selection, ROOM_FOR_COLLECTIVES);
    collector all = {.track_of = FT_NEW(arena, uint32_t, groups + 1), .room = room, .arena = arena};
    FT_EACH (role, roles)
        for (size_t rank = 0; rank < ft_min(role->groups.count, TRACKS_PER_ROLE); rank++) {
            FT_PUSH(arena, all.tracks, (track){.role = role, .rank = rank});
            all.track_of[role->groups.at[rank]] = (uint32_t)all.tracks.count;
        }

    size_t first = job->step_count ? job->typical_step : 0, last = first;
    keep_step(&all, job, first);
    const size_t a_step = room - all.room;
    while (all.room >= a_step && last - first + 1 < job->step_count) {
        const bool later = first == 0 || (last + 1 < job->step_count && (last - first) % 2 == 0);
        keep_step(&all, job, later ? ++last : --first);
    }

    json_t *tracks = json_array(), *kinds = json_array();
    FT_EACH (t, all.tracks) tracks = ft_json_append(tracks, track_json(t));
    for (ft_operation op = 0; op <= FT_OP_BARRIER; op++)
        kinds = ft_json_append(kinds, json_string(ft_operation_name(op)));
    const bool all_steps = last - first + 1 >= job->step_count;
    return json_pack("{so so so sb}", "tracks", tracks, "kinds", kinds, "only",
                     all_steps ? json_null()
                               : json_pack("[oo]", ft_page_time(ft_job_step(job, first)->start_s),
                                           ft_page_time(ft_job_step(job, last)->end_s)),
                     "overflowed", all.overflowed);
}
