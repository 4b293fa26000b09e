#include "analysis/jobs/discover.h"

#include "analysis/jobs/members.h"
#include "analysis/jobs/mutual.h"

/* A cadence of this merit is accepted without trying subsets of the links. */
static const double CLEAR = 0.7;

enum { SEEDS = 4, MAX_SPLITS = 32 };

typedef struct {
    const ft_fabric *fabric;
    ft_plans *plans;
    ft_arena *arena, *scratch;
    size_t threads;
} search;

/* A cadence cut by time scores a correlation of rates, which is low even when the steps are beyond doubt. The fourth
 * root puts it on the scale of one cut by pauses. */
static double merit(const ft_cadence *cadence) {
    return (cadence->by_time ? sqrt(sqrt(cadence->score)) : cadence->score) * cadence->coverage;
}

static double active_s(const ft_cadence *cadence) { return cadence->period_s * (double)cadence->steps.count; }

/* Whether `a` is the better cadence. A subset of a job's links may show only layers, so a longer cycle that covers as
 * much time is favoured. */
static bool is_better(const ft_cadence *a, const ft_cadence *b) {
    if (!a->steps.count || !b->steps.count) return a->steps.count > 0;
    if (b->by_time) return a->by_time && merit(a) > merit(b) + 0.1;
    const bool exact =
        b->score >= CLEAR && b->coverage >= 0.5 && b->tolerance < FT_EXACT; /* its coverage may lack evaluation */
    if (a->period_s > 1.8 * b->period_s && active_s(a) > 0.8 * active_s(b))
        return exact ? a->score > b->score - 0.03 && merit(a) > 0.6 * merit(b) : merit(a) > 0.6 * merit(b);
    if (exact) return false;
    return merit(a) > merit(b) + 0.1 && !(b->period_s > 1.8 * a->period_s && merit(b) > 0.6 * merit(a));
}

/* Whether a subset of the links merely skips steps, as it does where peers take turns. Its longer period then does not
 * refute steps that repeat exactly on all the links. */
static bool skips_steps(const ft_cadence *part, const ft_cadence *whole) {
    return whole->tolerance < FT_EXACT && (double)whole->steps.count > 1.8 * (double)part->steps.count;
}

/* The links of `view` that have `a` at one end and, unless it is FT_NONE, `b` at the other. */
static ft_view touching(ft_view view, uint32_t a, uint32_t b, ft_arena *arena) {
    ft_view part = {0};
    FT_EACH (link, view) {
        uint32_t src = (*link)->src, dst = (*link)->dst;
        if ((src == a && (b == FT_NONE || dst == b)) || (dst == a && (b == FT_NONE || src == b)))
            FT_PUSH(arena, part, *link);
    }
    return part;
}

/* If the view is a star, the links on which its centre sends; otherwise the whole view. A server stops sending while
 * its clients answer, so these links have pauses even if its port has none. */
static ft_view sent_by_hub(ft_view view, const ft_link *seed, ft_arena *arena) {
    const uint32_t hub = touching(view, seed->src, FT_NONE, arena).count == view.count ? seed->src : seed->dst;
    ft_view sent = {0};
    FT_EACH (link, view) {
        if ((*link)->src == hub)
            FT_PUSH(arena, sent, *link);
        else if ((*link)->dst != hub)
            return view;
    }
    return sent.count > 2 ? sent : view;
}

static ft_cadence cadence_of(const search *s, ft_view view, ft_view exits) {
    return ft_cadence_of(view, exits, s->plans, &(ft_worker){s->arena, s->scratch, s->threads});
}

/* All links together show the step best. If they are never quiet at once, the links of one host or one pair are tried.
 */
