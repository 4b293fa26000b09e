/* Blaming the last sender names a neighbour, because nobody can send to a late host either. So in a collective each
 * host is timed by the first sign that it has arrived, and only the lead of the last over the last but one counts. In a
 * pipeline all stages wait for the slow one, so there each is timed by how long it holds the first micro-batch. */
#include "analysis/timeline/lateness.h"

/* Collectives are timed after the longest few pauses of a step, if they are this share of it. */
static const double LONG_PAUSE = 0.004;
enum { MAX_PAUSES = 8 };

static double next_start(ft_link_transfers transfers, double from_s) {
    const size_t next = ft_transfers_find(transfers, from_s);
    return next < transfers.count ? transfers.at[next].start_s : INFINITY;
}

typedef struct {
    size_t place;
    double lead_s, at_s;
} latest;

static latest latest_of(const double *times_s, size_t count) {
    latest l = {0, 0, -INFINITY};
    double second_s = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        second_s = ft_higher(second_s, ft_lower(times_s[i], l.at_s));
        if (times_s[i] > l.at_s) l.place = i, l.at_s = times_s[i];
    }
    l.lead_s = isfinite(l.at_s - second_s) ? l.at_s - second_s : 0;
    return l;
}

typedef struct {
    const ft_study *study;
    double *waits_s;           /* in the step in hand, by place among the first rail's hosts */
    double *sent_s, *active_s; /* by place in a group */
} tally;

static double *wait_for(const tally *t, uint32_t host) {
    return &t->waits_s[ft_host_index(t->study->explanation.rails.at[0].hosts, host)];
}

/* Where a receiver must ask for data, getting some shows that it is there. Over plain sockets only sending does. */
static latest last_to_arrive(const tally *t, const ft_process_group *group, double from_s) {
    const ft_graph *graph = group->graph;
    const size_t n = graph->hosts.count;
    for (size_t i = 0; i < n; i++) t->sent_s[i] = t->active_s[i] = INFINITY;
    FT_EACH (edge, graph->edges) {
        const ft_link *link = edge->link;
        const double data_s = next_start(link->data, from_s);
        t->sent_s[edge->src] = ft_lower(t->sent_s[edge->src], ft_lower(data_s, next_start(link->control, from_s)));
        if (link->reverse)
            t->sent_s[edge->dst] = ft_lower(t->sent_s[edge->dst], next_start(link->reverse->control, from_s));
        t->active_s[edge->dst] = ft_lower(t->active_s[edge->dst], data_s);
    }
    for (size_t i = 0; i < n; i++) t->active_s[i] = ft_lower(t->active_s[i], t->sent_s[i]);
    for (size_t i = 0; i < group->mixture.servers; i++) { /* a server only ever answers */
        const uint32_t place = ft_host_index(graph->hosts, group->mixture.hosts.at[i]);
        t->active_s[place] = t->sent_s[place] = -INFINITY;
    }
    const latest by_any = latest_of(t->active_s, n), by_sending = latest_of(t->sent_s, n);
    return by_any.lead_s > by_sending.lead_s ? by_any : by_sending;
}

static void time_collectives(const tally *t, const ft_process_group *group, const ft_step_span *step) {
    const ft_edge *lead = group->mixture.lead ? group->mixture.lead : ft_heaviest_edge(group->graph->edges);
    const ft_link_transfers data = ft_step_transfers(step, lead->link);
    const double period_s = t->study->job.period_s.value;
    double moments_s[MAX_PAUSES + 1] = {step->start_s + 0.02 * (step->active_s - step->start_s) + 1e-9};
    double lengths_s[MAX_PAUSES + 1] = {INFINITY};
    size_t count = 1;
    for (size_t i = 1; i < data.count; i++) { /* a link may start at once and then wait, so its whole turn counts */
        const double gap_s = data.at[i].start_s - data.at[i - 1].end_s,
                     turn_s = data.at[i].end_s - data.at[i - 1].end_s;
        if (gap_s < 0 || turn_s < LONG_PAUSE * period_s) continue;
        size_t at = count;
        for (size_t k = 0; count > MAX_PAUSES && k < count; k++)
            if (at == count || lengths_s[k] < lengths_s[at]) at = k;
        if (at < count && lengths_s[at] >= turn_s) continue;
        moments_s[at] = data.at[i - 1].end_s + 0.02 * gap_s + 1e-9, lengths_s[at] = turn_s;
        count += at == count;
    }
    ft_sort(moments_s, count);
    double arrived_s = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        if (moments_s[i] < arrived_s) continue;
        const latest l = last_to_arrive(t, group, moments_s[i]);
        if (l.at_s > step->until_s) continue;
        *wait_for(t, group->graph->hosts.at[l.place]) += l.lead_s;
        arrived_s = l.at_s;
    }
}

