/* The public functions of the replay. */
#include "sim/defense/defended.h"

#include "analysis/study.h"
#include "sim/defense/sample/sample.h"
#include "trace/ports.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_UNSAMPLED_TRANSFERS = 1500000, SAMPLE_SLICES_IN_A_STEP = 256 };

static ft_status check_options(const ft_trace *trace, const ft_defend_options *o, ft_error *err) {
    if (!trace || !ft_trace_is_finished(trace))
        return ft_fail(err, FT_ERR_ARGUMENT, "a defense needs a finished trace");
    FT_TRY(ft_trace_require_peers(trace, "replaying a job under a defense", err));
    if (o->link_bits_each_s != 0 && !(o->link_bits_each_s >= 1 && isfinite(o->link_bits_each_s)))
        return ft_fail(err, FT_ERR_ARGUMENT, "the link rate must be at least 1 bit/s");
    if (!(o->gpu_hour_cost >= 0 && isfinite(o->gpu_hour_cost)))
        return ft_fail(err, FT_ERR_ARGUMENT, "the cost of a GPU-hour must be a number of zero or more");
    if (!(o->longest_run_s >= 0 && isfinite(o->longest_run_s)))
        return ft_fail(err, FT_ERR_ARGUMENT, "the longest run must be a time of zero or more");
    if ((unsigned)o->overlap > FT_OVERLAP_FULL)
        return ft_fail(err, FT_ERR_ARGUMENT, "there is no overlap model %u", o->overlap);
    if ((unsigned)o->sampling > FT_SAMPLING_ALWAYS)
        return ft_fail(err, FT_ERR_ARGUMENT, "there is no way of sampling %u", o->sampling);
    return FT_OK;
}

static ft_status pick_job(const ft_analysis *analysis, uint32_t number, const ft_job **job, ft_remarks *notes,
                          ft_error *err) {
    size_t count = analysis ? ft_analysis_job_count(analysis) : 0;
    if (number > count) return ft_fail(err, FT_ERR_ARGUMENT, "there is no job %u: the trace has %zu", number, count);
    *job = count ? ft_analysis_job(analysis, number ? number - 1 : 0) : NULL;
    if (count > 1)
        ft_remark(notes, "job %u of %zu is defended; traffic that does not touch its hosts stays as it was",
                  number ? number : 1, count);
    if (!*job || (*job)->step_count == 0)
        ft_remark(notes, "no steps are known, so every transfer is taken to hold up its hosts, and the slowdown is "
                         "that of the whole trace");
    return FT_OK;
}

/* Traffic does not show which collectives overlap computing, so no overlap and full overlap are replayed as well,
 * unless the first replay was already one of them. */
static ft_status bound_overlap(const ft_replay *first, const ft_defense *defense, ft_defend_options options,
                               ft_error *err) {
    ft_defense_cost *cost = first->cost;
    cost->slowdown_low = cost->slowdown_high = cost->slowdown;
    for (options.overlap = FT_OVERLAP_NONE; options.overlap <= FT_OVERLAP_FULL; options.overlap++) {
        if (!first->has_class[options.overlap == FT_OVERLAP_NONE ? FT_CLASS_OVERLAPPED : FT_CLASS_BLOCKING]) continue;
        ft_defense_cost other;
        ft_remarks unused = {0};
        ft_replay replay = {.cost = &other,
                            .notes = &unused,
                            .held_bytes = first->held_bytes,
                            .slice_ns = first->slice_ns,
                            .timing_only = true};
        ft_status status = ft_replay_run(&replay, first->plan.trace, first->plan.job, defense, &options, err);
        ft_replay_clear(&replay);
        FT_TRY(status);
        cost->slowdown_low = fmin(cost->slowdown_low, other.slowdown);
        cost->slowdown_high = fmax(cost->slowdown_high, other.slowdown);
    }
    return FT_OK;
}