static ft_cadence best_cadence(const search *s, ft_view view, ft_view exits, ft_cadence of_all, ft_view *shown_by) {
    ft_cadence best = of_all;
    *shown_by = view;
    ft_ranked *heaviest = FT_NEW(s->arena, ft_ranked, view.count);
    for (uint32_t i = 0; i < view.count; i++) heaviest[i] = (ft_ranked){view.at[i]->bytes, i};
    ft_rank(heaviest, view.count);
    for (size_t i = 0; i < view.count && merit(&best) < CLEAR; i += (view.count + SEEDS - 1) / SEEDS) {
        const ft_link **seed = &view.at[heaviest[i].index];
        ft_view parts[] = {i ? view : sent_by_hub(view, *seed, s->arena),
                           touching(view, (*seed)->src, FT_NONE, s->arena),
                           touching(view, (*seed)->src, (*seed)->dst, s->arena),
                           {seed, 1}};
        for (size_t k = 0, tried = view.count; k < FT_COUNT(parts); tried = parts[k++].count) {
            if (parts[k].count == tried || parts[k].count == view.count) continue;
            ft_cadence cadence = cadence_of(s, parts[k], exits);
            if (parts[k].count < shown_by->count && skips_steps(&cadence, &best)) continue;
            if (is_better(&cadence, &best)) best = cadence, *shown_by = parts[k];
        }
    }
    if (best.steps.count && shown_by->count == view.count) return best;
    /* Counters may blur every pause, and a cadence of a few links may then be only their chunks'. */
    const ft_cadence none = {.period_s = NAN, .cycles = best.cycles, .polled_slowly = best.polled_slowly};
    const ft_cadence dwelt = ft_cadence_with_dwell(view, none, &(ft_worker){s->arena, s->scratch, s->threads});
    if (best.steps.count && !(dwelt.period_s > 1.8 * best.period_s)) return best;
    if (dwelt.steps.count) *shown_by = view;
    return dwelt.steps.count || dwelt.polled_slowly ? dwelt : best;
}

/* Drops steps that are much lighter than the rest. On one link an evaluation batch can look just like a step, but on
 * all links together it is far lighter. */
static ft_step_spans without_light_steps(ft_step_spans steps, ft_view links, ft_arena *arena) {
    const double *bytes = ft_steps_bytes(steps, links, arena);
    double usual = ft_quantile(FT_COPY(arena, bytes, steps.count), steps.count, 0.75);
    ft_step_spans kept = {0};
    for (size_t i = 0; i < steps.count; i++)
        if (bytes[i] > 0.6 * usual) FT_PUSH(arena, kept, steps.at[i]);
    return kept.count >= FT_MIN_STEPS ? kept : steps;
}

static ft_candidate as_one_job(const search *s, ft_view component) {
    ft_candidate job = {.hosts = ft_hosts_of(component, s->arena)};
    ft_links_from(s->fabric, job.hosts, &job.links, &job.exits, s->arena);
    job.cadence = cadence_of(s, component, job.exits);
    return job;
}

/* Narrows `job` from the whole of a component to one job in it, and returns the links that are left. */
static ft_view take_job(const search *s, ft_view component, ft_candidate job, ft_candidates *jobs) {
    ft_view shown_by, rest = {0};
    job.cadence = best_cadence(s, component, job.exits, job.cadence, &shown_by);
    const ft_link *seed = ft_heaviest_link(shown_by);
    ft_view in_step = job.cadence.steps.count
                          ? ft_links_in_step(component, seed, &job.cadence, shown_by.count == component.count,
                                             &(ft_worker){s->arena, s->scratch, s->threads})
                          : (ft_view){0};
    if (shown_by.count < component.count &&
        !ft_holds_on_other_links(&job.cadence, shown_by, in_step, component, s->scratch)) {
        job.cadence.steps = (ft_step_spans){0};
    } else if (in_step.count < 2) { /* a cadence that no other link shares is that of the link's own chunks */
        FT_EACH (link, component)
            if (job.cadence.steps.count && *link != seed) FT_PUSH(s->arena, rest, *link);
        job.cadence.steps = (ft_step_spans){0};
    } else {
        job.hosts = ft_hosts_of(in_step, s->arena);
        ft_view between, loaded = {0};
        ft_links_from(s->fabric, job.hosts, &between, &job.exits, s->arena);
        job.links = (ft_view){0};
        FT_EACH (link, between) {
            if (!ft_view_has(component, *link) && ft_is_stray(*link, job.cadence.steps)) {
                job.stray_bytes += (*link)->bytes;
                continue;
            }
            FT_PUSH(s->arena, job.links, *link);
            if (ft_view_has(component, *link) || ft_keeps_step(*link, job.cadence.steps))
                FT_PUSH(s->arena, loaded, *link);
        }
        FT_EACH (link, component)
            if (!ft_view_has(job.links, *link)) FT_PUSH(s->arena, rest, *link);
        if (loaded.count && (rest.count || loaded.count != component.count)) {
            ft_cadence own = best_cadence(s, loaded, job.exits, cadence_of(s, loaded, job.exits), &shown_by);
            if (!is_better(&job.cadence, &own)) job.cadence = own;
        }
        job.cadence.steps = without_light_steps(job.cadence.steps, job.links, s->arena);
        job.cadence.period_s = ft_median_period(job.cadence.steps, s->arena);
    }
    if (job.links.count && seed->bytes >= FT_MIN_STEP_BYTES * (double)job.cadence.steps.count)
        FT_PUSH(s->arena, *jobs, job);
    return rest;
}

