/* ports -> signals on one grid -> sets with one rhythm -> steps and ranks -> the ordinary answer. Each kind of port
 * goes through this by itself, since a GPU's NVLinks and its node's NICs carry different traffic. */
#include "analysis/ports/ports.h"

#include "analysis/jobs/identity.h"
#include "analysis/ports/groups.h"
#include "analysis/ports/job.h"
#include "trace/trace.h"

typedef FT_LIST(ft_port_job) port_jobs;

typedef struct {
    const ft_port_grid *grid;
    ft_signal_sets sets;
    ft_plans *plans;
    ft_port_job *jobs; /* by set */
} search;

/* One port cannot show that others share its rhythm, so it is a job only if there are no others. */
static void search_set(void *context, size_t index, const ft_worker *worker) {
    const search *s = context;
    const ft_signal_set set = ft_rejoin_runs(s->sets.at[index], worker->arena);
    if (set.count > 1 || s->grid->signals.count == 1) s->jobs[index] = ft_port_job_of(s->grid, set, s->plans, worker);
}

static bool has_one_host(ft_signal_set signals) {
    FT_EACH (s, signals)
        if ((*s)->port->host != signals.at[0]->port->host) return false;
    return true;
}

static port_jobs heaviest_first(port_jobs jobs, ft_arena *arena) {
    ft_ranked *order = FT_NEW(arena, ft_ranked, jobs.count);
    for (uint32_t i = 0; i < jobs.count; i++) {
        order[i].index = i;
        FT_EACH (s, jobs.at[i].ranks) order[i].key += ft_signal_bytes(*s);
    }
    ft_rank(order, jobs.count);
    port_jobs sorted = {0};
    for (size_t i = 0; i < jobs.count; i++) FT_PUSH(arena, sorted, jobs.at[order[i].index]);
    return sorted;
}

static port_jobs find_jobs(const ft_port_grid *grid, ft_plans *plans, const ft_worker *worker) {
    const ft_signal_sets sets = ft_group_by_rhythm(grid->signals, worker);
    port_jobs jobs = {0};
    if (!sets.count) return jobs;
    search s = {grid, sets, plans, FT_NEW(worker->arena, ft_port_job, sets.count)};
    ft_share_out(worker, search_set, &s, sets.count, grid->signals.count * ft_bin_count(sets.at[0].at[0]->bins));
    const size_t fewest_hosts = has_one_host(grid->signals) ? 1 : 2;
    ft_signal_sets left = {0};
    for (size_t i = 0; i < sets.count; i++)
        if (s.jobs[i].hosts.count >= fewest_hosts)
            FT_PUSH(worker->arena, jobs, s.jobs[i]);
        else
            FT_PUSH(worker->arena, left, sets.at[i]);
    const ft_signal_sets alike = ft_group_by_volume(left, worker->arena);
    FT_EACH (set, alike) {
        const ft_port_job job = ft_unresolved_port_job(grid, ft_rejoin_runs(*set, worker->arena), worker->arena);
        if (job.hosts.count >= 2) FT_PUSH(worker->arena, jobs, job);
    }
    return heaviest_first(jobs, worker->arena);
}

typedef struct {
    port_jobs jobs;
    ft_study *studies;
} answers;

static void answer(void *context, size_t index, const ft_worker *worker) {
    const answers *a = context;
    ft_study *study = &a->studies[index];
    ft_begin_study(study, &(ft_worker){worker->arena, worker->scratch, 1});
    ft_study_port_job(study, &a->jobs.at[index]);
    ft_end_study(study);
}

static void identify(ft_study *study, const ft_port_job *job, const ft_analysis *analysis, const ft_trace *trace,
                     const ft_worker *worker) {
    const ft_port_kind kind = job->ranks.at[0]->port->kind;
    const ft_step_spans steps = job->cadence.steps;
    const ft_bin_range bins = ft_bins_of(job->ranks);
    ft_job_sighting seen = {job->hosts,
                            {job->grid->origin_s + (double)bins.first * job->grid->width_s,
                             job->grid->origin_s + (double)bins.end * job->grid->width_s},
                            job->ranks.count,
                            kind == FT_PORT_NVLINK || kind == FT_PORT_PCIE};
    if (steps.count) seen.span_s = (ft_range){steps.at[0].start_s, steps.at[steps.count - 1].end_s};
    if (job->ranks.count > job->hosts.count)
        study->job.node_count = job->hosts.count, study->job.nic_count = job->ranks.count;
    ft_identify_job(study, analysis, trace, seen, worker);
}

