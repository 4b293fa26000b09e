/* A node's NICs have addresses of their own, and may never talk across rails. So one job can look like several of the
 * same shape. What gives it away is that they share their accidents: when one step runs late, it does on every rail. */
#include "analysis/jobs/discover.h"

/* Rails differ by this share of the steps' own scatter at most. Independent jobs differ by more than all of it. */
static const double LOCKED = 0.3;

/* Shares of the period: by which rails' periods differ, and within which steps end at the same moment. */
static const double SAME_PERIOD = 0.05, SAME_MOMENT = 0.002;

/* More like jobs than a node has NICs are not all rails, and some of so many pairs look locked by chance. The chance
 * that any does is held to this. */
static const double FALSE_ALARM = 0.001;
enum { USUAL_RAILS = 16 };

/* Jobs are lined up by each of a few times in which rails agree, and each is held against those nearby. */
enum { BY_PERIOD, BY_FIRST_STEP, BY_LAST_STEP, LINES };
enum { NEARBY = 8 };

typedef struct rail {
    ft_candidate *job;
    const ft_link *heaviest;
    double step_bytes, heaviest_bytes;
    size_t likes; /* jobs with as many hosts and the same period, itself included */
    struct rail *beside[LINES][2];
    const struct rail *tried_by;
    bool taken;
} rail;

/* What a rail of one job must keep to. */
typedef struct {
    const rail *leader;
    double *cuts_s; /* the middle of the pause before each step, and after the last */
    double slip_s, offset_s, moment_s;
} lock;

/* Two independent steps differ by less than `share` of the usual scatter with a chance of 0.4 x `share`. Half of n do
 * with less than 2^n times the power n/2 of that. */
static double proof_among(double jobs, double steps) {
    return fmin(LOCKED, pow(FALSE_ALARM / (jobs * jobs / 2), 2 / steps) / 4 / 0.4);
}

static lock lock_of(const rail *leader, ft_arena *scratch) {
    const ft_step_spans steps = leader->job->cadence.steps;
    const double period_s = leader->job->cadence.period_s, likes = (double)leader->likes;
    double *cuts_s = FT_ROOM(scratch, double, steps.count + 1), *scatter_s = FT_ROOM(scratch, double, steps.count);
    for (size_t i = 0; i < steps.count; i++) {
        const ft_step_span *step = &steps.at[i];
        cuts_s[i] = (step->start_s + step->active_s) / 2;
        cuts_s[i + 1] = step->until_s + (step->active_s - step->start_s) / 2;
        scatter_s[i] = fabs(step->end_s - step->start_s - period_s);
    }
    const double usual_s = ft_median(scatter_s, steps.count);
    if (leader->likes <= USUAL_RAILS) return (lock){leader, cuts_s, LOCKED * usual_s, INFINITY, SAME_MOMENT * period_s};
    const double slip_s = proof_among(likes, (double)steps.count) * usual_s;
    return (lock){leader, cuts_s, slip_s, fmax(SAME_MOMENT, 1 / likes) * period_s,
                  fmin(SAME_MOMENT * period_s, slip_s + 1e-9)};
}

/* The other's steps may have been cut at another place in the cycle, so its traffic is held against our cuts. */
static double offset_at(const lock *l, const rail *other, size_t step) {
    const ft_cadence *cadence = &l->leader->job->cadence;
    return fmax(ft_view_last_byte(other->job->links, l->cuts_s[step + 1]) - cadence->steps.at[step].end_s,
                -cadence->period_s);
}

/* One link that is busy in our pause often tells at once. */
static bool ends_apart(const lock *l, const rail *other, size_t step) {
    const double last_s = ft_view_last_byte((ft_view){(const ft_link *[]){other->heaviest}, 1}, l->cuts_s[step + 1]);
    return last_s - l->leader->job->cadence.steps.at[step].end_s > l->offset_s ||
           fabs(offset_at(l, other, step)) > l->offset_s;
}

static bool steps_in_lock(const lock *l, const rail *other, ft_arena *scratch) {
    const size_t count = l->leader->job->cadence.steps.count;
    if (ends_apart(l, other, count / 3) && ends_apart(l, other, 2 * count / 3)) return false;
    const double needed = 0.6 * (double)ft_max(count, other->job->cadence.steps.count);
    double *offsets_s = FT_ROOM(scratch, double, count), *slips_s = FT_ROOM(scratch, double, count), last_s = 0;
    for (size_t i = 0, whole = count, far = 0; i < count; i++) {
        whole -= !ft_near(ft_link_bytes(other->heaviest, l->cuts_s[i], l->cuts_s[i + 1]), other->heaviest_bytes,
                          4 * other->job->cadence.tolerance);
        const double offset_s = offset_at(l, other, i);
        offsets_s[i] = fabs(offset_s);
        slips_s[i] = fabs(offset_s - last_s);
        last_s = offset_s;
        far += offsets_s[i] > l->offset_s;
        if ((double)whole < needed || 4 * far > count) return false;
    }
    /* Steps too regular to have accidents must simply coincide. */
    return ft_quantile(offsets_s, count, 0.75) < l->moment_s || ft_median(slips_s, count) < l->slip_s;
}

static bool is_rail(const lock *l, const rail *other, ft_arena *scratch) {
    /* Channels are dealt to rails whole, so one rail may carry twice what another does. */
    if (!ft_near(l->leader->job->cadence.period_s, other->job->cadence.period_s, SAME_PERIOD) ||
        !ft_near(l->leader->step_bytes, other->step_bytes, 0.55))
        return false;
    const void *mark = scratch->last;
    const bool locked = steps_in_lock(l, other, scratch);
    ft_arena_release(scratch, mark);
    return locked;
}

