/* A node's NICs have addresses of their own, and may never talk across rails, so one job can look like several of the
 * same shape. This file picks the pairs that are worth comparing, and joins those that lock.c finds in lock. */
#include "analysis/jobs/lock.h"

/* Candidates are sorted by each of a few times in which rails agree, and each is compared with those nearby. */
enum { BY_PERIOD, BY_FIRST_STEP, BY_LAST_STEP, ORDERS };
enum { NEARBY = 8 };

typedef struct entry {
    ft_rail rail;
    struct entry *beside[ORDERS][2]; /* a doubly linked list for each order */
    const struct entry *tried_by;
    bool taken;
} entry;

static double sort_key(const ft_rail *rail, size_t order) {
    const ft_step_spans steps = rail->job->cadence.steps;
    if (order == BY_PERIOD) return steps.count ? rail->job->cadence.period_s : 0;
    return steps.count ? steps.at[order == BY_FIRST_STEP ? 0 : steps.count - 1].end_s : rail->span_s.high;
}

/* `shape` holds the candidates with one number of hosts. */
static void link_in_order(entry *all, ft_ranked *shape, size_t count) {
    for (size_t order = ORDERS; order--;) {
        for (size_t i = 0; i < count; i++) shape[i].key = sort_key(&all[shape[i].index].rail, order);
        ft_rank(shape, count);
        for (size_t i = 1; i < count; i++) {
            all[shape[i].index].beside[order][0] = &all[shape[i - 1].index];
            all[shape[i - 1].index].beside[order][1] = &all[shape[i].index];
        }
    }
    for (size_t i = 0, first = 0, end = 0; i < count; i++) { /* they were left in the order of their periods */
        while (first < i && !ft_near(shape[first].key, shape[i].key, FT_SAME_PERIOD)) first++;
        while (end < count && (end <= i || ft_near(shape[end].key, shape[i].key, FT_SAME_PERIOD))) end++;
        all[shape[i].index].rail.similar = end - first;
    }
}

static void link_by_shape(entry *all, size_t count, ft_arena *scratch) {
    ft_ranked *by_hosts = FT_NEW(scratch, ft_ranked, count);
    for (uint32_t i = 0; i < count; i++) by_hosts[i] = (ft_ranked){(double)all[i].rail.job->hosts.count, i};
    ft_rank(by_hosts, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_hosts[end].key == by_hosts[first].key) end++;
        link_in_order(all, by_hosts + first, end - first);
    }
}

/* Unlinks an entry. Its own pointers stay, so that a walk can go on from it. */
static void take(entry *e) {
    for (size_t order = 0; order < ORDERS; order++)
        for (size_t side = 0; side < 2; side++)
            if (e->beside[order][side]) e->beside[order][side]->beside[order][!side] = e->beside[order][!side];
    e->taken = true;
}

typedef FT_LIST(ft_ranked) places;

/* Takes the other rails of a job out of the lists, and returns their places in `all`, in order. */
static places take_rails(entry *all, entry *leader, ft_arena *scratch) {
    places rails = {0};
    if (!leader->beside[0][0] && !leader->beside[0][1]) return rails;
    const ft_lock lock = ft_lock_of(&leader->rail, scratch);
    for (size_t order = 0; order < ORDERS; order++) {
        for (size_t side = 0; side < 2; side++) {
            size_t missed = 0, patience = leader->rail.similar <= FT_USUAL_RAILS ? FT_USUAL_RAILS : NEARBY;
            for (entry *e = leader; missed++ < patience && (e = e->beside[order][side]); e->tried_by = leader) {
                if (e->tried_by == leader || !ft_is_in_lock(&lock, &e->rail, scratch)) continue;
                take(e);
                FT_PUSH(scratch, rails, (ft_ranked){0, (uint32_t)(e - all)});
                missed = 0;
            }
        }
    }
    ft_rank(rails.at, rails.count);
    return rails;
}

/* The leader's cadence, unless more of the rails have another period. */
static ft_cadence commonest_cadence(const ft_candidate *leader, const entry *all, places rails) {
    const ft_cadence *other = NULL;
    size_t for_leader = 1, for_other = 0;
    FT_EACH (place, rails) {
        const ft_cadence *cadence = &all[place->index].rail.job->cadence;
        if (!cadence->steps.count) continue;
        if (ft_near(cadence->period_s, leader->cadence.period_s, FT_SAME_PERIOD)) {
            for_leader++;
            continue;
        }
        if (!other) other = cadence;
        for_other += ft_near(cadence->period_s, other->period_s, FT_SAME_PERIOD);
    }
    return other && for_other > for_leader ? *other : leader->cadence;
}

static bool share_a_host(const ft_candidate *a, const ft_candidate *b) {
    FT_EACH (host, a->hosts)
        if (ft_host_index(b->hosts, *host) != FT_NONE) return true;
    return false;
}

/* Rails have hosts of their own. The search can also yield one set of hosts several times, with the same links. */
static bool is_a_repeat(const ft_candidate *leader, const entry *all, places rails, const ft_ranked *place) {
    const ft_candidate *own = all[place->index].rail.job;
    for (const ft_ranked *earlier = rails.at; earlier < place && !own->cadence.steps.count; earlier++)
        if (share_a_host(own, all[earlier->index].rail.job)) return true;
    return share_a_host(own, leader);
}

static void join(ft_candidate *job, const entry *all, places rails, ft_arena *arena) {
    if (!rails.count) return;
    job->cadence = commonest_cadence(job, all, rails);
    FT_EACH (place, rails) {
        const ft_candidate *other = all[place->index].rail.job;
        if (is_a_repeat(job, all, rails, place)) continue;
        FT_EACH (link, other->links) FT_PUSH(arena, job->links, *link);
        FT_EACH (link, other->exits) FT_PUSH(arena, job->exits, *link);
        job->stray_bytes += other->stray_bytes;
    }
    job->hosts = ft_hosts_of(job->links, arena);
}

ft_candidates ft_join_rails(ft_candidates jobs, ft_arena *arena, ft_arena *scratch) {
    const void *mark = scratch->last;
    ft_ranked *order = FT_NEW(scratch, ft_ranked, jobs.count), *weights = FT_NEW(scratch, ft_ranked, jobs.count);
    for (uint32_t i = 0; i < jobs.count; i++) order[i] = (ft_ranked){ft_view_bytes(jobs.at[i].links), i};
    ft_rank(order, jobs.count);
    entry *all = FT_NEW(scratch, entry, jobs.count);
    for (size_t i = 0; i < jobs.count; i++) all[i].rail = ft_rail_of(&jobs.at[order[i].index]);
    link_by_shape(all, jobs.count, scratch);

    size_t count = 0;
    for (int with_steps = 1; with_steps >= 0; with_steps--) { /* only a candidate with steps can lead others */
        for (size_t i = 0; i < jobs.count; i++) {
            ft_candidate *job = all[i].rail.job;
            if (all[i].taken || (with_steps && !job->cadence.steps.count)) continue;
            if (with_steps) join(job, all, take_rails(all, &all[i], scratch), arena);
            take(&all[i]);
            weights[count++] = (ft_ranked){ft_view_bytes(job->links), order[i].index};
        }
    }
    ft_rank(weights, count);
    ft_candidates joined = {0};
    for (size_t i = 0; i < count; i++) FT_PUSH(arena, joined, jobs.at[weights[i].index]);
    ft_arena_release(scratch, mark);
    return joined;
}