/* How long each stage holds the first micro-batch of each step, which meets no queue. By step, then stage. */
static double *time_stages(const ft_study *study, const ft_process_group *group) {
    const ft_host_list stages = group->mixture.hosts;
    const ft_step_spans steps = study->spans;
    double *stays_s = FT_NEW(study->scratch, double, steps.count *stages.count);
    double *left_s = FT_NEW(study->scratch, double, steps.count);
    for (size_t k = 0; k < stages.count; k++) {
        const uint32_t to = stages.at[k + 1 < stages.count ? k + 1 : k - 1];
        FT_EACH (edge, group->graph->out[ft_host_index(group->graph->hosts, stages.at[k])]) {
            for (size_t i = 0; edge->link->dst == to && i < steps.count; i++) {
                const double entered_s = k ? left_s[i] : ft_step_from(&steps.at[i]);
                left_s[i] = fmin(next_start(edge->link->data, entered_s), steps.at[i].end_s);
                stays_s[i * stages.count + k] = fmax(1e-9, left_s[i] - entered_s);
            }
        }
    }
    return stays_s;
}

typedef struct {
    FT_LIST(const ft_process_group *) groups;
    FT_LIST(double *) stays_s;
    size_t stages;
    double *usual_s; /* by stage: of one pipeline in its quicker steps, where there is no other to compare it with */
} pipelines;

static pipelines pipelines_of(const ft_study *study) {
    pipelines p = {.stages = study->best->pp};
    FT_EACH (group, study->groups) {
        if (group->rail || group->role != FT_ROLE_PIPELINE || group->mixture.hosts.count != p.stages) continue;
        FT_PUSH(study->scratch, p.groups, group);
        double *stays_s = time_stages(study, group);
        FT_PUSH(study->scratch, p.stays_s, stays_s);
    }
    if (!p.groups.count || study->best->dp > 1) return p;
    const size_t count = study->spans.count;
    double *stays_s = FT_ROOM(study->scratch, double, count);
    p.usual_s = FT_ROOM(study->scratch, double, p.stages);
    for (size_t k = 0; k < p.stages; k++) {
        for (size_t i = 0; i < count; i++) stays_s[i] = p.stays_s.at[0][i * p.stages + k];
        p.usual_s[k] = ft_quantile(stays_s, count, 0.2);
    }
    return p;
}

/* Stages differ in their work, so each is held against its replicas. It is as slow with every other micro-batch. */
static void compare_stages(const tally *t, const pipelines *p, size_t step) {
    const double batches = fmax(1, t->study->parallelism.micro_batches);
    for (size_t k = 0; p->groups.count && k < p->stages; k++) {
        for (size_t i = 0; i < p->groups.count; i++) t->sent_s[i] = p->stays_s.at[i][step * p->stages + k];
        ft_sort(t->sent_s, p->groups.count);
        const double usual_s = p->usual_s ? p->usual_s[k] : t->sent_s[(p->groups.count - 1) / 2];
        const double passes = k + 1 < p->stages ? 3 : 1; /* the last stage was timed going backward too */
        for (size_t i = 0; i < p->groups.count; i++)
            *wait_for(t, p->groups.at[i]->mixture.hosts.at[k]) +=
                fmax(0, passes * batches * (p->stays_s.at[i][step * p->stages + k] - usual_s));
    }
}

static bool shows_arrivals(const ft_study *study, const ft_process_group *group) {
    const ft_mixture *m = &group->mixture;
    if (group->rail || m->partial || m->share[FT_PATTERN_GOSSIP] > 0 || group->role == FT_ROLE_PIPELINE) return false;
    if (m->servers && !m->lead->steady) return false;
    /* A late host makes its whole pipeline, or its whole tensor group, late for the gradients. */
    return group->role == FT_ROLE_TENSOR || study->best->pp == 1;
}

ft_lateness *ft_measure_lateness(const ft_study *study) {
    const ft_host_list hosts = study->explanation.rails.at[0].hosts;
    ft_arena *scratch = study->scratch;
    ft_lateness *late = FT_NEW(scratch, ft_lateness, study->spans.count);
    const tally t = {study, FT_ROOM(scratch, double, hosts.count), FT_ROOM(scratch, double, hosts.count),
                     FT_ROOM(scratch, double, hosts.count)};
    const pipelines p = pipelines_of(study);
    for (size_t i = 0; i < study->spans.count; i++) {
        memset(t.waits_s, 0, hosts.count * sizeof *t.waits_s);
        FT_EACH (group, study->groups)
            if (shows_arrivals(study, group)) time_collectives(&t, group, &study->spans.at[i]);
        compare_stages(&t, &p, i);
        const latest worst = latest_of(t.waits_s, hosts.count);
        late[i] =
            (ft_lateness){worst.at_s > 0 ? hosts.at[worst.place] : FT_NONE, worst.at_s, worst.at_s - worst.lead_s};
    }
    return late;
}