typedef struct {
    const ft_fabric *fabric;
    ft_view links;
    int splits;
} component;

typedef FT_LIST(component) components;

/* The search of one connected component. It yields a job and the links that are left, or else two runs. */
typedef struct {
    component component;
    ft_plans *plans;
    ft_candidates jobs;
    components later;
} component_search;

static void run_component_search(void *searches, size_t index, const ft_worker *worker) {
    component_search *e = (component_search *)searches + index;
    const search s = {e->component.fabric, e->plans, worker->arena, worker->scratch, worker->threads};
    const ft_view links = e->component.links;
    const int splits = e->component.splits + 1;
    const ft_candidate whole = as_one_job(&s, links);
    const double change_s =
        splits < MAX_SPLITS ? ft_change_of_run(s.fabric, links, &whole.cadence, s.plans, worker) : NAN;
    if (isnan(change_s)) {
        const ft_view rest = take_job(&s, links, whole, &e->jobs);
        if (rest.count && splits < MAX_SPLITS) FT_PUSH(s.arena, e->later, (component){s.fabric, rest, splits});
        return;
    }
    const double edges_s[] = {-INFINITY, change_s, INFINITY};
    const ft_host_list hosts = whole.hosts;
    for (size_t side = 0; side < 2; side++) {
        const ft_fabric *run =
            ft_fabric_part(s.fabric, hosts.at, hosts.count, edges_s[side], edges_s[side + 1], s.arena);
        FT_PUSH(s.arena, e->later, (component){run, ft_mutual_links(run, s.arena), splits});
    }
}

/* Round by round. The components of a round are searched side by side, and their results are taken in order. */
ft_candidates ft_discover(const ft_fabric *fabric, ft_plans *plans, const ft_worker *worker) {
    ft_arena *arena = worker->arena;
    ft_candidates jobs = {0};
    components round = {0};
    FT_PUSH(arena, round, (component){fabric, ft_mutual_links(fabric, arena), 0});
    while (round.count) {
        FT_LIST(component_search) searches = {0};
        size_t effort = 0;
        FT_EACH (whole, round) {
            const ft_views parts = ft_components(whole->links, arena);
            FT_EACH (part, parts)
                if (part->count > 1)
                    FT_PUSH(arena, searches, (component_search){{whole->fabric, *part, whole->splits}, .plans = plans});
            effort += ft_view_transfer_count(whole->links);
        }
        ft_share_out(worker, run_component_search, searches.at, searches.count, effort);
        round = (components){0};
        FT_EACH (done, searches) {
            FT_EACH (job, done->jobs) FT_PUSH(arena, jobs, *job);
            FT_EACH (left, done->later) FT_PUSH(arena, round, *left);
        }
    }
    return ft_join_stages(jobs, fabric->host_count, arena, worker->scratch);
}
