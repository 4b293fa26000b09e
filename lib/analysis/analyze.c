/* Runs the analysis of each candidate job, and gives access to the results. */
#include "analysis/study.h"

#include "analysis/answer/coarse.h"
#include "analysis/jobs/identity.h"
#include "analysis/ports/ports.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "trace/trace.h"

#include <stdlib.h>
#include <string.h>

void ft_run_stages(ft_study *study) {
    ft_study_strategy(study);
    ft_study_groups(study);
    ft_study_steps(study);
    ft_study_phases(study);
    ft_study_timing(study);
    ft_study_model(study);
    ft_study_rivals(study);
    ft_study_stragglers(study);
}

void ft_publish_job(ft_study *study) {
    ft_host_list hosts = study->found.hosts;
    const char **names = FT_NEW(study->arena, const char *, hosts.count);
    for (size_t i = 0; i < hosts.count; i++) names[i] = study->names[hosts.at[i]];
    study->job.hosts = names;
    study->job.host_count = hosts.count;
    study->job.parallelism = &study->parallelism;
    study->job.model = &study->model;
}

static bool study_job(ft_study *study) {
    ft_view_prefetch(study->found.links);
    study->explanation =
        ft_explain(&study->found, &study->setting, &(ft_worker){study->arena, study->scratch, study->threads});
    if (!study->explanation.fits.count) return false;
    ft_run_stages(study);
    ft_publish_job(study);
    return true;
}

typedef FT_LIST(const ft_study *) studies;

/* Whether a candidate lies among a job's hosts and is active during that job's steps. It is then a part of the job,
 * such as a slower outer loop, and no job of its own. */
static bool lies_within(const ft_study *job, const ft_candidate *found) {
    FT_EACH (host, found->hosts)
        if (ft_host_index(job->found.hosts, *host) == FT_NONE) return false;
    const ft_step_spans steps = job->spans;
    double meanwhile = 0;
    FT_EACH (link, found->links)
        meanwhile += ft_link_bytes(*link, steps.at[0].start_s, steps.at[steps.count - 1].until_s);
    return meanwhile > 0 || !found->cadence.steps.count;
}

static bool run_at_once(const ft_candidate *a, const ft_candidate *b) {
    const ft_step_spans x = a->cadence.steps, y = b->cadence.steps;
    return x.count && y.count && x.at[0].end_s < y.at[y.count - 1].start_s && y.at[0].end_s < x.at[x.count - 1].start_s;
}

/* For each candidate, whether a heavier candidate uses any of its hosts at the same time. */
static const bool *find_sharers(ft_candidates found, size_t host_count, ft_arena *scratch) {
    typedef FT_LIST(const ft_candidate *) users;
    users *by_host = FT_NEW(scratch, users, host_count);
    bool *shares = FT_NEW(scratch, bool, found.count);
    for (size_t i = 0; i < found.count; i++) {
        FT_EACH (host, found.at[i].hosts) {
            for (size_t k = 0; k < by_host[*host].count && !shares[i]; k++)
                shares[i] = run_at_once(by_host[*host].at[k], &found.at[i]);
            FT_PUSH(scratch, by_host[*host], &found.at[i]);
        }
    }
    return shares;
}

typedef struct {
    ft_study *study;
    bool is_job;
} candidate;

static void study_candidate(void *candidates, size_t index, const ft_worker *worker) {
    candidate *c = (candidate *)candidates + index;
    ft_begin_study(c->study, worker);
    c->is_job = study_job(c->study);
    ft_end_study(c->study);
}

static void study_all(ft_analysis *analysis, ft_candidates found, const char *const *names, const ft_trace *trace,
                      const ft_worker *worker) {
    candidate *candidates = FT_NEW(worker->scratch, candidate, found.count);
    ft_setting setting = {&analysis->options, ft_trace_lost_share(trace),
                          .nics_per_host = trace->named_as_nodes ? 0 : 1 + trace->extra_nics};
    const bool *shares_hosts = find_sharers(found, trace->host_count, worker->scratch);
    size_t effort = 0;
    for (size_t i = 0; i < found.count; i++) {
        setting.shares_hosts = shares_hosts[i];
        candidates[i].study = FT_NEW(worker->arena, ft_study, 1);
        *candidates[i].study = (ft_study){.found = found.at[i], .setting = setting, .names = names};
        const ft_range span_s = ft_view_starts(found.at[i].links, -INFINITY, &(size_t){0});
        ft_identify_job(candidates[i].study, analysis, trace, (ft_job_sighting){found.at[i].hosts, .span_s = span_s},
                        worker);
        effort += ft_view_transfer_count(found.at[i].links);
    }
    ft_share_out(worker, study_candidate, candidates, found.count, effort);

    studies *by_host = FT_NEW(worker->scratch, studies, trace->host_count);
    for (size_t i = 0; i < found.count; i++) {
        bool stands = candidates[i].is_job;
        FT_EACH (heavier, by_host[found.at[i].hosts.at[0]]) stands = stands && !lies_within(*heavier, &found.at[i]);
        if (!stands) continue;
        FT_PUSH(worker->arena, analysis->jobs, candidates[i].study);
        FT_EACH (host, found.at[i].hosts) FT_PUSH(worker->scratch, by_host[*host], candidates[i].study);
    }
}

/* A switch is never a rank. The hosts around it are analysed as ports. */
static ft_candidates without_switches(ft_candidates found, const bool *is_switch) {
    size_t kept = 0;
    FT_EACH (job, found) {
        bool has_switch = false;
        FT_EACH (host, job->hosts) has_switch |= is_switch[*host];
        if (!has_switch) found.at[kept++] = *job;
    }
    return (ft_candidates){found.at, kept};
}

