/* Combines the waits along all axes of a job. Hosts that share a collective in every layer are in lockstep, and are
 * called partners here: one slow host makes them all late for every other group. So the late group is found first, and
 * then the host in it. */
#include "analysis/timeline/lateness.h"

/* Shares of the wait for a group. A host is singled out if its partners wait WAITED_FOR longer for it than for any
 * other, or else if it starts its other collectives STARTS_LATER after they do. */
static const double WAITED_FOR = 0.05, STARTS_LATER = 0.001;

typedef struct {
    const ft_study *study;
    size_t rail;
    ft_host_list hosts;

    /* By index in `hosts`. */
    const ft_process_group **lockstep; /* NULL if it has no partners */
    ft_host_links *gradients;          /* its links in a collective outside that group, if it has any */
    ft_waits inner;                    /* how long its partners waited for it */
    ft_waits outer;                    /* how long the other hosts waited for it and its partners */

    FT_LIST(ft_process_group) timed; /* the groups of the rail, but for its pipelines */
    ft_edge_cursor **cursors;        /* for each of those */
    double *room;
} tally;

/* Picks one rail to time, since every rail shows every node. The rail with the small collectives has each node's first
 * NIC, by which the node is named. */
static size_t first_rail(const ft_study *study) {
    const ft_graphs rails = study->explanation.rails;
    const ft_host_list hosts = study->found.hosts;
    size_t *messages = FT_NEW(study->scratch, size_t, hosts.count), best = 0, most = 0;
    FT_EACH (link, study->found.links) messages[ft_host_index(hosts, (*link)->src)] += (*link)->control.count;
    for (size_t rail = 0; rail < rails.count; rail++) {
        size_t sum = 0;
        FT_EACH (host, rails.at[rail].hosts) sum += messages[ft_host_index(hosts, *host)];
        if (sum > most && rails.at[rail].hosts.count == rails.at[0].hosts.count) best = rail, most = sum;
    }
    return best;
}

/* FT_NONE if there is only one axis, or none whose hosts meet in every layer. */
static uint32_t lockstep_axis(const ft_job_fit *fit) {
    static const ft_role ROLES[] = {FT_ROLE_TENSOR, FT_ROLE_EXPERT, FT_ROLE_SHARD};
    uint32_t axis = FT_NONE;
    for (size_t i = 0; i < FT_COUNT(ROLES) && axis == FT_NONE && fit->axis_count > 1; i++)
        axis = ft_axis_in(fit, ROLES[i]);
    return axis;
}

static ft_waits new_waits(ft_host_list hosts, ft_arena *arena) {
    return (ft_waits){hosts, FT_ROOM(arena, double, hosts.count), FT_ROOM(arena, double, hosts.count)};
}

/* Experts exchange tokens in sets that run independently. Only the gradients, which are sent far less often, join the
 * sets. So each set is timed by itself. */
static void add_expert_sets(tally *t, const ft_process_group *group) {
    ft_arena *scratch = t->study->scratch;
    const ft_graph *graph = group->graph;
    size_t most = 0;
    FT_EACH (edge, graph->edges) most = ft_max(most, edge->link->data.count);
    bool *often = FT_ROOM(scratch, bool, graph->edges.count);
    FT_EACH (edge, graph->edges) often[ft_edge_index(graph, edge)] = 2 * edge->link->data.count > most;
    const ft_graphs sets = ft_graph_components(graph, often, scratch);
    FT_EACH (set, sets) {
        ft_process_group part = *group;
        part.graph = set;
        part.mixture.lead = NULL;
        FT_PUSH(scratch, t->timed, part);
    }
}

static tally tally_of(const ft_study *study) {
    ft_arena *scratch = study->scratch;
    const size_t rail = first_rail(study);
    const ft_host_list hosts = study->explanation.rails.at[rail].hosts;
    tally t = {study, rail, hosts, FT_NEW(scratch, const ft_process_group *, hosts.count),
               .gradients = FT_NEW(scratch, ft_host_links, hosts.count)};
    const uint32_t axis = lockstep_axis(study->best);
    FT_EACH (group, study->groups) {
        if (group->rail != rail || group->role == FT_ROLE_PIPELINE) continue;
        if (group->role == FT_ROLE_EXPERT && axis == FT_NONE)
            add_expert_sets(&t, group);
        else
            FT_PUSH(scratch, t.timed, *group);
        if (group->axis == axis) {
            FT_EACH (host, group->graph->hosts) t.lockstep[ft_host_index(hosts, *host)] = group;
            continue;
        }
        FT_EACH (edge, group->graph->edges) {
            ft_host_links *from = &t.gradients[ft_host_index(hosts, edge->link->src)],
                          *to = &t.gradients[ft_host_index(hosts, edge->link->dst)];
            if (!from->out || edge->link->bytes > from->out->bytes) from->out = edge->link;
            if (!to->in || edge->link->bytes > to->in->bytes) to->in = edge->link;
        }
    }
    return t;
}

static void clear(ft_waits waits) {
    memset(waits.waits_s, 0, waits.hosts.count * sizeof *waits.waits_s);
    memset(waits.spreads_s, 0, waits.hosts.count * sizeof *waits.spreads_s);
}

