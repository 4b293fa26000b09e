/* Tries one SPEC on every job with steps. Jobs that share their parameters cannot be told apart by them. */
#include "leakage/score/advice.h"

#include <math.h>

static ft_status try_on_job(const ft_score *score, const char *spec, const ft_trace *trace,
                            const ft_defend_options *how, ft_fleet_trial *trial, ft_error *err) {
    ft_defended *defended;
    ft_error fault;
    if (ft_price(score, spec, trace, *how, &defended, &fault) == FT_ERR_MEMORY)
        return ft_fail(err, fault.code, "%s", fault.message);
    trial->jobs++;
    trial->refused |= !defended;
    if (!defended) return FT_OK;
    const ft_defense_cost *cost = ft_defended_cost(defended);
    trial->slowdown = fmax(trial->slowdown, cost->slowdown);
    trial->overhead = fmax(trial->overhead, cost->bandwidth_overhead);
    trial->needed_bits_each_s = fmax(trial->needed_bits_each_s, cost->needed_bits_each_s);
    trial->port_load = fmax(trial->port_load, cost->needed_bits_each_s / cost->link_bits_each_s);
    if (how->site_bits_each_s > 0)
        trial->site_load = fmax(trial->site_load, cost->site_needed_bits_each_s / how->site_bits_each_s);
    trial->carried &= ft_is_carried(cost, how);
    trial->shows_receivers |= cost->shows_receivers;
    ft_defended_free(defended);
    return FT_OK;
}

static ft_status try_on_jobs(const ft_score *score, const char *spec, const ft_trace *trace, ft_defend_options how,
                             ft_fleet_trial *trial, ft_error *err) {
    if (how.job) return try_on_job(score, spec, trace, &how, trial, err);
    const ft_job *job;
    for (how.job = 1; (job = ft_analysis_job(how.analysis, how.job - 1)); how.job++)
        if (job->step_count > 0) FT_TRY(try_on_job(score, spec, trace, &how, trial, err));
    return FT_OK;
}

static ft_status try_on_other(const ft_score *score, size_t index, const char *spec, ft_fleet_trial *trial,
                              ft_error *err) {
    const ft_score_options *o = &score->options;
    ft_analysis *analysis;
    FT_TRY(ft_analyze(o->others[index], NULL, &analysis, err));
    const ft_defend_options how = {
        .size = sizeof how, .analysis = analysis, .seed = o->seed, .link_bits_each_s = o->link_bits_each_s};
    const size_t before = trial->jobs;
    const ft_status status = try_on_jobs(score, spec, o->others[index], how, trial, err);
    ft_analysis_free(analysis);
    if (status != FT_OK || trial->jobs > before) return status;
    return ft_fail(err, FT_ERR_FORMAT,
                   "further capture %zu holds no job with training steps, so no defense can be fitted to it",
                   index + 1);
}

ft_status ft_try_on_fleet(const ft_score *score, const char *spec, ft_fleet_trial *trial, ft_error *err) {
    *trial = (ft_fleet_trial){.slowdown = NAN, .overhead = NAN, .carried = true};
    FT_TRY(try_on_jobs(score, spec, score->subject.trace, ft_subject_options(score), trial, err));
    for (size_t i = 0; i < score->options.other_count; i++) FT_TRY(try_on_other(score, i, spec, trial, err));
    return FT_OK;
}