typedef struct {
    ft_analysis *analysis;
    const ft_trace *trace;
    ft_trace *consumed; /* the same, or NULL */
    ft_plans *plans;
} request;

static void compare_all(ft_analysis *analysis, const ft_trace *trace, double named_s, ft_arena *scratch) {
    FT_EACH (study, analysis->jobs) {
        ft_resume_study(*study, &(ft_worker){&analysis->arena, scratch, (*study)->threads});
        ft_compare_steps(*study, ft_seconds_of(trace->totals.start_ns), named_s);
        ft_end_study(*study);
    }
}

static ft_status run(void *context, ft_arena *scratch, ft_error *err) {
    const request *r = context;
    double named_s;
    FT_TRY(ft_parse_named_time(r->analysis->options.changed_at, &r->trace->totals, &named_s, err));
    ft_arena *arena = &r->analysis->arena;
    arena->escape = scratch->escape;
    const ft_worker worker = {arena, scratch, ft_thread_count(r->analysis->options.threads)};
    const uint32_t host_count = ft_trace_host_count(r->trace);
    const char **names = FT_NEW(arena, const char *, host_count + 1);
    for (uint32_t i = 0; i < host_count; i++) {
        const char *name = ft_trace_host_name(r->trace, i);
        names[i] = FT_COPY(arena, name, strlen(name) + 1);
    }
    const ft_detailed_jobs detailed = ft_study_excerpt(r->trace, r->consumed != NULL, r->analysis, scratch);
    const ft_fabric fabric = ft_fabric_of(r->trace, r->consumed, &worker);
    r->analysis->links = fabric.links;
    ft_port_sources ports = {0};
    const bool *is_switch = ft_find_switches(&fabric, &ports, scratch);
    const ft_candidates found = without_switches(ft_discover(&fabric, r->plans, &worker), is_switch);
    study_all(r->analysis, ft_join_rails(found, arena, scratch), names, r->trace, &worker);
    ft_analyze_ports(r->analysis, r->trace, ports, names, r->plans, &worker);
    FT_TRY(ft_check_coarse_answers(r->analysis, r->trace, detailed, err));
    compare_all(r->analysis, r->trace, named_s, scratch);
    return FT_OK;
}

static ft_status analyze(const ft_trace *trace, ft_trace *consumed, const ft_analysis_options *given,
                         ft_analysis **analysis, ft_error *err) {
    *analysis = NULL;
    ft_analysis_options options;
    FT_TRY(ft_load_options(given, &options, sizeof options, err));
    if (!trace || !trace->finished) return ft_fail(err, FT_ERR_ARGUMENT, "analysis needs a finished trace");
    if ((unsigned)options.dtype > FT_DTYPE_FP8)
        return ft_fail(err, FT_ERR_ARGUMENT, "there is no gradient type %u", options.dtype);
    if ((unsigned)options.protocol > FT_NCCL_LL)
        return ft_fail(err, FT_ERR_ARGUMENT, "there is no NCCL protocol %u", options.protocol);
    if (options.world_size && options.gpus_per_node && options.world_size % options.gpus_per_node)
        return ft_fail(err, FT_ERR_ARGUMENT, "a world size of %u is not a whole number of nodes with %u GPUs",
                       options.world_size, options.gpus_per_node);
    request r = {calloc(1, sizeof *r.analysis), trace, consumed, ft_plans_new()};
    if (r.analysis) *r.analysis = (ft_analysis){.options = options, .is_operators = given != NULL};
    const ft_status status = r.analysis && r.plans ? ft_with_scratch(run, &r, err) : ft_out_of_memory(err);
    ft_plans_free(r.plans);
    if (status == FT_OK)
        *analysis = r.analysis;
    else
        ft_analysis_free(r.analysis);
    return status;
}

ft_status ft_analyze(const ft_trace *trace, const ft_analysis_options *options, ft_analysis **analysis, ft_error *err) {
    return analyze(trace, NULL, options, analysis, err);
}

ft_status ft_analyze_and_release(ft_trace *trace, const ft_analysis_options *options, ft_analysis **analysis,
                                 ft_error *err) {
    return analyze(trace, trace, options, analysis, err);
}

void ft_analysis_free(ft_analysis *analysis) {
    if (analysis) ft_arena_release(&analysis->arena, NULL);
    free(analysis);
}

size_t ft_analysis_job_count(const ft_analysis *analysis) { return analysis->jobs.count; }

const ft_job *ft_analysis_job(const ft_analysis *analysis, size_t index) {
    return index < analysis->jobs.count ? &analysis->jobs.at[index]->job : NULL;
}

#define ITEM(list) (index < ((const ft_study *)job)->list.count ? &((const ft_study *)job)->list.at[index] : NULL)

const ft_step *ft_job_step(const ft_job *job, size_t index) { return ITEM(steps); }
const ft_phase *ft_job_phase(const ft_job *job, size_t index) { return ITEM(phases); }
const ft_straggler *ft_job_straggler(const ft_job *job, size_t index) { return ITEM(stragglers); }
const ft_pace_change *ft_job_pace_change(const ft_job *job, size_t index) { return ITEM(pace_changes); }
const ft_comparison *ft_job_comparison(const ft_job *job, size_t index) { return ITEM(comparisons); }
const ft_rival *ft_job_rival(const ft_job *job, size_t index) { return ITEM(rivals); }
const ft_hypothesis *ft_job_hypothesis(const ft_job *job, size_t index) { return ITEM(hypotheses); }

const ft_group *ft_job_group(const ft_job *job, size_t index) {
    const ft_process_group *group = ITEM(groups);
    return group ? &group->group : NULL;
}