/* The waits to which a group's last arrivals are added. NULL if the last to arrive need not be the cause. */
static const ft_waits *account_of(const tally *t, const ft_process_group *group) {
    const ft_mixture *m = &group->mixture;
    if (m->partial) return NULL;
    if (ft_main_pattern(m) == FT_PATTERN_OTHER || (m->servers && !m->lead->steady)) return NULL;
    /* A slow stage makes its whole pipeline late for the gradients. */
    if (t->study->best->pp != 1 && group->role != FT_ROLE_TENSOR) return NULL;
    const ft_process_group *partners = t->lockstep[ft_host_index(t->hosts, group->graph->hosts.at[0])];
    if (partners && partners->graph == group->graph) return &t->inner;
    /* Where partners can be timed among themselves, the other collectives add only noise. */
    return partners && (partners->role == FT_ROLE_TENSOR || partners->graph->hosts.count > 2) ? NULL : &t->outer;
}

static void time_step(const tally *t, const ft_compute_times *compute_times, const ft_pipelines *pipelines,
                      size_t step) {
    const ft_study *study = t->study;
    clear(t->inner);
    clear(t->outer);
    FT_EACH (group, t->timed) {
        const ft_waits *waits = account_of(t, group);
        if (waits)
            ft_time_arrivals(study, &(ft_timed_group){group, t->cursors[group - t->timed.at]}, &study->spans.at[step],
                             *waits, t->room);
    }
    ft_compare_compute_times(compute_times, step, t->outer, t->room);
    if (pipelines) ft_compare_stages(study, pipelines, step, t->outer, t->room);
}

/* The slow host among partners, or FT_NONE. A pair shows no arrivals if neither can send before both are there. But the
 * slow one starts later with any collective that follows its own computation. */
static uint32_t slowest_partner(const tally *t, ft_host_list partners, const ft_step_span *step, double wait_s) {
    for (size_t i = 0; i < partners.count; i++) t->room[i] = t->inner.waits_s[ft_host_index(t->hosts, partners.at[i])];
    const ft_latest waited_for = ft_latest_of(t->room, partners.count);
    if (waited_for.lead_s > WAITED_FOR * wait_s) return partners.at[waited_for.place];
    const ft_host_links first = t->gradients[ft_host_index(t->hosts, partners.at[0])];
    for (size_t i = 0; i < partners.count; i++) {
        const ft_host_links ports = t->gradients[ft_host_index(t->hosts, partners.at[i])];
        if (!ports.in || !ports.out) return FT_NONE;
        t->room[i] = i ? ft_lag_behind(ports, first, step) : 0;
    }
    const ft_latest later = ft_latest_of(t->room, partners.count);
    return later.lead_s > STARTS_LATER * wait_s ? partners.at[later.place] : FT_NONE;
}

static ft_lateness worst_of(const tally *t, const ft_step_span *step) {
    for (size_t i = 0; i < t->hosts.count; i++) t->room[i] = fmax(t->inner.waits_s[i], t->outer.waits_s[i]);
    const ft_latest worst = ft_latest_of(t->room, t->hosts.count);
    if (worst.at_s <= 0) return (ft_lateness){FT_NONE, 0, 0, INFINITY};
    const ft_process_group *group = t->lockstep[worst.place];
    const ft_waits by = t->inner.waits_s[worst.place] > t->outer.waits_s[worst.place] ? t->inner : t->outer;
    ft_lateness late = {t->hosts.at[worst.place], worst.at_s, 0, by.spreads_s[worst.place]};
    for (size_t i = 0; i < t->hosts.count; i++)
        if (i != worst.place && (!group || t->lockstep[i] != group)) late.next_s = ft_higher(late.next_s, t->room[i]);
    if (isinf(late.spread_s) && t->hosts.count >= FT_MIN_HOSTS_TO_COMPARE &&
        (t->study->best->axis_count > 1 || t->timed.count > 1))
        late.spread_s = 0;
    late.spread_s = fmax(late.spread_s, late.next_s);
    if (group) late.host = slowest_partner(t, group->graph->hosts, step, late.wait_s);
    return late;
}

enum { STEPS_PER_TASK = 64 };

typedef struct {
    tally shared; /* without the waits, the cursors and the scratch array, of which each task has its own */
    const ft_compute_times *compute_times;
    const ft_pipelines *pipelines;
    ft_lateness *late;
} survey;

static void time_steps(void *context, size_t index, const ft_worker *worker) {
    const survey *s = context;
    tally t = s->shared;
    t.inner = new_waits(t.hosts, worker->scratch);
    t.outer = new_waits(t.hosts, worker->scratch);
    t.room = FT_ROOM(worker->scratch, double, 2 * t.hosts.count);
    t.cursors = FT_ROOM(worker->scratch, ft_edge_cursor *, t.timed.count);
    for (size_t i = 0; i < t.timed.count; i++)
        t.cursors[i] = FT_NEW(worker->scratch, ft_edge_cursor, t.timed.at[i].graph->edges.count);
    const ft_step_spans steps = t.study->spans;
    for (size_t i = index * STEPS_PER_TASK; i < ft_min(steps.count, (index + 1) * STEPS_PER_TASK); i++) {
        time_step(&t, s->compute_times, s->pipelines, i);
        s->late[i] = worst_of(&t, &steps.at[i]);
    }
}

ft_lateness *ft_measure_lateness(const ft_study *study) {
    const size_t count = study->spans.count;
    survey s = {tally_of(study), .late = FT_NEW(study->scratch, ft_lateness, count)};
    s.compute_times = ft_time_tensor_groups(study, s.shared.rail);
    if (ft_axis_in(study->best, FT_ROLE_TENSOR) == FT_NONE) s.pipelines = ft_time_pipelines(study, s.shared.rail);
    ft_share_out(&(ft_worker){study->arena, study->scratch, study->threads}, time_steps, &s,
                 (count + STEPS_PER_TASK - 1) / STEPS_PER_TASK, ft_view_transfer_count(study->found.links));
    return s.late;
}