/* `sample` is NULL, or `trace` is its trace. */
static ft_status apply(const ft_trace *trace, const ft_host_sample *sample, const ft_defense *defense,
                       const ft_defend_options *options, ft_defended *out, ft_error *err) {
    const ft_job *job;
    FT_TRY(pick_job(options->analysis, options->job, &job, &out->notes, err));
    ft_replay replay = {.cost = &out->cost, .notes = &out->notes};
    if (sample && job) {
        replay.held_bytes = sample->whole_bytes;
        replay.slice_ns = ft_ns_of(job->period_s.value / SAMPLE_SLICES_IN_A_STEP);
    }
    ft_status status = ft_replay_run(&replay, trace, job, defense, options, err);
    if (status == FT_OK && sample) ft_extend_cost(sample, &replay);
    out->wires = replay.wires;
    out->trace = replay.wire.trace;
    replay.wire.trace = NULL;
    ft_replay_clear(&replay);
    FT_TRY(status);

    out->seed = options->seed;
    out->job_hosts = job ? job->host_count : 0;
    if (!(out->spec = strdup(defense->spec))) return ft_out_of_memory(err);
    if (!out->cost.period_reason)
        return options->bound_overlap ? bound_overlap(&replay, defense, *options, err) : FT_OK;
    out->cost.period_reason = out->period_reason = strdup(out->cost.period_reason);
    return out->period_reason ? FT_OK : ft_out_of_memory(err);
}

static ft_status make_defended(const ft_trace *trace, const ft_host_sample *sample, const ft_defense *defense,
                               const ft_defend_options *options, ft_defended **defended, ft_error *err) {
    ft_defended *result = calloc(1, sizeof *result);
    const ft_status status = result ? apply(trace, sample, defense, options, result, err) : ft_out_of_memory(err);
    if (status != FT_OK) ft_defended_free(result);
    *defended = status == FT_OK ? result : NULL;
    return status;
}

ft_status ft_defend_sample(const ft_host_sample *sample, const ft_defense *defense, const ft_defend_options *options,
                           ft_defended **defended, ft_error *err) {
    *defended = NULL;
    if (ft_sample_obstacle(defense)) return ft_fail(err, FT_ERR_LIMIT, "%s", ft_sample_obstacle(defense));
    return make_defended(sample->trace, sample, defense, options, defended, err);
}

bool ft_is_cheap_to_replay(const ft_trace *trace) {
    const double transfers = (double)ft_trace_count(trace);
    return transfers <= MAX_UNSAMPLED_TRANSFERS && transfers * FT_REPLAYED_TRANSFER_BYTES <= ft_spare_memory(trace);
}

static bool wants_sample(const ft_trace *trace, const ft_defense *defense, const ft_defend_options *o) {
    if (!o->cost_only || !o->analysis || o->site_count > 0 || ft_sample_obstacle(defense)) return false;
    return o->sampling == FT_SAMPLING_AUTO ? !ft_is_cheap_to_replay(trace) : o->sampling == FT_SAMPLING_ALWAYS;
}

ft_status ft_defend(const ft_trace *trace, const ft_defense *defense, const ft_defend_options *given,
                    ft_defended **defended, ft_error *err) {
    *defended = NULL;
    ft_defend_options options;
    FT_TRY(ft_load_options(given, &options, sizeof options, err));
    FT_TRY(check_options(trace, &options, err));
    ft_analysis *own = NULL;
    if (!options.analysis && !options.skip_analysis) FT_TRY(ft_analyze(trace, NULL, &own, err));
    if (own) ft_slim_analysis(own);
    if (own || options.skip_analysis) options.analysis = own;

    ft_host_sample *sample = NULL;
    ft_status status = FT_OK;
    if (wants_sample(trace, defense, &options))
        status = ft_sample_job(trace, ft_analysis_job(options.analysis, options.job ? options.job - 1 : 0),
                               FT_SAMPLE_AMPLE, &sample, err);
    if (sample && ft_sample_underprices(sample, defense)) {
        ft_sample_free(sample);
        sample = NULL;
    }
    if (status == FT_OK)
        status = sample ? ft_defend_sample(sample, defense, &options, defended, err)
                        : make_defended(trace, NULL, defense, &options, defended, err);
    ft_sample_free(sample);
    ft_analysis_free(own);
    return status;
}

void ft_defended_free(ft_defended *defended) {
    if (!defended) return;
    ft_trace_free(defended->trace);
    free(defended->spec);
    free(defended->period_reason);
    free(defended);
}

const ft_trace *ft_defended_trace(const ft_defended *defended) { return defended->trace; }
const ft_defense_cost *ft_defended_cost(const ft_defended *defended) { return &defended->cost; }
double ft_defended_cap_bits(const ft_defended *defended, double shortest_s, double longest_s) {
    return ft_cap_bits(&defended->wires, shortest_s, longest_s);
}
const char *ft_defended_note(const ft_defended *defended, size_t index) {
    return ft_remark_at(&defended->notes, index);
}
