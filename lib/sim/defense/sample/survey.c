#include "sim/defense/sample/survey.h"

#include "base/stats.h"
#include "trace/trace.h"

/* The shares by which like paths may differ: in their bytes, and in the time that they are busy. */
static const double SAME_BYTES = 0.02, SAME_BUSY = 0.2;
static const double SLIGHT_BYTES = 0.001; /* of the busiest path's */
static const double SLIGHT_STEP = 0.05,
                    SLIGHT_RUN = 0.002; /* in time; a few more bytes move the middle of a long run */

static const double MAX_MESSAGES_IN_A_COLLECTIVE = 3; /* on a flow, unless the trace shows its rounds */

static ft_path_load *measure_loads(const ft_plan *plan) {
    const ft_trace *trace = plan->trace;
    ft_path_load *loads = FT_NEW(plan->arena, ft_path_load, plan->paths.count);
    int64_t *busy_until_ns = FT_NEW(plan->arena, int64_t, plan->paths.count);
    uint32_t *messages = FT_NEW(plan->arena, uint32_t, plan->flow_count); /* by flow */
    for (const ft_transfer *t = trace->transfers; t < trace->transfers + trace->count; t++) {
        const uint32_t path = ft_plan_path_of(plan, t);
        if (path == FT_NONE) continue;
        ft_path_load *load = &loads[path];
        load->bytes += (double)t->wire_bytes;
        if (!ft_is_data(t)) continue;
        load->data_bytes += (double)t->wire_bytes;
        if (t->packets == 0 || t->full_packets < t->packets)
            load->messages = ft_higher(load->messages, ++messages[t->flow]);
        if (t->largest_packet > load->frame_bytes) load->frame_bytes = t->largest_packet;
        load->middle_s += (double)t->wire_bytes * ft_seconds_of(t->start_ns - trace->totals.start_ns);
        load->busy_s += ft_seconds_of(ft_later(0, t->end_ns - ft_later(t->start_ns, busy_until_ns[path])));
        busy_until_ns[path] = ft_later(busy_until_ns[path], t->end_ns);
    }
    for (ft_path_load *load = loads; load < loads + plan->paths.count; load++)
        if (load->data_bytes > 0) load->middle_s /= load->data_bytes;
    return loads;
}

ft_survey ft_survey_of(const ft_plan *plan) {
    const ft_totals *totals = ft_trace_totals(plan->trace);
    ft_survey survey = {plan, measure_loads(plan), FT_NEW(plan->arena, ft_host_connections, plan->host_count),
                        .slight_s = SLIGHT_STEP * plan->job->period_s.value +
                                    SLIGHT_RUN * ft_seconds_of(totals->end_ns - totals->start_ns)};
    for (uint32_t i = 0; i < plan->paths.count; i++) {
        const ft_path *p = &plan->paths.at[i];
        FT_PUSH(plan->arena, survey.connections[p->src], (ft_host_connection){p->src, p->dst, i, p->reverse});
        if (p->reverse == FT_NONE)
            FT_PUSH(plan->arena, survey.connections[p->dst], (ft_host_connection){p->dst, p->src, FT_NONE, i});
        if (p->traffic_kind != FT_TRAFFIC_OUTSIDE)
            survey.slight_bytes = fmax(survey.slight_bytes, SLIGHT_BYTES * survey.loads[i].bytes);
    }
    return survey;
}

static bool is_collective(const ft_path *p) {
    return p->traffic_kind != FT_TRAFFIC_OUTSIDE && p->traffic_kind != FT_TRAFFIC_ACTIVATIONS;
}

/* A host's latest unbroken run of collective traffic. */
typedef struct {
    int64_t end_ns;
    double bytes;
} burst;

void ft_find_clashes(ft_survey *survey) {
    const ft_plan *plan = survey->plan;
    const ft_trace *trace = plan->trace;
    burst *bursts = FT_NEW(plan->arena, burst, plan->host_count);
    uint32_t step = 0;
    for (const ft_transfer *t = trace->transfers; t < trace->transfers + trace->count; t++) {
        const uint32_t path = ft_is_data(t) ? ft_plan_path_of(plan, t) : FT_NONE;
        if (path == FT_NONE) continue;
        burst *ahead = &bursts[t->src];
        if (t->start_ns > ahead->end_ns) ahead->bytes = 0;
        if (is_collective(&plan->paths.at[path])) {
            *ahead = (burst){ft_later(ahead->end_ns, t->end_ns), ahead->bytes + (double)t->wire_bytes};
        } else if (plan->paths.at[path].traffic_kind == FT_TRAFFIC_ACTIVATIONS && ahead->bytes > survey->slight_bytes) {
            const double time_s = ft_seconds_of(t->start_ns - trace->totals.start_ns);
            while (step + 1 < plan->job->step_count && ft_job_step(plan->job, step)->end_s < time_s) step++;
            FT_PUSH(plan->arena, survey->clashes, (ft_clash){step, t->src, ahead->bytes});
        }
    }
}

static void count_collective(void *context, const ft_collective *c) { ((double *)context)[c->group]++; }

/* The analysis may take several buckets for one collective, so a ring must also show half of its rounds. */
double ft_count_rounds(const ft_survey *survey) {
    const ft_plan *plan = survey->plan;
    size_t groups = 0;
    while (ft_job_group(plan->job, groups)) groups++;
    double *collectives = FT_NEW(plan->arena, double, groups), most = 0;
    ft_job_collectives(plan->job, plan->job->typical_step, count_collective, collectives);
    for (size_t i = 0; i < plan->paths.count; i++) {
        const ft_path *p = &plan->paths.at[i];
        const ft_path_load *load = &survey->loads[i];
        if (!is_collective(p) || p->group == 0 || load->data_bytes <= survey->slight_bytes) continue;
        const double in_a_step = load->messages / (double)plan->job->step_count;
        const ft_group *group = ft_job_group(plan->job, p->group - 1);
        const double in_a_collective = in_a_step / fmax(1, collectives[p->group - 1]);
        if (group->topology == FT_TOPOLOGY_RING && in_a_collective < (double)(group->host_count - 1) / 2) continue;
        if (in_a_collective > MAX_MESSAGES_IN_A_COLLECTIVE) most = fmax(most, in_a_step);
    }
    return most;
}

bool ft_paths_alike(const ft_survey *survey, uint32_t a, uint32_t b) {
    if (a == FT_NONE || b == FT_NONE) return a == b;
    if (survey->plan->paths.at[a].traffic_kind != survey->plan->paths.at[b].traffic_kind) return false;
    const ft_path_load *x = &survey->loads[a], *y = &survey->loads[b];
    if (fabs(x->bytes - y->bytes) > SAME_BYTES * ft_higher(x->bytes, y->bytes) + survey->slight_bytes) return false;
    if (ft_higher(x->data_bytes, y->data_bytes) <= survey->slight_bytes) return true;
    const double slight_busy_s = SLIGHT_STEP * survey->plan->job->period_s.value * (double)survey->plan->step_count;
    return fabs(x->busy_s - y->busy_s) <= SAME_BUSY * ft_higher(x->busy_s, y->busy_s) + slight_busy_s &&
           fabs(x->middle_s - y->middle_s) <= survey->slight_s;
}