static void add_coverage(ft_port_coverage *coverage, ft_port_sources ports, const ft_port_grid *grid, port_jobs jobs,
                         ft_arena *scratch) {
    if (grid->bytes > coverage->bytes) coverage->resolution_s = grid->width_s, coverage->is_stale = grid->is_stale;
    double bytes = grid->bytes;
    bool *is_resolved = FT_NEW(scratch, bool, ports.count);
    FT_EACH (job, jobs)
        for (size_t i = 0; job->cadence.steps.count && i < job->ranks.count; i++) {
            bytes -= ft_signal_bytes(job->ranks.at[i]);
            is_resolved[job->ranks.at[i]->port - ports.at] = true;
        }
    FT_EACH (s, grid->signals) {
        coverage->unresolved_count += !is_resolved[(*s)->port - ports.at];
        is_resolved[(*s)->port - ports.at] = true; /* a port counts once, however many runs it has */
    }
    coverage->bytes += grid->bytes;
    coverage->unresolved_bytes += fmax(0, bytes);
}

/* A host's own NICs and the switch's ports show the same bytes, and NVLink shows a GPU's collectives better than PCIe.
 */
static ft_port_sources ports_of_kind(const ft_trace *trace, ft_port_kind kind, const bool *has_job, ft_arena *arena) {
    ft_port_sources ports = {0};
    FT_EACH (port, trace->ports) {
        const uint32_t host = port->kind == kind ? ft_trace_find_host(trace, port->host) : FT_NONE;
        if (host == FT_NONE || has_job[host]) continue;
        FT_PUSH(arena, ports,
                (ft_port_source){host, kind, kind == FT_PORT_SWITCH && !port->is_named ? port->device : NULL, port,
                                 .origin_ns = trace->totals.start_ns});
    }
    return ports;
}

void ft_analyze_ports(ft_analysis *analysis, const ft_trace *trace, ft_port_sources linked, const char *const *names,
                      ft_plans *plans, const ft_worker *worker) {
    analysis->ports.count = trace->ports.count + linked.count;
    if (!analysis->ports.count) return;
    bool *has_job = FT_NEW(worker->scratch, bool, trace->host_count);
    FT_EACH (study, analysis->jobs)
        FT_EACH (host, (*study)->found.hosts) has_job[*host] |= (*study)->job.step_count > 0;
    const ft_worker searcher = {worker->scratch, worker->arena, worker->threads};
    for (ft_port_kind kind = 0; kind < FT_PORT_KINDS; kind++) {
        const void *mark = worker->scratch->last;
        ft_port_sources ports = ports_of_kind(trace, kind, has_job, searcher.arena);
        for (size_t i = 0; kind == FT_PORT_NIC && i < linked.count; i++) FT_PUSH(searcher.arena, ports, linked.at[i]);
        const void *kept = worker->arena->last;
        const ft_port_grid grid = ft_port_grid_of(ports, &searcher);
        answers a = {find_jobs(&grid, plans, &searcher), NULL};
        ft_arena_release(worker->arena, kept);

        a.studies = FT_NEW(worker->arena, ft_study, a.jobs.count);
        for (size_t i = 0; i < a.jobs.count; i++) {
            a.studies[i] = (ft_study){.setting.options = &analysis->options, .names = names};
            identify(&a.studies[i], &a.jobs.at[i], analysis, trace, worker);
            FT_PUSH(worker->arena, analysis->jobs, &a.studies[i]);
            FT_EACH (host, a.jobs.at[i].hosts) has_job[*host] |= a.jobs.at[i].cadence.steps.count > 0;
        }
        ft_share_out(worker, answer, &a, a.jobs.count, FT_EFFORT_A_PORT * ports.count);
        add_coverage(&analysis->ports, ports, &grid, a.jobs, worker->scratch);
        ft_arena_release(worker->scratch, mark);
    }
}