static rail rail_of(ft_candidate *job, ft_arena *scratch) {
    const ft_step_spans steps = job->cadence.steps;
    if (!steps.count) return (rail){.job = job};
    double *bytes = FT_ROOM(scratch, double, steps.count);
    for (size_t i = 0; i < steps.count; i++) bytes[i] = steps.at[i].bytes;
    const ft_link *heaviest = ft_heaviest_link(job->links);
    return (rail){job, heaviest, ft_median(bytes, steps.count),
                  .heaviest_bytes = ft_step_bytes(&steps.at[steps.count / 2], heaviest)};
}

static double time_in_line(const ft_cadence *cadence, size_t line) {
    if (line == BY_PERIOD) return cadence->period_s;
    return cadence->steps.at[line == BY_FIRST_STEP ? 0 : cadence->steps.count - 1].end_s;
}

/* `shape` holds the jobs with one number of hosts. */
static void line_up(rail *all, ft_ranked *shape, size_t count) {
    for (size_t line = LINES; line--;) {
        for (size_t i = 0; i < count; i++) shape[i].key = time_in_line(&all[shape[i].index].job->cadence, line);
        ft_rank(shape, count);
        for (size_t i = 1; i < count; i++) {
            all[shape[i].index].beside[line][0] = &all[shape[i - 1].index];
            all[shape[i - 1].index].beside[line][1] = &all[shape[i].index];
        }
    }
    for (size_t i = 0, first = 0, end = 0; i < count; i++) { /* they were left in the order of their periods */
        while (!ft_near(shape[first].key, shape[i].key, SAME_PERIOD)) first++;
        while (end < count && (end <= i || ft_near(shape[end].key, shape[i].key, SAME_PERIOD))) end++;
        all[shape[i].index].likes = end - first;
    }
}

static void line_up_by_shape(rail *all, size_t count, ft_arena *scratch) {
    FT_LIST(ft_ranked) stepping = {0};
    for (uint32_t i = 0; i < count; i++)
        if (all[i].heaviest) FT_PUSH(scratch, stepping, (ft_ranked){(double)all[i].job->hosts.count, i});
    ft_rank(stepping.at, stepping.count);
    for (size_t first = 0, end = 0; first < stepping.count; first = end) {
        while (end < stepping.count && stepping.at[end].key == stepping.at[first].key) end++;
        line_up(all, stepping.at + first, end - first);
    }
}

/* Its own neighbours stay, so that a walk can go on from it. */
static void take(rail *s) {
    for (size_t line = 0; line < LINES; line++)
        for (size_t side = 0; side < 2; side++)
            if (s->beside[line][side]) s->beside[line][side]->beside[line][!side] = s->beside[line][!side];
    s->taken = true;
}

typedef FT_LIST(ft_ranked) places;

/* Takes the rails of a job out of the lines, and returns their places in `all`, in order. */
static places take_rails(rail *all, rail *leader, ft_arena *scratch) {
    places rails = {0};
    if (!leader->beside[0][0] && !leader->beside[0][1]) return rails;
    const lock l = lock_of(leader, scratch);
    for (size_t line = 0; line < LINES; line++) {
        for (size_t side = 0; side < 2; side++) {
            size_t missed = 0, patience = leader->likes <= USUAL_RAILS ? USUAL_RAILS : NEARBY;
            for (rail *s = leader; missed++ < patience && (s = s->beside[line][side]); s->tried_by = leader) {
                if (s->tried_by == leader || !is_rail(&l, s, scratch)) continue;
                take(s);
                FT_PUSH(scratch, rails, (ft_ranked){0, (uint32_t)(s - all)});
                missed = 0;
            }
        }
    }
    ft_rank(rails.at, rails.count);
    return rails;
}

static void join(ft_candidate *job, const rail *all, places rails, ft_arena *arena) {
    ft_view links = {0};
    FT_EACH (link, job->links) FT_PUSH(arena, links, *link);
    FT_EACH (place, rails) {
        const ft_candidate *other = all[place->index].job;
        FT_PUSH(arena, job->rails, other->links);
        FT_EACH (link, other->links) FT_PUSH(arena, links, *link);
        FT_EACH (link, other->exits) FT_PUSH(arena, job->exits, *link);
    }
    job->links = links;
    job->hosts = ft_hosts_of(links, arena);
}

ft_candidates ft_join_rails(ft_candidates jobs, ft_arena *arena, ft_arena *scratch) {
    const void *mark = scratch->last;
    ft_ranked *order = FT_NEW(scratch, ft_ranked, jobs.count), *weights = FT_NEW(scratch, ft_ranked, jobs.count);
    for (uint32_t i = 0; i < jobs.count; i++) order[i] = (ft_ranked){ft_view_bytes(jobs.at[i].links), i};
    ft_rank(order, jobs.count);
    rail *all = FT_NEW(scratch, rail, jobs.count);
    for (size_t i = 0; i < jobs.count; i++) all[i] = rail_of(&jobs.at[order[i].index], scratch);
    line_up_by_shape(all, jobs.count, scratch);

    size_t count = 0;
    for (size_t i = 0; i < jobs.count; i++) {
        if (all[i].taken) continue;
        join(all[i].job, all, take_rails(all, &all[i], scratch), arena);
        take(&all[i]);
        weights[count++] = (ft_ranked){ft_view_bytes(all[i].job->links), order[i].index};
    }
    ft_rank(weights, count);
    ft_candidates joined = {0};
    for (size_t i = 0; i < count; i++) FT_PUSH(arena, joined, jobs.at[weights[i].index]);
    ft_arena_release(scratch, mark);
    return joined;
}
